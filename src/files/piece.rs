//! The unit in which files are read in parallel, and how a scan gets at its rows.

use super::bounds::Bounds;
use crate::base::error::Result;
use crate::storage::columnar::SelectedRows;
use crate::types::{Batch, Column, Scalar};

pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// The batches that `next` gives, until it gives `None`.
pub fn batches_from(mut next: impl FnMut() -> Result<Option<Batch>> + Send + 'static) -> Batches {
    Box::new(std::iter::from_fn(move || next().transpose()))
}

/// A unit of parallel work: a row group, a stripe, a block of text.
pub struct FilePiece {
    pub estimated_rows: u64,
    pub open: Box<dyn FnOnce() -> Result<Box<dyn PieceReader>> + Send>,
}

impl FilePiece {
    /// A piece whose format can only decode whole rows.
    pub fn of_batches(
        estimated_rows: u64,
        open: impl FnOnce() -> Result<Batches> + Send + 'static,
    ) -> Self {
        Self { estimated_rows, open: Box::new(|| Ok(reader_of(open()?))) }
    }
}

/// Goes through a piece a *window* of rows at a time. It may leave a column of a window undecoded
/// unless it is asked for it.
pub trait PieceReader: Send {
    /// Moves on to the next window, and says how many rows it has.
    fn advance(&mut self) -> Result<Option<usize>>;

    /// A column's values in the whole window.
    fn column(&mut self, position: usize) -> Result<Column>;

    /// What is known of a column's values in the window, without decoding them.
    fn bounds(&mut self, _position: usize) -> Option<Bounds> {
        None
    }

    /// False only if the column has none of `values` in the whole piece.
    fn may_hold(&mut self, _position: usize, _values: &[Scalar]) -> bool {
        true
    }

    /// A column's values in some rows of the window.
    fn select(&mut self, position: usize, rows: SelectedRows) -> Result<Column> {
        let column = self.column(position)?;
        Ok(match rows {
            _ if rows.len() == column.len() => column,
            SelectedRows::Span { start, len } => column.slice(start as usize, len as usize),
            SelectedRows::List(rows) => column.gather(rows),
        })
    }

    /// The first `width` columns of the next window.
    fn next_batch(&mut self, width: usize) -> Result<Option<Batch>> {
        let Some(rows) = self.advance()? else { return Ok(None) };
        let columns = (0..width).map(|position| self.column(position));
        Ok(Some(Batch::new(columns.collect::<Result<_>>()?, rows)))
    }
}

/// A reader whose windows are the batches.
pub fn reader_of(batches: Batches) -> Box<dyn PieceReader> {
    Box::new(DecodedBatches { batches, columns: Vec::new() })
}

struct DecodedBatches {
    batches: Batches,
    /// Those of the current batch.
    columns: Vec<Column>,
}

impl PieceReader for DecodedBatches {
    fn advance(&mut self) -> Result<Option<usize>> {
        self.columns.clear();
        let Some(batch) = self.batches.next().transpose()? else { return Ok(None) };
        self.columns = batch.columns;
        Ok(Some(batch.rows))
    }

    fn column(&mut self, position: usize) -> Result<Column> {
        Ok(self.columns[position].clone())
    }
}
