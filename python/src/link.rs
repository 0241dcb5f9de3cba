//! What a connection shares with its results: the way to wait for its work, and to stop that.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use pyo3::prelude::*;
use skep::{CancelHandle, Progress};

use crate::errors::misuse;
use crate::waiting::{Waiter, wait_for};

pub struct Link {
    cancel: CancelHandle,
    /// Counts the interruptions, so that a batch of calls to a slow function can notice one.
    interruptions: AtomicU64,
    /// How many calls are under way.
    calls: AtomicUsize,
    process: u32,
    /// The engine leaves its latest report here, for the main thread to show.
    pub progress: Mutex<Option<Progress>>,
    pub show_progress: Mutex<Option<Arc<Py<PyAny>>>>,
}

impl Link {
    pub fn new(cancel: CancelHandle) -> Arc<Self> {
        Arc::new(Self {
            cancel,
            interruptions: AtomicU64::new(0),
            calls: AtomicUsize::new(0),
            process: std::process::id(),
            progress: Mutex::default(),
            show_progress: Mutex::default(),
        })
    }

    /// Whether this process got the connection through `fork`. Its transaction is then the
    /// parent's, and its mutexes may be held by threads that the child does not have.
    pub fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    pub fn refuse_inherited(&self) -> PyResult<()> {
        if self.is_inherited() {
            return Err(misuse(
                "the connection was opened before a fork; connect again in this process",
            ));
        }
        Ok(())
    }

    /// Does work that may take long.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce() -> skep::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.refuse_inherited()?;
        self.calls.fetch_add(1, Relaxed);
        let outcome = wait_for(py, self, work);
        self.calls.fetch_sub(1, Relaxed);
        *self.progress.lock() = None;
        outcome
    }

    pub fn is_busy(&self) -> bool {
        self.calls.load(Relaxed) > 0
    }

    pub fn interruptions(&self) -> u64 {
        self.interruptions.load(Relaxed)
    }

    /// Stops the connection's work for good, and waits until it has removed its unfinished files.
    pub fn shut_down(&self) {
        self.interruptions.fetch_add(1, Relaxed);
        self.cancel.shut_down();
    }
}

impl Waiter for Link {
    fn on_tick(&self, py: Python) -> PyResult<()> {
        let progress = self.progress.lock().take();
        let show = self.show_progress.lock().clone();
        if let Some((progress, show)) = progress.zip(show) {
            let seconds = progress.elapsed.as_secs_f64();
            show.call1(py, (seconds, progress.rows_scanned, progress.rows_to_scan))?;
        }
        Ok(())
    }

    fn interrupt(&self) {
        self.interruptions.fetch_add(1, Relaxed);
        self.cancel.cancel();
    }
}
