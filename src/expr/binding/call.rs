//! A function call while it is being bound: its arguments are checked and cast, and then it is
//! given a kernel.
//!
//! ```text
//! call.takes(&[Text, Integer])?      checks the number of arguments, and casts each
//!     .fallible()                    states the kernel's properties
//!     .strings(|row, out| ...)       gives the kernel, and returns the bound expression
//! ```

use std::sync::Arc;

use crate::base::dialect::values::{DateArguments, ValueRules};
use crate::base::dialect::{Dialect, OnAmbiguity};
use crate::base::error::{Error, Result, bail, error};
use crate::expr::LambdaSource;
use crate::expr::casting::convert;
use crate::expr::function::{Kernel, Traits};
use crate::expr::{
    BoundFunction, CallContext, CastKind, Evaluator, Expr, Field, LossTally, Losses, Op,
};
use crate::types::{Batch, Column, DataType, Scalar};

/// The largest argument that `repeating_first` copies.
const MAX_COPIED_NODES: usize = 32;

/// What a parameter accepts. As in Hive, numbers, strings and times convert freely.
#[derive(Clone, Copy, PartialEq)]
pub enum Parameter {
    Any,
    Boolean,
    /// Any integer type.
    Integer,
    /// Any numeric type.
    Number,
    Double,
    /// Any string type.
    Text,
    /// Any string type, or BINARY.
    Bytes,
    Date,
    Timestamp,
    Array,
    Map,
}

impl Parameter {
    /// The type that an argument must be cast to, if it is acceptable.
    fn target(self, given: &DataType) -> Option<DataType> {
        let converts_freely = given.is_string() || *given == DataType::Null;
        let is_time = matches!(given, DataType::Date | DataType::Timestamp);
        Some(match (self, given) {
            (Self::Any, _) | (Self::Array, DataType::Array(_)) | (Self::Map, DataType::Map(..)) => {
                given.clone()
            }
            (Self::Array, DataType::Null) => DataType::Array(DataType::Null.into()),
            (Self::Map, DataType::Null) => {
                DataType::Map(DataType::Null.into(), DataType::Null.into())
            }
            (Self::Boolean, DataType::Boolean | DataType::Null) => DataType::Boolean,
            (Self::Integer, _) if given.is_integer() => given.clone(),
            (Self::Integer, _) if given.is_numeric() || converts_freely => DataType::BigInt,
            (Self::Number, _) if given.is_numeric() => given.clone(),
            (Self::Number | Self::Double, _) if given.is_numeric() || converts_freely => {
                DataType::Double
            }
            (Self::Text | Self::Bytes, _) if given.is_string() => given.clone(),
            (Self::Bytes, DataType::Binary) => DataType::Binary,
            (Self::Text | Self::Bytes, _) if !given.is_nested() => DataType::String,
            (Self::Date, _) if is_time || converts_freely => DataType::Date,
            (Self::Timestamp, _) if is_time || converts_freely => DataType::Timestamp,
            _ => return None,
        })
    }

    fn description(self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Boolean => "a boolean",
            Self::Integer => "an integer",
            Self::Number | Self::Double => "a number",
            Self::Text | Self::Bytes => "a string",
            Self::Date => "a date",
            Self::Timestamp => "a timestamp",
            Self::Array => "an array",
            Self::Map => "a map",
        }
    }
}

/// A call of a scalar function or an operator that has not been given its kernel yet.
pub struct ScalarCall<'a> {
    pub name: &'a str,
    pub args: Vec<Expr>,
    pub context: &'a CallContext,
    /// The dialect of the SQL that holds the call. Within a view it is the view's, not the
    /// connection's.
    pub dialect: Dialect,
    pub(super) traits: Traits,
    pub(super) lambdas: Option<&'a dyn LambdaSource>,
}

impl<'a> ScalarCall<'a> {
    pub fn new(name: &'a str, args: Vec<Expr>, context: &'a CallContext, dialect: Dialect) -> Self {
        Self { name, args, context, dialect, traits: Traits::default(), lambdas: None }
    }

    /// The same call without its leading arguments.
    pub fn with_args_from(mut self, first: usize) -> Self {
        self.args.drain(..first);
        self
    }

    pub fn with_lambdas(self, lambdas: &'a dyn LambdaSource) -> Self {
        Self { lambdas: Some(lambdas), ..self }
    }

    /// A call that stands for an operator, and so depends on no setting but the dialect.
    pub fn operator(name: &'a str, args: Vec<Expr>, dialect: Dialect) -> Self {
        static CONTEXT: std::sync::LazyLock<CallContext> =
            std::sync::LazyLock::new(CallContext::default);
        Self::new(name, args, &CONTEXT, dialect)
    }

    /// The dialect's rules, for a kernel that depends on them. Calls under different rules are then
    /// not taken for equal.
    pub fn rules(&mut self) -> ValueRules {
        *self.traits.rules.insert(self.dialect.values)
    }

    /// Binds a function of one argument that does nothing but convert it, as `to_date` does.
    pub fn converting(self, parameter: Parameter) -> Result<Expr> {
        let call = self.takes(&[Parameter::Any])?;
        let target = parameter
            .target(call.type_of(0))
            .ok_or_else(|| call.expected(0, parameter.description()))?;
        Ok(call.casting_openly(0, &target).args.remove(0))
    }

    /// Checks that there is one argument for each parameter, and casts each to what its parameter
    /// accepts.
    pub fn takes(self, parameters: &[Parameter]) -> Result<Self> {
        self.takes_some(parameters.len(), parameters)
    }

    /// Like `takes`, but all parameters after the first `min_count` are optional.
    pub fn takes_some(self, min_count: usize, parameters: &[Parameter]) -> Result<Self> {
        self.check(min_count, parameters.len(), parameters)
    }

    /// Like `takes_some`, but the last parameter repeats.
    pub fn takes_many(self, min_count: usize, parameters: &[Parameter]) -> Result<Self> {
        self.check(min_count, usize::MAX, parameters)
    }

    fn check(
        mut self,
        min_count: usize,
        max_count: usize,
        parameters: &[Parameter],
    ) -> Result<Self> {
        if !(min_count..=max_count).contains(&self.args.len()) {
            // The noun agrees with the last number in the phrase.
            let (count, last) = match max_count {
                usize::MAX => (format!("at least {min_count}"), min_count),
                _ if min_count == max_count => (min_count.to_string(), min_count),
                _ => (format!("{min_count} to {max_count}"), max_count),
            };
            bail!(
                Invalid,
                "{} takes {count} argument{}, not {}",
                self.name,
                if last == 1 { "" } else { "s" },
                self.args.len()
            );
        }
        for index in 0..self.args.len() {
            let parameter = parameters[index.min(parameters.len() - 1)];
            // Where any text may be tried as a date, so may the digits of a number.
            let reads_any_text = self.dialect.values.date_arguments == DateArguments::LeadingFields;
            if parameter == Parameter::Date && reads_any_text && self.type_of(index).is_numeric() {
                self = self.casting(index, &DataType::String);
            }
            let target = parameter
                .target(self.type_of(index))
                .ok_or_else(|| self.expected(index, parameter.description()))?;
            self = self.casting(index, &target);
        }
        Ok(self)
    }

    /// Converts one argument as the function needs it. The cast is known to be legal.
    pub fn casting(self, index: usize, to: &DataType) -> Self {
        self.casting_as(CastKind::Argument, index, to)
    }

    /// Like `casting`, for a conversion that is the function's very purpose, and so counts as
    /// written.
    pub fn casting_openly(self, index: usize, to: &DataType) -> Self {
        self.casting_as(CastKind::Written, index, to)
    }

    fn casting_as(mut self, kind: CastKind, index: usize, to: &DataType) -> Self {
        // The literal only holds the place while the argument is moved out.
        let arg = std::mem::replace(&mut self.args[index], Expr::boolean(false));
        self.args[index] = convert(arg, to, kind, self.dialect);
        self
    }

    /// The error for an argument of the wrong type. `what` is such as "an array".
    pub fn expected(&self, index: usize, what: &str) -> Error {
        error!(
            Invalid,
            "argument {} of {} must be {what}, not {}",
            index + 1,
            self.name,
            self.type_of(index)
        )
    }

    /// The type of an argument; that of a bare NULL if there is none.
    pub fn type_of(&self, index: usize) -> &DataType {
        self.args.get(index).map_or(&DataType::Null, |arg| &arg.data_type)
    }

    /// The value of an argument, if it is there and is a literal.
    pub fn literal(&self, index: usize) -> Option<&Scalar> {
        self.args.get(index)?.as_literal()
    }

    /// Runs `check` on an argument that is a literal string, if the dialect refuses text with two
    /// likely meanings.
    pub fn refuse_ambiguous(&self, index: usize, check: fn(&str) -> Result<()>) -> Result<()> {
        match self.literal(index).and_then(Scalar::as_str) {
            Some(text) if self.dialect.on_ambiguity == OnAmbiguity::Refuse => check(text),
            _ => Ok(()),
        }
    }

    /// The value of an argument that must be a constant. One that is left out is NULL.
    pub fn constant(&self, index: usize) -> Result<Scalar> {
        match self.args.get(index) {
            None => Ok(Scalar::Null),
            Some(arg) if arg.fields().next().is_none() && !arg.is_volatile() => {
                arg.evaluate_constant()
            }
            Some(_) => bail!(Invalid, "argument {} of {} must be a constant", index + 1, self.name),
        }
    }

    /// The arguments, once their number has been checked.
    pub fn into_args<const N: usize>(self) -> [Expr; N] {
        self.args.try_into().expect("the number of arguments was checked")
    }

    /// The kernel decides what a NULL argument means. Otherwise the result is NULL.
    pub fn seeing_nulls(mut self) -> Self {
        self.traits.sees_nulls = true;
        self
    }

    /// Some values make the kernel fail.
    pub fn fallible(mut self) -> Self {
        self.traits.can_fail = true;
        self
    }

    /// Some results do not fit their type. The kernel reports each, which is an error or counted,
    /// as the dialect says.
    pub fn lossy(mut self) -> Self {
        self.traits.on_loss = Some(self.dialect.on_loss);
        self
    }

    /// Its results count against the allowance.
    pub fn allocating(mut self) -> Self {
        self.traits.allowance = Some(self.context.allowance);
        self
    }

    pub fn volatile(mut self) -> Self {
        self.traits.volatile = true;
        self
    }

    /// The kernel's results depend on its earlier calls.
    pub fn stateful(mut self) -> Self {
        self.traits.stateful = true;
        self
    }

    /// Finishes a call that `build` defines by an expression in which the first argument occurs
    /// several times, as `nullif(a, b)` is `CASE WHEN a = b THEN NULL ELSE a END`.
    ///
    /// An argument that is volatile or large is computed once and passed in. Copies of it would
    /// have different values, or double in number with each nesting.
    pub fn repeating_first(
        mut self,
        build: fn(Vec<Expr>, Dialect) -> Result<Expr>,
    ) -> Result<Expr> {
        if !self.args[0].is_volatile() && self.args[0].nodes().nth(MAX_COPIED_NODES).is_none() {
            return build(self.args, self.dialect);
        }
        // Build the body over a stand-in column for each argument, and make it the call's kernel.
        let fields: Vec<_> =
            self.args.iter().map(|arg| Field::new(self.name, arg.data_type.clone())).collect();
        let stand_in = |(arg, field): (&Expr, &Field)| {
            if arg.as_literal().is_some() { arg.clone() } else { field.expr() }
        };
        let body = build(self.args.iter().zip(&fields).map(stand_in).collect(), self.dialect)?;
        let evaluator = Evaluator::new(std::slice::from_ref(&body), &fields)?;
        self.traits.sees_nulls = true;
        self.traits.can_fail = body.can_fail();
        if body.nodes().any(Expr::counts_losses) {
            self = self.lossy();
        }
        let kernel = move |args: &Batch, tally: &mut LossTally| {
            let losses = Losses::default();
            let column = evaluator.clone().counting(&losses).evaluate(args)?.remove(0);
            tally.add(losses.tally(), 1);
            Ok(column)
        };
        Ok(self.finish(body.data_type, Arc::new(kernel)))
    }

    /// Finishes the call with a kernel that works on whole columns.
    pub fn columns(
        self,
        result: DataType,
        kernel: impl Fn(&Batch) -> Result<Column> + Send + Sync + 'static,
    ) -> Result<Expr> {
        Ok(self.finish(result, Arc::new(move |args, _| kernel(args))))
    }

    /// Like `columns`, for a kernel that may lose values.
    pub fn lossy_columns(
        self,
        result: DataType,
        kernel: impl Fn(&Batch, &mut LossTally) -> Result<Column> + Send + Sync + 'static,
    ) -> Result<Expr> {
        Ok(self.lossy().finish(result, Arc::new(kernel)))
    }

    /// Makes the bound expression. The other ways to finish a call all end here.
    pub fn finish(self, result: DataType, kernel: Kernel) -> Expr {
        let function = BoundFunction::new(self.name, self.traits, kernel);
        Expr::new(Op::Call(function), self.args, result)
    }
}
