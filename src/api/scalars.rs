//! The SQL values that Rust has no type for. Each is always within SQL's range.

use std::fmt;
use std::str::FromStr;

use crate::base::error::{Error, Result, bail, error};
use crate::expr::decimal::divide_rounded;
use crate::types::parse::{self, DATE_RANGE, POWERS_OF_TEN, TIMESTAMP_RANGE};
use crate::types::{DataType, Scalar, format};

/// An exact number of up to 38 digits. Two are equal only if their scales are too.
///
/// ```
/// let price: skep::Decimal = "12.50".parse()?;
/// assert_eq!((price.unscaled(), price.scale(), price.to_string()), (1250, 2, "12.50".into()));
/// # Ok::<(), skep::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decimal {
    pub(super) unscaled: i128,
    pub(super) scale: u8,
}

impl Decimal {
    /// The number `unscaled` / 10^`scale`.
    pub fn new(unscaled: i128, scale: u8) -> Result<Self> {
        let decimal = Self { unscaled, scale };
        if decimal.precision() > DataType::MAX_PRECISION {
            bail!(Data, "a decimal has at most {} digits", DataType::MAX_PRECISION);
        }
        Ok(decimal)
    }

    /// The number times 10^scale.
    pub fn unscaled(self) -> i128 {
        self.unscaled
    }

    /// The digits after the point.
    pub fn scale(self) -> u8 {
        self.scale
    }

    /// The digits that a DECIMAL type needs in order to hold it.
    pub(super) fn precision(self) -> u8 {
        (self.unscaled.unsigned_abs().max(1).ilog10() as u8 + 1).max(self.scale)
    }

    /// The unscaled value at another scale, if that holds it exactly.
    pub(super) fn at_scale(self, scale: u8) -> Option<i128> {
        let factor = POWERS_OF_TEN.get(usize::from(self.scale.abs_diff(scale)))?;
        if scale >= self.scale {
            return self.unscaled.checked_mul(*factor);
        }
        (self.unscaled % factor == 0).then(|| self.unscaled / factor)
    }
}

impl FromStr for Decimal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let invalid = || error!(Data, "'{text}' is not a decimal");
        // Without this, the sign in ".-5" would be read as the number's own.
        if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(invalid());
        }
        let unscaled = [whole, fraction].concat().parse().map_err(|_| invalid())?;
        let scale = fraction.len().try_into().map_err(|_| invalid())?;
        Self::new(unscaled, scale)
    }
}

/// A precision, as in `{:.2}`, rounds halves away from zero.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = f.precision().unwrap_or(self.scale.into());
        let scale = places.min(self.scale.into()) as u8;
        let unscaled =
            divide_rounded(self.unscaled, POWERS_OF_TEN[usize::from(self.scale - scale)]);
        let of = DataType::Decimal { precision: DataType::MAX_PRECISION, scale };
        let digits = format::scalar_text(&Scalar::Int(unscaled.abs()), &of);
        // Places beyond the number's own scale are filled with zeros.
        let point = if scale == 0 && places > 0 { "." } else { "" };
        let zeros = "0".repeat(places - usize::from(scale));
        f.pad_integral(unscaled >= 0, "", &format!("{digits}{point}{zeros}"))
    }
}

/// A day in the proleptic Gregorian calendar, up to the year 9999.
///
/// ```
/// let day: skep::Date = "1970-01-31".parse()?;
/// assert_eq!((day.days(), day.ymd()), (30, (1970, 1, 31)));
/// # Ok::<(), skep::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(pub(super) i32);

impl Date {
    /// The date of a year, a month from 1 and a day from 1.
    pub fn from_ymd(year: i32, month: u32, day: u32) -> Result<Self> {
        let days = parse::checked_days_from_civil(year.into(), month.into(), day.into());
        days.map(|days| Self(days as i32))
            .ok_or_else(|| error!(Data, "{year}-{month}-{day} is not a date"))
    }

    /// The date that is `days` after 1970-01-01.
    pub fn from_days(days: i32) -> Result<Self> {
        if !DATE_RANGE.contains(&days.into()) {
            bail!(Data, "the date is out of range");
        }
        Ok(Self(days))
    }

    /// The year, month and day.
    pub fn ymd(self) -> (i32, u32, u32) {
        let (year, month, day) = parse::civil_from_days(self.0.into());
        (year as i32, month as u32, day as u32)
    }

    /// The days since 1970-01-01.
    pub fn days(self) -> i32 {
        self.0
    }
}

impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let days = parse::parse_date(text.as_bytes())
            .ok_or_else(|| error!(Data, "'{text}' is not a date"))?;
        Ok(Self(days as i32))
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        display_as(f, self.0.into(), &DataType::Date)
    }
}

/// A date and a time of day, to the nanosecond, with no time zone.
///
/// ```
/// let time: skep::Timestamp = "1970-01-01 00:00:01.5".parse()?;
/// assert_eq!(time.nanos(), 1_500_000_000);
/// # Ok::<(), skep::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub(super) i128);

impl Timestamp {
    /// The time that is `nanos` nanoseconds after 1970-01-01 00:00:00.
    pub fn from_nanos(nanos: i128) -> Result<Self> {
        if !TIMESTAMP_RANGE.contains(&nanos) {
            bail!(Data, "the time is out of range");
        }
        Ok(Self(nanos))
    }

    /// The nanoseconds since 1970-01-01 00:00:00.
    pub fn nanos(self) -> i128 {
        self.0
    }

    /// The day.
    pub fn date(self) -> Date {
        let (days, _) = parse::split_timestamp(self.0);
        Date(days as i32)
    }
}

impl From<Date> for Timestamp {
    fn from(date: Date) -> Self {
        Self(i128::from(date.0) * i128::from(parse::NANOS_PER_DAY))
    }
}

/// The time in UTC.
impl TryFrom<std::time::SystemTime> for Timestamp {
    type Error = Error;

    fn try_from(time: std::time::SystemTime) -> Result<Self> {
        Self::from_nanos(crate::types::parse::nanos_since_1970(time))
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse::parse_timestamp(text.as_bytes())
            .map(Self)
            .ok_or_else(|| error!(Data, "'{text}' is not a timestamp"))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        display_as(f, self.0, &DataType::Timestamp)
    }
}

fn display_as(f: &mut fmt::Formatter<'_>, value: i128, data_type: &DataType) -> fmt::Result {
    f.pad(&format::scalar_text(&Scalar::Int(value), data_type))
}
