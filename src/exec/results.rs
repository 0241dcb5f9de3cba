//! Streams a source's rows in order, in flat memory, while still using every thread.
//!
//! When the reader has used up what is ready, all threads advance the first few unfinished parts by a
//! bounded amount and stop. Nothing runs between calls, so dropping the results ends the statement.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Context;
use super::parallel::{map_in_parallel, waves};
use super::source::{Cursor, SourceRef};
use crate::base::error::{ErrorKind, Result};
use crate::types::Batch;

/// The parts that are in progress at once, per thread.
const PARTS_PER_THREAD: usize = 8;

/// The most that one part reads ahead.
const READ_AHEAD_BYTES: usize = 4 << 20;

pub struct Results {
    source: SourceRef,
    context: Context,
    /// The parts not yet begun, between barriers.
    waves: VecDeque<Range<usize>>,
    begun: VecDeque<Part>,
    /// The number of parts begun at once starts small and doubles, so that a LIMIT wastes little.
    width: usize,
}

struct Part {
    number: usize,
    cursor: Option<Cursor>,
    ended: bool,
    ready: VecDeque<Result<Batch>>,
    ready_bytes: usize,
}

impl Results {
    pub fn new(source: SourceRef, context: &Context) -> Self {
        let waves = waves(&*source).into();
        Self {
            source,
            context: context.clone(),
            waves,
            begun: VecDeque::new(),
            width: context.threads(),
        }
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        loop {
            match self.begun.front_mut() {
                Some(part) if !part.ready.is_empty() => {
                    self.context.check_cancel()?;
                    return part.ready.pop_front().transpose();
                }
                Some(part) if part.ended => drop(self.begun.pop_front()),
                None if self.waves.is_empty() => return Ok(None),
                _ => self.advance()?,
            }
        }
    }

    fn advance(&mut self) -> Result<()> {
        if let Some(wave) = self.waves.front_mut() {
            let numbers = wave.take(self.width.saturating_sub(self.begun.len()));
            let part = |number| Part {
                number,
                cursor: None,
                ended: false,
                ready: VecDeque::new(),
                ready_bytes: 0,
            };
            self.begun.extend(numbers.map(part));
        }
        self.width = (2 * self.width).min(PARTS_PER_THREAD * self.context.threads());
        let read_ahead =
            READ_AHEAD_BYTES.min(self.context.memory_per_thread() / (2 * PARTS_PER_THREAD));
        let (source, context) = (&self.source, &self.context);
        // A part's cursor may hold a hash table, so no more stay open than there are threads.
        let open = AtomicUsize::new(self.begun.iter().filter(|part| part.cursor.is_some()).count());
        let unfinished = self.begun.iter_mut().enumerate().filter(|(_, part)| !part.ended);
        map_in_parallel(context, unfinished.collect(), |(at, part)| {
            if part.cursor.is_none() {
                if at > 0 && open.load(Relaxed) >= context.threads() {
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
        if self.waves.front().is_some_and(Range::is_empty)
            && self.begun.iter().all(|part| part.ended)
        {
            self.waves.pop_front();
        }
        Ok(())
    }
}

impl Part {
    fn read_ahead(&mut self, limit: usize, context: &Context) -> Result<()> {
        if self.ready.is_empty() {
            self.ready_bytes = 0;
        }
        while let Some(cursor) = self.cursor.as_mut().filter(|_| self.ready_bytes <= limit) {
            context.check_cancel()?;
            match cursor.next() {
                Some(Ok(batch)) => {
                    self.ready_bytes += batch.flat_bytes() + batch.rows;
                    self.ready.push_back(Ok(batch));
                }
                // A bad value waits its turn, so that how far skep reads ahead does not decide whether a LIMIT fails.
                Some(Err(error)) if error.kind() == ErrorKind::Data => {
                    self.ready.push_back(Err(error));
                    self.cursor = None;
                    self.ended = true;
                }
                Some(Err(error)) => return Err(error),
                None => (self.cursor, self.ended) = (None, true),
            }
        }
        Ok(())
    }
}

impl Iterator for Results {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.next_batch();
        if next.is_err() {
            self.waves.clear();
            self.begun.clear();
        }
        next.transpose()
    }
}
