//! Checks that every operator gets the arrangement that it relies on.
//!
//! A join of parts that do not line up would lose rows in silence, so this works out afresh what each
//! operator really delivers, without trusting what was on offer.

use crate::error::{Result, bail};
use crate::plan::{JoinMethod, PhysicalOperator, PhysicalPlan, RequiredInput, ScanParts};

/// Rows in `parts` parts by key, each sorted on `order` keys.
#[derive(Clone, Copy)]
pub struct Delivered {
    parts: u32,
    order: usize,
}

pub fn check(plan: &PhysicalPlan) -> Result<Option<Delivered>> {
    let inputs = plan.inputs.iter().map(check).collect::<Result<Vec<_>>>()?;
    let require = |order: usize| {
        let lines_up = |input: &Option<Delivered>| {
            input.zip(inputs[0]).is_some_and(|(input, first)| input.parts == first.parts && input.order >= order)
        };
        if !inputs.iter().all(lines_up) {
            bail!(Internal, "an operator's input is not partitioned or sorted as it needs");
        }
        Ok(inputs[0].map(|input| Delivered { order, ..input }))
    };
    let delivered = match &plan.operator {
        PhysicalOperator::Scan(_, ScanParts::Buckets { count, sorted }) => {
            Some(Delivered { parts: *count, order: *sorted })
        }
        PhysicalOperator::Shuffle(_) => {
            plan.properties.partitioning.as_ref().map(|by| Delivered { parts: by.parts, order: 0 })
        }
        PhysicalOperator::Join(join) => match &join.method {
            JoinMethod::Shuffle | JoinMethod::BucketMap { .. } => require(0)?,
            JoinMethod::SortMergeBucket(orders) => require(orders.len())?,
            JoinMethod::Map { preserves } if preserves.partitioning => {
                inputs[0].map(|input| Delivered { order: input.order.min(preserves.order), ..input })
            }
            JoinMethod::Map { .. } | JoinMethod::Skew { .. } => None,
        },
        PhysicalOperator::Aggregate(_, required) | PhysicalOperator::Window(_, required) => match required {
            RequiredInput::Any => None,
            RequiredInput::Partitioned => require(0)?,
            RequiredInput::Sorted => require(plan.properties.ordering.len().max(1))?,
        },
        PhysicalOperator::Filter(_)
        | PhysicalOperator::Project(_)
        | PhysicalOperator::Expand(_)
        | PhysicalOperator::Generate(_) => inputs[0],
        _ => None,
    };
    Ok(delivered.filter(|_| plan.properties.partitioning.is_some()))
}
