//! Aggregate functions, and the binding of window functions.
//!
//! `registry` lists them. Each has an [`Accumulator`], which keeps the state of all groups in arrays and takes a
//! batch at a time. The loops that most of them share are in `groups`.

mod choose;
mod collect;
mod count;
mod distinct_estimate;
mod fold;
mod function;
mod groups;
mod histogram;
mod moments;
mod ngrams;
mod registry;
mod signature;
mod sum;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;

pub use function::{AggregateFunction, WindowFunction};
pub use groups::Groups;
pub use histogram::Percentiles;
pub use registry::functions;

use super::{Expr, Losses};
use crate::base::dialect::{Dialect, OnLoss};
use crate::base::error::Result;
use crate::types::{Column, DataType, Scalar, SortOrder};

/// A bound aggregate. `count(*)` is `count` with no arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AggregateCall {
    pub function: AggregateFunction,
    pub args: Vec<Expr>,
    /// The optimizer rewrites DISTINCT into a grouping of its own, so accumulators never see it.
    pub distinct: bool,
    /// `FILTER (WHERE ...)`. The operator applies it.
    pub filter: Option<Expr>,
    pub data_type: DataType,
    /// What becomes of a result that does not fit its type.
    pub on_loss: OnLoss,
}

impl AggregateCall {
    /// Checks and coerces the arguments, in the default dialect. Those that must be constant become literals, and must stay so.
    pub fn bind(function: AggregateFunction, args: Vec<Expr>) -> Result<Self> {
        registry::bind_aggregate(function.name(), args, false, Dialect::default())
    }

    /// Binds `name(args) WITHIN GROUP (ORDER BY keys)`, or `name(args ORDER BY keys)`.
    pub fn bind_ordered(
        name: &str,
        args: Vec<Expr>,
        distinct: bool,
        keys: Vec<(Expr, SortOrder)>,
        dialect: Dialect,
    ) -> Result<Self> {
        registry::bind_ordered(name, args, distinct, keys, dialect)
    }

    /// An argument that binding has made a literal, or NULL if there is no such argument.
    fn parameter(&self, index: usize) -> &Scalar {
        self.args.get(index).and_then(Expr::as_literal).unwrap_or(&Scalar::Null)
    }

    /// The types of the columns that hold a partial result.
    pub fn state_types(&self) -> Vec<DataType> {
        self.accumulator().state_types()
    }

    pub fn accumulator(&self) -> Box<dyn Accumulator> {
        registry::accumulator(self)
    }

    /// An accumulator that adds any results that it loses to a statement's count.
    pub fn counting_accumulator(&self, losses: &Losses) -> Box<dyn Accumulator> {
        let mut accumulator = self.accumulator();
        accumulator.count_losses_in(losses);
        accumulator
    }
}

impl fmt::Display for AggregateCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (args, keys) = self.args.split_at(collect::first_order_argument(self));
        write_call(f, WindowFunction::Aggregate(self.function), args, self.distinct)?;
        let keys = keys
            .chunks(2)
            .map(|key| format!("{} {}", key[0], key[1].to_string().trim_matches('\'')));
        let keys: Vec<_> = keys.collect();
        if !keys.is_empty() {
            write!(f, " WITHIN GROUP (ORDER BY {})", keys.join(", "))?;
        }
        write_filter(f, self.filter.as_ref())
    }
}

/// The running state of one aggregate for many groups, numbered from 0.
///
/// A partial result is ordinary columns, so it is shuffled and spilled as any batch is.
pub trait Accumulator: Send {
    /// Gives it the statement's count, to which it adds any result that it loses.
    fn count_losses_in(&mut self, _losses: &Losses) {}
    /// Adds empty groups until there are `groups`.
    fn grow(&mut self, groups: usize);
    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()>;
    /// Folds in rows of another accumulator's `state`.
    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()>;
    /// For each `(into, from)` in turn, folds one group into another, with which it shares no row. Windows build
    /// running totals so. False, whatever the links, if states grow with their rows and so are too costly to copy.
    fn link(&mut self, _links: &[(u32, u32)]) -> bool {
        false
    }
    fn state_types(&self) -> Vec<DataType>;
    /// Each group is read once, by either `state` or `finish`, after the last `update` or `merge`.
    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>>;
    fn finish(&mut self, groups: Range<usize>) -> Result<Column>;
    /// Constant time.
    fn memory_bytes(&self) -> usize;
}

/// A bound window function: a ranking or offset function (`row_number`, `lag`, `first_value`), or an aggregate.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WindowCall {
    pub function: WindowFunction,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub filter: Option<Expr>,
    pub data_type: DataType,
    /// What becomes of a result that does not fit its type.
    pub on_loss: OnLoss,
}

impl WindowCall {
    pub fn bind(
        name: &str,
        args: Vec<Expr>,
        distinct: bool,
        ignore_nulls: bool,
        dialect: Dialect,
    ) -> Result<Self> {
        registry::bind_window(name, args, distinct, ignore_nulls, dialect)
    }

    /// `row_number()`, for the rewrites that number rows.
    pub fn row_number() -> Result<Self> {
        Self::bind(WindowFunction::RowNumber.name(), Vec::new(), false, false, Dialect::default())
    }

    /// The aggregate that this computes over each frame, unless it is a ranking or offset function.
    pub fn as_aggregate(&self) -> Option<AggregateCall> {
        let function = self.function.as_aggregate()?;
        let Self { args, distinct, filter, data_type, on_loss, .. } = self.clone();
        Some(AggregateCall { function, args, distinct, filter, data_type, on_loss })
    }
}

impl fmt::Display for WindowCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_call(f, self.function, &self.args, self.distinct)?;
        f.write_str(if self.ignore_nulls { " IGNORE NULLS" } else { "" })?;
        write_filter(f, self.filter.as_ref())
    }
}

fn write_call(
    f: &mut fmt::Formatter<'_>,
    function: WindowFunction,
    args: &[Expr],
    distinct: bool,
) -> fmt::Result {
    let args: Vec<_> = args.iter().map(Expr::to_string).collect();
    let counts_rows =
        args.is_empty() && function == WindowFunction::Aggregate(AggregateFunction::Count);
    let args = if counts_rows { "*".into() } else { args.join(", ") };
    write!(f, "{}({}{args})", function.name(), if distinct { "DISTINCT " } else { "" })
}

fn write_filter(f: &mut fmt::Formatter<'_>, filter: Option<&Expr>) -> fmt::Result {
    filter.map_or(Ok(()), |filter| write!(f, " FILTER (WHERE {filter})"))
}
