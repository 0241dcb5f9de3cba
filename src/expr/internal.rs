//! Expressions that only the optimizer writes. SQL has no name for them.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use super::function::Traits;
use super::{BoundFunction, Evaluator, Expr, Field, LossTally, Op};
use crate::base::cold_sort::ColdSort;
use crate::base::error::{ErrorKind, Result};
use crate::types::{Batch, Column, DataType};

impl Expr {
    /// A BIGINT that is different for each row that computes it.
    ///
    /// The numbers mean nothing else, so runs of one plan may share the counter, and it does not
    /// count as stateful.
    pub fn unique_number() -> Self {
        let next = AtomicI64::new(0);
        let kernel = move |args: &Batch, _: &mut LossTally| {
            let count = args.rows as i64;
            let first = next.fetch_add(count, Relaxed);
            Ok(Column::from((first..first + count).collect::<Vec<_>>()))
        };
        let traits = Traits { volatile: true, ..Traits::default() };
        let function = BoundFunction::new("unique_number", traits, Arc::new(kernel));
        Self::new(Op::Call(function), Vec::new(), DataType::BigInt)
    }

    /// This expression's value, or NULL in the rows for which it fails.
    pub fn or_null_on_failure(&self) -> Result<Self> {
        // The expression becomes the kernel of a call whose arguments are the columns that it
        // reads.
        let mut fields: Vec<Field> = self.fields().cloned().collect();
        fields.cold_sort_by_key(|field| field.id);
        fields.dedup();
        let evaluator = Evaluator::new(std::slice::from_ref(self), &fields)?;
        let data_type = self.data_type.clone();
        let kernel = move |args: &Batch, _: &mut LossTally| {
            let mut pieces = Vec::new();
            evaluate_by_halves(&mut evaluator.clone(), args, &data_type, &mut pieces)?;
            Ok(Column::concat(&data_type, pieces.iter()))
        };
        // Functions are compared by name, so the name has to say what is computed.
        let name = format!("try[{self}]");
        let traits = Traits {
            sees_nulls: true,
            volatile: self.is_volatile(),
            stateful: self.is_stateful(),
            ..Traits::default()
        };
        let function = BoundFunction::new(name, traits, Arc::new(kernel));
        let args = fields.iter().map(Field::expr).collect();
        Ok(Self::new(Op::Call(function), args, self.data_type.clone()))
    }
}

/// Appends the values for `rows` to `pieces`. Rows that fail together are halved until each failure
/// stands alone.
fn evaluate_by_halves(
    evaluator: &mut Evaluator,
    rows: &Batch,
    data_type: &DataType,
    pieces: &mut Vec<Column>,
) -> Result<()> {
    match evaluator.evaluate(rows) {
        Ok(columns) => pieces.extend(columns),
        // Only a bad value becomes NULL. Running out of memory, for one, is still an error.
        Err(error) if error.kind() != ErrorKind::Data => return Err(error),
        Err(_) if rows.rows == 1 => pieces.push(Column::all_null(data_type, 1)),
        Err(_) => {
            let half = rows.rows / 2;
            evaluate_by_halves(evaluator, &rows.slice(0, half), data_type, pieces)?;
            evaluate_by_halves(evaluator, &rows.slice(half, rows.rows - half), data_type, pieces)?;
        }
    }
    Ok(())
}
