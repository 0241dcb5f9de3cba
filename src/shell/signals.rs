//! What the shell does about signals: it stops the running statement, so that no unfinished file is
//! left behind.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use skep::{CancelHandle, Error, ErrorKind};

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
        // What the parent set to be ignored, as `nohup` does, stays so. A person can always press
        // Ctrl-C.
        let is_wanted =
            |&signal: &i32| !is_ignored(signal) || (signal == SIGINT && io::stdin().is_terminal());
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP].into_iter().filter(is_wanted))?;
        let interrupt = self.clone();
        let watch = move || {
            for signal in signals.forever() {
                interrupt.receive(signal);
            }
        };
        std::thread::Builder::new().name("skep-signals".into()).spawn(watch).map(drop)
    }

    fn receive(&self, signal: i32) {
        let target = self.target.lock();
        self.raised.store(true, Relaxed);
        if signal == SIGINT && self.has_prompt.load(Relaxed) {
            if let Some(connection) = &*target {
                connection.cancel();
            }
            return;
        }
        if let Some(connection) = &*target {
            connection.shut_down();
        }
        // The parent should see that the signal ended the process. This does not return.
        let _ = signal_hook::low_level::emulate_default_handler(signal);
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
    pub fn check(&self) -> skep::Result<()> {
        if self.raised.load(Relaxed) {
            Err(Error::new(ErrorKind::Cancelled, "the statement was cancelled"))
        } else {
            Ok(())
        }
    }
}

#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zero is valid for every field of `sigaction`. With no new action, the call only fills
    // in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
