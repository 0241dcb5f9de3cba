//! Joins. The five strategies differ only in how matching rows meet.
//!
//! Each brings some rows of the built input into memory and finds candidates among them for each streamed row,
//! through a hash [`index`] or by a [`merge`]. What then comes out, for every join type, residual condition
//! and NULL key, is decided once, in [`matcher`].
//!
//! No strategy fails for lack of memory; each falls back on the next:
//! ```text
//! map ──► shuffle ──► part, split again ──► blocks
//!     bucket map, skew ──┘        merge ──────┘
//! ```

mod blocks;
mod built;
mod dense;
mod filters;
mod index;
mod map;
mod matcher;
mod merge;
mod part;
mod shape;
mod skew;
mod slots;

use std::borrow::Cow;
use std::sync::Arc;

use self::shape::Shape;
use super::pipeline::{JoinFilters, start_input};
use super::source::{Cursor, SourceRef, source_from};
use super::{Context, Results};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::plan::{JoinMethod, Kept, PhysicalJoin, PhysicalPlan};

pub fn start(plan: &PhysicalPlan, join: &PhysicalJoin, filters: &JoinFilters, context: &Context) -> Result<SourceRef> {
    let shape = Shape::new(plan, join, context)?;
    let filters = filters::across_keys(filters, join);
    let built = start_input(&plan.inputs[1], &filters, context);
    let mut streamed = Cow::Borrowed(&plan.inputs[0]);
    if let JoinMethod::BucketMap { finer: Some(buckets) } = join.method {
        streamed.to_mut().divide_finer(buckets);
    }
    let built_failed = built.is_err();
    let mut streamed_failed = false;
    let mut start_streamed = |more: JoinFilters| {
        let all = [filters.clone(), more].concat();
        start_input(&streamed, &all, context).inspect_err(|_| streamed_failed = true)
    };
    let joined = built.and_then(|built| start_method(plan, join, shape.clone(), built, &mut start_streamed));
    if !joined.as_ref().is_err_and(|error| error.kind() == ErrorKind::Data) {
        return joined;
    }

    // A row that fails, such as a scalar subquery's with several values, matters only if it could be output. It cannot
    // if it needs a match and the other input is empty.
    let needs_match = |kept: Kept| matches!(kept, Kept::None | Kept::Matched);
    let is_empty = |input: &PhysicalPlan| {
        start_input(input, &filters, context).is_ok_and(|rows| Results::new(rows, context).next().is_none())
    };
    let outputs_nothing = (needs_match(shape.built.kept) && !streamed_failed && is_empty(&plan.inputs[0]))
        || (needs_match(shape.streamed.kept) && !built_failed && is_empty(&plan.inputs[1]));
    if !outputs_nothing {
        return joined;
    }
    let parts = plan.arrangement.partitioning.as_ref().map_or(0, |by| by.parts);
    Ok(source_from(parts as usize, |_| Ok(Box::new(std::iter::empty()))))
}

fn start_method(
    plan: &PhysicalPlan,
    join: &PhysicalJoin,
    shape: Arc<Shape>,
    built: SourceRef,
    start_streamed: &mut dyn FnMut(JoinFilters) -> Result<SourceRef>,
) -> Result<SourceRef> {
    let mut part_by_part = |built| {
        let (built, filters) = filters::read_ahead(&shape, join, &plan.inputs, built)?;
        Ok::<_, Error>((start_streamed(filters)?, built))
    };
    match &join.method {
        JoinMethod::Map { keeps } => map::start(shape, join, (&plan.arrangement, *keeps), built, start_streamed),
        JoinMethod::Skew { hot_keys, parts } => skew::start(
            shape,
            hot_keys,
            *parts as usize,
            (start_streamed(Vec::new())?, plan.inputs[0].estimated_rows),
            built,
        ),
        JoinMethod::BucketMap { finer: Some(_) } => {
            let (streamed, built) = part_by_part(built)?;
            part::join_divided(&shape, streamed, built, &plan.inputs[1])
        }
        JoinMethod::Shuffle | JoinMethod::BucketMap { finer: None } => {
            let ((streamed, built), level) =
                (part_by_part(built)?, u32::from(matches!(join.method, JoinMethod::Shuffle)));
            pair_parts(streamed, built, move |streamed, built| part::join(&shape, streamed, built, level))
        }
        JoinMethod::SortMergeBucket(orders) => {
            let ((streamed, built), orders) = (part_by_part(built)?, orders.clone());
            pair_parts(streamed, built, move |streamed, built| Ok(merge::join(&shape, &orders, streamed, built)))
        }
    }
}

/// Joins each part of one input with the same part of the other.
fn pair_parts(
    streamed: SourceRef,
    built: SourceRef,
    join: impl Fn(Cursor, Cursor) -> Result<Cursor> + Send + Sync + 'static,
) -> Result<SourceRef> {
    if streamed.parts() != built.parts() {
        bail!(Internal, "a join's inputs have {} and {} parts", streamed.parts(), built.parts());
    }
    Ok(source_from(streamed.parts(), move |part| join(streamed.open(part)?, built.open(part)?)))
}
