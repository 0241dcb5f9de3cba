//! What every statement works with: its circumstances, the way from a bound plan to rows, and its
//! output.

mod binding_inputs;
mod bound_views;
mod constraints;
mod context;
mod execution;
mod local_files;
mod lookup;
pub mod output;
mod plan_cache;
mod stack;

pub use bound_views::BoundViews;
pub use constraints::enforce_constraints;
pub use context::{StatementContext, name_taken};
pub use execution::{NO_VIEWS, ReadyPlan, ViewCandidates, start};
pub use output::{Batches, Output};
pub use plan_cache::PlanCache;
pub use stack::Stack;
