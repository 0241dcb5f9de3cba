//! `VACUUM` shrinks the file in place, and `VACUUM INTO` writes a compact copy.
//!
//! VACUUM is a series of ordinary commits that change no rows, so it is as safe in a crash as any other, and
//! readers go on throughout. The runs at the front of the file that are already packed stay where they are.
//!
//! ```text
//! before       |packed|  a |    | b |      | c |
//! evacuated    |packed|              :     | c | a | b |      whatever lies where the rest will go moves beyond
//! moved back   |packed| a | b | c |                           and the tail is cut off
//! ```

use std::fs::Permissions;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::attempt::{Access, Needs};
use super::compaction::Compactor;
use super::policy::on_file;
use super::{Request, Transactor};
use crate::catalog::{self, Catalog, Change, Partition, Precedence, Table, describe};
use crate::error::{Error, Result, bail};
use crate::lock::Mode;
use crate::storage::columnar::Run;
use crate::storage::device::{FileDevice, sync_directory_of};
use crate::storage::{Commit, DATA_START, Extent, ExtentWriter, Store};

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
        if !(Vacuum { compactor, writer: &writer, request }).run()? {
            request.warn("VACUUM stopped early, because a query or transaction still reads an older snapshot".into());
        }
        Ok(())
    }

    /// Copies the newest commit. The copy gets its name only once it is complete and durable.
    pub fn vacuum_into(&mut self, request: &Request, path: &Path) -> Result<()> {
        self.copy_to(request, path).map_err(|error| error.context(format!("cannot VACUUM INTO {}", path.display())))
    }

    fn copy_to(&self, request: &Request, path: &Path) -> Result<()> {
        if path.symlink_metadata().is_ok() {
            bail!(AlreadyExists, "the file already exists");
        }
        let warehouse = &self.connection.warehouse;
        let mode = warehouse.permissions.as_ref().map_or(0o666, |permissions| permissions.mode() & 0o666 | 0o600);
        let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut builder = tempfile::Builder::new();
        let file = builder.prefix(".skep-vacuum-").permissions(Permissions::from_mode(mode)).tempfile_in(directory)?;
        let copy = Store::open(Arc::new(FileDevice::new(file.as_file().try_clone()?)))?;
        let writer = copy.writer(request.settings.lock_timeout, &request.cancel)?;

        let source = Catalog::new(warehouse.store.reader()?);
        let mut changes: Vec<Change> = source.databases()?.into_iter().map(Change::PutDatabase).collect();
        for table in source.all_tables()? {
            changes.push(Change::CreateTable(table.clone()));
            for partition in source.partitions(&table)? {
                let copied = |run: &Run| request.cancel.check().and_then(|()| run.copy(source.reader(), &writer));
                let runs = partition.runs.iter().map(copied).collect::<Result<_>>();
                let runs = runs.map_err(|error| error.context(describe(&table, &partition.key)))?;
                let partition = Partition { runs, ..Partition::clone(&partition) };
                changes.push(Change::Overwrite { table: table.clone(), partition });
            }
        }
        for view in source.all_tables()? {
            changes.extend(source.sources(view.id)?.map(|sources| Change::Build { view, sources }));
        }
        catalog::commit(&writer, &Catalog::new(copy.reader()?), &changes, &Precedence::default())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path).map_err(|failure| Error::from(failure.error))?;
        Ok(sync_directory_of(path)?)
    }
}

struct Vacuum<'a> {
    compactor: Compactor<'a>,
    writer: &'a ExtentWriter,
    request: &'a Request,
}

/// A run, and where it lies.
struct Placed {
    table: Arc<Table>,
    partition: Arc<Partition>,
    run: Run,
    extents: Vec<Extent>,
    span: Range<u64>,
    bytes: u64,
}

impl Vacuum<'_> {
    /// Returns whether it finished. Space is of use only once no reader can see it, so each step waits for readers.
    fn run(&self) -> Result<bool> {
        // The reader may be a transaction that is waiting to write, and that should not be the one to time out.
        let timeout = self.request.settings.lock_timeout / 2;
        self.rewrite_metadata()?;
        if !self.outlast_readers(timeout.min(FIRST_WAIT))? {
            return Ok(false);
        }
        self.drop_deleted_rows()?;

        let (runs, nodes) = self.survey(&self.newest()?)?;
        let (packed_end, loose) = split_off_packed(runs);
        // The margin allows for copies whose offsets take more bytes to write down.
        let needed = loose.iter().map(|run| run.bytes).chain(nodes.iter().map(|node| node.len.into())).sum::<u64>();
        let floor = packed_end + needed + needed / 32 + 4096;
        self.writer.set_floor(floor);
        self.move_runs(loose.iter().filter(|run| run.span.start < floor))?;
        self.rewrite_metadata()?;
        self.writer.set_floor(0);
        if !self.outlast_readers(timeout)? {
            return Ok(false);
        }

        let (runs, _) = self.survey(&self.newest()?)?;
        self.move_runs(runs.iter().filter(|run| run.span.end > floor))?;
        // The first rewrite lists all that the move freed. The second is small enough to leave the tail free.
        for _ in 0..2 {
            self.rewrite_metadata()?;
            if !self.outlast_readers(timeout)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn newest(&self) -> Result<Catalog> {
        Ok(Catalog::new(self.writer.store().reader()?))
    }

    /// Every run, and every node of the metadata.
    fn survey(&self, catalog: &Catalog) -> Result<(Vec<Placed>, Vec<Extent>)> {
        let (mut runs, mut nodes) = (Vec::new(), catalog.nodes()?);
        for table in catalog.all_tables()? {
            for partition in catalog.partitions(&table)? {
                self.request.cancel.check()?;
                for run in partition.runs.iter().cloned() {
                    let extents = run.extents(catalog.reader());
                    let extents = extents.map_err(|error| error.context(describe(&table, &partition.key)))?;
                    let ranges = || extents.iter().map(Extent::range).filter(|range| !range.is_empty());
                    let span = ranges().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
                    let bytes = ranges().map(|range| range.end - range.start).sum();
                    runs.push(Placed { table: table.clone(), partition: partition.clone(), run, extents, span, bytes });
                }
            }
            nodes.extend(catalog.nodes_of(&table)?);
        }
        Ok((runs, nodes))
    }

    /// Moves all metadata, and frees whatever space nothing refers to.
    fn rewrite_metadata(&self) -> Result<()> {
        let mut commit = Commit::begin(self.writer)?;
        let mut catalog = Catalog::new(commit.newest().clone());
        let (runs, nodes) = self.survey(&catalog)?;
        commit.free_all_but(runs.iter().flat_map(|run| &run.extents).chain(&nodes).map(Extent::range));
        commit.restart_log();
        catalog.touch_all()?;
        catalog.store(commit)
    }

    fn drop_deleted_rows(&self) -> Result<()> {
        let catalog = self.newest()?;
        let mut rewrites = Vec::new();
        for Placed { table, partition, run, .. } in self.survey(&catalog)?.0 {
            if run.deleted_rows > 0 {
                let alone = Partition { runs: vec![run], ..Partition::clone(&partition) };
                rewrites.extend(self.compactor.merge(&catalog, &table, &alone, true)?);
            }
        }
        self.compactor.commit(&catalog, &rewrites)
    }

    fn move_runs<'a>(&self, runs: impl Iterator<Item = &'a Placed>) -> Result<()> {
        let catalog = self.newest()?;
        let mut moves = Vec::new();
        for Placed { table, partition, run, .. } in runs {
            self.request.cancel.check()?;
            let copy =
                run.copy(catalog.reader(), self.writer).map_err(|e| e.context(describe(table, &partition.key)))?;
            let (table, key) = (table.clone(), partition.key.clone());
            moves.push(Change::ReplaceRuns { table, key, old: vec![run.clone()], new: vec![copy] });
        }
        self.compactor.commit(&catalog, &moves)
    }

    /// Waits until nobody reads an older commit, and gives back the free end of the file.
    fn outlast_readers(&self, timeout: Duration) -> Result<bool> {
        let start = Instant::now();
        loop {
            let alone = self.writer.store().older_pins()?.is_empty();
            if alone || start.elapsed() >= timeout {
                return self.writer.trim().map(|()| alone);
            }
            self.request.cancel.check()?;
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// Finds the longest front part of the file that whole runs fill to within 2%. Returns its end, and the other runs.
fn split_off_packed(mut runs: Vec<Placed>) -> (u64, Vec<Placed>) {
    runs.sort_by_key(|run| run.span.end);
    let (mut bytes, mut packed, mut packed_end) = (0, 0, DATA_START);
    for (index, run) in runs.iter().enumerate() {
        bytes += run.bytes;
        if run.span.end <= DATA_START + bytes + bytes / 50 {
            (packed, packed_end) = (index + 1, run.span.end);
        }
    }
    (packed_end, runs.split_off(packed))
}
