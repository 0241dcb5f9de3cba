//! Turns a plan's columns and expressions into positions in a batch.

use std::collections::HashMap;

use crate::base::error::{Result, error};
use crate::expr::{Expr, Field, Op};

/// Where each of `wanted` is among `fields`.
pub fn positions(wanted: &[Field], fields: &[Field]) -> Result<Vec<usize>> {
    let known: HashMap<_, _> =
        fields.iter().enumerate().map(|(position, field)| (field.id, position)).collect();
    let position = |field: &Field| {
        known
            .get(&field.id)
            .copied()
            .ok_or_else(|| error!(Internal, "column {} is missing from the plan", field.name))
    };
    wanted.iter().map(position).collect()
}

/// The position of `expr` among `columns`, to which it is added unless it is there already. A
/// volatile expression is always added, since each use of it has values of its own.
pub fn position_or_add(expr: &Expr, columns: &mut Vec<Expr>) -> usize {
    if let Some(position) = columns.iter().position(|known| known == expr && !expr.is_volatile()) {
        return position;
    }
    columns.push(expr.clone());
    columns.len() - 1
}

/// `CASE WHEN condition THEN value ELSE NULL END`: an argument under an aggregate's FILTER.
pub fn null_unless(condition: &Expr, value: &Expr) -> Expr {
    let data_type = value.data_type.clone();
    let args = vec![condition.clone(), value.clone(), Expr::null(data_type.clone())];
    Expr::new(Op::Case, args, data_type)
}
