//! Opens an ORC file by its footer, and reads each stripe as one piece.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use arrow_schema::{DataType as ArrowType, Field, FieldRef, Schema};
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::stripe::Stripe;

use super::vet;
use crate::base::error::{Error, Result};
use crate::files::arrow::{from_record_batch, from_schema};
use crate::files::binary::guard::{damaged, guarded};
use crate::files::binary::pieces::pieces_by_group;
use crate::files::binary::typed::converted;
use crate::files::content::{Batches, Content, FilePiece, OpenedFile, ScanRequest, batches_from};
use crate::files::input::{FileReader, InputFile};
use crate::files::names::distinct_names;
use crate::types::{BATCH_ROWS, Batch, DataType};

#[derive(Debug)]
struct OrcFile {
    types: Vec<DataType>,
    metadata: FileMetadata,
}

pub fn open(input: &InputFile) -> Result<OpenedFile> {
    let mut file = input.open()?;
    let opened = guarded(|| {
        vet::footer(&file)?;
        let metadata = read_metadata(&mut file).map_err(damaged)?;
        let schema = metadata.root_data_type().create_arrow_schema(&HashMap::new());
        let (names, types): (Vec<_>, Vec<_>) = from_schema(&schema)?.into_iter().unzip();
        let mut stripe_rows =
            metadata.stripe_metadatas().iter().map(|stripe| stripe.number_of_rows());
        if stripe_rows.try_fold(0, u64::checked_add) != Some(metadata.number_of_rows()) {
            return Err(damaged("its row counts disagree"));
        }
        // Old versions of Hive wrote `_col0`, `_col1` and so on in place of names.
        let is_numbered =
            names.iter().enumerate().all(|(index, name)| *name == format!("_col{index}"));
        let names = distinct_names(names.iter().map(|name| name.to_lowercase()));
        Ok(OpenedFile {
            is_named: !is_numbered,
            fields: names.into_iter().zip(types.clone()).collect(),
            spelling: Default::default(),
            warnings: Vec::new(),
            content: Arc::new(OrcFile { types, metadata }),
        })
    });
    opened.map_err(|error| error.context(format_args!("cannot read {} as ORC", input.name)))
}

impl Content for OrcFile {
    fn estimated_rows(&self) -> u64 {
        self.metadata.number_of_rows()
    }

    fn pieces(self: Arc<Self>, request: Arc<ScanRequest>) -> Vec<FilePiece> {
        let row_counts =
            self.metadata.stripe_metadatas().iter().map(|stripe| stripe.number_of_rows());
        pieces_by_group(&self, row_counts, &request, Self::read)
    }
}

impl OrcFile {
    fn read(&self, stripe: usize, mut next_row: u64, request: Arc<ScanRequest>) -> Result<Batches> {
        let mut file = request.input.open()?;
        let name = request.input.name.clone();
        let extent = &self.metadata.stripe_metadatas()[stripe];
        let in_file =
            move |error: Error| error.context(format_args!("cannot read {name}, stripe {stripe}"));
        // The reader gives fields in the file's order, once each.
        let mut fields: Vec<_> = request.fields.iter().map(|wanted| wanted.field).collect();
        fields.sort_unstable();
        fields.dedup();
        let positions: Vec<_> = request
            .fields
            .iter()
            .map(|wanted| fields.partition_point(|&f| f < wanted.field))
            .collect();
        let types: Vec<_> =
            request.fields.iter().map(|wanted| self.types[wanted.field].clone()).collect();
        let reader = guarded(|| {
            let root = self.metadata.root_data_type();
            let mask = ProjectionMask::roots(
                root,
                fields.iter().map(|&f| root.children()[f].data_type().column_index()),
            );
            let projected = root.project(&mask);
            let stripe =
                Stripe::new(&mut file, &self.metadata, &projected, extent).map_err(damaged)?;
            vet::stripe(&stripe)?;
            let schema = projected.create_arrow_schema(&HashMap::new());
            let schema =
                Schema::new(schema.fields().iter().map(with_wide_timestamps).collect::<Vec<_>>());
            NaiveStripeDecoder::new(stripe, schema.into(), BATCH_ROWS).map_err(damaged)
        });
        let mut reader = reader.map_err(&in_file)?;
        let end = next_row + extent.number_of_rows();
        Ok(batches_from(move || {
            let batch = guarded(|| match reader.next().transpose().map_err(damaged)? {
                Some(batch) => from_record_batch(&batch).map(Some),
                None if next_row == end => Ok(None),
                None => Err(damaged("a stripe has the wrong number of rows")),
            });
            let Some(batch): Option<Batch> = batch.map_err(&in_file)? else { return Ok(None) };
            let rows_before = next_row;
            next_row += batch.rows as u64;
            converted(batch.project(&positions), &types, rows_before, &request).map(Some)
        }))
    }
}

/// Asked for as DECIMAL(38,9), a timestamp comes as nanoseconds in 128 bits: the form that skep has
/// for it.
fn with_wide_timestamps(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        ArrowType::Timestamp(..) => ArrowType::Decimal128(38, 9),
        ArrowType::List(item) => ArrowType::List(with_wide_timestamps(item)),
        ArrowType::Map(entries, sorted) => ArrowType::Map(with_wide_timestamps(entries), *sorted),
        ArrowType::Struct(fields) => {
            ArrowType::Struct(fields.iter().map(with_wide_timestamps).collect())
        }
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
