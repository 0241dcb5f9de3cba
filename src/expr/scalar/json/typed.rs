//! Reads JSON as a value of a SQL type.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::text::JsonText;
use crate::base::error::error;
use crate::expr::binding::ArgRow;
use crate::expr::kernels::number_text::place;
use crate::expr::scalar::collection::map_of;
use crate::types::parse::{character_count, parse_scalar};
use crate::types::{DataType, Scalar};

impl JsonText<'_> {
    /// The value as one of `data_type`, or `None` if it is of another kind.
    pub fn read(self, row: ArgRow, data_type: &DataType) -> Option<Scalar> {
        let read = |json: Option<Self>, data_type| {
            json.and_then(|json| json.read(row, data_type)).unwrap_or(Scalar::Null)
        };
        Some(match data_type {
            _ if self.0 == "null" => return None,
            DataType::Array(element) => {
                Scalar::List(self.children('[')?.map(|item| read(Some(item), element)).collect())
            }
            DataType::Map(key, value) => map_of(
                self.entries()?
                    .map(|(name, item)| (read(Some(name), key), read(Some(item), value))),
            ),
            DataType::Struct(fields) => {
                let named: Vec<_> = self
                    .entries()?
                    .filter_map(|(name, value)| Some((name.string()?, value)))
                    .collect();
                let value = |wanted: &str| {
                    named
                        .iter()
                        .rfind(|(name, _)| is_same_name(name, wanted))
                        .map(|&(_, value)| value)
                };
                Scalar::Struct(
                    fields.iter().map(|field| read(value(&field.name), &field.data_type)).collect(),
                )
            }
            DataType::Binary => Scalar::text(STANDARD.decode(self.string()?.as_bytes()).ok()?),
            _ => {
                let text = self.string().unwrap_or(self.0.into());
                let value = parse_scalar(text.as_bytes(), data_type);
                if is_too_large(&text, value.as_ref(), data_type) {
                    row.lose(|| {
                        error!(Data, "the JSON value {} does not fit {data_type}", self.0)
                    })?;
                }
                value?
            }
        })
    }
}

/// Whether `text` is the right kind of value for the type, but was cut or refused when it was read
/// as `value`.
fn is_too_large(text: &str, value: Option<&Scalar>, data_type: &DataType) -> bool {
    let is_number =
        || place(text.as_bytes(), 0).is_some() && text.ends_with(|c: char| c.is_ascii_digit());
    match (data_type, value) {
        (DataType::Varchar(length), _) => character_count(text.as_bytes()) > *length as usize,
        (DataType::Char(length), _) => {
            character_count(text.trim_end_matches(' ').as_bytes()) > *length as usize
        }
        (_, Some(Scalar::Float(float))) => float.is_infinite() && is_number(),
        (_, None) => data_type.is_numeric() && is_number(),
        _ => false,
    }
}

/// Whether a key is the lower-case name of a field, but for its case.
fn is_same_name(key: &str, field: &str) -> bool {
    key.eq_ignore_ascii_case(field) || (!key.is_ascii() && key.to_lowercase() == field)
}
