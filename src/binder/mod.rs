//! Names and types: from syntax tree to plan.

use std::sync::Arc;

use crate::catalog::{Layout, Partition, Skew, Snapshot, Table, TableColumn, TableId, TableName};
use crate::error::Result;
use crate::expr::CallContext;
use crate::plan::{Plan, Values};
use crate::sql;
use crate::types::{DataType, Scalar};

/// What one execution of a statement is bound against.
#[derive(Clone, Copy)]
pub struct BindContext<'a> {
    pub snapshot: &'a Snapshot,
    /// The settings, the current database, the time and the user's functions.
    pub call: &'a CallContext,
    /// One value for each of [`sql::Parsed::parameters`].
    pub parameters: &'a [(Scalar, DataType)],
    pub file_access: bool,
    /// Asked for a table that the snapshot lacks. The fields must be new ones each time.
    pub system_table: &'a dyn Fn(&TableName) -> Result<Option<Values>>,
}

/// Binds one statement. The fields of a query's plan are its result columns, in order and under their names.
pub struct Binder<'a> {
    context: BindContext<'a>,
    /// What the user should be told, one line each.
    pub warnings: Vec<String>,
}

impl<'a> Binder<'a> {
    pub fn new(context: BindContext<'a>) -> Self {
        Self { context, warnings: Vec::new() }
    }

    /// The plan of any statement but a query has no fields.
    pub fn bind_statement(&mut self, statement: &sql::DataStatement) -> Result<Plan> {
        todo!()
    }

    pub fn bind_query(&mut self, query: &sql::Query) -> Result<Plan> {
        todo!()
    }

    /// The table or view of that name, or an error that suggests the nearest.
    pub fn table(&self, name: &sql::ObjectName) -> Result<Arc<Table>> {
        todo!()
    }

    /// The whole key of the one partition that `spec` names, whether or not it exists.
    pub fn partition_key(&mut self, table: &Table, spec: &sql::PartitionSpec) -> Result<Vec<Scalar>> {
        todo!()
    }

    /// The partitions that have the values in `spec`, which may name only some columns, or none.
    pub fn partitions_in(&mut self, table: &Table, spec: &sql::PartitionSpec) -> Result<Vec<Arc<Partition>>> {
        todo!()
    }

    /// The leading values of a key, for LOCK and SHOW LOCKS.
    pub fn partition_prefix(&mut self, table: &Table, spec: &sql::PartitionSpec) -> Result<Vec<Scalar>> {
        todo!()
    }

    /// The partitions that meet every term.
    pub fn partitions_where(&mut self, table: &Table, terms: &[sql::Expression]) -> Result<Vec<Arc<Partition>>> {
        todo!()
    }

    /// The new table and, for `AS SELECT`, the plan that fills it. Whether the name is free is not checked.
    pub fn create_table(&mut self, create: &sql::CreateTable, id: TableId) -> Result<(Arc<Table>, Option<Plan>)> {
        todo!()
    }

    pub fn create_view(&mut self, create: &sql::CreateView, id: TableId) -> Result<Arc<Table>> {
        todo!()
    }

    /// Checks the column's default.
    pub fn column(&mut self, definition: &sql::ColumnDefinition, id: u32) -> Result<TableColumn> {
        todo!()
    }

    pub fn layout(&self, table: &Table, clustering: &sql::Clustering) -> Result<Layout> {
        todo!()
    }

    pub fn skew(&mut self, table: &Table, skewed_by: &sql::SkewedBy) -> Result<Skew> {
        todo!()
    }

    /// Stores `rows`, which has a field for each of the table's columns and then for each partition column.
    pub fn write(&mut self, table: &Arc<Table>, rows: Plan, overwrite: bool) -> Result<Plan> {
        todo!()
    }
}
