//! Copies the last commit to a new, compact file, for `VACUUM INTO`.
//!
//! Invariant: no deleted row and no dropped column is ever written to the copy.

use std::path::Path;
use std::sync::Arc;

use super::compaction::Compactor;
use super::new_file::NewFile;
use super::{StatementRequest, Transactor};
use crate::base::error::Result;
use crate::catalog::{self, Catalog, Change, ConflictPolicy, Partition, Table, describe};
use crate::storage::columnar::Run;

impl Transactor {
    /// Returns the copy, which has no name yet, and the stale materialized views in it that may
    /// hold deleted values. The caller rebuilds those before it publishes the copy.
    pub fn copy_to(
        &self,
        request: &StatementRequest,
        path: &Path,
    ) -> Result<(NewFile, Vec<Arc<Table>>)> {
        let warehouse = &self.connection.warehouse;
        let copy = NewFile::create(
            path,
            warehouse.file.as_ref(),
            warehouse.memory().clone(),
            &request.cancel,
        )?;
        let connection = &copy.transactor.connection;
        let writer = connection.take_write_lock(request.settings.lock_timeout, &request.cancel)?;
        let compactor = Compactor { connection, request, writer: &writer };

        // The copy is one commit, which creates everything that the source has.
        let source = Catalog::new(warehouse.store.reader()?);
        let mut changes: Vec<Change> =
            source.databases()?.into_iter().map(Change::PutDatabase).collect();
        for table in source.all_tables()? {
            changes.push(Change::CreateTable(table.clone()));
            for partition in source.partitions(&table)? {
                let runs = copy_runs(&source, &table, &partition, &compactor);
                let runs = runs.map_err(|error| error.context(describe(&table, &partition.key)))?;
                let partition = Partition { runs, ..Partition::clone(&partition) };
                changes.push(Change::Overwrite { table: table.clone(), partition });
            }
        }
        // Each materialized view keeps its record of what it was built from.
        for view in source.all_tables()? {
            if let Some(sources) = source.sources(view.id)? {
                changes.push(Change::Build { view, sources });
            }
        }
        catalog::commit(
            &writer,
            &Catalog::new(writer.store().reader()?),
            &changes,
            &ConflictPolicy::default(),
        )?;
        Ok((copy, source.views_with_deleted_values()?))
    }
}

/// Copies each run as it is, or encodes it again if it holds deleted rows or dropped columns.
fn copy_runs(
    source: &Catalog,
    table: &Arc<Table>,
    partition: &Partition,
    target: &Compactor,
) -> Result<Vec<Run>> {
    let mut copies = Vec::new();
    for run in &partition.runs {
        target.request.cancel.check()?;
        if run.deleted_rows == 0 && table.dropped_columns_in(run, source.reader())?.is_empty() {
            copies.push(run.copy(source.reader(), target.writer)?);
        } else {
            copies.extend(target.rewrite(source, table, partition, run.clone())?);
        }
    }
    Ok(copies)
}
