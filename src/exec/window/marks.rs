//! A bit for each row of a stretch, which can be counted and searched. At two bits a row, it stays
//! in memory even when the rows do not.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use crate::types::simd::simd;
use crate::types::sort_key::compare_values;
use crate::types::{Column, ColumnData, SortOrder, float_order};

pub struct Marks {
    bits: BooleanBuffer,
    words: Vec<u64>,
    /// For each word, the marks in the words before it.
    before: Vec<usize>,
}

impl Marks {
    pub fn new(bits: BooleanBuffer) -> Self {
        // A spare word lets `count_before` take the number of rows.
        let words: Vec<_> = bits.bit_chunks().iter_padded().chain([0]).collect();
        let mut total = 0;
        let mut before = Vec::with_capacity(words.len());
        for word in &words {
            before.push(total);
            total += word.count_ones() as usize;
        }
        Self { bits, words, before }
    }

    #[inline(always)]
    pub fn is_marked(&self, row: usize) -> bool {
        self.words[row / 64] >> (row % 64) & 1 == 1
    }

    /// The marks before `row`, which may be the number of rows.
    #[inline(always)]
    pub fn count_before(&self, row: usize) -> usize {
        self.before[row / 64]
            + (self.words[row / 64] & ((1 << (row % 64)) - 1)).count_ones() as usize
    }

    /// The row of the mark that has `count` marks before it, or the number of rows if there is
    /// none.
    pub fn nth(&self, count: usize) -> usize {
        let index = self.before.partition_point(|&before| before <= count) - 1;
        // Clear the marks of that word that come before the one wanted, lowest first.
        let earlier_marks = (self.before[index]..count).take(64);
        match earlier_marks.fold(self.words[index], |word, _| word & word.wrapping_sub(1)) {
            0 => self.bits.len(),
            word => 64 * index + word.trailing_zeros() as usize,
        }
    }

    /// For each row, the last mark at or before it. Row 0 is marked.
    pub fn starts(&self, rows: Range<usize>) -> Vec<usize> {
        let mut start = self.nth(self.count_before(rows.start + 1) - 1);
        let step = |row| {
            start = std::hint::select_unpredictable(self.is_marked(row), row, start);
            start
        };
        rows.map(step).collect()
    }

    /// For each row, the first mark after it, or the number of rows.
    pub fn ends(&self, rows: Range<usize>) -> Vec<usize> {
        let mut end = self.nth(self.count_before(rows.end));
        let mut ends = vec![0; rows.len()];
        for (slot, row) in ends.iter_mut().zip(rows).rev() {
            *slot = end;
            end = std::hint::select_unpredictable(self.is_marked(row), row, end);
        }
        ends
    }

    /// NULL for each of the rows that is not marked.
    pub fn as_nulls(&self, rows: Range<usize>) -> NullBuffer {
        self.bits.slice(rows.start, rows.len()).into()
    }
}

/// For each row but the first, whether it differs from the one before. NULL equals NULL.
pub fn changes(column: &Column) -> BooleanBuffer {
    let pairs = column.len() - 1;
    let values = match column.flatten().data() {
        ColumnData::Int(values) => differences(values, |value| value),
        ColumnData::Wide(values) => differences(values, |value| value),
        ColumnData::Float(values) => differences(values, float_order),
        ColumnData::Text(texts) => {
            BooleanBuffer::collect_bool(pairs, |row| !texts.equal_at(row, texts, row + 1))
        }
        _ => BooleanBuffer::collect_bool(pairs, |row| differs(column, row, column, row + 1)),
    };
    let Some(nulls) = column.nulls() else { return values };
    let earlier = nulls.inner().slice(0, pairs);
    let later = nulls.inner().slice(1, pairs);
    // Two rows differ if just one is NULL, or if neither is and their values differ.
    &(&values & &later) | &(&earlier ^ &later)
}

pub fn differs(left: &Column, left_row: usize, right: &Column, right_row: usize) -> bool {
    compare_values(left, left_row, right, right_row, SortOrder::ASCENDING).is_ne()
}

fn differences<T: Copy, K: PartialEq>(values: &[T], key: impl Fn(T) -> K) -> BooleanBuffer {
    let mut words = vec![0u64; (values.len() - 1).div_ceil(64)];
    simd!(for ((word, earlier), later) in
        words.iter_mut().zip(values.chunks(64)).zip(values[1..].chunks(64))
    {
        let pairs = earlier.iter().zip(later).enumerate();
        *word = pairs.fold(0, |word, (bit, (&a, &b))| word | u64::from(key(a) != key(b)) << bit);
    });
    BooleanBuffer::new(words.into(), 0, values.len() - 1)
}
