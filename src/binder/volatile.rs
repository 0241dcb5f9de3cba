//! Keeps a volatile expression, such as `rand()`, from being evaluated twice for one row.
//!
//! The binder often mentions a value twice: `x BETWEEN a AND b` becomes `x >= a AND x <= b`. A
//! volatile value is therefore computed into a column first, and the mentions read that column.

use super::pending::Step;
use super::state::Binder;
use crate::expr::{Expr, Field, Op};
use crate::plan::{Operator, Project};

impl Binder<'_> {
    /// Makes a value safe to mention twice: one such as `rand()` gets a column, so that it is
    /// computed once.
    pub(super) fn stable(&mut self, name: &str, value: Expr) -> Expr {
        if value.is_volatile() { self.computed_column(name, value) } else { value }
    }

    /// Likewise, but as little as can be leaves its place, where some condition may be guarding it.
    pub(super) fn stable_in_place(&mut self, value: Expr) -> Expr {
        let needs_guard = |node: &Expr| matches!(&node.op, Op::Call(function) if function.is_random() && function.can_fail());
        match &value.op {
            Op::Case | Op::And | Op::Or | Op::Coalesce if value.nodes().any(needs_guard) => {
                self.stable("operand", value)
            }
            Op::Call(function) if function.is_random() => self.stable("operand", value),
            _ => Expr {
                args: value.args.into_iter().map(|arg| self.stable_in_place(arg)).collect(),
                ..value
            },
        }
    }

    pub(super) fn computed_column(&mut self, name: &str, value: Expr) -> Expr {
        let result = Field::new(name, value.data_type.clone());
        // One that reads nothing goes first, where any subquery's guard can read it.
        let steps = &mut self.level().pending.0;
        let place = if value.fields().next().is_none() { 0 } else { steps.len() };
        let operator = Operator::Project(Project { columns: vec![(result.clone(), value)] });
        steps.insert(place, Step { result: result.clone(), operator, subquery: None });
        result.expr()
    }
}
