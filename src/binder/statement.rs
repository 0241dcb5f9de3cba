//! The binder's entry points for statements that read or change rows.

use super::rows::Rows;
use super::state::Binder;
use crate::base::error::Result;
use crate::expr::Field;
use crate::plan::Plan;
use crate::sql::{self, DataStatement};

impl Binder<'_> {
    /// The plan of any statement but a query has no fields.
    pub fn bind_statement(&mut self, statement: &DataStatement) -> Result<Plan> {
        match statement {
            DataStatement::Query(query) => self.bind_query(query),
            DataStatement::Insert(insert) => self.insert(insert),
            DataStatement::Update(update) => self.update(update),
            DataStatement::Delete(delete) => self.delete(delete),
            DataStatement::Merge(merge) => self.merge(merge),
            DataStatement::CopyFrom { table, columns, path, options } => {
                self.copy_from(table, columns, path, options)
            }
            DataStatement::CopyTo { query, path, options } => self.copy_to(query, path, options),
            DataStatement::Load { path, overwrite, table, partition } => {
                self.load(path, *overwrite, table, partition)
            }
        }
    }

    /// The plan's fields are the result's columns, in order and under their names.
    pub fn bind_query(&mut self, query: &sql::Query) -> Result<Plan> {
        let Rows { plan, columns } = self.query(query)?;
        if columns.iter().all(|(name, field)| **name == *field.name) {
            return Ok(plan);
        }
        let named = |(name, field): (String, Field)| {
            (
                if name == *field.name {
                    field.clone()
                } else {
                    Field::new(name, field.data_type.clone())
                },
                field.expr(),
            )
        };
        Ok(plan.project(columns.into_iter().map(named).collect()))
    }
}
