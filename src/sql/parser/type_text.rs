//! Types that are given in a string, as they are to `from_json` and to the file option `types`.
//!
//! The grammar is that of SQL, except that a field may have an odd name without backticks, as in
//! `struct<user-id:int>`.
//!
//! Invariant: every type that `parse_type` returns is one that a table can be declared with, so a column of such a
//! type can be dumped and loaded again.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::cursor::Parser;
use crate::base::error::{Error, ErrorKind, Result, bail};
use crate::sql::START;
use crate::types::DataType;
use crate::types::format::backticked;

/// Matches a field's name, with the `<` or `,` before it and the colon or the type's first letter
/// after it.
static FIELD_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        # A name in backticks is matched only so that nothing inside it is.
        `[^`]*`
        | (?<before> [<,] ) (?:
            # `a b : int`
            (?<before_colon> [^<>,:`]* ) :
            # `zip string`
            | \s* (?<before_space> [^\s<>,:`()]+ ) \s+ (?<type_start> [a-zA-Z] )
        )";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The type that `text` spells, such as `struct<a:array<int>>`.
pub fn parse_type(text: &str) -> Result<DataType> {
    let data_type = parse_value_type(text)?;
    if holds_interval(&data_type) {
        bail!(Invalid, "'{text}' is not a type: a column cannot hold an interval");
    }
    Ok(data_type)
}

/// Like [`parse_type`], but it may also be an interval.
pub fn parse_value_type(text: &str) -> Result<DataType> {
    let parse = || Parser::new(&with_quoted_names(text)?, START)?.whole(Parser::data_type);
    parse().map_err(|error| {
        // A new error, since the parser's position is within `text` and not within the statement.
        let kind =
            if error.kind() == ErrorKind::Limit { ErrorKind::Limit } else { ErrorKind::Invalid };
        Error::new(kind, format!("'{text}' is not a type: {}", error.message()))
    })
}

/// `text` with each field's name in backticks.
fn with_quoted_names(text: &str) -> Result<String> {
    let mut has_empty_name = false;
    let quoted = FIELD_NAME.replace_all(text, |found: &Captures| {
        let Some(name) = found.name("before_colon").or(found.name("before_space")) else {
            return found[0].to_owned();
        };
        let name = name.as_str().trim();
        has_empty_name |= name.is_empty();
        let type_start = found.name("type_start").map_or("", |letter| letter.as_str());
        format!("{}{} {type_start}", &found["before"], backticked(name))
    });
    if has_empty_name {
        bail!(Invalid, "a field needs a name");
    }
    Ok(quoted.into_owned())
}

fn holds_interval(data_type: &DataType) -> bool {
    match data_type {
        DataType::Array(element) => holds_interval(element),
        DataType::Map(key, value) => holds_interval(key) || holds_interval(value),
        DataType::Struct(fields) => fields.iter().any(|field| holds_interval(&field.data_type)),
        other => matches!(other, DataType::IntervalYearMonth | DataType::IntervalDayTime),
    }
}
