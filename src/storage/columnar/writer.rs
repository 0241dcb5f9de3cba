//! Writes one run. Any number of threads encode its chunks and write its row groups, in any order;
//! the order of the groups is given at the end.

use std::cmp::Ordering;

use parking_lot::Mutex;

use super::encoding::{
    ChunkEncoder, DictionaryCoded, DictionaryPlacement, least_and_greatest, write_flat,
};
use super::index::{ChunkRecord, ColumnRecord, IndexRecord, Place, extent_bytes};
use super::sketch::Sketch;
use super::summary::{Summary, are_disjoint};
use super::{GROUP_ROWS, Run};
use crate::base::cold_sort::ColdSort;
use crate::base::error::Result;
use crate::storage::ExtentWriter;
use crate::storage::record::{self, Stored};
use crate::types::{Column, ColumnData, DataType, Scalar, Texts, compare_floats};

/// A chunk or a dictionary of up to this size is kept in its column's record.
const MAX_INLINE_CHUNK: usize = 128;
/// A column's record of up to this size is kept in the run's index.
pub(super) const MAX_INLINE_RECORD: usize = 512;

/// A run with fewer rows stores no sketches, which would be as large as its values.
const MIN_ROWS_FOR_SKETCHES: u64 = 4096;

const MAX_BOUND_BYTES: usize = 48;

pub struct RunWriter {
    writer: ExtentWriter,
    columns: Vec<ColumnWriter>,
    /// The id of the bucket column, if there is exactly one. Its equal values are always in one
    /// bucket.
    sole_bucket_column: Option<u32>,
}

struct ColumnWriter {
    id: u32,
    data_type: DataType,
    sketch: Mutex<Sketch>,
    dictionaries: Mutex<Dictionaries>,
}

#[derive(Default)]
struct Dictionaries {
    written: Vec<(u32, Place)>,
    /// The values of the last one written.
    latest: Option<Texts>,
}

/// A chunk that is encoded. Until its group is written, its bytes are inline.
pub struct EncodedChunk {
    record: ChunkRecord,
    flat_bytes: u64,
    unique: bool,
    /// The bounds of each stretch, if it is the sole bucket column and has no NULL.
    stretch_bounds: Vec<Option<(Scalar, Scalar)>>,
}

/// Consecutive rows of one bucket: its number, and how many they are.
pub type Stretch = (u32, usize);

pub struct WrittenGroup {
    stretches: Vec<Stretch>,
    chunks: Vec<EncodedChunk>,
}

impl WrittenGroup {
    pub fn rows(&self) -> u64 {
        self.stretches.iter().map(|&(_, rows)| rows as u64).sum()
    }

    fn summary(&self, column: usize) -> Summary<'_> {
        self.chunks[column].record.summary(self.rows())
    }
}

impl RunWriter {
    /// `columns` are ids and types.
    pub fn new(
        writer: ExtentWriter,
        columns: impl Iterator<Item = (u32, DataType)>,
        bucket_columns: &[u32],
    ) -> Self {
        let column = |(id, data_type)| ColumnWriter {
            id,
            data_type,
            sketch: Mutex::default(),
            dictionaries: Mutex::default(),
        };
        let sole_bucket_column = if let [id] = bucket_columns { Some(*id) } else { None };
        Self { writer, columns: columns.map(column).collect(), sole_bucket_column }
    }

    /// Encodes the column at `position` of a group that has up to [`GROUP_ROWS`] rows.
    pub fn encode(
        &self,
        position: usize,
        column: &Column,
        stretches: &[Stretch],
    ) -> Result<EncodedChunk> {
        let target = &self.columns[position];
        let mut encoder = ChunkEncoder::new(column, &target.data_type);
        let bounds = bounds_of(encoder.occurring())
            .map(|(least, greatest)| (Stored(least), Stored(greatest)));
        let mut stretch_bounds = Vec::new();
        let unique = if self.sole_bucket_column == Some(target.id) && column.null_count() == 0 {
            // Equal values are in one bucket, so each stretch can be judged alone.
            let stretches = split(encoder.present(), stretches);
            let unique = stretches.iter().all(is_strictly_ordered);
            stretch_bounds.extend(stretches.iter().filter(|_| unique).map(bounds_of));
            unique
        } else {
            is_strictly_ordered(encoder.present())
        };
        if !target.data_type.is_nested() {
            let sketch = Sketch::of(encoder.present(), encoder.occurring());
            target.sketch.lock().merge(&sketch);
        }
        // A dictionary of strings is stored apart, so that later chunks can share it.
        let dictionary = match &mut encoder.dictionary_coded {
            Some(dictionary_coded) if target.data_type.is_text() => {
                Some(target.dictionaries.lock().share(dictionary_coded, &self.writer)?)
            }
            _ => None,
        };
        let mut bytes = Vec::new();
        let placement = match dictionary {
            Some(_) => DictionaryPlacement::Shared,
            None => DictionaryPlacement::InChunk,
        };
        encoder.write(&mut bytes, placement)?;
        let record = ChunkRecord {
            place: Place::Inline(bytes),
            dictionary,
            nulls: column.null_count() as u32,
            bounds,
        };
        Ok(EncodedChunk { record, flat_bytes: column.flat_bytes() as u64, unique, stretch_bounds })
    }

    /// Writes a chunk of each column, side by side.
    pub fn write_group(
        &self,
        mut chunks: Vec<EncodedChunk>,
        stretches: Vec<Stretch>,
    ) -> Result<WrittenGroup> {
        write_large(
            chunks.iter_mut().map(|chunk| &mut chunk.record.place),
            MAX_INLINE_CHUNK,
            &self.writer,
        )?;
        Ok(WrittenGroup { stretches, chunks })
    }

    /// Writes the index. The groups are in the run's order, and no more may be written.
    pub fn finish(&self, groups: &[WrittenGroup]) -> Result<Run> {
        let rows: u64 = groups.iter().map(WrittenGroup::rows).sum();
        // A bucket's rows may span several groups, so join its stretches.
        let mut buckets: Vec<(u32, u64)> = Vec::new();
        for &(bucket, rows) in groups.iter().flat_map(|group| &group.stretches) {
            match buckets.last_mut() {
                Some((last, total)) if *last == bucket => *total += rows as u64,
                _ => buckets.push((bucket, rows as u64)),
            }
        }
        let mut columns = Vec::new();
        for (position, column) in self.columns.iter().enumerate() {
            let chunks = groups.iter().map(|group| &group.chunks[position]);
            let record = ColumnRecord {
                chunks: chunks.clone().map(|chunk| chunk.record.clone()).collect(),
                dictionaries: std::mem::take(&mut column.dictionaries.lock().written),
                unique: chunks.clone().all(|chunk| chunk.unique)
                    && Self::groups_share_no_value(groups, position),
                flat_bytes: chunks.map(|chunk| chunk.flat_bytes).sum(),
                sketch: (rows >= MIN_ROWS_FOR_SKETCHES)
                    .then(|| std::mem::take(&mut *column.sketch.lock())),
            };
            columns.push((column.id, column.data_type.clone(), record));
        }
        columns.cold_sort_by_key(|&(id, ..)| id);
        let group_rows = groups.iter().map(|group| group.rows() as u32).collect();
        write_index(group_rows, buckets, columns, &self.writer)
    }

    /// Whether the bounds of the column at `position` prove that no value is in two groups.
    fn groups_share_no_value(groups: &[WrittenGroup], position: usize) -> bool {
        if groups.iter().any(|group| group.chunks[position].stretch_bounds.is_empty()) {
            return are_disjoint(groups.iter().map(|group| group.summary(position)));
        }
        // A value of the sole bucket column can repeat only within its bucket.
        let mut stretches = Vec::new();
        for group in groups {
            let bounds = &group.chunks[position].stretch_bounds;
            for (&(bucket, rows), bounds) in group.stretches.iter().zip(bounds) {
                let bounds = bounds.as_ref().map(|(least, greatest)| (least, greatest));
                stretches.push((bucket, Summary { rows: rows as u64, nulls: 0, bounds }));
            }
        }
        let mut buckets = stretches.chunk_by(|a, b| a.0 == b.0);
        buckets.all(|bucket| are_disjoint(bucket.iter().map(|(_, summary)| *summary)))
    }
}

/// Writes the records of a run whose chunks are written. It has no deleted rows.
pub(super) fn write_index(
    group_rows: Vec<u32>,
    buckets: Vec<(u32, u64)>,
    columns: Vec<(u32, DataType, ColumnRecord)>,
    writer: &ExtentWriter,
) -> Result<Run> {
    let mut index = IndexRecord { group_rows, buckets, columns: Vec::new() };
    let mut bytes = 0;
    for (id, data_type, column) in columns {
        bytes += extent_bytes(column.places());
        let place = Place::Inline(record::encode(&column)?);
        index.columns.push((id, Stored(data_type), place));
    }
    write_large(index.columns.iter_mut().map(|(.., place)| place), MAX_INLINE_RECORD, writer)?;
    let extent = writer.write(&[&record::encode(&index)?])?[0];
    bytes += extent_bytes(index.columns.iter().map(|(.., place)| place)) + u64::from(extent.len);
    let rows = index.group_rows.iter().map(|&rows| u64::from(rows)).sum();
    Ok(Run { rows, deleted_rows: 0, bytes, index: extent, deletes: None })
}

/// Moves to extents of their own those inline bytes that are more than `limit`.
pub(super) fn write_large<'a>(
    places: impl Iterator<Item = &'a mut Place>,
    limit: usize,
    writer: &ExtentWriter,
) -> Result<()> {
    fn inline(place: &Place) -> &[u8] {
        if let Place::Inline(bytes) = place { bytes } else { &[] }
    }
    let large: Vec<_> = places.filter(|place| inline(place).len() > limit).collect();
    if !large.is_empty() {
        let extents = writer.write(&large.iter().map(|place| inline(place)).collect::<Vec<_>>())?;
        for (place, extent) in large.into_iter().zip(extents) {
            *place = Place::Extent(extent);
        }
    }
    Ok(())
}

impl Dictionaries {
    /// Returns the number of a dictionary that has the chunk's values, and turns the codes into
    /// that one's. A dictionary grows while the chunks mostly agree with it, so it soon has every
    /// value of a small domain.
    fn share(
        &mut self,
        dictionary_coded: &mut DictionaryCoded,
        writer: &ExtentWriter,
    ) -> Result<u32> {
        const SMALL: usize = 64;
        let own = dictionary_coded.values.texts();
        let latest = self.latest.clone().unwrap_or_else(|| own.slice(0, 0));
        let (union, places) = union_of(&latest, &own);
        let added = union.len() - latest.len();
        let fits = union.len() <= SMALL.max(4 * own.len()).min(GROUP_ROWS);
        let mostly_agrees = union.len() <= SMALL || added <= own.len() / 2;
        // What is written never changes, so a dictionary grows by being written again, larger.
        let values = if fits && mostly_agrees {
            for code in &mut dictionary_coded.codes {
                *code = places[*code as usize];
            }
            if added == 0 {
                return Ok(self.written.len() as u32 - 1);
            }
            Texts::from_iter(union)
        } else {
            Texts::from_iter(own.iter())
        };
        let mut bytes = Vec::new();
        write_flat(&mut bytes, &values.clone().into(), &DataType::Binary)?;
        let mut place = Place::Inline(bytes);
        write_large([&mut place].into_iter(), MAX_INLINE_CHUNK, writer)?;
        self.written.push((values.len() as u32, place));
        self.latest = Some(values);
        Ok(self.written.len() as u32 - 1)
    }
}

/// Merges two ascending sets, and gives the place in the result of each string of the second.
fn union_of<'a>(known: &'a Texts, more: &'a Texts) -> (Vec<&'a [u8]>, Vec<u32>) {
    let mut known = known.iter().peekable();
    let mut union = Vec::new();
    let mut places = Vec::new();
    for text in more.iter() {
        union.extend(std::iter::from_fn(|| known.next_if(|&known| known < text)));
        known.next_if_eq(&text);
        places.push(union.len() as u32);
        union.push(text);
    }
    union.extend(known);
    (union, places)
}

/// Bounds on a flat column that has no NULLs.
pub(super) fn bounds_of(column: &Column) -> Option<(Scalar, Scalar)> {
    match column.data() {
        _ if column.len() == 0 => None,
        ColumnData::Bool(values) => {
            let trues = values.count_set_bits();
            let least = trues == values.len();
            let greatest = trues > 0;
            Some((least.into(), greatest.into()))
        }
        ColumnData::Int(values) => {
            least_and_greatest(values).map(|(least, greatest)| (least.into(), greatest.into()))
        }
        ColumnData::Wide(values) => {
            Some((Scalar::Int(*values.iter().min()?), Scalar::Int(*values.iter().max()?)))
        }
        ColumnData::Float(values) => {
            let values = values.iter().copied();
            let order = |a: &f64, b: &f64| compare_floats(*a, *b);
            Some((values.clone().min_by(order)?.into(), values.max_by(order)?.into()))
        }
        ColumnData::Text(texts) => {
            // Most strings are ruled out by the first four bytes, which their views hold.
            let prefixes = texts.views().iter().map(|view| ((view.0 >> 32) as u32).swap_bytes());
            let with_prefix = |wanted: u32| {
                prefixes.clone().enumerate().filter(move |&(_, prefix)| prefix == wanted)
            };
            let least =
                with_prefix(prefixes.clone().min()?).map(|(row, _)| texts.get(row)).min()?;
            let greatest =
                with_prefix(prefixes.clone().max()?).map(|(row, _)| texts.get(row)).max()?;
            Some((
                Scalar::text(&least[..least.len().min(MAX_BOUND_BYTES)]),
                short_upper_bound(greatest)?,
            ))
        }
        _ => None,
    }
}

/// A string of at most [`MAX_BOUND_BYTES`] that is not below `text`: a long one is cut, and its
/// last byte raised by one. There is none if all those bytes are 255.
fn short_upper_bound(text: &[u8]) -> Option<Scalar> {
    if text.len() <= MAX_BOUND_BYTES {
        return Some(Scalar::text(text));
    }
    let last = text[..MAX_BOUND_BYTES].iter().rposition(|&byte| byte < u8::MAX)?;
    Some(Scalar::text([&text[..last], &[text[last] + 1]].concat()))
}

fn split(column: &Column, stretches: &[Stretch]) -> Vec<Column> {
    let mut start = 0;
    let next = |&(_, rows): &Stretch| {
        start += rows;
        column.slice(start - rows, rows)
    };
    stretches.iter().map(next).collect()
}

/// Whether the values of a flat column all rise or all fall, which is the cheap proof that none
/// repeats.
fn is_strictly_ordered(column: &Column) -> bool {
    [Ordering::Less, Ordering::Greater].into_iter().any(|order| match column.data() {
        ColumnData::Int(values) => values.is_sorted_by(|a, b| a.cmp(b) == order),
        ColumnData::Text(texts) => texts.iter().is_sorted_by(|a, b| a.cmp(b) == order),
        _ => false,
    })
}
