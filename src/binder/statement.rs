//! The binder's entry points for statements that read or change rows.

use super::expression::narrowed_output;
use super::rows::BoundQuery;
use super::state::Binder;
use crate::base::error::Result;
use crate::expr::Field;
use crate::plan::Plan;
use crate::sql::{self, DataStatement};

impl Binder<'_> {
    /// Binds a statement that reads or changes rows. Only a query's plan has output fields.
    pub fn bind_statement(&mut self, statement: &DataStatement) -> Result<Plan> {
        let plan = match statement {
            DataStatement::Query(query) => self.bind_query(query),
            DataStatement::Insert(insert) => self.insert(insert),
            DataStatement::Update(update) => self.update(update),
            DataStatement::Delete(delete) => self.delete(delete),
            DataStatement::Merge(merge) => self.merge(merge),
            DataStatement::CopyFrom { table, columns, path, options } => {
                self.copy_from(table, columns, path, options)
            }
            DataStatement::CopyTo { query, path, options } => self.copy_to(query, path, options),
            DataStatement::Load { path, file_system, overwrite, table, partition } => {
                self.load(path, *file_system, *overwrite, table, partition)
            }
        }?;
        self.check_partition_filters(&plan)?;
        Ok(plan)
    }

    /// The plan's fields are the result's columns, in order and under their names.
    pub fn bind_query(&mut self, query: &sql::Query) -> Result<Plan> {
        let BoundQuery { plan, columns } = self.query(query)?;
        self.check_partition_filters(&plan)?;
        let narrowed = |field: &Field| narrowed_output(&plan, field, self.dialect);
        if columns.iter().all(|(name, field)| **name == *field.name && narrowed(field).is_none()) {
            return Ok(plan);
        }
        // A field keeps its first name, so a column that has been renamed needs a new field.
        let mut outputs = Vec::with_capacity(columns.len());
        for (name, field) in columns {
            if let Some(constant) = narrowed(&field) {
                outputs.push((Field::new(name, constant.data_type.clone()), constant));
                continue;
            }
            let value = field.expr();
            let output =
                if name == *field.name { field } else { Field::new(name, field.data_type) };
            outputs.push((output, value));
        }
        Ok(plan.project(outputs))
    }
}
