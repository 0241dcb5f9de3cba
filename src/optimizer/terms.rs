//! Small questions about expressions and the terms of a condition, and builders for the entries of
//! a projection.

use crate::expr::{ColumnId, ColumnSet, Expr, Field, Op};
use crate::sql::Comparison;

pub fn reads_any(expr: &Expr, columns: &ColumnSet) -> bool {
    expr.fields().any(|field| columns.contains(&field.id))
}

/// Whether it reads no column. It may still be volatile.
pub fn is_constant(expr: &Expr) -> bool {
    expr.fields().next().is_none()
}

pub fn ids<'a>(fields: impl IntoIterator<Item = &'a Field>) -> ColumnSet {
    fields.into_iter().map(|field| field.id).collect()
}

/// A projection's or a grouping's entry for a column that it passes through.
pub fn passed_through(field: &Field) -> (Field, Expr) {
    (field.clone(), field.expr())
}

/// A new column for the expression, or its own if it is a column.
pub fn named(name: &str, expr: Expr) -> (Field, Expr) {
    (expr.as_column().cloned().unwrap_or_else(|| Field::new(name, expr.data_type.clone())), expr)
}

/// `CASE WHEN condition THEN value END`, or just `value` if there is no condition.
pub fn null_unless(condition: Option<Expr>, value: Expr) -> Expr {
    let Some(condition) = condition else { return value };
    let data_type = value.data_type.clone();
    Expr::new(Op::Case, vec![condition, value, Expr::null(data_type.clone())], data_type)
}

/// If the term compares an expression of the `right` columns with an expression of other columns:
/// the other side, the comparison, and the `right` side, flipped into that order if need be.
pub fn compared_sides<'e>(
    term: &'e Expr,
    right: &ColumnSet,
) -> Option<(&'e Expr, Comparison, &'e Expr)> {
    let (Op::Compare(comparison), [a, b]) = (&term.op, &term.args[..]) else { return None };
    let is_in_order = |(left_side, _, right_side): &(&Expr, Comparison, &Expr)| {
        !is_constant(left_side)
            && !is_constant(right_side)
            && !reads_any(left_side, right)
            && right_side.reads_only(right)
    };
    [(a, *comparison, b), (b, comparison.flipped(), a)]
        .into_iter()
        .find(is_in_order)
        .filter(|_| !term.is_volatile())
}

/// The left and the right side of a join key, which is such a comparison by `=` or `<=>`.
pub fn join_key_sides<'e>(term: &'e Expr, right: &ColumnSet) -> Option<(&'e Expr, &'e Expr)> {
    let (left_side, comparison, right_side) = compared_sides(term, right)?;
    matches!(comparison, Comparison::Equal | Comparison::NullSafeEqual)
        .then_some((left_side, right_side))
}

/// Whether the term cannot be true when all of `columns` are NULL, as an outer join's padding makes
/// them.
pub fn rejects_nulls(term: &Expr, columns: &dyn Fn(ColumnId) -> bool) -> bool {
    match &term.op {
        Op::And => term.args.iter().any(|arg| rejects_nulls(arg, columns)),
        Op::Or => term.args.iter().all(|arg| rejects_nulls(arg, columns)),
        Op::Not if term.args[0].op == Op::IsNull => becomes_null(&term.args[0].args[0], columns),
        _ => becomes_null(term, columns),
    }
}

/// Whether the expression is NULL whenever all of `columns` are.
pub fn becomes_null(expr: &Expr, columns: &dyn Fn(ColumnId) -> bool) -> bool {
    let is_null = |arg| becomes_null(arg, columns);
    match &expr.op {
        Op::Column(field) => columns(field.id),
        Op::Literal(literal) => literal.0.is_null(),
        Op::IsNull | Op::Compare(Comparison::NullSafeEqual) => false,
        Op::Cast(_) | Op::Compare(_) | Op::Arithmetic(_) | Op::Not | Op::In(_) => {
            expr.args.iter().any(is_null)
        }
        Op::Call(function) => function.is_strict() && expr.args.iter().any(is_null),
        Op::And | Op::Or | Op::Coalesce => expr.args.iter().all(is_null),
        Op::Case => expr.args.chunks(2).filter_map(<[Expr]>::last).all(is_null),
    }
}

/// Columns that are not NULL in any row that meets the term.
pub fn strict_columns(term: &Expr) -> ColumnSet {
    match &term.op {
        Op::Not if term.args[0].op == Op::IsNull => strict_operands(&term.args[0].args[0]),
        Op::And => term.args.iter().flat_map(strict_columns).collect(),
        Op::Or => term.args.iter().map(strict_columns).reduce(|a, b| &a & &b).unwrap_or_default(),
        _ => strict_operands(term),
    }
}

/// Columns whose NULL makes the expression NULL.
fn strict_operands(expr: &Expr) -> ColumnSet {
    match &expr.op {
        Op::Column(field) => [field.id].into(),
        Op::Compare(Comparison::NullSafeEqual) => ColumnSet::new(),
        Op::Call(function) if !function.is_strict() => ColumnSet::new(),
        Op::Cast(_) | Op::Compare(_) | Op::Arithmetic(_) | Op::Not | Op::In(_) | Op::Call(_) => {
            expr.args.iter().flat_map(strict_operands).collect()
        }
        _ => ColumnSet::new(),
    }
}

/// Keeps the first of each set of equal terms. Volatile terms are never equal.
pub fn without_repeats(terms: Vec<Expr>) -> Vec<Expr> {
    let mut seen = hashbrown::HashSet::new();
    let is_first: Vec<bool> =
        terms.iter().map(|term| seen.insert(term) || term.is_volatile()).collect();
    drop(seen);
    terms
        .into_iter()
        .zip(is_first)
        .filter_map(|(term, is_first)| is_first.then_some(term))
        .collect()
}
