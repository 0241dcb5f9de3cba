//! Turns candidates into output, for every join type and every strategy.
//!
//! A strategy supplies the *candidates*: for each probe row that has any, the first build row with
//! its key. The matcher follows the chains from there, tests the residual condition, and records
//! which rows have matched. For a left outer join with the residual `p.x < b.x`:
//!
//! ```text
//! probe   p0 (a, x=5)   p1 (z, x=1)   p2 (b, x=9)
//! build   b0 (a, x=7)   b1 (b, x=2)   b2 (a, x=3)      chains: b0 -> b2
//!
//! candidates           p0-b0           p2-b1
//! chains followed      p0-b0   p0-b2   p2-b1
//! confirmed            p0-b0
//! output               p0-b0, and then the preserved rows p1-NULL and p2-NULL
//! ```
//!
//! One probe batch may have any number of pairs, so they are made about a batch at a time.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};

use super::build_table::BuildTable;
use super::pairs::{RowPairs, RowPicker};
use super::spec::{JoinColumn, JoinSpec};
use crate::base::error::Result;
use crate::expr::Predicate;
use crate::plan::PreservedRows;
use crate::types::{BATCH_ROWS, Batch, equal_rows, set_positions};

/// Matches one probe batch at a time: call [`begin`](Self::begin), then [`next`](Self::next) until
/// it returns `None`.
pub struct Matcher {
    spec: Arc<JoinSpec>,
    /// This thread's own copy of the residual condition.
    residual: Option<Predicate>,
    current: Option<ProbeState>,
}

/// A probe batch, and how far its matching has come.
struct ProbeState {
    batch: Batch,
    build: Arc<BuildTable>,
    /// The next build row to try for each probe row.
    candidates: RowPairs,
    /// The number of leading candidates whose chains have been followed to the end.
    exhausted: usize,
    /// For each probe row, whether it has matched. Empty unless the join preserves probe rows.
    matched: BooleanBufferBuilder,
}

impl Matcher {
    pub fn new(spec: &Arc<JoinSpec>) -> Self {
        let residual = spec.residual.as_ref().map(|residual| residual.predicate.clone());
        Self { spec: spec.clone(), residual, current: None }
    }

    pub fn begin(&mut self, batch: Batch, build: &Arc<BuildTable>, candidates: RowPairs) {
        let flags = if self.spec.probe.is_preserved() { batch.rows } else { 0 };
        let mut matched = BooleanBufferBuilder::new(0);
        matched.append_n(flags, false);
        let build = build.clone();
        self.current = Some(ProbeState { batch, build, candidates, exhausted: 0, matched });
    }

    /// The next output for the current batch, which may be empty: first its pairs, and last the
    /// probe rows that are preserved.
    pub fn next(&mut self) -> Result<Option<Batch>> {
        // An outer join on unique build keys outputs each probe row exactly once, so the whole
        // batch is done in one step.
        let is_outer =
            self.spec.outputs_pairs && self.spec.probe.preserved == PreservedRows::Unmatched;
        let has_unique_keys = |build: &BuildTable| build.rows > 0 && build.chains.is_none();
        if is_outer
            && let Some(mut state) = self.current.take_if(|state| has_unique_keys(&state.build))
        {
            let candidates = std::mem::take(&mut state.candidates);
            let pairs = self.confirm(&mut state, candidates)?;
            return Ok(Some(self.outer_join_in_place(state, &pairs)));
        }

        if let Some(pairs) = self.next_pairs()? {
            return Ok(Some(pairs));
        }
        match self.end() {
            Some((batch, matched)) if self.spec.probe.is_preserved() => {
                Ok(Some(self.spec.preserved_probe_rows(&batch, matched)))
            }
            _ => Ok(None),
        }
    }

    /// The next pairs to output, which may be an empty batch. Once this has returned `None`, every
    /// match of the current batch is recorded.
    pub fn next_pairs(&mut self) -> Result<Option<Batch>> {
        let Some(mut state) = self.current.take() else { return Ok(None) };
        let mut output = None;
        while output.is_none() && state.exhausted < state.candidates.len() {
            self.spec.context.check_cancel()?;
            if self.spec.outputs_pairs {
                let candidates = state.follow_chains();
                let pairs = self.confirm(&mut state, candidates)?;
                output = Some(gather_pairs(&self.spec.output, &state.batch, &state.build, &pairs));
            } else if self.spec.probe.is_preserved() {
                self.mark_probe_rows(&mut state)?;
            } else {
                self.mark_build_rows(&mut state)?;
            }
        }
        self.current = Some(state);
        Ok(output)
    }

    /// Hands back the current batch, and which of its rows matched if the join preserves them.
    pub fn end(&mut self) -> Option<(Batch, BooleanBuffer)> {
        self.current.take().map(|mut state| (state.batch, state.matched.finish()))
    }

    fn every_candidate_matches(&self, build: &BuildTable) -> bool {
        self.residual.is_none() && !build.has_collisions
    }

    /// Keeps the pairs that meet the whole join condition, and records their rows as matched.
    fn confirm(&mut self, state: &mut ProbeState, mut pairs: RowPairs) -> Result<RowPairs> {
        let spec = &self.spec;
        // Without collisions, the strategy's comparison with the head holds for the whole chain.
        if state.build.has_collisions {
            keep_equal_keys(spec, &state.batch, &state.build, &mut pairs);
        }
        if let Some(predicate) = &mut self.residual
            && let Some(residual) = &spec.residual
            && pairs.len() > 0
        {
            let input = gather_pairs(&residual.columns, &state.batch, &state.build, &pairs);
            pairs.select(&predicate.select(&input)?);
        }
        if spec.build.is_preserved() {
            let build = &*state.build;
            for &row in &pairs.build {
                build.set_matched(row);
            }
        }
        if spec.probe.is_preserved() {
            for &row in &pairs.probe {
                state.matched.set_bit(row as usize, true);
            }
        }
        Ok(pairs)
    }

    /// One round of a semi, anti or mark join that preserves probe rows. It tries a few candidates
    /// of every row that has no match yet, so that a row's first match ends its search.
    fn mark_probe_rows(&mut self, state: &mut ProbeState) -> Result<()> {
        let candidates = std::mem::take(&mut state.candidates);
        if self.every_candidate_matches(&state.build) || state.build.chains.is_none() {
            // The head of each chain decides.
            self.confirm(state, candidates)?;
            return Ok(());
        }
        // The fewer rows are still searching, the further each goes, so a round is about a batch.
        let tries_per_row = BATCH_ROWS.div_ceil(candidates.len());
        let mut pairs = RowPairs::default();
        let mut untried = Vec::with_capacity(candidates.len());
        for (&probe_row, &first) in candidates.probe.iter().zip(&candidates.build) {
            let mut chain = state.build.chain_from(first);
            pairs.build.extend(chain.by_ref().take(tries_per_row));
            pairs.probe.resize(pairs.build.len(), probe_row);
            if let Some(next) = chain.next() {
                untried.push((probe_row, next));
            }
        }
        self.confirm(state, pairs)?;

        let searching =
            untried.into_iter().filter(|&(row, _)| !state.matched.get_bit(row as usize));
        let (probe, build) = searching.unzip();
        state.candidates = RowPairs { probe, build };
        Ok(())
    }

    /// One round of a semi, anti or mark join that preserves build rows. It passes over those that
    /// have a match already.
    fn mark_build_rows(&mut self, state: &mut ProbeState) -> Result<()> {
        let build = state.build.clone();
        if self.every_candidate_matches(&build) {
            for head in std::mem::take(&mut state.candidates).build {
                // A chain is marked whole. If its head is marked, so is the rest, or another thread
                // is about to mark it.
                if !build.is_matched(head) {
                    for row in build.chain_from(head) {
                        build.set_matched(row);
                    }
                }
            }
            return Ok(());
        }
        let mut pairs = state.follow_chains();
        let unmatched =
            BooleanBuffer::collect_bool(pairs.len(), |pair| !build.is_matched(pairs.build[pair]));
        pairs.select(&set_positions(&unmatched));
        self.confirm(state, pairs)?;
        Ok(())
    }

    /// An outer join's output when no probe row has two matches. The probe columns pass through
    /// without a copy.
    fn outer_join_in_place(&self, mut state: ProbeState, pairs: &RowPairs) -> Batch {
        // A probe row without a match picks build row 0, whose values are then masked as NULL.
        let mut build_rows = vec![0; state.batch.rows];
        for (&probe_row, &build_row) in pairs.probe.iter().zip(&pairs.build) {
            build_rows[probe_row as usize] = build_row;
        }
        let picker = RowPicker::new(&build_rows);
        let matched = NullBuffer::new(state.matched.finish());
        let values = |column: &JoinColumn| match *column {
            JoinColumn::Probe(position) => state.batch.columns[position].clone(),
            JoinColumn::Build(position) => {
                state.build.pick(position, &picker).with_more_nulls(Some(&matched))
            }
            JoinColumn::Mark => unreachable!("a mark join outputs no pairs"),
        };
        Batch::new(self.spec.output.iter().map(values).collect(), state.batch.rows)
    }
}

impl ProbeState {
    /// The next pairs to test. A chain that does not fit in a batch is taken up by the next call.
    fn follow_chains(&mut self) -> RowPairs {
        let Some(chains) = &self.build.chains else { return std::mem::take(&mut self.candidates) };
        let mut pairs = RowPairs::zeroed(BATCH_ROWS);
        let RowPairs { probe, build } = &mut self.candidates;
        let mut current = self.exhausted;
        let mut count = 0;
        while count < BATCH_ROWS && current < probe.len() {
            pairs.probe[count] = probe[current];
            pairs.build[count] = build[current];
            count += 1;
            // The candidate itself is the position in its chain, so it is advanced in place.
            match chains[build[current] as usize].checked_sub(1) {
                Some(next) => build[current] = next,
                None => current += 1,
            }
        }
        self.exhausted = current;
        pairs.truncate(count);
        pairs
    }
}

/// Drops the pairs whose keys have equal hashes but different values.
pub fn keep_equal_keys(spec: &JoinSpec, batch: &Batch, build: &BuildTable, pairs: &mut RowPairs) {
    let picker = RowPicker::new(&pairs.probe);
    let probe_keys: Vec<_> =
        spec.probe.keys.iter().map(|&key| picker.pick(&batch.columns[key])).collect();
    let build_keys: Vec<_> =
        spec.build.keys.iter().map(|&key| build.columns[key].gather(&pairs.build)).collect();
    let equal = equal_rows(&probe_keys, &build_keys, pairs.len());
    if equal.has_false() {
        pairs.select(&set_positions(&equal));
    }
}

/// A batch with one row for each pair, and the given columns.
fn gather_pairs(
    columns: &[JoinColumn],
    probe: &Batch,
    build: &BuildTable,
    pairs: &RowPairs,
) -> Batch {
    let probe_rows = RowPicker::new(&pairs.probe);
    let build_rows = RowPicker::new(&pairs.build);
    let values = |column: &JoinColumn| match *column {
        JoinColumn::Probe(position) => probe_rows.pick(&probe.columns[position]),
        JoinColumn::Build(position) => build.pick(position, &build_rows),
        JoinColumn::Mark => unreachable!("a mark join outputs no pairs"),
    };
    Batch::new(columns.iter().map(values).collect(), pairs.len())
}
