//! Counts each operator's rows and time, for EXPLAIN ANALYZE. It costs two clock readings per
//! batch, so it is always on.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;

use super::source::{Cursor, Source, SourceRef};
use crate::base::error::Result;
use crate::base::memory::MemoryBudget;
use crate::plan::{OperatorProfile, PhysicalPlan};

/// One operator's counters in one execution. They form a tree of the same shape as the plan.
#[derive(Debug, Default)]
pub struct Measurements {
    pub rows: AtomicU64,
    /// Summed over threads, and without the time of the operator's inputs.
    pub nanoseconds: AtomicU64,
    pub spilled_bytes: AtomicU64,
    /// Set when the operator starts.
    pub memory: OnceLock<Arc<MemoryBudget>>,
    pub notes: Mutex<Vec<String>>,
    pub inputs: Vec<Arc<Measurements>>,
}

impl Measurements {
    /// Counters at zero for every operator of the plan.
    pub fn for_plan(plan: &PhysicalPlan) -> Arc<Self> {
        let inputs = plan.inputs.iter().map(Self::for_plan).collect();
        Arc::new(Self { inputs, ..Self::default() })
    }

    /// What has been counted so far.
    pub fn profile(&self) -> OperatorProfile {
        let notes = self.notes.lock().clone();
        OperatorProfile {
            rows: self.rows.load(Relaxed),
            nanoseconds: self.nanoseconds.load(Relaxed),
            peak_memory_bytes: self.memory.get().map_or(0, |memory| memory.peak() as u64),
            spilled_bytes: self.spilled_bytes.load(Relaxed),
            notes,
            parallelism: None,
            inputs: self.inputs.iter().map(|input| input.profile()).collect(),
        }
    }
}

/// Charges `work` to an operator, less whatever is charged to others while it runs.
pub fn timed<R>(measurements: &Measurements, work: impl FnOnce() -> R) -> R {
    // All the time that this thread has charged to any operator. Calls nest, so its growth during
    // `work` is the time of the operator's inputs.
    thread_local!(static CHARGED: Cell<u64> = const { Cell::new(0) });
    let start = Instant::now();
    let charged_before = CHARGED.get();
    let result = work();
    let elapsed = start.elapsed().as_nanos() as u64;
    let own = elapsed.saturating_sub(CHARGED.get() - charged_before);
    CHARGED.set(CHARGED.get() + own);
    measurements.nanoseconds.fetch_add(own, Relaxed);
    result
}

/// A source that counts the rows and the time of the one that it wraps.
pub struct Measured {
    pub source: SourceRef,
    pub measurements: Arc<Measurements>,
}

impl Source for Measured {
    fn parts(&self) -> usize {
        self.source.parts()
    }

    fn open(&self, part: usize) -> Result<Cursor> {
        let measurements = self.measurements.clone();
        let mut cursor = timed(&measurements, || self.source.open(part))?;
        Ok(Box::new(std::iter::from_fn(move || {
            let next = timed(&measurements, || cursor.next());
            if let Some(Ok(batch)) = &next {
                measurements.rows.fetch_add(batch.rows as u64, Relaxed);
            }
            next
        })))
    }

    fn barriers(&self) -> Vec<usize> {
        self.source.barriers()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::analyze;
    use crate::exec::spill::tests::context;
    use crate::expr::Field;
    use crate::plan::{Limit, PhysicalOperator, Values};
    use crate::types::{Batch, Column, DataType};

    #[test]
    fn each_run_of_one_plan_has_its_own_counts() {
        let fields = vec![Field::new("n", DataType::BigInt)];
        let rows = Batch::new(vec![Column::from(vec![1_i64, 2, 3])], 3);
        let values = PhysicalOperator::Values(Values { fields: fields.clone(), rows });
        let limit = PhysicalOperator::Limit(Limit { offset: 0, count: Some(2) });
        let plan = PhysicalPlan::new(values, Vec::new(), fields.clone()).then(limit, fields);
        let run_twice = || {
            for _ in 0..2 {
                let profile = analyze(&plan, context(64 << 20, |_| {}).execution).unwrap();
                assert_eq!(profile.rows, 2);
                assert_eq!(profile.inputs[0].rows, 3);
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(run_twice);
            scope.spawn(run_twice);
        });
    }
}
