//! A scan, compiled: its columns by position, and the tests that a row has to pass.

use super::conditions::Conditions;
use crate::base::error::{Error, ErrorKind, Result, error};
use crate::catalog::{Partition, Table};
use crate::exec::OperatorContext;
use crate::exec::sort::KeyColumn;
use crate::expr::Predicate;
use crate::expr::{ColumnId, Field};
use crate::plan::{Scan, ScanColumn};
use crate::storage::ExtentReader;
use crate::storage::columnar::ScanFilter;
use crate::types::SortOrder;
use crate::types::filter::ColumnFilter;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What the cursors of one scan share. Columns are named by their place in `columns`.
pub struct Scanner {
    pub table: Arc<Table>,
    pub reader: ExtentReader,
    pub columns: Vec<(Field, ScanColumn)>,
    pub output: Vec<usize>,
    pub tests: Vec<ScanTest>,
    pub context: OperatorContext,
}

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

impl Scanner {
    pub fn new(
        scan: &Scan,
        output: &[Field],
        extra: ExtraFilters,
        context: &OperatorContext,
    ) -> Result<Self> {
        let places: BTreeMap<_, _> =
            scan.columns.iter().enumerate().map(|(place, (field, _))| (field.id, place)).collect();
        let place = |id: ColumnId| {
            places.get(&id).copied().ok_or_else(|| error!(Internal, "a scan lacks a column"))
        };
        let Conditions { filters, predicates, implied } = Conditions::new(&scan.filters);
        let mut tests = Vec::new();
        for (filters, role) in [
            (&filters[..], FilterRole::Required),
            (extra.required, FilterRole::Required),
            (extra.optional, FilterRole::Optional),
            (&implied, FilterRole::Pruning),
        ] {
            for (id, filter) in filters {
                let column = place(*id)?;
                let filter =
                    Arc::new(ScanFilter::new(filter.clone(), &scan.columns[column].0.data_type));
                tests.push(ScanTest::Filter { column, filter, role });
            }
        }
        for condition in predicates {
            let columns = condition.columns().into_iter().map(place).collect::<Result<Vec<_>>>()?;
            let fields: Vec<_> =
                columns.iter().map(|&column| scan.columns[column].0.clone()).collect();
            let predicate = context.predicate(&condition, &fields)?;
            let nodes = condition.nodes().take(1000).count() as u32;
            tests.push(ScanTest::Predicate { columns, predicate, nodes });
        }
        Ok(Self {
            table: scan.table.clone(),
            reader: context.execution.snapshot.reader(&scan.table),
            columns: scan.columns.clone(),
            output: output.iter().map(|field| place(field.id)).collect::<Result<_>>()?,
            tests,
            context: context.clone(),
        })
    }

    /// Names the table in an error that reports damage.
    pub fn with_location(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Corrupt {
            error.context(format_args!("table {}", self.table.name))
        } else {
            error
        }
    }

    /// The leading sort columns as places in the output, which gains any that it lacks.
    pub fn output_sort_keys(
        &mut self,
        partition: &Partition,
        count: usize,
    ) -> Result<Vec<KeyColumn>> {
        let mut keys = Vec::new();
        for key in partition.layout.sorted_by.iter().take(count) {
            let column = self
                .columns
                .iter()
                .position(|(_, column)| *column == ScanColumn::Stored(key.column));
            let column = column
                .ok_or_else(|| error!(Internal, "a scan lacks a column that it merges on"))?;
            let position = match self.output.iter().position(|&output| output == column) {
                Some(position) => position,
                None => {
                    self.output.push(column);
                    self.output.len() - 1
                }
            };
            keys.push(KeyColumn { position, order: SortOrder::stored(key.descending) });
        }
        Ok(keys)
    }
}
