//! Finds the order of rows that are in memory.
//!
//! The keys become a list of levels, each unsigned words or strings, most significant first. One
//! word per row is filled with as much of them as fits above the row's number, each level taking
//! only the bits that its range needs. Those words are sorted, and rows that tie are sorted again
//! on what did not fit. The row number breaks the last ties, so the sort is stable.
//!
//! ```text
//! row   year   month       year - 2020 | month - 1 | row
//! 0     2023   2                    11 |       001 | 00
//! 1     2020   7                    00 |       110 | 01
//! 2     2023   1                    11 |       000 | 10       the sorted words give rows 1, 2, 0
//! ```

use std::cmp::Ordering;

use super::radix;
use crate::types::simd::{prefetch, simd};
use crate::types::sort_key::{self, compare_texts, text_word};
use crate::types::{Column, ColumnData, SortOrder, StringView, Texts, float_order};

/// So few rows are compared rather than packed.
const FEW_ROWS: usize = 12;

/// Strings that still tie this far in are compared, which bounds the passes and the recursion for
/// each key.
const MAX_TEXT_OFFSET: usize = 96;
const MAX_DEPTH: usize = 48;

const PREFETCH_ROWS: usize = 24;

/// Inverting the sign bit makes signed integers sort as unsigned ones.
const SIGN: u64 = 1 << 63;

enum KeyLevel {
    Words(Vec<u64>),
    /// `flip` has every bit set for a descending key.
    Text {
        texts: Texts,
        flip: u64,
    },
}

/// How much of the keys some rows are known to agree on.
#[derive(Clone, Copy, Default)]
struct KeyPrefix {
    level: usize,
    /// Within a level of strings.
    offset: usize,
}

/// The rows in the order of `keys`, or `None` if they are in it already.
pub fn sorted_order(keys: &[(Column, SortOrder)], rows: usize) -> Option<Vec<u32>> {
    let mut levels = Vec::new();
    for (column, order) in keys.iter() {
        add_levels(column, *order, &mut levels);
    }
    if (1..rows).all(|row| compare(&levels, row - 1, row).is_le()) {
        return None;
    }
    let mut order: Vec<_> = (0..rows as u32).collect();
    let mut sort = PackedSort {
        levels: &levels,
        row_bits: (rows - 1).ilog2() + 1,
        words: Vec::new(),
        scratch: Vec::new(),
    };
    sort.sort(&mut order, &mut vec![0; rows], KeyPrefix::default(), 0);
    Some(order)
}

/// Adds one key's levels: whether it is NULL if it ever is, and then its value.
fn add_levels(column: &Column, order: SortOrder, levels: &mut Vec<KeyLevel>) {
    let flip = if order.descending { u64::MAX } else { 0 };
    let mut null_rows = Vec::new();
    let mut valid_row = 0;
    if let Some(nulls) = column.nulls() {
        // A key that is always NULL orders nothing.
        let Some(row) = nulls.valid_indices().next() else { return };
        levels.push(KeyLevel::Words(
            nulls.iter().map(|valid| u64::from(valid == order.nulls_first)).collect(),
        ));
        valid_row = row;
        null_rows = (!nulls.inner()).set_indices().collect();
    }
    // NULLs must tie, and a value that the column has anyway keeps its range narrow.
    let words = |mut words: Vec<u64>| {
        for &row in null_rows.iter() {
            words[row] = words[valid_row];
        }
        KeyLevel::Words(words)
    };
    let text = |mut texts: Texts| {
        if !null_rows.is_empty() {
            let mut views: Vec<StringView> = texts.views().to_vec();
            for &row in null_rows.iter() {
                views[row] = views[valid_row];
            }
            texts = texts.with_views(views);
        }
        KeyLevel::Text { texts, flip }
    };
    match column.data() {
        ColumnData::Constant { .. } => {}
        // A small dictionary is sorted once, and each row then stands for its rank.
        ColumnData::Dictionary { codes, values } if values.len() <= codes.len() / 2 => {
            let ranks = ranks(values, order);
            levels.push(words(codes.iter().map(|&code| ranks[code as usize]).collect()));
        }
        _ => match column.flatten().data() {
            ColumnData::Bool(values) => {
                levels.push(words(values.iter().map(|value| u64::from(value) ^ flip).collect()))
            }
            ColumnData::Int(values) => {
                levels.push(words(values.iter().map(|&value| value as u64 ^ SIGN ^ flip).collect()))
            }
            ColumnData::Float(values) => {
                levels.push(words(
                    values.iter().map(|&value| float_order(value) as u64 ^ SIGN ^ flip).collect(),
                ));
            }
            ColumnData::Wide(values) => {
                levels.push(words(
                    values.iter().map(|&value| (value >> 64) as u64 ^ SIGN ^ flip).collect(),
                ));
                levels.push(words(values.iter().map(|&value| value as u64 ^ flip).collect()));
            }
            ColumnData::Text(texts) => levels.push(text(texts.clone())),
            _ => levels.push(text(sort_key::encode(column))),
        },
    }
}

/// For each of a dictionary's values, the number of distinct values that sort before it.
fn ranks(values: &Column, order: SortOrder) -> Vec<u64> {
    let sorted = sorted_order(&[(values.clone(), order)], values.len());
    let sorted = sorted.unwrap_or_else(|| (0..values.len() as u32).collect());
    let mut ranks = vec![0; values.len()];
    for pair in sorted.windows(2) {
        let previous = pair[0] as usize;
        let row = pair[1] as usize;
        ranks[row] = ranks[previous]
            + u64::from(sort_key::compare_values(values, previous, values, row, order).is_ne());
    }
    ranks
}

#[inline]
fn compare(levels: &[KeyLevel], a: usize, b: usize) -> Ordering {
    for level in levels {
        let ordering = match level {
            KeyLevel::Words(words) => words[a].cmp(&words[b]),
            KeyLevel::Text { texts, flip: 0 } => compare_texts(texts, a, texts, b),
            KeyLevel::Text { texts, .. } => compare_texts(texts, b, texts, a),
        };
        if ordering.is_ne() {
            return ordering;
        }
    }
    Ordering::Equal
}

struct PackedSort<'a> {
    levels: &'a [KeyLevel],
    row_bits: u32,
    /// One level's words for the rows being packed.
    words: Vec<u64>,
    scratch: Vec<u64>,
}

impl PackedSort<'_> {
    /// Sorts `rows`, which are ascending and agree as far as `prefix`. `packed` has a word of room
    /// for each.
    fn sort(&mut self, rows: &mut [u32], packed: &mut [u64], mut prefix: KeyPrefix, depth: usize) {
        if rows.len() <= FEW_ROWS || prefix.offset >= MAX_TEXT_OFFSET || depth >= MAX_DEPTH {
            let levels = &self.levels[prefix.level..];
            return rows.sort_by(|&a, &b| compare(levels, a as usize, b as usize));
        }
        let key_bits = self.pack(rows, packed, &mut prefix);
        let row_bits = self.row_bits;
        simd!(
            packed
                .iter_mut()
                .zip(&*rows)
                .for_each(|(word, &row)| *word = *word << row_bits | u64::from(row))
        );
        radix::sort(packed, &mut self.scratch, row_bits, row_bits + key_bits);
        simd!(
            rows.iter_mut()
                .zip(&*packed)
                .for_each(|(row, &word)| *row = (word & ((1 << row_bits) - 1)) as u32)
        );
        if prefix.level == self.levels.len() {
            return;
        }
        // Each stretch of rows whose packed keys tie is sorted again, on the rest of the keys.
        let mut tie_end = 0;
        let mut prefetched = 0;
        while let Some(step) =
            packed[tie_end..].windows(2).position(|pair| (pair[0] ^ pair[1]) >> row_bits == 0)
        {
            let start = tie_end + step;
            tie_end = start
                + packed[start..]
                    .iter()
                    .take_while(|&&word| (word ^ packed[start]) >> row_bits == 0)
                    .count();
            // Rows that tie lie anywhere, so the rest of their keys is asked for well before it is
            // compared.
            let ahead = prefetched.max(tie_end)..rows.len().min(tie_end + PREFETCH_ROWS);
            prefetched = ahead.end;
            for &row in &rows[ahead] {
                for level in self.levels[prefix.level..].iter().take(2) {
                    match level {
                        KeyLevel::Words(words) => prefetch(words, row as usize),
                        KeyLevel::Text { texts, .. } => prefetch(texts.views(), row as usize),
                    }
                }
            }
            self.sort(&mut rows[start..tie_end], &mut packed[start..tie_end], prefix, depth + 1);
        }
    }

    /// Fills `packed` with the next bits of the rows' keys and returns how many. `prefix` passes
    /// the words that fitted whole. One that was cut short is read again among the rows that tie,
    /// where its range is narrower.
    fn pack(&mut self, rows: &[u32], packed: &mut [u64], prefix: &mut KeyPrefix) -> u32 {
        packed.fill(0);
        let room = 64 - self.row_bits;
        let mut used = 0;
        while used < room && prefix.level < self.levels.len() && prefix.offset < MAX_TEXT_OFFSET {
            let (words, next) = self.read(rows, *prefix);
            let widen = |(least, greatest, varying): (u64, u64, u64), &word: &u64| {
                (least.min(word), greatest.max(word), varying | (word ^ words[0]))
            };
            let (least, greatest, varying) = simd!(words.iter().fold((u64::MAX, 0, 0), widen));
            if varying != 0 {
                // Only the bits from the top of the range down to the lowest that varies can tell
                // rows apart.
                let top = 64 - (greatest - least).leading_zeros();
                let needed = top - varying.trailing_zeros();
                let bits = needed.min(room - used);
                let append = |(key, &word): (&mut u64, &u64)| {
                    *key = *key << bits | (word - least) >> (top - bits)
                };
                simd!(packed.iter_mut().zip(words).for_each(append));
                used += bits;
                if bits < needed {
                    break;
                }
            }
            *prefix = next;
        }
        used
    }

    /// The rows' words at `prefix`, and what follows them. A string is its words, then its length.
    fn read(
        &mut self,
        rows: &[u32],
        KeyPrefix { level, offset }: KeyPrefix,
    ) -> (&[u64], KeyPrefix) {
        let mut next = KeyPrefix { level: level + 1, offset: 0 };
        self.words.clear();
        match &self.levels[level] {
            KeyLevel::Words(words) if words.len() == rows.len() => return (words, next),
            KeyLevel::Words(words) => {
                self.words.extend(rows.iter().map(|&row| words[row as usize]))
            }
            KeyLevel::Text { texts, flip } => {
                let views = texts.views();
                let buffers = &texts.buffers()[..];
                let views = rows.iter().map(|&row| &views[row as usize]);
                if views.clone().any(|view| view.len() > offset) {
                    self.words.extend(views.map(|view| text_word(view, buffers, offset) ^ flip));
                    next = KeyPrefix { level, offset: offset + 8 };
                } else {
                    self.words.extend(views.map(|view| view.len() as u64 ^ flip));
                }
            }
        }
        (&self.words, next)
    }
}
