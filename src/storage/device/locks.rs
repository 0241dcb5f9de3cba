//! How processes that share a file learn of each other: byte-range locks.
//!
//! The locks lie far past the end of any real file, and their positions carry the information. They
//! die with their process, and no call here waits for one. A holder never sees its own locks, so
//! "other" below means another opening of the file, which in practice is another process.

use std::fs::File;
use std::io;
use std::ops::Range;

use crate::base::os::RangeLocks;

/// The width of each of the three regions, and so the bound on commit numbers and tickets.
const REGION: u64 = 1 << 60;
/// A reader shares the byte at `PINS + commit`.
const PINS: u64 = 4 * REGION;
/// A process that waits to write shares the byte at `QUEUE + ticket`.
const QUEUE: u64 = 5 * REGION;
/// The writer holds `1 + its process id` bytes from here, exclusively.
const WRITER: u64 = 6 * REGION;

pub struct FileLocks {
    ranges: RangeLocks,
    process: u32,
}

impl FileLocks {
    /// Commit numbers and tickets are below this.
    pub const LIMIT: u64 = REGION;

    pub(super) fn new(file: &File) -> io::Result<Self> {
        Ok(Self { ranges: RangeLocks::new(file)?, process: std::process::id() })
    }

    /// Whether this process got the file from its parent by `fork`. The two then share their locks,
    /// and cannot keep out of each other's way.
    pub fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    pub fn pin(&self, commit: u64) -> io::Result<()> {
        self.ranges.share(byte(PINS + commit))
    }

    pub fn unpin(&self, commit: u64) {
        self.unlock(byte(PINS + commit));
    }

    /// The commits before `limit` that others have pinned, in no order. Those that are pinned here
    /// too may be left out.
    pub fn pins_before(&self, limit: u64) -> io::Result<Vec<u64>> {
        let mut pins = Vec::new();
        // The system reports any one lock in a range, so search again on both sides of each.
        let mut unsearched = Vec::from_iter(Some(PINS..PINS + limit));
        while let Some(range) = unsearched.pop() {
            if let Some(held) = self.ranges.held_by_other(range.clone())? {
                pins.extend(held.start - PINS..held.end - PINS);
                unsearched.extend([range.start..held.start, held.end..range.end]);
            }
        }
        Ok(pins)
    }

    pub fn join_queue(&self, ticket: u64) -> io::Result<()> {
        self.ranges.share(byte(QUEUE + ticket))
    }

    pub fn leave_queue(&self, ticket: u64) {
        self.unlock(byte(QUEUE + ticket));
    }

    /// Whether another waits with an earlier ticket, or with any if `ticket` is `None`.
    pub fn is_other_ahead(&self, ticket: Option<u64>) -> io::Result<bool> {
        self.ranges.is_held_by_other(QUEUE..QUEUE + ticket.unwrap_or(REGION))
    }

    /// Takes the write lock unless another holds it. Its length tells waiters who has it.
    pub fn try_lock_writer(&self) -> io::Result<bool> {
        self.ranges.try_exclusive(self.writer_range())
    }

    pub fn unlock_writer(&self) {
        self.unlock(self.writer_range());
    }

    fn writer_range(&self) -> Range<u64> {
        WRITER..WRITER + 1 + u64::from(self.process)
    }

    /// The id of the other process that is writing, if there is one.
    pub fn other_writer(&self) -> io::Result<Option<u64>> {
        let held = self.ranges.held_by_other(WRITER..WRITER + (1 << u32::BITS))?;
        Ok(held.map(|held| held.end - WRITER - 1))
    }

    /// A lock that cannot be released only holds others back until the file is closed.
    fn unlock(&self, range: Range<u64>) {
        if !self.is_inherited() {
            self.ranges.unlock(range).ok();
        }
    }
}

fn byte(at: u64) -> Range<u64> {
    at..at + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two openings of one file are two holders, as two processes would be.
    fn holders<const N: usize>(file: &tempfile::NamedTempFile) -> [FileLocks; N] {
        [(); N].map(|()| FileLocks::new(&file.reopen().unwrap()).unwrap())
    }

    #[test]
    fn the_pins_of_others_are_found_around_ones_own() -> io::Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        let [writer, first, second] = holders(&file);
        for (holder, commits) in [(&writer, [2, 9]), (&first, [0, 1]), (&second, [1, 7])] {
            commits.into_iter().try_for_each(|commit| holder.pin(commit))?;
        }
        second.pin(1 << 40)?;
        let sorted_pins = |limit| {
            let mut pins = writer.pins_before(limit).unwrap();
            pins.sort();
            pins
        };
        assert_eq!(sorted_pins(FileLocks::LIMIT), [0, 1, 7, 1 << 40]);
        assert_eq!(sorted_pins(1), [0]);
        first.unpin(1);
        assert_eq!(sorted_pins(10), [0, 1, 7]);
        drop(second);
        assert_eq!(sorted_pins(10), [0]);
        Ok(())
    }

    #[test]
    fn one_holder_writes_and_the_others_can_name_it_and_queue() -> io::Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        let [first, second] = holders(&file);
        assert!(first.try_lock_writer()?);
        assert!(!second.try_lock_writer()?);
        assert_eq!(second.other_writer()?, Some(std::process::id().into()));
        assert_eq!(first.other_writer()?, None);

        second.join_queue(50)?;
        assert!(first.is_other_ahead(None)? && first.is_other_ahead(Some(51))?);
        assert!(!first.is_other_ahead(Some(50))? && !second.is_other_ahead(None)?);
        first.unlock_writer();
        assert!(second.try_lock_writer()?);
        Ok(())
    }

    #[test]
    fn closing_another_opening_of_the_file_releases_nothing() -> io::Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        let [first, second] = holders(&file);
        assert!(first.try_lock_writer()?);
        std::fs::read(file.path())?;
        assert!(!second.try_lock_writer()?);
        Ok(())
    }
}
