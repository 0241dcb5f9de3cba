//! GROUP BY, in whichever way the input's physical properties allow.
//!
//! - With no keys, each thread folds its rows into one state, and the states are merged.
//! - If the rows of a group are adjacent, [`streaming`] needs no hash table.
//! - If each part holds whole groups, [`hashed`] aggregates the parts independently, or small pieces
//!   of them if they are sorted by one of the keys.
//! - Otherwise [`hashed`] aggregates on each thread, and then combines their tables.

mod codes;
mod groups;
mod hashed;
mod spec;
mod streaming;

use std::sync::Arc;

pub use self::groups::GroupTable;
use self::spec::{Accumulators, AggregateSpec, Stage};
use super::adapters::{map_parts, source_of_batch};
use super::parallel::drain;
use super::pieces::{PIECE_ROWS, map_pieces};
use super::source::SourceRef;
use super::{OperatorContext, rowwise};
use crate::base::error::Result;
use crate::expr::aggregate::Groups;
use crate::plan::{Aggregate, PhysicalPlan, RequiredInput};

/// Outputs the keys, then the aggregates.
pub fn start(
    plan: &PhysicalPlan,
    aggregate: &Aggregate,
    required: RequiredInput,
    input: SourceRef,
    context: &OperatorContext,
) -> Result<SourceRef> {
    let spec = AggregateSpec::new(aggregate, context);
    let raw = rowwise::project(input, &spec.raw, &plan.inputs[0].fields, context)?;
    match required {
        _ if spec.keys == 0 => aggregate_all(&spec, raw),
        RequiredInput::Any => hashed::aggregate(spec, &*raw, plan),
        RequiredInput::Partitioned => {
            let groups_per_part = plan.estimated_rows as usize / raw.parts().max(1);
            Ok(map_parts(raw, move |part| hashed::aggregate_part(&spec, part, groups_per_part)))
        }
        RequiredInput::Clustered(key) => Ok(map_parts(raw, move |part| {
            let spec = spec.clone();
            Ok(map_pieces(part, key, move |piece| {
                hashed::aggregate_part(&spec, piece, 2 * PIECE_ROWS)
            }))
        })),
        RequiredInput::Sorted => {
            Ok(map_parts(raw, move |part| Ok(streaming::aggregate(&spec, part))))
        }
    }
}

/// With no keys there is one group, even if there are no rows.
fn aggregate_all(spec: &Arc<AggregateSpec>, raw: SourceRef) -> Result<SourceRef> {
    let one_group = || {
        let mut accumulators = Accumulators::new(spec);
        accumulators.grow(1);
        accumulators
    };
    let mut all = drain(&spec.context, &*raw, one_group, |accumulators, _, batch| {
        accumulators.fold(Stage::Raw, &batch, Groups::One { group: 0, rows: batch.rows })
    })?;
    for mut other in all.split_off(1) {
        let state = other.rows(Stage::Partial, &[], 0..1)?;
        all[0].fold(Stage::Partial, &state, Groups::One { group: 0, rows: 1 })?;
    }
    Ok(source_of_batch(all[0].rows(Stage::Final, &[], 0..1)?))
}
