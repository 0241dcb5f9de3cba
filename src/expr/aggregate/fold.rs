//! Aggregates whose state is one number of the argument's own type: `min` and `max` of all but text
//! and nested values, `bool_and` and `bool_or`, and the bitwise ones.

use std::ops::Range;

use arrow_buffer::BooleanBuffer;

use super::groups::{Seen, capacity_bytes, grow, link, replace_nulls};
use super::{Accumulator, Groups};
use crate::base::error::Result;
use crate::types::simd::simd;
use crate::types::{Column, ColumnData, DataType};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FoldOperation {
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl FoldOperation {
    /// The value that leaves any total as it is. A group starts with it, and a NULL counts as it.
    fn identity(self) -> i64 {
        match self {
            Self::Min => i64::MAX,
            Self::Max => i64::MIN,
            Self::And => -1,
            Self::Or | Self::Xor => 0,
        }
    }

    fn wide_identity(self) -> i128 {
        if self == Self::Min { i128::MAX } else { i128::MIN }
    }
}

pub struct Fold {
    operation: FoldOperation,
    data_type: DataType,
    /// Booleans and floating-point numbers are held as integers that order as they do.
    narrow: Vec<i64>,
    /// Takes over from `narrow` when a `Wide` column arrives, which it does only for `Min` and
    /// `Max`.
    wide: Option<Vec<i128>>,
    seen: Seen,
}

/// Turns the bits of a float into an integer that orders as it does, and back.
#[inline(always)]
fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Fold {
    pub fn new(operation: FoldOperation, data_type: &DataType) -> Self {
        Self {
            operation,
            data_type: data_type.clone(),
            narrow: Vec::new(),
            wide: None,
            seen: Seen::default(),
        }
    }

    fn fold_narrow(&mut self, groups: Groups, column: &Column) {
        let values = match column.data() {
            ColumnData::Bool(values) => values.iter().map(i64::from).collect(),
            ColumnData::Float(values) => {
                // Every NaN becomes the positive one, which orders above all numbers.
                let ordered = |value: f64| {
                    flip_negative(if value.is_nan() { f64::NAN } else { value }.to_bits() as i64)
                };
                let mut keys = vec![0; values.len()];
                simd!(
                    keys.iter_mut()
                        .zip(&values[..])
                        .for_each(|(key, &value)| *key = ordered(value))
                );
                keys.into()
            }
            _ => column.ints(),
        };
        let identity = self.operation.identity();
        let values = &replace_nulls(values, column.nulls(), identity)[..];
        macro_rules! fold_with {
            ($combine:expr) => {
                groups.fold(&mut self.narrow, values, identity, $combine, |total, value| {
                    *total = $combine(*total, value)
                })
            };
        }
        match self.operation {
            FoldOperation::Min => fold_with!(i64::min),
            FoldOperation::Max => fold_with!(i64::max),
            FoldOperation::And => fold_with!(std::ops::BitAnd::bitand),
            FoldOperation::Or => fold_with!(std::ops::BitOr::bitor),
            FoldOperation::Xor => fold_with!(std::ops::BitXor::bitxor),
        }
    }

    /// `min` or `max` in 128 bits. The first call widens the totals so far.
    fn fold_wide(&mut self, groups: Groups, column: &Column) {
        let totals = self.wide.get_or_insert_with(|| {
            // An empty group holds the 64-bit identity, which is no identity in 128 bits.
            let widen = |(group, total)| {
                if self.seen.contains(group) {
                    i128::from(total)
                } else {
                    self.operation.wide_identity()
                }
            };
            std::mem::take(&mut self.narrow).into_iter().enumerate().map(widen).collect()
        });
        let values = column.wides();
        let is_min = self.operation == FoldOperation::Min;
        groups.for_each(column.nulls(), |group, row| {
            totals[group] = if is_min {
                totals[group].min(values[row])
            } else {
                totals[group].max(values[row])
            };
        });
    }
}

impl Accumulator for Fold {
    fn grow(&mut self, groups: usize) {
        match &mut self.wide {
            Some(wide) => grow(wide, groups, self.operation.wide_identity()),
            None => grow(&mut self.narrow, groups, self.operation.identity()),
        }
        self.seen.grow(groups);
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        let column = args[0].flatten();
        if self.wide.is_some() || matches!(column.data(), ColumnData::Wide(_)) {
            self.fold_wide(groups, &column);
        } else {
            self.fold_narrow(groups, &column);
        }
        self.seen.mark(groups, column.nulls());
        Ok(())
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        self.update(groups, states)
    }

    fn link(&mut self, links: &[(u32, u32)]) -> bool {
        match (&mut self.wide, self.operation) {
            (Some(wide), FoldOperation::Min) => link(wide, links, i128::min),
            (Some(wide), _) => link(wide, links, i128::max),
            (None, FoldOperation::Min) => link(&mut self.narrow, links, i64::min),
            (None, FoldOperation::Max) => link(&mut self.narrow, links, i64::max),
            (None, FoldOperation::And) => link(&mut self.narrow, links, |a, b| a & b),
            (None, FoldOperation::Or) => link(&mut self.narrow, links, |a, b| a | b),
            (None, FoldOperation::Xor) => link(&mut self.narrow, links, |a, b| a ^ b),
        }
        self.seen.link(links);
        true
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![self.data_type.clone()]
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        Ok(vec![self.finish(groups)?])
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        // An empty group is NULL. Its identity is replaced by 0, which is a value of every type.
        let nulls = self.seen.nulls(groups.clone());
        if let Some(wide) = &self.wide {
            let values = replace_nulls(wide[groups].to_vec().into(), nulls.as_ref(), 0);
            return Ok(Column::from_wides(values.to_vec()).with_nulls(nulls));
        }
        let values = replace_nulls(self.narrow[groups].to_vec().into(), nulls.as_ref(), 0);
        let data = match self.data_type {
            DataType::Null | DataType::Boolean => {
                ColumnData::Bool(BooleanBuffer::collect_bool(values.len(), |at| values[at] != 0))
            }
            DataType::Float | DataType::Double => ColumnData::Float(
                values.iter().map(|&key| f64::from_bits(flip_negative(key) as u64)).collect(),
            ),
            _ => ColumnData::Int(values),
        };
        Ok(Column::new(data, nulls))
    }

    fn memory_bytes(&self) -> usize {
        capacity_bytes(&self.narrow)
            + self.wide.as_ref().map_or(0, capacity_bytes)
            + self.seen.memory_bytes()
    }
}
