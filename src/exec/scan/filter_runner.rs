//! Runs a filter on one column of the rows that a scan is testing, on its encoded form if it can.

use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use super::tested::TestedColumns;
use crate::base::error::Result;
use crate::exec::cutoff::Cutoff;
use crate::storage::columnar::{
    ChunkFilter, DecodedFilter, FilterVerdict, ScanFilter, SelectedRows,
};
use crate::types::filter::ColumnFilter;
use crate::types::{DataType, Scalar};

pub struct FilterRunner {
    column: usize,
    filter: Arc<ScanFilter>,
    encoded: ChunkFilter,
    decoded: DecodedFilter,
}

impl FilterRunner {
    pub fn new(column: usize, filter: Arc<ScanFilter>) -> Self {
        let encoded = ChunkFilter::new(filter.clone());
        let decoded = DecodedFilter::new(filter.clone());
        Self { column, filter, encoded, decoded }
    }

    pub fn judge(&self, group: &impl TestedColumns) -> FilterVerdict {
        group.judge(self.column, &self.filter)
    }

    /// Gets ready for the group's chunk, and returns the cost of running on it.
    pub fn prepare<G: TestedColumns>(&mut self, group: &mut G) -> Result<u32> {
        let Some(chunk) = group.encoded(self.column)? else { return Ok(G::FILTER_COST) };
        self.encoded.prepare(chunk);
        Ok(self.encoded.cost(chunk))
    }

    pub fn select(
        &mut self,
        group: &mut impl TestedColumns,
        rows: SelectedRows,
    ) -> Result<Vec<u32>> {
        let column = self.column;
        match group.encoded(column)? {
            Some(chunk) => {
                self.encoded.select(chunk, rows).map_err(|error| group.with_location(column, error))
            }
            None => Ok(self.decoded.select(&group.column(column, rows)?, rows)),
        }
    }
}

/// Keeps the rows that do not sort after the cutoff of a top-N.
pub struct CutoffRunner {
    column: usize,
    data_type: DataType,
    cutoff: Arc<Cutoff>,
    /// The value that `filters` were made for.
    value: Option<Arc<Scalar>>,
    /// A row must pass one of these, if there are any. No row passes two.
    filters: Vec<FilterRunner>,
}

impl CutoffRunner {
    pub fn new(column: usize, data_type: DataType, cutoff: Arc<Cutoff>) -> Self {
        Self { column, data_type, cutoff, value: None, filters: Vec::new() }
    }

    /// Catches up with the cutoff, and says whether it had moved.
    fn follow_cutoff(&mut self) -> bool {
        let Some(value) = self.cutoff.value() else { return false };
        if self.value.as_ref().is_some_and(|known| Arc::ptr_eq(known, &value)) {
            return false;
        }
        let order = self.cutoff.order;
        let bound = Included(Scalar::clone(&value));
        let values = match value.is_null() {
            true => None,
            false if order.descending => Some(ColumnFilter::Range(bound, Unbounded)),
            false => Some(ColumnFilter::Range(Unbounded, bound)),
        };
        let nulls = order.nulls_first.then_some(ColumnFilter::IsNull);
        let runner = |filter| {
            FilterRunner::new(self.column, ScanFilter::new(filter, &self.data_type).into())
        };
        self.filters = values.into_iter().chain(nulls).map(runner).collect();
        self.value = Some(value);
        true
    }

    /// Whether the group's bounds show that all its rows come too late.
    pub fn rules_out(&mut self, group: &impl TestedColumns) -> bool {
        self.follow_cutoff();
        !self.filters.is_empty()
            && self.filters.iter().all(|filter| filter.judge(group) == FilterVerdict::NoRow)
    }

    /// Gets ready for the group's chunk, and returns the cost of running on it.
    pub fn prepare(&mut self, group: &mut impl TestedColumns) -> Result<u32> {
        let costs = self.filters.iter_mut().map(|filter| filter.prepare(group));
        Ok(costs.collect::<Result<Vec<_>>>()?.first().copied().unwrap_or(0))
    }

    pub fn select(
        &mut self,
        group: &mut impl TestedColumns,
        rows: SelectedRows,
    ) -> Result<Vec<u32>> {
        if self.follow_cutoff() {
            self.prepare(group)?;
        }
        if self.filters.is_empty() {
            return Ok(rows.to_vec());
        }
        let mut passed = Vec::new();
        for filter in &mut self.filters {
            passed.extend(filter.select(group, rows)?);
        }
        passed.sort();
        Ok(passed)
    }
}
