//! Binds INSERT in all its forms, and builds the `Write` that other statements use to store rows.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::errors::{At, counted, without_position};
use super::level::Clause;
use super::parameter_uses::ParameterUses;
use super::returning::Returning;
use super::rows::{BoundQuery, BoundRelation, column_for, in_sequence};
use super::scope::no_column;
use super::state::Binder;
use crate::base::dialect::{Dialect, Feature, InsertedLiterals};
use crate::base::error::{Result, bail, error};
use crate::base::settings::keys::PARTITION_OVERWRITE_MODE;
use crate::catalog::{Table, TableColumn, TableKind};
use crate::expr::{CastKind, Expr, Field, coercion};
use crate::files::FileTarget;
use crate::plan::{Export, Operator, PartitionValue, Plan, Write, WriteRoute};
use crate::sql::{
    self, Body, Expression, ExpressionKind, InsertDestination, Name, ObjectName, Query, ValuesRow,
};
use crate::types::{DataType, Scalar};

/// Where an INSERT's rows go.
pub(super) struct Insertion<'t> {
    pub table: &'t Arc<Table>,
    /// For each partition column, its value if that is static.
    pub partition: Vec<Option<Scalar>>,
    /// The columns that the rows have, in their order.
    pub columns: Vec<&'t TableColumn>,
    /// Whether the rows replace what the partitions hold.
    pub overwrite: bool,
    /// Whether the statement says IF NOT EXISTS.
    pub if_absent: bool,
    /// Whether the rows are new versions of rows that the statement deletes.
    pub is_update: bool,
}

impl<'t> Insertion<'t> {
    /// Adds rows that have the columns `names`. With no `names`, they have every column but the
    /// static partition columns.
    pub fn new(
        table: &'t Arc<Table>,
        partition: Vec<Option<Scalar>>,
        names: &[Name],
    ) -> Result<Self> {
        let dynamic =
            table.partition_columns.iter().zip(&partition).filter(|(_, value)| value.is_none());
        let all: Vec<&TableColumn> =
            table.columns.iter().chain(dynamic.map(|(column, _)| column)).collect();
        let columns = if names.is_empty() { all } else { named_columns(&all, names.iter())? };
        Ok(Self { table, partition, columns, overwrite: false, if_absent: false, is_update: false })
    }

    /// An insertion in which every partition column is dynamic: its values come from the rows.
    pub fn dynamic(table: &'t Arc<Table>, names: &[Name]) -> Result<Self> {
        Self::new(table, vec![None; table.partition_columns.len()], names)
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

/// The value, converted for storing in the column.
pub(super) fn cast_for_column(value: Expr, column: &TableColumn, dialect: Dialect) -> Result<Expr> {
    let kind = CastKind::Stored { column: column.name.as_str().into() };
    coercion::cast(value, &column.data_type, kind, dialect)
        .map_err(|error| error.context(format!("column {}", column.name)))
}

impl Binder<'_> {
    /// Adds `rows`, which has a field for each of the table's columns and then for each partition
    /// column.
    pub fn write(&mut self, table: &Arc<Table>, rows: Plan) -> Result<Plan> {
        self.store(BoundQuery::of(rows), &Insertion::dynamic(table, &[])?)
    }

    pub(super) fn writable_table(&self, name: &ObjectName) -> Result<Arc<Table>> {
        if self.context.declarations.frame(name).is_some() {
            let error =
                error!(Invalid, "{name} is a registered frame, so its rows cannot be changed");
            return Err(error.with_hint("CREATE TABLE ... AS SELECT copies it").at(name.position));
        }
        let table = self.table(name)?;
        table.file_format.require_known().at(name.position)?;
        match table.kind {
            TableKind::Managed | TableKind::Temporary => Ok(table),
            TableKind::View { .. } => {
                Err(error!(Invalid, "{name} is a view, so its rows cannot be changed"))
            }
            TableKind::MaterializedView(_) | TableKind::Dimension { .. } => {
                Err(error!(Invalid, "{name} is a materialized view, so its rows cannot be changed")
                    .with_hint("change its base tables"))
            }
            TableKind::External { .. } => self.files(name.position).map(|_| table),
        }
        .at(name.position)
    }

    /// What `column` gets from `value`, which may be the word DEFAULT.
    pub(super) fn assigned(&mut self, value: &Expression, column: &TableColumn) -> Result<Expr> {
        let is_plain = matches!(
            value.kind,
            ExpressionKind::Literal(..)
                | ExpressionKind::PaddedDecimal(..)
                | ExpressionKind::LeastInt
                | ExpressionKind::Escaped(_)
                | ExpressionKind::DoubleQuoted(_)
                | ExpressionKind::Parameter(_)
        );
        if !is_plain && self.level().clause == Clause::PerRow("VALUES") {
            self.allow(Feature::SinceHive4("anything but a literal in VALUES"))
                .at(value.position)?;
        }
        match &value.kind {
            ExpressionKind::Name(word) if word == "default" => {
                self.default_value(column).at(value.position)
            }
            kind => {
                let bound = self.expression(value)?;
                if let ExpressionKind::Parameter(_) = kind
                    && let Some(uses) = &mut self.parameter_uses
                    && let Some((_, stored_as)) = uses.mentions.last_mut()
                {
                    *stored_as = Some(column.data_type.clone());
                }
                cast_for_column(bound, column, self.dialect).at(value.position)
            }
        }
    }

    fn default_value(&mut self, column: &TableColumn) -> Result<Expr> {
        let Some(default) = &column.default else {
            return Ok(Expr::null(column.data_type.clone()));
        };
        // It means what it did when it was written.
        let outer = std::mem::replace(&mut self.dialect, Dialect::emulating(default.emulation));
        let value = sql::parse_expression(&default.sql).and_then(|value| {
            cast_for_column(self.constant_expression(&value, "a default")?, column, self.dialect)
        });
        self.dialect = outer;
        value
            .map_err(|error| without_position(&error, format!("in the default of {}", column.name)))
    }

    /// Converts `rows` to the table's types, gives the other columns their defaults, and writes
    /// them.
    pub(super) fn store(&mut self, rows: BoundQuery, into: &Insertion) -> Result<Plan> {
        let table = into.table;
        if rows.columns.len() != into.columns.len() {
            let given = counted(rows.columns.len(), "column");
            let wanted = into.columns.len();
            bail!(
                Invalid,
                "the query has {given}, but the insert into {} needs {wanted}",
                table.name
            );
        }
        // The field that supplies each column, by the column's id.
        let given: HashMap<u32, Field> =
            into.columns.iter().map(|column| column.id).zip(rows.fields()).collect();
        let mut computed = Vec::new();
        let mut compute_column = |column: &TableColumn| -> Result<Field> {
            let value = match given.get(&column.id) {
                Some(field) => cast_for_column(field.expr(), column, self.dialect)?,
                None => self.default_value(column)?,
            };
            let (field, value) = column_for(&column.name, value);
            computed.push((field.clone(), value));
            Ok(field)
        };
        let columns = table.columns.iter().map(&mut compute_column).collect::<Result<_>>()?;
        let mut partition = Vec::new();
        for (column, value) in table.partition_columns.iter().zip(&into.partition) {
            partition.push(match value {
                Some(value) => PartitionValue::Static(value.clone()),
                None => PartitionValue::Dynamic(compute_column(column)?),
            });
        }
        let write = Write {
            table: table.clone(),
            columns,
            route: WriteRoute::Direct,
            partition,
            overwrite: into.overwrite,
            drops_others: into.overwrite && self.overwrites_statically(table),
            if_absent: into.if_absent,
            // An updated row is counted once, when it is deleted.
            counted: !into.is_update,
        };
        let rows = rows.plan.project(computed);
        if table.is_external() {
            return self.write_to_files(rows, write);
        }
        Ok(rows.then(Operator::Write(write)))
    }

    /// Whether an overwrite replaces all the partitions that it could write to, as Spark's does in a
    /// table that is not Hive's.
    fn overwrites_statically(&self, table: &Table) -> bool {
        let mode = self.context.call.settings.value(PARTITION_OVERWRITE_MODE);
        let is_hives = !table.properties.contains_key(sql::PROVIDER)
            && table.file_format != sql::FileFormat::default();
        mode.is_some_and(|mode| mode.eq_ignore_ascii_case("static")) && !is_hives
    }

    pub(super) fn insert(&mut self, insert: &sql::Insert) -> Result<Plan> {
        self.open_with(&insert.ctes)?;
        let mut plan = match &insert.from {
            Some(from) => {
                let plan = self.multi_insert(from, &insert.branches)?;
                // Each of its branches would have to be repeated.
                if let Some(uses) = &mut self.parameter_uses {
                    uses.shared_by_rows = None;
                }
                plan
            }
            None => {
                let (destination, query) = &insert.branches[0];
                self.insert_branch(destination, query, None)?
            }
        };
        let mut returning = &insert.returning[..];
        if let Some(clause) = &insert.on_conflict {
            plan = self.upsert(plan, clause, returning).at(clause.position)?;
            // An update has its RETURNING already, and must see the rows that came before it.
            if !matches!(clause.action, sql::ConflictAction::Nothing) {
                returning = &[];
                if let Some(uses) = &mut self.parameter_uses {
                    uses.shared_by_rows = None;
                }
            }
        }
        if !returning.is_empty() {
            let Operator::Write(Write { table, .. }) = &plan.operator else {
                bail!(Unsupported, "only an INSERT INTO a table can have RETURNING");
            };
            let mut returning = Returning::new(returning, table, &table.name.name);
            let write = self.returned(plan, &mut returning)?;
            plan = self.steps_then_rows(vec![write], returning)?;
            if let Some(uses) = &mut self.parameter_uses {
                uses.shared_by_rows = None;
            }
        }
        self.close_with(plan)
    }

    /// Hive's `FROM source INSERT ... INSERT ...`, which reads the source once for all its
    /// branches.
    fn multi_insert(
        &mut self,
        from: &sql::FromClause,
        branches: &[(InsertDestination, Query)],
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
            let input = BoundRelation { plan, scope: source.scope.renamed(&renaming) };
            writes.push(self.insert_branch(destination, query, Some(input))?);
        }
        Ok(Plan::new(Operator::With(id), vec![source.plan, in_sequence(writes)]))
    }

    fn insert_branch(
        &mut self,
        destination: &InsertDestination,
        query: &Query,
        input: Option<BoundRelation>,
    ) -> Result<Plan> {
        match destination {
            InsertDestination::Directory { path, file_system, format } => {
                let files = self.files(path.position)?;
                let rows = self.query_over(query, input)?;
                format.require_known().at(path.position)?;
                let folder = files.paths().resolve(&path.text, *file_system).at(path.position)?;
                let target = files
                    .directory_target(folder, format, rows.schema(), self.dialect.on_loss)
                    .at(path.position)?;
                Ok(export(rows, target))
            }
            InsertDestination::Table {
                name,
                overwrite,
                partition,
                if_not_exists,
                columns,
                by_name,
            } => {
                let table = self.writable_table(name)?;
                self.check_writable_format(&table).at(name.position)?;
                if *if_not_exists && partition.is_empty() {
                    return Err(error!(Invalid, "IF NOT EXISTS needs a PARTITION to test")
                        .at(name.position));
                }
                if partition.len() < table.partition_columns.len() {
                    self.allow(Feature::SinceHive4("an INSERT whose PARTITION lacks a column"))
                        .at(name.position)?;
                }
                let values = self.partition_values(&table, partition)?;
                if values.windows(2).any(|pair| pair[0].is_none() && pair[1].is_some()) {
                    let feature = Feature::Extension("a static partition within a dynamic one");
                    self.allow(feature).at(name.position)?;
                }
                let mut into = Insertion::new(&table, values, columns)?;
                into.overwrite = *overwrite;
                into.if_absent = *if_not_exists;
                // The values of a plain VALUES are cast straight to their columns' types, and may
                // be the word DEFAULT.
                let is_plain = query.ctes.is_empty()
                    && query.order_by.is_empty()
                    && query.limit.is_none()
                    && query.offset.is_none();
                let rows = match &query.body {
                    Body::Values(rows) if is_plain && !by_name => self.inserted_values(rows, &into),
                    _ => self.query_over(query, input),
                };
                let rows = rows.at(query.position)?;
                if *by_name {
                    let name = |(name, _): &(String, Field)| Name {
                        text: name.to_lowercase(),
                        position: query.position,
                    };
                    let names: Vec<_> = rows.columns.iter().map(name).collect();
                    into.columns = named_columns(&into.columns, names.iter())?;
                }
                let plan = self.store(rows, &into).at(query.position)?;
                // The query is bound even if the partition exists, so that its errors are reported.
                if *if_not_exists {
                    let key = self.partition_key(&table, partition).at(name.position)?;
                    if self.context.snapshot.partition(&table, &key)?.is_some() {
                        return Ok(in_sequence(Vec::new()));
                    }
                }
                self.as_written_by_hive(plan, name.position)
            }
        }
    }

    /// The rows of a plain VALUES, in the types of their columns.
    fn inserted_values(&mut self, rows: &[ValuesRow], into: &Insertion) -> Result<BoundQuery> {
        let rows: Cow<[ValuesRow]> = match self.dialect.inserted_literals {
            InsertedLiterals::Typed => rows.into(),
            InsertedLiterals::AsWritten => rows.iter().map(as_written).collect(),
        };
        if self.context.parameter_rows > 1 {
            return self.repeated_values(&rows[0], &into.columns);
        }
        let in_partition = self.parameter_uses.as_ref().map(ParameterUses::mentioned);
        let bound = self.values(&rows, Some(&into.columns))?;
        // Adding one row of constants again and again is the same as adding them all at once.
        let is_one_row = rows.len() == 1 && matches!(bound.plan.operator, Operator::Values(_));
        if let Some(uses) = &mut self.parameter_uses {
            uses.shared_by_rows = in_partition.filter(|_| is_one_row && !into.overwrite);
        }
        Ok(bound)
    }
}

/// A row with each of its literals as the text that Hive 2 would pass it on as.
fn as_written(row: &ValuesRow) -> ValuesRow {
    let mut row = row.clone();
    for (value, written) in row.values.iter_mut().zip(&row.numbers) {
        let text = match (&value.kind, written) {
            (_, Some(number)) => Scalar::text(&**number),
            (ExpressionKind::Literal(Scalar::Bool(true), _), _) => "TRUE".into(),
            (ExpressionKind::Literal(Scalar::Bool(false), _), _) => "".into(),
            (ExpressionKind::Literal(text, _), _) if text.as_str() == Some("\\N") => Scalar::Null,
            _ => continue,
        };
        value.kind = ExpressionKind::Literal(text, DataType::String);
    }
    row
}

/// Writes the rows to files.
pub(super) fn export(rows: BoundQuery, target: FileTarget) -> Plan {
    let columns = rows.fields();
    rows.plan.then(Operator::Export(Export { target: target.into(), columns }))
}
