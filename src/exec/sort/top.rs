//! Keeps only the rows that can be among the first few, of all rows or of each partition.
//!
//! Invariant: a threshold is a row that at least `limit` rows already taken, of its partition if
//! there are partitions, do not sort after. So a later row that sorts after it can be dropped.
//!
//! For the least three rows:
//!
//! ```text
//! candidates   9 4 7 1 8 6     they have doubled, so they are sorted and cut back
//! candidates   1 4 6           the threshold is 6
//! next batch   7 2 6 5         only 2 and 5 sort before it, and become candidates
//! ```

use arrow_buffer::BooleanBuffer;

use super::spec::{KeyColumn, SortSpec};
use crate::base::error::Result;
use crate::types::hash::hash_rows;
use crate::types::simd::simd;
use crate::types::sort_key::{RowComparator, text_prefix};
use crate::types::{Batch, Column, ColumnData, DataType, SortOrder, float_order, set_positions};

/// The candidates are sorted and cut back when they have doubled, and are at least this many.
const MIN_CANDIDATES: usize = 1024;

/// The same for candidates that take this much, however few they are.
const LARGE_BYTES: usize = 2 << 20;
/// If more rows than this are left by a cut, a plain sort is as fast.
const MAX_CANDIDATES: usize = 1 << 18;

/// The rows that a sort must output. It may output others too.
#[derive(Clone, Copy, Debug)]
pub enum SortLimit {
    All,
    /// At least 1.
    First(usize),
    /// Those whose rank is at most `limit` among the rows that equal them on the first
    /// `partition_keys` keys.
    Ranked {
        limit: usize,
        partition_keys: usize,
    },
}

pub struct TopN {
    spec: SortSpec,
    sort_limit: SortLimit,
    /// One whole row for a plain limit; for a rank, the keys of one row for each partition that has
    /// reached the limit. `None` until there is one.
    thresholds: Option<Batch>,
    /// For each partition, by its hash, a row of `thresholds`. Where two collide, one goes without.
    threshold_slots: Vec<u32>,
    candidates: Vec<Batch>,
    rows: usize,
    /// The number of candidates at which they are next sorted and cut back.
    cut_at_rows: usize,
    pub bytes: usize,
}

impl TopN {
    /// `None` if too many rows are wanted.
    pub fn new(spec: SortSpec, sort_limit: SortLimit) -> Option<Self> {
        let limit = match sort_limit {
            SortLimit::First(limit) | SortLimit::Ranked { limit, .. }
                if limit <= MAX_CANDIDATES =>
            {
                limit
            }
            _ => return None,
        };
        Some(Self {
            spec,
            sort_limit,
            thresholds: None,
            threshold_slots: Vec::new(),
            candidates: Vec::new(),
            rows: 0,
            cut_at_rows: MIN_CANDIDATES.max(2 * limit),
            bytes: 0,
        })
    }

    /// For a plain limit whose threshold should be tight, at the price of more frequent cuts.
    pub fn cutting_early(self) -> Self {
        let SortLimit::First(limit) = self.sort_limit else { return self };
        Self { cut_at_rows: limit + limit / 8, ..self }
    }

    /// For a plain limit: the last row that is wanted, of those so far.
    pub fn threshold(&self) -> Option<&Batch> {
        self.thresholds.as_ref()
    }

    /// Adds the rows that may be wanted. Returns false if so many remain that a plain sort would be
    /// as fast.
    pub fn push(&mut self, batch: Batch) -> bool {
        let survivors = match (&self.thresholds, self.sort_limit) {
            (None, _) => batch,
            (Some(thresholds), SortLimit::Ranked { partition_keys, .. }) => {
                batch.select(&self.within_rank(&batch, thresholds, partition_keys))
            }
            (Some(threshold), _) => batch.select(&self.before_threshold(&batch, threshold)),
        };
        if survivors.rows == 0 {
            return true;
        }
        self.add_candidates(&survivors);
        drop(survivors);
        let is_large = self.bytes > LARGE_BYTES
            && matches!(self.sort_limit, SortLimit::First(limit) if self.rows >= 2 * limit);
        if self.rows < self.cut_at_rows && !is_large {
            return true;
        }
        let candidates = self.take();
        let sorted = self.spec.sort(candidates);
        match self.sort_limit {
            SortLimit::All => unreachable!("a sort of all rows has no `Top`"),
            SortLimit::First(limit) => {
                self.thresholds =
                    Some(Batch::concat(&self.spec.types, &[sorted.slice(limit - 1, 1)]));
                self.add_candidates(&sorted.slice(0, limit));
                true
            }
            SortLimit::Ranked { limit, partition_keys } => {
                self.cut_partitions(&sorted, limit, partition_keys);
                self.rows <= MAX_CANDIDATES
            }
        }
    }

    /// The rows that sort before the threshold. A quick test of the first key rules out most of the
    /// others.
    fn before_threshold(&self, batch: &Batch, threshold: &Batch) -> Vec<u32> {
        let Some(key) = self.spec.keys.first() else { return Vec::new() };
        let mut rows =
            may_precede(&batch.columns[key.position], &threshold.columns[key.position], key.order);
        rows.retain(|&row| self.spec.compare((batch, row as usize), (threshold, 0)).is_lt());
        rows
    }

    /// Comparators on the partition keys and on the others, for batches of keys.
    fn comparators(
        &self,
        left: &Batch,
        right: &Batch,
        partition_keys: usize,
    ) -> [RowComparator; 2] {
        let orders: Vec<_> = self.spec.keys.iter().map(|key| key.order).collect();
        [0..partition_keys, partition_keys..orders.len()].map(|keys| {
            RowComparator::new(
                &left.columns[keys.clone()],
                &right.columns[keys.clone()],
                &orders[keys],
            )
        })
    }

    /// The rows that do not sort after their partition's threshold. A row whose slot has another
    /// partition's threshold is kept.
    fn within_rank(&self, batch: &Batch, thresholds: &Batch, partition_keys: usize) -> Vec<u32> {
        let mut keys = self.spec.key_columns(batch);
        let hashes = hash_rows(&keys.columns[..partition_keys], keys.rows);
        for key in &mut keys.columns {
            *key = key.flatten();
        }
        let [partitions, orders] = self.comparators(&keys, thresholds, partition_keys);
        let survives = |row: usize| {
            let threshold = self.threshold_slots
                [hashes[row] as usize & (self.threshold_slots.len() - 1)]
                as usize;
            orders.compare(row, threshold).is_le() || partitions.compare(row, threshold).is_ne()
        };
        set_positions(&BooleanBuffer::collect_bool(keys.rows, survives))
    }

    /// Keeps the rows of rank `limit` or less in each partition, and makes the new thresholds.
    fn cut_partitions(&mut self, sorted: &Batch, limit: usize, partition_keys: usize) {
        let keys = self.spec.key_columns(sorted);
        let [partitions, orders] = self.comparators(&keys, &keys, partition_keys);
        let mut kept = Vec::new();
        let mut thresholds = Vec::new();
        let mut first = 0;
        for row in 0..keys.rows {
            if partitions.compare(row, first).is_ne() {
                first = row;
            }
            // Rows that tie with the last one wanted have its rank.
            if row - first < limit || orders.compare(row, first + limit - 1).is_eq() {
                kept.push(row as u32);
            }
            if row - first + 1 == limit {
                thresholds.push(row as u32);
            }
        }
        let thresholds = Batch::concat(
            &self.spec.of_keys(keys.columns.len()).types,
            &[keys.gather(&thresholds)],
        );
        self.threshold_slots = vec![0; (16 * thresholds.rows).next_power_of_two()];
        let mask = self.threshold_slots.len() - 1;
        for (hash, row) in
            hash_rows(&thresholds.columns[..partition_keys], thresholds.rows).into_iter().zip(0..)
        {
            self.threshold_slots[hash as usize & mask] = row;
        }
        self.cut_at_rows = self.cut_at_rows.max(3 * kept.len());
        self.add_candidates(&sorted.select(&kept));
        self.bytes += size_of_val(&self.threshold_slots[..]) + thresholds.flat_bytes();
        self.thresholds = (thresholds.rows > 0).then_some(thresholds);
    }

    fn add_candidates(&mut self, batch: &Batch) {
        if batch.rows > 0 {
            let (batch, bytes) = self.spec.compact(batch);
            self.rows += batch.rows;
            self.bytes += bytes;
            self.candidates.push(batch);
        }
    }

    /// Hands over the candidates. The thresholds still hold.
    pub fn take(&mut self) -> Vec<Batch> {
        self.rows = 0;
        self.bytes = 0;
        std::mem::take(&mut self.candidates)
    }
}

/// The places of the first `limit` rows, given the key columns of one batch after another.
pub fn first_rows(
    keys: impl Iterator<Item = Result<Vec<Column>>>,
    types: &[DataType],
    orders: &[SortOrder],
    limit: usize,
) -> Result<Vec<usize>> {
    // Each row's place goes along with its keys, as a last column.
    let key_columns =
        orders.iter().enumerate().map(|(position, &order)| KeyColumn { position, order });
    let spec = SortSpec::new([types, &[DataType::BigInt]].concat(), key_columns.collect());
    let mut top = TopN::new(spec.clone(), SortLimit::First(limit)).expect("the limit is small");
    let mut next_place = 0;
    for columns in keys {
        let mut columns = columns?;
        let rows = columns[0].len();
        columns.push(Vec::from_iter(next_place..next_place + rows as i64).into());
        next_place += rows as i64;
        top.push(Batch::new(columns, rows));
    }
    let places = spec.sort(top.take()).columns[types.len()].ints();
    Ok(places.iter().take(limit).map(|&place| place as usize).collect())
}

/// The rows that one vectorized comparison with the first row of `bound` does not rule out.
fn may_precede(column: &Column, bound: &Column, order: SortOrder) -> Vec<u32> {
    // For a descending key every bit is inverted, which reverses the order.
    let rows = column.len();
    let flip = -i64::from(order.descending);
    let values = match (column.flatten().data(), bound.data()) {
        _ if bound.is_null(0) && order.nulls_first => BooleanBuffer::new_unset(rows),
        _ if bound.is_null(0) => BooleanBuffer::new_set(rows),
        (ColumnData::Int(values), ColumnData::Int(bound)) => {
            at_most(values, bound[0], |value| value ^ flip)
        }
        (ColumnData::Float(values), ColumnData::Float(bound)) => {
            at_most(values, bound[0], |value| float_order(value) ^ flip)
        }
        (ColumnData::Text(values), ColumnData::Text(bound)) => {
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

/// A bit for each value, set if its rank is at most that of `bound`.
fn at_most<T: Copy>(values: &[T], bound: T, rank: impl Fn(T) -> i64) -> BooleanBuffer {
    let bound = rank(bound);
    let mut words = vec![0u64; values.len().div_ceil(64)];
    simd!(for (word, chunk) in words.iter_mut().zip(values.chunks(64)) {
        *word = chunk
            .iter()
            .enumerate()
            .fold(0, |word, (bit, &value)| word | u64::from(rank(value) <= bound) << bit);
    });
    BooleanBuffer::new(words.into(), 0, values.len())
}
