//! Binds PIVOT, which turns the values of some keys into columns.
//!
//! The rows are aggregated once, by the groups and the keys together. A second grouping then only
//! moves each result into its column, so the cost for each input row does not grow with the columns:
//!
//! ```text
//!     sales PIVOT (sum(n) FOR q IN ('q1', 'q2'))
//!  => SELECT shop, any_value(s) FILTER (WHERE q = 'q1'), any_value(s) FILTER (WHERE q = 'q2')
//!     FROM (SELECT shop, q, sum(n) AS s FROM sales GROUP BY shop, q) GROUP BY shop
//! ```

use super::errors::{At, counted};
use super::level::{Clause, OutputItem, QueryLevel};
use super::rows::{BoundQuery, BoundRelation, column_for, distinct_rows, pass_through};
use super::select::grouped_by_all_keys;
use super::state::Binder;
use crate::base::dialect::PivotCells;
use crate::base::error::{Position, Result, bail, error};
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{ColumnSet, Expr, Field, Op, coercion};
use crate::plan::{Aggregate, Limit, Operator, Plan, SortKey};
use crate::sql::{Comparison, Expression, LabelledRow, Pivot, PivotAxis, SelectItem, limits};
use crate::types::format::scalar_text;
use crate::types::{DataType, Scalar, SortOrder};

/// One of the aggregates.
struct Measure {
    /// What it adds to the names of its columns.
    suffix: Option<String>,
    /// Whether a cell without rows is 0, and not NULL.
    is_count: bool,
}

/// One value of each key, and the name of its columns.
#[derive(Clone, Default)]
struct Heading {
    values: Vec<Expr>,
    labels: Vec<String>,
}

impl Binder<'_> {
    pub(super) fn pivot(&mut self, input: BoundRelation, pivot: &Pivot) -> Result<BoundQuery> {
        // The level's items are the measures, then the keys, then the groups.
        let (measures, level) =
            self.with_level(input.scope, Clause::Select, |binder| binder.pivot_items(pivot))?;
        let cells = grouped_by_all_keys(input.plan, level)?;
        let fields = cells.fields();
        let (results, mut rest) = fields.split_at(measures.len());
        let mut keys = Vec::new();
        let mut headings = vec![Heading::default()];
        for axis in &pivot.axes {
            let own;
            (own, rest) = rest.split_at(axis.keys.len());
            keys.extend(own);
            let values = self.axis_values(axis, own, &cells.plan).at(axis.keys[0].position)?;
            limits::check(
                headings.len() * values.len() * measures.len(),
                limits::COLUMNS,
                "columns",
            )?;
            headings = headings
                .iter()
                .flat_map(|first| values.iter().map(|next| first.and(next)))
                .collect();
        }

        let mut columns = cells.columns[fields.len() - rest.len()..].to_vec();
        let mut outputs: Vec<_> = rest.iter().map(pass_through).collect();
        let mut aggregate = Aggregate { keys: outputs.clone(), aggregates: Vec::new() };
        for Heading { values, labels } in headings {
            let has_value = |(key, value): (&&Field, Expr)| {
                key.expr().compare(Comparison::NullSafeEqual, value)
            };
            let is_own = Expr::all(keys.iter().zip(values).map(has_value));
            for (measure, result) in measures.iter().zip(results) {
                let name =
                    labels.iter().chain(&measure.suffix).cloned().collect::<Vec<_>>().join("_");
                let mut call =
                    AggregateCall::bind(AggregateFunction::AnyValue, vec![result.expr()])?;
                call.filter = Some(is_own.clone());
                let cell = Field::new(name.as_str(), call.data_type.clone());
                let (field, value) = column_for(&name, measure.with_default(&cell));
                aggregate.aggregates.push((cell, call));
                columns.push((name, field.clone()));
                outputs.push((field, value));
            }
        }
        if columns.is_empty() {
            bail!(Invalid, "the PIVOT has no columns, since its keys have no values");
        }
        Ok(BoundQuery {
            plan: cells.plan.then(Operator::Aggregate(aggregate)).project(outputs),
            columns,
        })
    }

    fn pivot_items(&mut self, pivot: &Pivot) -> Result<Vec<Measure>> {
        let measures =
            pivot.aggregates.iter().map(|item| self.measure(item, pivot.aggregates.len()));
        let measures = measures.collect::<Result<_>>()?;
        self.level().clause = Clause::PerRow("PIVOT");
        for key in
            pivot.axes.iter().flat_map(|axis| &axis.keys).chain(pivot.groups.iter().flatten())
        {
            let value = self.expression(key)?;
            let name = self.item_name(key, &value);
            self.level().add_grouped_item(name, value, key.position);
        }
        if pivot.groups.is_none() {
            let level = self.level();
            let read = level.columns_read();
            let groups: Vec<_> = level
                .scope
                .within(&[])
                .filter(|it| !read.contains(&it.field.id))
                .cloned()
                .collect();
            self.spell_pivot_groups(pivot.end, &groups);
            for group in groups {
                self.level().add_grouped_item(
                    group.name,
                    group.field.expr(),
                    pivot.axes[0].keys[0].position,
                );
            }
        }
        Ok(measures)
    }

    /// Binds one of `count` aggregates.
    fn measure(&mut self, item: &SelectItem, count: usize) -> Result<Measure> {
        let SelectItem::Expression { value: written, aliases, heading } = item else {
            bail!(Invalid, "PIVOT takes aggregates, and not *");
        };
        let value = self.expression(written)?;
        let is_sparse = self.dialect.pivot_cells == PivotCells::Sparse;
        let level = self.level();
        if !level.spans_rows(&value) || level.pending.operators.iter().any(|step| step.is_window())
        {
            let error = error!(Invalid, "PIVOT needs an aggregate here").at(written.position);
            return Err(error.with_hint("any_value(x) takes a value as it is"));
        }
        let is_count = |(field, call): &(Field, AggregateCall)| {
            value.as_column() == Some(field) && call.function == AggregateFunction::Count
        };
        let is_count = !is_sparse && level.aggregates.iter().any(is_count);
        let suffix = match aliases.first() {
            Some(alias) if count > 1 || !is_sparse => Some(alias.text.clone()),
            _ if count > 1 => Some(heading.as_deref().unwrap_or("count").into()),
            _ => None,
        };
        level.items.push(OutputItem { name: String::new(), value, position: written.position });
        Ok(Measure { suffix, is_count })
    }

    /// The values of one axis, whose keys are the columns `keys` of `cells`.
    fn axis_values(
        &mut self,
        axis: &PivotAxis,
        keys: &[Field],
        cells: &Plan,
    ) -> Result<Vec<Heading>> {
        match &axis.values {
            Some(rows) => rows.iter().map(|row| self.listed_heading(row, keys)).collect(),
            None => self.found_headings(keys, cells),
        }
    }

    fn listed_heading(&mut self, row: &LabelledRow, keys: &[Field]) -> Result<Heading> {
        if row.values.len() != keys.len() {
            let values = counted(row.values.len(), "value");
            return Err(error!(Invalid, "there are {values} for {}", counted(keys.len(), "key"))
                .at(row.values[0].position));
        }
        let mut heading = Heading::default();
        for (written, key) in row.values.iter().zip(keys) {
            let (value, data_type) = self.pivot_value(written)?;
            heading.labels.push(label(&value, &data_type));
            // In the key's own type, no two keys can equal one value.
            let value = coercion::implicit_cast(
                Expr::literal(value, data_type),
                &key.data_type,
                self.dialect,
            );
            let value = value.and_then(|value| self.evaluate(&value)).at(written.position)?;
            heading.values.push(Expr::literal(value, key.data_type.clone()));
        }
        if let Some(label) = &row.label {
            heading.labels = vec![label.clone()];
        } else if keys.len() > 1 && self.dialect.pivot_cells == PivotCells::Sparse {
            heading.labels = vec![format!("{{{}}}", heading.labels.join(", "))];
        }
        Ok(heading)
    }

    /// A bare name among the values stands for its text, as in `FOR q IN (q1, q2)`.
    fn pivot_value(&mut self, written: &Expression) -> Result<(Scalar, DataType)> {
        match written.as_name() {
            Some(name) => Ok((name.into(), DataType::String)),
            None => self.constant(written, "a value of PIVOT"),
        }
    }

    /// The values that occur, without NULL, in ascending order. Finding them runs the query once more.
    fn found_headings(&mut self, keys: &[Field], cells: &Plan) -> Result<Vec<Heading>> {
        let is_known = |key: &Field| key.expr().null_test().negated();
        let order = |key: &Field| SortKey { expr: key.expr(), order: SortOrder::ASCENDING };
        let values = distinct_rows(cells.clone().filter(keys.iter().map(is_known)), keys)
            .then(Operator::Sort(keys.iter().map(order).collect()))
            .then(Operator::Limit(Limit { offset: 0, count: Some(limits::COLUMNS as u64 + 1) }));
        let values = self.self_contained(values);
        let is_stored =
            (self.new_view.is_some() && !self.makes_temporary_view) || self.naming_query.is_some();
        let varies = !values.outer_fields().is_empty()
            || self.working_tables.iter().any(|id| values.reads_shared(*id));
        if is_stored || varies {
            let error = error!(
                Invalid,
                "in a view, a recursion or a correlated subquery, PIVOT must list its values"
            );
            return Err(error.with_hint("write IN (...) after the key"));
        }
        self.has_evaluated_volatile = true;
        let mut headings = Vec::new();
        for batch in (self.context.run_query)(values)? {
            for row in 0..batch.rows {
                let mut heading = Heading::default();
                for (column, key) in batch.columns.iter().zip(keys) {
                    heading.labels.push(label(&column.scalar(row), &key.data_type));
                    heading.values.push(Expr::literal(column.scalar(row), key.data_type.clone()));
                }
                headings.push(heading);
            }
        }
        Ok(headings)
    }
}

fn label(value: &Scalar, data_type: &DataType) -> String {
    let text = scalar_text(value, data_type);
    if text.is_empty() { "(empty)".into() } else { text }
}

impl Heading {
    fn and(&self, other: &Self) -> Self {
        Self {
            values: [&self.values[..], &other.values].concat(),
            labels: [&self.labels[..], &other.labels].concat(),
        }
    }
}

impl Measure {
    fn with_default(&self, cell: &Field) -> Expr {
        if !self.is_count {
            return cell.expr();
        }
        let zero = Expr::literal(0i64, cell.data_type.clone());
        Expr::new(Op::Coalesce, vec![cell.expr(), zero], cell.data_type.clone())
    }
}

impl QueryLevel {
    fn add_grouped_item(&mut self, name: String, value: Expr, position: Position) {
        if !self.keys.contains(&value) {
            self.keys.push(value.clone());
        }
        self.items.push(OutputItem { name, value, position });
    }

    /// The columns that the level's aggregates, keys and subqueries read.
    fn columns_read(&self) -> ColumnSet {
        let arguments =
            self.aggregates.iter().flat_map(|(_, call)| call.args.iter().chain(&call.filter));
        let direct = arguments.chain(&self.keys).flat_map(Expr::fields).cloned();
        direct
            .chain(self.pending.operators.iter().flat_map(|step| step.reads()))
            .map(|field| field.id)
            .collect()
    }
}
