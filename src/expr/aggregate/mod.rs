//! Aggregate functions.

use std::ops::Range;

use super::{Expr, FunctionInfo};
use crate::error::Result;
use crate::types::{Column, DataType};

/// A bound aggregate. `count(*)` is `count` with no arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AggregateCall {
    /// The canonical lower-case name.
    pub name: &'static str,
    pub args: Vec<Expr>,
    /// The optimizer rewrites DISTINCT into a grouping of its own, so accumulators never see it.
    pub distinct: bool,
    /// `FILTER (WHERE ...)`. The operator applies it.
    pub filter: Option<Expr>,
    pub data_type: DataType,
}

impl AggregateCall {
    /// Checks and coerces the arguments. Besides Hive's functions there is `any_value`.
    pub fn bind(name: &str, args: Vec<Expr>, distinct: bool) -> Result<Self> {
        todo!()
    }

    /// The types of the columns that hold a partial result.
    pub fn state_types(&self) -> Vec<DataType> {
        todo!()
    }

    pub fn accumulator(&self) -> Box<dyn Accumulator> {
        todo!()
    }
}

impl std::fmt::Display for AggregateCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

/// The group that each row of a batch belongs to.
#[derive(Clone, Copy, Debug)]
pub enum Groups<'a> {
    /// All `rows` rows are in one group.
    One {
        group: u32,
        rows: usize,
    },
    Each(&'a [u32]),
}

/// The running state of one aggregate for many groups, numbered from 0.
///
/// A partial result is ordinary columns, so it is shuffled and spilled as any batch is.
pub trait Accumulator: Send {
    /// Adds empty groups until there are `groups`.
    fn grow(&mut self, groups: usize);
    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()>;
    /// Folds in rows of another accumulator's `state`.
    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()>;
    /// Each group is read once, by either `state` or `finish`.
    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>>;
    fn finish(&mut self, groups: Range<usize>) -> Result<Column>;
    /// Constant time.
    fn memory_bytes(&self) -> usize;
}

/// A bound window function: a ranking or offset function (`row_number`, `lag`, `first_value`), or an aggregate.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WindowCall {
    pub name: &'static str,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub filter: Option<Expr>,
    pub data_type: DataType,
}

impl WindowCall {
    pub fn bind(name: &str, args: Vec<Expr>, distinct: bool, ignore_nulls: bool) -> Result<Self> {
        todo!()
    }
}

impl std::fmt::Display for WindowCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
}

/// The aggregate and window functions' part of the registry.
pub fn functions() -> Vec<FunctionInfo> {
    todo!()
}
