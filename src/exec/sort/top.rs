//! Keeps only the rows that can be among the first few, of all rows or of each partition.
//!
//! Invariant: a threshold is a row that at least `limit` rows already taken, of its partition if there are partitions,
//! do not sort after. So a later row that sorts after it can be dropped.

use arrow_buffer::BooleanBuffer;

use super::layout::Layout;
use crate::types::hash::hash_rows;
use crate::types::simd::simd;
use crate::types::sort_key::{RowComparator, text_prefix};
use crate::types::{Batch, Column, Data, SortOrder, float_order, set_positions};

/// The candidates are sorted and cut back when they have doubled, and are at least this many.
const LEAST_CANDIDATES: usize = 1024;

/// If more rows than this are left by a cut, a plain sort is as fast.
const MOST_KEPT: usize = 1 << 18;

/// The rows that a sort must output. It may output others too.
#[derive(Clone, Copy, Debug)]
pub enum Wanted {
    All,
    /// At least 1.
    First(usize),
    /// Those whose rank is at most `limit` among the rows that equal them on the first `partition_keys` keys.
    Ranked {
        limit: usize,
        partition_keys: usize,
    },
}

pub struct Top {
    layout: Layout,
    wanted: Wanted,
    thresholds: Option<Batch>,
    /// For each partition, by its hash, a row of `thresholds`. Where two collide, one goes without.
    slots: Vec<u32>,
    candidates: Vec<Batch>,
    rows: usize,
    cut_at_rows: usize,
    pub bytes: usize,
}

impl Top {
    /// `None` if too many rows are wanted.
    pub fn new(layout: Layout, wanted: Wanted) -> Option<Self> {
        let limit = match wanted {
            Wanted::First(limit) | Wanted::Ranked { limit, .. } if limit <= MOST_KEPT => limit,
            _ => return None,
        };
        let (cut_at_rows, slots, candidates) =
            (LEAST_CANDIDATES.max(2 * limit), Vec::new(), Vec::new());
        Some(Self {
            layout,
            wanted,
            thresholds: None,
            slots,
            candidates,
            rows: 0,
            cut_at_rows,
            bytes: 0,
        })
    }

    /// False if going on would save nothing.
    pub fn push(&mut self, batch: Batch) -> bool {
        self.keep(&match (&self.thresholds, self.wanted) {
            (None, _) => batch,
            (Some(thresholds), Wanted::Ranked { partition_keys, .. }) => {
                batch.select(&self.not_after(&batch, thresholds, partition_keys))
            }
            (Some(threshold), _) => batch.select(&self.before(&batch, threshold)),
        });
        if self.rows < self.cut_at_rows {
            return true;
        }
        let candidates = self.take();
        let sorted = self.layout.sort(candidates);
        match self.wanted {
            Wanted::All => unreachable!("a sort of all rows has no `Top`"),
            Wanted::First(limit) => {
                self.thresholds =
                    Some(Batch::concat(&self.layout.types, &[sorted.slice(limit - 1, 1)]));
                self.keep(&sorted.slice(0, limit));
                true
            }
            Wanted::Ranked { limit, partition_keys } => {
                self.cut_partitions(&sorted, limit, partition_keys);
                self.rows <= MOST_KEPT
            }
        }
    }

    fn before(&self, batch: &Batch, threshold: &Batch) -> Vec<u32> {
        let Some(key) = self.layout.keys.first() else { return Vec::new() };
        let mut rows =
            may_precede(&batch.columns[key.position], &threshold.columns[key.position], key.order);
        rows.retain(|&row| self.layout.compare((batch, row as usize), (threshold, 0)).is_lt());
        rows
    }

    /// Comparators on the partition keys and on the others, for batches of keys.
    fn comparators(
        &self,
        left: &Batch,
        right: &Batch,
        partition_keys: usize,
    ) -> [RowComparator; 2] {
        let orders: Vec<_> = self.layout.keys.iter().map(|key| key.order).collect();
        [0..partition_keys, partition_keys..orders.len()].map(|keys| {
            RowComparator::new(
                &left.columns[keys.clone()],
                &right.columns[keys.clone()],
                &orders[keys],
            )
        })
    }

    fn not_after(&self, batch: &Batch, thresholds: &Batch, partition_keys: usize) -> Vec<u32> {
        let mut keys = self.layout.key_columns(batch);
        let hashes = hash_rows(&keys.columns[..partition_keys], keys.rows);
        keys.columns.iter_mut().for_each(|key| *key = key.flatten());
        let [partitions, orders] = self.comparators(&keys, thresholds, partition_keys);
        let survives = |row: usize| {
            let threshold = self.slots[hashes[row] as usize & (self.slots.len() - 1)] as usize;
            orders.compare(row, threshold).is_le() || partitions.compare(row, threshold).is_ne()
        };
        set_positions(&BooleanBuffer::collect_bool(keys.rows, survives))
    }

    fn cut_partitions(&mut self, sorted: &Batch, limit: usize, partition_keys: usize) {
        let keys = self.layout.key_columns(sorted);
        let [partitions, orders] = self.comparators(&keys, &keys, partition_keys);
        let (mut kept, mut thresholds, mut first) = (Vec::new(), Vec::new(), 0);
        for row in 0..keys.rows {
            if partitions.compare(row, first).is_ne() {
                first = row;
            }
            if row - first < limit || orders.compare(row, first + limit - 1).is_eq() {
                kept.push(row as u32);
            }
            thresholds.extend((row - first + 1 == limit).then_some(row as u32));
        }
        let thresholds = Batch::concat(
            &self.layout.of_keys(keys.columns.len()).types,
            &[keys.gather(&thresholds)],
        );
        self.slots = vec![0; (16 * thresholds.rows).next_power_of_two()];
        let mask = self.slots.len() - 1;
        for (hash, row) in
            hash_rows(&thresholds.columns[..partition_keys], thresholds.rows).into_iter().zip(0..)
        {
            self.slots[hash as usize & mask] = row;
        }
        self.cut_at_rows = self.cut_at_rows.max(3 * kept.len());
        self.keep(&sorted.select(&kept));
        self.bytes += size_of_val(&self.slots[..]) + thresholds.flat_bytes();
        self.thresholds = (thresholds.rows > 0).then_some(thresholds);
    }

    fn keep(&mut self, batch: &Batch) {
        if batch.rows > 0 {
            let (batch, bytes) = self.layout.compact(batch);
            (self.rows, self.bytes) = (self.rows + batch.rows, self.bytes + bytes);
            self.candidates.push(batch);
        }
    }

    /// Hands over the candidates. The thresholds still hold.
    pub fn take(&mut self) -> Vec<Batch> {
        (self.rows, self.bytes) = (0, 0);
        std::mem::take(&mut self.candidates)
    }
}

/// The rows that one vectorized comparison with the first row of `bound` does not rule out.
fn may_precede(column: &Column, bound: &Column, order: SortOrder) -> Vec<u32> {
    let (rows, flip) = (column.len(), -i64::from(order.descending));
    let values = match (column.flatten().data(), bound.data()) {
        _ if bound.is_null(0) && order.nulls_first => BooleanBuffer::new_unset(rows),
        _ if bound.is_null(0) => BooleanBuffer::new_set(rows),
        (Data::Int(values), Data::Int(bound)) => at_most(values, bound[0], |value| value ^ flip),
        (Data::Float(values), Data::Float(bound)) => {
            at_most(values, bound[0], |value| float_order(value) ^ flip)
        }
        (Data::Text(values), Data::Text(bound)) => {
            at_most(values.views(), bound.views()[0], |view| i64::from(text_prefix(view)) ^ flip)
        }
        _ => BooleanBuffer::new_set(rows),
    };
    set_positions(&match column.nulls() {
        Some(nulls) if order.nulls_first || bound.is_null(0) => &values | &!nulls.inner(),
        Some(nulls) => &values & nulls.inner(),
        None => values,
    })
}

fn at_most<T: Copy>(values: &[T], bound: T, rank: impl Fn(T) -> i64) -> BooleanBuffer {
    let (bound, mut words) = (rank(bound), vec![0u64; values.len().div_ceil(64)]);
    simd!(for (word, chunk) in words.iter_mut().zip(values.chunks(64)) {
        *word = chunk
            .iter()
            .enumerate()
            .fold(0, |word, (bit, &value)| word | u64::from(rank(value) <= bound) << bit);
    });
    BooleanBuffer::new(words.into(), 0, values.len())
}
