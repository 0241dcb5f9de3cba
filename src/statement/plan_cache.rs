//! Lets a prepared query keep its plan from one run to the next.
//!
//! A plan holds its parameters as constants, and lists the stored runs that it scans. So it is
//! cached together with everything that went into it, and is used again only if none of that has
//! changed. A [`Lookup`] is kept for any parameters.

use std::sync::Arc;

use parking_lot::Mutex;

use super::binding_inputs::BindingInputs;
use super::context::StatementContext;
use super::execution::{ReadyPlan, ViewFinder};
use super::lookup::Lookup;
use super::output::Output;
use crate::base::error::Result;
use crate::sql::Query;
use crate::transaction::Attempt;
use crate::types::{DataType, Scalar};

/// Holds what the last run needed.
#[derive(Default)]
pub struct PlanCache(Mutex<Option<CachedPlan>>);

struct CachedPlan {
    inputs: BindingInputs,
    lookup: Option<Arc<Lookup>>,
    /// With the parameters that it was made for.
    plan: Option<(Parameters, Arc<ReadyPlan>)>,
}

type Parameters = Vec<(Scalar, DataType)>;

impl PlanCache {
    /// Starts the query, with the cached plan if that is still good, and otherwise with a new one.
    pub fn start(
        &self,
        context: &StatementContext,
        attempt: &Attempt,
        query: &Query,
        views: ViewFinder,
    ) -> Result<Output> {
        let inputs = context.binding_inputs(attempt.snapshot());
        let (lookup, plan) = self.find(inputs.as_ref(), context.parameters);
        if let Some(plan) = plan {
            // Planning takes the locks, so a plan that is used again must take them here.
            plan.lock_tables(attempt)?;
            return plan.start(attempt);
        }
        if let Some(lookup) = lookup
            && let Some(output) = lookup.run(context, attempt)?
        {
            return Ok(output);
        }

        let (bound, is_repeatable) = context.bind(attempt.snapshot(), |binder| {
            let bound = binder.bind_query(query)?;
            Ok((bound, binder.is_repeatable()))
        })?;
        // The binder knows what it made into constants, such as the time. The plan knows what it
        // holds that may change, such as a list of files or a registered function.
        let may_be_kept = is_repeatable && bound.can_run_again();
        let lookup = Lookup::of(query, &bound, context).map(Arc::new);
        let found = lookup.as_ref().map(|lookup| lookup.run(context, attempt)).transpose()?;
        let (output, plan) = match found.flatten() {
            Some(output) => (output, None),
            None => {
                let plan = Arc::new(ReadyPlan::new(context, attempt, bound, views)?);
                (plan.start(attempt)?, Some((context.parameters.to_vec(), plan)))
            }
        };

        // A plan that gave warnings is not cached, since using it again would not repeat them.
        // The values that `emulate` lost while constants were folded are one such warning.
        let report = &context.request.report;
        let is_silent = report.warnings.lock().is_empty() && report.losses.tally().is_empty();
        *self.0.lock() = inputs.filter(|_| may_be_kept && is_silent).map(|inputs| CachedPlan {
            inputs,
            lookup,
            plan,
        });
        Ok(output)
    }

    /// What is cached and still good.
    fn find(
        &self,
        inputs: Option<&BindingInputs>,
        parameters: &[(Scalar, DataType)],
    ) -> (Option<Arc<Lookup>>, Option<Arc<ReadyPlan>>) {
        let cached = self.0.lock();
        let Some(cached) = cached.as_ref().filter(|it| Some(&it.inputs) == inputs) else {
            return (None, None);
        };
        // Unlike `==`, this tells 0.0 from -0.0.
        let is_identical = |(a, b): (&(Scalar, DataType), &(Scalar, DataType))| {
            a.0.is_identical(&b.0) && a.1 == b.1
        };
        let plan = cached.plan.as_ref().filter(|(earlier, _)| {
            earlier.len() == parameters.len() && earlier.iter().zip(parameters).all(is_identical)
        });
        (cached.lookup.clone(), plan.map(|(_, plan)| plan.clone()))
    }

    #[cfg(test)]
    pub fn plan(&self) -> Option<Arc<ReadyPlan>> {
        self.0.lock().as_ref()?.plan.as_ref().map(|(_, plan)| plan.clone())
    }
}
