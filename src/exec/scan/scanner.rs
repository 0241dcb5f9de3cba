//! A scan, compiled: its columns by position, and the tests that a row has to pass.

use super::conditions::Conditions;
use crate::base::error::{Error, ErrorKind, Result, error};
use crate::catalog::{Partition, Table};
use crate::exec::Context;
use crate::exec::sort::SortColumn;
use crate::expr::Predicate;
use crate::expr::{ColumnId, Field};
use crate::plan::{Scan, ScanColumn};
use crate::storage::ExtentReader;
use crate::storage::columnar::Filter;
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
    pub tests: Vec<Test>,
    pub context: Context,
}

pub type Filters = [(ColumnId, ColumnFilter)];

pub enum Test {
    Filter {
        column: usize,
        filter: Arc<Filter>,
        role: Role,
    },
    /// `columns` are the predicate's input, and `nodes` is its size.
    Predicate {
        columns: Vec<usize>,
        predicate: Predicate,
        nodes: u32,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Required,
    /// A join tests the rows again.
    Optional,
    /// It is never run on rows.
    Pruning,
}

impl Scanner {
    pub fn new(
        scan: &Scan,
        output: &[Field],
        (required, join_filters): (&Filters, &Filters),
        context: &Context,
    ) -> Result<Self> {
        let places: BTreeMap<_, _> =
            scan.columns.iter().enumerate().map(|(place, (field, _))| (field.id, place)).collect();
        let place = |id: ColumnId| {
            places.get(&id).copied().ok_or_else(|| error!(Internal, "a scan lacks a column"))
        };
        let Conditions { filters, predicates, implied } = Conditions::new(&scan.filters);
        let mut tests = Vec::new();
        for (filters, role) in [
            (&filters[..], Role::Required),
            (required, Role::Required),
            (join_filters, Role::Optional),
            (&implied, Role::Pruning),
        ] {
            for (id, filter) in filters {
                let column = place(*id)?;
                let filter =
                    Arc::new(Filter::new(filter.clone(), &scan.columns[column].0.data_type));
                tests.push(Test::Filter { column, filter, role });
            }
        }
        for condition in predicates {
            let columns = condition.columns().into_iter().map(place).collect::<Result<Vec<_>>>()?;
            let fields: Vec<_> =
                columns.iter().map(|&column| scan.columns[column].0.clone()).collect();
            let (predicate, nodes) = (
                context.predicate(&condition, &fields)?,
                condition.nodes().take(1000).count() as u32,
            );
            tests.push(Test::Predicate { columns, predicate, nodes });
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

    pub fn blame(&self, error: Error) -> Error {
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
    ) -> Result<Vec<SortColumn>> {
        let mut keys = Vec::new();
        for key in partition.layout.sorted_by.iter().take(count) {
            let column = self
                .columns
                .iter()
                .position(|(_, column)| *column == ScanColumn::Stored(key.column));
            let column = column
                .ok_or_else(|| error!(Internal, "a scan lacks a column that it merges on"))?;
            let position =
                self.output.iter().position(|&output| output == column).unwrap_or_else(|| {
                    self.output.push(column);
                    self.output.len() - 1
                });
            keys.push(SortColumn { position, order: SortOrder::stored(key.descending) });
        }
        Ok(keys)
    }
}
