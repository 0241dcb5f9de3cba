//! Aggregate functions, and the binding of window functions.
//!
//! `registry` lists them, with a typing rule from `signature` for each. Each aggregate has an
//! [`Accumulator`], which keeps the state of all groups in arrays and takes a batch at a time. The
//! loops that most of them share are in `groups`.

mod accumulator;
mod bind;
mod call;
mod choose;
mod collect;
mod count;
mod display;
mod distinct_estimate;
mod exact_percentile;
mod fold;
mod function;
mod groups;
mod histogram;
mod moments;
mod ngrams;
mod percentiles;
mod registry;
mod signature;
mod sum;
#[cfg(test)]
mod tests;

pub use accumulator::Accumulator;
pub use call::{AggregateCall, WindowCall};
pub use exact_percentile::MIN_COUNTED_VALUES;
pub use function::{AggregateFunction, WindowFunction};
pub use groups::Groups;
pub use percentiles::Percentiles;
pub use registry::functions;
