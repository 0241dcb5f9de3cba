//! Builds bitmaps and chains for integer keys that are close together, with no hashing.
//!
//! A key is known here by its *offset*, which is `key - least`. Each thread takes a range of the
//! offsets, and so has a slice to itself of whatever is being filled, and needs no lock. It reads
//! only the blocks of rows whose bounds reach into its range. If the keys are roughly in order,
//! that is little more than its share of them:
//!
//! ```text
//! bounds of the blocks          0..=90   80..=150   160..=255
//! thread 0, offsets 0..128      all      some       skipped
//! thread 1, offsets 128..256    skipped  some       all
//! ```

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow_buffer::NullBuffer;

use super::build_table::{NO_ROW, TableScope};
use crate::base::error::Result;
use crate::exec::OperatorContext;
use crate::exec::parallel::map_in_parallel;
use crate::types::filter::KeyBitmap;
use crate::types::int_bounds;
use crate::types::simd::simd;

/// The rows whose least and greatest key are recorded together.
const BLOCK_ROWS: usize = 1024;

/// A thread is worth waking for this many keys.
const ROWS_PER_THREAD: usize = 1 << 15;

pub struct DenseKeys<'a> {
    values: &'a [i64],
    /// The rows that have a key. `None` stands for every row.
    valid: Option<&'a NullBuffer>,
    /// The bounds of each block that has a key.
    blocks: Vec<Option<(i64, i64)>>,
    /// The bounds of all the keys, or zeros if there is none.
    pub least: i64,
    pub greatest: i64,
    threads: usize,
    context: &'a OperatorContext,
}

/// The rows, linked into one chain for each key.
pub struct LinkedRows {
    /// For each slot, the link to the first row of its chain.
    pub heads: Vec<u32>,
    /// For each row, the link to the next. `None` if no two rows share a key.
    pub chains: Option<Vec<u32>>,
}

impl<'a> DenseKeys<'a> {
    /// Finds the keys' bounds. For a local table, this and all later work is done on this thread.
    pub fn new(
        values: &'a [i64],
        valid: Option<&'a NullBuffer>,
        scope: TableScope,
        context: &'a OperatorContext,
    ) -> Result<Self> {
        let threads = match scope {
            TableScope::Shared => (values.len() / ROWS_PER_THREAD).clamp(1, context.threads()),
            TableScope::Local => 1,
        };
        let mut blocks = vec![None; values.len().div_ceil(BLOCK_ROWS)];
        let blocks_per_thread = blocks.len().div_ceil(threads).max(1);
        let tasks = blocks.chunks_mut(blocks_per_thread).zip((0..).step_by(blocks_per_thread));
        map_in_parallel(context, tasks.collect(), |(own_blocks, first_block)| {
            for (bounds, block) in own_blocks.iter_mut().zip(first_block..) {
                let rows = block_rows(block, values.len());
                let valid = valid.map(|valid| valid.slice(rows.start, rows.len()));
                *bounds = int_bounds(&values[rows], valid.as_ref());
            }
            Ok(())
        })?;
        let least = blocks.iter().flatten().map(|&(least, _)| least).min().unwrap_or(0);
        let greatest = blocks.iter().flatten().map(|&(_, greatest)| greatest).max().unwrap_or(0);
        Ok(Self { values, valid, blocks, least, greatest, threads, context })
    }

    /// The greatest offset.
    pub fn span(&self) -> u64 {
        self.greatest.abs_diff(self.least)
    }

    /// A bit for each offset, which is set if some row has that key.
    pub fn bitmap(&self) -> Result<KeyBitmap> {
        let mut bitmap = KeyBitmap::new(self.least, self.greatest);
        let tasks = self.divide(&mut bitmap.words, |offset| offset / 64);
        map_in_parallel(self.context, tasks, |(offsets, words)| {
            self.for_each_key(&offsets, |_, offset| {
                words[(offset - offsets.start) / 64] |= 1 << (offset % 64)
            });
            Ok(())
        })?;
        Ok(bitmap)
    }

    /// Links the rows of each key into a chain, in the order of the rows. `slot` maps an offset to
    /// its slot. It must never fall as the offset rises, and must be below `slots` for every key.
    #[inline(always)]
    pub fn link_rows(
        &self,
        slots: usize,
        slot: impl Fn(usize) -> usize + Sync,
    ) -> Result<LinkedRows> {
        let mut heads = vec![NO_ROW; slots];
        // Keys are often unique, so the chains are allocated only when one repeats.
        let chains = OnceLock::<Vec<AtomicU32>>::new();
        let new_chains = || self.values.iter().map(|_| AtomicU32::new(NO_ROW)).collect();
        map_in_parallel(self.context, self.divide(&mut heads, &slot), |(offsets, heads)| {
            let first_slot = slot(offsets.start);
            // The rows come last first and each becomes the head, so the chains ascend.
            simd!(self.for_each_key(&offsets, |row, offset| {
                let head = &mut heads[slot(offset) - first_slot];
                let later = std::mem::replace(head, row as u32 + 1);
                if later != NO_ROW {
                    chains.get_or_init(new_chains)[row].store(later, Relaxed);
                }
            }));
            Ok(())
        })?;
        let chains =
            chains.into_inner().map(|links| links.into_iter().map(AtomicU32::into_inner).collect());
        Ok(LinkedRows { heads, chains })
    }

    /// Each thread's range of offsets, and its slice of `slots`. A range starts at a multiple of
    /// 64, so that no two threads share a word of a bitmap.
    fn divide<'s, T>(
        &self,
        mut slots: &'s mut [T],
        slot: impl Fn(usize) -> usize,
    ) -> Vec<(Range<usize>, &'s mut [T])> {
        let offsets = self.span() as usize + 1;
        let share = offsets.div_ceil(self.threads).next_multiple_of(64);
        let mut tasks = Vec::new();
        // Slices are cut from the end, so that `slot` still counts from the start of what is left.
        for start in (0..offsets).step_by(share).rev() {
            let own;
            (slots, own) = slots.split_at_mut(slot(start));
            tasks.push((start..offsets.min(start + share), own));
        }
        tasks
    }

    /// Calls `visit` with the number and the offset of each row whose offset is among `offsets`,
    /// from the last row to the first.
    #[inline(always)]
    fn for_each_key(&self, offsets: &Range<usize>, mut visit: impl FnMut(usize, usize)) {
        let offset_of = |key: i64| key.wrapping_sub(self.least) as usize;
        let mut wanted = [0; BLOCK_ROWS];
        for (block, bounds) in self.blocks.iter().enumerate().rev() {
            let Some((least, greatest)) =
                bounds.map(|(least, greatest)| (offset_of(least), offset_of(greatest)))
            else {
                continue;
            };
            let rows = block_rows(block, self.values.len());
            if self.valid.is_none() && offsets.start <= least && greatest < offsets.end {
                // The whole block is within the range.
                rows.rev().for_each(|row| visit(row, offset_of(self.values[row])));
            } else if least < offsets.end && offsets.start <= greatest {
                // Which rows are in the range is hard to predict, so it is not branched on.
                let mut count = 0;
                for row in rows.rev() {
                    // The `%` changes nothing, but spares a bounds check.
                    wanted[count % BLOCK_ROWS] = row;
                    let is_within =
                        offset_of(self.values[row]).wrapping_sub(offsets.start) < offsets.len();
                    count +=
                        usize::from(is_within & self.valid.is_none_or(|valid| valid.is_valid(row)));
                }
                wanted[..count].iter().for_each(|&row| visit(row, offset_of(self.values[row])));
            }
        }
    }
}

fn block_rows(block: usize, rows: usize) -> Range<usize> {
    block * BLOCK_ROWS..rows.min((block + 1) * BLOCK_ROWS)
}
