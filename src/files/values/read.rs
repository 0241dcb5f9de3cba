//! Reads one value from text, exactly or not at all.

use std::collections::HashSet;

use super::misfit::Misfit;
use super::spelling::Spelling;
use super::{dates, numbers};
use crate::files::limits::unbounded;

use crate::types::format::parse_hex_byte;
use crate::types::parse::{character_count, fit_string, parse_bool, parse_scalar, split_timestamp};
use crate::types::{DataType, Lists, Scalar};

/// Reads a value of a type that is not nested from text with no space around it.
pub fn read_value(
    text: &[u8],
    data_type: &DataType,
    spelling: &Spelling,
) -> Result<Scalar, Misfit> {
    match data_type {
        DataType::Boolean => read_boolean(text).map(Scalar::Bool).ok_or(Misfit::Malformed),
        DataType::Timestamp => dates::read(text, spelling).map(Scalar::Int),
        DataType::Date => match split_timestamp(dates::read(text, spelling)?) {
            (days, 0) => Ok(days.into()),
            _ => Err(Misfit::Inexact),
        },
        DataType::Binary => {
            // `\x00ff` is read as the bytes that it spells, and any other text as itself.
            let hex = text.strip_prefix(b"\\x").filter(|digits| digits.len() % 2 == 0);
            let bytes: Option<Vec<_>> =
                hex.and_then(|digits| digits.chunks(2).map(parse_hex_byte).collect());
            Ok(Scalar::text(bytes.as_deref().unwrap_or(text)))
        }
        DataType::Varchar(length) | DataType::Char(length) => {
            let text = fit_string(text, &unbounded(data_type));
            if character_count(text) <= *length as usize {
                Ok(Scalar::text(text))
            } else {
                Err(Misfit::Inexact)
            }
        }
        _ if data_type.is_numeric() => numbers::read(text, data_type, spelling.mark),
        _ => parse_scalar(text, data_type).ok_or(Misfit::Malformed),
    }
}

fn read_boolean(text: &[u8]) -> Option<bool> {
    parse_bool(text).or_else(|| match &text.to_ascii_lowercase()[..] {
        b"1" | b"t" | b"y" | b"yes" => Some(true),
        b"0" | b"f" | b"n" | b"no" => Some(false),
        _ => None,
    })
}

/// Drops the entries of maps whose key is NULL or repeats an earlier one, as Hive does, and reports
/// each such map.
pub fn with_distinct_keys(maps: Lists, report: &mut dyn FnMut(usize)) -> Lists {
    let keys = &maps.items.fields()[0];
    let mut seen = HashSet::new();
    let mut offsets = vec![0];
    let mut kept = Vec::new();
    for row in 0..maps.offsets.len() - 1 {
        seen.clear();
        let kept_before = kept.len();
        for entry in maps.range(row) {
            if !keys.is_null(entry) && seen.insert(keys.scalar(entry)) {
                kept.push(entry as u32);
            }
        }
        if kept.len() - kept_before < maps.range(row).len() {
            report(row);
        }
        offsets.push(kept.len() as u32);
    }
    if kept.len() == keys.len() {
        maps
    } else {
        Lists { offsets: offsets.into(), items: maps.items.gather(&kept).into() }
    }
}
