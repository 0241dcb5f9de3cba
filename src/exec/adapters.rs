//! Makes sources and cursors from closures, batches and other sources, so that few operators need a
//! type of their own.

use std::sync::Arc;

use parking_lot::Mutex;

use super::source::{Cursor, Source, SourceRef};
use crate::base::error::Result;
use crate::types::Batch;

/// A cursor over the batches that `next` returns, until it returns `None`. Empty ones are skipped.
pub fn cursor_from(mut next: impl FnMut() -> Result<Option<Batch>> + Send + 'static) -> Cursor {
    let batches = std::iter::from_fn(move || next().transpose());
    Box::new(batches.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.rows == 0)))
}

/// A source whose parts are opened by a function.
pub fn source_from(
    parts: usize,
    open: impl Fn(usize) -> Result<Cursor> + Send + Sync + 'static,
) -> SourceRef {
    Arc::new(ClosureSource { parts, barriers: Vec::new(), open: Box::new(open) })
}

/// A source with one part per item, which is handed over to `open` and so is freed with its cursor.
pub fn source_of<T: Send + 'static>(
    items: Vec<T>,
    open: impl Fn(T) -> Result<Cursor> + Send + Sync + 'static,
) -> SourceRef {
    let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
    source_from(items.len(), move |part| {
        let item = items[part].lock().take();
        open(item.expect("each part is opened once"))
    })
}

/// A source with no rows and no parts.
pub fn empty_source() -> SourceRef {
    empty_parts(0)
}

/// A source with no rows, for a reader that expects this many parts.
pub fn empty_parts(parts: usize) -> SourceRef {
    source_from(parts, |_| Ok(Box::new(std::iter::empty())))
}

/// A source with the parts of `input`, each passed through `wrap`.
pub fn map_parts(
    input: SourceRef,
    wrap: impl Fn(Cursor) -> Result<Cursor> + Send + Sync + 'static,
) -> SourceRef {
    let parts = input.parts();
    let barriers = input.barriers();
    Arc::new(ClosureSource { parts, barriers, open: Box::new(move |part| wrap(input.open(part)?)) })
}

/// A source with the batches of `input`, each passed through `step`. Every cursor has its own clone
/// of `step`.
pub fn map_batches(
    input: SourceRef,
    step: impl FnMut(Batch) -> Result<Batch> + Clone + Send + Sync + 'static,
) -> SourceRef {
    map_parts(input, move |mut cursor| {
        let mut step = step.clone();
        Ok(cursor_from(move || cursor.next().transpose()?.map(&mut step).transpose()))
    })
}

/// When the parts of chained sources may be opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chaining {
    /// At any time, as far as each source's own barriers allow.
    Concurrent,
    /// Only when all the sources before theirs have been read to the end.
    Sequential,
}

/// The parts of the first source, then those of the second, and so on.
pub fn chain(sources: Vec<SourceRef>, chaining: Chaining) -> SourceRef {
    let mut parts = 0;
    let mut first_parts = Vec::new();
    let mut barriers = Vec::new();
    for source in &sources {
        first_parts.push(parts);
        if chaining == Chaining::Sequential {
            barriers.push(parts);
        }
        barriers.extend(source.barriers().into_iter().map(|barrier| parts + barrier));
        parts += source.parts();
    }
    let open = move |part| {
        // The last source that starts at or before the part, which passes over any that are empty.
        let index = first_parts.partition_point(|&first| first <= part) - 1;
        sources[index].open(part - first_parts[index])
    };
    Arc::new(ClosureSource { parts, barriers, open: Box::new(open) })
}

/// A source whose parts are opened by a closure.
struct ClosureSource {
    parts: usize,
    barriers: Vec<usize>,
    open: Box<dyn Fn(usize) -> Result<Cursor> + Send + Sync>,
}

impl Source for ClosureSource {
    fn parts(&self) -> usize {
        self.parts
    }

    fn open(&self, part: usize) -> Result<Cursor> {
        (self.open)(part)
    }

    fn barriers(&self) -> Vec<usize> {
        self.barriers.clone()
    }
}

/// A cursor over one batch of any size, in slices.
pub fn cursor_over(batch: Batch) -> Cursor {
    Box::new(batch.into_slices().map(Ok))
}

/// The batches of the cursor that `expand` makes of each item, in turn. Each is dropped before the
/// next is made.
pub fn flat_map_cursor<T>(
    items: impl Iterator<Item = Result<T>> + Send + 'static,
    mut expand: impl FnMut(T) -> Result<Cursor> + Send + 'static,
) -> Cursor {
    Box::new(items.flat_map(move |item| {
        item.and_then(&mut expand).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
    }))
}

/// `input`, of which some parts have been opened already.
pub fn with_opened_parts(input: SourceRef, opened: Vec<(usize, Cursor)>) -> SourceRef {
    let parts = input.parts();
    let barriers = input.barriers();
    let opened = Mutex::new(std::collections::BTreeMap::from_iter(opened));
    let open = move |part| {
        let cursor = opened.lock().remove(&part);
        cursor.map_or_else(|| input.open(part), Ok)
    };
    Arc::new(ClosureSource { parts, barriers, open: Box::new(open) })
}

/// A source of one batch of any size.
pub fn source_of_batch(batch: Batch) -> SourceRef {
    const PART_ROWS: usize = 1 << 16;
    source_from(batch.rows.div_ceil(PART_ROWS), move |part| {
        Ok(cursor_over(batch.slice(part * PART_ROWS, PART_ROWS.min(batch.rows - part * PART_ROWS))))
    })
}
