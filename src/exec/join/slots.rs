//! A join's hash table: from each distinct hash to the first row of its chain.
//!
//! It uses linear probing and is at most half full. A hash of 0 marks an empty slot, so the key whose hash is 0
//! has the first slot to itself. Atomics let threads fill it together, and are plain loads afterwards.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use arrow_buffer::NullBuffer;

use super::build_table::NO_ROW;
use super::spec::JoinSpec;
use crate::base::error::Result;
use crate::exec::parallel::map_in_parallel;
use crate::types::Column;
use crate::types::hash::hash_rows;
use crate::types::simd::{prefetch, simd};

/// How many rows ahead a slot is prefetched.
const PREFETCH_ROWS: usize = 24;

/// A table of up to this size stays in cache, so prefetching from it is wasted work.
const CACHED_BYTES: usize = 256 << 10;

/// The rows that one task inserts.
pub const INSERT_ROWS: usize = 1 << 15;

pub struct Slots(Vec<Slot>);

#[derive(Default)]
struct Slot {
    hash: AtomicU64,
    head: AtomicU32,
}

impl Slots {
    /// The table, and for each row the next with the same hash.
    pub fn fill(
        spec: &JoinSpec,
        keys: &[Column],
        rows: usize,
        matchable: &Option<NullBuffer>,
        shared: bool,
    ) -> Result<(Self, Vec<u32>)> {
        // A small table is made roomier, since collisions then cost more than cache misses.
        let slots = Self(
            (0..(2 * rows).max((8 * rows).min(1 << 15)) + 2).map(|_| Slot::default()).collect(),
        );
        let mut chains = vec![NO_ROW; rows];
        let tasks: Vec<_> =
            chains.chunks_mut(INSERT_ROWS).zip((0..).step_by(INSERT_ROWS)).collect();
        let contended = shared && tasks.len() > 1 && spec.context.threads() > 1;
        let insert = |(chains, first): (&mut [u32], usize)| {
            let keys: Vec<_> = keys.iter().map(|key| key.slice(first, chains.len())).collect();
            let hashes = hash_rows(&keys, chains.len());
            slots.insert(first..first + chains.len(), &hashes, matchable, chains, contended);
            Ok(())
        };
        match contended {
            true => map_in_parallel(&spec.context, tasks, insert).map(drop)?,
            false => tasks.into_iter().rev().try_for_each(insert)?,
        }
        Ok((slots, chains))
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        (((hash >> 32) * (self.0.len() as u64 - 1)) >> 32) as usize + usize::from(hash != 0)
    }

    #[inline(always)]
    fn after(&self, slot: usize) -> usize {
        if slot + 1 == self.0.len() { 1 } else { slot + 1 }
    }

    fn insert(
        &self,
        rows: Range<usize>,
        hashes: &[u64],
        valid: &Option<NullBuffer>,
        chains: &mut [u32],
        contended: bool,
    ) {
        for (index, row) in rows.enumerate().rev() {
            prefetch(&self.0, self.home(hashes[index.saturating_sub(PREFETCH_ROWS)]));
            if valid.as_ref().is_some_and(|valid| valid.is_null(row)) {
                continue;
            }
            let (hash, mut at) = (hashes[index], self.home(hashes[index]));
            while !self.0[at].claim(hash, contended) {
                at = self.after(at);
            }
            chains[index] = self.0[at].replace_head(row as u32 + 1, contended);
        }
    }

    /// The head of each hash's chain. Every round looks at one slot per unsettled row, without a branch on what it finds.
    pub fn find(&self, hashes: &[u64]) -> Vec<u32> {
        let (slots, mut places) = (&self.0[..], vec![0; hashes.len()]);
        simd!(
            places
                .iter_mut()
                .zip(hashes)
                .for_each(|(place, &hash)| *place = self.home(hash) as u32)
        );
        let (mut heads, mut unsettled, mut count) =
            (vec![NO_ROW; hashes.len()], vec![0; hashes.len()], 0);
        let is_cached = size_of_val(slots) <= CACHED_BYTES;
        for (row, ((head, &hash), &place)) in heads.iter_mut().zip(hashes).zip(&places).enumerate()
        {
            if let (false, Some(&ahead)) = (is_cached, places.get(row + PREFETCH_ROWS)) {
                prefetch(slots, ahead as usize);
            }
            unsettled[count] = row as u32;
            count += usize::from(slots[place as usize].read(hash, head));
        }
        while count > 0 {
            for index in 0..std::mem::take(&mut count) {
                let row = unsettled[index] as usize;
                places[row] = self.after(places[row] as usize) as u32;
                unsettled[count] = row as u32;
                count +=
                    usize::from(slots[places[row] as usize].read(hashes[row], &mut heads[row]));
            }
        }
        heads
    }
}

impl Slot {
    /// Whether the slot is this hash's, taking it if it is empty.
    #[inline(always)]
    fn claim(&self, hash: u64, contended: bool) -> bool {
        match self.hash.load(Relaxed) {
            0 if contended => self
                .hash
                .compare_exchange(0, hash, Relaxed, Relaxed)
                .err()
                .is_none_or(|won| won == hash),
            0 => {
                self.hash.store(hash, Relaxed);
                true
            }
            taken => taken == hash,
        }
    }

    #[inline(always)]
    fn replace_head(&self, head: u32, contended: bool) -> u32 {
        if contended {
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
