//! Stopping a statement from another thread.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Condvar, Mutex};

use crate::base::error::{Result, bail};

/// A flag that stops a statement. Long work checks it once per batch, and a waiting thread checks
/// it whenever it wakes. Clones share the flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    is_raised: Arc<AtomicBool>,
    /// A second flag that stops it too: that of the one prepared statement.
    also: Option<Arc<AtomicBool>>,
    cleanups: Arc<Cleanups>,
}

/// How many unfinished files a connection's statements have on disk.
#[derive(Debug, Default)]
struct Cleanups {
    count: Mutex<usize>,
    changed: Condvar,
}

/// Held for as long as there is a file that would be left behind if the process ended.
#[derive(Debug)]
pub struct PendingCleanup(Arc<Cleanups>);

impl Cancel {
    pub fn cancel(&self) {
        self.is_raised.store(true, Relaxed);
    }

    /// Fails if the statement has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.is_raised.load(Relaxed) || self.also.as_ref().is_some_and(|it| it.load(Relaxed)) {
            bail!(Cancelled, "the statement was cancelled");
        }
        Ok(())
    }

    /// A new flag for the same connection's later statements.
    pub fn successor(&self) -> Self {
        Self { is_raised: Arc::default(), also: None, cleanups: self.cleanups.clone() }
    }

    /// The same flag, which now also counts as raised when `other` is.
    pub fn or(self, other: &Self) -> Self {
        Self { also: Some(other.is_raised.clone()), ..self }
    }

    /// Registers a file that is about to be made. It fails once the flag is raised, so that no file
    /// is begun after `wait_for_cleanups` has returned.
    pub fn pending_cleanup(&self) -> Result<PendingCleanup> {
        // Check under the lock: a waiter then either sees the new count, or has already cancelled.
        let mut count = self.cleanups.count.lock();
        self.check()?;
        *count += 1;
        Ok(PendingCleanup(self.cleanups.clone()))
    }

    /// Blocks until every [`PendingCleanup`] of the connection has been dropped.
    pub fn wait_for_cleanups(&self) {
        self.cleanups.changed.wait_while(&mut self.cleanups.count.lock(), |count| *count > 0);
    }
}

impl Drop for PendingCleanup {
    fn drop(&mut self) {
        *self.0.count.lock() -= 1;
        self.0.changed.notify_all();
    }
}
