//! What databases, tables and partitions there are: as of a commit, and as a transaction changes
//! them.
//!
//! | module | job |
//! |---|---|
//! | `database`, `table` | definitions, as they are in memory |
//! | `key`, `records` | their form in the file |
//! | `state` | the catalog of one commit, and reading it |
//! | `change`, `apply`, `ledger` | a transaction's changes, what they do, and the space that they take and free |
//! | `materialized` | whether a materialized view is fresh |
//! | `commit` | conflicts, and applying changes to the newest catalog |
//! | `snapshot` | what one statement sees |
//! | `check`, `salvage` | finding damage, and what survives it |

mod apply;
mod change;
mod check;
mod commit;
mod database;
mod key;
mod ledger;
mod materialized;
mod records;
mod salvage;
mod snapshot;
mod state;
mod table;

pub use change::{Change, PartitionWrite, Sources, WriteAccess, describe};
pub use commit::{ConflictPolicy, check_conflicts, commit, commit_moves};
pub use database::{DEFAULT_DATABASE, DatabaseDefinition};
pub use materialized::Freshness;
pub use salvage::{Inventory, SalvagedTable};
pub use snapshot::{Snapshot, SnapshotVersion};
pub use state::Catalog;
pub use table::*;
