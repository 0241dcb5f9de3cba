//! Joins. The five strategies differ only in how matching rows meet.
//!
//! Each brings some rows of the build side into memory and finds candidates among them for each probe row,
//! through a hash [`index`] or by a [`merge`]. What then comes out, for every join type, residual condition
//! and NULL key, is decided once, in [`matcher`].
//!
//! No strategy fails for lack of memory; each falls back on the next:
//! ```text
//! map ──► shuffle ──► part, split again ──► blocks
//!     bucket map, skew ──┘        merge ──────┘
//! ```

mod blocks;
mod build_table;
mod dense;
mod filters;
mod index;
mod map;
mod matcher;
mod merge;
mod part;
mod skew;
mod slots;
mod spec;

use std::borrow::Cow;
use std::sync::Arc;

use self::spec::JoinSpec;
use super::adapters::source_from;
use super::source::{JoinFilters, SourceRef, StartInput};
use super::{Context, Results};
use crate::base::error::{Error, ErrorKind, Result};
use crate::plan::{JoinMethod, PhysicalJoin, PhysicalPlan, PreservedRows};

pub fn start(
    plan: &PhysicalPlan,
    join: &PhysicalJoin,
    filters: &JoinFilters,
    start_input: &StartInput,
    context: &Context,
) -> Result<SourceRef> {
    let spec = JoinSpec::new(plan, join, context)?;
    let filters = filters::across_keys(filters, join);
    let build = start_input(1, &plan.inputs[1], &filters);
    let mut probe = Cow::Borrowed(&plan.inputs[0]);
    if let JoinMethod::BucketMap { finer: Some(buckets) } = join.method {
        probe.to_mut().divide_finer(buckets);
    }
    let build_failed = build.is_err();
    let mut probe_failed = false;
    let mut start_probe = |more: JoinFilters| {
        let all = [filters.clone(), more].concat();
        start_input(0, &probe, &all).inspect_err(|_| probe_failed = true)
    };
    let joined =
        build.and_then(|build| start_method(plan, join, spec.clone(), build, &mut start_probe));
    if !joined.as_ref().is_err_and(|error| error.kind() == ErrorKind::Data) {
        return joined;
    }

    // A row that fails, such as a scalar subquery's with several values, matters only if it could be output. It cannot
    // if it needs a match and the other input is empty.
    let needs_match = |preserved: PreservedRows| {
        matches!(preserved, PreservedRows::None | PreservedRows::Matched)
    };
    let is_empty = |index: usize| {
        let rows = start_input(index, &plan.inputs[index], &filters);
        rows.is_ok_and(|rows| Results::new(rows, context).next().is_none())
    };
    let outputs_nothing = (needs_match(spec.build.preserved) && !probe_failed && is_empty(0))
        || (needs_match(spec.probe.preserved) && !build_failed && is_empty(1));
    if !outputs_nothing {
        return joined;
    }
    let parts = plan.properties.partitioning.as_ref().map_or(0, |by| by.parts);
    Ok(source_from(parts as usize, |_| Ok(Box::new(std::iter::empty()))))
}

fn start_method(
    plan: &PhysicalPlan,
    join: &PhysicalJoin,
    spec: Arc<JoinSpec>,
    build: SourceRef,
    start_probe: &mut dyn FnMut(JoinFilters) -> Result<SourceRef>,
) -> Result<SourceRef> {
    let mut part_by_part = |build| {
        let (build, filters) = filters::read_ahead(&spec, join, &plan.inputs, build)?;
        Ok::<_, Error>((start_probe(filters)?, build))
    };
    match &join.method {
        JoinMethod::Map { preserves } => {
            map::start(spec, join, (&plan.properties, *preserves), build, start_probe)
        }
        JoinMethod::Skew { hot_keys, parts } => skew::start(
            spec,
            hot_keys,
            *parts as usize,
            (start_probe(Vec::new())?, plan.inputs[0].estimated_rows),
            build,
        ),
        JoinMethod::BucketMap { finer: Some(_) } => {
            let (probe, build) = part_by_part(build)?;
            part::join_divided(&spec, probe, build, &plan.inputs[1])
        }
        JoinMethod::Shuffle | JoinMethod::BucketMap { finer: None } => {
            let ((probe, build), level) =
                (part_by_part(build)?, u32::from(matches!(join.method, JoinMethod::Shuffle)));
            part::pair_parts(probe, build, move |probe, build| {
                part::join(&spec, probe, build, level)
            })
        }
        JoinMethod::SortMergeBucket(orders) => {
            let ((probe, build), orders) = (part_by_part(build)?, orders.clone());
            part::pair_parts(probe, build, move |probe, build| {
                Ok(merge::join(&spec, &orders, probe, build))
            })
        }
    }
}
