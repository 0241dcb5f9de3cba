//! Finds the build rows that have a given key.
//!
//! One integer key needs no hashing if its values are close enough together: the key itself, or its rank among
//! the keys, is the slot. Anything else goes to a table of distinct hashes. Each slot holds the first row of a chain.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::build_table::{BuildTable, NO_ROW};
use super::dense::DenseKeys;
use super::matcher::{Matcher, keep_equal_keys};
use super::slots::{INSERT_ROWS, Slots};
use super::spec::{JoinSpec, Pairs};
use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::exec::Context;
use crate::exec::adapters::cursor_from;
use crate::exec::parallel::map_in_parallel;
use crate::exec::source::Cursor;
use crate::exec::store::Held;
use crate::types::filter::KeyBitmap;
use crate::types::hash::hash_rows;
use crate::types::simd::{fill, simd};
use crate::types::{Batch, Column, Data, equal_rows, gather_bits, set_positions};

/// Build rows with their index.
pub struct JoinTable {
    pub build: Arc<BuildTable>,
    index: Index,
    _reservations: Vec<Reservation>,
}

enum Index {
    /// There are no keys: every row is a candidate.
    Everything,
    /// The slot of a key is `key - least`. One more slot, always empty, takes the keys out of range.
    Array { least: i64, heads: Vec<u32> },
    /// The slot of a key is the number of lesser keys, which `ranks` has for the start of each word of the bitmap.
    Ranked { keys: Arc<KeyBitmap>, ranks: Vec<u32>, heads: Vec<u32> },
    /// With `exact`, equal hashes mean equal keys.
    Hashed { slots: Slots, exact: bool },
}

/// What building a table from these rows takes at its peak, or more than there is if they cannot be numbered.
pub fn table_bytes(held: &Held) -> usize {
    if held.rows > (1 << 30) { usize::MAX / 4 } else { held.bytes / 2 * 3 + 44 * held.rows }
}

impl JoinTable {
    /// Builds a table on this thread, or with `shared`, one for the whole statement on all threads.
    pub fn build(spec: &JoinSpec, held: Vec<Held>, shared: bool) -> Result<Arc<Self>> {
        let (batches, reservations): (Vec<_>, Vec<_>) =
            held.into_iter().map(|h| (h.batches, h.reservation)).unzip();
        let batch = concat(spec, batches.into_iter().flatten().collect(), shared)?;
        let (keys, rows) = (batch.project(&spec.build.keys).columns, batch.rows);
        let matchable = spec.matchable(&keys);
        let int_key = only_int_key(&keys, &matchable);
        let dense =
            int_key.map(|values| DenseKeys::new(values, matchable.as_ref(), shared, &spec.context));
        let dense =
            dense.map(|keys| index_dense(&keys?, rows as u64, shared)).transpose()?.flatten();
        let if_linked =
            |chains: Vec<u32>| chains.iter().any(|&next| next != NO_ROW).then_some(chains);
        let (index, chains) = match dense {
            Some(dense) => dense,
            None if keys.is_empty() => (
                Index::Everything,
                if_linked((1..=rows as u32).map(|row| (row + 1) % (rows as u32 + 1)).collect()),
            ),
            None => {
                let (slots, chains) = Slots::fill(spec, &keys, rows, &matchable, shared)?;
                (Index::Hashed { slots, exact: int_key.is_some() }, if_linked(chains))
            }
        };
        let chains_are_mixed = matches!(index, Index::Hashed { exact: false, .. })
            && chains.as_ref().is_some_and(|chains| any_mixed(&keys, chains));
        let mut build = BuildTable::new(spec, batch, chains);
        (build.chains_are_mixed, build.long_lived) = (chains_are_mixed, shared);
        Ok(Arc::new(Self { build: Arc::new(build), index, _reservations: reservations }))
    }

    /// The set of the keys, if the index has one.
    pub fn bitmap(&self) -> Option<&Arc<KeyBitmap>> {
        if let Index::Ranked { keys, .. } = &self.index { Some(keys) } else { None }
    }

    /// Joins `probe` with these rows. The build rows that the join preserves are not included.
    pub fn probe(self: &Arc<Self>, spec: &Arc<JoinSpec>, mut probe: Cursor) -> Cursor {
        let (table, spec, mut matcher) = (self.clone(), spec.clone(), Matcher::new(spec));
        cursor_from(move || {
            loop {
                if let Some(output) = matcher.next()? {
                    return Ok(Some(output));
                }
                let Some(batch) = probe.next().transpose()? else { return Ok(None) };
                spec.context.check_cancel()?;
                let candidates = table.candidates(&spec, &batch);
                matcher.begin(batch, &table.build, candidates);
            }
        })
    }

    /// For each probe row that has any, the first build row with its key.
    pub fn candidates(&self, spec: &JoinSpec, batch: &Batch) -> Pairs {
        let keys = batch.project(&spec.probe.keys).columns;
        let int_key = || narrowed(&keys[0]);
        let (mut pairs, matchable) = match &self.index {
            Index::Everything => (found(&vec![u32::from(self.build.rows > 0); batch.rows]), None),
            Index::Array { least, heads } => {
                let key = int_key();
                (found(&find_in_array(*least, heads, &key.ints())), key.nulls().cloned())
            }
            Index::Ranked { keys, ranks, heads } => {
                let key = int_key();
                (find_by_rank(keys, ranks, heads, &key.ints()), key.nulls().cloned())
            }
            Index::Hashed { slots, exact: true } => {
                let key = [int_key()];
                (found(&slots.find(&hash_rows(&key, batch.rows))), key[0].nulls().cloned())
            }
            Index::Hashed { slots, .. } => {
                (found(&slots.find(&hash_rows(&keys, batch.rows))), spec.matchable(&keys))
            }
        };
        keep_matchable(&mut pairs, matchable);
        if matches!(self.index, Index::Hashed { exact: false, .. }) && !self.build.chains_are_mixed
        {
            keep_equal_keys(spec, batch, &self.build, &mut pairs);
        }
        pairs
    }
}

/// Drops the pairs whose probe row cannot match.
pub fn keep_matchable(pairs: &mut Pairs, matchable: Option<NullBuffer>) {
    if let Some(matchable) = matchable {
        pairs.select(&set_positions(&gather_bits(matchable.inner(), &pairs.probe)));
    }
}

/// Joins up the batches column by column, so that each column's pieces are freed once it is whole.
fn concat(spec: &JoinSpec, batches: Vec<Batch>, in_parallel: bool) -> Result<Batch> {
    let rows = batches.iter().map(|batch| batch.rows).sum();
    let mut columns: Vec<_> =
        spec.build.types.iter().map(|data_type| (data_type, Vec::new())).collect();
    for batch in batches {
        columns.iter_mut().zip(batch.columns).for_each(|((_, pieces), piece)| pieces.push(piece));
    }
    let in_parallel = in_parallel && rows > INSERT_ROWS;
    let whole = |(data_type, pieces): (_, Vec<Column>)| {
        let copied = in_parallel.then(|| copy_integers(&pieces, rows, &spec.context)).flatten();
        copied.unwrap_or_else(|| Ok(Column::splice(data_type, pieces.iter())))
    };
    let columns = match in_parallel {
        true => map_in_parallel(&spec.context, columns, whole),
        false => columns.into_iter().map(whole).collect(),
    };
    Ok(Batch::new(columns?, rows))
}

/// Copies the pieces on all threads, if they are plain integers, as a join's few large columns mostly are.
fn copy_integers(pieces: &[Column], rows: usize, context: &Context) -> Option<Result<Column>> {
    pieces.iter().all(|piece| matches!(piece.data(), Data::Int(_)) && piece.nulls().is_none()).then(
        || {
            let mut all = vec![0; rows];
            let mut rest = &mut all[..];
            let tasks = pieces
                .iter()
                .filter_map(|piece| Some((rest.split_off_mut(..piece.len())?, piece.ints())));
            map_in_parallel(context, tasks.collect(), |(to, from)| {
                to.copy_from_slice(&from);
                Ok(())
            })?;
            Ok(all.into())
        },
    )
}

/// The key's values, if it is one integer column in which no NULL can match.
fn only_int_key<'a>(keys: &'a [Column], matchable: &Option<NullBuffer>) -> Option<&'a [i64]> {
    match keys {
        [key] if let Data::Int(values) = key.data() => {
            (key.nulls().is_none() || matchable.is_some()).then_some(values)
        }
        _ => None,
    }
}

/// The column as `Int`. A value too wide for that becomes NULL, since it matches no `Int` either.
fn narrowed(key: &Column) -> Column {
    let key = key.flatten();
    let Data::Wide(values) = key.data() else { return key };
    let fits = BooleanBuffer::collect_bool(values.len(), |row| i64::try_from(values[row]).is_ok());
    let narrow = Column::from(values.iter().map(|&value| value as i64).collect::<Vec<_>>());
    narrow.with_nulls(key.nulls().cloned()).with_more_nulls(Some(&fits.into()))
}

/// Indexes integer keys without hashing, if that takes no more memory than a hash table would.
fn index_dense(
    keys: &DenseKeys,
    rows: u64,
    shared: bool,
) -> Result<Option<(Index, Option<Vec<u32>>)>> {
    let span = keys.span();
    if span <= (2 * rows).max((64 * rows).min(1 << 16)) {
        let (heads, chains) = keys.chain(span as usize + 2, |offset| offset)?;
        return Ok(Some((Index::Array { least: keys.least, heads }, chains)));
    }
    if span > (160 * rows).max(if shared { 1 << 23 } else { 0 }) {
        return Ok(None);
    }
    let bitmap = keys.bitmap()?;
    let (ranks, distinct) = simd!(fill(bitmap.words.iter(), |distinct: &mut u32, word| {
        std::mem::replace(distinct, *distinct + word.count_ones())
    }));
    let (heads, chains) = keys.chain(distinct as usize, |offset| rank(&bitmap, &ranks, offset))?;
    Ok(Some((Index::Ranked { keys: Arc::new(bitmap), ranks, heads }, chains)))
}

/// The number of keys that are less than `offset` above the least.
#[inline(always)]
fn rank(keys: &KeyBitmap, ranks: &[u32], offset: usize) -> usize {
    (ranks[offset / 64] + (keys.words[offset / 64] & ((1 << (offset % 64)) - 1)).count_ones())
        as usize
}

fn find_in_array(least: i64, heads: &[u32], keys: &[i64]) -> Vec<u32> {
    keys.iter().map(|key| heads[(key.wrapping_sub(least) as usize).min(heads.len() - 1)]).collect()
}

fn find_by_rank(bitmap: &KeyBitmap, ranks: &[u32], heads: &[u32], keys: &[i64]) -> Pairs {
    let (mut probe, mut count) = (vec![0; keys.len()], 0);
    simd!(for (row, &key) in keys.iter().enumerate() {
        probe[count] = row as u32;
        count += usize::from(bitmap.contains(key));
    });
    probe.truncate(count);
    let mut build = vec![0; count];
    simd!(for (build_row, &row) in build.iter_mut().zip(&probe) {
        *build_row =
            heads[rank(bitmap, ranks, keys[row as usize].wrapping_sub(bitmap.least) as usize)] - 1;
    });
    Pairs { probe, build }
}

/// The pairs, given the head of each probe row's chain.
fn found(heads: &[u32]) -> Pairs {
    if heads.iter().fold(true, |all, &head| all & (head != NO_ROW)) {
        return Pairs {
            probe: (0..heads.len() as u32).collect(),
            build: heads.iter().map(|head| head - 1).collect(),
        };
    }
    let (mut probe, mut build, mut count) = (vec![0; heads.len()], vec![0; heads.len()], 0);
    for (row, &head) in heads.iter().enumerate() {
        (probe[count], build[count]) = (row as u32, head.wrapping_sub(1));
        count += usize::from(head != NO_ROW);
    }
    probe.truncate(count);
    build.truncate(count);
    Pairs { probe, build }
}

/// Whether some chain links two different keys.
fn any_mixed(keys: &[Column], chains: &[u32]) -> bool {
    chains.chunks(INSERT_ROWS).zip((0..).step_by(INSERT_ROWS)).any(|(chains, first)| {
        let links = found(chains);
        let rows: Vec<_> = links.probe.iter().map(|row| first + row).collect();
        let pick = |rows: &[u32]| keys.iter().map(|key| key.gather(rows)).collect::<Vec<_>>();
        equal_rows(&pick(&rows), &pick(&links.build), rows.len()).has_false()
    })
}

/// Reads build rows until they end, which it reports, or until a table of them would be too large.
pub fn hold(spec: &JoinSpec, build: &mut Cursor) -> Result<(Held, bool)> {
    let mut held = Held::new(&spec.context);
    for batch in build {
        spec.context.check_cancel()?;
        held.push(batch?);
        let bytes = table_bytes(&held);
        if !spec.context.may_work_on(&mut held.reservation, bytes) {
            return Ok((held, false));
        }
    }
    Ok((held, true))
}
