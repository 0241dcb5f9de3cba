//! A whole result as Arrow batches, converted on all threads.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};

use super::options::Options;
use crate::api::Rows;
use crate::api::unwind::guarded;
use crate::base::error::{ErrorKind, Result, error};
use crate::base::pool;
use crate::files::arrow::{ArrowStyle, from_array};
use crate::types::{Batch, Column, DataType};

/// A chunk is closed once it has this many rows or bytes. Consumers do some work for each one.
const CHUNK_ROWS: usize = 1 << 17;
const CHUNK_BYTES: usize = 32 << 20;

/// All the rows that are left, in large batches, and their schema.
///
/// Unlike [`batches`](super::batches), it gives a column of times in nanoseconds if one of them
/// needs that.
pub fn collect(mut rows: Rows, options: Options) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let mut columns: Vec<_> = rows
        .columns()
        .iter()
        .map(|column| CollectedColumn {
            name: column.name().into(),
            data_type: column.data_type.clone(),
            style: options.0,
            arrays: Vec::new(),
        })
        .collect();
    loop {
        let chunk = next_chunk(&mut rows)?;
        if chunk.is_empty() {
            return assemble(&columns);
        }
        guarded(|| add_chunk(&mut columns, &chunk, rows.threads()))?;
    }
}

/// One column of the result so far.
struct CollectedColumn {
    name: String,
    data_type: DataType,
    style: ArrowStyle,
    /// One for each chunk.
    arrays: Vec<ArrayRef>,
}

fn next_chunk(rows: &mut Rows) -> Result<Vec<Batch>> {
    let mut chunk = Vec::new();
    let mut count = 0;
    let mut bytes = 0;
    while count < CHUNK_ROWS
        && bytes < CHUNK_BYTES
        && let Some(batch) = rows.next_batch()?
    {
        count += batch.rows;
        bytes += batch.flat_bytes();
        chunk.push(batch);
    }
    Ok(chunk)
}

fn add_chunk(columns: &mut [CollectedColumn], chunk: &[Batch], threads: usize) -> Result<()> {
    let pieces = |index: usize| chunk.iter().map(|batch| batch.columns[index].clone()).collect();
    // One small batch is not worth waking a thread for.
    let threads = threads.min(chunk.len());
    let converted = pool::until_none(threads, &|index| {
        Ok(columns.get(index).map(|column| column.convert(pieces(index))))
    })?;
    for (index, (column, array)) in columns.iter_mut().zip(converted).enumerate() {
        let array = array.or_else(|error| match error.kind() {
            ErrorKind::Data if !column.style.nanoseconds => {
                column.change_to_nanoseconds()?;
                column.convert(pieces(index))
            }
            _ => Err(error),
        });
        column
            .arrays
            .push(array.map_err(|error| error.context(format!("column {}", column.name)))?);
    }
    Ok(())
}

impl CollectedColumn {
    fn convert(&self, pieces: Vec<Column>) -> Result<ArrayRef> {
        self.style.joined_array(&pieces, &self.data_type)
    }

    fn change_to_nanoseconds(&mut self) -> Result<()> {
        self.style.nanoseconds = true;
        for array in &mut self.arrays {
            *array = self.style.array(&from_array(array)?, &self.data_type)?;
        }
        Ok(())
    }
}

fn assemble(columns: &[CollectedColumn]) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let field = |column: &CollectedColumn| {
        Field::new(&column.name, column.style.data_type(&column.data_type), true)
    };
    let schema = SchemaRef::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
    let batch = |chunk: usize| {
        let arrays = columns.iter().map(|column| column.arrays[chunk].clone()).collect();
        RecordBatch::try_new(schema.clone(), arrays).map_err(|cause| error!(Internal, "{cause}"))
    };
    let chunks = columns.first().map_or(0, |column| column.arrays.len());
    let batches = (0..chunks).map(batch).collect::<Result<_>>()?;
    Ok((schema, batches))
}
