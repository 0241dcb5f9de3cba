//! Finds the scans that a top-N can spare work, and what it can ask of each.

use std::sync::Arc;

use super::cutoff::Cutoff;
use crate::expr::{ColumnId, Expr, Field};
use crate::plan::{JoinMethod, PhysicalOperator, PhysicalPlan, PreservedRows};
use crate::types::SortOrder;

/// A larger sort key is not computed twice.
const MAX_KEY_NODES: usize = 100;

/// What a top-N asks of the scans below it. A scan may ignore any of it.
#[derive(Default)]
pub struct TopRows {
    /// The columns of scans that become the first sort key, and the cutoff for their values.
    pub cutoff: Option<(Vec<ColumnId>, Arc<Cutoff>)>,
    pub ranking: Option<Ranking>,
}

/// For a scan whose every row reaches the top-N: of any of its rows, only the first few are wanted.
#[derive(Clone)]
pub struct Ranking {
    /// The sort keys, in terms of the scan's columns.
    pub keys: Vec<(Expr, SortOrder)>,
    pub limit: usize,
}

impl TopRows {
    pub fn new(input: &PhysicalPlan, keys: &[(Field, SortOrder)], limit: u64) -> Self {
        let (Some((first, order)), Ok(limit @ 1..)) = (keys.first(), usize::try_from(limit)) else {
            return Self::default();
        };
        let columns = scanned_columns(input, first);
        let has_cutoff = !columns.is_empty() && !first.data_type.is_nested();
        let keys = keys.iter().map(|(field, order)| (field.expr(), *order)).collect();
        Self {
            cutoff: has_cutoff.then(|| (columns, Arc::new(Cutoff::new(*order)))),
            ranking: keys_at_scan(input, keys).map(|keys| Ranking { keys, limit }),
        }
    }

    /// The place among a scan's columns of the one that has a cutoff, and that cutoff.
    pub fn cutoff_among<'a>(
        &self,
        mut fields: impl Iterator<Item = &'a Field>,
    ) -> Option<(usize, Arc<Cutoff>)> {
        let (columns, cutoff) = self.cutoff.as_ref()?;
        Some((fields.position(|field| columns.contains(&field.id))?, cutoff.clone()))
    }
}

/// The columns of scans that become `column` of the plan, where dropping a row of the scan only
/// drops the rows that it becomes.
fn scanned_columns(plan: &PhysicalPlan, column: &Field) -> Vec<ColumnId> {
    let of_input = |number: usize, column: &Field| match &plan.inputs[number] {
        input if input.fields.contains(column) => scanned_columns(input, column),
        _ => Vec::new(),
    };
    match &plan.operator {
        PhysicalOperator::Scan(..) | PhysicalOperator::FileScan(_) => vec![column.id],
        PhysicalOperator::Filter(_) | PhysicalOperator::Generate(_) => of_input(0, column),
        PhysicalOperator::Project(project) => {
            let definition = project.columns.iter().find(|(field, _)| field == column);
            let source = definition.and_then(|(_, expr)| expr.as_unchanged_column());
            source.map_or(Vec::new(), |source| of_input(0, source))
        }
        PhysicalOperator::Join(join)
            if matches!(join.method, JoinMethod::Map { .. })
                && join.preserved_build_rows() == PreservedRows::None =>
        {
            of_input(0, column)
        }
        PhysicalOperator::Union(union) => {
            let place = union.fields.iter().position(|field| field == column);
            let branches = union.branches.iter().enumerate();
            branches
                .flat_map(|(number, fields)| place.map(|place| of_input(number, &fields[place])))
                .flatten()
                .collect()
        }
        _ => Vec::new(),
    }
}

/// The keys in terms of a stored table's columns, if the plan only computes columns from that table.
fn keys_at_scan(
    plan: &PhysicalPlan,
    mut keys: Vec<(Expr, SortOrder)>,
) -> Option<Vec<(Expr, SortOrder)>> {
    match &plan.operator {
        PhysicalOperator::Scan(..) => {
            keys.iter().all(|(key, _)| !key.is_volatile()).then_some(keys)
        }
        PhysicalOperator::Project(project) => {
            let definition = |column: &Field| {
                project
                    .columns
                    .iter()
                    .find(|(field, _)| field == column)
                    .map(|(_, expr)| expr.clone())
            };
            for (key, _) in &mut keys {
                key.substitute(&definition);
            }
            // Substituting can double a key's size at each projection.
            let is_small = keys.iter().all(|(key, _)| key.nodes().nth(MAX_KEY_NODES).is_none());
            keys_at_scan(&plan.inputs[0], Some(keys).filter(|_| is_small)?)
        }
        _ => None,
    }
}
