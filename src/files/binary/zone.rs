//! The time zone that a file says it was written in.
//!
//! Hive and Spark store a wall-clock time as the instant that it was in the writer's zone. To get
//! it back takes the rules that the writer used, and `java.util.TimeZone` has rules of its own.

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::{OffsetComponents, Tz, TzOffset};

use crate::base::error::{Result, error};
use crate::files::names::shown;
use crate::types::parse::{
    DATE_RANGE, NANOS_PER_SECOND, SECONDS_PER_DAY, civil_from_days, days_from_civil, parse_offset,
};

/// 1900-01-01 in UTC, before which `java.util.TimeZone` knows nothing of a zone's history.
pub const START_OF_1900: i64 = -2_208_988_800;

/// The last year for which `chrono-tz` lists changes of the clocks.
const LAST_LISTED_YEAR: i64 = 2099;

/// The abbreviations of `java.time.ZoneId.SHORT_IDS`.
const SHORT_NAMES: &[(&str, &str)] = &[
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("EST", "-05:00"),
    ("HST", "-10:00"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("MST", "-07:00"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriterZone {
    /// Seconds east of Greenwich.
    Fixed(i64),
    Named(Tz),
}

/// What a zone's clocks are taken to have shown before 1900.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZoneRules {
    /// What the time zone database says, which is local mean time for most of history.
    Database,
    /// The zone's present standard time, as in `java.util.TimeZone`.
    OldJava,
}

impl WriterZone {
    pub const UTC: Self = Self::Fixed(0);

    /// Takes any name that Java gives a zone.
    pub fn parse(name: &str) -> Result<Self> {
        let short = SHORT_NAMES.iter().find(|(short, _)| *short == name);
        let name = short.map_or(name, |(_, full)| full);
        let prefixes = ["GMT", "UTC", "UT"];
        let offset = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        if matches!(offset, "" | "Z") {
            return Ok(Self::UTC);
        }
        let fixed = parse_offset(offset.as_bytes()).map(Self::Fixed);
        fixed.or_else(|| name.parse().ok().map(Self::Named)).ok_or_else(|| {
            error!(Unsupported, "it was written in the time zone {}, which is unknown", shown(name))
        })
    }

    /// The seconds by which its clocks are ahead of UTC at an instant, which is in seconds too.
    pub fn offset_at(self, instant: i64, rules: ZoneRules) -> i64 {
        match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) if rules == ZoneRules::OldJava && instant < START_OF_1900 => {
                standard_offset(zone)
            }
            Self::Named(zone) => listed_offset(zone, instant).fix().local_minus_utc().into(),
        }
    }

    /// What its clocks showed at an instant. Both are in nanoseconds.
    pub fn wall_clock(self, instant: i128, rules: ZoneRules) -> i128 {
        let nanos_per_second = i128::from(NANOS_PER_SECOND);
        let seconds = instant.div_euclid(nanos_per_second) as i64;
        instant + i128::from(self.offset_at(seconds, rules)) * nanos_per_second
    }

    /// When its clocks showed a time, by the database's rules. Both are in nanoseconds.
    pub fn instant(self, wall_clock: i128) -> i128 {
        // The offset at a time that is some hours out gives one that is near enough.
        let offset_near = |time| self.wall_clock(time, ZoneRules::Database) - time;
        wall_clock - offset_near(wall_clock - offset_near(wall_clock))
    }
}

/// The offset outside summer time, under the zone's latest rules.
fn standard_offset(zone: Tz) -> i64 {
    let in_month = |month| days_from_civil(LAST_LISTED_YEAR, month, 1) * SECONDS_PER_DAY;
    let offsets = [1, 7].map(|month| listed_offset(zone, in_month(month)));
    // The database calls Ireland's summer its standard time. Java does not.
    let standard = |offset: &TzOffset| {
        offset.base_utc_offset().num_seconds() + offset.dst_offset().num_seconds().min(0)
    };
    standard(&offsets[0]).min(standard(&offsets[1]))
}

fn listed_offset(zone: Tz, instant: i64) -> TzOffset {
    // An instant beyond these is no TIMESTAMP, whatever its offset.
    let instant =
        instant.clamp(DATE_RANGE.start() * SECONDS_PER_DAY, DATE_RANGE.end() * SECONDS_PER_DAY);
    let (year, ..) = civil_from_days(instant.div_euclid(SECONDS_PER_DAY));
    let mut listed = instant;
    if year > LAST_LISTED_YEAR {
        // The rules go by weekdays, so a listed year with the same calendar has the same changes.
        let first_day = |year| days_from_civil(year, 1, 1);
        let calendar = |year| (first_day(year) % 7, first_day(year + 1) - first_day(year));
        let twin = (1970..=LAST_LISTED_YEAR).rfind(|&twin| calendar(twin) == calendar(year));
        listed -= (first_day(year) - first_day(twin.unwrap_or(year))) * SECONDS_PER_DAY;
    }
    let time = DateTime::from_timestamp(listed, 0).unwrap_or_default();
    zone.offset_from_utc_datetime(&time.naive_utc())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hours(zone: &str, year: i64, month: i64, rules: ZoneRules) -> f64 {
        let instant = days_from_civil(year, month, 15) * SECONDS_PER_DAY;
        WriterZone::parse(zone).unwrap().offset_at(instant, rules) as f64 / 3600.0
    }

    #[test]
    fn zones_have_javas_names_and_rules() {
        assert_eq!(hours("GMT+08:00", 2024, 1, ZoneRules::Database), 8.0);
        assert_eq!(hours("Etc/GMT+8", 2024, 1, ZoneRules::Database), -8.0);
        assert_eq!(hours("PST", 2024, 7, ZoneRules::Database), -7.0);
        assert_eq!(hours("PST", 2400, 7, ZoneRules::Database), -7.0);
        assert_eq!(hours("PST", 2400, 1, ZoneRules::Database), -8.0);
        assert_eq!(hours("Asia/Kolkata", 1800, 1, ZoneRules::OldJava), 5.5);
        assert_eq!(hours("Europe/Dublin", 1800, 1, ZoneRules::OldJava), 0.0);
        assert!(hours("Asia/Kolkata", 1800, 1, ZoneRules::Database) > 5.8);
        assert!(WriterZone::parse("Mars/Olympus").is_err());
    }
}
