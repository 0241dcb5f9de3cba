//! Binds the condition of an ASOF JOIN, which pairs a left row with the nearest right row.
//!
//! Each right row is the nearest from its own time until that of the next with its keys. A window
//! finds that end, and the join is then an ordinary one on intervals:
//!
//! ```text
//!     a ASOF JOIN b ON a.k = b.k AND a.t >= b.t
//!  => a JOIN (SELECT *, lead(t) OVER (PARTITION BY k ORDER BY t) AS next FROM b) b
//!       ON a.k = b.k AND a.t >= b.t AND (next IS NULL OR a.t < next)
//! ```

use super::rows::window_operator;
use crate::base::dialect::Dialect;
use crate::base::error::{Error, Result, error};
use crate::expr::aggregate::WindowCall;
use crate::expr::{ColumnSet, Expr, Op};
use crate::plan::{FrameSpec, Plan, SortKey};
use crate::sql::Comparison::{
    self, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NullSafeEqual,
};
use crate::types::SortOrder;

/// The right side and the condition with which an ordinary join does the work.
pub(super) fn as_interval_join(right: Plan, condition: Expr) -> Result<(Plan, Expr)> {
    let right_columns = right.columns();
    let terms = condition.conjuncts();
    let mut keys = Vec::new();
    let mut inequality = None;
    for term in &terms {
        match left_and_right(term, &right_columns) {
            Some((_, Equal | NullSafeEqual, key)) => keys.push(key.clone()),
            Some(sides @ (_, Less | LessOrEqual | Greater | GreaterOrEqual, _))
                if inequality.is_none() =>
            {
                inequality = Some(sides);
            }
            _ => return Err(wrong_condition()),
        }
    }
    let (left_time, comparison, right_time) = inequality.ok_or_else(wrong_condition)?;
    let (neighbour, within) = match comparison {
        GreaterOrEqual => ("lead", Less),
        Greater => ("lead", LessOrEqual),
        LessOrEqual => ("lag", Greater),
        _ => ("lag", GreaterOrEqual),
    };
    let call =
        WindowCall::bind(neighbour, vec![right_time.clone()], false, false, Dialect::default())?;
    // This is how a table that is sorted by time has its rows. With NULLs first, they end no interval.
    let order = vec![SortKey { expr: right_time.clone(), order: SortOrder::ASCENDING }];
    let (end, window) = window_operator(call, keys, order, FrameSpec::WHOLE);
    let is_nearest =
        Expr::any([end.expr().null_test(), left_time.clone().compare(within, end.expr())]);
    Ok((right.then(window), Expr::all(terms.into_iter().chain([is_nearest]))))
}

/// The term as a comparison of a value of the left side with one of the right.
fn left_and_right<'e>(
    term: &'e Expr,
    right: &ColumnSet,
) -> Option<(&'e Expr, Comparison, &'e Expr)> {
    let (Op::Compare(comparison), [a, b]) = (&term.op, &term.args[..]) else { return None };
    let is_in_order = |(a, _, b): &(&Expr, Comparison, &Expr)| {
        a.columns().is_disjoint(right) && !b.columns().is_empty() && b.reads_only(right)
    };
    let orders = [(a, *comparison, b), (b, comparison.flipped(), a)];
    orders.into_iter().find(is_in_order).filter(|_| !term.is_volatile())
}

pub(super) fn wrong_condition() -> Error {
    error!(Invalid, "ASOF JOIN needs one inequality between its sides, and besides that only equalities")
        .with_hint("for example ON a.key = b.key AND a.time >= b.time; other conditions go in WHERE or a subquery")
}
