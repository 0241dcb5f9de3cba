//! The results of binding a query or a FROM clause: a plan, with the names of its columns.

use super::scope::Scope;
use crate::catalog::TableColumn;
use crate::expr::aggregate::WindowCall;
use crate::expr::{Expr, Field};
use crate::files::FileSet;
use crate::plan::{Aggregate, FileScan, FrameSpec, Operator, Plan, SortKey, Union, Values, Window};
use crate::types::{Batch, Column, DataType};
use std::sync::Arc;

/// A bound query. Invariant: the plan's fields are exactly those of `columns`, and no two are the
/// same.
pub(super) struct BoundQuery {
    pub plan: Plan,
    /// A field keeps its first name as it passes through, so the name that SQL knows it by is
    /// beside it.
    pub columns: Vec<(String, Field)>,
}

impl BoundQuery {
    /// Names each column after its field.
    pub fn of(plan: Plan) -> Self {
        Self { columns: named_fields(&plan.fields()), plan }
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|(_, field)| field.clone()).collect()
    }

    pub fn schema(&self) -> Vec<(String, DataType)> {
        self.columns.iter().map(|(name, field)| (name.clone(), field.data_type.clone())).collect()
    }
}

/// A projection's column that passes `field` on unchanged.
pub(super) fn pass_through(field: &Field) -> (Field, Expr) {
    (field.clone(), field.expr())
}

/// A projection's column for `value`. A plain column keeps its field; anything else gets a new one.
pub(super) fn column_for(name: &str, value: Expr) -> (Field, Expr) {
    (value.as_column().cloned().unwrap_or_else(|| Field::new(name, value.data_type.clone())), value)
}

/// A bound FROM clause, or a part of one: its plan, and the names by which its columns can be read.
pub(super) struct BoundRelation {
    pub plan: Plan,
    pub scope: Scope,
}

/// Pairs each field with its own name.
pub(super) fn named_fields(fields: &[Field]) -> Vec<(String, Field)> {
    fields.iter().map(|field| (field.name.to_string(), field.clone())).collect()
}

/// A new field with the name and type of a table's column.
pub(super) fn field_for_column(column: &TableColumn) -> Field {
    Field::new(column.name.as_str(), column.data_type.clone())
}

/// A plan that outputs these columns, each of which has `rows` values.
pub(super) fn constant_rows(fields: Vec<Field>, columns: Vec<Column>, rows: usize) -> Plan {
    Plan::new(Operator::Values(Values { fields, rows: Batch::new(columns, rows) }), Vec::new())
}

/// Every column of a set of files.
pub(super) fn scan_files(files: Arc<FileSet>) -> BoundQuery {
    let field = |(index, (name, data_type))| (Field::new(name, data_type), index);
    let columns = files.columns().into_iter().enumerate().map(field).collect();
    BoundQuery::of(Plan::new(
        Operator::FileScan(FileScan { files, table: None, columns, filters: Vec::new() }),
        Vec::new(),
    ))
}

/// The operator that computes one window function, and the field of its result.
pub(super) fn window_operator(
    call: WindowCall,
    partition_by: Vec<Expr>,
    order_by: Vec<SortKey>,
    frame: FrameSpec,
) -> (Field, Operator) {
    let result = Field::new(call.function.name(), call.data_type.clone());
    let functions = vec![(result.clone(), call, frame)];
    (result, Operator::Window(Window { partition_by, order_by, functions, top: None }))
}

/// One of each row. It has only these fields.
pub(super) fn distinct_rows(plan: Plan, fields: &[Field]) -> Plan {
    let keys = fields.iter().map(pass_through).collect();
    plan.then(Operator::Aggregate(Aggregate { keys, aggregates: Vec::new() }))
}

/// Runs plans that output nothing, one after another.
pub(super) fn in_sequence(mut plans: Vec<Plan>) -> Plan {
    match plans.len() {
        0 => Plan::single_row().filter([Expr::boolean(false)]),
        1 => plans.remove(0),
        count => Plan::new(
            Operator::Union(Union { fields: Vec::new(), branches: vec![Vec::new(); count] }),
            plans,
        ),
    }
}
