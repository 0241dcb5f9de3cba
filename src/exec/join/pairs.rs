//! Pairs of a probe row and a build row, by their row numbers, and picking those rows from columns.

use arrow_buffer::NullBuffer;

use crate::types::{Column, gather_bits, set_positions};

/// Probe row `probe[i]` with build row `build[i]`, in the order of the probe rows.
#[derive(Default)]
pub struct RowPairs {
    pub probe: Vec<u32>,
    pub build: Vec<u32>,
}

impl RowPairs {
    /// Room for a loop that writes pairs by position, and then [truncates](Self::truncate).
    #[inline]
    pub fn zeroed(len: usize) -> Self {
        Self { probe: vec![0; len], build: vec![0; len] }
    }

    pub fn len(&self) -> usize {
        self.probe.len()
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.probe.truncate(len);
        self.build.truncate(len);
    }

    /// Keeps the pairs at these ascending positions.
    pub fn select(&mut self, positions: &[u32]) {
        debug_assert_eq!(self.probe.len(), self.build.len());
        if positions.len() < self.len() {
            for rows in [&mut self.probe, &mut self.build] {
                *rows = positions.iter().map(|&pair| rows[pair as usize]).collect();
            }
        }
    }

    /// Drops the pairs whose probe row is not among `matchable`. `None` stands for every row.
    pub fn keep_matchable(&mut self, matchable: Option<NullBuffer>) {
        if let Some(matchable) = matchable {
            let can_match = gather_bits(matchable.inner(), &self.probe);
            self.select(&set_positions(&can_match));
        }
    }
}

/// Takes the same rows from several columns, with no copy if they are consecutive.
pub struct RowPicker<'a> {
    pub rows: &'a [u32],
    consecutive: bool,
}

impl<'a> RowPicker<'a> {
    pub fn new(rows: &'a [u32]) -> Self {
        // Rows are consecutive if they ascend and the last is `len - 1` past the first. The second
        // test is the cheap one, so it goes first.
        let spans_its_length =
            rows.last().is_some_and(|last| last.wrapping_sub(rows[0]) as usize == rows.len() - 1);
        let ascends = || {
            rows.iter().zip(&rows[1..]).fold(true, |ascends, (row, next)| ascends & (row < next))
        };
        Self { rows, consecutive: spans_its_length && ascends() }
    }

    pub fn pick(&self, column: &Column) -> Column {
        if self.consecutive {
            column.slice(self.rows[0] as usize, self.rows.len())
        } else {
            column.gather(self.rows)
        }
    }
}
