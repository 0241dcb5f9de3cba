//! Binds `INSERT ... ON CONFLICT`.
//!
//! DO NOTHING takes the conflicting rows out of the insert. DO UPDATE is a MERGE whose source is the
//! rows that were to be inserted, under the name `excluded`.

use std::collections::BTreeMap;

use super::change::MergeParts;
use super::errors::At;
use super::insert::named_columns;
use super::returning::stored_values;
use super::rows::{BoundQuery, BoundRelation, field_for_column, pass_through, window_operator};
use super::scope::Scope;
use super::state::Binder;
use crate::base::error::{Position, Result, bail, error};
use crate::catalog::{Constraint, Table};
use crate::expr::Expr;
use crate::expr::aggregate::WindowCall;
use crate::plan::{FrameSpec, JoinKind, Operator, Plan, SortKey, Write};
use crate::sql::{
    ChangedTable, Comparison, ConflictAction, Expression, ExpressionKind, MergeAction, MergeClause,
    MergeRows, Name, ObjectName, OnConflict, SelectItem,
};
use crate::types::SortOrder;

const EXCLUDED: &str = "excluded";

impl Binder<'_> {
    /// `insert` is the statement's plan without the clause. For DO NOTHING the result is a `Write`
    /// too, which is yet to get its RETURNING.
    pub(super) fn upsert(
        &mut self,
        mut insert: Plan,
        clause: &OnConflict,
        returning: &[SelectItem],
    ) -> Result<Plan> {
        let write = match &insert.operator {
            Operator::Write(write) if !write.overwrite => write.clone(),
            _ => bail!(Invalid, "only an INSERT INTO a table can have ON CONFLICT"),
        };
        let keys = conflict_keys(&write.table, clause)?;
        let rows = insert.inputs.remove(0);
        let (assignments, filter) = match &clause.action {
            ConflictAction::Nothing => {
                return Ok(self.without_conflicts(rows, &write, &keys)?.then(insert.operator));
            }
            ConflictAction::Update { assignments, filter } => (assignments.clone(), filter.clone()),
            ConflictAction::Replace => {
                let names = column_names(&write.table, clause.position);
                (names.map(|name| (name.clone(), member(EXCLUDED, name))).collect(), None)
            }
        };
        let [key] = keys[..] else {
            let error = error!(Invalid, "{} has several keys", write.table.name);
            return Err(
                error.with_hint("name the columns of one, as in ON CONFLICT (id) DO UPDATE")
            );
        };

        let (table, position) = (&write.table, clause.position);
        let values = column_names(table, position).map(|name| member(EXCLUDED, name)).collect();
        let clauses = [
            MergeClause {
                rows: MergeRows::Matched,
                condition: filter,
                action: MergeAction::Update(assignments),
            },
            MergeClause {
                rows: MergeRows::OnlyInSource,
                condition: None,
                action: MergeAction::Insert { columns: Vec::new(), values, position },
            },
        ];
        let name = table.name.clone();
        let target = ChangedTable {
            table: ObjectName { database: Some(name.database), name: name.name, position },
            alias: None,
        };
        let on = same_key(table, key, position);
        let parts = MergeParts { target: &target, on: &on, clauses: &clauses, returning };
        self.merge_from(parts, excluded_rows(rows, &write))
    }

    /// The rows whose keys are neither in the table nor in an earlier one of the rows.
    fn without_conflicts(
        &mut self,
        rows: Plan,
        write: &Write,
        keys: &[&Constraint],
    ) -> Result<Plan> {
        let table = &write.table;
        let ids = || table.all_columns().map(|column| column.id);
        let new: BTreeMap<u32, Expr> = ids().zip(stored_values(write)).collect();
        let (place, numbering) =
            window_operator(WindowCall::row_number()?, Vec::new(), Vec::new(), FrameSpec::WHOLE);
        let mut rows = rows.then(numbering);
        for key in keys {
            let stored = self.scan(table, None)?;
            let old: BTreeMap<u32, _> = ids().zip(stored.fields()).collect();
            let is_equal = |id: &u32| new[id].clone().compare(Comparison::Equal, old[id].expr());
            let columns = key.columns.iter().map(|id| pass_through(&old[id])).collect();
            let condition = key.columns.iter().map(is_equal).collect();
            rows = rows.join(JoinKind::Anti, stored.plan.project(columns), condition);
        }
        for key in keys {
            let values: Vec<Expr> = key.columns.iter().map(|id| new[id].clone()).collect();
            let order = vec![SortKey { expr: place.expr(), order: SortOrder::stored(false) }];
            let (rank, ranking) =
                window_operator(WindowCall::row_number()?, values.clone(), order, FrameSpec::WHOLE);
            let one = Expr::literal(1, rank.data_type.clone());
            // A key with a NULL in it equals no other.
            let exempt = values.into_iter().map(Expr::null_test);
            let is_first = rank.expr().compare(Comparison::Equal, one);
            rows = rows.then(ranking).filter([Expr::any(exempt.chain([is_first]))]);
        }
        Ok(rows)
    }
}

/// The key that the clause names, or else all the table's keys.
fn conflict_keys<'t>(table: &'t Table, clause: &OnConflict) -> Result<Vec<&'t Constraint>> {
    let named = named_columns(&table.all_columns().collect::<Vec<_>>(), clause.columns.iter())?;
    let ids: Vec<u32> = named.iter().map(|column| column.id).collect();
    let keys: Vec<_> = if ids.is_empty() {
        table.enforced_constraints().filter(|constraint| constraint.is_key()).collect()
    } else {
        Vec::from_iter(table.key_on(&ids))
    };
    // With no key at all, no row conflicts.
    let is_harmless = ids.is_empty() && matches!(clause.action, ConflictAction::Nothing);
    if keys.is_empty() && !is_harmless {
        let error = error!(Invalid, "{} has no such primary or unique key", table.name);
        return Err(error.with_hint("declare the key, or use MERGE")).at(clause.position);
    }
    Ok(keys)
}

/// The rows that `write` would store. An unqualified name is the table's column, and not theirs.
fn excluded_rows(rows: Plan, write: &Write) -> BoundRelation {
    let columns = write.table.all_columns().map(field_for_column).zip(stored_values(write));
    let BoundQuery { plan, columns } = BoundQuery::of(rows.project(columns.collect()));
    let mut scope = Scope::new(vec![EXCLUDED.into()], columns);
    for column in &mut scope.columns {
        column.only_qualified = true;
    }
    BoundRelation { plan, scope }
}

/// `id = excluded.id AND ...`
fn same_key(table: &Table, key: &Constraint, position: Position) -> Expression {
    let is_equal = |text: String| {
        let name = Name { text, position };
        let sides = [name.clone().into(), member(EXCLUDED, name)];
        Expression { kind: ExpressionKind::Compare(Comparison::Equal, Box::new(sides)), position }
    };
    let terms = table.column_names(&key.columns).into_iter().map(is_equal).collect();
    Expression { kind: ExpressionKind::And(terms), position }
}

fn column_names(table: &Table, position: Position) -> impl Iterator<Item = Name> {
    table.all_columns().map(move |column| Name { text: column.name.clone(), position })
}

/// `table.column`
fn member(table: &str, column: Name) -> Expression {
    let position = column.position;
    let table = Name { text: table.into(), position };
    Expression { kind: ExpressionKind::Member(Box::new(table.into()), column), position }
}
