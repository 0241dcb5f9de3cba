//! `SHOW LOCKS` and `SHOW TRANSACTIONS`. Both cover this process's connections.

use std::time::SystemTime;

use super::policy::on_file;
use super::{LockTarget, Transactor};
use crate::lock::{Lock, LockMode};
use crate::types::format::scalar_text;
use crate::types::{DataType, Scalar};

/// Rows of text for a SHOW statement.
pub struct Listing {
    pub columns: &'static [&'static str],
    pub rows: Vec<Vec<Option<String>>>,
}

impl Transactor {
    /// Hive's two columns have no room for a state, so only the extended form lists locks that are
    /// waited for.
    pub fn show_locks(&self, target: Option<&LockTarget>, extended: bool) -> Listing {
        let mut locks = self.connection.warehouse.locks.locks();
        if let Some(named) = target.map(LockTarget::object) {
            // Hive's classic manager lists only the locks on the very object that is named.
            locks.retain(|Lock { claim, holder, .. }| {
                named == claim.object || (!holder.classic && named.contains(&claim.object))
            });
        }
        // Every writer has the shared lock on the file, so it is listed only while it is waited
        // for.
        locks.retain(|lock| {
            lock.claim != on_file(LockMode::SharedWrite) || lock.blocked_by.is_some()
        });
        if extended {
            let rows = locks.into_iter().map(extended_lock_row).collect();
            return Listing { columns: EXTENDED_LOCK_COLUMNS, rows };
        }
        let granted = locks.into_iter().filter(|lock| lock.blocked_by.is_none());
        let rows = granted.map(|lock| {
            vec![Some(lock.claim.object.to_string()), Some(lock.claim.mode.to_string())]
        });
        Listing { columns: &["tab_name", "mode"], rows: rows.collect() }
    }

    /// The transactions that `BEGIN` has opened.
    pub fn show_transactions(&self) -> Listing {
        let transactions = self.connection.warehouse.transactions.lock();
        let rows = transactions.iter().map(|(id, open)| {
            let row = [
                id.to_string(),
                "OPEN".into(),
                time_text(open.started),
                open.connection.to_string(),
                open.snapshot.to_string(),
                one_line(&open.last_statement),
            ];
            row.into_iter().map(Some).collect()
        });
        Listing {
            columns: &["txn_id", "state", "started", "connection", "snapshot", "query"],
            rows: rows.collect(),
        }
    }
}

const EXTENDED_LOCK_COLUMNS: &[&str] = &[
    "lock_id",
    "database",
    "table",
    "partition",
    "state",
    "blocked_by",
    "type",
    "origin",
    "time",
    "query_id",
    "query",
];

fn extended_lock_row(Lock { id, claim, holder, since, blocked_by }: Lock) -> Vec<Option<String>> {
    let state = if blocked_by.is_some() { "WAITING" } else { "ACQUIRED" };
    let origin = if holder.explicit { "EXPLICIT" } else { "IMPLICIT" };
    let path = &claim.object.0;
    vec![
        Some(id.to_string()),
        path.first().cloned(),
        path.get(1).cloned(),
        claim.object.partition(),
        Some(state.into()),
        blocked_by.map(|id| id.to_string()),
        Some(claim.mode.to_string()),
        Some(origin.into()),
        Some(time_text(since)),
        Some(holder.query.to_string()),
        Some(one_line(&holder.sql)),
    ]
}

/// In UTC, to the millisecond.
fn time_text(time: SystemTime) -> String {
    let milliseconds = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
    scalar_text(&Scalar::Int(milliseconds as i128 * 1_000_000), &DataType::Timestamp)
}

fn one_line(sql: &str) -> String {
    sql.trim().replace(['\n', '\r', '\t'], " ")
}
