//! Chooses the order of joins by cost.
//!
//! A tree of joins is taken apart into a [`graph`] of relations and the conditions between them, the cheapest way to put
//! it together again is found by a [`search`], and that tree is built. Which input of a join is hashed is decided later.

mod estimated;
mod graph;
mod search;

use self::estimated::{Estimated, filtered, over};
use self::graph::{Graph, Set, members};
use self::search::Choices;
use super::context::PassContext;
use super::estimate::Estimator;
use super::gate::is_gate;
use super::terms::{ids, reads_any};
use crate::base::error::Result;
use crate::expr::{Expr, Field};
use crate::plan::{Join, JoinKind, Operator, Plan, has_at_most_one_row};

pub fn order_joins(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    if plan.nodes().all(|node| !matches!(node.operator, Operator::Join(_))) {
        return Ok(plan);
    }
    context.estimator.survey(&plan);
    Ok(ordered(plan, &mut context.estimator)?.0)
}

fn ordered(mut plan: Plan, estimator: &mut Estimator) -> Result<Estimated> {
    if is_movable_join(&plan, estimator) {
        return reordered(plan, estimator);
    }
    let mut inputs = Vec::new();
    for input in std::mem::take(&mut plan.inputs) {
        inputs.push(ordered(input, estimator)?);
        if let (Operator::With(id), [(_, definition)]) = (&plan.operator, &inputs[..]) {
            estimator.define_shared(*id, definition.clone());
        }
    }
    over(plan.operator, inputs, estimator)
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

/// A join drops the failure of one input if the other is empty. So a subquery that may fail has to stay joined to
/// exactly the rows that ask for it.
fn joins_fallible_subquery(plan: &Plan, estimator: &Estimator) -> bool {
    let Operator::Join(join) = &plan.operator else { return false };
    let is_like_subquery = !join.kind.outputs_right() || has_at_most_one_row(&plan.inputs[1]);
    is_like_subquery && estimator.plan_may_fail(&plan.inputs[1])
}

/// A tree of joins, taken apart.
#[derive(Default)]
struct Parts {
    /// Each input. The right input of a left, semi, anti or mark join comes with that join, and the inputs on its left.
    inputs: Vec<(Plan, Option<(Join, Set)>)>,
    /// The conditions of inner joins and filters, lowest first, each with the inputs that were below it.
    terms: Vec<(Expr, Set)>,
    /// The columns computed between the joins, lowest first. They are computed after the last join instead.
    computed: Vec<Vec<(Field, Expr)>>,
}

impl Parts {
    /// Takes the plan apart into at most `room` inputs. `above` is the conditions that will be applied to it.
    fn add(
        &mut self,
        mut plan: Plan,
        room: u32,
        above: &mut Vec<Expr>,
        estimator: &Estimator,
    ) -> Set {
        if room > 1 && can_wait(&plan, above, estimator) {
            let below = self.add(plan.inputs.remove(0), room, above, estimator);
            if let Operator::Project(project) = plan.operator {
                self.computed.push(
                    project
                        .columns
                        .into_iter()
                        .filter(|(field, expr)| expr.as_column() != Some(field))
                        .collect(),
                );
            }
            return below;
        }
        if room == 1 || !is_movable_join(&plan, estimator) {
            return self.add_input(plan, None);
        }
        let outer_terms = above.len();
        above.extend(plan.operator.expressions().cloned());
        let mut below =
            self.add(plan.inputs.remove(0), room - plan.inputs.len() as u32, above, estimator);
        match plan.operator {
            Operator::Join(join) if join.kind != JoinKind::Inner => {
                above.truncate(outer_terms);
                return below | self.add_input(plan.inputs.remove(0), Some((join, below)));
            }
            Operator::Join(_) => {
                below |=
                    self.add(plan.inputs.remove(0), room - below.count_ones(), above, estimator)
            }
            _ => {}
        }
        self.terms
            .extend(above.drain(outer_terms..).flat_map(Expr::conjuncts).map(|term| (term, below)));
        below
    }

    fn add_input(&mut self, plan: Plan, join: Option<(Join, Set)>) -> Set {
        self.inputs.push((plan, join));
        1 << (self.inputs.len() - 1)
    }
}

/// Whether the plan is a projection between joins that could as well be above them.
fn can_wait(plan: &Plan, above: &[Expr], estimator: &Estimator) -> bool {
    matches!(plan.operator, Operator::Project(_))
        && is_movable_join(&plan.inputs[0], estimator)
        && {
            let computed = ids(plan.operator.fields_introduced());
            !above.iter().any(|term| reads_any(term, &computed))
                && !plan
                    .operator
                    .expressions()
                    .any(|expr| expr.is_volatile() || estimator.may_fail(expr))
        }
}

fn reordered(plan: Plan, estimator: &mut Estimator) -> Result<Estimated> {
    let mut parts = Parts::default();
    let all = parts.add(plan, Set::BITS, &mut Vec::new(), estimator);
    let mut inputs = Vec::new();
    let mut joins = Vec::new();
    for (plan, join) in parts.inputs {
        inputs.push(ordered(plan, estimator)?);
        joins.push(join);
    }
    let graph = Graph::new(&mut inputs, joins, parts.terms, estimator)?;
    let choices = search::cheapest(&graph);
    let mut joined = build(all, &graph, &choices, &mut inputs, estimator)?;
    for columns in parts.computed {
        let Plan { operator, mut inputs } = joined.0.extend(columns);
        joined = over(operator, vec![(inputs.remove(0), joined.1)], estimator)?;
    }
    Ok(joined)
}

fn build(
    set: Set,
    graph: &Graph,
    choices: &Choices,
    inputs: &mut [Estimated],
    estimator: &mut Estimator,
) -> Result<Estimated> {
    let Some((left, right)) = choices.halves(set) else {
        let (plan, estimate) = &mut inputs[members(set).next().unwrap_or_default()];
        return Ok((plan.take(), std::mem::take(estimate)));
    };
    let halves = vec![
        build(left, graph, choices, inputs, estimator)?,
        build(right, graph, choices, inputs, estimator)?,
    ];
    let terms = graph.terms_between(left, right);
    match graph.attachment(right) {
        Some(attachment) => filtered(
            over(Operator::Join(attachment.join.clone()), halves, estimator)?,
            terms,
            estimator,
        ),
        None => over(
            Operator::Join(Join { kind: JoinKind::Inner, condition: terms }),
            halves,
            estimator,
        ),
    }
}
