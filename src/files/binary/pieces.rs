//! Makes the pieces of a file that is stored as groups of rows: row groups, or stripes.

use std::sync::Arc;

use crate::base::error::Result;
use crate::files::content::ScanRequest;
use crate::files::piece::{FilePiece, PieceReader};

/// Reads the group with some index. It is also told how many rows precede that group, for messages.
pub type ReadGroup<F> = fn(&F, usize, u64, Arc<ScanRequest>) -> Result<Box<dyn PieceReader>>;

/// One piece for each of `row_counts`.
pub fn pieces_by_group<F: Send + Sync + 'static>(
    file: &Arc<F>,
    row_counts: impl Iterator<Item = u64>,
    request: &Arc<ScanRequest>,
    read: ReadGroup<F>,
) -> Vec<FilePiece> {
    let mut pieces = Vec::new();
    let mut rows_before = 0;
    for (index, rows) in row_counts.enumerate() {
        let file = file.clone();
        let request = request.clone();
        let open = Box::new(move || read(&file, index, rows_before, request));
        pieces.push(FilePiece { estimated_rows: rows, open });
        rows_before += rows;
    }
    pieces
}
