//! User-defined scalar functions.

use std::fmt;
use std::sync::Arc;

use super::callback::ConnectionId;
use super::{Type, Value};
use crate::base::error::{Result, bail};
use crate::expr::{FunctionKind, UserFunction};
use crate::types::{Batch, ColumnBuilder};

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

type Body = dyn Fn(&[Value]) -> Result<Value> + Send + Sync;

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

    /// Wraps the body, which takes one row, as a function of the engine, which takes a batch.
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
        let argument_types = parameters.clone();
        let result_type = returns.clone();
        let body =
            move |batch: &Batch| {
                let mut results = ColumnBuilder::new(&result_type);
                let mut args = Vec::new();
                for row in 0..batch.rows {
                    args.clear();
                    let columns = batch.columns.iter().zip(&argument_types);
                    args.extend(columns.map(|(column, data_type)| {
                        Value::from_scalar(&column.scalar(row), data_type)
                    }));
                    let result = caller
                        .call_back(|| (self.body)(&args))
                        .and_then(|value| value.to_scalar(&result_type));
                    results.push(&result.map_err(|error| error.context(&self.name))?);
                }
                Ok(results.finish())
            };
        Ok(UserFunction { name, kind, parameters, returns, volatile, body: Arc::new(body) })
    }
}

impl fmt::Debug for ScalarFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScalarFunction").field("name", &self.name).finish_non_exhaustive()
    }
}
