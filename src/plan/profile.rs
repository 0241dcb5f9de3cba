//! What one run of a plan measured, for EXPLAIN ANALYZE.

/// What an operator did when it ran. A plan's profiles form a tree of the same shape as the plan.
#[derive(Clone, Debug)]
pub struct OperatorProfile {
    pub rows: u64,
    /// Summed over threads, and without the time of the operator's inputs.
    pub nanoseconds: u64,
    pub peak_memory_bytes: u64,
    pub spilled_bytes: u64,
    /// Decisions that the operator made while it ran.
    pub notes: Vec<String>,
    pub inputs: Vec<OperatorProfile>,
}

impl OperatorProfile {
    /// The time of this operator and of all below it.
    pub fn total_nanoseconds(&self) -> u64 {
        self.nanoseconds + self.inputs.iter().map(Self::total_nanoseconds).sum::<u64>()
    }
}
