//! Text to tokens: sqlparser's tokenizer finds their edges, and this file gives them Hive's
//! meaning.

use std::borrow::Cow;

use sqlparser::dialect::Dialect;
use sqlparser::tokenizer::{Location, Token as RawToken, Tokenizer, Whitespace};

use super::escapes::unescape;
use super::position::advance;
use super::scanner::without_raw_backslashes;
use crate::base::error::{Error, Position, Result, error};
use crate::types::format::unbackticked;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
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
    /// The text of a `/*+ */` that follows SELECT.
    Hint,
    Symbol,
    End,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    /// Without quotes or escapes.
    pub value: Cow<'a, str>,
    /// The bytes of the statement that it covers.
    pub start: usize,
    pub end: usize,
    pub position: Position,
}

/// Tells sqlparser's tokenizer where Hive's words and strings end.
#[derive(Debug)]
struct HiveDialect;

impl Dialect for HiveDialect {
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
    // sqlparser's escapes are not Hive's, so strings are taken raw.
    let mut raw_tokens = Vec::new();
    let masked = without_raw_backslashes(text);
    let outcome = Tokenizer::new(&HiveDialect, &masked)
        .with_unescape(false)
        .tokenize_with_location_into_buf(&mut raw_tokens);

    let mut tokens: Vec<Token> = Vec::new();
    // Where the previous raw token ended, as a byte and as a position. Blanks and comments are raw
    // tokens too, so the next one starts there.
    let mut end = 0;
    let mut end_position = origin;
    for spanned in raw_tokens {
        let start = end;
        let position = end_position;

        // sqlparser gives lines and columns only, so walk the text to find the token's last byte.
        let span_end = position_in_script(spanned.span.end, origin);
        for c in text[start..].chars() {
            if end_position >= span_end {
                break;
            }
            end_position = advance(end_position, &text[end..end + c.len_utf8()]);
            end += c.len_utf8();
        }

        let source = &text[start..end];
        let (kind, value) = match spanned.token {
            RawToken::Whitespace(Whitespace::MultiLineComment(comment))
                if comment.starts_with('+')
                    && tokens.last().is_some_and(|last| last.value == "select") =>
            {
                (TokenKind::Hint, source["/*+".len()..source.len() - "*/".len()].into())
            }
            RawToken::Whitespace(_) => continue,
            RawToken::Word(word) if word.quote_style.is_some() => {
                (TokenKind::QuotedName, unbackticked(&word.value).into())
            }
            RawToken::Word(_) | RawToken::Number(..) => {
                // The tokenizer ends a number before the suffix of `1e3BD`.
                let number =
                    tokens.pop_if(|last| last.kind == TokenKind::Number && last.end == start);
                let (start, position) =
                    number.map_or((start, position), |number| (number.start, number.position));
                let value = lower_case(&text[start..end]);
                let kind = if is_number(&value) { TokenKind::Number } else { TokenKind::Word };
                tokens.push(Token { kind, value, start, end, position });
                continue;
            }
            // The tokenizer reads the raw string `r'...'` as a word and a string, so join them.
            RawToken::SingleQuotedString(_) | RawToken::DoubleQuotedString(_)
                if let Some(prefix) = tokens.pop_if(|last| {
                    last.kind == TokenKind::Word && last.value == "r" && last.end == start
                }) =>
            {
                let value = unescape(&text[prefix.start..end]);
                tokens.push(Token { kind: TokenKind::String, value, end, ..prefix });
                continue;
            }
            RawToken::SingleQuotedString(_) => (TokenKind::String, unescape(source)),
            RawToken::DoubleQuotedString(_) => (TokenKind::DoubleQuoted, unescape(source)),
            RawToken::HexStringLiteral(digits) => (TokenKind::Hex, digits.into()),
            RawToken::Placeholder(_) => (TokenKind::Parameter, source.into()),
            _ if LONG_SYMBOLS.contains(&source) => (TokenKind::Symbol, source.into()),
            _ => {
                for (offset, symbol) in source.char_indices() {
                    let start = start + offset;
                    let end = start + symbol.len_utf8();
                    let position = advance(position, &source[..offset]);
                    let value = text[start..end].into();
                    tokens.push(Token { kind: TokenKind::Symbol, value, start, end, position });
                }
                continue;
            }
        };
        tokens.push(Token { kind, value, start, end, position });
    }
    // On an error the tokenizer keeps the tokens before it, so the fault is where those end.
    if outcome.is_err() {
        return Err(unreadable(&text[end..]).at(end_position));
    }

    // An error at the end of the statement should point just after its last token.
    let (end, position) = match tokens.last() {
        Some(last) => (last.end, advance(last.position, &text[last.start..last.end])),
        None => (0, origin),
    };
    tokens.push(Token { kind: TokenKind::End, value: "".into(), start: end, end, position });
    Ok(tokens)
}

/// Where a location that counts from the start of a statement is, if the statement is at `origin`.
fn position_in_script(location: Location, origin: Position) -> Position {
    let line = location.line as usize;
    let column = location.column as usize;
    if line == 1 {
        Position { line: origin.line, column: origin.column + column - 1 }
    } else {
        Position { line: origin.line + line - 1, column }
    }
}

/// The error for text that the tokenizer refused, judged by its first character.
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

/// Whether a word is a number. In Hive a name may begin with a digit too, as `1st` does.
fn is_number(word: &str) -> bool {
    const SUFFIXES: [&str; 7] = ["", "y", "s", "l", "f", "d", "bd"];
    if !word.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return false;
    }
    let (digits, suffix) = split_suffix(word);
    // No name has a point, so a word with one is a number, even if the parser will refuse it.
    digits.contains('.') || (SUFFIXES.contains(&suffix) && digits.parse::<f64>().is_ok())
}
