//! Cancels a statement that runs long, as valid SQL may. One that ignores the cancel is left to the fuzzer's timeout.

use std::sync::{Mutex, Once};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use skep::CancelHandle;

/// A test shares the machine with others, and its seeds must not be cut short.
const PATIENCE: Duration = Duration::from_millis(if cfg!(test) { 20_000 } else { 500 });

static RUNNING: Mutex<Vec<(ThreadId, Instant, CancelHandle)>> = Mutex::new(Vec::new());

pub struct Deadline(());

pub fn start(statement: CancelHandle) -> Deadline {
    static WATCHER: Once = Once::new();
    WATCHER.call_once(|| drop(thread::spawn(watch)));
    RUNNING.lock().unwrap().push((thread::current().id(), Instant::now(), statement));
    Deadline(())
}

fn watch() {
    loop {
        thread::sleep(PATIENCE / 4);
        let running = RUNNING.lock().unwrap();
        running
            .iter()
            .filter(|(_, start, _)| start.elapsed() > PATIENCE)
            .for_each(|(.., handle)| handle.cancel());
    }
}

impl Drop for Deadline {
    fn drop(&mut self) {
        RUNNING.lock().unwrap().retain(|(thread, ..)| *thread != thread::current().id());
    }
}
