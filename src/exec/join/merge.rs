//! The sort-merge bucket join of one bucket with its partner: no hash table, no sort, and flat memory.
//!
//! The build side passes through a window that always ends at a change of key. The probe rows up to the
//! window's last key are merged with it, and then the window moves on.
//!
//! Invariant: all build rows with one key are in one window. A key too large for that goes to [`blocks`].

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;

use super::blocks;
use super::build_table::{BuildTable, NO_ROW};
use super::index::keep_matchable;
use super::matcher::Matcher;
use super::spec::{JoinSpec, Pairs};
use crate::base::error::Result;
use crate::exec::adapters::cursor_from;
use crate::exec::source::Cursor;
use crate::exec::store::{Block, RowStore};
use crate::plan::PreservedRows;
use crate::types::sort_key::RowComparator;
use crate::types::{Batch, Column, Data, SortOrder, equal_rows, set_positions};

/// One side of a merge is sparse if the other has this many times its rows.
const SPARSE: usize = 16;

pub fn join(spec: &Arc<JoinSpec>, orders: &[SortOrder], probe: Cursor, build: Cursor) -> Cursor {
    let input = |rows: Cursor, keys: &[usize]| Sorted {
        rows: rows.fuse(),
        ahead: VecDeque::new(),
        keys: keys.to_vec(),
        orders: orders.to_vec(),
    };
    let mut merge = Merge {
        probe: input(probe, &spec.probe.keys),
        build: input(build, &spec.build.keys),
        window: None,
        matcher: Matcher::new(spec),
        pending_output: None,
        spec: spec.clone(),
    };
    cursor_from(move || merge.next())
}

struct Merge {
    spec: Arc<JoinSpec>,
    probe: Sorted,
    build: Sorted,
    window: Option<Window>,
    matcher: Matcher,
    /// Output that comes before anything else is read.
    pending_output: Option<Cursor>,
}

struct Window {
    build: Arc<BuildTable>,
    keys: Vec<Column>,
    last_key: Vec<Column>,
    /// No later probe row matches a build row before this one.
    passed: usize,
}

impl Merge {
    fn next(&mut self) -> Result<Option<Batch>> {
        loop {
            if let Some(output) = self.matcher.next()? {
                return Ok(Some(output));
            }
            if let Some(output) = self.pending_output.as_mut().and_then(Iterator::next) {
                return output.map(Some);
            }
            self.pending_output = None;
            self.spec.context.check_cancel()?;
            if let Some(window) = &mut self.window {
                match self.probe.take_through(&window.last_key)? {
                    Some(batch) => {
                        let candidates = window.candidates(&self.spec, &self.probe.orders, &batch);
                        self.matcher.begin(batch, &window.build, candidates);
                    }
                    None => {
                        self.pending_output = Some(
                            window
                                .build
                                .preserved_rows(&self.spec, 0..window.build.rows_to_check()),
                        );
                        self.window = None;
                    }
                }
            } else if self.spec.build.preserved == PreservedRows::None
                && self.probe.peek()?.is_none()
            {
                return Ok(None);
            } else if let Some(batch) = self.build.take()? {
                self.move_window(batch)?;
            } else {
                let unmatched = if self.spec.preserves_unmatched_probe_rows() {
                    self.probe.take()?
                } else {
                    None
                };
                return Ok(unmatched.map(|rest| {
                    self.spec.preserved_probe_rows(&rest, BooleanBuffer::new_unset(rest.rows))
                }));
            }
        }
    }

    /// Makes the next window from the build rows that start with `batch`.
    fn move_window(&mut self, mut batch: Batch) -> Result<()> {
        let last_key = self.build.key_at(&batch, batch.rows - 1);
        let following = self.build.peek()?.cloned();
        if following
            .is_some_and(|next| self.build.count_before(&next, &last_key, Ordering::is_le) > 0)
        {
            let whole_keys = self.build.count_before(&batch, &last_key, Ordering::is_lt);
            self.build.ahead.push_front(batch.slice(whole_keys, batch.rows - whole_keys));
            batch = batch.slice(0, whole_keys);
            if whole_keys == 0 {
                let group = self.build.store_through(&last_key, &self.spec)?;
                if group.blocks.iter().any(|block| matches!(block, Block::Spilled(_))) {
                    let key = self.spec.describe_key(&last_key, 0);
                    self.spec.context.note(format!(
                        "hot key {key} outgrew memory, and was joined a block at a time"
                    ));
                    let probe = self.probe.store_through(&last_key, &self.spec)?;
                    self.pending_output =
                        Some(blocks::join(&self.spec, probe.read(), group.read())?);
                    return Ok(());
                }
                batch = Batch::concat(
                    &self.spec.build.types,
                    &group.read().collect::<Result<Vec<_>>>()?,
                );
            }
        }
        let keys: Vec<_> =
            self.build.keys.iter().map(|&key| batch.columns[key].flatten()).collect();
        let (last_key, chains) =
            (self.build.key_at(&batch, batch.rows - 1), chain_neighbours(&keys, batch.rows));
        self.window = Some(Window {
            build: Arc::new(BuildTable::new(&self.spec, batch, chains)),
            keys,
            last_key,
            passed: 0,
        });
        Ok(())
    }
}

/// Links each row to the next if that has the same key.
fn chain_neighbours(keys: &[Column], rows: usize) -> Option<Vec<u32>> {
    let shifted = |by| keys.iter().map(|key| key.slice(by, rows - 1)).collect::<Vec<_>>();
    let repeats = equal_rows(&shifted(0), &shifted(1), rows - 1);
    repeats.has_true().then(|| {
        let mut chains = vec![NO_ROW; rows];
        set_positions(&repeats).into_iter().for_each(|row| chains[row as usize] = row + 2);
        chains
    })
}

impl Window {
    /// For each probe row that has any, the first build row with its key.
    fn candidates(&mut self, spec: &JoinSpec, orders: &[SortOrder], batch: &Batch) -> Pairs {
        let keys: Vec<_> =
            spec.probe.keys.iter().map(|&key| batch.columns[key].flatten()).collect();
        let mut pairs = Pairs { probe: vec![0; batch.rows], build: vec![0; batch.rows] };
        let count = match (plain_ints(&keys), plain_ints(&self.keys)) {
            (Some(probe), Some(build)) => {
                merge_ints(probe, build, orders[0], &mut self.passed, &mut pairs)
            }
            _ => {
                let comparator = RowComparator::new(&keys, &self.keys, orders);
                let (mut row, mut count) = (0, 0);
                while row < batch.rows && self.passed < self.build.rows {
                    let order = comparator.compare(row, self.passed);
                    (pairs.probe[count], pairs.build[count]) = (row as u32, self.passed as u32);
                    count += usize::from(order.is_eq());
                    row += usize::from(order.is_le());
                    self.passed += usize::from(order.is_gt());
                }
                count
            }
        };
        pairs.probe.truncate(count);
        pairs.build.truncate(count);
        keep_matchable(&mut pairs, spec.matchable(&keys));
        pairs
    }
}

fn plain_ints(keys: &[Column]) -> Option<&[i64]> {
    match keys {
        [key] if let (Data::Int(values), None) = (key.data(), key.nulls()) => Some(values),
        _ => None,
    }
}

/// The merge of integer keys, with no branch on how they compare. It returns the number of pairs.
fn merge_ints(
    probe: &[i64],
    build: &[i64],
    order: SortOrder,
    passed: &mut usize,
    pairs: &mut Pairs,
) -> usize {
    // Inverting every bit reverses the order.
    let flip = if order.descending { -1 } else { 0 };
    let (mut row, mut at, mut count) = (0, *passed, 0);
    // Where one side is far sparser, searching the other for each of its keys beats walking through it.
    let (skips_probe, skips_build) =
        (probe.len() > SPARSE * (build.len() - at), build.len() - at > SPARSE * probe.len());
    while row < probe.len() && at < build.len() {
        if skips_probe && probe[row] ^ flip < build[at] ^ flip {
            row += probe[row..].partition_point(|key| key ^ flip < build[at] ^ flip);
            continue;
        } else if skips_build && build[at] ^ flip < probe[row] ^ flip {
            at += build[at..].partition_point(|key| key ^ flip < probe[row] ^ flip);
            continue;
        }
        let (key, build_key) = (probe[row] ^ flip, build[at] ^ flip);
        let next_key = probe[(row + 1).min(probe.len() - 1)] ^ flip;
        (pairs.probe[count], pairs.build[count]) = (row as u32, at as u32);
        count += usize::from(key == build_key);
        // A build key is passed as soon as no probe row can have it, so a run of matches takes one step each.
        at += usize::from((build_key <= key) & (build_key < next_key));
        row += usize::from(key <= build_key);
    }
    *passed = at;
    count
}

/// A sorted input that can be read up to a key.
struct Sorted {
    rows: std::iter::Fuse<Cursor>,
    ahead: VecDeque<Batch>,
    keys: Vec<usize>,
    orders: Vec<SortOrder>,
}

impl Sorted {
    fn peek(&mut self) -> Result<Option<&Batch>> {
        if self.ahead.is_empty() {
            self.ahead.extend(self.rows.next().transpose()?);
        }
        Ok(self.ahead.front())
    }

    fn take(&mut self) -> Result<Option<Batch>> {
        self.peek()?;
        Ok(self.ahead.pop_front())
    }

    /// The next rows, unless the very next is after `key`.
    fn take_through(&mut self, key: &[Column]) -> Result<Option<Batch>> {
        let Some(batch) = self.take()? else { return Ok(None) };
        let rows = self.count_before(&batch, key, Ordering::is_le);
        if rows < batch.rows {
            self.ahead.push_front(batch.slice(rows, batch.rows - rows));
        }
        Ok((rows > 0).then(|| batch.slice(0, rows)))
    }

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

    /// The number of leading rows whose order against `key` passes `is_before`.
    fn count_before(
        &self,
        batch: &Batch,
        key: &[Column],
        is_before: fn(Ordering) -> bool,
    ) -> usize {
        let keys = batch.project(&self.keys).columns;
        let comparator = RowComparator::new(&keys, key, &self.orders);
        let (mut low, mut high) = (0, batch.rows);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if is_before(comparator.compare(middle, 0)) {
                (middle + 1, high)
            } else {
                (low, middle)
            };
        }
        low
    }
}
