//! Binds a FROM clause: its joins, its lateral views and the hints about them.

use std::collections::HashSet;
use std::sync::Arc;

use super::errors::{At, check_steps};
use super::level::Clause;
use super::pending::Pending;
use super::rows::Input;
use super::scope::{Scope, ScopeColumn};
use super::state::{Binder, Resolution};
use crate::base::dialect::Dialect;
use crate::base::error::{Result, bail, error};
use crate::expr::{ColumnSet, Expr, Field, coercion};
use crate::plan::{self, Hint, JoinKind, Operator, Plan, SharedScan, Subquery};
use crate::sql::{
    self, Comparison, Factor, HintKind, JoinConstraint, JoinType, LateralView, Name, Relation,
    Select, Source, Step,
};
use crate::types::DataType;

/// The hints of a SELECT whose tables have not been met yet.
pub(super) type Hints = Vec<(HintKind, Name)>;

impl Binder<'_> {
    /// What `select` reads: `given`, or its FROM clause, or else one empty row.
    pub(super) fn select_input(&mut self, select: &Select, given: Option<Input>) -> Result<Input> {
        let mut hints = self.hints(&select.hints);
        let input = match (given, &select.from) {
            (Some(input), _) => return Ok(input),
            (None, Some(relation)) => self.relation(relation, &mut hints)?,
            (None, None) => Input { plan: Plan::single_row(), scope: Scope::default() },
        };
        self.warn_of_unused(hints);
        Ok(input)
    }

    pub(super) fn hints(&mut self, written: &[sql::Hint]) -> Hints {
        let mut hints = Vec::new();
        for hint in written {
            match hint.kind {
                Some(kind) => hints.extend(hint.tables.iter().map(|table| (kind, table.clone()))),
                None => self.warn(
                    hint.name.position,
                    format!("the hint {:?} is unknown, and has no effect", hint.name.text),
                ),
            }
        }
        hints
    }

    pub(super) fn warn_of_unused(&mut self, hints: Hints) {
        for (_, table) in hints {
            self.warn(
                table.position,
                format!(
                    "the hint has no effect: there is no table {} in this FROM clause",
                    table.text
                ),
            );
        }
    }

    pub(super) fn relation(&mut self, relation: &Relation, hints: &mut Hints) -> Result<Input> {
        let mut input = self.hinted_factor(&relation.first, hints)?;
        check_steps(relation.steps.len()).at(relation.first.position)?;
        for step in &relation.steps {
            input = match step {
                Step::Join(join) => self.join(input, join, hints).at(join.right.position),
                Step::LateralView(view) => self.lateral_view(input, view),
            }?;
            self.plan_depth(&input.plan).at(relation.first.position)?;
        }
        Ok(input)
    }

    pub(super) fn hinted_factor(&mut self, factor: &Factor, hints: &mut Hints) -> Result<Input> {
        let mut input = self.factor(factor, hints).at(factor.position)?;
        let table = if let Source::Table(name) = &factor.source { Some(&name.name) } else { None };
        let name = factor.alias.as_ref().map(|alias| &alias.text).or(table);
        for (kind, table) in hints.extract_if(.., |(_, hinted)| Some(&hinted.text) == name) {
            input.plan = input.plan.then(Operator::Hint(Hint { kind, table: table.text }));
        }
        Ok(input)
    }

    pub(super) fn lateral_view(&mut self, input: Input, view: &LateralView) -> Result<Input> {
        let bind = |binder: &mut Self| binder.generate(&view.function, &view.args, &view.columns);
        let (mut generate, level) = self.within(input.scope, Clause::Row("LATERAL VIEW"), bind)?;
        generate.outer = view.outer;
        let columns =
            generate.fields.iter().map(|field| (field.name.to_string(), field.clone())).collect();
        let mut scope = level.scope;
        scope.columns.extend(
            Scope::new(view.alias.iter().map(|alias| alias.text.clone()).collect(), columns)
                .columns,
        );
        Ok(Input {
            plan: level.pending.attach(input.plan)?.then(Operator::Generate(generate)),
            scope,
        })
    }

    fn join(&mut self, mut left: Input, join: &sql::Join, hints: &mut Hints) -> Result<Input> {
        if !matches!(
            join.right.source,
            Source::Query { lateral: true, .. } | Source::Function { .. }
        ) {
            let right = self.hinted_factor(&join.right, hints)?;
            return self.joined(left, right, join, false);
        }
        let (right, level) = self.within(left.scope, Clause::Row("FROM"), |binder| {
            binder.hinted_factor(&join.right, hints)
        })?;
        left.scope = level.scope;
        let is_lateral = right.plan.outer_fields().iter().any(|field| left.scope.has(field.id));
        self.joined(left, right, join, is_lateral)
    }

    fn joined(
        &mut self,
        left: Input,
        right: Input,
        join: &sql::Join,
        is_lateral: bool,
    ) -> Result<Input> {
        // Two tables of one name can be told apart if they are of different databases.
        if let Some(column) = right.scope.columns.last().filter(|column| !column.table.is_empty())
            && left.scope.columns.iter().any(|known| known.table == column.table)
        {
            let table = &column.table[column.table.len() - 1];
            return Err(error!(Invalid, "two tables here are called {table}")
                .with_hint("give one of them an alias"));
        }
        let kind = match join.kind {
            JoinType::Inner => JoinKind::Inner,
            JoinType::Left => JoinKind::Left,
            JoinType::Right => JoinKind::Right,
            JoinType::Full => JoinKind::Full,
            JoinType::Semi => JoinKind::Semi,
            JoinType::Anti => JoinKind::Anti,
        };
        let pairs = shared_columns(&left.scope, &right.scope, &join.constraint)?;
        if let JoinConstraint::Natural { keyword, end } = &join.constraint {
            let names: Vec<_> =
                pairs.iter().map(|&(place, _)| left.scope.columns[place].key.clone()).collect();
            self.spell_natural_join(keyword, *end, &names);
            self.note_resolution(|| Resolution::Columns(names));
        }
        let mut scope = left.scope;
        let left_columns = scope.columns.len();
        scope.columns.extend(right.scope.columns);
        let (condition, level) =
            self.within(scope, Clause::Row("ON"), |binder| match &join.constraint {
                JoinConstraint::On(condition) => binder.condition(condition),
                _ => {
                    let column = |index: usize| {
                        binder.levels[binder.levels.len() - 1].scope.columns[index].field.expr()
                    };
                    let equal = |&(a, b): &(usize, usize)| {
                        coercion::compare(
                            Comparison::Equal,
                            column(a),
                            column(left_columns + b),
                            binder.dialect,
                        )
                    };
                    pairs.iter().map(equal).collect::<Result<Vec<_>>>().map(Expr::all)
                }
            })?;
        let plan =
            join_plans(left.plan, kind.clone(), right.plan, condition, level.pending, is_lateral)?;
        let mut input = Input { plan, scope: level.scope };
        let (left_side, right_side) = input.scope.columns.split_at(left_columns);
        let padded = match kind {
            JoinKind::Left => right_side,
            JoinKind::Right => left_side,
            JoinKind::Full => &input.scope.columns,
            _ => &[],
        };
        self.partition_keys.pad(padded.iter().map(|column| &column.field));
        if !kind.outputs_right() {
            input.scope.columns.truncate(left_columns);
        } else if !pairs.is_empty() {
            input = merge_columns(
                input,
                &kind,
                pairs.into_iter().map(|(a, b)| (a, left_columns + b)),
                self.dialect,
            )?;
        }
        Ok(input)
    }
}

/// The places on each side of the columns that USING or NATURAL joins on.
fn shared_columns(
    left: &Scope,
    right: &Scope,
    constraint: &JoinConstraint,
) -> Result<Vec<(usize, usize)>> {
    let mut pairs = Vec::new();
    match constraint {
        JoinConstraint::None | JoinConstraint::On(_) => {}
        JoinConstraint::Using(names) => {
            pairs = names
                .iter()
                .map(|name| Ok((left.require(name)?, right.require(name)?)))
                .collect::<Result<_>>()?;
        }
        JoinConstraint::Natural { .. } => {
            for column in left.within(&[]) {
                if let Some(in_right) = right.find(&[], &column.key)? {
                    pairs.extend(left.find(&[], &column.key)?.map(|in_left| (in_left, in_right)));
                }
            }
        }
    }
    let mut seen = HashSet::new();
    pairs.retain(|pair| seen.insert(*pair));
    Ok(pairs)
}

/// Puts one column for each pair first in the scope. The pair's own remain, under their qualified
/// names.
fn merge_columns(
    mut input: Input,
    kind: &JoinKind,
    pairs: impl Iterator<Item = (usize, usize)>,
    dialect: Dialect,
) -> Result<Input> {
    let (mut merged, mut computed) = (Vec::new(), Vec::new());
    for (a, b) in pairs {
        let [left, right] = [a, b].map(|index| {
            input.scope.columns[index].only_qualified = true;
            input.scope.columns[index].field.clone()
        });
        let name = input.scope.columns[a].name.clone();
        let field = match kind {
            JoinKind::Right => right,
            JoinKind::Full => {
                let value = coercion::case(
                    vec![(left.expr().null_test(), right.expr())],
                    Some(left.expr()),
                    dialect,
                )?;
                let field = Field::new(name.as_str(), value.data_type.clone());
                computed.push((field.clone(), value));
                field
            }
            _ => left,
        };
        merged.push(ScopeColumn::new(&Arc::default(), name, field));
    }
    input.scope.columns.splice(..0, merged);
    Ok(if computed.is_empty() {
        input
    } else {
        Input { plan: input.plan.extend(computed), ..input }
    })
}

/// Joins on a condition that may have `pending` subqueries, to a right side that may read the left.
pub(super) fn join_plans(
    mut left: Plan,
    kind: JoinKind,
    mut right: Plan,
    mut condition: Expr,
    mut pending: Pending,
    mut is_lateral: bool,
) -> Result<Plan> {
    let lateral = |kind, left, right, condition: Expr| {
        Plan::new(
            Operator::Subquery(Subquery::Lateral(plan::Join {
                kind,
                condition: condition.conjuncts(),
            })),
            vec![left, right],
        )
    };
    if kind == JoinKind::Inner && (is_lateral || !pending.0.is_empty()) {
        let pairs = match &right.operator {
            Operator::Generate(_)
                if is_lateral
                    && right.inputs[0].inputs.is_empty()
                    && right.inputs[0].fields().is_empty() =>
            {
                left.then(right.operator)
            }
            _ if is_lateral => lateral(kind, left, right, Expr::boolean(true)),
            _ => left.join(kind, right, Vec::new()),
        };
        return pending.filter(pairs, condition);
    }
    // A subquery that reads one side only is computed on that side, before the join. But one that
    // can fail waits for the pairs, if the condition may be keeping some rows from it.
    let sides = [left.columns(), right.columns()];
    let reads_both = |term: &Expr| sides.iter().all(|side| !side.is_disjoint(&term.columns()));
    let is_guarded = kind != JoinKind::Full && condition.clone().conjuncts().iter().any(reads_both);
    let mut of_both = Pending::default();
    for step in std::mem::take(&mut pending.0) {
        let (reads, later) = (step.reads(), of_both.results());
        let reads_from =
            |columns: &ColumnSet| reads.iter().any(|field| columns.contains(&field.id));
        match (reads_from(&left.columns()), reads_from(&right.columns()), reads_from(&later)) {
            _ if is_guarded && step.subquery_can_fail() => of_both.0.push(step),
            (_, false, false) => left = Pending(vec![step]).attach(left)?,
            (false, true, false) => right = Pending(vec![step]).attach(right)?,
            _ => of_both.0.push(step),
        }
    }
    // The side that is about to become a subquery would draw again for each row of the other.
    let inner = if kind == JoinKind::Right { &mut left } else { &mut right };
    if !is_lateral && !of_both.0.is_empty() && kind != JoinKind::Full && inner.is_random() {
        let id = Field::new("drawn", DataType::Null).id;
        let (definition, _) = inner.fresh_copy();
        let columns = inner.fields().into_iter().zip(definition.fields()).collect();
        *inner = Plan::new(Operator::SharedScan(SharedScan { id, columns }), Vec::new());
        let joined = join_plans(left, kind, right, condition, of_both, is_lateral)?;
        return Ok(Plan::new(Operator::With(id), vec![definition, joined]));
    }
    if kind == JoinKind::Right && !is_lateral && !of_both.0.is_empty() {
        return Ok(lateral(
            JoinKind::Left,
            right,
            of_both.filter(left, condition)?,
            Expr::boolean(true),
        ));
    }
    if !of_both.0.is_empty() {
        (right, condition, is_lateral) =
            (of_both.filter(right, condition)?, Expr::boolean(true), true);
    }
    match kind {
        _ if !is_lateral => Ok(left.join(kind, right, condition.conjuncts())),
        JoinKind::Left => Ok(lateral(kind, left, right, condition)),
        JoinKind::Semi | JoinKind::Anti => {
            let result = Field::new("exists", DataType::Boolean);
            let kept = if kind == JoinKind::Semi { result.expr() } else { result.expr().negated() };
            Ok(Plan::new(
                Operator::Subquery(Subquery::Exists { result, guard: Expr::boolean(true) }),
                vec![left, right.filter([condition])],
            )
            .filter([kept]))
        }
        _ => bail!(
            Unsupported,
            "this join cannot be LATERAL, or have a subquery in ON that reads both of its sides"
        ),
    }
}
