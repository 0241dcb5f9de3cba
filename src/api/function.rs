//! User-defined scalar functions.

use std::fmt;
use std::sync::Arc;

use super::callback::ConnectionId;
use super::{Type, Value};
use crate::base::error::{Result, bail};
use crate::expr::{FunctionKind, UserFunction};
use crate::types::{Batch, Column, ColumnBuilder, DataType};

/// A function written in Rust for SQL to call, such as one that stands in for a Java UDF.
///
/// ```
/// use skep::{ScalarFunction, Type, Value};
///
/// let connection = skep::Database::open_in_memory()?.connect();
/// connection.create_function(ScalarFunction::new("domain", [Type::String], Type::String, |args| {
///     let Value::String(address) = &args[0] else { return Ok(Value::Null) };
///     Ok(address.split_once('@').map(|(_, domain)| domain).into())
/// }))?;
/// let row = connection.query_row("SELECT domain('bee@example.com')", ())?;
/// assert_eq!(row.text(0)?, "example.com");
/// # Ok::<(), skep::Error>(())
/// ```
pub struct ScalarFunction {
    name: String,
    kind: FunctionKind,
    parameters: Vec<Type>,
    returns: Type,
    volatile: bool,
    body: Box<Body>,
}

type Body = dyn Fn(&Batch, &Signature) -> Result<Column> + Send + Sync;

/// The types of a function's arguments and of its result, as the engine knows them.
pub(super) struct Signature {
    pub parameters: Vec<DataType>,
    pub returns: DataType,
}

/// The arguments of each call in a batch.
pub(super) fn argument_rows(
    batch: &Batch,
    signature: &Signature,
) -> impl Iterator<Item = Vec<Value>> {
    (0..batch.rows).map(move |row| {
        let columns = batch.columns.iter().zip(&signature.parameters);
        columns.map(|(column, of)| Value::from_scalar(&column.scalar(row), of)).collect()
    })
}

fn result_column(values: impl Iterator<Item = Result<Value>>, of: &DataType) -> Result<Column> {
    let mut results = ColumnBuilder::new(of);
    for value in values {
        results.push(&value?.to_scalar(of)?);
    }
    Ok(results.finish())
}

impl ScalarFunction {
    /// `name` is what SQL calls, or the Java class that `CREATE FUNCTION` names.
    ///
    /// Arguments are cast to `parameters`, and may be NULL. `body` is called from many threads at
    /// once. It gets an error if it uses the connection that calls it.
    pub fn new(
        name: &str,
        parameters: impl IntoIterator<Item = Type>,
        returns: Type,
        body: impl Fn(&[Value]) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        Self::of_columns(name, parameters, returns, move |batch, signature| {
            let results = argument_rows(batch, signature).map(|arguments| body(&arguments));
            result_column(results, &signature.returns)
        })
    }

    /// Like [`new`](Self::new), but `body` is given the arguments of some thousands of calls at
    /// once, and gives a result for each. It suits a function that has a lock to take.
    pub fn batched(
        name: &str,
        parameters: impl IntoIterator<Item = Type>,
        returns: Type,
        body: impl Fn(Vec<Vec<Value>>) -> Result<Vec<Value>> + Send + Sync + 'static,
    ) -> Self {
        Self::of_columns(name, parameters, returns, move |batch, signature| {
            let results = body(argument_rows(batch, signature).collect())?;
            if results.len() != batch.rows {
                bail!(Misuse, "it gave {} values for {} rows", results.len(), batch.rows);
            }
            result_column(results.into_iter().map(Ok), &signature.returns)
        })
    }

    pub(super) fn of_columns(
        name: &str,
        parameters: impl IntoIterator<Item = Type>,
        returns: Type,
        body: impl Fn(&Batch, &Signature) -> Result<Column> + Send + Sync + 'static,
    ) -> Self {
        let parameters = parameters.into_iter().collect();
        Self {
            name: name.to_lowercase(),
            kind: FunctionKind::Scalar,
            parameters,
            returns,
            volatile: false,
            body: Box::new(body),
        }
    }

    /// Says that the same arguments may give different results, so that the function is called for
    /// every row.
    #[must_use]
    pub fn volatile(self) -> Self {
        Self { volatile: true, ..self }
    }

    pub(super) fn of_kind(self, kind: FunctionKind) -> Self {
        Self { kind, ..self }
    }

    /// The function as the engine knows one.
    pub(super) fn into_user_function(self, caller: ConnectionId) -> Result<UserFunction> {
        if let Some(invalid) =
            self.parameters.iter().chain([&self.returns]).find(|of| !of.is_valid())
        {
            bail!(Misuse, "{invalid} is not a valid type");
        }
        let name = self.name.clone();
        let kind = self.kind;
        let volatile = self.volatile;
        let parameters: Vec<_> = self.parameters.iter().map(Type::to_data_type).collect();
        let returns = self.returns.to_data_type();
        let signature = Signature { parameters: parameters.clone(), returns: returns.clone() };
        let body = move |batch: &Batch| {
            let results = caller.call_back(|| (self.body)(batch, &signature));
            results.map_err(|error| error.context(&self.name))
        };
        Ok(UserFunction { name, kind, parameters, returns, volatile, body: Arc::new(body) })
    }
}

impl fmt::Debug for ScalarFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScalarFunction").field("name", &self.name).finish_non_exhaustive()
    }
}
