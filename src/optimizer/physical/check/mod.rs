//! The last check on a plan: every operator gets the partitioning and ordering that it relies on.
//!
//! A join of parts that do not line up would lose rows in silence. A node's `properties` are only
//! what it offered while planning, so the check does not trust them. It starts from what the scans
//! and shuffles are set to deliver, carries that up the plan, and compares its keys with those of
//! each join, aggregate and window.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use super::grouping::{leading_key, plain_columns, relied_on, window_order};
use super::joins::join_properties;
use super::planned::renamed;
use super::scans::scan_properties;
use crate::base::error::{Result, bail};
use crate::expr::{Expr, Field, Op};
use crate::plan::{
    Aggregate, EqualColumns, JoinMethod, Partitioning, PhysicalJoin, PhysicalOperator,
    PhysicalPlan, PhysicalProperties, RequiredInput, RequiredProperties, Scan, ScanParts, SharedId,
    Window,
};
use crate::sql::Comparison;
use crate::types::SortOrder;

/// An internal error if some operator would not get the input that it relies on.
pub fn check(plan: &PhysicalPlan) -> Result<()> {
    delivered_by(plan, &mut SharedShuffles::new())?;
    Ok(())
}

/// What each shared shuffle met so far delivers to its readers.
type SharedShuffles = BTreeMap<SharedId, PhysicalProperties>;

/// Checks the plan, and returns the properties that its rows will really have.
fn delivered_by(plan: &PhysicalPlan, shared: &mut SharedShuffles) -> Result<PhysicalProperties> {
    let mut inputs = Vec::new();
    for input in &plan.inputs {
        let delivered = delivered_by(input, shared)?;
        // A shared subplan comes before its readers. It keeps its parts only if it is a shuffle.
        if let (PhysicalOperator::With(id), PhysicalOperator::Shuffle(_)) =
            (&plan.operator, &input.operator)
            && inputs.is_empty()
        {
            shared.insert(*id, delivered.clone());
        }
        inputs.push(delivered);
    }
    match &plan.operator {
        PhysicalOperator::Scan(scan, parts) => check_scan(scan, *parts),
        PhysicalOperator::Shuffle(keys) => check_shuffle(keys, &plan.properties),
        PhysicalOperator::Join(join) => check_join(join, &plan.properties, &inputs[0], &inputs[1]),
        PhysicalOperator::Aggregate(aggregate, required) => {
            check_aggregate(aggregate, *required, &inputs[0])
        }
        PhysicalOperator::Window(window, required) => check_window(window, *required, &inputs[0]),
        PhysicalOperator::Filter(_) | PhysicalOperator::Generate(_) => Ok(inputs.remove(0)),
        PhysicalOperator::Expand(_) => Ok(inputs[0].unordered()),
        PhysicalOperator::Project(project) => Ok(renamed(&inputs[0], &project.columns)),
        PhysicalOperator::SharedScan(scan) => {
            let mut delivered = shared.get(&scan.id).cloned().unwrap_or_default();
            for (own, original) in &scan.columns {
                delivered.equate(original.id, own.id);
            }
            Ok(delivered)
        }
        _ => Ok(PhysicalProperties::default()),
    }
}

fn check_scan(scan: &Scan, parts: ScanParts) -> Result<PhysicalProperties> {
    let ScanParts::Buckets { count, sorted } = parts else {
        return Ok(PhysicalProperties::default());
    };
    let mut delivered = scan_properties(scan).unwrap_or_default();
    match &mut delivered.partitioning {
        Some(stored) if stored.parts.is_multiple_of(count) => stored.parts = count,
        _ => bail!(Internal, "a scan reads buckets that its table does not have"),
    }
    if sorted > delivered.ordering.len() {
        bail!(Internal, "a scan merges on sort columns that its table does not have");
    }
    delivered.ordering.truncate(sorted);
    Ok(delivered)
}

/// The executor shuffles by the `stated` partitioning, while EXPLAIN and the correlation optimizer
/// go by `keys`.
fn check_shuffle(keys: &[Field], stated: &PhysicalProperties) -> Result<PhysicalProperties> {
    let is_on_keys = |partitioning: &Partitioning| {
        partitioning.keys.len() == keys.len()
            && partitioning.keys.iter().zip(keys).all(|(key, field)| key.is(field))
    };
    if !stated.partitioning.as_ref().is_some_and(is_on_keys) {
        bail!(Internal, "a shuffle's partitioning is not on its keys");
    }
    Ok(stated.unordered())
}

fn check_join(
    join: &PhysicalJoin,
    stated: &PhysicalProperties,
    probe: &PhysicalProperties,
    build: &PhysicalProperties,
) -> Result<PhysicalProperties> {
    let mut delivered = join_properties(join, probe, build);
    match &join.method {
        JoinMethod::Shuffle | JoinMethod::BucketMap { .. } => {
            require_partitioned_alike(join, probe, build)?
        }
        JoinMethod::SortMergeBucket(orders) => {
            require_partitioned_alike(join, probe, build)?;
            require_sorted_on(&join.probe_keys(), orders, probe)?;
            require_sorted_on(&join.build_keys(), orders, build)?;
        }
        JoinMethod::Map { preserves: RequiredProperties { partitioning: true, order } } => {
            // If the join outgrows memory, it shuffles its output back into the stated
            // partitioning.
            let is_same_key =
                |a: &EqualColumns, b: &EqualColumns| !a.columns.is_disjoint(&b.columns);
            if !lines_up(stated, &delivered, &is_same_key) {
                bail!(
                    Internal,
                    "a map join's probe side lacks the partitioning that the join preserves"
                );
            }
            delivered.ordering.truncate(*order);
        }
        JoinMethod::Map { .. } | JoinMethod::Skew { .. } => {
            return Ok(PhysicalProperties::default());
        }
    }
    Ok(delivered)
}

/// Rows that match must be in parts of the same number.
fn require_partitioned_alike(
    join: &PhysicalJoin,
    probe: &PhysicalProperties,
    build: &PhysicalProperties,
) -> Result<()> {
    if !lines_up(probe, build, &|probe_key, build_key| equates(join, probe_key, build_key)) {
        bail!(Internal, "a join's inputs are not partitioned alike on its keys");
    }
    Ok(())
}

/// Whether both are partitioned by one scheme into as many parts, on keys that `correspond` one by
/// one.
fn lines_up(
    a: &PhysicalProperties,
    b: &PhysicalProperties,
    correspond: &dyn Fn(&EqualColumns, &EqualColumns) -> bool,
) -> bool {
    let (Some(a), Some(b)) = (&a.partitioning, &b.partitioning) else { return false };
    a.scheme == b.scheme
        && a.parts == b.parts
        && a.keys.len() == b.keys.len()
        && a.keys.iter().zip(&b.keys).all(|(a, b)| correspond(a, b))
}

/// Whether the two keys are equal in every pair of rows that the join matches.
fn equates(join: &PhysicalJoin, probe: &EqualColumns, build: &EqualColumns) -> bool {
    let is_pair = |a: &Field, b: &Field| probe.is(a) && build.is(b);
    if join.keys.iter().any(|key| is_pair(&key.probe, &key.build)) {
        return true;
    }
    // A merge join's keys are only those that it merges on. Its buckets may be on an equality in
    // the residual.
    join.residual.iter().filter_map(equated_columns).any(|(a, b)| is_pair(a, b) || is_pair(b, a))
}

fn equated_columns(term: &Expr) -> Option<(&Field, &Field)> {
    match (&term.op, &term.args[..]) {
        (Op::Compare(Comparison::Equal | Comparison::NullSafeEqual), [a, b]) => {
            a.as_unchanged_column().zip(b.as_unchanged_column())
        }
        _ => None,
    }
}

fn require_sorted_on(
    keys: &[Field],
    orders: &[SortOrder],
    input: &PhysicalProperties,
) -> Result<()> {
    let is_in_place = |(place, field): (usize, &Field)| {
        input
            .ordering
            .get(place)
            .is_some_and(|(key, order)| key.is(field) && orders.get(place) == Some(order))
    };
    if !keys.iter().enumerate().all(is_in_place) {
        bail!(Internal, "a merge join's input is not sorted on its keys");
    }
    Ok(())
}

fn check_aggregate(
    aggregate: &Aggregate,
    required: RequiredInput,
    input: &PhysicalProperties,
) -> Result<PhysicalProperties> {
    if required == RequiredInput::Any {
        return Ok(PhysicalProperties::default());
    }
    let keys: Vec<_> = aggregate.keys.iter().map(|(_, key)| key.clone()).collect();
    let columns = plain_columns(&keys);
    if input.partitioning_within(&columns).is_none() {
        bail!(Internal, "an aggregate's input is not partitioned on its keys");
    }
    let mut delivered = renamed(input, &aggregate.keys);
    check_clustering(&keys, required, input)?;
    if required != RequiredInput::Sorted {
        return Ok(delivered.unordered());
    }
    match input.order_grouping(&columns) {
        Some(leading) if columns.len() == keys.len() => delivered.ordering.truncate(leading),
        _ => bail!(Internal, "an aggregate's input is not sorted on its keys"),
    }
    Ok(delivered)
}

fn check_clustering(
    keys: &[Expr],
    required: RequiredInput,
    input: &PhysicalProperties,
) -> Result<()> {
    match required {
        RequiredInput::Clustered(key) if leading_key(keys, input) != Some(key) => {
            bail!(Internal, "an input that is cut into pieces is not sorted on their key")
        }
        _ => Ok(()),
    }
}

fn check_window(
    window: &Window,
    required: RequiredInput,
    input: &PhysicalProperties,
) -> Result<PhysicalProperties> {
    if required == RequiredInput::Any {
        return Ok(PhysicalProperties::default());
    }
    let columns = plain_columns(&window.partition_by);
    if input.partitioning_within(&columns).is_none() {
        bail!(Internal, "a window's input is not partitioned on its keys");
    }
    check_clustering(&window.partition_by, required, input)?;
    let sorted = window_order(window, &columns, input);
    if required == RequiredInput::Sorted && sorted.is_none() {
        bail!(Internal, "a window's input is not sorted on its keys");
    }
    Ok(relied_on(input.clone(), required, sorted))
}
