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
mod filters;
mod index;
mod map;
mod matcher;
mod merge;
mod part;
mod shape;
mod skew;
mod slots;

use self::shape::Shape;
use super::Context;
use super::pipeline::{JoinFilters, start_input};
use super::source::{Cursor, SourceRef, source_from};
use crate::error::{Error, Result, bail};
use crate::plan::{JoinMethod, PhysicalJoin, PhysicalPlan};

pub fn start(plan: &PhysicalPlan, join: &PhysicalJoin, filters: &JoinFilters, context: &Context) -> Result<SourceRef> {
    let shape = Shape::new(plan, join, context)?;
    let mut filters = filters::across_keys(filters, join);
    let built = start_input(&plan.inputs[1], &filters, context)?;
    let mut start_streamed = |more: JoinFilters| {
        filters.extend(more);
        start_input(&plan.inputs[0], &filters, context)
    };
    let mut part_by_part = |built| {
        let (built, filters) = filters::read_ahead(&shape, join, &plan.inputs, built)?;
        Ok::<_, Error>((start_streamed(filters)?, built))
    };
    match &join.method {
        JoinMethod::Map { keeps } => map::start(shape, join, (&plan.arrangement, *keeps), built, &mut start_streamed),
        JoinMethod::Skew { hot_keys, parts } => skew::start(
            shape,
            hot_keys,
            *parts as usize,
            (start_streamed(Vec::new())?, plan.inputs[0].estimated_rows),
            built,
        ),
        JoinMethod::Shuffle | JoinMethod::BucketMap => {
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
