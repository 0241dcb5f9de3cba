//! Values in text files: the ways people spell them, and what a column's spellings say about its type.
//!
//! Invariant: a value is read exactly or not at all. Only Hive's rules, for LOAD DATA and external tables, round,
//! and only to the column's scale.

mod cells;
mod dates;
mod declared;
mod evidence;
mod numbers;

use std::collections::HashSet;

pub use cells::{Cells, Escapes, Reading, Report, Rules, Span};
pub use dates::{DateOrder, date_pattern};
pub use evidence::Evidence;
pub use numbers::DecimalMark;

use crate::files::convert::unbounded;
use crate::files::input::ENCODING_OPTION_HINT;
use crate::types::format::parse_hex_byte;
use crate::types::parse::{character_count, fit_string, parse_bool, parse_scalar, split_timestamp};
use crate::types::{DataType, Lists, Scalar};

/// How a column spells numbers and dates. A value that could be read in two ways needs the choice to be made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spelling {
    pub mark: Option<DecimalMark>,
    pub order: Option<DateOrder>,
    /// In `strftime`'s notation. They are tried before the usual spellings.
    pub patterns: Vec<String>,
    /// The column was only guessed to hold numbers, so `007` must not become 7 in silence.
    pub refuses_codes: bool,
    /// The file may well mark thousands with points, so `1.234` needs `mark` to be known.
    pub doubts_points: bool,
    /// The first of the hundred years that years of two digits stand for.
    pub first_year: Option<i32>,
}

impl Spelling {
    /// This spelling, with what it leaves open taken from `other`.
    pub fn or(&self, other: &Self) -> Self {
        let patterns = if self.patterns.is_empty() { other } else { self }.patterns.clone();
        Self {
            mark: self.mark.or(other.mark),
            order: self.order.or(other.order),
            first_year: self.first_year.or(other.first_year),
            patterns,
            ..*self
        }
    }

    /// The choices that some of `spellings` make and none contradicts.
    pub fn agreed<'a>(spellings: impl Iterator<Item = &'a Self> + Clone) -> Self {
        fn only<T: PartialEq>(mut choices: impl Iterator<Item = T>) -> Option<T> {
            choices.next().filter(|first| choices.all(|other| other == *first))
        }
        let mark = only(spellings.clone().filter_map(|spelling| spelling.mark));
        Self {
            mark,
            order: only(spellings.filter_map(|spelling| spelling.order)),
            ..Self::default()
        }
    }
}

/// Why some text is not a value of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    Malformed,
    /// It is of the right kind, but too large, too long or too fine.
    Inexact,
    /// It is a number too large for a table's integer or decimal column, which HiveQL reads as a bad field.
    OutOfRange,
    /// It has leading zeros, which a number would lose.
    Code,
    UnsettledNumber,
    UnsettledPoint,
    UnsettledDate,
    UnsettledYear,
    /// Its bytes are not text in the file's encoding.
    Undecodable,
    /// A JSON string has one of the two escapes that together make a character.
    HalfSurrogate,
    /// It is, or holds, a key or a field that the table lacks.
    Extra,
    /// It repeats a key, or has a map key that is NULL.
    RepeatedKey,
}

impl Misfit {
    pub fn reason(self, data_type: &DataType) -> String {
        let name = if data_type.is_nested() {
            data_type.to_string()
        } else {
            data_type.to_string().to_uppercase()
        };
        match self {
            Self::Malformed => {
                format!("is not {} {name}", if name.starts_with(['I', 'a']) { "an" } else { "a" })
            }
            Self::Inexact | Self::OutOfRange => format!("does not fit {name}"),
            Self::Code => {
                format!("would lose its leading zeros as {name}, which the earlier rows suggested")
            }
            Self::UnsettledNumber => {
                "is ambiguous: its comma may mark decimals or thousands".into()
            }
            Self::UnsettledDate => {
                "is ambiguous: nothing shows whether the day or the month comes first".into()
            }
            Self::UnsettledPoint => "is ambiguous: its point may mark decimals or thousands".into(),
            Self::UnsettledYear => "is ambiguous: nothing shows its century".into(),
            Self::Undecodable => "is not valid text in the file's encoding".into(),
            Self::HalfSurrogate => "has half of a surrogate pair, which is no character".into(),
            Self::Extra => format!("has a part for which {name} has no place"),
            Self::RepeatedKey => "has a key that is repeated or NULL".into(),
        }
    }

    pub fn hint(self) -> &'static str {
        match self {
            Self::Malformed => {
                "if it stands for a missing value, name it in the option null; or set bad rows aside with the option rejects_table or ignore_errors"
            }
            Self::Inexact | Self::OutOfRange => {
                "give the column a wider type, or select from the file and CAST"
            }
            Self::Code => {
                "give the column's type in the option types, or infer from every row with sample_all"
            }
            Self::UnsettledNumber | Self::UnsettledPoint => {
                "give the option decimal_separator as ',' or '.'"
            }
            Self::UnsettledDate => "give the option date_format as 'dmy' or 'mdy'",
            Self::UnsettledYear => {
                "give the option two_digit_years as the first of the hundred years that are meant, such as 1930 or 1969"
            }
            Self::Undecodable => ENCODING_OPTION_HINT,
            Self::Extra => {
                "give the table a place for it, or leave it out with the option ignore_extra_columns"
            }
            Self::HalfSurrogate | Self::RepeatedKey => {
                "set such rows aside with the option rejects_table or ignore_errors"
            }
        }
    }
}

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
            let hex = text.strip_prefix(b"\\x").filter(|digits| digits.len() % 2 == 0);
            let bytes: Option<Vec<_>> =
                hex.and_then(|digits| digits.chunks(2).map(parse_hex_byte).collect());
            Ok(Scalar::text(bytes.as_deref().unwrap_or(text)))
        }
        DataType::Varchar(length) | DataType::Char(length) => {
            let text = fit_string(text, &unbounded(data_type));
            (character_count(text) <= *length as usize)
                .then(|| Scalar::text(text))
                .ok_or(Misfit::Inexact)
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

/// Drops the entries of maps whose key is NULL or repeats an earlier one, as Hive does, and reports each such map.
pub fn with_distinct_keys(maps: Lists, report: &mut dyn FnMut(usize)) -> Lists {
    let (keys, mut seen) = (&maps.items.fields()[0], HashSet::new());
    let (mut offsets, mut kept) = (vec![0], Vec::new());
    for row in 0..maps.offsets.len() - 1 {
        seen.clear();
        let kept_before = kept.len();
        kept.extend(
            maps.range(row)
                .filter(|&entry| !keys.is_null(entry) && seen.insert(keys.scalar(entry)))
                .map(|e| e as u32),
        );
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
