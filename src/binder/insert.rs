//! Binds the statements that add rows or write files: INSERT in all its forms, COPY and LOAD DATA.

use std::collections::HashMap;
use std::sync::Arc;

use super::errors::{At, counted, unplaced};
use super::files::FileRequest;
use super::rows::{Input, Rows, column_for};
use super::scope::no_column;
use super::state::Binder;
use super::table::scan_files;
use crate::base::dialect::Dialect;
use crate::base::error::{Result, bail, error};
use crate::base::settings::keys::SHORT_BOOLEANS;
use crate::catalog::{Table, TableColumn, TableKind};
use crate::expr::{CastKind, Expr, Field, coercion};
use crate::files::FileTarget;
use crate::plan::{Export, Operator, PartitionValue, Plan, Union, Write};
use crate::sql::{
    self, Body, Destination, Expression, FileOptions, FilePath, Form, Name, ObjectName,
    PartitionSpec, Query,
};
use crate::types::Scalar;

/// Where an INSERT's rows go.
pub(super) struct Insertion<'t> {
    pub table: &'t Arc<Table>,
    /// For each partition column, its value if that is static.
    pub partition: Vec<Option<Scalar>>,
    /// The columns that the rows have, in their order.
    pub columns: Vec<&'t TableColumn>,
    pub overwrite: bool,
    pub if_absent: bool,
    /// Whether the rows are new versions of rows that the statement deletes.
    pub is_update: bool,
}

impl<'t> Insertion<'t> {
    /// With no `names`, the rows have every column but the static ones.
    pub fn new(
        table: &'t Arc<Table>,
        partition: Vec<Option<Scalar>>,
        names: &[Name],
        overwrite: bool,
    ) -> Result<Self> {
        let dynamic =
            table.partition_columns.iter().zip(&partition).filter(|(_, value)| value.is_none());
        let all: Vec<&TableColumn> =
            table.columns.iter().chain(dynamic.map(|(column, _)| column)).collect();
        let columns = if names.is_empty() { all } else { named_columns(&all, names.iter())? };
        Ok(Self { table, partition, columns, overwrite, if_absent: false, is_update: false })
    }

    /// Every partition column is dynamic.
    pub fn dynamic(table: &'t Arc<Table>, names: &[Name], overwrite: bool) -> Result<Self> {
        Self::new(table, vec![None; table.partition_columns.len()], names, overwrite)
    }
}

/// The columns that `names` picks out, none of them twice.
pub(super) fn named_columns<'t, 'n>(
    among: &[&'t TableColumn],
    names: impl Iterator<Item = &'n Name>,
) -> Result<Vec<&'t TableColumn>> {
    let mut columns: Vec<&TableColumn> = Vec::new();
    for Name { text, position } in names {
        let Some(column) = among.iter().find(|column| column.name == *text) else {
            return Err(no_column(text, among.iter().map(|column| &column.name)).at(*position));
        };
        if columns.iter().any(|earlier| earlier.id == column.id) {
            return Err(error!(Invalid, "the column {text} is named twice").at(*position));
        }
        columns.push(column);
    }
    Ok(columns)
}

/// Runs plans that output nothing, one after another.
pub(super) fn in_turn(mut plans: Vec<Plan>) -> Plan {
    match plans.len() {
        0 => Plan::single_row().filter([Expr::boolean(false)]),
        1 => plans.remove(0),
        count => Plan::new(
            Operator::Union(Union { fields: Vec::new(), branches: vec![Vec::new(); count] }),
            plans,
        ),
    }
}

/// The value, converted for storing in the column.
pub(super) fn for_column(value: Expr, column: &TableColumn, dialect: Dialect) -> Result<Expr> {
    let kind = CastKind::Stored { column: column.name.as_str().into() };
    coercion::cast(value, &column.data_type, kind, dialect)
        .map_err(|error| error.context(format!("column {}", column.name)))
}

impl Binder<'_> {
    /// Stores `rows`, which has a field for each of the table's columns and then for each partition
    /// column.
    pub fn write(&mut self, table: &Arc<Table>, rows: Plan, overwrite: bool) -> Result<Plan> {
        self.store(Rows::of(rows), &Insertion::dynamic(table, &[], overwrite)?)
    }

    pub(super) fn writable_table(&self, name: &ObjectName) -> Result<Arc<Table>> {
        let table = self.table(name)?;
        match table.kind {
            TableKind::Managed | TableKind::Temporary => Ok(table),
            TableKind::View { .. } => {
                Err(error!(Invalid, "{name} is a view, so its rows cannot be changed"))
            }
            TableKind::MaterializedView(_) | TableKind::Dimension { .. } => {
                Err(error!(Invalid, "{name} is a materialized view, so its rows cannot be changed")
                    .with_hint("change its base tables, and REBUILD it"))
            }
            TableKind::External { .. } => Err(error!(
                Unsupported,
                "{name} is an external table, and skep never changes its files"
            )
            .with_hint("write files with INSERT OVERWRITE DIRECTORY or COPY ... TO")),
        }
        .at(name.position)
    }

    /// What `column` gets from `value`, which may be the word DEFAULT.
    pub(super) fn assigned(&mut self, value: &Expression, column: &TableColumn) -> Result<Expr> {
        match &value.kind {
            Form::Name(word) if word == "default" => self.default_value(column).at(value.position),
            _ => for_column(self.expression(value)?, column, self.dialect).at(value.position),
        }
    }

    fn default_value(&mut self, column: &TableColumn) -> Result<Expr> {
        let Some(default) = &column.default else {
            return Ok(Expr::null(column.data_type.clone()));
        };
        // It means what it did when it was written.
        let outer = std::mem::replace(&mut self.dialect, Dialect::emulating(default.emulation));
        let value = sql::parse_expression(&default.sql).and_then(|value| {
            for_column(self.constant_expression(&value, "a default")?, column, self.dialect)
        });
        self.dialect = outer;
        value.map_err(|error| unplaced(&error, format!("in the default of {}", column.name)))
    }

    /// Converts `rows` to the table's types, gives the other columns their defaults, and writes
    /// them.
    pub(super) fn store(&mut self, rows: Rows, into: &Insertion) -> Result<Plan> {
        let table = into.table;
        if rows.columns.len() != into.columns.len() {
            let (given, wanted) = (counted(rows.columns.len(), "column"), into.columns.len());
            bail!(
                Invalid,
                "the query has {given}, but the insert into {} needs {wanted}",
                table.name
            );
        }
        let given: HashMap<u32, Field> =
            into.columns.iter().map(|column| column.id).zip(rows.fields()).collect();
        let mut computed = Vec::new();
        let mut field_for = |column: &TableColumn| -> Result<Field> {
            let value = match given.get(&column.id) {
                Some(field) => for_column(field.expr(), column, self.dialect)?,
                None => self.default_value(column)?,
            };
            computed.push(column_for(&column.name, value));
            Ok(computed[computed.len() - 1].0.clone())
        };
        let columns = table.columns.iter().map(&mut field_for).collect::<Result<_>>()?;
        let mut partition = Vec::new();
        for (column, value) in table.partition_columns.iter().zip(&into.partition) {
            partition.push(match value {
                Some(value) => PartitionValue::Static(value.clone()),
                None => PartitionValue::Dynamic(field_for(column)?),
            });
        }
        let write = Write {
            table: table.clone(),
            columns,
            partition,
            overwrite: into.overwrite,
            if_absent: into.if_absent,
            counted: !into.is_update,
        };
        Ok(rows.plan.project(computed).then(Operator::Write(write)))
    }

    pub(super) fn insert(&mut self, insert: &sql::Insert) -> Result<Plan> {
        self.open_with(&insert.ctes)?;
        let plan = match &insert.from {
            Some(from) => self.multi_insert(from, &insert.branches)?,
            None => self.insert_branch(&insert.branches[0].0, &insert.branches[0].1, None)?,
        };
        self.close_with(plan)
    }

    /// Reads the source once, for all the branches.
    fn multi_insert(
        &mut self,
        from: &sql::Relation,
        branches: &[(Destination, Query)],
    ) -> Result<Plan> {
        let selects = branches.iter().filter_map(|(_, query)| {
            if let Body::Select(select) = &query.body { Some(select) } else { None }
        });
        let mut hints = selects.flat_map(|select| self.hints(&select.hints)).collect();
        let source = self.relation(from, &mut hints)?;
        self.warn_of_unused(hints);
        if let [(destination, query)] = branches {
            return self.insert_branch(destination, query, Some(source));
        }
        let id = self.share("source", &source.plan)?;
        let mut writes = Vec::new();
        for (destination, query) in branches {
            let (plan, renaming) = self.read_all_of(id, &source.plan)?;
            writes.push(self.insert_branch(
                destination,
                query,
                Some(Input { plan, scope: source.scope.renamed(&renaming) }),
            )?);
        }
        Ok(Plan::new(Operator::With(id), vec![source.plan, in_turn(writes)]))
    }

    fn insert_branch(
        &mut self,
        destination: &Destination,
        query: &Query,
        input: Option<Input>,
    ) -> Result<Plan> {
        match destination {
            Destination::Directory { path, format } => {
                let files = self.files(path.position)?;
                let rows = self.query_over(query, input)?;
                let target = files
                    .directory_target(&path.text, format, rows.schema(), self.dialect.on_loss)
                    .at(path.position)?;
                Ok(export(rows, target))
            }
            Destination::Table { name, overwrite, partition, if_not_exists, columns } => {
                let table = self.writable_table(name)?;
                if *if_not_exists && partition.is_empty() {
                    return Err(error!(Invalid, "IF NOT EXISTS needs a PARTITION to test")
                        .at(name.position));
                }
                let into = Insertion::new(
                    &table,
                    self.partition_values(&table, partition)?,
                    columns,
                    *overwrite,
                )?;
                let into = Insertion { if_absent: *if_not_exists, ..into };
                let is_plain = query.ctes.is_empty()
                    && query.order_by.is_empty()
                    && query.limit.is_none()
                    && query.offset.is_none();
                let rows = match &query.body {
                    Body::Values(rows) if is_plain => self.values(rows, Some(&into.columns)),
                    _ => self.query_over(query, input),
                };
                let plan = self.store(rows.at(query.position)?, &into).at(query.position)?;
                if *if_not_exists {
                    let key = self.partition_key(&table, partition).at(name.position)?;
                    if self.context.snapshot.partition(&table, &key)?.is_some() {
                        return Ok(in_turn(Vec::new()));
                    }
                }
                Ok(plan)
            }
        }
    }

    pub(super) fn copy_from(
        &mut self,
        name: &ObjectName,
        names: &[Name],
        path: &FilePath,
        options: &FileOptions,
    ) -> Result<Plan> {
        let files = self.files(path.position)?;
        let table = self.writable_table(name)?;
        let mut into = Insertion::dynamic(&table, names, false)?;
        let columns: Vec<TableColumn> = into.columns.iter().copied().cloned().collect();
        let request = FileRequest::Copy {
            patterns: std::slice::from_ref(&path.text),
            options,
            columns: &columns,
        };
        let rows = scan_files(files.open(request).at(path.position)?);
        let option = |name: &str| {
            options.iter().find(|(option, _)| option == name).map(|(_, value)| value.as_str())
        };
        if let (Some("only"), Some(rejects)) = (option("rejects"), option("rejects_table")) {
            // These are the lines that do not fit the table, and they go to a table of their own.
            let rejects = sql::parse_table_name(rejects)
                .map_err(|error| unplaced(&error, "rejects_table").at(path.position))?;
            let rejects =
                self.writable_table(&ObjectName { position: path.position, ..rejects })?;
            return self.write(&rejects, rows.plan, false).at(path.position);
        }
        // The files may lack a column that has a default.
        into.columns.retain(|column| rows.columns.iter().any(|(name, _)| *name == column.name));
        self.store(rows, &into).at(name.position)
    }

    pub(super) fn copy_to(
        &mut self,
        query: &Query,
        path: &FilePath,
        options: &FileOptions,
    ) -> Result<Plan> {
        let files = self.files(path.position)?;
        let rows = self.query(query)?;
        let target = files
            .copy_target(&path.text, options, rows.schema(), self.dialect.on_loss)
            .at(path.position)?;
        Ok(export(rows, target))
    }

    pub(super) fn load(
        &mut self,
        path: &FilePath,
        overwrite: bool,
        name: &ObjectName,
        partition: &PartitionSpec,
    ) -> Result<Plan> {
        let files = self.files(path.position)?;
        let table = self.writable_table(name)?;
        let into =
            Insertion::new(&table, self.partition_values(&table, partition)?, &[], overwrite)?;
        let columns: Vec<TableColumn> = into.columns.iter().copied().cloned().collect();
        let mut described = Table::clone(&table);
        if let Some(value) = self.context.call.settings.text(SHORT_BOOLEANS.name) {
            described.file_format.properties.insert(SHORT_BOOLEANS.name.into(), value.into());
        }
        let on_loss = self.dialect.on_loss;
        let request = FileRequest::Load {
            pattern: &path.text,
            table: &described,
            columns: &columns,
            on_loss,
        };
        let rows = scan_files(files.open(request).at(path.position)?);
        self.store(rows, &into).at(name.position)
    }
}

fn export(rows: Rows, target: FileTarget) -> Plan {
    let columns = rows.fields();
    rows.plan.then(Operator::Export(Export { target: target.into(), columns }))
}
