//! Which locks a statement takes, under each of the three policies. `docs/transactions.md` has the table.

use std::sync::Arc;
use std::time::Duration;

use crate::base::error::{Result, error};
use crate::base::settings::Settings;
use crate::base::settings::keys::{
    EXCLUSIVE_WRITE_LOCKS, LOCK_RETRIES, LOCK_RETRY_PAUSE, SUPPORT_CONCURRENCY, TRANSACTION_MANAGER,
};
use crate::catalog::{Table, TableKind};
use crate::lock::{Claim, Mode, Object};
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
    pub(super) fn object(&self) -> Object {
        object(&self.table, &self.partition)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Policy {
    /// skep's own: readers take no locks, and writers lock the partitions that they come to change.
    Native,
    /// Hive's `DummyTxnManager`.
    Dummy,
    /// Hive's `DbTxnManager`. `exclusive_writes` is `hive.txn.write.xlock`.
    Db { exclusive_writes: bool },
}

impl Policy {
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
        let retries = settings.value(LOCK_RETRIES).filter(|_| self != Self::Native);
        let pause = hive_duration(settings.value(LOCK_RETRY_PAUSE))
            .or_else(|| hive_duration(LOCK_RETRY_PAUSE.default))
            .expect("the default is a duration");
        let retrying =
            retries.map(|retries| pause.saturating_mul(retries.clamp(0, u32::MAX.into()) as u32));
        settings.lock_timeout.min(retrying.unwrap_or(Duration::MAX))
    }

    /// The locks to take before a plan with these operators runs, which also reads the tables `named`.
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
            Self::Dummy => classic(object(table, &[]), Mode::Shared),
            Self::Db { .. } => vec![Claim::new(object(table, &[]), Mode::SharedRead)],
        }
    }

    fn for_scan(self, scan: &Scan) -> Vec<Claim> {
        // Row ids are read only in order to delete or update the rows.
        let deletes = scan.columns.iter().any(|(_, column)| *column == ScanColumn::RowId);
        let table = self.for_reading(&scan.table);
        let leaves = scan.partitions.iter().map(|partition| object(&scan.table, &partition.key));
        match self {
            Self::Native if deletes && scan.partitions.len() == 1 => {
                leaves.map(|leaf| Claim::new(leaf, Mode::ExclusiveWrite)).collect()
            }
            Self::Native => Vec::new(),
            Self::Dummy => {
                let mode = if deletes { Mode::Exclusive } else { Mode::Shared };
                leaves.flat_map(|leaf| classic(leaf, mode)).chain(table).collect()
            }
            Self::Db { exclusive_writes } => {
                let write = if exclusive_writes { Mode::ExclusiveWrite } else { Mode::SharedWrite };
                let leaves = leaves
                    .map(|leaf| Claim::new(leaf, if deletes { write } else { Mode::SharedRead }));
                leaves.chain(table).collect()
            }
        }
    }

    fn for_write(self, write: &Write) -> Vec<Claim> {
        let known = write.partition.iter().map_while(|value| match value {
            PartitionValue::Static(value) => Some(value.clone()),
            PartitionValue::Dynamic(_) => None,
        });
        let known: Vec<Scalar> = known.collect();
        let is_static = known.len() == write.partition.len();
        match self {
            Self::Native if is_static => {
                Vec::from_iter(self.for_first_row(&write.table, &known, write.overwrite))
            }
            Self::Native => Vec::new(),
            Self::Dummy => classic(
                object(&write.table, &known),
                if is_static { Mode::Exclusive } else { Mode::Shared },
            ),
            Self::Db { exclusive_writes } => {
                let mode = match (write.overwrite, exclusive_writes) {
                    (true, true) => Mode::Exclusive,
                    (true, false) => Mode::ExclusiveWrite,
                    (false, true) => Mode::SharedRead,
                    (false, false) => Mode::SharedWrite,
                };
                vec![Claim::new(object(&write.table, if is_static { &known } else { &[] }), mode)]
            }
        }
    }

    /// The lock to take when a running statement first touches a partition. Hive takes none then.
    pub fn for_first_row(self, table: &Table, key: &[Scalar], exclusive: bool) -> Option<Claim> {
        let mode = if exclusive { Mode::ExclusiveWrite } else { Mode::SharedWrite };
        (self == Self::Native && is_lockable(table)).then(|| Claim::new(object(table, key), mode))
    }

    pub fn for_intent(self, intent: Intent) -> Vec<Claim> {
        match intent {
            Intent::ChangeDatabase(name) => {
                vec![Claim::new(Object(vec![name.into()]), Mode::Exclusive)]
            }
            Intent::ChangeFileFormat(name) if self == Self::Dummy => {
                classic(table_object(name), Mode::Shared)
            }
            Intent::ChangeTable(name) | Intent::ChangeFileFormat(name) => {
                self.on(table_object(name), Mode::Exclusive)
            }
            Intent::ChangePartitions(table, prefix) => {
                self.on(object(table, prefix), Mode::Exclusive)
            }
        }
    }

    /// As in Hive, this is one lock, with none on the ancestors.
    pub fn for_explicit_lock(self, target: &LockTarget, exclusive: bool) -> Vec<Claim> {
        let mode = if exclusive { Mode::Exclusive } else { Mode::Shared };
        Vec::from_iter(self.on(target.object(), mode).pop().filter(|_| is_lockable(&target.table)))
    }

    fn on(self, object: Object, mode: Mode) -> Vec<Claim> {
        if self == Self::Dummy { classic(object, mode) } else { vec![Claim::new(object, mode)] }
    }
}

/// A lock on the file as such, and on no table in it. Writers share it, and VACUUM takes it from them.
pub(super) fn on_file(mode: Mode) -> Claim {
    Claim { object: Object::default(), mode, covers_beneath: false }
}

pub(super) fn is_lockable(table: &Table) -> bool {
    table.kind != TableKind::Temporary
}

/// A lock in Hive's classic scheme, with SHARED on the table and on each prefix above it.
fn classic(object: Object, mode: Mode) -> Vec<Claim> {
    let claim = |len: usize| {
        let mode = if len == object.0.len() { mode } else { Mode::Shared };
        Claim {
            object: Object(object.0[..len].to_vec()),
            mode,
            covers_beneath: mode == Mode::Exclusive,
        }
    };
    (2..=object.0.len()).map(claim).collect()
}

/// Keeps one claim on each object.
fn strongest(mut claims: Vec<Claim>) -> Vec<Claim> {
    claims.sort_by(|a, b| a.object.cmp(&b.object).then(b.mode.cmp(&a.mode)));
    claims.dedup_by(|a, b| a.object == b.object);
    claims
}

pub(super) fn table_object(name: &TableName) -> Object {
    Object(vec![name.database.clone(), name.name.clone()])
}

fn object(table: &Table, prefix: &[Scalar]) -> Object {
    let mut object = table_object(&table.name);
    let levels = table.partition_columns.iter().zip(prefix);
    object.0.extend(
        levels.map(|(column, value)| partition_name([(&*column.name, value, &column.data_type)])),
    );
    object
}

/// A number of seconds, unless it ends in `ms` or `m`.
fn hive_duration(text: &str) -> Option<Duration> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let milliseconds = match unit.trim() {
        "ms" | "msec" => 1,
        "" | "s" | "sec" => 1000,
        "m" | "min" => 60_000,
        _ => return None,
    };
    Some(Duration::from_millis(number.parse::<u64>().ok()?.checked_mul(milliseconds)?))
}
