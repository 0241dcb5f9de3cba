//! What every aggregate function implements.

use std::ops::Range;

use super::Groups;
use crate::base::error::Result;
use crate::expr::Losses;
use crate::types::{Column, DataType};

/// The running state of one aggregate for many groups, numbered from 0.
///
/// ```text
/// rows -> update -> state --+
///                           +--> merge -> finish -> results
/// rows -> update -> state --+
/// ```
///
/// A partial result is ordinary columns, so it is shuffled and spilled as any batch is.
pub trait Accumulator: Send {
    /// Gives it the statement's count, to which it adds any result that it loses.
    fn count_losses_in(&mut self, _losses: &Losses) {}

    /// Adds empty groups until there are `groups`.
    fn grow(&mut self, groups: usize);

    /// Folds a batch of argument values into their groups, which must exist.
    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()>;

    /// Folds in rows of another accumulator's `state`.
    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()>;

    /// For each `(into, from)` in turn, folds the group `from` into the group `into`. The two must
    /// share no row. Windows build their running totals with it.
    ///
    /// It gives false, whatever the links, if states grow with their rows and so are too costly to
    /// copy.
    fn link(&mut self, _links: &[(u32, u32)]) -> bool {
        false
    }

    /// The types of the columns that `state` gives and `merge` takes.
    fn state_types(&self) -> Vec<DataType>;

    /// The partial results of some groups. Each group is read once, by either `state` or `finish`,
    /// after the last `update` or `merge`.
    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>>;

    /// The final results of some groups.
    fn finish(&mut self, groups: Range<usize>) -> Result<Column>;

    /// The memory that it holds. This must take constant time.
    fn memory_bytes(&self) -> usize;
}
