//! An ADBC statement: SQL with its parameters, or a bulk load.

use std::cell::Cell;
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

thread_local! {
    /// How many rows this thread's last `execute` changed, if it was of a kind that changes rows.
    /// The trait has no way to return that, so the entry point takes it from here.
    pub static ROWS_AFFECTED: Cell<Option<i64>> = const { Cell::new(None) };
}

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
    /// turn. `consume` gets each result. Returns the number of rows changed, or `None` for a query.
    fn run(&mut self, mut consume: impl FnMut(Rows) -> crate::Result<()>) -> Result<Option<u64>> {
        let mut statements = self.statements()?;
        let last = statements.pop().unwrap_or_default();
        let bound = self.bound.take();
        if bound.is_some() && !statements.is_empty() {
            return Err(invalid("a script of several statements cannot have parameters"));
        }
        let connection = self.shared.begin_if_needed().map_err(adbc_error)?;
        for sql in &statements {
            let run = self.shared.begin_if_needed().and_then(|begun| begun.execute(sql, ()));
            run.map_err(adbc_error)?;
        }
        self.shared.begin_if_needed().map_err(adbc_error)?;
        let statement = connection.prepare(&last).map_err(adbc_error)?;
        if bound.is_none() && statement.parameter_count() > 0 {
            return Err(invalid_state("the statement has parameters, and none have been bound"));
        }
        let changed = match bound {
            Some(bound) if statement.counts_rows() => self.change_for_each_row(&statement, bound),
            Some(bound) => self.query_for_each_row(&statement, bound, &mut consume).map(|()| 0),
            None => statement.query(()).and_then(|rows| {
                let changed = rows.rows_changed();
                consume(rows).map(|()| changed)
            }),
        };
        Ok(Some(changed.map_err(adbc_error)?).filter(|_| statement.counts_rows()))
    }

    /// Runs `statement` with each row of `bound` as its parameters: all of them, or none.
    fn change_for_each_row(
        &self,
        statement: &crate::Statement,
        bound: BatchReader,
    ) -> crate::Result<u64> {
        let mut batches =
            bound.map(|batch| parameters(&batch.map_err(unreadable)?, statement, self.matching));
        // One batch is atomic by itself, so look ahead to see whether a transaction is needed.
        let first = batches.next().transpose()?.unwrap_or_default();
        let Some(second) = batches.next() else { return statement.execute_many(first) };
        self.shared.atomically(|_| {
            let all = [Ok(first), second].into_iter().chain(batches);
            all.map(|rows| statement.execute_many(rows?)).sum()
        })
    }

    /// The same for a statement that may give rows. All the results come from one snapshot.
    fn query_for_each_row(
        &self,
        statement: &crate::Statement,
        bound: BatchReader,
        consume: &mut impl FnMut(Rows) -> crate::Result<()>,
    ) -> crate::Result<()> {
        let mut rows = Vec::new();
        for batch in bound {
            rows.extend(parameters(&batch.map_err(unreadable)?, statement, self.matching)?);
        }
        let is_alone = rows.len() == 1;
        let run_all = || rows.into_iter().try_for_each(|params| consume(statement.query(params)?));
        if is_alone { run_all() } else { self.shared.atomically(|_| run_all()) }
    }

    /// Loads the bound rows into the table, all of them or none, and returns how many there were.
    fn ingest(&mut self, table: &str) -> Result<u64> {
        let rows =
            self.bound.take().ok_or_else(|| invalid_state("no rows have been bound to load"))?;
        let target = &self.target;
        if target.temporary && (target.catalog.is_some() || target.database.is_some()) {
            return Err(invalid_state("a temporary table cannot be given a catalog or a schema"));
        }
        let name =
            catalog::table_name(target.catalog.as_deref(), target.database.as_deref(), table)?;
        let load = |connection: &Connection| {
            if target.mode != IngestMode::Append {
                connection.execute(&create_table(target, &name, &rows.schema())?, ())?;
            }
            check_is_target(connection, target, table)?;
            check_schema(connection, &name, &rows.schema())?;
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

/// ADBC calls it "already exists" if a table is there with other columns than the rows have.
fn check_schema(connection: &Connection, name: &str, schema: &Schema) -> crate::Result<()> {
    let columns = connection.prepare(&format!("SELECT * FROM {name}"))?.columns(())?;
    for field in schema.fields() {
        let given = arrow59::sql_type(field.data_type())?;
        let found = columns.iter().find(|column| column.name() == field.name().to_lowercase());
        let difference = match found.map(crate::Column::data_type) {
            None => "has no such column".to_owned(),
            Some(declared) if !may_convert(&given, declared) => {
                format!("has it as {declared}, and the rows have it as {given}")
            }
            Some(_) => continue,
        };
        let message = format!("column {}: the table {name} {difference}", field.name());
        return Err(crate::Error::new(ErrorKind::AlreadyExists, message));
    }
    Ok(())
}

/// Whether some values of one type can be stored exactly as the other. Text may spell any plain
/// value.
fn may_convert(from: &Type, to: &Type) -> bool {
    let is_text = |of: &Type| matches!(of, Type::String | Type::Varchar(_) | Type::Char(_));
    let is_time = |of: &Type| matches!(of, Type::Date | Type::Timestamp);
    let is_nested = |of: &Type| matches!(of, Type::Array(_) | Type::Map(..) | Type::Struct(_));
    std::mem::discriminant(from) == std::mem::discriminant(to)
        || *from == Type::Null
        || is_text(to)
        || ((is_text(from) || *from == Type::Binary) && !is_nested(to))
        || (from.is_numeric() && to.is_numeric())
        || (is_time(from) && is_time(to))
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
            // It is about partitioned results, and off is what skep does.
            OptionStatement::Incremental if !bool::try_from(&value)? => {}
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
        let arrow = self.shared.arrow;
        let changed = match self.target.table.clone() {
            Some(table) => Some(self.ingest(&table)?),
            None => self.run(|mut rows| {
                // An error in a stream has no status code, so the first rows are computed here.
                if results.is_empty() {
                    rows.read_ahead(1)?;
                }
                if !rows.columns().is_empty() {
                    results.push(arrow59::batches(rows, arrow));
                }
                Ok(())
            })?,
        };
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
        ROWS_AFFECTED.set(changed.and_then(|count| count.try_into().ok()));
        Ok(Box::new(RecordBatchIterator::new(batches, schema)))
    }

    fn execute_update(&mut self) -> Result<Option<i64>> {
        let changed = match self.target.table.clone() {
            Some(table) => self.ingest(&table)?,
            None => self.run(|mut rows| rows.try_for_each(|row| row.map(drop)))?.unwrap_or(0),
        };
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
