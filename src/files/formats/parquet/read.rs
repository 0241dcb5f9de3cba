//! Opens a Parquet file by its footer, and reads each row group as one piece.

use std::sync::Arc;

use parquet::column::page::Page;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FooterTail, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};

use super::flat::{self, FlatReader};
use super::nested::NestedReader;
use super::pages::{from_parquet, pages};
use super::schema::{self, Node, Shape};
use super::vet;
use crate::base::error::{Error, Result, bail};
use crate::files::content::{Batches, Bounds, Content, Opened, Piece, Request, batches_from};
use crate::files::guard::{damaged, guarded};
use crate::files::input::{FileReader, Input};
use crate::files::typed::converted;
use crate::types::{BATCH_ROWS, Batch, DataType};

#[derive(Debug)]
struct ParquetFile {
    metadata: ParquetMetaData,
    fields: Vec<Node>,
}

pub fn open(input: &Input) -> Result<Opened> {
    let file = input.open()?;
    let opened = guarded(|| {
        let metadata = read_footer(&file)?;
        let (names, fields): (Vec<_>, Vec<_>) =
            schema::read(metadata.file_metadata().schema_descr())?.into_iter().unzip();
        let rows = metadata.row_groups().iter().try_fold(0i64, |rows, group| {
            rows.checked_add(group.num_rows())
                .filter(|_| group.columns().iter().all(|c| c.num_values() >= group.num_rows()))
        });
        if rows != Some(metadata.file_metadata().num_rows())
            || metadata.row_groups().iter().any(|g| g.num_rows() < 0)
        {
            return Err(damaged("its row counts disagree"));
        }
        Ok(Opened {
            fields: names
                .into_iter()
                .zip(fields.iter().map(|field| field.data_type.clone()))
                .collect(),
            is_named: true,
            spelling: Default::default(),
            warnings: Vec::new(),
            content: Arc::new(ParquetFile { metadata, fields }),
        })
    });
    opened.map_err(|error| error.context(format_args!("cannot read {} as Parquet", input.name)))
}

fn read_footer(file: &FileReader) -> Result<ParquetMetaData> {
    let last = |bytes: usize| {
        let start =
            file.bytes.checked_sub(bytes as u64).ok_or_else(|| damaged("it is too short"))?;
        Result::<_>::Ok(file.range(start, bytes as u64)?)
    };
    let tail = FooterTail::try_from(&last(FOOTER_SIZE)?[..]).map_err(from_parquet)?;
    if tail.is_encrypted_footer() {
        bail!(Unsupported, "it is encrypted");
    }
    let footer = &last(tail.metadata_length() + FOOTER_SIZE)?[..tail.metadata_length()];
    vet::footer(footer)?;
    ParquetMetaDataReader::decode_metadata(footer).map_err(from_parquet)
}

impl Content for ParquetFile {
    fn estimated_rows(&self) -> u64 {
        self.metadata.file_metadata().num_rows() as u64
    }

    fn pieces(self: Arc<Self>, request: Arc<Request>) -> Vec<Piece> {
        let mut rows_before = 0;
        let piece = |(index, group): (usize, &RowGroupMetaData)| {
            let (file, request, first_row) = (self.clone(), request.clone(), rows_before);
            rows_before += group.num_rows() as u64;
            Piece {
                estimated_rows: group.num_rows() as u64,
                open: Box::new(move || file.read(index, first_row, request)),
            }
        };
        self.metadata.row_groups().iter().enumerate().map(piece).collect()
    }

    fn bounds(&self, piece: Option<usize>, field: usize, data_type: &DataType) -> Option<Bounds> {
        let Node { shape: Shape::Leaf(leaf), defined, .. } = &self.fields[field] else {
            return None;
        };
        let groups = self.metadata.row_groups();
        let groups = piece.map_or(groups, |piece| &groups[piece..=piece]);
        let bounds =
            groups.iter().map(|group| Some(leaf.bounds(group.column(leaf.index), *defined > 0)));
        leaf.data_type.widens_in_storage_to(data_type).then(|| Bounds::union(bounds))?
    }

    /// Judges by the size of the first row group's dictionary.
    fn estimated_distinct(&self, input: &Input, field: usize) -> Option<u64> {
        let (Shape::Leaf(leaf), group) =
            (&self.fields[field].shape, self.metadata.row_groups().first()?)
        else {
            return None;
        };
        let chunk = group.column(leaf.index);
        chunk.dictionary_page_offset()?;
        let page = guarded(|| pages(&input.open()?, chunk)?.get_next_page().map_err(from_parquet))
            .ok()??;
        let Page::DictionaryPage { num_values, buf, .. } = page else { return None };
        // Writers give up on a dictionary when it reaches a megabyte.
        let is_complete = buf.len() < 1_000_000 && i64::from(num_values) * 4 < group.num_rows();
        (is_complete || self.metadata.num_row_groups() == 1 && buf.len() < 1_000_000)
            .then_some(num_values.into())
    }
}

enum ColumnReader {
    Flat(Box<FlatReader>),
    Nested(NestedReader),
}

impl ParquetFile {
    fn read(&self, index: usize, mut next_row: u64, request: Arc<Request>) -> Result<Batches> {
        let (group, file, name) =
            (self.metadata.row_group(index), request.input.open()?, request.input.name.clone());
        let in_file = move |error: Error| {
            error.context(format_args!("cannot read {name}, row group {index}"))
        };
        let nodes: Vec<_> =
            request.fields.iter().map(|wanted| &self.fields[wanted.field]).collect();
        let reader = |node: &&Node| match &node.shape {
            Shape::Leaf(leaf) if flat::can_read(group.column(leaf.index)) => {
                let pages = pages(&file, group.column(leaf.index))?;
                Ok(ColumnReader::Flat(Box::new(FlatReader::new(
                    pages,
                    leaf.clone(),
                    node.defined > 0,
                ))))
            }
            _ => NestedReader::new(node, &file, group).map(ColumnReader::Nested),
        };
        let mut readers: Vec<_> =
            guarded(|| nodes.iter().map(reader).collect()).map_err(&in_file)?;
        let types: Vec<_> = nodes.iter().map(|node| node.data_type.clone()).collect();
        let mut remaining = group.num_rows() as usize;
        Ok(batches_from(move || {
            if remaining == 0 {
                return Ok(None);
            }
            let batch =
                guarded(|| next_batch(&mut readers, remaining, &request)).map_err(&in_file)?;
            let first_row = next_row;
            (remaining, next_row) = (remaining - batch.rows, next_row + batch.rows as u64);
            converted(batch, &types, first_row, &request).map(Some)
        }))
    }
}

/// A batch ends where any flat column's page does, so that no column has to join two forms.
fn next_batch(readers: &mut [ColumnReader], remaining: usize, request: &Request) -> Result<Batch> {
    let in_column = |index: usize| {
        move |error: Error| error.context(format_args!("column {}", request.fields[index].name))
    };
    let mut rows = remaining.min(BATCH_ROWS);
    for (index, reader) in readers.iter_mut().enumerate() {
        if let ColumnReader::Flat(reader) = reader {
            rows = rows.min(reader.rows_in_page().map_err(in_column(index))?);
        }
    }
    let columns = readers.iter_mut().enumerate().map(|(index, reader)| match reader {
        ColumnReader::Flat(reader) => reader.read(rows).map_err(in_column(index)),
        ColumnReader::Nested(reader) => reader.read(rows).map_err(in_column(index)),
    });
    Ok(Batch::new(columns.collect::<Result<_>>()?, rows))
}
