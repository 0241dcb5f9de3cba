//! Binds UNPIVOT, which turns columns into rows.
//!
//! ```text
//!     wide UNPIVOT (n FOR q IN (q1, q2))
//!  => SELECT shop, q, n FROM wide LATERAL VIEW stack(2, 'q1', q1, 'q2', q2) AS q, n WHERE n IS NOT NULL
//! ```

use super::errors::{At, counted};
use super::level::Clause;
use super::rows::{BoundQuery, BoundRelation, named_fields, pass_through};
use super::state::Binder;
use crate::base::error::{Result, error};
use crate::expr::{ColumnSet, Expr, Field, Generator, coercion};
use crate::plan::{Generate, Operator};
use crate::sql::{LabelledRow, Unpivot};
use crate::types::DataType;

/// One of the rows that each input row becomes.
struct OutputRow {
    label: String,
    values: Vec<Expr>,
}

impl Binder<'_> {
    pub(super) fn unpivot(
        &mut self,
        input: BoundRelation,
        unpivot: &Unpivot,
    ) -> Result<BoundQuery> {
        let (rows, level) = self.with_level(input.scope, Clause::PerRow("UNPIVOT"), |binder| {
            let mut rows = Vec::new();
            for row in &unpivot.rows {
                let bound = binder
                    .for_each_column(|binder| binder.output_row(row, unpivot.values.len()))?;
                rows.extend(bound.into_iter().map(|(_, row)| row));
            }
            Ok(rows)
        })?;
        let mut fields = vec![Field::new(unpivot.name.text.as_str(), DataType::String)];
        for (place, name) in unpivot.values.iter().enumerate() {
            let data_type = self.type_of_all(&rows, place).at(name.position)?;
            fields.push(Field::new(name.text.as_str(), data_type));
        }

        let read: ColumnSet =
            rows.iter().flat_map(|row| &row.values).flat_map(Expr::columns).collect();
        let mut args = vec![Expr::literal(rows.len() as i64, DataType::Int)];
        for OutputRow { label, values } in rows {
            args.push(Expr::literal(label.as_str(), DataType::String));
            for (value, field) in values.into_iter().zip(&fields[1..]) {
                args.push(coercion::implicit_cast(value, &field.data_type, self.dialect)?);
            }
        }
        let generator = Generator::bind("stack", args, Default::default())?;
        let generate = Generate { generator, fields: fields.clone(), outer: false };
        let mut plan = level.pending.attach(input.plan)?.then(Operator::Generate(generate));
        if !unpivot.include_nulls {
            plan = plan.filter([Expr::any(
                fields[1..].iter().map(|value| value.expr().null_test().negated()),
            )]);
        }
        let kept = level.scope.within(&[]).filter(|column| !read.contains(&column.field.id));
        let mut columns: Vec<_> =
            kept.map(|column| (column.name.clone(), column.field.clone())).collect();
        columns.extend(named_fields(&fields));
        Ok(BoundQuery {
            plan: plan.project(columns.iter().map(|(_, field)| pass_through(field)).collect()),
            columns,
        })
    }

    fn output_row(&mut self, row: &LabelledRow, width: usize) -> Result<OutputRow> {
        if row.values.len() != width {
            let error = error!(
                Invalid,
                "there are {} for {}",
                counted(row.values.len(), "column"),
                counted(width, "value")
            );
            return Err(error.at(row.values[0].position));
        }
        let values = self.expressions(&row.values)?;
        let scope = &self.level().scope;
        let names: Vec<_> = values
            .iter()
            .filter_map(|value| value.fields().next())
            .map(|it| scope.name_of(it))
            .collect();
        Ok(OutputRow { label: row.label.clone().unwrap_or_else(|| names.join("_")), values })
    }

    /// The type that holds the value at `place` in every row.
    fn type_of_all(&self, rows: &[OutputRow], place: usize) -> Result<DataType> {
        let mut common = DataType::Null;
        for OutputRow { label, values } in rows {
            let own = &values[place].data_type;
            let clash = || {
                error!(Invalid, "{label} is {own}, and the columns before it are {common}")
                    .with_hint("CAST them to one type")
            };
            common = coercion::common_type(&common, own, self.dialect).ok_or_else(clash)?;
        }
        Ok(common)
    }
}
