//! Compares an integer or a decimal with a string exactly.
//!
//! The string becomes a number of the other operand's scale. If it lies between two such numbers,
//! it becomes the one that gives the same answer. For an integer `n`:
//!
//! | written | computed |
//! |---|---|
//! | `n < '1.5'`, `n >= '1.5'` | `n < 2`, `n >= 2` |
//! | `n <= '1.5'`, `n > '1.5'` | `n <= 1`, `n > 1` |
//! | `n = '1.5'` | `n =` a number just past those that its type holds |
//!
//! Each side is computed from one operand alone, so an equality can still be the key of a hash
//! join.

use crate::base::dialect::Dialect;
use crate::base::error::{Result, bail, error};
use crate::expr::binding::ScalarCall;
use crate::expr::decimal::{power_of_ten, precision_and_scale};
use crate::expr::kernels::number_text::place;
use crate::expr::{Expr, with_emulate_hint};
use crate::sql::Comparison;
use crate::types::DataType;
use crate::types::format::literal;

/// What stands for `text` on the right of `comparison`, when a number of type `left` is on the
/// left.
pub fn as_number(
    text: Expr,
    comparison: Comparison,
    left: &DataType,
    dialect: Dialect,
) -> Result<Expr> {
    let Some((precision, scale)) = precision_and_scale(left) else {
        bail!(Internal, "{left} is not an exact number")
    };
    // The result's type has room, where possible, for a number that no left operand can equal.
    let result = if left.is_integer() && *left != DataType::BigInt {
        DataType::BigInt
    } else {
        DataType::Decimal { precision: (precision + 1).min(DataType::MAX_PRECISION), scale }
    };
    let name = match comparison {
        Comparison::Less | Comparison::GreaterOrEqual => "number_at_or_above",
        Comparison::LessOrEqual | Comparison::Greater => "number_at_or_below",
        Comparison::Equal | Comparison::NotEqual | Comparison::NullSafeEqual => "exact_number",
    };
    // Calls with one name, argument and result type are taken as equal, so those must settle the
    // bound too.
    let out_of_range = match result {
        DataType::BigInt => i64::MAX.into(),
        DataType::Decimal { precision: DataType::MAX_PRECISION, .. } => {
            power_of_ten(DataType::MAX_PRECISION)
        }
        _ => power_of_ten(precision),
    };
    let source = text.as_column().map(|field| field.name.clone());
    let number =
        ScalarCall::operator(name, vec![text], dialect).fallible().wides(result, move |row| {
            let Some(position) = place(row.bytes(0), scale) else {
                let error =
                    error!(Data, "{} is not a number", literal(&row.scalar(0), &DataType::String));
                let error = match &source {
                    Some(source) => error.context(source),
                    None => error,
                };
                return row.fail(with_emulate_hint(
                    error.with_hint("compare two strings, or use TRY_CAST to make it NULL"),
                ));
            };
            let number = match comparison {
                Comparison::Less | Comparison::GreaterOrEqual => position.ceiling(),
                Comparison::LessOrEqual | Comparison::Greater => position.floor,
                _ if position.is_exact => position.floor,
                _ => out_of_range,
            };
            Some(number.clamp(-out_of_range, out_of_range))
        });
    Ok(number?.folded())
}
