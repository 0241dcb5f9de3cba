//! The one error type: a kind for programs to match on, and a message for people to read.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::{fmt, io};

/// The result of anything in skep that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The hint of an error about damage, unless it has a better one.
pub(crate) const SALVAGE_HINT: &str =
    "skep salvage DAMAGED NEW copies all that can be read into a new database";

/// What went wrong, as far as a program needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The SQL text cannot be parsed.
    Syntax,
    /// The SQL parses but makes no sense: mismatched types, an ambiguous name, a bad option.
    Invalid,
    /// A table, column, function or other object does not exist.
    NotFound,
    /// An object of that name exists already.
    AlreadyExists,
    /// The statement needs a feature that skep does not have.
    Unsupported,
    /// A value is wrong: an overflow, a malformed field in a file, a row that breaks a constraint.
    Data,
    /// The operating system refused a read or a write.
    Io,
    /// The disk that holds the database or the temporary files is full.
    DiskFull,
    /// The reader of a pipe that the statement wrote to has gone away.
    ClosedPipe,
    /// The work cannot be done within `memory_limit`, even by spilling.
    OutOfMemory,
    /// The database file is damaged.
    Corrupt,
    /// The file is not a skep database.
    NotADatabase,
    /// The file was written in a newer format than this version reads.
    NewerFormat,
    /// The statement would write to a database that is open read-only.
    ReadOnly,
    /// The statement would touch a file, and the database was opened without file access.
    Forbidden,
    /// Another transaction changed the same data first.
    Conflict,
    /// A lock was not granted within `lock_timeout`.
    LockTimeout,
    /// Transactions were waiting for each other, and this one was chosen to fail.
    Deadlock,
    /// The statement was cancelled.
    Cancelled,
    /// The input is past one of the documented limits.
    Limit,
    /// The library was called wrongly, such as with too few parameters.
    Misuse,
    /// A fault in skep itself.
    Internal,
}

/// A place in SQL text. Both numbers count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The character within the line.
    pub column: usize,
}

/// A failure, with the place in the SQL that caused it and a way out where those are known.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

/// The contents of an [`Error`]. They are boxed so that a `Result` stays small.
#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    position: Option<Position>,
    hint: Option<String>,
    /// An SQLSTATE that says more than the kind's own.
    state: Option<&'static str>,
    source: Option<Arc<AssertUnwindSafe<Source>>>,
}

type Source = Box<dyn std::error::Error + Send + Sync>;

/// The SQLSTATE of a NULL in a column that is NOT NULL.
pub(crate) const NOT_NULL_VIOLATION: &str = "23502";
/// Those of the other broken constraints.
pub(crate) const FOREIGN_KEY_VIOLATION: &str = "23503";
pub(crate) const UNIQUE_VIOLATION: &str = "23505";
pub(crate) const CHECK_VIOLATION: &str = "23514";

impl Error {
    /// Makes an error, for instance to fail a user-defined function.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            kind,
            message,
            position: None,
            hint: None,
            state: None,
            source: None,
        }))
    }

    /// Keeps the error that caused this one, as its [`source`](std::error::Error::source). One that
    /// a user-defined function gives comes out of the statement with it.
    #[must_use]
    pub fn caused_by(mut self, source: impl Into<Source>) -> Self {
        self.0.source = Some(Arc::new(AssertUnwindSafe(source.into())));
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong, in words, without the position or the hint.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where in the SQL text the mistake is.
    pub fn position(&self) -> Option<Position> {
        self.0.position
    }

    /// A suggested fix.
    pub fn hint(&self) -> Option<&str> {
        match &self.0.hint {
            Some(hint) => Some(hint),
            None if self.kind() == ErrorKind::Corrupt => Some(SALVAGE_HINT),
            None => None,
        }
    }

    /// The standard five-character code. One that begins with 23 is a broken constraint, and one
    /// that begins with 40 [is worth trying again](Self::is_retryable).
    pub fn sqlstate(&self) -> &'static str {
        self.0.state.unwrap_or(match self.kind() {
            ErrorKind::Syntax => "42601",
            ErrorKind::Invalid | ErrorKind::Misuse => "42000",
            ErrorKind::NotFound => "42704",
            ErrorKind::AlreadyExists => "42710",
            ErrorKind::Unsupported => "0A000",
            ErrorKind::Data => "22000",
            ErrorKind::Limit => "54000",
            ErrorKind::Io
            | ErrorKind::ClosedPipe
            | ErrorKind::NotADatabase
            | ErrorKind::NewerFormat => "58030",
            ErrorKind::DiskFull => "53100",
            ErrorKind::OutOfMemory => "53200",
            ErrorKind::Corrupt => "XX001",
            ErrorKind::ReadOnly => "25006",
            ErrorKind::Forbidden => "42501",
            ErrorKind::Conflict => "40001",
            ErrorKind::Deadlock => "40P01",
            ErrorKind::LockTimeout => "40000",
            ErrorKind::Cancelled => "57014",
            ErrorKind::Internal => "XX000",
        })
    }

    pub(crate) fn with_sqlstate(mut self, state: &'static str) -> Self {
        self.0.state = Some(state);
        self
    }

    /// Replaces the position.
    pub(crate) fn moved_to(mut self, position: Option<Position>) -> Self {
        self.0.position = position;
        self
    }

    /// Whether running the same transaction again may succeed.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind(), ErrorKind::Conflict | ErrorKind::LockTimeout | ErrorKind::Deadlock)
    }

    /// Sets the position unless there is one already: the innermost is the most exact.
    pub(crate) fn at(mut self, position: impl Into<Option<Position>>) -> Self {
        self.0.position = self.0.position.or(position.into());
        self
    }

    /// Without the end of its hint, if that is `advice`.
    pub(crate) fn without_advice(mut self, advice: &str) -> Self {
        let rest = |hint: String| hint.trim_end_matches(advice).trim_end_matches("; ").to_owned();
        self.0.hint = self.0.hint.take().map(rest).filter(|hint| !hint.is_empty());
        self
    }

    pub(crate) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Says what was being done: `context: message`.
    pub(crate) fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Adds a hint that names the candidate nearest to a misspelt `name`, if one is near enough.
    pub(crate) fn suggesting<S: AsRef<str>>(
        self,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Self {
        // The search is not generic, so that it is compiled once and not for every caller.
        let mut names = Vec::new();
        for candidate in candidates {
            names.push(candidate.as_ref().to_owned());
        }
        self.suggesting_one_of(name, &names)
    }

    fn suggesting_one_of(self, name: &str, candidates: &[String]) -> Self {
        let name = name.to_lowercase();
        let distance = |candidate: &str| strsim::osa_distance(&name, &candidate.to_lowercase());
        let nearest = candidates
            .iter()
            .map(|candidate| (distance(candidate), candidate))
            .min_by_key(|&(edits, _)| edits);
        match nearest {
            // Near enough is about one edit in three characters, and never the whole name.
            Some((edits, candidate)) if edits <= name.len().div_ceil(3) && edits < name.len() => {
                self.with_hint(format!("did you mean \"{candidate}\"?"))
            }
            _ => self,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        if let Some(Position { line, column }) = self.position() {
            write!(f, " (line {line}, column {column})")?;
        }
        if let Some(hint) = self.hint() {
            write!(f, "; {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.0.source.as_ref()?.0)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::StorageFull
            | io::ErrorKind::QuotaExceeded
            | io::ErrorKind::FileTooLarge => ErrorKind::DiskFull,
            io::ErrorKind::BrokenPipe => ErrorKind::ClosedPipe,
            _ => ErrorKind::Io,
        };
        Self::new(kind, error.to_string())
    }
}

/// Makes an [`Error`]: `error!(NotFound, "no table {name}")`.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::base::error::Error::new(
            $crate::base::error::ErrorKind::$kind,
            format!($($message)+),
        )
    };
}

/// Returns early with an [`Error`]: `bail!(NotFound, "no table {name}")`.
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::base::error::error!($($error)+))
    };
}

pub(crate) use bail;
pub(crate) use error;
