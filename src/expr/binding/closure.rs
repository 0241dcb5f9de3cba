//! Turns lambdas into closures that a kernel can call on many values at once.
//!
//! What a lambda reads from outside becomes further arguments of the function, so that the rest of
//! the engine sees an ordinary call:
//!
//! ```text
//! transform(prices, p -> p * rate)      arguments: prices, rate      closure: (#0, #1) -> #0 * #1
//! ```

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::ScalarCall;
use crate::base::error::{Result, bail};
use crate::expr::function::Closures;
use crate::expr::{Allowance, Evaluator, Expr, Field, Lambda, LossTally, Losses, Op};
use crate::types::{BATCH_ROWS, Batch, Column, ColumnData, DataType};

/// The most elements that a lambda is computed for at once.
const CALL_ROWS: usize = 8 * BATCH_ROWS;

/// A lambda, with the values that it has captured from one batch.
pub struct Closure {
    evaluator: Evaluator,
    result: DataType,
    parameters: usize,
    captured: Vec<Arc<Column>>,
    allowance: Allowance,
}

impl Closure {
    /// How many parameters the lambda has named.
    pub fn parameters(&self) -> usize {
        self.parameters
    }

    /// The result for each row of `values`, which has a column for each parameter. `rows` gives the
    /// row of the function's own arguments that each belongs to.
    pub fn call_for_rows(
        &mut self,
        values: &[Column],
        rows: impl FnOnce() -> Vec<u32>,
    ) -> Result<Column> {
        let rows = if self.captured.is_empty() { Vec::new() } else { rows() };
        let mut results = Vec::new();
        let mut bytes = 0;
        for start in (0..values[0].len()).step_by(CALL_ROWS) {
            let count = CALL_ROWS.min(values[0].len() - start);
            let own = values.iter().map(|column| column.slice(start, count));
            let captured = self.captured.iter().map(|column| match column.data() {
                // A collection is not copied for each element, which may not even read it.
                ColumnData::List(_) => {
                    Column::dictionary(rows[start..][..count].to_vec().into(), column)
                }
                _ => column.gather(&rows[start..][..count]),
            });
            let result = self
                .evaluator
                .evaluate(&Batch::new(own.chain(captured).collect(), count))?
                .remove(0);
            bytes += result.flat_bytes();
            self.allowance.check_batch(bytes)?;
            results.push(result);
        }
        Ok(if results.len() == 1 {
            results.remove(0)
        } else {
            Column::splice(&self.result, results.iter())
        })
    }
}

impl ScalarCall<'_> {
    pub fn lambda_count(&self) -> usize {
        self.lambdas.map_or(0, |lambdas| lambdas.arities().len())
    }

    /// Fails unless the call has this many lambdas.
    pub fn takes_lambdas(self, count: RangeInclusive<usize>) -> Result<Self> {
        if self.lambda_count() < *count.start() {
            bail!(Invalid, "{} needs a lambda, such as x -> x", self.name);
        }
        if self.lambda_count() > *count.end() {
            bail!(Invalid, "{} has too many lambdas", self.name);
        }
        Ok(self)
    }

    /// Binds a lambda whose parameters have these types. It must name at least the first `least`.
    pub fn lambda(&self, index: usize, least: usize, types: &[DataType]) -> Result<Lambda> {
        match self.lambdas.and_then(|source| Some((source, *source.arities().get(index)?))) {
            Some((source, arity)) if (least..=types.len()).contains(&arity) => {
                source.bind(index, &types[..arity])
            }
            _ if least == types.len() => bail!(
                Invalid,
                "this lambda of {} must have {least} parameter{}",
                self.name,
                if least == 1 { "" } else { "s" }
            ),
            _ => bail!(
                Invalid,
                "this lambda of {} must have {least} or {} parameters",
                self.name,
                types.len()
            ),
        }
    }

    /// Finishes a call whose kernel is given the written arguments, and a closure for each lambda. The
    /// kernel decides what a NULL argument means.
    pub fn with_closures(
        mut self,
        lambdas: Vec<Lambda>,
        result: DataType,
        kernel: impl Fn(&Batch, &mut [Closure]) -> Result<Column> + Send + Sync + 'static,
    ) -> Result<Expr> {
        let written_args = self.args.len();
        let mut closed = Vec::new();
        let mut compiled = Vec::new();
        for lambda in lambdas {
            self.traits.can_fail |= lambda.body.can_fail();
            self.traits.volatile |= lambda.body.is_volatile();
            self.traits.stateful |= lambda.body.is_stateful();
            if lambda.body.nodes().any(Expr::counts_losses) {
                self = self.lossy();
            }
            let source = self.lambdas.filter(|_| lambda.body.can_fail());
            let keys = source.map(|source| source.group_keys()).unwrap_or_default();
            let (lambda, inputs, captured) = close(lambda, &keys);
            let first = self.args.len();
            self.args.extend(captured);
            let evaluator = Evaluator::new(std::slice::from_ref(&lambda.body), &inputs)?;
            compiled.push((
                evaluator,
                lambda.body.data_type.clone(),
                lambda.parameters.len(),
                first..self.args.len(),
            ));
            closed.push(lambda);
        }

        let allowance = self.context.allowance;
        let for_batch = move |args: &Batch, tally: &mut LossTally| {
            let losses = Losses::default();
            let mut closures = Vec::new();
            for (evaluator, result, parameters, captured) in compiled.iter().cloned() {
                let captured = args.columns[captured].iter().cloned().map(Arc::new).collect();
                closures.push(Closure {
                    evaluator: evaluator.counting(&losses),
                    result,
                    parameters,
                    captured,
                    allowance,
                });
            }
            let written = Batch::new(args.columns[..written_args].to_vec(), args.rows);
            // A constant array is repeated for every row.
            allowance.check_batch(written.flat_bytes())?;
            let column = kernel(&written, &mut closures)?;
            tally.add(losses.tally(), 1);
            Ok(column)
        };
        let mut call = self.seeing_nulls().allocating().finish(result, Arc::new(for_batch));
        if let Op::Call(function) = &mut call.op {
            function.closures = Some(Arc::new(Closures { lambdas: closed, written_args }));
        }
        Ok(call)
    }
}

/// The lambda over placeholders, all those placeholders, and the value of each that is no parameter.
fn close(
    Lambda { parameters, mut body }: Lambda,
    keys: &[Expr],
) -> (Lambda, Vec<Field>, Vec<Expr>) {
    let mut values: Vec<Expr> = parameters.iter().map(Field::expr).collect();
    replace_by_placeholders(&mut body, &parameters, keys, &mut values);
    let inputs: Vec<_> =
        values.iter().enumerate().map(|(place, value)| placeholder(place, value)).collect();
    let lambda = Lambda { parameters: inputs[..parameters.len()].to_vec(), body };
    (lambda, inputs, values.split_off(parameters.len()))
}

/// Replaces the parameters, and the largest parts that can be computed without them, adding those to
/// `values`. A part that can fail stays, since no element may reach it, unless it is among `keys`.
fn replace_by_placeholders(
    part: &mut Expr,
    parameters: &[Field],
    keys: &[Expr],
    values: &mut Vec<Expr>,
) {
    let is_outside =
        part.fields().next().is_some() && part.fields().all(|field| !parameters.contains(field));
    let needs_guard = part.can_fail() && !keys.contains(part);
    if part.as_column().is_none() && (!is_outside || needs_guard || part.is_volatile()) {
        for arg in &mut part.args {
            replace_by_placeholders(arg, parameters, keys, values);
        }
        return;
    }
    let place = values.iter().position(|known| known == part).unwrap_or_else(|| {
        values.push(part.clone());
        values.len() - 1
    });
    *part = placeholder(place, part).expr();
}

fn placeholder(place: usize, value: &Expr) -> Field {
    let name = if value.args.is_empty() { value.to_string() } else { format!("({value})") };
    Field::placeholder(place, name, value.data_type.clone())
}
