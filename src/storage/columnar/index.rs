//! The index of a run: its row groups, where its buckets start, and for each column where its
//! chunks are.
//!
//! Each column's part is decoded on first use, so a query pays only for the columns it reads. What
//! is decoded here is cached across statements, and therefore owns its bytes.
//!
//! Invariants, checked on reading:
//! - Every row group has from 1 to [`GROUP_ROWS`] rows, and every column has one chunk per group.
//! - Buckets ascend, none is empty, and together they cover the rows. A run without buckets has
//!   only bucket 0.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_buffer::Buffer;
use bincode::{Decode, Encode};

use super::encoding::ColumnChunk;
use super::rows::SelectedRows;
use super::sketch::Sketch;
use super::summary::{Summary, bounds_of_all};
use super::{GROUP_ROWS, Run};
use crate::base::error::{Result, bail};
use crate::storage::record::{self, Stored};
use crate::storage::{Extent, ExtentReader};
use crate::types::{Column, DataType, Scalar};

/// Where some bytes are. Small ones stay within the record that names them, so a tiny run is a
/// single extent.
#[derive(Clone, Debug, Encode, Decode)]
pub enum Place {
    Inline(Vec<u8>),
    Extent(Extent),
}

#[derive(Clone, Encode, Decode)]
pub struct IndexRecord {
    pub group_rows: Vec<u32>,
    /// Each bucket's number and rows.
    pub buckets: Vec<(u32, u64)>,
    /// Each column's id, its type, and its [`ColumnRecord`]. Ascending by id.
    pub columns: Vec<(u32, Stored<DataType>, Place)>,
}

#[derive(Clone, Encode, Decode)]
pub struct ColumnRecord {
    pub chunks: Vec<ChunkRecord>,
    /// Each shared dictionary's number of values, and a chunk that holds them.
    pub dictionaries: Vec<(u32, Place)>,
    /// If true, no value but NULL occurs twice.
    pub unique: bool,
    /// The size of the values in memory.
    pub flat_bytes: u64,
    /// Absent from a run so small that its values are as quick to read.
    pub sketch: Option<Sketch>,
}

#[derive(Clone, Encode, Decode)]
pub struct ChunkRecord {
    pub place: Place,
    pub dictionary: Option<u32>,
    pub nulls: u32,
    /// No value is outside these. A long string's are shortened.
    pub bounds: Option<(Stored<Scalar>, Stored<Scalar>)>,
}

impl ColumnRecord {
    /// Where the column's chunks and dictionaries are.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.chunks
            .iter()
            .map(|chunk| &chunk.place)
            .chain(self.dictionaries.iter().map(|(_, place)| place))
    }
}

impl ChunkRecord {
    /// The summary of the chunk, given that it has `rows` rows.
    pub fn summary(&self, rows: u64) -> Summary<'_> {
        let bounds = self.bounds.as_ref().map(|(least, greatest)| (&least.0, &greatest.0));
        Summary { rows, nulls: self.nulls.into(), bounds }
    }
}

/// The bytes of those places that are extents of their own.
pub fn extent_bytes<'a>(places: impl Iterator<Item = &'a Place>) -> u64 {
    places.filter_map(Place::extent).map(|extent| u64::from(extent.len)).sum()
}

impl Place {
    pub fn extent(&self) -> Option<Extent> {
        if let Self::Extent(extent) = self { Some(*extent) } else { None }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Inline(bytes) => bytes.len() as u64,
            Self::Extent(extent) => extent.len.into(),
        }
    }

    pub fn read(&self, reader: &ExtentReader) -> Result<Buffer> {
        match self {
            Self::Inline(bytes) => Ok(Buffer::from_vec(bytes.clone())),
            Self::Extent(extent) => reader.read(*extent),
        }
    }

    /// What `decode` makes of the bytes, remembered in `slot` if they are inline and in the
    /// reader's cache if not.
    fn decoded<T: Send + Sync + 'static>(
        &self,
        slot: &OnceLock<Arc<T>>,
        reader: &ExtentReader,
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Arc<T>> {
        match (self, slot.get()) {
            (Self::Extent(extent), _) => reader.cached(*extent, |bytes| decode(&bytes)),
            (_, Some(decoded)) => Ok(decoded.clone()),
            (Self::Inline(bytes), None) => {
                decode(bytes).map(|decoded| slot.get_or_init(|| Arc::new(decoded)).clone())
            }
        }
    }
}

/// A run's index, decoded and verified.
pub struct RunIndex {
    pub(super) record: IndexRecord,
    /// Each group's first row, then the number of rows.
    group_starts: Arc<[u64]>,
    /// The same for each bucket that has rows.
    bucket_starts: Vec<u64>,
    /// The decoded columns whose records are inline. The others are in the reader's cache.
    columns: Vec<OnceLock<Arc<RunColumn>>>,
}

impl RunIndex {
    pub fn of(run: &Run, reader: &ExtentReader) -> Result<Arc<Self>> {
        let index = reader.cached(run.index, |bytes| Self::new(record::decode(&bytes)?))?;
        if index.group_starts.last() != Some(&run.rows) || run.deleted_rows > run.rows {
            bail!(Corrupt, "a run's index does not have the rows that its partition expects");
        }
        Ok(index)
    }

    fn new(record: IndexRecord) -> Result<Self> {
        let group_starts = starts(record.group_rows.iter().map(|&rows| rows.into()));
        let bucket_starts = starts(record.buckets.iter().map(|&(_, rows)| rows));
        let valid =
            record.group_rows.iter().all(|&rows| (1..=GROUP_ROWS).contains(&(rows as usize)))
                && record.buckets.is_sorted_by(|a, b| a.0 < b.0)
                && record.columns.is_sorted_by(|(a, ..), (b, ..)| a < b)
                && bucket_starts.is_sorted_by(|a, b| a < b)
                && bucket_starts.last() == group_starts.last();
        if !valid {
            bail!(Corrupt, "a run's index is inconsistent");
        }
        let columns = record.columns.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { record, group_starts: group_starts.into(), bucket_starts, columns })
    }

    pub fn groups(&self) -> usize {
        self.record.group_rows.len()
    }

    /// The group's rows, counted from the start of the run.
    pub fn group_rows(&self, group: usize) -> Range<u64> {
        self.group_starts[group]..self.group_starts[group + 1]
    }

    pub fn group_of(&self, row: u64) -> usize {
        self.group_starts.partition_point(|&start| start <= row) - 1
    }

    /// The buckets that have rows, and those rows.
    pub fn buckets(&self) -> impl Iterator<Item = (u32, Range<u64>)> {
        self.record
            .buckets
            .iter()
            .zip(self.bucket_starts.windows(2))
            .map(|(&(bucket, _), ends)| (bucket, ends[0]..ends[1]))
    }

    /// The rows of one bucket, which may have none.
    pub fn rows_of_bucket(&self, bucket: u32) -> Range<u64> {
        match self.record.buckets.binary_search_by_key(&bucket, |&(number, _)| number) {
            Ok(place) => self.bucket_starts[place]..self.bucket_starts[place + 1],
            Err(_) => 0..0,
        }
    }

    /// `None` if the column was added to the table after the run was written.
    pub fn column(&self, id: u32, reader: &ExtentReader) -> Result<Option<Arc<RunColumn>>> {
        let Ok(position) = self.record.columns.binary_search_by_key(&id, |&(id, ..)| id) else {
            return Ok(None);
        };
        self.column_at(position, reader).map(Some)
    }

    pub(super) fn column_at(
        &self,
        position: usize,
        reader: &ExtentReader,
    ) -> Result<Arc<RunColumn>> {
        let (_, Stored(data_type), place) = &self.record.columns[position];
        let decode =
            |bytes: &[u8]| RunColumn::new(record::decode(bytes)?, data_type, &self.group_starts);
        let column = place.decoded(&self.columns[position], reader, decode)?;
        // The cache goes by extent, so in a damaged file it may hold what another column made of
        // it.
        if column.data_type != *data_type || column.group_starts != self.group_starts {
            bail!(Corrupt, "two columns of a run have one index");
        }
        Ok(column)
    }
}

/// The running totals, from 0.
fn starts(counts: impl Iterator<Item = u64>) -> Vec<u64> {
    let totals = counts.scan(0u64, |total, count| {
        *total = total.saturating_add(count);
        Some(*total)
    });
    [0].into_iter().chain(totals).collect()
}

/// One column of one run.
pub struct RunColumn {
    /// The type that the column had when the run was written.
    pub data_type: DataType,
    pub(super) record: ColumnRecord,
    /// Stands in for the record's sketch, where that is absent.
    pub(super) computed_sketch: OnceLock<Sketch>,
    group_starts: Arc<[u64]>,
    dictionaries: Vec<OnceLock<Arc<Column>>>,
    nulls: u64,
    bounds: Option<(Scalar, Scalar)>,
    /// Whether each group has bounds, and none reaches past the start of the next one's.
    groups_ascend: bool,
}

impl RunColumn {
    fn new(record: ColumnRecord, data_type: &DataType, group_starts: &Arc<[u64]>) -> Result<Self> {
        let are_valid_bounds =
            |(Stored(least), Stored(greatest)): &(Stored<Scalar>, Stored<Scalar>)| {
                least.suits(data_type) && greatest.suits(data_type) && least <= greatest
            };
        let is_valid_chunk = |(chunk, ends): (&ChunkRecord, &[u64])| {
            let rows = ends[1] - ends[0];
            u64::from(chunk.nulls) <= rows
                && chunk
                    .dictionary
                    .is_none_or(|number| (number as usize) < record.dictionaries.len())
                && chunk.bounds.iter().all(are_valid_bounds)
        };
        let is_valid_dictionary =
            |&(count, _): &(u32, Place)| count as usize <= GROUP_ROWS && data_type.is_text();
        let valid = record.chunks.len() + 1 == group_starts.len()
            && record.chunks.iter().zip(group_starts.windows(2)).all(is_valid_chunk)
            && record.dictionaries.iter().all(is_valid_dictionary)
            && record.sketch.iter().all(|sketch| sketch.is_valid(|value| value.suits(data_type)));
        if !valid {
            bail!(Corrupt, "the index of a run's column is inconsistent");
        }
        type Bounds = (Stored<Scalar>, Stored<Scalar>);
        let ends_before = |earlier: &&Bounds, later: &&Bounds| earlier.1.0 <= later.0.0;
        let mut column = Self {
            data_type: data_type.clone(),
            computed_sketch: OnceLock::new(),
            group_starts: group_starts.clone(),
            dictionaries: record.dictionaries.iter().map(|_| OnceLock::new()).collect(),
            nulls: record.chunks.iter().map(|chunk| u64::from(chunk.nulls)).sum(),
            bounds: None,
            groups_ascend: record.chunks.iter().all(|chunk| chunk.bounds.is_some())
                && record.chunks.iter().flat_map(|chunk| &chunk.bounds).is_sorted_by(ends_before),
            record,
        };
        column.bounds =
            bounds_of_all((0..column.record.chunks.len()).map(|group| column.summary(group)));
        Ok(column)
    }

    pub fn summary(&self, group: usize) -> Summary<'_> {
        let chunk = &self.record.chunks[group];
        chunk.summary(self.group_starts[group + 1] - self.group_starts[group])
    }

    pub fn summary_of_run(&self) -> Summary<'_> {
        let bounds = self.bounds.as_ref().map(|(least, greatest)| (least, greatest));
        Summary { rows: self.group_starts[self.record.chunks.len()], nulls: self.nulls, bounds }
    }

    /// If true, no value but NULL occurs twice.
    pub fn is_unique(&self) -> bool {
        self.record.unique
    }

    /// Whether the values ascend from each row group to the next.
    pub fn groups_ascend(&self) -> bool {
        self.groups_ascend
    }

    /// Whether the group's bounds allow the value, which is not NULL.
    pub fn may_have(&self, group: usize, value: &Scalar) -> bool {
        let Summary { rows, nulls, bounds } = self.summary(group);
        nulls < rows && bounds.is_none_or(|(least, greatest)| (least..=greatest).contains(&value))
    }

    /// Leaves out groups that cannot have the value, if a binary search can find them.
    pub fn narrow_groups(&self, groups: Range<usize>, value: &Scalar) -> Range<usize> {
        if !self.groups_ascend {
            return groups;
        }
        let chunks = &self.record.chunks[groups.clone()];
        let below = chunks.partition_point(|it| it.bounds.iter().all(|(_, end)| end.0 < *value));
        let within =
            chunks.partition_point(|it| it.bounds.iter().all(|(start, _)| start.0 <= *value));
        groups.start + below..groups.start + within
    }

    /// The mean size of a value in memory.
    pub fn mean_bytes(&self) -> usize {
        (self.record.flat_bytes / self.summary_of_run().rows.max(1)).min(u32::MAX.into()) as usize
    }

    /// Opens the chunk of one row group, which reads its headers but decodes no rows.
    pub fn chunk(&self, group: usize, reader: &ExtentReader) -> Result<ColumnChunk> {
        let chunk = &self.record.chunks[group];
        let dictionary =
            chunk.dictionary.map(|number| self.dictionary(number as usize, reader)).transpose()?;
        ColumnChunk::open(
            chunk.place.read(reader)?,
            self.summary(group).rows as usize,
            &self.data_type,
            dictionary,
        )
    }

    /// All the rows of one group.
    pub fn decode(&self, group: usize, reader: &ExtentReader) -> Result<Column> {
        self.chunk(group, reader)?.decode(SelectedRows::span(0, self.summary(group).rows as usize))
    }

    pub(super) fn dictionary(&self, number: usize, reader: &ExtentReader) -> Result<Arc<Column>> {
        let (count, place) = &self.record.dictionaries[number];
        place.decoded(&self.dictionaries[number], reader, |bytes| {
            ColumnChunk::dictionary(Buffer::from_vec(bytes.to_vec()), *count as usize)
        })
    }
}

impl Run {
    /// Every extent that the run owns, to free or to check.
    pub fn extents(&self, reader: &ExtentReader) -> Result<Vec<Extent>> {
        let index = RunIndex::of(self, reader)?;
        let mut extents: Vec<_> = [self.index].into_iter().chain(self.deletes).collect();
        for (position, (.., place)) in index.record.columns.iter().enumerate() {
            let column = index.column_at(position, reader)?;
            extents.extend(column.record.places().chain([place]).filter_map(Place::extent));
        }
        Ok(extents)
    }

    /// The buckets that have rows, and how many, deleted ones included.
    pub fn bucket_rows(&self, reader: &ExtentReader) -> Result<Vec<(u32, u64)>> {
        Ok(RunIndex::of(self, reader)?.record.buckets.clone())
    }

    /// The bytes that a column's values take, and the names of the steps that turn its first chunk
    /// into `data_type`.
    pub fn column_storage(
        &self,
        reader: &ExtentReader,
        column: u32,
        data_type: &DataType,
    ) -> Result<(u64, Vec<&'static str>)> {
        let index = RunIndex::of(self, reader)?;
        let Some(column) = index.column(column, reader)?.filter(|_| index.groups() > 0) else {
            return Ok((0, Vec::new()));
        };
        let mut encodings = column.chunk(0, reader)?.encodings();
        if !column.data_type.widens_in_storage_to(data_type) {
            encodings.push("cast");
        }
        Ok((column.record.places().map(Place::bytes).sum(), encodings))
    }
}
