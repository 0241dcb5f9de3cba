//! A program's own Arrow data as a table.

use std::fmt;
use std::ops::Bound;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};

use crate::api::callback::ConnectionId;
use crate::api::{Connection, Value};
use crate::base::error::{Result, error};
use crate::files::arrow::from_schema;
use crate::files::{Frame, FrameRows, frame_as_files};
use crate::types::filter::ColumnFilter;
use crate::types::{DataType, Scalar};

/// What a source is taken to hold if it cannot say: enough to keep it off a join's build side.
const UNKNOWN_ROWS: u64 = 1_000_000;

/// Rows that a program holds or can compute, for [`register_source`].
pub trait TableSource: Send + Sync {
    /// All the columns. It is asked for once.
    fn schema(&self) -> SchemaRef;

    /// About how many rows there are, if that is known.
    fn estimated_rows(&self) -> Option<u64> {
        None
    }

    /// Starts one reading of the rows. The batches must begin with the columns numbered in
    /// `columns`, in that order. Rows that fail a filter may be left out, and need not be.
    fn scan(&self, columns: &[usize], filters: &[Filter]) -> Result<SourceRows>;
}

/// What one scan of a [`TableSource`] gives.
pub enum SourceRows {
    /// Batches that are in memory. All threads read them.
    Held(Vec<RecordBatch>),
    /// Batches that are made as they are read, by one thread at a time.
    Streamed(Box<dyn Iterator<Item = Result<RecordBatch>> + Send>),
}

/// A condition that the query puts on one column of a [`TableSource`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Filter {
    /// The column's number in the source's schema.
    pub column: usize,
    /// What its values must be.
    pub test: Test,
}

/// A condition on a value. NULL passes only `IsNull`. Values compare as in SQL: strings by their
/// bytes, and NaN above every number.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Test {
    IsNull,
    IsNotNull,
    Within(Bound<Value>, Bound<Value>),
    NotEqual(Value),
    OneOf(Vec<Value>),
}

/// Lets the connection's SQL read `batches` as the table `name`, without copying them. The name
/// hides any table's until [`unregister`].
///
/// ```
/// use skep::arrow59::{self, array::{Int64Array, RecordBatch}};
///
/// let batch = RecordBatch::try_from_iter([("n", std::sync::Arc::new(Int64Array::from(vec![1, 2])) as _)])?;
/// let connection = skep::Database::open_in_memory()?.connect();
/// arrow59::register(&connection, "numbers", batch.schema(), vec![batch])?;
/// assert_eq!(connection.query_row("SELECT sum(n) FROM numbers", ())?.get::<i64>(0)?, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn register(
    connection: &Connection,
    name: &str,
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
) -> Result<()> {
    register_source(connection, name, HeldBatches { schema, batches })
}

/// Like [`register`], for rows that are fetched when a query asks for them.
pub fn register_source(
    connection: &Connection,
    name: &str,
    source: impl TableSource + 'static,
) -> Result<()> {
    let schema = source.schema();
    let types = from_schema(&schema)?.into_iter().map(|(_, data_type)| data_type).collect();
    let frame = SourceFrame { source: Box::new(source), types, caller: connection.state.id };
    let files = frame_as_files(name, &schema, Arc::new(frame))?;
    connection.state.with_session(|session| session.register(name, Some(files)).map(drop))
}

/// Undoes [`register`], and says whether the name was registered.
pub fn unregister(connection: &Connection, name: &str) -> Result<bool> {
    connection.state.with_session(|session| session.register(name, None))
}

struct HeldBatches {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl TableSource for HeldBatches {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> Option<u64> {
        Some(self.batches.iter().map(|batch| batch.num_rows() as u64).sum())
    }

    fn scan(&self, columns: &[usize], _: &[Filter]) -> Result<SourceRows> {
        let project = |batch: &RecordBatch| match columns {
            // A batch without columns still has rows to count.
            [] => {
                let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &rows)
            }
            _ => batch.project(columns),
        };
        let batches = self.batches.iter().map(project).collect::<Result<_, _>>();
        let batches = batches.map_err(|cause| error!(Misuse, "a batch lacks a column: {cause}"))?;
        Ok(SourceRows::Held(batches))
    }
}

/// A user's source as the engine knows one.
struct SourceFrame {
    source: Box<dyn TableSource>,
    types: Vec<DataType>,
    caller: ConnectionId,
}

impl Frame for SourceFrame {
    fn estimated_rows(&self) -> u64 {
        self.source.estimated_rows().unwrap_or(UNKNOWN_ROWS)
    }

    fn scan(&self, fields: &[usize], filters: &[(usize, ColumnFilter)]) -> Result<FrameRows> {
        let public = |(column, filter): &(usize, ColumnFilter)| {
            Some(Filter { column: *column, test: test_of(filter, &self.types[*column])? })
        };
        let filters: Vec<_> = filters.iter().filter_map(public).collect();
        let caller = self.caller;
        Ok(match caller.call_back(|| self.source.scan(fields, &filters))? {
            SourceRows::Held(batches) => FrameRows::Held(batches),
            SourceRows::Streamed(mut batches) => {
                let next = move || caller.call_back(|| batches.next());
                FrameRows::Streamed(Box::new(std::iter::from_fn(next)))
            }
        })
    }
}

impl fmt::Debug for SourceFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceFrame").finish_non_exhaustive()
    }
}

/// `None` if the filter says nothing that a source could use.
fn test_of(filter: &ColumnFilter, data_type: &DataType) -> Option<Test> {
    // A constant may lie outside the column's type. A test with such a one is not passed on.
    let value = |scalar: &Scalar| {
        let value = Value::from_scalar(scalar, data_type);
        value.to_scalar(data_type).is_ok_and(|back| back == *scalar).then_some(value)
    };
    let end = |bound: Bound<&Scalar>| match bound.map(value) {
        Bound::Included(Some(value)) => Bound::Included(value),
        Bound::Excluded(Some(value)) => Bound::Excluded(value),
        _ => Bound::Unbounded,
    };
    Some(match filter {
        ColumnFilter::IsNull => Test::IsNull,
        ColumnFilter::NotNull => Test::IsNotNull,
        ColumnFilter::Range(low, high) => Test::Within(end(low.as_ref()), end(high.as_ref())),
        ColumnFilter::Except(other) => Test::NotEqual(value(other)?),
        ColumnFilter::OneOf(values) => {
            Test::OneOf(values.iter().map(value).collect::<Option<_>>()?)
        }
        ColumnFilter::Keys(keys) => {
            let (least, greatest) = keys.bounds.as_ref()?;
            Test::Within(end(Bound::Included(least)), end(Bound::Included(greatest)))
        }
    })
}
