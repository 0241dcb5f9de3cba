//! Files that are read as one table.

use std::fmt;
use std::sync::Arc;

use super::content::{Bounds, Content, Piece, Request, Wanted};
use super::faults::reject_columns;
use super::input::Input;
use super::options::ReadOptions;
use super::policy::{ExtraColumns, Policy};
use super::tally::Tally;
use super::values::Spelling;
use crate::base::error::Result;
use crate::storage::columnar::ColumnStatistics;
use crate::types::{Batch, Column, DataType, Scalar};

/// Files whose format and columns have been worked out, ready to scan.
#[derive(Debug)]
pub struct FileSet {
    description: String,
    policy: Policy,
    extra_columns: ExtraColumns,
    pub(super) columns: Vec<SetColumn>,
    pub(super) members: Vec<Member>,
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

#[derive(Debug)]
pub(super) struct Member {
    pub input: Input,
    pub content: Arc<dyn Content>,
    /// One for each of the set's columns.
    pub origins: Vec<Origin>,
    pub spelling: Spelling,
    /// Its first few fields, for messages.
    pub names: String,
}

#[derive(Clone, Debug)]
pub(super) enum Origin {
    Field(usize),
    /// From the file's path.
    Constant(Scalar),
    Missing,
}

/// Given what is known of each scanned column in some rows, whether any of them may be wanted.
pub type Pruner<'a> = &'a dyn Fn(&dyn Fn(usize) -> Option<Bounds>) -> bool;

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

    pub fn columns(&self) -> Vec<(String, DataType)> {
        match self.policy {
            Policy::Only => reject_columns(),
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
        if self.policy == Policy::Only { &[] } else { &self.warnings }
    }

    /// A safe statement of a column's range and NULLs, and an estimate of the rest, where the files say.
    pub fn statistics(&self, column: usize) -> Option<ColumnStatistics> {
        let Bounds { min, max, nulls, .. } =
            Bounds::union(self.members.iter().map(|member| self.bounds(member, None, column)))?;
        let (rows, first, data_type) =
            (self.estimated_rows(), &self.members[0], &self.columns[column].data_type);
        let range =
            max.as_ref().and_then(Scalar::as_int).zip(min.as_ref().and_then(Scalar::as_int));
        let range = range.map_or(u64::MAX, |(max, min)| {
            u64::try_from(max.saturating_sub(min).saturating_add(1)).unwrap_or(u64::MAX)
        });
        let counted = match first.origins[column] {
            Origin::Field(_) if data_type.is_integer() || *data_type == DataType::Date => None,
            Origin::Field(field) => first.content.estimated_distinct(&first.input, field),
            Origin::Constant(_) | Origin::Missing => Some(self.members.len() as u64),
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

    fn bounds(&self, member: &Member, piece: Option<usize>, column: usize) -> Option<Bounds> {
        let rows = member.content.estimated_rows().max(1);
        match member.origins.get(column).filter(|_| self.policy != Policy::Only)? {
            Origin::Field(field) => {
                member.content.bounds(piece, *field, &self.columns[column].data_type)
            }
            Origin::Constant(value) => Some(Bounds::of_constant(value, rows)),
            Origin::Missing => Some(Bounds::of_constant(&Scalar::Null, rows)),
        }
    }

    /// The pieces that `pruner` lets through, in order. Their batches have the given columns.
    pub fn scan(
        &self,
        columns: &[usize],
        pruner: Pruner,
        block_bytes: usize,
        tally: &Tally,
    ) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for (number, member) in self.members.iter().enumerate() {
            let may_match = |piece| pruner(&|scanned| self.bounds(member, piece, columns[scanned]));
            if !may_match(None) {
                continue;
            }
            // Which rows are rejected must not depend on which columns a query happens to use.
            let read: Vec<_> = if self.policy >= Policy::Skip {
                (0..self.columns.len()).collect()
            } else {
                columns.to_vec()
            };
            let (mut fields, mut places) = (Vec::new(), vec![0; self.columns.len()]);
            for column in read {
                if let (Origin::Field(field), SetColumn { name, data_type, not_null }) =
                    (&member.origins[column], &self.columns[column])
                {
                    places[column] = fields.len();
                    fields.push(Wanted {
                        field: *field,
                        name: name.clone(),
                        data_type: data_type.clone(),
                        not_null: *not_null,
                    });
                }
            }
            let output = |&column: &usize| match member
                .origins
                .get(column)
                .filter(|_| self.policy != Policy::Only)
            {
                None => Output::Read(column),
                Some(Origin::Field(_)) => Output::Read(places[column]),
                Some(Origin::Constant(value)) => {
                    Output::Repeated(Column::constant(value, &self.columns[column].data_type, 1))
                }
                Some(Origin::Missing) => {
                    Output::Repeated(Column::all_null(&self.columns[column].data_type, 1))
                }
            };
            let outputs: Arc<[_]> = columns.iter().map(output).collect();
            let (input, policy, spelling, tally) =
                (member.input.clone(), self.policy, self.spelling.clone(), tally.clone());
            let all = member.content.clone().pieces(Arc::new(Request {
                input,
                number,
                fields,
                policy,
                extra_columns: self.extra_columns,
                spelling,
                block_bytes,
                tally,
            }));
            let is_alone = all.len() == 1;
            let kept = all
                .into_iter()
                .enumerate()
                .filter(|(index, _)| is_alone || may_match(Some(*index)));
            pieces.extend(kept.map(|(_, piece)| with_outputs(piece, outputs.clone())));
        }
        pieces
    }
}

enum Output {
    Read(usize),
    Repeated(Column),
}

fn with_outputs(piece: Piece, outputs: Arc<[Output]>) -> Piece {
    let arrange = move |batch: Result<Batch>| {
        let batch = batch?;
        let column = |output: &Output| match output {
            Output::Read(place) => batch.columns[*place].clone(),
            Output::Repeated(value) => value.repeat(0, batch.rows),
        };
        Ok(Batch::new(outputs.iter().map(column).collect(), batch.rows))
    };
    Piece { open: Box::new(|| Ok(Box::new((piece.open)()?.map(arrange)))), ..piece }
}

impl fmt::Display for FileSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}
