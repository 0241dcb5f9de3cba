//! Estimates of what a plan outputs.

use std::collections::HashMap;

use crate::catalog::Snapshot;
use crate::error::Result;
use crate::expr::{ColumnId, Field};
use crate::plan::{Operator, SharedId};
use crate::types::Scalar;

#[derive(Clone, Debug, Default)]
pub struct Estimate {
    pub rows: f64,
}

impl Estimate {
    /// The size of these columns in memory.
    pub fn bytes(&self, fields: &[Field]) -> f64 {
        todo!()
    }
    pub fn distinct(&self, column: ColumnId) -> f64 {
        todo!()
    }
    /// Whether the column may hold NULL. `false` is certain.
    pub fn is_nullable(&self, column: ColumnId) -> bool {
        todo!()
    }
    /// No value is outside these bounds. They are certain.
    pub fn bounds(&self, column: ColumnId) -> Option<(Scalar, Scalar)> {
        todo!()
    }
    /// The commonest values, each with its share of the rows, commonest first.
    pub fn heavy_hitters(&self, column: ColumnId) -> Vec<(Scalar, f64)> {
        todo!()
    }
}

pub struct Estimator<'a> {
    snapshot: &'a Snapshot,
}

impl<'a> Estimator<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        todo!()
    }
    /// One operator's output, from its inputs'.
    pub fn estimate(&mut self, operator: &Operator, inputs: &[&Estimate]) -> Result<Estimate> {
        todo!()
    }
    /// Records a shared subplan's estimate, before its readers are estimated.
    pub fn define_shared(&mut self, id: SharedId, estimate: Estimate) {
        todo!()
    }
}
