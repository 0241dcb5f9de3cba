//! Hands each statement that changes the catalog to the file that carries it out.

use super::routines::{self, OnExisting};
use super::{alter, create, partitions};
use crate::base::error::{Result, bail};
use crate::sql::Statement;
use crate::statement::StatementContext;
use crate::transaction::Attempt;
use crate::views;

/// Changes the catalog.
pub fn define(context: &StatementContext, attempt: &Attempt, statement: &Statement) -> Result<()> {
    match statement {
        Statement::CreateDatabase { name, if_not_exists, comment, properties } => {
            create::create_database(attempt, name, *if_not_exists, comment, properties)
        }
        Statement::AlterDatabase { name, properties } => {
            create::alter_database(context, attempt, name, properties)
        }
        Statement::DropDatabase { name, if_exists, cascade } => {
            create::drop_database(context, attempt, name, *if_exists, *cascade)
        }
        Statement::CreateTable(create) => match create::create_table(context, attempt, create)? {
            Some(fill) => views::start(context, attempt, fill).map(drop),
            None => Ok(()),
        },
        Statement::CreateView(create) => create::create_view(context, attempt, create),
        Statement::CreateMaterializedView(create) => views::create(context, attempt, create),
        Statement::Drop { name, kind, if_exists } => {
            create::drop_table(context, attempt, name, *kind, *if_exists)
        }
        Statement::Alter { name, kind, partition, action } => {
            alter::alter(context, attempt, name, *kind, partition, action)
        }
        Statement::Truncate { table, partition } => {
            partitions::truncate(context, attempt, table, partition)
        }
        Statement::CreateFunction { name, class, or_replace, if_not_exists } => {
            let on_existing = match (or_replace, if_not_exists) {
                (_, true) => OnExisting::Keep,
                (true, _) => OnExisting::Replace,
                _ => OnExisting::Fail,
            };
            routines::create_function(context, attempt, name, class, on_existing)
        }
        Statement::DropFunction { name, if_exists } => {
            routines::drop_function(context, attempt, name, *if_exists)
        }
        _ => bail!(Internal, "the statement does not define anything"),
    }
}
