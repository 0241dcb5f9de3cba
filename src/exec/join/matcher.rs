//! What a join means: from candidates to output, for every join type and every strategy.
//!
//! A strategy supplies, for each probe row that has any, the first build row with its key. The matcher
//! follows the chains from there, tests the residual condition, and records who has matched.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};

use super::build_table::BuildTable;
use super::spec::{JoinSpec, Origin, Pairs, Picker};
use crate::base::error::Result;
use crate::expr::Predicate;
use crate::plan::PreservedRows;
use crate::types::{BATCH_ROWS, Batch, equal_rows, set_positions};

/// Matches one probe batch at a time.
pub struct Matcher {
    spec: Arc<JoinSpec>,
    residual: Option<Predicate>,
    current: Option<Current>,
}

struct Current {
    batch: Batch,
    build: Arc<BuildTable>,
    /// Each probe row's next candidate. Those before `done` have no more.
    candidates: Pairs,
    done: usize,
    /// By probe row; empty unless the join preserves probe rows.
    matched: BooleanBufferBuilder,
}

impl Matcher {
    pub fn new(spec: &Arc<JoinSpec>) -> Self {
        let residual = spec.residual.as_ref().map(|(predicate, _)| predicate.clone());
        Self { spec: spec.clone(), residual, current: None }
    }

    pub fn begin(&mut self, batch: Batch, build: &Arc<BuildTable>, candidates: Pairs) {
        let mut matched = BooleanBufferBuilder::new(0);
        matched.append_n(
            if self.spec.probe.preserved == PreservedRows::None { 0 } else { batch.rows },
            false,
        );
        self.current = Some(Current { batch, build: build.clone(), candidates, done: 0, matched });
    }

    /// The next output for the batch begun, which may be empty: its pairs, and last the probe rows that are preserved.
    pub fn next(&mut self) -> Result<Option<Batch>> {
        let pads = self.spec.outputs_pairs && self.spec.probe.preserved == PreservedRows::Unmatched;
        if pads
            && let Some(mut current) =
                self.current.take_if(|at| at.build.rows > 0 && at.build.chains.is_none())
        {
            let pairs = std::mem::take(&mut current.candidates);
            let pairs = self.confirm(&mut current, pairs)?;
            return Ok(Some(self.padded_in_place(current, &pairs)));
        }
        if let Some(pairs) = self.next_pairs()? {
            return Ok(Some(pairs));
        }
        let preserved = self.end().filter(|_| self.spec.probe.preserved != PreservedRows::None);
        Ok(preserved.map(|(batch, matched)| self.spec.preserved_probe_rows(&batch, matched)))
    }

    /// The next pairs to output, perhaps none. After `None`, every match of the batch is on record.
    pub fn next_pairs(&mut self) -> Result<Option<Batch>> {
        let Some(mut current) = self.current.take() else { return Ok(None) };
        let mut output = None;
        while output.is_none() && current.done < current.candidates.len() {
            self.spec.context.check_cancel()?;
            if self.spec.outputs_pairs {
                let pairs = current.follow_chains();
                let pairs = self.confirm(&mut current, pairs)?;
                output = Some(paired(&self.spec.output, &current.batch, &current.build, &pairs));
            } else if self.spec.probe.preserved != PreservedRows::None {
                self.seek_one_match_each(&mut current)?;
            } else {
                self.mark_build_rows(&mut current)?;
            }
        }
        self.current = Some(current);
        Ok(output)
    }

    /// The batch begun, and which of its rows matched if the join preserves probe rows.
    pub fn end(&mut self) -> Option<(Batch, BooleanBuffer)> {
        self.current.take().map(|mut current| (current.batch, current.matched.finish()))
    }

    fn every_candidate_matches(&self, build: &BuildTable) -> bool {
        self.residual.is_none() && !build.chains_are_mixed
    }

    /// Keeps the pairs that truly match, and records them.
    fn confirm(&mut self, current: &mut Current, mut pairs: Pairs) -> Result<Pairs> {
        let (spec, Current { batch, build, .. }) = (&self.spec, &*current);
        if build.chains_are_mixed {
            keep_equal_keys(spec, batch, build, &mut pairs);
        }
        if let (Some(predicate), Some((_, reads)), 1..) =
            (&mut self.residual, &spec.residual, pairs.len())
        {
            pairs.select(&predicate.select(&paired(reads, batch, build, &pairs))?);
        }
        if spec.build.preserved != PreservedRows::None {
            pairs.build.iter().for_each(|&row| build.set_matched(row));
        }
        if spec.probe.preserved != PreservedRows::None {
            pairs.probe.iter().for_each(|&row| current.matched.set_bit(row as usize, true));
        }
        Ok(pairs)
    }

    /// Tries a few candidates of every row that has no match yet, so that a row's first match ends its search.
    fn seek_one_match_each(&mut self, current: &mut Current) -> Result<()> {
        let candidates = std::mem::take(&mut current.candidates);
        if self.every_candidate_matches(&current.build) || current.build.chains.is_none() {
            return self.confirm(current, candidates).map(drop);
        }
        let (share, mut pairs) = (BATCH_ROWS.div_ceil(candidates.len()), Pairs::default());
        let mut rest = Vec::with_capacity(candidates.len());
        for (&row, &first) in candidates.probe.iter().zip(&candidates.build) {
            let mut chain =
                std::iter::successors(Some(first), |&build_row| current.build.next(build_row));
            pairs.build.extend(chain.by_ref().take(share));
            pairs.probe.resize(pairs.build.len(), row);
            rest.extend(chain.next().map(|next| (row, next)));
        }
        self.confirm(current, pairs)?;
        let unmatched = rest.into_iter().filter(|&(row, _)| !current.matched.get_bit(row as usize));
        (current.candidates.probe, current.candidates.build) = unmatched.unzip();
        Ok(())
    }

    /// Records matches for build rows, passing over those that have one already.
    fn mark_build_rows(&mut self, current: &mut Current) -> Result<()> {
        let build = current.build.clone();
        if self.every_candidate_matches(&build) {
            // A chain is marked whole, so if its first row is marked, so is the rest, or it soon will be.
            for first in std::mem::take(&mut current.candidates)
                .build
                .into_iter()
                .filter(|&row| !build.is_matched(row))
            {
                std::iter::successors(Some(first), |&row| build.next(row))
                    .for_each(|row| build.set_matched(row));
            }
            return Ok(());
        }
        let mut pairs = current.follow_chains();
        pairs.select(&set_positions(&BooleanBuffer::collect_bool(pairs.len(), |at| {
            !build.is_matched(pairs.build[at])
        })));
        self.confirm(current, pairs).map(drop)
    }

    /// An outer join's output when no probe row has two matches: the probe columns pass through untouched.
    fn padded_in_place(&self, mut current: Current, pairs: &Pairs) -> Batch {
        let mut build_rows = vec![0; current.batch.rows];
        pairs
            .probe
            .iter()
            .zip(&pairs.build)
            .for_each(|(&row, &build_row)| build_rows[row as usize] = build_row);
        let (picker, matched) =
            (Picker::new(&build_rows), NullBuffer::new(current.matched.finish()));
        let column = |origin: &Origin| match *origin {
            Origin::Probe(position) => current.batch.columns[position].clone(),
            Origin::Build(position) => {
                current.build.pick(position, &picker).with_more_nulls(Some(&matched))
            }
            Origin::Mark => unreachable!("a mark join outputs no pairs"),
        };
        Batch::new(self.spec.output.iter().map(column).collect(), current.batch.rows)
    }
}

impl Current {
    /// The next batch of candidate pairs.
    fn follow_chains(&mut self) -> Pairs {
        let Some(chains) = &self.build.chains else { return std::mem::take(&mut self.candidates) };
        let mut pairs = Pairs { probe: vec![0; BATCH_ROWS], build: vec![0; BATCH_ROWS] };
        let (Pairs { probe, build }, mut done, mut count) = (&mut self.candidates, self.done, 0);
        while count < BATCH_ROWS && done < probe.len() {
            (pairs.probe[count], pairs.build[count]) = (probe[done], build[done]);
            count += 1;
            match chains[build[done] as usize].checked_sub(1) {
                Some(next) => build[done] = next,
                None => done += 1,
            }
        }
        self.done = done;
        pairs.probe.truncate(count);
        pairs.build.truncate(count);
        pairs
    }
}

/// Drops the pairs whose keys only hash alike.
pub fn keep_equal_keys(spec: &JoinSpec, batch: &Batch, build: &BuildTable, pairs: &mut Pairs) {
    let picker = Picker::new(&pairs.probe);
    let probe: Vec<_> =
        spec.probe.keys.iter().map(|&key| picker.pick(&batch.columns[key])).collect();
    let build: Vec<_> =
        spec.build.keys.iter().map(|&key| build.columns[key].gather(&pairs.build)).collect();
    let equal = equal_rows(&probe, &build, pairs.len());
    if equal.has_false() {
        pairs.select(&set_positions(&equal));
    }
}

/// The given columns of some pairs.
fn paired(origins: &[Origin], probe: &Batch, build: &BuildTable, pairs: &Pairs) -> Batch {
    let (probe_rows, build_rows) = (Picker::new(&pairs.probe), Picker::new(&pairs.build));
    let column = |origin: &Origin| match *origin {
        Origin::Probe(position) => probe_rows.pick(&probe.columns[position]),
        Origin::Build(position) => build.pick(position, &build_rows),
        Origin::Mark => unreachable!("a mark join outputs no pairs"),
    };
    Batch::new(origins.iter().map(column).collect(), pairs.len())
}
