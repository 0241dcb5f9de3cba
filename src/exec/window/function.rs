//! What every window function implements, and how one reserves memory.

use super::stretch::Stretch;
use crate::base::error::{Result, error};
use crate::base::memory::Reservation;
use crate::exec::OperatorContext;
use crate::types::Column;

/// One function over one stretch.
pub trait WindowEvaluator: Send {
    /// The results for a block. It is called for every block, in order.
    fn evaluate(&mut self, stretch: &Stretch, block: usize) -> Result<Column>;
}

/// Reserves memory for the few things that cannot spill: the collections of a block's frames, or a
/// few words for each row of a partition under a moving DISTINCT or percentile. One thread's share
/// is granted however full the budget is.
pub fn reserve(
    reservation: &mut Reservation,
    bytes: usize,
    function: &str,
    context: &OperatorContext,
) -> Result<()> {
    if bytes <= context.memory_per_piece() {
        reservation.resize(bytes);
    } else if !reservation.try_resize(bytes) {
        let error = error!(
            OutOfMemory,
            "{function} over these frames needs more memory than memory_limit allows"
        );
        return Err(error.with_hint("divide the rows with PARTITION BY, or raise memory_limit"));
    }
    Ok(())
}
