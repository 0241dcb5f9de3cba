//! The queries that advice is wanted for.

use std::sync::Arc;

use crate::base::error::Result;
use crate::base::settings::Settings;
use crate::catalog::Snapshot;
use crate::optimizer::{OfferedView, StagedPlan};
use crate::plan::Plan;
use crate::statement::StatementContext;
use crate::views;

pub struct Workload {
    pub snapshot: Snapshot,
    pub(super) queries: Vec<Query>,
}

pub(super) struct Query {
    /// The line on which it begins.
    pub line: usize,
    pub staged: StagedPlan,
    pub settings: Arc<Settings>,
    /// The views that it may read already.
    pub views: Vec<OfferedView>,
}

impl Workload {
    pub fn new(snapshot: Snapshot) -> Self {
        Self { snapshot, queries: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.queries.is_empty()
    }

    /// Adds a plan that has been bound in `context`.
    pub fn add(&mut self, context: &StatementContext, line: usize, plan: Plan) -> Result<()> {
        let views = views::offer(context, &self.snapshot, &plan)?.usable;
        let staged = StagedPlan::new(plan, &self.snapshot, context.settings())?;
        let settings = context.request.settings.clone();
        self.queries.push(Query { line, staged, settings, views });
        Ok(())
    }
}
