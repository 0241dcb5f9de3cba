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

use super::build_table::{BuildTable, NO_ROW};
use super::pairs::{RowPairs, RowPicker};
use super::ranges::RangeSearch;
use super::spec::{JoinColumn, JoinSpec};
use crate::base::error::Result;
use crate::expr::Predicate;
use crate::plan::PreservedRows;
use crate::types::{BATCH_ROWS, Batch, equal_rows, set_positions};

/// Chains with up to this many links stay in cache.
const CACHED_LINKS: usize = 1 << 17;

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
    /// For each probe row, what it asks of the build side's range index. `None` if that is not used.
    searches: Option<Vec<RangeSearch>>,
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

    pub fn begin(
        &mut self,
        batch: Batch,
        build: &Arc<BuildTable>,
        mut candidates: RowPairs,
    ) -> Result<()> {
        let searches = match (&self.spec.ranges, &build.ranges) {
            (Some(spec), Some(index)) => {
                index.narrow(spec, &batch, &mut candidates.probe, &mut candidates.build)?
            }
            _ => None,
        };
        let flags = if self.spec.probe.is_preserved() { batch.rows } else { 0 };
        let mut matched = BooleanBufferBuilder::new(0);
        matched.append_n(flags, false);
        let build = build.clone();
        self.current =
            Some(ProbeState { batch, build, candidates, searches, exhausted: 0, matched });
        Ok(())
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
            let mut chain =
                std::iter::successors(Some(first), |&row| state.next_candidate(probe_row, row));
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
    /// The build row that a probe row has to try after `build_row`.
    #[inline]
    fn next_candidate(&self, probe_row: u32, build_row: u32) -> Option<u32> {
        match (&self.build.ranges, &self.searches) {
            (Some(index), Some(searches)) => index.next(build_row, searches[probe_row as usize]),
            _ => self.build.chains.as_ref()?[build_row as usize].checked_sub(1),
        }
    }

    /// The next pairs to test. A chain that does not fit in a batch is taken up by the next call.
    fn follow_chains(&mut self) -> RowPairs {
        let mut candidates = std::mem::take(&mut self.candidates);
        let Some(chains) = &self.build.chains else { return candidates };
        let mut exhausted = self.exhausted;
        // Plain chains get a loop of their own, which is the inner loop of most joins.
        let pairs = if self.searches.is_none() {
            if chains.len() > CACHED_LINKS {
                prefetch_chains(chains, &candidates.build[exhausted..]);
            }
            take_pairs(&mut candidates, &mut exhausted, |_, row| {
                chains[row as usize].checked_sub(1)
            })
        } else {
            take_pairs(&mut candidates, &mut exhausted, |probe, row| {
                self.next_candidate(probe, row)
            })
        };
        self.candidates = candidates;
        self.exhausted = exhausted;
        pairs
    }
}

/// Loads into the cache the links that the next batch of pairs will need. One chain's links can only
/// be loaded one after another, so many chains are followed side by side.
fn prefetch_chains(chains: &[u32], firsts: &[u32]) {
    const SIDE_BY_SIDE: usize = 64;
    let mut loaded = 0;
    for firsts in firsts.chunks(SIDE_BY_SIDE) {
        let mut rows = [0; SIDE_BY_SIDE];
        rows[..firsts.len()].copy_from_slice(firsts);
        let mut unfinished = firsts.len();
        // A few long chains gain nothing.
        while unfinished > SIDE_BY_SIDE / 16 && loaded < BATCH_ROWS {
            loaded += unfinished;
            for place in 0..std::mem::take(&mut unfinished) {
                let link = chains[rows[place] as usize];
                rows[unfinished] = link.wrapping_sub(1);
                unfinished += usize::from(link != NO_ROW);
            }
        }
        if loaded >= BATCH_ROWS {
            break;
        }
    }
    // Without a use for the result, the compiler would drop the loads.
    std::hint::black_box(loaded);
}

/// Up to a batch of pairs, from the candidate numbered `current` on. Given a probe row and a build
/// row, `next` gives the build row after it.
#[inline(always)]
fn take_pairs(
    candidates: &mut RowPairs,
    current: &mut usize,
    next: impl Fn(u32, u32) -> Option<u32>,
) -> RowPairs {
    let mut pairs = RowPairs::zeroed(BATCH_ROWS);
    let RowPairs { probe, build } = candidates;
    let mut count = 0;
    while count < BATCH_ROWS && *current < probe.len() {
        pairs.probe[count] = probe[*current];
        pairs.build[count] = build[*current];
        count += 1;
        // The candidate itself is the position in its chain, so it is advanced in place.
        match next(probe[*current], build[*current]) {
            Some(next) => build[*current] = next,
            None => *current += 1,
        }
    }
    pairs.truncate(count);
    pairs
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
