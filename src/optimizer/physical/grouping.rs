//! Aggregates and windows: both need each group's rows together, and both can use an arrangement that has them so.
//!
//! This is the correlation optimizer's job flow rule: rows that are partitioned on some of the keys already, by a
//! shuffle below or by a table's buckets, are not shuffled again.

use super::{Planned, Planner, renamed};
use crate::expr::{Expr, Field};
use crate::optimizer::estimate::Estimate;
use crate::plan::{Aggregate, Arranged, Arrangement, PhysicalOperator, Scheme, Window};

/// With fewer groups than this, a table per thread costs nothing, and a scan's row groups spread better than its buckets.
const FEW_GROUPS: f64 = 20_000.0;

/// With this many groups, of about one row each, a table per thread would only be emptied into a shuffle.
const MANY_GROUPS: f64 = 4_000_000.0;

impl Planner<'_> {
    pub(super) fn aggregate(
        &mut self,
        mut aggregate: Aggregate,
        mut input: Planned,
        output: Vec<Field>,
        estimate: Estimate,
    ) -> Planned {
        let keys: Vec<_> = aggregate.keys.iter().map(|(_, key)| key.clone()).collect();
        let columns = plain_columns(&keys);
        let sorted = input.plan.arrangement.order_grouping(&columns).filter(|_| columns.len() == keys.len());
        let is_large = estimate.rows > MANY_GROUPS && estimate.rows > input.estimate.rows / 2.0;
        let arranged = if keys.is_empty() {
            Arranged::No
        } else if let Some(arranged) = self.use_arrangement(&mut input, &columns, sorted, estimate.rows) {
            arranged
        } else if self.always_shuffles() || is_large {
            let shuffled_by;
            (input, shuffled_by) = self.shuffle_by(input, &keys);
            aggregate.keys.iter_mut().zip(shuffled_by).for_each(|((_, key), column)| *key = column);
            Arranged::Partitioned
        } else {
            Arranged::No
        };
        let mut arrangement = renamed(&input.plan.arrangement, &aggregate.keys);
        match arranged {
            Arranged::No => arrangement = Arrangement::default(),
            Arranged::Partitioned => arrangement.order.clear(),
            Arranged::Sorted => arrangement.order.truncate(sorted.unwrap_or(0)),
        }
        Planned::new(PhysicalOperator::Aggregate(aggregate, arranged), vec![input], output, estimate, arrangement)
    }

    pub(super) fn window(
        &mut self,
        mut window: Window,
        mut input: Planned,
        output: Vec<Field>,
        estimate: Estimate,
    ) -> Planned {
        let columns = plain_columns(&window.partition_by);
        let sorted = window_order(&window, &columns, &input.plan.arrangement);
        let arranged = if window.partition_by.is_empty() {
            Arranged::No
        } else if let Some(arranged) = self.use_arrangement(&mut input, &columns, sorted, estimate.rows) {
            arranged
        } else if self.always_shuffles() {
            (input, window.partition_by) = self.shuffle_by(input, &window.partition_by);
            Arranged::Partitioned
        } else {
            Arranged::No
        };
        let arrangement =
            if arranged == Arranged::No { Arrangement::default() } else { input.plan.arrangement.unordered() };
        Planned::new(PhysicalOperator::Window(window, arranged), vec![input], output, estimate, arrangement)
    }

    /// Takes up the input's arrangement, if it keeps groups together and is worth it. `sorted` is the number
    /// of its order keys that would let the operator stream.
    fn use_arrangement(
        &self,
        input: &mut Planned,
        keys: &[Field],
        sorted: Option<usize>,
        groups: f64,
    ) -> Option<Arranged> {
        let partitioning = input.plan.arrangement.partitioning_within(keys).filter(|_| self.correlates())?;
        let (parts, is_free) = (partitioning.parts, input.plan.is_partitioned_anyway());
        let few_rows = input.estimate.rows < FEW_GROUPS;
        let uses_every_thread = parts as usize >= self.settings.threads || few_rows;
        let is_worth_it = uses_every_thread && (groups >= FEW_GROUPS || few_rows || self.always_shuffles());
        (is_free || is_worth_it).then(|| {
            input.plan.demand(parts, sorted.unwrap_or(0));
            if sorted.is_some() { Arranged::Sorted } else { Arranged::Partitioned }
        })
    }

    /// The shuffled input, and the keys as expressions over it.
    fn shuffle_by(&self, input: Planned, keys: &[Expr]) -> (Planned, Vec<Expr>) {
        let (input, columns) = input.with_columns(keys.iter());
        let parts = self.parts_for(input.plan.estimated_bytes);
        let keys = columns.iter().zip(keys).map(|(column, key)| column.expr().cast(&key.data_type)).collect();
        (input.shuffle(&columns, Scheme::Shuffled, parts), keys)
    }
}

fn plain_columns(keys: &[Expr]) -> Vec<Field> {
    keys.iter().filter_map(Expr::as_unchanged_column).cloned().collect()
}

/// The number of order keys that put the rows in the window's order, if any do.
fn window_order(window: &Window, partition_by: &[Field], arrangement: &Arrangement) -> Option<usize> {
    let leading =
        arrangement.order_grouping(partition_by).filter(|_| partition_by.len() == window.partition_by.len())?;
    let following = arrangement.order.get(leading..leading + window.order_by.len())?;
    let agree = following.iter().zip(&window.order_by).all(|((stored, order), wanted)| {
        wanted.expr.as_unchanged_column().is_some_and(|column| stored.is(column)) && *order == wanted.order
    });
    agree.then_some(leading + window.order_by.len())
}
