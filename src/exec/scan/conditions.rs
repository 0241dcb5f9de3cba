//! Finds, in a scan's conditions, the filters that can run on one column's encoded data.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use crate::expr::{ColumnId, Expr, Op};
use crate::sql::Comparison;
use crate::types::Scalar;
use crate::types::filter::ColumnFilter;

/// A scan's conditions, sorted by how they are run. A row must meet `filters` and `predicates`.
#[derive(Default)]
pub struct Conditions {
    pub filters: Vec<(ColumnId, ColumnFilter)>,
    pub predicates: Vec<Expr>,
    /// These follow from the predicates, and serve only to skip row groups.
    pub implied: Vec<(ColumnId, ColumnFilter)>,
}

impl Conditions {
    pub fn new(conditions: &[Expr]) -> Self {
        let mut sorted = Self::default();
        for condition in conditions.iter().flat_map(|condition| condition.clone().conjuncts()) {
            match as_filter(&condition) {
                Some((column, filter)) => sorted.add_filter(column, filter),
                None => {
                    sorted.implied.extend(implied_filter(&condition));
                    sorted.predicates.push(condition);
                }
            }
        }
        sorted
    }

    /// Two ranges on one column become one.
    fn add_filter(&mut self, column: ColumnId, filter: ColumnFilter) {
        let earlier = self
            .filters
            .iter_mut()
            .find(|(id, known)| *id == column && matches!(known, ColumnFilter::Range(..)));
        match (earlier, filter) {
            (
                Some((_, ColumnFilter::Range(lower, upper))),
                ColumnFilter::Range(other_lower, other_upper),
            ) => {
                tighten(lower, other_lower, Scalar::gt);
                tighten(upper, other_upper, Scalar::lt);
            }
            (_, filter) => self.filters.push((column, filter)),
        }
    }
}

/// Replaces `bound` with `other` if that lets fewer values through.
fn tighten(
    bound: &mut Bound<Scalar>,
    other: Bound<Scalar>,
    is_tighter: fn(&Scalar, &Scalar) -> bool,
) {
    let replace = match (&*bound, &other) {
        (_, Unbounded) => false,
        (Unbounded, _) => true,
        (Included(old), Excluded(new)) if old == new => true,
        (Included(old) | Excluded(old), Included(new) | Excluded(new)) => is_tighter(new, old),
    };
    if replace {
        *bound = other;
    }
}

/// The filter that accepts exactly the rows for which the condition is true.
fn as_filter(condition: &Expr) -> Option<(ColumnId, ColumnFilter)> {
    match (&condition.op, &condition.args[..]) {
        (Op::Column(_), []) => Some((column_of(condition)?, equal_to(&true.into()))),
        (Op::IsNull, [value]) => Some((column_of(value)?, ColumnFilter::IsNull)),
        (Op::Not, [inner]) => match (&inner.op, &inner.args[..]) {
            (Op::IsNull, [value]) => Some((column_of(value)?, ColumnFilter::NotNull)),
            _ => Some((column_of(inner)?, equal_to(&false.into()))),
        },
        (Op::In(list), [value]) if !value.data_type.is_nested() => Some((
            column_of(value)?,
            ColumnFilter::OneOf(list.iter().filter(|item| !item.is_null()).cloned().collect()),
        )),
        (Op::Compare(comparison), [left, right]) if !left.data_type.is_nested() => match right
            .as_literal()
        {
            Some(value) => Some((column_of(left)?, compared_with(*comparison, value)?)),
            None => {
                Some((column_of(right)?, compared_with(comparison.flipped(), left.as_literal()?)?))
            }
        },
        _ => match like_prefix(condition)? {
            (column, prefix, b"") => Some((column, equal_to(&Scalar::text(prefix)))),
            (column, prefix, b"%") => Some((column, starting_with(prefix))),
            _ => None,
        },
    }
}

/// A filter that accepts at least the rows for which the condition is true.
fn implied_filter(condition: &Expr) -> Option<(ColumnId, ColumnFilter)> {
    like_prefix(condition).map(|(column, prefix, _)| (column, starting_with(prefix)))
}

/// The column, if the expression is one or is a cast that leaves its values as they are stored.
fn column_of(expr: &Expr) -> Option<ColumnId> {
    let (Op::Cast(_), [inner]) = (&expr.op, &expr.args[..]) else {
        return expr.as_column().map(|field| field.id);
    };
    inner.data_type.widens_in_storage_to(&expr.data_type).then(|| column_of(inner))?
}

fn equal_to(value: &Scalar) -> ColumnFilter {
    ColumnFilter::Range(Included(value.clone()), Included(value.clone()))
}

fn compared_with(comparison: Comparison, value: &Scalar) -> Option<ColumnFilter> {
    Some(match comparison {
        Comparison::NullSafeEqual if value.is_null() => ColumnFilter::IsNull,
        _ if value.is_null() => ColumnFilter::OneOf([].into()),
        Comparison::Equal | Comparison::NullSafeEqual => equal_to(value),
        Comparison::Less => ColumnFilter::Range(Unbounded, Excluded(value.clone())),
        Comparison::LessOrEqual => ColumnFilter::Range(Unbounded, Included(value.clone())),
        Comparison::Greater => ColumnFilter::Range(Excluded(value.clone()), Unbounded),
        Comparison::GreaterOrEqual => ColumnFilter::Range(Included(value.clone()), Unbounded),
        // Every other string sorts after the empty one.
        Comparison::NotEqual if value.as_bytes() == Some(b"") => {
            ColumnFilter::Range(Excluded(value.clone()), Unbounded)
        }
        Comparison::NotEqual => ColumnFilter::Except(value.clone()),
    })
}

/// For `column LIKE 'pattern'`: the column, the pattern's plain beginning, and the rest of it.
fn like_prefix(condition: &Expr) -> Option<(ColumnId, &[u8], &[u8])> {
    let (Op::Call(function), [value, pattern]) = (&condition.op, &condition.args[..]) else {
        return None;
    };
    let pattern =
        pattern.as_literal()?.as_bytes().filter(|_| function.builtin_name() == Some("like"))?;
    let (prefix, rest) =
        pattern.split_at(pattern.iter().take_while(|byte| !b"%_\\".contains(byte)).count());
    Some((column_of(value).filter(|_| !prefix.is_empty())?, prefix, rest))
}

/// The strings that start with `prefix`, as a range: those with "ab" are from "ab" up to "ac".
fn starting_with(prefix: &[u8]) -> ColumnFilter {
    // The upper bound increments the last byte that can be incremented, and ends there.
    let upper = match prefix.iter().rposition(|&byte| byte < u8::MAX) {
        Some(last) => Excluded(Scalar::text([&prefix[..last], &[prefix[last] + 1]].concat())),
        None => Unbounded,
    };
    ColumnFilter::Range(Included(Scalar::text(prefix)), upper)
}
