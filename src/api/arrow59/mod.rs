//! Results, appends, tables and functions as Arrow batches, in version 59 of the Arrow crates.
//!
//! ```
//! use skep::arrow59::{self, Options};
//!
//! let connection = skep::Database::open_in_memory()?.connect();
//! connection.execute("CREATE TABLE squares (n BIGINT, square BIGINT)", ())?;
//! let mut appender = connection.appender("squares")?;
//! let rows = connection.query("SELECT n, n * n AS square FROM range(10000) t(n)", ())?;
//! for batch in arrow59::batches(rows, Options::new()) {
//!     arrow59::append(&mut appender, &batch?)?;
//! }
//! assert_eq!(appender.finish()?, 10000);
//! # Ok::<(), skep::Error>(())
//! ```

mod collect;
mod functions;
mod options;
mod source;

use std::sync::Arc;

pub use arrow_array as array;
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
pub use arrow_schema as schema;
use arrow_schema::{ArrowError, SchemaRef};

pub use self::collect::collect;
pub use self::functions::{aggregate_function, scalar_function, table_function};
pub use self::options::Options;
pub use self::source::{
    Filter, SourceRows, TableSource, Test, register, register_source, unregister,
};
use super::appender::null_refused;
use super::unwind::guarded;
use super::{Appender, Column, Params, Rows, Type, Value};
use crate::base::error::{Result, bail, error};
use crate::catalog::Table;
use crate::files;
use crate::files::arrow::{ArrowStyle, from_record_batch, from_schema, from_type};
use crate::types::{self, DataType};

/// The schema of the batches that rows with these columns become.
pub fn schema_of(columns: &[Column], options: Options) -> SchemaRef {
    options.0.schema(columns.iter().map(|column| (column.name(), &column.data_type)))
}

/// The SQL type that holds an Arrow type's values.
pub fn sql_type(arrow_type: &arrow_schema::DataType) -> Result<Type> {
    from_type(arrow_type).map(|data_type| Type::of(&data_type))
}

/// The rows that are left, as batches.
pub fn batches(rows: Rows, options: Options) -> Batches {
    let types = rows.columns().iter().map(|column| column.data_type.clone()).collect();
    Batches {
        schema: schema_of(rows.columns(), options),
        rows: Some(rows),
        types,
        style: options.0,
    }
}

/// A statement's rows as Arrow batches, computed as they are read. A batch stays valid for as long
/// as it is kept.
#[derive(Debug)]
pub struct Batches {
    /// `None` after the end or an error.
    rows: Option<Rows>,
    types: Vec<DataType>,
    schema: SchemaRef,
    style: ArrowStyle,
}

impl Batches {
    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The batches behind Arrow's own trait. An error is an `ExternalError` that holds a
    /// [`skep::Error`](crate::Error).
    pub fn into_reader(self) -> Box<dyn RecordBatchReader + Send> {
        let schema = self.schema();
        Box::new(RecordBatchIterator::new(
            self.map(|batch| batch.map_err(|e| ArrowError::ExternalError(e.into()))),
            schema,
        ))
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut rows = self.rows.take()?;
        let batch = rows.next_batch().transpose()?;
        let batch = batch.and_then(|batch| {
            guarded(|| self.style.record_batch(&batch, &self.types, &self.schema))
        });
        // After an error the rows are dropped, which ends the statement.
        self.rows = batch.is_ok().then_some(rows);
        Some(batch)
    }
}

/// Adds a batch to the appender's table. A batch that is refused changes nothing.
///
/// Columns are matched by name, and a column of the table that the batch lacks is NULL. A value
/// that its column's type cannot hold exactly is an error.
pub fn append(appender: &mut Appender, batch: &RecordBatch) -> Result<()> {
    let table = appender.table.clone();
    let columns = guarded(|| table_columns(&table, batch))?;
    appender.append_columns(&columns)
}

/// The batch's values as columns of the table, in its order and of its types.
fn table_columns(table: &Table, batch: &RecordBatch) -> Result<Vec<types::Column>> {
    let fields = from_schema(batch.schema_ref())?;
    let batch = from_record_batch(batch)?;

    // Put each column of the batch in the place of the table's column of that name.
    let mut given: Vec<Option<types::Column>> = table.all_columns().map(|_| None).collect();
    for ((name, from), values) in fields.iter().zip(&batch.columns) {
        let lowercase = name.to_lowercase();
        let found = table.all_columns().enumerate().find(|(_, column)| column.name == lowercase);
        let Some((index, column)) = found else {
            let error = error!(NotFound, "{} has no column {name}", table.name);
            return Err(error.suggesting(name, table.all_columns().map(|column| &column.name)));
        };
        let converted = files::convert(values, from, &column.data_type)
            .map_err(|error| error.context(format!("column {name}")))?;
        if given[index].is_some() {
            bail!(Invalid, "the batch has two columns named {name}");
        }
        given[index] = Some(converted);
    }

    // Fill the other places with NULL, where the table allows that.
    let mut columns = Vec::new();
    for (values, column) in given.into_iter().zip(table.all_columns()) {
        if values.is_none() && column.default.is_some() {
            bail!(
                Invalid,
                "the batch lacks the column {}, whose DEFAULT only INSERT can apply",
                column.name
            );
        }
        let values =
            values.unwrap_or_else(|| types::Column::all_null(&column.data_type, batch.rows));
        if column.not_null && values.null_count() > 0 {
            return Err(null_refused(column));
        }
        columns.push(values);
    }
    Ok(columns)
}

/// Each row of the batch, as the values for one run of a statement.
pub fn params(batch: &RecordBatch) -> Result<Vec<Params>> {
    guarded(|| {
        let fields = from_schema(batch.schema_ref())?;
        let batch = from_record_batch(batch)?;
        let types: Arc<[DataType]> = fields.into_iter().map(|(_, data_type)| data_type).collect();
        let row = |row| {
            let values = batch
                .columns
                .iter()
                .zip(&*types)
                .map(|(column, of)| Value::from_scalar(&column.scalar(row), of));
            let mut params: Params = values.collect();
            params.types = Some(types.clone());
            params
        };
        Ok((0..batch.rows).map(row).collect())
    })
}
