//! Bound calls of aggregate and window functions, as plans hold them.

use super::{AggregateFunction, WindowFunction};
use crate::base::dialect::OnLoss;
use crate::expr::Expr;
use crate::types::{DataType, Scalar};

/// A bound aggregate. `count(*)` is `count` with no arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AggregateCall {
    pub function: AggregateFunction,
    pub args: Vec<Expr>,
    /// The optimizer rewrites DISTINCT into a grouping of its own, so accumulators never see it.
    pub distinct: bool,
    /// `FILTER (WHERE ...)`. The operator applies it.
    pub filter: Option<Expr>,
    pub data_type: DataType,
    /// What becomes of a result that does not fit its type.
    pub on_loss: OnLoss,
}

impl AggregateCall {
    /// An argument that binding has made a literal, or NULL if there is no such argument.
    pub(super) fn parameter(&self, index: usize) -> &Scalar {
        self.args.get(index).and_then(Expr::as_literal).unwrap_or(&Scalar::Null)
    }
}

/// A bound window function: a ranking or offset function (`row_number`, `lag`, `first_value`), or
/// an aggregate.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WindowCall {
    pub function: WindowFunction,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub filter: Option<Expr>,
    pub data_type: DataType,
    /// What becomes of a result that does not fit its type.
    pub on_loss: OnLoss,
}

impl WindowCall {
    /// The aggregate that this computes over each frame, unless it is a ranking or offset function.
    pub fn as_aggregate(&self) -> Option<AggregateCall> {
        let function = self.function.as_aggregate()?;
        let Self { args, distinct, filter, data_type, on_loss, .. } = self.clone();
        Some(AggregateCall { function, args, distinct, filter, data_type, on_loss })
    }
}
