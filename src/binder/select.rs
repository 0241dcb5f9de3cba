//! Binds one SELECT, in two phases.
//!
//! First the expressions of every clause are bound, starting with the select list, whose aliases
//! the other clauses may use. Then the operators are stacked in the order that SQL applies them:
//!
//! ```text
//! FROM -> WHERE -> GROUP BY -> HAVING -> table function -> windows -> QUALIFY
//!      -> DISTINCT ON -> select list -> DISTINCT -> ORDER BY
//! ```

use std::collections::{HashMap, HashSet};

use super::errors::{At, counted};
use super::grouping::{GroupingSets, replace_known};
use super::level::{Clause, OutputItem, QueryLevel};
use super::rows::{BoundQuery, BoundRelation, distinct_rows, pass_through, window_operator};
use super::scope::Scope;
use super::state::Binder;
use crate::base::dialect::{EmptyTotal, Feature, KeyNumbers, LoneHaving};
use crate::base::error::{Position, Result, error};
use crate::expr::aggregate::WindowCall;
use crate::expr::{Expr, Field};
use crate::plan::{FrameSpec, Operator, Plan, SortKey};
use crate::sql::{Comparison, Expression, ExpressionKind, OrderKey, Query, Select, SelectItem};
use crate::types::{DataType, Scalar};

/// The bound clauses of a SELECT that are not kept in its [`QueryLevel`].
#[derive(Default)]
struct SelectClauses {
    filter: Option<Expr>,
    sets: Option<GroupingSets>,
    having: Option<Expr>,
    qualify: Option<Expr>,
    distinct_on: Vec<Expr>,
    order_by: Vec<(SortKey, Position)>,
}

impl Binder<'_> {
    /// `query` has the ORDER BY, which may use what `select` reads as well as what it outputs.
    pub(super) fn select(
        &mut self,
        select: &Select,
        query: &Query,
        input: BoundRelation,
    ) -> Result<BoundQuery> {
        let BoundRelation { plan, scope } = select
            .lateral_views
            .iter()
            .try_fold(input, |input, view| self.lateral_view(input, view))?;
        let (clauses, level) =
            self.with_level(scope, Clause::Select, |binder| binder.clauses(select, query))?;
        self.check_joins(&plan, clauses.filter.as_ref())?;
        build(plan, level, clauses, select.distinct, self.dialect.empty_total)
    }

    /// Applies the ORDER BY of a query that is not a plain SELECT.
    pub(super) fn sorted(&mut self, rows: BoundQuery, query: &Query) -> Result<BoundQuery> {
        if query.order_by.is_empty() && query.distribute_by.is_empty() {
            return Ok(rows);
        }
        // Sorting is bound as `SELECT * FROM (rows) ORDER BY ...`.
        let select = Select { items: vec![SelectItem::star(query.position)], ..Select::default() };
        self.select(
            &select,
            query,
            BoundRelation { scope: Scope::new(Vec::new(), rows.columns), plan: rows.plan },
        )
    }

    /// The first phase. The result is boxed to keep the stack frames of nested queries small.
    fn clauses(&mut self, select: &Select, query: &Query) -> Result<Box<SelectClauses>> {
        let mut clauses = Box::<SelectClauses>::default();
        self.level().windows.clone_from(&select.windows);
        self.level().note_keys(select.group_by.as_ref());
        self.select_list(select, query)?;
        // WHERE sees rows for which no key is computed.
        let written_keys = std::mem::take(&mut self.level().written_keys);
        clauses.filter = self
            .clause(Clause::PerRow("WHERE"), &select.filter)?
            .map(|filter| self.without_default_partitions(filter));
        self.level().written_keys = written_keys;
        if let Some(group_by) = &select.group_by {
            clauses.sets = Some(self.group_by(group_by)?);
        }
        clauses.having = self.clause(Clause::Having, &select.having)?;
        clauses.qualify = self.clause(Clause::Qualify, &select.qualify)?;
        clauses.order_by = self.order_by(query)?;
        for key in &select.distinct_on {
            clauses.distinct_on.push(self.key(key, KeyNumbers::Positions)?);
        }
        let is_arranged = !query.order_by.is_empty() || !query.distribute_by.is_empty();
        if self.level().generate.is_some() && (is_arranged || clauses.sets.is_some()) {
            self.allow(Feature::SinceHive4("a selected table function with grouping or sorting"))?;
        }
        let having_groups =
            clauses.having.is_some() && self.dialect.lone_having == LoneHaving::OneGroup;
        let level = self.level();
        level.is_grouped_by_having_alone =
            having_groups && clauses.sets.is_none() && level.aggregates.is_empty();
        Ok(clauses)
    }

    fn clause(&mut self, clause: Clause, condition: &Option<Expression>) -> Result<Option<Expr>> {
        self.level().clause = clause;
        let Some(condition) = condition else { return Ok(None) };
        let mut terms = self.for_each_column(|binder| binder.condition(condition))?;
        Ok(Some(match terms.len() {
            1 => terms.remove(0).1,
            _ => Expr::all(terms.into_iter().map(|(_, term)| term)),
        }))
    }

    /// A key of GROUP BY or ORDER BY, where a whole number is a place in the select list unless
    /// `numbers` says otherwise.
    pub(super) fn key(&mut self, key: &Expression, numbers: KeyNumbers) -> Result<Expr> {
        let ExpressionKind::Literal(Scalar::Int(place), DataType::Int) = key.kind else {
            return self.expression(key);
        };
        if numbers == KeyNumbers::Constants {
            return self.expression(key);
        }
        let level = self.level();
        let Some(item) = usize::try_from(place - 1).ok().and_then(|index| level.items.get(index))
        else {
            let items = counted(level.items.len(), "item");
            return Err(error!(Invalid, "there is no item {place}: the select list has {items}")
                .at(key.position));
        };
        level.check_row_wise(&item.value, &format!("item {place}")).at(key.position)?;
        let value = item.value.clone();
        self.count_expansion(value.nodes().count()).map(|()| value)
    }

    fn order_by(&mut self, query: &Query) -> Result<Vec<(SortKey, Position)>> {
        self.level().clause = Clause::OrderBy;
        // DISTRIBUTE BY adds nothing to the plan. It is bound only to report its errors.
        self.expressions(&query.distribute_by)?;
        let mut keys = Vec::new();
        for key @ OrderKey { value, .. } in &query.order_by {
            let values = match value.kind {
                ExpressionKind::Star(..) => {
                    self.level().items.iter().map(|item| item.value.clone()).collect()
                }
                _ => {
                    let keys = self.for_each_column(|binder| {
                        binder.key(value, binder.dialect.order_by_numbers)
                    })?;
                    keys.into_iter().map(|(_, key)| key).collect::<Vec<_>>()
                }
            };
            let order = self.sort_order(key);
            // Sorting by a constant changes nothing.
            let varying = values.into_iter().filter(|expr| expr.as_literal().is_none());
            keys.extend(varying.map(|expr| (SortKey { expr, order }, value.position)));
        }
        Ok(keys)
    }
}

/// The second phase: stacks the operators on `plan`, which is the FROM clause's.
fn build(
    mut plan: Plan,
    mut level: Box<QueryLevel>,
    mut clauses: Box<SelectClauses>,
    distinct: bool,
    empty_total: EmptyTotal,
) -> Result<BoundQuery> {
    for marker in &level.markers {
        marker.add_to(&mut plan)?;
    }
    if let Some(filter) = clauses.filter.take() {
        plan = level.pending.filter(plan, filter)?;
    }
    let mut generate = level.generate.take();
    let has_aggregates = !level.aggregates.is_empty() || !level.groupings.is_empty();
    if clauses.sets.is_some() || has_aggregates || level.is_grouped_by_having_alone {
        // These expressions are evaluated on the groups.
        let later = (clauses.having.iter_mut().chain(&mut clauses.qualify))
            .chain(generate.iter_mut().flat_map(|generate| &mut generate.generator.args))
            .chain(&mut clauses.distinct_on)
            .chain(clauses.order_by.iter_mut().map(|(key, _)| &mut key.expr));
        plan = level.group(plan, clauses.sets.take(), later.collect(), empty_total)?;
    }
    if let Some(having) = clauses.having.take() {
        plan = level.pending.filter(plan, having)?;
    }
    if let Some(generate) = generate {
        plan = level
            .pending
            .take_for(&generate.generator.args)
            .attach(plan)?
            .then(Operator::Generate(generate));
    }
    // The select list's subqueries wait for the rows that QUALIFY keeps.
    if let Some(qualify) = clauses.qualify {
        plan = level.pending.take_windows().attach(plan)?;
        plan = level.pending.filter(plan, qualify)?;
    }
    plan = std::mem::take(&mut level.pending).attach(plan)?;
    if !clauses.distinct_on.is_empty() {
        let order = clauses.order_by.iter().map(|(key, _)| key.clone()).collect();
        plan = first_of_each(plan, clauses.distinct_on, order)?;
    }
    output(plan, level.items, clauses.order_by, distinct)
}

/// Groups by all the level's keys, and computes its items.
pub(super) fn grouped_by_all_keys(plan: Plan, level: Box<QueryLevel>) -> Result<BoundQuery> {
    let sets = Some(vec![(0..level.keys.len()).collect()]);
    build(
        plan,
        level,
        Box::new(SelectClauses { sets, ..SelectClauses::default() }),
        false,
        EmptyTotal::Given,
    )
}

/// DISTINCT ON: of the rows that agree on `keys`, the first in this order.
fn first_of_each(plan: Plan, mut keys: Vec<Expr>, mut order: Vec<SortKey>) -> Result<Plan> {
    keys.retain(|key| key.as_literal().is_none());
    order.retain(|key| !keys.contains(&key.expr));
    let (number, window) =
        window_operator(WindowCall::row_number()?, keys, order, FrameSpec::WHOLE);
    let one = Expr::literal(1i64, number.data_type.clone());
    Ok(plan.then(window).filter([number.expr().compare(Comparison::Equal, one)]))
}

/// Computes the select list, removes duplicates and sorts.
fn output(
    plan: Plan,
    items: Vec<OutputItem>,
    order_by: Vec<(SortKey, Position)>,
    distinct: bool,
) -> Result<BoundQuery> {
    // No field may be output twice. So a column of the input keeps its field the first time that it
    // is selected, and a second mention, or a column of an outer query, gets a new one.
    let input = plan.fields();
    let mut unselected: HashSet<_> = input.iter().map(|field| field.id).collect();
    let mut columns = Vec::new();
    let mut computed = Vec::new();
    for OutputItem { name, value, .. } in items {
        let field = match value.as_column() {
            Some(field) if unselected.contains(&field.id) => field.clone(),
            _ => Field::new(name.as_str(), value.data_type.clone()),
        };
        unselected.remove(&field.id);
        columns.push((name, field.clone()));
        computed.push((field, value));
    }

    // Sort keys read the selected values where they can. Any other column that they need is carried
    // along, hidden, until the rows are sorted.
    let mut keys = Vec::new();
    let mut hidden = Vec::new();
    if !order_by.is_empty() {
        // In reverse, so that of two equal items the first wins.
        let selected: HashMap<Expr, Field> =
            computed.iter().rev().map(|(field, value)| (value.clone(), field.clone())).collect();
        for (mut key, position) in order_by {
            replace_known(&mut key.expr, &selected);
            for field in key.expr.fields() {
                if !unselected.remove(&field.id) {
                    continue;
                }
                if distinct {
                    let error = error!(
                        Invalid,
                        "with SELECT DISTINCT, ORDER BY can only use what is selected"
                    );
                    return Err(error.at(position));
                }
                hidden.push(pass_through(field));
            }
            keys.push(key);
        }
    }

    let outputs = || columns.iter().map(|(_, field)| pass_through(field)).collect::<Vec<_>>();
    let has_hidden = !hidden.is_empty();
    computed.extend(hidden);
    let is_identity = computed.iter().map(|(field, _)| field).eq(&input);
    let mut plan = if is_identity { plan } else { plan.project(computed) };
    if distinct {
        let fields = plan.fields();
        plan = distinct_rows(plan, &fields);
    }
    if !keys.is_empty() {
        plan = plan.then(Operator::Sort(keys));
    }
    if has_hidden {
        plan = plan.project(outputs());
    }
    Ok(BoundQuery { plan, columns })
}
