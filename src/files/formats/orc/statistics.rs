//! The statistics that a written file records of each column, for each stripe and for all.
//!
//! They are not optional: Hive takes a column with no least value for one of NULLs alone, and skips
//! its stripe.

use super::messages::{
    BucketStatistics, ColumnStatistics, DoubleStatistics, IntegerRange, TextRange,
    TimestampStatistics,
};
use crate::types::format::scalar_text;
use crate::types::{DataType, Scalar};

/// What is known of the values of one column, as they are stored.
#[derive(Clone, Debug)]
pub struct ValueSummary {
    pub data_type: DataType,
    /// How many are not NULL.
    pub count: u64,
    pub has_null: bool,
    pub true_count: u64,
    /// The least and the greatest.
    pub range: Option<(Scalar, Scalar)>,
}

impl ValueSummary {
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.has_null |= other.has_null;
        self.true_count += other.true_count;
        self.range = match (self.range.take(), other.range.clone()) {
            (Some(own), Some(other)) => Some((own.0.min(other.0), own.1.max(other.1))),
            (own, other) => own.or(other),
        };
    }

    pub fn to_message(&self) -> ColumnStatistics {
        let mut message = ColumnStatistics {
            number_of_values: Some(self.count),
            has_null: Some(self.has_null),
            ..ColumnStatistics::default()
        };
        let (least, greatest) = self.range.clone().unwrap_or((Scalar::Null, Scalar::Null));
        let integer = |value: &Scalar| value.as_int().map(|value| value as i64);
        let integers = || IntegerRange { minimum: integer(&least), maximum: integer(&greatest) };
        match &self.data_type {
            DataType::Boolean => {
                message.bucket_statistics = Some(BucketStatistics { count: vec![self.true_count] });
            }
            DataType::Date => message.date_statistics = Some(integers()),
            DataType::Timestamp => {
                // A reader that keeps only milliseconds must still find each value in the range.
                let millis =
                    |value: &Scalar| value.as_int().map(|nanos| nanos.div_euclid(1_000_000));
                message.timestamp_statistics = Some(TimestampStatistics {
                    minimum_utc: millis(&least).map(|millis| millis as i64),
                    maximum_utc: millis(&greatest).map(|millis| millis as i64),
                });
            }
            DataType::Float | DataType::Double => {
                message.double_statistics = Some(double_statistics(&least, &greatest));
            }
            DataType::Decimal { .. } => {
                let text = |value: &Scalar| {
                    (!value.is_null()).then(|| scalar_text(value, &self.data_type))
                };
                message.decimal_statistics =
                    Some(TextRange { minimum: text(&least), maximum: text(&greatest) });
            }
            DataType::Binary => {}
            other if other.is_nested() => {}
            other if other.is_integer() => message.int_statistics = Some(integers()),
            _ => {
                let text = |value: &Scalar| value.as_str().map(String::from);
                message.string_statistics =
                    Some(TextRange { minimum: text(&least), maximum: text(&greatest) });
            }
        }
        message
    }
}

/// A sum of NaN tells readers that there is a NaN, and that the range is of no use.
fn double_statistics(least: &Scalar, greatest: &Scalar) -> DoubleStatistics {
    if greatest.as_float().is_some_and(f64::is_nan) {
        return DoubleStatistics {
            minimum: Some(f64::NEG_INFINITY),
            maximum: Some(f64::INFINITY),
            sum: Some(f64::NAN),
        };
    }
    // Java orders -0.0 before 0.0.
    let with_zero = |value: f64, zero: f64| if value == 0.0 { zero } else { value };
    DoubleStatistics {
        minimum: least.as_float().map(|value| with_zero(value, -0.0)),
        maximum: greatest.as_float().map(|value| with_zero(value, 0.0)),
        sum: None,
    }
}
