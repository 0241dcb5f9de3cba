//! Runs statements and plans so that constraints hold, and materialized views are both used and kept
//! current.

use super::maintain::catch_up;
use super::offer::offer;
use crate::base::error::Result;
use crate::catalog::Lag;
use crate::plan::Plan;
use crate::statement::{self, Output, StatementContext, enforce_constraints};
use crate::transaction::{self, Attempt, ReadGuard, Transactor};

/// Runs `body` as one statement, checks the constraints and maintains the views of the tables that it
/// changed, and publishes the files that it wrote. The files are put in place before the commit,
/// because they can be taken back and a commit cannot.
pub fn run_statement<T>(
    context: &StatementContext,
    transactor: &mut Transactor,
    mut body: impl FnMut(&Attempt) -> Result<T>,
) -> Result<(T, ReadGuard)> {
    let take_exports = || std::mem::take(&mut *context.request.report.exports.lock());
    let outcome = transactor.run(&context.request, &keeper(context), |attempt| {
        // If this is a retry, the earlier attempt's files are taken back first.
        take_exports().withdraw()?;
        let output = body(attempt)?;
        if attempt.has_changes() {
            follow_changes(context, attempt)?;
        }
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

/// Called once the statement has made its own changes.
fn follow_changes(context: &StatementContext, attempt: &Attempt) -> Result<()> {
    let before = attempt.snapshot();
    let changes = attempt.changes();
    let after = attempt.after_changes()?;
    enforce_constraints(context, &after, before, &changes)?;
    for lag in Lag::after_changes(before, after.snapshot(), &changes)? {
        catch_up(context, &after, &lag)?;
    }
    Ok(())
}

fn keeper<'c>(context: &'c StatementContext) -> impl Fn(&Attempt, &Lag) -> Result<()> + 'c {
    |attempt, lag| catch_up(context, attempt, lag)
}

/// `COMMIT`
pub fn commit(context: &StatementContext, transactor: &mut Transactor) -> Result<()> {
    transactor.commit(&context.request, &keeper(context))
}

/// Runs several statements, all or none, in the transaction that `owner` has open, or else in one
/// of their own.
pub fn atomically<Owner: AsMut<Transactor>, T>(
    owner: &mut Owner,
    context: &StatementContext,
    work: impl FnOnce(&mut Owner) -> Result<T>,
) -> Result<T> {
    transaction::atomically(owner, &context.request, &keeper(context), work)
}

/// Starts a plan, in which views may stand in for tables. One that writes has done all its work
/// when this returns.
pub fn start(context: &StatementContext, attempt: &Attempt, plan: Plan) -> Result<Output> {
    statement::start(context, attempt, plan, offer)
}
