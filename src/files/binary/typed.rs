//! What Parquet and ORC have in common: their columns arrive with types, which may not be the ones
//! wanted.

use crate::base::error::{Error, Result};
use crate::files::content::ScanRequest;
use crate::files::convert::convert_or_null;
use crate::files::faults::{BatchFaults, RowLocation};
use crate::types::format::scalar_text;
use crate::types::{Batch, DataType};

/// Gives a batch of the request's fields, which has `types`, the types that the request wants.
pub fn converted(
    mut batch: Batch,
    types: &[DataType],
    rows_before: u64,
    request: &ScanRequest,
) -> Result<Batch> {
    let mut faults = BatchFaults::new(request);
    for ((column, from), wanted) in batch.columns.iter_mut().zip(types).zip(&request.fields) {
        let to = &wanted.data_type;
        if from.widens_in_storage_to(to) {
            continue;
        }
        let report = &mut |row, misfit| {
            let value = scalar_text(&column.scalar(row), from);
            faults.add_misfit(row, &wanted.name, value.as_bytes(), to, misfit);
        };
        let in_column = |error: Error| {
            error.context(format_args!("{}, column {}", request.input.name, wanted.name))
        };
        *column = convert_or_null(column, from, to, report).map_err(in_column)?;
    }
    faults.apply_policy(batch, request, &mut |row| RowLocation {
        unit: "row",
        number: rows_before + row as u64 + 1,
        text: None,
    })
}
