//! Computes expressions, a batch at a time.
//!
//! Expressions are compiled into a [`program`] in which equal ones are one node. A node is computed for the rows of a
//! [`frame`]: the batch, or the part of it that reaches a branch of a CASE or a later term of an AND.
//!
//! Invariants:
//! - A node that can fail is computed only for the rows that reach it, so `b <> 0 AND a DIV b > 1` is safe.
//!   What is tried on a whole [`dictionary`] is thrown away if it fails or loses a value.
//! - A constant is never expanded to a value per row.

mod branches;
mod dictionary;
mod frame;
mod predicate;
mod program;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
pub use predicate::Predicate;

use self::dictionary::DictionaryCache;
use self::frame::Frame;
use self::program::{Node, NodeId, Program, Step};
use super::kernels::{arithmetic, compare, conversion};
use super::{Expr, Field, Losses, Tally};
use crate::base::dialect::OnLoss;
use crate::base::error::Result;
use crate::types::{Batch, Column, Data, Scalar};

const MAX_FOLDING_GROWTH_BYTES: usize = 16 << 10;

/// Expressions compiled against the column order of their input.
/// Cheap to clone: each cursor has its own, with its own caches.
#[derive(Clone)]
pub struct Evaluator {
    program: Arc<Program>,
    /// One for each node.
    dictionaries: Vec<DictionaryCache>,
    losses: Losses,
}

impl Evaluator {
    pub fn new(exprs: &[Expr], input: &[Field]) -> Result<Self> {
        let program = Program::compile(exprs, input)?;
        let dictionaries = vec![DictionaryCache::default(); program.nodes.len()];
        Ok(Self { program: Arc::new(program), dictionaries, losses: Losses::default() })
    }

    /// Adds the values that it loses to a statement's count.
    pub fn counting(self, losses: &Losses) -> Self {
        Self { losses: losses.clone(), ..self }
    }

    /// One column per expression. Common subexpressions are computed once.
    pub fn evaluate(&mut self, batch: &Batch) -> Result<Vec<Column>> {
        let frame = Frame::of(batch);
        self.run(|run| run.program.results.iter().map(|&node| run.value(node, &frame)).collect())
    }

    /// Losses count only once `work` has succeeded, since a batch that fails may be tried again in pieces.
    fn run<T>(&mut self, work: impl FnOnce(&mut Run) -> Result<T>) -> Result<T> {
        let tally = Tally::default();
        let mut run = Run {
            program: &self.program,
            dictionaries: &mut self.dictionaries,
            made_bytes: 0,
            tally,
        };
        let result = work(&mut run)?;
        self.losses.add(run.tally);
        Ok(result)
    }
}

impl Expr {
    /// The value of an expression that reads no column.
    pub fn evaluate_constant(&self) -> Result<Scalar> {
        self.evaluate_counting(&Losses::default())
    }

    /// Likewise, adding any value that it loses to a statement's count.
    pub fn evaluate_counting(&self, losses: &Losses) -> Result<Scalar> {
        if let Some(value) = self.as_literal() {
            return Ok(value.clone());
        }
        let mut evaluator = Evaluator::new(std::slice::from_ref(self), &[])?.counting(losses);
        Ok(evaluator.evaluate(&Batch::new(Vec::new(), 1))?[0].scalar(0))
    }

    /// Its value as a literal, if all its arguments are literals. An error or a loss is left for the rows that reach it,
    /// and so is a value far larger than the arguments, since nothing limits the memory that a plan holds.
    pub fn folded(self) -> Self {
        let is_constant =
            self.as_column().is_none() && self.args.iter().all(|arg| arg.as_literal().is_some());
        let most_bytes = || {
            MAX_FOLDING_GROWTH_BYTES
                + 2 * self
                    .args
                    .iter()
                    .filter_map(Expr::as_literal)
                    .map(Scalar::bytes)
                    .sum::<usize>()
        };
        if !is_constant || self.is_volatile() {
            return self;
        }
        let losses = Losses::default();
        match self.evaluate_counting(&losses) {
            Ok(value) if value.bytes() <= most_bytes() && losses.tally().is_empty() => {
                Self::literal(value, self.data_type)
            }
            _ => self,
        }
    }
}

/// An evaluator at work.
struct Run<'a> {
    program: &'a Program,
    dictionaries: &'a mut [DictionaryCache],
    /// What has counted against the allowance.
    made_bytes: usize,
    tally: Tally,
}

impl Run<'_> {
    fn value(&mut self, id: NodeId, frame: &Frame) -> Result<Column> {
        let node = &self.program.nodes[id];
        match &node.step {
            Step::Input(position) => return Ok(frame.input(id, *position)),
            Step::Constant(value) => return Ok(resized(value, frame.rows)),
            _ if frame.rows == 0 => return Ok(Column::from_scalars(&node.data_type, [])),
            _ => {}
        }
        if let Some(known) = node.is_shared.then(|| frame.recall(id)).flatten() {
            return Ok(known);
        }
        let column = match self.through_dictionary(id, frame) {
            Some(column) => column,
            None => self.compute(node, frame)?,
        };
        if node.is_shared {
            frame.remember(id, &column);
        }
        Ok(column)
    }

    fn compute(&mut self, node: &Node, frame: &Frame) -> Result<Column> {
        match node.step {
            Step::And => return self.connective(&node.args, false, frame),
            Step::Or => return self.connective(&node.args, true, frame),
            Step::Case => return self.case(node, frame),
            Step::Coalesce => return self.coalesce(node, frame),
            _ => {}
        }
        let args = node.args.iter().map(|&arg| self.value(arg, frame)).collect::<Result<_>>()?;
        let args = Batch::new(args, frame.rows);
        let is_uniform = |arg: &Column| {
            matches!(arg.data(), Data::Constant { .. })
                && arg.null_count().is_multiple_of(args.rows)
        };
        if args.rows > 1 && !node.is_volatile && args.columns.iter().all(is_uniform) {
            let (value, lost) = self.apart(|run| run.apply(node, &args.slice(0, 1)));
            self.tally.add(lost, args.rows);
            return Ok(value?.repeat(0, args.rows));
        }
        self.apply(node, &args)
    }

    /// Does some work, and gives its losses to the caller rather than counting them.
    fn apart<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Tally) {
        let before = std::mem::take(&mut self.tally);
        let result = work(self);
        (result, std::mem::replace(&mut self.tally, before))
    }

    fn apply(&mut self, node: &Node, batch: &Batch) -> Result<Column> {
        let args = &batch.columns;
        let arg_type = |index: usize| &self.program.nodes[node.args[index]].data_type;
        Ok(match &node.step {
            Step::Cast { conversion, source } => {
                let types = [arg_type(0), &node.data_type];
                conversion::convert(
                    &args[0],
                    types,
                    conversion,
                    source.as_deref(),
                    &mut self.tally,
                )?
            }
            Step::Compare(comparison) => compare::compare(*comparison, &args[0], &args[1]),
            Step::Arithmetic(op) => {
                let types = [arg_type(0), arg_type(1)];
                arithmetic::apply(*op, args, types, &node.data_type, OnLoss::Fail, &mut self.tally)?
            }
            Step::Not => Column::from(!&args[0].bools()).with_more_nulls(args[0].nulls()),
            Step::IsNull => args[0]
                .nulls()
                .map_or_else(|| BooleanBuffer::new_unset(batch.rows), |n| !n.inner())
                .into(),
            Step::In(set) => set.test(&args[0]),
            Step::Call(function) => {
                let result = function.invoke(batch, &mut self.tally)?;
                if let Some(allowance) = function.traits.allowance {
                    self.made_bytes += result.held_bytes();
                    allowance.check_batch(self.made_bytes)?;
                }
                result
            }
            _ => unreachable!("the other steps compute their own arguments"),
        })
    }
}

/// A constant column at another length, sharing its value.
fn resized(constant: &Column, rows: usize) -> Column {
    match constant.data() {
        Data::Constant { value, .. } if constant.nulls().is_none() => {
            Column::new(Data::Constant { value: value.clone(), rows }, None)
        }
        _ => constant.repeat(0, rows),
    }
}
