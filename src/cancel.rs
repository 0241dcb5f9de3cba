//! Stopping a statement from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::{Result, bail};

/// A flag that long work checks once per batch, and a waiter whenever it wakes.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        if self.0.load(Relaxed) {
            bail!(Cancelled, "the statement was cancelled");
        }
        Ok(())
    }
}
