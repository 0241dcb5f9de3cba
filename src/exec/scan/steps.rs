//! Runs a scan's tests, each on the rows that the ones before it have left.
//!
//! The test that removes the most rows for its cost goes first. How many it removes is measured as the scan goes;
//! its cost follows from the encodings of the chunks at hand. No test can fail, so the order changes no answer.

use std::sync::Arc;

use super::group::Group;
use super::scanner::{Role, Test};
use crate::base::error::Result;
use crate::expr::Predicate;
use crate::storage::columnar::{ChunkFilter, Filter, Rows, Verdict};

/// A join's filter is judged after this many rows.
const TRIAL_ROWS: f32 = 8192.0;
/// One that removes too few sits out this many segments and is then tried again, since values may be clustered.
const SEGMENTS_OF_REST: u32 = 12;

/// The counts are halved beyond this, so that recent rows weigh more.
const REMEMBERED_ROWS: f32 = 131_072.0;

/// One thread's tests, with what it has learnt about them. It is handed from cursor to cursor.
pub struct Steps {
    steps: Vec<Step>,
    /// Those that the current segment needs, best first.
    order: Vec<usize>,
}

struct Step {
    runner: Runner,
    role: Role,
    rows_in: f32,
    rows_out: f32,
    resting: u32,
    /// In the units of [`ChunkFilter::cost`].
    cost: u32,
    /// Whether it has been prepared for the current segment. Until then its chunks are not even opened.
    prepared: bool,
}

enum Runner {
    Filter { column: usize, filter: Arc<Filter>, encoded: ChunkFilter },
    Predicate { columns: Vec<usize>, predicate: Predicate, nodes: u32 },
}

impl Steps {
    pub fn new(tests: &[Test]) -> Self {
        let step = |test: &Test| {
            let (runner, role, cost) = match test {
                Test::Filter { column, filter, role } => {
                    let encoded = ChunkFilter::new(filter.clone());
                    (Runner::Filter { column: *column, filter: filter.clone(), encoded }, *role, 2)
                }
                Test::Predicate { columns, predicate, nodes } => {
                    let (columns, predicate) = (columns.clone(), predicate.clone());
                    (Runner::Predicate { columns, predicate, nodes: *nodes }, Role::Required, 20)
                }
            };
            Step { runner, role, rows_in: 2.0, rows_out: 1.0, resting: 0, cost, prepared: false }
        };
        Self {
            steps: tests.iter().map(step).filter(|step| step.role != Role::Pruning).collect(),
            order: Vec::new(),
        }
    }

    /// Picks the tests for a new segment: not those that its bounds already settle.
    pub fn begin(&mut self, group: &Group) {
        self.order.clear();
        for (number, step) in self.steps.iter_mut().enumerate() {
            (step.prepared, step.resting) = (false, step.resting.saturating_sub(1));
            let settled = matches!(&step.runner, Runner::Filter { column, filter, .. }
                if group.judge(*column, filter) == Verdict::EveryRow);
            if !settled && step.resting == 0 {
                self.order.push(number);
            }
        }
        self.reorder();
    }

    pub fn is_idle(&self) -> bool {
        self.order.is_empty()
    }

    /// The share of rows that is expected to pass every test.
    pub fn pass_rate(&self) -> f32 {
        self.order.iter().map(|&number| self.steps[number].pass_rate()).product()
    }

    /// The rows that pass every test.
    pub fn run(&mut self, group: &mut Group, rows: Rows) -> Result<Vec<u32>> {
        let mut passed: Option<Vec<u32>> = None;
        for &number in &self.order {
            let rows = passed.as_deref().map_or(rows, Rows::of);
            if rows.len() > 0 {
                passed = Some(self.steps[number].run(group, rows)?);
            }
        }
        self.reorder();
        Ok(passed.unwrap_or_else(|| rows.to_vec()))
    }

    fn reorder(&mut self) {
        let steps = &self.steps;
        let cost_per_row_removed =
            |&number: &usize| steps[number].cost as f32 / (1.001 - steps[number].pass_rate());
        self.order.retain(|&number| steps[number].resting == 0);
        self.order.sort_by(|a, b| cost_per_row_removed(a).total_cmp(&cost_per_row_removed(b)));
    }
}

impl Step {
    fn pass_rate(&self) -> f32 {
        self.rows_out / self.rows_in
    }

    fn run(&mut self, group: &mut Group, rows: Rows) -> Result<Vec<u32>> {
        if !std::mem::replace(&mut self.prepared, true) {
            self.cost = self.runner.prepare(group)?;
        }
        let passed = self.runner.select(group, rows)?;
        (self.rows_in, self.rows_out) =
            (self.rows_in + rows.len() as f32, self.rows_out + passed.len() as f32);
        let worthwhile_pass_rate = if self.cost < 10 { 0.8 } else { 0.5 };
        if self.role == Role::Optional
            && self.rows_in >= TRIAL_ROWS
            && self.pass_rate() > worthwhile_pass_rate
        {
            (self.rows_in, self.rows_out, self.resting) =
                (2.0, 2.0 * self.pass_rate(), SEGMENTS_OF_REST);
        } else if self.rows_in > REMEMBERED_ROWS {
            (self.rows_in, self.rows_out) = (self.rows_in / 2.0, self.rows_out / 2.0);
        }
        Ok(passed)
    }
}

impl Runner {
    /// Gets ready for the group's chunks, and returns the cost of running on them.
    fn prepare(&mut self, group: &mut Group) -> Result<u32> {
        match self {
            Self::Filter { column, encoded, .. } => {
                Ok(group.encoded(*column)?.map_or(40, |chunk| {
                    encoded.prepare(chunk);
                    encoded.cost(chunk)
                }))
            }
            Self::Predicate { columns, nodes, .. } => {
                columns.iter().try_fold(2 * *nodes, |cost, &column| {
                    Ok(cost + group.encoded(column)?.map_or(3, |chunk| chunk.decoding_cost()))
                })
            }
        }
    }

    fn select(&mut self, group: &mut Group, rows: Rows) -> Result<Vec<u32>> {
        match self {
            Self::Filter { column, filter, encoded } => match group.encoded(*column)? {
                Some(chunk) => {
                    encoded.select(chunk, rows).map_err(|error| group.blame(*column, error))
                }
                None => Ok(filter.select(&group.column(*column, rows)?, rows)),
            },
            Self::Predicate { columns, predicate, .. } => {
                Ok(rows.pick(predicate.select(&group.batch(columns, rows)?)?))
            }
        }
    }
}
