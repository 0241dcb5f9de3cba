//! Opens a Parquet file by its footer, and reads each row group as one piece.

use std::sync::Arc;

use parquet::column::page::Page;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataReader};

use super::group::GroupReader;
use super::pages::{PageSource, from_parquet, pages};
use super::schema::{self, NodeKind, SchemaNode};
use super::times::FileTimes;
use super::vet;
use crate::base::error::{Result, bail};
use crate::files::binary::guard::{damaged, guarded};
use crate::files::binary::pieces::pieces_by_group;
use crate::files::binary::typed::{converted, may_have_faults};
use crate::files::bounds::Bounds;
use crate::files::content::{Content, OpenedFile, ScanRequest};
use crate::files::input::{FileReader, InputFile};
use crate::files::piece::{FilePiece, PieceReader, batches_from, reader_of};
use crate::types::DataType;

#[derive(Debug)]
struct ParquetFile {
    metadata: Arc<ParquetMetaData>,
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
            content: Arc::new(ParquetFile { metadata: metadata.into(), fields }),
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

impl ParquetFile {
    fn read(
        &self,
        index: usize,
        mut next_row: u64,
        request: Arc<ScanRequest>,
    ) -> Result<Box<dyn PieceReader>> {
        let nodes: Vec<_> =
            request.fields.iter().map(|wanted| &self.fields[wanted.field]).collect();
        let mut reader = GroupReader::new(request.clone(), self.metadata.clone(), index, &nodes)?;
        let types: Vec<_> = nodes.iter().map(|node| node.data_type.clone()).collect();
        if !may_have_faults(&types, &request) {
            return Ok(Box::new(reader));
        }
        // Every value is looked at, so that the faults do not depend on a filter.
        Ok(reader_of(batches_from(move || {
            let Some(batch) = reader.next_batch(types.len())? else { return Ok(None) };
            let first_row = next_row;
            next_row += batch.rows as u64;
            converted(batch, &types, first_row, &request).map(Some)
        })))
    }
}
