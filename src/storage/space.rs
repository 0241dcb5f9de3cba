//! Free space: which bytes the newest commit does not use, and which of those may be written to.
//!
//! The file holds a log. Each commit appends a record of the ranges that it took and freed, and now
//! and then one starts the log afresh with the whole list, so that a commit's cost does not grow
//! with the list.
//!
//! Invariant: every byte from `DATA_START` on is in exactly one of these states.
//!
//! | state | in `unused` | becomes |
//! |---|---|---|
//! | used by the newest commit | no | held, when a commit frees it |
//! | held: older commits use it | yes | writable, when nobody pins those |
//! | writable | yes | lent, when a transaction writes to it |
//! | lent | yes | used if its commit refers to it, and otherwise writable |

use std::collections::BTreeMap;
use std::ops::Range;

use bincode::{Decode, Encode};

use super::device::{Device, FileLocks};
use super::extent::{ALIGNMENT, Extent};
use super::ranges::{Holes, RangeSet};
use super::record;
use super::root::{DATA_START, Root};
use super::verify::read_verified;
use crate::base::error::{Result, bail, error};

/// Free space goes on past the end of the file, up to here.
const LIMIT: u64 = FileLocks::LIMIT;

/// A file keeps this share of its size free, within the bounds below, so that DROP, DELETE and
/// VACUUM can commit when the disk is full. A small file does without.
const RESERVE_SHARE: u64 = 64;
const MIN_RESERVE_BYTES: u64 = 32 << 10;
const MAX_RESERVE_BYTES: u64 = 64 << 20;
const SMALL_FILE_BYTES: u64 = 128 << 10;

/// Each range as its start and its length.
type Ranges = Vec<(u64, u64)>;

/// One record of the log. Its own extent counts as taken.
#[derive(Encode, Decode)]
pub struct LogRecord {
    before: Before,
    commit: u64,
    /// What this commit and earlier ones freed is held no longer.
    released_through: u64,
    taken: Ranges,
    freed: Ranges,
}

/// The state that a record changes.
#[derive(Encode, Decode)]
enum Before {
    /// The log starts here, with the whole free list.
    Listed { unused: Ranges, held: Vec<(u64, Ranges)> },
    /// The previous commit's record.
    Previous(Extent),
}

/// How a commit adds its record to the log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LogMode {
    /// After the previous record, unless the log has grown long enough to restart anyway.
    Append,
    /// With the whole free list, which frees all the earlier records.
    Restart,
}

#[derive(Default)]
pub struct FreeSpace {
    /// All that the newest commit does not use: held, writable or lent.
    unused: RangeSet,
    /// By the commit that freed it.
    held: BTreeMap<u64, RangeSet>,
    /// What this commit and earlier ones freed is held no longer.
    released_through: u64,
    writable: Holes,
    /// The log's records, oldest first.
    log: Vec<Extent>,
}

impl FreeSpace {
    /// Replays the log of `root`.
    pub fn load(device: &dyn Device, root: &Root) -> Result<Self> {
        let records = read_log(device, root)?;
        let mut space = Self::default();
        // A new file has no log, and everything past its end is free.
        space.unused.insert(root.end..LIMIT);
        for (extent, record) in records.iter().rev() {
            if let Before::Listed { unused, held } = &record.before {
                space.unused = decode_ranges(unused)?;
                space.held = held
                    .iter()
                    .map(|(commit, held)| Ok((*commit, decode_ranges(held)?)))
                    .collect::<Result<_>>()?;
            }
            // Keep holding only what was freed after the last released commit.
            space.held = space.held.split_off(&record.released_through.saturating_add(1));
            space.released_through = record.released_through;
            space.apply(record, *extent)?;
        }

        // Nothing is lent yet, so whatever is unused and not held is writable.
        let mut writable = space.unused.clone();
        for held in space.held.values().flat_map(RangeSet::iter) {
            if !writable.contains(&held) {
                bail!(Corrupt, "it holds bytes at offset {} that are not free", held.start);
            }
            writable.remove(&held);
        }
        for range in writable.iter() {
            space.writable.insert(range);
        }
        Ok(space)
    }

    /// What is safe to assume when the log is damaged: that all of the file is in use. VACUUM finds
    /// the rest again.
    pub fn beyond(end: u64) -> Self {
        let mut space = Self::default();
        space.unused.insert(end.next_multiple_of(ALIGNMENT)..LIMIT);
        space.writable.insert(end.next_multiple_of(ALIGNMENT)..LIMIT);
        space
    }

    /// Takes the lowest room for `len` bytes that is outside `avoided`, the part of the file that
    /// VACUUM is emptying. No free range crosses its ends, so a room's start tells where it lies.
    pub fn lend(&mut self, len: u64, avoided: &Range<u64>) -> Result<Range<u64>> {
        let is_avoided = self.writable.find(len, 0).is_some_and(|start| avoided.contains(&start));
        let floor = if is_avoided { avoided.end } else { 0 };
        self.writable
            .take(len, floor)
            .ok_or_else(|| error!(DiskFull, "the database has reached its greatest size"))
    }

    /// Takes back lent space that no commit came to use.
    pub fn take_back(&mut self, range: Range<u64>, device: &dyn Device) {
        device.discard(range.clone());
        self.writable.insert(range);
    }

    /// Whether any freed space is still held for the readers of older commits.
    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Makes writable whatever only the commits before `oldest_pinned` use.
    pub fn release(&mut self, oldest_pinned: u64, device: &dyn Device) {
        // What commit N freed is used only by the commits before N, so pinning N does not hold it.
        while let Some(entry) =
            self.held.first_entry().filter(|entry| *entry.key() <= oldest_pinned)
        {
            let (commit, ranges) = entry.remove_entry();
            self.released_through = commit;
            for range in ranges.iter() {
                self.take_back(range, device);
            }
        }
    }

    /// The size that the file needs: all beyond is writable.
    pub fn end(&self) -> u64 {
        self.writable.last().filter(|last| last.end == LIMIT).map_or(LIMIT, |last| last.start)
    }

    /// The size at which the file holds its reserve, either in a hole or after [`Self::end`].
    pub fn end_with_reserve(&self) -> u64 {
        let end = self.end();
        let reserve = (end / RESERVE_SHARE).clamp(MIN_RESERVE_BYTES, MAX_RESERVE_BYTES);
        let is_in_hole = self.writable.find(reserve, 0).is_some_and(|start| start < end);
        if end < SMALL_FILE_BYTES || is_in_hole { end } else { end + reserve }
    }

    /// The writable parts of a file of `size` bytes.
    pub fn writable_before(&self, size: u64) -> impl Iterator<Item = Range<u64>> {
        self.writable
            .iter()
            .map(move |range| range.start..range.end.min(size))
            .filter(|range| !range.is_empty())
    }

    /// Where the newest commit's last extent ends.
    pub fn committed_end(&self) -> u64 {
        self.unused.iter().next_back().map_or(LIMIT, |last| last.start)
    }

    /// The bytes that the newest commit uses, apart from this log.
    pub fn used(&self) -> RangeSet {
        let mut used = RangeSet::from_iter(Some(DATA_START..LIMIT));
        let log = self.log.iter().map(Extent::range);
        for range in self.unused.iter().chain(log) {
            used.remove(&range);
        }
        used
    }

    /// The record for a commit. Nothing changes until it is passed to [`Self::apply`].
    pub fn record(
        &self,
        commit: u64,
        taken: &RangeSet,
        mut freed: RangeSet,
        mode: LogMode,
    ) -> Result<LogRecord> {
        // Listing all n ranges once in every n/8 commits costs eight ranges a commit on average.
        let ranges = self.unused.iter().len() + self.held.len();
        let max_records = (ranges / 8).max(16);
        let before = match self.log.last() {
            Some(previous) if mode == LogMode::Append && self.log.len() < max_records => {
                Before::Previous(*previous)
            }
            _ => {
                freed.extend(self.log.iter().map(Extent::range));
                let held =
                    self.held.iter().map(|(commit, held)| (*commit, encode_ranges(held))).collect();
                Before::Listed { unused: encode_ranges(&self.unused), held }
            }
        };
        self.verify(taken, &freed)?;
        Ok(LogRecord {
            before,
            commit,
            released_through: self.released_through,
            taken: encode_ranges(taken),
            freed: encode_ranges(&freed),
        })
    }

    /// Takes on the effects of a record, which is stored in `extent`.
    pub fn apply(&mut self, record: &LogRecord, extent: Extent) -> Result<()> {
        let mut taken = decode_ranges(&record.taken)?;
        let freed = decode_ranges(&record.freed)?;
        taken.insert(extent.range());
        self.verify(&taken, &freed)?;
        for range in taken.iter() {
            self.unused.remove(&range);
        }
        self.unused.extend(freed.iter());
        self.held.insert(record.commit, freed);
        if matches!(record.before, Before::Listed { .. }) {
            self.log.clear();
        }
        self.log.push(extent);
        Ok(())
    }

    /// Fails if a commit takes space that is in use, or frees space that is not.
    fn verify(&self, taken: &RangeSet, freed: &RangeSet) -> Result<()> {
        let used_twice = taken.iter().find(|range| !self.unused.contains(range));
        let freed_twice =
            || freed.iter().find(|range| self.unused.overlaps(range) || range.start < DATA_START);
        match used_twice.or_else(freed_twice) {
            Some(range) => {
                bail!(Corrupt, "the free list disagrees with the data about offset {}", range.start)
            }
            None => Ok(()),
        }
    }
}

fn encode_ranges(ranges: &RangeSet) -> Ranges {
    ranges.iter().map(|range| (range.start, range.end - range.start)).collect()
}

fn decode_ranges(ranges: &Ranges) -> Result<RangeSet> {
    let parsed = ranges.iter().map(|&(start, len)| match start.checked_add(len) {
        Some(end @ ..=LIMIT) if start >= DATA_START && (start | len) % ALIGNMENT == 0 => {
            Ok(start..end)
        }
        _ => bail!(Corrupt, "the free list has an impossible range at offset {start}"),
    });
    parsed.collect()
}

/// The records of the log of `root` with their extents, newest first.
fn read_log(device: &dyn Device, root: &Root) -> Result<Vec<(Extent, LogRecord)>> {
    let mut records: Vec<(Extent, LogRecord)> = Vec::new();
    let mut next = root.free_space;
    while let Some(extent) = next {
        let record: LogRecord = record::decode(&read_verified(device, extent)?)?;
        // Each step back must lower the commit number by one, so a damaged log cannot loop.
        if Some(record.commit) != root.commit.checked_sub(records.len() as u64) {
            bail!(Corrupt, "its record at offset {} is out of sequence", extent.offset);
        }
        next = match record.before {
            Before::Previous(previous) => Some(previous),
            Before::Listed { .. } => None,
        };
        records.push((extent, record));
    }
    Ok(records)
}
