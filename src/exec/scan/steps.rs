//! Runs a scan's tests, each on the rows that the ones before it have left.
//!
//! The test that removes the most rows for its cost goes first. How many it removes is measured as
//! the scan goes; its cost follows from the encodings of the chunks at hand. No test can fail, so
//! the order changes no answer.

use super::filter_runner::{CutoffRunner, FilterRunner};
use super::row_tests::{FilterRole, ScanTest};
use super::tested::TestedColumns;
use crate::base::error::Result;
use crate::expr::Predicate;
use crate::storage::columnar::{FilterVerdict, SelectedRows};

/// A join's filter is judged after this many rows.
const TRIAL_ROWS: f32 = 8192.0;
/// One that removes too few sits out this many segments and is then tried again, since values may
/// be clustered.
const SEGMENTS_OF_REST: u32 = 12;

/// The counts are halved beyond this, so that recent rows weigh more.
const REMEMBERED_ROWS: f32 = 131_072.0;

/// One thread's tests, with what it has learnt about them. It is handed from cursor to cursor.
pub struct AdaptiveTests {
    steps: Vec<AdaptiveTest>,
    /// Those that the current segment needs, best first.
    order: Vec<usize>,
}

struct AdaptiveTest {
    runner: TestRunner,
    role: FilterRole,
    /// The rows tested and the rows passed, lately. They start as a guess that half pass.
    rows_in: f32,
    rows_out: f32,
    /// The segments that an optional filter is still to sit out.
    resting: u32,
    /// In the units of `ChunkFilter::cost`.
    cost: u32,
    /// Whether it has been prepared for the current segment. Until then its chunks are not even
    /// opened.
    prepared: bool,
}

enum TestRunner {
    Filter(FilterRunner),
    Cutoff(CutoffRunner),
    Predicate { columns: Vec<usize>, predicate: Predicate, nodes: u32 },
}

impl AdaptiveTests {
    pub fn new(tests: &[ScanTest]) -> Self {
        let step = |test: &ScanTest| {
            let (runner, role, cost) = match test {
                ScanTest::Filter { column, filter, role } => {
                    (TestRunner::Filter(FilterRunner::new(*column, filter.clone())), *role, 2)
                }
                ScanTest::Cutoff { column, data_type, cutoff } => {
                    let runner = CutoffRunner::new(*column, data_type.clone(), cutoff.clone());
                    (TestRunner::Cutoff(runner), FilterRole::Required, 2)
                }
                ScanTest::Predicate { columns, predicate, nodes } => {
                    let columns = columns.clone();
                    let predicate = predicate.clone();
                    (
                        TestRunner::Predicate { columns, predicate, nodes: *nodes },
                        FilterRole::Required,
                        20,
                    )
                }
            };
            AdaptiveTest {
                runner,
                role,
                rows_in: 2.0,
                rows_out: 1.0,
                resting: 0,
                cost,
                prepared: false,
            }
        };
        Self {
            steps: tests.iter().map(step).filter(|step| step.role != FilterRole::Pruning).collect(),
            order: Vec::new(),
        }
    }

    /// Picks the tests for a new segment: not those that its bounds already settle.
    pub fn begin(&mut self, group: &impl TestedColumns) {
        self.order.clear();
        for (number, step) in self.steps.iter_mut().enumerate() {
            step.prepared = false;
            step.resting = step.resting.saturating_sub(1);
            let settled = matches!(&step.runner, TestRunner::Filter(filter)
                if filter.judge(group) == FilterVerdict::EveryRow);
            if !settled && step.resting == 0 {
                self.order.push(number);
            }
        }
        self.reorder();
    }

    /// Whether a top-N has no more use for any row of the group.
    pub fn is_past_cutoff(&mut self, group: &impl TestedColumns) -> bool {
        self.steps.iter_mut().any(|step| match &mut step.runner {
            TestRunner::Cutoff(cutoff) => cutoff.rules_out(group),
            _ => false,
        })
    }

    /// Whether no test has to be run on the current segment.
    pub fn is_idle(&self) -> bool {
        self.order.is_empty()
    }

    /// The share of rows that is expected to pass every test.
    pub fn pass_rate(&self) -> f32 {
        self.order.iter().map(|&number| self.steps[number].pass_rate()).product()
    }

    /// The rows that pass every test.
    pub fn run(&mut self, group: &mut impl TestedColumns, rows: SelectedRows) -> Result<Vec<u32>> {
        let mut passed: Option<Vec<u32>> = None;
        for &number in &self.order {
            let rows = passed.as_deref().map_or(rows, SelectedRows::of);
            if rows.len() > 0 {
                passed = Some(self.steps[number].run(group, rows)?);
            }
        }
        self.reorder();
        Ok(passed.unwrap_or_else(|| rows.to_vec()))
    }

    fn reorder(&mut self) {
        let steps = &self.steps;
        // The 0.001 keeps the cost finite for a test that removes nothing.
        let cost_per_row_removed =
            |&number: &usize| steps[number].cost as f32 / (1.001 - steps[number].pass_rate());
        self.order.retain(|&number| steps[number].resting == 0);
        self.order.sort_by(|a, b| cost_per_row_removed(a).total_cmp(&cost_per_row_removed(b)));
    }
}

impl AdaptiveTest {
    fn pass_rate(&self) -> f32 {
        self.rows_out / self.rows_in
    }

    fn run(&mut self, group: &mut impl TestedColumns, rows: SelectedRows) -> Result<Vec<u32>> {
        if !self.prepared {
            self.prepared = true;
            self.cost = self.runner.prepare(group)?;
        }
        let passed = self.runner.select(group, rows)?;
        self.rows_in += rows.len() as f32;
        self.rows_out += passed.len() as f32;
        // A cheap filter pays even if it removes few rows.
        let worthwhile_pass_rate = if self.cost < 10 { 0.8 } else { 0.5 };
        if self.role == FilterRole::Optional
            && self.rows_in >= TRIAL_ROWS
            && self.pass_rate() > worthwhile_pass_rate
        {
            // Keep the pass rate but almost none of its weight, so that the next trial starts
            // afresh.
            self.rows_out = 2.0 * self.pass_rate();
            self.rows_in = 2.0;
            self.resting = SEGMENTS_OF_REST;
        } else if self.rows_in > REMEMBERED_ROWS {
            self.rows_in /= 2.0;
            self.rows_out /= 2.0;
        }
        Ok(passed)
    }
}

impl TestRunner {
    /// Gets ready for the group's chunks, and returns the cost of running on them.
    fn prepare(&mut self, group: &mut impl TestedColumns) -> Result<u32> {
        match self {
            Self::Filter(filter) => filter.prepare(group),
            Self::Cutoff(cutoff) => cutoff.prepare(group),
            Self::Predicate { columns, nodes, .. } => {
                columns.iter().try_fold(2 * *nodes, |cost, &column| {
                    Ok(cost + group.encoded(column)?.map_or(3, |chunk| chunk.decoding_cost()))
                })
            }
        }
    }

    fn select(&mut self, group: &mut impl TestedColumns, rows: SelectedRows) -> Result<Vec<u32>> {
        match self {
            Self::Filter(filter) => filter.select(group, rows),
            Self::Cutoff(cutoff) => cutoff.select(group, rows),
            Self::Predicate { columns, predicate, .. } => {
                let batch = group.batch(columns, rows)?;
                for (&column, values) in columns.iter().zip(&batch.columns) {
                    group.note_tested(column, rows, values);
                }
                Ok(rows.pick(predicate.select(&batch)?))
            }
        }
    }
}
