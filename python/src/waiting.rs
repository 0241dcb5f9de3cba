//! Waiting for the engine without the GIL, and without going deaf to Ctrl-C.
//!
//! Python runs signal handlers only on its main thread, and only when that is asked to. So the main
//! thread hands its work to a helper, and looks for signals while it waits. Any other thread does
//! the work itself.

use std::cell::{Cell, RefCell};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::errors::exception;

/// How often signals are looked for.
const TICK: Duration = Duration::from_millis(50);

/// Waking a thread takes longer than a small statement does, so each side polls for this long first.
const POLLING: Duration = Duration::from_micros(100);

type Job = Box<dyn FnOnce() + Send>;

thread_local! {
    /// Whether this is Python's main thread, and in which process that was found.
    static IS_MAIN: Cell<Option<(u32, bool)>> = const { Cell::new(None) };
    /// The main thread's helper, while it is idle. A signal handler that uses skep gets another.
    static HELPER: RefCell<Option<Sender<Job>>> = const { RefCell::new(None) };
}

/// What the main thread does while it waits.
pub trait Waiter {
    fn on_tick(&self, py: Python) -> PyResult<()>;

    /// Asks the work to stop.
    fn interrupt(&self);
}

/// Does `work` without the GIL. If a signal handler raises an exception, the work is interrupted
/// and that is raised. A second one is raised without waiting for the work to stop.
pub fn wait_for<T: Send + 'static>(
    py: Python,
    waiter: &dyn Waiter,
    work: impl FnOnce() -> skep::Result<T> + Send + 'static,
) -> PyResult<T> {
    if !is_main_thread(py)? {
        return py.detach(work).map_err(exception);
    }
    let helper = HELPER.take().map_or_else(start_helper, Ok)?;
    let (sender, mut outcomes) = mpsc::channel();
    // If the helper has gone, the sender is dropped with the job, and the wait ends at once.
    drop(helper.send(Box::new(move || drop(sender.send(work())))));

    let mut interruption = None;
    let outcome = loop {
        let outcomes = &mut outcomes;
        match py.detach(move || receive(outcomes, TICK)) {
            Ok(outcome) => break outcome,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(exception(skep::Error::new(
                    skep::ErrorKind::Internal,
                    "internal error",
                )));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        match (py.check_signals().and_then(|()| waiter.on_tick(py)), &interruption) {
            (Err(second), Some(_)) => return Err(second),
            (Err(first), None) => interruption = Some(first),
            (Ok(()), _) => {}
        }
        // This is repeated, since a statement that has not yet begun would miss it.
        if interruption.is_some() {
            waiter.interrupt();
        }
    };
    HELPER.set(Some(helper));
    match interruption {
        Some(raised) => Err(raised),
        None => outcome.map_err(exception),
    }
}

fn receive<T>(receiver: &Receiver<T>, timeout: Duration) -> Result<T, RecvTimeoutError> {
    let start = Instant::now();
    while start.elapsed() < POLLING {
        if let Ok(message) = receiver.try_recv() {
            return Ok(message);
        }
        std::thread::yield_now();
    }
    receiver.recv_timeout(timeout)
}

fn start_helper() -> PyResult<Sender<Job>> {
    let (helper, jobs) = mpsc::channel::<Job>();
    let serve = move || {
        while let Ok(job) = receive(&jobs, Duration::MAX) {
            job();
        }
    };
    std::thread::Builder::new().name("skep-python".into()).stack_size(16 << 20).spawn(serve)?;
    Ok(helper)
}

fn is_main_thread(py: Python) -> PyResult<bool> {
    let process = std::process::id();
    if let Some((found_in, is_main)) = IS_MAIN.get()
        && found_in == process
    {
        return Ok(is_main);
    }
    // After `fork`, the helper's thread is gone, and may have left its channel in any state.
    std::mem::forget(HELPER.take());
    let threading = py.import("threading")?;
    let main = threading.call_method0("main_thread")?.getattr("ident")?;
    let is_main = main.eq(threading.call_method0("get_ident")?)?;
    IS_MAIN.set(Some((process, is_main)));
    Ok(is_main)
}
