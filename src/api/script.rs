//! Help with SQL text, for programs that read or write scripts.

use crate::base::error::Position;
pub use crate::sql::Lexeme;
use crate::sql::{self, ScriptStatement, Splitter};

/// Cuts a script into statements as its lines arrive.
///
/// Each statement comes without its `;`, and with the place in the script where it begins.
///
/// ```
/// let mut script = skep::Script::new();
/// assert!(script.push("SELECT ';' -- not yet;\n").is_empty());
/// assert_eq!(script.push("; SELECT 2\n").len(), 1);
/// let (sql, start) = script.finish().unwrap();
/// assert_eq!((sql.trim(), start.line, start.column), ("SELECT 2", 2, 3));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Script(Splitter);

impl Script {
    /// An empty script.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes one or more whole lines, and returns the statements that they complete.
    pub fn push(&mut self, lines: &str) -> Vec<(String, Position)> {
        self.0.push(lines).into_iter().map(parts).collect()
    }

    /// Whether no statement or comment is under way.
    pub fn is_between_statements(&self) -> bool {
        self.0.is_between_statements()
    }

    /// Ends the script, and returns its last statement if that has no `;`.
    pub fn finish(mut self) -> Option<(String, Position)> {
        self.0.finish().map(parts)
    }
}

fn parts(piece: ScriptStatement) -> (String, Position) {
    (piece.text, piece.origin)
}

/// Cuts SQL, which may be unfinished, into pieces that add up to all of it, as an editor needs in
/// order to colour it.
///
/// ```
/// use skep::Lexeme::{OpenString, Other, Word};
/// let pieces: Vec<_> = skep::lexemes("SELECT 'ab").collect();
/// assert_eq!(pieces, [(Word, "SELECT"), (Other, " "), (OpenString, "'ab")]);
/// ```
pub fn lexemes(text: &str) -> impl Iterator<Item = (Lexeme, &str)> {
    sql::lexemes(text)
}

/// A name as SQL: in backticks, unless it reads the same without them.
///
/// ```
/// assert_eq!(skep::quote_name("unit price"), "`unit price`");
/// ```
pub fn quote_name(name: &str) -> String {
    sql::quote_name(name)
}

/// A string as SQL. Prefer a parameter wherever one may stand.
///
/// ```
/// assert_eq!(skep::quote_string("it's"), r"'it\'s'");
/// ```
pub fn quote_string(text: &str) -> String {
    sql::quote_string(text)
}
