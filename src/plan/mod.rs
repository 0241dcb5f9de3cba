//! Plans: the logical one that the binder makes and the optimizer rewrites, and the physical one
//! that runs.

mod cardinality;
mod explain;
mod logical;
mod operators;
mod partition_list;
mod physical;
mod profile;
mod properties;
mod rewrite;

pub use cardinality::{has_at_most_one_row, has_one_row, only_drops_rows};
pub use explain::ExplainFormat;
pub use logical::*;
pub use operators::*;
pub use partition_list::{PartitionList, partitions_meeting};
pub use physical::*;
pub use profile::{OperatorProfile, Parallelism, StageProfile};
pub use properties::{EqualColumns, Partitioning, PhysicalProperties, Scheme};
pub use rewrite::Renaming;
