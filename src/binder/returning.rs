//! Binds RETURNING.
//!
//! The rows on their way into each `Write` are shared with a second reader, and the select list is
//! computed from those. The statement's plan is a union of its steps, which output nothing, and that
//! list.

use std::sync::Arc;

use super::rows::{BoundQuery, BoundRelation, in_sequence};
use super::scope::Scope;
use super::set_operation::union;
use super::state::Binder;
use crate::base::error::{Result, bail};
use crate::catalog::Table;
use crate::expr::{Expr, Field};
use crate::plan::{Operator, PartitionValue, Plan, SharedId, Write};
use crate::sql::{self, Body, Query, Select, SelectItem};
use crate::types::DataType;

/// The rows that a statement changes, gathered while its steps are bound.
pub(super) struct Returning<'s> {
    items: &'s [SelectItem],
    table: Arc<Table>,
    qualifier: String,
    shared: Vec<(SharedId, Plan)>,
    /// Each has the table's columns, and then `merge_action`.
    rows: Vec<BoundQuery>,
}

impl<'s> Returning<'s> {
    pub fn new(items: &'s [SelectItem], table: &Arc<Table>, qualifier: &str) -> Self {
        Self {
            items,
            table: table.clone(),
            qualifier: qualifier.into(),
            shared: Vec::new(),
            rows: Vec::new(),
        }
    }

    pub fn is_wanted(&self) -> bool {
        !self.items.is_empty()
    }

    /// Adds rows that have these values in the table's columns. `action` is what became of them.
    pub fn add(&mut self, rows: Plan, values: impl Iterator<Item = Expr>, action: &str) {
        let names =
            self.table.all_columns().map(|column| column.name.as_str()).chain(["merge_action"]);
        let values = values.chain([Expr::literal(action, DataType::String)]);
        let columns = names
            .zip(values)
            .map(|(name, value)| (Field::new(name, value.data_type.clone()), value));
        self.rows.push(BoundQuery::of(rows.project(columns.collect())));
    }
}

impl Binder<'_> {
    /// The same step. If it is a `Write`, its rows are added to `returning`.
    pub(super) fn returned(&mut self, mut step: Plan, returning: &mut Returning) -> Result<Plan> {
        let Operator::Write(write) = step.operator.clone() else { return Ok(step) };
        if !returning.is_wanted() {
            return Ok(step);
        }
        if write.overwrite {
            bail!(Unsupported, "INSERT OVERWRITE cannot have RETURNING");
        }
        let rows = step.inputs.remove(0);
        let id = self.share("written", &rows)?;
        let (reader, renaming) = self.read_all_of(id, &rows)?;
        let action = if write.counted { "INSERT" } else { "UPDATE" };
        returning.add(reader, stored_values(&write).map(|value| value.renamed(&renaming)), action);
        let (reader, renaming) = self.read_all_of(id, &rows)?;
        step.operator.rename(&renaming);
        returning.shared.push((id, rows));
        Ok(reader.then(step.operator))
    }

    /// Runs the steps in order, and then outputs what RETURNING asks for.
    pub(super) fn steps_then_rows(
        &mut self,
        steps: Vec<Plan>,
        returning: Returning,
    ) -> Result<Plan> {
        let steps = in_sequence(steps);
        if !returning.is_wanted() {
            return Ok(steps);
        }
        let changed = union(returning.rows);
        let mut scope = Scope::new(vec![returning.qualifier], changed.columns);
        if let Some(action) = scope.columns.last_mut() {
            action.is_virtual = true;
        }
        let select = Select { items: returning.items.to_vec(), ..Select::default() };
        let query = Query::new(Body::Values(Vec::new()), sql::START);
        let output = self.select(&select, &query, BoundRelation { plan: changed.plan, scope })?;

        let fields: Vec<Field> =
            output.schema().into_iter().map(|(name, of)| Field::new(name, of)).collect();
        let nulls =
            fields.iter().map(|field| (field.fresh_copy(), Expr::null(field.data_type.clone())));
        let plan = Plan::union(fields.clone(), vec![steps.project(nulls.collect()), output.plan]);
        let define = |body, (id, rows)| Plan::new(Operator::With(id), vec![rows, body]);
        Ok(returning.shared.into_iter().rfold(plan, define))
    }
}

/// The value of each of the table's columns, in terms of the write's input.
pub(super) fn stored_values(write: &Write) -> impl Iterator<Item = Expr> {
    let partition = write.partition.iter().zip(&write.table.partition_columns).map(
        |(value, column)| match value {
            PartitionValue::Static(value) => Expr::literal(value.clone(), column.data_type.clone()),
            PartitionValue::Dynamic(field) => field.expr(),
        },
    );
    write.columns[..write.table.columns.len()].iter().map(Field::expr).chain(partition)
}
