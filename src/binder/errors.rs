//! Helpers for wording the binder's errors and giving them a position.

use crate::base::error::{Error, Position, Result};
use crate::sql::limits;

/// Gives an error its place in the statement.
pub(super) trait At {
    fn at(self, position: Position) -> Self;
}

impl<T> At for Result<T> {
    fn at(self, position: Position) -> Self {
        self.map_err(|error| error.at(position))
    }
}

/// Rewords an error in stored SQL, such as a view's query. Its position is dropped, because that
/// points into the stored text and not into the user's statement.
pub(super) fn without_position(error: &Error, context: impl std::fmt::Display) -> Error {
    error.clone().moved_to(None).context(context)
}

/// A count with its noun: "1 column", "2 columns".
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Refuses to stack more operators than a plan may have.
pub(super) fn check_steps(steps: usize) -> Result<()> {
    limits::check(
        steps,
        limits::PLAN_DEPTH,
        "joins, subqueries and other steps that follow from each other",
    )
}
