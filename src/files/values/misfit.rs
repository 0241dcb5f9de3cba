//! The reasons for which text is not a value of a type, with the words that tell the user.

use crate::files::input::ENCODING_OPTION_HINT;
use crate::types::DataType;

/// Why some text is not a value of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    Malformed,
    /// It is of the right kind, but too large, too long or too fine.
    Inexact,
    /// It is a number too large for a table's integer or decimal column, which HiveQL reads as a
    /// bad field.
    OutOfRange,
    /// It has leading zeros, which a number would lose.
    Code,
    /// `1,234`, where nothing shows what the comma marks.
    AmbiguousComma,
    /// `1.234`, in a file that may mark thousands with points.
    AmbiguousPoint,
    /// `3/4/2025`, where nothing shows which number is the day.
    AmbiguousDate,
    /// `3/4/45`, where nothing shows the century.
    AmbiguousYear,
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
    /// The words that follow the value in a message.
    pub fn reason(self, data_type: &DataType) -> String {
        let name = if data_type.is_nested() {
            data_type.to_string()
        } else {
            data_type.to_string().to_uppercase()
        };
        match self {
            Self::Malformed => {
                // "an INT", "an array<int>"
                format!("is not {} {name}", if name.starts_with(['I', 'a']) { "an" } else { "a" })
            }
            Self::Inexact | Self::OutOfRange => format!("does not fit {name}"),
            Self::Code => {
                format!("would lose its leading zeros as {name}, which the earlier rows suggested")
            }
            Self::AmbiguousComma => "is ambiguous: its comma may mark decimals or thousands".into(),
            Self::AmbiguousDate => {
                "is ambiguous: nothing shows whether the day or the month comes first".into()
            }
            Self::AmbiguousPoint => "is ambiguous: its point may mark decimals or thousands".into(),
            Self::AmbiguousYear => "is ambiguous: nothing shows its century".into(),
            Self::Undecodable => "is not valid text in the file's encoding".into(),
            Self::HalfSurrogate => "has half of a surrogate pair, which is no character".into(),
            Self::Extra => format!("has a part for which {name} has no place"),
            Self::RepeatedKey => "has a key that is repeated or NULL".into(),
        }
    }

    pub fn hint(self) -> &'static str {
        match self {
            Self::Malformed => {
                "if it stands for a missing value, name it in the option null; or set bad rows \
                 aside with the option rejects_table or ignore_errors"
            }
            Self::Inexact | Self::OutOfRange => {
                "give the column a wider type, or select from the file and CAST"
            }
            Self::Code => {
                "give the column's type in the option types, or infer from every row with \
                 sample_all"
            }
            Self::AmbiguousComma | Self::AmbiguousPoint => {
                "give the option decimal_separator as ',' or '.'"
            }
            Self::AmbiguousDate => "give the option date_format as 'dmy' or 'mdy'",
            Self::AmbiguousYear => {
                "give the option two_digit_years as the first of the hundred years that are \
                 meant, such as 1930 or 1969"
            }
            Self::Undecodable => ENCODING_OPTION_HINT,
            Self::Extra => {
                "give the table a place for it, or leave it out with the option \
                 ignore_extra_columns"
            }
            Self::HalfSurrogate | Self::RepeatedKey => {
                "set such rows aside with the option rejects_table or ignore_errors"
            }
        }
    }
}
