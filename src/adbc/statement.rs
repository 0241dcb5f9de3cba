//! An ADBC statement: SQL with its parameters, or a bulk load.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use adbc_core::error::{Result, Status};
use adbc_core::options::{IngestMode, OptionStatement, OptionValue};
use adbc_core::{Optionable, PartitionedResult};
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, DataType, Field, Schema};

use super::catalog;
use super::errors::{adbc_error, c_text, invalid, invalid_state, unknown_option, unsupported};
use super::options::{getters_from_text, text};
use super::shared::{BatchReader, Canceller, SharedConnection};
use crate::{Connection, ErrorKind, Params, Rows, Script, Type, Value, arrow59, quote_name};

pub struct AdbcStatement {
    shared: Arc<SharedConnection>,
    sql: Option<String>,
    /// Parameters, or the rows to load. Running the statement uses them up.
    bound: Option<BatchReader>,
    matching: ParameterMatching,
    target: IngestTarget,
}

/// How bound columns are paired with a statement's `:name` parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ParameterMatching {
    /// By name if any column bears the name of a parameter, and otherwise by position.
    Inferred,
    ByName,
}

/// Where a bulk load goes.
struct IngestTarget {
    table: Option<String>,
    database: Option<String>,
    catalog: Option<String>,
    mode: IngestMode,
    temporary: bool,
}

impl Default for IngestTarget {
    fn default() -> Self {
        Self {
            table: None,
            database: None,
            catalog: None,
            mode: IngestMode::Create,
            temporary: false,
        }
    }
}

impl AdbcStatement {
    pub fn new(shared: Arc<SharedConnection>) -> Self {
        Self {
            shared,
            sql: None,
            bound: None,
            matching: ParameterMatching::Inferred,
            target: IngestTarget::default(),
        }
    }

    /// The statements in the text, of which there is at least one.
    fn statements(&self) -> Result<Vec<String>> {
        let unset = || invalid_state("the statement has no SQL");
        let sql = self.sql.as_deref().ok_or_else(unset)?;
        let mut script = Script::new();
        let mut statements: Vec<_> = script.push(sql).into_iter().map(|(sql, _)| sql).collect();
        statements.extend(script.finish().map(|(sql, _)| sql));
        // A lone statement stays as it was written, so that positions in errors are right.
        Ok(if statements.len() > 1 { statements } else { vec![sql.to_owned()] })
    }

    /// The last statement in the text.
    fn prepared(&self) -> Result<crate::Statement> {
        let last = self.statements()?.pop().unwrap_or_default();
        self.shared.connection.prepare(&last).map_err(adbc_error)
    }

    /// The first batch of what is bound, which stays bound.
    fn peek_bound(&mut self) -> Result<Option<RecordBatch>> {
        let Some(mut bound) = self.bound.take() else { return Ok(None) };
        let schema = bound.schema();
        let first = bound.next().transpose().map_err(unreadable).map_err(adbc_error)?;
        let batches = first.clone().map(Ok).into_iter().chain(bound);
        self.bound = Some(Box::new(RecordBatchIterator::new(batches, schema)));
        Ok(first)
    }

    /// Runs the statement once for each row of parameters, or else each statement of a script in
    /// turn.
    fn run(&mut self, mut consume: impl FnMut(Rows) -> crate::Result<()>) -> Result<()> {
        let mut statements = self.statements()?;
        let last = statements.pop().unwrap_or_default();
        let bound = self.bound.take();
        if bound.is_some() && !statements.is_empty() {
            return Err(invalid("a script of several statements cannot have parameters"));
        }
        let run = || {
            for sql in &statements {
                self.shared.begin_if_needed()?.execute(sql, ())?;
            }
            let statement = self.shared.begin_if_needed()?.prepare(&last)?;
            match bound {
                Some(bound) => self.run_for_each_row(&statement, bound, &mut consume),
                None => consume(statement.query(())?),
            }
        };
        run().map_err(adbc_error)
    }

    /// Runs `statement` with each row of `bound` as its parameters: all of them, or none.
    fn run_for_each_row(
        &self,
        statement: &crate::Statement,
        bound: BatchReader,
        consume: &mut impl FnMut(Rows) -> crate::Result<()>,
    ) -> crate::Result<()> {
        let mut rows = bound.flat_map(|batch| {
            let rows = batch
                .map_err(unreadable)
                .and_then(|batch| parameters(&batch, statement, self.matching));
            match rows {
                Ok(rows) => rows.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            }
        });
        // A single run is atomic by itself, so look ahead to see whether a transaction is needed.
        let first = rows.next();
        let second = if matches!(first, Some(Ok(_))) { rows.next() } else { None };
        match (first, second) {
            (Some(only), None) => consume(statement.query(only?)?),
            (first, second) => self.shared.atomically(|_| {
                for params in first.into_iter().chain(second).chain(rows) {
                    consume(statement.query(params?)?)?;
                }
                Ok(())
            }),
        }
    }

    /// Loads the bound rows into the table, all of them or none, and returns how many there were.
    fn ingest(&mut self, table: &str) -> Result<u64> {
        let rows =
            self.bound.take().ok_or_else(|| invalid_state("no rows have been bound to load"))?;
        let target = &self.target;
        let name =
            catalog::table_name(target.catalog.as_deref(), target.database.as_deref(), table)?;
        let load = |connection: &Connection| {
            if target.mode != IngestMode::Append {
                connection.execute(&create_table(target, &name, &rows.schema())?, ())?;
            }
            check_is_target(connection, target, table)?;
            let mut appender = connection.appender(&name)?;
            for batch in rows {
                let appended = batch
                    .map_err(unreadable)
                    .and_then(|batch| arrow59::append(&mut appender, &batch));
                if let Err(error) = appended {
                    // Dropping the appender would write the rows that it holds.
                    appender.discard();
                    return Err(error);
                }
            }
            appender.finish()
        };
        self.shared.atomically(load).map_err(adbc_error)
    }
}

/// A temporary table hides a lasting one of its name, so a name may lead to the wrong kind.
fn check_is_target(
    connection: &Connection,
    target: &IngestTarget,
    table: &str,
) -> crate::Result<()> {
    let sql = "SELECT count(*) > 0 FROM information_schema.tables WHERE table_type = 'LOCAL TEMPORARY'
        AND table_schema = lower(coalesce(nullif(?, ''), current_database())) AND table_name = lower(?)";
    let database = target.database.as_deref().unwrap_or_default();
    let is_temporary: bool = connection.query_row(sql, (database, table))?.get(0)?;
    let (kind, message) = match (target.temporary, is_temporary) {
        (true, false) => (ErrorKind::NotFound, format!("there is no temporary table {table}")),
        (false, true) => (
            ErrorKind::Invalid,
            format!("the table {table} is temporary: set adbc.ingest.temporary to load it"),
        ),
        _ => return Ok(()),
    };
    Err(crate::Error::new(kind, message))
}

fn unreadable(error: ArrowError) -> crate::Error {
    crate::Error::new(ErrorKind::Data, format!("the bound data cannot be read: {error}"))
}

/// Each row of the batch, as values for the parameters of `statement`.
fn parameters(
    batch: &RecordBatch,
    statement: &crate::Statement,
    matching: ParameterMatching,
) -> crate::Result<Vec<Params>> {
    let fields = batch.schema_ref().fields();
    let find = |name: &str| {
        fields
            .iter()
            .position(|field| field.name().trim_start_matches(':').eq_ignore_ascii_case(name))
    };
    // A statement's parameters are all named, or none is.
    let names: Vec<_> =
        (0..statement.parameter_count()).filter_map(|at| statement.parameter_name(at)).collect();
    let by_name =
        matching == ParameterMatching::ByName || names.iter().any(|name| find(name).is_some());
    if names.is_empty() || !by_name {
        return arrow59::params(batch);
    }
    let missing =
        |name| crate::Error::new(ErrorKind::Misuse, format!("no value was given for {name}"));
    let order: Vec<_> = names
        .into_iter()
        .map(|name| find(name).ok_or_else(|| missing(name)))
        .collect::<crate::Result<_>>()?;
    arrow59::params(&batch.project(&order).map_err(unreadable)?)
}

fn create_table(target: &IngestTarget, name: &str, schema: &Schema) -> crate::Result<String> {
    let column = |field: &Arc<Field>| {
        let sql_type = storable(arrow59::sql_type(field.data_type())?);
        Ok(format!("{} {sql_type}", quote_name(field.name())))
    };
    let columns = schema.fields().iter().map(column).collect::<crate::Result<Vec<_>>>()?.join(", ");
    let replace = if target.mode == IngestMode::Replace { "OR REPLACE " } else { "" };
    let temporary = if target.temporary { "TEMPORARY " } else { "" };
    let if_missing = if target.mode == IngestMode::CreateAppend { "IF NOT EXISTS " } else { "" };
    Ok(format!("CREATE {replace}{temporary}TABLE {if_missing}{name} ({columns})"))
}

/// Arrow has a type for values that are all NULL. A table has none, so such a column is a STRING.
fn storable(of: Type) -> Type {
    match of {
        Type::Null => Type::String,
        Type::Array(item) => Type::Array(storable(*item).into()),
        Type::Map(key, value) => Type::Map(key, storable(*value).into()),
        Type::Struct(fields) => {
            Type::Struct(fields.into_iter().map(|(name, of)| (name, storable(of))).collect())
        }
        other => other,
    }
}

impl Optionable for AdbcStatement {
    type Option = OptionStatement;

    fn set_option(&mut self, key: OptionStatement, value: OptionValue) -> Result<()> {
        match key {
            OptionStatement::TargetTable => {
                // A statement is either a bulk load or SQL, whichever was set last.
                self.target.table = Some(text(&value)?);
                self.sql = None;
            }
            OptionStatement::TargetDbSchema => self.target.database = Some(text(&value)?),
            OptionStatement::TargetCatalog => self.target.catalog = Some(text(&value)?),
            OptionStatement::IngestMode => self.target.mode = (&value).try_into()?,
            OptionStatement::Temporary => self.target.temporary = value.try_into()?,
            OptionStatement::Other(key) if key == "adbc.statement.bind_by_name" => {
                self.matching = if bool::try_from(value)? {
                    ParameterMatching::ByName
                } else {
                    ParameterMatching::Inferred
                };
            }
            key => return Err(unknown_option(key.as_ref(), Status::NotImplemented)),
        }
        Ok(())
    }

    fn get_option_string(&self, key: OptionStatement) -> Result<String> {
        let value = match key {
            OptionStatement::TargetTable => self.target.table.clone(),
            OptionStatement::TargetDbSchema => self.target.database.clone(),
            OptionStatement::TargetCatalog => self.target.catalog.clone(),
            OptionStatement::IngestMode => Some(self.target.mode.into()),
            OptionStatement::Temporary => Some(self.target.temporary.to_string()),
            _ => None,
        };
        value.ok_or_else(|| unknown_option(key.as_ref(), Status::NotFound))
    }

    getters_from_text!();
}

impl adbc_core::Statement for AdbcStatement {
    fn bind(&mut self, batch: RecordBatch) -> Result<()> {
        let schema = batch.schema();
        self.bind_stream(Box::new(RecordBatchIterator::new([Ok(batch)], schema)))
    }

    fn bind_stream(&mut self, mut reader: BatchReader) -> Result<()> {
        // Arrow panics as it imports some sliced arrays, and a panic that got out would disable the
        // whole driver.
        let schema = reader.schema();
        let batches = std::iter::from_fn(move || {
            let panicked = |_| {
                Some(Err(ArrowError::CDataInterface(
                    "Arrow cannot import it; try a copy that is not a slice".into(),
                )))
            };
            catch_unwind(AssertUnwindSafe(|| reader.next())).unwrap_or_else(panicked)
        });
        self.bound = Some(Box::new(RecordBatchIterator::new(batches, schema)));
        Ok(())
    }

    fn execute(&mut self) -> Result<BatchReader> {
        let mut results = Vec::new();
        if self.target.table.is_some() {
            self.execute_update()?;
        } else {
            let arrow = self.shared.arrow;
            self.run(|rows| {
                if !rows.columns().is_empty() {
                    results.push(arrow59::batches(rows, arrow));
                }
                Ok(())
            })?;
        }
        // The results for all the rows of parameters are joined into one stream. Each is read
        // lazily, from the snapshot that it began with, so an error may come with a later batch.
        let schema =
            results.first().map_or_else(|| Schema::empty().into(), arrow59::Batches::schema);
        if results.iter().any(|batches| batches.schema() != schema) {
            return Err(invalid("the result's types differ from one row of parameters to another"));
        }
        let batches = results
            .into_iter()
            .flatten()
            .map(|batch| batch.map_err(|e| ArrowError::ExternalError(c_text(&e).into())));
        Ok(Box::new(RecordBatchIterator::new(batches, schema)))
    }

    fn execute_update(&mut self) -> Result<Option<i64>> {
        let mut changed = 0;
        match self.target.table.clone() {
            Some(table) => changed = self.ingest(&table)?,
            None => self.run(|mut rows| {
                changed += rows.rows_changed();
                rows.try_for_each(|row| row.map(drop))
            })?,
        }
        Ok(changed.try_into().ok())
    }

    fn execute_schema(&mut self) -> Result<Schema> {
        let statement = self.prepared()?;
        // The result's types may depend on those of the parameters, so bound values are used if
        // there are any.
        let mut params = None;
        if let Some(batch) = self.peek_bound()? {
            params = parameters(&batch, &statement, self.matching).map_err(adbc_error)?.pop();
        }
        let nulls = || vec![Value::Null; statement.parameter_count()].into();
        let columns = statement.columns(params.unwrap_or_else(nulls));
        Ok(Arc::unwrap_or_clone(arrow59::schema_of(
            &columns.map_err(adbc_error)?,
            self.shared.arrow,
        )))
    }

    fn execute_partitions(&mut self) -> Result<PartitionedResult> {
        unsupported("partitioned results")
    }

    /// A parameter takes the type of its value, so none is known beforehand.
    fn get_parameter_schema(&self) -> Result<Schema> {
        let statement = self.prepared()?;
        let field = |index| {
            Field::new(statement.parameter_name(index).unwrap_or_default(), DataType::Null, true)
        };
        Ok(Schema::new((0..statement.parameter_count()).map(field).collect::<Vec<_>>()))
    }

    /// A script cannot be parsed ahead, since one statement may set a variable that the next uses.
    fn prepare(&mut self) -> Result<()> {
        if self.statements()?.len() == 1 { self.prepared().map(drop) } else { Ok(()) }
    }

    fn set_sql_query(&mut self, query: impl AsRef<str>) -> Result<()> {
        self.sql = Some(query.as_ref().to_owned());
        self.target = IngestTarget::default();
        Ok(())
    }

    fn set_substrait_plan(&mut self, _: impl AsRef<[u8]>) -> Result<()> {
        unsupported("Substrait")
    }

    fn get_cancel_handle(&self) -> Box<dyn adbc_core::CancelHandle> {
        Box::new(Canceller(self.shared.connection.cancel_handle()))
    }
}
