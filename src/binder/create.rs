//! Turns CREATE TABLE, and the clauses that ALTER shares, into the catalog's definitions.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use super::errors::{At, counted};
use super::files::{FileRequest, Files};
use super::insert::{Insertion, named_columns};
use super::partition::constant_for_column;
use super::state::Binder;
use crate::base::dialect::{Dialect, EMULATE, Feature, TableFiles};
use crate::base::error::{Result, bail, error};
use crate::base::settings::Emulation;
use crate::base::settings::keys::{DEFAULT_FILE_FORMAT, WAREHOUSE_FOLDER};
use crate::catalog::{
    BucketHash, Bucketing, ColumnDefault, DEFAULT_DATABASE, Layout, Skew, SortColumn, Table,
    TableColumn, TableId, TableKind,
};
use crate::files::avro_columns;
use crate::plan::Plan;
use crate::sql::{
    self, Clustering, ColumnDefinition, CreateTable, FileFormat, FilePath, FileSystem, Name,
    Properties, SkewedBy, TableName, limits,
};
use crate::types::format::escape_path_name;
use crate::types::{DataType, StructField};

/// The property with which Hive 4 marks a table that is kept as an external one, although it was
/// not declared so.
pub const TRANSLATED_TO_EXTERNAL: &str = "TRANSLATED_TO_EXTERNAL";

/// The property that lets Hive delete an external table's files.
pub const PURGE: &str = "external.table.purge";

impl Binder<'_> {
    /// The new table and, for `AS SELECT`, the plan that fills it. Whether the name is free is not
    /// checked.
    pub fn create_table(
        &mut self,
        create: &CreateTable,
        id: TableId,
    ) -> Result<(Arc<Table>, Option<Plan>)> {
        let kind = self.table_kind(create)?;
        self.define_table(create, id, kind)
    }

    /// Binds the definition of a table or a materialized view, and the plan that fills it, if any.
    pub(super) fn define_table(
        &mut self,
        create: &CreateTable,
        id: TableId,
        kind: TableKind,
    ) -> Result<(Arc<Table>, Option<Plan>)> {
        let position = create.name.position;
        let mut table = empty_table(id, create.name.qualified(&self.database), kind);
        // SHOW CREATE TABLE gives this property to a table whose defaults were written in another
        // dialect.
        let emulation = match create.properties.get(EMULATE) {
            Some(name) => Emulation::parse(name).at(position)?,
            None => self.context.call.settings.emulate,
        };
        let rows = create.query.as_ref().map(|query| self.query(query)).transpose()?;

        // The columns come from LIKE, from the query, or from the statement's own lists.
        if let Some(like) = &create.like {
            let model = self.table(like)?.declared().into_owned();
            table = Table { id, name: table.name, kind: table.kind, comment: None, ..model };
            table.properties.retain(|key, _| key == "bucketing_version");
            // As in Hive and PostgreSQL, only NOT NULL comes along.
            table.constraints.clear();
        } else if let Some(rows) = &rows
            && create.columns.is_empty()
        {
            for (name, field) in &rows.columns {
                if field.data_type == DataType::Null {
                    self.allow(Feature::Extension("a column of bare NULLs")).at(position)?;
                }
                let data_type = storable(&field.data_type).at(position)?;
                table.columns.push(plain_column(table.columns.len(), name, data_type));
            }
            table.next_column_id = table.columns.len() as u32;
        }
        if table.columns.is_empty() && create.columns.is_empty() {
            table.file_format = create.file_format.clone();
            table.properties = create.properties.clone();
            let columns = match create.properties.get(sql::PROVIDER) {
                Some(format) if table.is_external() => self.columns_of_files(create, format),
                _ => self.columns_of_serde(&table),
            };
            for (name, data_type) in columns.at(position)? {
                table.columns.push(plain_column(table.columns.len(), &name, data_type));
            }
            table.next_column_id = table.columns.len() as u32;
        }
        for definition in &create.columns {
            table.columns.push(self.column_in_dialect(
                emulation,
                definition,
                table.next_column_id,
            )?);
            table.next_column_id += 1;
        }
        for definition in &create.partition_columns {
            table.partition_columns.push(self.column_in_dialect(
                emulation,
                definition,
                table.next_column_id,
            )?);
            table.next_column_id += 1;
        }
        let definitions = create.columns.iter().chain(&create.partition_columns);
        check_names(&table, definitions.map(|definition| &definition.name)).at(position)?;

        // The query's columns stay in this order, although PARTITIONED BY may move some to the end.
        let written_order: Vec<u32> = table.all_columns().map(|column| column.id).collect();
        move_to_partition(&mut table, &create.partition_names).at(position)?;
        self.table_clauses(&mut table, create)?;
        self.as_defined_by_hive(&mut table, create);
        let definitions = create.columns.iter().chain(&create.partition_columns);
        let constraints =
            definitions.flat_map(|column| &column.constraints).chain(&create.constraints);
        self.add_constraints(&mut table, &constraints.cloned().collect::<Vec<_>>(), emulation)?;
        sort_by_primary_key(&mut table);
        self.check_format(&table).at(position)?;

        let table = Arc::new(table);
        let (Some(rows), Some(query)) = (rows, &create.query) else { return Ok((table, None)) };
        table.file_format.require_known().at(position)?;
        let mut into = Insertion::dynamic(&table, &[])?;
        // The files of an earlier table at that location are not among the query's rows.
        into.overwrite = table.is_external();
        into.columns = written_order.iter().filter_map(|id| table.column_by_id(*id)).collect();
        let plan = self.store(rows, &into).at(query.position)?;
        self.check_partition_filters(&plan)?;
        Ok((table.clone(), Some(self.as_written_by_hive(plan, position)?)))
    }

    fn table_kind(&mut self, create: &CreateTable) -> Result<TableKind> {
        let stored = if create.temporary { TableKind::Temporary } else { TableKind::Managed };
        let settings = &self.context.call.settings;
        let has_cluster = settings.fs_root.is_some() && self.context.files.is_some();
        let Some(location) = &create.location else {
            // Without a cluster, an external table with no LOCATION has no place for files, and is
            // like any other.
            if !create.external || !has_cluster {
                return Ok(stored);
            }
            let TableName { database, name } = create.name.qualified(&self.database);
            let mut location = settings.value(WAREHOUSE_FOLDER).trim_end_matches('/').to_owned();
            if database != DEFAULT_DATABASE {
                location += &format!("/{}.db", escape_path_name(&database));
            }
            location += &format!("/{}", escape_path_name(&name));
            return self.external(&FilePath { text: location, position: create.name.position });
        };
        // On a cluster every table is a folder, which other programs may fill or read.
        let is_imitated = self.dialect.table_files == TableFiles::Imitated;
        let is_plain = !create.temporary && !create.properties.contains_key("transactional");
        let can_be_made = |files: &dyn Files| files.has_parent(&location.text);
        let has_place = has_cluster || self.context.files.is_some_and(can_be_made);
        if create.external || (has_place && is_imitated && is_plain) {
            return self.external(location);
        }
        // Hive would make the files that are there the table's rows.
        if create.query.is_none()
            && self.context.files.is_some_and(|files| files.holds_data(&location.text))
        {
            let error = error!(
                Unsupported,
                "{} holds files, which only an EXTERNAL table would read", location.text
            );
            let hint = "write CREATE EXTERNAL TABLE, or leave LOCATION out and use LOAD DATA";
            return Err(error.with_hint(hint).at(location.position));
        }
        self.warn(
            location.position,
            "LOCATION has no effect: only an EXTERNAL table is outside the database file",
        );
        Ok(stored)
    }

    fn external(&self, location: &FilePath) -> Result<TableKind> {
        let files = self.files(location.position)?;
        let location = files.paths().stored_location(&location.text).at(location.position)?;
        Ok(TableKind::External { location })
    }

    /// The columns of a table of Spark's that lists none, and has them from its files.
    fn columns_of_files(
        &self,
        create: &CreateTable,
        format: &str,
    ) -> Result<Vec<(String, DataType)>> {
        let Some(location) = &create.location else { return Ok(Vec::new()) };
        let mut options = Vec::new();
        if format == "csv" {
            let has_header = create.properties.contains_key("skip.header.line.count");
            let delimiter =
                create.file_format.properties.get("separatorChar").map_or(",", String::as_str);
            options.extend([
                ("header".into(), has_header.to_string()),
                ("delimiter".into(), delimiter.into()),
            ]);
        }
        let files = self.files(location.position)?;
        let folder = files.paths().resolve(&location.text, FileSystem::Cluster)?;
        let patterns = [folder.to_string_lossy().into_owned()];
        let found = files.open(FileRequest::Query {
            patterns: &patterns,
            format: Some(format),
            options: &options,
        })?;
        if found.has_partition_folders() {
            let error =
                error!(Unsupported, "a table whose files are in partitions must list its columns");
            return Err(
                error.with_hint("add them and PARTITIONED BY, and then run MSCK REPAIR TABLE")
            );
        }
        Ok(found.columns())
    }

    /// The columns of a table that lists none, and leaves them to its SerDe.
    fn columns_of_serde(&self, table: &Table) -> Result<Vec<(String, DataType)>> {
        if table.file_format.require_known().is_err() {
            // Only Java could tell, and the table will never be read.
            return Ok(vec![("unknown".into(), DataType::String)]);
        }
        let table = match self.context.files {
            Some(files) => files.with_schema(table)?,
            None => Cow::Borrowed(table),
        };
        let key = "avro.schema.literal";
        let schema = table.file_format.properties.get(key).or(table.properties.get(key));
        schema.map_or(Ok(Vec::new()), |schema| avro_columns(schema))
    }

    /// What Hive makes of a definition, where that is not what it says.
    fn as_defined_by_hive(&self, table: &mut Table, create: &CreateTable) {
        if self.dialect.table_files == TableFiles::Hidden || table.query().is_some() {
            return;
        }
        let format = &mut table.file_format;
        let default_format = self.context.call.settings.value(DEFAULT_FILE_FORMAT).to_lowercase();
        if *format == FileFormat::default() && !create.names_format && default_format != "textfile"
        {
            format.stored_as = Some(default_format);
        }
        // This SerDe knows only text.
        if format.serde_name() == Some("OpenCSVSerde") {
            for column in &mut table.columns {
                column.data_type = DataType::String;
            }
        }
        if table.is_external() && !create.external {
            table.properties.insert(TRANSLATED_TO_EXTERNAL.into(), "TRUE".into());
            // Where there were no files before, those that DROP finds have come with the table.
            let folder = create.location.as_ref().zip(self.context.files);
            if folder.is_some_and(|(location, files)| !files.holds_data(&location.text)) {
                table.properties.insert(PURGE.into(), "TRUE".into());
            }
        }
    }

    fn table_clauses(&mut self, table: &mut Table, create: &CreateTable) -> Result<()> {
        if let Some(clustering) = &create.clustering {
            table.layout = self.layout(table, clustering)?;
        }
        if let Some(skewed_by) = &create.skew {
            table.skew = Some(self.skew(table, skewed_by)?);
        }
        if create.names_format || create.file_format != FileFormat::default() {
            table.file_format = create.file_format.clone();
        }
        table.comment.clone_from(&create.comment);
        table.properties.extend(create.properties.clone());
        table.properties.remove(EMULATE);
        Ok(())
    }

    /// Checks the column's type and its default.
    pub fn column(&mut self, definition: &ColumnDefinition, id: u32) -> Result<TableColumn> {
        self.column_in_dialect(self.context.call.settings.emulate, definition, id)
    }

    /// Like `column`, with a default that is read in the dialect of `emulation`.
    fn column_in_dialect(
        &mut self,
        emulation: Emulation,
        definition: &ColumnDefinition,
        id: u32,
    ) -> Result<TableColumn> {
        let ColumnDefinition { name, data_type, not_null, default, comment, .. } = definition;
        let data_type = storable(data_type).at(name.position)?;
        let column = TableColumn {
            id,
            name: name.text.clone(),
            data_type,
            not_null: *not_null,
            default: default
                .as_ref()
                .map(|(_, text)| ColumnDefault { sql: text.clone(), emulation }),
            comment: comment.clone(),
        };
        // The default is stored as text. It is evaluated now only to report its errors.
        if let Some((default, _)) = default {
            let outer = std::mem::replace(&mut self.dialect, Dialect::emulating(emulation));
            let (value, data_type) = self.constant(default, "a default")?;
            constant_for_column(value, data_type, &column, self.dialect).at(default.position)?;
            self.dialect = outer;
        }
        Ok(column)
    }

    /// Binds CLUSTERED BY and SORTED BY.
    pub fn layout(&self, table: &Table, clustering: &Clustering) -> Result<Layout> {
        let columns =
            key_columns(table, clustering.columns.iter())?.iter().map(|column| column.id).collect();
        let bucketing = Bucketing { columns, count: clustering.buckets, hash: BucketHash::Spark };
        let sorted = key_columns(table, clustering.sorted_by.iter().map(|(name, _)| name))?;
        let sort_column = |(column, (_, descending)): (&TableColumn, &(Name, bool))| SortColumn {
            column: column.id,
            descending: *descending,
        };
        Ok(Layout {
            bucketing: (!clustering.columns.is_empty()).then_some(bucketing),
            sorted_by: sorted.into_iter().zip(&clustering.sorted_by).map(sort_column).collect(),
        })
    }

    /// Binds SKEWED BY.
    pub fn skew(&mut self, table: &Table, skewed_by: &SkewedBy) -> Result<Skew> {
        let columns = key_columns(table, skewed_by.columns.iter())?;
        let mut values = Vec::new();
        for key in &skewed_by.values {
            if key.len() != columns.len() {
                let values = counted(key.len(), "value");
                let columns = counted(columns.len(), "column");
                return Err(
                    error!(Invalid, "this key has {values} for {columns}").at(key[0].position)
                );
            }
            let value = |(value, column): (&sql::Expression, &&TableColumn)| {
                let (constant, data_type) = self.constant(value, "a skewed value")?;
                constant_for_column(constant, data_type, column, self.dialect).at(value.position)
            };
            values.push(key.iter().zip(&columns).map(value).collect::<Result<_>>()?);
        }
        Ok(Skew { columns: columns.iter().map(|column| column.id).collect(), values })
    }
}

pub(super) fn empty_table(id: TableId, name: TableName, kind: TableKind) -> Table {
    Table {
        id,
        name,
        kind,
        columns: Vec::new(),
        partition_columns: Vec::new(),
        next_column_id: 0,
        layout: Layout::default(),
        skew: None,
        constraints: Vec::new(),
        file_format: FileFormat::default(),
        comment: None,
        properties: Properties::new(),
    }
}

pub(super) fn plain_column(id: usize, name: &str, data_type: DataType) -> TableColumn {
    TableColumn {
        id: id as u32,
        name: name.to_lowercase(),
        data_type,
        not_null: false,
        default: None,
        comment: None,
    }
}

/// Checks that the columns are not too many, and that each has a name of its own. `written` has the
/// names that the statement gives, if any, for the position of an error.
pub(super) fn check_names<'n>(
    table: &Table,
    written: impl Iterator<Item = &'n Name>,
) -> Result<()> {
    limits::check(table.all_columns().count(), limits::COLUMNS, "columns")?;
    if table.all_columns().any(|column| column.name.is_empty()) {
        return Err(error!(Invalid, "a column's name cannot be empty").with_hint("name it with AS"));
    }
    let mut seen = HashSet::new();
    let Some(twice) = table.all_columns().find(|column| !seen.insert(&column.name)) else {
        return Ok(());
    };
    let position = written.filter(|name| name.text == twice.name).last().map(|name| name.position);
    Err(error!(Invalid, "there are two columns named {}", twice.name).at(position))
}

/// Applies `PARTITIONED BY (names)`, and checks what kinds of column the table is left with.
fn move_to_partition(table: &mut Table, names: &[Name]) -> Result<()> {
    let moved = named_columns(&table.columns.iter().collect::<Vec<_>>(), names.iter())?;
    table.partition_columns.extend(moved.into_iter().cloned());
    table.columns.retain(|column| !names.iter().any(|name| name.text == column.name));
    if table.columns.is_empty() {
        bail!(Invalid, "a table needs at least one column besides its partition columns");
    }
    match table
        .partition_columns
        .iter()
        .find(|column| column.data_type.is_nested() || column.data_type == DataType::Binary)
    {
        Some(column) => bail!(
            Invalid,
            "the partition column {} cannot be of type {}",
            column.name,
            column.data_type
        ),
        None => Ok(()),
    }
}

/// The stored columns that a table is bucketed, sorted or skewed by.
fn key_columns<'t, 'n>(
    table: &'t Table,
    names: impl Iterator<Item = &'n Name> + Clone,
) -> Result<Vec<&'t TableColumn>> {
    let is_partition =
        |name: &&Name| table.partition_columns.iter().any(|column| column.name == name.text);
    if let Some(name) = names.clone().find(is_partition) {
        return Err(error!(
            Invalid,
            "{} is a partition column, so it is the same in all of a partition", name.text
        )
        .at(name.position));
    }
    named_columns(&table.columns.iter().collect::<Vec<_>>(), names)
}

/// The type of a column that holds values of `data_type`.
fn storable(data_type: &DataType) -> Result<DataType> {
    let mut pending = vec![(data_type, 1)];
    while let Some((data_type, depth)) = pending.pop() {
        limits::check(depth, limits::TYPE_DEPTH, "types within each other")?;
        match data_type {
            DataType::IntervalYearMonth | DataType::IntervalDayTime => {
                bail!(Unsupported, "a table cannot hold intervals")
            }
            // SQL has no way to declare these two, so a dump of the table could not be loaded.
            DataType::Map(key, _) if key.is_nested() => {
                let error =
                    error!(Unsupported, "a table cannot hold a map whose keys are of type {key}");
                return Err(error.with_hint("store map_entries() of it"));
            }
            DataType::Struct(fields) if fields.iter().any(|field| field.name.is_empty()) => {
                let error = error!(
                    Invalid,
                    "a table cannot hold a struct with a field whose name is empty"
                );
                return Err(error.with_hint("give the field a name"));
            }
            DataType::Array(element) => pending.push((element, depth + 1)),
            DataType::Map(key, value) => {
                pending.extend([(&**key, depth + 1), (&**value, depth + 1)])
            }
            DataType::Struct(fields) => {
                pending.extend(fields.iter().map(|field| (&field.data_type, depth + 1)))
            }
            _ => {}
        }
    }
    Ok(with_strings_for_nulls(data_type))
}

/// Puts STRING in place of the type of a bare NULL, which cannot be stored.
pub(super) fn with_strings_for_nulls(data_type: &DataType) -> DataType {
    let inner = |data_type: &DataType| Arc::new(with_strings_for_nulls(data_type));
    let field = |field: &StructField| StructField {
        name: field.name.clone(),
        data_type: with_strings_for_nulls(&field.data_type),
    };
    match data_type {
        DataType::Null => DataType::String,
        DataType::Array(element) => DataType::Array(inner(element)),
        DataType::Map(key, value) => DataType::Map(inner(key), inner(value)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}

/// A key has no index, so it is quick to find only in rows that are in its order.
fn sort_by_primary_key(table: &mut Table) {
    let Some(key) = table.primary_key().filter(|_| table.layout == Layout::default()) else {
        return;
    };
    let stored = key.columns.iter().filter(|&&id| table.columns.iter().any(|it| it.id == id));
    let sorted_by = stored.map(|&column| SortColumn { column, descending: false }).collect();
    table.layout.sorted_by = sorted_by;
}
