//! What purging and packing share: a survey of the file, and the commit of one step of work.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::error::{ErrorKind, Result, error};
use crate::catalog::{self, Catalog, Change, Partition, Table, describe};
use crate::storage::columnar::Run;
use crate::storage::{Commit, Extent, ExtentWriter};
use crate::transaction::compaction::Compactor;
use crate::transaction::request::Request;

pub struct Vacuum<'a> {
    pub compactor: Compactor<'a>,
    pub writer: &'a ExtentWriter,
    pub request: &'a Request,
}

/// All that the newest commit refers to. It holds no pin.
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
    pub dropped_columns: Vec<u32>,
}

/// How an attempt at one commit ended.
#[derive(PartialEq, Eq)]
pub enum Step {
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
    /// The reader may be a transaction that is waiting to write, and that should not be the one to time out.
    pub fn patience(&self) -> Duration {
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
                    let (table, partition) = (table.clone(), partition.clone());
                    survey.runs.push(PlacedRun { table, partition, run, extents, dropped_columns });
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

    /// Commits the replacements of runs that `write` makes, and moves the nodes in `window`. Nothing is written there.
    /// Once that is done, the space that it freed can be used.
    pub fn step(
        &self,
        window: Range<u64>,
        write: impl FnOnce(&Catalog) -> Result<Vec<Change>>,
    ) -> Result<Step> {
        self.request.cancel.check()?;
        self.writer.avoid(window.clone());
        let moves = write(&self.newest()?);
        let outcome = moves.and_then(|moves| catalog::commit_moves(self.writer, &moves, &window));
        self.writer.discard_uncommitted();
        match outcome {
            Ok(()) => self.outlast_readers(self.patience()).map(|()| Step::Committed),
            Err(error) if error.kind() == ErrorKind::DiskFull => {
                self.writer.store().check_usable().map(|()| Step::NoRoom)
            }
            Err(error) => Err(error),
        }
    }

    /// Waits until nobody reads an older commit, and gives back the free end of the file.
    pub fn outlast_readers(&self, timeout: Duration) -> Result<()> {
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
