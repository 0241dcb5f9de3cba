//! Names and types: from syntax tree to plan.
//!
//! Each SELECT has a [`Level`] on a stack while it is bound. A name is looked for from the
//! innermost level outwards, and one that is found further out is simply that level's field: the
//! optimizer finds the correlation and removes it. What an expression needs beyond its input row (a
//! subquery, an aggregate, a window function) is noted on the level, and the expression gets a new
//! field in its place. `select.rs` then builds the operators that supply those fields.
//!
//! Invariant: every error has a position in the statement, and a plan is no deeper than
//! [`limits::PLAN_DEPTH`].

mod call;
mod change;
mod create;
mod default_partition;
pub mod definition;
mod errors;
mod expression;
mod files;
mod grouping;
mod insert;
mod join;
mod level;
mod materialized;
mod name;
mod partition;
mod partition_keys;
mod pattern;
mod pending;
mod presence;
mod query;
mod rows;
mod scope;
mod select;
mod spelling;
mod state;
mod statement;
mod subquery;
mod table;
mod unique_join;
mod values;
mod view;
mod view_text;
mod volatile;
mod window;

pub use files::{FileRequest, Files};
pub use materialized::Materialization;
pub use state::{BindContext, Binder};
