//! Conversions to and from the types of other crates, each behind the feature of that name.

#[cfg(feature = "chrono")]
mod with_chrono {
    use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta, TimeZone, Utc};

    use crate::api::convert::mismatch;
    use crate::api::{Date, FromValue, Timestamp, Value};
    use crate::base::error::Result;

    const NANOS_PER_SECOND: i128 = 1_000_000_000;

    /// Whole seconds, and the nanoseconds after them.
    fn split(nanos: i128) -> Option<(i64, u32)> {
        let seconds = nanos.div_euclid(NANOS_PER_SECOND).try_into().ok()?;
        Some((seconds, nanos.rem_euclid(NANOS_PER_SECOND) as u32))
    }

    /// A date that SQL lacks is an error when it is used.
    impl From<NaiveDate> for Value {
        fn from(date: NaiveDate) -> Self {
            Self::Date(Date(date.to_epoch_days()))
        }
    }

    impl From<NaiveDateTime> for Value {
        fn from(time: NaiveDateTime) -> Self {
            time.and_utc().into()
        }
    }

    /// The time in UTC.
    impl<Zone: TimeZone> From<DateTime<Zone>> for Value {
        fn from(time: DateTime<Zone>) -> Self {
            let whole = i128::from(time.timestamp()) * NANOS_PER_SECOND;
            Self::Timestamp(Timestamp(whole + i128::from(time.timestamp_subsec_nanos())))
        }
    }

    impl From<TimeDelta> for Value {
        fn from(span: TimeDelta) -> Self {
            let whole = i128::from(span.num_seconds()) * NANOS_PER_SECOND;
            Self::IntervalDayTime(whole + i128::from(span.subsec_nanos()))
        }
    }

    impl FromValue for NaiveDate {
        fn from_value(value: Value) -> Result<Self> {
            let Value::Date(date) = value else { return mismatch(&value) };
            Self::from_epoch_days(date.days()).map_or_else(|| mismatch(&value), Ok)
        }
    }

    impl FromValue for DateTime<Utc> {
        fn from_value(value: Value) -> Result<Self> {
            let Value::Timestamp(time) = value else { return mismatch(&value) };
            split(time.nanos())
                .and_then(|(seconds, nanos)| Self::from_timestamp(seconds, nanos))
                .map_or_else(|| mismatch(&value), Ok)
        }
    }

    impl FromValue for NaiveDateTime {
        fn from_value(value: Value) -> Result<Self> {
            DateTime::<Utc>::from_value(value).map(|time| time.naive_utc())
        }
    }

    impl FromValue for TimeDelta {
        fn from_value(value: Value) -> Result<Self> {
            let Value::IntervalDayTime(nanos) = value else { return mismatch(&value) };
            split(nanos)
                .and_then(|(seconds, nanos)| Self::new(seconds, nanos))
                .map_or_else(|| mismatch(&value), Ok)
        }
    }
}

#[cfg(feature = "rust_decimal")]
mod with_rust_decimal {
    use crate::api::convert::mismatch;
    use crate::api::{Decimal, FromValue, Value};
    use crate::base::error::Result;

    /// Its 29 digits always fit.
    impl From<rust_decimal::Decimal> for Value {
        fn from(number: rust_decimal::Decimal) -> Self {
            Self::Decimal(Decimal { unscaled: number.mantissa(), scale: number.scale() as u8 })
        }
    }

    /// Zeros at the end are dropped if the number does not fit with them. It is never rounded.
    impl FromValue for rust_decimal::Decimal {
        fn from_value(value: Value) -> Result<Self> {
            let Some(exact) = value.as_exact() else { return mismatch(&value) };
            let at_scale = |scale: u8| {
                Self::try_from_i128_with_scale(exact.at_scale(scale)?, scale.into()).ok()
            };
            (0..=exact.scale).rev().find_map(at_scale).map_or_else(|| mismatch(&value), Ok)
        }
    }
}
