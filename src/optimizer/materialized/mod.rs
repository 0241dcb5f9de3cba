//! Answers queries from materialized views that hold their joins or their groups already, or a table
//! in a better layout.
//!
//! Each tree of joins in the query is flattened ([`joins`]) and matched with each view's [`star`]
//! ([`matching`]). The view then takes the place of the tables that paired up ([`substitute`]), if
//! that plan is estimated to cost less. If the view has a [`grouping`], the query's own groups are
//! made from the view's ([`regroup`]).
//!
//! ```text
//! view v:  SELECT s.shop, s.price, i.brand FROM sales s JOIN item i ON s.item = i.id
//!          WHERE s.price > 0
//! query:   SELECT i.brand, h.city FROM item i, sales s, shop h
//!          WHERE i.id = s.item AND s.shop = h.id AND s.price > 10
//!
//! flatten     leaves: item, sales, shop    terms: i.id = s.item, s.shop = h.id, s.price > 10
//! match       sales pairs up, since s.price > 10 implies the view's s.price > 0
//!             item pairs up, since the query has the view's join condition
//! substitute  SELECT v.brand, h.city FROM v, shop h WHERE v.shop = h.id AND v.price > 10
//! ```

mod grouping;
mod joins;
mod matching;
mod premises;
mod reader;
mod regroup;
mod star;
mod substitute;
mod view;

use std::collections::BTreeSet;

pub use grouping::{Grouping, count_of, in_leaves, merging_function, parts_of_mean};
pub use joins::{FlatJoins, is_flattened};
pub use star::StarJoin;
pub use view::OfferedView;

use self::matching::ViewMatch;
use self::regroup::Lack;
use self::substitute::Wanted;
use super::context::PassContext;
use super::terms::{ids, named, passed_through};
use super::{filters, join_order, listing, partitions};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::catalog::Table;
use crate::expr::{ColumnSet, Expr, Field};
use crate::plan::{JoinKind, Operator, Plan};

/// Reads views in place of joins, where that costs less. This is safe because only fresh views are
/// offered, a match shows that the view has every row that the query needs and as many times, and
/// the query's other terms are still applied.
pub fn read_views(plan: Plan, context: &mut PassContext, views: &[OfferedView]) -> Result<Plan> {
    if views.is_empty() {
        return Ok(plan);
    }
    let mut needed = ids(&context.output);
    // A shared subplan is visited before its readers, so their columns are collected first.
    for node in plan.nodes() {
        if let Operator::SharedScan(scan) = &node.operator {
            needed.extend(scan.columns.iter().map(|(_, source)| source.id));
        }
    }
    visit(plan, PlanPosition::Top, &mut needed, context, views)
}

/// Where an operator stands in a tree of joins.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PlanPosition {
    Top,
    /// Within a tree that has been tried as a whole.
    Inside,
}

/// A plan that reads a view, and competes with the plan as written.
struct Alternative<'v> {
    view: &'v OfferedView,
    plan: Plan,
    cost: f64,
    /// Whether the view replaces more than one table.
    saves_joins: bool,
}

/// Tries the views on each tree of joins, from the root down. `needed` has the columns that the
/// operators above read.
fn visit(
    mut plan: Plan,
    position: PlanPosition,
    needed: &mut ColumnSet,
    context: &mut PassContext,
    views: &[OfferedView],
) -> Result<Plan> {
    let is_tree = is_flattened(&plan.operator) || matches!(plan.operator, Operator::Scan(_));
    let is_aggregate = matches!(plan.operator, Operator::Aggregate(_));
    if is_aggregate || (is_tree && position == PlanPosition::Top) {
        // One view may leave joins that another holds.
        while let Some(cheaper) = cheapest_with_a_view(&plan, needed, context, views)? {
            plan = cheaper;
        }
    }
    needed.extend(plan.operator.columns_read());
    // The right input of anything but an inner join is a leaf, and so the top of another tree.
    let is_non_inner =
        matches!(&plan.operator, Operator::Join(join) if join.kind != JoinKind::Inner);
    let first = if is_tree || is_aggregate { PlanPosition::Inside } else { PlanPosition::Top };
    let second = if is_tree && !is_non_inner { PlanPosition::Inside } else { PlanPosition::Top };
    let mut positions = [first, second].into_iter();
    plan.try_map_inputs(&mut |input| {
        let position = positions.next().unwrap_or(PlanPosition::Top);
        visit(input, position, needed, context, views)
    })
}

/// The cheapest equivalent of the plan that reads a view, if that beats the plan itself. The plan
/// is a tree of joins, or an aggregate over one.
fn cheapest_with_a_view(
    plan: &Plan,
    needed: &ColumnSet,
    context: &mut PassContext,
    views: &[OfferedView],
) -> Result<Option<Plan>> {
    // `wanted` is what the tree has to output.
    let (tree, aggregate, wanted) = match &plan.operator {
        Operator::Aggregate(_) => {
            let (aggregate, wanted) = over_columns(&plan.operator);
            (&plan.inputs[0], Some(aggregate), wanted)
        }
        _ => (
            plan,
            None,
            plan.fields()
                .iter()
                .filter(|field| needed.contains(&field.id))
                .map(passed_through)
                .collect(),
        ),
    };
    let Some(joins) = FlatJoins::of(tree) else { return Ok(None) };
    let expanded = wanted.iter().map(|(field, expr)| Some((field.clone(), joins.expanded(expr)?)));
    let Some(columns) = expanded.collect::<Option<_>>().map(Wanted::Columns) else {
        return Ok(None);
    };
    let groups = match &plan.operator {
        Operator::Aggregate(aggregate) => in_leaves(aggregate, &joins).map(Wanted::Groups),
        _ => None,
    };
    let aggregated = |rows: Plan| aggregate.iter().cloned().fold(rows, Plan::then);

    let mut alternatives = Vec::new();
    for view in views {
        // A query may read the view's fact table more than once. Each reading is tried.
        let fact_table = view.stored().members[0].table;
        for (number, leaf) in joins.leaves.iter().enumerate() {
            if leaf.scan.is_none_or(|scan| scan.table.id != fact_table) {
                continue;
            }
            let groups = groups.as_ref().filter(|_| view.star.grouping.is_some());
            match rewritten(view, &joins, number, groups.unwrap_or(&columns), context) {
                Ok((plan, saves_joins)) => {
                    let plan = if groups.is_some() { plan } else { aggregated(plan) };
                    let plan = listing::list_partitions(plan, context)?;
                    let plan = filters::push_filters_down(plan, context)?;
                    let cost = cost(plan.clone(), context)?;
                    alternatives.push(Alternative { view, plan, cost, saves_joins });
                }
                Err(reason) => note_unused(context, view, &reason),
            }
        }
    }
    if alternatives.is_empty() {
        return Ok(None);
    }

    let own_cost = cost(aggregated(tree.clone().project(wanted)), context)?;
    let Some(best) = choose(alternatives, own_cost, context) else { return Ok(None) };
    context.note(format!("uses the materialized view {}", best.view.table.name));
    Ok(Some(best.plan))
}

/// The cheapest alternative that beats `own_cost`, or ties with it and has fewer joins. Notes why
/// each of the others lost.
fn choose<'v>(
    mut alternatives: Vec<Alternative<'v>>,
    own_cost: f64,
    context: &mut PassContext,
) -> Option<Alternative<'v>> {
    alternatives.cold_sort_by(|a, b| a.cost.total_cmp(&b.cost));
    let mut chosen: Option<Alternative> = None;
    for alternative in alternatives {
        let Alternative { view, cost, saves_joins, .. } = alternative;
        if let Some(best) = &chosen {
            note_unused(context, view, &format!("{} costs no more", best.view.table.name));
        } else if cost < own_cost || (cost == own_cost && saves_joins) {
            chosen = Some(alternative);
        } else {
            note_unused(context, view, "reading the tables costs no more");
        }
    }
    chosen
}

/// Splits an aggregate in two, since a view may hold the values of its expressions. Returns the
/// aggregate with a column in place of each expression, and the projection that computes all the
/// columns that it then reads.
fn over_columns(aggregate: &Operator) -> (Operator, Vec<(Field, Expr)>) {
    let mut aggregate = aggregate.clone();
    let mut columns = Vec::new();
    // What a FILTER clause guards must not be computed for the other rows.
    let has_filter = match &aggregate {
        Operator::Aggregate(aggregate) => {
            aggregate.aggregates.iter().any(|(_, call)| call.filter.is_some())
        }
        _ => false,
    };
    for expr in aggregate.expressions_mut() {
        let must_stay = expr.is_volatile() || (has_filter && expr.can_fail());
        if !expr.args.is_empty() && !must_stay {
            let (column, definition) = named(&expr.to_string(), expr.clone());
            *expr = column.expr();
            columns.push((column, definition));
        }
    }
    let mut listed = ids(columns.iter().map(|(field, _)| field));
    columns.extend(
        aggregate.fields_read().filter(|field| listed.insert(field.id)).map(passed_through),
    );
    (aggregate, columns)
}

/// The plan with the view in it, and whether that has fewer joins. The error is the reason why the
/// view cannot be used.
fn rewritten(
    view: &OfferedView,
    joins: &FlatJoins,
    fact_leaf: usize,
    wanted: &Wanted,
    context: &mut PassContext,
) -> Result<(Plan, bool), String> {
    // Filters and joins change places, so these would meet other rows than they do now.
    let mut attached =
        joins.leaves.iter().flat_map(|leaf| &leaf.non_inner_join).flat_map(|join| &join.condition);
    if let Some(term) = attached.find(|term| context.estimator.may_fail(term)) {
        return Err(format!("{term} may fail"));
    }
    // If the view lacks a column of a dimension, match again without that dimension, which the
    // query then joins as before. Should that fail, the column is the reason to report.
    let mut excluded = BTreeSet::new();
    let mut missing_column = None;
    loop {
        let found = ViewMatch::new(view, joins, fact_leaf, &excluded)
            .map_err(|reason| missing_column.clone().unwrap_or(reason))?;
        let field = match substitute::substitute(view, &found, joins, wanted) {
            Ok(plan) => return Ok((plan, found.partners.iter().flatten().count() > 1)),
            Err(Lack::Column(field)) => field,
            Err(Lack::Other(reason)) => return Err(reason),
        };
        let reason = format!("it lacks the column {}", field.name);
        // Member 0 is the fact table, which cannot be left out.
        let Some(dimension @ 1..) = found.star.read_by(&field.expr()).next() else {
            return Err(reason);
        };
        if !excluded.insert(dimension) {
            return Err(reason);
        }
        missing_column = Some(reason);
    }
}

/// The work of a plan once its partitions are pruned and its joins are ordered.
fn cost(plan: Plan, context: &mut PassContext) -> Result<f64> {
    let plan = join_order::order_joins(partitions::prune_partitions(plan, context)?, context)?;
    Ok(context.estimator.measure(&plan).1)
}

fn note_unused(context: &mut PassContext, view: &OfferedView, reason: &str) {
    context.note(unused_view_note(&view.table, reason));
}

/// What EXPLAIN says of a view that a query could not use.
pub fn unused_view_note(view: &Table, reason: &str) -> String {
    format!("the materialized view {} is not used: {reason}", view.name)
}
