//! EXPLAIN, and EXPLAIN ANALYZE.

use super::create;
use crate::base::error::{Result, bail};
use crate::binder::Binder;
use crate::catalog::TableId;
use crate::plan::{ExplainFormat, OperatorProfile, PhysicalPlan, Plan};
use crate::sql::Statement;
use crate::statement::{NO_VIEWS, Output, ReadyPlan, Stack, StatementContext};
use crate::transaction::Transactor;
use crate::{exec, views};

pub const EXPLAIN_COLUMN: &str = "explain";

/// The words that follow EXPLAIN.
#[derive(Clone, Copy)]
pub struct ExplainOptions {
    /// Run the statement, and show what each operator did.
    pub analyze: bool,
    /// Give one row of JSON, instead of a row for each line of a tree.
    pub formatted: bool,
}

pub fn explain(
    transactor: &mut Transactor,
    context: &StatementContext,
    statement: &Statement,
    options: ExplainOptions,
) -> Result<Output> {
    let format = if options.formatted { ExplainFormat::Json } else { ExplainFormat::Tree };
    // Printing a plan recurses as deep as the plan is.
    let text = Stack::Own.run(|| {
        if options.analyze {
            let measured = measure(transactor, context, statement);
            measured.map(|(physical, profile)| physical.explain(format, Some(&profile)))
        } else {
            plan_only(transactor, context, statement).map(|physical| physical.explain(format, None))
        }
    })?;
    Ok(if options.formatted {
        Output::lines(EXPLAIN_COLUMN, [text.trim_end()])
    } else {
        Output::lines(EXPLAIN_COLUMN, text.lines())
    })
}

/// Plans the statement, with nothing locked and nothing changed.
fn plan_only(
    transactor: &Transactor,
    context: &StatementContext,
    statement: &Statement,
) -> Result<PhysicalPlan> {
    let snapshot = transactor.snapshot()?;
    let plan = context.bind(&snapshot, |binder| bind(binder, statement))?;
    // A materialized view is always filled from its base tables.
    let views = if matches!(statement, Statement::CreateMaterializedView(_)) {
        NO_VIEWS
    } else {
        views::offer
    };
    Ok(ReadyPlan::without_locks(context, &snapshot, plan, views)?.physical)
}

/// The plan of a statement that is not going to run.
pub(super) fn bind(binder: &mut Binder, statement: &Statement) -> Result<Plan> {
    let plan = match statement {
        Statement::Data(statement) => Some(binder.bind_statement(statement)?),
        // The table is never made, so any id will do.
        Statement::CreateTable(create) => binder.create_table(create, TableId(0))?.1,
        Statement::CreateMaterializedView(create) => {
            Some(binder.create_materialized_view(create, TableId(0))?.fill)
        }
        _ => None,
    };
    let Some(plan) = plan else { bail!(Invalid, "the statement has no plan to explain") };
    Ok(plan)
}

/// Really runs the statement, writes included.
fn measure(
    transactor: &mut Transactor,
    context: &StatementContext,
    statement: &Statement,
) -> Result<(PhysicalPlan, OperatorProfile)> {
    if !matches!(statement, Statement::Data(statement) if !statement.writes_tables()) {
        context.require_writable(transactor)?;
    }
    let (measured, _locks) = views::run_statement(context, transactor, |attempt| {
        let plan = match statement {
            Statement::Data(statement) => {
                Some(context.bind(attempt.snapshot(), |binder| binder.bind_statement(statement))?)
            }
            Statement::CreateTable(create) => create::create_table(context, attempt, create)?,
            _ => None,
        };
        let Some(plan) = plan else { bail!(Invalid, "the statement has no plan to explain") };
        let physical = ReadyPlan::new(context, attempt, plan, views::offer)?.physical;
        let profile = exec::analyze(&physical, attempt.execution())?;
        Ok((physical, profile))
    })?;
    Ok(measured)
}
