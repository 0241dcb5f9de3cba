//! How large a statement and a table may be. Past a limit, a statement is refused before it can
//! exhaust the stack. `docs/limits.md` states them.

use crate::base::error::{Position, Result, bail};

/// The bytes of one statement, after substitution.
pub const STATEMENT_BYTES: usize = 64 << 20;
/// The depth of a syntax tree, counting the views within it. A list, or a chain of AND, OR, `||` or
/// UNION, is one level.
pub const DEPTH: usize = 256;
/// How many of those levels a subquery takes.
pub const QUERY_LEVELS: usize = 3;
/// The depth of a plan as the binder makes it. Each table in a join, each CTE and each subquery
/// adds a level or more.
pub const PLAN_DEPTH: usize = 512;
/// The columns and expression nodes that the binder copies, as it does for each use of a view, an
/// alias or `*`.
pub const EXPANDED_NODES: usize = 4_000_000;
/// The depth of ARRAY, MAP and STRUCT types within each other.
pub const TYPE_DEPTH: usize = 32;
/// The columns of a table or of a query.
pub const COLUMNS: usize = 10_000;
pub const BUCKETS: usize = 100_000;
pub const GROUPING_SETS: usize = 4096;
pub const PARAMETERS: usize = 1_000_000;

/// Refuses `count` of `what` if that is over `limit`.
pub fn check(count: usize, limit: usize, what: &str) -> Result<()> {
    if count > limit {
        bail!(Limit, "too many {what}: the limit is {limit}");
    }
    Ok(())
}

pub fn check_depth(depth: usize) -> Result<()> {
    check(depth, DEPTH, "levels of nesting")
}

/// Refuses a statement of this length, which begins at `origin`, if it is too long.
pub(super) fn check_statement_bytes(bytes: usize, origin: Position) -> Result<()> {
    check(bytes, STATEMENT_BYTES, "bytes in a statement").map_err(|error| error.at(origin))
}
