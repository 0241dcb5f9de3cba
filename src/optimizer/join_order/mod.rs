//! Chooses the order of joins by cost.
//!
//! A tree of joins is flattened into a [`graph`] of relations and the conditions between them. A
//! [`search`] finds the cheapest way to put it together again, and that tree is built. Which input
//! of a join is hashed is decided later, by the physical planner.
//!
//! ```text
//! FROM sales s JOIN item i ON s.item = i.id JOIN shop h ON s.shop = h.id WHERE h.city = 'Oslo'
//!
//! the graph      item ------------- sales ------------- shop
//! rows           1,000            1,000,000             2 of 100, after its filter
//!
//! set                  rows        made from
//! {sales, item}        1,000,000   sales, item
//! {sales, shop}        20,000      sales, shop
//! {sales, item, shop}  20,000      {sales, item}, shop    through 1,000,000 rows
//!                                  {sales, shop}, item    through 20,000 rows: chosen
//! ```
//!
//! `{item, shop}` is never tried, since no condition connects the two.

mod estimated;
mod graph;
mod search;

use self::estimated::{Estimated, estimated_over, filtered};
use self::graph::{JoinGraph, RelationSet, WrittenJoin, WrittenTerm, members};
use self::search::BestJoins;
use super::context::PassContext;
use super::estimate::Estimator;
use super::gate::is_gate;
use super::terms::{ids, reads_any};
use crate::base::error::Result;
use crate::expr::{Expr, Field};
use crate::plan::{Join, JoinKind, Operator, Plan, has_at_most_one_row};

/// Reorders each tree of joins. This is safe because inner joins commute and associate, and a left,
/// semi, anti or mark join treats each left row on its own. Right and full joins stay where they
/// are, and so do volatile conditions. A term that may fail stays above the joins that may be
/// guarding it.
pub fn order_joins(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    if plan.nodes().all(|node| !matches!(node.operator, Operator::Join(_))) {
        return Ok(plan);
    }
    context.estimator.survey(&plan);
    Ok(order_within(plan, &mut context.estimator)?.plan)
}

/// Finds the trees of joins within the plan, and reorders each.
fn order_within(mut plan: Plan, estimator: &mut Estimator) -> Result<Estimated> {
    if is_movable_join(&plan, estimator) {
        return reorder_tree(plan, estimator);
    }
    let mut inputs = Vec::new();
    for input in std::mem::take(&mut plan.inputs) {
        inputs.push(order_within(input, estimator)?);
        // A shared subplan must be estimated before the body that reads it.
        if let (Operator::With(id), [definition]) = (&plan.operator, &inputs[..]) {
            estimator.define_shared(*id, definition.estimate.clone());
        }
    }
    estimated_over(plan.operator, inputs, estimator)
}

/// Whether the plan is a join, perhaps filtered, that can trade places with the joins around it.
fn is_movable_join(plan: &Plan, estimator: &Estimator) -> bool {
    let is_movable = match &plan.operator {
        Operator::Join(Join { kind: JoinKind::Right | JoinKind::Full, .. }) => false,
        Operator::Join(_) => !is_gate(plan, estimator) && !joins_fallible_subquery(plan, estimator),
        Operator::Filter(_) => is_movable_join(&plan.inputs[0], estimator),
        _ => false,
    };
    is_movable && !plan.operator.expressions().any(Expr::is_volatile)
}

/// A join drops the failure of one input if the other is empty. So a subquery that may fail has to
/// stay joined to exactly the rows that ask for it.
fn joins_fallible_subquery(plan: &Plan, estimator: &Estimator) -> bool {
    let Operator::Join(join) = &plan.operator else { return false };
    let is_like_subquery = !join.kind.outputs_right() || has_at_most_one_row(&plan.inputs[1]);
    is_like_subquery && estimator.plan_may_fail(&plan.inputs[1])
}

/// A tree of joins, taken apart.
#[derive(Default)]
struct FlattenedJoins {
    /// Each input. The right input of a left, semi, anti or mark join comes with that join, and the
    /// inputs on its left.
    inputs: Vec<(Plan, Option<WrittenJoin>)>,
    /// The conditions of inner joins and filters, lowest first, each with the inputs that were
    /// below it.
    terms: Vec<WrittenTerm>,
    /// The columns computed between the joins, lowest first. They are computed after the last join
    /// instead.
    computed: Vec<Vec<(Field, Expr)>>,
}

impl FlattenedJoins {
    /// Takes the plan apart into at most `max_inputs` inputs, and returns the set of them. A set
    /// has only so many bits; what does not fit stays whole, and is ordered on its own. `above` is
    /// the conditions that will be applied to the plan.
    fn add(
        &mut self,
        mut plan: Plan,
        max_inputs: u32,
        above: &mut Vec<Expr>,
        estimator: &Estimator,
    ) -> RelationSet {
        if max_inputs > 1 && is_deferrable_projection(&plan, above, estimator) {
            let below = self.add(plan.inputs.remove(0), max_inputs, above, estimator);
            if let Operator::Project(project) = plan.operator {
                self.computed.push(project.into_computed().collect());
            }
            return below;
        }
        if max_inputs == 1 || !is_movable_join(&plan, estimator) {
            return self.add_input(plan, None);
        }
        let outer_terms = above.len();
        above.extend(plan.operator.expressions().cloned());
        let first = plan.inputs.remove(0);
        // Leave room for the right input, if there is one.
        let mut below = self.add(first, max_inputs - plan.inputs.len() as u32, above, estimator);
        match plan.operator {
            Operator::Join(join) if join.kind != JoinKind::Inner => {
                // Its condition stays with it, and its right input stays whole.
                above.truncate(outer_terms);
                return below
                    | self.add_input(plan.inputs.remove(0), Some(WrittenJoin { join, below }));
            }
            Operator::Join(_) => {
                below |= self.add(
                    plan.inputs.remove(0),
                    max_inputs - below.count_ones(),
                    above,
                    estimator,
                )
            }
            _ => {}
        }
        self.terms.extend(
            above
                .drain(outer_terms..)
                .flat_map(Expr::conjuncts)
                .map(|term| WrittenTerm { term, below }),
        );
        below
    }

    fn add_input(&mut self, plan: Plan, join: Option<WrittenJoin>) -> RelationSet {
        self.inputs.push((plan, join));
        1 << (self.inputs.len() - 1)
    }
}

/// Whether the plan is a projection between joins that could as well be above them.
fn is_deferrable_projection(plan: &Plan, above: &[Expr], estimator: &Estimator) -> bool {
    if !matches!(plan.operator, Operator::Project(_))
        || !is_movable_join(&plan.inputs[0], estimator)
    {
        return false;
    }
    let computed = ids(plan.operator.fields_introduced());
    let is_read_by_a_condition = above.iter().any(|term| reads_any(term, &computed));
    let must_stay = |expr: &Expr| expr.is_volatile() || estimator.may_fail(expr);
    !is_read_by_a_condition && !plan.operator.expressions().any(must_stay)
}

/// Reorders the tree of joins at the top of the plan.
fn reorder_tree(plan: Plan, estimator: &mut Estimator) -> Result<Estimated> {
    let mut flattened = FlattenedJoins::default();
    let all = flattened.add(plan, RelationSet::BITS, &mut Vec::new(), estimator);
    let mut inputs = Vec::new();
    let mut joins = Vec::new();
    for (plan, join) in flattened.inputs {
        inputs.push(order_within(plan, estimator)?);
        joins.push(join);
    }
    let graph = JoinGraph::new(&mut inputs, joins, flattened.terms, estimator)?;
    let choices = search::cheapest(&graph);
    let mut joined = build(all, &graph, &choices, &mut inputs, estimator)?;
    for columns in flattened.computed {
        let Plan { operator, mut inputs } = joined.plan.extend(columns);
        let input = Estimated { plan: inputs.remove(0), estimate: joined.estimate };
        joined = estimated_over(operator, vec![input], estimator)?;
    }
    Ok(joined)
}

/// Builds the best join of the relations in `set`, taking them out of `inputs`.
fn build(
    set: RelationSet,
    graph: &JoinGraph,
    choices: &BestJoins,
    inputs: &mut [Estimated],
    estimator: &mut Estimator,
) -> Result<Estimated> {
    let Some((left, right)) = choices.inputs_of(set) else {
        let only = members(set).next().unwrap_or_default();
        return Ok(inputs[only].take());
    };
    debug_assert_eq!(left | right, set);
    let sides = vec![
        build(left, graph, choices, inputs, estimator)?,
        build(right, graph, choices, inputs, estimator)?,
    ];
    let terms = graph.terms_between(left, right);
    match graph.non_inner_join(right) {
        // Other terms are not part of its condition: they filter its output.
        Some(non_inner) => {
            let joined = estimated_over(Operator::Join(non_inner.join.clone()), sides, estimator)?;
            filtered(joined, terms, estimator)
        }
        None => {
            let join = Join { kind: JoinKind::Inner, condition: terms };
            estimated_over(Operator::Join(join), sides, estimator)
        }
    }
}
