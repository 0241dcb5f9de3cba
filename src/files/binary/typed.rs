//! What Parquet, ORC, Avro and workbooks have in common: their columns arrive with types, which may not be the ones
//! wanted.

use crate::base::error::{Error, Result};
use crate::files::content::ScanRequest;
use crate::files::convert::convert_or_null;
use crate::files::faults::{BatchFaults, RowLocation};
use crate::files::policy::{Event, ExtraColumns};
use crate::files::values::Misfit;
use crate::types::format::scalar_text;
use crate::types::{Batch, DataType};

/// Whether [`converted`] could do anything to a batch that has `types`.
#[cfg(feature = "parquet")]
pub fn may_have_faults(types: &[DataType], request: &ScanRequest) -> bool {
    let mut fields = types.iter().zip(&request.fields);
    request.policy.rejects_rows()
        || fields.any(|(from, to)| to.not_null || !from.widens_in_storage_to(&to.data_type))
}

/// Gives a batch of the request's fields, which has `types`, the types that the request wants.
pub fn converted(
    batch: Batch,
    types: &[DataType],
    rows_before: u64,
    request: &ScanRequest,
) -> Result<Batch> {
    converted_with_numbers(batch, types, &|row| rows_before + row as u64 + 1, request)
}

/// The same, where `number_of` says what a message is to call each row.
pub fn converted_with_numbers(
    mut batch: Batch,
    types: &[DataType],
    number_of: &dyn Fn(usize) -> u64,
    request: &ScanRequest,
) -> Result<Batch> {
    let mut faults = BatchFaults::new(request);
    for ((column, from), wanted) in batch.columns.iter_mut().zip(types).zip(&request.fields) {
        let to = &wanted.data_type;
        if from.widens_in_storage_to(to) {
            continue;
        }
        // A table's struct may leave out fields that the file's has, as it may in Hive and Spark.
        let mut rows_with_spare_fields = Vec::new();
        let report = &mut |row, misfit| {
            if misfit == Misfit::Extra {
                return rows_with_spare_fields.push(row);
            }
            let value = scalar_text(&column.scalar(row), from);
            faults.add_misfit(row, &wanted.name, value.as_bytes(), to, misfit);
        };
        let in_column = |error: Error| {
            error.context(format_args!("{}, column {}", request.input.name, wanted.name))
        };
        *column = convert_or_null(column, from, to, report).map_err(in_column)?;
        if let Some(&first) = rows_with_spare_fields.iter().min()
            && request.extra_columns == ExtraColumns::ReportCell
        {
            let number = number_of(first);
            let reason = Misfit::Extra.reason(to);
            let example = format!(
                "{}, row {number}, column {}: it {reason}",
                request.input.name, wanted.name
            );
            request.count(Event::SpareValue, rows_with_spare_fields.len() as u64, number, example);
        }
    }
    faults.apply_policy(batch, request, &mut |row| RowLocation {
        unit: "row",
        number: number_of(row),
        text: None,
    })
}
