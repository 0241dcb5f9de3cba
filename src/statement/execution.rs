//! Takes a bound plan the rest of the way: optimize, choose operators, lock, run.

use std::sync::Arc;

use super::context::StatementContext;
use super::output::Output;
use super::stack::Stack;
use crate::base::error::Result;
use crate::catalog::{Snapshot, Table};
use crate::exec;
use crate::expr::Field;
use crate::optimizer::{self, OfferedView};
use crate::plan::{Operator, PhysicalPlan, Plan};
use crate::transaction::Attempt;

/// The materialized views of a plan's tables.
#[derive(Default)]
pub struct ViewCandidates {
    /// Those that may stand in for the tables.
    pub usable: Vec<OfferedView>,
    /// For EXPLAIN, why each of the others may not.
    pub notes: Vec<String>,
}

/// Finds the views for a plan. It is a function value because `views/` is a layer above this one.
pub type ViewFinder = fn(&StatementContext, &Snapshot, &Plan) -> Result<ViewCandidates>;

/// For a plan that must read exactly the tables and partitions that its scans list.
pub const NO_VIEWS: ViewFinder = |_, _, _| Ok(ViewCandidates::default());

/// Starts a plan. One that writes has done all its work when this returns.
pub fn start(
    context: &StatementContext,
    attempt: &Attempt,
    plan: Plan,
    views: ViewFinder,
) -> Result<Output> {
    ReadyPlan::new(context, attempt, plan, views)?.start(attempt)
}

/// A plan whose operators have been chosen.
pub struct ReadyPlan {
    pub physical: PhysicalPlan,
    /// The operators that read or write tables, once partitions have been pruned. They say what to
    /// lock.
    table_operators: Vec<Operator>,
    /// The tables that the plan scanned as it was written.
    named_tables: Vec<Arc<Table>>,
    fields: Vec<Field>,
    stack: Stack,
}

impl ReadyPlan {
    /// Optimizes a bound plan, and takes its locks.
    pub fn new(
        context: &StatementContext,
        attempt: &Attempt,
        plan: Plan,
        views: ViewFinder,
    ) -> Result<Self> {
        let ready = Self::without_locks(context, attempt.snapshot(), plan, views)?;
        ready.lock_tables(attempt)?;
        Ok(ready)
    }

    /// Optimizes a bound plan, and chooses its physical operators.
    pub fn without_locks(
        context: &StatementContext,
        snapshot: &Snapshot,
        plan: Plan,
        views: ViewFinder,
    ) -> Result<Self> {
        let fields = plan.fields();
        let stack = Stack::suited_to(&plan);
        let named_tables = plan.nodes().filter_map(scanned_table).collect();
        stack.run(|| {
            let candidates = views(context, snapshot, &plan)?;
            let (plan, notes) = optimizer::optimize(
                plan,
                snapshot,
                context.settings(),
                context.memory.limit(),
                &candidates.usable,
            )?;
            let table_operators =
                plan.nodes().map(|node| &node.operator).filter(uses_table).cloned().collect();
            let (mut physical, warnings) = optimizer::plan_physically(
                plan,
                snapshot,
                context.settings(),
                context.memory.limit(),
            )?;
            for warning in warnings {
                context.warn(warning);
            }
            physical.notes.splice(..0, notes.into_iter().chain(candidates.notes));
            Ok(Self { physical, table_operators, named_tables, fields, stack })
        })
    }

    pub fn lock_tables(&self, attempt: &Attempt) -> Result<()> {
        attempt.lock_plan(&self.table_operators, &self.named_tables)
    }

    /// Starts the plan, whose locks `attempt` holds.
    pub fn start(&self, attempt: &Attempt) -> Result<Output> {
        let stack = self.stack;
        let mut results = stack.run(|| exec::execute(&self.physical, attempt.execution()))?;
        let batches = std::iter::from_fn(move || stack.run(|| results.next()));
        Ok(if self.fields.is_empty() {
            Output::nothing()
        } else {
            Output::of(&self.fields, batches)
        })
    }
}

fn scanned_table(node: &Plan) -> Option<Arc<Table>> {
    if let Operator::Scan(scan) = &node.operator { Some(scan.table.clone()) } else { None }
}

fn uses_table(operator: &&Operator) -> bool {
    matches!(operator, Operator::Scan(_) | Operator::Write(_) | Operator::Delete(_))
}
