//! Runs statements and plans so that materialized views are both used and kept current.

use super::maintain::maintain;
use super::offer::offer;
use crate::base::error::Result;
use crate::plan::Plan;
use crate::statement::{self, Output, StatementContext};
use crate::transaction::{Attempt, ReadGuard, Transactor};

/// Runs a statement that may change tables, maintains their materialized views, and publishes its
/// files. The files go first, because unlike a commit they can be taken back.
pub fn run_statement<T>(
    context: &StatementContext,
    transactor: &mut Transactor,
    mut body: impl FnMut(&Attempt) -> Result<T>,
) -> Result<(T, ReadGuard)> {
    let take_exports = || std::mem::take(&mut *context.request.report.exports.lock());
    let outcome = transactor.run(&context.request, |attempt| {
        // Those of an earlier attempt.
        take_exports().withdraw()?;
        let output = body(attempt)?;
        maintain(context, attempt)?;
        context.request.report.exports.lock().swap_in()?;
        Ok(output)
    });
    if outcome.is_ok() {
        take_exports().confirm().into_iter().for_each(|warning| context.warn(warning));
    } else {
        take_exports().withdraw()?;
    }
    outcome
}

/// Starts a plan, in which views may stand in for tables. One that writes has done all its work
/// when this returns.
pub fn start(context: &StatementContext, attempt: &Attempt, plan: Plan) -> Result<Output> {
    statement::start(context, attempt, plan, offer)
}
