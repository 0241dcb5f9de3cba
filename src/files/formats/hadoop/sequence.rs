//! Reads a SequenceFile, whose values are rows of text. As in Hive, its keys are ignored.
//!
//! ```text
//! record   its length, its key's length, the key, the value, which may be compressed
//! block    a marker, the number of records, and four compressed parts:
//!          the keys' lengths, the keys, the values' lengths, the values
//! ```

use std::ops::Range;
use std::sync::Arc;

use super::container::{self, Header, MARKER_FOLLOWS, RecordReader, ends_early, read_varint};
use crate::base::error::{Error, Result, bail};
use crate::catalog::Table;
use crate::files::binary::allowance::Allowance;
use crate::files::binary::guard::damaged;
use crate::files::binary::varint::take;
use crate::files::content::{Content, OpenedFile, Opening, ScanRequest};
use crate::files::faults::{BatchFaults, RowLocation};
use crate::files::formats::hive_text::{HiveFormat, TEXT_SERDES, TextSerDe};
use crate::files::input::{InputFile, UNDECODABLE};
use crate::files::limits::MAX_ROW_BYTES;
use crate::files::names::shown;
use crate::files::piece::{Batches, FilePiece, batches_from};
use crate::files::properties::has_serde;
use crate::types::BATCH_ROWS;

pub const TEXT_CLASS: &str = "org.apache.hadoop.io.Text";
pub const BYTES_CLASS: &str = "org.apache.hadoop.io.BytesWritable";

/// A guess at the bytes that a row takes on disk.
pub const USUAL_ROW_BYTES: u64 = 100;

#[derive(Debug)]
struct SequenceRows {
    serde: TextSerDe,
    estimated_rows: u64,
}

pub fn open(input: &InputFile, table: &Table, opening: Opening) -> Result<OpenedFile> {
    let (header, _) = container::open(input)?;
    if ![TEXT_CLASS, BYTES_CLASS].contains(&header.value_class.as_str()) {
        bail!(
            Unsupported,
            "its values are of the class {}, and not text",
            shown(&header.value_class)
        );
    }
    if let Some(class) = &table.file_format.serde
        && !has_serde(&table.file_format, TEXT_SERDES)
    {
        bail!(Unsupported, "skep does not read one with the SerDe {class}");
    }
    let format = HiveFormat::declared(&table.file_format, &table.properties)?;
    if format.footer_lines > 0 {
        bail!(Unsupported, "skip.footer.line.count is only for text files");
    }
    let mut serde = TextSerDe::new(table, format, opening)?;
    serde.rules.checks_each_string = true;
    let estimated_rows = input.bytes / USUAL_ROW_BYTES + 1;
    Ok(OpenedFile::by_position(serde.width, Arc::new(SequenceRows { serde, estimated_rows })))
}

impl Content for SequenceRows {
    fn estimated_rows(&self) -> u64 {
        self.estimated_rows
    }

    fn pieces(self: Arc<Self>, request: Arc<ScanRequest>) -> Vec<FilePiece> {
        vec![FilePiece::of_batches(self.estimated_rows, || self.read(request))]
    }
}

impl SequenceRows {
    fn read(self: Arc<Self>, request: Arc<ScanRequest>) -> Result<Batches> {
        let name = request.input.name.clone();
        let in_file = move |error: Error| error.context(format_args!("cannot read {name}"));
        let (header, records) = container::open(&request.input).map_err(&in_file)?;
        let mut values = ValueReader { header, records, block: Block::default() };
        let mut rows_before = 0;
        for _ in 0..self.serde.format.header_lines {
            if values.next(request.memory_bytes).map_err(&in_file)?.is_none() {
                break;
            }
            rows_before += 1;
        }
        Ok(batches_from(move || {
            let (text, rows) = self.next_rows(&mut values, &request).map_err(&in_file)?;
            if rows.is_empty() {
                return Ok(None);
            }
            let first_number = rows_before + 1;
            rows_before += rows.len() as u64;
            let mut faults = BatchFaults::new(&request);
            let batch = self.serde.read_rows(&text, &rows, &request, &mut faults)?;
            let locate = &mut |row: usize| RowLocation {
                unit: "row",
                number: first_number + row as u64,
                text: Some(&text[rows[row].clone()]),
            };
            faults.apply_policy(batch, &request, locate).map(Some)
        }))
    }

    /// The text of the next batch as UTF-8, and where each row is in it.
    fn next_rows(
        &self,
        values: &mut ValueReader,
        request: &ScanRequest,
    ) -> Result<(Vec<u8>, Vec<Range<usize>>)> {
        let encoding = self.serde.format.encoding;
        let mut text = Vec::new();
        let mut rows = Vec::new();
        while rows.len() < BATCH_ROWS
            && text.len() < request.block_bytes
            && let Some(row) = values.next(request.memory_bytes.min(MAX_ROW_BYTES))?
        {
            let start = text.len();
            if encoding == encoding_rs::UTF_8 {
                text.extend_from_slice(row);
            } else {
                let (decoded, has_faults) = encoding.decode_without_bom_handling(row);
                for (index, part) in decoded.split(|c| has_faults && c == '\u{fffd}').enumerate() {
                    text.extend((index > 0).then_some(UNDECODABLE));
                    text.extend_from_slice(part.as_bytes());
                }
            }
            rows.push(start..text.len());
        }
        Ok((text, rows))
    }
}

/// The values of the last block or record that was read.
#[derive(Default)]
struct Block {
    bytes: Vec<u8>,
    /// The places of the values that are still to be given, last first.
    values: Vec<Range<usize>>,
}

struct ValueReader {
    header: Header,
    records: RecordReader,
    block: Block,
}

impl ValueReader {
    /// The next row. `limit` is the most memory that a block may take.
    fn next(&mut self, limit: usize) -> Result<Option<&[u8]>> {
        let range = loop {
            if let Some(range) = self.block.values.pop() {
                break range;
            }
            let allowance = &mut Allowance::new(limit);
            let has_blocks = self.header.has_blocks;
            let next =
                if has_blocks { self.read_block(allowance) } else { self.read_record(allowance) };
            let Some(block) = next? else { return Ok(None) };
            self.block = block;
        };
        // A value begins with its own length.
        let mut value = &self.block.bytes[range];
        let length = if self.header.value_class == TEXT_CLASS {
            read_varint(&mut value).map_err(ends_early)? as u64
        } else {
            take(&mut value, 4)?.iter().fold(0, |length, &byte| length << 8 | u64::from(byte))
        };
        take(&mut value, length).map(Some)
    }

    fn read_record(&mut self, allowance: &mut Allowance) -> Result<Option<Block>> {
        let Some(length) = self.records.record_length()? else { return Ok(None) };
        let key_length = i64::from(self.records.int()?);
        self.records.skip(key_length)?;
        let stored = self.records.bytes(i64::from(length) - key_length, allowance)?;
        let bytes = self.header.decompress(stored, allowance)?;
        Ok(Some(Block { values: std::iter::once(0..bytes.len()).collect(), bytes }))
    }

    fn read_block(&mut self, allowance: &mut Allowance) -> Result<Option<Block>> {
        let records = &mut self.records;
        if records.is_at_end()? {
            return Ok(None);
        }
        if records.int()? != MARKER_FOLLOWS {
            return Err(damaged("a block has no marker"));
        }
        records.check_marker()?;
        let count = records.varint()?;
        for _keys in 0..2 {
            let length = records.varint()?;
            records.skip(length)?;
        }
        let mut next_part = || {
            let length = records.varint()?;
            self.header.decompress(records.bytes(length, allowance)?, allowance)
        };
        let lengths = next_part()?;
        let bytes = next_part()?;

        allowance.spend(count as u64, size_of::<Range<usize>>())?;
        let mut lengths = &lengths[..];
        let mut rest = &bytes[..];
        let mut values = Vec::new();
        for _ in 0..count {
            let start = bytes.len() - rest.len();
            let length = read_varint(&mut lengths).map_err(ends_early)?;
            values.push(start..start + take(&mut rest, length as u64)?.len());
        }
        values.reverse();
        Ok(Some(Block { bytes, values }))
    }
}
