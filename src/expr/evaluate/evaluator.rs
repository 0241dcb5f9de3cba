//! Computes a list of expressions for one batch after another.

use std::sync::Arc;

use super::dictionary::DictionaryCache;
use super::frame::Frame;
use super::interpreter::Run;
use super::program::Program;
use crate::base::error::Result;
use crate::expr::{Expr, Field, Losses, Tally};
use crate::types::{Batch, Column};

/// Expressions compiled against the column order of their input.
/// Cheap to clone: each cursor has its own, with its own caches.
#[derive(Clone)]
pub struct Evaluator {
    pub(super) program: Arc<Program>,
    /// One for each node.
    dictionaries: Vec<DictionaryCache>,
    losses: Losses,
}

impl Evaluator {
    pub fn new(exprs: &[Expr], input: &[Field]) -> Result<Self> {
        let program = Program::compile(exprs, input)?;
        let dictionaries = vec![DictionaryCache::default(); program.nodes.len()];
        Ok(Self { program: Arc::new(program), dictionaries, losses: Losses::default() })
    }

    /// Adds the values that it loses to a statement's count.
    pub fn counting(self, losses: &Losses) -> Self {
        Self { losses: losses.clone(), ..self }
    }

    /// One column per expression. Common subexpressions are computed once.
    pub fn evaluate(&mut self, batch: &Batch) -> Result<Vec<Column>> {
        let frame = Frame::of(batch);
        self.run(|run| run.program.results.iter().map(|&node| run.value(node, &frame)).collect())
    }

    /// Losses count only once `work` has succeeded, since a batch that fails may be tried again in
    /// pieces.
    pub(super) fn run<T>(&mut self, work: impl FnOnce(&mut Run) -> Result<T>) -> Result<T> {
        let tally = Tally::default();
        let mut run = Run {
            program: &self.program,
            dictionaries: &mut self.dictionaries,
            made_bytes: 0,
            tally,
        };
        let result = work(&mut run)?;
        self.losses.add(run.tally);
        Ok(result)
    }
}
