//! Takes a bound plan the rest of the way: optimize, lock, choose operators, run.

use super::context::StatementContext;
use super::output::Output;
use crate::catalog::Snapshot;
use crate::error::Result;
use crate::exec;
use crate::optimizer::{self, View};
use crate::plan::{Operator, PhysicalPlan, Plan};
use crate::transaction::Attempt;

/// Finds the materialized views that may stand in for a plan's tables, and says why each of the others may not.
pub type ViewFinder = fn(&StatementContext, &Snapshot, &Plan) -> Result<(Vec<View>, Vec<String>)>;

/// For a plan that must read the very runs that its scans list.
pub const NO_VIEWS: ViewFinder = |_, _, _| Ok(Default::default());

/// Starts a plan. One that writes has done all its work when this returns.
pub fn start(context: &StatementContext, attempt: &Attempt, plan: Plan, views: ViewFinder) -> Result<Output> {
    let (fields, stack) = (plan.fields(), Stack::suited_to(&plan));
    let mut results =
        stack.run(|| exec::execute(&lock_and_plan(context, attempt, plan, views)?, attempt.execution()))?;
    let batches = std::iter::from_fn(move || stack.run(|| results.next()));
    Ok(if fields.is_empty() { Output::nothing() } else { Output::of(&fields, batches) })
}

/// Planning and running a plan recurse as deep as it is, and the caller's thread may have little stack.
#[derive(Clone, Copy)]
pub enum Stack {
    Callers,
    Own,
}

impl Stack {
    const SMALL_PLAN_NODES: usize = 48;
    /// Only the pages that are used take memory.
    const OWN_BYTES: usize = 64 << 20;

    fn suited_to(plan: &Plan) -> Self {
        if plan.nodes().nth(Self::SMALL_PLAN_NODES).is_some() { Self::Own } else { Self::Callers }
    }

    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        match self {
            Self::Callers => work(),
            Self::Own => stacker::grow(Self::OWN_BYTES, work),
        }
    }
}

pub fn lock_and_plan(
    context: &StatementContext,
    attempt: &Attempt,
    plan: Plan,
    views: ViewFinder,
) -> Result<PhysicalPlan> {
    let scanned = |node: &Plan| if let Operator::Scan(scan) = &node.operator { Some(scan.table.clone()) } else { None };
    let named: Vec<_> = plan.nodes().filter_map(scanned).collect();
    plan_then(context, attempt.snapshot(), plan, views, |plan| attempt.lock_plan(plan, &named))
}

/// The plan that would run, with nothing locked.
pub fn plan_without_locks(
    context: &StatementContext,
    snapshot: &Snapshot,
    plan: Plan,
    views: ViewFinder,
) -> Result<PhysicalPlan> {
    plan_then(context, snapshot, plan, views, |_| Ok(()))
}

/// `lock` is called after the rewrites, which have pruned the partitions.
fn plan_then(
    context: &StatementContext,
    snapshot: &Snapshot,
    plan: Plan,
    views: ViewFinder,
    lock: impl FnOnce(&Plan) -> Result<()>,
) -> Result<PhysicalPlan> {
    let (views, unusable) = views(context, snapshot, &plan)?;
    let (plan, notes) = optimizer::optimize(plan, snapshot, context.settings(), &views)?;
    lock(&plan)?;
    let (mut physical, warnings) =
        optimizer::plan_physically(plan, snapshot, context.settings(), context.memory.limit())?;
    warnings.into_iter().for_each(|warning| context.warn(warning));
    physical.notes.splice(..0, notes.into_iter().chain(unusable));
    Ok(physical)
}
