//! What databases, tables and partitions there are: as of a commit, and as a transaction changes them.

mod change;
mod commit;
mod materialized;
mod records;
mod salvage;
mod snapshot;
mod star;
mod state;
mod table;

pub use change::{Change, WriteAccess, describe};
pub use commit::{Precedence, check_conflicts, commit, commit_moves};
pub use materialized::{Freshness, Sources};
pub use salvage::{Inventory, SalvagedTable};
pub use snapshot::{Snapshot, SnapshotVersion};
pub use star::{Star, StarMember};
pub use state::Catalog;
pub use table::*;

/// A namespace of tables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DatabaseDefinition {
    pub name: String,
    pub comment: Option<String>,
    pub properties: std::collections::BTreeMap<String, String>,
}
