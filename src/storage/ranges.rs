//! Sets of byte ranges, and finding room in one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Invariant: the ranges are not empty, and no two overlap or touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RangeSet {
    end_by_start: BTreeMap<u64, u64>,
}

impl RangeSet {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Range<u64>> + ExactSizeIterator {
        self.end_by_start.iter().map(|(start, end)| *start..*end)
    }

    pub fn bytes(&self) -> u64 {
        self.iter().map(|range| range.end - range.start).sum()
    }

    /// Whether all of `range` is in the set.
    pub fn contains(&self, range: &Range<u64>) -> bool {
        if range.is_empty() {
            return true;
        }
        // No two ranges touch, so a single one must hold all of it.
        let candidate = self.end_by_start.range(..=range.start).next_back();
        candidate.is_some_and(|(_, end)| *end >= range.end)
    }

    pub fn overlaps(&self, range: &Range<u64>) -> bool {
        self.overlapping(range).next().is_some()
    }

    /// Adds `range`, joining it to those that it overlaps or touches.
    pub fn insert(&mut self, mut range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        for joined in self.touching(&range).collect::<Vec<_>>() {
            self.end_by_start.remove(&joined.start);
            range = range.start.min(joined.start)..range.end.max(joined.end);
        }
        self.end_by_start.insert(range.start, range.end);
    }

    /// Removes the bytes of `range` that are in the set.
    pub fn remove(&mut self, range: &Range<u64>) {
        for cut in self.overlapping(range).collect::<Vec<_>>() {
            self.end_by_start.remove(&cut.start);
            if cut.start < range.start {
                self.end_by_start.insert(cut.start, range.start);
            }
            if range.end < cut.end {
                self.end_by_start.insert(range.end, cut.end);
            }
        }
    }

    /// The ranges that overlap `range` or are adjacent to it, last first.
    fn touching(&self, range: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let candidates =
            self.end_by_start.range(..=range.end).rev().map(|(start, end)| *start..*end);
        candidates.take_while(|candidate| candidate.end >= range.start)
    }

    fn overlapping(&self, range: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.touching(range).filter(|other| other.start.max(range.start) < other.end.min(range.end))
    }
}

impl Extend<Range<u64>> for RangeSet {
    fn extend<I: IntoIterator<Item = Range<u64>>>(&mut self, ranges: I) {
        for range in ranges {
            self.insert(range);
        }
    }
}

impl FromIterator<Range<u64>> for RangeSet {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut set = Self::default();
        set.extend(ranges);
        set
    }
}

/// Free ranges, indexed by size as well, so that the lowest one that is large enough is quick to
/// find. Filling the lowest first leaves the end of the file free to be cut off.
#[derive(Default)]
pub struct Holes {
    ranges: RangeSet,
    /// The starts of the ranges, by the logarithm of their size.
    classes: BTreeMap<u32, BTreeSet<u64>>,
}

impl Holes {
    /// How many ranges of a size class are tried. Only those in the request's own class can be too
    /// small.
    const TRIES: usize = 32;

    pub fn insert(&mut self, range: Range<u64>) {
        self.change(&range, |ranges| ranges.insert(range.clone()));
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.ranges.iter()
    }

    /// The start of `len` free bytes, as low as it finds them, but not below `floor`.
    pub fn find(&self, len: u64, floor: u64) -> Option<u64> {
        // Take the lowest fit in each size class that can have one.
        let above_floor = self.classes.range(len.checked_ilog2()?..).filter_map(|(_, starts)| {
            let mut candidates = starts.range(floor..).take(Self::TRIES).copied();
            candidates.find(|start| self.ranges.end_by_start[start] - start >= len)
        });
        // The index lists ranges by their starts, so it misses one that straddles the floor.
        if self.ranges.contains(&(floor..floor.checked_add(len)?)) {
            Some(floor)
        } else {
            above_floor.min()
        }
    }

    /// Takes the bytes that [`Self::find`] finds.
    pub fn take(&mut self, len: u64, floor: u64) -> Option<Range<u64>> {
        let start = self.find(len, floor)?;
        let taken = start..start + len;
        self.change(&taken, |ranges| ranges.remove(&taken));
        Some(taken)
    }

    pub fn last(&self) -> Option<Range<u64>> {
        self.ranges.iter().next_back()
    }

    /// Keeps the index true across an edit, which affects only the ranges that touch `around`.
    fn change(&mut self, around: &Range<u64>, edit: impl FnOnce(&mut RangeSet)) {
        let class = |range: &Range<u64>| (range.end - range.start).ilog2();
        for range in self.ranges.touching(around) {
            self.classes.entry(class(&range)).or_default().remove(&range.start);
        }
        edit(&mut self.ranges);
        for range in self.ranges.touching(around) {
            self.classes.entry(class(&range)).or_default().insert(range.start);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_hand_out_the_lowest_room_as_a_bitmap_would() {
        let seed = fastrand::u64(..);
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let mut holes = Holes::default();
        let mut free = [false; 60];
        for _ in 0..5000 {
            let (start, len) = (random.usize(..50), random.usize(1..10));
            if random.u8(..3) == 0 {
                holes.insert(start as u64..(start + len) as u64);
                free[start..start + len].fill(true);
            } else {
                let lowest = (start..=free.len() - len)
                    .find(|at| free[*at..at + len].iter().all(|free| *free));
                assert_eq!(
                    holes.take(len as u64, start as u64),
                    lowest.map(|at| at as u64..(at + len) as u64)
                );
                lowest.inspect(|at| free[*at..at + len].fill(false));
            }
            assert_eq!(
                holes.ranges,
                (0..60).filter(|at| free[*at as usize]).map(|at| at..at + 1).collect()
            );
        }
    }
}
