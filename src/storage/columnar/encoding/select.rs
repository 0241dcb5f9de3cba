//! Runs a filter on a chunk's codes, without decoding them.
//!
//! A filter on values is translated once per chunk into a range or a set of codes. Where that
//! cannot be done, the rows are decoded and tested as values.
//!
//! ```text
//! a chunk with base 100, step 10 and codes 0 to 7
//! x BETWEEN 115 AND 140   ->   codes 2 to 4
//! x > 500                 ->   no code, so no row is read
//! ```

use std::sync::Arc;

use super::chunk::{ChunkValues, ColumnChunk};
use super::integers::Integers;
use crate::base::error::Result;
use crate::base::search::partition_point;
use crate::storage::columnar::filter::{IntegerTest, ScanFilter};
use crate::storage::columnar::kernels::LaneTest;
use crate::storage::columnar::rows::SelectedRows;
use crate::types::{Column, float_order};

/// A set of codes is made only for codes up to this, so that making it costs less than it saves.
const MAX_CODE_IN_SET: u64 = 1 << 16;

/// A filter, translated for one chunk at a time.
pub struct ChunkFilter {
    filter: Arc<ScanFilter>,
    test: CodeTest,
    /// The last dictionary seen and which of its values pass, since the next chunk is likely to
    /// share it.
    dictionary: Option<FilteredDictionary>,
}

struct FilteredDictionary {
    values: Arc<Column>,
    /// The places of the values that pass, ascending.
    passing: Vec<u32>,
}

/// A filter in terms of one chunk's codes.
enum CodeTest {
    Nothing,
    Everything,
    /// The codes from `least` to `least + span`.
    Range {
        least: u32,
        span: u32,
    },
    /// A bit for each code that passes. The last word is zero.
    Set(Vec<u32>),
    /// The filter's own bitmap, at the code plus this.
    Bitmap {
        offset: u32,
    },
    /// The strings that are not empty, which their offsets show.
    NotEmpty,
    /// There is no test on codes, so the rows are decoded and tested as values.
    Decoded,
}

impl ChunkFilter {
    pub fn new(filter: Arc<ScanFilter>) -> Self {
        Self { filter, test: CodeTest::Decoded, dictionary: None }
    }

    /// Translates the filter for the chunk that [`select`](Self::select) will be given.
    pub fn prepare(&mut self, chunk: &ColumnChunk) {
        self.test = match &chunk.values {
            _ if self.filter.wants_null() => CodeTest::Decoded,
            ChunkValues::AllNull(_) => CodeTest::Nothing,
            _ if self.filter.accepts_any_value() => CodeTest::Everything,
            ChunkValues::Int(values) | ChunkValues::Bool(values) if values.fits_lanes() => {
                self.inverted_if_need_be(self.for_integers(values))
            }
            ChunkValues::Float(floats) if floats.integers.fits_lanes() => {
                match (floats.by_code(), self.filter.float_range()) {
                    (Some(value), Some((least, greatest))) => {
                        let key = |code| float_order(value(code));
                        self.inverted_if_need_be(range_of_codes(
                            &floats.integers,
                            least,
                            greatest,
                            key,
                        ))
                    }
                    _ => CodeTest::Decoded,
                }
            }
            ChunkValues::Dictionary { values, codes } if codes.fits_lanes() => {
                self.for_dictionary(values, codes)
            }
            ChunkValues::Text(strings)
                if self.filter.accepts_all_but_empty() && strings.stores_empty_as_nothing() =>
            {
                CodeTest::NotEmpty
            }
            _ => CodeTest::Decoded,
        };
    }

    fn inverted_if_need_be(&self, test: CodeTest) -> CodeTest {
        match test {
            test if !self.filter.is_inverted() => test,
            CodeTest::Nothing => CodeTest::Everything,
            CodeTest::Everything => CodeTest::Nothing,
            // The other codes are a range too, which wraps around.
            CodeTest::Range { least, span } => {
                CodeTest::Range { least: (least + span).wrapping_add(1), span: u32::MAX - span - 1 }
            }
            _ => CodeTest::Decoded,
        }
    }

    fn for_integers(&self, values: &Integers) -> CodeTest {
        match self.filter.integer_test() {
            IntegerTest::Range(least, greatest) => {
                range_of_codes(values, least, greatest, |code| values.value_of(code))
            }
            IntegerTest::Bitmap(bitmap) if values.step == 1 => {
                // Neither end of the chunk may wrap around into the bitmap.
                let first = i128::from(values.base) - i128::from(bitmap.least);
                let last = first + i128::from(values.greatest_code);
                let bits = 64 * bitmap.words.len() as i128;
                let fits = first.min(0).abs() + last.max(bits) <= u32::MAX.into();
                if fits { CodeTest::Bitmap { offset: first as u32 } } else { CodeTest::Decoded }
            }
            // With few codes, test the value of each one once.
            _ if values.greatest_code < MAX_CODE_IN_SET / 8 => {
                let every: Vec<_> =
                    (0..=values.greatest_code).map(|code| values.value_of(code)).collect();
                set_of_codes(
                    &self.filter.select_integers(&every, SelectedRows::span(0, every.len())),
                    values,
                )
            }
            _ => CodeTest::Decoded,
        }
    }

    fn for_dictionary(&mut self, values: &Arc<Column>, codes: &Integers) -> CodeTest {
        if codes.greatest_code > MAX_CODE_IN_SET {
            return CodeTest::Decoded;
        }
        let known = self.dictionary.take().filter(|last| Arc::ptr_eq(&last.values, values));
        let known = known.unwrap_or_else(|| FilteredDictionary {
            values: values.clone(),
            passing: self.filter.select(values, SelectedRows::span(0, values.len())),
        });
        let places = &self.dictionary.insert(known).passing;
        // A place is stored as `base + step * code`, so some places have no code in this chunk.
        let code_of = |&place: &u32| {
            let distance = u64::try_from(i64::from(place).checked_sub(codes.base)?).ok()?;
            let code = if codes.step == 1 {
                distance
            } else {
                distance.is_multiple_of(codes.step).then(|| distance / codes.step)?
            };
            (code <= codes.greatest_code).then_some(code as u32)
        };
        set_of_codes(&places.iter().filter_map(code_of).collect::<Vec<_>>(), codes)
    }

    /// Roughly the cycles that testing four rows of the prepared chunk takes.
    pub fn cost(&self, chunk: &ColumnChunk) -> u32 {
        match self.test {
            CodeTest::Nothing | CodeTest::Everything => 0,
            CodeTest::Range { .. } => 2,
            CodeTest::Set(_) => 3,
            CodeTest::Bitmap { .. } | CodeTest::NotEmpty => 5,
            CodeTest::Decoded if self.filter.wants_null() => 6,
            CodeTest::Decoded => chunk.decoding_cost() + 10,
        }
    }

    /// The rows that pass, among `rows`.
    pub fn select(&self, chunk: &ColumnChunk, rows: SelectedRows) -> Result<Vec<u32>> {
        if self.filter.wants_null() {
            return Ok(match (&chunk.values, &chunk.present) {
                (ChunkValues::AllNull(_), _) => rows.to_vec(),
                (_, Some(present)) => rows.keep_where(|row| !present.value(row)),
                (_, None) => Vec::new(),
            });
        }
        if let (CodeTest::NotEmpty, ChunkValues::Text(strings)) = (&self.test, &chunk.values) {
            return Ok(without_nulls(chunk, strings.rows_with_bytes(rows)?));
        }
        let test = match (&self.test, self.filter.integer_test()) {
            (CodeTest::Nothing, _) => return Ok(Vec::new()),
            (CodeTest::Everything, _) => return Ok(without_nulls(chunk, rows.to_vec())),
            (&CodeTest::Range { least, span }, _) => Some(LaneTest::Range { least, span }),
            (CodeTest::Set(words), _) => Some(LaneTest::Bitmap { offset: 0, words }),
            (&CodeTest::Bitmap { offset }, IntegerTest::Bitmap(bitmap)) => {
                Some(LaneTest::Bitmap { offset, words: bytemuck::cast_slice(&bitmap.words) })
            }
            _ => None,
        };
        match test.zip(chunk.values.codes()) {
            Some((test, codes)) => Ok(without_nulls(chunk, codes.select(rows, test))),
            None => Ok(self.filter.select(&chunk.decode(rows)?, rows)),
        }
    }
}

impl ChunkValues {
    /// The one sequence of integers that holds the values, if there is such.
    pub(super) fn codes(&self) -> Option<&Integers> {
        match self {
            Self::Bool(codes) | Self::Int(codes) | Self::Dictionary { codes, .. } => Some(codes),
            Self::Float(floats) => Some(&floats.integers),
            _ => None,
        }
    }
}

fn without_nulls(chunk: &ColumnChunk, rows: Vec<u32>) -> Vec<u32> {
    match &chunk.present {
        Some(present) => {
            SelectedRows::List(&rows).keep(rows.iter().map(|&row| present.value(row as usize)))
        }
        None => rows,
    }
}

/// The codes whose key is from `least` to `greatest`. Keys never fall as codes rise.
fn range_of_codes(
    codes: &Integers,
    least: i64,
    greatest: i64,
    key: impl Fn(u64) -> i64,
) -> CodeTest {
    let count = codes.greatest_code as usize + 1;
    let start = partition_point(count, |code| key(code as u64) < least);
    let end = partition_point(count, |code| key(code as u64) <= greatest);
    between(start as u64, end as u64, codes)
}

/// The cheapest test for the codes from `start` up to, but not including, `end`.
fn between(start: u64, end: u64, codes: &Integers) -> CodeTest {
    match end.saturating_sub(start) {
        0 => CodeTest::Nothing,
        count if count > codes.greatest_code => CodeTest::Everything,
        count => CodeTest::Range { least: start as u32, span: (count - 1) as u32 },
    }
}

/// The cheapest test for the codes in `passing`, which ascend.
fn set_of_codes(passing: &[u32], codes: &Integers) -> CodeTest {
    match SelectedRows::of(passing) {
        SelectedRows::Span { start, len } => between(start.into(), (start + len).into(), codes),
        SelectedRows::List([]) => CodeTest::Nothing,
        SelectedRows::List(&[only]) => between(only.into(), u64::from(only) + 1, codes),
        SelectedRows::List(&[.., last]) => {
            let mut words = vec![0; last as usize / 32 + 2];
            for &code in passing {
                words[code as usize / 32] |= 1 << (code % 32);
            }
            CodeTest::Set(words)
        }
    }
}
