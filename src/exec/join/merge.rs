//! The sort-merge join of one bucket with its partner: no hash table, no sort, and constant memory.
//!
//! The build side passes through a *window* of about one batch, which always ends at a change of
//! key. The probe rows up to the window's last key are merged with it, and then the window moves
//! on.
//!
//! ```text
//! build batches   [1 2 2 4 4] [4 5 7]
//! probe batches   [1 3 4] [4 6 7 9]
//!
//! window          probe rows merged with it
//! [1 2 2]         [1]          the 4s are held back, since the next batch has another
//! [4 4 4]         [3 4] [4]    one key, gathered from two batches
//! [5 7]           [6 7]
//! none            [9]          output only if the join preserves unmatched probe rows
//! ```
//!
//! Invariant: all build rows with one key are in one window. So a probe row meets all its matches
//! at once. A key whose rows are too many for that goes to [`blocks`].

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;

use super::blocks;
use super::build_table::{BuildTable, NO_ROW};
use super::matcher::Matcher;
use super::merge_ints::merge_ints;
use super::pairs::RowPairs;
use super::spec::JoinSpec;
use crate::base::error::Result;
use crate::base::search::partition_point;
use crate::exec::adapters::cursor_from;
use crate::exec::source::Cursor;
use crate::exec::store::RowStore;
use crate::types::sort_key::RowComparator;
use crate::types::{Batch, Column, ColumnData, SortOrder, equal_rows, set_positions};

/// Joins two cursors that are sorted by their keys, each key in its one of `orders`.
pub fn join(spec: &Arc<JoinSpec>, orders: &[SortOrder], probe: Cursor, build: Cursor) -> Cursor {
    let input = |rows: Cursor, keys: &[usize]| SortedInput {
        rows: rows.fuse(),
        unread: VecDeque::new(),
        keys: keys.to_vec(),
        orders: orders.to_vec(),
    };
    let mut merge = MergeJoin {
        probe: input(probe, &spec.probe.keys),
        build: input(build, &spec.build.keys),
        window: None,
        matcher: Matcher::new(spec),
        pending_output: None,
        spec: spec.clone(),
    };
    cursor_from(move || merge.next())
}

struct MergeJoin {
    spec: Arc<JoinSpec>,
    probe: SortedInput,
    build: SortedInput,
    window: Option<BuildWindow>,
    matcher: Matcher,
    /// Output that must be given before anything else is read: the last window's preserved rows, or
    /// the join of a key that outgrew memory.
    pending_output: Option<Cursor>,
}

/// The build rows that are in memory.
struct BuildWindow {
    build: Arc<BuildTable>,
    /// The key columns, flattened.
    keys: Vec<Column>,
    /// The last row's key, as columns of one row.
    last_key: Vec<Column>,
    /// No later probe row matches a build row before this one.
    position: usize,
}

impl MergeJoin {
    fn next(&mut self) -> Result<Option<Batch>> {
        loop {
            // Finish the work in hand before reading more.
            if let Some(output) = self.matcher.next()? {
                return Ok(Some(output));
            }
            if let Some(output) = self.pending_output.as_mut().and_then(Iterator::next) {
                return output.map(Some);
            }
            self.pending_output = None;
            self.spec.context.check_cancel()?;

            if let Some(window) = &mut self.window {
                if let Some(batch) = self.probe.take_through(&window.last_key)? {
                    let candidates = window.candidates(&self.spec, &self.probe.orders, &batch);
                    self.matcher.begin(batch, &window.build, candidates)?;
                } else {
                    // The probe side has passed this window, so its unmatched rows can never match.
                    self.pending_output = Some(window.build.preserved_rows(&self.spec));
                    self.window = None;
                }
                continue;
            }

            // Once the probe side has ended, build rows matter only if the join outputs them for
            // having a match or for having none.
            if !self.spec.build.is_preserved() && self.probe.peek()?.is_none() {
                return Ok(None);
            }
            match self.build.take()? {
                Some(batch) => self.move_window(batch)?,
                None => return self.next_unmatched_probe_rows(),
            }
        }
    }

    /// The output after the build side has ended, when no probe row that is left has a match.
    fn next_unmatched_probe_rows(&mut self) -> Result<Option<Batch>> {
        if !self.spec.probe.outputs_unmatched() {
            return Ok(None);
        }
        let Some(batch) = self.probe.take()? else { return Ok(None) };
        Ok(Some(self.spec.preserved_probe_rows(&batch, BooleanBuffer::new_unset(batch.rows))))
    }

    /// Makes the next window from the build rows that start with `batch`. If they are one key that
    /// outgrows memory, it makes no window, and leaves that key's join in `pending_output`.
    fn move_window(&mut self, mut batch: Batch) -> Result<()> {
        let last_key = self.build.key_at(&batch, batch.rows - 1);
        let next_batch = self.build.peek()?.cloned();
        let last_key_continues = next_batch
            .is_some_and(|next| self.build.count_leading(&next, &last_key, Ordering::is_le) > 0);
        if last_key_continues {
            // A key must not be split between windows, so its rows are put back.
            let complete_rows = self.build.count_leading(&batch, &last_key, Ordering::is_lt);
            self.build.unread.push_front(batch.slice(complete_rows, batch.rows - complete_rows));
            batch = batch.slice(0, complete_rows);
            if complete_rows == 0 {
                // The batch held only that key. The window is all its rows, however many they are.
                let key_rows = self.build.store_through(&last_key, &self.spec)?;
                if key_rows.has_spilled() {
                    return self.join_hot_key(&last_key, &key_rows);
                }
                let batches = key_rows.read().collect::<Result<Vec<_>>>()?;
                batch = Batch::concat(&self.spec.build.types, &batches);
            }
        }
        let keys: Vec<_> =
            self.build.keys.iter().map(|&key| batch.columns[key].flatten()).collect();
        let last_key = self.build.key_at(&batch, batch.rows - 1);
        let chains = chain_neighbours(&keys, batch.rows);
        let build = Arc::new(BuildTable::new(&self.spec, batch, chains)?);
        self.window = Some(BuildWindow { build, keys, last_key, position: 0 });
        Ok(())
    }

    /// Joins the probe rows up to `key` with that key's build rows, which did not fit in memory.
    fn join_hot_key(&mut self, key: &[Column], build: &Arc<RowStore>) -> Result<()> {
        let name = self.spec.describe_key(key, 0);
        let note = format!("hot key {name} outgrew memory, and was joined a block at a time");
        self.spec.context.note(note);
        let probe = self.probe.store_through(key, &self.spec)?;
        self.pending_output = Some(blocks::join(&self.spec, probe.read(), build.read())?);
        Ok(())
    }
}

/// Links each row to the next if that has the same key.
fn chain_neighbours(keys: &[Column], rows: usize) -> Option<Vec<u32>> {
    let shifted = |by| keys.iter().map(|key| key.slice(by, rows - 1)).collect::<Vec<_>>();
    let repeats = equal_rows(&shifted(0), &shifted(1), rows - 1);
    if !repeats.has_true() {
        return None;
    }
    let mut chains = vec![NO_ROW; rows];
    for row in set_positions(&repeats) {
        let next_row = row + 1;
        // A link is a row's number plus one, since zero is `NO_ROW`.
        chains[row as usize] = next_row + 1;
    }
    Some(chains)
}

impl BuildWindow {
    /// For each probe row that has any, the first build row with its key.
    fn candidates(&mut self, spec: &JoinSpec, orders: &[SortOrder], batch: &Batch) -> RowPairs {
        let keys: Vec<_> =
            spec.probe.keys.iter().map(|&key| batch.columns[key].flatten()).collect();
        let mut pairs = match (plain_ints(&keys), plain_ints(&self.keys)) {
            (Some(probe), Some(build)) => merge_ints(probe, build, orders[0], &mut self.position),
            _ => self.merge_rows(&keys, orders, batch.rows),
        };
        // In the sort order NULL equals NULL, but under `=` it does not.
        pairs.keep_matchable(spec.matchable(&keys));
        pairs
    }

    fn merge_rows(&mut self, keys: &[Column], orders: &[SortOrder], rows: usize) -> RowPairs {
        let comparator = RowComparator::new(keys, &self.keys, orders);
        let mut pairs = RowPairs::zeroed(rows);
        let mut row = 0;
        let mut count = 0;
        while row < rows && self.position < self.build.rows {
            let order = comparator.compare(row, self.position);
            // Every pair is written, and counts only if its keys are equal. After a match the build
            // row stays, since the next probe row may have the same key.
            pairs.probe[count] = row as u32;
            pairs.build[count] = self.position as u32;
            count += usize::from(order.is_eq());
            row += usize::from(order.is_le());
            self.position += usize::from(order.is_gt());
        }
        pairs.truncate(count);
        pairs
    }
}

/// The values, if the key is one integer column without NULLs.
fn plain_ints(keys: &[Column]) -> Option<&[i64]> {
    match keys {
        [key] if let (ColumnData::Int(values), None) = (key.data(), key.nulls()) => Some(values),
        _ => None,
    }
}

/// A sorted input that can be read up to a key.
struct SortedInput {
    rows: std::iter::Fuse<Cursor>,
    /// Batches that were peeked at or put back. They come before `rows`.
    unread: VecDeque<Batch>,
    keys: Vec<usize>,
    orders: Vec<SortOrder>,
}

impl SortedInput {
    fn peek(&mut self) -> Result<Option<&Batch>> {
        if self.unread.is_empty() {
            self.unread.extend(self.rows.next().transpose()?);
        }
        debug_assert!(self.unread.iter().all(|batch| batch.rows > 0), "no batch is empty");
        Ok(self.unread.front())
    }

    fn take(&mut self) -> Result<Option<Batch>> {
        self.peek()?;
        Ok(self.unread.pop_front())
    }

    /// The next batch, cut off after `key`. `None` if the very next row is after `key`.
    fn take_through(&mut self, key: &[Column]) -> Result<Option<Batch>> {
        let Some(batch) = self.take()? else { return Ok(None) };
        let rows = self.count_leading(&batch, key, Ordering::is_le);
        if rows < batch.rows {
            self.unread.push_front(batch.slice(rows, batch.rows - rows));
        }
        Ok((rows > 0).then(|| batch.slice(0, rows)))
    }

    /// Stores all the rows up to and including `key`, on disk if need be.
    fn store_through(&mut self, key: &[Column], spec: &JoinSpec) -> Result<Arc<RowStore>> {
        let mut store = RowStore::new(&spec.context);
        while let Some(batch) = self.take_through(key)? {
            spec.context.check_cancel()?;
            store.push(batch)?;
        }
        Ok(Arc::new(store))
    }

    fn key_at(&self, batch: &Batch, row: usize) -> Vec<Column> {
        self.keys.iter().map(|&key| batch.columns[key].slice(row, 1)).collect()
    }

    /// The number of leading rows for which `accepts` holds of their ordering against `key`.
    fn count_leading(&self, batch: &Batch, key: &[Column], accepts: fn(Ordering) -> bool) -> usize {
        let keys = batch.project(&self.keys).columns;
        let comparator = RowComparator::new(&keys, key, &self.orders);
        partition_point(batch.rows, |row| accepts(comparator.compare(row, 0)))
    }
}
