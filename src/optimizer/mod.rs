//! Turns what the binder made into what will run.

pub mod estimate;
mod physical;

pub use physical::plan_physically;

use crate::catalog::Snapshot;
use crate::error::Result;
use crate::plan::Plan;
use crate::settings::Settings;

/// Applies the logical rewrites. The output fields stay the same, in the same order.
pub fn optimize(plan: Plan, snapshot: &Snapshot, settings: &Settings) -> Result<Plan> {
    todo!()
}
