//! The loops that send a batch's values to their groups.
//!
//! NULLs are replaced by the operation's identity beforehand, so that no hot loop tests for them.

use std::ops::Range;

use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, ScalarBuffer};

use crate::types::simd::simd;
use crate::types::{Column, ColumnData, DataType, Lists, StructField};

/// The group that each row of a batch belongs to.
#[derive(Clone, Copy, Debug)]
pub enum Groups<'a> {
    /// All `rows` rows are in one group.
    One { group: u32, rows: usize },
    /// A group for each row.
    Each(&'a [u32]),
}

/// With at most this many groups, neighbouring rows often share one, and each addition would wait
/// for the store of the one before. So every group gets `LANES` partial results, which the rows use
/// in turn.
const FEW_GROUPS: usize = 64;
const LANES: usize = 8;

/// Below this, setting up lanes costs more than it saves.
const MANY_ROWS: usize = 512;

impl Groups<'_> {
    pub fn rows(self) -> usize {
        match self {
            Self::One { rows, .. } => rows,
            Self::Each(groups) => groups.len(),
        }
    }

    #[inline(always)]
    pub(super) fn of(self, row: usize) -> usize {
        match self {
            Self::One { group, .. } => group as usize,
            Self::Each(groups) => groups[row] as usize,
        }
    }

    /// Calls `visit(group, row)` for each row that is not NULL.
    #[inline(always)]
    pub(super) fn for_each(self, nulls: Option<&NullBuffer>, mut visit: impl FnMut(usize, usize)) {
        match nulls {
            None => (0..self.rows()).for_each(|row| visit(self.of(row), row)),
            Some(nulls) => nulls.valid_indices().for_each(|row| visit(self.of(row), row)),
        }
    }

    /// Folds each value into its group's total, in any order. `combine` joins values, and `absorb`
    /// adds a value, or several joined, to a total.
    #[inline(always)]
    pub(super) fn fold<T: Copy, Total>(
        self,
        totals: &mut [Total],
        values: &[T],
        identity: T,
        combine: impl Fn(T, T) -> T + Copy,
        absorb: impl Fn(&mut Total, T),
    ) {
        match self {
            Self::One { group, .. } => {
                absorb(&mut totals[group as usize], reduce(values, identity, combine))
            }
            Self::Each(groups) if totals.len() <= FEW_GROUPS && groups.len() >= MANY_ROWS => {
                let mut partials = [[identity; LANES]; FEW_GROUPS];
                let (group_chunks, last_groups) = groups.as_chunks::<LANES>();
                let (value_chunks, last_values) = values.as_chunks::<LANES>();
                for (groups, values) in group_chunks.iter().zip(value_chunks) {
                    for lane in 0..LANES {
                        // The remainder changes no group, but spares a bounds check.
                        let partial = &mut partials[groups[lane] as usize % FEW_GROUPS][lane];
                        *partial = combine(*partial, values[lane]);
                    }
                }
                for (total, lanes) in totals.iter_mut().zip(partials) {
                    absorb(total, lanes.into_iter().fold(identity, combine));
                }
                last_groups
                    .iter()
                    .zip(last_values)
                    .for_each(|(&group, &value)| absorb(&mut totals[group as usize], value));
            }
            Self::Each(groups) => {
                groups
                    .iter()
                    .zip(values)
                    .for_each(|(&group, &value)| absorb(&mut totals[group as usize], value));
            }
        }
    }
}

/// Combines all the values. Independent lanes let the compiler vectorize even a sum of doubles.
#[inline(always)]
fn reduce<T: Copy>(values: &[T], identity: T, combine: impl Fn(T, T) -> T + Copy) -> T {
    if values.len() < MANY_ROWS {
        return values.iter().copied().fold(identity, combine);
    }
    let (chunks, rest) = values.as_chunks::<32>();
    simd!({
        let mut lanes = [identity; 32];
        for chunk in chunks {
            lanes.iter_mut().zip(chunk).for_each(|(lane, &value)| *lane = combine(*lane, value));
        }
        lanes.iter().chain(rest).copied().fold(identity, combine)
    })
}

/// The values, with `identity` in place of each NULL.
pub(super) fn replace_nulls<T: ArrowNativeType>(
    values: ScalarBuffer<T>,
    nulls: Option<&NullBuffer>,
    identity: T,
) -> ScalarBuffer<T> {
    let Some(nulls) = nulls else { return values };
    let mut values = values.to_vec();
    for (chunk, valid) in values.chunks_mut(64).zip(nulls.inner().bit_chunks().iter_padded()) {
        simd!(for (bit, value) in chunk.iter_mut().enumerate() {
            *value = if valid >> bit & 1 == 1 { *value } else { identity };
        });
    }
    values.into()
}

/// Which groups have had a value. It costs nothing per row once all have.
#[derive(Default)]
pub(super) struct Seen {
    flags: Vec<bool>,
    /// Every flag before this one is set.
    first_unseen: usize,
}

impl Seen {
    pub fn grow(&mut self, groups: usize) {
        grow(&mut self.flags, groups, false);
    }

    /// Marks the group of each row that is not NULL.
    pub fn mark(&mut self, groups: Groups, nulls: Option<&NullBuffer>) {
        let first = self.first_unseen;
        let flags = &mut self.flags[..];
        match (groups, nulls) {
            _ if first == flags.len() => return,
            (Groups::One { group, rows }, _) => {
                flags[group as usize] |= nulls.map_or(0, NullBuffer::null_count) < rows
            }
            // The groups that may be unseen fit in one word, which a vectorized loop can fill.
            (Groups::Each(groups), None) if flags.len() - first <= 32 => {
                let bit =
                    |group: u32| 1u32.checked_shl(group.wrapping_sub(first as u32)).unwrap_or(0);
                let present = simd!(groups.iter().fold(0, |present, &group| present | bit(group)));
                flags[first..]
                    .iter_mut()
                    .enumerate()
                    .for_each(|(bit, flag)| *flag |= present >> bit & 1 == 1);
            }
            // Groups that are known to be seen all write to one flag, which stays in cache.
            _ => {
                groups.for_each(nulls, |group, _| flags[group.max(first.saturating_sub(1))] = true)
            }
        }
        // Advance to the first flag that is still clear.
        self.first_unseen +=
            memchr::memchr(0, bytemuck::cast_slice(&flags[first..])).unwrap_or(flags.len() - first);
    }

    pub fn link(&mut self, links: &[(u32, u32)]) {
        if self.first_unseen < self.flags.len() {
            link(&mut self.flags, links, |a, b| a | b);
        }
    }

    pub fn contains(&self, group: usize) -> bool {
        self.flags[group]
    }

    /// NULL for each group that has had no value.
    pub fn nulls(&self, groups: Range<usize>) -> Option<NullBuffer> {
        let flags = &self.flags[groups.clone()];
        (groups.end > self.first_unseen)
            .then(|| BooleanBuffer::collect_bool(flags.len(), |at| flags[at]).into())
    }

    pub fn memory_bytes(&self) -> usize {
        self.flags.capacity()
    }
}

/// Adds `empty` states until there are `groups`.
pub(super) fn grow<T: Clone>(states: &mut Vec<T>, groups: usize, empty: T) {
    states.resize(groups.max(states.len()), empty);
}

/// See [`Accumulator::link`](super::Accumulator::link).
pub(super) fn link<T: Copy>(states: &mut [T], links: &[(u32, u32)], combine: impl Fn(T, T) -> T) {
    for &(into, from) in links {
        states[into as usize] = combine(states[into as usize], states[from as usize]);
    }
}

/// A column of lists, each of which ends at its entry in `ends`.
pub(super) fn lists(ends: impl IntoIterator<Item = usize>, items: Column) -> Column {
    let offsets = [0].into_iter().chain(ends).map(|end| end as u32).collect();
    Column::new(ColumnData::List(Lists { offsets, items: items.into() }), None)
}

pub(super) fn array_of(element: DataType) -> DataType {
    DataType::Array(element.into())
}

pub(super) fn struct_of<const FIELDS: usize>(fields: [(&str, DataType); FIELDS]) -> DataType {
    DataType::Struct(
        fields.map(|(name, data_type)| StructField { name: name.into(), data_type }).into(),
    )
}

pub(super) fn capacity_bytes<T>(states: &Vec<T>) -> usize {
    states.capacity() * size_of::<T>()
}
