//! Keeps a volatile expression, such as `rand()`, from being evaluated twice for one row.
//!
//! The binder often mentions a value twice: `x BETWEEN a AND b` becomes `x >= a AND x <= b`. A
//! volatile value is therefore computed into a column first, and the mentions read that column.

use super::pending::PendingOperator;
use super::state::Binder;
use crate::expr::{Expr, Field, Op};
use crate::plan::{Operator, Project};

impl Binder<'_> {
    /// Makes a value safe to mention twice: one such as `rand()` gets a column, so that it is
    /// computed once.
    pub(super) fn evaluate_once(&mut self, name: &str, value: Expr) -> Expr {
        if value.is_volatile() { self.computed_column(name, value) } else { value }
    }

    /// Makes a value safe to mention twice by giving columns to just its random calls. The rest
    /// stays where it is, since a condition around it may be keeping it from failing.
    pub(super) fn evaluate_once_in_place(&mut self, value: Expr) -> Expr {
        let needs_guard = |node: &Expr| match &node.op {
            Op::Call(function) => function.is_random() && function.can_fail(),
            _ => false,
        };
        match &value.op {
            // A random call that can fail must stay under its condition, so they move together.
            Op::Case | Op::And | Op::Or | Op::Coalesce if value.nodes().any(needs_guard) => {
                self.evaluate_once("operand", value)
            }
            Op::Call(function) if function.is_random() => self.evaluate_once("operand", value),
            _ => Expr {
                args: value.args.into_iter().map(|arg| self.evaluate_once_in_place(arg)).collect(),
                ..value
            },
        }
    }

    /// Has `value` computed into a new column, and returns a reference to that column.
    pub(super) fn computed_column(&mut self, name: &str, value: Expr) -> Expr {
        let result = Field::new(name, value.data_type.clone());
        // One that reads nothing goes first, where any subquery's guard can read it.
        let steps = &mut self.level().pending.operators;
        let place = if value.fields().next().is_none() { 0 } else { steps.len() };
        let operator = Operator::Project(Project { columns: vec![(result.clone(), value)] });
        steps.insert(place, PendingOperator { result: result.clone(), operator, subquery: None });
        result.expr()
    }
}
