//! The values that an expression takes, from those of the columns that it reads.

use super::column::{ColumnEstimate, ColumnProfile, fixed_bytes};
use super::relation::Estimate;
use crate::expr::{ColumnId, Expr, Field, Literal, Op};
use crate::sql::{Arithmetic, Comparison};
use crate::types::parse::NANOS_PER_DAY;
use crate::types::{DataType, Scalar};

impl Estimate {
    /// The number of combinations of values that these expressions take.
    pub fn groups<'e>(&self, keys: impl IntoIterator<Item = &'e Expr>) -> f64 {
        /// The keys that come from one table. They have no more combinations than it has rows.
        struct TableKeys {
            source: Option<ColumnId>,
            combinations: f64,
            rows: f64,
        }
        let mut tables: Vec<TableKeys> = Vec::new();
        for key in keys {
            let ColumnProfile { distinct, rows, nullable, .. } = self.profile(key);
            // NULL makes a group too, which matters only among few.
            let null_group = if nullable && distinct < 100.0 { 1.0 } else { 0.0 };
            let distinct = (distinct + null_group).max(1.0);
            let source = self.source(key);
            match tables.iter_mut().find(|table| table.source == source && source.is_some()) {
                Some(table) => {
                    table.combinations *= distinct;
                    table.rows = table.rows.min(rows).max(distinct);
                }
                None => tables.push(TableKeys {
                    source,
                    combinations: distinct,
                    rows: rows.max(distinct),
                }),
            }
        }
        let groups: f64 = tables.iter().map(|table| table.combinations.min(table.rows)).product();
        groups.min(self.rows)
    }

    /// Whether the expression may be NULL on these rows. `false` is certain.
    pub fn may_be_null(&self, expr: &Expr) -> bool {
        let any_argument = || expr.args.iter().any(|arg| self.may_be_null(arg));
        match &expr.op {
            Op::Column(field) => self.is_nullable(field.id),
            Op::Literal(Literal(value)) => value.is_null(),
            Op::IsNull | Op::Compare(Comparison::NullSafeEqual) => false,
            Op::Compare(_) => expr.args[0].data_type.is_nested() || any_argument(),
            Op::And | Op::Or | Op::Not => any_argument(),
            Op::In(list) => list.first().is_some_and(Scalar::is_null) || any_argument(),
            Op::Coalesce => expr.args.iter().all(|arg| self.may_be_null(arg)),
            Op::Case => case_values(expr).any(|value| self.may_be_null(value)),
            Op::Cast(conversion) if conversion.style.is_sparks() => true,
            Op::Cast(_) => {
                !always_converts(&expr.args[0].data_type, &expr.data_type) || any_argument()
            }
            Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply) => {
                any_argument()
            }
            // Anything divided by zero is NULL.
            Op::Arithmetic(_) | Op::Call(_) => true,
        }
    }

    /// What a projection's column `field` would be.
    pub(super) fn computed(&self, field: &Field, expr: &Expr) -> ColumnEstimate {
        match expr.as_column().and_then(|column| self.columns.get(&column.id)) {
            Some(column) => column.clone(),
            None => {
                ColumnEstimate::ready(self.profile(expr), self.source(expr).unwrap_or(field.id))
            }
        }
    }

    /// The one table that the expression's columns come from.
    pub(super) fn source(&self, expr: &Expr) -> Option<ColumnId> {
        let mut sources =
            expr.fields().map(|field| self.columns.get(&field.id).map(|column| column.source));
        let first = sources.next()?;
        if sources.all(|source| source == first) { first } else { None }
    }

    /// The values that the expression takes on these rows.
    pub(super) fn profile(&self, expr: &Expr) -> ColumnProfile {
        let unknown = || ColumnProfile::unknown(self.rows, &expr.data_type);
        match &expr.op {
            Op::Column(field) => self
                .columns
                .get(&field.id)
                .map_or_else(unknown, |column| column.current_profile(self.rows)),
            Op::Literal(Literal(value)) => {
                ColumnProfile::counted(vec![(value.clone(), self.rows)], &expr.data_type)
            }
            Op::Cast(conversion)
                if !conversion.style.is_sparks()
                    && keeps_form(&expr.args[0].data_type, &expr.data_type) =>
            {
                self.profile(&expr.args[0])
            }
            _ if expr.is_volatile() => unknown(),
            _ => ColumnProfile { nullable: self.may_be_null(expr), ..self.derived(expr) },
        }
    }

    /// A function has no more results than its arguments have combinations.
    fn derived(&self, expr: &Expr) -> ColumnProfile {
        let arguments: Vec<_> = match expr.op {
            Op::Case => case_values(expr).map(|value| self.profile(value)).collect(),
            _ => expr
                .args
                .iter()
                .filter(|arg| arg.as_literal().is_none())
                .map(|arg| self.profile(arg))
                .collect(),
        };
        let max_results = max_distinct_results(expr, arguments.first());
        let combine = |count: fn(&ColumnProfile) -> f64| match expr.op {
            Op::Case => arguments.iter().map(count).sum::<f64>().min(max_results),
            Op::Coalesce => arguments.iter().map(count).fold(1.0, f64::max),
            _ => arguments.iter().map(count).product::<f64>().min(max_results),
        };
        let distinct = combine(|argument| argument.distinct).min(self.rows);
        let widest = arguments.iter().map(|argument| argument.mean_bytes).fold(16.0, f64::max);
        let (rows, domain) = match &arguments[..] {
            [only] => (only.rows, combine(|argument| argument.domain)),
            _ => (self.rows, distinct),
        };
        ColumnProfile {
            distinct,
            domain,
            mean_bytes: fixed_bytes(&expr.data_type).unwrap_or(widest),
            ..ColumnProfile::unknown(rows, &expr.data_type)
        }
    }
}

/// The results of a CASE: each THEN, and the ELSE.
fn case_values(case: &Expr) -> impl Iterator<Item = &Expr> {
    case.args.chunks(2).filter_map(<[Expr]>::last)
}

/// The size of a function's range, where that is small.
fn max_distinct_results(expr: &Expr, argument: Option<&ColumnProfile>) -> f64 {
    let span = || {
        let (low, high) = argument?.bounds.as_ref()?;
        Some(high.as_int()? as f64 - low.as_int()? as f64)
    };
    let days = || match expr.args.first()?.data_type {
        DataType::Date => span(),
        DataType::Timestamp => Some(span()? / NANOS_PER_DAY as f64),
        _ => None,
    };
    let last_constant =
        || expr.args.last()?.as_literal()?.as_int().map(|value| value.unsigned_abs() as f64);
    let max_results = match &expr.op {
        _ if expr.data_type == DataType::Boolean => Some(2.0),
        Op::Arithmetic(Arithmetic::Remainder) if expr.data_type.is_integer() => last_constant(),
        Op::Arithmetic(Arithmetic::IntegerDivide) => {
            span().zip(last_constant()).map(|(span, divisor)| span / divisor + 1.0)
        }
        Op::Call(function) => match function.builtin_name().unwrap_or_default() {
            "year" => Some(days().map_or(50.0, |days| (days / 365.0).floor() + 1.0)),
            "quarter" => Some(4.0),
            "dayofweek" => Some(7.0),
            "month" => Some(12.0),
            "hour" => Some(24.0),
            "day" => Some(31.0),
            "minute" | "second" | "weekofyear" => Some(60.0),
            "pmod" => last_constant(),
            "substr" if expr.args.len() == 3 => {
                last_constant().map(|length| 10f64.powf(length.min(20.0)))
            }
            _ => None,
        },
        _ if expr.data_type == DataType::Date => days().map(|days| days + 1.0),
        _ => None,
    };
    max_results.unwrap_or(f64::INFINITY)
}

/// Whether the cast changes no value's physical form, and makes none NULL.
pub(in crate::optimizer) fn keeps_form(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (
            DataType::Decimal { precision, scale },
            DataType::Decimal { precision: wider, scale: same },
        ) => precision <= wider && scale == same,
        (DataType::Varchar(_) | DataType::Char(_), DataType::String) => true,
        _ => from.integer_range().zip(to.integer_range()).is_some_and(|(from, to)| from.1 <= to.1),
    }
}

fn always_converts(from: &DataType, to: &DataType) -> bool {
    keeps_form(from, to) || (from.is_numeric() && (*to == DataType::Double || to.is_string()))
}
