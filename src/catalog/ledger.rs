//! Works out which extents a commit takes and frees, from the runs that its changes add and remove.

use std::collections::BTreeMap;

use crate::base::error::{ErrorKind, Result};
use crate::storage::columnar::Run;
use crate::storage::{Commit, Extent};

/// Counts the runs that come and go, so that a commit takes and frees just the difference.
#[derive(Default)]
pub(super) struct Ledger(BTreeMap<(Extent, Option<Extent>), (Run, i64)>);

impl Ledger {
    pub fn count(&mut self, runs: &[Run], change: i64) {
        for run in runs {
            self.0.entry((run.index, run.deletes)).or_insert_with(|| (run.clone(), 0)).1 += change;
        }
    }

    pub fn settle(self, commit: &mut Commit) -> Result<()> {
        // A run with a new delete vector shares its other extents with the run that it replaces.
        let mut balance: BTreeMap<Extent, i64> = BTreeMap::new();
        for (run, change) in self.0.into_values().filter(|(_, change)| *change != 0) {
            let extents = run.extents(commit.newest());
            for extent in if change < 0 { unless_damaged(extents)? } else { extents? } {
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

/// What is damaged can still be dropped. Its space cannot be listed, so it is lost until VACUUM.
pub(super) fn unless_damaged<T>(listed: Result<Vec<T>>) -> Result<Vec<T>> {
    listed.or_else(
        |error| if error.kind() == ErrorKind::Corrupt { Ok(Vec::new()) } else { Err(error) },
    )
}
