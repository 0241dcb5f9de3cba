//! Reads an RCFile. Each record is a group of rows, with the cells of each column together.
//!
//! ```text
//! record   three lengths: its own, its key's, its key's as stored; the key; each column's cells
//! key      the number of rows, and for each column its length as stored, its length, and the
//!          lengths of its cells, where a negative one says how often the last is repeated
//! ```
//!
//! The table's SerDe says whether the cells are text or [binary](super::lazy_binary).

use std::sync::Arc;

use arrow_buffer::Buffer;

use super::container::{self, Header, RecordReader, ends_early, read_varint};
use super::lazy_binary;
use super::sequence::USUAL_ROW_BYTES;
use crate::base::error::{Error, Result, bail};
use crate::catalog::Table;
use crate::files::binary::allowance::Allowance;
use crate::files::binary::guard::damaged;
use crate::files::binary::varint::take;
use crate::files::content::{Content, OpenedFile, Opening, RequestedField, ScanRequest};
use crate::files::faults::{BatchFaults, RowLocation};
use crate::files::formats::hive_text::{HiveFormat, TextSerDe};
use crate::files::input::InputFile;
use crate::files::limits::{MAX_COLUMNS, MAX_ROW_BYTES};
use crate::files::piece::{Batches, FilePiece, batches_from};
use crate::files::properties::has_serde;
use crate::files::values::Span;
use crate::types::{BATCH_ROWS, Batch, Column, ColumnBuilder, Scalar};

#[derive(Debug)]
struct ColumnarRows {
    /// `None` if the cells are binary.
    text: Option<TextSerDe>,
    /// The number of columns in the file.
    width: usize,
    estimated_rows: u64,
}

/// The columns that a scan wants of one record.
#[derive(Default)]
struct RowGroup {
    rows: usize,
    /// For each column of the file, its bytes and the cells in them. Those not wanted are empty.
    columns: Vec<(Buffer, Vec<Span>)>,
}

pub fn open(input: &InputFile, table: &Table, opening: Opening) -> Result<OpenedFile> {
    let (header, _) = container::open(input)?;
    let width = header.metadata.iter().find(|(key, _)| key == "hive.io.rcfile.column.number");
    let width =
        width.and_then(|(_, value)| value.parse().ok()).filter(|&width| width <= MAX_COLUMNS);
    let width = width.ok_or_else(|| damaged("it does not say how many columns it has"))?;
    // Hive's default is the binary SerDe.
    let text = match &table.file_format.serde {
        Some(_) if has_serde(&table.file_format, &["ColumnarSerDe"]) => {
            let format = HiveFormat::declared(&table.file_format, &table.properties)?;
            let mut serde = TextSerDe::new(table, format, opening)?;
            serde.rules.checks_each_string = true;
            Some(serde)
        }
        Some(class) if !has_serde(&table.file_format, &["LazyBinaryColumnarSerDe"]) => {
            bail!(Unsupported, "skep does not read one with the SerDe {class}")
        }
        _ => None,
    };
    let estimated_rows = input.bytes / USUAL_ROW_BYTES + 1;
    Ok(OpenedFile::by_position(width, Arc::new(ColumnarRows { text, width, estimated_rows })))
}

impl Content for ColumnarRows {
    fn estimated_rows(&self) -> u64 {
        self.estimated_rows
    }

    fn pieces(self: Arc<Self>, request: Arc<ScanRequest>) -> Vec<FilePiece> {
        vec![FilePiece::of_batches(self.estimated_rows, || self.read(request))]
    }
}

impl ColumnarRows {
    fn read(self: Arc<Self>, request: Arc<ScanRequest>) -> Result<Batches> {
        let name = request.input.name.clone();
        let in_file = move |error: Error| error.context(format_args!("cannot read {name}"));
        let (header, mut records) = container::open(&request.input).map_err(&in_file)?;
        let mut group = RowGroup::default();
        // The next row, within the group and within the file.
        let mut start = 0;
        let mut next_number = 1;
        Ok(batches_from(move || {
            while start == group.rows {
                let next = self.read_group(&header, &mut records, &request).map_err(&in_file)?;
                let Some(next) = next else { return Ok(None) };
                group = next;
                start = 0;
            }
            let rows = (group.rows - start).min(BATCH_ROWS);
            let mut faults = BatchFaults::new(&request);
            let columns = request.fields.iter().map(|wanted| {
                let (bytes, cells) = &group.columns[wanted.field];
                self.read_column(bytes, &cells[start..start + rows], wanted, &mut faults)
            });
            let batch = Batch::new(columns.collect(), rows);
            let first_number = next_number;
            start += rows;
            next_number += rows as u64;
            let locate = &mut |row| RowLocation {
                unit: "row",
                number: first_number + row as u64,
                text: None,
            };
            faults.apply_policy(batch, &request, locate).map(Some)
        }))
    }

    fn read_group(
        &self,
        header: &Header,
        records: &mut RecordReader,
        request: &ScanRequest,
    ) -> Result<Option<RowGroup>> {
        if records.record_length()?.is_none() {
            return Ok(None);
        }
        let allowance = &mut Allowance::new(request.memory_bytes.min(2 * MAX_ROW_BYTES));
        let _key_length = records.int()?;
        let stored_key_length = records.int()?;
        let key =
            header.decompress(records.bytes(stored_key_length.into(), allowance)?, allowance)?;
        let mut key = &key[..];
        let rows =
            u32::try_from(varint(&mut key)?).map_err(|_| damaged("a count is impossible"))?;

        let mut group = RowGroup { rows: rows as usize, columns: Vec::new() };
        for column in 0..self.width {
            let stored_length = varint(&mut key)?;
            let _length = varint(&mut key)?;
            let lengths_length = varint(&mut key)?;
            let lengths = take(&mut key, lengths_length as u64)?;
            if request.fields.iter().all(|wanted| wanted.field != column) {
                records.skip(stored_length)?;
                group.columns.push(Default::default());
                continue;
            }
            let bytes = header.decompress(records.bytes(stored_length, allowance)?, allowance)?;
            allowance.spend(rows.into(), size_of::<Span>())?;
            let cells = cells(lengths, group.rows, bytes.len())?;
            group.columns.push((bytes.into(), cells));
        }
        Ok(Some(group))
    }

    fn read_column(
        &self,
        bytes: &Buffer,
        cells: &[Span],
        wanted: &RequestedField,
        faults: &mut BatchFaults,
    ) -> Column {
        if let Some(serde) = &self.text {
            let is_escaped = serde.format.dialect.escape.is_some();
            let cells: Vec<_> = cells.iter().map(|cell| cell.escaped_if(is_escaped)).collect();
            return serde.read_column(bytes, &cells, wanted, faults);
        }
        let mut column = ColumnBuilder::new(&wanted.data_type);
        for (row, cell) in cells.iter().enumerate() {
            let cell = &bytes[cell.range()];
            let value = lazy_binary::read_cell(cell, &wanted.data_type).unwrap_or_else(|misfit| {
                faults.add_misfit(row, &wanted.name, cell, &wanted.data_type, misfit);
                Scalar::Null
            });
            column.push(&value);
        }
        column.finish()
    }
}

fn varint(bytes: &mut &[u8]) -> Result<i64> {
    read_varint(bytes).map_err(ends_early)
}

/// The places of `rows` cells among `total` bytes.
fn cells(mut lengths: &[u8], rows: usize, total: usize) -> Result<Vec<Span>> {
    let mut cells = Vec::with_capacity(rows);
    let mut end = 0usize;
    let mut length = 0;
    while cells.len() < rows {
        let repeats = match varint(&mut lengths)? {
            stored @ ..0 => !stored as usize,
            stored => {
                length = stored as usize;
                1
            }
        };
        for _ in 0..repeats.min(rows - cells.len()) {
            if length > total - end {
                return Err(damaged("a column's cells are longer than it is"));
            }
            cells.push(Span::new(end, end + length));
            end += length;
        }
    }
    Ok(cells)
}
