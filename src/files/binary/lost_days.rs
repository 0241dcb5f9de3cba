//! Finds the dates that a file in the hybrid calendar cannot hold.

use super::calendar::Calendar;
use crate::files::encoder::{Columns, LostValues};
use crate::types::format::scalar_text;
use crate::types::parse::split_timestamp;
use crate::types::{Batch, Column, DataType};

/// The dates and timestamps, at any depth, that fall on a day which `calendar` lacks.
pub fn lost_days(rows: &Batch, columns: &Columns, calendar: Calendar) -> Option<LostValues> {
    if calendar == Calendar::Proleptic {
        return None;
    }
    let mut lost: Option<LostValues> = None;
    for (column, (name, data_type)) in rows.columns.iter().zip(columns) {
        for_each_day(column, data_type, &mut |day| {
            if calendar.has_day(day) {
                return;
            }
            let lost = lost.get_or_insert_with(|| {
                let date = scalar_text(&day.into(), &DataType::Date);
                let first = format!("column {name}: {date} is not a day of Hive's calendar");
                LostValues { count: 0, first, hint: "store it as a STRING" }
            });
            lost.count += 1;
        });
    }
    lost
}

/// Visits the day of each date and timestamp that is not NULL, at any depth.
pub fn for_each_day(column: &Column, data_type: &DataType, visit: &mut dyn FnMut(i64)) {
    let present = (0..column.len()).filter(|&row| !column.is_null(row));
    match data_type {
        DataType::Date => {
            let days = column.flatten().ints();
            present.for_each(|row| visit(days[row]));
        }
        DataType::Timestamp => {
            let times = column.flatten().wides();
            present.for_each(|row| visit(split_timestamp(times[row]).0));
        }
        DataType::Struct(fields) => {
            for (part, field) in column.flatten().fields().iter().zip(fields.iter()) {
                let part = part.clone().with_more_nulls(column.nulls());
                for_each_day(&part, &field.data_type, visit);
            }
        }
        _ => {
            let Some(item_type) = data_type.list_item() else { return };
            let lists = column.flatten().lists();
            let items: Vec<_> =
                present.flat_map(|row| lists.range(row)).map(|item| item as u32).collect();
            for_each_day(&lists.items.gather(&items), &item_type, visit);
        }
    }
}
