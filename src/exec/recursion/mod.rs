//! WITH RECURSIVE: runs the step again and again on the rows of the round before.
//!
//! ```text
//! anchor ──► round 0 ──► step ──► round 1 ──► step ──► round 2 ──► step ──► no rows
//!               └─────────────────────┴────────────────────┴──► output
//! ```
//!
//! Each round is computed on all threads and stored, in memory or on disk. The next begins only when
//! its rows are asked for, so a LIMIT can end a recursion that would not end by itself.

mod seen;

use std::sync::Arc;

use parking_lot::Mutex;

use self::seen::SeenRows;
use super::adapters::{cursor_from, flat_map_cursor, map_parts, source_of};
use super::source::{Cursor, JoinFilters, SourceRef};
use super::{OperatorContext, rowwise, shared};
use crate::base::error::{Result, error};
use crate::base::settings::keys::MAX_ROUNDS;
use crate::plan::{PhysicalPlan, Recursive};
use crate::types::{BATCH_ROWS, Batch, DataType};

/// The inputs' numbers in the plan.
const ANCHOR: usize = 0;
const STEP: usize = 1;

type StartOperator = fn(&PhysicalPlan, &JoinFilters, &OperatorContext) -> Result<SourceRef>;

/// Outputs the rows of one round after another.
pub fn start(
    recursive: &Recursive,
    inputs: &[PhysicalPlan],
    start_operator: StartOperator,
    context: &OperatorContext,
) -> Result<SourceRef> {
    // Later rounds start after the operators around have finished starting, and have forgotten the
    // subplans that they share.
    let mut own = context.clone();
    own.shared = Arc::new(Mutex::new(context.shared.lock().clone()));
    own.kept = Arc::default();
    own.is_under_limit = false;

    let types: Arc<[DataType]> =
        recursive.union.fields.iter().map(|field| field.data_type.clone()).collect();
    let mut recursion = Recursion {
        plan: recursive.clone(),
        inputs: inputs.to_vec(),
        start_operator,
        seen: recursive.distinct.then(|| SeenRows::new(&types, context)),
        types,
        rounds: 0,
        context: own,
    };
    let rounds = std::iter::from_fn(move || recursion.next_round().transpose());
    let rows = flat_map_cursor(rounds, |round| {
        Ok(flat_map_cursor((0..round.parts()).map(Ok), move |part| round.open(part)))
    });
    let rows = source_of(vec![rows], Ok);
    if context.is_under_limit {
        return Ok(rows);
    }
    // Once they are stored, all threads can read the rows.
    let types = recursive.union.fields.iter().map(|field| field.data_type.clone()).collect();
    shared::store(&*in_full_batches(rows, types), context)
}

struct Recursion {
    plan: Recursive,
    inputs: Vec<PhysicalPlan>,
    start_operator: StartOperator,
    types: Arc<[DataType]>,
    /// `None` under UNION ALL.
    seen: Option<Arc<SeenRows>>,
    /// How many have been run, with the anchor's.
    rounds: i64,
    context: OperatorContext,
}

impl Recursion {
    /// The rows of the next round, unless it has none. They become the working table.
    fn next_round(&mut self) -> Result<Option<SourceRef>> {
        let context = &self.context;
        let input = if self.rounds == 0 { ANCHOR } else { STEP };
        let plan = &self.inputs[input];
        let rows = (self.start_operator)(plan, &JoinFilters::new(), &context.for_input(input));
        // Its readers hold the old working table now, which is freed with them.
        context.shared.lock().remove(&self.plan.id);
        let mut rows =
            rowwise::keep_columns(rows?, &self.plan.union.branches[input], &plan.fields)?;
        if let Some(seen) = &self.seen {
            rows = seen.new_among(rows)?;
        }
        let rows = shared::store(&*in_full_batches(rows, self.types.clone()), context)?;
        if rows.parts() == 0 {
            context.note(format!("ended after {} rounds", self.rounds));
            return Ok(None);
        }

        let limit = context.settings().value(MAX_ROUNDS);
        if self.rounds > limit {
            let error = error!(Limit, "{} still gives rows after {limit} rounds", self.plan.name);
            let hint = format!(
                "give it a condition that ends it, use UNION if it goes in a cycle, or raise {MAX_ROUNDS}"
            );
            return Err(error.with_hint(hint));
        }
        self.rounds += 1;
        context
            .shared
            .lock()
            .insert(self.plan.id, (Ok(rows.clone()), self.plan.union.fields.clone()));
        Ok(Some(rows))
    }
}

/// Joins up small batches. A filter or a join may shrink each batch in every round, and their
/// number would otherwise never fall.
fn in_full_batches(rows: SourceRef, types: Arc<[DataType]>) -> SourceRef {
    const ENOUGH_BYTES: usize = 1 << 20;
    map_parts(rows, move |part: Cursor| {
        let types = types.clone();
        let mut part = part.fuse();
        Ok(cursor_from(move || {
            let mut pieces = Vec::new();
            let mut rows = 0;
            let mut bytes = 0;
            while rows < BATCH_ROWS / 2
                && bytes < ENOUGH_BYTES
                && let Some(batch) = part.next().transpose()?
            {
                rows += batch.rows;
                bytes += batch.flat_bytes();
                pieces.push(batch);
            }
            Ok(if pieces.len() > 1 { Some(Batch::concat(&types, &pieces)) } else { pieces.pop() })
        }))
    })
}
