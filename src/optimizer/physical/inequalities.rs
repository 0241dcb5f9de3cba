//! Finds the inequalities between a join's two inputs, which a range index can serve.
//!
//! ```text
//! b.x < p.y                       b.x <  p.y
//! p.y - b.x <= 5          ==>     b.x >= p.y - 5
//! b.x IS NULL OR b.x > p.y        b.x >  p.y, which NULL passes
//! abs(b.x - p.y) < 3              b.x <= p.y + 3   and   b.x >= p.y - 3
//! ```
//!
//! The join still tests its whole condition, so an inequality need only follow from that.

use crate::expr::decimal::precision_and_scale;
use crate::expr::{ColumnSet, Expr, Op};
use crate::optimizer::estimate::{Estimator, keeps_form};
use crate::optimizer::terms::compared_sides;
use crate::plan::Inequality;
use crate::sql::Arithmetic;
use crate::sql::Comparison::{self, Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
use crate::types::{DataType, Scalar};

/// `minuend - subtrahend`, compared with a constant in the units in which they are held.
struct Band<'e> {
    minuend: &'e Expr,
    subtrahend: &'e Expr,
    comparison: Comparison,
    limit: Scalar,
}

pub fn inequalities(terms: &[Expr], probe: &ColumnSet, estimator: &Estimator) -> Vec<Inequality> {
    let plain = terms.iter().filter_map(|term| as_inequality(term, probe));
    let bands: Vec<_> = terms.iter().flat_map(|term| bands_of(term, estimator)).collect();
    // A difference of NaN is greater than any limit, whichever operand it comes from. So a lower
    // limit says something of doubles only beside an upper one.
    let excludes_nan = |band: &&Band| {
        let operands = [band.minuend, band.subtrahend];
        !band.minuend.data_type.is_floating()
            || bands.iter().any(|other| {
                other.comparison == LessOrEqual && [other.minuend, other.subtrahend] == operands
            })
    };
    let of_bands = bands.iter().filter(excludes_nan).filter_map(|band| band.as_inequality(probe));
    let mut all: Vec<_> = plain.chain(of_bands).collect();
    // An open bound only narrows what another has found.
    if !all.is_empty() {
        all.extend(terms.iter().filter_map(|term| as_open_bound(term, probe)));
    }
    all
}

/// The term as an inequality, if it also lets a NULL build value pass.
fn as_open_bound(term: &Expr, probe_columns: &ColumnSet) -> Option<Inequality> {
    let (Op::Or, [a, b]) = (&term.op, &term.args[..]) else { return None };
    let (null_test, bound) = if a.op == Op::IsNull { (a, b) } else { (b, a) };
    let inequality = as_inequality(bound, probe_columns)?;
    let tests_build = null_test.op == Op::IsNull && null_test.args[0] == inequality.build;
    tests_build.then_some(Inequality { null_passes: true, ..inequality })
}

/// The term as an inequality, if it puts a value of each input in order.
fn as_inequality(term: &Expr, probe_columns: &ColumnSet) -> Option<Inequality> {
    let (build, comparison, probe) = compared_sides(term, probe_columns)?;
    let is_ordering = matches!(comparison, Less | LessOrEqual | Greater | GreaterOrEqual);
    (is_ordering && !build.data_type.is_nested()).then(|| Inequality {
        build: build.clone(),
        comparison,
        probe: probe.clone(),
        offset: None,
        null_passes: false,
    })
}

/// The limits that the term puts on a difference.
fn bands_of<'e>(term: &'e Expr, estimator: &Estimator) -> Vec<Band<'e>> {
    let (Op::Compare(comparison), [left, right]) = (&term.op, &term.args[..]) else {
        return Vec::new();
    };
    let (mut value, comparison, limit) = match (left.as_literal(), right.as_literal()) {
        (None, Some(limit)) => (without_widening(left), *comparison, limit),
        (Some(limit), None) => (without_widening(right), comparison.flipped(), limit),
        _ => return Vec::new(),
    };
    let is_absolute = matches!(&value.op, Op::Call(call) if call.builtin_name() == Some("abs"));
    if is_absolute {
        value = without_widening(&value.args[0]);
    }
    let (Some([minuend, subtrahend]), Some(opposite)) =
        (difference_operands(value, estimator), Inequality::opposite(limit))
    else {
        return Vec::new();
    };
    let limits = match (is_absolute, comparison) {
        (false, Less | LessOrEqual) => vec![(LessOrEqual, limit.clone())],
        (false, Greater | GreaterOrEqual) => vec![(GreaterOrEqual, limit.clone())],
        (false, Equal) => vec![(LessOrEqual, limit.clone()), (GreaterOrEqual, limit.clone())],
        (true, Less | LessOrEqual | Equal) => {
            vec![(LessOrEqual, limit.clone()), (GreaterOrEqual, opposite)]
        }
        _ => Vec::new(),
    };
    let band = |(comparison, limit)| Band { minuend, subtrahend, comparison, limit };
    limits.into_iter().map(band).collect()
}

fn without_widening(value: &Expr) -> &Expr {
    match &value.args[..] {
        [inner] if value.is_cast() && keeps_form(&inner.data_type, &value.data_type) => {
            without_widening(inner)
        }
        _ => value,
    }
}

/// The operands of a difference, if they are held in its units.
fn difference_operands<'e>(value: &'e Expr, estimator: &Estimator) -> Option<[&'e Expr; 2]> {
    let [minuend, subtrahend] = &value.args[..] else { return None };
    let scale = |value: &Expr| precision_and_scale(&value.data_type).map(|(_, scale)| scale);
    let never_overflows = |a: &Expr, b: &Expr| {
        let subtract = Op::Arithmetic(Arithmetic::Subtract);
        !estimator.may_fail(&Expr::new(
            subtract,
            vec![a.clone(), b.clone()],
            value.data_type.clone(),
        ))
    };
    let is_difference = match &value.op {
        Op::Arithmetic(Arithmetic::Subtract) => {
            value.data_type == DataType::Double
                || (scale(value).is_some()
                    && [scale(minuend), scale(subtrahend)] == [scale(value); 2])
        }
        Op::Call(function) => match function.builtin_name()? {
            "datediff" => minuend.data_type == DataType::Date,
            // Between integers, this is the subtraction that wraps around.
            "-" if value.data_type.is_integer() => {
                never_overflows(minuend, subtrahend) && never_overflows(subtrahend, minuend)
            }
            "-" => subtrahend.data_type == DataType::Timestamp,
            _ => false,
        },
        _ => false,
    };
    is_difference.then_some([minuend, subtrahend])
}

impl Band<'_> {
    fn as_inequality(&self, probe: &ColumnSet) -> Option<Inequality> {
        let term = self.minuend.clone().compare(self.comparison, self.subtrahend.clone());
        let inequality = as_inequality(&term, probe)?;
        let offset = if inequality.build == *self.minuend {
            self.limit.clone()
        } else {
            Inequality::opposite(&self.limit)?
        };
        Some(Inequality { offset: Some(offset), ..inequality })
    }
}
