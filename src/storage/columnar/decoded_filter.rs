//! Runs a filter on one decoded column after another.

use std::sync::Arc;

use super::filter::ScanFilter;
use super::kernels::{Kernels, LaneTest};
use super::rows::SelectedRows;
use crate::types::{Column, ColumnData};

/// A dictionary is tested whole if it has at most this many values for each row at hand. The rows
/// that follow will have the same one.
const MOST_VALUES_PER_ROW: usize = 8;

/// It tests the values of a dictionary once, and then only looks at codes.
pub struct DecodedFilter {
    filter: Arc<ScanFilter>,
    dictionary: Option<Arc<Column>>,
    /// A bit for each value of the dictionary, set if it passes, and then a word of zeros.
    passes: Vec<u32>,
}

impl DecodedFilter {
    pub fn new(filter: Arc<ScanFilter>) -> Self {
        Self { filter, dictionary: None, passes: Vec::new() }
    }

    /// The rows that pass, given their values in `column`.
    pub fn select(&mut self, column: &Column, rows: SelectedRows) -> Vec<u32> {
        let ColumnData::Dictionary { codes, values } = column.data() else {
            return self.filter.select(column, rows);
        };
        if !self.dictionary.as_ref().is_some_and(|tested| Arc::ptr_eq(tested, values)) {
            if self.filter.wants_null() || values.len() > MOST_VALUES_PER_ROW * codes.len() {
                return self.filter.select(column, rows);
            }
            self.test_dictionary(values);
        }
        let test = LaneTest::Bitmap { offset: 0, words: &self.passes };
        let Some(nulls) = column.nulls() else { return Kernels::best().select(codes, rows, test) };
        let mut places = Kernels::best().select(codes, SelectedRows::span(0, codes.len()), test);
        places.retain(|&place| nulls.is_valid(place as usize));
        rows.pick(places)
    }

    fn test_dictionary(&mut self, values: &Arc<Column>) {
        self.passes = vec![0; values.len() / 32 + 2];
        for code in self.filter.select(values, SelectedRows::span(0, values.len())) {
            self.passes[code as usize / 32] |= 1 << (code % 32);
        }
        self.dictionary = Some(values.clone());
    }
}
