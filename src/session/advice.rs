//! Reads a workload for the advisor.

use super::dispatch::Session;
use super::state::Control;
use crate::advisor::{self, Workload};
use crate::base::error::{ErrorKind, Result, bail};
use crate::commands;
use crate::sql::{self, DataStatement, ScriptStatement, Statement};

impl Session {
    /// SQL that lays the tables out for the statements of `script`. Neither the database nor this
    /// session is changed.
    pub fn advise(&self, script: &str, control: &Control) -> Result<String> {
        let mut session = self.read_only_copy();
        let mut workload = Workload::new(session.transactor.snapshot()?);
        for piece in sql::split(script) {
            match session.read_into(&mut workload, &piece, control) {
                Ok(()) => {}
                Err(error) if is_statements_fault(error.kind()) => {
                    let (line, cause) = (piece.origin.line, error.message());
                    let warning = format!("the statement on line {line} is left out: {cause}");
                    control.report.warnings.lock().push(warning);
                }
                Err(error) => return Err(error),
            }
        }
        if workload.is_empty() {
            bail!(Invalid, "the workload has no query that can run on this database");
        }
        advisor::advise(&session.state.context("".into(), &[], control), &workload)
    }

    /// Adds a statement that reads rows to the workload, and runs one that only changes what later
    /// ones mean.
    fn read_into(
        &mut self,
        workload: &mut Workload,
        piece: &ScriptStatement,
        control: &Control,
    ) -> Result<()> {
        let prepared = self.prepare(&piece.text, piece.origin)?;
        if !prepared.parameters().is_empty() {
            bail!(Invalid, "it has parameters; write typical values in their place");
        }
        let context = self.state.context(prepared.sql.clone(), &[], control);
        let snapshot = &workload.snapshot;
        let plan = match prepared.statement() {
            Statement::Data(DataStatement::CopyFrom { .. }) => return Ok(()),
            Statement::Data(data) => {
                context.bind_quietly(snapshot, |it| it.bind_statement(data))?
            }
            Statement::CreateTable(create) if let Some(query) = &create.query => {
                let query = DataStatement::Query(query.clone().into());
                context.bind_quietly(snapshot, |binder| binder.bind_statement(&query))?
            }
            // The view lasts as long as the workload does.
            Statement::CreateView(create) | Statement::CreateTemporaryView(create) => {
                let declarations = &mut self.state.declarations;
                return commands::create_temporary_view(declarations, context, snapshot, create);
            }
            Statement::Drop { name, .. } if context.declarations.view(name).is_none() => {
                return Ok(());
            }
            Statement::Drop { .. }
            | Statement::Use(_)
            | Statement::Set { .. }
            | Statement::Reset(_)
            | Statement::Routine(_) => return self.execute(&prepared, &[], control).map(drop),
            _ => return Ok(()),
        };
        workload.add(&context, piece.origin.line, plan)
    }
}

/// Whether the other statements may still be fine.
fn is_statements_fault(kind: ErrorKind) -> bool {
    !matches!(kind, ErrorKind::Cancelled | ErrorKind::Corrupt | ErrorKind::Internal)
}
