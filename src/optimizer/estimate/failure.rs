//! Whether an expression can fail on the rows of this snapshot.
//!
//! Integer arithmetic can overflow, so by its type alone `year + 1 = 2000` could never be moved past a filter or a join
//! that might be guarding it. The bounds of stored columns usually prove it safe. A column has the same id, and so the
//! same bounds, everywhere in a plan.

use super::column::LazyProfile;
use super::{Estimate, Estimator};
use crate::expr::aggregate::AggregateCall;
use crate::expr::{Arithmetic, ColumnId, Expr, Field, Op};
use crate::plan::{Operator, Plan};
use crate::types::{DataType, Scalar};

type Range = (i128, i128);

/// Where an integer column's values come from.
pub(super) enum Origin {
    Stored(LazyProfile),
    CopyOf(ColumnId),
    Count,
}

impl Estimator<'_> {
    /// Learns where the plan's columns come from, for [`Self::may_fail`] and [`Self::plan_may_fail`].
    pub fn survey(&mut self, plan: &Plan) {
        if plan.nodes().any(|node| node.operator.expressions().any(Expr::can_fail)) {
            self.survey_columns(plan);
        }
        self.survey_operators(plan);
    }

    fn survey_columns(&mut self, plan: &Plan) {
        for node in plan.nodes() {
            match &node.operator {
                Operator::Scan(scan) => {
                    let columns = self.table(scan).columns.into_iter();
                    self.origins.extend(columns.map(|(id, column)| (id, Origin::Stored(column.profile))));
                }
                Operator::SharedScan(scan) => {
                    self.origins
                        .extend(scan.columns.iter().map(|(field, source)| (field.id, Origin::CopyOf(source.id))));
                }
                Operator::Aggregate(aggregate) => {
                    let counts = aggregate.aggregates.iter().filter(|(_, call)| call.name == "count");
                    self.origins.extend(counts.map(|(field, _)| (field.id, Origin::Count)));
                }
                _ => {}
            }
        }
    }

    /// `false` is certain.
    pub fn may_fail(&self, expr: &Expr) -> bool {
        match &expr.op {
            Op::Arithmetic(_) if expr.data_type.is_integer() => self.range(expr).is_none(),
            Op::Call(function) if function.can_fail() => true,
            _ => expr.args.iter().any(|arg| self.may_fail(arg)),
        }
    }

    /// The bounds of an integer expression, unless it may fail.
    fn range(&self, expr: &Expr) -> Option<Range> {
        let (least, greatest) = expr.data_type.integer_range().map(|(low, high)| (low.into(), high.into()))?;
        let fits = |range: &Range| least <= range.0 && range.1 <= greatest;
        match &expr.op {
            Op::Literal(literal) => Some(literal.0.as_int().map_or((1, 1), |value| (value, value))),
            Op::Column(field) => Some(self.column_range(field).unwrap_or((least, greatest))),
            Op::Cast if expr.args[0].data_type.is_integer() => {
                Some(Some(self.range(&expr.args[0])?).filter(fits).unwrap_or((least, greatest)))
            }
            Op::Arithmetic(op) => apply(*op, self.range(&expr.args[0])?, self.range(&expr.args[1])?).filter(fits),
            _ if self.may_fail(expr) => None,
            Op::Call(function) if matches!(function.builtin_name(), Some("year" | "quarter" | "month" | "day")) => {
                Some((0, 9999))
            }
            _ => Some((least, greatest)),
        }
    }

    fn column_range(&self, field: &Field) -> Option<Range> {
        let mut id = field.id;
        loop {
            match self.origins.get(&id)? {
                Origin::CopyOf(source) => id = *source,
                Origin::Count => return Some((0, 1 << 53)),
                Origin::Stored(profile) => {
                    return profile.bounds.as_ref().and_then(|(low, high)| low.as_int().zip(high.as_int()));
                }
            }
        }
    }
}

/// The operands fit 64 bits, so nothing here overflows.
fn apply(op: Arithmetic, a: Range, b: Range) -> Option<Range> {
    let magnitude = a.0.abs().max(a.1.abs());
    match op {
        Arithmetic::Add => Some((a.0 + b.0, a.1 + b.1)),
        Arithmetic::Subtract => Some((a.0 - b.1, a.1 - b.0)),
        Arithmetic::Multiply => {
            let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
            corners.into_iter().min().zip(corners.into_iter().max())
        }
        Arithmetic::Remainder => Some((a.0.min(0), a.1.max(0))),
        Arithmetic::Divide | Arithmetic::IntegerDivide => (b.0 > 0 || b.1 < 0).then_some((-magnitude, magnitude)),
    }
}

impl Estimate {
    /// Whether it is certain that no part of this `sum` overflows, so that it may be taken in parts.
    pub fn can_sum(&self, sum: &AggregateCall) -> bool {
        /// No sum has more rows than this.
        const MOST_TERMS: f64 = 4e9;
        sum.data_type.is_floating() || self.magnitude(&sum.args[0]) * MOST_TERMS < greatest_magnitude(&sum.data_type)
    }

    /// No value of an exact number is farther than this from zero.
    fn magnitude(&self, expr: &Expr) -> f64 {
        let of = |value: &Scalar| Some(value.as_int()?.unsigned_abs() as f64 / unit(&expr.data_type));
        let arguments = || expr.args.iter().map(|arg| self.magnitude(arg));
        let known = match &expr.op {
            Op::Literal(literal) => of(&literal.0).or(Some(0.0)),
            Op::Column(field) => self.bounds(field.id).and_then(|(low, high)| Some(of(&low)?.max(of(&high)?))),
            Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => Some(arguments().sum()),
            Op::Arithmetic(Arithmetic::Multiply) => Some(arguments().product()),
            Op::Cast if greatest_magnitude(&expr.args[0].data_type).is_finite() => {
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

fn unit(data_type: &DataType) -> f64 {
    if let DataType::Decimal { scale, .. } = data_type { 10f64.powi((*scale).into()) } else { 1.0 }
}

fn greatest_magnitude(data_type: &DataType) -> f64 {
    match data_type {
        DataType::Decimal { precision, .. } => 10f64.powi((*precision).into()) / unit(data_type),
        _ => data_type.integer_range().map_or(f64::INFINITY, |(_, greatest)| greatest as f64),
    }
}
