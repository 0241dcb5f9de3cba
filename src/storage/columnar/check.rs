//! Verifies a run, for `skep check`: that all of it decodes, and that what its index claims is
//! true.

use std::collections::BTreeSet;

use super::Run;
use super::deletes::{Deletes, count_rows};
use super::encoding::ChunkEncoder;
use super::index::{RunColumn, RunIndex};
use super::rows::SelectedRows;
use super::summary::Summary;
use crate::base::error::{Result, bail};
use crate::storage::ExtentReader;
use crate::types::hash::hash_column;
use crate::types::{Column, ColumnData, DataType};

impl Run {
    /// Decodes everything, and verifies the counts, the bounds, uniqueness and that each value is
    /// one of its type.
    pub fn check(&self, reader: &ExtentReader) -> Result<()> {
        let index = RunIndex::of(self, reader)?;
        for (position, (id, ..)) in index.record.columns.iter().enumerate() {
            let checked =
                index.column_at(position, reader).and_then(|column| check_column(&column, reader));
            checked.map_err(|error| error.context(format_args!("the column with id {id}")))?;
        }
        let mut deleted_rows = 0;
        if let Some(deletes) = Deletes::of(self, reader)? {
            for (group, &rows) in index.record.group_rows.iter().enumerate() {
                deleted_rows +=
                    deletes.in_group(group, rows as usize)?.map_or(0, |words| count_rows(&words));
            }
        }
        if deleted_rows != self.deleted_rows {
            bail!(
                Corrupt,
                "a run's delete vector has {deleted_rows} rows, not {}",
                self.deleted_rows
            );
        }
        let bytes: u64 = self.extents(reader)?.iter().map(|extent| u64::from(extent.len)).sum();
        if bytes != self.bytes {
            bail!(Corrupt, "a run has {bytes} bytes, not {}", self.bytes);
        }
        Ok(())
    }

    /// The row groups in which all of these columns can be read. It fails if the rows themselves
    /// cannot be told apart: if the index, a column's record or the delete vector is damaged.
    pub fn intact_groups(&self, column_ids: &[u32], reader: &ExtentReader) -> Result<Vec<usize>> {
        let index = RunIndex::of(self, reader)?;
        if Deletes::of(self, reader)?.is_none() && self.deleted_rows > 0 {
            bail!(Corrupt, "a run has lost its delete vector");
        }
        let mut groups: Vec<_> = (0..index.groups()).collect();
        for &id in column_ids {
            if let Some(column) = index.column(id, reader)? {
                groups.retain(|&group| column.chunk(group, reader).is_ok());
            }
        }
        Ok(groups)
    }
}

fn check_column(column: &RunColumn, reader: &ExtentReader) -> Result<()> {
    for number in 0..column.record.dictionaries.len() {
        column.dictionary(number, reader)?;
    }
    for group in 0..column.record.chunks.len() {
        let chunk = column.chunk(group, reader)?;
        let summary = column.summary(group);
        chunk.check(summary.rows as usize)?;
        let values = chunk.decode(SelectedRows::span(0, summary.rows as usize))?;
        check_summary(&values, summary, &column.data_type)?;
        check_values(&values, &column.data_type)?;
    }
    if column.record.unique && has_repeats(column, reader)? {
        bail!(Corrupt, "it is marked as unique, but has a value twice");
    }
    Ok(())
}

/// Whether any value but NULL occurs twice. It compares hashes first, and then the values of those
/// that recur. A long column takes a pass for each share of the hashes, which bounds the memory.
fn has_repeats(column: &RunColumn, reader: &ExtentReader) -> Result<bool> {
    const HASHES_PER_PASS: u64 = 1 << 24;
    let passes = column.summary_of_run().rows.div_ceil(HASHES_PER_PASS);
    for pass in 0..passes {
        let mut hashes = Vec::new();
        for_each_value(column, reader, &mut |hash, _, _| {
            if hash % passes == pass {
                hashes.push(hash);
            }
        })?;
        hashes.sort_unstable();
        let recurring: Vec<_> =
            hashes.chunk_by(u64::eq).filter(|same| same.len() > 1).map(|same| same[0]).collect();
        if recurring.is_empty() {
            continue;
        }

        // Equal hashes may be chance, so read the column again for the values behind them.
        let mut seen = BTreeSet::new();
        let mut repeats = false;
        for_each_value(column, reader, &mut |hash, values, row| {
            if !repeats && recurring.binary_search(&hash).is_ok() {
                let is_new = seen.insert(values.scalar(row));
                repeats = !is_new;
            }
        })?;
        if repeats {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Calls `visit` for each value that is not NULL, with its hash, its decoded chunk and its row
/// there.
fn for_each_value(
    column: &RunColumn,
    reader: &ExtentReader,
    visit: &mut dyn FnMut(u64, &Column, usize),
) -> Result<()> {
    for group in 0..column.record.chunks.len() {
        let values = column.decode(group, reader)?;
        for (row, hash) in hash_column(&values).into_iter().enumerate() {
            if !values.is_null(row) {
                visit(hash, &values, row);
            }
        }
    }
    Ok(())
}

fn check_summary(values: &Column, summary: Summary, data_type: &DataType) -> Result<()> {
    if values.null_count() as u64 != summary.nulls {
        bail!(Corrupt, "a chunk has {} NULLs, not {}", values.null_count(), summary.nulls);
    }
    let Some((least, greatest)) = summary.bounds else { return Ok(()) };
    let encoder = ChunkEncoder::new(values, data_type);
    let within = match (encoder.occurring().data(), least.as_bytes().zip(greatest.as_bytes())) {
        // `bounds_of` shortens long strings, so strings are compared one by one.
        (ColumnData::Text(texts), Some((least, greatest))) => {
            texts.iter().all(|text| least <= text && text <= greatest)
        }
        _ => super::writer::bounds_of(encoder.occurring())
            .is_none_or(|(min, max)| *least <= min && max <= *greatest),
    };
    if within { Ok(()) } else { bail!(Corrupt, "a chunk has a value outside its bounds") }
}

/// Strings are UTF-8, and numbers are within their types.
fn check_values(values: &Column, data_type: &DataType) -> Result<()> {
    let values = values.flatten();
    let valid = match (values.data(), data_type, data_type.value_range()) {
        (ColumnData::Text(texts), ..) if data_type.is_string() => {
            texts.iter().all(|text| simdutf8::basic::from_utf8(text).is_ok())
        }
        (ColumnData::List(lists), ..) => {
            return data_type.list_item().map_or(Ok(()), |item| check_values(&lists.items, &item));
        }
        (ColumnData::Struct(values), DataType::Struct(fields), _) => {
            return values
                .iter()
                .zip(fields.iter())
                .try_for_each(|(values, field)| check_values(values, &field.data_type));
        }
        (_, _, Some((least, greatest))) => {
            values.wides().iter().all(|value| (least..=greatest).contains(value))
        }
        _ => true,
    };
    if valid {
        Ok(())
    } else {
        bail!(Corrupt, "a chunk has a value that is not a valid {data_type}")
    }
}
