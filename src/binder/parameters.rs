//! Parameters, and an INSERT that is given many rows of them at once.

use super::errors::At;
use super::level::Clause;
use super::rows::{BoundQuery, constant_rows, field_for_column};
use super::scope::Scope;
use super::state::Binder;
use crate::base::error::{Result, error};
use crate::catalog::TableColumn;
use crate::expr::Expr;
use crate::sql::{ExpressionKind, ValuesRow};
use crate::types::ColumnBuilder;

impl Binder<'_> {
    pub(super) fn parameter(&mut self, index: usize) -> Result<Expr> {
        let Some((value, data_type)) = self.context.parameters.get(index) else {
            return Err(error!(Misuse, "parameter {} has no value", index + 1));
        };
        if let Some(uses) = &mut self.parameter_uses {
            uses.mentions.push((index, None));
        }
        Ok(Expr::literal(value.clone(), data_type.clone()))
    }

    /// The one row of an INSERT's VALUES, once for each row of parameters.
    pub(super) fn repeated_values(
        &mut self,
        row: &ValuesRow,
        columns: &[&TableColumn],
    ) -> Result<BoundQuery> {
        let all = self.context.parameters;
        let count = self.context.parameter_rows;
        let mut builders: Vec<_> =
            columns.iter().map(|column| ColumnBuilder::new(&column.data_type)).collect();
        let filled = self.with_level(Scope::default(), Clause::PerRow("VALUES"), |binder| {
            for parameters in all.chunks(all.len() / count) {
                binder.context.parameters = parameters;
                for ((value, column), builder) in row.values.iter().zip(columns).zip(&mut builders)
                {
                    // Most values have their column's type already, and need no binding.
                    if let ExpressionKind::Parameter(index) = value.kind
                        && parameters[index].1 == column.data_type
                    {
                        builder.push(&parameters[index].0);
                        continue;
                    }
                    let assigned = binder.assigned(value, column)?;
                    builder.push(&binder.evaluate(&assigned).at(value.position)?);
                }
            }
            Ok(())
        });
        self.context.parameters = all;
        filled?;
        let fields = columns.iter().map(|column| field_for_column(column)).collect();
        let values = builders.into_iter().map(ColumnBuilder::finish).collect();
        Ok(BoundQuery::of(constant_rows(fields, values, count)))
    }
}
