//! Picks the steps that speed the workload up most for their space.
//!
//! It is a greedy search for a knapsack: take the step with the most gain per byte, given those taken
//! so far, until none fits or gains enough. A step's gain seldom rises as others are taken, so only the
//! best by its last known gain is costed again.

use std::collections::BTreeMap;

use super::step::Step;
use super::workload::Workload;
use crate::base::error::Result;
use crate::plan::Scan;
use crate::statement::StatementContext;

/// What any query costs besides its rows, in the optimizer's units of work.
const FIXED_WORK: f64 = 100_000.0;

/// A step is not worth its upkeep unless it makes some query this many times as fast.
const MIN_SPEEDUP: f64 = 1.5;

/// Each step is charged this share of the budget besides its bytes, which favours few that do much.
const STEP_CHARGE: f64 = 0.01;

pub struct Choice<'s> {
    pub steps: Vec<ChosenStep<'s>>,
    /// The work of each query as the tables are, and after all the steps.
    pub before: Vec<f64>,
    pub after: Vec<f64>,
}

pub struct ChosenStep<'s> {
    pub step: &'s Step,
    /// For each query that it helps, how many times as long that takes if only this step is left out.
    pub speedups: BTreeMap<usize, f64>,
}

pub fn choose<'s>(
    context: &StatementContext,
    workload: &Workload,
    candidates: &'s [Step],
    budget: f64,
) -> Result<Choice<'s>> {
    let mut search = Search { context, workload, taken: Vec::new(), work: Vec::new() };
    for query in 0..workload.queries.len() {
        search.work.push(search.work_with(query, &[])?);
    }
    let before = search.work.clone();
    // Dropping a step that later ones have made needless frees space for another round.
    search.take_steps(candidates, budget)?;
    if search.drop_needless_steps()? {
        search.take_steps(candidates, budget)?;
        search.drop_needless_steps()?;
    }
    let mut steps = Vec::new();
    for (place, &step) in search.taken.iter().enumerate() {
        let without = search.work_without(place)?;
        let speedups = without.into_iter().map(|(query, work)| (query, work / search.work[query]));
        steps.push(ChosenStep { step, speedups: speedups.filter(|(_, it)| *it > 1.1).collect() });
    }
    Ok(Choice { steps, before, after: search.work })
}

struct Search<'a, 's> {
    context: &'a StatementContext<'a>,
    workload: &'a Workload,
    taken: Vec<&'s Step>,
    /// That of each query, with the steps that are taken.
    work: Vec<f64>,
}

/// The work of some queries, by their places in the workload.
type Works = BTreeMap<usize, f64>;

impl<'s> Search<'_, 's> {
    fn take_steps(&mut self, candidates: &'s [Step], budget: f64) -> Result<()> {
        let mean_work = self.work.iter().sum::<f64>() / self.work.len() as f64;
        // Each step, with its last known gain per byte.
        let mut waiting: Vec<_> =
            candidates.iter().rev().map(|step| (f64::INFINITY, step)).collect();
        while let Some((_, step)) = waiting.pop() {
            let spent: f64 = self.taken.iter().map(|step| step.bytes).sum();
            if spent + step.bytes > budget || self.taken.iter().any(|taken| taken.excludes(step)) {
                continue;
            }
            let works = self.works(step, &[&self.taken[..], &[step]].concat())?;
            if works.iter().all(|(&query, work)| self.work[query] < MIN_SPEEDUP * work) {
                continue;
            }
            // Ratios count every query alike, and differences count the long ones more.
            let gain = |(&query, work): (&usize, &f64)| {
                (self.work[query] / work).ln() + (self.work[query] - work) / mean_work
            };
            let worth =
                works.iter().map(gain).sum::<f64>() / (step.bytes + STEP_CHARGE * budget + 1.0);
            if waiting.last().is_none_or(|(next, _)| worth >= *next) {
                self.taken.push(step);
                self.adopt(works);
            } else {
                let place = waiting.partition_point(|(other, _)| *other < worth);
                waiting.insert(place, (worth, step));
            }
        }
        Ok(())
    }

    /// Says whether there were any.
    fn drop_needless_steps(&mut self) -> Result<bool> {
        let count = self.taken.len();
        let mut place = 0;
        while place < self.taken.len() {
            let works = self.work_without(place)?;
            if works.iter().all(|(&query, work)| *work < MIN_SPEEDUP * self.work[query]) {
                self.taken.remove(place);
                self.adopt(works);
            } else {
                place += 1;
            }
        }
        Ok(self.taken.len() < count)
    }

    fn adopt(&mut self, works: Works) {
        for (query, work) in works {
            self.work[query] = work;
        }
    }

    /// The work of the queries that a step which is taken may help, if it were not.
    fn work_without(&self, place: usize) -> Result<Works> {
        let mut others = self.taken.clone();
        let step = others.remove(place);
        self.works(step, &others)
    }

    /// The work of the queries that `step` may help, if `steps` were taken.
    fn works(&self, step: &Step, steps: &[&Step]) -> Result<Works> {
        step.queries.iter().map(|&query| Ok((query, self.work_with(query, steps)?))).collect()
    }

    fn work_with(&self, place: usize, steps: &[&Step]) -> Result<f64> {
        self.context.request.cancel.check()?;
        let query = &self.workload.queries[place];
        let steps = || steps.iter().filter(|step| step.queries.contains(&place));
        let new_views = || steps().filter_map(|step| step.view());
        let views: Vec<_> =
            query.views.iter().chain(new_views().map(|it| &it.offered)).cloned().collect();
        let assumed: Vec<_> = new_views().map(|view| view.assumed.clone()).collect();
        let relay = |scan: &mut Scan| {
            if let Some(table) =
                steps().flat_map(|it| it.tables()).find(|it| it.id == scan.table.id)
            {
                scan.table = table.clone();
            }
        };
        let snapshot = &self.workload.snapshot;
        Ok(FIXED_WORK + query.staged.work(snapshot, &query.settings, &views, &assumed, &relay)?)
    }
}
