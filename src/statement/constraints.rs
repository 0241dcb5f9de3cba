//! Holds a statement's changes to the constraints of their tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::context::StatementContext;
use super::execution::{NO_VIEWS, start};
use crate::base::error::{CHECK_VIOLATION, Result, error};
use crate::catalog::{
    Change, Constraint, ConstraintKind, Partition, RowDelta, Snapshot, Table, TouchedPartitions,
    rows_in,
};
use crate::expr::{Expr, Field};
use crate::plan::{Limit, Operator};
use crate::transaction::Attempt;
use crate::types::DataType;
use crate::types::format::literal;

/// Fails if `changes` break a constraint. The attempt's snapshot has them, and `before` lacks them.
pub fn enforce_constraints(
    context: &StatementContext,
    attempt: &Attempt,
    before: &Snapshot,
    changes: &[Change],
) -> Result<()> {
    let after = attempt.snapshot();
    let touched = TouchedPartitions::by(changes);
    let changed = changes.iter().filter_map(Change::table).map(|table| (table.id, table));
    for table in BTreeMap::from_iter(changed).into_values() {
        let Some(table) = after.current(table)? else { continue };
        let is_check = |it: &&Constraint| matches!(it.kind, ConstraintKind::Check { .. });
        for check in table.enforced_constraints().filter(is_check) {
            let unverified = if before.has_verified(&table, check)? {
                RowDelta::between(before, after, &table, &touched)?.added
            } else {
                after.partitions(&table)?
            };
            if rows_in(&unverified) > 0 {
                enforce_check(context, attempt, &table, check, unverified)?;
            }
        }
    }
    attempt.check_keys(changes)
}

fn enforce_check(
    context: &StatementContext,
    attempt: &Attempt,
    table: &Arc<Table>,
    check: &Constraint,
    rows: Vec<Arc<Partition>>,
) -> Result<()> {
    let ConstraintKind::Check { sql, .. } = &check.kind else { return Ok(()) };
    let violations =
        context.bind_quietly(attempt.snapshot(), |binder| binder.violations(table, check, rows))?;
    let fields = violations.fields();
    // A plan gives no rows unless it has a column, and a check may read none.
    let marked = violations.extend([(Field::new("found", DataType::Boolean), Expr::boolean(true))]);
    let first = marked.then(Operator::Limit(Limit { offset: 0, count: Some(1) }));
    let batches: Vec<_> =
        start(context, attempt, first, NO_VIEWS)?.batches.collect::<Result<_>>()?;
    let Some(row) = batches.iter().find(|batch| batch.rows > 0) else { return Ok(()) };

    let mut message = format!("a row of {} would fail {}, CHECK ({sql})", table.name, check.name);
    for (place, (field, column)) in fields.iter().zip(&row.columns).enumerate() {
        let value = literal(&column.scalar(0), &field.data_type);
        message += &format!(", {}{} = {value}", if place == 0 { "with " } else { "" }, field.name);
    }
    Err(error!(Data, "{message}").with_sqlstate(CHECK_VIOLATION))
}
