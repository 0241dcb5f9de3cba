//! The calendar of `java.util.GregorianCalendar`, which is Julian before 15 October 1582.
//!
//! A *day number* counts real days since 1970. skep's own dates are Gregorian however old they
//! are, so the two disagree on what an old day is called. A DATE keeps its name across that
//! boundary, as it does when Hive prints it.

use crate::types::parse::{DATE_RANGE, checked_days_from_civil, civil_from_days};

/// The day number of 1582-10-15.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// The day number of the first of March of the year 0, in each calendar.
const GREGORIAN_ORIGIN: i64 = -719_468;
const JULIAN_ORIGIN: i64 = -719_470;
const DAYS_IN_4_YEARS: i64 = 1461;
const DAYS_IN_400_YEARS: i64 = 146_097;

/// A day by its name. The year before 1 is 0, and January is 1.
#[derive(Clone, Copy)]
pub struct CalendarDate {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl CalendarDate {
    /// The name of one of skep's dates.
    pub fn of_date(date: i64) -> Self {
        let (year, month, day) = civil_from_days(date);
        Self { year, month, day }
    }

    pub fn of_day_number(number: i64) -> Self {
        // Years are counted from March, which puts the leap day last.
        let (whole_centuries, days) = if number >= FIRST_GREGORIAN_DAY {
            let quarter_days = 4 * (number - GREGORIAN_ORIGIN) + 3;
            (quarter_days / DAYS_IN_400_YEARS, quarter_days % DAYS_IN_400_YEARS / 4)
        } else {
            (0, number - JULIAN_ORIGIN)
        };
        let year = 100 * whole_centuries + (4 * days + 3).div_euclid(DAYS_IN_4_YEARS);
        let day_of_year = (4 * days + 3).rem_euclid(DAYS_IN_4_YEARS) / 4;
        let month_from_march = (5 * day_of_year + 2) / 153;
        Self {
            year: year + i64::from(month_from_march >= 10),
            month: (month_from_march + 2) % 12 + 1,
            day: day_of_year - (153 * month_from_march + 2) / 5 + 1,
        }
    }

    /// A month or a day that is out of range rolls over, so 30 February is in March.
    pub fn day_number(self) -> i64 {
        let months_from_march = self.year * 12 + self.month - 3;
        let year = months_from_march.div_euclid(12);
        let day_of_year = (153 * months_from_march.rem_euclid(12) + 2) / 5 + self.day - 1;
        let days = 365 * year + year.div_euclid(4) + day_of_year;
        let gregorian = GREGORIAN_ORIGIN + days - year.div_euclid(100) + year.div_euclid(400);
        if gregorian >= FIRST_GREGORIAN_DAY { gregorian } else { JULIAN_ORIGIN + days }
    }

    /// The year as Java prints it: the year before 1 is 1 BC.
    pub fn year_of_era(self) -> i64 {
        if self.year > 0 { self.year } else { 1 - self.year }
    }

    /// The date of skep's that prints as this one does in Java, after rolling over.
    pub fn to_date(self) -> Option<i64> {
        let rolled = Self::of_day_number(self.day_number());
        checked_days_from_civil(rolled.year_of_era(), rolled.month, rolled.day)
    }

    /// The date after rolling over in skep's own calendar, which is that of `java.time`.
    pub fn to_gregorian_date(self) -> Option<i64> {
        let months = self.year * 12 + self.month - 1;
        let first_day =
            checked_days_from_civil(months.div_euclid(12), months.rem_euclid(12) + 1, 1)?;
        Some(first_day + self.day - 1).filter(|date| DATE_RANGE.contains(date))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn day_numbers_and_names_are_inverses() {
        for number in (-1_000_000..4_000_000).step_by(13) {
            assert_eq!(CalendarDate::of_day_number(number).day_number(), number);
        }
    }

    #[test]
    fn ten_days_of_1582_are_missing() {
        let october = |day| CalendarDate { year: 1582, month: 10, day }.day_number();
        assert_eq!(october(15) - october(4), 1);
    }
}
