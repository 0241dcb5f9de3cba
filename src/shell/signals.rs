//! What the shell does about signals: it stops the running statement, so that no unfinished file is
//! left behind.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::{CancelHandle, Error, ErrorKind};
use parking_lot::Mutex;

use super::system::{Signal, on_signal};

/// Carries signals to the connection in use.
#[derive(Default)]
pub struct Interrupt {
    /// After Ctrl-C, no statement starts until this has been cleared.
    raised: AtomicBool,
    /// Whether Ctrl-C returns to a prompt instead of ending the process.
    has_prompt: AtomicBool,
    /// It stays locked once a signal is ending the process.
    target: Mutex<Option<CancelHandle>>,
}

impl Interrupt {
    /// Starts the thread that acts on signals.
    pub fn listen(self: &Arc<Self>) -> io::Result<()> {
        let interrupt = self.clone();
        on_signal(move |signal| interrupt.receive(signal))
    }

    fn receive(&self, signal: Signal) {
        let target = self.target.lock();
        self.raised.store(true, Relaxed);
        if signal.is_ctrl_c() && self.has_prompt.load(Relaxed) {
            if let Some(connection) = &*target {
                connection.cancel();
            }
            return;
        }
        if let Some(connection) = &*target {
            connection.shut_down();
        }
        signal.end_process();
    }

    /// Never returns if a signal is ending the process, which must not exit in another way
    /// meanwhile.
    pub fn yield_to_signal(&self) {
        drop(self.target.lock());
    }

    /// Chooses the connection whose statements a signal stops.
    pub fn set_target(&self, connection: CancelHandle) {
        *self.target.lock() = Some(connection);
    }

    /// From now on, Ctrl-C only cancels the running statement.
    pub fn return_to_prompt(&self) {
        self.has_prompt.store(true, Relaxed);
    }

    pub fn clear(&self) {
        self.raised.store(false, Relaxed);
    }

    /// Fails if a signal has come since the last `clear`.
    pub fn check(&self) -> crate::Result<()> {
        if self.raised.load(Relaxed) {
            Err(Error::new(ErrorKind::Cancelled, "the statement was cancelled"))
        } else {
            Ok(())
        }
    }
}
