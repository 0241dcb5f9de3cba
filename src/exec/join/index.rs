//! Maps a key to the first build row that has it: the head of its chain.
//!
//! An index has one *slot* for each key, which holds a link to that row. The kinds of index differ
//! in how a key finds its slot. One integer key needs no hashing if its values are close enough
//! together. For the build keys 12, 10, 15, 12, in rows 0 to 3:
//!
//! ```text
//! key              10  11  12  13  14  15
//!
//! Array    heads    2   0   1   0   0   3   0     slot = key - least
//!
//! Ranked   bitmap   1   0   1   0   0   1
//!          heads    2       1           3         slot = the set bits before the key's own
//! ```
//!
//! The array is the quickest. The ranked index spends only about a bit on a value that is absent,
//! so it suits sparser keys. Anything else goes to a hash table.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::build_table::{NO_ROW, TableScope};
use super::dense::{DenseKeys, LinkedRows};
use super::hash_table::{INSERT_ROWS, JoinHashTable};
use super::pairs::RowPairs;
use super::spec::JoinSpec;
use crate::base::error::Result;
use crate::types::filter::KeyBitmap;
use crate::types::hash::hash_rows;
use crate::types::simd::{fill, simd};
use crate::types::{Batch, Column, ColumnData, equal_rows};

pub enum KeyIndex {
    /// The join has no keys: all build rows are one chain, which every probe row is tried against.
    Cross,
    /// The slot of a key is `key - least`. One more slot, always empty, takes the keys that are out
    /// of range.
    Array { least: i64, heads: Vec<u32> },
    /// The slot of a key is the number of lesser keys. `ranks` has that number for the start of
    /// each word of the bitmap.
    Ranked { keys: Arc<KeyBitmap>, ranks: Vec<u32>, heads: Vec<u32> },
    /// With `exact`, the key is one integer, and equal hashes mean equal keys.
    Hashed { table: JoinHashTable, exact: bool },
}

/// An index, and the chains that start from it, or `None` if every chain is a single row.
type IndexAndChains = (KeyIndex, Option<Vec<u32>>);

impl KeyIndex {
    /// Indexes `rows` rows by the cheapest method that suits their keys. Rows that cannot match,
    /// because of a NULL, are left out.
    pub fn build(
        spec: &JoinSpec,
        keys: &[Column],
        rows: usize,
        scope: TableScope,
    ) -> Result<IndexAndChains> {
        let if_any_link =
            |chains: Vec<u32>| chains.iter().any(|&link| link != NO_ROW).then_some(chains);
        if keys.is_empty() {
            // Each row links to the next. The last row's link wraps round to NO_ROW.
            let chains = (1..=rows as u32).map(|link| (link + 1) % (rows as u32 + 1)).collect();
            return Ok((Self::Cross, if_any_link(chains)));
        }
        let matchable = spec.matchable(keys);
        let int_key = only_int_key(keys, &matchable);
        if let Some(values) = int_key {
            let dense = DenseKeys::new(values, matchable.as_ref(), scope, &spec.context)?;
            if let Some(indexed) = Self::without_hashing(&dense, rows as u64, scope)? {
                return Ok(indexed);
            }
        }
        let (table, chains) = JoinHashTable::build(spec, keys, rows, &matchable, scope)?;
        Ok((Self::Hashed { table, exact: int_key.is_some() }, if_any_link(chains)))
    }

    /// An array or a ranked index, if one is small or takes no more memory than a hash table would.
    fn without_hashing(
        keys: &DenseKeys,
        rows: u64,
        scope: TableScope,
    ) -> Result<Option<IndexAndChains>> {
        let span = keys.span();
        // An array should be half full, but a small one may be much emptier.
        let max_array_span = (2 * rows).max((64 * rows).min(1 << 16));
        if span <= max_array_span {
            let LinkedRows { heads, chains } =
                keys.link_rows(span as usize + 2, |offset| offset)?;
            return Ok(Some((Self::Array { least: keys.least, heads }, chains)));
        }

        // A shared table is built only once, so it can afford a megabyte however few its rows.
        let affordable_bits = if scope == TableScope::Shared { 1 << 23 } else { 0 };
        if span > (160 * rows).max(affordable_bits) {
            return Ok(None);
        }
        let bitmap = keys.bitmap()?;
        // A running total of the set bits, taken before each word.
        let (ranks, distinct) = simd!(fill(bitmap.words.iter(), |distinct: &mut u32, word| {
            std::mem::replace(distinct, *distinct + word.count_ones())
        }));
        let LinkedRows { heads, chains } =
            keys.link_rows(distinct as usize, |offset| rank(&bitmap, &ranks, offset))?;
        Ok(Some((Self::Ranked { keys: Arc::new(bitmap), ranks, heads }, chains)))
    }

    /// Whether the rows that [`find`](Self::find) pairs are sure to have equal keys.
    pub fn is_exact(&self) -> bool {
        !matches!(self, Self::Hashed { exact: false, .. })
    }

    /// Pairs each row of a probe batch with the head of its chain, if it has one.
    pub fn find(&self, spec: &JoinSpec, batch: &Batch, build_rows: usize) -> RowPairs {
        let keys = batch.project(&spec.probe.keys).columns;
        // NULL keys are looked up like any other, and their pairs are dropped afterwards. An
        // integer index holds no NULL, so there a NULL matches nothing even under `<=>`.
        let (mut pairs, matchable) = match self {
            Self::Cross => {
                let head = u32::from(build_rows > 0);
                (pairs_from_links(&vec![head; batch.rows]), None)
            }
            Self::Array { least, heads } => {
                let key = narrow_to_int(&keys[0]);
                let links = find_in_array(*least, heads, &key.ints());
                (pairs_from_links(&links), key.nulls().cloned())
            }
            Self::Ranked { keys: bitmap, ranks, heads } => {
                let key = narrow_to_int(&keys[0]);
                (find_by_rank(bitmap, ranks, heads, &key.ints()), key.nulls().cloned())
            }
            Self::Hashed { table, exact: true } => {
                let key = [narrow_to_int(&keys[0])];
                let links = table.find(&hash_rows(&key, batch.rows));
                (pairs_from_links(&links), key[0].nulls().cloned())
            }
            Self::Hashed { table, exact: false } => {
                let links = table.find(&hash_rows(&keys, batch.rows));
                (pairs_from_links(&links), spec.matchable(&keys))
            }
        };
        pairs.keep_matchable(matchable);
        pairs
    }
}

/// The key's values, if it is one integer column in which no NULL can match.
fn only_int_key<'a>(keys: &'a [Column], matchable: &Option<NullBuffer>) -> Option<&'a [i64]> {
    match keys {
        [key] if let ColumnData::Int(values) = key.data() => {
            (key.nulls().is_none() || matchable.is_some()).then_some(values)
        }
        _ => None,
    }
}

/// The column as `Int`. A value too wide for that becomes NULL, since it matches no `Int` either.
fn narrow_to_int(key: &Column) -> Column {
    let key = key.flatten();
    let ColumnData::Wide(values) = key.data() else { return key };
    let fits = BooleanBuffer::collect_bool(values.len(), |row| i64::try_from(values[row]).is_ok());
    let narrow = Column::from(values.iter().map(|&value| value as i64).collect::<Vec<_>>());
    narrow.with_nulls(key.nulls().cloned()).with_more_nulls(Some(&fits.into()))
}

/// The number of keys that are less than `least + offset`.
#[inline(always)]
fn rank(keys: &KeyBitmap, ranks: &[u32], offset: usize) -> usize {
    let word = offset / 64;
    let lower_bits = keys.words[word] & ((1 << (offset % 64)) - 1);
    (ranks[word] + lower_bits.count_ones()) as usize
}

/// The link in each key's slot. A key below `least` wraps round to a huge offset, so one `min`
/// sends the keys beyond either end to the last, empty slot.
fn find_in_array(least: i64, heads: &[u32], keys: &[i64]) -> Vec<u32> {
    keys.iter().map(|key| heads[(key.wrapping_sub(least) as usize).min(heads.len() - 1)]).collect()
}

fn find_by_rank(bitmap: &KeyBitmap, ranks: &[u32], heads: &[u32], keys: &[i64]) -> RowPairs {
    // List the rows whose key is present. To avoid a branch, every row is written, and one that
    // does not count is overwritten by the next.
    let mut probe = vec![0; keys.len()];
    let mut count = 0;
    simd!(for (row, &key) in keys.iter().enumerate() {
        probe[count] = row as u32;
        count += usize::from(bitmap.contains(key));
    });
    probe.truncate(count);

    let mut build = vec![0; count];
    simd!(for (build_row, &row) in build.iter_mut().zip(&probe) {
        let offset = keys[row as usize].wrapping_sub(bitmap.least) as usize;
        *build_row = heads[rank(bitmap, ranks, offset)] - 1;
    });
    RowPairs { probe, build }
}

/// Pairs each position of `links` with the row that it links to, if any.
fn pairs_from_links(links: &[u32]) -> RowPairs {
    // On a foreign key every row has a match, and there is nothing to leave out.
    if links.iter().fold(true, |all, &link| all & (link != NO_ROW)) {
        return RowPairs {
            probe: (0..links.len() as u32).collect(),
            build: links.iter().map(|link| link - 1).collect(),
        };
    }
    let mut pairs = RowPairs::zeroed(links.len());
    let mut count = 0;
    for (row, &link) in links.iter().enumerate() {
        pairs.probe[count] = row as u32;
        pairs.build[count] = link.wrapping_sub(1);
        count += usize::from(link != NO_ROW);
    }
    pairs.truncate(count);
    pairs
}

/// Whether some chain links two different keys.
pub fn has_collisions(keys: &[Column], chains: &[u32]) -> bool {
    let keys_at = |rows: &[u32]| keys.iter().map(|key| key.gather(rows)).collect::<Vec<_>>();
    chains.chunks(INSERT_ROWS).zip((0..).step_by(INSERT_ROWS)).any(|(links, first_row)| {
        let RowPairs { probe: offsets, build: next_rows } = pairs_from_links(links);
        let rows: Vec<_> = offsets.iter().map(|offset| first_row + offset).collect();
        equal_rows(&keys_at(&rows), &keys_at(&next_rows), rows.len()).has_false()
    })
}
