//! Runs statements and plans so that materialized views are both used and kept current.

use super::maintain::maintain;
use super::offer::offer;
use crate::base::error::Result;
use crate::plan::Plan;
use crate::statement::{self, Output, StatementContext};
use crate::transaction::{Attempt, ReadGuard, Transactor};

/// Runs `body` as one statement, maintains the views of the tables that it changed, and publishes
/// the files that it wrote. The files are put in place before the commit, because they can be taken
/// back and a commit cannot.
pub fn run_statement<T>(
    context: &StatementContext,
    transactor: &mut Transactor,
    mut body: impl FnMut(&Attempt) -> Result<T>,
) -> Result<(T, ReadGuard)> {
    let take_exports = || std::mem::take(&mut *context.request.report.exports.lock());
    let outcome = transactor.run(&context.request, |attempt| {
        // If this is a retry, the earlier attempt's files are taken back first.
        take_exports().withdraw()?;
        let output = body(attempt)?;
        maintain(context, attempt)?;
        context.request.report.exports.lock().swap_in()?;
        Ok(output)
    });
    if outcome.is_ok() {
        for warning in take_exports().confirm() {
            context.warn(warning);
        }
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
