//! What a value from outside must stay within.

use crate::base::error::{Result, bail};
use crate::types::simd::simd;
use crate::types::{Column, ColumnData, DataType};

/// How deep lists, maps and structs may nest.
pub const MAX_DEPTH: usize = 64;

/// The longest row of a text file.
pub const MAX_ROW_BYTES: usize = 256 << 20;

/// What a reader may hold however low the limit on memory is. Ordinary files have pages and blocks
/// of some megabytes.
pub const MIN_DECODING_BYTES: usize = 32 << 20;

/// The most columns of a set of files, and the most fields of a struct in them.
pub const MAX_COLUMNS: usize = 10_000;

pub const NANOS_PER_DAY: i128 = 86_400_000_000_000;

/// Whether every slot of a flat column, even one under a NULL, is from `least` to `greatest`.
pub fn all_within(column: &Column, (least, greatest): (i128, i128)) -> bool {
    match column.data() {
        ColumnData::Int(values) => {
            let least = least.max(i64::MIN.into()) as i64;
            let greatest = greatest.min(i64::MAX.into()) as i64;
            let values = &values[..];
            (least, greatest) == (i64::MIN, i64::MAX)
                || simd!(
                    values
                        .iter()
                        .fold(true, |all, &value| all & (value >= least) & (value <= greatest))
                )
        }
        ColumnData::Wide(values) => values.iter().all(|value| (least..=greatest).contains(value)),
        _ => true,
    }
}

/// Refuses a flat column with a value outside its type, and gives it the form that the type calls
/// for.
pub fn check_range(column: Column, data_type: &DataType) -> Result<Column> {
    let Some(range) = data_type.value_range().filter(|&range| !all_within(&column, range)) else {
        return Ok(column);
    };
    // What is out of range may only be the leftovers under NULLs, which are cleared.
    let wides = column.wides();
    let live: Vec<_> =
        wides.iter().enumerate().map(|(row, &v)| if column.is_null(row) { 0 } else { v }).collect();
    if live.iter().any(|value| !(range.0..=range.1).contains(value)) {
        bail!(Data, "a value is outside the range of {}", data_type.to_string().to_uppercase());
    }
    Ok(Column::from_wides(live).with_more_nulls(column.nulls()))
}

/// The type with no limit on length, under which CHAR still drops its padding.
pub fn unbounded(data_type: &DataType) -> DataType {
    if matches!(data_type, DataType::Char(_)) { DataType::Char(u32::MAX) } else { DataType::String }
}
