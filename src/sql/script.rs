//! Scripts: cutting them into statements, and filling in their variables.
//!
//! Both look at each character once, and ask the scanner what is a string and what is a comment.

use std::borrow::Cow;

use super::limits;
use super::position::{START, advance};
use super::scanner::{Within, is_word_part};
use crate::base::error::{Position, Result, error};

/// One statement of a script, from its first token up to its semicolon, which is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub text: String,
    pub origin: Position,
}

/// Cuts a script into statements as its lines arrive.
#[derive(Clone, Debug)]
pub struct Splitter {
    /// The statement under way, once it has a token.
    current: Option<Piece>,
    within: Within,
    position: Position,
    /// Where the last comment between statements began.
    comment_origin: Position,
    setting: Setting,
}

/// How far the statement under way has got towards being `SET key=value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Setting {
    No,
    Key,
    BeforeValue,
    /// In a value without quotes around it, neither a quote nor `/*` opens anything: `SET path=/logs/*`.
    BareValue,
}

impl Default for Splitter {
    fn default() -> Self {
        Self {
            current: None,
            within: Within::Code,
            position: START,
            comment_origin: START,
            setting: Setting::No,
        }
    }
}

impl Splitter {
    /// Takes one or more whole lines, and returns the statements that they complete.
    pub fn push(&mut self, lines: &str) -> Vec<Piece> {
        let mut complete = Vec::new();
        let mut rest =
            if self.position == START { lines.trim_start_matches('\u{feff}') } else { lines };
        while let Some(first) = rest.chars().next() {
            let (length, next) = self.step(rest, first);
            let (taken, after) = rest.split_at(length);
            if self.within == Within::Code && taken == ";" {
                complete.extend(self.current.take());
                self.setting = Setting::No;
            } else if let Some(piece) = &mut self.current {
                // The parser refuses a statement over the limit, so there is no need to keep more of one.
                if piece.text.len() <= limits::STATEMENT_BYTES {
                    piece.text.push_str(taken);
                }
            } else if self.within == Within::Code && next.is_comment() {
                self.comment_origin = self.position;
            } else if self.within == Within::Code && !first.is_whitespace() {
                self.current = Some(Piece { text: taken.into(), origin: self.position });
                self.setting =
                    if after_keyword(rest, "set").is_some() { Setting::Key } else { Setting::No };
            }
            (self.within, self.position, rest) = (next, advance(self.position, taken), after);
        }
        complete
    }

    fn step(&mut self, rest: &str, first: char) -> (usize, Within) {
        self.setting = match (self.setting, first) {
            (setting, _) if self.within != Within::Code => setting,
            (Setting::Key, '=') => Setting::BeforeValue,
            (Setting::BeforeValue, '\'' | '"') => Setting::No,
            (Setting::BeforeValue, _) if !first.is_whitespace() => Setting::BareValue,
            (setting, _) => setting,
        };
        let before = self.current.as_ref().map_or("", |piece| &piece.text);
        match self.setting {
            Setting::BareValue if rest.starts_with("\\;") => (2, self.within),
            Setting::BareValue
                if self.within == Within::Code && !opens_comment_in_value(before, rest) =>
            {
                (first.len_utf8(), Within::Code)
            }
            _ => self.within.step(rest),
        }
    }

    /// Whether no statement or comment is under way, so that the next line may be a dot command.
    pub fn is_between_statements(&self) -> bool {
        self.current.is_none() && self.within != Within::BlockComment
    }

    /// Ends the script, and returns its last statement if that lacks a semicolon.
    pub fn finish(&mut self) -> Option<Piece> {
        // A comment that never ends may have swallowed statements, so it goes to the parser, which will refuse it.
        let open_comment = Piece { text: "/*".into(), origin: self.comment_origin };
        let last =
            self.current.take().or((self.within == Within::BlockComment).then_some(open_comment));
        *self = Self { position: self.position, ..Self::default() };
        last
    }
}

/// Within a setting's bare value, `--` does unless it is inside a word on the statement's last line: `/data/a--b;`.
pub(super) fn opens_comment_in_value(before: &str, rest: &str) -> bool {
    const LONGEST_PATH: usize = 4096;
    let near = &rest.as_bytes()[..rest.len().min(LONGEST_PATH)];
    let line_ends_first =
        || memchr::memchr2(b';', b'\n', near).is_some_and(|end| near[end] == b'\n');
    rest.starts_with("--") && (before.ends_with(char::is_whitespace) || line_ends_first())
}

/// The statements of a whole script.
pub fn split(script: &str) -> Vec<Piece> {
    let mut splitter = Splitter::default();
    let mut pieces = splitter.push(script);
    pieces.extend(splitter.finish());
    pieces
}

/// `text` from its first token on.
pub(super) fn without_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        text = match (
            text.strip_prefix("--"),
            text.strip_prefix("/*").and_then(|rest| rest.split_once("*/")),
        ) {
            (Some(comment), _) => comment.split_once('\n').map_or("", |(_, rest)| rest),
            (_, Some((_, rest))) => rest,
            _ => return text,
        };
    }
}

/// What follows `keyword`, if that is the first word of `text`.
pub(super) fn after_keyword<'a>(text: &'a str, keyword: &str) -> Option<&'a str> {
    let (word, rest) = text.split_at_checked(keyword.len())?;
    (word.eq_ignore_ascii_case(keyword) && !rest.starts_with(is_word_part)).then_some(rest)
}

/// Replaces each `${namespace:name}` and `${name}` outside comments with what `lookup(namespace, name)` gives.
///
/// As in Hive, a value may hold variables in its turn, and an unknown `${name}` stays as it is. An unknown name in one
/// of Hive's namespaces is an error, since `ds = '${hivevar:ds}'` would otherwise match nothing without a word.
pub fn substitute<'a>(
    text: &'a str,
    origin: Position,
    lookup: &dyn Fn(Option<&str>, &str) -> Option<String>,
) -> Result<Cow<'a, str>> {
    /// Hive's `hive.variable.substitute.depth`.
    const ROUNDS: usize = 40;
    let mut text = Cow::Borrowed(text);
    for _ in 0..ROUNDS {
        match substitute_once(&text, origin, lookup)? {
            Some(changed) => text = Cow::Owned(changed),
            None => return Ok(text),
        }
    }
    Err(error!(Limit, "variables refer to each other more than {ROUNDS} deep").at(origin))
}

fn substitute_once(
    text: &str,
    origin: Position,
    lookup: &dyn Fn(Option<&str>, &str) -> Option<String>,
) -> Result<Option<String>> {
    if !text.contains("${") {
        return Ok(None);
    }
    let (mut output, mut copied, mut at, mut within) = (String::new(), 0, 0, Within::Code);
    let setting =
        after_keyword(without_comments(text), "set").and_then(|rest| rest.split_once('='));
    let bare_value = setting
        .map(|(_, value)| value)
        .filter(|value| !value.trim_start().starts_with(['\'', '"']));
    let value_start = text.len() - bare_value.map_or(0, str::len);
    while at < text.len() {
        let Some(variable) = variable_at(&text[at..]).filter(|_| !within.is_comment()) else {
            let (length, next) = within.step(&text[at..]);
            let (before, rest) = text.split_at(at);
            let is_text = at >= value_start
                && within == Within::Code
                && next.is_comment()
                && !before.ends_with(char::is_whitespace)
                && !opens_comment_in_value(before, rest);
            (at, within) = (at + length, if is_text { within } else { next });
            continue;
        };
        let (namespace, name) = match variable.split_once(':') {
            Some((namespace @ ("hivevar" | "hiveconf" | "system" | "env"), name)) => {
                (Some(namespace), name)
            }
            _ => (None, variable),
        };
        let end = at + variable.len() + "${}".len();
        if let Some(value) = lookup(namespace, name) {
            output.extend([&text[copied..at], &value]);
            copied = end;
            limits::check(output.len(), limits::STATEMENT_BYTES, "bytes in a statement")
                .map_err(|e| e.at(origin))?;
        } else if namespace.is_some() {
            let error = error!(NotFound, "the variable {variable} has no value")
                .at(advance(origin, &text[..at]));
            return Err(error.with_hint(format!("give it one with SET {variable}=...")));
        }
        at = end;
    }
    Ok((copied > 0).then(|| output + &text[copied..]))
}

/// The name in the `${name}` that `text` begins with.
fn variable_at(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("${")?;
    let end = rest.find(|c: char| c == '}' || c == '$' || c.is_whitespace())?;
    (end > 0 && rest[end..].starts_with('}')).then(|| &rest[..end])
}
