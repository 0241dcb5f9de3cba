//! Cuts batches into portions, so that the values computed from one are bounded in bytes. A function
//! such as `repeat` or `sequence` can make any number of bytes from a row.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::OperatorContext;
use super::source::Cursor;
use crate::base::error::{ErrorKind, Result};
use crate::types::Batch;

/// How many rows a portion has. The cursors of one operator learn it together.
pub struct PortionSize {
    rows: AtomicUsize,
    /// What a portion's values should take.
    bytes: usize,
}

impl PortionSize {
    pub fn new(context: &OperatorContext) -> Arc<Self> {
        Arc::new(Self { rows: usize::MAX.into(), bytes: context.batch_bytes() })
    }

    /// Takes note that `rows` rows made `bytes` bytes.
    fn learn(&self, rows: usize, bytes: usize) {
        let known = self.rows.load(Relaxed);
        if bytes > self.bytes {
            self.rows.store((rows * self.bytes / bytes).max(1), Relaxed);
        } else if rows == known && bytes < self.bytes / 4 {
            self.rows.store(2 * rows, Relaxed);
        }
    }
}

pub struct Portions {
    input: Cursor,
    /// The rows of the last batch that have not been handed out.
    rest: Option<Batch>,
    size: Arc<PortionSize>,
}

impl Portions {
    pub fn new(input: Cursor, size: &Arc<PortionSize>) -> Self {
        Self { input, rest: None, size: size.clone() }
    }

    /// The next portion, and what `compute` makes of it. That also says how many bytes it has made.
    /// If it runs out of memory, it is given fewer rows.
    pub fn next_with<T>(
        &mut self,
        mut compute: impl FnMut(&Batch) -> Result<(T, usize)>,
    ) -> Result<Option<(Batch, T)>> {
        let Some(mut batch) = self.rest.take().map(Ok).or_else(|| self.input.next()).transpose()?
        else {
            return Ok(None);
        };
        let mut rows = batch.rows.min(self.size.rows.load(Relaxed));
        loop {
            let portion = (rows < batch.rows).then(|| batch.slice(0, rows));
            match compute(portion.as_ref().unwrap_or(&batch)) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && rows > 1 => {
                    rows = rows.div_ceil(16);
                    self.size.rows.store(rows, Relaxed);
                }
                outcome => {
                    let (values, bytes) = outcome?;
                    self.size.learn(rows, bytes);
                    if let Some(portion) = portion {
                        self.rest = Some(batch.slice(rows, batch.rows - rows));
                        batch = portion;
                    }
                    return Ok(Some((batch, values)));
                }
            }
        }
    }
}
