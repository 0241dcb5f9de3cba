//! Maps a position in a statement whose variables were substituted back to the text as written.
//!
//! ```text
//! written:     SELECT ${cols} FROM nowhere       the error is reported at column 21
//! substituted: SELECT a, b FROM nowhere          and was found at column 18
//! ```

use std::borrow::Cow;
use std::ops::Range;

use crate::base::error::{Error, Position};

/// For each variable that was filled in: where its value is, and where its name was.
#[derive(Default)]
pub struct PositionMap(Vec<Substitution>);

struct Substitution {
    value: Range<Position>,
    name: Range<Position>,
}

impl PositionMap {
    /// Finds the substitutions by walking both texts in step. It stops early at a difference that
    /// no variable explains. Both texts start at `origin`.
    pub fn between<'a>(
        mut original: &'a str,
        mut filled: &str,
        origin: Position,
        value_of: &dyn Fn(&'a str) -> Option<Cow<'a, str>>,
    ) -> Self {
        let mut substitutions = Vec::new();
        let mut in_original = origin;
        let mut in_filled = origin;
        while let Some(start) = original.find("${") {
            let (common, rest) = original.split_at(start);
            let Some(end) = rest.find('}') else { break };
            let name = &rest[..=end];
            let Some(after) = filled.strip_prefix(common) else { break };
            // A reference that was not replaced stands for itself.
            let value = if after.starts_with(name) { Some(name.into()) } else { value_of(name) };
            let Some(value) = value else { break };
            let Some(after) = after.strip_prefix(&*value) else { break };

            let name_start = advance(in_original, common);
            let value_start = advance(in_filled, common);
            in_original = advance(name_start, name);
            in_filled = advance(value_start, &value);
            substitutions.push(Substitution {
                value: value_start..in_filled,
                name: name_start..in_original,
            });
            original = &rest[name.len()..];
            filled = after;
        }
        Self(substitutions)
    }

    /// The error, pointing into the text as the user wrote it.
    pub fn restore(&self, error: Error) -> Error {
        let Some(at) = error.position() else { return error };
        let Some(Substitution { value, name }) =
            self.0.iter().rfind(|substitution| substitution.value.start <= at)
        else {
            return error;
        };
        // `value` is the last one that starts at or before the error.
        let position = if at < value.end {
            name.start
        } else if at.line == value.end.line {
            Position { column: name.end.column + at.column - value.end.column, ..name.end }
        } else {
            Position { line: name.end.line + (at.line - value.end.line), ..at }
        };
        error.moved_to(Some(position))
    }
}

/// The position after `text`, if that begins at `start`.
fn advance(start: Position, text: &str) -> Position {
    match text.rsplit_once('\n') {
        Some((_, last)) => Position {
            line: start.line + text.matches('\n').count(),
            column: 1 + last.chars().count(),
        },
        None => Position { column: start.column + text.chars().count(), ..start },
    }
}
