//! Rows that the statement spells out: VALUES, and `range`.

use super::errors::{At, counted};
use super::level::Clause;
use super::query::{union, widened};
use super::rows::Rows;
use super::scope::Scope;
use super::state::Binder;
use crate::base::error::{Position, Result, bail, error};
use crate::catalog::TableColumn;
use crate::expr::{Expr, Field, Generator, Op, coercion};
use crate::plan::{Generate, Operator, Plan, Values};
use crate::sql::{Arithmetic, Comparison, Expression, ValuesRow, limits};
use crate::types::{Batch, Column, ColumnBuilder, DataType, Scalar};

fn constant_rows(fields: Vec<Field>, columns: Vec<Column>, rows: usize) -> Plan {
    Plan::new(Operator::Values(Values { fields, rows: Batch::new(columns, rows) }), Vec::new())
}

impl Binder<'_> {
    /// With the `target` of an INSERT, each value is converted straight to its column's type, and
    /// may be `DEFAULT`.
    pub(super) fn values(
        &mut self,
        rows: &[ValuesRow],
        target: Option<&[&TableColumn]>,
    ) -> Result<Rows> {
        let width = target.map_or(rows[0].values.len(), <[_]>::len);
        limits::check(width, limits::COLUMNS, "columns")?;
        let (mut bound, mut level) =
            self.within(Scope::default(), Clause::Row("VALUES"), |binder| {
                rows.iter()
                    .map(|row| binder.values_row(&row.values, row.position, width, target))
                    .collect::<Result<Vec<_>>>()
            })?;
        let mut types = vec![DataType::Null; width];
        for (row, written) in bound.iter().zip(rows) {
            for (column, value) in row.iter().enumerate() {
                if value.data_type != types[column] {
                    types[column] = widened(column, &types[column], &value.data_type, self.dialect)
                        .at(written.values[column].position)?;
                }
            }
        }
        let name = |column: usize| {
            rows[0]
                .names
                .get(column)
                .map_or_else(|| format!("col{}", column + 1), |name| name.text.clone())
        };
        let new_fields = || {
            types
                .iter()
                .enumerate()
                .map(|(column, to)| Field::new(name(column), to.clone()))
                .collect::<Vec<_>>()
        };

        // Rows of constants become one batch. A row with a subquery, or with an outer column, is a
        // query of its own.
        let is_constant = |row: &Vec<Expr>| {
            row.iter().all(|value| value.as_literal().is_some() || value.fields().next().is_none())
        };
        let (mut branches, mut next, mut made_bytes) = (Vec::new(), 0, 0);
        for run in bound.chunk_by_mut(|a, b| is_constant(a) && is_constant(b)) {
            let written = &rows[next..next + run.len()];
            next += run.len();
            if !is_constant(&run[0]) {
                let row = run[0]
                    .drain(..)
                    .zip(&types)
                    .map(|(value, to)| coercion::implicit_cast(value, to, self.dialect))
                    .collect::<Result<Vec<_>>>()?;
                let input = level.pending.take_for(&row).attach(Plan::single_row())?;
                branches.push(Rows::of(input.project(new_fields().into_iter().zip(row).collect())));
                continue;
            }
            let mut builders: Vec<ColumnBuilder> = types.iter().map(ColumnBuilder::new).collect();
            for (row, written) in run.iter_mut().zip(written) {
                for (column, value) in row.drain(..).enumerate() {
                    let (is_written_out, position) =
                        (value.as_literal().is_some(), written.values[column].position);
                    let value = coercion::implicit_cast(value, &types[column], self.dialect)
                        .at(position)?;
                    let value = self.evaluate(&value).at(position)?;
                    made_bytes += if is_written_out { 0 } else { value.bytes() };
                    self.context.call.allowance.check_batch(made_bytes).at(position)?;
                    builders[column].push(&value);
                }
            }
            let columns = builders.into_iter().map(ColumnBuilder::finish).collect();
            branches.push(Rows::of(constant_rows(new_fields(), columns, run.len())));
        }
        Ok(union(branches))
    }

    pub(super) fn values_row(
        &mut self,
        values: &[Expression],
        position: Position,
        width: usize,
        target: Option<&[&TableColumn]>,
    ) -> Result<Vec<Expr>> {
        if values.len() != width {
            let (values, columns) = (counted(values.len(), "value"), counted(width, "column"));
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
    pub(super) fn range(&mut self, name: &str, args: &[Expression]) -> Result<Rows> {
        /// A long range is a list of at most this many numbers, each of which is then spread over
        /// those after it.
        const LISTED: i128 = 1 << 16;
        const SPREAD: i128 = 64;
        let mut numbers = Vec::new();
        for arg in args {
            match self.constant(arg, "the bound of a range")? {
                (Scalar::Int(number), data_type) if data_type.is_integer() => numbers.push(number),
                _ => return Err(error!(Invalid, "{name} takes whole numbers").at(arg.position)),
            }
        }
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
        let listing = |numbers: Vec<i128>| {
            let (field, rows) = (Field::new(name, DataType::BigInt), numbers.len());
            let column = Column::from_scalars(
                &DataType::BigInt,
                &numbers.into_iter().map(Scalar::Int).collect::<Vec<_>>(),
            );
            (constant_rows(vec![field.clone()], vec![column], rows), field)
        };
        if count <= LISTED {
            return Ok(Rows::of(listing((0..count).map(|index| start + index * step).collect()).0));
        }
        limits::check(
            usize::try_from(span).unwrap_or(usize::MAX),
            1 << 62,
            "numbers between the bounds of a range",
        )?;

        let integer = |value: i128| Expr::literal(Scalar::Int(value), DataType::BigInt);
        let apply = |op, a, b| Expr::new(Op::Arithmetic(op), vec![a, b], DataType::BigInt);
        let mut stride = 1;
        while count / stride > LISTED / SPREAD {
            stride *= SPREAD;
        }
        let (mut plan, first) = listing((0..count).step_by(stride as usize).collect());
        let mut index = first.expr();
        while stride > 1 {
            stride /= SPREAD;
            let offsets =
                Scalar::List((0..SPREAD).map(|offset| Scalar::Int(offset * stride)).collect());
            let generator = Generator::bind(
                "explode",
                vec![Expr::literal(offsets, DataType::Array(DataType::BigInt.into()))],
                self.dialect,
            )?;
            let (offset, sum) =
                (Field::new("offset", DataType::BigInt), Field::new("index", DataType::BigInt));
            let added =
                apply(Arithmetic::Add, std::mem::replace(&mut index, sum.expr()), offset.expr());
            plan = plan
                .then(Operator::Generate(Generate {
                    generator,
                    fields: vec![offset],
                    outer: false,
                }))
                .project(vec![(sum, added)]);
        }
        let value = apply(
            Arithmetic::Add,
            apply(Arithmetic::Multiply, index.clone(), integer(step)),
            integer(start),
        );
        let plan = plan.filter([index.compare(Comparison::Less, integer(count))]);
        Ok(Rows::of(plan.project(vec![(Field::new(name, DataType::BigInt), value)])))
    }
}
