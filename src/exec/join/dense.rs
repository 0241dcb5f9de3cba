//! Arranges integer keys that are close together by their values, with no hashing.
//!
//! Each thread takes a range of the values, and so a slice of its own of whatever is being filled. It reads only the
//! blocks of rows whose bounds reach into that range, which for keys in rough order is just its share of them.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow_buffer::NullBuffer;

use super::build_table::NO_ROW;
use crate::base::error::Result;
use crate::exec::Context;
use crate::exec::parallel::map_in_parallel;
use crate::types::filter::KeyBitmap;
use crate::types::int_bounds;
use crate::types::simd::simd;

const BLOCK_ROWS: usize = 1024;

/// A thread is worth waking for this many keys.
const ROWS_PER_THREAD: usize = 1 << 15;

pub struct DenseKeys<'a> {
    values: &'a [i64],
    valid: Option<&'a NullBuffer>,
    /// The bounds of each block that has a key.
    blocks: Vec<Option<(i64, i64)>>,
    /// Of all the keys, or zeros if there is none.
    pub least: i64,
    pub greatest: i64,
    threads: usize,
    context: &'a Context,
}

/// For each slot the first row of its chain, and for each row the next, unless no two rows share a key.
pub type Chained = (Vec<u32>, Option<Vec<u32>>);

impl<'a> DenseKeys<'a> {
    /// Unless `shared`, all the work is done on this thread.
    pub fn new(
        values: &'a [i64],
        valid: Option<&'a NullBuffer>,
        shared: bool,
        context: &'a Context,
    ) -> Result<Self> {
        let threads =
            if shared { (values.len() / ROWS_PER_THREAD).clamp(1, context.threads()) } else { 1 };
        let mut blocks = vec![None; values.len().div_ceil(BLOCK_ROWS)];
        let share = blocks.len().div_ceil(threads).max(1);
        map_in_parallel(
            context,
            blocks.chunks_mut(share).zip((0..).step_by(share)).collect(),
            |(bounds, first)| {
                for (bounds, block) in bounds.iter_mut().zip(first..) {
                    let rows = block_rows(block, values.len());
                    let valid = valid.map(|valid| valid.slice(rows.start, rows.len()));
                    *bounds = int_bounds(&values[rows], valid.as_ref());
                }
                Ok(())
            },
        )?;
        let widest = blocks.iter().flatten().copied().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (least, greatest) = widest.unwrap_or((0, 0));
        Ok(Self { values, valid, blocks, least, greatest, threads, context })
    }

    pub fn span(&self) -> u64 {
        self.greatest.abs_diff(self.least)
    }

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

    /// Links the rows of each key into a chain, in the order of the rows. `slot` never falls as a key's distance from
    /// the least rises, and is below `slots` for every key.
    #[inline(always)]
    pub fn chain(&self, slots: usize, slot: impl Fn(usize) -> usize + Sync) -> Result<Chained> {
        let (mut heads, next) = (vec![NO_ROW; slots], OnceLock::<Vec<AtomicU32>>::new());
        map_in_parallel(self.context, self.divide(&mut heads, &slot), |(offsets, heads)| {
            let first = slot(offsets.start);
            simd!(self.for_each_key(&offsets, |row, offset| {
                let later = std::mem::replace(&mut heads[slot(offset) - first], row as u32 + 1);
                if later != NO_ROW {
                    next.get_or_init(|| self.values.iter().map(|_| NO_ROW.into()).collect())[row]
                        .store(later, Relaxed);
                }
            }));
            Ok(())
        })?;
        Ok((
            heads,
            next.into_inner().map(|next| next.into_iter().map(AtomicU32::into_inner).collect()),
        ))
    }

    /// Each thread's range of distances from the least key, which starts at a multiple of 64, and its slots.
    fn divide<'s, T>(
        &self,
        mut slots: &'s mut [T],
        slot: impl Fn(usize) -> usize,
    ) -> Vec<(Range<usize>, &'s mut [T])> {
        let offsets = self.span() as usize + 1;
        let share = offsets.div_ceil(self.threads).next_multiple_of(64);
        let mut tasks = Vec::new();
        for start in (0..offsets).step_by(share).rev() {
            let own;
            (slots, own) = slots.split_at_mut(slot(start));
            tasks.push((start..offsets.min(start + share), own));
        }
        tasks
    }

    /// Visits, last first, each row whose key's distance from the least is among `offsets`.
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
                rows.rev().for_each(|row| visit(row, offset_of(self.values[row])));
            } else if least < offsets.end && offsets.start <= greatest {
                // Which rows are in the range is hard to predict, so it is not branched on.
                let mut count = 0;
                for row in rows.rev() {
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
