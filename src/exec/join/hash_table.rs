//! A join's hash table: from each distinct hash to the first row of its chain. It stores no keys.
//!
//! It uses linear probing and is at most half full. A hash of 0 marks an empty slot, so the key
//! whose hash really is 0 has slot 0 to itself, and the probing of other keys skips that slot.
//! Atomics let threads fill the table together, and cost no more than plain loads afterwards.
//!
//! If a large table turns out to lack most of the keys that are sought, it gets a Bloom filter, which
//! is a tenth of its size and so is more often in cache.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed};

use arrow_buffer::NullBuffer;

use super::build_table::{NO_ROW, TableScope};
use super::spec::JoinSpec;
use crate::base::error::Result;
use crate::exec::parallel::map_in_parallel;
use crate::storage::columnar::SelectedRows;
use crate::types::Column;
use crate::types::filter::BloomFilter;
use crate::types::hash::hash_rows;
use crate::types::simd::{prefetch, simd};

/// How many rows ahead a slot is prefetched.
const PREFETCH_ROWS: usize = 24;

/// A table of up to this size stays in cache, so prefetching from it is wasted work.
const CACHED_BYTES: usize = 256 << 10;

/// A smaller table never gets a Bloom filter.
const MIN_FILTERED_BYTES: usize = 4 << 20;

/// The rows that one task inserts.
pub const INSERT_ROWS: usize = 1 << 15;

pub struct JoinHashTable {
    slots: Vec<HashSlot>,
    filter: OnceLock<BloomFilter>,
    /// The searches that a filter would have saved so far, less what it would have cost.
    filter_gain: AtomicI64,
}

/// How many threads are inserting.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Writers {
    /// Plain loads and stores will do, which are cheaper than atomic exchanges.
    One,
    Many,
}

#[derive(Default)]
struct HashSlot {
    hash: AtomicU64,
    /// The link to the first row with this hash.
    head: AtomicU32,
}

impl JoinHashTable {
    /// The table, and for each row the link to the next with the same hash.
    pub fn build(
        spec: &JoinSpec,
        keys: &[Column],
        rows: usize,
        matchable: &Option<NullBuffer>,
        scope: TableScope,
    ) -> Result<(Self, Vec<u32>)> {
        // A small table is made roomier, since collisions then cost more than cache misses.
        let capacity = (2 * rows).max((8 * rows).min(1 << 15)) + 2;
        let slots = (0..capacity).map(|_| HashSlot::default()).collect();
        let table = Self { slots, filter: OnceLock::new(), filter_gain: AtomicI64::new(0) };

        // Each task has a range of the rows, and so a slice of the chains to itself.
        let mut chains = vec![NO_ROW; rows];
        let tasks: Vec<_> =
            chains.chunks_mut(INSERT_ROWS).zip((0..).step_by(INSERT_ROWS)).collect();
        let in_parallel =
            scope == TableScope::Shared && tasks.len() > 1 && spec.context.threads() > 1;
        let writers = if in_parallel { Writers::Many } else { Writers::One };
        let insert = |(chains, first): (&mut [u32], usize)| {
            let keys: Vec<_> = keys.iter().map(|key| key.slice(first, chains.len())).collect();
            let hashes = hash_rows(&keys, chains.len());
            table.insert(first..first + chains.len(), &hashes, matchable, chains, writers);
            Ok(())
        };
        if in_parallel {
            map_in_parallel(&spec.context, tasks, insert)?;
        } else {
            for task in tasks.into_iter().rev() {
                insert(task)?;
            }
        }
        Ok((table, chains))
    }

    /// Where the search for a hash starts. Its high half is scaled to the table by a
    /// multiplication, which needs neither a division nor a size that is a power of two.
    #[inline(always)]
    fn home_slot(&self, hash: u64) -> usize {
        (((hash >> 32) * (self.slots.len() as u64 - 1)) >> 32) as usize + usize::from(hash != 0)
    }

    /// Wraps round to slot 1, since slot 0 is reserved.
    #[inline(always)]
    fn next_slot(&self, slot: usize) -> usize {
        if slot + 1 == self.slots.len() { 1 } else { slot + 1 }
    }

    /// Puts each row at the front of its chain. The last row goes first, so that the chains ascend.
    fn insert(
        &self,
        rows: Range<usize>,
        hashes: &[u64],
        valid: &Option<NullBuffer>,
        chains: &mut [u32],
        writers: Writers,
    ) {
        for (index, row) in rows.enumerate().rev() {
            prefetch(&self.slots, self.home_slot(hashes[index.saturating_sub(PREFETCH_ROWS)]));
            if valid.as_ref().is_some_and(|valid| valid.is_null(row)) {
                continue;
            }
            let hash = hashes[index];
            let mut at = self.home_slot(hashes[index]);
            while !self.slots[at].claim(hash, writers) {
                at = self.next_slot(at);
            }
            chains[index] = self.slots[at].replace_head(row as u32 + 1, writers);
        }
    }

    /// The link to the head of each hash's chain, or [`NO_ROW`].
    pub fn find(&self, hashes: &[u64]) -> Vec<u32> {
        let Some(filter) = self.filter.get() else {
            let heads = self.search(hashes);
            self.consider_filter(&heads);
            return heads;
        };
        let passed = SelectedRows::span(0, hashes.len())
            .keep(hashes.iter().map(|&hash| filter.contains(hash)));
        let found =
            self.search(&passed.iter().map(|&row| hashes[row as usize]).collect::<Vec<_>>());
        let mut heads = vec![NO_ROW; hashes.len()];
        for (row, head) in passed.into_iter().zip(found) {
            heads[row as usize] = head;
        }
        heads
    }

    /// Makes the filter once the searches that found nothing would have paid for it.
    fn consider_filter(&self, heads: &[u32]) {
        if size_of_val(&self.slots[..]) < MIN_FILTERED_BYTES {
            return;
        }
        let misses = heads.iter().filter(|&&head| head == NO_ROW).count();
        let gain = misses as i64 - heads.len() as i64 / 2;
        let earlier = self.filter_gain.fetch_add(gain, Relaxed);
        // Only the thread that crosses the line makes it. The others go on without.
        if (earlier..earlier + gain).contains(&(self.slots.len() as i64 / 8)) {
            self.filter.get_or_init(|| {
                let mut filter = BloomFilter::for_keys(self.slots.len() / 2);
                // An empty slot adds the hash 0, which does no harm.
                for slot in &self.slots {
                    filter.insert(slot.hash.load(Relaxed));
                }
                filter
            });
        }
    }

    /// The search goes in rounds, each of which looks at one slot for every unsettled row, without a
    /// branch on what it finds.
    fn search(&self, hashes: &[u64]) -> Vec<u32> {
        let slots = &self.slots[..];
        let mut positions = vec![0; hashes.len()];
        simd!(
            positions
                .iter_mut()
                .zip(hashes)
                .for_each(|(position, &hash)| *position = self.home_slot(hash) as u32)
        );
        let mut heads = vec![NO_ROW; hashes.len()];
        let mut unsettled = vec![0; hashes.len()];
        let mut count = 0;
        let is_cached = size_of_val(slots) <= CACHED_BYTES;
        // The first round looks at the home slots. Every row is written to `unsettled`, but stays
        // there only if `count` moves past it.
        for (row, ((head, &hash), &position)) in
            heads.iter_mut().zip(hashes).zip(&positions).enumerate()
        {
            if !is_cached && let Some(&ahead) = positions.get(row + PREFETCH_ROWS) {
                prefetch(slots, ahead as usize);
            }
            unsettled[count] = row as u32;
            count += usize::from(slots[position as usize].read(hash, head));
        }
        // Each later round moves the unsettled rows on by one slot, and shortens their list in
        // place.
        while count > 0 {
            for index in 0..std::mem::take(&mut count) {
                let row = unsettled[index] as usize;
                positions[row] = self.next_slot(positions[row] as usize) as u32;
                unsettled[count] = row as u32;
                count +=
                    usize::from(slots[positions[row] as usize].read(hashes[row], &mut heads[row]));
            }
        }
        heads
    }
}

impl HashSlot {
    /// Whether the slot is this hash's, taking it if it is empty.
    #[inline(always)]
    fn claim(&self, hash: u64, writers: Writers) -> bool {
        match self.hash.load(Relaxed) {
            // Another thread may take the slot first, and may do so for the same hash.
            0 if writers == Writers::Many => self
                .hash
                .compare_exchange(0, hash, Relaxed, Relaxed)
                .err()
                .is_none_or(|winner| winner == hash),
            0 => {
                self.hash.store(hash, Relaxed);
                true
            }
            taken => taken == hash,
        }
    }

    /// Makes `head` the first link of the chain, and returns the link that was.
    #[inline(always)]
    fn replace_head(&self, head: u32, writers: Writers) -> u32 {
        if writers == Writers::Many {
            return self.head.swap(head, Relaxed);
        }
        let old = self.head.load(Relaxed);
        self.head.store(head, Relaxed);
        old
    }

    /// Copies out the head, and says whether it is another hash's, so that the search must go on.
    #[inline(always)]
    fn read(&self, hash: u64, head: &mut u32) -> bool {
        *head = self.head.load(Relaxed);
        (self.hash.load(Relaxed) != hash) & (*head != NO_ROW)
    }
}
