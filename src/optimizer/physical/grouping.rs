//! Aggregates and windows: both need each group's rows together, and both can use an input that has
//! them so.
//!
//! This is the correlation optimizer's job flow rule: rows that are partitioned on some of the keys
//! already, by a shuffle below or by a table's buckets, are not shuffled again.

use super::planned::{Planned, renamed};
use super::planner::Planner;
use crate::expr::{Expr, Field};
use crate::optimizer::estimate::Estimate;
use crate::plan::{Aggregate, PhysicalOperator, PhysicalProperties, RequiredInput, Scheme, Window};

/// With fewer groups than this, a table per thread costs nothing, and a scan's row groups spread
/// better than its buckets.
const FEW_GROUPS: f64 = 20_000.0;

/// With this many groups, of about one row each, a table per thread would only be emptied into a
/// shuffle.
const MANY_GROUPS: f64 = 4_000_000.0;

impl Planner<'_> {
    /// Uses the input's partitioning if that suits, shuffles if there are very many groups, and
    /// otherwise asks nothing of the input.
    pub(super) fn aggregate(
        &mut self,
        mut aggregate: Aggregate,
        mut input: Planned,
        output: Vec<Field>,
        estimate: Estimate,
    ) -> Planned {
        let keys: Vec<_> = aggregate.keys.iter().map(|(_, key)| key.clone()).collect();
        let columns = plain_columns(&keys);
        let sorted =
            input.plan.properties.order_grouping(&columns).filter(|_| columns.len() == keys.len());
        // Only a stored column's count of values is trusted: the tables cope with any number, and a
        // needless shuffle is costly.
        let reads_files = || {
            input.plan.nodes().any(|node| matches!(node.operator, PhysicalOperator::FileScan(_)))
        };
        let is_nearly_unique = |column: &Field| {
            input.estimate.bounds(column.id).is_some()
                && input.estimate.distinct(column.id) > MANY_GROUPS.max(input.estimate.rows / 2.0)
        };
        let is_large =
            estimate.rows > MANY_GROUPS && columns.iter().any(is_nearly_unique) && !reads_files();
        let required = if keys.is_empty() {
            RequiredInput::Any
        } else if let Some(required) = self.use_properties(&mut input, &keys, sorted, estimate.rows)
        {
            required
        } else if self.always_shuffles() || is_large {
            let shuffled_by;
            (input, shuffled_by) = self.shuffle_by(input, &keys);
            for ((_, key), column) in aggregate.keys.iter_mut().zip(shuffled_by) {
                *key = column;
            }
            RequiredInput::Partitioned
        } else {
            RequiredInput::Any
        };
        let properties =
            relied_on(renamed(&input.plan.properties, &aggregate.keys), required, sorted);
        Planned::new(
            PhysicalOperator::Aggregate(aggregate, required),
            vec![input],
            output,
            estimate,
            properties,
        )
    }

    pub(super) fn window(
        &mut self,
        mut window: Window,
        mut input: Planned,
        output: Vec<Field>,
        estimate: Estimate,
    ) -> Planned {
        let columns = plain_columns(&window.partition_by);
        let sorted = window_order(&window, &columns, &input.plan.properties);
        let required = if window.partition_by.is_empty() {
            RequiredInput::Any
        } else if let Some(required) =
            self.use_properties(&mut input, &window.partition_by, sorted, estimate.rows)
        {
            required
        } else if self.always_shuffles() {
            (input, window.partition_by) = self.shuffle_by(input, &window.partition_by);
            RequiredInput::Partitioned
        } else {
            RequiredInput::Any
        };
        let properties = relied_on(input.plan.properties.clone(), required, sorted);
        Planned::new(
            PhysicalOperator::Window(window, required),
            vec![input],
            output,
            estimate,
            properties,
        )
    }

    /// Takes up the input's properties, if they keep groups together and are worth it. `sorted` is
    /// the number of its order keys that would let the operator stream.
    fn use_properties(
        &self,
        input: &mut Planned,
        keys: &[Expr],
        sorted: Option<usize>,
        groups: f64,
    ) -> Option<RequiredInput> {
        let partitioning = input
            .plan
            .properties
            .partitioning_within(&plain_columns(keys))
            .filter(|_| self.reuses_partitioning())?;
        let parts = partitioning.parts;
        let is_free = input.plan.is_partitioned_anyway();
        let few_rows = input.estimate.rows < FEW_GROUPS;
        let uses_every_thread = parts as usize >= self.settings.threads || few_rows;
        let is_worth_it =
            uses_every_thread && (groups >= FEW_GROUPS || few_rows || self.always_shuffles());
        if !is_free && !is_worth_it {
            return None;
        }
        // Pieces are small only if the key has many values.
        let has_many_values = |&key: &usize| input.estimate.groups([&keys[key]]) >= FEW_GROUPS;
        let (required, order) =
            match (sorted, leading_key(keys, &input.plan.properties).filter(has_many_values)) {
                (Some(order), _) => (RequiredInput::Sorted, order),
                (None, Some(key)) => (RequiredInput::Clustered(key), 1),
                (None, None) => (RequiredInput::Partitioned, 0),
            };
        input.plan.demand(parts, order);
        Some(required)
    }

    /// The shuffled input, and the keys as expressions over it.
    fn shuffle_by(&self, input: Planned, keys: &[Expr]) -> (Planned, Vec<Expr>) {
        let (input, columns) = input.with_columns(keys.iter());
        let parts = self.parts_for(input.plan.estimated_bytes);
        let keys = columns
            .iter()
            .zip(keys)
            .map(|(column, key)| column.expr().cast(&key.data_type))
            .collect();
        (input.shuffle(&columns, Scheme::Shuffled, parts), keys)
    }
}

/// The output keeps only those properties of the input that the operator relies on. `sorted` is the
/// number of order keys that it needs in order to stream.
pub fn relied_on(
    mut properties: PhysicalProperties,
    required: RequiredInput,
    sorted: Option<usize>,
) -> PhysicalProperties {
    match required {
        RequiredInput::Any => properties = PhysicalProperties::default(),
        RequiredInput::Partitioned | RequiredInput::Clustered(_) => properties.ordering.clear(),
        RequiredInput::Sorted => properties.ordering.truncate(sorted.unwrap_or(0)),
    }
    properties
}

/// The place of the key that the rows are sorted by first.
pub fn leading_key(keys: &[Expr], properties: &PhysicalProperties) -> Option<usize> {
    let (first, _) = properties.ordering.first()?;
    keys.iter().position(|key| key.as_unchanged_column().is_some_and(|column| first.is(column)))
}

/// Those of the keys that are columns, perhaps under a cast that changes no value.
pub fn plain_columns(keys: &[Expr]) -> Vec<Field> {
    keys.iter().filter_map(Expr::as_unchanged_column).cloned().collect()
}

/// The number of order keys that put the rows in the window's order, if any do.
pub fn window_order(
    window: &Window,
    partition_by: &[Field],
    properties: &PhysicalProperties,
) -> Option<usize> {
    let leading = properties
        .order_grouping(partition_by)
        .filter(|_| partition_by.len() == window.partition_by.len())?;
    let following = properties.ordering.get(leading..leading + window.order_by.len())?;
    let agree = following.iter().zip(&window.order_by).all(|((stored, order), wanted)| {
        wanted.expr.as_unchanged_column().is_some_and(|column| stored.is(column))
            && *order == wanted.order
    });
    agree.then_some(leading + window.order_by.len())
}
