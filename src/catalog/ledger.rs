//! Works out which extents a commit takes and frees, from the runs that its changes add and remove.

use std::collections::BTreeMap;

use crate::base::error::{ErrorKind, Result};
use crate::storage::columnar::Run;
use crate::storage::{Commit, Extent};

/// Counts the runs that come and go, so that a commit takes and frees just the difference.
#[derive(Default)]
pub(super) struct Ledger(BTreeMap<RunIdentity, RunBalance>);

/// A run's index and its delete vector.
type RunIdentity = (Extent, Option<Extent>);

struct RunBalance {
    run: Run,
    /// The times that it was added, less the times that it was removed.
    change: i64,
}

impl Ledger {
    pub fn add(&mut self, runs: &[Run]) {
        self.count(runs, 1);
    }

    pub fn remove(&mut self, runs: &[Run]) {
        self.count(runs, -1);
    }

    fn count(&mut self, runs: &[Run], change: i64) {
        for run in runs {
            let entry = self.0.entry((run.index, run.deletes));
            let balance = entry.or_insert_with(|| RunBalance { run: run.clone(), change: 0 });
            balance.change += change;
        }
    }

    /// Tells the commit which extents it takes and which it frees.
    pub fn settle(self, commit: &mut Commit) -> Result<()> {
        // A run with a new delete vector shares its other extents with the run that it replaces.
        let mut balance: BTreeMap<Extent, i64> = BTreeMap::new();
        for RunBalance { run, change } in self.0.into_values() {
            if change == 0 {
                continue;
            }
            let extents = run.extents(commit.newest());
            let extents = if change < 0 { unless_damaged(extents)? } else { extents? };
            for extent in extents {
                *balance.entry(extent).or_default() += change;
            }
        }
        for (extent, change) in balance {
            match change {
                1.. => commit.take(extent),
                0 => {}
                ..0 => commit.free(extent),
            }
        }
        Ok(())
    }
}

/// Turns a list that is too damaged to read into an empty one, so that what is damaged can still be
/// dropped. Its space is then lost until VACUUM.
pub(super) fn unless_damaged<T>(listed: Result<Vec<T>>) -> Result<Vec<T>> {
    match listed {
        Err(error) if error.kind() == ErrorKind::Corrupt => Ok(Vec::new()),
        listed => listed,
    }
}
