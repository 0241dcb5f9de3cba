//! What a table is: its columns, its layout, its partitions and, for a materialized view of a star
//! join, how that is stored.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::constraint::{Constraint, ConstraintKind};
use crate::base::error::Result;
use crate::base::settings::keys::DEFAULT_PARTITION_NAME;
use crate::base::settings::{Emulation, Settings};
use crate::sql::{FileFormat, TableName};
use crate::storage::columnar::{RowBitmaps, Run, count_rows};
use crate::storage::{Extent, ExtentReader};
use crate::types::{DataType, Scalar};

/// Never reused, and unchanged by a rename.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableId(pub u64);

impl TableId {
    /// The ids of temporary tables start here, so that they differ from any in a file.
    pub const FIRST_TEMPORARY: Self = Self(1 << 63);
}

#[derive(Clone, Debug)]
pub struct Table {
    pub id: TableId,
    pub name: TableName,
    pub kind: TableKind,
    /// The stored columns. `SELECT *` gives these, then the partition columns.
    pub columns: Vec<TableColumn>,
    pub partition_columns: Vec<TableColumn>,
    /// The id for the next column that is added.
    pub next_column_id: u32,
    /// The layout of partitions written from now on. Each partition records its own.
    pub layout: Layout,
    pub skew: Option<Skew>,
    pub constraints: Vec<Constraint>,
    pub file_format: FileFormat,
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
}

impl Table {
    pub fn all_columns(&self) -> impl Iterator<Item = &TableColumn> + Clone {
        self.columns.iter().chain(&self.partition_columns)
    }

    pub fn column_by_id(&self, id: u32) -> Option<&TableColumn> {
        self.all_columns().find(|column| column.id == id)
    }

    pub fn column_names(&self, ids: &[u32]) -> Vec<String> {
        ids.iter().filter_map(|id| Some(self.column_by_id(*id)?.name.clone())).collect()
    }

    /// Whether the columns with these ids have the same types in the other table.
    pub fn has_types_of(&self, other: &Self, ids: &[u32]) -> bool {
        fn type_in(table: &Table, id: u32) -> Option<&DataType> {
            table.column_by_id(id).map(|column| &column.data_type)
        }
        ids.iter().all(|&id| type_in(self, id) == type_in(other, id))
    }

    pub fn enforced_constraints(&self) -> impl Iterator<Item = &Constraint> + Clone {
        self.constraints.iter().filter(|constraint| constraint.is_enforced)
    }

    /// The primary key, if one is enforced.
    pub fn primary_key(&self) -> Option<&Constraint> {
        self.enforced_constraints().find(|constraint| constraint.kind == ConstraintKind::PrimaryKey)
    }

    /// The enforced key of exactly these columns, in any order.
    pub fn key_on(&self, ids: &[u32]) -> Option<&Constraint> {
        let wanted = BTreeSet::from_iter(ids);
        let is_wanted = |key: &&Constraint| BTreeSet::from_iter(&key.columns) == wanted;
        self.enforced_constraints().filter(|constraint| constraint.is_key()).find(is_wanted)
    }

    /// The ids of the columns that `run` stores and the table no longer has.
    pub fn dropped_columns_in(&self, run: &Run, reader: &ExtentReader) -> Result<Vec<u32>> {
        let current: BTreeSet<_> = self.columns.iter().map(|column| column.id).collect();
        Ok(run.column_ids(reader)?.into_iter().filter(|id| !current.contains(id)).collect())
    }

    pub fn materialized(&self) -> Option<&MaterializedView> {
        if let TableKind::MaterializedView(view) = &self.kind { Some(view) } else { None }
    }

    /// For a view of either kind, its query and the database that the query's unqualified names
    /// belong to.
    pub fn query(&self) -> Option<(&str, &str)> {
        match &self.kind {
            TableKind::View { sql, database }
            | TableKind::MaterializedView(MaterializedView { sql, database, .. }) => {
                Some((sql, database))
            }
            _ => None,
        }
    }

    /// What in the definition contradicts the rest, if anything does.
    pub(super) fn flaw(&self) -> Option<&'static str> {
        let types: BTreeMap<_, _> =
            self.all_columns().map(|column| (column.id, &column.data_type)).collect();

        let skew_fits = |skew: &Skew| {
            let types: Option<Vec<_>> =
                skew.columns.iter().map(|id| types.get(id).copied()).collect();
            types.is_some_and(|types| {
                skew.values.iter().all(|key| Scalar::are_of(key, types.iter().copied()))
            })
        };
        if types.is_empty() && !matches!(self.kind, TableKind::Dimension { .. }) {
            Some("it has no columns")
        } else if types.len() != self.all_columns().count() {
            Some("two of its columns have one id")
        } else if self.layout.columns().any(|id| !types.contains_key(&id)) {
            Some("its layout names a column that it does not have")
        } else if !self.skew.iter().all(skew_fits) {
            Some("its skewed values do not fit its columns")
        } else if !self
            .constraints
            .iter()
            .flat_map(|it| &it.columns)
            .all(|id| types.contains_key(id))
        {
            Some("a constraint names a column that it does not have")
        } else if self.star().is_some_and(|star| !star.fits(self)) {
            Some("its star does not fit its columns")
        } else {
            None
        }
    }

    /// The join that it stores, if it is a materialized view of a fact table and its dimensions.
    pub fn star(&self) -> Option<&Star> {
        self.materialized()?.star.as_ref()
    }

    /// The copies of its dimensions, if it is a view that has any.
    pub fn copies(&self) -> impl Iterator<Item = TableId> {
        self.star().into_iter().flat_map(|star| &star.members).filter_map(|member| member.copy)
    }

    /// The table with the columns that a user sees. It is for showing: its partitions' keys may be
    /// longer.
    pub fn declared(&self) -> Cow<'_, Self> {
        let Some(star) = self.star() else { return Cow::Borrowed(self) };
        let partition_columns = self.partition_columns[..star.declared_partition_columns].to_vec();
        let mut declared =
            Self { columns: star.columns.clone(), partition_columns, ..self.clone() };
        if let TableKind::MaterializedView(view) = &mut declared.kind {
            view.star = None;
        }
        Cow::Owned(declared)
    }

    /// Whether it is a view that is not materialized.
    pub fn is_view(&self) -> bool {
        matches!(self.kind, TableKind::View { .. })
    }

    /// Whether it is an indexed view's copy of a dimension.
    pub fn is_copy(&self) -> bool {
        matches!(self.kind, TableKind::Dimension { .. })
    }

    /// Whether only one connection sees it. An external table may be temporary too.
    pub fn is_temporary(&self) -> bool {
        self.kind == TableKind::Temporary
            || (self.is_external() && self.id >= TableId::FIRST_TEMPORARY)
    }

    /// Whether it is declared as one of Hive's ACID tables.
    pub fn is_transactional(&self) -> bool {
        self.properties.get("transactional").is_some_and(|it| it.eq_ignore_ascii_case("true"))
    }

    pub fn is_external(&self) -> bool {
        matches!(self.kind, TableKind::External { .. })
    }

    /// What to call it in a message.
    pub fn noun(&self) -> &'static str {
        match self.kind {
            TableKind::Managed | TableKind::Temporary | TableKind::External { .. } => "table",
            TableKind::View { .. } => "view",
            TableKind::MaterializedView(_) | TableKind::Dimension { .. } => "materialized view",
        }
    }

    /// Whether skep holds its rows.
    pub fn is_stored(&self) -> bool {
        !matches!(self.kind, TableKind::External { .. } | TableKind::View { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TableKind {
    Managed,
    /// Seen by one connection only, and never written to the database file.
    Temporary,
    /// The rows are in files, which outlast the table.
    External {
        location: String,
    },
    /// `sql` is a query, whose unqualified names belong to `database`.
    View {
        sql: String,
        database: String,
    },
    /// Stored like a managed table, but filled only from its query.
    MaterializedView(MaterializedView),
    /// An indexed view's copy of a dimension. It is in no database, and comes and goes with the
    /// view.
    Dimension {
        view: TableId,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MaterializedView {
    /// A query, whose unqualified names belong to `database`.
    pub sql: String,
    pub database: String,
    /// Hive's `ENABLE REWRITE`.
    pub rewrite_enabled: bool,
    pub layout: ViewLayout,
    /// If the query is a star join, or groups the rows of one.
    pub star: Option<Star>,
}

/// How a materialized view of a star join is stored.
///
/// Its [`Table`] describes what is in the file, so that writing, compacting and checking treat it
/// as any other. That differs from what was declared in three ways:
/// - It is also partitioned by the fact table's partition columns, after any declared ones.
/// - It has a *link* column for each dimension that is under LEFT JOIN or has a copy.
/// - In the indexed layout, a column whose values are a dimension's is stored only in a *copy* of
///   that dimension.
///
/// A view that groups the joined rows differs in one way only: it also stores whichever of its keys,
/// counts and sums it does not show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Star {
    /// The declared columns, but for the partition columns.
    pub columns: Vec<TableColumn>,
    pub declared_partition_columns: usize,
    /// For each partition column of the fact table, its place among the view's. A view that groups
    /// has none.
    pub fact_partition: Vec<usize>,
    /// The fact table, and then the dimensions in the order in which they are joined.
    pub members: Vec<StarMember>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StarMember {
    /// Its place among the tables of the query's FROM clause.
    pub place: usize,
    pub table: TableId,
    /// A BIGINT column of the view. It is 0 where the member had no row, and with a copy, that
    /// row's number from 1.
    pub link: Option<u32>,
    /// A table of one run. Rows are only ever added, at its end.
    pub copy: Option<TableId>,
    /// Each column of the view that is in the copy, and its id there.
    pub columns: Vec<(u32, u32)>,
}

impl StarMember {
    pub fn new(place: usize, table: TableId) -> Self {
        Self { place, table, link: None, copy: None, columns: Vec::new() }
    }
}

impl Star {
    /// What `SELECT *` gives.
    pub fn declared_columns<'a>(
        &'a self,
        view: &'a Table,
    ) -> impl Iterator<Item = &'a TableColumn> + Clone {
        self.columns.iter().chain(&view.partition_columns[..self.declared_partition_columns])
    }

    /// The member whose copy has a column of the view, and the column's id there.
    pub fn linked(&self, column: u32) -> Option<(usize, u32)> {
        let id_in = |member: &StarMember| {
            member.columns.iter().find(|(own, _)| *own == column).map(|(_, id)| *id)
        };
        self.members.iter().enumerate().find_map(|(number, member)| Some((number, id_in(member)?)))
    }

    /// The members that read a table, ascending.
    pub fn members_of(&self, table: TableId) -> Vec<usize> {
        (0..self.members.len()).filter(|&member| self.members[member].table == table).collect()
    }

    /// Whether every place and id in it is one that the view has.
    fn fits(&self, view: &Table) -> bool {
        let stored = |id: u32| view.columns.iter().find(|column| column.id == id);
        let is_link = |id: u32| stored(id).is_some_and(|link| link.data_type == DataType::BigInt);
        let member_fits = |member: &StarMember| {
            // A column in a copy is reached through the link, and is not also stored in the view.
            let has_linked_copy = member.link.is_some() && member.copy.is_some();
            member.link.is_none_or(is_link)
                && (member.columns.is_empty() || has_linked_copy)
                && member.columns.iter().all(|(id, _)| view.column_by_id(*id).is_none())
        };
        let is_stored_or_linked = |column: &TableColumn| {
            stored(column.id) == Some(column) || self.linked(column.id).is_some()
        };
        !self.members.is_empty()
            && self.members.iter().all(member_fits)
            && self.declared_partition_columns <= view.partition_columns.len()
            && self.fact_partition.iter().all(|&place| place < view.partition_columns.len())
            && self.columns.iter().all(is_stored_or_linked)
    }
}

/// How a materialized view holds the rows of a join.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ViewLayout {
    /// Every row has all of its values.
    Redundant,
    /// A row has a link to each of its dimension rows, which are stored once.
    Indexed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableColumn {
    /// Unique in the table and never reused. Chunks are stored by id, so ALTER rewrites no data.
    pub id: u32,
    pub name: String,
    pub data_type: DataType,
    pub not_null: bool,
    pub default: Option<ColumnDefault>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnDefault {
    /// The expression, as it was written.
    pub sql: String,
    /// The setting that it was written under, and so still runs under.
    pub emulation: Emulation,
}

/// How the rows of a run are arranged: by bucket, and within a bucket by the sort columns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub bucketing: Option<Bucketing>,
    pub sorted_by: Vec<SortColumn>,
}

impl Layout {
    /// The ids of the columns that rows are bucketed or sorted by.
    pub fn columns(&self) -> impl Iterator<Item = u32> {
        let bucketed =
            self.bucketing.iter().flat_map(|bucketing| bucketing.columns.iter().copied());
        bucketed.chain(self.sorted_by.iter().map(|sort| sort.column))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bucketing {
    pub columns: Vec<u32>,
    pub count: u32,
    pub hash: BucketHash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BucketHash {
    Spark,
}

/// Rows are in the order [`SortOrder::stored`](crate::types::SortOrder::stored).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortColumn {
    pub column: u32,
    pub descending: bool,
}

/// `SKEWED BY (columns) ON (values)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skew {
    pub columns: Vec<u32>,
    pub values: Vec<Vec<Scalar>>,
}

/// A table without partition columns has exactly one partition, whose key is empty.
#[derive(Clone, Debug)]
pub struct Partition {
    /// One value per partition column. NULL is Hive's default partition.
    pub key: Vec<Scalar>,
    /// True of every run.
    pub layout: Layout,
    /// Oldest first.
    pub runs: Vec<Run>,
    /// For an external table, where the partition's files are, unless that is the usual folder.
    pub location: Option<String>,
    /// The ids of the columns that were added under `emulate`, without CASCADE, when the partition
    /// was there already. Hive reads them as NULL in it, even after an overwrite.
    pub undeclared_columns: Vec<u32>,
    /// For the runs of which it has only some rows, by their indexes, those rows. This is for scans:
    /// no partition in a catalog has any.
    pub picked: BTreeMap<Extent, Arc<RowBitmaps>>,
}

impl Partition {
    pub fn empty(table: &Table, key: Vec<Scalar>) -> Self {
        Self {
            key,
            layout: table.layout.clone(),
            runs: Vec::new(),
            location: None,
            undeclared_columns: Vec::new(),
            picked: BTreeMap::new(),
        }
    }

    pub fn without_rows(&self) -> Self {
        Self { runs: Vec::new(), picked: BTreeMap::new(), ..self.clone() }
    }

    /// Adds some rows of a run, whether or not they have been deleted from it.
    pub fn pick(&mut self, run: &Run, rows: RowBitmaps) {
        let count: u64 = rows.values().map(|words| count_rows(words)).sum();
        self.runs.push(Run { deleted_rows: run.rows - count, deletes: None, ..run.clone() });
        self.picked.insert(run.index, Arc::new(rows));
    }

    /// The rows that are not deleted.
    pub fn rows(&self) -> u64 {
        live_rows(&self.runs)
    }

    pub fn bytes(&self) -> u64 {
        self.runs.iter().map(|run| run.bytes).sum()
    }
}

/// The rows of `runs` that are not deleted.
pub(super) fn live_rows<'a>(runs: impl IntoIterator<Item = &'a Run>) -> u64 {
    runs.into_iter().map(|run| run.rows - run.deleted_rows).sum()
}

pub fn default_partition_name(settings: &Settings) -> &str {
    settings.value(DEFAULT_PARTITION_NAME)
}

/// A value of a partition column's type, as a key holds it. As in Hive, the empty string goes with
/// NULL to the default partition, and so does that partition's name.
pub fn as_partition_value(value: Scalar, settings: &Settings) -> Scalar {
    let default_name = default_partition_name(settings);
    match value {
        // Adding zero turns -0.0 into 0.0.
        Scalar::Float(value) => Scalar::Float(value + 0.0),
        _ if value.as_str().is_some_and(|text| text.is_empty() || text == default_name) => {
            Scalar::Null
        }
        _ => value,
    }
}
