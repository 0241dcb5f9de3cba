//! Computes expressions, a batch at a time.
//!
//! Expressions are compiled into a [`program`], a graph in which equal subexpressions are one node.
//! The [`interpreter`] computes a node for a [`selection`] of rows: the whole batch, or the part of
//! it that reaches a branch of a CASE or a later term of an AND.
//!
//! ```text
//! b <> 0 AND a DIV b > 1       a = [6, 5, 1]   b = [2, 0, 1]
//!
//! b <> 0         computed for rows 0, 1, 2     true, false, true
//! a DIV b > 1    computed for rows 0, 2        true,        false
//! AND                                          true, false, false
//! ```
//!
//! Invariants:
//! - A node that can fail is computed only for the rows that reach it, as above. What is tried on a
//!   whole [`dictionary`] is thrown away if it fails or loses a value.
//! - A constant is never expanded to a value per row.

mod constant;
mod dictionary;
mod evaluator;
mod interpreter;
mod predicate;
mod program;
mod selection;
#[cfg(test)]
mod tests;

pub use evaluator::Evaluator;
pub use predicate::Predicate;
