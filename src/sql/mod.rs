//! SQL text to syntax tree.
//!
//! A script is cut into statements by a [`Splitter`]. Each has its variables filled in by [`substitute`], is cut into
//! tokens by sqlparser's tokenizer, and is read by a recursive-descent parser into a [`Statement`].
//!
//! Invariant: a tree is no deeper than [`limits::DEPTH`], so whoever walks or drops one may recurse.

mod expression;
pub mod limits;
mod query;
mod script;
mod statement;

pub use expression::*;
pub use query::*;
pub use script::{Piece, Splitter, split, substitute};
pub use statement::*;

use crate::error::{Position, Result};

/// Where a text that stands alone begins.
pub const START: Position = Position { line: 1, column: 1 };

/// Parses one statement, which may end in a semicolon. Positions count on from `origin`, where the text begins.
pub fn parse(text: &str, origin: Position) -> Result<Parsed> {
    todo!()
}

/// A name as SQL: in backticks, unless it reads the same without them.
pub fn quote_name(name: &str) -> String {
    todo!()
}

/// A string literal that reads back as `text`, also after [`substitute`].
pub fn quote_string(text: &str) -> String {
    todo!()
}

/// The words of the grammar, in lower case, for completion and highlighting.
pub fn keywords() -> impl Iterator<Item = &'static str> {
    [].into_iter()
}
