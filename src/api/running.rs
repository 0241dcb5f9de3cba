//! Passes a running statement's warnings and progress on to its connection.

use std::sync::Arc;

use parking_lot::Mutex;

use super::progress::Watcher;
use crate::exec::Report;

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

/// Lives as long as a statement runs, and passes what it has to say to its connection.
pub(super) struct Running {
    pub report: Arc<Report>,
    warnings: Warnings,
    _watcher: Option<Watcher>,
}

impl Running {
    pub fn new(report: Arc<Report>, warnings: Warnings, watcher: Option<Watcher>) -> Self {
        Self { report, warnings, _watcher: watcher }
    }

    /// Moves the warnings that the statement has given so far to its connection.
    pub fn hand_over_warnings(&self) {
        let mut kept = self.warnings.0.lock();
        let earlier = kept.len();
        // A statement that had to start again says everything twice.
        for warning in self.report.warnings.lock().drain(..).take(MAX_WARNINGS) {
            if !kept[earlier..].contains(&warning) {
                kept.push(warning);
            }
        }
        let excess = kept.len().saturating_sub(MAX_WARNINGS);
        kept.drain(..excess);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // The count is whole only now.
        let losses = self.report.losses.tally().warning();
        self.report.warnings.lock().splice(..0, losses);
        self.hand_over_warnings();
    }
}
