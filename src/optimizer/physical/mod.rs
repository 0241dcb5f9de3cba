//! Chooses how each operator runs.

use crate::catalog::Snapshot;
use crate::error::Result;
use crate::plan::{PhysicalPlan, Plan};
use crate::settings::Settings;

/// The physical plan, whose fields are the logical plan's in the same order, and warnings about hints.
pub fn plan_physically(
    plan: Plan,
    snapshot: &Snapshot,
    settings: &Settings,
    memory_limit: usize,
) -> Result<(PhysicalPlan, Vec<String>)> {
    todo!()
}
