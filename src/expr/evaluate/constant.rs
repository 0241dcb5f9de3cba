//! Computes expressions that read no column, while a statement is bound or optimized.

use super::Evaluator;
use crate::base::error::Result;
use crate::expr::{Expr, Losses};
use crate::types::{Batch, Scalar};

/// A folded value may be this much larger than twice its arguments.
const MAX_FOLDING_GROWTH_BYTES: usize = 16 << 10;

impl Expr {
    /// The value of an expression that reads no column.
    pub fn evaluate_constant(&self) -> Result<Scalar> {
        self.evaluate_counting(&Losses::default())
    }

    /// Like `evaluate_constant`, but adds any value that it loses to a statement's count.
    pub fn evaluate_counting(&self, losses: &Losses) -> Result<Scalar> {
        if let Some(value) = self.as_literal() {
            return Ok(value.clone());
        }
        let mut evaluator = Evaluator::new(std::slice::from_ref(self), &[])?.counting(losses);
        let one_row = Batch::new(Vec::new(), 1);
        Ok(evaluator.evaluate(&one_row)?[0].scalar(0))
    }

    /// Constant folding: the value as a literal, if all the arguments are literals.
    ///
    /// An expression that fails or loses a value stays as it is, since no row may reach it. So does
    /// one whose value is far larger than its arguments, since nothing limits the memory that a
    /// plan holds.
    pub fn folded(self) -> Self {
        let is_constant =
            self.as_column().is_none() && self.args.iter().all(|arg| arg.as_literal().is_some());
        if !is_constant || self.is_volatile() {
            return self;
        }
        let losses = Losses::default();
        let Ok(value) = self.evaluate_counting(&losses) else { return self };
        let argument_bytes: usize =
            self.args.iter().filter_map(Expr::as_literal).map(Scalar::bytes).sum();
        let is_too_large = value.bytes() > MAX_FOLDING_GROWTH_BYTES + 2 * argument_bytes;
        if is_too_large || !losses.tally().is_empty() {
            return self;
        }
        Self::literal(value, self.data_type)
    }
}
