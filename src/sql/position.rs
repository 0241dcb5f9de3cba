//! Counting lines and columns in SQL text.

use crate::base::error::Position;

/// Where a text that stands alone begins.
pub const START: Position = Position { line: 1, column: 1 };

/// The position that follows `text`, which begins at `position`.
pub(super) fn advance(mut position: Position, text: &str) -> Position {
    for character in text.chars() {
        if character == '\n' {
            position.line += 1;
            position.column = 1;
        } else {
            position.column += 1;
        }
    }
    position
}
