//! Counting in the Gregorian calendar. A date is a number of days since 1970-01-01.

use crate::types::parse::{
    NANOS_PER_DAY, checked_days_from_civil, civil_from_days, days_from_civil, days_in_month,
};

pub const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[rustfmt::skip]
pub const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];

/// The day of the week, from 0 for Monday. 1970-01-01 was a Thursday.
pub fn weekday(days: i64) -> i64 {
    days.wrapping_add(3).rem_euclid(7)
}

/// From 1 for the first of January.
pub fn day_of_year(days: i64) -> i64 {
    days - first_day(days, 12) + 1
}

/// The first day of a date's month, quarter or year, for `months` of 1, 3 or 12.
pub fn first_day(days: i64, months: i64) -> i64 {
    let (year, month, _) = civil_from_days(days);
    days_from_civil(year, month - (month - 1) % months, 1)
}

/// The last day of a date's month.
pub fn last_day(days: i64) -> i64 {
    let (year, month, day) = civil_from_days(days);
    days + days_in_month(year, month) - day
}

/// The same day some months later, or the last day of that month if it is too short.
pub fn add_months(days: i64, months: i64) -> Option<i64> {
    let (year, month, day) = civil_from_days(days);
    let total = (year * 12 + month - 1).checked_add(months)?;
    let year = total.div_euclid(12);
    let month = total.rem_euclid(12) + 1;
    checked_days_from_civil(year, month, day.min(days_in_month(year, month)))
}

/// The timestamp that is `nanos` after the midnight at which a date starts.
#[inline]
pub fn timestamp_at(days: i64, nanos: i64) -> i128 {
    i128::from(days) * i128::from(NANOS_PER_DAY) + i128::from(nanos)
}
