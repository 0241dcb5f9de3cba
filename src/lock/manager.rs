//! Waiting for locks: with a time limit, and ready to be cancelled.
//!
//! Invariant: a request that fails leaves nothing behind, and those queued behind it move up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::table::{LockTable, Obstacle, RequestOutcome};
use super::{Claim, Holder, Lock};
use crate::base::cancel::Cancel;
use crate::base::error::{Result, error};

/// Cancelling wakes nobody, so a waiter looks this often.
const CANCEL_CHECK: Duration = Duration::from_millis(10);
/// How much of a holder's statement an error quotes.
const QUOTED_CHARACTERS: usize = 500;

/// A lock table behind a mutex and a condition variable. The model checker brings its own.
pub trait Monitor: Default {
    fn with<T>(&self, action: impl FnOnce(&mut LockTable) -> T) -> T;
    fn wake_all(&self);
    /// Returns whether request `id` has been granted. If it is still waiting, this first sleeps
    /// until it is woken, for at most `pause`.
    fn wait_for(&self, id: u64, pause: Duration) -> bool;
}

/// The monitor for real threads.
#[derive(Default)]
pub struct ThreadMonitor {
    table: Mutex<LockTable>,
    changed: Condvar,
}

impl Monitor for ThreadMonitor {
    fn with<T>(&self, action: impl FnOnce(&mut LockTable) -> T) -> T {
        action(&mut self.table.lock())
    }

    fn wake_all(&self) {
        self.changed.notify_all();
    }

    fn wait_for(&self, id: u64, pause: Duration) -> bool {
        let mut table = self.table.lock();
        if table.is_waiting(id) {
            self.changed.wait_for(&mut table, pause);
        }
        !table.is_waiting(id)
    }
}

#[derive(Default)]
pub struct LockManager<M = ThreadMonitor> {
    monitor: M,
}

impl<M: Monitor> LockManager<M> {
    /// Takes all of `claims` or none, and says whether any is new. A connection makes one request
    /// at a time.
    pub fn acquire(
        &self,
        holder: &Arc<Holder>,
        claims: Vec<Claim>,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<bool> {
        let id = match self.monitor.with(|table| table.request(holder, claims)) {
            RequestOutcome::AlreadyHeld => return Ok(false),
            RequestOutcome::Granted => return Ok(true),
            RequestOutcome::Waiting(id) => id,
            RequestOutcome::Deadlock(obstacle) => {
                let hint =
                    "that connection is in turn waiting for this one; run the transaction again";
                return Err(
                    error!(Deadlock, "deadlock waiting for {}", explain(&obstacle)).with_hint(hint)
                );
            }
        };
        let start = Instant::now();
        while cancel.check().is_ok() && start.elapsed() < timeout {
            let pause = timeout.saturating_sub(start.elapsed()).min(CANCEL_CHECK);
            if self.monitor.wait_for(id, pause) {
                return Ok(true);
            }
        }
        // The request may have been granted at the last moment.
        let Some(obstacle) = self.monitor.with(|table| table.withdraw(id)) else { return Ok(true) };
        // Withdrawing may have granted the requests behind this one.
        self.monitor.wake_all();
        cancel.check()?;
        Err(error!(LockTimeout, "timed out after {timeout:?} waiting for {}", explain(&obstacle)))
    }

    /// Releases all the locks that a statement took.
    pub fn release(&self, query: u64) {
        self.monitor.with(|table| table.release(query));
        self.monitor.wake_all();
    }

    pub fn has_locks(&self, query: u64) -> bool {
        self.monitor.with(|table| table.has_locks(query))
    }

    pub fn holds_any(&self, connection: u64) -> bool {
        self.monitor.with(|table| table.holds_any(connection))
    }

    pub fn locks(&self) -> Vec<Lock> {
        self.monitor.with(|table| table.locks())
    }
}

/// Describes for an error message what was wanted and who is in the way.
fn explain(Obstacle { wanted, lock, is_granted }: &Obstacle) -> String {
    let mut sql = lock.holder.sql.split_whitespace().collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = sql.char_indices().nth(QUOTED_CHARACTERS) {
        sql.replace_range(end.., "...");
    }
    format!(
        "{} on {}: connection {} has {} {} on {} for {:.1} s, for: {sql}",
        wanted.mode,
        wanted.object,
        lock.holder.connection,
        if *is_granted { "held" } else { "been waiting for" },
        lock.claim.mode,
        lock.claim.object,
        lock.since.elapsed().unwrap_or_default().as_secs_f64(),
    )
}
