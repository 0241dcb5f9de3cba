//! `skep check`: reads all that the newest commit refers to, and verifies every checksum and
//! invariant.
//!
//! It goes on after a problem, so that the report names every damaged table and partition.

use super::Warehouse;
use crate::base::cancel::Cancel;
use crate::base::error::{ErrorKind, Result, bail};
use crate::catalog::{Catalog, Partition, Table, TableKind, describe};
use crate::exec;
use crate::storage::{DATA_START, Extent, RangeSet};

/// What `check` found.
#[derive(Clone, Debug, Default)]
pub struct CheckFindings {
    pub problems: Vec<String>,
    pub tables: u64,
    pub rows: u64,
    pub used_bytes: u64,
    pub free_bytes: u64,
}

impl Warehouse {
    /// Checks the newest commit. Writers may go on meanwhile.
    pub fn check(&self, cancel: &Cancel) -> Result<CheckFindings> {
        // A cached read would hide damage that the file has suffered since.
        let catalog = Catalog::new(self.store.reader()?.uncached());
        let mut checker = Checker {
            catalog: &catalog,
            cancel,
            owned: RangeSet::default(),
            report: CheckFindings::default(),
        };
        checker.step("the root", |_| self.store.check_root())?;
        checker.step("the catalog", |checker| {
            checker.own(catalog.nodes()?)?;
            catalog.check()
        })?;
        // If the tables cannot be listed, the check of the catalog has said why.
        for table in catalog.all_tables().unwrap_or_default() {
            checker.table(&table)?;
        }
        checker.step("the free list", |checker| {
            checker.account_for(self.store.used_space(catalog.reader())?)
        })?;

        let used_bytes = DATA_START + checker.owned.bytes();
        Ok(CheckFindings {
            used_bytes,
            free_bytes: self.store.size()?.saturating_sub(used_bytes),
            ..checker.report
        })
    }
}

struct Checker<'a> {
    catalog: &'a Catalog,
    cancel: &'a Cancel,
    /// The space of the extents found so far.
    owned: RangeSet,
    report: CheckFindings,
}

impl Checker<'_> {
    /// Runs one step, and reports its failure as a problem with `object`.
    fn step(&mut self, object: &str, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match step(self) {
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            Err(error) if error.message().starts_with(object) => {
                self.report.problems.push(error.message().into())
            }
            Err(error) => self.report.problems.push(format!("{object}: {}", error.message())),
            Ok(()) => {}
        }
        Ok(())
    }

    fn table(&mut self, table: &Table) -> Result<()> {
        // An indexed view's copy of a dimension is not a table to the user.
        if !matches!(table.kind, TableKind::Dimension { .. }) {
            self.report.tables += 1;
        }
        self.step(&describe(table, &[]), |checker| {
            checker.own(checker.catalog.nodes_of(table)?)?;
            for partition in checker.catalog.partitions(table)? {
                checker.step(&describe(table, &partition.key), |checker| {
                    checker.partition(table, &partition)
                })?;
            }
            Ok(())
        })
    }

    fn partition(&mut self, table: &Table, partition: &Partition) -> Result<()> {
        let reader = self.catalog.reader();
        // Looking the partition up by its key must find the record that listing it found.
        let by_key = self.catalog.partition(table, &partition.key)?;
        if by_key.is_none_or(|found| found.runs != partition.runs) {
            bail!(Corrupt, "its record is filed under the wrong key");
        }
        for run in &partition.runs {
            self.cancel.check()?;
            self.own(run.extents(reader)?)?;
            run.check(reader)?;
        }
        self.report.rows += partition.rows();
        self.catalog.check_links(table, partition)?;
        exec::check_layout(table, partition, reader)
    }

    /// Reads each extent, which verifies its checksum, and notes its space as in use.
    fn own(&mut self, extents: Vec<Extent>) -> Result<()> {
        for extent in extents {
            self.catalog.reader().read(extent)?;
            if self.owned.overlaps(&extent.range()) {
                bail!(Corrupt, "the bytes at offset {} have two owners", extent.offset);
            }
            self.owned.insert(extent.range());
        }
        Ok(())
    }

    /// The space that the free list leaves out must be exactly the space that was found.
    fn account_for(&self, mut used: RangeSet) -> Result<()> {
        if let Some(range) = self.owned.iter().find(|range| !used.contains(range)) {
            bail!(
                Corrupt,
                "it counts as free some of the bytes in use from offset {}",
                range.start
            );
        }
        for range in self.owned.iter() {
            used.remove(&range);
        }
        // What is left has leaked, unless damage kept some extents from being found.
        if used.bytes() > 0 && self.report.problems.is_empty() {
            bail!(
                Corrupt,
                "{} bytes are neither in use nor free; VACUUM reclaims them",
                used.bytes()
            );
        }
        Ok(())
    }
}
