//! What a join means: from candidates to output, for every join type and every strategy.
//!
//! A strategy supplies, for each streamed row that has any, the first built row with its key. The matcher
//! follows the chains from there, tests the residual condition, and records who has matched.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};

use super::built::Built;
use super::shape::{Origin, Pairs, Picker, Shape, paired};
use crate::error::Result;
use crate::expr::Predicate;
use crate::plan::Kept;
use crate::types::{BATCH_ROWS, Batch, equal_rows, set_positions};

/// Matches one streamed batch at a time.
pub struct Matcher {
    shape: Arc<Shape>,
    residual: Option<Predicate>,
    current: Option<Current>,
}

struct Current {
    batch: Batch,
    built: Arc<Built>,
    /// Each streamed row's next candidate. Those before `done` have no more.
    candidates: Pairs,
    done: usize,
    /// By streamed row; empty unless the join keeps streamed rows.
    matched: BooleanBufferBuilder,
}

impl Matcher {
    pub fn new(shape: &Arc<Shape>) -> Self {
        let residual = shape.residual.as_ref().map(|(predicate, _)| predicate.clone());
        Self { shape: shape.clone(), residual, current: None }
    }

    pub fn begin(&mut self, batch: Batch, built: &Arc<Built>, candidates: Pairs) {
        let mut matched = BooleanBufferBuilder::new(0);
        matched.append_n(if self.shape.streamed.kept == Kept::None { 0 } else { batch.rows }, false);
        self.current = Some(Current { batch, built: built.clone(), candidates, done: 0, matched });
    }

    /// The next output for the batch begun, which may be empty: its pairs, and last the streamed rows that are kept.
    pub fn next(&mut self) -> Result<Option<Batch>> {
        let pads = self.shape.outputs_pairs && self.shape.streamed.kept == Kept::Unmatched;
        if pads && let Some(mut current) = self.current.take_if(|at| at.built.rows > 0 && at.built.chains.is_none()) {
            let pairs = std::mem::take(&mut current.candidates);
            let pairs = self.confirm(&mut current, pairs)?;
            return Ok(Some(self.padded_in_place(current, &pairs)));
        }
        if let Some(pairs) = self.next_pairs()? {
            return Ok(Some(pairs));
        }
        let kept = self.end().filter(|_| self.shape.streamed.kept != Kept::None);
        Ok(kept.map(|(batch, matched)| self.shape.kept_streamed(&batch, matched)))
    }

    /// The next pairs to output, perhaps none. After `None`, every match of the batch is on record.
    pub fn next_pairs(&mut self) -> Result<Option<Batch>> {
        let Some(mut current) = self.current.take() else { return Ok(None) };
        let mut output = None;
        while output.is_none() && current.done < current.candidates.len() {
            self.shape.context.check_cancel()?;
            if self.shape.outputs_pairs {
                let pairs = current.follow_chains();
                let pairs = self.confirm(&mut current, pairs)?;
                output = Some(paired(&self.shape.output, &current.batch, &current.built, &pairs));
            } else if self.shape.streamed.kept != Kept::None {
                self.seek_one_match_each(&mut current)?;
            } else {
                self.mark_built_rows(&mut current)?;
            }
        }
        self.current = Some(current);
        Ok(output)
    }

    /// The batch begun, and which of its rows matched if the join keeps streamed rows.
    pub fn end(&mut self) -> Option<(Batch, BooleanBuffer)> {
        self.current.take().map(|mut current| (current.batch, current.matched.finish()))
    }

    fn every_candidate_matches(&self, built: &Built) -> bool {
        self.residual.is_none() && !built.chains_are_mixed
    }

    /// Keeps the pairs that truly match, and records them.
    fn confirm(&mut self, current: &mut Current, mut pairs: Pairs) -> Result<Pairs> {
        let (shape, Current { batch, built, .. }) = (&self.shape, &*current);
        if built.chains_are_mixed {
            keep_equal_keys(shape, batch, built, &mut pairs);
        }
        if let (Some(predicate), Some((_, reads)), 1..) = (&mut self.residual, &shape.residual, pairs.len()) {
            pairs.select(&predicate.select(&paired(reads, batch, built, &pairs))?);
        }
        if shape.built.kept != Kept::None {
            pairs.built.iter().for_each(|&row| built.set_matched(row));
        }
        if shape.streamed.kept != Kept::None {
            pairs.streamed.iter().for_each(|&row| current.matched.set_bit(row as usize, true));
        }
        Ok(pairs)
    }

    /// Tries a few candidates of every row that has no match yet, so that a row's first match ends its search.
    fn seek_one_match_each(&mut self, current: &mut Current) -> Result<()> {
        let candidates = std::mem::take(&mut current.candidates);
        if self.every_candidate_matches(&current.built) || current.built.chains.is_none() {
            return self.confirm(current, candidates).map(drop);
        }
        let (share, mut pairs) = (BATCH_ROWS.div_ceil(candidates.len()), Pairs::default());
        let mut rest = Vec::with_capacity(candidates.len());
        for (&row, &first) in candidates.streamed.iter().zip(&candidates.built) {
            let mut chain = std::iter::successors(Some(first), |&built_row| current.built.next(built_row));
            pairs.built.extend(chain.by_ref().take(share));
            pairs.streamed.resize(pairs.built.len(), row);
            rest.extend(chain.next().map(|next| (row, next)));
        }
        self.confirm(current, pairs)?;
        let unmatched = rest.into_iter().filter(|&(row, _)| !current.matched.get_bit(row as usize));
        (current.candidates.streamed, current.candidates.built) = unmatched.unzip();
        Ok(())
    }

    /// Records matches for built rows, passing over those that have one already.
    fn mark_built_rows(&mut self, current: &mut Current) -> Result<()> {
        let built = current.built.clone();
        if self.every_candidate_matches(&built) {
            // A chain is marked whole, so if its first row is marked, so is the rest, or it soon will be.
            for first in std::mem::take(&mut current.candidates).built.into_iter().filter(|&row| !built.is_matched(row))
            {
                std::iter::successors(Some(first), |&row| built.next(row)).for_each(|row| built.set_matched(row));
            }
            return Ok(());
        }
        let mut pairs = current.follow_chains();
        pairs
            .select(&set_positions(&BooleanBuffer::collect_bool(pairs.len(), |at| !built.is_matched(pairs.built[at]))));
        self.confirm(current, pairs).map(drop)
    }

    /// An outer join's output when no streamed row has two matches: the streamed columns pass through untouched.
    fn padded_in_place(&self, mut current: Current, pairs: &Pairs) -> Batch {
        let mut built_rows = vec![0; current.batch.rows];
        pairs.streamed.iter().zip(&pairs.built).for_each(|(&row, &built_row)| built_rows[row as usize] = built_row);
        let (picker, matched) = (Picker::new(&built_rows), NullBuffer::new(current.matched.finish()));
        let column = |origin: &Origin| match *origin {
            Origin::Streamed(position) => current.batch.columns[position].clone(),
            Origin::Built(position) => current.built.pick(position, &picker).with_more_nulls(Some(&matched)),
            Origin::Mark => unreachable!("a mark join outputs no pairs"),
        };
        Batch::new(self.shape.output.iter().map(column).collect(), current.batch.rows)
    }
}

impl Current {
    /// The next batch of candidate pairs.
    fn follow_chains(&mut self) -> Pairs {
        let Some(chains) = &self.built.chains else { return std::mem::take(&mut self.candidates) };
        let mut pairs = Pairs { streamed: vec![0; BATCH_ROWS], built: vec![0; BATCH_ROWS] };
        let (Pairs { streamed, built }, mut done, mut count) = (&mut self.candidates, self.done, 0);
        while count < BATCH_ROWS && done < streamed.len() {
            (pairs.streamed[count], pairs.built[count]) = (streamed[done], built[done]);
            count += 1;
            match chains[built[done] as usize].checked_sub(1) {
                Some(next) => built[done] = next,
                None => done += 1,
            }
        }
        self.done = done;
        pairs.streamed.truncate(count);
        pairs.built.truncate(count);
        pairs
    }
}

/// Drops the pairs whose keys only hash alike.
pub fn keep_equal_keys(shape: &Shape, batch: &Batch, built: &Built, pairs: &mut Pairs) {
    let picker = Picker::new(&pairs.streamed);
    let streamed: Vec<_> = shape.streamed.keys.iter().map(|&key| picker.pick(&batch.columns[key])).collect();
    let built: Vec<_> = shape.built.keys.iter().map(|&key| built.columns[key].gather(&pairs.built)).collect();
    let equal = equal_rows(&streamed, &built, pairs.len());
    if equal.has_false() {
        pairs.select(&set_positions(&equal));
    }
}
