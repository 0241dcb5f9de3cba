//! Aggregates that keep one of the group's rows: `any_value`, `min_by` and `max_by`, and `min` and
//! `max` of text and nested values.
//!
//! Chosen values are appended to one column, and each group holds the position of its own.
//!
//! ```text
//! max(s), after the rows (group 0, 'b'), (group 1, 'a'), (group 0, 'x'):
//!
//! values      ['b', 'a', 'x']     'b' has been beaten, and stays until the next compaction
//! positions   [2, 1]
//! ```

use crate::expr::Expr;
use std::cmp::Ordering;
use std::ops::Range;

use arrow_buffer::BooleanBuffer;

use super::groups::{capacity_bytes, grow, link};
use super::{Accumulator, AggregateCall, Groups};
use crate::base::error::Result;
use crate::types::sort_key::{self, text_prefix};
use crate::types::{BATCH_ROWS, Column, ColumnBuilder, DataType, TextsBuilder};

/// The position of a group that has chosen nothing.
const NO_POSITION: u32 = u32::MAX;

fn has_position(positions: &[u32]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(positions.len(), |at| positions[at] != NO_POSITION)
}

/// A column that is appended to, and then read.
pub(super) struct ValueStore {
    pub data_type: DataType,
    builder: ColumnBuilder,
    /// The column once it has been read, and its size.
    finished: Option<(Column, usize)>,
}

impl ValueStore {
    pub fn new(data_type: &DataType) -> Self {
        Self {
            data_type: data_type.clone(),
            builder: ColumnBuilder::new(data_type),
            finished: None,
        }
    }

    /// For appending. If the column has been read, it is first copied back into the builder.
    pub fn builder(&mut self) -> &mut ColumnBuilder {
        if let Some((column, _)) = self.finished.take() {
            self.builder.append(&column);
        }
        &mut self.builder
    }

    pub fn column(&mut self) -> &Column {
        let (column, _) = self.finished.get_or_insert_with(|| {
            let bytes = self.builder.memory_bytes();
            let builder = std::mem::replace(&mut self.builder, ColumnBuilder::new(&self.data_type));
            (builder.finish(), bytes)
        });
        column
    }

    /// The values at `positions`, with NULL for [`NO_POSITION`].
    fn read(&mut self, positions: &[u32]) -> Column {
        if self.column().len() == 0 {
            return Column::all_null(&self.data_type, positions.len());
        }
        let chosen = has_position(positions);
        let rows: Vec<_> = positions
            .iter()
            .map(|&position| if position == NO_POSITION { 0 } else { position })
            .collect();
        self.column().gather(&rows).with_more_nulls(Some(&chosen.into()))
    }

    pub fn memory_bytes(&self) -> usize {
        self.builder.memory_bytes() + self.finished.as_ref().map_or(0, |(_, bytes)| *bytes)
    }
}

/// The first value that is not NULL.
pub struct AnyValue {
    positions: Vec<u32>,
    values: ValueStore,
}

impl AnyValue {
    pub fn new(call: &AggregateCall) -> Self {
        Self { positions: Vec::new(), values: ValueStore::new(&call.data_type) }
    }
}

impl Accumulator for AnyValue {
    fn grow(&mut self, groups: usize) {
        grow(&mut self.positions, groups, NO_POSITION);
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        let positions = &mut self.positions[..];
        let values = self.values.builder();
        // Each group appends one value, so this means that all have theirs.
        if values.len() == positions.len() {
            return Ok(());
        }
        let first = values.len();
        let mut rows = vec![0; groups.rows()];
        let mut count = 0;
        // The loop has no branch, since whether a row is its group's first is hard to predict.
        // Every row is written to `rows`, but `count` moves past it only if it is a first. And
        // `min` keeps an earlier position, since new ones only grow.
        groups.for_each(args[0].nulls(), |group, row| {
            let is_first = positions[group] == NO_POSITION;
            positions[group] = positions[group].min((first + count) as u32);
            rows[count] = row as u32;
            count += usize::from(is_first);
        });
        values.append_rows(&args[0], &rows[..count]);
        Ok(())
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        self.update(groups, states)
    }

    fn link(&mut self, links: &[(u32, u32)]) -> bool {
        link(&mut self.positions, links, u32::min);
        true
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![self.values.data_type.clone()]
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        Ok(vec![self.finish(groups)?])
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        Ok(self.values.read(&self.positions[groups]))
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.positions) + self.values.memory_bytes()
    }
}

/// The last value that is not NULL: the one whose number, in the order of arrival, is greatest.
pub struct LastKnown {
    latest: Extreme,
    arrived: i64,
    data_type: DataType,
}

impl LastKnown {
    pub fn new(call: &AggregateCall) -> Self {
        let args = vec![call.args[0].clone(), Expr::null(DataType::BigInt)];
        let latest = Extreme::new(&AggregateCall { args, ..call.clone() }, Ordering::Greater);
        Self { latest, arrived: 0, data_type: call.data_type.clone() }
    }
}

impl Accumulator for LastKnown {
    fn grow(&mut self, groups: usize) {
        self.latest.grow(groups);
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        let first = self.arrived;
        self.arrived += groups.rows() as i64;
        let numbers = Column::from((first..self.arrived).collect::<Vec<_>>());
        self.latest.update(groups, &[args[0].clone(), numbers.with_more_nulls(args[0].nulls())])
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        self.update(groups, states)
    }

    fn link(&mut self, _: &[(u32, u32)]) -> bool {
        false
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![self.data_type.clone()]
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        Ok(vec![self.finish(groups)?])
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        self.latest.finish(groups)
    }

    fn memory_bytes(&self) -> usize {
        self.latest.memory_bytes()
    }
}

/// The first argument, from the row in which the last argument is least or greatest.
pub struct Extreme {
    /// How a better key compares with a worse.
    better: Ordering,
    positions: Vec<u32>,
    /// For each position, the key as bytes that order as it does.
    keys: TextsBuilder,
    key_is_text: bool,
    /// For each position, the result; `None` if that is the key itself.
    values: Option<ValueStore>,
    /// The size at which values that have since been beaten are next cleared out.
    compact_at_bytes: usize,
}

impl Extreme {
    const MIN_COMPACTED_BYTES: usize = 64 * BATCH_ROWS;

    pub fn new(call: &AggregateCall, better: Ordering) -> Self {
        let key_is_text = call.args.last().is_some_and(|key| key.data_type.is_text());
        Self {
            better,
            positions: Vec::new(),
            keys: TextsBuilder::default(),
            key_is_text,
            values: (call.args.len() > 1 || !key_is_text).then(|| ValueStore::new(&call.data_type)),
            compact_at_bytes: Self::MIN_COMPACTED_BYTES,
        }
    }

    /// Keeps each row whose key beats its group's best so far. `keys` are bytes that order as the
    /// keys do.
    fn offer(&mut self, groups: Groups, values: &Column, keys: &Column) {
        let texts = keys.texts();
        let mut rows = Vec::new();
        let views = texts.views();
        groups.for_each(keys.nulls(), |group, row| {
            let best = self.positions[group] as usize;
            let compare = || {
                let by_prefix = text_prefix(views[row]).cmp(&text_prefix(self.keys.view(best)));
                by_prefix.then_with(|| texts.get(row).cmp(self.keys.get(best)))
            };
            if best == NO_POSITION as usize || compare() == self.better {
                self.positions[group] = self.keys.len() as u32;
                self.keys.push_view(views[row], || texts.get(row));
                rows.push(row as u32);
            }
        });
        if let Some(store) = &mut self.values {
            store.builder().append_rows(values, &rows);
        }
        let is_mostly_beaten = self.keys.len() > 2 * self.positions.len();
        if is_mostly_beaten && self.memory_bytes() > self.compact_at_bytes {
            self.compact();
        }
    }

    /// Drops the keys and values that have been beaten.
    fn compact(&mut self) {
        let old_keys = std::mem::take(&mut self.keys);
        let mut live = Vec::new();
        for position in self.positions.iter_mut().filter(|position| **position != NO_POSITION) {
            self.keys.push(old_keys.get(*position as usize));
            live.push(*position);
            *position = live.len() as u32 - 1;
        }
        if let Some(store) = &mut self.values {
            let mut old = std::mem::replace(store, ValueStore::new(&store.data_type));
            store.builder().append_rows(old.column(), &live);
        }
        self.compact_at_bytes = Self::MIN_COMPACTED_BYTES.max(2 * self.memory_bytes());
    }

    fn read_keys(&self, groups: Range<usize>) -> Column {
        let positions = &self.positions[groups];
        let mut keys = TextsBuilder::default();
        for &at in positions {
            keys.push(if at == NO_POSITION { &[] } else { self.keys.get(at as usize) });
        }
        let chosen = has_position(positions);
        Column::from(keys.finish()).with_nulls(Some(chosen.into()))
    }
}

impl Accumulator for Extreme {
    fn grow(&mut self, groups: usize) {
        grow(&mut self.positions, groups, NO_POSITION);
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        let key = &args[args.len() - 1];
        if self.key_is_text {
            self.offer(groups, &args[0], key);
        } else {
            let encoded = Column::from(sort_key::encode(key)).with_more_nulls(key.nulls());
            self.offer(groups, &args[0], &encoded);
        }
        Ok(())
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        self.offer(groups, &states[0], &states[states.len() - 1]);
        Ok(())
    }

    fn link(&mut self, links: &[(u32, u32)]) -> bool {
        link(&mut self.positions, links, |a, b| {
            // A tie goes to the earlier value. `NO_POSITION` is the greatest, so it comes second.
            let first = a.min(b);
            let second = a.max(b);
            let beats =
                || self.keys.get(second as usize).cmp(self.keys.get(first as usize)) == self.better;
            if second != NO_POSITION && beats() { second } else { first }
        });
        true
    }

    fn state_types(&self) -> Vec<DataType> {
        self.values.iter().map(|store| store.data_type.clone()).chain([DataType::Binary]).collect()
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        let values = self.values.as_mut().map(|store| store.read(&self.positions[groups.clone()]));
        Ok(values.into_iter().chain([self.read_keys(groups)]).collect())
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        Ok(match &mut self.values {
            Some(store) => store.read(&self.positions[groups]),
            None => self.read_keys(groups),
        })
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.positions)
            + self.keys.memory_bytes()
            + self.values.as_ref().map_or(0, ValueStore::memory_bytes)
    }
}
