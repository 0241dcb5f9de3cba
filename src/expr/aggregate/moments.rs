//! Variance, covariance, correlation and regression.
//!
//! A state holds means and sums of deviations from them, never raw sums of squares, which cancel disastrously when
//! values are large and close together.

use std::ops::Range;

use arrow_buffer::{NullBuffer, ScalarBuffer};

use super::groups::{capacity_bytes, grow, link};
use super::{Accumulator, Groups};
use crate::error::Result;
use crate::types::{Column, DataType};

pub trait Moment: Copy + Default + Send + 'static {
    const FIELDS: usize;
    fn of_row(args: &[ScalarBuffer<f64>], row: usize) -> Self;
    fn from_fields(field: impl Fn(usize) -> f64) -> Self;
    /// The first is the number of rows.
    fn field(&self, index: usize) -> f64;
    /// `other` has at least one row.
    fn combine(self, other: Self) -> Self;
}

#[derive(Clone, Copy, Default)]
pub struct Spread {
    pub count: f64,
    pub mean: f64,
    /// The sum of the squares of the deviations from the mean.
    pub squares: f64,
}

impl Spread {
    pub fn population_variance(self) -> Option<f64> {
        Some(self.squares / self.count)
    }

    pub fn sample_variance(self) -> Option<f64> {
        (self.count > 1.0).then(|| self.squares / (self.count - 1.0))
    }
}

impl Moment for Spread {
    const FIELDS: usize = 3;

    #[inline(always)]
    fn of_row(args: &[ScalarBuffer<f64>], row: usize) -> Self {
        Self { count: 1.0, mean: args[0][row], squares: 0.0 }
    }

    fn from_fields(field: impl Fn(usize) -> f64) -> Self {
        Self { count: field(0), mean: field(1), squares: field(2) }
    }

    fn field(&self, index: usize) -> f64 {
        [self.count, self.mean, self.squares][index]
    }

    #[inline(always)]
    fn combine(self, other: Self) -> Self {
        let (count, step) = (self.count + other.count, other.mean - self.mean);
        let shift = step * (other.count / count);
        Self { count, mean: self.mean + shift, squares: self.squares + other.squares + self.count * shift * step }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Pairs {
    pub y: Spread,
    pub x: Spread,
    /// The sum of the products of the deviations from the means.
    pub products: f64,
}

impl Pairs {
    pub fn sample_covariance(self) -> Option<f64> {
        (self.x.count > 1.0).then(|| self.products / (self.x.count - 1.0))
    }

    pub fn correlation(self) -> Option<f64> {
        let varies = self.x.squares != 0.0 && self.y.squares != 0.0;
        varies.then(|| (self.products / self.y.squares.sqrt() / self.x.squares.sqrt()).clamp(-1.0, 1.0))
    }

    pub fn slope(self) -> Option<f64> {
        (self.x.squares != 0.0).then(|| self.products / self.x.squares)
    }

    pub fn determination(self) -> Option<f64> {
        self.slope().map(|slope| if self.y.squares == 0.0 { 1.0 } else { slope * self.products / self.y.squares })
    }
}

impl Moment for Pairs {
    const FIELDS: usize = 6;

    #[inline(always)]
    fn of_row(args: &[ScalarBuffer<f64>], row: usize) -> Self {
        Self { y: Spread::of_row(args, row), x: Spread::of_row(&args[1..], row), products: 0.0 }
    }

    fn from_fields(field: impl Fn(usize) -> f64) -> Self {
        let x = Spread { count: field(0), mean: field(3), squares: field(4) };
        Self { y: Spread::from_fields(&field), x, products: field(5) }
    }

    fn field(&self, index: usize) -> f64 {
        [self.y.count, self.y.mean, self.y.squares, self.x.mean, self.x.squares, self.products][index]
    }

    #[inline(always)]
    fn combine(self, other: Self) -> Self {
        let weight = self.x.count * (other.x.count / (self.x.count + other.x.count));
        let between = weight * (other.x.mean - self.x.mean) * (other.y.mean - self.y.mean);
        Self {
            y: self.y.combine(other.y),
            x: self.x.combine(other.x),
            products: self.products + other.products + between,
        }
    }
}

/// `result` is called only for a group that has rows.
pub fn moments<M: Moment>(result: fn(M) -> Option<f64>) -> Box<dyn Accumulator> {
    Box::new(Moments { states: Vec::new(), result })
}

struct Moments<M> {
    states: Vec<M>,
    result: fn(M) -> Option<f64>,
}

fn combine<M: Moment>(state: M, other: M) -> M {
    if other.field(0) > 0.0 { state.combine(other) } else { state }
}

impl<M: Moment> Accumulator for Moments<M> {
    fn grow(&mut self, groups: usize) {
        grow(&mut self.states, groups, M::default());
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        let nulls = args.iter().fold(None, |nulls, arg| NullBuffer::union(nulls.as_ref(), arg.nulls()));
        let (values, states): (Vec<_>, _) = (args.iter().map(Column::floats).collect(), &mut self.states[..]);
        groups.for_each(nulls.as_ref(), |group, row| states[group] = states[group].combine(M::of_row(&values, row)));
        Ok(())
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        let fields: Vec<_> = states.iter().map(Column::floats).collect();
        groups.for_each(states[0].nulls(), |group, row| {
            self.states[group] = combine(self.states[group], M::from_fields(|index| fields[index][row]));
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
        let field =
            |index| self.states[groups.clone()].iter().map(|state| state.field(index)).collect::<Vec<_>>().into();
        Ok((0..M::FIELDS).map(field).collect())
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        let results = self.states[groups].iter().map(|&state| (self.result)(state).filter(|_| state.field(0) > 0.0));
        let (values, valid): (Vec<_>, Vec<_>) = results.map(|result| (result.unwrap_or(0.0), result.is_some())).unzip();
        Ok(Column::from(values).with_nulls(Some(valid.into())))
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.states)
    }
}
