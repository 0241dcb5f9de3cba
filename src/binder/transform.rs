//! Binds TRANSFORM, which sends the rows of a select list through a program.

use std::sync::Arc;

use super::create::{check_names, empty_table, plain_column};
use super::errors::At;
use super::rows::{BoundQuery, field_for_column, named_fields};
use super::state::Binder;
use crate::base::error::{Result, bail, error};
use crate::catalog::{Table, TableId, TableKind};
use crate::files::TextRows;
use crate::plan::{NestedText, Operator, Plan, Script, ScriptProgram};
use crate::sql::{self, FileFormat, FileSystem, Name, ResourceKind, TableName, Transform};
use crate::types::DataType;

const TAKES_REST: &str = "serialization.last.column.takes.rest";

impl Binder<'_> {
    pub(super) fn transform(
        &mut self,
        rows: BoundQuery,
        transform: &Transform,
    ) -> Result<BoundQuery> {
        self.check_script_rights().at(transform.position)?;
        let mut files = Vec::new();
        for (_, path) in self.resources(ResourceKind::File) {
            let paths = self.files(transform.position)?.paths();
            files.push(std::path::absolute(paths.resolve(path, FileSystem::Local)?)?);
        }
        let program = ScriptProgram { files, ..self.program(&rows, transform)? };
        Ok(run(rows, program))
    }

    /// `!command`, which gives a row for each line that the program prints.
    pub fn bind_program(&mut self, command: &str) -> Result<Plan> {
        self.check_script_rights()?;
        let mut output_format = delimited_by_tabs();
        output_format.properties.insert(TAKES_REST.into(), "true".into());
        let transform = Transform {
            command: command.into(),
            input_format: None,
            columns: vec![(Name { text: "line".into(), position: sql::START }, DataType::String)],
            output_format: Some(output_format),
            position: sql::START,
        };
        // A script starts with its first row, so it is sent an empty line.
        let nothing = crate::expr::Field::new("nothing", DataType::String);
        let empty = crate::expr::Expr::literal("", DataType::String);
        let rows = BoundQuery::of(Plan::single_row().project(vec![(nothing, empty)]));
        let program = self.program(&rows, &transform)?;
        Ok(run(rows, program).plan)
    }

    fn resources(&self, kind: ResourceKind) -> impl Iterator<Item = &(ResourceKind, String)> {
        self.context.declarations.resources.iter().filter(move |(own, _)| *own == kind)
    }

    /// SQL alone never starts a program, and nor does SQL that somebody else has stored.
    fn check_script_rights(&self) -> Result<()> {
        if self.naming_query.is_some() {
            bail!(Unsupported, "a materialized view cannot run a script");
        }
        // Defining a view runs nothing.
        if self.new_view.is_some() || self.resolutions.is_some() {
            return Ok(());
        }
        if !self.context.allows_scripts {
            let error = error!(Forbidden, "running a script needs the flag --allow-scripts");
            return Err(
                error.with_hint("a program that links skep uses OpenOptions::allow_scripts")
            );
        }
        for view in &self.views {
            let stored = self.context.snapshot.stored_only().table(view)?;
            let text = stored.as_deref().and_then(Table::query).map(|(text, _)| text);
            if !text.is_some_and(|text| self.context.declarations.own_views.contains(text)) {
                let error = error!(
                    Forbidden,
                    "a view that this connection did not make cannot run a script"
                );
                return Err(error.with_hint(format!(
                    "read it with SHOW CREATE TABLE {view}, and make it again with CREATE OR \
                     REPLACE VIEW"
                )));
            }
        }
        Ok(())
    }

    fn program(&self, rows: &BoundQuery, transform: &Transform) -> Result<ScriptProgram> {
        let nested = match transform.input_format {
            None => NestedText::Json,
            Some(_) => NestedText::Delimited,
        };
        let sent = rows.schema().into_iter().map(|(name, data_type)| {
            let is_json = nested == NestedText::Json && data_type.is_nested();
            (name, if is_json { DataType::String } else { data_type })
        });
        let input = lines("the script's input", sent, transform.input_format.clone())?;

        // Without AS, a line is a key, and then a value that is all the rest.
        let received = transform.columns.iter().map(|(name, of)| (name.text.clone(), of.clone()));
        let mut received: Vec<_> = received.collect();
        let takes_rest = received.is_empty();
        if takes_rest {
            received = ["key", "value"].map(|name| (name.into(), DataType::String)).into();
        }
        let mut output = lines("the script's output", received, transform.output_format.clone())?;
        if takes_rest {
            output.file_format.properties.insert(TAKES_REST.into(), "true".into());
        }
        check_names(&output, transform.columns.iter().map(|(name, _)| name))?;
        Ok(ScriptProgram {
            command: transform.command.clone(),
            files: Vec::new(),
            input: TextRows::new(&input, self.dialect.on_loss)?,
            nested,
            output: TextRows::new(&output, self.dialect.on_loss)?,
        })
    }
}

fn run(rows: BoundQuery, program: ScriptProgram) -> BoundQuery {
    let fields: Vec<_> = program.output.columns().iter().map(field_for_column).collect();
    let columns = named_fields(&fields);
    let script = Script { program: Arc::new(program), inputs: rows.fields(), fields };
    BoundQuery { plan: rows.plan.then(Operator::Script(script)), columns }
}

fn delimited_by_tabs() -> FileFormat {
    FileFormat { properties: [("field.delim".into(), "\t".into())].into(), ..FileFormat::default() }
}

/// Describes one direction's lines as a text table. Its name is for messages.
fn lines(
    name: &str,
    columns: impl IntoIterator<Item = (String, DataType)>,
    format: Option<FileFormat>,
) -> Result<Table> {
    let name = TableName { database: String::new(), name: name.into() };
    let mut table = empty_table(TableId(0), name, TableKind::Temporary);
    for (name, data_type) in columns {
        table.columns.push(plain_column(table.columns.len(), &name, data_type));
    }
    table.file_format = format.unwrap_or_else(delimited_by_tabs);
    if let Some(class) =
        table.file_format.serde.as_ref().filter(|_| !table.file_format.is_delimited_text())
    {
        bail!(Unsupported, "a script's rows can only be delimited text, not those of {class}");
    }
    Ok(table)
}
