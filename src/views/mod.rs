//! Materialized views: how they are made, kept current, and offered to the optimizer.
//!
//! | file | job |
//! |---|---|
//! | `create` | CREATE and REBUILD |
//! | `layout`, `fill` | how a star view is stored, and the plans that write its rows |
//! | `maintain` | follows a statement's changes, in the same commit |
//! | `offer` | picks the views that the rewrite in `optimizer/materialized` may try |
//! | `run` | what every statement goes through, so that the last two happen |
//!
//! What is recorded of a view, and whether it is stale, is in `catalog`.

mod create;
mod fill;
mod layout;
mod maintain;
mod offer;
mod rebind;
mod run;

pub use create::{create, rebuild, set_rewrite};
pub use offer::offer;
pub use run::{run_statement, start};
