//! The results of binding a query or a FROM clause: a plan, with the names of its columns.

use super::scope::Scope;
use crate::expr::{Expr, Field};
use crate::plan::Plan;
use crate::types::DataType;

/// A bound query. Invariant: the plan's fields are exactly those of `columns`, and no two are the
/// same.
pub(super) struct Rows {
    pub plan: Plan,
    /// A field keeps its first name as it passes through, so the name that SQL knows it by is
    /// beside it.
    pub columns: Vec<(String, Field)>,
}

impl Rows {
    pub fn of(plan: Plan) -> Self {
        Self {
            columns: plan
                .fields()
                .into_iter()
                .map(|field| (field.name.to_string(), field))
                .collect(),
            plan,
        }
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|(_, field)| field.clone()).collect()
    }

    pub fn schema(&self) -> Vec<(String, DataType)> {
        self.columns.iter().map(|(name, field)| (name.clone(), field.data_type.clone())).collect()
    }
}

pub(super) fn pass_through(field: &Field) -> (Field, Expr) {
    (field.clone(), field.expr())
}

/// The column that holds `value`: its own if it is one, and otherwise a new one.
pub(super) fn column_for(name: &str, value: Expr) -> (Field, Expr) {
    (value.as_column().cloned().unwrap_or_else(|| Field::new(name, value.data_type.clone())), value)
}

/// Rows, and the names that their columns go by.
pub(super) struct Input {
    pub plan: Plan,
    pub scope: Scope,
}
