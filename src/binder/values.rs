//! Rows that the statement spells out: VALUES, and `range`.

use super::errors::{At, counted};
use super::level::Clause;
use super::rows::{BoundQuery, constant_rows};
use super::scope::Scope;
use super::set_operation::{union, widened};
use super::state::Binder;
use crate::base::dialect::Library;
use crate::base::error::{Position, Result, bail, error};
use crate::catalog::TableColumn;
use crate::expr::{Expr, Field, Generator, coercion};
use crate::plan::{Generate, Numbers, Operator, Plan};
use crate::sql::{Expression, ValuesRow, limits};
use crate::types::{Column, ColumnBuilder, DataType, Scalar};

/// A range of up to this many numbers is listed in the plan.
const MAX_LISTED: i128 = 1 << 12;

impl Binder<'_> {
    /// With the `target` of an INSERT, each value is converted straight to its column's type, and
    /// may be `DEFAULT`.
    pub(super) fn values(
        &mut self,
        rows: &[ValuesRow],
        target: Option<&[&TableColumn]>,
    ) -> Result<BoundQuery> {
        let width = target.map_or(rows[0].values.len(), <[_]>::len);
        limits::check(width, limits::COLUMNS, "columns")?;
        let (mut bound, mut level) =
            self.with_level(Scope::default(), Clause::PerRow("VALUES"), |binder| {
                rows.iter()
                    .map(|row| binder.values_row(&row.values, row.position, width, target))
                    .collect::<Result<Vec<_>>>()
            })?;
        let types = self.values_types(&bound, rows, width)?;
        let new_field = |(column, data_type): (usize, &DataType)| {
            let name = match rows[0].names.get(column) {
                Some(name) => name.text.clone(),
                None => format!("col{}", column + 1),
            };
            Field::new(name, data_type.clone())
        };
        let new_fields = || types.iter().enumerate().map(new_field).collect::<Vec<_>>();

        // Consecutive rows of constants become one batch. A row with a subquery, or with a column
        // of an outer query, is a query of its own. The result is the union of all these.
        let is_constant = |row: &Vec<Expr>| {
            row.iter().all(|value| value.as_literal().is_some() || value.fields().next().is_none())
        };
        let mut branches = Vec::new();
        let mut next_row = 0;
        let mut computed_bytes = 0;
        for run in bound.chunk_by_mut(|a, b| is_constant(a) && is_constant(b)) {
            let written = &rows[next_row..next_row + run.len()];
            next_row += run.len();
            let plan = if is_constant(&run[0]) {
                let columns = self.evaluate_rows(run, written, &types, &mut computed_bytes)?;
                constant_rows(new_fields(), columns, written.len())
            } else {
                let mut row = Vec::new();
                for (value, data_type) in run[0].drain(..).zip(&types) {
                    row.push(coercion::implicit_cast(value, data_type, self.dialect)?);
                }
                let input = level.pending.take_for(&row).attach(Plan::single_row())?;
                input.project(new_fields().into_iter().zip(row).collect())
            };
            branches.push(BoundQuery::of(plan));
        }
        Ok(union(branches))
    }

    /// For each column, the type that holds its value in every row.
    fn values_types(
        &self,
        rows: &[Vec<Expr>],
        written: &[ValuesRow],
        width: usize,
    ) -> Result<Vec<DataType>> {
        let mut types = vec![DataType::Null; width];
        for (row, written) in rows.iter().zip(written) {
            for (column, value) in row.iter().enumerate() {
                if value.data_type != types[column] {
                    types[column] = widened(column, &types[column], &value.data_type, self.dialect)
                        .at(written.values[column].position)?;
                }
            }
        }
        Ok(types)
    }

    /// Evaluates rows of constants into columns, and leaves `rows` empty.
    ///
    /// `computed_bytes` sums the sizes of the values that are not literals. It is held to the
    /// memory allowance, since a short expression can make a huge value.
    fn evaluate_rows(
        &mut self,
        rows: &mut [Vec<Expr>],
        written: &[ValuesRow],
        types: &[DataType],
        computed_bytes: &mut usize,
    ) -> Result<Vec<Column>> {
        let mut builders: Vec<ColumnBuilder> = types.iter().map(ColumnBuilder::new).collect();
        for (row, written) in rows.iter_mut().zip(written) {
            for (column, value) in row.drain(..).enumerate() {
                let is_literal = value.as_literal().is_some();
                let position = written.values[column].position;
                let value =
                    coercion::implicit_cast(value, &types[column], self.dialect).at(position)?;
                let value = self.evaluate(&value).at(position)?;
                if !is_literal {
                    *computed_bytes += value.bytes();
                }
                self.context.call.allowance.check_batch(*computed_bytes).at(position)?;
                builders[column].push(&value);
            }
        }
        Ok(builders.into_iter().map(ColumnBuilder::finish).collect())
    }

    pub(super) fn values_row(
        &mut self,
        values: &[Expression],
        position: Position,
        width: usize,
        target: Option<&[&TableColumn]>,
    ) -> Result<Vec<Expr>> {
        if values.len() != width {
            let values = counted(values.len(), "value");
            let columns = counted(width, "column");
            return Err(error!(Invalid, "this row has {values} for {columns}").at(position));
        }
        match target {
            Some(columns) => values
                .iter()
                .zip(columns)
                .map(|(value, column)| self.assigned(value, column))
                .collect(),
            None => self.expressions(values),
        }
    }

    /// `range([start,] stop [, step])`, or `generate_series`, which includes `stop`.
    pub(super) fn range(&mut self, name: &str, args: &[Expression]) -> Result<BoundQuery> {
        let (bounds, level) =
            self.with_level(Scope::default(), Clause::PerRow("FROM"), |binder| {
                binder.expressions(args)
            })?;
        if bounds
            .iter()
            .any(|bound| !bound.data_type.is_integer() || bound.fields().next().is_some())
        {
            // A series of times, or one that depends on other rows, is made as an array.
            let array = self.function(name, bounds)?;
            let generator = Generator::bind("explode", vec![array], self.dialect)?;
            let field = Field::new(name, generator.columns[0].1.clone());
            let generate = Generate { generator, fields: vec![field.clone()], outer: false };
            let plan = level.pending.attach(Plan::single_row())?.then(Operator::Generate(generate));
            return Ok(BoundQuery { plan, columns: vec![(name.into(), field)] });
        }
        let mut numbers = Vec::new();
        for (bound, arg) in bounds.iter().zip(args) {
            let null = || error!(Invalid, "the bound of a range cannot be NULL").at(arg.position);
            numbers.push(self.evaluate(bound).at(arg.position)?.as_int().ok_or_else(null)?);
        }
        // Spark's column is `id`, and its fourth argument only says how to divide the work.
        let name = if self.dialect.library == Library::Spark && name == "range" {
            numbers.truncate(3);
            "id"
        } else {
            name
        };
        let (start, stop, step) = match numbers[..] {
            [stop] => (0, stop, 1),
            [start, stop] => (start, stop, 1),
            [start, stop, step] if step != 0 => (start, stop, step),
            _ => bail!(
                Invalid,
                "the usage is {name}([start,] stop [, step]), with a step that is not 0"
            ),
        };
        let span = (stop - start) * step.signum() + i128::from(name == "generate_series");
        let count = (span.max(0) + step.abs() - 1) / step.abs();
        if count <= MAX_LISTED {
            let plan = listed_numbers(name, (0..count).map(|index| start + index * step));
            return Ok(BoundQuery::of(plan));
        }
        let field = Field::new(name, DataType::BigInt);
        limits::check(usize::try_from(count).unwrap_or(usize::MAX), 1 << 62, "numbers in a range")?;
        let numbers =
            Numbers { field, start: start as i64, step: step as i64, count: count as u64 };
        Ok(BoundQuery::of(Plan::new(Operator::Numbers(numbers), Vec::new())))
    }
}

/// A plan of one BIGINT column that holds `numbers`.
fn listed_numbers(name: &str, numbers: impl Iterator<Item = i128>) -> Plan {
    let numbers: Vec<Scalar> = numbers.map(Scalar::Int).collect();
    let column = Column::from_scalars(&DataType::BigInt, &numbers);
    constant_rows(vec![Field::new(name, DataType::BigInt)], vec![column], numbers.len())
}
