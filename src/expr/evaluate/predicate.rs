//! Finds the rows for which a condition is true, dropping rows term by term through AND and OR.
//!
//! A term *decides* a row if no later term can change the outcome: by being true in an OR, and by
//! being anything else in an AND. Terms are timed as they run, and those that decide the most rows
//! for their cost move to the front:
//!
//! ```text
//! term                ns per row   decides   rank
//! day = 7                    0.5       90%   0.55        first
//! url LIKE '%a%b%'            20       50%   40          second
//! a DIV b > 1           can fail             infinite    last
//! ```
//!
//! Invariant: a term that can fail, or is volatile, stays behind every term that was written before
//! it, and sees exactly the rows that are still undecided. So the timing changes neither an answer
//! nor an error.

use std::time::Instant;

use arrow_buffer::BooleanBuffer;

use super::Evaluator;
use super::interpreter::Interpreter;
use super::program::{NodeId, OperationKind, Program, Reads};
use super::selection::RowSelection;
use crate::base::error::Result;
use crate::expr::kernels::lanes::spread_bits;
use crate::expr::{Expr, Field, Losses};
use crate::types::{Batch, set_positions};

/// About what it costs to pick out one row and gather a term's columns for it.
const NARROWING_NANOS_PER_ROW: f32 = 3.0;
/// The weight of the past in a term's moving averages.
const HISTORY_WEIGHT: f32 = 0.8;

/// A compiled filter. It reorders its terms as it runs, so each cursor has its own.
#[derive(Clone)]
pub struct Predicate {
    evaluator: Evaluator,
    root: Term,
}

#[derive(Clone)]
struct Term {
    node: NodeId,
    /// The terms of an AND or an OR, in the order to try them. Empty if it is computed whole.
    parts: Vec<Term>,
    /// Whether it can fail or is volatile, and so may not move ahead of another term.
    is_pinned: bool,
    nanos_per_row: f32,
    /// The share of the undecided rows that it decides.
    decided_share: f32,
}

impl Predicate {
    pub fn new(condition: &Expr, input: &[Field]) -> Result<Self> {
        let evaluator = Evaluator::new(std::slice::from_ref(condition), input)?;
        let root = Term::new(&evaluator.program, evaluator.program.results[0]);
        Ok(Self { evaluator, root })
    }

    /// Adds the values that it loses to a statement's count.
    pub fn counting(self, losses: &Losses) -> Self {
        Self { evaluator: self.evaluator.counting(losses), ..self }
    }

    /// The rows for which the condition is true, ascending.
    pub fn select(&mut self, batch: &Batch) -> Result<Vec<u32>> {
        let trues = self
            .evaluator
            .run(|interpreter| self.root.trues(interpreter, &RowSelection::of(batch)))?;
        Ok(set_positions(&trues))
    }
}

impl Term {
    fn new(program: &Program, id: NodeId) -> Self {
        let node = &program.nodes[id];
        // A condition on one column stays whole, so that it can be computed on that column's
        // dictionary. Not if it can fail, though: a whole AND goes on after a term that is NULL, so
        // a later term could fail on a row that is already out.
        let splits = matches!(node.kind, OperationKind::And | OperationKind::Or)
            && (node.reads == Reads::Several || node.can_fail);
        let parts = if splits {
            node.args.iter().map(|&arg| Self::new(program, arg)).collect()
        } else {
            Vec::new()
        };
        // First guesses, which the timings soon replace.
        let nanos_per_row = if node.is_costly { 10.0 } else { 0.5 };
        Self {
            node: id,
            parts,
            is_pinned: node.can_fail || node.is_volatile,
            nanos_per_row,
            decided_share: 0.5,
        }
    }

    /// Lower goes first.
    fn rank(&self) -> f32 {
        if self.is_pinned {
            f32::INFINITY
        } else {
            self.nanos_per_row / (self.decided_share + 0.001)
        }
    }

    /// The rows for which the term is true.
    fn trues(
        &mut self,
        interpreter: &mut Interpreter,
        selection: &RowSelection,
    ) -> Result<BooleanBuffer> {
        if self.parts.is_empty() {
            return Ok(interpreter.value(self.node, selection)?.trues());
        }
        let is_or = matches!(interpreter.program.nodes[self.node].kind, OperationKind::Or);
        // The sort is stable, so pinned terms stay in the order in which they were written.
        self.parts.sort_by(|a, b| a.rank().total_cmp(&b.rank()));

        // `undecided` has a bit for each row of `narrowed`, or of `selection` until there is one.
        let mut narrowed: Option<RowSelection> = None;
        let mut undecided = BooleanBuffer::new_set(selection.rows);
        let mut undecided_count = selection.rows;
        for part in &mut self.parts {
            if undecided_count == 0 {
                break;
            }
            if part.needs_narrowing(undecided.len(), undecided_count) {
                narrowed = Some(narrow(selection, narrowed.as_ref(), &undecided));
                undecided = BooleanBuffer::new_set(undecided_count);
            }

            let started = Instant::now();
            let trues = part.trues(interpreter, narrowed.as_ref().unwrap_or(selection))?;
            undecided = if is_or { &undecided & &!&trues } else { &undecided & &trues };
            let still_undecided = undecided.count_set_bits();

            let nanos_per_row = started.elapsed().as_nanos() as f32 / undecided.len() as f32;
            let decided_share = 1.0 - still_undecided as f32 / undecided_count as f32;
            part.record_timing(nanos_per_row, decided_share);
            undecided_count = still_undecided;
        }

        if let Some(narrowed) = narrowed {
            undecided = spread_bits(&undecided, narrowed.positions(), selection.rows);
        }
        // A row that no term decided passed every term of an AND, or none of an OR.
        Ok(if is_or { !&undecided } else { undecided })
    }

    /// Whether to pick the `undecided` rows out of all `rows` before this term runs.
    fn needs_narrowing(&self, rows: usize, undecided: usize) -> bool {
        let wasted_nanos = (rows - undecided) as f32 * self.nanos_per_row;
        let narrowing_nanos = undecided as f32 * NARROWING_NANOS_PER_ROW;
        undecided < rows && (self.is_pinned || wasted_nanos > narrowing_nanos)
    }

    fn record_timing(&mut self, nanos_per_row: f32, decided_share: f32) {
        // The cap keeps one slow batch, as when the thread was not running, from outweighing many.
        let nanos_per_row = nanos_per_row.min(4.0 * self.nanos_per_row + 0.1);
        self.nanos_per_row =
            HISTORY_WEIGHT * self.nanos_per_row + (1.0 - HISTORY_WEIGHT) * nanos_per_row;
        self.decided_share =
            HISTORY_WEIGHT * self.decided_share + (1.0 - HISTORY_WEIGHT) * decided_share;
    }
}

/// The `undecided` rows, as a selection within `whole`. The bitmap is over `earlier`, if the rows
/// were narrowed before.
fn narrow<'a>(
    whole: &'a RowSelection<'a>,
    earlier: Option<&RowSelection>,
    undecided: &BooleanBuffer,
) -> RowSelection<'a> {
    let mut positions = set_positions(undecided);
    if let Some(earlier) = earlier {
        for position in &mut positions {
            *position = earlier.positions()[*position as usize];
        }
    }
    RowSelection::within(whole, positions)
}
