//! Tells strings, quoted names and comments from the rest of SQL text.
//!
//! The tokenizer needs a whole statement. This scanner also takes text that is unfinished, such as
//! a line of a script, a statement whose variables are not filled in, or what has been typed so
//! far. It agrees with the tokenizer on where each string and comment ends.

use std::borrow::Cow;

/// What a piece of SQL text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lexeme {
    /// A keyword, a run of digits, or a name, with its backticks if it has any.
    Word,
    /// A string, with its quotes.
    String,
    /// A string that has no closing quote yet.
    OpenString,
    /// A comment, closed or not.
    Comment,
    /// One character of anything else, such as a space or an operator.
    Other,
}

/// Cuts text into pieces that add up to all of it.
pub fn lexemes(mut rest: &str) -> impl Iterator<Item = (Lexeme, &str)> {
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let (kind, length) = first_lexeme(rest);
        let (text, after) = rest.split_at(length);
        rest = after;
        Some((kind, text))
    })
}

/// The kind and the length of the piece that `text`, which is not empty, begins with.
fn first_lexeme(text: &str) -> (Lexeme, usize) {
    // The first step decides the kind of piece. The piece ends when the scanner is back in code.
    let (mut length, opened) = ScanState::Code.step(text);
    let mut state = opened;
    while length < text.len() {
        let rest = &text[length..];
        let has_ended = match state {
            // Two backticks stand for one, so a name that opens again at once is the same name.
            ScanState::Code => !(opened == ScanState::Quotes('`') && rest.starts_with('`')),
            // The line break is not part of the comment.
            ScanState::LineComment => rest.starts_with('\n'),
            _ => false,
        };
        if has_ended {
            break;
        }
        let (taken, next) = state.step(rest);
        length += taken;
        state = next;
    }
    let kind = match opened {
        ScanState::Code if text.starts_with(is_word_part) => Lexeme::Word,
        ScanState::Code => Lexeme::Other,
        ScanState::Quotes('`') => Lexeme::Word,
        ScanState::Quotes(_) | ScanState::RawQuotes(_) if state == ScanState::Code => {
            Lexeme::String
        }
        ScanState::Quotes(_) | ScanState::RawQuotes(_) => Lexeme::OpenString,
        ScanState::LineComment | ScanState::BlockComment => Lexeme::Comment,
    };
    (kind, length)
}

/// The state of the scanner: what the next character is inside of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ScanState {
    Code,
    Quotes(char),
    /// `r'...'`, in which a backslash is an ordinary character.
    RawQuotes(char),
    LineComment,
    BlockComment,
}

impl ScanState {
    /// Steps over the start of `rest`, which is not empty. Returns the number of bytes to take, and
    /// the state after them.
    pub(super) fn step(self, rest: &str) -> (usize, Self) {
        let mut chars = rest.chars();
        let first = chars.next().unwrap_or_default();
        let second = chars.next();
        match (self, first, second) {
            (Self::Code, '\'' | '"' | '`', _) => (1, Self::Quotes(first)),
            (Self::Code, 'r' | 'R', Some(quote @ ('\'' | '"'))) => (2, Self::RawQuotes(quote)),
            // A word is taken whole, since an `r` at its end opens no raw string.
            (Self::Code, ..) if is_word_part(first) => {
                (rest.find(|c| !is_word_part(c)).unwrap_or(rest.len()), self)
            }
            (Self::Code, '-', Some('-')) => (2, Self::LineComment),
            (Self::Code, '/', Some('*')) => (2, Self::BlockComment),
            // A backslash escapes the next character in a string, but not in a name.
            (Self::Quotes('\'' | '"'), '\\', Some(escaped)) => (1 + escaped.len_utf8(), self),
            // A doubled quote is taken whole, or the second would open a string that is not raw.
            (Self::RawQuotes(quote), _, Some(second)) if first == quote && second == quote => {
                (2, self)
            }
            (Self::Quotes(quote) | Self::RawQuotes(quote), ..) if first == quote => (1, Self::Code),
            (Self::LineComment, '\n', _) => (1, Self::Code),
            (Self::BlockComment, '*', Some('/')) => (2, Self::Code),
            _ => (first.len_utf8(), self),
        }
    }

    pub(super) fn is_comment(self) -> bool {
        matches!(self, Self::LineComment | Self::BlockComment)
    }
}

pub(super) fn is_word_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// `text` with a space for each backslash in a raw string, since the tokenizer would take those for
/// escapes.
pub(super) fn without_raw_backslashes(text: &str) -> Cow<'_, str> {
    let mut masked = Cow::Borrowed(text);
    if !text.contains('\\') {
        return masked;
    }
    let mut state = ScanState::Code;
    let mut at = 0;
    while at < text.len() {
        if matches!(state, ScanState::RawQuotes(_)) && text[at..].starts_with('\\') {
            masked.to_mut().replace_range(at..=at, " ");
        }
        let (length, next) = state.step(&text[at..]);
        at += length;
        state = next;
    }
    masked
}
