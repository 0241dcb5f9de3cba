//! The simple filters that a scan can run on one column's encoded data, or settle from its min and
//! max.

use std::ops::Bound;
use std::sync::Arc;

use super::Scalar;

/// A condition on one column. Only `IsNull` accepts NULL. Scalars have the column's own type.
#[derive(Clone, Debug)]
pub enum ColumnFilter {
    IsNull,
    NotNull,
    Range(Bound<Scalar>, Bound<Scalar>),
    /// Any value but this one.
    Except(Scalar),
    /// Ascending and distinct.
    OneOf(Arc<[Scalar]>),
    /// The keys of a join's build side. The join tests every row again, so a scan may skip this
    /// filter.
    Keys(Arc<KeyFilter>),
}

/// A set of join keys that may also accept some others.
#[derive(Debug)]
pub struct KeyFilter {
    /// The least and greatest key, where they are known.
    pub bounds: Option<(Scalar, Scalar)>,
    pub members: KeyMembers,
}

/// What a [`KeyFilter`] knows of the keys between its bounds.
#[derive(Debug)]
pub enum KeyMembers {
    /// Nothing is known but the bounds.
    Unknown,
    /// Exact, for integer keys that are close together.
    Bitmap(Arc<KeyBitmap>),
    /// Approximate, by [`hash_column`](super::hash::hash_column).
    Bloom(BloomFilter),
}

/// Bit `i` is set if `least + i` is a key.
#[derive(Debug)]
pub struct KeyBitmap {
    pub least: i64,
    /// The last word is zero, so that any key out of range can be sent there without a branch.
    pub words: Vec<u64>,
}

impl KeyBitmap {
    /// An empty set with room for the keys from `least` to `greatest`.
    pub fn new(least: i64, greatest: i64) -> Self {
        Self { least, words: vec![0; (greatest.abs_diff(least) / 64) as usize + 2] }
    }

    #[inline(always)]
    pub fn insert(&mut self, key: i64) {
        let bit = key.wrapping_sub(self.least) as u64;
        self.words[(bit / 64) as usize] |= 1 << (bit % 64);
    }

    #[inline(always)]
    pub fn contains(&self, key: i64) -> bool {
        // A key below `least` wraps to a large number, and so ends at the last word too.
        let bit = key.wrapping_sub(self.least) as u64;
        self.words[((bit / 64) as usize).min(self.words.len() - 1)] >> (bit % 64) & 1 == 1
    }
}

/// A Bloom filter whose four bits per key share one word, so a test is one load.
#[derive(Debug)]
pub struct BloomFilter {
    words: Vec<u64>,
}

impl BloomFilter {
    /// With 12 to 24 bits per key, about one false key in a hundred passes.
    pub fn for_keys(count: usize) -> Self {
        Self { words: vec![0; (count * 12).div_ceil(64).next_power_of_two()] }
    }

    /// The index of a hash's word, and its mask there. The low 24 bits of the hash pick four bits
    /// of the mask, and the higher ones pick the word.
    #[inline(always)]
    fn word_and_bits(&self, hash: u64) -> (usize, u64) {
        let bits = 1 << (hash & 63)
            | 1 << (hash >> 6 & 63)
            | 1 << (hash >> 12 & 63)
            | 1 << (hash >> 18 & 63);
        ((hash >> 24) as usize & (self.words.len() - 1), bits)
    }

    #[inline(always)]
    pub fn insert(&mut self, hash: u64) {
        let (word, bits) = self.word_and_bits(hash);
        self.words[word] |= bits;
    }

    /// Adds every key of `other`, which must have been made for as many keys.
    pub fn insert_all(&mut self, other: &Self) {
        for (word, more) in self.words.iter_mut().zip(&other.words) {
            *word |= more;
        }
    }

    #[inline(always)]
    pub fn contains(&self, hash: u64) -> bool {
        let (word, bits) = self.word_and_bits(hash);
        self.words[word] & bits == bits
    }
}
