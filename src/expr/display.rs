//! Expressions as SQL, for EXPLAIN and for error messages.

use std::fmt::{self, Display, Formatter};

use super::kernels::conversion::can_lose;
use super::{CastKind, Expr, Lambda, Op};
use crate::sql::Arithmetic;
use crate::types::format::{literal, scalar_text};
use crate::types::{DataType, Scalar};

/// How tightly an operator binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum OperatorPrecedence {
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
fn infix(expr: &Expr) -> Option<(&str, OperatorPrecedence)> {
    Some(match &expr.op {
        Op::Or => ("OR", OperatorPrecedence::Or),
        Op::And => ("AND", OperatorPrecedence::And),
        Op::Compare(comparison) => (comparison.symbol(), OperatorPrecedence::Comparison),
        Op::Arithmetic(op @ (Arithmetic::Add | Arithmetic::Subtract)) => {
            (op.symbol(), OperatorPrecedence::Sum)
        }
        Op::Arithmetic(op) => (op.symbol(), OperatorPrecedence::Product),
        Op::Call(function) if expr.args.len() == 2 => match function.builtin_name()? {
            "like" => ("LIKE", OperatorPrecedence::Comparison),
            "ilike" => ("ILIKE", OperatorPrecedence::Comparison),
            "rlike" => ("RLIKE", OperatorPrecedence::Comparison),
            name @ ("&" | "|" | "^") => (name, OperatorPrecedence::Bitwise),
            name @ ("+" | "-") => (name, OperatorPrecedence::Sum),
            name @ ("*" | "/") => (name, OperatorPrecedence::Product),
            _ => return None,
        },
        _ => return None,
    })
}

fn precedence(expr: &Expr) -> OperatorPrecedence {
    match &expr.op {
        Op::Not => OperatorPrecedence::Not,
        Op::IsNull | Op::In(_) => OperatorPrecedence::Comparison,
        _ => infix(expr).map_or(OperatorPrecedence::Atom, |(_, precedence)| precedence),
    }
}

/// An operand, in parentheses unless it binds more tightly than its operator.
struct Operand<'a> {
    expr: &'a Expr,
    operator: OperatorPrecedence,
}

fn operand(expr: &Expr, operator: OperatorPrecedence) -> Operand<'_> {
    Operand { expr, operator }
}

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if precedence(self.expr) > self.operator {
            self.expr.fmt(f)
        } else {
            write!(f, "({})", self.expr)
        }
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

fn write_infix(
    f: &mut Formatter<'_>,
    symbol: &str,
    operator: OperatorPrecedence,
    args: &[Expr],
) -> fmt::Result {
    // Sums and products group to the left, so `a - b - c` needs no parentheses.
    let continues_chain = matches!(operator, OperatorPrecedence::Sum | OperatorPrecedence::Product)
        && precedence(&args[0]) == operator;
    if continues_chain {
        args[0].fmt(f)?;
    } else {
        operand(&args[0], operator).fmt(f)?;
    }
    for arg in &args[1..] {
        write!(f, " {symbol} {}", operand(arg, operator))?;
    }
    Ok(())
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some((symbol, operator)) = infix(self) {
            return write_infix(f, symbol, operator, &self.args);
        }
        let tested = |expr| operand(expr, OperatorPrecedence::Comparison);
        match (&self.op, &self.args[..]) {
            (Op::Column(field), _) => f.write_str(&field.name),
            (Op::Literal(value), _) => f.write_str(&constant(&value.0, &self.data_type)),
            (Op::Cast(conversion), [value]) => {
                // A cast that can lose nothing is also of the kind `Try`, and is shown as a plain
                // CAST.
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
                for branch in branches.chunks(2) {
                    write!(f, " WHEN {} THEN {}", branch[0], branch[1])?;
                }
                write!(f, " ELSE {otherwise} END")
            }
            (Op::Call(function), [value, key]) if function.builtin_name() == Some("[]") => {
                write!(f, "{}[{key}]", operand(value, OperatorPrecedence::Product))
            }
            // A struct's field is read by a function whose name is a dot and the field's name.
            (Op::Call(function), [value]) if function.name.starts_with('.') => {
                write!(f, "{}{}", operand(value, OperatorPrecedence::Product), function.name)
            }
            (Op::Call(function), args) if let Some(closures) = &function.closures => {
                let lambdas = closures.lambdas.iter().map(|Lambda { parameters, body }| {
                    match &parameters[..] {
                        [only] => format!("{} -> {body}", only.name),
                        all => format!(
                            "({}) -> {body}",
                            all.iter().map(|it| &*it.name).collect::<Vec<_>>().join(", ")
                        ),
                    }
                });
                let written = args[..closures.written_args].iter().map(Expr::to_string);
                write_list(f, &function.name, written.chain(lambdas))
            }
            (Op::Call(function), args) => {
                write_list(f, &function.name, args.iter().map(Expr::to_string))
            }
            // COALESCE is the only operator left.
            (_, args) => write_list(f, "coalesce", args.iter().map(Expr::to_string)),
        }
    }
}
