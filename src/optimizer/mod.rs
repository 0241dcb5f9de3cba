//! Turns what the binder made into what will run.
//!
//! [`optimize`] applies the logical rewrites in the order of [`PASSES`], and [`plan_physically`] then chooses how each
//! operator runs. A pass keeps the plan's rows, the order in which they can be seen to arrive, and every column of
//! `Context::output`. It may reorder columns or leave extra ones, since operators find theirs by id.

mod aggregates;
mod columns;
mod common;
mod distinct;
mod early_aggregation;
pub mod estimate;
mod existence;
mod fallible_keys;
mod filters;
mod gate;
mod groupings;
mod inference;
mod join_order;
mod keys;
mod limits;
mod materialized;
mod partitions;
mod physical;
mod postpone;
mod projections;
mod repeats;
mod rollups;
mod shared;
mod simplify;
mod sorts;
mod terms;
mod trivial;
mod unnest;

pub use materialized::{StarJoin, View, unused};
pub use physical::plan_physically;

use self::estimate::Estimator;
use crate::base::error::{Result, error};
use crate::base::settings::Settings;
use crate::base::settings::keys::{DISABLED_PASSES, OPTIMIZE_CORRELATION};
use crate::catalog::Snapshot;
use crate::expr::Field;
use crate::plan::Plan;

type Pass = fn(Plan, &mut Context) -> Result<Plan>;

/// Each pass, with the name by which it can be disabled. Those with none are needed for the plan to run at all.
const PASSES: &[(Option<&str>, Pass)] = &[
    // Filters go down before subqueries are unnested, so that those are computed for fewer outer rows.
    (Some("inline"), shared::inline_single_readers),
    (Some("simplify"), simplify::simplify_expressions),
    (Some("postpone"), postpone::postpone_subqueries),
    (Some("filters"), filters::push_filters_down),
    (None, unnest::unnest_subqueries),
    (None, distinct::group_twice),
    // Only ordinary operators are left. Strip them to what the answer needs.
    (Some("inline"), shared::inline_single_readers),
    (Some("inline"), shared::inline_cheap_subplans),
    (Some("columns"), columns::prune_columns),
    (Some("projections"), projections::remove_projections),
    (Some("filters"), filters::push_filters_down),
    // Views are tried while the filters are still as written, and before any has been spent on pruning partitions.
    (Some("views"), materialized::read_views),
    (Some("inference"), inference::infer_filters),
    (Some("filters"), filters::push_filters_down),
    (Some("partitions"), partitions::prune_partitions),
    (Some("sorts"), sorts::remove_unobserved_sorts),
    (Some("trivial"), trivial::remove_trivial_operators),
    (Some("columns"), columns::prune_columns),
    (Some("inline"), shared::inline_single_readers),
    (Some("projections"), projections::remove_projections),
    // Choices by cost.
    (Some("join_order"), join_order::order_joins),
    (Some("fallible_keys"), fallible_keys::hash_guarded_keys),
    (Some("repeats"), repeats::avoid_repeats),
    (Some("existence"), existence::compare_with_extremes),
    (Some("early_aggregation"), early_aggregation::aggregate_early),
    (Some("group_keys"), groupings::reduce_keys),
    (Some("aggregates"), groupings::share_aggregates),
    (Some("inline"), shared::inline_single_readers),
    (Some("projections"), projections::remove_projections),
    (Some("limits"), limits::push_limits_down),
    (Some("projections"), projections::remove_projections),
    (Some("columns"), columns::prune_columns),
    (Some("catalog"), groupings::answer_from_catalog),
    (Some("common"), common::share_common_subplans),
    (Some("projections"), projections::remove_projections),
    (Some("columns"), columns::prune_columns),
];

/// What the passes of one statement share.
struct Context<'a> {
    estimator: Estimator<'a>,
    settings: &'a Settings,
    /// The column that holds each of the statement's results.
    output: Vec<Field>,
    disabled: Vec<&'a str>,
    views: &'a [View],
    /// What EXPLAIN says of them.
    notes: Vec<String>,
}

impl Context<'_> {
    fn shares_subplans(&self) -> bool {
        self.settings.value(OPTIMIZE_CORRELATION)
    }

    fn is_enabled(&self, pass: &str) -> bool {
        !self.disabled.iter().any(|name| *name == pass || *name == "all")
    }
}

/// Applies the logical rewrites. The output fields stay the same, in the same order.
/// The result has no `Subquery` and no DISTINCT aggregate. With it come the reasons why `views` were used or not.
pub fn optimize(
    mut plan: Plan,
    snapshot: &Snapshot,
    settings: &Settings,
    views: &[View],
) -> Result<(Plan, Vec<String>)> {
    let fields = plan.fields();
    let mut context = Context {
        estimator: Estimator::new(snapshot),
        settings,
        output: fields.clone(),
        disabled: disabled(settings)?,
        views,
        notes: Vec::new(),
    };
    for (name, pass) in PASSES {
        if name.is_none_or(|name| context.is_enabled(name)) {
            plan = pass(plan, &mut context)?;
        }
    }
    let is_named_alike = |(a, b): (Field, &Field)| a.name == b.name;
    if context.output == fields
        && plan.fields() == fields
        && plan.fields().into_iter().zip(&fields).all(is_named_alike)
    {
        return Ok((plan, context.notes));
    }
    let plan =
        plan.project(fields.into_iter().zip(context.output.iter().map(Field::expr)).collect());
    Ok((projections::merged(plan), context.notes))
}

fn disabled(settings: &Settings) -> Result<Vec<&str>> {
    let listed: Vec<_> = settings
        .value(DISABLED_PASSES)
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .collect();
    let known = || PASSES.iter().filter_map(|(name, _)| *name).chain(["all"]);
    match listed.iter().find(|&&name| known().all(|pass| pass != name)) {
        Some(name) => {
            Err(error!(Invalid, "{DISABLED_PASSES} names \"{name}\", which is not a pass")
                .suggesting(name, known()))
        }
        None => Ok(listed),
    }
}
