//! The statements that become a plan: bind, optimize, lock, choose operators, run.

use super::transaction::{Attempt, Transactor};
use super::{Output, Scope, create, materialized};
use crate::catalog::{Snapshot, TableId};
use crate::error::{Result, bail};
use crate::plan::{ExplainFormat, Operator, OperatorProfile, PhysicalPlan, Plan};
use crate::sql::{DataStatement, Statement};
use crate::{exec, optimizer};

pub const EXPLAIN_COLUMN: &str = "explain";

pub fn run(transactor: &mut Transactor, scope: &Scope, statement: &DataStatement) -> Result<Output> {
    if statement.writes_tables() {
        scope.require_writable(transactor)?;
    }
    let (output, guard) = scope.run(transactor, |attempt| {
        start(scope, attempt, scope.bind(attempt.snapshot(), |binder| binder.bind_statement(statement))?)
    })?;
    Ok(output.holding(guard))
}

/// Starts a plan. One that writes has done all its work when this returns.
pub fn start(scope: &Scope, attempt: &Attempt, plan: Plan) -> Result<Output> {
    start_reading(scope, attempt, plan, Views::Allowed)
}

/// Starts a plan that must read the very runs that its scans list.
pub fn start_as_written(scope: &Scope, attempt: &Attempt, plan: Plan) -> Result<Output> {
    start_reading(scope, attempt, plan, Views::Ignored)
}

/// Whether materialized views may stand in for tables.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Views {
    Allowed,
    Ignored,
}

fn start_reading(scope: &Scope, attempt: &Attempt, plan: Plan, views: Views) -> Result<Output> {
    let (fields, stack) = (plan.fields(), Stack::suited_to(&plan));
    let mut results = stack.run(|| exec::execute(&lock_and_plan(scope, attempt, plan, views)?, attempt.execution()))?;
    let batches = std::iter::from_fn(move || stack.run(|| results.next()));
    Ok(if fields.is_empty() { Output::nothing() } else { Output::of(&fields, batches) })
}

/// Planning and running a plan recurse as deep as it is, and the caller's thread may have little stack.
#[derive(Clone, Copy)]
enum Stack {
    Callers,
    Own,
}

impl Stack {
    const SMALL_PLAN_NODES: usize = 48;
    /// Only the pages that are used take memory.
    const OWN_BYTES: usize = 64 << 20;

    fn suited_to(plan: &Plan) -> Self {
        if plan.nodes().nth(Self::SMALL_PLAN_NODES).is_some() { Self::Own } else { Self::Callers }
    }

    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        match self {
            Self::Callers => work(),
            Self::Own => stacker::grow(Self::OWN_BYTES, work),
        }
    }
}

fn lock_and_plan(scope: &Scope, attempt: &Attempt, plan: Plan, views: Views) -> Result<PhysicalPlan> {
    let scanned = |node: &Plan| if let Operator::Scan(scan) = &node.operator { Some(scan.table.clone()) } else { None };
    let named: Vec<_> = plan.nodes().filter_map(scanned).collect();
    plan_then(scope, attempt.snapshot(), plan, views, |plan| attempt.lock_plan(plan, &named))
}

/// `lock` is called after the rewrites, which have pruned the partitions.
fn plan_then(
    scope: &Scope,
    snapshot: &Snapshot,
    plan: Plan,
    views: Views,
    lock: impl FnOnce(&Plan) -> Result<()>,
) -> Result<PhysicalPlan> {
    let (views, unusable) =
        if views == Views::Allowed { materialized::offer(scope, snapshot, &plan)? } else { Default::default() };
    let (plan, notes) = optimizer::optimize(plan, snapshot, scope.settings(), &views)?;
    lock(&plan)?;
    let (mut physical, warnings) = optimizer::plan_physically(plan, snapshot, scope.settings(), scope.memory.limit())?;
    warnings.into_iter().for_each(|warning| scope.warn(warning));
    physical.notes.splice(..0, notes.into_iter().chain(unusable));
    Ok(physical)
}

pub fn explain(
    transactor: &mut Transactor,
    scope: &Scope,
    statement: &Statement,
    analyze: bool,
    formatted: bool,
) -> Result<Output> {
    let format = if formatted { ExplainFormat::Json } else { ExplainFormat::Tree };
    let text = Stack::Own.run(|| {
        if analyze {
            let measured = measure(transactor, scope, statement);
            measured.map(|(physical, profile)| physical.explain(format, Some(&profile)))
        } else {
            plan_only(transactor, scope, statement).map(|physical| physical.explain(format, None))
        }
    })?;
    Ok(if formatted {
        Output::lines(EXPLAIN_COLUMN, [text.trim_end()])
    } else {
        Output::lines(EXPLAIN_COLUMN, text.lines())
    })
}

fn plan_only(transactor: &Transactor, scope: &Scope, statement: &Statement) -> Result<PhysicalPlan> {
    let snapshot = transactor.snapshot()?;
    let plan = scope.bind(&snapshot, |binder| match statement {
        Statement::Data(statement) => binder.bind_statement(statement).map(Some),
        // The table is never made, so any id will do.
        Statement::CreateTable(create) => Ok(binder.create_table(create, TableId(0))?.1),
        Statement::CreateMaterializedView(create) => {
            Ok(Some(binder.create_materialized_view(create, TableId(0))?.fill))
        }
        _ => Ok(None),
    })?;
    let Some(plan) = plan else { bail!(Invalid, "the statement has no plan to explain") };
    let views = if matches!(statement, Statement::CreateMaterializedView(_)) { Views::Ignored } else { Views::Allowed };
    plan_then(scope, &snapshot, plan, views, |_| Ok(()))
}

/// Really runs the statement, writes included.
fn measure(
    transactor: &mut Transactor,
    scope: &Scope,
    statement: &Statement,
) -> Result<(PhysicalPlan, OperatorProfile)> {
    if !matches!(statement, Statement::Data(statement) if !statement.writes_tables()) {
        scope.require_writable(transactor)?;
    }
    let measured = scope.run(transactor, |attempt| {
        let plan = match statement {
            Statement::Data(statement) => Some(scope.bind(attempt.snapshot(), |b| b.bind_statement(statement))?),
            Statement::CreateTable(create) => create::create_table(scope, attempt, create)?,
            _ => None,
        };
        let Some(plan) = plan else { bail!(Invalid, "the statement has no plan to explain") };
        let physical = lock_and_plan(scope, attempt, plan, Views::Allowed)?;
        let profile = exec::analyze(&physical, attempt.execution())?;
        Ok((physical, profile))
    });
    Ok(measured?.0)
}
