//! Streams a source's rows in order, in bounded memory, while still using every thread.
//!
//! When the reader has used up what is ready, all threads advance the first few unfinished parts by
//! a bounded amount and stop. Nothing runs between calls, so dropping the results ends the
//! statement.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::OperatorContext;
use super::parallel::{map_in_parallel, waves};
use super::source::{Cursor, SourceRef};
use crate::base::error::{ErrorKind, Result};
use crate::base::memory::Admission;
use crate::types::Batch;

/// The parts that are in progress at once, per thread.
const PARTS_PER_THREAD: usize = 8;

/// The most that one part reads ahead.
const READ_AHEAD_BYTES: usize = 4 << 20;

/// What a batch counts as at least. Each of a recursion's may be a whole round's work.
const MIN_BATCH_BYTES: usize = 4 << 10;

pub struct OrderedReader {
    source: SourceRef,
    context: OperatorContext,
    /// The parts not yet begun, between barriers.
    waves: VecDeque<Range<usize>>,
    /// The parts in progress, in order. Rows are handed out only from the first.
    active: VecDeque<ActivePart>,
    /// The number of parts begun at once starts small and doubles, so that a LIMIT wastes little.
    max_active: usize,
    _statement: Option<Admission>,
}

struct ActivePart {
    number: usize,
    /// `None` before the part is opened, and after it has ended.
    cursor: Option<Cursor>,
    ended: bool,
    /// The batches that have been read ahead.
    ready: VecDeque<Result<Batch>>,
    /// The bytes read ahead since `ready` was last found empty.
    ready_bytes: usize,
}

impl OrderedReader {
    pub fn new(source: SourceRef, context: &OperatorContext) -> Self {
        let waves = waves(&*source).into();
        Self {
            source,
            context: context.clone(),
            waves,
            active: VecDeque::new(),
            max_active: context.threads(),
            _statement: None,
        }
    }

    /// The statement runs until this is dropped.
    pub(super) fn holding(self, statement: Admission) -> Self {
        Self { _statement: Some(statement), ..self }
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        loop {
            match self.active.front_mut() {
                Some(part) if !part.ready.is_empty() => {
                    self.context.check_cancel()?;
                    return part.ready.pop_front().transpose();
                }
                Some(part) if part.ended => drop(self.active.pop_front()),
                None if self.waves.is_empty() => return Ok(None),
                _ => self.advance()?,
            }
        }
    }

    /// Adds parts from the current wave, and reads ahead in the active ones on all threads.
    fn advance(&mut self) -> Result<()> {
        if let Some(wave) = self.waves.front_mut() {
            let numbers = wave.take(self.max_active.saturating_sub(self.active.len()));
            let part = |number| ActivePart {
                number,
                cursor: None,
                ended: false,
                ready: VecDeque::new(),
                ready_bytes: 0,
            };
            self.active.extend(numbers.map(part));
        }
        self.max_active = (2 * self.max_active).min(PARTS_PER_THREAD * self.context.threads());
        let read_ahead =
            READ_AHEAD_BYTES.min(self.context.memory_per_thread() / (2 * PARTS_PER_THREAD));
        let source = &self.source;
        let context = &self.context;
        // A part's cursor may hold a hash table, so no more stay open than there are threads.
        let open =
            AtomicUsize::new(self.active.iter().filter(|part| part.cursor.is_some()).count());
        let unfinished = self.active.iter_mut().enumerate().filter(|(_, part)| !part.ended);
        map_in_parallel(context, unfinished.collect(), |(index, part)| {
            if part.cursor.is_none() {
                // The first part is opened regardless, since the reader is waiting for it.
                if index > 0 && open.load(Relaxed) >= context.threads() {
                    return Ok(());
                }
                open.fetch_add(1, Relaxed);
                part.cursor = Some(source.open(part.number)?);
            }
            part.read_ahead(read_ahead, context)?;
            if part.ended {
                open.fetch_sub(1, Relaxed);
            }
            Ok(())
        })?;
        // The next wave is behind a barrier, so it waits until every part of this one has ended.
        let all_begun = self.waves.front().is_some_and(Range::is_empty);
        if all_begun && self.active.iter().all(|part| part.ended) {
            self.waves.pop_front();
        }
        Ok(())
    }
}

impl ActivePart {
    fn read_ahead(&mut self, limit: usize, context: &OperatorContext) -> Result<()> {
        if self.ready.is_empty() {
            self.ready_bytes = 0;
        }
        while self.ready_bytes <= limit
            && let Some(cursor) = &mut self.cursor
        {
            context.check_cancel()?;
            match cursor.next() {
                Some(Ok(batch)) => {
                    self.ready_bytes += (batch.flat_bytes() + batch.rows).max(MIN_BATCH_BYTES);
                    self.ready.push_back(Ok(batch));
                }
                // A bad value waits its turn, so that how far skep reads ahead does not decide
                // whether a LIMIT fails.
                Some(Err(error)) if matches!(error.kind(), ErrorKind::Data | ErrorKind::Limit) => {
                    self.ready.push_back(Err(error));
                    self.cursor = None;
                    self.ended = true;
                }
                Some(Err(error)) => return Err(error),
                None => {
                    self.cursor = None;
                    self.ended = true;
                }
            }
        }
        Ok(())
    }
}

impl Iterator for OrderedReader {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.next_batch();
        if next.is_err() {
            self.waves.clear();
            self.active.clear();
        }
        next.transpose()
    }
}
