//! Commits a transaction's changes to the file, on top of whatever others have committed since its
//! snapshot.
//!
//! Two things that the transaction worked out may no longer hold: that its rows keep the keys, and
//! what its views need. Both are worked out again while no other commit can begin, so writers need
//! not lock a key or a view against each other.

use std::sync::Arc;

use super::access::StatementAccess;
use super::attempt::{Attempt, AttemptScope, ViewKeeper};
use super::connection::ConnectionContext;
use super::keys::KeyCheck;
use super::request::StatementRequest;
use crate::base::error::{Error, ErrorKind, Result, error};
use crate::catalog::{Catalog, Change, ConflictPolicy, Draft, Lag, Snapshot, Table};
use crate::storage::ExtentWriter;

pub(super) struct Committer<'a> {
    pub connection: &'a ConnectionContext,
    pub request: &'a StatementRequest,
    pub keeper: ViewKeeper<'a>,
    pub writer: &'a ExtentWriter,
    /// The transaction's snapshot.
    pub base: &'a Catalog,
}

impl Committer<'_> {
    /// Commits `changes`, which become those that were made in the end. Returns the materialized
    /// views that this made stale.
    pub fn commit(
        &self,
        changes: &mut Vec<Change>,
        policy: &ConflictPolicy,
    ) -> Result<Vec<Arc<Table>>> {
        let outcome = self.try_commit(changes, policy);
        // The next attempt must see the commit that this one lost to.
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Conflict) {
            self.writer.store().wait_until_durable()?;
        }
        outcome
    }

    fn try_commit(
        &self,
        changes: &mut Vec<Change>,
        policy: &ConflictPolicy,
    ) -> Result<Vec<Arc<Table>>> {
        let mut draft = Draft::begin(self.writer, self.base)?;
        if !draft.is_overtaken() {
            draft.replay(changes, policy)?;
            return draft.finish(changes);
        }
        let builds_views = changes.iter().any(|change| change.built_view().is_some());
        let own = builds_views.then(|| self.base.with(changes)).transpose()?;
        draft.before().discard_outdated_maintenance(self.base, changes)?;
        draft.replay(changes, policy)?;

        let (before, after) = (self.snapshot(draft.before())?, self.snapshot(draft.after())?);
        let access = StatementAccess::for_commit(self.connection, self.request, self.writer)?;
        let attempt = Attempt::new(&access, after.clone(), AttemptScope::Explicit);
        let is_suspect = |table: &Table| draft.before().differs_from(self.base, table.id);
        let keys =
            KeyCheck { execution: attempt.execution(), before: &before, is_suspect: &is_suspect };
        keys.check(changes).map_err(as_conflict)?;

        let mut lags = Lag::after_changes(&before, &after, changes)?;
        if let Some(own) = own {
            lags.extend(Lag::of_builds(&self.snapshot(&own)?, &after, changes)?);
        }
        for lag in &lags {
            (self.keeper)(&attempt.after_changes()?, lag)?;
        }
        let maintenance = access.take_effects().changes;
        draft.extend(&maintenance)?;
        changes.extend(maintenance);
        draft.finish(changes)
    }

    /// A snapshot of the file's tables that can read what the transaction has written.
    fn snapshot(&self, catalog: &Catalog) -> Result<Snapshot> {
        let mut stored = catalog.clone();
        stored.include(self.writer);
        Ok(Snapshot::new(stored, Catalog::new(self.connection.temporary.reader()?)).stored_only())
    }
}

/// The keys held in the transaction's own snapshot, so another's commit has broken them.
fn as_conflict(error: Error) -> Error {
    if !matches!(error.kind(), ErrorKind::Data | ErrorKind::Invalid) {
        return error;
    }
    error!(Conflict, "another transaction committed first: {}", error.message())
        .with_hint("run the transaction again")
}
