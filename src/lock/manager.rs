//! Waiting for locks: with a time limit, and ready to be cancelled.
//!
//! Invariant: a request that fails leaves nothing behind, and those queued behind it move up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::table::{LockTable, Obstacle, Outcome};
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
    /// Whether the request has been granted. If not at once, it first sleeps until woken, or for at
    /// most `pause`.
    fn wait_for(&self, id: u64, pause: Duration) -> bool;
}

#[derive(Default)]
pub struct Parked(Mutex<LockTable>, Condvar);

impl Monitor for Parked {
    fn with<T>(&self, action: impl FnOnce(&mut LockTable) -> T) -> T {
        action(&mut self.0.lock())
    }

    fn wake_all(&self) {
        self.1.notify_all();
    }

    fn wait_for(&self, id: u64, pause: Duration) -> bool {
        let mut table = self.0.lock();
        if table.is_waiting(id) {
            self.1.wait_for(&mut table, pause);
        }
        !table.is_waiting(id)
    }
}

#[derive(Default)]
pub struct LockManager<M = Parked>(M);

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
        let id = match self.0.with(|table| table.request(holder, claims)) {
            Outcome::AlreadyHeld => return Ok(false),
            Outcome::Granted => return Ok(true),
            Outcome::Waiting(id) => id,
            Outcome::Deadlock(obstacle) => {
                let hint =
                    "that connection is in turn waiting for this one; run the transaction again";
                return Err(
                    error!(Deadlock, "deadlock waiting for {}", explain(&obstacle)).with_hint(hint)
                );
            }
        };
        let start = Instant::now();
        while cancel.check().is_ok() && start.elapsed() < timeout {
            if self.0.wait_for(id, timeout.saturating_sub(start.elapsed()).min(CANCEL_CHECK)) {
                return Ok(true);
            }
        }
        // The request may have been granted at the last moment.
        let Some(obstacle) = self.0.with(|table| table.withdraw(id)) else { return Ok(true) };
        self.0.wake_all();
        cancel.check()?;
        Err(error!(LockTimeout, "timed out after {timeout:?} waiting for {}", explain(&obstacle)))
    }

    /// Releases all the locks that a statement took.
    pub fn release(&self, query: u64) {
        self.0.with(|table| table.release(query));
        self.0.wake_all();
    }

    pub fn has_locks(&self, query: u64) -> bool {
        self.0.with(|table| table.has_locks(query))
    }

    pub fn holds_any(&self, connection: u64) -> bool {
        self.0.with(|table| table.holds_any(connection))
    }

    pub fn locks(&self) -> Vec<Lock> {
        self.0.with(|table| table.locks())
    }
}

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
