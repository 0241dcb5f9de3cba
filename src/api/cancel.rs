//! Stopping statements from another thread.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::cancel::Cancel;

/// Stops a connection's statements from any thread.
///
/// ```
/// let connection = skep::Database::open_in_memory()?.connect();
/// let mut rows = connection.query("SELECT * FROM range(1000000000)", ())?;
/// let handle = connection.cancel_handle();
/// std::thread::spawn(move || handle.cancel()).join().unwrap();
/// assert_eq!(rows.find_map(Result::err).unwrap().kind(), skep::ErrorKind::Cancelled);
/// # Ok::<(), skep::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CancelHandle(Arc<Mutex<Cancel>>);

impl CancelHandle {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// Makes the statements that have begun fail with `Cancelled`. Later ones are not affected.
    pub fn cancel(&self) {
        let mut token = self.0.lock();
        token.cancel();
        *token = token.successor();
    }

    /// Cancels the statements that have begun and all later ones, and waits until they have removed
    /// their unfinished output files. A program that must end, as on SIGTERM, calls this first:
    /// skep handles no signals itself.
    pub fn shut_down(&self) {
        let token = self.token();
        token.cancel();
        token.wait_for_cleanups();
    }

    /// The token for a statement that begins now.
    pub(super) fn token(&self) -> Cancel {
        self.0.lock().clone()
    }
}
