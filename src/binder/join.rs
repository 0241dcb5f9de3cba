//! Binds a FROM clause: its joins, its lateral views and the hints about them.

use std::collections::HashSet;
use std::sync::Arc;

use super::asof;
use super::errors::{At, check_steps};
use super::join_plan::{RightSide, join_plans};
use super::level::Clause;
use super::rows::{BoundRelation, named_fields};
use super::scope::{Scope, ScopeColumn, rename_columns};
use super::state::{Binder, Resolution};
use crate::base::dialect::Dialect;
use crate::base::error::{Result, error};
use crate::expr::{Expr, Field, coercion};
use crate::plan::{Hint, JoinKind, Operator, Plan};
use crate::sql::{
    self, Comparison, FromClause, FromStep, HintKind, JoinConstraint, JoinType, LateralView, Name,
    Reshape, ReshapeKind, Select, TableFactor, TableSource,
};

/// The hints of a SELECT, each with the table that it names. One is removed when its table is
/// bound.
pub(super) type Hints = Vec<(HintKind, Name)>;

impl Binder<'_> {
    /// What `select` reads: `given`, or its FROM clause, or else one empty row.
    pub(super) fn select_input(
        &mut self,
        select: &Select,
        given: Option<BoundRelation>,
    ) -> Result<BoundRelation> {
        let mut hints = self.hints(&select.hints);
        let input = match (given, &select.from) {
            (Some(input), _) => return Ok(input),
            (None, Some(relation)) => self.relation(relation, &mut hints)?,
            (None, None) => BoundRelation { plan: Plan::single_row(), scope: Scope::default() },
        };
        self.warn_of_unused(hints);
        Ok(input)
    }

    /// Lists each known hint once for each of its tables, and warns of the unknown ones.
    pub(super) fn hints(&mut self, written: &[sql::QueryHint]) -> Hints {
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

    /// Binds a table and the joins and lateral views that follow it, from left to right.
    pub(super) fn relation(
        &mut self,
        relation: &FromClause,
        hints: &mut Hints,
    ) -> Result<BoundRelation> {
        let mut input = self.hinted_factor(&relation.first, hints)?;
        check_steps(relation.steps.len()).at(relation.first.position)?;
        for step in &relation.steps {
            input = match step {
                FromStep::Join(join) => self.join(input, join, hints).at(join.right.position),
                FromStep::LateralView(view) => self.lateral_view(input, view),
                FromStep::Reshape(reshape) => self.reshape(input, reshape).at(reshape.position),
            }?;
            self.plan_depth(&input.plan).at(relation.first.position)?;
        }
        Ok(input)
    }

    /// Binds one item of FROM, and applies the hints that name it.
    pub(super) fn hinted_factor(
        &mut self,
        factor: &TableFactor,
        hints: &mut Hints,
    ) -> Result<BoundRelation> {
        let mut input = self.factor(factor, hints).at(factor.position)?;
        let table =
            if let TableSource::Table(name) = &factor.source { Some(&name.name) } else { None };
        let name = factor.alias.as_ref().map(|alias| &alias.text).or(table);
        for (kind, table) in hints.extract_if(.., |(_, hinted)| Some(&hinted.text) == name) {
            input.plan = input.plan.then(Operator::Hint(Hint { kind, table: table.text }));
        }
        Ok(input)
    }

    pub(super) fn lateral_view(
        &mut self,
        input: BoundRelation,
        view: &LateralView,
    ) -> Result<BoundRelation> {
        let bind = |binder: &mut Self| binder.generate(&view.function, &view.args, &view.columns);
        let (mut generate, level) =
            self.with_level(input.scope, Clause::PerRow("LATERAL VIEW"), bind)?;
        generate.outer |= view.outer;
        let qualifier = view.alias.iter().map(|alias| alias.text.clone()).collect();
        let mut scope = level.scope;
        scope.columns.extend(Scope::new(qualifier, named_fields(&generate.fields)).columns);
        let plan = level.pending.attach(input.plan)?.then(Operator::Generate(generate));
        Ok(BoundRelation { plan, scope })
    }

    fn reshape(&mut self, input: BoundRelation, reshape: &Reshape) -> Result<BoundRelation> {
        let mut rows = match &reshape.kind {
            ReshapeKind::Pivot(pivot) => self.pivot(input, pivot)?,
            ReshapeKind::Unpivot(unpivot) => self.unpivot(input, unpivot)?,
        };
        rename_columns(&mut rows.columns, &reshape.columns)?;
        let qualifier = reshape.alias.iter().map(|alias| alias.text.clone()).collect();
        Ok(BoundRelation { plan: rows.plan, scope: Scope::new(qualifier, rows.columns) })
    }

    /// Binds the right side of a join, and joins `left` to it.
    fn join(
        &mut self,
        mut left: BoundRelation,
        join: &sql::JoinClause,
        hints: &mut Hints,
    ) -> Result<BoundRelation> {
        let may_read_left = matches!(
            join.right.source,
            TableSource::Query { lateral: true, .. } | TableSource::Function { .. }
        );
        if !may_read_left {
            let right = self.hinted_factor(&join.right, hints)?;
            return self.join_bound(left, right, join, RightSide::Independent);
        }
        // The left side's columns are in scope, as those of an outer query would be.
        let (right, level) = self.with_level(left.scope, Clause::PerRow("FROM"), |binder| {
            binder.hinted_factor(&join.right, hints)
        })?;
        left.scope = level.scope;
        let reads_left = right.plan.outer_fields().iter().any(|field| left.scope.has(field.id));
        let right_side = if reads_left { RightSide::Lateral } else { RightSide::Independent };
        self.join_bound(left, right, join, right_side)
    }

    /// Binds the condition of a join whose sides are bound, and works out the scope after it.
    fn join_bound(
        &mut self,
        left: BoundRelation,
        mut right: BoundRelation,
        join: &sql::JoinClause,
        right_side: RightSide,
    ) -> Result<BoundRelation> {
        check_distinct_names(&left.scope, &right.scope)?;
        let kind = join_kind(&join.kind);
        let pairs = shared_columns(&left.scope, &right.scope, &join.constraint)?;
        // A view must go on joining by these columns, even if its tables come to share others.
        if let JoinConstraint::Natural { keyword, end } = &join.constraint {
            let names: Vec<_> =
                pairs.iter().map(|pair| left.scope.columns[pair.left].key.clone()).collect();
            self.spell_natural_join(keyword, *end, &names);
            self.note_resolution(|| Resolution::Columns(names));
        }

        let last_comparison =
            if join.is_asof { Comparison::GreaterOrEqual } else { Comparison::Equal };
        let mut scope = left.scope;
        let left_width = scope.columns.len();
        scope.columns.extend(right.scope.columns);
        let (mut condition, level) =
            self.with_level(scope, Clause::PerRow("ON"), |binder| match &join.constraint {
                JoinConstraint::On(condition) => binder.condition(condition),
                _ => binder.compare_pairs(&pairs, last_comparison),
            })?;
        if join.is_asof {
            if !level.pending.is_empty() {
                return Err(asof::wrong_condition());
            }
            (right.plan, condition) = asof::as_interval_join(right.plan, condition)?;
        }
        let plan =
            join_plans(left.plan, kind.clone(), right.plan, condition, level.pending, right_side)?;
        let mut input = BoundRelation { plan, scope: level.scope };

        let (left_columns, right_columns) = input.scope.columns.split_at(left_width);
        let null_padded = match kind {
            JoinKind::Left => right_columns,
            JoinKind::Right => left_columns,
            JoinKind::Full => &input.scope.columns,
            _ => &[],
        };
        self.partition_keys.forget_padded(null_padded.iter().map(|column| &column.field));
        if !kind.outputs_right() {
            input.scope.columns.truncate(left_width);
        } else if !pairs.is_empty() {
            input = merge_columns(input, &kind, &pairs, self.dialect)?;
        }
        Ok(input)
    }

    /// The condition that USING or NATURAL stands for: all pairs but the `last` are equal. With no
    /// pairs, it is TRUE.
    fn compare_pairs(&mut self, pairs: &[ColumnPair], last: Comparison) -> Result<Expr> {
        let dialect = self.dialect;
        let columns = &self.level().scope.columns;
        let mut terms = Vec::new();
        for pair in pairs {
            let left = columns[pair.left].field.expr();
            let right = columns[pair.right].field.expr();
            let comparison = if pairs.last() == Some(pair) { last } else { Comparison::Equal };
            terms.push(coercion::compare(comparison, left, right, dialect)?);
        }
        Ok(Expr::all(terms))
    }
}

/// Refuses to join a table whose name the left side has already. The whole qualifier is compared,
/// so two tables of one name in different databases are allowed.
pub(super) fn check_distinct_names(left: &Scope, right: &Scope) -> Result<()> {
    if let Some(column) = right.columns.last()
        && let Some(table) = column.table.last()
        && left.columns.iter().any(|known| known.table == column.table)
    {
        return Err(error!(Invalid, "two tables here are called {table}")
            .with_hint("give one of them an alias"));
    }
    Ok(())
}

fn join_kind(written: &JoinType) -> JoinKind {
    match written {
        JoinType::Inner => JoinKind::Inner,
        JoinType::Left => JoinKind::Left,
        JoinType::Right => JoinKind::Right,
        JoinType::Full => JoinKind::Full,
        JoinType::Semi => JoinKind::Semi,
        JoinType::Anti => JoinKind::Anti,
    }
}

/// Two columns that USING or NATURAL equates, as indexes into the joined scope: the left side's
/// columns followed by the right side's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ColumnPair {
    left: usize,
    right: usize,
}

/// The columns that USING or NATURAL joins on, each pair once.
fn shared_columns(
    left: &Scope,
    right: &Scope,
    constraint: &JoinConstraint,
) -> Result<Vec<ColumnPair>> {
    let pair = |in_left: usize, in_right: usize| ColumnPair {
        left: in_left,
        right: left.columns.len() + in_right,
    };
    let mut pairs = Vec::new();
    match constraint {
        JoinConstraint::None | JoinConstraint::On(_) => {}
        JoinConstraint::Using(names) => {
            for name in names {
                pairs.push(pair(left.require(name)?, right.require(name)?));
            }
        }
        JoinConstraint::Natural { .. } => {
            for column in left.within(&[]) {
                // Looking the name up on the left too refuses it if it is ambiguous there.
                if let Some(in_right) = right.find(&[], &column.key)?
                    && let Some(in_left) = left.find(&[], &column.key)?
                {
                    pairs.push(pair(in_left, in_right));
                }
            }
        }
    }
    let mut seen = HashSet::new();
    pairs.retain(|pair| seen.insert(*pair));
    Ok(pairs)
}

/// Puts one unqualified column for each pair at the start of the scope, as SQL requires of USING.
/// The two original columns can then be read only by their qualified names.
fn merge_columns(
    mut input: BoundRelation,
    kind: &JoinKind,
    pairs: &[ColumnPair],
    dialect: Dialect,
) -> Result<BoundRelation> {
    let mut merged = Vec::new();
    let mut computed = Vec::new();
    let columns = &mut input.scope.columns;
    for pair in pairs {
        columns[pair.left].only_qualified = true;
        columns[pair.right].only_qualified = true;
        let left = &columns[pair.left].field;
        let right = &columns[pair.right].field;
        let name = columns[pair.left].name.clone();
        // The value comes from a side that the join has not padded with NULLs.
        let field = match kind {
            JoinKind::Right => right.clone(),
            JoinKind::Full => {
                let if_left_is_null = vec![(left.expr().null_test(), right.expr())];
                let value = coercion::case(if_left_is_null, Some(left.expr()), dialect)?;
                let field = Field::new(name.as_str(), value.data_type.clone());
                computed.push((field.clone(), value));
                field
            }
            _ => left.clone(),
        };
        merged.push(ScopeColumn::new(&Arc::default(), name, field));
    }
    columns.splice(..0, merged);
    if !computed.is_empty() {
        input.plan = input.plan.extend(computed);
    }
    Ok(input)
}
