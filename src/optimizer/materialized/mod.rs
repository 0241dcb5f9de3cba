//! Answers joins from materialized views that hold them already.
//!
//! Each tree of joins in the query is flattened ([`joins`]) and matched with each view's [`star`] ([`matching`]). The
//! view then takes the place of the tables that paired up ([`substitute`]), if that plan is estimated to cost less.

mod joins;
mod matching;
mod premises;
mod star;
mod substitute;
mod view;

use std::collections::BTreeSet;

pub use star::StarJoin;
pub use view::View;

use self::joins::{Joins, is_flattened};
use self::matching::Match;
use super::context::PassContext;
use super::terms::{ids, named, passed};
use super::{filters, join_order, partitions};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::catalog::Table;
use crate::expr::{ColumnSet, Expr, Field};
use crate::plan::{JoinKind, Operator, Plan};

pub fn read_views(plan: Plan, context: &mut PassContext, views: &[View]) -> Result<Plan> {
    if views.is_empty() {
        return Ok(plan);
    }
    let mut needed = ids(&context.output);
    needed.extend(plan.nodes().flat_map(|node| match &node.operator {
        Operator::SharedScan(scan) => scan.columns.iter().map(|(_, source)| source.id).collect(),
        _ => Vec::new(),
    }));
    visit(plan, false, &mut needed, context, views)
}

/// `needed` has the columns that the operators above read. With `is_inside`, the plan is part of a tree that was tried.
fn visit(
    mut plan: Plan,
    is_inside: bool,
    needed: &mut ColumnSet,
    context: &mut PassContext,
    views: &[View],
) -> Result<Plan> {
    let is_tree = is_flattened(&plan.operator) || matches!(plan.operator, Operator::Scan(_));
    let is_aggregate = matches!(plan.operator, Operator::Aggregate(_));
    if is_aggregate || (is_tree && !is_inside) {
        while let Some(cheaper) = cheapest_with_a_view(&plan, needed, context, views)? {
            plan = cheaper;
        }
    }
    needed.extend(plan.operator.columns_read());
    // The right input of anything but an inner join is a leaf, and so the top of another tree.
    let is_attached =
        matches!(&plan.operator, Operator::Join(join) if join.kind != JoinKind::Inner);
    let mut insides = [is_tree || is_aggregate, is_tree && !is_attached].into_iter();
    plan.try_map_inputs(&mut |input| {
        visit(input, insides.next().unwrap_or(false), needed, context, views)
    })
}

/// The plan is a tree of joins, or an aggregate over one.
fn cheapest_with_a_view(
    plan: &Plan,
    needed: &ColumnSet,
    context: &mut PassContext,
    views: &[View],
) -> Result<Option<Plan>> {
    let (tree, aggregate, wanted) = match &plan.operator {
        Operator::Aggregate(_) => {
            let (aggregate, wanted) = over_columns(&plan.operator);
            (&plan.inputs[0], Some(aggregate), wanted)
        }
        _ => (
            plan,
            None,
            plan.fields().iter().filter(|field| needed.contains(&field.id)).map(passed).collect(),
        ),
    };
    let Some(joins) = Joins::of(tree) else { return Ok(None) };
    let expanded = wanted.iter().map(|(field, expr)| Some((field.clone(), joins.expanded(expr)?)));
    let Some(expanded) = expanded.collect::<Option<Vec<_>>>() else { return Ok(None) };

    let mut rivals = Vec::new();
    for view in views {
        let fact = view.stored().members[0].table;
        for (leaf, _) in joins
            .leaves
            .iter()
            .enumerate()
            .filter(|(_, it)| it.scan.is_some_and(|it| it.table.id == fact))
        {
            match rewritten(view, &joins, leaf, &expanded, context) {
                Ok((rival, saves_joins)) => {
                    let rival = filters::push_filters_down(rival, context)?;
                    rivals.push((cost(rival.clone(), context)?, saves_joins, view, rival));
                }
                Err(reason) => note_unused(context, view, &reason),
            }
        }
    }
    if rivals.is_empty() {
        return Ok(None);
    }
    let own_cost = cost(tree.clone().project(wanted), context)?;
    rivals.cold_sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut chosen: Option<(&View, Plan)> = None;
    for (cost, saves_joins, view, rival) in rivals {
        match &chosen {
            None if cost < own_cost || (cost == own_cost && saves_joins) => {
                chosen = Some((view, rival))
            }
            None => note_unused(context, view, "reading the tables costs no more"),
            Some((best, _)) => {
                note_unused(context, view, &format!("{} costs no more", best.table.name))
            }
        }
    }
    Ok(chosen.map(|(view, rival)| {
        context.note(format!("uses the materialized view {}", view.table.name));
        aggregate.into_iter().fold(rival, Plan::then)
    }))
}

/// The aggregate with a column in place of each expression, since a view may hold its values, and those columns.
fn over_columns(aggregate: &Operator) -> (Operator, Vec<(Field, Expr)>) {
    let (mut aggregate, mut columns) = (aggregate.clone(), Vec::new());
    // What a FILTER clause guards must not be computed for the other rows.
    let has_filter = matches!(&aggregate, Operator::Aggregate(by) if by.aggregates.iter().any(|it| it.1.filter.is_some()));
    for expr in aggregate.expressions_mut() {
        let must_stay = expr.is_volatile() || (has_filter && expr.can_fail());
        if !expr.args.is_empty() && !must_stay {
            let column = named(&expr.to_string(), expr.clone());
            *expr = column.0.expr();
            columns.push(column);
        }
    }
    let mut listed = ids(columns.iter().map(|(field, _)| field));
    columns.extend(aggregate.fields_read().filter(|field| listed.insert(field.id)).map(passed));
    (aggregate, columns)
}

/// The plan with the view in it, and whether that has fewer joins. A dimension of which the view lacks a column is
/// joined as before.
fn rewritten(
    view: &View,
    joins: &Joins,
    fact_leaf: usize,
    wanted: &[(Field, Expr)],
    context: &mut PassContext,
) -> Result<(Plan, bool), String> {
    // Filters and joins change places, so these would meet other rows than they do now.
    let mut attached =
        joins.leaves.iter().flat_map(|leaf| &leaf.attachment).flat_map(|join| &join.condition);
    if let Some(term) = attached.find(|term| context.estimator.may_fail(term)) {
        return Err(format!("{term} may fail"));
    }
    let (mut shunned, mut lack) = (BTreeSet::new(), None);
    loop {
        let found = Match::new(view, joins, fact_leaf, &shunned)
            .map_err(|reason| lack.clone().unwrap_or(reason))?;
        let field = match substitute::substitute(view, &found, joins, wanted) {
            Ok(plan) => return Ok((plan, found.partners.iter().flatten().count() > 1)),
            Err(field) => field,
        };
        let reason = format!("it lacks the column {}", field.name);
        match found.star.read_by(&field.expr()).next() {
            Some(member @ 1..) if shunned.insert(member) => lack = Some(reason),
            _ => return Err(reason),
        }
    }
}

fn cost(plan: Plan, context: &mut PassContext) -> Result<f64> {
    let plan = join_order::order_joins(partitions::prune_partitions(plan, context)?, context)?;
    Ok(context.estimator.measure(&plan).1)
}

fn note_unused(context: &mut PassContext, view: &View, reason: &str) {
    context.note(unused(&view.table, reason));
}

/// What EXPLAIN says of a view that a query could not use.
pub fn unused(view: &Table, reason: &str) -> String {
    format!("the materialized view {} is not used: {reason}", view.name)
}
