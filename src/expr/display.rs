//! Expressions as SQL, for EXPLAIN and for error messages.

use std::fmt::{self, Display, Formatter};

use super::kernels::conversion::can_lose;
use super::{CastKind, Expr, Op};
use crate::sql::Arithmetic;
use crate::types::format::{literal, scalar_text};
use crate::types::{DataType, Scalar};

/// How tightly an operator binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Bitwise,
    Sum,
    Product,
    Atom,
}

/// The operator that stands between the arguments, if one does.
fn infix(expr: &Expr) -> Option<(&str, Precedence)> {
    Some(match &expr.op {
        Op::Or => ("OR", Precedence::Or),
        Op::And => ("AND", Precedence::And),
        Op::Compare(comparison) => (comparison.symbol(), Precedence::Comparison),
        Op::Arithmetic(op @ (Arithmetic::Add | Arithmetic::Subtract)) => {
            (op.symbol(), Precedence::Sum)
        }
        Op::Arithmetic(op) => (op.symbol(), Precedence::Product),
        Op::Call(function) if expr.args.len() == 2 => match function.builtin_name()? {
            "like" => ("LIKE", Precedence::Comparison),
            "ilike" => ("ILIKE", Precedence::Comparison),
            "rlike" => ("RLIKE", Precedence::Comparison),
            name @ ("&" | "|" | "^") => (name, Precedence::Bitwise),
            name @ ("+" | "-") => (name, Precedence::Sum),
            name @ ("*" | "/") => (name, Precedence::Product),
            _ => return None,
        },
        _ => return None,
    })
}

fn precedence(expr: &Expr) -> Precedence {
    match &expr.op {
        Op::Not => Precedence::Not,
        Op::IsNull | Op::In(_) => Precedence::Comparison,
        _ => infix(expr).map_or(Precedence::Atom, |(_, precedence)| precedence),
    }
}

/// An operand, in parentheses unless it binds more tightly than its operator.
struct Operand<'a>(&'a Expr, Precedence);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if precedence(self.0) > self.1 { self.0.fmt(f) } else { write!(f, "({})", self.0) }
    }
}

/// A literal without the marks of its type, which the reader of a plan can do without.
fn constant(value: &Scalar, data_type: &DataType) -> String {
    if value.is_null() || data_type.is_numeric() {
        scalar_text(value, data_type)
    } else {
        literal(value, data_type)
    }
}

fn write_list(
    f: &mut Formatter<'_>,
    name: &str,
    items: impl Iterator<Item = String>,
) -> fmt::Result {
    write!(f, "{name}({})", items.collect::<Vec<_>>().join(", "))
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some((symbol, own)) = infix(self) {
            let chains = matches!(own, Precedence::Sum | Precedence::Product)
                && precedence(&self.args[0]) == own;
            if chains { self.args[0].fmt(f) } else { Operand(&self.args[0], own).fmt(f) }?;
            return self.args[1..]
                .iter()
                .try_for_each(|arg| write!(f, " {symbol} {}", Operand(arg, own)));
        }
        let tested = |expr| Operand(expr, Precedence::Comparison);
        match (&self.op, &self.args[..]) {
            (Op::Column(field), _) => f.write_str(&field.name),
            (Op::Literal(value), _) => f.write_str(&constant(&value.0, &self.data_type)),
            (Op::Cast(conversion), [value]) => {
                let gives_nulls = conversion.kind == CastKind::Try
                    && can_lose(&value.data_type, &self.data_type, &CastKind::Try);
                write!(
                    f,
                    "{}({value} AS {})",
                    if gives_nulls { "TRY_CAST" } else { "CAST" },
                    self.data_type
                )
            }
            (Op::Not, [Expr { op: Op::IsNull, args, .. }]) => {
                write!(f, "{} IS NOT NULL", tested(&args[0]))
            }
            (Op::Not, [value]) => write!(f, "NOT {}", tested(value)),
            (Op::IsNull, [value]) => write!(f, "{} IS NULL", tested(value)),
            (Op::In(list), [value]) => {
                write!(f, "{} ", tested(value))?;
                write_list(f, "IN ", list.iter().map(|item| constant(item, &value.data_type)))
            }
            (Op::Case, [branches @ .., otherwise]) => {
                f.write_str("CASE")?;
                branches
                    .chunks(2)
                    .try_for_each(|branch| write!(f, " WHEN {} THEN {}", branch[0], branch[1]))?;
                write!(f, " ELSE {otherwise} END")
            }
            (Op::Call(function), [value, key]) if function.builtin_name() == Some("[]") => {
                write!(f, "{}[{key}]", Operand(value, Precedence::Product))
            }
            (Op::Call(function), [value]) if function.name.starts_with('.') => {
                write!(f, "{}{}", Operand(value, Precedence::Product), function.name)
            }
            (Op::Call(function), args) => {
                write_list(f, &function.name, args.iter().map(Expr::to_string))
            }
            (_, args) => write_list(f, "coalesce", args.iter().map(Expr::to_string)),
        }
    }
}
