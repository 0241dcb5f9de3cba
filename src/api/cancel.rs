//! Stopping statements from another thread.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::cancel::Cancel;

/// Stops a connection's statements, or the runs of one prepared statement, from any thread.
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

    /// A handle of its own, for some of this one's statements.
    pub(super) fn part(&self) -> Self {
        Self(Arc::new(Mutex::new(self.token().successor())))
    }

    /// Makes the statements that have begun fail with `Cancelled`. Later ones are not affected.
    pub fn cancel(&self) {
        let mut token = self.0.lock();
        token.cancel();
        *token = token.successor();
    }

    /// Cancels the statements that have begun and all later ones, so that none slips through
    /// because it was only about to begin.
    pub fn cancel_for_good(&self) {
        self.token().cancel();
    }

    /// Cancels for good, and waits until the connection's statements have removed their unfinished
    /// output files. A program that must end, as on SIGTERM, calls this first: skep handles no
    /// signals itself.
    pub fn shut_down(&self) {
        self.cancel_for_good();
        self.token().wait_for_cleanups();
    }

    /// The token for a statement that begins now.
    pub(super) fn token(&self) -> Cancel {
        self.0.lock().clone()
    }
}
