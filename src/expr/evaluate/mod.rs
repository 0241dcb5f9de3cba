//! Computes expressions, a batch at a time.
//!
//! Expressions are compiled into a [`program`] in which equal ones are one node. A node is computed
//! for the rows of a [`frame`]: the batch, or the part of it that reaches a branch of a CASE or a
//! later term of an AND.
//!
//! Invariants:
//! - A node that can fail is computed only for the rows that reach it, so `b <> 0 AND a DIV b > 1`
//!   is safe. What is tried on a whole [`dictionary`] is thrown away if it fails or loses a value.
//! - A constant is never expanded to a value per row.

mod constant;
mod dictionary;
mod evaluator;
mod frame;
mod interpreter;
mod predicate;
mod program;
#[cfg(test)]
mod tests;

pub use evaluator::Evaluator;
pub use predicate::Predicate;
