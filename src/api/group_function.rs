//! User-defined aggregate and table functions.
//!
//! To the engine each is a scalar function on an array of structs: an aggregate takes the rows of
//! its group as one, and a table function gives its rows as one.

use super::{ScalarFunction, Type, Value};
use crate::base::error::{Result, bail};
use crate::expr::FunctionKind;

/// An aggregate written in Rust, such as one that stands in for a Java UDAF.
///
/// ```
/// use skep::{AggregateFunction, Type, Value};
///
/// let connection = skep::Database::open_in_memory()?.connect();
/// let product = AggregateFunction::new("product", [Type::BigInt], Type::BigInt, |rows| {
///     let factors = rows.iter().map(|row| if let Value::BigInt(n) = row[0] { n } else { 1 });
///     Ok(factors.product::<i64>().into())
/// });
/// connection.create_aggregate(product)?;
/// let row = connection.query_row("SELECT product(n) FROM VALUES (2), (21) AS t (n)", ())?;
/// assert_eq!(row.get::<i64>(0)?, 42);
/// # Ok::<(), skep::Error>(())
/// ```
#[derive(Debug)]
pub struct AggregateFunction(pub(super) ScalarFunction);

impl AggregateFunction {
    /// `body` is given the arguments of all the rows of one group, cast to `parameters`, so a group
    /// must fit in memory. It is called as the body of a [`ScalarFunction`] is.
    pub fn new(
        name: &str,
        parameters: impl IntoIterator<Item = Type>,
        returns: Type,
        body: impl Fn(&[Vec<Value>]) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        let on_group = move |args: &[Value]| {
            let group = if let Value::Array(rows) = &args[0] { &rows[..] } else { &[] };
            body(&group.iter().map(field_values).collect::<Vec<_>>())
        };
        let function = ScalarFunction::new(name, [group_type(parameters)], returns, on_group);
        Self(function.of_kind(FunctionKind::Aggregate))
    }
}

/// A table function written in Rust, such as one that stands in for a Java UDTF.
///
/// ```
/// use skep::{TableFunction, Type, Value};
///
/// let connection = skep::Database::open_in_memory()?.connect();
/// let letters = TableFunction::new("letters", [Type::String], [("letter", Type::String)], |args| {
///     let Value::String(text) = &args[0] else { return Ok(Vec::new()) };
///     Ok(text.chars().map(|letter| vec![letter.to_string().into()]).collect())
/// });
/// connection.create_table_function(letters)?;
/// let row = connection.query_row("SELECT max(letter) FROM letters('bee')", ())?;
/// assert_eq!(row.text(0)?, "e");
/// # Ok::<(), skep::Error>(())
/// ```
#[derive(Debug)]
pub struct TableFunction(pub(super) ScalarFunction);

impl TableFunction {
    /// `body` gives the rows for one call, each with a value for each of `columns`. It is called as
    /// the body of a [`ScalarFunction`] is.
    pub fn new<'n>(
        name: &str,
        parameters: impl IntoIterator<Item = Type>,
        columns: impl IntoIterator<Item = (&'n str, Type)>,
        body: impl Fn(&[Value]) -> Result<Vec<Vec<Value>>> + Send + Sync + 'static,
    ) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        let names: Vec<_> = columns.iter().map(|(name, _)| name.to_string()).collect();
        let as_struct = move |row: Vec<Value>| {
            if row.len() != names.len() {
                bail!(Misuse, "a row has {} values for {} columns", row.len(), names.len());
            }
            Ok(Value::Struct(names.iter().cloned().zip(row).collect()))
        };
        let as_array = move |args: &[Value]| {
            body(args)?.into_iter().map(&as_struct).collect::<Result<_>>().map(Value::Array)
        };
        let returns = rows_type(columns);
        Self(ScalarFunction::new(name, parameters, returns, as_array).of_kind(FunctionKind::Table))
    }
}

/// The type in which an aggregate takes the rows of a group.
pub(super) fn group_type(parameters: impl IntoIterator<Item = Type>) -> Type {
    array_of_structs(parameters.into_iter().zip(1..).map(|(of, n)| (format!("col{n}"), of)))
}

/// The type in which a table function gives the rows of a call.
pub(super) fn rows_type<'n>(columns: impl IntoIterator<Item = (&'n str, Type)>) -> Type {
    array_of_structs(columns.into_iter().map(|(name, of)| (name.to_lowercase(), of)))
}

fn array_of_structs(fields: impl Iterator<Item = (String, Type)>) -> Type {
    Type::Array(Box::new(Type::Struct(fields.collect())))
}

fn field_values(row: &Value) -> Vec<Value> {
    let Value::Struct(fields) = row else { return Vec::new() };
    fields.iter().map(|(_, value)| value.clone()).collect()
}
