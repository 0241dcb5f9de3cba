//! Joins. The five strategies differ only in how rows with equal keys meet.
//!
//! Input 1 is the *build side*, some of whose rows are held in memory. Input 0 is the *probe side*,
//! which streams past them. Every strategy ends in the same three steps:
//!
//! ```text
//! 1. hold build rows     a BuildTable, in which rows with one key are linked into a chain
//! 2. find candidates     for each probe row, the head of its key's chain: by an index or a merge
//! 3. match               the Matcher follows the chains, tests the rest of the condition, and
//!                        outputs pairs, then the rows that an outer, semi or anti join preserves
//! ```
//!
//! | strategy          | file      | the build rows that are held at once             |
//! |-------------------|-----------|--------------------------------------------------|
//! | map               | [`map`]   | all, in one table that the threads share         |
//! | shuffle           | [`part`]  | one part of a shuffle on each thread             |
//! | bucket map        | [`part`]  | one bucket on each thread                        |
//! | sort-merge bucket | [`merge`] | about one batch on each thread                   |
//! | skew              | [`skew`]  | those with hot keys, and then one part at a time |
//!
//! No strategy fails for lack of memory. Each falls back on the next, and the last is a block
//! nested-loop join:
//!
//! ```text
//! map ──► shuffle ──► part, split again ──► blocks
//!     bucket map, skew ──┘        merge ──────┘
//! ```
//!
//! Under any strategy, [`ranges`] spares a probe row the long chains that inequalities leave.
//!
//! Read [`spec`], [`build_table`] and [`matcher`] first, and then [`map`].

mod blocks;
mod build_table;
mod dense;
mod filters;
mod hash_table;
mod index;
mod map;
mod matcher;
mod merge;
mod merge_ints;
mod order_codes;
mod pairs;
mod part;
mod ranges;
mod skew;
mod spec;
mod table;

use std::borrow::Cow;
use std::sync::Arc;

use self::spec::JoinSpec;
use super::adapters::empty_parts;
use super::source::{JoinFilters, SourceRef, StartInput};
use super::{OperatorContext, OrderedReader};
use crate::base::error::{ErrorKind, Result};
use crate::plan::{JoinMethod, PhysicalJoin, PhysicalPlan};

/// The inputs' numbers in the plan.
const PROBE: usize = 0;
const BUILD: usize = 1;

/// Starts a join and its inputs: the build side first, so that its keys can filter the probe side.
pub fn start(
    plan: &PhysicalPlan,
    join: &PhysicalJoin,
    filters: &JoinFilters,
    start_input: &StartInput,
    context: &OperatorContext,
) -> Result<SourceRef> {
    let spec =
        JoinSpec::new([&plan.inputs[PROBE], &plan.inputs[BUILD]], join, &plan.fields, context)?;
    let filters = filters::across_keys(filters, join);
    if let Some(table) = context.kept() {
        return Ok(map::probe_table(
            table,
            spec,
            start_input(PROBE, &plan.inputs[PROBE], &filters)?,
        ));
    }
    // The filters may be those of one round alone.
    let build_filters = if join.keeps_table { &Vec::new() } else { &filters };
    let build = start_input(BUILD, &plan.inputs[BUILD], build_filters);
    let build_failed = build.is_err();

    let mut probe_plan = Cow::Borrowed(&plan.inputs[PROBE]);
    if let JoinMethod::BucketMap { finer: Some(buckets) } = join.method {
        probe_plan.to_mut().divide_finer(buckets);
    }
    let mut probe_failed = false;
    let mut start_probe = |own_filters: JoinFilters| {
        let all_filters = [filters.clone(), own_filters].concat();
        let probe = start_input(PROBE, &probe_plan, &all_filters);
        probe_failed |= probe.is_err();
        probe
    };
    let joined =
        build.and_then(|build| start_strategy(plan, join, spec.clone(), build, &mut start_probe));
    let met_bad_value = joined.as_ref().is_err_and(|error| error.kind() == ErrorKind::Data);
    if !met_bad_value {
        return joined;
    }

    // A row that fails, such as a scalar subquery's with several values, matters only if it could
    // be output. It cannot be if it needs a match and the other input is empty.
    let is_empty = |input: usize| {
        let rows = start_input(input, &plan.inputs[input], &filters);
        rows.is_ok_and(|rows| OrderedReader::new(rows, context).next().is_none())
    };
    let outputs_nothing = (!spec.build.outputs_unmatched() && !probe_failed && is_empty(PROBE))
        || (!spec.probe.outputs_unmatched() && !build_failed && is_empty(BUILD));
    if !outputs_nothing {
        return joined;
    }
    // The operator above may pair these parts with another input's, so there must be as many as
    // the plan says.
    let parts = plan.properties.partitioning.as_ref().map_or(0, |by| by.parts);
    Ok(empty_parts(parts as usize))
}

/// Runs the strategy that the optimizer chose. `start_probe` takes the filters that the strategy
/// has made from the build keys.
fn start_strategy(
    plan: &PhysicalPlan,
    join: &PhysicalJoin,
    spec: Arc<JoinSpec>,
    build: SourceRef,
    start_probe: &mut dyn FnMut(JoinFilters) -> Result<SourceRef>,
) -> Result<SourceRef> {
    // A join that goes part by part has no table of all its keys, so it reads ahead for filters.
    let mut start_both_sides = |build| -> Result<(SourceRef, SourceRef)> {
        let (build, filters) = filters::read_ahead(&spec, join, &plan.inputs, build)?;
        Ok((start_probe(filters)?, build))
    };
    match &join.method {
        JoinMethod::Map { preserves } => {
            map::start(spec, plan, join, *preserves, build, start_probe)
        }
        JoinMethod::Skew { hot_keys, parts } => {
            let probe = start_probe(Vec::new())?;
            let probe_rows = plan.inputs[PROBE].estimated_rows;
            skew::start(spec, hot_keys, *parts as usize, probe, probe_rows, build)
        }
        JoinMethod::BucketMap { finer: Some(_) } => {
            let (probe, build) = start_both_sides(build)?;
            part::join_finer_buckets(&spec, probe, build, &plan.inputs[BUILD])
        }
        JoinMethod::Shuffle | JoinMethod::BucketMap { finer: None } => {
            let (probe, build) = start_both_sides(build)?;
            let shuffles = u32::from(matches!(join.method, JoinMethod::Shuffle));
            part::pair_parts(probe, build, move |probe, build| {
                part::join(&spec, probe, build, shuffles)
            })
        }
        JoinMethod::SortMergeBucket(orders) => {
            let (probe, build) = start_both_sides(build)?;
            let orders = orders.clone();
            part::pair_parts(probe, build, move |probe, build| {
                Ok(merge::join(&spec, &orders, probe, build))
            })
        }
    }
}
