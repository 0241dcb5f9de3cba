//! `VACUUM` removes all that was deleted or dropped from the file, and shrinks it in place.
//!
//! | step | file |
//! |---|---|
//! | rewrite the runs that hold deleted rows or dropped columns | `purge` |
//! | move what is left towards the start of the file, and cut off the end | `pack` |
//! | overwrite with zeros the free space that remains | here |
//!
//! Invariants:
//! 1. It is a series of ordinary commits that change no rows, so it is as safe in a crash as any other, and readers go
//!    on throughout.
//! 2. A step that finds the disk full is tried again smaller, in the space that earlier steps have freed.
//! 3. It succeeds only if it has erased everything.

mod pack;
mod purge;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::attempt::{Access, Needs};
use super::compaction::Compactor;
use super::policy::on_file;
use super::{Request, Transactor};
use crate::base::error::{ErrorKind, Result, bail, error};
use crate::catalog::{self, Catalog, Change, Partition, Table, describe};
use crate::lock::Mode;
use crate::storage::columnar::Run;
use crate::storage::{Commit, Extent, ExtentWriter};

/// How long VACUUM waits for readers of old snapshots before it has moved anything.
const FIRST_WAIT: Duration = Duration::from_secs(3);

impl Transactor {
    pub fn vacuum(&mut self, request: &Request) -> Result<()> {
        if self.in_transaction() {
            bail!(Invalid, "VACUUM cannot run inside a transaction");
        }
        let (access, _locks) = Access::open(&self.connection, request, None)?;
        // Sharing the file's lock first, as other writers do, would let two VACUUMs deadlock.
        let writer = self.connection.take_turn(request.settings.lock_timeout, &request.cancel)?;
        access.obtain(&Needs { turn: false, claims: vec![on_file(Mode::Exclusive)] }, true)?;
        let compactor = Compactor { connection: &self.connection, request, writer: &writer };
        Vacuum { compactor, writer: &writer, request }.run()
    }
}

struct Vacuum<'a> {
    compactor: Compactor<'a>,
    writer: &'a ExtentWriter,
    request: &'a Request,
}

/// All that the newest commit refers to. It holds no pin.
struct Survey {
    runs: Vec<PlacedRun>,
    nodes: Vec<Extent>,
}

/// A run, and where it lies.
struct PlacedRun {
    table: Arc<Table>,
    partition: Arc<Partition>,
    run: Run,
    extents: Vec<Extent>,
    dropped_columns: Vec<u32>,
}

/// How an attempt at one commit ended.
#[derive(PartialEq, Eq)]
enum Step {
    Committed,
    NoRoom,
}

impl Survey {
    fn extents(&self) -> impl Iterator<Item = &Extent> {
        self.runs.iter().flat_map(|placed| &placed.extents).chain(&self.nodes)
    }
}

impl PlacedRun {
    fn replace_with(&self, new: Vec<Run>) -> Change {
        let key = self.partition.key.clone();
        Change::ReplaceRuns { table: self.table.clone(), key, old: vec![self.run.clone()], new }
    }
}

impl Vacuum<'_> {
    fn run(&self) -> Result<()> {
        self.free_leaked_space()?;
        self.outlast_readers(self.patience().min(FIRST_WAIT))?;

        // Packing joins small holes into one, which may be the room that purging lacked.
        let mut unpurged = self.purge()?;
        loop {
            self.pack()?;
            let packed_at = self.newest()?.reader().commit();
            if unpurged.is_some() {
                unpurged = self.purge()?;
            }
            if self.newest()?.reader().commit() == packed_at {
                break;
            }
        }
        self.writer.erase_free_space()?;

        let Some(place) = unpurged else { return Ok(()) };
        let error = error!(
            DiskFull,
            "the disk is too full for VACUUM to remove what was deleted from {place}"
        );
        Err(error.with_hint(
            "free enough space for one row group, or use VACUUM INTO a file on another disk",
        ))
    }

    /// The reader may be a transaction that is waiting to write, and that should not be the one to time out.
    fn patience(&self) -> Duration {
        self.request.settings.lock_timeout / 2
    }

    fn newest(&self) -> Result<Catalog> {
        Ok(Catalog::new(self.writer.store().reader()?))
    }

    fn survey(&self) -> Result<Survey> {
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
    fn free_leaked_space(&self) -> Result<()> {
        let survey = self.survey()?;
        let mut commit = Commit::begin(self.writer)?;
        commit.free_all_but(survey.extents().map(Extent::range));
        commit.restart_log();
        Catalog::new(commit.newest().clone()).store(commit)
    }

    /// Commits the replacements of runs that `write` makes, and moves the nodes in `window`. Nothing is written there.
    /// Once that is done, the space that it freed can be used.
    fn step(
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
    fn outlast_readers(&self, timeout: Duration) -> Result<()> {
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
