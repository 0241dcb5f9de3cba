//! Opens an Avro file, and reads each few megabytes of its blocks as one piece.

use std::collections::HashMap;
use std::sync::Arc;

use super::container::{self, AvroCodec, BlockExtent, Container, SCHEMA_KEY};
use super::declared::declared_schema;
use super::decode::{Decoder, FileTimes};
use super::evolution::resolve;
use super::schema::{self, Lengths};
use super::types::{Kind, Record};
use crate::base::error::{Error, Result, bail};
use crate::catalog::Table;
use crate::files::binary::allowance::Allowance;
use crate::files::binary::calendar::Calendar;
use crate::files::binary::guard::damaged;
use crate::files::binary::pieces::pieces_by_group;
use crate::files::binary::stored_time::{
    HIVE_ZONE, SPARK_LEGACY, SPARK_VERSION, StoredTime, is_spark_before,
};
use crate::files::binary::typed::converted;
use crate::files::content::{Content, OpenedFile, ScanRequest};
use crate::files::input::{FileReader, InputFile};
use crate::files::piece::{Batches, FilePiece, batches_from, reader_of};
use crate::types::{BATCH_ROWS, Batch, ColumnBuilder, DataType};

/// The key with which Hive says which calendar it wrote in.
pub const HIVE_IS_PROLEPTIC: &str = "writer.proleptic";

/// The stored bytes in a piece.
const PIECE_BYTES: u64 = 2 << 20;

#[derive(Debug)]
struct AvroFile {
    row: Record,
    /// One for each slot of a row.
    types: Vec<DataType>,
    codec: AvroCodec,
    times: FileTimes,
    pieces: Vec<Vec<BlockExtent>>,
}

/// With a table, rows are read as its schema says, if it has one.
pub fn open(input: &InputFile, table: Option<&Table>) -> Result<OpenedFile> {
    let declared = table.and_then(|table| declared_schema(&table.file_format, &table.properties));
    open_with_schema(input, table, declared.map(String::from))
        .map_err(|error| error.context(format_args!("cannot read {} as Avro", input.name)))
}

fn open_with_schema(
    input: &InputFile,
    table: Option<&Table>,
    declared: Option<String>,
) -> Result<OpenedFile> {
    let Container { metadata, codec, blocks } = container::open(&input.open()?)?;
    let written = metadata.get(SCHEMA_KEY).ok_or_else(|| damaged("it has no schema"))?;
    let mut row_type = schema::parse(written, Lengths::Ignored)?;
    if let Some(declared) = declared {
        row_type = resolve(&row_type, &schema::parse(&declared, Lengths::Ignored)?)?;
    }
    let fields = row_type.columns();
    let Kind::Record(row) = row_type.kind else { bail!(Internal, "an Avro row is not a record") };

    // Hive 2 marks none of its files, and every Hive takes an unmarked one to be of its calendar.
    let unmarked = if table.is_some() { Calendar::Hybrid } else { Calendar::Proleptic };
    let times = file_times(&metadata, unmarked)?;
    let pieces = blocks.chunk_by(|a, b| a.start / PIECE_BYTES == b.start / PIECE_BYTES);
    let types = fields.iter().map(|(_, data_type)| data_type.clone()).collect();
    let file = AvroFile { row, types, codec, times, pieces: pieces.map(Vec::from).collect() };
    Ok(OpenedFile {
        fields,
        is_named: true,
        spelling: Default::default(),
        warnings: Vec::new(),
        content: Arc::new(file),
    })
}

fn file_times(metadata: &HashMap<String, String>, unmarked: Calendar) -> Result<FileTimes> {
    let value = |key: &str| metadata.get(key).map(String::as_str);
    if let Some(version) = value(SPARK_VERSION) {
        if !is_spark_before(version, [3, 0]) && value(SPARK_LEGACY).is_none() {
            return Ok(FileTimes::default());
        }
        let instants = StoredTime::of_legacy_spark(&value)?;
        return Ok(FileTimes { dates: StoredTime::HybridDate, instants });
    }
    let calendar = match (value(HIVE_IS_PROLEPTIC), value(HIVE_ZONE)) {
        (Some("true"), _) => Calendar::Proleptic,
        (None, None) => unmarked,
        _ => Calendar::Hybrid,
    };
    Ok(FileTimes {
        dates: if calendar == Calendar::Hybrid {
            StoredTime::HybridDate
        } else {
            StoredTime::AsItIs
        },
        instants: StoredTime::of_hive(&value, calendar)?,
    })
}

fn count_rows(blocks: &[BlockExtent]) -> u64 {
    blocks.iter().map(|block| block.rows).sum()
}

impl Content for AvroFile {
    fn estimated_rows(&self) -> u64 {
        self.pieces.iter().map(|blocks| count_rows(blocks)).sum()
    }

    fn pieces(self: Arc<Self>, request: Arc<ScanRequest>) -> Vec<FilePiece> {
        // The reader of a piece outlives this call, so it is given a handle on the file.
        let file = Arc::new(self.clone());
        let row_counts = self.pieces.iter().map(|blocks| count_rows(blocks));
        pieces_by_group(&file, row_counts, &request, |file, index, first_row, request| {
            read_piece(file, index, first_row, request).map(reader_of)
        })
    }
}

fn read_piece(
    file: &Arc<AvroFile>,
    index: usize,
    mut next_row: u64,
    request: Arc<ScanRequest>,
) -> Result<Batches> {
    let types: Vec<_> =
        request.fields.iter().map(|wanted| file.types[wanted.field].clone()).collect();
    let mut is_wanted = vec![false; file.types.len()];
    for wanted in &request.fields {
        is_wanted[wanted.field] = true;
    }
    let mut reader = PieceReader {
        file: file.clone(),
        input: request.input.open()?,
        blocks: file.pieces[index].clone().into_iter(),
        is_wanted,
        block: Vec::new(),
        position: 0,
        rows_left: 0,
    };
    Ok(batches_from(move || {
        let in_file =
            |error: Error| error.context(format_args!("cannot read {}", request.input.name));
        let batch = reader.next_batch(&types, &request).map_err(in_file)?;
        if batch.rows == 0 {
            return Ok(None);
        }
        let rows_before = next_row;
        next_row += batch.rows as u64;
        converted(batch, &types, rows_before, &request).map(Some)
    }))
}

struct PieceReader {
    file: Arc<AvroFile>,
    input: FileReader,
    /// Those after the current one.
    blocks: std::vec::IntoIter<BlockExtent>,
    /// For each slot of a row.
    is_wanted: Vec<bool>,
    /// The current block, where its next row begins, and how many rows it still has.
    block: Vec<u8>,
    position: usize,
    rows_left: u64,
}

impl PieceReader {
    /// Has no rows at the end of the piece.
    fn next_batch(&mut self, types: &[DataType], request: &ScanRequest) -> Result<Batch> {
        let mut columns: Vec<_> = types.iter().map(ColumnBuilder::new).collect();
        let mut allowance = Allowance::new(request.memory_bytes);
        let mut rows = 0;
        while rows < BATCH_ROWS
            && allowance.spent() < request.block_bytes
            && self.has_row(request.memory_bytes)?
        {
            let bytes = &self.block[self.position..];
            let mut decoder = Decoder { bytes, times: self.file.times, allowance: &mut allowance };
            let values = decoder.record(&self.file.row, |slot| self.is_wanted[slot])?;
            self.position = self.block.len() - decoder.bytes.len();
            self.rows_left -= 1;
            for (column, wanted) in columns.iter_mut().zip(&request.fields) {
                column.push(&values[wanted.field]);
            }
            rows += 1;
        }
        Ok(Batch::new(columns.into_iter().map(ColumnBuilder::finish).collect(), rows))
    }

    /// Moves on to the next block, if the current one has no row left.
    fn has_row(&mut self, limit: usize) -> Result<bool> {
        while self.rows_left == 0 {
            if self.position < self.block.len() {
                return Err(damaged("a block is longer than its rows"));
            }
            let Some(extent) = self.blocks.next() else { return Ok(false) };
            self.block = container::read_block(&self.input, extent, self.file.codec, limit)?;
            self.position = 0;
            self.rows_left = extent.rows;
        }
        Ok(true)
    }
}
