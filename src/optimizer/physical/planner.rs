//! The settings, estimates and warnings that all the physical choices of one statement share.

use crate::base::settings::keys::OPTIMIZE_CORRELATION;
use crate::base::settings::{JoinStrategy, Settings};
use crate::optimizer::estimate::Estimator;
use crate::plan::{Hint, SharedId};

/// A shuffle aims for parts of this size, which a core's cache can work on.
const PART_BYTES: u64 = 512 << 10;

const MAX_PARTS: u64 = 1024;

pub struct Planner<'a> {
    pub estimator: Estimator<'a>,
    pub settings: &'a Settings,
    pub memory_limit: usize,
    pub warnings: Vec<String>,
    /// While the step of a recursion is planned, the shared subplans that differ from round to round.
    pub varying: Vec<SharedId>,
}

impl Planner<'_> {
    /// Whether operators may rely on a partitioning that their input already has.
    pub fn reuses_partitioning(&self) -> bool {
        self.settings.value(OPTIMIZE_CORRELATION)
    }

    /// Whether the user has forced shuffles, which then holds for aggregates and windows too.
    pub fn always_shuffles(&self) -> bool {
        self.settings.join_strategy == Some(JoinStrategy::Shuffle)
    }

    /// The number of parts for a shuffle whose reader holds `bytes` in all.
    pub fn parts_for(&self, bytes: u64) -> u32 {
        let least = 4 * self.settings.threads as u64;
        (bytes / PART_BYTES).min(MAX_PARTS).max(least).next_power_of_two() as u32
    }

    /// Removes the hints, with a warning for each.
    pub fn reject_hints(&mut self, hints: &mut Vec<Hint>, reason: &str) {
        self.warnings.extend(
            hints
                .drain(..)
                .map(|hint| format!("the hint on {} was not obeyed: {reason}", hint.table)),
        );
    }
}
