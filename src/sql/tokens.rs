//! Text to tokens: sqlparser's tokenizer finds their edges, and this file gives them Hive's meaning.

use std::borrow::Cow;

use sqlparser::dialect::Dialect;
use sqlparser::tokenizer::{Location, Token as Raw, Tokenizer, Whitespace};

use super::escapes::unescape;
use super::position::advance;
use super::scanner::without_raw_backslashes;
use crate::base::error::{Error, Position, Result, error};
use crate::types::format::unbackticked;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or a name, in lower case.
    Word,
    QuotedName,
    /// In single quotes, or raw.
    String,
    DoubleQuoted,
    /// In lower case, with its suffix.
    Number,
    /// The digits of `0xAB` or `x'AB'`.
    Hex,
    /// `?` or `$1`
    Parameter,
    /// What is within a `/*+ */` that follows SELECT.
    Hint,
    Symbol,
    End,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Without quotes or escapes.
    pub value: Cow<'a, str>,
    /// The bytes of the statement that it covers.
    pub start: usize,
    pub end: usize,
    pub position: Position,
}

#[derive(Debug)]
struct HiveTokens;

impl Dialect for HiveTokens {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '`'
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        true
    }

    fn supports_national_string_literal(&self) -> bool {
        false
    }

    fn supports_numeric_prefix(&self) -> bool {
        true
    }

    fn supports_dollar_placeholder(&self) -> bool {
        true
    }
}

/// Any other run of symbols is taken a character at a time, so that `>>` closes two types.
const LONG_SYMBOLS: [&str; 11] =
    ["<=>", "<=", ">=", "<>", "!=", "==", "||", "&&", "::", "=>", ":="];

/// The tokens of `text`, without blanks or comments, and then one of kind `End`.
pub fn tokenize(text: &str, origin: Position) -> Result<Vec<Token<'_>>> {
    let place = |Location { line, column }| match (line as usize, column as usize) {
        (1, column) => Position { line: origin.line, column: origin.column + column - 1 },
        (line, column) => Position { line: origin.line + line - 1, column },
    };
    // sqlparser's escapes are not Hive's, so strings are taken raw.
    let mut raw = Vec::new();
    let masked = without_raw_backslashes(text);
    let outcome = Tokenizer::new(&HiveTokens, &masked)
        .with_unescape(false)
        .tokenize_with_location_into_buf(&mut raw);

    let mut tokens: Vec<Token> = Vec::new();
    let (mut end, mut following) = (0, origin);
    for spanned in raw {
        let (start, position, limit) = (end, following, place(spanned.span.end));
        for c in text[start..].chars() {
            if following >= limit {
                break;
            }
            following = advance(following, &text[end..end + c.len_utf8()]);
            end += c.len_utf8();
        }
        let source = &text[start..end];
        let (kind, value) = match spanned.token {
            Raw::Whitespace(Whitespace::MultiLineComment(comment))
                if comment.starts_with('+')
                    && tokens.last().is_some_and(|last| last.value == "select") =>
            {
                (Kind::Hint, source[3..source.len() - 2].into())
            }
            Raw::Whitespace(_) => continue,
            Raw::Word(word) if word.quote_style.is_some() => {
                (Kind::QuotedName, unbackticked(&word.value).into())
            }
            Raw::Word(_) | Raw::Number(..) => {
                // The tokenizer ends a number before the suffix of `1e3BD`.
                let number = tokens.pop_if(|last| last.kind == Kind::Number && last.end == start);
                let (start, position) =
                    number.map_or((start, position), |number| (number.start, number.position));
                let value = lower_case(&text[start..end]);
                let kind = if is_number(&value) { Kind::Number } else { Kind::Word };
                tokens.push(Token { kind, value, start, end, position });
                continue;
            }
            Raw::SingleQuotedString(_) | Raw::DoubleQuotedString(_)
                if let Some(prefix) = tokens.pop_if(|last| {
                    last.kind == Kind::Word && last.value == "r" && last.end == start
                }) =>
            {
                let value = unescape(&text[prefix.start..end]);
                tokens.push(Token { kind: Kind::String, value, end, ..prefix });
                continue;
            }
            Raw::SingleQuotedString(_) => (Kind::String, unescape(source)),
            Raw::DoubleQuotedString(_) => (Kind::DoubleQuoted, unescape(source)),
            Raw::HexStringLiteral(digits) => (Kind::Hex, digits.into()),
            Raw::Placeholder(_) => (Kind::Parameter, source.into()),
            _ if LONG_SYMBOLS.contains(&source) => (Kind::Symbol, source.into()),
            _ => {
                tokens.extend(source.char_indices().map(|(offset, c)| {
                    let (position, start) = (advance(position, &source[..offset]), start + offset);
                    let end = start + c.len_utf8();
                    Token {
                        kind: Kind::Symbol,
                        value: text[start..end].into(),
                        start,
                        end,
                        position,
                    }
                }));
                continue;
            }
        };
        tokens.push(Token { kind, value, start, end, position });
    }
    if outcome.is_err() {
        return Err(unreadable(&text[end..]).at(following));
    }
    let (end, position) = match tokens.last() {
        Some(last) => (last.end, advance(last.position, &text[last.start..last.end])),
        None => (0, origin),
    };
    tokens.push(Token { kind: Kind::End, value: "".into(), start: end, end, position });
    Ok(tokens)
}

fn unreadable(rest: &str) -> Error {
    match rest.chars().next().unwrap_or_default() {
        '\'' | '"' | 'x' | 'X' => error!(Syntax, "this string has no closing quote"),
        '`' => error!(Syntax, "this name has no closing backtick"),
        '/' => error!(Syntax, "this comment has no closing */"),
        other => error!(Syntax, "unexpected character {other:?}"),
    }
}

fn lower_case(word: &str) -> Cow<'_, str> {
    if word.chars().any(char::is_uppercase) { word.to_lowercase().into() } else { word.into() }
}

/// A number's digits, and the letters that give its type.
pub fn split_suffix(number: &str) -> (&str, &str) {
    number.split_at(number.trim_end_matches(char::is_alphabetic).len())
}

/// In Hive a name may begin with a digit too.
fn is_number(word: &str) -> bool {
    let (digits, suffix) = split_suffix(word);
    word.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && (digits.contains('.')
            || (["", "y", "s", "l", "f", "d", "bd"].contains(&suffix)
                && digits.parse::<f64>().is_ok()))
}
