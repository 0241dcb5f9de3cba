//! Keeps a user's function or progress handler from using the connection that calls it.
//!
//! That connection is busy with the statement, which waits for the callback, so the two would wait
//! for ever.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::base::error::{Result, error};

thread_local! {
    /// The connections whose callbacks this thread is running, innermost last.
    static CALLERS: RefCell<Vec<ConnectionId>> = const { RefCell::new(Vec::new()) };
}

/// Tells a connection from every other in the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ConnectionId(u64);

impl ConnectionId {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    /// Runs one of this connection's callbacks.
    pub fn call_back<T>(self, callback: impl FnOnce() -> T) -> T {
        CALLERS.with_borrow_mut(|callers| callers.push(self));
        let _guard = CallbackGuard;
        callback()
    }

    /// Fails if this thread is running one of the connection's callbacks.
    pub fn refuse_reentry(self) -> Result<()> {
        // A connection may be dropped while its thread ends, when the list is already gone.
        if CALLERS.try_with(|callers| callers.borrow().contains(&self)) == Ok(true) {
            let error = error!(
                Misuse,
                "a function or a progress handler cannot use the connection that calls it"
            );
            return Err(error.with_hint("give it a connection of its own"));
        }
        Ok(())
    }
}

/// Ends the innermost callback when dropped, so also if that panics.
struct CallbackGuard;

impl Drop for CallbackGuard {
    fn drop(&mut self) {
        CALLERS.with_borrow_mut(Vec::pop);
    }
}
