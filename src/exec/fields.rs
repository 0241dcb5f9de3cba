//! Turns a plan's columns, which have ids, into positions in a batch.

use std::collections::HashMap;

use crate::base::error::{Result, error};
use crate::expr::Field;

/// Where each of `wanted` is among `fields`.
pub fn positions(wanted: &[Field], fields: &[Field]) -> Result<Vec<usize>> {
    let known: HashMap<_, _> =
        fields.iter().enumerate().map(|(position, field)| (field.id, position)).collect();
    let position = |field: &Field| {
        known
            .get(&field.id)
            .copied()
            .ok_or_else(|| error!(Internal, "column {} is missing from the plan", field.name))
    };
    wanted.iter().map(position).collect()
}
