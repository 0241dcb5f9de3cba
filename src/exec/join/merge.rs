//! The sort-merge bucket join of one bucket with its partner: no hash table, no sort, and flat memory.
//!
//! The built input passes through a window that always ends at a change of key. The streamed rows up to the
//! window's last key are merged with it, and then the window moves on.
//!
//! Invariant: all built rows with one key are in one window. A key too large for that goes to [`blocks`].

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;

use super::blocks;
use super::built::{Built, NO_ROW};
use super::index::keep_matchable;
use super::matcher::Matcher;
use super::shape::{Pairs, Shape};
use crate::error::Result;
use crate::exec::source::{Cursor, cursor_from};
use crate::exec::store::{Block, RowStore};
use crate::plan::Kept;
use crate::types::sort_key::RowComparator;
use crate::types::{Batch, Column, Data, SortOrder, equal_rows, set_positions};

/// One side of a merge is sparse if the other has this many times its rows.
const SPARSE: usize = 16;

pub fn join(shape: &Arc<Shape>, orders: &[SortOrder], streamed: Cursor, built: Cursor) -> Cursor {
    let input = |rows: Cursor, keys: &[usize]| Sorted {
        rows: rows.fuse(),
        ahead: VecDeque::new(),
        keys: keys.to_vec(),
        orders: orders.to_vec(),
    };
    let mut merge = Merge {
        streamed: input(streamed, &shape.streamed.keys),
        built: input(built, &shape.built.keys),
        window: None,
        matcher: Matcher::new(shape),
        owed: None,
        shape: shape.clone(),
    };
    cursor_from(move || merge.next())
}

struct Merge {
    shape: Arc<Shape>,
    streamed: Sorted,
    built: Sorted,
    window: Option<Window>,
    matcher: Matcher,
    /// Output that comes before anything else is read.
    owed: Option<Cursor>,
}

struct Window {
    built: Arc<Built>,
    keys: Vec<Column>,
    last_key: Vec<Column>,
    /// No later streamed row matches a built row before this one.
    passed: usize,
}

impl Merge {
    fn next(&mut self) -> Result<Option<Batch>> {
        loop {
            if let Some(output) = self.matcher.next()? {
                return Ok(Some(output));
            }
            if let Some(output) = self.owed.as_mut().and_then(Iterator::next) {
                return output.map(Some);
            }
            self.owed = None;
            self.shape.context.check_cancel()?;
            if let Some(window) = &mut self.window {
                match self.streamed.take_through(&window.last_key)? {
                    Some(batch) => {
                        let candidates = window.candidates(&self.shape, &self.streamed.orders, &batch);
                        self.matcher.begin(batch, &window.built, candidates);
                    }
                    None => {
                        self.owed = Some(window.built.kept(&self.shape, 0..window.built.rows_to_review()));
                        self.window = None;
                    }
                }
            } else if self.shape.built.kept == Kept::None && self.streamed.peek()?.is_none() {
                return Ok(None);
            } else if let Some(batch) = self.built.take()? {
                self.move_window(batch)?;
            } else {
                let unmatched = if self.shape.keeps_unmatched_streamed() { self.streamed.take()? } else { None };
                return Ok(unmatched.map(|rest| self.shape.kept_streamed(&rest, BooleanBuffer::new_unset(rest.rows))));
            }
        }
    }

    /// Makes the next window from the built rows that start with `batch`.
    fn move_window(&mut self, mut batch: Batch) -> Result<()> {
        let last_key = self.built.key_at(&batch, batch.rows - 1);
        let following = self.built.peek()?.cloned();
        if following.is_some_and(|next| self.built.count_before(&next, &last_key, Ordering::is_le) > 0) {
            let whole_keys = self.built.count_before(&batch, &last_key, Ordering::is_lt);
            self.built.ahead.push_front(batch.slice(whole_keys, batch.rows - whole_keys));
            batch = batch.slice(0, whole_keys);
            if whole_keys == 0 {
                let group = self.built.store_through(&last_key, &self.shape)?;
                if group.blocks.iter().any(|block| matches!(block, Block::Spilled(_))) {
                    let key = self.shape.describe_key(&last_key, 0);
                    self.shape.context.note(format!("hot key {key} outgrew memory, and was joined a block at a time"));
                    let streamed = self.streamed.store_through(&last_key, &self.shape)?;
                    self.owed = Some(blocks::join(&self.shape, streamed.read(), group.read())?);
                    return Ok(());
                }
                batch = Batch::concat(&self.shape.built.types, &group.read().collect::<Result<Vec<_>>>()?);
            }
        }
        let keys: Vec<_> = self.built.keys.iter().map(|&key| batch.columns[key].flatten()).collect();
        let (last_key, chains) = (self.built.key_at(&batch, batch.rows - 1), chain_neighbours(&keys, batch.rows));
        self.window =
            Some(Window { built: Arc::new(Built::new(&self.shape, batch, chains)), keys, last_key, passed: 0 });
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
    /// For each streamed row that has any, the first built row with its key.
    fn candidates(&mut self, shape: &Shape, orders: &[SortOrder], batch: &Batch) -> Pairs {
        let keys: Vec<_> = shape.streamed.keys.iter().map(|&key| batch.columns[key].flatten()).collect();
        let mut pairs = Pairs { streamed: vec![0; batch.rows], built: vec![0; batch.rows] };
        let count = match (plain_ints(&keys), plain_ints(&self.keys)) {
            (Some(streamed), Some(built)) => merge_ints(streamed, built, orders[0], &mut self.passed, &mut pairs),
            _ => {
                let comparator = RowComparator::new(&keys, &self.keys, orders);
                let (mut row, mut count) = (0, 0);
                while row < batch.rows && self.passed < self.built.rows {
                    let order = comparator.compare(row, self.passed);
                    (pairs.streamed[count], pairs.built[count]) = (row as u32, self.passed as u32);
                    count += usize::from(order.is_eq());
                    row += usize::from(order.is_le());
                    self.passed += usize::from(order.is_gt());
                }
                count
            }
        };
        pairs.streamed.truncate(count);
        pairs.built.truncate(count);
        keep_matchable(&mut pairs, shape.matchable(&keys));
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
fn merge_ints(streamed: &[i64], built: &[i64], order: SortOrder, passed: &mut usize, pairs: &mut Pairs) -> usize {
    // Inverting every bit reverses the order.
    let flip = if order.descending { -1 } else { 0 };
    let (mut row, mut at, mut count) = (0, *passed, 0);
    // Where one side is far sparser, searching the other for each of its keys beats walking through it.
    let (skips_streamed, skips_built) =
        (streamed.len() > SPARSE * (built.len() - at), built.len() - at > SPARSE * streamed.len());
    while row < streamed.len() && at < built.len() {
        if skips_streamed && streamed[row] ^ flip < built[at] ^ flip {
            row += streamed[row..].partition_point(|key| key ^ flip < built[at] ^ flip);
            continue;
        } else if skips_built && built[at] ^ flip < streamed[row] ^ flip {
            at += built[at..].partition_point(|key| key ^ flip < streamed[row] ^ flip);
            continue;
        }
        let (key, built_key) = (streamed[row] ^ flip, built[at] ^ flip);
        let next_key = streamed[(row + 1).min(streamed.len() - 1)] ^ flip;
        (pairs.streamed[count], pairs.built[count]) = (row as u32, at as u32);
        count += usize::from(key == built_key);
        // A built key is passed as soon as no streamed row can have it, so a run of matches takes one step each.
        at += usize::from((built_key <= key) & (built_key < next_key));
        row += usize::from(key <= built_key);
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

    fn store_through(&mut self, key: &[Column], shape: &Shape) -> Result<Arc<RowStore>> {
        let mut store = RowStore::new(&shape.context);
        while let Some(batch) = self.take_through(key)? {
            shape.context.check_cancel()?;
            store.push(batch)?;
        }
        Ok(Arc::new(store))
    }

    fn key_at(&self, batch: &Batch, row: usize) -> Vec<Column> {
        self.keys.iter().map(|&key| batch.columns[key].slice(row, 1)).collect()
    }

    /// The number of leading rows whose order against `key` passes `is_before`.
    fn count_before(&self, batch: &Batch, key: &[Column], is_before: fn(Ordering) -> bool) -> usize {
        let keys = batch.project(&self.keys).columns;
        let comparator = RowComparator::new(&keys, key, &self.orders);
        let (mut low, mut high) = (0, batch.rows);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if is_before(comparator.compare(middle, 0)) { (middle + 1, high) } else { (low, middle) };
        }
        low
    }
}
