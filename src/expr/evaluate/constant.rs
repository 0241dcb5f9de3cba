//! Computes expressions that read no column, while a statement is bound or optimized.

use super::Evaluator;
use crate::base::error::Result;
use crate::expr::{Expr, Losses};
use crate::types::{Batch, Scalar};

const MAX_FOLDING_GROWTH_BYTES: usize = 16 << 10;

impl Expr {
    /// The value of an expression that reads no column.
    pub fn evaluate_constant(&self) -> Result<Scalar> {
        self.evaluate_counting(&Losses::default())
    }

    /// Likewise, adding any value that it loses to a statement's count.
    pub fn evaluate_counting(&self, losses: &Losses) -> Result<Scalar> {
        if let Some(value) = self.as_literal() {
            return Ok(value.clone());
        }
        let mut evaluator = Evaluator::new(std::slice::from_ref(self), &[])?.counting(losses);
        Ok(evaluator.evaluate(&Batch::new(Vec::new(), 1))?[0].scalar(0))
    }

    /// Its value as a literal, if all its arguments are literals. An error or a loss is left for
    /// the rows that reach it, and so is a value far larger than the arguments, since nothing
    /// limits the memory that a plan holds.
    pub fn folded(self) -> Self {
        let is_constant =
            self.as_column().is_none() && self.args.iter().all(|arg| arg.as_literal().is_some());
        let most_bytes = || {
            MAX_FOLDING_GROWTH_BYTES
                + 2 * self
                    .args
                    .iter()
                    .filter_map(Expr::as_literal)
                    .map(Scalar::bytes)
                    .sum::<usize>()
        };
        if !is_constant || self.is_volatile() {
            return self;
        }
        let losses = Losses::default();
        match self.evaluate_counting(&losses) {
            Ok(value) if value.bytes() <= most_bytes() && losses.tally().is_empty() => {
                Self::literal(value, self.data_type)
            }
            _ => self,
        }
    }
}
