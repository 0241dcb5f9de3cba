//! Comparisons under [`Comparisons::Converting`], where each operator has its own conversions.
//!
//! | written | standard | converting |
//! |---|---|---|
//! | `n = '1.0'`, for an INT column | as DOUBLEs | false: the constant must spell an INT |
//! | `f = 0.1D`, for a FLOAT column | as DOUBLEs | as FLOATs |
//! | `s IN (1, 2)`, for a string | as DOUBLEs | as strings |
//! | `CASE s WHEN 1` | as DOUBLEs | as strings |
//! | `5 BETWEEN NULL AND 2` | false | NULL |
//! | `'x' <=> 1` | false | NULL |
//! | `greatest('10', 9)` | as strings | as DOUBLEs |

use super::common::rounded_common_type;
use crate::base::dialect::Dialect;
use crate::base::dialect::values::Comparisons;
use crate::expr::Expr;
use crate::expr::java::time_text::trimmed;
use crate::expr::kernels::cast::text_to_float;
use crate::sql::Comparison;
use crate::types::format::scalar_text;
use crate::types::parse::parse_scalar;
use crate::types::{DataType, FloatWidth, Scalar};

/// The operands of a written comparison, with a constant in the type of the column that it is
/// compared with. `None` if it spells no such value, and the comparison is false for that reason.
pub fn with_converted_constant(
    comparison: Comparison,
    mut operands: [Expr; 2],
    dialect: Dialect,
) -> Option<[Expr; 2]> {
    if dialect.values.comparisons == Comparisons::Standard {
        return Some(operands);
    }
    let is_plain_number = |it: &DataType| it.is_integer() || it.is_floating();
    for (column, constant) in [(0, 1), (1, 0)] {
        let to = operands[column].data_type.clone();
        let from = &operands[constant].data_type;
        let applies = operands[column].as_column().is_some()
            && is_plain_number(&to)
            && (is_plain_number(from) || *from == DataType::String)
            && *from != to;
        let Some(value) = operands[constant].as_literal().filter(|it| applies && !it.is_null())
        else {
            continue;
        };
        // To Hive a negative number is no constant yet, but a call of the minus sign.
        let text = scalar_text(value, from);
        if from.is_numeric() && text.starts_with('-') {
            continue;
        }
        // The constant is converted through its text.
        let converted = if to.is_floating() {
            text_to_float(trimmed(&text).as_bytes(), FloatWidth::of(&to)).map(Scalar::Float)
        } else {
            parse_scalar(text.as_bytes(), &to)
        };
        match converted {
            Some(value) => operands[constant] = Expr::literal(value, to),
            None if comparison == Comparison::Equal => return None,
            None => {}
        }
    }
    Some(operands)
}

/// The type in which two types that are not nested are compared. There always is one.
pub fn comparison_type(a: &DataType, b: &DataType) -> DataType {
    use DataType::{Date, Double, Null, String, Timestamp};
    match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (time @ (Date | Timestamp), text) | (text, time @ (Date | Timestamp))
            if text.is_string() =>
        {
            time.clone()
        }
        (Date, other) | (other, Date) if other.is_numeric() => String,
        _ if a.is_string() == b.is_string() && a.is_numeric() == b.is_numeric() => {
            rounded_common_type(a, b).unwrap_or(Double)
        }
        _ => Double,
    }
}
