//! Computes a list of expressions for one batch after another.

use std::sync::Arc;

use super::dictionary::DictionaryCache;
use super::interpreter::Interpreter;
use super::program::Program;
use super::selection::RowSelection;
use crate::base::error::Result;
use crate::expr::{Expr, Field, Losses};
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
        Ok(self.evaluate_and_measure(batch)?.0)
    }

    /// Also gives the bytes of the strings and collections that functions made on the way.
    pub fn evaluate_and_measure(&mut self, batch: &Batch) -> Result<(Vec<Column>, usize)> {
        let selection = RowSelection::of(batch);
        self.run(|interpreter| {
            let results = &interpreter.program.results;
            let columns = results.iter().map(|&node| interpreter.value(node, &selection));
            Ok((columns.collect::<Result<_>>()?, interpreter.allocated_bytes))
        })
    }

    /// Runs `work` with an interpreter for one batch. Losses count only once it has succeeded,
    /// since a batch that fails may be tried again in pieces.
    pub(super) fn run<T>(&mut self, work: impl FnOnce(&mut Interpreter) -> Result<T>) -> Result<T> {
        let mut interpreter = Interpreter::new(&self.program, &mut self.dictionaries);
        let result = work(&mut interpreter)?;
        self.losses.add(interpreter.tally);
        Ok(result)
    }
}
