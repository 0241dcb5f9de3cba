//! User-defined functions that take or give Arrow arrays. Their arguments are cast to
//! `parameters`, and a result is converted to its declared type if that holds it exactly.

use arrow_array::{ArrayRef, RecordBatch};

use super::options::Options;
use crate::api::function::{Signature, argument_rows};
use crate::api::group_function::{group_type, rows_type};
use crate::api::{AggregateFunction, ScalarFunction, TableFunction, Type, Value};
use crate::base::error::{Result, bail};
use crate::expr::FunctionKind;
use crate::files;
use crate::files::arrow::{from_array, from_type};
use crate::types::{Batch, Column, ColumnBuilder, ColumnData, DataType, Lists};

/// Like [`ScalarFunction::new`], but `body` is given an array for each argument and the number of
/// rows, and gives an array with a value for each row.
pub fn scalar_function(
    name: &str,
    parameters: impl IntoIterator<Item = Type>,
    returns: Type,
    options: Options,
    body: impl Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync + 'static,
) -> ScalarFunction {
    ScalarFunction::of_columns(name, parameters, returns, move |batch, signature| {
        let arguments = arrays(&batch.columns, signature.parameters.iter(), options)?;
        let results = body(&arguments, batch.rows)?;
        if results.len() != batch.rows {
            bail!(Misuse, "it gave {} values for {} rows", results.len(), batch.rows);
        }
        column_of(&results, &signature.returns)
    })
}

/// Like [`AggregateFunction::new`], but `body` is given an array for each argument, with the rows
/// of one group.
pub fn aggregate_function(
    name: &str,
    parameters: impl IntoIterator<Item = Type>,
    returns: Type,
    options: Options,
    body: impl Fn(&[ArrayRef]) -> Result<Value> + Send + Sync + 'static,
) -> AggregateFunction {
    let on_groups = move |batch: &Batch, signature: &Signature| {
        let Some(DataType::Struct(fields)) = signature.parameters[0].list_item() else {
            bail!(Internal, "an aggregate takes no array of structs");
        };
        let groups = batch.columns[0].lists();
        let mut results = ColumnBuilder::new(&signature.returns);
        for group in 0..batch.rows {
            let rows = if batch.columns[0].is_null(group) { 0..0 } else { groups.range(group) };
            let columns = groups.items.slice(rows.start, rows.len()).fields();
            let types = fields.iter().map(|field| &field.data_type);
            results.push(&body(&arrays(&columns, types, options)?)?.to_scalar(&signature.returns)?);
        }
        Ok(results.finish())
    };
    let function = ScalarFunction::of_columns(name, [group_type(parameters)], returns, on_groups);
    AggregateFunction(function.of_kind(FunctionKind::Aggregate))
}

/// Like [`TableFunction::new`], but `body` gives the rows of one call as batches, whose columns are
/// taken by position.
pub fn table_function<'n>(
    name: &str,
    parameters: impl IntoIterator<Item = Type>,
    columns: impl IntoIterator<Item = (&'n str, Type)>,
    body: impl Fn(&[Value]) -> Result<Vec<RecordBatch>> + Send + Sync + 'static,
) -> TableFunction {
    let on_calls = move |calls: &Batch, signature: &Signature| {
        let Some(row_type @ DataType::Struct(fields)) = &signature.returns.list_item() else {
            bail!(Internal, "a table function gives no array of structs");
        };
        let mut items = ColumnBuilder::new(row_type);
        let mut offsets = vec![0];
        for arguments in argument_rows(calls, signature) {
            for batch in body(&arguments)? {
                if batch.num_columns() != fields.len() {
                    bail!(Misuse, "it gave {} columns for {}", batch.num_columns(), fields.len());
                }
                let columns = batch.columns().iter().zip(fields.iter());
                let columns = columns.map(|(array, field)| column_of(array, &field.data_type));
                items.append(&Column::new(
                    ColumnData::Struct(columns.collect::<Result<_>>()?),
                    None,
                ));
            }
            let Ok(end) = u32::try_from(items.len()) else {
                bail!(Limit, "it gave more than 2^32 rows at once");
            };
            offsets.push(end);
        }
        let lists = Lists { offsets: offsets.into(), items: items.finish().into() };
        Ok(Column::new(ColumnData::List(lists), None))
    };
    let function = ScalarFunction::of_columns(name, parameters, rows_type(columns), on_calls);
    TableFunction(function.of_kind(FunctionKind::Table))
}

fn arrays<'t>(
    columns: &[Column],
    types: impl Iterator<Item = &'t DataType>,
    options: Options,
) -> Result<Vec<ArrayRef>> {
    columns.iter().zip(types).map(|(column, of)| options.0.array(column, of)).collect()
}

fn column_of(array: &ArrayRef, wanted: &DataType) -> Result<Column> {
    files::convert(&from_array(array)?, &from_type(array.data_type())?, wanted)
}
