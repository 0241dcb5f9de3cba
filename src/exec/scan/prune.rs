//! Decides from the bounds of some rows' values whether any of the rows can pass a filter. In
//! doubt, it can.

use std::ops::{Bound, RangeBounds};

use crate::expr::{Expr, Field, Op};
use crate::files::Bounds;
use crate::sql::Comparison;
use crate::types::Scalar;
use crate::types::filter::ColumnFilter;

/// Whether the condition may hold for some row. `bounds` gives what is known of each column.
pub fn may_be_true(condition: &Expr, bounds: &dyn Fn(&Field) -> Option<Bounds>) -> bool {
    let of = |expr: &Expr| bounds(expr.as_column()?);
    let compared = |column: &Expr, comparison, value: &Expr| {
        Some(may_compare(&of(column)?, comparison, value.as_literal()?))
    };
    let by_bounds = match (&condition.op, &condition.args[..]) {
        (Op::And, terms) => return terms.iter().all(|term| may_be_true(term, bounds)),
        (Op::Or, terms) => return terms.iter().any(|term| may_be_true(term, bounds)),
        (Op::Compare(comparison), [a, b]) => {
            compared(a, *comparison, b).or_else(|| compared(b, comparison.flipped(), a))
        }
        (Op::In(values), [column]) => of(column).map(|bounds| may_be_among(&bounds, values)),
        (Op::IsNull, [column]) => of(column).map(|bounds| bounds.nulls > 0),
        (Op::Not, [Expr { op: Op::IsNull, args, .. }]) => {
            of(&args[0]).map(|bounds| !bounds.only_nulls)
        }
        _ => None,
    };
    by_bounds.or_else(|| on_constants(condition, bounds)).unwrap_or(true)
}

/// The answer, if every column in the condition has one value, as a partition column has.
fn on_constants(condition: &Expr, bounds: &dyn Fn(&Field) -> Option<Bounds>) -> Option<bool> {
    let constant = |field: &Field| match bounds(field)? {
        Bounds { only_nulls: true, .. } => Some(Expr::null(field.data_type.clone())),
        Bounds { min: Some(min), max: Some(max), nulls: 0, .. } if min.is_identical(&max) => {
            Some(Expr::literal(min, field.data_type.clone()))
        }
        _ => None,
    };
    if condition.is_volatile() || !condition.fields().all(|field| constant(field).is_some()) {
        return None;
    }
    let mut condition = condition.clone();
    condition.substitute(&constant);
    Some(condition.evaluate_constant().ok()? == Scalar::Bool(true))
}

fn may_compare(bounds: &Bounds, comparison: Comparison, value: &Scalar) -> bool {
    let included = Bound::Included(value);
    let excluded = Bound::Excluded(value);
    match comparison {
        Comparison::NullSafeEqual if value.is_null() => bounds.nulls > 0,
        _ if value.is_null() => false,
        Comparison::Equal | Comparison::NullSafeEqual => may_be_within(bounds, included, included),
        Comparison::NotEqual => {
            may_be_within(bounds, Bound::Unbounded, excluded)
                || may_be_within(bounds, excluded, Bound::Unbounded)
        }
        Comparison::Less => may_be_within(bounds, Bound::Unbounded, excluded),
        Comparison::LessOrEqual => may_be_within(bounds, Bound::Unbounded, included),
        Comparison::Greater => may_be_within(bounds, excluded, Bound::Unbounded),
        Comparison::GreaterOrEqual => may_be_within(bounds, included, Bound::Unbounded),
    }
}

fn may_be_within(bounds: &Bounds, low: Bound<&Scalar>, high: Bound<&Scalar>) -> bool {
    let max_reaches_low = bounds
        .max
        .as_ref()
        .is_none_or(|max| RangeBounds::<Scalar>::contains(&(low, Bound::Unbounded), max));
    let min_reaches_high = bounds
        .min
        .as_ref()
        .is_none_or(|min| RangeBounds::<Scalar>::contains(&(Bound::Unbounded, high), min));
    !bounds.only_nulls && max_reaches_low && min_reaches_high
}

/// `values` are ascending.
fn may_be_among(bounds: &Bounds, values: &[Scalar]) -> bool {
    // Only the least value that is not below the minimum has to be tried.
    let first = values.partition_point(|value| {
        value.is_null() || bounds.min.as_ref().is_some_and(|min| value < min)
    });
    values.get(first).is_some_and(|value| may_compare(bounds, Comparison::Equal, value))
}

/// Whether some value within the bounds may pass the filter.
pub fn may_pass(filter: &ColumnFilter, bounds: &Bounds) -> bool {
    match filter {
        ColumnFilter::IsNull => bounds.nulls > 0,
        ColumnFilter::NotNull => !bounds.only_nulls,
        ColumnFilter::Range(low, high) => may_be_within(bounds, low.as_ref(), high.as_ref()),
        ColumnFilter::Except(value) => may_compare(bounds, Comparison::NotEqual, value),
        ColumnFilter::OneOf(values) => may_be_among(bounds, values),
        ColumnFilter::Keys(keys) => keys.bounds.as_ref().is_none_or(|(low, high)| {
            may_be_within(bounds, Bound::Included(low), Bound::Included(high))
        }),
    }
}
