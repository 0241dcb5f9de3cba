//! Counting lines and columns in SQL text.

use crate::base::error::Position;

/// Where a text that stands alone begins.
pub const START: Position = Position { line: 1, column: 1 };

/// The position that follows `text`, which begins at `position`.
pub(super) fn advance(position: Position, text: &str) -> Position {
    text.chars().fold(position, |Position { line, column }, c| match c {
        '\n' => Position { line: line + 1, column: 1 },
        _ => Position { line, column: column + 1 },
    })
}
