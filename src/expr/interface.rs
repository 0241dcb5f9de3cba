//! Signatures that other layers are written against. The owner moves each into a real file and deletes this one.

use std::sync::Arc;

use super::{Arithmetic, Comparison, Expr, Field};
use crate::error::Result;
use crate::settings::Settings;
use crate::types::{Batch, Column, DataType, Scalar};

/// A scalar function, bound to its argument types.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function;

impl Function {
    /// The canonical lower-case name: `like`, `substr`, `year`.
    pub fn name(&self) -> &str {
        todo!()
    }
    pub fn is_volatile(&self) -> bool {
        todo!()
    }
    /// Whether a NULL in any argument makes the result NULL.
    pub fn is_strict(&self) -> bool {
        todo!()
    }
}

impl std::fmt::Display for Expr {
    /// As SQL, for EXPLAIN.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

impl Expr {
    /// The value of an expression that reads no column.
    pub fn evaluate_constant(&self) -> Result<Scalar> {
        todo!()
    }
}

/// Expressions compiled against the column order of their input. Cheap to clone: each cursor has its own, with its own caches.
#[derive(Clone)]
pub struct Evaluator;

impl Evaluator {
    pub fn new(exprs: &[Expr], input: &[Field]) -> Result<Self> {
        todo!()
    }
    /// One column per expression. Common subexpressions are computed once.
    pub fn evaluate(&mut self, batch: &Batch) -> Result<Vec<Column>> {
        todo!()
    }
}

#[derive(Clone)]
pub struct Predicate;

impl Predicate {
    pub fn new(condition: &Expr, input: &[Field]) -> Result<Self> {
        todo!()
    }
    /// The rows for which the condition is true, ascending.
    pub fn select(&mut self, batch: &Batch) -> Result<Vec<u32>> {
        todo!()
    }
}

/// Hive's CAST: a value that cannot be converted becomes NULL.
pub fn cast(column: &Column, from: &DataType, to: &DataType) -> Result<Column> {
    todo!()
}

/// Hive's typing rules: constructors that check their operands and add the casts that are needed.
pub mod coercion {
    use super::*;
    /// The type of a UNION column, or of the branches of a CASE.
    pub fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
        todo!()
    }
    /// An explicit CAST, or the conversion on INSERT. An error if no value of the type could convert.
    pub fn cast(value: Expr, to: &DataType) -> Result<Expr> {
        todo!()
    }
    /// For WHERE, ON and the operands of AND, OR and NOT.
    pub fn condition(value: Expr) -> Result<Expr> {
        todo!()
    }
    pub fn compare(comparison: Comparison, left: Expr, right: Expr) -> Result<Expr> {
        todo!()
    }
    /// Numbers, and also dates, timestamps and intervals (which become calls).
    pub fn arithmetic(op: Arithmetic, left: Expr, right: Expr) -> Result<Expr> {
        todo!()
    }
    pub fn in_list(value: Expr, list: Vec<Expr>) -> Result<Expr> {
        todo!()
    }
    pub fn case(branches: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Result<Expr> {
        todo!()
    }
    /// `array[i]` and `map[k]`.
    pub fn subscript(value: Expr, index: Expr) -> Result<Expr> {
        todo!()
    }
    /// `struct.name`, also over an array of structs.
    pub fn field_access(value: Expr, name: &str) -> Result<Expr> {
        todo!()
    }
}

/// What a function may know of the statement that calls it.
#[derive(Clone, Debug, Default)]
pub struct CallContext {
    pub settings: Arc<Settings>,
    pub database: String,
    /// When the statement began, in nanoseconds since 1970.
    pub now: i128,
    /// The connection's user-defined functions.
    pub user_functions: Vec<UserFunction>,
}

#[derive(Clone)]
pub struct UserFunction {
    pub name: String,
    pub parameters: Vec<DataType>,
    pub returns: DataType,
    pub volatile: bool,
    pub body: Arc<dyn Fn(&Batch) -> Result<Column> + Send + Sync>,
}

impl std::fmt::Debug for UserFunction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

/// Binds a scalar function by its lower-case name. Operators without an `Op` are functions too: `like`, `rlike`,
/// `ilike` (each with an optional escape), `concat`, `negative`, `&`, `|`, `^`, `~`, `year`, `month`, ... for EXTRACT.
pub fn call(name: &str, args: Vec<Expr>, context: &CallContext) -> Result<Expr> {
    todo!()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Scalar,
    Aggregate,
    Window,
    Table,
}

/// One line of the registry that drives binding, SHOW FUNCTIONS, DESCRIBE FUNCTION, completion and the reference page.
#[derive(Clone, Copy, Debug)]
pub struct FunctionInfo {
    /// The canonical name, then its synonyms.
    pub names: &'static [&'static str],
    pub kind: FunctionKind,
    /// Such as `substr(s, start[, length])`.
    pub usage: &'static str,
    pub summary: &'static str,
}

pub fn functions() -> Vec<FunctionInfo> {
    todo!()
}

pub fn function_kind(name: &str) -> Option<FunctionKind> {
    todo!()
}

/// A bound table function: `explode`, `posexplode`, `inline`, `stack`, `json_tuple`, `parse_url_tuple`.
#[derive(Clone, Debug)]
pub struct Generator {
    pub name: &'static str,
    pub args: Vec<Expr>,
    /// Default names, and types.
    pub columns: Vec<(String, DataType)>,
}

impl Generator {
    pub fn bind(name: &str, args: Vec<Expr>) -> Result<Self> {
        todo!()
    }
    /// The generated rows for a batch of argument values, and for each the input row that it came from, ascending.
    pub fn generate(&self, args: &Batch) -> Result<(Vec<u32>, Vec<Column>)> {
        todo!()
    }
}
