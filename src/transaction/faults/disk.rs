//! Fails each write, sync and truncation of a workload, and cuts the power or kills the process
//! after each.
//!
//! Afterwards the file must open, pass its check, and hold what it held either before or after the
//! statement that was cut short. `SKEP_POWER_CUTS` is how many random cuts to try at each point,
//! besides the worst ones.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::{contents, number, points, require_sound, seed, sorted_rows};
use crate::api::{Database, quote_string};
use crate::base::error::{ErrorKind, Result, bail};
use crate::storage::Store;
use crate::storage::device::faulty::{DeviceOperation, FaultyDevice, WORST_CUTS, power_cuts};
use crate::transaction::Warehouse;

/// Each step changes the contents at most once. `@` is a CSV file.
const WORKLOAD: &[&str] = &[
    "CREATE TABLE t (k INT, v STRING) PARTITIONED BY (p INT) CLUSTERED BY (k) SORTED BY (k) INTO \
     2 BUCKETS",
    "COPY t FROM @ (format csv)",
    "CREATE TABLE u AS SELECT k, repeat(v, 3000) AS v FROM t",
    "CREATE TABLE d AS VALUES (1, 'one'), (2, 'two')",
    "CREATE MATERIALIZED VIEW m AS SELECT k, v, col2 FROM t JOIN d ON p = col1",
    "CREATE MATERIALIZED VIEW i TBLPROPERTIES ('layout' = 'indexed') AS SELECT k, col2 FROM t \
     LEFT JOIN d ON k = col1",
    "CREATE MATERIALIZED VIEW g AS SELECT col2, count(*) AS n, max(v) AS v FROM t JOIN d ON p = \
     col1 GROUP BY col2",
    "ALTER TABLE d ADD PRIMARY KEY (col1)",
    "INSERT INTO t VALUES (5, 'e', 1)",
    "INSERT OVERWRITE TABLE t PARTITION (p = 2) VALUES (6, 'f'), (7, 'g')",
    "UPDATE t SET v = 'z' WHERE k = 1",
    "INSERT INTO d VALUES (3, 'three'), (1, 'uno') ON CONFLICT DO UPDATE SET col2 = excluded.col2",
    "ALTER TABLE u CLUSTERED BY (k) SORTED BY (k DESC) INTO 2 BUCKETS",
    "BEGIN; DELETE FROM t WHERE k = 6; INSERT INTO t VALUES (8, 'h', 3); DROP TABLE u; COMMIT",
    "ALTER TABLE t PARTITION (p = 1) COMPACT 'major'",
    "ALTER MATERIALIZED VIEW i REBUILD",
    "VACUUM",
    "ALTER TABLE t DROP PARTITION (p = 2)",
];

pub(super) fn open(device: &Arc<FaultyDevice>) -> Result<Database> {
    let store = Store::open(device.clone())?;
    store.repair_if_idle()?;
    Ok(Database::on(Arc::new(Warehouse::new(store))))
}

/// The workload without faults.
struct Rehearsal {
    steps: Vec<String>,
    history: Vec<DeviceOperation>,
    /// At the start, and after each step.
    states: Vec<Checkpoint>,
    _csv: NamedTempFile,
}

struct Checkpoint {
    /// How long the device's history was.
    operations: usize,
    contents: Vec<String>,
}

impl Rehearsal {
    fn new() -> Result<Self> {
        let mut csv = NamedTempFile::new()?;
        csv.write_all(b"k,v,p\n1,a,1\n2,b,1\n3,c,2\n4,d,2\n")?;
        let path = quote_string(&csv.path().to_string_lossy());
        let steps: Vec<_> = WORKLOAD.iter().map(|step| step.replace('@', &path)).collect();
        let device = Arc::new(FaultyDevice::default());
        let connection = open(&device)?.connect();
        let mut states = vec![Checkpoint { operations: 0, contents: contents(&connection)? }];
        for step in &steps {
            connection.execute_batch(step)?;
            let operations = device.history().len();
            states.push(Checkpoint { operations, contents: contents(&connection)? });
        }
        Ok(Self { steps, history: device.history(), states, _csv: csv })
    }

    /// How many steps had returned by this point of the history.
    fn acknowledged(&self, point: usize) -> usize {
        self.states.partition_point(|state| state.operations <= point) - 1
    }

    /// What the file may hold once this many steps have returned.
    fn allowed(&self, acknowledged: usize) -> Vec<&[String]> {
        self.states[acknowledged..].iter().take(2).map(|state| &state.contents[..]).collect()
    }

    fn points(&self) -> impl Iterator<Item = usize> {
        points().take_while(|point| *point <= self.history.len())
    }
}

/// Verifies what a device holds, and that it can be written to.
fn verify(device: FaultyDevice, allowed: &[&[String]]) -> Result<()> {
    let database = open(&Arc::new(device))?;
    let connection = database.connect();
    if !allowed.contains(&&contents(&connection)?[..]) {
        bail!(Corrupt, "the contents are wrong");
    }
    connection.execute_batch("CREATE DATABASE later")?;
    require_sound(&database)
}

/// Cuts the power after `history`. Returns how many different files that left.
pub(super) fn cut_power(history: &[DeviceOperation], allowed: &[&[String]]) -> Result<usize> {
    let cuts = WORST_CUTS + number("SKEP_POWER_CUTS").unwrap_or(1) as usize;
    let images: HashSet<_> =
        power_cuts(history, seed() ^ history.len() as u64).take(cuts).collect();
    let verified =
        images.iter().try_for_each(|image| verify(FaultyDevice::holding(image), allowed));
    verified.map_err(|error| {
        error.context(format_args!("SKEP_SEED={}, cut at {}", seed(), history.len()))
    })?;
    Ok(images.len())
}

/// The history with an empty write in place of the sync at this point.
fn without_sync(history: &[DeviceOperation], sync: usize) -> Vec<DeviceOperation> {
    let mut history = history.to_vec();
    history[sync] = DeviceOperation::Write(0, Default::default());
    history
}

fn is_sync(operation: &DeviceOperation) -> bool {
    matches!(operation, DeviceOperation::Sync)
}

#[test]
fn a_power_cut_at_any_point_loses_no_commit_and_shows_no_part_of_one() -> Result<()> {
    let rehearsal = Rehearsal::new()?;
    let mut files = 0;
    for point in rehearsal.points() {
        files += cut_power(
            &rehearsal.history[..point],
            &rehearsal.allowed(rehearsal.acknowledged(point)),
        )?;
    }
    println!("power cuts: {files} files from {} points", rehearsal.points().count());
    Ok(())
}

#[test]
fn a_power_cut_while_the_file_is_created_leaves_one_that_opens() -> Result<()> {
    let device = Arc::new(FaultyDevice::default());
    open(&device)?;
    let history = device.history();
    let mut images =
        (0..=history.len()).flat_map(|point| power_cuts(&history[..point], seed()).take(8));
    images.try_for_each(|image| verify(FaultyDevice::holding(&image), &[&[]]))
}

#[test]
fn leaving_out_any_sync_is_caught() -> Result<()> {
    let rehearsal = Rehearsal::new()?;
    let syncs: Vec<_> =
        (0..rehearsal.history.len()).filter(|&point| is_sync(&rehearsal.history[point])).collect();
    // VACUUM's last sync guards no commit, only the zeros that it wrote over free space.
    let vacuum_step = WORKLOAD.iter().position(|step| *step == "VACUUM").unwrap();
    let after_vacuum = rehearsal.states[1 + vacuum_step].operations;
    let numbers = points().take_while(|&number| number < syncs.len());
    let tried: Vec<_> = numbers.filter(|&number| syncs[number] + 1 != after_vacuum).collect();
    for &number in &tried {
        let history = without_sync(&rehearsal.history, syncs[number]);
        // The next sync makes up for it.
        let exposed = syncs[number] + 1..=syncs.get(number + 1).copied().unwrap_or(history.len());
        // The first sync of a new file guards its size, which only a random cut loses.
        let is_caught = [WORST_CUTS, 300].into_iter().any(|cuts| {
            exposed.clone().any(|point| {
                let allowed = rehearsal.allowed(rehearsal.acknowledged(point));
                let mut images = power_cuts(&history[..point], seed()).take(cuts);
                images.any(|image| verify(FaultyDevice::holding(&image), &allowed).is_err())
            })
        });
        assert!(is_caught, "sync {number}, at {}", syncs[number]);
    }
    println!("missing syncs: {} caught", tried.len());
    Ok(())
}

#[test]
fn a_power_cut_during_the_upgrade_of_a_first_release_file_leaves_it_old_or_new() -> Result<()> {
    const WRITE: &str = "UPDATE shops SET town = 'Rye' WHERE id = 1";
    let shown = |database: &Database| -> Result<Vec<String>> {
        let tables = ["shops", "redundant", "indexed", "altered"];
        let rows =
            tables.map(|it| sorted_rows(&database.connect(), &format!("SELECT * FROM {it}")));
        Ok(rows.into_iter().collect::<Result<Vec<_>>>()?.concat())
    };
    let device = Arc::new(FaultyDevice::holding(include_bytes!("../../../tests/format/v1.skep")));
    let database = open(&device)?;
    let (old, start) = (shown(&database)?, device.history().len());
    database.connect().execute_batch(WRITE)?;
    let (new, history) = (shown(&database)?, device.history());
    assert_ne!(old, new);
    for point in start..=history.len() {
        let images: HashSet<_> =
            power_cuts(&history[..point], seed()).take(WORST_CUTS + 1).collect();
        for image in images {
            let database = open(&Arc::new(FaultyDevice::holding(&image)))?;
            let found = shown(&database)?;
            assert!(found == new || (found == old && point < history.len()), "cut at {point}");
            database.connect().execute_batch(WRITE)?;
            assert_eq!(shown(&database)?, new, "cut at {point}");
            require_sound(&database)?;
        }
    }
    Ok(())
}

/// Returns the contents that the next process sees, and the history once it has opened the file.
fn after_kill(history: &[DeviceOperation]) -> Result<(Vec<String>, Vec<DeviceOperation>)> {
    let device = Arc::new(FaultyDevice::after(history));
    let reader = Database::on(Arc::new(Warehouse::new(Store::open(device.clone())?)));
    let seen = contents(&reader.connect())?;
    Ok((seen, device.history()))
}

#[test]
fn what_a_reader_saw_after_a_kill_survives_a_power_cut_during_the_recovery() -> Result<()> {
    let rehearsal = Rehearsal::new()?;
    let mut files = 0;
    for point in rehearsal.points() {
        let (seen, history) = after_kill(&rehearsal.history[..point])?;
        assert!(
            rehearsal.allowed(rehearsal.acknowledged(point)).contains(&&seen[..]),
            "killed at {point}"
        );
        let device = Arc::new(FaultyDevice::after(&history));
        open(&device)?;
        let repaired = device.history();
        for point in history.len()..=repaired.len() {
            files += cut_power(&repaired[..point], &[&seen])?;
        }
    }
    println!("kills, then power cuts: {files} files from {} points", rehearsal.points().count());
    Ok(())
}

#[test]
fn leaving_out_the_sync_of_a_reader_that_finds_one_slot_ahead_is_caught() -> Result<()> {
    let rehearsal = Rehearsal::new()?;
    let commit_point =
        rehearsal.history[..rehearsal.states[2].operations].iter().rposition(is_sync).unwrap();
    let (seen, history) = after_kill(&rehearsal.history[..commit_point])?;
    assert!(is_sync(&history[commit_point]));
    cut_power(&history, &[&seen])?;
    assert!(cut_power(&without_sync(&history, commit_point), &[&seen]).is_err());
    Ok(())
}

#[test]
fn a_failure_of_any_write_sync_or_truncation_loses_nothing() -> Result<()> {
    let rehearsal = Rehearsal::new()?;
    let mut failures = 0;
    for failing in points() {
        let device = Arc::new(FaultyDevice::default());
        device.failures.set(failing);
        let outcome = work_through_failure(&rehearsal, &device);
        outcome.map_err(|error| error.context(format_args!("operation {failing}")))?;
        if device.failures.clear() <= failing {
            assert!(failing >= rehearsal.history.len());
            break;
        }
        failures += 1;
    }
    println!("failed writes, syncs and truncations: {failures}");
    Ok(())
}

/// Runs the workload on a device that fails once, and verifies the file after that and at the end.
fn work_through_failure(rehearsal: &Rehearsal, device: &Arc<FaultyDevice>) -> Result<()> {
    let survives = |allowed: &[&[String]]| {
        verify(FaultyDevice::after(&device.history()), allowed)?;
        cut_power(&device.history(), allowed).map(drop)
    };
    // The failure may strike while the file is being opened.
    let connection = open(device).or_else(|_| open(device))?.connect();
    for (number, step) in rehearsal.steps.iter().enumerate() {
        let Err(error) = connection.execute_batch(step) else { continue };
        assert!(matches!(error.kind(), ErrorKind::Io | ErrorKind::DiskFull), "{error}");
        let allowed = rehearsal.allowed(number);
        if error.message().contains("could not be made durable") {
            assert_eq!(
                connection.execute_batch("SHOW TABLES").unwrap_err().message(),
                error.message()
            );
            return survives(&allowed);
        }
        // Any other failure changed nothing, and the work can go on.
        survives(&allowed[..1])?;
        if connection.in_transaction() {
            connection.execute_batch("ROLLBACK")?;
        }
        connection.execute_batch(step)?;
    }
    verify(FaultyDevice::after(&device.history()), &rehearsal.allowed(rehearsal.steps.len()))
}

/// Each thread's rows go in one by one, and it notes how long the history was when each had.
#[test]
fn a_power_cut_loses_no_commit_that_shared_its_sync() -> Result<()> {
    const THREADS: usize = 4;
    const COMMITS: usize = 10;
    let device = Arc::new(FaultyDevice::default());
    let database = open(&device)?;
    database.connect().execute_batch("CREATE TABLE t (thread INT, n INT)")?;
    let start = device.history().len();
    let write = |thread: usize| {
        let connection = database.connect();
        let commit = |n| {
            connection.execute_batch(&format!("INSERT INTO t VALUES ({thread}, {n})")).unwrap();
            (device.history().len(), format!("{thread} {n}"))
        };
        (0..COMMITS).map(commit).collect::<Vec<_>>()
    };
    let acknowledged = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|it| scope.spawn(move || write(it))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect::<Vec<_>>()
    });
    let history = device.history();
    for point in points().take_while(|&it| it <= history.len()).filter(|&it| it >= start) {
        for image in
            HashSet::<Vec<u8>>::from_iter(power_cuts(&history[..point], seed()).take(WORST_CUTS))
        {
            let database = open(&Arc::new(FaultyDevice::holding(&image)))?;
            let found = sorted_rows(&database.connect(), "SELECT * FROM t")?;
            let mut promised = acknowledged.iter().filter(|(at, _)| *at <= point);
            assert!(promised.all(|(_, row)| found.contains(row)), "cut at {point}");
            require_sound(&database)?;
        }
    }
    Ok(())
}
