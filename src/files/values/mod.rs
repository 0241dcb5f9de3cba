//! Values in text files: the ways people spell them, and what a column's spellings say about its type.
//!
//! Invariant: a value is read exactly or not at all. Only Hive's rules, for LOAD DATA and external tables, round.

mod cells;
mod dates;
mod evidence;
mod numbers;

use std::collections::HashSet;

pub use cells::{Cells, Escapes, Reading, Report, Rules, Span};
pub use dates::{DateOrder, date_pattern};
pub use evidence::Evidence;
pub use numbers::DecimalMark;

use crate::files::convert::unbounded;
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
}

impl Spelling {
    /// This spelling, with what it leaves open taken from `other`.
    pub fn or(&self, other: &Self) -> Self {
        let patterns = if self.patterns.is_empty() { other } else { self }.patterns.clone();
        Self { mark: self.mark.or(other.mark), order: self.order.or(other.order), patterns, ..*self }
    }

    /// The choices that some of `spellings` make and none contradicts.
    pub fn agreed<'a>(spellings: impl Iterator<Item = &'a Self> + Clone) -> Self {
        fn only<T: PartialEq>(mut choices: impl Iterator<Item = T>) -> Option<T> {
            choices.next().filter(|first| choices.all(|other| other == *first))
        }
        let mark = only(spellings.clone().filter_map(|spelling| spelling.mark));
        Self { mark, order: only(spellings.filter_map(|spelling| spelling.order)), ..Self::default() }
    }
}

/// Why some text is not a value of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    Malformed,
    /// It is of the right kind, but too large, too long or too fine.
    Inexact,
    /// It has leading zeros, which a number would lose.
    Code,
    UnsettledNumber,
    UnsettledDate,
}

impl Misfit {
    pub fn reason(self, data_type: &DataType) -> String {
        let name = if data_type.is_nested() { data_type.to_string() } else { data_type.to_string().to_uppercase() };
        match self {
            Self::Malformed => format!("is not {} {name}", if name.starts_with(['I', 'a']) { "an" } else { "a" }),
            Self::Inexact => format!("does not fit {name}"),
            Self::Code => format!("would lose its leading zeros as {name}, which the earlier rows suggested"),
            Self::UnsettledNumber => "is ambiguous: its comma may mark decimals or thousands".into(),
            Self::UnsettledDate => "is ambiguous: nothing shows whether the day or the month comes first".into(),
        }
    }

    pub fn hint(self) -> &'static str {
        match self {
            Self::Malformed => {
                "if it stands for a missing value, name it in the option null; or set bad rows aside with the option rejects_table or ignore_errors"
            }
            Self::Inexact => "give the column a wider type, or select from the file and CAST",
            Self::Code => "give the column's type in the option types, or infer from every row with sample_all",
            Self::UnsettledNumber => "give the option decimal_separator as ',' or '.'",
            Self::UnsettledDate => "give the option date_format as 'dmy' or 'mdy'",
        }
    }
}

/// Reads a value of a type that is not nested from text with no space around it.
pub fn read_value(text: &[u8], data_type: &DataType, spelling: &Spelling) -> Result<Scalar, Misfit> {
    match data_type {
        DataType::Boolean => read_boolean(text).map(Scalar::Bool).ok_or(Misfit::Malformed),
        DataType::Timestamp => dates::read(text, spelling).map(Scalar::Int),
        DataType::Date => match split_timestamp(dates::read(text, spelling)?) {
            (days, 0) => Ok(days.into()),
            _ => Err(Misfit::Inexact),
        },
        DataType::Binary => {
            let hex = text.strip_prefix(b"\\x").filter(|digits| digits.len() % 2 == 0);
            let bytes: Option<Vec<_>> = hex.and_then(|digits| digits.chunks(2).map(parse_hex_byte).collect());
            Ok(Scalar::text(bytes.as_deref().unwrap_or(text)))
        }
        DataType::Varchar(length) | DataType::Char(length) => {
            let text = fit_string(text, &unbounded(data_type));
            (character_count(text) <= *length as usize).then(|| Scalar::text(text)).ok_or(Misfit::Inexact)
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

/// Drops the entries of maps whose key is NULL or repeats an earlier one, as Hive does.
pub fn with_distinct_keys(maps: Lists) -> Lists {
    let (keys, mut seen) = (&maps.items.fields()[0], HashSet::new());
    let (mut offsets, mut kept) = (vec![0], Vec::new());
    for row in 0..maps.offsets.len() - 1 {
        seen.clear();
        kept.extend(
            maps.range(row).filter(|&entry| !keys.is_null(entry) && seen.insert(keys.scalar(entry))).map(|e| e as u32),
        );
        offsets.push(kept.len() as u32);
    }
    if kept.len() == keys.len() {
        maps
    } else {
        Lists { offsets: offsets.into(), items: maps.items.gather(&kept).into() }
    }
}
