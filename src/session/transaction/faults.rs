//! Sweeps faults over a workload: a failure of each write, sync and truncation, and a power cut after each.
//!
//! Afterwards the file must open, pass its check, and hold what it held either before or after the statement that
//! was cut short. `SKEP_SEED` repeats a run, and `SKEP_POWER_CUTS` is how many cuts to try at each point.

use std::sync::Arc;

use super::Warehouse;
use crate::api::{Connection, Database};
use crate::error::{ErrorKind, Result, bail};
use crate::storage::Store;
use crate::storage::device::faulty::{FaultyDevice, Operation, after_power_cut};

/// Each step changes the contents at most once.
const WORKLOAD: &[&str] = &[
    "CREATE TABLE t (k INT, v STRING) PARTITIONED BY (p INT) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS",
    "INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 1), (3, 'c', 2), (4, 'd', 2)",
    "CREATE TABLE u AS SELECT k, repeat(v, 3000) AS v FROM t",
    "INSERT INTO t VALUES (5, 'e', 1)",
    "INSERT OVERWRITE TABLE t PARTITION (p = 2) VALUES (6, 'f'), (7, 'g')",
    "UPDATE t SET v = 'z' WHERE k = 1",
    "BEGIN; DELETE FROM t WHERE k = 6; INSERT INTO t VALUES (8, 'h', 3); DROP TABLE u; COMMIT",
    "ALTER TABLE t PARTITION (p = 1) COMPACT 'major'",
    "VACUUM",
    "ALTER TABLE t DROP PARTITION (p = 2)",
];

fn open(device: &Arc<FaultyDevice>) -> Result<Database> {
    let store = Store::open(device.clone())?;
    store.repair_if_idle()?;
    Ok(Database::on(Arc::new(Warehouse::new(store))))
}

fn contents(connection: &Connection) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for table in ["t", "u"] {
        match connection.query(&format!("SELECT concat(k, v) FROM {table} ORDER BY k"), ()) {
            Err(error) if error.kind() == ErrorKind::NotFound => lines.push(format!("no {table}")),
            rows => rows?.try_for_each(|row| row?.get(0).map(|line| lines.push(line)))?,
        }
    }
    Ok(lines)
}

/// The workload without faults.
struct Rehearsal {
    history: Vec<Operation>,
    /// At the start and after each step: how long the history was, and the contents.
    states: Vec<(usize, Vec<String>)>,
}

impl Rehearsal {
    fn new() -> Result<Self> {
        let device = Arc::new(FaultyDevice::default());
        let connection = open(&device)?.connect();
        let mut states = vec![(device.history().len(), contents(&connection)?)];
        for step in WORKLOAD {
            connection.execute_batch(step)?;
            states.push((device.history().len(), contents(&connection)?));
        }
        Ok(Self { history: device.history(), states })
    }

    /// Verifies what is left when `acknowledged` steps had returned, and that it can be written to.
    fn verify(&self, image: &[u8], acknowledged: usize) -> Result<()> {
        let database = open(&Arc::new(FaultyDevice::holding(image)))?;
        let connection = database.connect();
        let found = contents(&connection)?;
        if !self.states[acknowledged..].iter().take(2).any(|(_, expected)| *expected == found) {
            bail!(Corrupt, "after {acknowledged} steps the contents are wrong");
        }
        connection.execute_batch("CREATE DATABASE later")?;
        database.check()?.problems.first().map_or(Ok(()), |problem| bail!(Corrupt, "{problem}"))
    }

    /// Cuts the power at each of `points`, on a disk that did `history`.
    fn cut_power(&self, history: &[Operation], points: impl Iterator<Item = usize>, cuts: usize) -> Result<()> {
        let seed = number("SKEP_SEED").unwrap_or_else(|| fastrand::u64(..));
        println!("SKEP_SEED={seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        for point in points {
            let acknowledged = self.states.iter().rposition(|(operations, _)| *operations <= point).unwrap();
            for _ in 0..cuts {
                let image = after_power_cut(&history[..point], &mut random);
                self.verify(&image, acknowledged).map_err(|error| error.context(format!("cut at {point}")))?;
            }
        }
        Ok(())
    }
}

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap())
}

#[test]
fn a_power_cut_at_any_point_loses_no_commit_and_shows_no_part_of_one() -> Result<()> {
    let rehearsal = Rehearsal::new()?;
    let points = rehearsal.states[0].0..=rehearsal.history.len();
    rehearsal.cut_power(&rehearsal.history, points, number("SKEP_POWER_CUTS").unwrap_or(3) as usize)
}

#[test]
fn leaving_out_either_sync_of_a_commit_is_caught() -> Result<()> {
    let rehearsal = Rehearsal::new()?;
    let (start, end) = (rehearsal.states[1].0, rehearsal.states[2].0);
    let syncs = Vec::from_iter((start..end).filter(|index| matches!(rehearsal.history[*index], Operation::Sync)));
    assert_eq!(syncs.len(), 2);
    for sync in syncs {
        let mut history = rehearsal.history.clone();
        history[sync] = Operation::Write(0, Default::default());
        assert_eq!(rehearsal.cut_power(&history, sync..=end, 100).unwrap_err().kind(), ErrorKind::Corrupt);
    }
    Ok(())
}

#[test]
fn a_failure_of_any_write_sync_or_truncation_loses_nothing() -> Result<()> {
    let rehearsal = Rehearsal::new()?;
    for failing in 0.. {
        let device = Arc::new(FaultyDevice::default());
        let connection = open(&device)?.connect();
        device.fail_after(failing);
        let mut acknowledged = 0;
        for step in WORKLOAD {
            let Err(error) = connection.execute_batch(step) else {
                acknowledged += 1;
                continue;
            };
            assert!(matches!(error.kind(), ErrorKind::Io | ErrorKind::DiskFull), "operation {failing}: {error}");
            rehearsal.verify(&device.image(), acknowledged)?;
            if connection.in_transaction() {
                connection.execute_batch("ROLLBACK")?;
            }
            // Unless the handle is poisoned, the failure changed nothing and the work can go on.
            match connection.execute_batch(step) {
                Ok(()) => acknowledged += 1,
                Err(again) => {
                    assert!(again.message().contains("could not be made durable"), "operation {failing}: {again}");
                    break;
                }
            }
        }
        rehearsal.verify(&device.image(), acknowledged)?;
        if !device.has_failed() {
            assert!(failing >= WORKLOAD.len() * 4);
            break;
        }
    }
    Ok(())
}

#[test]
fn a_process_killed_while_creating_the_file_leaves_one_that_opens() -> Result<()> {
    let rehearsal = Rehearsal::new()?;
    (0..=rehearsal.states[0].0).try_for_each(|point| {
        let written = [&rehearsal.history[..point], &[Operation::Sync]].concat();
        rehearsal.verify(&after_power_cut(&written, &mut fastrand::Rng::with_seed(0)), 0)
    })
}
