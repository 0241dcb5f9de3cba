//! Splits a column into its distinct values and a code for each row.
//!
//! Values are sorted, so that a range of values is a range of codes.
//!
//! ```text
//! column    pear fig pear apple
//! numbered  0    1   0    2       in order of first appearance, at rows 0, 1 and 3
//! codes     2    1   2    0       in the sorted values: apple fig pear
//! ```

use hashbrown::HashTable;

use super::integers::least_and_greatest;
use super::packed::width_for;
use crate::types::hash::{Seed, hash_column};
use crate::types::{Column, ColumnData, Texts, float_order};

/// Looking numbers up is slower than unpacking them, and pays only for few and wide ones.
const MIN_ROWS_PER_NUMBER: usize = 32;
const MIN_WIDTH_OF_NUMBERS: usize = 20;

/// If this many rows are nearly all distinct, the search stops.
const TRIAL_ROWS: usize = 4096;

pub struct DictionaryCoded {
    /// Flat, ascending and distinct.
    pub values: Column,
    pub codes: Vec<u32>,
}

/// A column's distinct values, numbered in the order in which they first appear.
struct Numbering {
    /// The first row of each value.
    firsts: Vec<u32>,
    /// The number of each row's value.
    codes: Vec<u32>,
}

/// Factors a flat column that has no NULLs, if its values repeat enough for that to pay.
pub fn factor(column: &Column) -> Option<DictionaryCoded> {
    let Numbering { mut firsts, mut codes } = match column.data() {
        ColumnData::Text(texts) => factor_texts(column, texts)?,
        ColumnData::Int(values) => {
            let (least, greatest) = least_and_greatest(values)?;
            let width = width_for(greatest.abs_diff(least));
            // The codes must be at most a third as wide as the values.
            let limit = (values.len() / MIN_ROWS_PER_NUMBER).min(1 << (width / 3));
            if width < MIN_WIDTH_OF_NUMBERS {
                return None;
            }
            factor_numbers(values, limit)?
        }
        // By their bits, since 0.0 and -0.0 must both come back.
        ColumnData::Float(values) => {
            factor_numbers(bytemuck::cast_slice(values), values.len() / MIN_ROWS_PER_NUMBER)?
        }
        ColumnData::Wide(values) => {
            let hashes = hash_column(column);
            number_distinct(
                values.len(),
                values.len() / 4,
                |row| hashes[row],
                |a, b| values[a] == values[b],
            )?
        }
        _ => return None,
    };

    // Sort the distinct values, and renumber the rows by their ranks.
    let mut ranks = vec![0; firsts.len()];
    match column.data() {
        ColumnData::Text(texts) => firsts.sort_unstable_by_key(|&row| texts.get(row as usize)),
        ColumnData::Float(values) => firsts.sort_by_key(|&row| float_order(values[row as usize])),
        _ => firsts.sort_by_cached_key(|&row| column.scalar(row as usize)),
    }
    for (rank, &row) in firsts.iter().enumerate() {
        ranks[codes[row as usize] as usize] = rank as u32;
    }
    for code in &mut codes {
        *code = ranks[*code as usize];
    }
    Some(DictionaryCoded { values: column.gather(&firsts), codes })
}

fn factor_texts(column: &Column, texts: &Texts) -> Option<Numbering> {
    let search = |rows: usize, limit: usize| {
        let hashes = hash_column(&column.slice(0, rows));
        number_distinct(rows, limit, |row| hashes[row], |a, b| texts.equal_at(a, texts, b))
    };
    if texts.len() > 2 * TRIAL_ROWS {
        search(TRIAL_ROWS, TRIAL_ROWS - TRIAL_ROWS / 16)?;
    }
    search(texts.len(), texts.len() / 2)
}

fn factor_numbers(values: &[i64], limit: usize) -> Option<Numbering> {
    let seed = Seed::secret();
    number_distinct(values.len(), limit, |row| seed.int(values[row]), |a, b| values[a] == values[b])
}

/// Numbers the distinct values as they first appear, unless there are more than `limit`.
#[inline(always)]
fn number_distinct(
    rows: usize,
    limit: usize,
    hash: impl Fn(usize) -> u64,
    equal: impl Fn(usize, usize) -> bool,
) -> Option<Numbering> {
    // Each entry is the first row of a value, and its number.
    let mut table = HashTable::<(u32, u32)>::new();
    let mut firsts = Vec::new();
    let mut codes = Vec::with_capacity(rows);
    for row in 0..rows {
        if let Some(&(_, code)) = table.find(hash(row), |&(first, _)| equal(first as usize, row)) {
            codes.push(code);
            continue;
        }
        if firsts.len() == limit {
            return None;
        }
        table.insert_unique(hash(row), (row as u32, firsts.len() as u32), |&(first, _)| {
            hash(first as usize)
        });
        codes.push(firsts.len() as u32);
        firsts.push(row as u32);
    }
    (rows > 0).then_some(Numbering { firsts, codes })
}
