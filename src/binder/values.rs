//! Rows that the statement spells out: VALUES, and `range`.

use super::errors::{At, counted};
use super::level::Clause;
use super::rows::{BoundQuery, constant_rows};
use super::scope::Scope;
use super::set_operation::{union, widened};
use super::state::Binder;
use crate::base::error::{Position, Result, bail, error};
use crate::catalog::TableColumn;
use crate::expr::{Expr, Field, Generator, Op, coercion};
use crate::plan::{Generate, Operator, Plan};
use crate::sql::{Arithmetic, Comparison, Expression, ValuesRow, limits};
use crate::types::{Column, ColumnBuilder, DataType, Scalar};

/// A range of up to this many numbers is listed in the plan.
const MAX_LISTED: i128 = 1 << 16;
/// In a longer range, each step turns one number into this many.
const FAN_OUT: i128 = 64;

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
        if count <= MAX_LISTED {
            let (plan, _) = listed_numbers(name, (0..count).map(|index| start + index * step));
            return Ok(BoundQuery::of(plan));
        }
        limits::check(
            usize::try_from(span).unwrap_or(usize::MAX),
            1 << 62,
            "numbers between the bounds of a range",
        )?;
        let (plan, index) = self.indexes_below(name, count)?;
        let offset = arithmetic(Arithmetic::Multiply, index, big_int(step));
        let value = arithmetic(Arithmetic::Add, offset, big_int(start));
        Ok(BoundQuery::of(plan.project(vec![(Field::new(name, DataType::BigInt), value)])))
    }

    /// A plan for the numbers `0..count` that lists only a few of them, and the expression for
    /// each.
    ///
    /// It lists every `stride`th number, and then fills the gaps by exploding arrays of offsets.
    /// With a fan-out of 4, and a count of 30:
    ///
    /// ```text
    /// listed                  0                      16
    /// + [0, 4, 8, 12]         0    4    8     12     16 ... 28
    /// + [0, 1, 2, 3]          0-3  4-7  8-11  12-15  16 ... 31, and a filter drops 30 and 31
    /// ```
    fn indexes_below(&self, name: &str, count: i128) -> Result<(Plan, Expr)> {
        let mut stride = 1;
        while count / stride > MAX_LISTED / FAN_OUT {
            stride *= FAN_OUT;
        }
        let (mut plan, listed) = listed_numbers(name, (0..count).step_by(stride as usize));
        let mut index = listed.expr();
        while stride > 1 {
            stride /= FAN_OUT;
            let offsets =
                Scalar::List((0..FAN_OUT).map(|offset| Scalar::Int(offset * stride)).collect());
            let offsets = Expr::literal(offsets, DataType::Array(DataType::BigInt.into()));
            let generator = Generator::bind("explode", vec![offsets], self.dialect)?;
            let offset = Field::new("offset", DataType::BigInt);
            let sum = Field::new("index", DataType::BigInt);
            let added = arithmetic(Arithmetic::Add, index, offset.expr());
            index = sum.expr();
            let explode = Generate { generator, fields: vec![offset], outer: false };
            plan = plan.then(Operator::Generate(explode)).project(vec![(sum, added)]);
        }
        let is_in_range = index.clone().compare(Comparison::Less, big_int(count));
        Ok((plan.filter([is_in_range]), index))
    }
}

/// A plan of one BIGINT column that holds `numbers`, and that column's field.
fn listed_numbers(name: &str, numbers: impl Iterator<Item = i128>) -> (Plan, Field) {
    let field = Field::new(name, DataType::BigInt);
    let numbers: Vec<Scalar> = numbers.map(Scalar::Int).collect();
    let column = Column::from_scalars(&DataType::BigInt, &numbers);
    (constant_rows(vec![field.clone()], vec![column], numbers.len()), field)
}

fn big_int(value: i128) -> Expr {
    Expr::literal(Scalar::Int(value), DataType::BigInt)
}

fn arithmetic(op: Arithmetic, left: Expr, right: Expr) -> Expr {
    Expr::new(Op::Arithmetic(op), vec![left, right], DataType::BigInt)
}
