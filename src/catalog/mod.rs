//! What databases, tables and partitions there are: as of a commit, and as a transaction changes
//! them.
//!
//! | module | job |
//! |---|---|
//! | `database`, `table`, `constraint` | definitions, as they are in memory |
//! | `key`, `records` | their form in the file |
//! | `state` | the catalog of one commit, and reading it |
//! | `change`, `apply`, `ledger` | a transaction's changes, what they do, and the space that they take and free |
//! | `delta` | the rows that tables have gained and lost between two snapshots |
//! | `materialized`, `lag` | whether a materialized view is fresh, and if not, whether it can catch up |
//! | `commit` | conflicts, and applying changes to the newest catalog |
//! | `snapshot` | what one statement sees |
//! | `check`, `salvage` | finding damage, and what survives it |

mod apply;
mod change;
mod check;
mod commit;
mod constraint;
mod database;
mod delta;
mod key;
mod lag;
mod ledger;
mod materialized;
mod records;
mod salvage;
mod snapshot;
mod state;
mod table;

pub use change::{Change, PartitionWrite, Sources, WriteAccess, describe};
pub use commit::{ConflictPolicy, Draft, check_conflicts, commit, commit_moves};
pub use constraint::{Constraint, ConstraintKind, Reference};
pub use database::{DEFAULT_DATABASE, DatabaseDefinition};
pub use delta::{RowDelta, TouchedPartitions, rows_in};
pub use lag::Lag;
pub use materialized::{Freshness, without_maintenance};
pub use salvage::{Inventory, SalvagedTable};
pub use snapshot::{Snapshot, SnapshotVersion};
pub use state::Catalog;
pub use table::*;
