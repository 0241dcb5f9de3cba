//! Parquet and ORC store nothing for a NULL. This gives each row its place again.

use arrow_buffer::{BooleanBuffer, NullBuffer};

use crate::types::{Column, ColumnData, DataType, Lists};

/// Spreads the values over the rows whose bit is set.
pub fn spread(values: Column, present: BooleanBuffer, data_type: &DataType) -> Column {
    match values.len() {
        count if count == present.len() => values,
        0 => Column::all_null(data_type, present.len()),
        // Gathering would copy a list for each NULL beside it.
        _ if let ColumnData::List(lists) = values.data() => {
            let mut next = 0;
            let ends = present.iter().map(|is_present| {
                next += usize::from(is_present);
                lists.offsets[next]
            });
            let offsets = std::iter::once(lists.offsets[0]).chain(ends).collect();
            let lists = Lists { offsets, items: lists.items.clone() };
            let nulls = spread_nulls(&values, &present);
            Column::new(ColumnData::List(lists), Some(nulls))
        }
        _ if let (ColumnData::Struct(parts), DataType::Struct(fields)) =
            (values.data(), data_type) =>
        {
            let parts = parts.iter().zip(fields.iter());
            let parts =
                parts.map(|(part, field)| spread(part.clone(), present.clone(), &field.data_type));
            Column::new(ColumnData::Struct(parts.collect()), Some(spread_nulls(&values, &present)))
        }
        count => {
            let mut next = 0;
            // A NULL points at the next value, or the last, and is masked afterwards.
            let position = |is_present| {
                next += u32::from(is_present);
                (next - u32::from(is_present)).min(count as u32 - 1)
            };
            let positions: Vec<_> = present.iter().map(position).collect();
            values.gather(&positions).with_more_nulls(Some(&NullBuffer::new(present)))
        }
    }
}

/// The rows that are absent, and those whose value is NULL itself.
fn spread_nulls(values: &Column, present: &BooleanBuffer) -> NullBuffer {
    let mut next = 0;
    let is_valid = |is_present: bool| {
        next += usize::from(is_present);
        is_present && !values.is_null(next - 1)
    };
    present.iter().map(is_valid).collect()
}
