//! What one run of a plan measured, for EXPLAIN ANALYZE.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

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
    /// Set at the root of a plan.
    pub parallelism: Option<Parallelism>,
    pub inputs: Vec<OperatorProfile>,
}

impl OperatorProfile {
    /// The time of this operator and of all below it.
    pub fn total_nanoseconds(&self) -> u64 {
        self.nanoseconds + self.inputs.iter().map(Self::total_nanoseconds).sum::<u64>()
    }
}

/// How the work of a run divides into tasks. Its stages run one after another.
#[derive(Clone, Debug)]
pub struct Parallelism {
    /// The time outside any stage.
    pub serial_nanoseconds: u64,
    pub stages: Vec<StageProfile>,
}

/// Tasks that may run at once.
#[derive(Clone, Debug)]
pub struct StageProfile {
    /// In the order in which they are taken.
    pub task_nanoseconds: Vec<u64>,
}

impl StageProfile {
    /// When the last task would end, if each core took the next as soon as it was free.
    pub fn nanoseconds_on(&self, cores: usize) -> u64 {
        let mut free_at =
            BinaryHeap::from(vec![Reverse(0); cores.min(self.task_nanoseconds.len())]);
        for task in &self.task_nanoseconds {
            if let Some(mut first) = free_at.peek_mut() {
                first.0 += task;
            }
        }
        free_at.into_iter().map(|Reverse(end)| end).max().unwrap_or(0)
    }
}

impl Parallelism {
    /// How many times as fast as one core this many would be, if they took nothing from each other.
    pub fn projected_speedup(&self, cores: usize) -> f64 {
        let time_on = |cores| {
            let in_stages: u64 = self.stages.iter().map(|stage| stage.nanoseconds_on(cores)).sum();
            (self.serial_nanoseconds + in_stages).max(1) as f64
        };
        time_on(1) / time_on(cores)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serial_time_and_the_last_task_limit_the_speedup() {
        let stage = StageProfile { task_nanoseconds: vec![10, 10, 10, 30] };
        assert_eq!([1, 2, 3, 16].map(|cores| stage.nanoseconds_on(cores)), [60, 40, 40, 30]);
        let run = Parallelism { serial_nanoseconds: 30, stages: vec![stage] };
        assert_eq!(run.projected_speedup(16), 1.5);
    }
}
