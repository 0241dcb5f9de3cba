//! Estimates of a column's distinct and commonest values: cheap to make, small, and mergeable.
//!
//! Up to [`MAX_EXACT`] distinct values are counted by keeping their hashes, and more by
//! HyperLogLog, to within about 2%. The commonest values come from a sample of each chunk.
//!
//! Invariant: sketches from different runs are merged, so the hash here is part of the file format.

use bincode::{Decode, Encode};

use super::kernels::load_word;
use crate::storage::record::Stored;
use crate::types::simd::simd;
use crate::types::{Column, ColumnData, Scalar, float_order};

const MAX_EXACT: usize = 256;
const REGISTER_BITS: u32 = 11;
const REGISTERS: usize = 1 << REGISTER_BITS;

const SAMPLE_ROWS: usize = 1024;
const MAX_COMMON: usize = 32;
const MAX_COMMON_BYTES: usize = 128;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Sketch {
    distinct: Distinct,
    /// With their estimated rows, commonest first.
    common: Vec<(Stored<Scalar>, u64)>,
}

#[derive(Clone, Debug, Encode, Decode)]
enum Distinct {
    /// The upper halves of the hashes, ascending.
    Exact(Vec<u32>),
    /// For each value of a hash's top bits, one more than the most zeros seen to follow them.
    Registers(Vec<u8>),
}

impl Default for Distinct {
    fn default() -> Self {
        Self::Exact(Vec::new())
    }
}

impl Sketch {
    /// Both columns are flat and have no NULLs. `occurring` has the same values as `rows`, perhaps
    /// with fewer repeats.
    pub fn of(rows: &Column, occurring: &Column) -> Self {
        Self { distinct: Distinct::of(&stable_hashes(occurring)), common: commonest(rows) }
    }

    pub fn is_valid(&self, suits: impl Fn(&Scalar) -> bool) -> bool {
        !matches!(&self.distinct, Distinct::Registers(registers) if registers.len() != REGISTERS)
            && self.common.iter().all(|(value, _)| suits(&value.0))
    }

    pub fn merge(&mut self, other: &Self) {
        self.distinct.merge(&other.distinct);
        for (value, rows) in &other.common {
            match self.common.iter_mut().find(|(known, _)| known == value) {
                Some((_, known_rows)) => *known_rows = known_rows.saturating_add(*rows),
                None => self.common.push((value.clone(), *rows)),
            }
        }
        keep_commonest(&mut self.common);
    }

    /// The estimated number of distinct values.
    pub fn distinct(&self) -> f64 {
        let registers = match &self.distinct {
            Distinct::Exact(hashes) => return hashes.len() as f64,
            Distinct::Registers(registers) => registers,
        };
        let count = REGISTERS as f64;
        let empty = registers.iter().filter(|&&rank| rank == 0).count();
        // HyperLogLog's estimate: a harmonic mean, with the usual correction for its bias.
        let harmonic: f64 = registers.iter().map(|&rank| 1.0 / (1u64 << rank.min(63)) as f64).sum();
        let estimate = 0.7213 / (1.0 + 1.079 / count) * count * count / harmonic;
        // While many registers are empty, their number is the better guide.
        if estimate < 2.5 * count && empty > 0 {
            count * (count / empty as f64).ln()
        } else {
            estimate
        }
    }

    pub fn common(&self) -> impl Iterator<Item = (&Scalar, u64)> {
        self.common.iter().map(|(value, rows)| (&value.0, *rows))
    }
}

impl Distinct {
    fn of(hashes: &[u64]) -> Self {
        exact_hashes(hashes).map(Self::Exact).unwrap_or_else(|| {
            let mut registers = [0; REGISTERS];
            simd!(hashes.iter().for_each(|&hash| add_to_registers(&mut registers, hash)));
            Self::Registers(registers.into())
        })
    }

    fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Exact(hashes), Self::Exact(more)) => {
                hashes.extend(more);
                hashes.sort();
                hashes.dedup();
                // Merging with empty registers converts the list to registers.
                if hashes.len() > MAX_EXACT {
                    self.merge(&Self::Registers(vec![0; REGISTERS]));
                }
            }
            (Self::Exact(_), Self::Registers(_)) => {
                let exact = std::mem::replace(self, other.clone());
                self.merge(&exact);
            }
            (Self::Registers(registers), Self::Exact(more)) => {
                // The lower half of the hash is lost. A set bit in its place ends the count of
                // zeros.
                for &hash in more {
                    add_to_registers(registers, u64::from(hash) << 32 | 1 << 31);
                }
            }
            (Self::Registers(registers), Self::Registers(more)) => {
                for (rank, &more) in registers.iter_mut().zip(more) {
                    *rank = more.max(*rank);
                }
            }
        }
    }
}

#[inline(always)]
fn add_to_registers(registers: &mut [u8], hash: u64) {
    let register = &mut registers[(hash >> (64 - REGISTER_BITS)) as usize];
    *register = (*register).max((hash << REGISTER_BITS).leading_zeros() as u8 + 1);
}

/// The distinct upper halves, unless there are too many.
fn exact_hashes(hashes: &[u64]) -> Option<Vec<u32>> {
    const SLOTS: usize = 8 * MAX_EXACT;
    // A hash set with linear probing. It is never more than an eighth full.
    let mut slots = [None; SLOTS];
    let mut found = Vec::new();
    for hash in hashes.iter().map(|hash| (hash >> 32) as u32) {
        let mut slot = hash as usize % SLOTS;
        while slots[slot] != Some(hash) {
            if slots[slot].is_some() {
                slot = (slot + 1) % SLOTS;
            } else if found.len() == MAX_EXACT {
                return None;
            } else {
                slots[slot] = Some(hash);
                found.push(hash);
            }
        }
    }
    found.sort_unstable();
    Some(found)
}

/// The commonest values in a sample of the column, with their rows scaled up to all of it.
fn commonest(column: &Column) -> Vec<(Stored<Scalar>, u64)> {
    let rows = column.len();
    let sampled = rows.min(SAMPLE_ROWS);
    // One row from each stretch, at a varying place, so that periodic values do not deceive.
    let pick = |index: usize| ((index * rows + mix(index as u64) as usize % rows) / sampled) as u32;
    let sample = column.gather(&(0..sampled).map(pick).collect::<Vec<_>>());
    let mut by_hash: Vec<_> = stable_hashes(&sample).into_iter().zip(0..).collect();
    by_hash.sort_unstable_by_key(|&(hash, _)| hash);
    // In a true sample, a value must recur more often before that counts as evidence.
    let least_count = if sampled == rows { 2 } else { 4 };
    let mut counts: Vec<_> =
        by_hash.chunk_by(|a, b| a.0 == b.0).filter(|equal| equal.len() >= least_count).collect();
    counts.sort_by_key(|equal| std::cmp::Reverse(equal.len()));
    let entry = |equal: &&[(u64, usize)]| {
        let (_, row) = equal[0];
        (Stored(sample.scalar(row)), (equal.len() * rows / sampled) as u64)
    };
    let is_short = |(value, _): &(Stored<Scalar>, u64)| {
        value.0.as_bytes().is_none_or(|text| text.len() <= MAX_COMMON_BYTES)
    };
    let mut common = counts.iter().take(MAX_COMMON).map(entry).filter(is_short).collect();
    keep_commonest(&mut common);
    common
}

fn keep_commonest(common: &mut Vec<(Stored<Scalar>, u64)>) {
    common.sort_by(|(Stored(a), a_rows), (Stored(b), b_rows)| {
        b_rows.cmp(a_rows).then_with(|| a.cmp(b))
    });
    common.truncate(MAX_COMMON);
}

/// One hash per row, or none at all for nested values.
fn stable_hashes(column: &Column) -> Vec<u64> {
    let mut hashes = Vec::new();
    match column.data() {
        ColumnData::Bool(values) => hashes.extend(values.iter().map(|value| mix(value.into()))),
        ColumnData::Int(values) => {
            simd!(hashes.extend(values.iter().map(|&value| mix(value as u64))))
        }
        ColumnData::Wide(values) => {
            // The second term is zero for a value that fits 64 bits.
            let fold = |value: i128| {
                value as u64
                    ^ ((value >> 64) as i64 ^ value as i64 >> 63).cast_unsigned().rotate_left(32)
            };
            hashes.extend(values.iter().map(|&value| mix(fold(value))));
        }
        ColumnData::Float(values) => {
            simd!(hashes.extend(values.iter().map(|&value| mix(float_order(value) as u64))))
        }
        ColumnData::Text(texts) => hashes.extend(texts.iter().map(hash_bytes)),
        _ => {}
    }
    hashes
}

/// SplitMix64's output function.
#[inline(always)]
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

/// Takes eight bytes at a time. The last word is the last eight bytes, even if they overlap the
/// word before.
#[inline(always)]
fn hash_bytes(bytes: &[u8]) -> u64 {
    let add =
        |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    mix(add(
        words.fold(mix(bytes.len() as u64), add),
        load_word(bytes, bytes.len().saturating_sub(8)),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sketch(values: impl Iterator<Item = i64>) -> Sketch {
        let column = Column::from(values.collect::<Vec<_>>());
        Sketch::of(&column, &column)
    }

    #[test]
    fn few_values_are_counted_exactly_and_many_closely() {
        let mut merged = sketch((0..5000).map(|row| row % 150));
        merged.merge(&sketch(100..200));
        assert_eq!(merged.distinct(), 200.0);
        for end in [300, 2000, 6000, 200_000] {
            merged.merge(&sketch(200..end));
            assert!(
                (merged.distinct() / end as f64 - 1.0).abs() < 0.07,
                "{} for {end}",
                merged.distinct()
            );
        }
    }

    #[test]
    fn a_hot_value_is_found_even_at_regular_places() {
        let sketch = sketch((0..65_536).map(|row| if row % 4 == 1 { -1 } else { row }));
        let common: Vec<_> = sketch.common().collect();
        assert!(matches!(common[..], [(Scalar::Int(-1), 14_000..19_000)]), "{common:?}");
    }
}
