//! The records of the metadata trees.
//!
//! The stored types here *are* the file format, and are kept apart from the types in memory so that
//! those can change. A later version may add a field at the end of a record, a variant at the end
//! of an enum, or a key prefix.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bincode::{Decode, Encode};

use super::DatabaseDefinition;
use super::constraint::{Constraint, ConstraintKind, Reference};
use super::table::{
    BucketHash, Bucketing, ColumnDefault, Layout, MaterializedView, Partition, Skew, SortColumn,
    Star, StarMember, Table, TableColumn, TableId, TableKind, ViewLayout,
};
use crate::base::dialect::EMULATE;
use crate::base::error::{Result, bail};
use crate::base::settings::Emulation;
use crate::sql::{FileFormat, TableName};
use crate::storage::Extent;
use crate::storage::columnar::Run;
use crate::storage::record::{Stored, decode, decode_extended, decode_start, encode};
use crate::storage::tree::TreeValue;
use crate::types::{DataType, Scalar};

/// More than any table may declare.
const MAX_BUCKETS: u32 = 1 << 20;

/// Something that is kept in a tree.
pub trait Record: Sized + Send + Sync + 'static {
    fn to_bytes(&self) -> Result<Vec<u8>>;
    fn from_bytes(bytes: &[u8]) -> Result<Self>;

    fn to_value(self: Arc<Self>) -> Result<TreeValue> {
        Ok(TreeValue::new(self.to_bytes()?, self))
    }

    fn from_value(value: Arc<TreeValue>) -> Result<Arc<Self>> {
        value.decoded(Self::from_bytes)
    }
}

impl Record for TableId {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(&self.0)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes).map(Self)
    }
}

impl Record for DatabaseDefinition {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(&(&self.name, &self.comment, &self.properties))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (name, comment, properties) = decode(bytes)?;
        Ok(Self { name, comment, properties })
    }
}

/// What changes whenever a table's rows do. It is apart from the definition, which may be large.
#[derive(Clone, Encode, Decode)]
pub struct Contents {
    pub database: String,
    pub name: String,
    /// The commit that last changed the definition.
    pub defined: u64,
    /// The commit that last changed the rows or the set of partitions. Compaction does neither.
    pub changed: u64,
    /// The root of the table's tree of partitions.
    pub partitions: Option<Extent>,
}

impl Contents {
    pub fn table_name(&self) -> TableName {
        TableName { database: self.database.clone(), name: self.name.clone() }
    }
}

impl Record for Contents {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }
}

/// What a materialized view's rows were computed from.
#[derive(Encode, Decode)]
pub struct Build {
    pub view: u64,
    /// Each base's id, and its [`Contents::changed`] at the time. `None` matches no version.
    pub bases: Vec<(u64, Option<u64>)>,
    /// Its query also read files or system tables, which have no versions.
    pub has_unversioned: bool,
    /// The members of its star that have dropped or repeated a row.
    pub uneven: BTreeSet<usize>,
}

impl Build {
    pub fn tables(&self) -> impl Iterator<Item = TableId> {
        self.bases.iter().map(|(base, _)| TableId(*base))
    }
}

impl Record for Build {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }
}

/// A partition, with as much of its history as finding conflicts takes.
#[derive(Clone)]
pub struct PartitionEntry {
    pub partition: Arc<Partition>,
    /// For each run, the commit that added its newest rows.
    pub added: Vec<u64>,
    /// The commit that last changed the rows.
    pub changed: u64,
    /// The commit that last did so other than by appending.
    pub rewritten: u64,
}

impl PartitionEntry {
    /// Each run, with the commit that added its newest rows.
    pub fn runs(&self) -> impl Iterator<Item = (Run, u64)> {
        self.partition.runs.iter().cloned().zip(self.added.iter().copied())
    }

    pub fn set_runs(&mut self, runs: Vec<(Run, u64)>) {
        let (runs, added) = runs.into_iter().unzip();
        Arc::make_mut(&mut self.partition).runs = runs;
        self.added = added;
    }
}

#[derive(Encode, Decode)]
struct StoredPartition {
    key: Vec<Stored<Scalar>>,
    layout: StoredLayout,
    runs: Vec<(Run, u64)>,
    location: Option<String>,
    changed: u64,
    rewritten: u64,
}

impl Record for PartitionEntry {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = encode(&StoredPartition {
            key: store_values(&self.partition.key),
            layout: StoredLayout::new(&self.partition.layout),
            runs: self.runs().collect(),
            location: self.partition.location.clone(),
            changed: self.changed,
            rewritten: self.rewritten,
        })?;
        if !self.partition.undeclared_columns.is_empty() {
            bytes.extend(encode(&self.partition.undeclared_columns)?);
        }
        Ok(bytes)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (stored, undeclared_columns) = decode_extended(bytes)?;
        let StoredPartition { key, layout, runs, location, changed, rewritten } = stored;
        // The bound keeps sums of these numbers from overflowing.
        let is_impossible =
            |run: &Run| run.deleted_rows > run.rows || run.rows.max(run.bytes) >= 1 << 48;
        if runs.iter().any(|(run, _)| is_impossible(run)) {
            bail!(Corrupt, "a partition's record has an impossible run");
        }
        let (runs, added) = runs.into_iter().unzip();
        let partition = Partition {
            key: load_values(key),
            layout: layout.load()?,
            runs,
            location,
            undeclared_columns: undeclared_columns.unwrap_or_default(),
            picked: BTreeMap::new(),
        };
        Ok(Self { partition: Arc::new(partition), added, changed, rewritten })
    }
}

#[derive(Encode, Decode)]
struct StoredLayout {
    /// The column ids, the number of buckets, and the hash.
    bucketing: Option<(Vec<u32>, u32, StoredHash)>,
    /// Each column's id, and whether it descends.
    sorted_by: Vec<(u32, bool)>,
}

#[derive(Encode, Decode)]
enum StoredHash {
    Spark,
}

impl StoredLayout {
    fn new(layout: &Layout) -> Self {
        let bucketing =
            layout.bucketing.clone().map(|Bucketing { columns, count, hash }| match hash {
                BucketHash::Spark => (columns, count, StoredHash::Spark),
            });
        Self {
            bucketing,
            sorted_by: layout.sorted_by.iter().map(|sort| (sort.column, sort.descending)).collect(),
        }
    }

    fn load(self) -> Result<Layout> {
        let bucketing = match self.bucketing {
            Some((columns, count, _))
                if !(1..=MAX_BUCKETS).contains(&count) || columns.is_empty() =>
            {
                bail!(Corrupt, "a layout has impossible buckets")
            }
            Some((columns, count, StoredHash::Spark)) => {
                Some(Bucketing { columns, count, hash: BucketHash::Spark })
            }
            None => None,
        };
        let sorted_by = self
            .sorted_by
            .into_iter()
            .map(|(column, descending)| SortColumn { column, descending });
        Ok(Layout { bucketing, sorted_by: sorted_by.collect() })
    }
}

#[derive(Encode, Decode)]
struct StoredTable {
    id: u64,
    database: String,
    name: String,
    kind: StoredKind,
    columns: Vec<StoredColumn>,
    partition_columns: Vec<StoredColumn>,
    next_column_id: u32,
    layout: StoredLayout,
    skew: Option<StoredSkew>,
    stored_as: Option<String>,
    serde: Option<String>,
    serde_properties: BTreeMap<String, String>,
    comment: Option<String>,
    properties: BTreeMap<String, String>,
}

#[derive(Encode, Decode)]
enum StoredKind {
    Managed,
    Temporary,
    External {
        location: String,
    },
    View {
        sql: String,
        database: String,
    },
    MaterializedView {
        sql: String,
        database: String,
        rewrite_enabled: bool,
        layout: StoredViewLayout,
        star: Option<StoredStar>,
    },
    Dimension {
        view: u64,
    },
}

#[derive(Encode, Decode)]
enum StoredViewLayout {
    Redundant,
    Indexed,
}

#[derive(Encode, Decode)]
struct StoredStar {
    columns: Vec<StoredColumn>,
    declared_partition_columns: usize,
    fact_partition: Vec<usize>,
    members: Vec<StoredMember>,
}

#[derive(Encode, Decode)]
struct StoredMember {
    place: usize,
    table: u64,
    link: Option<u32>,
    copy: Option<u64>,
    columns: Vec<(u32, u32)>,
}

impl StoredKind {
    fn new(kind: TableKind) -> Self {
        match kind {
            TableKind::Managed => Self::Managed,
            TableKind::Temporary => Self::Temporary,
            TableKind::External { location } => Self::External { location },
            TableKind::View { sql, database } => Self::View { sql, database },
            TableKind::MaterializedView(MaterializedView {
                sql,
                database,
                rewrite_enabled,
                layout,
                star,
            }) => {
                let layout = match layout {
                    ViewLayout::Redundant => StoredViewLayout::Redundant,
                    ViewLayout::Indexed => StoredViewLayout::Indexed,
                };
                Self::MaterializedView {
                    sql,
                    database,
                    rewrite_enabled,
                    layout,
                    star: star.map(StoredStar::new),
                }
            }
            TableKind::Dimension { view } => Self::Dimension { view: view.0 },
        }
    }

    fn load(self) -> TableKind {
        match self {
            Self::Managed => TableKind::Managed,
            Self::Temporary => TableKind::Temporary,
            Self::External { location } => TableKind::External { location },
            Self::View { sql, database } => TableKind::View { sql, database },
            Self::MaterializedView { sql, database, rewrite_enabled, layout, star } => {
                let layout = match layout {
                    StoredViewLayout::Redundant => ViewLayout::Redundant,
                    StoredViewLayout::Indexed => ViewLayout::Indexed,
                };
                let star = star.map(StoredStar::load);
                TableKind::MaterializedView(MaterializedView {
                    sql,
                    database,
                    rewrite_enabled,
                    layout,
                    star,
                })
            }
            Self::Dimension { view } => TableKind::Dimension { view: TableId(view) },
        }
    }
}

impl StoredStar {
    fn new(Star { columns, declared_partition_columns, fact_partition, members }: Star) -> Self {
        let member = |StarMember { place, table, link, copy, columns }| StoredMember {
            place,
            table: table.0,
            link,
            copy: copy.map(|copy| copy.0),
            columns,
        };
        let columns = columns.into_iter().map(StoredColumn::new).collect();
        Self {
            columns,
            declared_partition_columns,
            fact_partition,
            members: members.into_iter().map(member).collect(),
        }
    }

    fn load(self) -> Star {
        let member = |StoredMember { place, table, link, copy, columns }| StarMember {
            place,
            table: TableId(table),
            link,
            copy: copy.map(TableId),
            columns,
        };
        Star {
            columns: self.columns.into_iter().map(StoredColumn::load).collect(),
            declared_partition_columns: self.declared_partition_columns,
            fact_partition: self.fact_partition,
            members: self.members.into_iter().map(member).collect(),
        }
    }
}

#[derive(Encode, Decode)]
struct StoredSkew {
    columns: Vec<u32>,
    values: Vec<Vec<Stored<Scalar>>>,
}

#[derive(Encode, Decode)]
struct StoredColumn {
    id: u32,
    name: String,
    data_type: Stored<DataType>,
    not_null: bool,
    default: Option<String>,
    comment: Option<String>,
}

impl StoredColumn {
    fn new(TableColumn { id, name, data_type, not_null, default, comment }: TableColumn) -> Self {
        Self {
            id,
            name,
            data_type: Stored(data_type),
            not_null,
            default: default.map(|default| default.sql),
            comment,
        }
    }

    fn load(self) -> TableColumn {
        let Self { id, name, data_type: Stored(data_type), not_null, default, comment } = self;
        // `load_emulations` sets the real emulation, which is stored after the table.
        let default = default.map(|sql| ColumnDefault { sql, emulation: Emulation::Off });
        TableColumn { id, name, data_type, not_null, default, comment }
    }
}

/// Since version 2 this follows a [`StoredTable`]: for each default that was written under an
/// `emulate` other than `off`, its column's id and the name of that setting.
type StoredEmulations = Vec<(u32, String)>;

fn store_emulations(table: &Table) -> StoredEmulations {
    let emulations = table
        .all_columns()
        .filter_map(|column| Some((column.id, column.default.as_ref()?.emulation)));
    let unusual = emulations.filter(|(_, emulation)| *emulation != Emulation::Off);
    unusual.map(|(id, emulation)| (id, emulation.name().into())).collect()
}

/// Gives stored SQL the meaning that it was written with. A record of version 1 has no list, and
/// Hive's meaning.
fn load_emulations(table: &mut Table, stored: Option<StoredEmulations>) -> Result<()> {
    if stored.is_none() && table.query().is_some() {
        table.properties.insert(EMULATE.into(), Emulation::Hive4.name().into());
    }
    let names: Option<BTreeMap<u32, String>> = stored.map(BTreeMap::from_iter);
    for column in table.columns.iter_mut().chain(&mut table.partition_columns) {
        let Some(default) = &mut column.default else { continue };
        default.emulation = match names.as_ref().map(|names| names.get(&column.id)) {
            // The record is of version 1.
            None => Emulation::Hive4,
            // Version 2 lists only the defaults that were not written under `off`.
            Some(None) => Emulation::Off,
            Some(Some(name)) => match Emulation::named(name) {
                Some(emulation) => emulation,
                None => bail!(Corrupt, "the default of {} has an unknown dialect", column.name),
            },
        };
    }
    Ok(())
}

/// A list of these follows the emulations, unless it would be empty.
#[derive(Encode, Decode)]
struct StoredConstraint {
    name: String,
    columns: Vec<u32>,
    is_enforced: bool,
    kind: StoredConstraintKind,
}

#[derive(Encode, Decode)]
enum StoredConstraintKind {
    PrimaryKey,
    Unique,
    ForeignKey { database: String, table: String, columns: Vec<String> },
    Check { sql: String, emulation: String },
}

impl StoredConstraint {
    fn new(Constraint { name, columns, kind, is_enforced }: Constraint) -> Self {
        let kind = match kind {
            ConstraintKind::PrimaryKey => StoredConstraintKind::PrimaryKey,
            ConstraintKind::Unique => StoredConstraintKind::Unique,
            ConstraintKind::ForeignKey(Reference { parent, columns }) => {
                let TableName { database, name: table } = parent;
                StoredConstraintKind::ForeignKey { database, table, columns }
            }
            ConstraintKind::Check { sql, emulation } => {
                StoredConstraintKind::Check { sql, emulation: emulation.name().into() }
            }
        };
        Self { name, columns, is_enforced, kind }
    }

    fn load(self) -> Result<Constraint> {
        let Self { name, columns, is_enforced, kind } = self;
        let kind = match kind {
            StoredConstraintKind::Check { sql, emulation } => match Emulation::named(&emulation) {
                Some(emulation) => ConstraintKind::Check { sql, emulation },
                None => bail!(Corrupt, "the constraint {name} has an unknown dialect"),
            },
            _ if columns.is_empty() => bail!(Corrupt, "the key {name} has no columns"),
            StoredConstraintKind::PrimaryKey => ConstraintKind::PrimaryKey,
            StoredConstraintKind::Unique => ConstraintKind::Unique,
            StoredConstraintKind::ForeignKey { database, table, columns } => {
                let parent = TableName { database, name: table };
                ConstraintKind::ForeignKey(Reference { parent, columns })
            }
        };
        Ok(Constraint { name, columns, kind, is_enforced })
    }
}

impl Record for Table {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        if let Some(flaw) = self.flaw() {
            bail!(Internal, "table {} could not be read if it were stored: {flaw}", self.name);
        }
        let table = self.clone();
        let stored = StoredTable {
            id: table.id.0,
            database: table.name.database,
            name: table.name.name,
            kind: StoredKind::new(table.kind),
            columns: table.columns.into_iter().map(StoredColumn::new).collect(),
            partition_columns: table.partition_columns.into_iter().map(StoredColumn::new).collect(),
            next_column_id: table.next_column_id,
            layout: StoredLayout::new(&table.layout),
            skew: table.skew.map(|Skew { columns, values }| StoredSkew {
                columns,
                values: values.iter().map(|row| store_values(row)).collect(),
            }),
            stored_as: table.file_format.stored_as,
            serde: table.file_format.serde,
            serde_properties: table.file_format.properties,
            comment: table.comment,
            properties: table.properties,
        };
        let mut bytes = encode(&(stored, store_emulations(self)))?;
        if !table.constraints.is_empty() {
            let constraints = table.constraints.into_iter().map(StoredConstraint::new);
            bytes.extend(encode(&constraints.collect::<Vec<_>>())?);
        }
        Ok(bytes)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (stored, added): (StoredTable, _) = decode_start(bytes)?;
        let added = if added.is_empty() { None } else { Some(decode_extended(added)?) };
        let (emulations, constraints) = added.unzip();
        let constraints: Vec<StoredConstraint> = constraints.flatten().unwrap_or_default();
        let mut table = Self {
            id: TableId(stored.id),
            name: TableName { database: stored.database, name: stored.name },
            kind: stored.kind.load(),
            columns: stored.columns.into_iter().map(StoredColumn::load).collect(),
            partition_columns: stored
                .partition_columns
                .into_iter()
                .map(StoredColumn::load)
                .collect(),
            next_column_id: stored.next_column_id,
            layout: stored.layout.load()?,
            skew: stored.skew.map(|StoredSkew { columns, values }| Skew {
                columns,
                values: values.into_iter().map(load_values).collect(),
            }),
            constraints: constraints
                .into_iter()
                .map(StoredConstraint::load)
                .collect::<Result<_>>()?,
            file_format: FileFormat {
                stored_as: stored.stored_as,
                serde: stored.serde,
                properties: stored.serde_properties,
            },
            comment: stored.comment,
            properties: stored.properties,
        };
        load_emulations(&mut table, emulations)?;
        match table.flaw() {
            Some(flaw) => {
                bail!(Corrupt, "the definition of table {} is damaged: {flaw}", table.name)
            }
            None => Ok(table),
        }
    }
}

fn store_values(values: &[Scalar]) -> Vec<Stored<Scalar>> {
    values.iter().cloned().map(Stored).collect()
}

fn load_values(values: Vec<Stored<Scalar>>) -> Vec<Scalar> {
    values.into_iter().map(|value| value.0).collect()
}
