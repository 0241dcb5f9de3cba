//! Turns the plan that the binder made into the one that will run.
//!
//! [`optimize`] applies the logical rewrites in the order of [`PASSES`], and [`plan_physically`]
//! then chooses how each operator runs.
//!
//! Invariant: a pass keeps the plan's rows, the order in which they can be seen to arrive, and
//! every column of `PassContext::output`. It may reorder columns or leave extra ones, since
//! operators find theirs by id. If the query keeps a row away from an expression that may fail, the
//! rewritten plan does too.
//!
//! To add a rewrite, write a file with a function of the type [`Rewrite`], say in its comment why
//! it is safe, and list it in [`PASSES`].
//!
//! # Glossary
//!
//! - **term**: a conjunct, that is, one operand of the AND that a condition is made of.
//! - **join key**: a term that equates an expression of one input with an expression of the other.
//!   The other terms of the join are its **residual**.
//! - **padding**: the NULLs that an outer join puts in place of a missing match.
//! - **semi, anti, mark join**: outputs the left rows that have a match; those that have none; all
//!   of them, with a boolean column that says which.
//! - **volatile**: may give another answer when computed again, so it must not be computed twice.
//!   It is **random** if it gives a value, like `rand()` and unlike `raise_error()`.
//! - **can fail**: is an error for some values of its types, as an overflow is. **May fail**, or
//!   **fallible**: the statistics of this snapshot do not rule that out either.
//! - **guard**: a term or a join that keeps from a fallible expression the rows on which it would
//!   fail, as `kind = 'number'` does in `kind = 'number' AND text + 1 > 5`.
//! - **gate**: a join that hides the failure of a subplan whose rows nobody needs. See [`gate`].
//! - **shared subplan**: one that is computed once. A `With` operator holds its **definition**, and
//!   each `SharedScan` in the `With`'s **body** is a **reader** of it.
//! - **outer rows, correlated, domain**: see [`unnest`].
//! - **star, member, fact table, dimension**: the shape of a view's joins. See [`materialized`].
//! - **part**: the rows that one thread works on at a time. **Partitioning** says which part a row
//!   is in; a table's **partitions** are something else, the ones of `PARTITIONED BY`.
//! - **build side, probe side**: the input of a join that is hashed, and the one that looks it up.
//! - **sign of zero**: 0.0 and -0.0 are equal but print differently, so a rewrite may put one equal
//!   value in place of another only where the sign cannot be seen.

// The rewrites.
mod alternatives;
mod catalog_answers;
mod cheap_subplans;
mod columns;
mod common;
mod common_aggregates;
mod distinct;
mod early_aggregation;
mod existence;
mod fallible_keys;
mod filters;
mod foreign_keys;
mod group_keys;
mod inference;
mod join_order;
mod json_paths;
mod limits;
mod listing;
mod materialized;
mod memberships;
mod partitions;
mod percentiles;
mod postpone;
mod projections;
mod repeats;
mod running;
mod simplify;
mod single_readers;
mod sorts;
mod sum_arithmetic;
mod trivial;
mod unnest;

// What the rewrites share.
mod aggregates;
mod context;
pub mod estimate;
mod gate;
mod keys;
mod rollups;
mod shared;
mod terms;

// The step after them.
mod physical;

pub use aggregates::mean_from_sum;
pub use materialized::{
    FlatJoins, Grouping, OfferedView, StarJoin, count_of, in_leaves, is_flattened,
    merging_function, parts_of_mean, unused_view_note,
};
pub use physical::plan_physically;
pub use shared::SharedSubplan;

use self::Pass::{Optional, Required, WithViews};
use self::context::PassContext;
use self::estimate::AssumedTable;
use crate::base::error::{Result, error};
use crate::base::settings::Settings;
use crate::base::settings::keys::DISABLED_PASSES;
use crate::catalog::Snapshot;
use crate::expr::Field;
use crate::plan::{Operator, PhysicalPlan, Plan, Scan};

type Rewrite = fn(Plan, &mut PassContext) -> Result<Plan>;

/// A step of the optimizer. Its name is the one by which the user can disable it.
enum Pass {
    /// The plan cannot run without it.
    Required(Rewrite),
    Optional(&'static str, Rewrite),
    /// An optional pass that is also given the materialized views that the statement may read.
    WithViews(&'static str, fn(Plan, &mut PassContext, &[OfferedView]) -> Result<Plan>),
}

impl Pass {
    fn name(&self) -> Option<&'static str> {
        match self {
            Required(_) => None,
            Optional(name, _) | WithViews(name, _) => Some(name),
        }
    }
}

/// The passes, in the order in which they run. A cheap one is repeated where others leave it work.
const PASSES: &[Pass] = &[
    // Filters go down before subqueries are unnested, so that those are computed for fewer outer
    // rows.
    Optional("inline", single_readers::inline_single_readers),
    Optional("simplify", simplify::simplify_expressions),
    Required(listing::list_partitions),
    Optional("postpone", postpone::postpone_subqueries),
    Optional("filters", filters::push_filters_down),
    Required(unnest::unnest_subqueries),
    // Only ordinary operators are left. Strip them to what the answer needs.
    Optional("inline", single_readers::inline_single_readers),
    Optional("inline", cheap_subplans::inline_cheap_subplans),
    Optional("columns", columns::prune_columns),
    Optional("projections", projections::remove_projections),
    Optional("filters", filters::push_filters_down),
    // Views are tried while the filters are still as written, and before any has been spent on
    // pruning partitions.
    WithViews("views", materialized::read_views),
    Required(distinct::group_twice),
    Optional("foreign_keys", foreign_keys::drop_joins_with_parents),
    Optional("inference", inference::infer_filters),
    Optional("filters", filters::push_filters_down),
    Optional("partitions", partitions::prune_partitions),
    Optional("sorts", sorts::remove_unobserved_sorts),
    Optional("trivial", trivial::remove_trivial_operators),
    Optional("columns", columns::prune_columns),
    Optional("inline", single_readers::inline_single_readers),
    Optional("projections", projections::remove_projections),
    // Choices by cost.
    Optional("join_order", join_order::order_joins),
    Optional("fallible_keys", fallible_keys::hash_guarded_keys),
    Optional("repeats", repeats::avoid_repeats),
    Optional("existence", existence::compare_with_extremes),
    Optional("running", running::use_running_totals),
    Optional("alternatives", alternatives::split_alternatives),
    Optional("memberships", memberships::join_on_elements),
    Optional("inline", cheap_subplans::inline_cheap_subplans),
    Optional("sum_arithmetic", sum_arithmetic::move_constants_out),
    Optional("early_aggregation", early_aggregation::aggregate_early),
    Optional("group_keys", group_keys::reduce_keys),
    Optional("aggregates", common_aggregates::share_aggregates),
    Optional("percentiles", percentiles::merge_calls),
    Optional("percentiles", percentiles::sort_large_groups),
    Optional("inline", single_readers::inline_single_readers),
    Optional("projections", projections::remove_projections),
    Optional("limits", limits::push_limits_down),
    Optional("projections", projections::remove_projections),
    Optional("columns", columns::prune_columns),
    Optional("catalog", catalog_answers::answer_from_catalog),
    Optional("common", common::share_common_subplans),
    Optional("projections", projections::remove_projections),
    Optional("json_paths", json_paths::share_parses),
    Optional("columns", columns::prune_columns),
];

/// Applies the logical rewrites. The output fields stay the same, in the same order, and the result
/// has no `Subquery` and no DISTINCT aggregate. With it come the reasons why `views` were used or
/// not.
pub fn optimize(
    plan: Plan,
    snapshot: &Snapshot,
    settings: &Settings,
    memory_limit: usize,
    views: &[OfferedView],
) -> Result<(Plan, Vec<String>)> {
    let fields = plan.fields();
    let mut context =
        PassContext::new(&plan, snapshot, settings, memory_limit, disabled_passes(settings)?);
    let plan = run(PASSES, plan, &mut context, views)?;
    // If the passes have reordered, replaced or added columns, a last projection restores them.
    // Fields compare by id, so their names are compared too.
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

fn run(
    passes: &[Pass],
    mut plan: Plan,
    context: &mut PassContext,
    views: &[OfferedView],
) -> Result<Plan> {
    for pass in passes {
        if pass.name().is_some_and(|name| !context.is_enabled(name)) {
            continue;
        }
        plan = match pass {
            Required(rewrite) | Optional(_, rewrite) => rewrite(plan, context)?,
            WithViews(_, rewrite) => rewrite(plan, context, views)?,
        };
    }
    Ok(plan)
}

/// Optimizes a plan that must read its own tables, and chooses its operators.
pub fn plan_as_written(
    plan: Plan,
    snapshot: &Snapshot,
    settings: &Settings,
    memory_limit: usize,
) -> Result<PhysicalPlan> {
    let (plan, _) = optimize(plan, snapshot, settings, memory_limit, &[])?;
    Ok(plan_physically(plan, snapshot, settings, memory_limit)?.0)
}

/// A plan as it is when views are tried on it, so that it can be costed with many sets of them.
pub struct StagedPlan {
    pub plan: Plan,
    output: Vec<Field>,
}

impl StagedPlan {
    /// The passes before the views, and the others.
    fn passes() -> (&'static [Pass], &'static [Pass]) {
        let views = PASSES.iter().position(|pass| matches!(pass, WithViews(..)));
        PASSES.split_at(views.expect("one pass tries the views"))
    }

    pub fn new(plan: Plan, snapshot: &Snapshot, settings: &Settings) -> Result<Self> {
        let mut context = PassContext::new(&plan, snapshot, settings, usize::MAX, Vec::new());
        let plan = run(Self::passes().0, plan, &mut context, &[])?;
        Ok(Self { plan, output: context.output })
    }

    /// The work of the best plan, if these views were there, and each scan were as `relay` makes it.
    /// The views that do not exist are among the `assumed` tables.
    pub fn work(
        &self,
        snapshot: &Snapshot,
        settings: &Settings,
        views: &[OfferedView],
        assumed: &[AssumedTable],
        relay: &dyn Fn(&mut Scan),
    ) -> Result<f64> {
        let mut plan = self.plan.clone();
        plan.for_each_operator(&mut |operator| {
            if let Operator::Scan(scan) = operator {
                relay(scan);
            }
        });
        let mut context = PassContext::new(&plan, snapshot, settings, usize::MAX, Vec::new());
        context.output.clone_from(&self.output);
        context.estimator.assume(assumed);
        let plan = run(Self::passes().1, plan, &mut context, views)?;
        Ok(context.estimator.measure(&plan).1)
    }
}

/// Only moves filters to the scans, and drops the partitions that they rule out.
pub fn prune_partitions(mut plan: Plan, snapshot: &Snapshot, settings: &Settings) -> Result<Plan> {
    const STEPS: [Rewrite; 8] = [
        single_readers::inline_single_readers,
        simplify::simplify_expressions,
        listing::list_partitions,
        unnest::unnest_subqueries,
        filters::push_filters_down,
        inference::infer_filters,
        filters::push_filters_down,
        partitions::prune_partitions,
    ];
    let mut context = PassContext::new(&plan, snapshot, settings, usize::MAX, Vec::new());
    for rewrite in STEPS {
        plan = rewrite(plan, &mut context)?;
    }
    Ok(plan)
}

/// The names in the setting, each of which must be a pass or `all`.
fn disabled_passes(settings: &Settings) -> Result<Vec<&str>> {
    let listed: Vec<_> = settings
        .value(DISABLED_PASSES)
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .collect();
    let known = || PASSES.iter().filter_map(Pass::name).chain(["all"]);
    match listed.iter().find(|&&name| known().all(|pass| pass != name)) {
        Some(name) => {
            Err(error!(Invalid, "{DISABLED_PASSES} names \"{name}\", which is not a pass")
                .suggesting(name, known()))
        }
        None => Ok(listed),
    }
}
