//! Binds UPDATE, DELETE and MERGE.
//!
//! Stored rows are never changed in place. A `Delete` removes rows by their ids, and an update is a
//! `Delete` of the old rows followed by a `Write` of the new. Both read one shared subplan:
//!
//! ```text
//! With changed = (new values, row id) of each row that WHERE keeps
//!   Delete <- changed (row id)
//!   Write  <- changed (new values)
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use super::cte::read_shared;
use super::errors::At;
use super::insert::{Insertion, named_columns};
use super::join::check_distinct_names;
use super::join_plan::{RightSide, join_plans};
use super::level::Clause;
use super::returning::Returning;
use super::rows::{BoundQuery, BoundRelation, distinct_rows, field_for_column, pass_through};
use super::scope::Scope;
use super::state::Binder;
use crate::base::dialect::Feature;
use crate::base::error::{Result, error};
use crate::catalog::{Table, TableColumn};
use crate::expr::{Expr, Field, Op};
use crate::plan::{Delete, JoinKind, Operator, Plan, Renaming};
use crate::sql::{
    self, Assignments, Comparison, Expression, ExpressionKind, FromClause, MergeAction,
    MergeClause, MergeRows,
};
use crate::types::DataType;

/// A scan of the table to be changed.
struct TargetScan {
    table: Arc<Table>,
    row_id: Field,
    /// The field of each of the table's columns.
    fields: Vec<Field>,
}

impl TargetScan {
    /// The row as it was, in the fields of one reader.
    fn old_values(&self, renaming: &Renaming) -> impl Iterator<Item = Expr> {
        self.fields.iter().map(|field| renaming[&field.id].expr())
    }

    fn delete(&self, rows: Plan, row_id: Field) -> Plan {
        rows.then(Operator::Delete(Delete { table: self.table.clone(), row_id }))
    }
}

impl Binder<'_> {
    fn target(&mut self, target: &sql::ChangedTable) -> Result<(TargetScan, BoundRelation)> {
        let table = self.writable_table(&target.table)?;
        if table.is_external() {
            let error = error!(
                Invalid,
                "{} is an external table, whose rows can only be added or overwritten",
                target.table
            );
            return Err(error.at(target.table.position));
        }
        if !table.is_transactional() {
            let what = "UPDATE, DELETE or MERGE on a table without 'transactional'='true'";
            self.allow(Feature::SinceHive4(what)).at(target.table.position)?;
        }
        let row_id = Field::new("row_id", DataType::BigInt);
        let BoundQuery { plan, mut columns } = self.scan(&table, Some(&row_id))?;
        // The row id is in the plan but not in the scope, so SQL cannot name it.
        columns.pop();
        let fields = columns.iter().map(|(_, field)| field.clone()).collect();
        let own_name = vec![table.name.database.clone(), table.name.name.clone()];
        let qualifier = target.alias.as_ref().map_or(own_name, |alias| vec![alias.text.clone()]);
        let scope = Scope::new(qualifier, columns);
        Ok((TargetScan { table, row_id, fields }, BoundRelation { plan, scope }))
    }

    fn filtered(
        &mut self,
        input: BoundRelation,
        filter: &Option<Expression>,
    ) -> Result<BoundRelation> {
        let Some(filter) = filter else { return Ok(input) };
        let (condition, mut level) =
            self.with_level(input.scope, Clause::PerRow("WHERE"), |binder| {
                binder.condition(filter)
            })?;
        Ok(BoundRelation {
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

    /// Pairs every row of the target with every row of `others`, if there are any.
    fn paired_with(
        &mut self,
        mut target: BoundRelation,
        others: Option<&FromClause>,
    ) -> Result<BoundRelation> {
        let Some(others) = others else { return Ok(target) };
        let source = self.relation(others, &mut Vec::new())?;
        check_distinct_names(&target.scope, &source.scope).at(others.first.position)?;
        target.scope.columns.extend(source.scope.columns);
        Ok(BoundRelation {
            plan: target.plan.join(JoinKind::Inner, source.plan, Vec::new()),
            scope: target.scope,
        })
    }

    pub(super) fn delete(&mut self, delete: &sql::DeleteStatement) -> Result<Plan> {
        self.open_with(&delete.ctes)?;
        let (target, input) = self.target(&delete.target)?;
        let mut returning =
            Returning::new(&delete.returning, &target.table, delete.target.qualifier());
        let input = self.paired_with(input, delete.using.as_deref())?;
        let mut wanted = if returning.is_wanted() { target.fields.clone() } else { Vec::new() };
        wanted.push(target.row_id.clone());
        let rows = self.filtered(input, &delete.filter)?.plan;
        let rows = match delete.using {
            Some(_) => distinct_rows(rows, &wanted),
            None => rows.project(wanted.iter().map(pass_through).collect()),
        };
        if !returning.is_wanted() {
            return self.close_with(target.delete(rows, target.row_id.clone()));
        }

        let id = self.share("deleted", &rows)?;
        let (reader, renaming) = self.read_all_of(id, &rows)?;
        returning.add(reader, target.old_values(&renaming), "DELETE");
        let (reader, renaming) = self.read_all_of(id, &rows)?;
        let step = target.delete(reader, renaming[&target.row_id.id].clone());
        let body = self.steps_then_rows(vec![step], returning)?;
        self.close_with(Plan::new(Operator::With(id), vec![rows, body]))
    }

    pub(super) fn update(&mut self, update: &sql::Update) -> Result<Plan> {
        self.open_with(&update.ctes)?;
        let (target, input) = self.target(&update.target)?;
        let mut returning =
            Returning::new(&update.returning, &target.table, update.target.qualifier());
        let input = self.paired_with(input, update.from.as_deref())?;
        let BoundRelation { plan, scope } = self.filtered(input, &update.filter)?;
        let bind = |binder: &mut Self| {
            binder.updated_row(&target.table, &target.fields, &update.assignments)
        };
        let (values, level) = self.with_level(scope, Clause::PerRow("SET"), bind)?;
        let mut columns = new_row(target.table.all_columns(), values);
        columns.push(pass_through(&target.row_id));
        let mut changed = BoundQuery::of(level.pending.attach(plan)?.project(columns));
        // Several matches may give a row one new value. If they give it two, it is deleted twice,
        // which is an error when the plan runs.
        if update.from.is_some() {
            let fields = changed.fields();
            changed.plan = distinct_rows(changed.plan, &fields);
        }

        let id = self.share("changed", &changed.plan)?;
        let (new, row_id) = changed.columns.split_at(target.fields.len());
        let old = read_shared(id, row_id);
        let (_, old_row_id) = &old.columns[0];
        let delete = target.delete(old.plan, old_row_id.clone());
        let write = self.store(read_shared(id, new), &updating(&target.table)?)?;
        let write = self.returned(write, &mut returning)?;
        let body = self.steps_then_rows(vec![delete, write], returning)?;
        self.close_with(Plan::new(Operator::With(id), vec![changed.plan, body]))
    }

    pub(super) fn merge(&mut self, merge: &sql::Merge) -> Result<Plan> {
        let sql::Merge { ctes, target, source, on, clauses, returning } = merge;
        self.open_with(ctes)?;
        let source = self.relation(source, &mut Vec::new())?;
        let plan = self.merge_from(MergeParts { target, on, clauses, returning }, source)?;
        self.close_with(plan)
    }

    /// Joins the source to the target once, and marks each row with the number of the first WHEN
    /// clause that applies to it. Each clause then reads its own rows. If two source rows would
    /// change one target row, that row is deleted twice, which is an error when the plan runs.
    pub(super) fn merge_from(&mut self, merge: MergeParts, source: BoundRelation) -> Result<Plan> {
        let (target, stored) = self.target(merge.target)?;
        let both = [&stored.scope.columns[..], &source.scope.columns].concat();
        let scopes = MergeScopes {
            source: source.scope,
            target: stored.scope,
            both: Scope { columns: both },
        };

        let (on, level) = self.with_level(scopes.both.clone(), Clause::PerRow("ON"), |binder| {
            binder.condition(merge.on)
        })?;
        // A side's rows without a match are kept only if some clause is for them.
        let has_clause = |rows| merge.clauses.iter().any(|clause| clause.rows == rows);
        let kind = match (has_clause(MergeRows::OnlyInSource), has_clause(MergeRows::OnlyInTarget))
        {
            (false, false) => JoinKind::Inner,
            (true, false) => JoinKind::Left,
            (false, true) => JoinKind::Right,
            (true, true) => JoinKind::Full,
        };
        // The join makes this column NULL for a row that is only in the target.
        let in_source = Field::new("in_source", DataType::Boolean);
        let marked =
            source.plan.extend([(in_source.clone(), Expr::literal(true, DataType::Boolean))]);
        let joined =
            join_plans(marked, kind, stored.plan, on, level.pending, RightSide::Independent)
                .at(merge.on.position)?;
        let is_of = |rows| match rows {
            MergeRows::OnlyInSource => target.row_id.expr().null_test(),
            MergeRows::OnlyInTarget => in_source.expr().null_test(),
            MergeRows::Matched if has_clause(MergeRows::OnlyInTarget) => {
                Expr::all([&target.row_id, &in_source].map(|it| it.expr().null_test().negated()))
            }
            MergeRows::Matched => target.row_id.expr().null_test().negated(),
        };
        let (joined, chosen) = self.choose_clause(merge.clauses, joined, &is_of, &scopes)?;

        let id = self.share("merged", &joined)?;
        let applies =
            |clause: usize| chosen.expr().compare(Comparison::Equal, clause_number(clause));
        let mut returning =
            Returning::new(merge.returning, &target.table, merge.target.qualifier());
        let mut deleting = Vec::new();
        let mut steps = Vec::new();
        for (number, clause) in merge.clauses.iter().enumerate() {
            if clause.rows != MergeRows::OnlyInSource {
                deleting.push(applies(number));
            }
            let scope = match clause.action {
                MergeAction::TakeAll(_) => &scopes.source,
                _ => scopes.of(clause.rows),
            };
            let (reader, renaming) = self.read_all_of(id, &joined)?;
            let input = BoundRelation {
                plan: reader.filter([applies(number).renamed(&renaming)]),
                scope: scope.renamed(&renaming),
            };
            let old: Vec<Field> =
                target.fields.iter().map(|field| renaming[&field.id].clone()).collect();
            if let MergeAction::Delete = clause.action {
                returning.add(input.plan, target.old_values(&renaming), "DELETE");
            } else if let Some(write) = self.merge_write(&target.table, &old, clause, input)? {
                steps.push(self.returned(write, &mut returning)?);
            }
        }
        // One `Delete` serves every UPDATE and DELETE clause, and runs before the writes.
        if !deleting.is_empty() {
            let (reader, renaming) = self.read_all_of(id, &joined)?;
            let rows = reader.filter([Expr::any(deleting).renamed(&renaming)]);
            steps.insert(0, target.delete(rows, renaming[&target.row_id.id].clone()));
        }
        let body = self.steps_then_rows(steps, returning)?;
        Ok(Plan::new(Operator::With(id), vec![joined, body]))
    }

    /// Adds a column with the number of the first WHEN clause that applies to each row, and drops
    /// the rows to which none does. Returns the plan and that column.
    fn choose_clause(
        &mut self,
        clauses: &[MergeClause],
        mut joined: Plan,
        is_of: &dyn Fn(MergeRows) -> Expr,
        scopes: &MergeScopes,
    ) -> Result<(Plan, Field)> {
        // The arguments of a CASE: a condition and a result for each clause, and then the ELSE.
        let mut case = Vec::new();
        for (number, clause) in clauses.iter().enumerate() {
            let mut terms = vec![is_of(clause.rows)];
            if let Some(condition) = &clause.condition {
                let scope = scopes.of(clause.rows).clone();
                let (term, level) = self.with_level(scope, Clause::PerRow("WHEN"), |binder| {
                    binder.condition(condition)
                })?;
                joined = level.pending.attach(joined)?;
                self.plan_depth(&joined).at(condition.position)?;
                terms.push(term);
            }
            case.extend([Expr::all(terms), clause_number(number)]);
        }
        case.push(Expr::null(DataType::Int));
        let chosen = Field::new("clause", DataType::Int);
        let joined = joined.extend([(chosen.clone(), Expr::new(Op::Case, case, DataType::Int))]);
        Ok((joined.filter([chosen.expr().null_test().negated()]), chosen))
    }

    /// Writes the rows that one clause makes of its `input`, if it makes any.
    fn merge_write(
        &mut self,
        table: &Arc<Table>,
        old: &[Field],
        clause: &MergeClause,
        input: BoundRelation,
    ) -> Result<Option<Plan>> {
        let (into, (values, level)) = match &clause.action {
            MergeAction::Delete => return Ok(None),
            MergeAction::TakeAll(position) => {
                let is_update = clause.rows == MergeRows::Matched;
                let into = Insertion { is_update, ..Insertion::dynamic(table, &[])? };
                let bind = |binder: &mut Self| {
                    let namesake = |column: &&TableColumn| {
                        let kind = ExpressionKind::Name(column.name.clone());
                        binder.assigned(&Expression { kind, position: *position }, column)
                    };
                    into.columns.iter().map(namesake).collect()
                };
                let bound = self.with_level(input.scope, Clause::PerRow("MERGE"), bind)?;
                (into, bound)
            }
            MergeAction::Update(assignments) => {
                let into = updating(table)?;
                let bind = |binder: &mut Self| binder.updated_row(table, old, assignments);
                (into, self.with_level(input.scope, Clause::PerRow("SET"), bind)?)
            }
            MergeAction::Insert { columns, values, position } => {
                let into = Insertion::dynamic(table, columns)?;
                let bind = |binder: &mut Self| {
                    binder.values_row(values, *position, into.columns.len(), Some(&into.columns))
                };
                let bound = self.with_level(input.scope, Clause::PerRow("VALUES"), bind)?;
                (into, bound)
            }
        };
        let row = new_row(into.columns.iter().copied(), values);
        let rows = level.pending.attach(input.plan)?.project(row);
        self.store(BoundQuery::of(rows), &into).map(Some)
    }
}

/// A MERGE, but for its source.
pub(super) struct MergeParts<'s> {
    pub target: &'s sql::ChangedTable,
    pub on: &'s Expression,
    pub clauses: &'s [MergeClause],
    pub returning: &'s [sql::SelectItem],
}

/// The columns that the clauses of a MERGE can read.
struct MergeScopes {
    source: Scope,
    target: Scope,
    both: Scope,
}

impl MergeScopes {
    /// A row that matched nothing has only its own side to read.
    fn of(&self, rows: MergeRows) -> &Scope {
        match rows {
            MergeRows::Matched => &self.both,
            MergeRows::OnlyInSource => &self.source,
            MergeRows::OnlyInTarget => &self.target,
        }
    }
}

/// Where the new versions of updated rows go.
fn updating(table: &Arc<Table>) -> Result<Insertion<'_>> {
    Ok(Insertion { is_update: true, ..Insertion::dynamic(table, &[])? })
}

fn clause_number(clause: usize) -> Expr {
    Expr::literal(clause as i64, DataType::Int)
}

/// Every value gets a new field, since two columns may be given the same one.
fn new_row<'t>(
    columns: impl Iterator<Item = &'t TableColumn>,
    values: Vec<Expr>,
) -> Vec<(Field, Expr)> {
    columns.map(field_for_column).zip(values).collect()
}
