//! What Parquet and ORC have in common: their columns arrive with types, which may not be the ones wanted.

use super::content::Request;
use super::convert::convert_or_null;
use super::faults::{Faults, Place};
use crate::base::error::Result;
use crate::types::format::scalar_text;
use crate::types::{Batch, DataType};

/// Gives a batch of the request's fields, which has `types`, the types that the request wants.
pub fn converted(
    mut batch: Batch,
    types: &[DataType],
    rows_before: u64,
    request: &Request,
) -> Result<Batch> {
    let mut faults = Faults::new(request);
    for ((column, from), wanted) in batch.columns.iter_mut().zip(types).zip(&request.fields) {
        let to = &wanted.data_type;
        if !from.widens_in_storage_to(to) {
            let report = &mut |row, misfit| {
                faults.add_misfit(
                    row,
                    &wanted.name,
                    scalar_text(&column.scalar(row), from).as_bytes(),
                    to,
                    misfit,
                );
            };
            *column = convert_or_null(column, from, to, report).map_err(|error| {
                error.context(format_args!("{}, column {}", request.input.name, wanted.name))
            })?;
        }
    }
    faults.settle(batch, request, &mut |row| Place {
        unit: "row",
        number: rows_before + row as u64 + 1,
        text: None,
    })
}
