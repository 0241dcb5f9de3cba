//! `SHOW LOCKS` and `SHOW TRANSACTIONS`. Both cover this process's connections.

use std::time::SystemTime;

use super::policy::on_file;
use super::{LockTarget, Transactor};
use crate::lock::{Lock, Mode};
use crate::types::format::scalar_text;
use crate::types::{DataType, Scalar};

/// Rows of text for a SHOW statement.
pub struct Listing {
    pub columns: &'static [&'static str],
    pub rows: Vec<Vec<Option<String>>>,
}

impl Transactor {
    /// Hive's two columns have no room for a state, so only the extended form lists locks that are waited for.
    pub fn show_locks(&self, target: Option<&LockTarget>, extended: bool) -> Listing {
        // Hive's classic manager lists only the locks on the very object that is named.
        let named = target.map(LockTarget::object);
        let is_asked_for = |Lock { claim, holder, .. }: &Lock| {
            named.as_ref().is_none_or(|named| {
                *named == claim.object || !holder.classic && named.contains(&claim.object)
            })
        };
        let locks = self.connection.warehouse.locks.locks().into_iter().filter(is_asked_for);
        // Every writer has this one, so it would say nothing.
        let locks = locks
            .filter(|lock| lock.claim != on_file(Mode::SharedWrite) || lock.blocked_by.is_some());
        if !extended {
            let row = |lock: Lock| {
                vec![Some(lock.claim.object.to_string()), Some(lock.claim.mode.to_string())]
            };
            let rows = locks.filter(|lock| lock.blocked_by.is_none()).map(row).collect();
            return Listing { columns: &["tab_name", "mode"], rows };
        }
        let row = |Lock { id, claim, holder, since, blocked_by }| {
            vec![
                Some(u64::to_string(&id)),
                claim.object.0.first().cloned(),
                claim.object.0.get(1).cloned(),
                claim.object.partition(),
                Some(if blocked_by.is_some() { "WAITING" } else { "ACQUIRED" }.into()),
                blocked_by.map(|id| id.to_string()),
                Some(claim.mode.to_string()),
                Some(if holder.explicit { "EXPLICIT" } else { "IMPLICIT" }.into()),
                Some(time_text(since)),
                Some(holder.query.to_string()),
                Some(one_line(&holder.sql)),
            ]
        };
        let columns = &[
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
        Listing { columns, rows: locks.map(row).collect() }
    }

    /// The transactions that `BEGIN` has opened.
    pub fn show_transactions(&self) -> Listing {
        let transactions = self.connection.warehouse.transactions.lock();
        let rows = transactions.iter().map(|(id, open)| {
            let (connection, snapshot) = (open.connection.to_string(), open.snapshot.to_string());
            let row =
                [id.to_string(), "OPEN".into(), time_text(open.started), connection, snapshot];
            row.into_iter().chain([one_line(&open.last_statement)]).map(Some).collect()
        });
        Listing {
            columns: &["txn_id", "state", "started", "connection", "snapshot", "query"],
            rows: rows.collect(),
        }
    }
}

/// In UTC, to the millisecond.
fn time_text(time: SystemTime) -> String {
    let milliseconds = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
    scalar_text(&Scalar::Int(milliseconds as i128 * 1_000_000), &DataType::Timestamp)
}

fn one_line(sql: &str) -> String {
    sql.trim().replace(['\n', '\r', '\t'], " ")
}
