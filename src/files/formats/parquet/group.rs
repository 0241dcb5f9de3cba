//! Reads one row group, a window of rows at a time.

use std::sync::Arc;

use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::flat::{self, FlatReader};
use super::indexes::{bloom_filter_admits, page_bounds};
use super::nested::NestedReader;
use super::pages::PageSource;
use super::schema::{NodeKind, SchemaNode};
use crate::base::error::{Error, Result};
use crate::files::binary::guard::guarded;
use crate::files::bounds::Bounds;
use crate::files::content::ScanRequest;
use crate::files::piece::PieceReader;
use crate::types::{BATCH_ROWS, Column, Scalar};

/// About how many values, at any depth, a window may have.
const MOST_WINDOW_ENTRIES: usize = 1 << 20;

/// Its columns are the request's fields, in the types that the file gives them.
pub struct GroupReader {
    request: Arc<ScanRequest>,
    metadata: Arc<ParquetMetaData>,
    /// The group's place in the file.
    index: usize,
    file: PageSource,
    columns: Vec<GroupColumn>,
    most_window_rows: usize,
    rows_after_window: usize,
}

struct GroupColumn {
    reader: ColumnReader,
    /// Its values in the window, once they have been decoded.
    values: Option<Column>,
    /// Those of each data page, once they have been asked for. Empty if the file has none.
    page_bounds: Option<Vec<Bounds>>,
}

enum ColumnReader {
    Flat(Box<FlatReader>),
    Nested(NestedReader),
}

impl GroupReader {
    /// `nodes` are the request's fields.
    pub fn new(
        request: Arc<ScanRequest>,
        metadata: Arc<ParquetMetaData>,
        index: usize,
        nodes: &[&SchemaNode],
    ) -> Result<Self> {
        let group = metadata.row_group(index);
        let file = PageSource::new(request.input.open()?, request.memory_bytes);
        let column = |node: &&SchemaNode| {
            let reader = match &node.kind {
                NodeKind::Leaf(leaf) if flat::can_read(group.column(leaf.index)) => {
                    let chunk = group.column(leaf.index);
                    let reader = FlatReader::new(&file, chunk, leaf.clone(), node.defined > 0)?;
                    ColumnReader::Flat(Box::new(reader))
                }
                _ => ColumnReader::Nested(NestedReader::new(node, &file, group)?),
            };
            Ok(GroupColumn { reader, values: None, page_bounds: None })
        };
        let columns = guarded(|| nodes.iter().map(column).collect())
            .map_err(|error| in_group(error, &request, index))?;

        // Where rows have long lists, a window has fewer of them.
        let rows = group.num_rows() as usize;
        let leaves = nodes.iter().flat_map(|node| node.leaves());
        let entries = leaves.map(|leaf| group.column(leaf.index).num_values() as usize);
        let entries_per_row = entries.fold(0, usize::saturating_add) / rows.max(1);
        let most_window_rows = (MOST_WINDOW_ENTRIES / entries_per_row.max(1)).clamp(1, BATCH_ROWS);
        Ok(Self {
            request,
            metadata,
            index,
            file,
            columns,
            most_window_rows,
            rows_after_window: rows,
        })
    }

    /// Runs `read` on one column, and says in an error which that was.
    fn with_column<T>(
        &mut self,
        position: usize,
        read: impl FnOnce(&mut GroupColumn) -> Result<T>,
    ) -> Result<T> {
        guarded(|| read(&mut self.columns[position])).map_err(|error| {
            let name = &self.request.fields[position].name;
            in_group(error.context(format_args!("column {name}")), &self.request, self.index)
        })
    }

    /// A column's reader and chunk, if it is flat.
    fn flat(&self, position: usize) -> Option<(&FlatReader, &ColumnChunkMetaData)> {
        let ColumnReader::Flat(reader) = &self.columns[position].reader else { return None };
        Some((reader, self.metadata.row_group(self.index).column(reader.leaf.index)))
    }
}

impl PieceReader for GroupReader {
    /// A window ends where any flat column's page does, so that no column has to join two forms.
    fn advance(&mut self) -> Result<Option<usize>> {
        let mut rows = self.rows_after_window.min(self.most_window_rows);
        if rows == 0 {
            return Ok(None);
        }
        self.file.begin_batch();
        for position in 0..self.columns.len() {
            rows = self.with_column(position, |column| match &mut column.reader {
                ColumnReader::Flat(reader) => Ok(rows.min(reader.rows_left_in_page()?)),
                ColumnReader::Nested(_) => Ok(rows),
            })?;
        }
        for position in 0..self.columns.len() {
            self.with_column(position, |column| {
                column.values = None;
                match &mut column.reader {
                    ColumnReader::Flat(reader) => reader.begin_window(rows),
                    // It has no way to pass over rows.
                    ColumnReader::Nested(reader) => column.values = Some(reader.read(rows)?),
                }
                Ok(())
            })?;
        }
        self.rows_after_window -= rows;
        Ok(Some(rows))
    }

    fn column(&mut self, position: usize) -> Result<Column> {
        self.with_column(position, |column| {
            if let (None, ColumnReader::Flat(reader)) = (&column.values, &mut column.reader) {
                column.values = Some(reader.read_window()?);
            }
            Ok(column.values.clone().expect("a nested column is read with its window"))
        })
    }

    fn bounds(&mut self, position: usize) -> Option<Bounds> {
        let (reader, chunk) = self.flat(position)?;
        let page = reader.page_number();
        if self.columns[position].page_bounds.is_none() {
            // An index that cannot be read is only no help.
            let bounds = guarded(|| page_bounds(&self.file, chunk, &reader.leaf));
            self.columns[position].page_bounds = Some(bounds.unwrap_or_default());
        }
        self.columns[position].page_bounds.as_ref()?.get(page).cloned()
    }

    fn may_hold(&mut self, position: usize, values: &[Scalar]) -> bool {
        let Some((reader, chunk)) = self.flat(position) else { return true };
        guarded(|| bloom_filter_admits(&self.file, chunk, &reader.leaf, values)).unwrap_or(true)
    }
}

fn in_group(error: Error, request: &ScanRequest, index: usize) -> Error {
    error.context(format_args!("cannot read {}, row group {index}", request.input.name))
}
