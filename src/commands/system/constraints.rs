//! Makes the rows of the system tables that show keys and checks.

use super::cells::{SystemRows, number, text, yes_or_no};
use crate::base::error::Result;
use crate::binder::definition;
use crate::catalog::{Constraint, ConstraintKind, Table};
use crate::types::Scalar;

/// `information_schema.table_constraints`
pub fn table_constraints(table: &Table) -> Result<SystemRows> {
    let row = |constraint: &Constraint| {
        let check = match &constraint.kind {
            ConstraintKind::Check { sql, .. } => text(sql),
            _ => Scalar::Null,
        };
        vec![
            text(&constraint.name),
            text(constraint.keyword()),
            yes_or_no(constraint.is_enforced),
            check,
            text(definition::constraint(table, constraint)),
        ]
    };
    Ok(table.constraints.iter().map(row).collect())
}

/// `information_schema.key_column_usage`
pub fn key_column_usage(table: &Table) -> Result<SystemRows> {
    let mut rows = Vec::new();
    for key in table.constraints.iter().filter(|it| it.is_key() || it.reference().is_some()) {
        let reference = key.reference();
        for (place, column) in table.column_names(&key.columns).iter().enumerate() {
            rows.push(vec![
                text(&key.name),
                text(column),
                number(place as u64 + 1),
                reference.map(|it| it.parent.database.as_str()).into(),
                reference.map(|it| it.parent.name.as_str()).into(),
                reference.and_then(|it| it.columns.get(place)).map(String::as_str).into(),
            ]);
        }
    }
    Ok(rows)
}
