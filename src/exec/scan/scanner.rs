//! The scan of a stored table, compiled: its columns by position, and the tests that a row has to pass.

use std::sync::Arc;

use super::ranking::Ranker;
use super::row_tests::{ColumnPlaces, ExtraFilters, ScanTest};
use crate::base::error::{Error, ErrorKind, Result, error};
use crate::catalog::{Partition, Table};
use crate::exec::OperatorContext;
use crate::exec::sort::KeyColumn;
use crate::exec::top_rows::Ranking;
use crate::expr::Field;
use crate::plan::{Scan, ScanColumn};
use crate::storage::ExtentReader;
use crate::types::SortOrder;

/// What the cursors of one scan share. Columns are named by their place in `columns`.
pub struct Scanner {
    pub table: Arc<Table>,
    pub reader: ExtentReader,
    pub columns: Vec<(Field, ScanColumn)>,
    pub output: Vec<usize>,
    pub tests: Vec<ScanTest>,
    pub ranker: Option<Ranker>,
    pub context: OperatorContext,
}

impl Scanner {
    pub fn new(
        scan: &Scan,
        output: &[Field],
        extra: ExtraFilters,
        context: &OperatorContext,
    ) -> Result<Self> {
        let places = ColumnPlaces::new(scan.columns.iter().map(|(field, _)| field));
        Ok(Self {
            table: scan.table.clone(),
            reader: context.execution.snapshot.reader(&scan.table),
            columns: scan.columns.clone(),
            output: places.of_all(output)?,
            tests: ScanTest::compile(&scan.filters, extra, &places, context)?,
            ranker: None,
            context: context.clone(),
        })
    }

    /// Makes the scan leave out the rows that a top-N right above it cannot want.
    pub fn rank(&mut self, ranking: &Ranking, output: &[Field]) -> Result<()> {
        let places = ColumnPlaces::new(self.columns.iter().map(|(field, _)| field));
        self.ranker = Ranker::new(ranking, output, &places)?;
        Ok(())
    }

    /// Names the table in an error that reports damage.
    pub fn with_location(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Corrupt {
            error.context(format_args!("table {}", self.table.name))
        } else {
            error
        }
    }

    /// The place of the column by which the scan's rows are sorted first, if it has that.
    pub fn first_sort_column(&self, scan: &Scan) -> Option<usize> {
        let key =
            scan.partitions.iter().find_map(|partition| partition.layout.sorted_by.first())?;
        self.columns.iter().position(|(_, column)| *column == ScanColumn::Stored(key.column))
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
