//! Binds UPDATE, DELETE and MERGE. A changed row is deleted, and written anew.

use std::collections::HashMap;
use std::sync::Arc;

use super::errors::At;
use super::insert::{Insertion, in_turn, named_columns};
use super::join::join_plans;
use super::level::Clause;
use super::query::read_shared;
use super::rows::{Input, Rows, pass_through};
use super::scope::Scope;
use super::state::Binder;
use crate::base::error::Result;
use crate::catalog::{Table, TableColumn};
use crate::expr::{Expr, Field, Op};
use crate::plan::{Delete, JoinKind, Operator, Plan};
use crate::sql::{self, Assignments, Comparison, Expression, MergeAction};
use crate::types::DataType;

/// A scan of the table to be changed.
struct Target {
    table: Arc<Table>,
    row_id: Field,
    /// For each of the table's columns.
    fields: Vec<Field>,
}

impl Target {
    fn delete(&self, rows: Plan, row_id: Field) -> Plan {
        rows.then(Operator::Delete(Delete { table: self.table.clone(), row_id }))
    }
}

impl Binder<'_> {
    fn target(&mut self, target: &sql::Target) -> Result<(Target, Input)> {
        let table = self.writable_table(&target.table)?;
        let row_id = Field::new("row_id", DataType::BigInt);
        let Rows { plan, mut columns } = self.scan(&table, Some(&row_id))?;
        columns.pop();
        let fields = columns.iter().map(|(_, field)| field.clone()).collect();
        let own_name = vec![table.name.database.clone(), table.name.name.clone()];
        let scope = Scope::new(
            target.alias.as_ref().map_or(own_name, |alias| vec![alias.text.clone()]),
            columns,
        );
        Ok((Target { table, row_id, fields }, Input { plan, scope }))
    }

    fn filtered(&mut self, input: Input, filter: &Option<Expression>) -> Result<Input> {
        let Some(filter) = filter else { return Ok(input) };
        let (condition, mut level) =
            self.within(input.scope, Clause::Row("WHERE"), |binder| binder.condition(filter))?;
        Ok(Input {
            plan: level.pending.filter(input.plan, condition).at(filter.position)?,
            scope: level.scope,
        })
    }

    /// The whole row after `assignments`, where `old` is the row before.
    fn updated_row(
        &mut self,
        table: &Table,
        old: &[Field],
        assignments: &Assignments,
    ) -> Result<Vec<Expr>> {
        let all: Vec<&TableColumn> = table.all_columns().collect();
        let columns = named_columns(&all, assignments.iter().map(|(name, _)| name))?;
        let mut new = HashMap::new();
        for (column, (_, value)) in columns.into_iter().zip(assignments) {
            new.insert(column.id, self.assigned(value, column)?);
        }
        Ok(all
            .iter()
            .zip(old)
            .map(|(column, old)| new.remove(&column.id).unwrap_or_else(|| old.expr()))
            .collect())
    }

    pub(super) fn delete(&mut self, delete: &sql::Delete) -> Result<Plan> {
        self.open_with(&delete.ctes)?;
        let (target, input) = self.target(&delete.target)?;
        let rows =
            self.filtered(input, &delete.filter)?.plan.project(vec![pass_through(&target.row_id)]);
        self.close_with(target.delete(rows, target.row_id.clone()))
    }

    pub(super) fn update(&mut self, update: &sql::Update) -> Result<Plan> {
        self.open_with(&update.ctes)?;
        let (target, input) = self.target(&update.target)?;
        let Input { plan, scope } = self.filtered(input, &update.filter)?;
        let bind = |binder: &mut Self| {
            binder.updated_row(&target.table, &target.fields, &update.assignments)
        };
        let (values, level) = self.within(scope, Clause::Row("SET"), bind)?;
        let mut columns = new_row(target.table.all_columns(), values);
        columns.push(pass_through(&target.row_id));
        let changed = Rows::of(level.pending.attach(plan)?.project(columns));

        let id = self.share("changed", &changed.plan)?;
        let (new, row_id) = changed.columns.split_at(target.fields.len());
        let old = read_shared(id, row_id);
        let delete = target.delete(old.plan, old.columns[0].1.clone());
        let write = self.store(read_shared(id, new), &updating(&target.table)?)?;
        self.close_with(Plan::new(
            Operator::With(id),
            vec![changed.plan, in_turn(vec![delete, write])],
        ))
    }

    /// Joins once, and marks each row with the number of the first clause that applies to it. Each
    /// clause then reads its own rows. A target row that two source rows would change is deleted
    /// twice, which is an error.
    pub(super) fn merge(&mut self, merge: &sql::Merge) -> Result<Plan> {
        self.open_with(&merge.ctes)?;
        let (target, stored) = self.target(&merge.target)?;
        let source = self.relation(&merge.source, &mut Vec::new())?;
        let both = Scope { columns: [stored.scope.columns, source.scope.columns.clone()].concat() };
        let scope_of =
            |action: &MergeAction| if action.is_insert() { &source.scope } else { &both };

        let (on, level) =
            self.within(both.clone(), Clause::Row("ON"), |binder| binder.condition(&merge.on))?;
        let kind = if merge.clauses.iter().any(|(_, action)| action.is_insert()) {
            JoinKind::Left
        } else {
            JoinKind::Inner
        };
        let joined = join_plans(source.plan, kind, stored.plan, on, level.pending, false);
        let (mut joined, mut choice) = (joined.at(merge.on.position)?, Vec::new());
        for (clause, (condition, action)) in merge.clauses.iter().enumerate() {
            let unmatched = target.row_id.expr().null_test();
            let mut terms = vec![if action.is_insert() { unmatched } else { unmatched.negated() }];
            if let Some(condition) = condition {
                let (term, level) =
                    self.within(scope_of(action).clone(), Clause::Row("WHEN"), |binder| {
                        binder.condition(condition)
                    })?;
                joined = level.pending.attach(joined)?;
                self.plan_depth(&joined).at(condition.position)?;
                terms.push(term);
            }
            choice.extend([Expr::all(terms), clause_number(clause)]);
        }
        choice.push(Expr::null(DataType::Int));
        let chosen = Field::new("clause", DataType::Int);
        let joined = joined.extend([(chosen.clone(), Expr::new(Op::Case, choice, DataType::Int))]);
        let joined = joined.filter([chosen.expr().null_test().negated()]);

        let id = self.share("merged", &joined)?;
        let applies =
            |clause: usize| chosen.expr().compare(Comparison::Equal, clause_number(clause));
        let (mut deleted, mut steps) = (Vec::new(), Vec::new());
        for (clause, (_, action)) in merge.clauses.iter().enumerate() {
            deleted.extend((!action.is_insert()).then(|| applies(clause)));
            let (reader, renaming) = self.read_all_of(id, &joined)?;
            let plan = reader.filter([applies(clause).renamed(&renaming)]);
            let old: Vec<Field> =
                target.fields.iter().map(|field| renaming[&field.id].clone()).collect();
            steps.extend(self.merge_write(
                &target.table,
                &old,
                action,
                Input { plan, scope: scope_of(action).renamed(&renaming) },
            )?);
        }
        if !deleted.is_empty() {
            let (reader, renaming) = self.read_all_of(id, &joined)?;
            let rows = reader.filter([Expr::any(deleted).renamed(&renaming)]);
            steps.insert(0, target.delete(rows, renaming[&target.row_id.id].clone()));
        }
        self.close_with(Plan::new(Operator::With(id), vec![joined, in_turn(steps)]))
    }

    /// Writes the rows that one clause makes of its `input`, if it makes any.
    fn merge_write(
        &mut self,
        table: &Arc<Table>,
        old: &[Field],
        action: &MergeAction,
        input: Input,
    ) -> Result<Option<Plan>> {
        let (into, values, level);
        match action {
            MergeAction::Delete => return Ok(None),
            MergeAction::Update(assignments) => {
                into = updating(table)?;
                (values, level) = self.within(input.scope, Clause::Row("SET"), |binder| {
                    binder.updated_row(table, old, assignments)
                })?;
            }
            MergeAction::Insert { columns, values: written, position } => {
                into = Insertion::dynamic(table, columns, false)?;
                let bind = |binder: &mut Self| {
                    binder.values_row(written, *position, into.columns.len(), Some(&into.columns))
                };
                (values, level) = self.within(input.scope, Clause::Row("VALUES"), bind)?;
            }
        }
        let rows = level
            .pending
            .attach(input.plan)?
            .project(new_row(into.columns.iter().copied(), values));
        self.store(Rows::of(rows), &into).map(Some)
    }
}

fn updating(table: &Arc<Table>) -> Result<Insertion<'_>> {
    Ok(Insertion { is_update: true, ..Insertion::dynamic(table, &[], false)? })
}

fn clause_number(clause: usize) -> Expr {
    Expr::literal(clause as i64, DataType::Int)
}

/// Every value gets a new field, since two columns may be given the same one.
fn new_row<'t>(
    columns: impl Iterator<Item = &'t TableColumn>,
    values: Vec<Expr>,
) -> Vec<(Field, Expr)> {
    columns
        .map(|column| Field::new(column.name.as_str(), column.data_type.clone()))
        .zip(values)
        .collect()
}
