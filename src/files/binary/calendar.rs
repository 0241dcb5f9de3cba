//! Moves dates between skep's calendar and the one that Java's old classes use.
//!
//! skep's is proleptic Gregorian. The hybrid calendar is Julian up to 1582-10-04, which is followed
//! by 1582-10-15. Files count days from 1970, so one count is a different date in each. To *rebase*
//! a count is to keep the date that it names.

use crate::types::parse::{DATE_RANGE, NANOS_PER_DAY, civil_from_days, days_from_civil};

/// 1582-10-15, from which the calendars agree.
const FIRST_GREGORIAN_DAY: i64 = -141_427;

/// The first of March of the year 0 in the Julian calendar. Counting years from March puts the leap
/// day last.
const JULIAN_MARCH_OF_YEAR_0: i64 = -719_470;

const DAYS_IN_FOUR_YEARS: i64 = 1461;

/// Five months from March or from August.
const DAYS_IN_FIVE_MONTHS: i64 = 153;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Calendar {
    #[default]
    Proleptic,
    Hybrid,
}

impl Calendar {
    /// A day that a file in this calendar holds, as skep counts it. A leap day that only the Julian
    /// calendar has becomes the first of March, as in Spark.
    pub fn read_day(self, stored: i64) -> i64 {
        // A count from further back is no DATE, and is left for the check of the range to refuse.
        let julian_days = DATE_RANGE.start() - DAYS_IN_FOUR_YEARS..FIRST_GREGORIAN_DAY;
        if self == Self::Proleptic || !julian_days.contains(&stored) {
            return stored;
        }
        let days = stored - JULIAN_MARCH_OF_YEAR_0;
        let year = (4 * days + 3).div_euclid(DAYS_IN_FOUR_YEARS);
        let day_of_year = days - (DAYS_IN_FOUR_YEARS * year).div_euclid(4);
        days_from_civil(year, 3, 1) + day_of_year
    }

    /// The inverse of [`Self::read_day`]. The ten days that the hybrid calendar lacks come out ten
    /// days later, as in Java.
    pub fn stored_day(self, day: i64) -> i64 {
        if self == Self::Proleptic || day >= FIRST_GREGORIAN_DAY {
            return day;
        }
        let (year, month, day_of_month) = civil_from_days(day);
        let year = if month < 3 { year - 1 } else { year };
        let months_since_march = (month + 9) % 12;
        let day_of_year = (DAYS_IN_FIVE_MONTHS * months_since_march + 2) / 5 + day_of_month - 1;
        JULIAN_MARCH_OF_YEAR_0 + (DAYS_IN_FOUR_YEARS * year).div_euclid(4) + day_of_year
    }

    /// Whether this calendar has a day of skep's.
    pub fn has_day(self, day: i64) -> bool {
        self == Self::Proleptic || !(FIRST_GREGORIAN_DAY - 10..FIRST_GREGORIAN_DAY).contains(&day)
    }

    /// [`Self::read_day`] for a timestamp.
    pub fn read_time(self, stored: i128) -> i128 {
        with_day(stored, |day| self.read_day(day))
    }

    /// [`Self::stored_day`] for a timestamp.
    pub fn stored_time(self, nanos: i128) -> i128 {
        with_day(nanos, |day| self.stored_day(day))
    }
}

/// Moves a timestamp to another day, at the same time of day.
fn with_day(nanos: i128, rebase: impl Fn(i64) -> i64) -> i128 {
    let nanos_per_day = i128::from(NANOS_PER_DAY);
    if nanos >= i128::from(FIRST_GREGORIAN_DAY) * nanos_per_day {
        return nanos;
    }
    let day = nanos.div_euclid(nanos_per_day) as i64;
    nanos + i128::from(rebase(day) - day) * nanos_per_day
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rebasing_keeps_the_date() {
        let hybrid = Calendar::Hybrid;
        // The day before the first Gregorian one, and Java's count for the first day of the era.
        assert_eq!(hybrid.read_day(FIRST_GREGORIAN_DAY - 1), days_from_civil(1582, 10, 4));
        assert_eq!(hybrid.read_day(-719_164), days_from_civil(1, 1, 1));
        assert_eq!(hybrid.read_day(-2_000_000_000), -2_000_000_000);
        let leap_day = hybrid.stored_day(days_from_civil(1000, 2, 28)) + 1;
        assert_eq!(hybrid.read_day(leap_day), days_from_civil(1000, 3, 1));
        for day in days_from_civil(0, 1, 1)..days_from_civil(1600, 1, 1) {
            assert_eq!(hybrid.read_day(hybrid.stored_day(day)) == day, hybrid.has_day(day));
        }
    }
}
