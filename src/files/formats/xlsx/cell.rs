//! The value in one cell of a sheet, and how a sheet counts days.
//!
//! A date is a number, with a format that shows it as one. It counts days from the start of 1900,
//! or in some workbooks from 1904, and takes 1900 for a leap year.

use calamine::{CellErrorType, DataRef};

use crate::types::format::scalar_text;
use crate::types::parse::{NANOS_PER_DAY, TIMESTAMP_RANGE, parse_timestamp};
use crate::types::{DataType, Scalar};

/// The number of 1970-01-01 among the days from 1900, and among those from 1904.
pub const DAY_OF_1970: i64 = 25_569;
const DAY_OF_1970_FROM_1904: i64 = 24_107;

/// The number of 1900-03-01, from which the leap day that never was makes no difference.
pub const FIRST_SOUND_DAY: i64 = 61;

pub const NANOS_PER_MILLISECOND: i128 = 1_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Number(f64),
    Boolean(bool),
    /// In nanoseconds since 1970.
    Time(i128),
    /// A duration or a time of day, in nanoseconds.
    Duration(i128),
    Text(String),
    /// What a formula gave, such as `#DIV/0!`.
    Error(String),
}

impl Cell {
    /// `None` for a cell that is empty, or that is `#N/A`.
    pub fn of(value: &DataRef, is_from_1904: bool) -> Option<Self> {
        Some(match value {
            DataRef::Empty | DataRef::Error(CellErrorType::NA) => return None,
            DataRef::Int(number) => Self::Number(*number as f64),
            DataRef::Float(number) => Self::Number(*number),
            DataRef::Bool(value) => Self::Boolean(*value),
            DataRef::String(text) if text.is_empty() => return None,
            DataRef::SharedString("") => return None,
            DataRef::String(text) | DataRef::DurationIso(text) => Self::Text(text.clone()),
            DataRef::SharedString(text) => Self::Text((*text).into()),
            DataRef::DateTime(time) if time.is_duration() => {
                Self::Duration(nanoseconds(time.as_f64()))
            }
            DataRef::DateTime(time) => Self::of_date(time.as_f64(), is_from_1904),
            DataRef::DateTimeIso(text) => parse_timestamp(text.as_bytes())
                .map_or_else(|| Self::Text(text.clone()), Self::Time),
            DataRef::Error(error) => Self::Error(error.to_string()),
        })
    }

    fn of_date(days: f64, is_from_1904: bool) -> Self {
        let day_of_1970 = match days.floor() as i64 {
            0 => return Self::Duration(nanoseconds(days)),
            _ if is_from_1904 => DAY_OF_1970_FROM_1904,
            60 => return Self::Text("1900-02-29".into()),
            1..FIRST_SOUND_DAY => DAY_OF_1970 - 1,
            _ => DAY_OF_1970,
        };
        let time = nanoseconds(days) - i128::from(day_of_1970) * i128::from(NANOS_PER_DAY);
        if TIMESTAMP_RANGE.contains(&time) { Self::Time(time) } else { Self::Number(days) }
    }

    /// The narrowest type that holds it, and its value as that type.
    pub fn typed(&self) -> (DataType, Scalar) {
        const MOST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        let nanos_per_day = i128::from(NANOS_PER_DAY);
        match *self {
            Self::Number(number) if number.fract() == 0.0 && number.abs() <= MOST_EXACT => {
                (DataType::BigInt, (number as i64).into())
            }
            Self::Number(number) => (DataType::Double, number.into()),
            Self::Boolean(value) => (DataType::Boolean, value.into()),
            Self::Time(time) if time % nanos_per_day == 0 => {
                (DataType::Date, Scalar::Int(time / nanos_per_day))
            }
            Self::Time(time) => (DataType::Timestamp, Scalar::Int(time)),
            Self::Duration(nanos) => (DataType::IntervalDayTime, Scalar::Int(nanos)),
            Self::Text(ref text) | Self::Error(ref text) => (DataType::String, Scalar::text(text)),
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Any cell's value, spelt out.
    pub fn text(&self) -> String {
        match self {
            // With no exponent, as a sheet shows most numbers.
            Self::Number(number) if (1e-38..1e38).contains(&number.abs()) => number.to_string(),
            _ => {
                let (data_type, value) = self.typed();
                scalar_text(&value, &data_type)
            }
        }
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + if let Self::Text(text) = self { text.len() } else { 0 }
    }
}

/// A sheet is exact only to the millisecond.
fn nanoseconds(days: f64) -> i128 {
    // No sheet shows more days than this.
    let millis = (days.clamp(-1e9, 1e9) * 86_400_000.0).round();
    millis as i128 * NANOS_PER_MILLISECOND
}
