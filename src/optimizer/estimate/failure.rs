//! Whether an expression can fail on the rows of this snapshot.
//!
//! Arithmetic and casts can overflow, so by its type alone `year + 1 = 2000` could never be moved
//! past a filter or a join that might be guarding it. The bounds of stored columns usually prove it
//! safe. A column has the same id, and so the same bounds, everywhere in a plan.

use super::estimator::{ColumnOrigin, Estimator};
use super::relation::Estimate;
use crate::expr::aggregate::{AggregateCall, AggregateFunction, WindowFunction};
use crate::expr::decimal::precision_and_scale;
use crate::expr::{Conversion, Expr, Field, Op};
use crate::plan::{Operator, Plan};
use crate::sql::Arithmetic;
use crate::types::parse::NANOS_PER_DAY;
use crate::types::{DataType, Scalar};

/// The least and the greatest value.
type Range = (i128, i128);

/// No rank is assumed to pass this, so that `a.place = b.place + 1` can be a join key. A greater one
/// needs a partition of two billion rows, which is all but too many for an INT to rank.
const MAX_RANK: i128 = i32::MAX as i128 - (1 << 16);

impl Estimator<'_> {
    pub fn survey_columns(&mut self, plan: &Plan) {
        for node in plan.nodes() {
            match &node.operator {
                Operator::Scan(scan) => {
                    let columns = self.table(scan).columns.into_iter();
                    self.origins.extend(
                        columns.map(|(id, column)| (id, ColumnOrigin::Stored(column.profile))),
                    );
                }
                Operator::SharedScan(scan) => {
                    self.origins.extend(
                        scan.columns
                            .iter()
                            .map(|(field, source)| (field.id, ColumnOrigin::CopyOf(source.id))),
                    );
                }
                Operator::Aggregate(aggregate) => {
                    let counts = aggregate
                        .aggregates
                        .iter()
                        .filter(|(_, call)| call.function == AggregateFunction::Count);
                    self.origins.extend(counts.map(|(field, _)| (field.id, ColumnOrigin::Count)));
                }
                Operator::Window(window) => {
                    use WindowFunction::{DenseRank, Rank, RowNumber};
                    let is_rank = |function| matches!(function, RowNumber | Rank | DenseRank);
                    let ranks =
                        window.functions.iter().filter(|(_, call, _)| is_rank(call.function));
                    self.origins.extend(ranks.map(|(field, ..)| (field.id, ColumnOrigin::Rank)));
                }
                _ => {}
            }
        }
    }

    /// Whether the expression may be an error for some row. `false` is certain. Call
    /// [`Self::survey`] first, or no bounds are known.
    pub fn may_fail(&self, expr: &Expr) -> bool {
        if expr.can_itself_fail() {
            return self.range(expr).is_none();
        }
        expr.args.iter().any(|arg| self.may_fail(arg))
    }

    /// Interval arithmetic: the bounds of an integer, a decimal, a date or a timestamp, in the
    /// units in which its values are held. `None` if it may fail, or is of another type.
    fn range(&self, expr: &Expr) -> Option<Range> {
        if let Op::Literal(literal) = &expr.op {
            return Some(literal.0.as_int().map_or((1, 1), |value| (value, value)));
        }
        let whole_range = expr.data_type.value_range()?;
        let computed = match (&expr.op, &expr.args[..]) {
            (Op::Column(field), _) => self.column_range(field),
            (Op::Cast(conversion), [value])
                if is_rescaled(&value.data_type, &expr.data_type, conversion) =>
            {
                rescaled(self.range(value)?, scale_of(value), scale_of(expr))
            }
            (Op::Arithmetic(op), [left, right]) => {
                let operands =
                    [(self.range(left)?, scale_of(left)), (self.range(right)?, scale_of(right))];
                apply(*op, operands, scale_of(expr))
            }
            (Op::Call(function), [time, step])
                if let Some(op) = calendar_operation(function.builtin_name(), expr) =>
            {
                let step = in_units_of(&time.data_type, &step.data_type, self.range(step)?)?;
                apply(op, [(self.range(time)?, 0), (step, 0)], 0)
            }
            _ if expr.can_itself_fail() || expr.args.iter().any(|arg| self.may_fail(arg)) => {
                return None;
            }
            (Op::Call(function), _)
                if matches!(
                    function.builtin_name(),
                    Some("year" | "quarter" | "month" | "day")
                ) =>
            {
                Some((0, 9999))
            }
            // Its milliseconds fit 64 bits.
            (Op::Call(function), _)
                if matches!(
                    function.builtin_name(),
                    Some("unix_timestamp" | "to_unix_timestamp")
                ) =>
            {
                Some(((i64::MIN / 1000).into(), (i64::MAX / 1000).into()))
            }
            _ => None,
        };
        // Bounds outside the type mean an overflow. What cannot fail is at least within its type.
        let fitting = computed.filter(|range| whole_range.0 <= range.0 && range.1 <= whole_range.1);
        if expr.can_itself_fail() { fitting } else { fitting.or(Some(whole_range)) }
    }

    /// Whether the column is read from a table that has no NULL in it.
    pub fn is_stored_without_nulls(&self, field: &Field) -> bool {
        matches!(self.origins.get(&field.id), Some(ColumnOrigin::Stored(profile)) if !profile.nullable)
    }

    /// The bounds of a column, following the readers of shared subplans back to where it is stored.
    fn column_range(&self, field: &Field) -> Option<Range> {
        let mut id = field.id;
        loop {
            match self.origins.get(&id)? {
                ColumnOrigin::CopyOf(source) => id = *source,
                ColumnOrigin::Count => return Some((0, 1 << 53)),
                ColumnOrigin::Rank => return Some((1, MAX_RANK)),
                ColumnOrigin::Stored(profile) => {
                    return profile
                        .bounds
                        .as_ref()
                        .and_then(|(low, high)| low.as_int().zip(high.as_int()));
                }
            }
        }
    }
}

fn scale_of(expr: &Expr) -> u8 {
    precision_and_scale(&expr.data_type).map_or(0, |(_, scale)| scale)
}

/// Whether a cast is between exact numbers, and can fail only for one that is too large.
fn is_rescaled(from: &DataType, to: &DataType, conversion: &Conversion) -> bool {
    let Some(((_, scale), _)) = precision_and_scale(from).zip(precision_and_scale(to)) else {
        return false;
    };
    let refuses_fractions = to.is_integer() && scale > 0 && conversion.kind.is_implicit();
    !refuses_fractions
}

/// Bounds at another scale, whichever way the values are rounded.
fn rescaled((low, high): Range, from: u8, to: u8) -> Option<Range> {
    let unit = 10i128.checked_pow(from.abs_diff(to).into())?;
    if to >= from {
        low.checked_mul(unit).zip(high.checked_mul(unit))
    } else {
        Some((low / unit - 1, high / unit + 1))
    }
}

/// The bounds of a result at `scale`, from each operand's bounds and scale. `None` if they pass 128
/// bits.
fn apply(
    op: Arithmetic,
    [(a, a_scale), (b, b_scale)]: [(Range, u8); 2],
    scale: u8,
) -> Option<Range> {
    let aligned = || rescaled(a, a_scale, scale).zip(rescaled(b, b_scale, scale));
    match op {
        Arithmetic::Add => {
            aligned().and_then(|(a, b)| a.0.checked_add(b.0).zip(a.1.checked_add(b.1)))
        }
        Arithmetic::Subtract => {
            aligned().and_then(|(a, b)| a.0.checked_sub(b.1).zip(a.1.checked_sub(b.0)))
        }
        Arithmetic::Multiply => {
            let corners = [
                a.0.checked_mul(b.0)?,
                a.0.checked_mul(b.1)?,
                a.1.checked_mul(b.0)?,
                a.1.checked_mul(b.1)?,
            ];
            rescaled(
                corners.into_iter().min().zip(corners.into_iter().max())?,
                a_scale + b_scale,
                scale,
            )
        }
        Arithmetic::Remainder => rescaled((a.0.min(0), a.1.max(0)), a_scale, scale),
        // DIV of integers by zero is an error.
        Arithmetic::IntegerDivide if b.0 <= 0 && 0 <= b.1 => None,
        // The quotient is greatest when the divisor is one unit of its last digit.
        Arithmetic::Divide | Arithmetic::IntegerDivide => {
            let magnitude = a.0.checked_abs()?.max(a.1.checked_abs()?);
            rescaled((-magnitude, magnitude), a_scale, scale + b_scale)
        }
    }
}

/// The operator, if `call` is a built-in that moves a date or a timestamp by its second argument.
fn calendar_operation(name: Option<&str>, call: &Expr) -> Option<Arithmetic> {
    let moves_time = matches!(call.data_type, DataType::Date | DataType::Timestamp);
    match name? {
        _ if !moves_time || call.args[0].data_type != call.data_type => None,
        "+" | "date_add" => Some(Arithmetic::Add),
        "-" | "date_sub" => Some(Arithmetic::Subtract),
        _ => None,
    }
}

/// The bounds of a number of days or of an interval, in the units that values of type `time` count.
fn in_units_of(time: &DataType, step: &DataType, (low, high): Range) -> Option<Range> {
    let day = if *time == DataType::Date { 1 } else { i128::from(NANOS_PER_DAY) };
    let unit = match step {
        DataType::IntervalYearMonth => 31 * day,
        DataType::IntervalDayTime => 1,
        _ => day,
    };
    low.min(0).checked_mul(unit).zip(high.max(0).checked_mul(unit))
}

impl Estimate {
    /// Whether it is certain that no part of this `sum` overflows, so that it may be taken in
    /// parts.
    pub fn can_sum(&self, sum: &AggregateCall) -> bool {
        /// No sum has more rows than this.
        const MAX_TERMS: f64 = 4e9;
        sum.data_type.is_floating()
            || self.magnitude(&sum.args[0]) * MAX_TERMS < greatest_magnitude(&sum.data_type)
    }

    /// No value of an exact number is farther than this from zero.
    fn magnitude(&self, expr: &Expr) -> f64 {
        let of =
            |value: &Scalar| Some(value.as_int()?.unsigned_abs() as f64 / unit(&expr.data_type));
        let arguments = || expr.args.iter().map(|arg| self.magnitude(arg));
        let known = match &expr.op {
            Op::Literal(literal) => of(&literal.0).or(Some(0.0)),
            Op::Column(field) => {
                self.bounds(field.id).and_then(|(low, high)| Some(of(&low)?.max(of(&high)?)))
            }
            Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => Some(arguments().sum()),
            Op::Arithmetic(Arithmetic::Multiply) => Some(arguments().product()),
            Op::Cast(_) if greatest_magnitude(&expr.args[0].data_type).is_finite() => {
                Some(self.magnitude(&expr.args[0]) + 1.0)
            }
            Op::Case | Op::Coalesce => {
                let values = expr.args.iter().filter(|arg| arg.data_type != DataType::Boolean);
                Some(values.map(|value| self.magnitude(value)).fold(0.0, f64::max))
            }
            _ => None,
        };
        known.unwrap_or(f64::INFINITY).min(greatest_magnitude(&expr.data_type))
    }
}

/// What a stored integer is divided by to give the value: 100 for a scale of 2.
fn unit(data_type: &DataType) -> f64 {
    if let DataType::Decimal { scale, .. } = data_type { 10f64.powi((*scale).into()) } else { 1.0 }
}

fn greatest_magnitude(data_type: &DataType) -> f64 {
    match data_type {
        DataType::Decimal { precision, .. } => 10f64.powi((*precision).into()) / unit(data_type),
        _ => data_type.integer_range().map_or(f64::INFINITY, |(_, greatest)| greatest as f64),
    }
}
