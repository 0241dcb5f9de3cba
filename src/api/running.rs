//! Passes a running statement's warnings and progress on to its connection.

use std::sync::Arc;

use parking_lot::Mutex;

use super::progress::Watcher;
use crate::base::error::Error;
use crate::exec::StatementReport;
use crate::expr::EMULATE_ADVICE;

/// Warnings that nobody takes are dropped, oldest first, beyond this many.
const MAX_WARNINGS: usize = 1000;

/// The warnings of one connection that the user has not taken yet, oldest first.
#[derive(Clone, Default)]
pub(super) struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}

/// Lives as long as a statement runs, and passes its warnings to its connection.
pub(super) struct RunningStatement {
    pub report: Arc<StatementReport>,
    pub is_emulating: bool,
    warnings: Warnings,
    _watcher: Option<Watcher>,
}

impl RunningStatement {
    pub fn new(report: Arc<StatementReport>, warnings: Warnings, watcher: Option<Watcher>) -> Self {
        Self { report, is_emulating: false, warnings, _watcher: watcher }
    }

    /// Whoever has chosen an engine to imitate is not told to choose Hive 4.
    pub fn explained(&self, error: Error) -> Error {
        if self.is_emulating { error.without_advice(EMULATE_ADVICE) } else { error }
    }

    /// Moves the warnings that the statement has given so far to its connection.
    pub fn hand_over_warnings(&self) {
        let mut pending = self.warnings.0.lock();
        let earlier = pending.len();
        // A statement that had to start again gives its warnings twice.
        for warning in self.report.warnings.lock().drain(..).take(MAX_WARNINGS) {
            if !pending[earlier..].contains(&warning) {
                pending.push(warning);
            }
        }
        let excess = pending.len().saturating_sub(MAX_WARNINGS);
        pending.drain(..excess);
    }
}

impl Drop for RunningStatement {
    fn drop(&mut self) {
        // The count of lost values is complete only now. Its warning goes before the others.
        let losses = self.report.losses.tally().warning();
        self.report.warnings.lock().splice(..0, losses);
        self.hand_over_warnings();
    }
}
