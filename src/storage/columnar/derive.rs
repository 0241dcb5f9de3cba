//! Makes one run from another without decoding its values: moved, or with fewer columns or row
//! groups.
//!
//! The new run shares with the old one every extent that did not have to change, so it needs little
//! free space.

use std::collections::BTreeMap;

use super::index::{ColumnRecord, IndexRecord, Place, RunIndex, extent_bytes};
use super::writer::{MAX_INLINE_RECORD, write_index, write_large};
use super::{Deletes, RowBitmaps, Run};
use crate::base::error::Result;
use crate::storage::{Extent, ExtentReader, ExtentWriter, record};
use crate::types::DataType;

impl Run {
    /// Copies all of the run into new space, which may be in another file.
    pub fn copy(&self, reader: &ExtentReader, writer: &ExtentWriter) -> Result<Run> {
        self.relocate(|_| true, reader, writer)
    }

    /// Copies the extents that `must_move` chooses into new space, and writes anew the records that
    /// refer to them.
    pub fn relocate(
        &self,
        must_move: impl Fn(Extent) -> bool,
        reader: &ExtentReader,
        writer: &ExtentWriter,
    ) -> Result<Run> {
        let index = RunIndex::of(self, reader)?;
        let mut new_index = index.record.clone();
        let mut value_bytes = 0;
        for (position, (.., record_place)) in new_index.columns.iter_mut().enumerate() {
            let old = index.column_at(position, reader)?;
            value_bytes += extent_bytes(old.record.places());
            // The record is written anew if it moves itself, or if anything that it refers to does.
            let is_affected = old
                .record
                .places()
                .chain([&*record_place])
                .filter_map(Place::extent)
                .any(&must_move);
            if is_affected {
                let mut column = old.record.clone();
                move_values(&mut column, &must_move, reader, writer)?;
                *record_place = Place::Inline(record::encode(&column)?);
            }
        }
        write_large(
            new_index.columns.iter_mut().map(|(.., place)| place),
            MAX_INLINE_RECORD,
            writer,
        )?;
        let deletes = match self.deletes {
            Some(extent) if must_move(extent) => Some(copy_extent(extent, reader, writer)?),
            unmoved => unmoved,
        };
        Run { deletes, ..self.clone() }.with_index(&new_index, value_bytes, writer)
    }

    /// The id and the type of each column that the run stores. Its table may have dropped some
    /// since.
    pub fn columns(&self, reader: &ExtentReader) -> Result<Vec<(u32, DataType)>> {
        let index = RunIndex::of(self, reader)?;
        let columns = index.record.columns.iter();
        Ok(columns.map(|(id, data_type, _)| (*id, data_type.0.clone())).collect())
    }

    pub fn column_ids(&self, reader: &ExtentReader) -> Result<Vec<u32>> {
        Ok(self.columns(reader)?.into_iter().map(|(id, _)| id).collect())
    }

    /// The run without the columns that have these ids.
    pub fn without_columns(
        &self,
        ids: &[u32],
        reader: &ExtentReader,
        writer: &ExtentWriter,
    ) -> Result<Run> {
        let index = RunIndex::of(self, reader)?;
        let mut new_index = index.record.clone();
        new_index.columns.retain(|(id, ..)| !ids.contains(id));
        let mut value_bytes = 0;
        for (id, ..) in &new_index.columns {
            value_bytes +=
                index.column(*id, reader)?.map_or(0, |column| extent_bytes(column.record.places()));
        }
        self.clone().with_index(&new_index, value_bytes, writer)
    }

    /// The run with a new index, whose chunks and dictionaries take `value_bytes`.
    fn with_index(
        self,
        index: &IndexRecord,
        value_bytes: u64,
        writer: &ExtentWriter,
    ) -> Result<Run> {
        let extent = writer.write(&[&record::encode(index)?])?[0];
        let record_bytes = extent_bytes(index.columns.iter().map(|(.., place)| place));
        let delete_bytes = self.deletes.map_or(0, |deletes| u64::from(deletes.len));
        Ok(Run {
            index: extent,
            bytes: value_bytes + record_bytes + delete_bytes + u64::from(extent.len),
            ..self
        })
    }
}

/// Some of a run's row groups, with the columns that are wanted of them.
///
/// Their dictionaries and sketches may still tell of the other groups' values.
pub struct Excerpt {
    group_rows: Vec<u32>,
    buckets: Vec<(u32, u64)>,
    columns: Vec<(u32, DataType, ColumnRecord)>,
    deleted: RowBitmaps,
}

impl Excerpt {
    /// Takes the row groups `groups`, which ascend, and the columns with these ids.
    pub fn new(
        run: &Run,
        groups: &[usize],
        column_ids: &[u32],
        reader: &ExtentReader,
    ) -> Result<Self> {
        let index = RunIndex::of(run, reader)?;
        let group_rows: Vec<_> =
            groups.iter().map(|&group| index.record.group_rows[group]).collect();

        let buckets = bucket_rows_in(&index, groups);

        let mut columns = Vec::new();
        for (position, (id, data_type, _)) in index.record.columns.iter().enumerate() {
            if column_ids.contains(id) {
                let record = select_chunks(&index.column_at(position, reader)?.record, groups);
                columns.push((*id, data_type.0.clone(), record));
            }
        }

        // The groups are numbered anew from 0, and their deleted rows go with them.
        let mut deleted = RowBitmaps::new();
        if let Some(deletes) = Deletes::of(run, reader)? {
            for (number, &group) in groups.iter().enumerate() {
                if let Some(rows) = deletes.in_group(group, group_rows[number] as usize)? {
                    deleted.insert(number, rows);
                }
            }
        }
        Ok(Self { group_rows, buckets, columns, deleted })
    }

    /// Copies the values into new space, which may be in another file.
    pub fn copy_values(&mut self, reader: &ExtentReader, writer: &ExtentWriter) -> Result<()> {
        for (.., column) in &mut self.columns {
            move_values(column, &|_| true, reader, writer)?;
        }
        Ok(())
    }

    /// Writes the excerpt's index, and returns it as a run unless it has no live rows.
    pub fn write(self, writer: &ExtentWriter) -> Result<Option<Run>> {
        if self.group_rows.is_empty() {
            return Ok(None);
        }
        let run = write_index(self.group_rows, self.buckets, self.columns, writer)?;
        if self.deleted.is_empty() {
            return Ok(Some(run));
        }
        run.without(self.deleted, &writer.store().reader()?.including(writer), writer)
    }
}

/// Each bucket that has rows in `groups`, and how many.
fn bucket_rows_in(index: &RunIndex, groups: &[usize]) -> Vec<(u32, u64)> {
    let bucket_ranges: Vec<_> = index.buckets().collect();
    let mut buckets = BTreeMap::new();
    for rows in groups.iter().map(|&group| index.group_rows(group)) {
        let first = bucket_ranges.partition_point(|(_, range)| range.end <= rows.start);
        for (bucket, range) in
            bucket_ranges[first..].iter().take_while(|(_, range)| range.start < rows.end)
        {
            *buckets.entry(*bucket).or_default() +=
                range.end.min(rows.end) - range.start.max(rows.start);
        }
    }
    buckets.into_iter().collect()
}

/// The column's record with only the chunks of `groups`, and the dictionaries that those use.
fn select_chunks(column: &ColumnRecord, groups: &[usize]) -> ColumnRecord {
    let mut chunks: Vec<_> = groups.iter().map(|&group| column.chunks[group].clone()).collect();
    let mut dictionaries = Vec::new();
    // The dictionaries are numbered anew, in the order of their first use.
    let mut new_numbers = BTreeMap::new();
    for number in chunks.iter_mut().filter_map(|chunk| chunk.dictionary.as_mut()) {
        *number = *new_numbers.entry(*number).or_insert_with(|| {
            dictionaries.push(column.dictionaries[*number as usize].clone());
            dictionaries.len() as u32 - 1
        });
    }
    let flat_bytes = column.flat_bytes / column.chunks.len().max(1) as u64 * groups.len() as u64;
    ColumnRecord {
        chunks,
        dictionaries,
        unique: column.unique,
        flat_bytes,
        sketch: column.sketch.clone(),
    }
}

/// Copies the chosen chunks and dictionaries of a column, and makes its record refer to the copies.
fn move_values(
    column: &mut ColumnRecord,
    must_move: &impl Fn(Extent) -> bool,
    reader: &ExtentReader,
    writer: &ExtentWriter,
) -> Result<()> {
    let dictionaries = column.dictionaries.iter_mut().map(|(_, place)| place);
    let chunks = column.chunks.iter_mut().map(|chunk| &mut chunk.place);
    for place in dictionaries.chain(chunks) {
        if let Place::Extent(extent) = place
            && must_move(*extent)
        {
            *extent = copy_extent(*extent, reader, writer)?;
        }
    }
    Ok(())
}

fn copy_extent(extent: Extent, reader: &ExtentReader, writer: &ExtentWriter) -> Result<Extent> {
    Ok(writer.write(&[&reader.read(extent)?])?[0])
}
