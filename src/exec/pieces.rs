//! Cuts rows that are sorted by a column into pieces that share no value of it. An operator that groups
//! by that column and others can then work on one small piece at a time.

use std::sync::Arc;

use parking_lot::Mutex;

use super::adapters::{cursor_from, flat_map_cursor};
use super::source::Cursor;
use crate::base::error::Result;
use crate::types::{BATCH_ROWS, Batch, equal_rows};

/// A piece ends at a change of value, once it has this many rows.
pub const PIECE_ROWS: usize = BATCH_ROWS / 2;

/// What `process` makes of each piece in turn. It must read the piece to its end.
pub fn map_pieces(
    rows: Cursor,
    column: usize,
    process: impl FnMut(Cursor) -> Result<Cursor> + Send + 'static,
) -> Cursor {
    let cutter = Cutter { rows: rows.fuse(), column, rest: None, rows_in_piece: Some(0) };
    let cutter = Arc::new(Mutex::new(cutter));
    let pieces = std::iter::from_fn(move || {
        let has_rows = cutter.lock().begin_piece();
        let cutter = cutter.clone();
        has_rows.map(|it| it.then(|| cursor_from(move || cutter.lock().next()))).transpose()
    });
    flat_map_cursor(pieces, process)
}

struct Cutter {
    rows: std::iter::Fuse<Cursor>,
    column: usize,
    /// Rows that have been read, and belong to the next piece.
    rest: Option<Batch>,
    /// `None` once the piece has ended.
    rows_in_piece: Option<usize>,
}

impl Cutter {
    /// Says whether there are rows for another piece.
    fn begin_piece(&mut self) -> Result<bool> {
        self.rows_in_piece = Some(0);
        self.rest = self.take()?;
        Ok(self.rest.is_some())
    }

    fn take(&mut self) -> Result<Option<Batch>> {
        self.rest.take().map(Ok).or_else(|| self.rows.next()).transpose()
    }

    /// The next batch of the piece.
    fn next(&mut self) -> Result<Option<Batch>> {
        let Some(earlier) = self.rows_in_piece else { return Ok(None) };
        let Some(batch) = self.take()? else { return Ok(None) };
        self.rows_in_piece = Some(earlier + batch.rows);
        let Some(cut) = self.last_change(&batch).filter(|cut| earlier + cut >= PIECE_ROWS) else {
            return Ok(Some(batch));
        };
        self.rows_in_piece = None;
        self.rest = Some(batch.slice(cut, batch.rows - cut));
        Ok(Some(batch.slice(0, cut)))
    }

    /// The last row whose value differs from that of the row before it.
    fn last_change(&self, batch: &Batch) -> Option<usize> {
        let pairs = batch.rows - 1;
        let shifted = |by| [batch.columns[self.column].slice(by, pairs)];
        let repeats = equal_rows(&shifted(0), &shifted(1), pairs);
        (1..batch.rows).rev().find(|row| !repeats.value(row - 1))
    }
}
