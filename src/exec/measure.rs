//! Counts each operator's rows and time, for EXPLAIN ANALYZE. It costs two clock readings per batch, so it is always on.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::source::{Cursor, Source, SourceRef};
use crate::error::Result;
use crate::plan::Measurements;

/// Charges `work` to an operator, less whatever is charged to others while it runs.
pub fn timed<R>(measurements: &Measurements, work: impl FnOnce() -> R) -> R {
    thread_local!(static CHARGED: Cell<u64> = const { Cell::new(0) });
    let (start, charged_before) = (Instant::now(), CHARGED.get());
    let result = work();
    let own = (start.elapsed().as_nanos() as u64).saturating_sub(CHARGED.get() - charged_before);
    CHARGED.set(CHARGED.get() + own);
    measurements.nanoseconds.fetch_add(own, Relaxed);
    result
}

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
