//! The statements that reach beyond the warehouse on a cluster: `dfs`, `!command`, and those about
//! users, indexes and the like.

use crate::base::dialect::TableFiles;
use crate::base::error::{Result, error};
use crate::expr::with_emulate_hint;
use crate::files::{Deletable, Dfs};
use crate::statement::{Output, StatementContext};
use crate::transaction::Transactor;
use crate::views;

pub const LINE_COLUMN: &str = "line";

pub fn dfs(context: &StatementContext, words: &[String]) -> Result<Output> {
    let deletable = if context.allows_scripts { Deletable::AnyFiles } else { Deletable::DataFiles };
    let lines = Dfs::run(words, &context.paths()?, deletable)?;
    Ok(if lines.is_empty() { Output::nothing() } else { Output::lines(LINE_COLUMN, lines) })
}

/// Runs a program to its end, and gives the lines that it printed.
pub fn program(
    transactor: &mut Transactor,
    context: &StatementContext,
    command: &str,
) -> Result<Output> {
    let (output, _locks) = views::run_statement(context, transactor, |attempt| {
        let plan = context.bind(attempt.snapshot(), |binder| binder.bind_program(command))?;
        let mut output = views::start(context, attempt, plan)?;
        let batches = output.batches.collect::<Result<Vec<_>>>()?;
        output.batches = Box::new(batches.into_iter().map(Ok));
        Ok(output)
    })?;
    Ok(output)
}

/// A job under test goes on past such a statement. Anyone else would think that it had done
/// something, such as to protect a table, so it is an error.
pub fn cluster_only(context: &StatementContext, words: &str) -> Result<()> {
    if context.dialect().table_files == TableFiles::Hidden {
        return Err(with_emulate_hint(error!(Unsupported, "{words} is not supported")));
    }
    context.warn(format!("{words} has no effect: it is about what only a cluster has"));
    Ok(())
}
