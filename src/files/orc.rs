//! ORC, read by the `orc-rust` crate. A stripe is one piece.

use std::io;
use std::sync::Arc;

use arrow_schema::{DataType as ArrowType, Field, FieldRef, Schema};
use orc_rust::ArrowReaderBuilder;
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::ChunkReader;

use super::arrow::{from_record_batch, from_schema};
use super::content::{Batches, Content, Opened, Piece, Request, batches_from};
use super::guard::{damaged, guarded};
use super::input::{FileReader, Input};
use super::names::distinct_names;
use super::typed::converted;
use crate::error::{Error, Result};
use crate::types::{BATCH_ROWS, Batch, DataType};

#[derive(Debug)]
struct OrcFile {
    types: Vec<DataType>,
    /// Each stripe's offset and rows.
    stripes: Vec<(u64, u64)>,
}

pub fn open(input: &Input) -> Result<Opened> {
    let file = input.open()?;
    let opened = guarded(|| {
        let builder = ArrowReaderBuilder::try_new(file).map_err(damaged)?;
        let (names, types): (Vec<_>, Vec<_>) = from_schema(&builder.schema())?.into_iter().unzip();
        let metadata = builder.file_metadata();
        let stripes: Vec<_> = metadata.stripe_metadatas().iter().map(|s| (s.offset(), s.number_of_rows())).collect();
        if stripes.iter().try_fold(0u64, |rows, stripe| rows.checked_add(stripe.1)) != Some(metadata.number_of_rows()) {
            return Err(damaged("its row counts disagree"));
        }
        Ok(Opened {
            // Old versions of Hive wrote `_col0`, `_col1` and so on in place of names.
            is_named: !names.iter().enumerate().all(|(index, name)| *name == format!("_col{index}")),
            fields: distinct_names(names.iter().map(|name| name.to_lowercase()))
                .into_iter()
                .zip(types.clone())
                .collect(),
            spelling: Default::default(),
            warnings: Vec::new(),
            content: Arc::new(OrcFile { types, stripes }),
        })
    });
    opened.map_err(|error| error.context(format_args!("cannot read {} as ORC", input.name)))
}

impl Content for OrcFile {
    fn estimated_rows(&self) -> u64 {
        self.stripes.iter().map(|&(_, rows)| rows).sum()
    }

    fn pieces(self: Arc<Self>, request: Arc<Request>) -> Vec<Piece> {
        let mut rows_before = 0;
        let piece = |(index, &(_, rows)): (usize, &(u64, u64))| {
            let (file, request, first_row) = (self.clone(), request.clone(), rows_before);
            rows_before += rows;
            Piece { estimated_rows: rows, open: Box::new(move || file.read(index, first_row, request)) }
        };
        self.stripes.iter().enumerate().map(piece).collect()
    }
}

impl OrcFile {
    fn read(&self, stripe: usize, mut next_row: u64, request: Arc<Request>) -> Result<Batches> {
        let (file, name, (offset, rows)) = (request.input.open()?, request.input.name.clone(), self.stripes[stripe]);
        let in_file = move |error: Error| error.context(format_args!("cannot read {name}, stripe {stripe}"));
        // The reader gives fields in the file's order, once each.
        let mut fields: Vec<_> = request.fields.iter().map(|wanted| wanted.field).collect();
        fields.sort_unstable();
        fields.dedup();
        let positions: Vec<_> =
            request.fields.iter().map(|wanted| fields.partition_point(|&f| f < wanted.field)).collect();
        let types: Vec<_> = request.fields.iter().map(|wanted| self.types[wanted.field].clone()).collect();
        let reader = guarded(|| {
            let builder = ArrowReaderBuilder::try_new(file).map_err(damaged)?;
            let root = builder.file_metadata().root_data_type();
            let mask =
                ProjectionMask::roots(root, fields.iter().map(|&f| root.children()[f].data_type().column_index()));
            let builder = builder.with_projection(mask).with_file_byte_range(offset as usize..offset as usize + 1);
            let schema = Schema::new(builder.schema().fields().iter().map(with_wide_timestamps).collect::<Vec<_>>());
            Ok(builder.with_schema(schema.into()).with_batch_size(BATCH_ROWS).build())
        });
        let (mut reader, end) = (reader.map_err(&in_file)?, next_row + rows);
        Ok(batches_from(move || {
            let batch = guarded(|| match reader.next().transpose().map_err(damaged)? {
                Some(batch) => from_record_batch(&batch).map(Some),
                None if next_row == end => Ok(None),
                None => Err(damaged("a stripe has the wrong number of rows")),
            });
            let Some(batch): Option<Batch> = batch.map_err(&in_file)? else { return Ok(None) };
            next_row += batch.rows as u64;
            converted(batch.project(&positions), &types, next_row - batch.rows as u64, &request).map(Some)
        }))
    }
}

/// Asked for as DECIMAL(38,9), a timestamp comes as nanoseconds in 128 bits: the form that skep has for it.
fn with_wide_timestamps(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        ArrowType::Timestamp(..) => ArrowType::Decimal128(38, 9),
        ArrowType::List(item) => ArrowType::List(with_wide_timestamps(item)),
        ArrowType::Map(entries, sorted) => ArrowType::Map(with_wide_timestamps(entries), *sorted),
        ArrowType::Struct(fields) => ArrowType::Struct(fields.iter().map(with_wide_timestamps).collect()),
        other => other.clone(),
    };
    Field::clone(field).with_data_type(data_type).into()
}

impl ChunkReader for FileReader {
    type T = FileReader;

    fn len(&self) -> u64 {
        self.bytes
    }

    fn get_read(&self, start: u64) -> io::Result<Self> {
        Ok(self.at(start))
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<bytes::Bytes> {
        self.range(start, length).map(Into::into)
    }
}
