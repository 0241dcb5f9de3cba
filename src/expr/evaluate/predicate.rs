//! Finds the rows for which a condition is true, dropping rows term by term through AND and OR.
//!
//! Terms are timed as they run, and those that settle the most rows for their cost move to the
//! front.
//!
//! Invariant: a term that can fail, or is volatile, stays behind every term that was written before
//! it, and sees exactly the rows that are still open. So the timing decides neither an answer nor
//! an error.

use std::time::Instant;

use arrow_buffer::BooleanBuffer;

use super::Evaluator;
use super::frame::Frame;
use super::interpreter::Run;
use super::program::{NodeId, Program, Reads, Step};
use crate::base::error::Result;
use crate::expr::kernels::lanes::spread_bits;
use crate::expr::{Expr, Field, Losses};
use crate::types::{Batch, set_positions};

/// About what it costs to pick out one row and gather a term's columns for it.
const NARROWING_NANOS_PER_ROW: f32 = 3.0;
/// The weight of the past in a term's running figures.
const MEMORY: f32 = 0.8;

#[derive(Clone)]
pub struct Predicate {
    evaluator: Evaluator,
    root: Term,
}

#[derive(Clone)]
struct Term {
    node: NodeId,
    /// The terms of an AND or an OR, in the order to try them.
    parts: Vec<Term>,
    is_pinned: bool,
    nanos_per_row: f32,
    /// The share of open rows that it settles.
    settles: f32,
}

impl Predicate {
    pub fn new(condition: &Expr, input: &[Field]) -> Result<Self> {
        let evaluator = Evaluator::new(std::slice::from_ref(condition), input)?;
        Ok(Self { root: Term::new(&evaluator.program, evaluator.program.results[0]), evaluator })
    }

    /// Adds the values that it loses to a statement's count.
    pub fn counting(self, losses: &Losses) -> Self {
        Self { evaluator: self.evaluator.counting(losses), ..self }
    }

    /// The rows for which the condition is true, ascending.
    pub fn select(&mut self, batch: &Batch) -> Result<Vec<u32>> {
        let trues = self.evaluator.run(|run| self.root.trues(run, &Frame::of(batch)))?;
        Ok(set_positions(&trues))
    }
}

impl Term {
    fn new(program: &Program, id: NodeId) -> Self {
        let node = &program.nodes[id];
        // A condition on one column stays whole, so that it can be computed on that column's
        // dictionary. But a whole AND goes on after a term that is NULL, which would show a later
        // term that can fail a row that is already out.
        let splits = matches!(node.step, Step::And | Step::Or)
            && (node.reads == Reads::Several || node.can_fail);
        let parts = if splits {
            node.args.iter().map(|&arg| Self::new(program, arg)).collect()
        } else {
            Vec::new()
        };
        let nanos_per_row = if node.is_costly { 10.0 } else { 0.5 };
        Self {
            node: id,
            parts,
            is_pinned: node.can_fail || node.is_volatile,
            nanos_per_row,
            settles: 0.5,
        }
    }

    /// Lower goes first.
    fn rank(&self) -> f32 {
        if self.is_pinned { f32::INFINITY } else { self.nanos_per_row / (self.settles + 0.001) }
    }

    fn trues(&mut self, run: &mut Run, frame: &Frame) -> Result<BooleanBuffer> {
        if self.parts.is_empty() {
            return Ok(run.value(self.node, frame)?.trues());
        }
        let is_or = matches!(run.program.nodes[self.node].step, Step::Or);
        self.parts.sort_by(|a, b| a.rank().total_cmp(&b.rank()));
        // `open` marks the rows of `narrowed`, or at first of `frame`, that no term has settled
        // yet.
        let mut narrowed: Option<Frame> = None;
        let (mut open, mut open_count) = (BooleanBuffer::new_set(frame.rows), frame.rows);
        for part in &mut self.parts {
            if open_count == 0 {
                break;
            }
            let wasted_nanos = (open.len() - open_count) as f32 * part.nanos_per_row;
            if open_count < open.len()
                && (part.is_pinned || wasted_nanos > open_count as f32 * NARROWING_NANOS_PER_ROW)
            {
                let mut positions = set_positions(&open);
                if let Some(earlier) = &narrowed {
                    positions
                        .iter_mut()
                        .for_each(|position| *position = earlier.positions()[*position as usize]);
                }
                narrowed = Some(Frame::within(frame, positions));
                open = BooleanBuffer::new_set(open_count);
            }
            let started = Instant::now();
            let trues = part.trues(run, narrowed.as_ref().unwrap_or(frame))?;
            open = if is_or { &open & &!&trues } else { &open & &trues };
            let before = std::mem::replace(&mut open_count, open.count_set_bits());
            part.learn(
                started.elapsed().as_nanos() as f32 / open.len() as f32,
                1.0 - open_count as f32 / before as f32,
            );
        }
        if let Some(narrowed) = narrowed {
            open = spread_bits(&open, narrowed.positions(), frame.rows);
        }
        Ok(if is_or { !&open } else { open })
    }

    fn learn(&mut self, nanos_per_row: f32, settled: f32) {
        // The cap keeps one slow batch, as when the thread was not running, from outweighing many.
        let nanos_per_row = nanos_per_row.min(4.0 * self.nanos_per_row + 0.1);
        self.nanos_per_row = MEMORY * self.nanos_per_row + (1.0 - MEMORY) * nanos_per_row;
        self.settles = MEMORY * self.settles + (1.0 - MEMORY) * settled;
    }
}
