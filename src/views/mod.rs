//! Materialized views: how they are made, kept current, and offered to the optimizer.
//!
//! | file | job |
//! |---|---|
//! | `create` | CREATE and REBUILD |
//! | `layout`, `copies` | how a star view is stored |
//! | `fill` | writes all its rows |
//! | `maintain`, `changes` | follow the changes to its tables, in the same commit |
//! | `joined`, `grouped`, `rows` | the plans that write and delete its rows, without GROUP BY and with it |
//! | `offer` | picks the views that the rewrite in `optimizer/materialized` may try |
//! | `rebind` | recovers the joins of a stored view from its query |
//! | `run` | what every statement goes through, so that views are maintained and offered |
//!
//! A *star view* joins one fact table to any number of dimensions, and may group the result. These
//! tables are its *members*, and the fact
//! table is member 0. A dimension is *even* if joining it adds no row and, unless it is under LEFT
//! JOIN, drops none; otherwise it is *uneven*.
//!
//! What is recorded of a view, and whether it is stale, is in `catalog`.

mod changes;
mod copies;
mod create;
mod fill;
mod grouped;
mod joined;
mod layout;
mod maintain;
mod offer;
mod rebind;
mod rows;
mod run;

pub use create::{create, imagine, rebuild, set_rewrite};
pub use offer::offer;
pub use run::{atomically, commit, run_statement, start};
