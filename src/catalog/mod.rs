//! What databases, tables and partitions there are: as of a commit, and as a transaction changes
//! them.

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

pub use change::{Change, Sources, WriteAccess, describe};
pub use commit::{Precedence, check_conflicts, commit, commit_moves};
pub use database::{DEFAULT_DATABASE, DatabaseDefinition};
pub use materialized::Freshness;
pub use salvage::{Inventory, SalvagedTable};
pub use snapshot::{Snapshot, SnapshotVersion};
pub use state::Catalog;
pub use table::*;
