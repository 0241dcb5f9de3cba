//! Variance, covariance, correlation and regression.
//!
//! A state holds means and sums of deviations from them, never raw sums of squares, which cancel
//! disastrously when values are large and close together. For the same reason a mean is kept as its
//! distance from an origin, which is the first value: near 4e15 a DOUBLE has no room for the mean's
//! fraction.
//!
//! Two states are combined by Chan's formula, of which Welford's update is the case of one new row:
//!
//! ```text
//! delta   = mean_b - mean_a
//! mean    = mean_a + delta * n_b / n
//! squares = squares_a + squares_b + delta^2 * n_a * n_b / n
//! ```

use std::ops::Range;

use arrow_buffer::ScalarBuffer;

use super::groups::{capacity_bytes, grow, link};
use super::{Accumulator, AggregateCall, Groups};
use crate::base::error::Result;
use crate::expr::function::any_null;
use crate::types::{Column, DataType};

/// An argument's values. An exact number may have more digits than a DOUBLE, so it is given as the
/// sum of two.
pub enum Numbers {
    Floats(ScalarBuffer<f64>),
    Exact(Vec<(f64, f64)>),
}

impl Numbers {
    fn of(column: &Column, data_type: &DataType) -> Self {
        let unit = match data_type {
            DataType::Decimal { scale, .. } => 10i128.pow((*scale).into()),
            _ if data_type.is_integer() => 1,
            _ => return Self::Floats(column.floats()),
        };
        let split = |&value: &i128| {
            let (whole, fraction) =
                if unit == 1 { (value, 0) } else { (value / unit, value % unit) };
            let nearest = whole as f64;
            (nearest, (whole - nearest as i128) as f64 + fraction as f64 / unit as f64)
        };
        Self::Exact(column.wides().iter().map(split).collect())
    }

    /// The nearest double to a value, or to its whole part, and what is left over.
    #[inline(always)]
    fn get(&self, row: usize) -> (f64, f64) {
        match self {
            Self::Floats(values) => (values[row], 0.0),
            Self::Exact(values) => values[row],
        }
    }
}

/// The state of one group: a fixed number of doubles, each of which is a column of a partial
/// result.
pub trait MomentState: Copy + Default + Send + 'static {
    const FIELDS: usize;
    fn of_row(args: &[Numbers], row: usize) -> Self;
    fn from_fields(field: impl Fn(usize) -> f64) -> Self;
    /// The first is the number of rows.
    fn field(&self, index: usize) -> f64;
    /// The state of both sets of rows together. Each must have at least one row.
    fn combine(self, other: Self) -> Self;

    #[inline(always)]
    fn has_rows(&self) -> bool {
        self.field(0) > 0.0
    }
}

/// The count, mean and spread of one variable.
#[derive(Clone, Copy, Default)]
pub struct Univariate {
    pub count: f64,
    origin: f64,
    /// The mean, less the origin.
    offset: f64,
    /// The sum of the squares of the deviations from the mean.
    pub squares: f64,
}

impl Univariate {
    pub fn mean(self) -> f64 {
        self.origin + self.offset
    }

    /// The other's mean, less this one's.
    #[inline(always)]
    fn delta_to(self, other: Self) -> f64 {
        (other.origin - self.origin) + (other.offset - self.offset)
    }

    pub fn population_variance(self) -> Option<f64> {
        Some(self.squares / self.count)
    }

    pub fn sample_variance(self) -> Option<f64> {
        (self.count > 1.0).then(|| self.squares / (self.count - 1.0))
    }
}

impl MomentState for Univariate {
    const FIELDS: usize = 4;

    #[inline(always)]
    fn of_row(args: &[Numbers], row: usize) -> Self {
        let (origin, offset) = args[0].get(row);
        // An infinity or a NaN is no origin, and has no deviation from any mean.
        if origin.is_finite() {
            Self { count: 1.0, origin, offset, squares: 0.0 }
        } else {
            Self { count: 1.0, origin: 0.0, offset: origin, squares: f64::NAN }
        }
    }

    fn from_fields(field: impl Fn(usize) -> f64) -> Self {
        Self { count: field(0), origin: field(1), offset: field(2), squares: field(3) }
    }

    fn field(&self, index: usize) -> f64 {
        [self.count, self.origin, self.offset, self.squares][index]
    }

    #[inline(always)]
    fn combine(self, other: Self) -> Self {
        let count = self.count + other.count;
        let delta = self.delta_to(other);
        let shift = delta * (other.count / count);
        let squares = self.squares + other.squares + self.count * shift * delta;
        Self { count, origin: self.origin, offset: self.offset + shift, squares }
    }
}

/// The sums of the cubes and the fourth powers of one variable's deviations, combined by Pébay's
/// formulas.
#[derive(Clone, Copy, Default)]
pub struct HigherMoments {
    lower: Univariate,
    cubes: f64,
    fourths: f64,
}

impl HigherMoments {
    pub fn skewness(self) -> Option<f64> {
        let Univariate { count, squares, .. } = self.lower;
        (squares != 0.0).then(|| count.sqrt() * self.cubes / (squares * squares * squares).sqrt())
    }

    pub fn kurtosis(self) -> Option<f64> {
        let Univariate { count, squares, .. } = self.lower;
        (squares != 0.0).then(|| count * self.fourths / (squares * squares) - 3.0)
    }
}

impl MomentState for HigherMoments {
    const FIELDS: usize = 6;

    fn of_row(args: &[Numbers], row: usize) -> Self {
        Self { lower: Univariate::of_row(args, row), cubes: 0.0, fourths: 0.0 }
    }

    fn from_fields(field: impl Fn(usize) -> f64) -> Self {
        Self { lower: Univariate::from_fields(&field), cubes: field(4), fourths: field(5) }
    }

    fn field(&self, index: usize) -> f64 {
        let Self { lower, cubes, fourths } = *self;
        [lower.count, lower.origin, lower.offset, lower.squares, cubes, fourths][index]
    }

    fn combine(self, other: Self) -> Self {
        let Univariate { count: a, squares: a_squares, .. } = self.lower;
        let Univariate { count: b, squares: b_squares, .. } = other.lower;
        let delta = self.lower.delta_to(other.lower);
        let step = delta / (a + b);
        let cubes = self.cubes
            + other.cubes
            + step * step * delta * a * b * (a - b)
            + 3.0 * step * (a * b_squares - b * a_squares);
        let fourths = self.fourths
            + other.fourths
            + step * step * step * delta * a * b * (a * a - a * b + b * b)
            + 6.0 * step * step * (a * a * b_squares + b * b * a_squares)
            + 4.0 * step * (a * other.cubes - b * self.cubes);
        Self { lower: self.lower.combine(other.lower), cubes, fourths }
    }
}

/// The moments of two variables, over the rows in which neither is NULL.
#[derive(Clone, Copy, Default)]
pub struct Bivariate {
    pub y: Univariate,
    pub x: Univariate,
    /// The sum of the products of the deviations from the means.
    pub products: f64,
}

impl Bivariate {
    pub fn sample_covariance(self) -> Option<f64> {
        (self.x.count > 1.0).then(|| self.products / (self.x.count - 1.0))
    }

    pub fn correlation(self) -> Option<f64> {
        let varies = self.x.squares != 0.0 && self.y.squares != 0.0;
        varies.then(|| {
            (self.products / self.y.squares.sqrt() / self.x.squares.sqrt()).clamp(-1.0, 1.0)
        })
    }

    pub fn slope(self) -> Option<f64> {
        (self.x.squares != 0.0).then(|| self.products / self.x.squares)
    }

    /// `mean(y) - slope * mean(x)`. The origins may nearly cancel, so they are combined first, with
    /// one rounding.
    pub fn intercept(self) -> Option<f64> {
        let slope = self.slope()?;
        Some(
            (-slope).mul_add(self.x.origin, self.y.origin)
                + (self.y.offset - slope * self.x.offset),
        )
    }

    /// R squared.
    pub fn determination(self) -> Option<f64> {
        self.slope().map(|slope| {
            if self.y.squares == 0.0 { 1.0 } else { slope * self.products / self.y.squares }
        })
    }
}

impl MomentState for Bivariate {
    const FIELDS: usize = 8;

    #[inline(always)]
    fn of_row(args: &[Numbers], row: usize) -> Self {
        let y = Univariate::of_row(args, row);
        let x = Univariate::of_row(&args[1..], row);
        // Zero, unless a value is not finite.
        Self { y, x, products: y.squares + x.squares }
    }

    fn from_fields(field: impl Fn(usize) -> f64) -> Self {
        let x =
            Univariate { count: field(0), origin: field(4), offset: field(5), squares: field(6) };
        Self { y: Univariate::from_fields(&field), x, products: field(7) }
    }

    fn field(&self, index: usize) -> f64 {
        let Self { y, x, products } = self;
        [y.count, y.origin, y.offset, y.squares, x.origin, x.offset, x.squares, *products][index]
    }

    #[inline(always)]
    fn combine(self, other: Self) -> Self {
        let weight = self.x.count * (other.x.count / (self.x.count + other.x.count));
        let between = weight * self.x.delta_to(other.x) * self.y.delta_to(other.y);
        Self {
            y: self.y.combine(other.y),
            x: self.x.combine(other.x),
            products: self.products + other.products + between,
        }
    }
}

/// An accumulator that keeps a state `M` for each group, and computes `result` from it. A group
/// without rows is NULL, whatever `result` gives.
pub fn moments<M: MomentState>(
    call: &AggregateCall,
    result: fn(M) -> Option<f64>,
) -> Box<dyn Accumulator> {
    let types = call.args.iter().map(|arg| arg.data_type.clone()).collect();
    Box::new(Moments { states: Vec::new(), types, result })
}

struct Moments<M> {
    states: Vec<M>,
    types: Vec<DataType>,
    result: fn(M) -> Option<f64>,
}

/// Combines two states, either of which may be empty.
#[inline(always)]
fn combine<M: MomentState>(state: M, other: M) -> M {
    match (state.has_rows(), other.has_rows()) {
        (true, true) => state.combine(other),
        (true, false) => state,
        (false, _) => other,
    }
}

impl<M: MomentState> Accumulator for Moments<M> {
    fn grow(&mut self, groups: usize) {
        grow(&mut self.states, groups, M::default());
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        let nulls = any_null(args);
        let values: Vec<_> = args
            .iter()
            .zip(&self.types)
            .map(|(arg, data_type)| Numbers::of(arg, data_type))
            .collect();
        let states = &mut self.states[..];
        groups.for_each(nulls.as_ref(), |group, row| {
            states[group] = combine(states[group], M::of_row(&values, row))
        });
        Ok(())
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        let fields: Vec<_> = states.iter().map(Column::floats).collect();
        groups.for_each(states[0].nulls(), |group, row| {
            self.states[group] =
                combine(self.states[group], M::from_fields(|index| fields[index][row]));
        });
        Ok(())
    }

    fn link(&mut self, links: &[(u32, u32)]) -> bool {
        link(&mut self.states, links, combine);
        true
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![DataType::Double; M::FIELDS]
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        let field = |index| {
            self.states[groups.clone()]
                .iter()
                .map(|state| state.field(index))
                .collect::<Vec<_>>()
                .into()
        };
        Ok((0..M::FIELDS).map(field).collect())
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        let results = self.states[groups]
            .iter()
            .map(|&state| (self.result)(state).filter(|_| state.has_rows()));
        let (values, valid): (Vec<_>, Vec<_>) =
            results.map(|result| (result.unwrap_or(0.0), result.is_some())).unzip();
        Ok(Column::from(values).with_nulls(Some(valid.into())))
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.states)
    }
}
