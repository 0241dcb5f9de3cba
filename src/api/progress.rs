//! Telling the user how far a statement has got.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::exec::StatementReport;

const INTERVAL: Duration = Duration::from_millis(100);

/// How far a statement has got.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The time since the statement began.
    pub elapsed: Duration,
    /// The rows read so far from tables and files.
    pub rows_scanned: u64,
    /// An estimate of the rows to read in all, which may grow. 0 if nothing is known yet.
    pub rows_to_scan: u64,
}

impl Progress {
    pub(super) fn of(report: &StatementReport, began: Instant) -> Self {
        Self {
            elapsed: began.elapsed(),
            rows_scanned: report.rows_scanned.load(Relaxed),
            rows_to_scan: report.rows_to_scan.load(Relaxed),
        }
    }
}

pub(super) type ProgressHandler = Arc<dyn Fn(Progress) + Send + Sync>;

/// A thread that calls the handler. It makes no call once this has been dropped.
pub(super) struct Watcher {
    /// Nothing is sent: dropping it wakes the thread, which then ends.
    stop: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    /// `None` if no thread can be started, which is no reason to fail the statement.
    pub fn start(handler: ProgressHandler, report: Arc<StatementReport>) -> Option<Self> {
        let (stop, stopped) = mpsc::channel();
        let began = Instant::now();
        let watch = move || {
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                handler(Progress::of(&report, began));
            }
        };
        let thread = std::thread::Builder::new().name("skep-progress".into()).spawn(watch).ok()?;
        Some(Self { stop: Some(stop), thread: Some(thread) })
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        drop(self.stop.take());
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
