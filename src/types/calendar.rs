//! The calendar that dates are counted in: the proleptic Gregorian one, with no leap seconds.
//!
//! A *civil* date is a year, a month and a day. The conversions between that and days since 1970
//! count years from March, which puts the leap day last. The months then follow a pattern of 153
//! days in every five, so month `m` begins on day `(153 * m + 2) / 5` of the year:
//!
//! ```text
//! month       Mar Apr May Jun Jul Aug Sep Oct Nov Dec Jan Feb
//! m             0   1   2   3   4   5   6   7   8   9  10  11
//! first day     0  31  61  92 122 153 184 214 245 275 306 337
//! ```
//!
//! They also start from the year -400, which keeps every quantity positive. Neither conversion
//! branches, so loops over them vectorize.

use std::ops::RangeInclusive;
use std::time::{SystemTime, UNIX_EPOCH};

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub const SECONDS_PER_DAY: i64 = 86_400;
pub const NANOS_PER_DAY: i64 = SECONDS_PER_DAY * NANOS_PER_SECOND;

/// The days from 0000-01-01 to 9999-12-31.
pub const DATE_RANGE: RangeInclusive<i64> = -719_528..=2_932_896;
/// The nanoseconds of those days.
pub const TIMESTAMP_RANGE: RangeInclusive<i128> = *DATE_RANGE.start() as i128
    * NANOS_PER_DAY as i128
    ..=(*DATE_RANGE.end() + 1) as i128 * NANOS_PER_DAY as i128 - 1;

#[inline]
pub fn days_in_month(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// Days since 1970, or `None` if there is no such date in [`DATE_RANGE`].
#[inline]
pub fn checked_days_from_civil(year: i64, month: i64, day: i64) -> Option<i64> {
    let exists = (0..=9999).contains(&year)
        && (1..=12).contains(&month)
        && (1..=days_in_month(year, month)).contains(&day);
    exists.then(|| days_from_civil(year, month, day))
}

/// How many years before the year 0 the count starts: one whole cycle of leap years.
const YEARS_BEFORE_ZERO: u32 = 400;
const DAYS_IN_4_YEARS: u32 = 1461;
const DAYS_IN_400_YEARS: u32 = 146_097;
/// The days from March 1 of the year -400 to 1970-01-01.
const DAYS_BEFORE_1970: u32 = 719_468 + DAYS_IN_400_YEARS;

/// Days since 1970. The month is from 1 to 12, and the year within a few centuries of
/// [`DATE_RANGE`].
#[inline(always)]
pub fn days_from_civil(year: i64, month: i64, day: i64) -> i64 {
    // January and February count as the last months of the year before.
    let is_jan_or_feb = u32::from(month <= 2);
    let year = (year + i64::from(YEARS_BEFORE_ZERO)) as u32 - is_jan_or_feb;
    let month = month as u32 + 12 * is_jan_or_feb - 3;
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    i64::from(days) + day - 1 - i64::from(DAYS_BEFORE_1970)
}

/// The year, month and day. Far outside [`DATE_RANGE`] the answer is meaningless, but nothing
/// fails.
#[inline(always)]
pub fn civil_from_days(days: i64) -> (i64, i64, i64) {
    // Counted in quarter days, an average century is `DAYS_IN_400_YEARS` long and an average year
    // `DAYS_IN_4_YEARS`, so both are found by division. Counting to the last quarter of the day
    // (`| 3`) puts each leap day at the end of its period.
    let quarter_days = (days as u32).wrapping_add(DAYS_BEFORE_1970).wrapping_mul(4) | 3;
    let century = quarter_days / DAYS_IN_400_YEARS;
    let in_century = (quarter_days % DAYS_IN_400_YEARS) | 3;
    let year = century * 100 + in_century / DAYS_IN_4_YEARS;
    let day_of_year = in_century % DAYS_IN_4_YEARS / 4;

    // Find the month from March, then go back to years that begin in January.
    let month = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * month + 2) / 5 + 1;
    let is_jan_or_feb = u32::from(month >= 10);
    (
        i64::from(year + is_jan_or_feb) - i64::from(YEARS_BEFORE_ZERO),
        i64::from(month + 3 - 12 * is_jan_or_feb),
        i64::from(day),
    )
}

/// A timestamp's days since 1970, and its nanoseconds since midnight.
#[inline]
pub fn split_timestamp(nanos: i128) -> (i64, i64) {
    // Dividing 64 bits is much quicker, and they hold the years from 1678 to 2261.
    match i64::try_from(nanos) {
        Ok(nanos) => (nanos.div_euclid(NANOS_PER_DAY), nanos.rem_euclid(NANOS_PER_DAY)),
        Err(_) => (
            nanos.div_euclid(NANOS_PER_DAY.into()) as i64,
            nanos.rem_euclid(NANOS_PER_DAY.into()) as i64,
        ),
    }
}

pub fn nanos_since_1970(time: SystemTime) -> i128 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_calendar_agrees_with_chrono() {
        use chrono::{Datelike, NaiveDate};
        for days in DATE_RANGE.step_by(17).chain([*DATE_RANGE.end()]) {
            let date = NaiveDate::from_epoch_days(days as i32).unwrap();
            let year = date.year().into();
            let month = date.month().into();
            let day = date.day().into();
            assert_eq!(civil_from_days(days), (year, month, day));
            assert_eq!(checked_days_from_civil(year, month, day), Some(days));
        }
    }
}
