//! Files that are read as one table.
//!
//! Each column of the set has a [`FileColumnOrigin`] in each file. A scan asks a file only for the
//! columns that it stores, and adds the others to its batches as constants.

use std::fmt;
use std::sync::Arc;

use super::bounds::Bounds;
use super::content::{Content, RequestedField, ScanRequest};
use super::faults::reject_columns;
use super::input::InputFile;
use super::limits::MIN_DECODING_BYTES;
use super::options::ReadOptions;
use super::piece::{FilePiece, PieceReader};
use super::policy::{ExtraColumns, FaultPolicy};
use super::tally::FaultTally;
use super::values::Spelling;
use crate::base::error::Result;
use crate::storage::columnar::ColumnStatistics;
use crate::types::filter::ColumnFilter;
use crate::types::{Column, DataType, Scalar};

/// Files whose format and columns have been worked out, ready to scan.
#[derive(Debug)]
pub struct FileSet {
    description: String,
    policy: FaultPolicy,
    extra_columns: ExtraColumns,
    pub(super) columns: Vec<SetColumn>,
    pub(super) members: Vec<MemberFile>,
    /// What the files agree on.
    pub(super) spelling: Spelling,
    /// What was decided while opening, for each scan to pass on.
    pub(super) warnings: Vec<String>,
}

#[derive(Debug)]
pub(super) struct SetColumn {
    pub name: String,
    pub data_type: DataType,
    pub not_null: bool,
}

/// One file of a set.
#[derive(Debug)]
pub(super) struct MemberFile {
    pub input: InputFile,
    pub content: Arc<dyn Content>,
    /// One for each of the set's columns.
    pub origins: Vec<FileColumnOrigin>,
    pub spelling: Spelling,
    /// Its first few fields, for messages.
    pub names: String,
}

/// Where one column's values come from in one file.
#[derive(Clone, Debug)]
pub(super) enum FileColumnOrigin {
    Field(usize),
    /// From the file's path.
    Constant(Scalar),
    Missing,
}

impl MemberFile {
    pub fn lacks(&self, column: usize) -> bool {
        matches!(self.origins[column], FileColumnOrigin::Missing)
    }
}

/// Given what is known of each scanned column in some rows, whether any of them may be wanted.
pub type PiecePruner<'a> = &'a dyn Fn(&dyn Fn(usize) -> Option<Bounds>) -> bool;

impl FileSet {
    pub(super) fn empty(description: String, options: &ReadOptions) -> Self {
        Self {
            description,
            policy: options.policy,
            extra_columns: options.extra_columns,
            columns: Vec::new(),
            members: Vec::new(),
            spelling: Spelling::default(),
            warnings: Vec::new(),
        }
    }

    /// Whether some column comes from the names of folders.
    pub fn has_partition_folders(&self) -> bool {
        let mut origins = self.members.iter().flat_map(|member| &member.origins);
        origins.any(|origin| matches!(origin, FileColumnOrigin::Constant(_)))
    }

    pub fn columns(&self) -> Vec<(String, DataType)> {
        match self.policy {
            FaultPolicy::Only => reject_columns(),
            _ => self
                .columns
                .iter()
                .map(|column| (column.name.clone(), column.data_type.clone()))
                .collect(),
        }
    }

    pub fn estimated_rows(&self) -> u64 {
        self.members
            .iter()
            .fold(0, |rows, member| rows.saturating_add(member.content.estimated_rows()))
    }

    pub fn warnings(&self) -> &[String] {
        if self.policy == FaultPolicy::Only { &[] } else { &self.warnings }
    }

    /// A column's statistics, if every file records them. The range and the NULLs are safe bounds;
    /// the rest is an estimate.
    pub fn statistics(&self, column: usize) -> Option<ColumnStatistics> {
        let Bounds { min, max, nulls, .. } =
            Bounds::union(self.members.iter().map(|member| self.bounds(member, None, column)))?;
        let rows = self.estimated_rows();
        let first = &self.members[0];
        let data_type = &self.columns[column].data_type;
        // There are no more distinct integers than the range has room for.
        let range =
            match (min.as_ref().and_then(Scalar::as_int), max.as_ref().and_then(Scalar::as_int)) {
                (Some(min), Some(max)) => {
                    u64::try_from(max.saturating_sub(min).saturating_add(1)).unwrap_or(u64::MAX)
                }
                _ => u64::MAX,
            };
        let counted = match first.origins[column] {
            FileColumnOrigin::Field(_)
                if data_type.is_integer() || *data_type == DataType::Date =>
            {
                None
            }
            FileColumnOrigin::Field(field) => first.content.estimated_distinct(&first.input, field),
            FileColumnOrigin::Constant(_) | FileColumnOrigin::Missing => {
                Some(self.members.len() as u64)
            }
        };
        let distinct = counted.unwrap_or(rows).min(range).min(rows).max(1);
        let mean_bytes = if data_type.is_text() || data_type.is_nested() { 32.0 } else { 8.0 };
        Some(ColumnStatistics {
            min,
            max,
            nulls,
            distinct,
            mean_bytes,
            ..ColumnStatistics::default()
        })
    }

    /// `None` if the set gives rejects, whose columns are not those of the files.
    fn origin<'a>(&self, member: &'a MemberFile, column: usize) -> Option<&'a FileColumnOrigin> {
        if self.policy == FaultPolicy::Only { None } else { member.origins.get(column) }
    }

    /// What is known of a column's values in one piece of a file, or else in all of it.
    fn bounds(&self, member: &MemberFile, piece: Option<usize>, column: usize) -> Option<Bounds> {
        let rows = member.content.estimated_rows().max(1);
        match self.origin(member, column)? {
            FileColumnOrigin::Field(field) => {
                member.content.bounds(piece, *field, &self.columns[column].data_type)
            }
            FileColumnOrigin::Constant(value) => Some(Bounds::of_constant(value, rows)),
            FileColumnOrigin::Missing => Some(Bounds::of_constant(&Scalar::Null, rows)),
        }
    }

    /// The pieces that `pruner` lets through, in order. Their batches have the given columns. Each
    /// of `filters` is on one of those, by its place among them.
    pub fn scan(
        &self,
        columns: &[usize],
        filters: &[(usize, &ColumnFilter)],
        pruner: PiecePruner,
        block_bytes: usize,
        memory_bytes: usize,
        tally: &FaultTally,
    ) -> Vec<FilePiece> {
        let mut pieces = Vec::new();
        for (number, member) in self.members.iter().enumerate() {
            let may_match = |piece| pruner(&|scanned| self.bounds(member, piece, columns[scanned]));
            if !may_match(None) {
                continue;
            }
            let (fields, outputs) = self.project(member, columns);
            let on_field = |&(scanned, filter): &(usize, &ColumnFilter)| match self
                .origin(member, columns[scanned])?
            {
                FileColumnOrigin::Field(field) => Some((*field, filter.clone())),
                _ => None,
            };
            let request = ScanRequest {
                filters: filters.iter().filter_map(on_field).collect(),
                input: member.input.clone(),
                number,
                fields,
                policy: self.policy,
                extra_columns: self.extra_columns,
                spelling: self.spelling.clone(),
                block_bytes,
                memory_bytes: memory_bytes.max(MIN_DECODING_BYTES),
                tally: tally.clone(),
            };
            let file_pieces = member.content.clone().pieces(Arc::new(request));
            // A lone piece has the bounds of its file, which have just been tested.
            let is_alone = file_pieces.len() == 1;
            for (index, piece) in file_pieces.into_iter().enumerate() {
                if is_alone || may_match(Some(index)) {
                    pieces.push(with_outputs(piece, outputs.clone()));
                }
            }
        }
        pieces
    }

    /// The fields to read from one file, and how to make each of `columns` from a batch of them.
    fn project(
        &self,
        member: &MemberFile,
        columns: &[usize],
    ) -> (Vec<RequestedField>, Arc<[ColumnRecipe]>) {
        // Which rows are rejected must not depend on which columns a query happens to use.
        let to_read: Vec<_> = if self.policy.rejects_rows() {
            (0..self.columns.len()).collect()
        } else {
            columns.to_vec()
        };
        let mut fields = Vec::new();
        let mut position_in_batch = vec![0; self.columns.len()];
        for column in to_read {
            if let FileColumnOrigin::Field(field) = member.origins[column] {
                let SetColumn { name, data_type, not_null } = &self.columns[column];
                position_in_batch[column] = fields.len();
                fields.push(RequestedField {
                    field,
                    name: name.clone(),
                    data_type: data_type.clone(),
                    not_null: *not_null,
                });
            }
        }
        let output = |&column: &usize| match self.origin(member, column) {
            None => ColumnRecipe::Read(column),
            Some(FileColumnOrigin::Field(_)) => ColumnRecipe::Read(position_in_batch[column]),
            Some(FileColumnOrigin::Constant(value)) => {
                ColumnRecipe::Repeated(Column::constant(value, &self.columns[column].data_type, 1))
            }
            Some(FileColumnOrigin::Missing) => {
                ColumnRecipe::Repeated(Column::all_null(&self.columns[column].data_type, 1))
            }
        };
        (fields, columns.iter().map(output).collect())
    }
}

/// How a scan makes one of its columns.
enum ColumnRecipe {
    /// It is at this position in the file's batch.
    Read(usize),
    /// It has the value of this column's one row in every row.
    Repeated(Column),
}

fn with_outputs(piece: FilePiece, outputs: Arc<[ColumnRecipe]>) -> FilePiece {
    let open = || -> Result<Box<dyn PieceReader>> {
        Ok(Box::new(SetReader { fields: (piece.open)()?, outputs, rows: 0 }))
    };
    FilePiece { open: Box::new(open), ..piece }
}

/// Makes the columns of a scan from the fields of one piece.
struct SetReader {
    fields: Box<dyn PieceReader>,
    outputs: Arc<[ColumnRecipe]>,
    /// Those of the current window.
    rows: usize,
}

impl PieceReader for SetReader {
    fn advance(&mut self) -> Result<Option<usize>> {
        Ok(self.fields.advance()?.inspect(|&rows| self.rows = rows))
    }

    fn column(&mut self, position: usize) -> Result<Column> {
        match &self.outputs[position] {
            ColumnRecipe::Read(field) => self.fields.column(*field),
            ColumnRecipe::Repeated(value) => Ok(value.repeat(0, self.rows)),
        }
    }

    fn bounds(&mut self, position: usize) -> Option<Bounds> {
        let ColumnRecipe::Read(field) = self.outputs[position] else { return None };
        self.fields.bounds(field)
    }

    fn may_hold(&mut self, position: usize, values: &[Scalar]) -> bool {
        let ColumnRecipe::Read(field) = self.outputs[position] else { return true };
        self.fields.may_hold(field, values)
    }
}

impl fmt::Display for FileSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}
