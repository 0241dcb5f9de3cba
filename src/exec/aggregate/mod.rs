//! GROUP BY, in whichever way the input's physical properties allow.

mod codes;
mod groups;
mod hashed;
mod layout;
mod streaming;

use std::sync::Arc;

use self::layout::{Accumulators, Layout, Stage};
use super::Context;
use super::adapters::{map_parts, source_of_batch};
use super::parallel::drain;
use super::rowwise;
use super::source::SourceRef;
use crate::base::error::Result;
use crate::expr::aggregate::Groups;
use crate::plan::{Aggregate, PhysicalPlan, RequiredInput};

/// Outputs the keys, then the aggregates.
pub fn start(
    plan: &PhysicalPlan,
    aggregate: &Aggregate,
    required: RequiredInput,
    input: SourceRef,
    context: &Context,
) -> Result<SourceRef> {
    let layout = Layout::new(aggregate, context);
    let raw = rowwise::project(input, &layout.raw, &plan.inputs[0].fields, context)?;
    match required {
        _ if layout.keys == 0 => aggregate_all(&layout, raw),
        RequiredInput::Any => hashed::aggregate(layout, &*raw, plan),
        RequiredInput::Partitioned => {
            let groups_per_part = plan.estimated_rows as usize / raw.parts().max(1);
            Ok(map_parts(raw, move |part| hashed::aggregate_part(&layout, part, groups_per_part)))
        }
        RequiredInput::Sorted => {
            Ok(map_parts(raw, move |part| Ok(streaming::aggregate(&layout, part))))
        }
    }
}

/// With no keys there is one group, even if there are no rows.
fn aggregate_all(layout: &Arc<Layout>, raw: SourceRef) -> Result<SourceRef> {
    let one_group = || {
        let mut accumulators = Accumulators::new(layout);
        accumulators.grow(1);
        accumulators
    };
    let mut all = drain(&layout.context, &*raw, one_group, |accumulators, _, batch| {
        accumulators.fold(Stage::Raw, &batch, Groups::One { group: 0, rows: batch.rows })
    })?;
    for mut other in all.split_off(1) {
        all[0].fold(
            Stage::Partial,
            &other.rows(Stage::Partial, &[], 0..1)?,
            Groups::One { group: 0, rows: 1 },
        )?;
    }
    Ok(source_of_batch(all[0].rows(Stage::Final, &[], 0..1)?))
}
