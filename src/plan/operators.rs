//! The operators that logical and physical plans have in common.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::partition_list::PartitionList;
use crate::catalog::Table;
use crate::expr::aggregate::{AggregateCall, WindowCall};
use crate::expr::{Expr, Field, Generator};
use crate::files::{FileSet, FileTarget, TextRows};
use crate::sql::{FrameExclusion, FrameUnit};
use crate::types::{Batch, Scalar, SortOrder};

/// Reads a stored table.
#[derive(Clone, Debug)]
pub struct Scan {
    pub table: Arc<Table>,
    pub partitions: PartitionList,
    /// The columns that are output or filtered on.
    pub columns: Vec<(Field, ScanColumn)>,
    /// Conditions that every output row meets. They also prune buckets and row groups.
    pub filters: Vec<Expr>,
}

impl Scan {
    /// Its field for a column, if it reads that.
    pub fn field_of(&self, column: ScanColumn) -> Option<&Field> {
        self.columns.iter().find(|(_, own)| *own == column).map(|(field, _)| field)
    }

    /// Its fields for the table's columns with these ids, if it reads them all.
    pub fn fields_of(&self, ids: &[u32]) -> Option<Vec<&Field>> {
        ids.iter().map(|id| self.field_of(ScanColumn::of(&self.table, *id))).collect()
    }
}

/// Where a scan finds a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanColumn {
    /// A stored column, by its id.
    Stored(u32),
    /// A partition column, by its place in the partition key.
    Partition(usize),
    /// A BIGINT that names the row while the plan runs, as [`Delete`] needs. In a table of one run,
    /// it is the row's place.
    RowId,
    /// A column of an indexed view that is in the copy of a member of its star, by its id there.
    Linked { member: usize, column: u32 },
}

impl ScanColumn {
    /// Where a table's column is, given its id.
    pub fn of(table: &Table, id: u32) -> Self {
        if let Some(place) = table.partition_columns.iter().position(|column| column.id == id) {
            return Self::Partition(place);
        }
        let linked = table.star().and_then(|star| star.linked(id));
        linked.map_or(Self::Stored(id), |(member, column)| Self::Linked { member, column })
    }
}

/// Reads files.
#[derive(Clone, Debug)]
pub struct FileScan {
    pub files: Arc<FileSet>,
    /// The external table whose files they are, if any.
    pub table: Option<Arc<Table>>,
    /// The columns that are output or filtered on, each with its place in the files' columns.
    pub columns: Vec<(Field, usize)>,
    pub filters: Vec<Expr>,
}

/// `count` BIGINTs, from `start` on and `step` apart.
#[derive(Clone, Debug)]
pub struct Numbers {
    pub field: Field,
    pub start: i64,
    pub step: i64,
    pub count: u64,
}

impl Numbers {
    pub fn last(&self) -> i128 {
        i128::from(self.start) + i128::from(self.step) * (i128::from(self.count) - 1)
    }
}

/// Rows that are known while planning.
#[derive(Clone, Debug)]
pub struct Values {
    pub fields: Vec<Field>,
    pub rows: Batch,
}

/// Outputs exactly these columns. One that passes through unchanged keeps its field; any other has
/// a new one.
#[derive(Clone, Debug)]
pub struct Project {
    pub columns: Vec<(Field, Expr)>,
}

impl Project {
    /// The columns that it computes or renames: all but those that pass through unchanged.
    pub fn computed(&self) -> impl Iterator<Item = &(Field, Expr)> {
        self.columns.iter().filter(|(field, expr)| expr.as_column() != Some(field))
    }

    /// Like [`Self::computed`], by value.
    pub fn into_computed(self) -> impl Iterator<Item = (Field, Expr)> {
        self.columns.into_iter().filter(|(field, expr)| expr.as_column() != Some(field))
    }
}

/// What a join outputs, given which pairs of left and right rows match.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
    /// Every left row, with a column that says whether it has a match. The column is never NULL.
    Mark(Field),
}

impl JoinKind {
    /// Whether the output has the right input's columns.
    pub fn outputs_right(&self) -> bool {
        matches!(self, Self::Inner | Self::Left | Self::Right | Self::Full)
    }
}

/// Outputs the keys, then the aggregates. With no keys it outputs exactly one row.
#[derive(Clone, Debug)]
pub struct Aggregate {
    /// As in a [`Project`], a key that is a plain column keeps its field.
    pub keys: Vec<(Field, Expr)>,
    pub aggregates: Vec<(Field, AggregateCall)>,
}

/// Outputs every input row once per variant, followed by that variant's values of `fields`: for
/// GROUPING SETS.
#[derive(Clone, Debug)]
pub struct Expand {
    pub fields: Vec<Field>,
    pub variants: Vec<Vec<Expr>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    pub expr: Expr,
    pub order: SortOrder,
}

/// Outputs the input's columns, then one per function.
#[derive(Clone, Debug)]
pub struct Window {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    pub functions: Vec<(Field, WindowCall, FrameSpec)>,
    /// Rows whose `rank()` in their partition is above this may be dropped, since a filter above
    /// rejects them.
    pub top: Option<u64>,
}

/// The rows around the current one that a window function sees.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FrameSpec {
    pub unit: FrameUnit,
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclude: FrameExclusion,
}

impl FrameSpec {
    /// All the rows of the partition.
    pub const WHOLE: Self = Self {
        unit: FrameUnit::Rows,
        start: FrameBound::Unbounded,
        end: FrameBound::Unbounded,
        exclude: FrameExclusion::NoOthers,
    };

    /// The rows of the partition up to the current one.
    pub const RUNNING: Self = Self {
        unit: FrameUnit::Rows,
        start: FrameBound::Unbounded,
        end: FrameBound::CurrentRow,
        exclude: FrameExclusion::NoOthers,
    };
}

/// An offset counts rows or groups, or under RANGE has the one sort key's form: days for a DATE, nanoseconds
/// for a TIMESTAMP, the key's scale for a DECIMAL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FrameBound {
    Unbounded,
    Preceding(Scalar),
    CurrentRow,
    Following(Scalar),
    /// Under RANGE, this many months after the key. A negative number is before it.
    MonthsAway(i64),
}

/// Skips `offset` rows, then outputs `count` of them, or all the rest.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub offset: u64,
    pub count: Option<u64>,
}

/// `UNION ALL`.
#[derive(Clone, Debug)]
pub struct Union {
    pub fields: Vec<Field>,
    /// For each input, the columns of it that become `fields`. Their types match.
    pub branches: Vec<Vec<Field>>,
}

/// `WITH RECURSIVE`. The first input, the *anchor*, runs once. The second, the *step*, then runs in
/// rounds until one gives no rows. It reads the rows of the round before, the *working table*, as a
/// shared subplan whose columns are those of the union. The output is the rows of all rounds.
#[derive(Clone, Debug)]
pub struct Recursive {
    /// That of the working table.
    pub id: SharedId,
    pub name: Arc<str>,
    pub union: Union,
    /// Whether a row that has been seen before is dropped.
    pub distinct: bool,
}

/// `LATERAL VIEW`: outputs the input's columns, then `fields`, once per generated row.
#[derive(Clone, Debug)]
pub struct Generate {
    pub generator: Generator,
    pub fields: Vec<Field>,
    /// An input row that generates nothing is output once, with NULLs.
    pub outer: bool,
}

/// TRANSFORM: sends `inputs` through a program, and outputs only what comes back, as `fields`.
#[derive(Clone, Debug)]
pub struct Script {
    pub program: Arc<ScriptProgram>,
    pub inputs: Vec<Field>,
    pub fields: Vec<Field>,
}

/// A program, and how rows are spelt on their way in and out. It prints as a message names it.
#[derive(Debug)]
pub struct ScriptProgram {
    pub command: String,
    /// What its folder holds. With no files, it runs in the current folder.
    pub files: Vec<PathBuf>,
    pub input: TextRows,
    pub nested: NestedText,
    pub output: TextRows,
}

impl fmt::Display for ScriptProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the script `{}`", self.command)
    }
}

/// How a script is sent an array, a map or a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NestedText {
    Json,
    /// With the separators of a text table.
    Delimited,
}

/// Names a subplan that is computed once and has several readers. It is the id of a field made for
/// the purpose.
pub type SharedId = crate::expr::ColumnId;

/// Reads the rows of a shared subplan.
#[derive(Clone, Debug)]
pub struct SharedScan {
    pub id: SharedId,
    /// Each of this reader's own columns, with the subplan's column that it copies.
    pub columns: Vec<(Field, Field)>,
}

/// Buckets, sorts and stores its input. It outputs nothing.
#[derive(Clone, Debug)]
pub struct Write {
    pub table: Arc<Table>,
    /// The input column for each stored column of the table, in that column's type. For files
    /// with buckets, one more column has each row's bucket number.
    pub columns: Vec<Field>,
    pub route: WriteRoute,
    /// One per partition column.
    pub partition: Vec<PartitionValue>,
    /// Replace the partitions written to, and a wholly static one even if no row arrives.
    pub overwrite: bool,
    /// Whether an overwrite also drops the partitions that have its static values and get no row.
    pub drops_others: bool,
    /// `IF NOT EXISTS`: it was planned because its partition was absent.
    pub if_absent: bool,
    /// Whether the rows count as changed by the statement. An update's are counted by its
    /// [`Delete`].
    pub counted: bool,
}

/// How the rows of a [`Write`] reach their table.
#[derive(Clone, Debug)]
pub enum WriteRoute {
    /// Into the database file, as they are.
    Direct,
    /// Into the database file, as they read back from these lines.
    ThroughText(Arc<TextRows>),
    /// Into the files of an external table.
    Files(Arc<FileTarget>),
}

/// Where a written row's value of a partition column comes from: the statement, or a column of the
/// input.
#[derive(Clone, Debug)]
pub enum PartitionValue {
    Static(Scalar),
    Dynamic(Field),
}

/// Deletes the rows that its input names. It outputs nothing. An UPDATE is a `Delete` and a
/// [`Write`].
#[derive(Clone, Debug)]
pub struct Delete {
    pub table: Arc<Table>,
    /// From [`ScanColumn::RowId`]. Naming a row twice is an error, as MERGE requires.
    pub row_id: Field,
}

/// Writes its input to files, in order. It outputs nothing.
#[derive(Clone, Debug)]
pub struct Export {
    pub target: Arc<FileTarget>,
    pub columns: Vec<Field>,
}
