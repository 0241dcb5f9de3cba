//! Materialized views: how they are made, kept current, and offered to the optimizer.
//!
//! | file | job |
//! |---|---|
//! | `create` | CREATE and REBUILD |
//! | `layout`, `fill` | how a star view is stored, and the plans that write its rows |
//! | `maintain` | follows a statement's changes, in the same commit |
//! | `offer` | picks the views that the rewrite in `optimizer/materialized` may try |
//! | `rebind` | recovers the joins of a stored view from its query |
//! | `run` | what every statement goes through, so that views are maintained and offered |
//!
//! A *star view* joins one fact table to dimensions. These tables are its *members*, and the fact
//! table is member 0. A dimension is *even* if joining it adds no row and, unless it is under LEFT
//! JOIN, drops none; otherwise it is *uneven*.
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
