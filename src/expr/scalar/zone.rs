//! Time zones. A TIMESTAMP has none: a zone matters only where one is turned into an instant, or
//! made from one.

use chrono::{DateTime, Datelike, NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;

use crate::base::error::{Result, error};
use crate::base::settings::keys::{SPARK_TIME_ZONE, TIME_ZONE};
use crate::expr::CallContext;
use crate::types::parse::{NANOS_PER_SECOND, SECONDS_PER_DAY, parse_offset};

#[derive(Clone, Copy)]
pub enum Zone {
    /// Seconds east of Greenwich.
    Fixed(i64),
    Named(Tz),
}

/// The abbreviations that Java takes for whole zones, summer time included.
const SHORT_NAMES: &[(&str, Tz)] = &[
    ("AET", Tz::Australia__Sydney),
    ("AST", Tz::America__Anchorage),
    ("BET", Tz::America__Sao_Paulo),
    ("CST", Tz::America__Chicago),
    ("CTT", Tz::Asia__Shanghai),
    ("ECT", Tz::Europe__Paris),
    ("IST", Tz::Asia__Kolkata),
    ("JST", Tz::Asia__Tokyo),
    ("NST", Tz::Pacific__Auckland),
    ("PST", Tz::America__Los_Angeles),
];

impl Zone {
    pub fn parse(name: &str) -> Result<Self> {
        let short = || SHORT_NAMES.iter().find(|(short, _)| *short == name).map(|(_, zone)| *zone);
        let zone = parse_offset(name.as_bytes())
            .map(Self::Fixed)
            .or_else(|| name.parse().ok().or_else(short).map(Self::Named));
        let known = chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
        zone.ok_or_else(|| {
            error!(Invalid, "there is no time zone '{name}'").suggesting(name, known)
        })
    }

    /// The zone as `java.util.TimeZone` finds it, which takes an offset only after `GMT`.
    pub fn known_to_java(name: &str) -> Option<Self> {
        let is_bare_offset =
            parse_offset(name.as_bytes()).is_some() && name != "UTC" && !name.starts_with("GMT");
        if is_bare_offset { None } else { Self::parse(name).ok() }
    }

    pub fn of_session(context: &CallContext) -> Result<Self> {
        let settings = &context.mark_context_dependent().settings;
        match settings.value(TIME_ZONE).or(settings.value(SPARK_TIME_ZONE)) {
            None | Some("") => Ok(Self::Fixed(0)),
            Some(name) if name.eq_ignore_ascii_case("local") => Ok(Self::of_system()),
            Some(name) => Self::parse(name).map_err(|error| error.context(TIME_ZONE.name)),
        }
    }

    fn of_system() -> Self {
        let linked = || {
            let target = std::fs::read_link("/etc/localtime").ok()?;
            let (_, name) = target.to_str()?.split_once("zoneinfo/")?;
            Some(name.to_owned())
        };
        let named =
            std::env::var("TZ").ok().or_else(linked).and_then(|name| Self::parse(&name).ok());
        named.unwrap_or_else(|| Self::Fixed(chrono::Local::now().offset().local_minus_utc().into()))
    }

    /// The seconds that its clocks are ahead of UTC at an instant.
    pub fn offset_at(self, instant: i128) -> i64 {
        match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => {
                zone.offset_from_utc_datetime(&naive(instant)).fix().local_minus_utc().into()
            }
        }
    }

    /// A name that [`parse`](Self::parse) reads.
    pub fn name(self) -> String {
        match self {
            Self::Fixed(_) => self.abbreviation_at(0),
            Self::Named(zone) => zone.name().into(),
        }
    }

    /// Such as `PDT`.
    pub fn abbreviation_at(self, instant: i128) -> String {
        match self {
            Self::Fixed(0) => "UTC".into(),
            Self::Fixed(east) => {
                format!(
                    "GMT{}{:02}:{:02}",
                    if east < 0 { '-' } else { '+' },
                    east.abs() / 3600,
                    east.abs() / 60 % 60
                )
            }
            Self::Named(zone) => zone.offset_from_utc_datetime(&naive(instant)).to_string(),
        }
    }

    /// What its clocks show at an instant.
    pub fn local_time(self, instant: i128) -> i128 {
        instant + i128::from(self.offset_at(instant) * NANOS_PER_SECOND)
    }

    /// The instant at which its clocks show `local`. As in Java, a time that occurs twice or not at
    /// all has the offset from before the change.
    #[inline]
    pub fn instant(self, local: i128) -> i128 {
        if let Self::Fixed(offset) = self {
            return local - i128::from(offset * NANOS_PER_SECOND);
        }
        let day = i128::from(SECONDS_PER_DAY * NANOS_PER_SECOND);
        // The candidates, by the offsets in force a day earlier and a day later.
        let [before, after] = [-day, day]
            .map(|away| local - i128::from(self.offset_at(local + away) * NANOS_PER_SECOND));
        if before != after && self.local_time(before) != local && self.local_time(after) == local {
            after
        } else {
            before
        }
    }
}

/// The zones' tables end with 2099, so a later instant is moved to a year before then that has the
/// same calendar.
fn naive(instant: i128) -> NaiveDateTime {
    let seconds = instant.div_euclid(NANOS_PER_SECOND.into()) as i64;
    let time = DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc();
    let has_same_calendar = |other: &NaiveDateTime| {
        (other.weekday(), other.date().leap_year()) == (time.weekday(), time.date().leap_year())
    };
    let years = if time.year() > 2099 { 2072..2100 } else { 0..0 };
    years.filter_map(|year| time.with_year(year)).find(has_same_calendar).unwrap_or(time)
}
