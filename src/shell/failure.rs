//! Why the shell stops what it is doing, and how it says so.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use crate::ErrorKind;
use unicode_width::UnicodeWidthStr;

use super::text::{Palette, escape_controls};

/// The most characters of a statement's line that are shown on each side of the caret.
const CONTEXT_CHARS: usize = 70;

pub type ShellResult<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    Database(crate::Error),
    Message(String),
    /// Wrong arguments. Unlike any other message, it may have several lines.
    Usage(String),
    /// The user has been told already.
    Reported,
    /// Nobody reads the output any more.
    ClosedPipe,
    /// Not a fault: the user asked to leave.
    Quit,
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self::Database(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Self::ClosedPipe
        } else {
            Self::Message(error.to_string())
        }
    }
}

/// A statement or a dot command, and where it is in its script.
pub struct ScriptLocation<'a> {
    pub file: Option<&'a Path>,
    pub text: &'a str,
    pub line: usize,
    pub column: usize,
}

impl Failure {
    pub fn in_file(path: &Path, error: impl std::fmt::Display) -> Self {
        Self::Message(format!("{}: {error}", path.display()))
    }

    /// For an error in SQL that the shell wrote, and the user never saw.
    pub fn without_position(self) -> Self {
        let Self::Database(error) = self else { return self };
        let hint = error.hint().map(|hint| format!("; {hint}")).unwrap_or_default();
        Self::Message(format!("{}{hint}", error.message()))
    }

    /// Prints the failure on standard error, with its place in `source` and any hint.
    pub fn report(&self, source: Option<&ScriptLocation>) {
        let (message, error) = match self {
            Self::Database(error) => (escape_controls(error.message()), Some(error)),
            Self::Message(message) => (escape_controls(message), None),
            Self::Usage(message) => (message.into(), None),
            Self::Reported | Self::ClosedPipe | Self::Quit => return,
        };
        let style = Palette::of(&io::stderr());
        let mut text = format!("{} {message}", style.red("Error:"));
        let kind = error.map(crate::Error::kind);
        // A cancelled statement has no fault to point at.
        if let Some(source) = source
            && kind != Some(ErrorKind::Cancelled)
        {
            text += &source.point_at(error.and_then(crate::Error::position), style);
        }
        if let Some(hint) = error.and_then(crate::Error::hint) {
            let _ = write!(text, "\nHint: {}", escape_controls(hint));
        }
        if kind == Some(ErrorKind::Internal)
            && let Some(panic) = last_panic()
        {
            let _ = write!(text, "\nThis is a fault in skep, which {panic}");
        }
        say(&text);
    }
}

impl ScriptLocation<'_> {
    /// The place, then the line with a caret under it. `position` counts from the start of the
    /// text.
    fn point_at(&self, position: Option<crate::Position>, style: Palette) -> String {
        let (line, column) =
            position.map_or((1, 1), |position| (position.line.max(1), position.column.max(1)));
        let number = self.line + line - 1;
        let file = self
            .file
            .map(|file| format!("{}, ", escape_controls(&file.to_string_lossy())))
            .unwrap_or_default();
        let chars: Vec<char> =
            self.text.lines().nth(line - 1).unwrap_or_default().chars().collect();
        let at = chars.len().min(column - 1);
        // Of a long line, only the part around the caret is shown.
        let start = at.saturating_sub(CONTEXT_CHARS);
        let end = chars.len().min(at + CONTEXT_CHARS);
        let shown = |chars: &[char]| {
            escape_controls(&String::from_iter(chars).replace('\t', " ")).into_owned()
        };
        let before = format!("{}{}", if start > 0 { "..." } else { "" }, shown(&chars[start..at]));
        let after =
            format!("{}{}", shown(&chars[at..end]), if end < chars.len() { "..." } else { "" });
        let margin = format!("  {number} | ");
        let quoted = format!("{}{before}{after}", style.dim(&margin));
        if position.is_none() {
            return format!(" ({file}line {number})\n{quoted}");
        }
        // The statement's first line may begin in the middle of the script's.
        let column = if line == 1 { self.column + column - 1 } else { column };
        let indent = " ".repeat(margin.len() + before.width());
        format!(" ({file}line {number}, column {column})\n{quoted}\n{indent}{}", style.red("^"))
    }
}

pub fn warn(warning: &str) {
    say(&format!("{} {}", Palette::of(&io::stderr()).yellow("Warning:"), escape_controls(warning)));
}

/// Writes to standard error in one piece. If that fails there is nobody left to tell.
pub fn say(text: &str) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

static LAST_PANIC: Mutex<Option<String>> = Mutex::new(None);

fn last_panic() -> Option<String> {
    LAST_PANIC.lock().ok()?.take()
}

/// The library turns a panic into an error, so its place is kept for that error's report instead of
/// being printed.
pub fn capture_panics() {
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|panic| {
            if let Ok(mut last) = LAST_PANIC.lock() {
                *last = Some(panic.to_string().replace('\n', " "));
            }
        }));
    }
}
