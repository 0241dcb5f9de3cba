//! The casts whose values depend on the dialect, in the styles that are not skep's own.

use arrow_buffer::BooleanBuffer;

use super::cast::cast;
use super::lanes::{each_valid, wrap};
use crate::base::dialect::values::{
    DateArguments, DecimalBlanks, DecimalText, IntegerOverflow, TimeCasts, TruthWords, ValueRules,
};
use crate::base::error::Result;
use crate::expr::java::time_text::{sql_timestamp, take_date, trimmed};
use crate::expr::tree::{CastKind, CastStyle};
use crate::types::format::{trim_fraction, write_decimal};
use crate::types::parse::{parse_decimal, split_timestamp};
use crate::types::{Column, ColumnData, DataType, TextsBuilder};

impl CastStyle {
    pub fn of(from: &DataType, to: &DataType, kind: &CastKind, rules: ValueRules) -> Self {
        let rolls_over = rules.time_casts == TimeCasts::RolledOver;
        match (from, to) {
            (DataType::Decimal { scale: 1.., .. }, _)
                if to.is_string() && rules.decimal_text == DecimalText::Trimmed =>
            {
                Self::TrimmedDecimal
            }
            (DataType::Timestamp, _)
                if to.is_integer() && rules.integer_overflow == IntegerOverflow::Wrap =>
            {
                Self::WrappedSeconds
            }
            _ if !from.is_string() => Self::Own,
            (_, DataType::Boolean) if rules.truth_words == TruthWords::AnyButEmpty => {
                Self::NonEmpty
            }
            (_, DataType::Decimal { .. }) if rules.decimal_blanks == DecimalBlanks::Spaces => {
                Self::SpacedDecimal
            }
            (_, DataType::Date) if *kind == CastKind::Argument => Self::of_date_argument(rules),
            (_, DataType::Date | DataType::Timestamp) if rolls_over => Self::SqlTimestamp,
            _ => Self::Own,
        }
    }

    /// How a function that takes a date reads a string.
    pub fn of_date_argument(rules: ValueRules) -> Self {
        match rules.date_arguments {
            DateArguments::AsCast => Self::Own,
            DateArguments::RolledOver => Self::RolledDate,
            DateArguments::LeadingFields => Self::LeadingDate,
        }
    }
}

/// Converts a flat column. A decimal becomes a STRING, whatever string type `to` is.
pub fn cast_in_style(
    style: CastStyle,
    column: &Column,
    from: &DataType,
    to: &DataType,
) -> Result<Column> {
    let read = |parse: &dyn Fn(&str) -> Option<i128>| {
        let texts = column.texts();
        let read_row = |row| parse(str::from_utf8(texts.get(row)).ok()?);
        let (values, nulls) = each_valid(column.len(), column.nulls(), read_row);
        Column::from_wides(values).with_nulls(nulls)
    };
    Ok(match (style, from) {
        (CastStyle::TrimmedDecimal, &DataType::Decimal { scale, .. }) => {
            trimmed_decimals(column, scale)
        }
        (CastStyle::WrappedSeconds, _) => {
            let seconds = cast(column, from, &DataType::BigInt)?;
            Column::new(ColumnData::Int(wrap(&seconds.ints(), to).into()), seconds.nulls().cloned())
        }
        (CastStyle::SpacedDecimal, _) if let DataType::Decimal { precision, scale } = *to => {
            read(&|text| parse_decimal(text.trim_matches(' ').as_bytes(), precision, scale))
        }
        (CastStyle::NonEmpty, _) => {
            column.texts().iter().map(|text| !text.is_empty()).collect::<BooleanBuffer>().into()
        }
        (CastStyle::SqlTimestamp, _) if *to == DataType::Timestamp => read(&sql_timestamp),
        (CastStyle::SqlTimestamp, _) => {
            read(&|text| Some(split_timestamp(sql_timestamp(text)?).0.into()))
        }
        (CastStyle::LeadingDate, _) => {
            read(&|mut text| Some(take_date(&mut text)?.to_date()?.into()))
        }
        (CastStyle::RolledDate, _) => read(&|text| {
            let mut rest = trimmed(text);
            let date = take_date(&mut rest)?.to_gregorian_date()?;
            (rest.is_empty() || rest.starts_with([' ', 'T'])).then_some(date.into())
        }),
        _ => cast(column, from, to)?,
    })
}

fn trimmed_decimals(column: &Column, scale: u8) -> Column {
    let mut texts = TextsBuilder::with_capacity(column.len());
    for &value in column.wides().iter() {
        texts.push_with(|out| {
            write_decimal(out, value, scale);
            trim_fraction(out);
        });
    }
    texts.finish().into()
}
