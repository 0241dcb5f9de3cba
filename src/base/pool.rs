//! The process's worker threads, which help whichever threads are planning or running statements.
//!
//! Invariant: a statement never waits for a worker to become free. Workers may all be busy with
//! other statements, or be waiting for a lock that this one holds, so a caller is always able to do
//! all of its work by itself.

#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::base::error::Result;

type Work<'a> = dyn Fn(usize) + Sync + 'a;

/// What the caller of [`run_with_help`] shares with the workers that it asks for help.
struct Job {
    /// `None` once the caller has finished, so that a worker that comes late does nothing.
    work: RwLock<Option<&'static Work<'static>>>,
    /// The payloads of the panics on any thread. None is dropped while the work may be running,
    /// since dropping one can panic too.
    panics: Mutex<Vec<Box<dyn Any + Send>>>,
}

impl Job {
    fn take_part(&self, participant: usize) {
        // The read lock is held while the work runs, which keeps the caller from returning.
        let guard = self.work.read();
        if let Some(work) = *guard
            && let Err(payload) = catch_unwind(AssertUnwindSafe(|| work(participant)))
        {
            self.panics.lock().push(payload);
        }
    }
}

/// Runs `work(0)` on this thread, and `work(n)` for `n` in `1..max_threads` on any workers that get
/// to it meanwhile. They may all be busy, so `work(0)` must be able to finish the job alone.
pub fn run_with_help(max_threads: usize, work: &Work) {
    if max_threads <= 1 {
        return work(0);
    }
    let Some(pool) = pool() else { return work(0) };
    // SAFETY: helpers use the reference only under the read lock, and it is taken away under the
    // write lock before this function returns. Nothing in between unwinds: `work` is the only code
    // that could.
    let work = unsafe { std::mem::transmute::<&Work, &'static Work<'static>>(work) };
    let job = Arc::new(Job { work: RwLock::new(Some(work)), panics: Mutex::default() });
    // The caller takes part too, and so takes up one of the cores.
    let participants = max_threads.min(pool.current_num_threads().max(2));
    for participant in 1..participants {
        let job = job.clone();
        pool.spawn(move || job.take_part(participant));
    }
    job.take_part(0);

    // The write lock waits for the workers that have started, but not for those that have not.
    *job.work.write() = None;
    let panics = std::mem::take(&mut *job.panics.lock());
    if let Some(payload) = panics.into_iter().next() {
        resume_unwind(payload);
    }
}

/// Runs `task` on 0, 1, 2 and so on, in parallel, until it returns `None` or fails. The results are
/// in the order of their numbers. If several tasks fail, the error is that of the lowest number.
///
/// Once `task` gives `None` for a number, it must do so for all higher ones: they may have begun.
pub fn until_none<T: Send>(
    max_threads: usize,
    task: &(dyn Fn(usize) -> Result<Option<T>> + Sync),
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let is_over = AtomicBool::new(false);
    let results = Mutex::new(Vec::new());
    run_with_help(max_threads, &|_| {
        while !is_over.load(Relaxed) {
            let number = next.fetch_add(1, Relaxed);
            let result = task(number).transpose();
            if !matches!(result, Some(Ok(_))) {
                is_over.store(true, Relaxed);
            }
            if let Some(result) = result {
                results.lock().push((number, result));
            }
        }
    });
    let mut results = results.into_inner();
    results.sort_by_key(|&(number, _)| number);
    results.into_iter().map(|(_, result)| result).collect()
}

/// One worker per core, started on first use. If they cannot be started, callers work alone.
fn pool() -> Option<&'static ThreadPool> {
    /// A child of `fork` has its parent's pools without their threads, so it adds its own.
    struct ProcessPool {
        process: u32,
        workers: Option<ThreadPool>,
        of_child: OnceLock<Box<ProcessPool>>,
    }
    static FIRST: OnceLock<Box<ProcessPool>> = OnceLock::new();

    let process = std::process::id();
    let start = || {
        let builder = ThreadPoolBuilder::new().thread_name(|number| format!("skep-{number}"));
        let workers = builder.stack_size(16 << 20).build().ok();
        Box::new(ProcessPool { process, workers, of_child: OnceLock::new() })
    };
    let mut pool = FIRST.get_or_init(start);
    while pool.process != process {
        pool = pool.of_child.get_or_init(start);
    }
    pool.workers.as_ref()
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn work_finishes_while_every_worker_is_blocked() {
        let workers = pool().unwrap().current_num_threads();
        let barrier = Arc::new(Barrier::new(workers + 1));
        for _ in 0..workers {
            let barrier = barrier.clone();
            pool().unwrap().spawn(move || {
                barrier.wait();
                barrier.wait();
            });
        }
        barrier.wait();
        let ran = Mutex::new(Vec::new());
        run_with_help(2, &|worker| ran.lock().push(worker));
        barrier.wait();
        assert_eq!(ran.into_inner(), [0]);
    }

    #[test]
    fn a_workers_panic_reaches_the_caller() {
        let both_running = Barrier::new(2);
        let work = |worker| {
            both_running.wait();
            assert_eq!(worker, 0, "a fault on a worker");
        };
        assert!(catch_unwind(AssertUnwindSafe(|| run_with_help(2, &work))).is_err());
    }
}
