//! Aggregates rows whose groups are adjacent, with no hash table and in flat memory.
//!
//! Invariant: every group but the last one begun is complete. When the complete ones are output, the last
//! one's state is carried into fresh accumulators.

use std::sync::Arc;

use super::groups::{run_numbers, run_starts};
use super::layout::{Accumulators, Layout, Stage};
use crate::base::error::Result;
use crate::exec::adapters::cursor_from;
use crate::exec::source::Cursor;
use crate::expr::aggregate::Groups;
use crate::types::{BATCH_ROWS, Batch, equal_rows};

/// Groups are output once there are this many, or once they take this much memory.
const OUTPUT_GROUPS: usize = BATCH_ROWS / 2;
const OUTPUT_BYTES: usize = 1 << 20;

pub fn aggregate(layout: &Arc<Layout>, input: Cursor) -> Cursor {
    let mut state = Streaming {
        layout: layout.clone(),
        accumulators: Accumulators::new(layout),
        keys: Vec::new(),
        groups: 0,
    };
    let mut input = input.fuse();
    cursor_from(move || {
        for batch in input.by_ref() {
            state.layout.context.check_cancel()?;
            let earlier_groups = state.groups;
            state.add(&batch?)?;
            // The last group is carried only in the batch that began it, so a large state is never copied.
            let enough =
                state.groups >= OUTPUT_GROUPS || state.accumulators.memory_bytes() > OUTPUT_BYTES;
            if enough && state.groups > earlier_groups {
                return state.output(state.groups - 1).map(Some);
            }
        }
        (state.groups > 0).then(|| state.output(state.groups)).transpose()
    })
}

struct Streaming {
    layout: Arc<Layout>,
    accumulators: Accumulators,
    /// The groups' keys, in batches of which none is empty.
    keys: Vec<Batch>,
    groups: usize,
}

impl Streaming {
    fn add(&mut self, batch: &Batch) -> Result<()> {
        let keys = self.layout.keys_of(batch);
        let starts = run_starts(&keys);
        let is_first_key = |last: &Batch| {
            equal_rows(&last.slice(last.rows - 1, 1).columns, &keys.slice(0, 1).columns, 1).value(0)
        };
        let continued = usize::from(self.keys.last().is_some_and(is_first_key));
        let first_group = (self.groups - continued) as u32;
        self.keys.extend((starts.len() > continued).then(|| keys.select(&starts[continued..])));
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
        groups.iter_mut().for_each(|group| *group += first_group);
        self.accumulators.fold(Stage::Raw, batch, Groups::Each(&groups))
    }

    /// The results of the first `complete` groups: all of them, or all but the last.
    fn output(&mut self, complete: usize) -> Result<Batch> {
        let keys = Batch::concat(self.layout.key_types(), &std::mem::take(&mut self.keys));
        let mut ended = std::mem::replace(&mut self.accumulators, Accumulators::new(&self.layout));
        let results = ended.rows(Stage::Final, &keys.columns, 0..complete)?;
        self.groups -= complete;
        if self.groups > 0 {
            let carried = ended.rows(Stage::Partial, &keys.columns, complete..complete + 1)?;
            self.keys.push(self.layout.keys_of(&carried));
            self.accumulators.grow(1);
            self.accumulators.fold(Stage::Partial, &carried, Groups::One { group: 0, rows: 1 })?;
        }
        Ok(results)
    }
}
