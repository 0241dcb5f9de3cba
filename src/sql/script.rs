//! Scripts: cutting them into statements, and filling in their variables.
//!
//! Both look at each character once, and ask the scanner what is a string and what is a comment.

use std::borrow::Cow;

use super::limits;
use super::position::{START, advance};
use super::scanner::{ScanState, is_word_part};
use crate::base::dialect::UnknownNames;
use crate::base::error::{Position, Result, error};

/// One statement of a script, from its first token up to its semicolon, which is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScriptStatement {
    pub text: String,
    /// Where in the script the text begins.
    pub origin: Position,
}

/// Cuts a script into statements as its lines arrive. A statement ends at a semicolon that is
/// outside strings, quoted names and comments.
#[derive(Clone, Debug)]
pub struct Splitter {
    /// The statement under way, once it has a token.
    current: Option<ScriptStatement>,
    state: ScanState,
    position: Position,
    /// Where the last comment between statements began.
    comment_origin: Position,
    setting: SetProgress,
}

/// How much of `SET key=value` the current statement has matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SetProgress {
    /// It is not a SET, or its value is in quotes. The ordinary rules apply.
    No,
    Key,
    BeforeValue,
    /// In a value without quotes around it, neither a quote nor `/*` opens anything:
    /// `SET path=/logs/*`.
    BareValue,
}

impl Default for Splitter {
    fn default() -> Self {
        Self {
            current: None,
            state: ScanState::Code,
            position: START,
            comment_origin: START,
            setting: SetProgress::No,
        }
    }
}

impl Splitter {
    /// Takes one or more whole lines, and returns the statements that they complete.
    pub fn push(&mut self, lines: &str) -> Vec<ScriptStatement> {
        let mut complete = Vec::new();
        // A script may begin with a byte order mark.
        let mut rest =
            if self.position == START { lines.trim_start_matches('\u{feff}') } else { lines };
        while let Some(first) = rest.chars().next() {
            let (length, next_state) = self.step(rest, first);
            let (taken, after) = rest.split_at(length);
            if self.state == ScanState::Code && taken == ";" {
                complete.extend(self.current.take());
                self.setting = SetProgress::No;
            } else if let Some(piece) = &mut self.current {
                // The parser refuses a statement over the limit, so there is no need to keep more
                // of one.
                if piece.text.len() <= limits::STATEMENT_BYTES {
                    piece.text.push_str(taken);
                }
            } else if self.state == ScanState::Code && next_state.is_comment() {
                self.comment_origin = self.position;
            } else if self.state == ScanState::Code && !first.is_whitespace() {
                // The first token of a statement. Blanks and comments before it have been dropped.
                self.current = Some(ScriptStatement { text: taken.into(), origin: self.position });
                self.setting = if after_keyword(rest, "set").is_some() {
                    SetProgress::Key
                } else if is_command_line(rest) {
                    SetProgress::BareValue
                } else {
                    SetProgress::No
                };
            }
            self.state = next_state;
            self.position = advance(self.position, taken);
            rest = after;
        }
        complete
    }

    /// Like [`ScanState::step`], but with the rules of a SET's bare value. `first` is the first
    /// character of `rest`.
    fn step(&mut self, rest: &str, first: char) -> (usize, ScanState) {
        self.setting = match (self.setting, first) {
            (setting, _) if self.state != ScanState::Code => setting,
            (SetProgress::Key, '=') => SetProgress::BeforeValue,
            (SetProgress::BeforeValue, '\'' | '"') => SetProgress::No,
            (SetProgress::BeforeValue, _) if !first.is_whitespace() => SetProgress::BareValue,
            (setting, _) => setting,
        };
        let before = self.current.as_ref().map_or("", |piece| &piece.text);
        match self.setting {
            // An escaped semicolon is part of the value.
            SetProgress::BareValue if rest.starts_with("\\;") => (2, self.state),
            SetProgress::BareValue
                if self.state == ScanState::Code && !opens_comment_in_value(before, rest) =>
            {
                (first.len_utf8(), ScanState::Code)
            }
            _ => self.state.step(rest),
        }
    }

    /// Whether no statement or comment is under way, so that the next line may be a dot command.
    pub fn is_between_statements(&self) -> bool {
        self.current.is_none() && self.state != ScanState::BlockComment
    }

    /// Ends the script, and returns its last statement if that lacks a semicolon.
    pub fn finish(&mut self) -> Option<ScriptStatement> {
        let mut last = self.current.take();
        // A comment that never ends may have swallowed statements, so it goes to the parser, which
        // will refuse it.
        if last.is_none() && self.state == ScanState::BlockComment {
            last = Some(ScriptStatement { text: "/*".into(), origin: self.comment_origin });
        }
        *self = Self { position: self.position, ..Self::default() };
        last
    }
}

/// Whether `rest`, which follows `before` in a SET's bare value, begins with a comment.
///
/// `--` begins one after a space, or when its line ends before any semicolon. So it is plain text
/// in `SET dir=/data/a--b;`.
pub(super) fn opens_comment_in_value(before: &str, rest: &str) -> bool {
    // Looking only so far ahead keeps the time linear on a long line of dashes.
    const LONGEST_PATH: usize = 4096;
    let near = &rest.as_bytes()[..rest.len().min(LONGEST_PATH)];
    let line_ends_first =
        || memchr::memchr2(b';', b'\n', near).is_some_and(|end| near[end] == b'\n');
    rest.starts_with("--") && (before.ends_with(char::is_whitespace) || line_ends_first())
}

/// The statements of a whole script.
pub fn split(script: &str) -> Vec<ScriptStatement> {
    let mut splitter = Splitter::default();
    let mut pieces = splitter.push(script);
    pieces.extend(splitter.finish());
    pieces
}

/// `text` from its first token on.
pub(super) fn without_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        if let Some(comment) = text.strip_prefix("--") {
            text = comment.split_once('\n').map_or("", |(_, rest)| rest);
        } else if let Some(comment) = text.strip_prefix("/*")
            && let Some((_, rest)) = comment.split_once("*/")
        {
            text = rest;
        } else {
            return text;
        }
    }
}

/// `text` with a space between each two quotes that stand for one within a string. To Hive those
/// are the end of one string and the start of another.
pub fn with_doubled_quotes_parted(text: &str) -> Cow<'_, str> {
    let statement = without_comments(text);
    if after_keyword(statement, "set").is_some() || is_command_line(statement) {
        return text.into();
    }
    let mut parted = String::new();
    let mut copied = 0;
    let mut at = 0;
    let mut state = ScanState::Code;
    while at < text.len() {
        let (length, next_state) = state.step(&text[at..]);
        at += length;
        if let (ScanState::Quotes(quote @ ('\'' | '"')), ScanState::Code) = (state, next_state)
            && text[at..].starts_with(quote)
        {
            parted.extend([&text[copied..at], " "]);
            copied = at;
        }
        state = next_state;
    }
    if copied == 0 { text.into() } else { (parted + &text[copied..]).into() }
}

/// Whether a statement is `dfs ...`, `ADD ...` or `!command`, which are plain text throughout.
fn is_command_line(statement: &str) -> bool {
    let begins_with = |word: &&str| after_keyword(statement, word).is_some();
    statement.starts_with('!') || ["dfs", "add"].iter().any(begins_with)
}

/// What follows `keyword`, if that is the first word of `text`.
pub(super) fn after_keyword<'a>(text: &'a str, keyword: &str) -> Option<&'a str> {
    let (word, rest) = text.split_at_checked(keyword.len())?;
    (word.eq_ignore_ascii_case(keyword) && !rest.starts_with(is_word_part)).then_some(rest)
}

/// Replaces each `${namespace:name}` and `${name}` outside comments with what
/// `lookup(namespace, name)` gives.
///
/// As in Hive, a value may hold variables in its turn, and an unknown `${name}` stays as it is. An
/// unknown name in one of Hive's namespaces may be refused, since `ds = '${hivevar:ds}'` would
/// otherwise silently match nothing.
pub fn substitute<'a>(
    text: &'a str,
    origin: Position,
    lookup: &dyn Fn(Option<&str>, &str) -> Option<String>,
    unknown: UnknownNames,
) -> Result<Cow<'a, str>> {
    /// Hive's `hive.variable.substitute.depth`.
    const ROUNDS: usize = 40;
    let mut text = Cow::Borrowed(text);
    for _ in 0..ROUNDS {
        match substitute_once(&text, origin, lookup, unknown)? {
            Some(changed) => text = Cow::Owned(changed),
            None => return Ok(text),
        }
    }
    Err(error!(Limit, "variables refer to each other more than {ROUNDS} deep").at(origin))
}

/// One round of [`substitute`]. Returns `None` if it replaced nothing.
fn substitute_once(
    text: &str,
    origin: Position,
    lookup: &dyn Fn(Option<&str>, &str) -> Option<String>,
    unknown: UnknownNames,
) -> Result<Option<String>> {
    if !text.contains("${") {
        return Ok(None);
    }
    let value_start = bare_value_start(text);
    // `output` is the result for `text[..copied]`. The scanner is at `at`, which may be further on.
    let mut output = String::new();
    let mut copied = 0;
    let mut at = 0;
    let mut state = ScanState::Code;
    while at < text.len() {
        let Some(variable) = variable_at(&text[at..]).filter(|_| !state.is_comment()) else {
            let (before, rest) = text.split_at(at);
            let (length, next_state) = state.step(rest);
            // In a SET's bare value, what looks like a comment may be part of a path: `/logs/*`.
            let is_false_comment = at >= value_start
                && state == ScanState::Code
                && next_state.is_comment()
                && !before.ends_with(char::is_whitespace)
                && !opens_comment_in_value(before, rest);
            if !is_false_comment {
                state = next_state;
            }
            at += length;
            continue;
        };
        let (namespace, name) = split_namespace(variable);
        let end = at + variable.len() + "${}".len();
        if let Some(value) = lookup(namespace, name) {
            output.push_str(&text[copied..at]);
            output.push_str(&value);
            copied = end;
            limits::check_statement_bytes(output.len(), origin)?;
        } else if namespace.is_some() && unknown == UnknownNames::Refuse {
            let error = error!(NotFound, "the variable {variable} has no value")
                .at(advance(origin, &text[..at]));
            return Err(error.with_hint(format!("give it one with SET {variable}=...")));
        }
        at = end;
    }
    Ok((copied > 0).then(|| output + &text[copied..]))
}

/// Where the value begins if `text` is a SET whose value has no quotes, or a command that is all
/// such a value. Otherwise, the end of `text`.
fn bare_value_start(text: &str) -> usize {
    if is_command_line(without_comments(text)) {
        return text.len() - without_comments(text).len();
    }
    if let Some(rest) = after_keyword(without_comments(text), "set")
        && let Some((_, value)) = rest.split_once('=')
        && !value.trim_start().starts_with(['\'', '"'])
    {
        return text.len() - value.len();
    }
    text.len()
}

/// Splits `hivevar:day` at its colon. A prefix that is not one of Hive's namespaces is part of the
/// name.
fn split_namespace(variable: &str) -> (Option<&str>, &str) {
    match variable.split_once(':') {
        Some((namespace @ ("hivevar" | "hiveconf" | "system" | "env"), name)) => {
            (Some(namespace), name)
        }
        _ => (None, variable),
    }
}

/// The name in the `${name}` that `text` begins with.
fn variable_at(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("${")?;
    let end = rest.find(|c: char| c == '}' || c == '$' || c.is_whitespace())?;
    (end > 0 && rest[end..].starts_with('}')).then(|| &rest[..end])
}
