//! What purging and packing share: a survey of the file, and the commit of one step of work.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::error::{ErrorKind, Result, error};
use crate::catalog::{self, Catalog, Change, Partition, Table, describe};
use crate::storage::columnar::Run;
use crate::storage::{Commit, Extent, ExtentWriter};
use crate::transaction::compaction::Compactor;
use crate::transaction::request::StatementRequest;

/// One run of VACUUM, which holds the write lock and keeps all other writers out.
pub struct Vacuum<'a> {
    pub compactor: Compactor<'a>,
    pub writer: &'a ExtentWriter,
    pub request: &'a StatementRequest,
}

/// All that the newest commit refers to. It does not pin that commit, so it keeps no space from
/// being freed.
pub struct Survey {
    pub runs: Vec<PlacedRun>,
    pub nodes: Vec<Extent>,
}

/// A run, and where it lies.
pub struct PlacedRun {
    pub table: Arc<Table>,
    pub partition: Arc<Partition>,
    pub run: Run,
    pub extents: Vec<Extent>,
    /// The ids of the columns that the run holds and its table no longer has.
    pub dropped_columns: Vec<u32>,
}

/// The window of a step that empties no part of the file.
pub const NO_WINDOW: Range<u64> = 0..0;

/// How an attempt at one commit ended.
#[derive(PartialEq, Eq)]
pub enum StepOutcome {
    Committed,
    NoRoom,
}

impl Survey {
    pub fn extents(&self) -> impl Iterator<Item = &Extent> {
        self.runs.iter().flat_map(|placed| &placed.extents).chain(&self.nodes)
    }
}

impl PlacedRun {
    pub fn replace_with(&self, new: Vec<Run>) -> Change {
        let key = self.partition.key.clone();
        Change::ReplaceRuns { table: self.table.clone(), key, old: vec![self.run.clone()], new }
    }
}

impl Vacuum<'_> {
    /// How long to wait for readers of older snapshots: half of `lock_timeout`. The reader may be a
    /// transaction that is waiting to write, and that should not be the one to time out.
    pub fn reader_timeout(&self) -> Duration {
        self.request.settings.lock_timeout / 2
    }

    pub fn newest(&self) -> Result<Catalog> {
        Ok(Catalog::new(self.writer.store().reader()?))
    }

    pub fn survey(&self) -> Result<Survey> {
        let catalog = self.newest()?;
        let mut survey = Survey { runs: Vec::new(), nodes: catalog.nodes()? };
        for table in catalog.all_tables()? {
            for partition in catalog.partitions(&table)? {
                self.request.cancel.check()?;
                for run in partition.runs.iter().cloned() {
                    let extents = run.extents(catalog.reader());
                    let extents =
                        extents.map_err(|error| error.context(describe(&table, &partition.key)))?;
                    let dropped_columns = table.dropped_columns_in(&run, catalog.reader())?;
                    survey.runs.push(PlacedRun {
                        table: table.clone(),
                        partition: partition.clone(),
                        run,
                        extents,
                        dropped_columns,
                    });
                }
            }
            survey.nodes.extend(catalog.nodes_of(&table)?);
        }
        Ok(survey)
    }

    /// Frees whatever space nothing refers to. Only damage leaves any.
    pub fn free_leaked_space(&self) -> Result<()> {
        let survey = self.survey()?;
        let mut commit = Commit::begin(self.writer)?;
        commit.free_all_but(survey.extents().map(Extent::range));
        commit.restart_log();
        Catalog::new(commit.newest().clone()).store(commit)
    }

    /// Makes one commit: of the replacements of runs that `write` returns, and of the catalog's
    /// nodes moved out of `window`. Nothing is written within `window`. It then waits until the
    /// space that it freed can be used again.
    pub fn step(
        &self,
        window: Range<u64>,
        write: impl FnOnce(&Catalog) -> Result<Vec<Change>>,
    ) -> Result<StepOutcome> {
        self.request.cancel.check()?;
        self.writer.avoid(window.clone());
        let moves = write(&self.newest()?);
        let outcome = moves.and_then(|moves| catalog::commit_moves(self.writer, &moves, &window));
        // Free what was written but not committed, as after a full disk.
        self.writer.discard_uncommitted();
        match outcome {
            Ok(()) => {
                self.wait_for_old_readers(self.reader_timeout())?;
                Ok(StepOutcome::Committed)
            }
            Err(error) if error.kind() == ErrorKind::DiskFull => {
                // A full disk is worth a smaller try only if it has left the store usable.
                self.writer.store().check_usable()?;
                Ok(StepOutcome::NoRoom)
            }
            Err(error) => Err(error),
        }
    }

    /// Waits until nobody reads an older commit, and gives back the free end of the file.
    pub fn wait_for_old_readers(&self, timeout: Duration) -> Result<()> {
        let start = Instant::now();
        while !self.writer.store().older_pins()?.is_empty() {
            if start.elapsed() >= timeout {
                let error = error!(
                    LockTimeout,
                    "VACUUM cannot finish: a query or transaction still reads an older snapshot"
                );
                return Err(error.with_hint(
                    "deleted data may remain in the file; end that reader, and VACUUM again",
                ));
            }
            self.request.cancel.check()?;
            std::thread::sleep(Duration::from_millis(2));
        }
        self.writer.trim()
    }
}
