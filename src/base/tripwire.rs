//! Lets a test fail the Nth of some kind of operation.

use parking_lot::Mutex;

#[derive(Debug, Default)]
pub struct Tripwire(Mutex<Counter>);

#[derive(Debug, Default)]
struct Counter {
    /// How many have been tried since the tripwire was set.
    operations: usize,
    /// The number of the one to fail, counted from 0.
    failing: Option<usize>,
}

impl Tripwire {
    /// Fails one operation, after this many more have worked.
    pub fn set(&self, working: usize) {
        *self.0.lock() = Counter { operations: 0, failing: Some(working) };
    }

    /// Counts an operation, and says whether it must fail.
    pub fn trips(&self) -> bool {
        let mut state = self.0.lock();
        state.operations += 1;
        state.failing == Some(state.operations - 1)
    }

    /// Lets all operations work again, and says how many were tried since it was set.
    pub fn clear(&self) -> usize {
        std::mem::take(&mut *self.0.lock()).operations
    }
}
