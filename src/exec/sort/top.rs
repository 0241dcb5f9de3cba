//! Keeps only the rows that can be among the first few.
//!
//! Invariant: `threshold` is a row that at least `limit` rows already taken do not sort after. A later row that does
//! not sort before it can be dropped.

use arrow_buffer::BooleanBuffer;

use super::layout::Layout;
use crate::types::simd::simd;
use crate::types::sort_key::text_prefix;
use crate::types::{Batch, Column, Data, SortOrder, float_order, set_positions};

/// The candidates are sorted and cut back when there are twice the limit, or this many.
const LEAST_CANDIDATES: usize = 1024;

pub struct Top {
    layout: Layout,
    limit: usize,
    threshold: Option<Batch>,
    pub candidates: Vec<Batch>,
    rows: usize,
    pub bytes: usize,
}

impl Top {
    /// `limit` is at least 1.
    pub fn new(layout: Layout, limit: usize) -> Self {
        Self { layout, limit, threshold: None, candidates: Vec::new(), rows: 0, bytes: 0 }
    }

    pub fn push(&mut self, mut batch: Batch) {
        if let Some(threshold) = &self.threshold {
            let mut rows = match self.layout.keys.first() {
                Some(key) => may_precede(&batch.columns[key.position], &threshold.columns[key.position], key.order),
                None => Vec::new(),
            };
            rows.retain(|&row| self.layout.compare((&batch, row as usize), (threshold, 0)).is_lt());
            if rows.is_empty() {
                return;
            }
            batch = batch.select(&rows);
        }
        self.keep(&batch);
        if self.rows >= LEAST_CANDIDATES.max(self.limit.saturating_mul(2)) {
            let candidates = self.take();
            let first = self.layout.sort(candidates).slice(0, self.limit);
            self.threshold = Some(Batch::concat(&self.layout.types, &[first.slice(self.limit - 1, 1)]));
            self.keep(&first);
        }
    }

    fn keep(&mut self, batch: &Batch) {
        let (batch, bytes) = self.layout.compact(batch);
        (self.rows, self.bytes) = (self.rows + batch.rows, self.bytes + bytes);
        self.candidates.push(batch);
    }

    /// Hands over the candidates. The threshold still holds.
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
        (Data::Float(values), Data::Float(bound)) => at_most(values, bound[0], |value| float_order(value) ^ flip),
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
        *word = chunk.iter().enumerate().fold(0, |word, (bit, &value)| word | u64::from(rank(value) <= bound) << bit);
    });
    BooleanBuffer::new(words.into(), 0, values.len())
}
