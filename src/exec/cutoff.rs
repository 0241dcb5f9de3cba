//! What a top-N tells the scans below it, so that they need not read rows that come too late.

use std::sync::Arc;

use parking_lot::RwLock;

use crate::types::{Scalar, SortOrder};

/// A value of the first sort key that enough rows have reached. No row that sorts after it is
/// wanted. It moves forward as the top-N meets better rows.
pub struct Cutoff {
    pub order: SortOrder,
    value: RwLock<Option<Arc<Scalar>>>,
}

impl Cutoff {
    pub fn new(order: SortOrder) -> Self {
        Self { order, value: RwLock::default() }
    }

    pub fn move_to(&self, value: Option<Scalar>) {
        if value.as_ref() != self.value.read().as_deref() {
            *self.value.write() = value.map(Arc::new);
        }
    }

    /// The same `Arc` is returned for as long as the cutoff stays where it is.
    pub fn value(&self) -> Option<Arc<Scalar>> {
        self.value.read().clone()
    }
}
