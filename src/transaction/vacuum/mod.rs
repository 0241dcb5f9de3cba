//! `VACUUM` removes all that was deleted or dropped from the file, and shrinks it in place.
//!
//! | step | file |
//! |---|---|
//! | rewrite the runs that hold deleted rows or dropped columns | `purge` |
//! | move what is left towards the start of the file, and cut off the end | `pack` |
//! | overwrite with zeros the free space that remains | here |
//!
//! Invariants:
//! 1. It is a series of ordinary commits that change no rows, so it is as safe in a crash as any
//!    other, and readers go on throughout.
//! 2. A step that finds the disk full is tried again smaller, in the space that earlier steps have
//!    freed.
//! 3. It succeeds only if it has erased everything.

mod pack;
mod purge;
mod step;

use std::time::Duration;

use super::access::{StatementAccess, Wait};
use super::compaction::Compactor;
use super::effects::RequiredLocks;
use super::policy::on_file;
use super::{StatementRequest, Transactor};
use crate::base::error::{Result, bail, error};
use crate::lock::LockMode;
use step::Vacuum;

/// How long VACUUM waits for readers of old snapshots before it has moved anything.
const FIRST_WAIT: Duration = Duration::from_secs(3);

impl Transactor {
    pub fn vacuum(&mut self, request: &StatementRequest) -> Result<()> {
        if self.in_transaction() {
            bail!(Invalid, "VACUUM cannot run inside a transaction");
        }
        let (access, _locks) = StatementAccess::open(&self.connection, request, None)?;
        // The write lock is taken directly. Other writers also take the shared lock on the file,
        // but two VACUUMs that had both done so would deadlock over the exclusive one.
        let writer =
            self.connection.take_write_lock(request.settings.lock_timeout, &request.cancel)?;
        let needs = RequiredLocks { write_lock: false, claims: vec![on_file(LockMode::Exclusive)] };
        access.obtain(&needs, Wait::UntilTimeout)?;
        let compactor = Compactor { connection: &self.connection, request, writer: &writer };
        run(&Vacuum { compactor, writer: &writer, request })
    }
}

fn run(vacuum: &Vacuum) -> Result<()> {
    vacuum.free_leaked_space()?;
    vacuum.wait_for_old_readers(vacuum.reader_timeout().min(FIRST_WAIT))?;

    // Packing joins small holes into one, which may be the room that purging lacked.
    let mut unpurged = purge::purge(vacuum)?;
    loop {
        pack::pack(vacuum)?;
        let packed_at = vacuum.newest()?.reader().commit();
        if unpurged.is_some() {
            unpurged = purge::purge(vacuum)?;
        }
        // If purging committed nothing, there is nothing more to pack.
        if vacuum.newest()?.reader().commit() == packed_at {
            break;
        }
    }
    vacuum.writer.erase_free_space()?;

    let Some(place) = unpurged else { return Ok(()) };
    let error =
        error!(DiskFull, "the disk is too full for VACUUM to remove what was deleted from {place}");
    Err(error.with_hint(
        "free enough space for one row group, or use VACUUM INTO a file on another disk",
    ))
}
