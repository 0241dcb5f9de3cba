//! The statements that change rows or write files: INSERT, UPDATE, DELETE, MERGE, COPY and LOAD
//! DATA, and the appender's insert.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::external;
use super::runner::SqlRunner;
use crate::base::error::{Result, bail};
use crate::catalog::Table;
use crate::sql::{self, DataStatement};
use crate::statement::{Output, StatementContext, output};
use crate::transaction::Transactor;
use crate::types::Batch;
use crate::views;

/// The columns of the table that `COPY ... (rejects_table 'name')` fills.
const REJECT_COLUMNS: &str =
    "file STRING, line BIGINT, column_name STRING, value STRING, reason STRING, row_text STRING";

/// Binds a statement that changes rows or writes files, and runs it to its end.
pub fn change_rows(
    transactor: &mut Transactor,
    context: &StatementContext,
    statement: &DataStatement,
) -> Result<Output> {
    if statement.writes_tables() {
        context.require_writable(transactor)?;
    }
    let (output, locks) = views::run_statement(context, transactor, |attempt| {
        if external::load_by_copying(context, attempt, statement)? {
            return Ok(Output::nothing());
        }
        let plan = context.bind(attempt.snapshot(), |binder| binder.bind_statement(statement))?;
        views::start(context, attempt, plan)
    })?;
    Ok(output.holding(locks))
}

/// The value of the option `rejects_table`, if the statement is a `COPY ... FROM` that has it.
pub fn rejects_table(statement: &DataStatement) -> Option<&str> {
    let DataStatement::CopyFrom { options, .. } = statement else { return None };
    options.iter().find(|(name, _)| name == "rejects_table").map(|(_, table)| table.as_str())
}

/// Runs a `COPY ... FROM` that puts the lines it cannot load into the table `rejects`.
///
/// The files are read twice in one transaction: first for the bad lines, and then for the good.
pub fn copy_with_rejects(
    runner: &mut impl SqlRunner,
    context: &StatementContext,
    copy: &DataStatement,
    rejects: &str,
) -> Result<Output> {
    let rejects = context.qualified(&sql::parse_table_name(rejects)?);
    let rejects = [rejects.database, rejects.name].map(|part| sql::quote_name(&part)).join(".");
    let mut copy_bad_lines = copy.clone();
    if let DataStatement::CopyFrom { options, .. } = &mut copy_bad_lines {
        options.push(("rejects".into(), "only".into()));
    }
    views::atomically(runner, context, |runner| {
        let create = format!("CREATE TABLE IF NOT EXISTS {rejects} ({REJECT_COLUMNS})");
        runner.run_sql(&create, &context.request)?;
        change_rows(runner.as_mut(), context, &copy_bad_lines)?;
        // Only the good lines count as the statement's rows.
        context.request.report.rows_changed.store(0, Relaxed);
        change_rows(runner.as_mut(), context, copy)
    })
}

/// Inserts `rows`, which has the columns that `table` had when it was looked up.
pub fn append(
    transactor: &mut Transactor,
    context: &StatementContext,
    table: &Table,
    rows: &Batch,
) -> Result<()> {
    context.require_writable(transactor)?;
    views::run_statement(context, transactor, |attempt| {
        let is_unchanged =
            |now: &Arc<Table>| now.id == table.id && now.all_columns().eq(table.all_columns());
        let Some(table) = attempt.snapshot().table(&table.name)?.filter(is_unchanged) else {
            bail!(Invalid, "{} was altered or dropped while rows were appended to it", table.name);
        };
        let columns = table.all_columns().map(|column| (column.name.as_str(), &column.data_type));
        let rows = output::plan_of(output::values(columns, rows.clone()));
        let plan = context.bind(attempt.snapshot(), |binder| binder.write(&table, rows))?;
        views::start(context, attempt, plan).map(drop)
    })?;
    Ok(())
}
