//! Spreads work over threads while a statement is being planned, when the executor's pool is not yet at hand.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::error::Result;

/// Runs `task` on 0, 1, 2 and so on until it returns `None`. The results are in order; of several errors, the first.
pub fn until_none<T: Send>(threads: usize, task: &(dyn Fn(usize) -> Result<Option<T>> + Sync)) -> Result<Vec<T>> {
    let (next, is_over, results) = (AtomicUsize::new(0), AtomicBool::new(false), Mutex::new(Vec::new()));
    let work = || {
        while !is_over.load(Relaxed) {
            let number = next.fetch_add(1, Relaxed);
            let result = task(number).transpose();
            is_over.fetch_or(!matches!(result, Some(Ok(_))), Relaxed);
            results.lock().extend(result.map(|result| (number, result)));
        }
    };
    std::thread::scope(|scope| {
        // If a thread cannot be started, the others do its share.
        (1..threads).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
    let mut results = results.into_inner();
    results.sort_by_key(|&(number, _)| number);
    results.into_iter().map(|(_, result)| result).collect()
}
