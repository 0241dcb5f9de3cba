//! Which locks a statement takes, under each of the three policies. `docs/transactions.md` has the
//! table.
//!
//! An object to lock is a path: the database, the table, then one level for each partition column.
//! These functions only make claims; the lock manager grants them.

use std::sync::Arc;
use std::time::Duration;

use crate::base::error::{Result, error};
use crate::base::settings::Settings;
use crate::base::settings::keys::{
    EXCLUSIVE_WRITE_LOCKS, LOCK_RETRIES, LOCK_RETRY_PAUSE, SUPPORT_CONCURRENCY, TRANSACTION_MANAGER,
};
use crate::catalog::{Change, Table};
use crate::lock::{Claim, LockMode, LockObject};
use crate::plan::{Operator, PartitionValue, Scan, ScanColumn, Write};
use crate::sql::TableName;
use crate::types::Scalar;
use crate::types::format::partition_name;

/// What a DDL statement is about to do.
#[derive(Clone, Copy, Debug)]
#[expect(
    clippy::enum_variant_names,
    reason = "the verb makes `lock(Intent::ChangeTable(..))` read right"
)]
pub enum Intent<'a> {
    ChangeDatabase(&'a str),
    ChangeTable(&'a TableName),
    ChangeFileFormat(&'a TableName),
    /// The partitions whose keys start with these values.
    ChangePartitions(&'a Table, &'a [Scalar]),
}

/// A table, or its partitions whose keys start with some values.
#[derive(Clone, Debug)]
pub struct LockTarget {
    pub table: Arc<Table>,
    pub partition: Vec<Scalar>,
}

impl LockTarget {
    pub(super) fn object(&self) -> LockObject {
        object(&self.table, &self.partition)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LockPolicy {
    /// skep's own: readers take no locks, and writers lock the partitions that they come to change.
    Native,
    /// Hive's `DummyTxnManager`.
    Dummy,
    /// Hive's `DbTxnManager`. `exclusive_writes` is `hive.txn.write.xlock`.
    Db { exclusive_writes: bool },
}

impl LockPolicy {
    pub fn of(settings: &Settings) -> Result<Self> {
        if !settings.value(SUPPORT_CONCURRENCY) {
            return Ok(Self::Native);
        }
        let manager = settings.value(TRANSACTION_MANAGER);
        match manager.strip_prefix("org.apache.hadoop.hive.ql.lockmgr.").unwrap_or(manager) {
            name if name.eq_ignore_ascii_case("DummyTxnManager") => Ok(Self::Dummy),
            name if name.eq_ignore_ascii_case("DbTxnManager") => {
                Ok(Self::Db { exclusive_writes: settings.value(EXCLUSIVE_WRITE_LOCKS) })
            }
            _ => Err(error!(Invalid, "{TRANSACTION_MANAGER} names the unknown class {manager}")
                .with_hint("it can be DummyTxnManager or DbTxnManager")),
        }
    }

    /// `lock_timeout`, unless Hive's retries would run out sooner.
    pub fn timeout(self, settings: &Settings) -> Duration {
        if self == Self::Native {
            return settings.lock_timeout;
        }
        let Some(retries) = settings.value(LOCK_RETRIES) else { return settings.lock_timeout };
        let retries = retries.clamp(0, u32::MAX.into()) as u32;
        let pause = hive_duration(settings.value(LOCK_RETRY_PAUSE))
            .or_else(|| hive_duration(LOCK_RETRY_PAUSE.default))
            .expect("the default is a duration");
        settings.lock_timeout.min(pause.saturating_mul(retries))
    }

    /// The locks to take before a plan with these operators runs, which also reads the tables
    /// `named`.
    pub fn for_plan<'p>(
        self,
        operators: impl Iterator<Item = &'p Operator>,
        named: &[Arc<Table>],
    ) -> Vec<Claim> {
        let named = named.iter().filter(|table| is_lockable(table));
        let mut claims: Vec<_> = named.flat_map(|table| self.for_reading(table)).collect();
        for operator in operators {
            match operator {
                Operator::Scan(scan) if is_lockable(&scan.table) => {
                    claims.extend(self.for_scan(scan))
                }
                Operator::Write(write) if is_lockable(&write.table) => {
                    claims.extend(self.for_write(write))
                }
                _ => {}
            }
        }
        strongest(claims)
    }

    /// The lock on the table itself.
    fn for_reading(self, table: &Table) -> Vec<Claim> {
        match self {
            Self::Native => Vec::new(),
            Self::Dummy => classic(object(table, &[]), LockMode::Shared),
            Self::Db { .. } => vec![Claim::new(object(table, &[]), LockMode::SharedRead)],
        }
    }

    fn for_scan(self, scan: &Scan) -> Vec<Claim> {
        // Row ids are read only in order to delete or update the rows.
        let deletes = scan.columns.iter().any(|(_, column)| *column == ScanColumn::RowId);
        let table = self.for_reading(&scan.table);
        let partitions =
            scan.partitions.iter().map(|partition| object(&scan.table, &partition.key));
        match self {
            // With several partitions, each is locked only once a row of it is to be changed.
            Self::Native if deletes && scan.partitions.len() == 1 => partitions
                .map(|partition| Claim::new(partition, LockMode::ExclusiveWrite))
                .collect(),
            Self::Native => Vec::new(),
            Self::Dummy => {
                let mode = if deletes { LockMode::Exclusive } else { LockMode::Shared };
                partitions.flat_map(|partition| classic(partition, mode)).chain(table).collect()
            }
            Self::Db { exclusive_writes } => {
                let mode = match (deletes, exclusive_writes) {
                    (false, _) => LockMode::SharedRead,
                    (true, false) => LockMode::SharedWrite,
                    (true, true) => LockMode::ExclusiveWrite,
                };
                let partitions = partitions.map(|partition| Claim::new(partition, mode));
                partitions.chain(table).collect()
            }
        }
    }

    fn for_write(self, write: &Write) -> Vec<Claim> {
        // The leading partition values that the statement gives. The rest come from its rows.
        let known = write.partition.iter().map_while(|value| match value {
            PartitionValue::Static(value) => Some(value.clone()),
            PartitionValue::Dynamic(_) => None,
        });
        let known: Vec<Scalar> = known.collect();
        let is_static = known.len() == write.partition.len();
        match self {
            Self::Native if is_static => {
                let mode =
                    if write.overwrite { LockMode::ExclusiveWrite } else { LockMode::SharedWrite };
                Vec::from_iter(self.for_first_row(&write.table, &known, mode))
            }
            Self::Native => Vec::new(),
            Self::Dummy => classic(
                object(&write.table, &known),
                if is_static { LockMode::Exclusive } else { LockMode::Shared },
            ),
            Self::Db { exclusive_writes } => {
                let mode = match (write.overwrite, exclusive_writes) {
                    (true, true) => LockMode::Exclusive,
                    (true, false) => LockMode::ExclusiveWrite,
                    (false, true) => LockMode::SharedRead,
                    (false, false) => LockMode::SharedWrite,
                };
                // With any dynamic partition value, the whole table is locked.
                let prefix: &[Scalar] = if is_static { &known } else { &[] };
                vec![Claim::new(object(&write.table, prefix), mode)]
            }
        }
    }

    /// The lock to take when a running statement first touches a partition. Hive takes none then.
    pub fn for_first_row(self, table: &Table, key: &[Scalar], mode: LockMode) -> Option<Claim> {
        if self != Self::Native || !is_lockable(table) {
            return None;
        }
        // The writers of a view do not wait for each other: the later commit does its part again.
        let mode =
            if table.query().is_some() || table.is_copy() { LockMode::SharedWrite } else { mode };
        Some(Claim::new(object(table, key), mode))
    }

    pub fn for_intent(self, intent: Intent) -> Vec<Claim> {
        match intent {
            Intent::ChangeDatabase(name) => {
                vec![Claim::new(LockObject(vec![name.into()]), LockMode::Exclusive)]
            }
            Intent::ChangeFileFormat(name) if self == Self::Dummy => {
                classic(table_object(name), LockMode::Shared)
            }
            Intent::ChangeTable(name) | Intent::ChangeFileFormat(name) => {
                self.claims_on(table_object(name), LockMode::Exclusive)
            }
            Intent::ChangePartitions(table, prefix) => {
                self.claims_on(object(table, prefix), LockMode::Exclusive)
            }
        }
    }

    /// As in Hive, this is one lock, with none on the ancestors.
    pub fn for_explicit_lock(self, target: &LockTarget, mode: LockMode) -> Vec<Claim> {
        if !is_lockable(&target.table) {
            return Vec::new();
        }
        // The claim on the target itself comes last.
        Vec::from_iter(self.claims_on(target.object(), mode).pop())
    }

    /// The claims that lock one object under this policy.
    fn claims_on(self, object: LockObject, mode: LockMode) -> Vec<Claim> {
        if self == Self::Dummy { classic(object, mode) } else { vec![Claim::new(object, mode)] }
    }
}

/// A lock on the file itself, which covers no table in it. Writers share it, and VACUUM takes it
/// exclusively to keep them out.
pub(super) fn on_file(mode: LockMode) -> Claim {
    Claim { object: LockObject::default(), mode, covers_beneath: false }
}

/// Whether a change is to the database file, and not to a temporary table.
pub(super) fn is_stored(change: &Change) -> bool {
    change.table().is_none_or(|table| is_lockable(table))
}

/// Only its own connection sees a temporary table, so that needs no locks.
pub(super) fn is_lockable(table: &Table) -> bool {
    !table.is_temporary()
}

/// A lock in Hive's classic scheme, with SHARED on the table and on each prefix above it.
fn classic(object: LockObject, mode: LockMode) -> Vec<Claim> {
    let claim = |len: usize| {
        let mode = if len == object.0.len() { mode } else { LockMode::Shared };
        Claim {
            object: LockObject(object.0[..len].to_vec()),
            mode,
            covers_beneath: mode == LockMode::Exclusive,
        }
    };
    // A path of two names is the table.
    (2..=object.0.len()).map(claim).collect()
}

/// Keeps only the strongest claim on each object.
fn strongest(mut claims: Vec<Claim>) -> Vec<Claim> {
    claims.sort_by(|a, b| a.object.cmp(&b.object).then(b.mode.cmp(&a.mode)));
    claims.dedup_by(|a, b| a.object == b.object);
    claims
}

pub(super) fn table_object(name: &TableName) -> LockObject {
    LockObject(vec![name.database.clone(), name.name.clone()])
}

/// The partitions of the table whose keys start with `prefix`, or with no prefix the table itself.
fn object(table: &Table, prefix: &[Scalar]) -> LockObject {
    let mut object = table_object(&table.name);
    let levels = table.partition_columns.iter().zip(prefix);
    object.0.extend(
        levels.map(|(column, value)| partition_name([(&*column.name, value, &column.data_type)])),
    );
    object
}

/// A number of seconds, unless it ends in `ms` or `m`.
fn hive_duration(text: &str) -> Option<Duration> {
    let digits = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    let (number, unit) = text.split_at(digits);
    let milliseconds = match unit.trim() {
        "ms" | "msec" => 1,
        "" | "s" | "sec" => 1000,
        "m" | "min" => 60_000,
        _ => return None,
    };
    Some(Duration::from_millis(number.parse::<u64>().ok()?.checked_mul(milliseconds)?))
}
