//! The tests that a row of a scan has to pass, compiled from the scan's conditions.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::conditions::Conditions;
use crate::base::error::{Result, error};
use crate::exec::OperatorContext;
use crate::exec::cutoff::Cutoff;
use crate::expr::{ColumnId, Expr, Field, Predicate};
use crate::storage::columnar::ScanFilter;
use crate::types::DataType;
use crate::types::filter::ColumnFilter;

pub type Filters = [(ColumnId, ColumnFilter)];

/// The filters that a scan is given besides its own conditions.
#[derive(Clone, Copy)]
pub struct ExtraFilters<'a> {
    /// Every row that is output must meet these.
    pub required: &'a Filters,
    /// These come from joins, which test the rows again.
    pub optional: &'a Filters,
}

/// A condition that rows must meet. A filter tests one column and can run on its encoded values; a
/// predicate is any other condition.
pub enum ScanTest {
    Filter {
        column: usize,
        filter: Arc<ScanFilter>,
        role: FilterRole,
    },
    /// A top-N above wants no row whose value sorts after the cutoff.
    Cutoff {
        column: usize,
        data_type: DataType,
        cutoff: Arc<Cutoff>,
    },
    /// `columns` are the predicate's input, and `nodes` is its size.
    Predicate {
        columns: Vec<usize>,
        predicate: Predicate,
        nodes: u32,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FilterRole {
    /// The scan must drop every row that fails it.
    Required,
    /// It may be left out, since a join tests the rows again.
    Optional,
    /// It only skips row groups by their bounds, and is never run on rows.
    Pruning,
}

/// The places of a scan's columns, by which its tests name them.
pub struct ColumnPlaces<'a> {
    fields: Vec<&'a Field>,
    by_id: BTreeMap<ColumnId, usize>,
}

impl<'a> ColumnPlaces<'a> {
    pub fn new(fields: impl Iterator<Item = &'a Field>) -> Self {
        let fields: Vec<_> = fields.collect();
        let by_id = fields.iter().enumerate().map(|(place, field)| (field.id, place)).collect();
        Self { fields, by_id }
    }

    pub fn of(&self, id: ColumnId) -> Result<usize> {
        self.by_id.get(&id).copied().ok_or_else(|| error!(Internal, "a scan lacks a column"))
    }

    pub fn of_all(&self, fields: &[Field]) -> Result<Vec<usize>> {
        fields.iter().map(|field| self.of(field.id)).collect()
    }
}

impl ScanTest {
    pub fn compile(
        conditions: &[Expr],
        extra: ExtraFilters,
        places: &ColumnPlaces,
        context: &OperatorContext,
    ) -> Result<Vec<Self>> {
        let Conditions { filters, predicates, implied } = Conditions::new(conditions);
        let mut tests = Vec::new();
        for (filters, role) in [
            (&filters[..], FilterRole::Required),
            (extra.required, FilterRole::Required),
            (extra.optional, FilterRole::Optional),
            (&implied, FilterRole::Pruning),
        ] {
            for (id, filter) in filters {
                let column = places.of(*id)?;
                let filter = ScanFilter::new(filter.clone(), &places.fields[column].data_type);
                tests.push(Self::Filter { column, filter: Arc::new(filter), role });
            }
        }
        if let Some((column, cutoff)) = context.top_rows.cutoff_among(places.fields.iter().copied())
        {
            tests.push(Self::Cutoff {
                column,
                data_type: places.fields[column].data_type.clone(),
                cutoff,
            });
        }
        for condition in predicates {
            let columns = condition.columns().into_iter().map(|id| places.of(id));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let fields: Vec<_> =
                columns.iter().map(|&column| places.fields[column].clone()).collect();
            let predicate = context.predicate(&condition, &fields)?;
            let nodes = condition.nodes().take(1000).count() as u32;
            tests.push(Self::Predicate { columns, predicate, nodes });
        }
        Ok(tests)
    }
}
