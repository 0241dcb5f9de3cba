//! Lets a prepared query keep its plan from one run to the next.
//!
//! A plan holds its parameters as constants, and lists the stored runs that it scans. So it is
//! cached together with everything that went into it, and is used again only if none of that has
//! changed.

use std::sync::Arc;

use parking_lot::Mutex;

use super::context::StatementContext;
use super::execution::{ReadyPlan, ViewFinder};
use super::output::Output;
use crate::base::error::Result;
use crate::base::settings::Settings;
use crate::binder::Declarations;
use crate::catalog::{Snapshot, SnapshotVersion};
use crate::sql::Query;
use crate::transaction::Attempt;
use crate::types::{DataType, Scalar};

/// Holds at most one plan: that of the last run.
#[derive(Default)]
pub struct PlanCache(Mutex<Option<(PlanInputs, Arc<ReadyPlan>)>>);

/// What a plan depends on, besides the text of its query.
struct PlanInputs {
    snapshot: SnapshotVersion,
    /// A change of any setting makes a new `Settings`, so these are compared by address.
    settings: Arc<Settings>,
    memory_limit: usize,
    database: String,
    /// A registered function may hide a built-in one. A plan that calls one is never kept.
    function_names: Vec<String>,
    /// So may a macro. These are compared by address, as the settings are.
    declarations: Arc<Declarations>,
    parameters: Vec<(Scalar, DataType)>,
}

impl PlanInputs {
    /// `None` in a transaction that has made changes, since those have no version.
    fn of(context: &StatementContext, snapshot: &Snapshot) -> Option<Self> {
        Some(Self {
            snapshot: snapshot.version()?,
            settings: context.request.settings.clone(),
            memory_limit: context.memory.limit(),
            database: context.call.database.clone(),
            function_names: context
                .call
                .user_functions
                .iter()
                .map(|function| function.name.clone())
                .collect(),
            declarations: context.declarations.clone(),
            parameters: context.parameters.to_vec(),
        })
    }

    fn are_same_as(&self, other: &Self) -> bool {
        // Unlike `==`, this tells 0.0 from -0.0.
        let is_identical = |(a, b): (&(Scalar, DataType), &(Scalar, DataType))| {
            a.0.is_identical(&b.0) && a.1 == b.1
        };
        self.snapshot == other.snapshot
            && Arc::ptr_eq(&self.settings, &other.settings)
            && self.memory_limit == other.memory_limit
            && self.database == other.database
            && self.function_names == other.function_names
            && Arc::ptr_eq(&self.declarations, &other.declarations)
            && self.parameters.len() == other.parameters.len()
            && self.parameters.iter().zip(&other.parameters).all(is_identical)
    }
}

impl PlanCache {
    /// Starts the query, with the cached plan if that is still good, and otherwise with a new one.
    pub fn start(
        &self,
        context: &StatementContext,
        attempt: &Attempt,
        query: &Query,
        views: ViewFinder,
    ) -> Result<Output> {
        let inputs = PlanInputs::of(context, attempt.snapshot());
        if let Some(plan) = inputs.as_ref().and_then(|inputs| self.plan_for(inputs)) {
            // Planning takes the locks, so a plan that is used again must take them here.
            plan.lock_tables(attempt)?;
            return plan.start(attempt);
        }

        let (bound, is_repeatable) = context.bind(attempt.snapshot(), |binder| {
            let bound = binder.bind_query(query)?;
            Ok((bound, binder.is_repeatable()))
        })?;
        // The binder knows what it made into constants, such as the time. The plan knows what it
        // holds that may change, such as a list of files or a registered function.
        let may_be_kept = is_repeatable && bound.can_run_again();
        let plan = Arc::new(ReadyPlan::new(context, attempt, bound, views)?);

        // A plan that gave warnings is not cached, since using it again would not repeat them.
        // The values that `emulate` lost while constants were folded are one such warning.
        let report = &context.request.report;
        let is_silent = report.warnings.lock().is_empty() && report.losses.tally().is_empty();
        *self.0.lock() =
            inputs.filter(|_| may_be_kept && is_silent).map(|inputs| (inputs, plan.clone()));
        plan.start(attempt)
    }

    fn plan_for(&self, inputs: &PlanInputs) -> Option<Arc<ReadyPlan>> {
        let cached = self.0.lock();
        let (cached_inputs, plan) = cached.as_ref()?;
        cached_inputs.are_same_as(inputs).then(|| plan.clone())
    }

    #[cfg(test)]
    pub fn plan(&self) -> Option<Arc<ReadyPlan>> {
        self.0.lock().as_ref().map(|(_, plan)| plan.clone())
    }
}
