//! Counting in the Gregorian calendar. A date is a number of days since 1970-01-01.

use crate::types::parse::{
    checked_days_from_civil, civil_from_days, days_from_civil, days_in_month,
};

pub const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[rustfmt::skip]
pub const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];

/// From 0 for Monday.
pub fn weekday(days: i64) -> i64 {
    days.wrapping_add(3).rem_euclid(7)
}

pub fn day_of_year(days: i64) -> i64 {
    days - first_day(days, 12) + 1
}

/// The first day of the period of some months that a date is in.
pub fn first_day(days: i64, months: i64) -> i64 {
    let (year, month, _) = civil_from_days(days);
    days_from_civil(year, month - (month - 1) % months, 1)
}

pub fn last_day(days: i64) -> i64 {
    let (year, month, day) = civil_from_days(days);
    days + days_in_month(year, month) - day
}

/// The same day some months later, or the last day of that month if it is too short.
pub fn add_months(days: i64, months: i64) -> Option<i64> {
    let (year, month, day) = civil_from_days(days);
    let total = (year * 12 + month - 1).checked_add(months)?;
    let (year, month) = (total.div_euclid(12), total.rem_euclid(12) + 1);
    checked_days_from_civil(year, month, day.min(days_in_month(year, month)))
}
