//! The syntax tree of statements.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{
    Cte, Expression, FileFormat, FileOptions, FileSystem, FromClause, Name, ObjectName, Query,
    SelectItem,
};
use crate::base::dialect::Feature;
use crate::base::error::Position;
use crate::types::DataType;

/// A statement, and the parameters that it needs.
#[derive(Clone, Debug)]
pub struct Parsed {
    pub statement: Statement,
    /// One per parameter, in the order that values are supplied. Only a `:name` has a name.
    pub parameters: Vec<Option<String>>,
    /// The syntax in it that some engine refuses, each where it is first used.
    pub features: Vec<(Feature, Position)>,
}

/// What a DROP or an ALTER says that its object is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
    MaterializedView,
}

pub type Properties = BTreeMap<String, String>;

/// `PARTITION (a = 1, b)`, or empty where there is no such clause. Only INSERT and ANALYZE may
/// leave out a value.
pub type PartitionSpec = Vec<(Name, Option<Expression>)>;

#[derive(Clone, Debug)]
pub enum Statement {
    /// A statement that becomes one plan.
    Data(DataStatement),
    /// The statement is `Data`, or a `CreateTable` with a query.
    Explain {
        analyze: bool,
        formatted: bool,
        statement: Box<Statement>,
    },
    /// The statement is as that of `Explain`.
    ExplainDependency(Box<Statement>),
    CreateDatabase {
        name: Name,
        if_not_exists: bool,
        comment: Option<String>,
        properties: Properties,
    },
    /// `ALTER DATABASE name SET DBPROPERTIES (...)`
    AlterDatabase {
        name: Name,
        properties: Properties,
    },
    DropDatabase {
        name: Name,
        if_exists: bool,
        cascade: bool,
    },
    Use(Name),
    CreateTable(Box<CreateTable>),
    /// The name of a GLOBAL one has the database `global_temp`.
    CreateTemporaryView(Box<CreateView>),
    /// Spark's CACHE, UNCACHE, CLEAR CACHE and REFRESH, with the table that must exist, if any.
    Caching(Option<ObjectName>),
    /// Also `ALTER VIEW name AS query`.
    CreateView(Box<CreateView>),
    CreateMaterializedView(Box<CreateMaterializedView>),
    /// `ALTER TABLE|VIEW|MATERIALIZED VIEW name [PARTITION (...)] action`
    Alter {
        name: ObjectName,
        kind: ObjectKind,
        partition: PartitionSpec,
        action: AlterAction,
    },
    Drop {
        name: ObjectName,
        kind: ObjectKind,
        if_exists: bool,
    },
    Truncate {
        table: ObjectName,
        partition: PartitionSpec,
    },
    Analyze {
        table: ObjectName,
        partition: PartitionSpec,
    },
    /// `MSCK [REPAIR] TABLE`, and `ALTER TABLE ... RECOVER PARTITIONS`. With neither flag, it only
    /// reports.
    Repair {
        table: ObjectName,
        add: bool,
        drop: bool,
    },
    Show(Show),
    Describe(Describe),
    /// `SUMMARIZE table` is `SUMMARIZE SELECT * FROM table`.
    Summarize(Box<Query>),
    /// `SET key=value`. The key is as written, such as `hivevar:Day`. The value loses its quotes if
    /// the key is a setting that skep acts on, and keeps them if it is a variable.
    Set {
        key: String,
        value: String,
    },
    /// `SET key`, or `SET` and `SET -v` for all.
    ShowSetting(Option<String>),
    /// No keys means all.
    Reset(Vec<String>),
    Begin {
        read_only: bool,
    },
    Commit,
    Rollback,
    Lock {
        table: ObjectName,
        partition: PartitionSpec,
        exclusive: bool,
    },
    Unlock {
        table: ObjectName,
        partition: PartitionSpec,
    },
    Vacuum {
        into: Option<String>,
    },
    ExportTable {
        table: ObjectName,
        partition: PartitionSpec,
        path: String,
    },
    /// `EXPORT DATABASE [name TO] 'path'`. Without a name, all of them.
    ExportDatabase {
        name: Option<Name>,
        path: String,
    },
    /// `IMPORT DATABASE [FROM] 'path'`
    ImportDatabase {
        path: String,
    },
    /// `IMPORT [TABLE name] FROM 'path'`. Without a name, the table keeps its own.
    ImportTable {
        table: Option<ObjectName>,
        path: String,
    },
    /// A permanent function, whose name may have a database and a dot before it.
    CreateFunction {
        name: Name,
        class: String,
        or_replace: bool,
        if_not_exists: bool,
    },
    DropFunction {
        name: Name,
        if_exists: bool,
    },
    Routine(RoutineChange),
    /// `ADD JAR path ...`, `LIST FILES` and the like.
    Resource {
        action: ResourceAction,
        kind: ResourceKind,
        paths: Vec<String>,
    },
    /// The words after `dfs`.
    Dfs(Vec<String>),
    /// The text after `!`.
    Program(String),
    /// A statement about something that only a cluster has, such as roles or indexes, and which
    /// changes no answer there. It has the words that say which.
    ClusterOnly(String),
}

/// A change to the functions and macros of one connection.
#[derive(Clone, Debug)]
pub enum RoutineChange {
    CreateFunction { name: Name, class: String },
    DropFunction { name: Name, if_exists: bool },
    CreateMacro(Arc<Macro>),
    DropMacro { name: Name, if_exists: bool },
}

#[derive(Debug)]
pub struct Macro {
    pub name: Name,
    /// One without a type takes a value of any.
    pub parameters: Vec<(Name, Option<DataType>)>,
    pub body: Expression,
    /// The body's text.
    pub sql: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceAction {
    Add,
    Delete,
    List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceKind {
    File,
    Jar,
    Archive,
}

#[derive(Clone, Debug)]
pub enum DataStatement {
    Query(Box<Query>),
    Insert(Box<Insert>),
    Update(Box<Update>),
    Delete(Box<DeleteStatement>),
    Merge(Box<Merge>),
    CopyFrom {
        table: ObjectName,
        columns: Vec<Name>,
        path: FilePath,
        options: FileOptions,
    },
    CopyTo {
        query: Box<Query>,
        path: FilePath,
        options: FileOptions,
    },
    Load {
        path: FilePath,
        file_system: FileSystem,
        overwrite: bool,
        table: ObjectName,
        partition: PartitionSpec,
    },
}

impl DataStatement {
    /// Whether it is a query, or has RETURNING.
    pub fn gives_rows(&self) -> bool {
        match self {
            Self::Query(_) => true,
            Self::Insert(insert) => !insert.returning.is_empty(),
            Self::Update(update) => !update.returning.is_empty(),
            Self::Delete(delete) => !delete.returning.is_empty(),
            Self::Merge(merge) => !merge.returning.is_empty(),
            Self::CopyFrom { .. } | Self::CopyTo { .. } | Self::Load { .. } => false,
        }
    }

    /// Whether it changes tables. One that only writes files does not.
    pub fn writes_tables(&self) -> bool {
        !self.changed_tables().is_empty()
    }

    pub fn changed_tables(&self) -> Vec<&ObjectName> {
        match self {
            Self::Query(_) | Self::CopyTo { .. } => Vec::new(),
            Self::Insert(insert) => {
                let tables = insert.branches.iter().filter_map(|(to, _)| match to {
                    InsertDestination::Table { name, .. } => Some(name),
                    InsertDestination::Directory { .. } => None,
                });
                tables.collect()
            }
            Self::Update(update) => vec![&update.target.table],
            Self::Delete(delete) => vec![&delete.target.table],
            Self::Merge(merge) => vec![&merge.target.table],
            Self::CopyFrom { table, .. } | Self::Load { table, .. } => vec![table],
        }
    }
}

#[derive(Clone, Debug)]
pub struct FilePath {
    pub text: String,
    pub position: Position,
}

/// One INSERT, or with `from`, Hive's `FROM source INSERT ... SELECT ... INSERT ... SELECT ...`.
#[derive(Clone, Debug)]
pub struct Insert {
    pub ctes: Vec<Cte>,
    /// What the branches read in place of a FROM clause of their own.
    pub from: Option<Box<FromClause>>,
    pub branches: Vec<(InsertDestination, Query)>,
    pub on_conflict: Option<OnConflict>,
    pub returning: Vec<SelectItem>,
}

/// What an INSERT does with a row whose key the table has already.
#[derive(Clone, Debug)]
pub struct OnConflict {
    /// Those of one key. With none, it is about any key.
    pub columns: Vec<Name>,
    pub action: ConflictAction,
    pub position: Position,
}

#[derive(Clone, Debug)]
pub enum ConflictAction {
    /// Also `INSERT OR IGNORE`.
    Nothing,
    Update {
        assignments: Assignments,
        filter: Option<Expression>,
    },
    /// `INSERT OR REPLACE`
    Replace,
}

/// Where an INSERT puts its rows.
#[derive(Clone, Debug)]
pub enum InsertDestination {
    Table {
        name: ObjectName,
        overwrite: bool,
        partition: PartitionSpec,
        if_not_exists: bool,
        columns: Vec<Name>,
        by_name: bool,
    },
    Directory {
        path: FilePath,
        file_system: FileSystem,
        format: FileFormat,
    },
}

/// The database of global temporary views.
pub const GLOBAL_TEMP: &str = "global_temp";

/// The property that has the format after a table's USING, as in Spark.
pub const PROVIDER: &str = "spark.sql.sources.provider";

/// The table that an UPDATE, DELETE or MERGE changes.
#[derive(Clone, Debug)]
pub struct ChangedTable {
    pub table: ObjectName,
    pub alias: Option<Name>,
}

impl ChangedTable {
    /// What its columns may be qualified by.
    pub fn qualifier(&self) -> &str {
        self.alias.as_ref().map_or(&self.table.name, |alias| &alias.text)
    }
}

/// `SET column = value, ...`
pub type Assignments = Vec<(Name, Expression)>;

#[derive(Clone, Debug)]
pub struct Update {
    pub ctes: Vec<Cte>,
    pub target: ChangedTable,
    pub assignments: Assignments,
    pub from: Option<Box<FromClause>>,
    pub filter: Option<Expression>,
    pub returning: Vec<SelectItem>,
}

#[derive(Clone, Debug)]
pub struct DeleteStatement {
    pub ctes: Vec<Cte>,
    pub target: ChangedTable,
    pub using: Option<Box<FromClause>>,
    pub filter: Option<Expression>,
    pub returning: Vec<SelectItem>,
}

#[derive(Clone, Debug)]
pub struct Merge {
    pub ctes: Vec<Cte>,
    pub target: ChangedTable,
    pub source: FromClause,
    pub on: Expression,
    pub clauses: Vec<MergeClause>,
    pub returning: Vec<SelectItem>,
}

/// `WHEN rows [AND condition] THEN action`
#[derive(Clone, Debug)]
pub struct MergeClause {
    pub rows: MergeRows,
    pub condition: Option<Expression>,
    pub action: MergeAction,
}

/// The rows that a clause of MERGE is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeRows {
    Matched,
    /// `NOT MATCHED [BY TARGET]`
    OnlyInSource,
    /// `NOT MATCHED BY SOURCE`
    OnlyInTarget,
}

#[derive(Clone, Debug)]
pub enum MergeAction {
    Update(Assignments),
    Delete,
    Insert {
        columns: Vec<Name>,
        values: Vec<Expression>,
        position: Position,
    },
    /// `UPDATE SET *` or `INSERT *`: each column gets the source's of the same name.
    TakeAll(Position),
}

#[derive(Clone, Debug)]
pub struct CreateTable {
    pub name: ObjectName,
    pub or_replace: bool,
    pub if_not_exists: bool,
    pub temporary: bool,
    pub external: bool,
    pub columns: Vec<ColumnDefinition>,
    pub partition_columns: Vec<ColumnDefinition>,
    /// `PARTITIONED BY (a, b)` without types, which names columns of the list or of the query.
    pub partition_names: Vec<Name>,
    pub clustering: Option<Clustering>,
    pub skew: Option<SkewedBy>,
    pub file_format: FileFormat,
    /// Whether it says STORED AS, even of the default.
    pub names_format: bool,
    pub location: Option<FilePath>,
    pub comment: Option<String>,
    pub properties: Properties,
    pub like: Option<ObjectName>,
    pub query: Option<Query>,
    /// Those that are no part of a column's definition.
    pub constraints: Vec<ConstraintDefinition>,
}

impl CreateTable {
    /// With no columns or clauses yet.
    pub fn named(name: ObjectName) -> Self {
        Self {
            name,
            or_replace: false,
            if_not_exists: false,
            temporary: false,
            external: false,
            columns: Vec::new(),
            partition_columns: Vec::new(),
            partition_names: Vec::new(),
            clustering: None,
            skew: None,
            file_format: FileFormat::default(),
            names_format: false,
            location: None,
            comment: None,
            properties: Properties::new(),
            like: None,
            query: None,
            constraints: Vec::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    pub name: Name,
    pub data_type: DataType,
    pub not_null: bool,
    /// The expression, and its text.
    pub default: Option<(Expression, String)>,
    pub comment: Option<String>,
    pub constraints: Vec<ConstraintDefinition>,
}

#[derive(Clone, Debug)]
pub struct ConstraintDefinition {
    pub name: Option<Name>,
    pub rule: ConstraintRule,
    /// `None` if it says neither ENABLE nor DISABLE.
    pub is_enabled: Option<bool>,
    pub position: Position,
}

#[derive(Clone, Debug)]
pub enum ConstraintRule {
    PrimaryKey(Vec<Name>),
    Unique(Vec<Name>),
    /// Without `parent_columns`, it refers to the parent's primary key.
    ForeignKey {
        columns: Vec<Name>,
        parent: ObjectName,
        parent_columns: Vec<Name>,
    },
    /// The condition, and its text.
    Check {
        condition: Expression,
        sql: String,
    },
}

/// `CLUSTERED BY (columns) SORTED BY (...) INTO buckets BUCKETS`, or `SORTED BY` alone, with no
/// columns.
#[derive(Clone, Debug, Default)]
pub struct Clustering {
    pub columns: Vec<Name>,
    pub buckets: u32,
    /// Each column, and whether it descends.
    pub sorted_by: Vec<(Name, bool)>,
}

#[derive(Clone, Debug)]
pub struct SkewedBy {
    pub columns: Vec<Name>,
    pub values: Vec<Vec<Expression>>,
}

#[derive(Clone, Debug)]
pub struct CreateView {
    pub name: ObjectName,
    pub or_replace: bool,
    pub if_not_exists: bool,
    /// `ALTER VIEW ... AS`, which also sets `or_replace`.
    pub must_exist: bool,
    /// Each name, with its comment.
    pub columns: Vec<(Name, Option<String>)>,
    pub comment: Option<String>,
    pub properties: Properties,
    pub query: Query,
    /// The query's text, and the byte of the statement at which that starts.
    pub sql: String,
    pub sql_start: usize,
}

#[derive(Clone, Debug)]
pub struct CreateMaterializedView {
    /// The table that holds the rows. It has a query.
    pub table: CreateTable,
    pub rewrite_enabled: bool,
    /// The query's text.
    pub sql: String,
}

impl CreateMaterializedView {
    /// The number of buckets unless `INTO n BUCKETS` gives one, which Hive's syntax cannot.
    pub const BUCKETS: u32 = 32;
}

#[derive(Clone, Debug)]
pub enum AlterAction {
    Rename(ObjectName),
    SetProperties(Properties),
    UnsetProperties {
        keys: Vec<String>,
        if_exists: bool,
    },
    AddColumns(Vec<ColumnDefinition>, Cascade),
    ReplaceColumns(Vec<ColumnDefinition>, Cascade),
    ChangeColumn {
        old: Name,
        new: Box<ColumnDefinition>,
        place: Option<ColumnPlace>,
        cascade: Cascade,
    },
    RenameColumn {
        old: Name,
        new: Name,
    },
    DropColumn {
        name: Name,
        if_exists: bool,
    },
    /// Each partition, with its `LOCATION`.
    AddPartitions {
        partitions: Vec<(PartitionSpec, Option<FilePath>)>,
        if_not_exists: bool,
    },
    /// The terms of each `PARTITION (a = 1, b < 2)`.
    DropPartitions {
        predicates: Vec<Vec<Expression>>,
        if_exists: bool,
    },
    /// The new key of the statement's partition.
    RenamePartition(PartitionSpec),
    /// Takes these partitions from the table of that name.
    ExchangePartition(PartitionSpec, ObjectName),
    Cluster(Clustering),
    /// `INTO n BUCKETS`
    SetBuckets(u32),
    NotClustered,
    NotSorted,
    /// `None` is `NOT SKEWED`.
    Skew(Option<SkewedBy>),
    /// As [`FileFormat::stored_as`], and the class of a SerDe if that is given too.
    SetFileFormat(Option<String>, Option<String>),
    /// `SET SERDE class [WITH SERDEPROPERTIES (...)]`, or `SET SERDEPROPERTIES (...)`.
    SetSerde {
        class: Option<String>,
        properties: Properties,
    },
    UnsetSerdeProperties(Vec<String>),
    SetLocation(FilePath),
    Compact(CompactionKind),
    AddConstraint(Box<ConstraintDefinition>),
    DropConstraint {
        name: Name,
        if_exists: bool,
    },
    /// Changes nothing: `TOUCH`, or a change to what only a cluster keeps, such as an owner or an
    /// archive.
    Touch,
    /// This and the next are for materialized views only.
    Rebuild,
    SetRewrite(bool),
}

/// Whether a change of columns says CASCADE, without which Hive leaves old partitions as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cascade {
    ToPartitions,
    TableOnly,
}

#[derive(Clone, Debug)]
pub enum ColumnPlace {
    First,
    After(Name),
}

/// A pattern is the text after `LIKE`, as written.
#[derive(Clone, Debug)]
pub enum Show {
    Databases {
        pattern: Option<String>,
    },
    Tables {
        database: Option<Name>,
        pattern: Option<String>,
        views_only: bool,
    },
    /// `SHOW TABLE EXTENDED`
    TableStatus {
        database: Option<Name>,
        pattern: String,
        partition: PartitionSpec,
    },
    MaterializedViews {
        database: Option<Name>,
        pattern: Option<String>,
    },
    Columns {
        table: ObjectName,
        pattern: Option<String>,
    },
    /// The predicate has the terms of `PARTITION (...)` and of `WHERE`.
    Partitions {
        table: ObjectName,
        predicate: Vec<Expression>,
        limit: Option<u64>,
    },
    CreateTable(ObjectName),
    CreateDatabase(Name),
    Properties {
        table: ObjectName,
        key: Option<String>,
    },
    Functions {
        pattern: Option<String>,
    },
    Locks {
        table: Option<ObjectName>,
        partition: PartitionSpec,
        extended: bool,
    },
    Transactions,
}

#[derive(Clone, Debug)]
pub enum Describe {
    Table {
        name: ObjectName,
        partition: PartitionSpec,
        column: Option<Name>,
        form: DescribeForm,
    },
    /// Also `DESCRIBE 'file.csv'`.
    Query(Box<Query>),
    Database {
        name: Name,
        extended: bool,
    },
    Function {
        name: Name,
        extended: bool,
    },
}

/// The word after DESCRIBE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescribeForm {
    Brief,
    Extended,
    Formatted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompactionKind {
    /// Merges all the runs of a partition: `COMPACT 'major'` and `CONCATENATE`.
    Major,
    /// Merges runs only where that pays, as background compaction does.
    Minor,
}
