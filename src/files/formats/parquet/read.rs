//! Opens a Parquet file by its footer, and reads each row group as one piece.

use std::sync::Arc;

use parquet::column::page::Page;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataReader};

use super::flat::{self, FlatReader};
use super::nested::NestedReader;
use super::pages::{PageSource, from_parquet, pages};
use super::schema::{self, NodeKind, SchemaNode};
use super::times::FileTimes;
use super::vet;
use crate::base::error::{Error, Result, bail};
use crate::files::binary::guard::{damaged, guarded};
use crate::files::binary::pieces::pieces_by_group;
use crate::files::binary::typed::converted;
use crate::files::content::{
    Batches, Bounds, Content, FilePiece, OpenedFile, ScanRequest, batches_from,
};
use crate::files::input::{FileReader, InputFile};
use crate::types::{BATCH_ROWS, Batch, DataType};

/// About how many values, at any depth, a batch may have.
const MOST_BATCH_ENTRIES: usize = 1 << 20;

#[derive(Debug)]
struct ParquetFile {
    metadata: ParquetMetaData,
    fields: Vec<SchemaNode>,
}

pub fn open(input: &InputFile) -> Result<OpenedFile> {
    let file = input.open()?;
    let opened = guarded(|| {
        let metadata = read_footer(&file)?;
        let footer = metadata.file_metadata();
        let (names, fields): (Vec<_>, Vec<_>) =
            schema::read(footer.schema_descr(), FileTimes::of(footer)?)?.into_iter().unzip();
        if !row_counts_agree(&metadata) {
            return Err(damaged("its row counts disagree"));
        }
        Ok(OpenedFile {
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

/// Whether the row groups add up to the file, and each column has at least an entry for each row.
fn row_counts_agree(metadata: &ParquetMetaData) -> bool {
    let mut total = 0i64;
    for group in metadata.row_groups() {
        let rows = group.num_rows();
        let is_possible =
            rows >= 0 && group.columns().iter().all(|chunk| chunk.num_values() >= rows);
        match total.checked_add(rows) {
            Some(sum) if is_possible => total = sum,
            _ => return false,
        }
    }
    // Some old writers left the total at zero.
    [total, 0].contains(&metadata.file_metadata().num_rows())
}

/// A file ends with its metadata, the length of that, and the magic bytes.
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
        self.metadata.row_groups().iter().map(|group| group.num_rows() as u64).sum()
    }

    fn pieces(self: Arc<Self>, request: Arc<ScanRequest>) -> Vec<FilePiece> {
        let row_counts = self.metadata.row_groups().iter().map(|group| group.num_rows() as u64);
        pieces_by_group(&self, row_counts, &request, Self::read)
    }

    fn bounds(&self, piece: Option<usize>, field: usize, data_type: &DataType) -> Option<Bounds> {
        let SchemaNode { kind: NodeKind::Leaf(leaf), defined, .. } = &self.fields[field] else {
            return None;
        };
        // Bounds hold for another type only if the values are not converted.
        if !leaf.data_type.widens_in_storage_to(data_type) {
            return None;
        }
        let groups = self.metadata.row_groups();
        let groups = piece.map_or(groups, |piece| &groups[piece..=piece]);
        let bounds =
            groups.iter().map(|group| Some(leaf.bounds(group.column(leaf.index), *defined > 0)));
        Bounds::union(bounds)
    }

    /// Judges by the size of the first row group's dictionary.
    fn estimated_distinct(&self, input: &InputFile, field: usize) -> Option<u64> {
        let NodeKind::Leaf(leaf) = &self.fields[field].kind else { return None };
        let group = self.metadata.row_groups().first()?;
        let chunk = group.column(leaf.index);
        chunk.dictionary_page_offset()?;
        let file = PageSource::new(input.open().ok()?, 2 << 20);
        let page =
            guarded(|| pages(&file, chunk)?.get_next_page().map_err(from_parquet)).ok()??;
        let Page::DictionaryPage { num_values, buf, .. } = page else { return None };
        // Writers give up on a dictionary when it reaches a megabyte.
        let is_complete = buf.len() < 1_000_000;
        // One row group speaks for the others only if its values repeat often.
        let is_typical =
            self.metadata.num_row_groups() == 1 || i64::from(num_values) * 4 < group.num_rows();
        (is_complete && is_typical).then_some(num_values.into())
    }
}

enum ColumnReader {
    Flat(Box<FlatReader>),
    Nested(NestedReader),
}

impl ParquetFile {
    fn read(&self, index: usize, mut next_row: u64, request: Arc<ScanRequest>) -> Result<Batches> {
        let group = self.metadata.row_group(index);
        let file = PageSource::new(request.input.open()?, request.memory_bytes);
        let name = request.input.name.clone();
        let in_file = move |error: Error| {
            error.context(format_args!("cannot read {name}, row group {index}"))
        };
        let nodes: Vec<_> =
            request.fields.iter().map(|wanted| &self.fields[wanted.field]).collect();
        let reader = |node: &&SchemaNode| match &node.kind {
            NodeKind::Leaf(leaf) if flat::can_read(group.column(leaf.index)) => {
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

        // Where rows have long lists, a batch has fewer of them.
        let leaves = nodes.iter().flat_map(|node| node.leaves());
        let entries = leaves.map(|leaf| group.column(leaf.index).num_values() as usize);
        let entries_per_row = entries.fold(0, usize::saturating_add) / remaining.max(1);
        let most_rows = (MOST_BATCH_ENTRIES / entries_per_row.max(1)).max(1);
        Ok(batches_from(move || {
            if remaining == 0 {
                return Ok(None);
            }
            file.begin_batch();
            let batch = guarded(|| next_batch(&mut readers, remaining.min(most_rows), &request))
                .map_err(&in_file)?;
            let first_row = next_row;
            remaining -= batch.rows;
            next_row += batch.rows as u64;
            converted(batch, &types, first_row, &request).map(Some)
        }))
    }
}

/// A batch ends where any flat column's page does, so that no column has to join two forms.
fn next_batch(
    readers: &mut [ColumnReader],
    remaining: usize,
    request: &ScanRequest,
) -> Result<Batch> {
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
