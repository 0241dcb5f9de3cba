//! Keeps the best first keys that any thread of a top-N has met, and moves its cutoff by them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::spec::{KeyColumn, SortSpec};
use super::top::{SortLimit, TopN};
use crate::exec::cutoff::Cutoff;
use crate::types::{Batch, Column, DataType};

pub struct BestKeys {
    best: Mutex<TopN>,
    cutoff: Arc<Cutoff>,
}

impl BestKeys {
    /// `None` if too many rows are wanted.
    pub fn new(data_type: &DataType, cutoff: Arc<Cutoff>, limit: usize) -> Option<Self> {
        let key = KeyColumn { position: 0, order: cutoff.order };
        let spec = SortSpec::new(vec![data_type.clone()], vec![key]);
        let best = TopN::new(spec, SortLimit::First(limit))?.cutting_early();
        Some(Self { best: best.into(), cutoff })
    }

    /// Takes note of the keys of some rows that have reached the top-N.
    pub fn offer(&self, keys: &Column) {
        // Keys that are not noted only leave the cutoff further back, so no thread waits.
        let Some(mut best) = self.best.try_lock() else { return };
        best.push(Batch::new(vec![keys.clone()], keys.len()));
        self.cutoff.move_to(best.threshold().map(|threshold| threshold.columns[0].scalar(0)));
    }
}
