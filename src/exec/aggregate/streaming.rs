//! Aggregates rows whose groups are adjacent, with no hash table and in bounded memory.
//!
//! Invariant: every group but the last one begun is complete. When the complete ones are output,
//! the last one's state is carried into fresh accumulators.

use std::sync::Arc;

use super::groups::{run_numbers, run_starts};
use super::spec::{Accumulators, AggregateSpec, Stage};
use crate::base::error::Result;
use crate::exec::adapters::cursor_from;
use crate::exec::source::Cursor;
use crate::expr::aggregate::Groups;
use crate::types::{BATCH_ROWS, Batch, equal_rows};

/// Groups are output once there are this many, or once they take this much memory.
const OUTPUT_GROUPS: usize = BATCH_ROWS / 2;
const OUTPUT_BYTES: usize = 1 << 20;

pub fn aggregate(spec: &Arc<AggregateSpec>, input: Cursor) -> Cursor {
    let mut state = StreamingAggregator {
        spec: spec.clone(),
        accumulators: Accumulators::new(spec),
        keys: Vec::new(),
        groups: 0,
    };
    let mut input = input.fuse();
    cursor_from(move || {
        for batch in input.by_ref() {
            state.spec.context.check_cancel()?;
            let earlier_groups = state.groups;
            state.add(&batch?)?;
            // The last group is carried only in the batch that began it, so a large state is never
            // copied.
            let enough =
                state.groups >= OUTPUT_GROUPS || state.accumulators.memory_bytes() > OUTPUT_BYTES;
            if enough && state.groups > earlier_groups {
                return state.output(state.groups - 1).map(Some);
            }
        }
        if state.groups == 0 {
            return Ok(None);
        }
        state.output(state.groups).map(Some)
    })
}

struct StreamingAggregator {
    spec: Arc<AggregateSpec>,
    accumulators: Accumulators,
    /// The groups' keys, in batches of which none is empty.
    keys: Vec<Batch>,
    groups: usize,
}

impl StreamingAggregator {
    fn add(&mut self, batch: &Batch) -> Result<()> {
        let keys = self.spec.keys_of(batch);
        let starts = run_starts(&keys);
        let is_first_key = |last: &Batch| {
            equal_rows(&last.slice(last.rows - 1, 1).columns, &keys.slice(0, 1).columns, 1).value(0)
        };
        // 1 if the batch's first rows belong to the last group of the batch before, and otherwise
        // 0.
        let continued = usize::from(self.keys.last().is_some_and(is_first_key));
        let first_group = (self.groups - continued) as u32;
        if starts.len() > continued {
            self.keys.push(keys.select(&starts[continued..]));
        }
        self.groups += starts.len() - continued;
        self.accumulators.grow(self.groups);
        if starts.len() == 1 {
            return self.accumulators.fold(
                Stage::Raw,
                batch,
                Groups::One { group: first_group, rows: batch.rows },
            );
        }
        let mut groups = run_numbers(&starts, batch.rows);
        for group in &mut groups {
            *group += first_group;
        }
        self.accumulators.fold(Stage::Raw, batch, Groups::Each(&groups))
    }

    /// The results of the first `complete` groups: all of them, or all but the last.
    fn output(&mut self, complete: usize) -> Result<Batch> {
        let keys = Batch::concat(self.spec.key_types(), &std::mem::take(&mut self.keys));
        let mut ended = std::mem::replace(&mut self.accumulators, Accumulators::new(&self.spec));
        let results = ended.rows(Stage::Final, &keys.columns, 0..complete)?;
        self.groups -= complete;
        if self.groups > 0 {
            let carried = ended.rows(Stage::Partial, &keys.columns, complete..complete + 1)?;
            self.keys.push(self.spec.keys_of(&carried));
            self.accumulators.grow(1);
            self.accumulators.fold(Stage::Partial, &carried, Groups::One { group: 0, rows: 1 })?;
        }
        Ok(results)
    }
}
