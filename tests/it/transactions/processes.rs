//! Several processes on one file, some of which are killed.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::thread;

use skep::{Connection, Database, ErrorKind};

use super::{assert_sound, number, seed};
use crate::common::{SKEP, command, failure, rows, run};

/// The command line in another process.
struct Shell {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Shell {
    fn start(path: &Path) -> Self {
        let mut child =
            command(SKEP).arg(path).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn send(&mut self, sql: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{sql};\n.print done").unwrap();
    }

    /// The output of the next thing sent, or `None` if the process ended first.
    fn receive(&mut self) -> Option<Vec<String>> {
        let mut lines = Vec::new();
        for line in (&mut self.output).lines().map(Result::unwrap) {
            if line == "done" {
                return Some(lines);
            }
            lines.push(line);
        }
        None
    }

    #[track_caller]
    fn run(&mut self, sql: &str) -> Vec<String> {
        self.send(sql);
        self.receive().unwrap()
    }

    fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.kill();
    }
}

fn shared(setup: &str) -> (tempfile::TempDir, Database, Shell) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shared.skep");
    let database = Database::open(&path).unwrap();
    run(&database.connect(), setup);
    (folder, database, Shell::start(&path))
}

#[test]
fn a_reader_sees_the_last_commit_and_a_writer_is_told_who_is_writing() {
    let (_folder, database, mut other) =
        shared("CREATE TABLE t AS SELECT 1 AS k; CREATE TABLE u (k INT)");
    let connection = database.connect();
    other.run("BEGIN; INSERT INTO t VALUES (2)");
    assert_eq!(rows(&connection, "SELECT sum(k) FROM t"), ["1"]);
    let error = failure(&connection, "SET lock_timeout=1ms; INSERT INTO u VALUES (1)");
    assert_eq!(error.kind(), ErrorKind::LockTimeout);
    assert!(error.message().contains(&format!("process {}", other.child.id())), "{error}");

    other.run("COMMIT");
    run(&connection, "INSERT INTO t VALUES (4)");
    assert_eq!(other.run("SELECT sum(k) FROM t"), ["7"]);

    other.run("BEGIN; INSERT INTO t VALUES (8)");
    other.kill();
    run(&connection, "INSERT INTO t VALUES (16)");
    assert_eq!(rows(&connection, "SELECT sum(k) FROM t"), ["23"]);
    assert_sound(&database);
}

#[test]
fn a_waiting_process_stops_new_write_transactions_in_the_one_that_is_writing() {
    let (_folder, database, mut other) = shared("CREATE TABLE t (k INT)");
    let (holder, latecomer) = (database.connect(), database.connect());
    run(&holder, "BEGIN; INSERT INTO t VALUES (1)");
    other.send("INSERT INTO t SELECT 10 * sum(k) FROM t");
    run(&latecomer, "SET lock_timeout=0ms; BEGIN");
    while latecomer.execute_batch("INSERT INTO t VALUES (5)").is_ok() {
        run(&latecomer, "ROLLBACK; BEGIN");
    }
    run(&holder, "INSERT INTO t VALUES (2); COMMIT");
    other.receive().unwrap();
    assert_eq!(rows(&holder, "SELECT k FROM t ORDER BY k"), ["1", "2", "30"]);
}

#[test]
fn another_process_keeps_its_snapshot_through_overwrites_and_vacuum_and_then_sees_the_reused_space_afresh()
 {
    let (_folder, database, mut other) = shared("CREATE TABLE t AS SELECT 100 AS k");
    let connection = database.connect();
    other.run("BEGIN");
    for k in 101..110 {
        run(&connection, &format!("SET lock_timeout=0ms; INSERT OVERWRITE TABLE t VALUES ({k})"));
        assert!(failure(&connection, "VACUUM").message().contains("older snapshot"));
    }
    assert_eq!(other.run("SELECT k FROM t; COMMIT"), ["100"]);
    for k in 110..120 {
        run(&connection, &format!("INSERT OVERWRITE TABLE t VALUES ({k})"));
        assert_eq!(other.run("SELECT k FROM t"), [k.to_string()]);
    }
    assert_sound(&database);
}

#[test]
fn compaction_in_one_process_does_not_fail_a_commit_in_another() {
    let (_folder, database, mut other) =
        shared("CREATE TABLE t AS SELECT 0 AS k UNION ALL SELECT -1");
    let connection = database.connect();
    other.run("BEGIN");
    (1..=20).for_each(|k| run(&connection, &format!("INSERT INTO t VALUES ({k})")));
    other.run("DELETE FROM t WHERE k = -1; COMMIT");
    assert_eq!(rows(&connection, "SELECT count(*), sum(k) FROM t"), ["21 210"]);
    assert_sound(&database);
}

/// Sixteen connections in three processes. `SKEP_TRANSFERS` is how many transfers each makes.
#[test]
fn every_snapshot_sums_the_same_while_three_processes_move_amounts() {
    const ACCOUNTS: u64 = 12;
    let transfers = number("SKEP_TRANSFERS").unwrap_or(6);
    let transfer = |connection: &Connection, random: &mut fastrand::Rng| -> skep::Result<()> {
        let (from, to, amount) = (random.u64(..ACCOUNTS), random.u64(..ACCOUNTS), random.u8(..));
        connection.execute_batch("BEGIN")?;
        assert_eq!(rows(connection, "SELECT sum(amount) FROM ledger"), ["12000"]);
        connection.execute_batch(&format!(
            "UPDATE ledger SET amount = amount - {amount}, moves = moves + 1 WHERE account = {from} AND id = 0"
        ))?;
        connection.execute_batch(&match random.u8(..3) {
            0 => format!(
                "UPDATE ledger SET amount = amount + {amount} WHERE account = {to} AND id = 0"
            ),
            1 => format!("INSERT INTO ledger VALUES (1, {amount}, 0, {to})"),
            _ => format!(
                "INSERT OVERWRITE TABLE ledger PARTITION (account = {to})
                 SELECT 0, sum(amount) + {amount}, sum(moves) FROM ledger WHERE account = {to}"
            ),
        })?;
        connection.execute_batch("COMMIT")
    };
    let work = |database: &Database, seed: u64, connections: u64| {
        thread::scope(|scope| {
            for index in 0..connections {
                let (connection, mut random) =
                    (database.connect(), fastrand::Rng::with_seed(seed ^ index));
                scope.spawn(move || {
                    for _ in 0..transfers {
                        while let Err(error) = transfer(&connection, &mut random) {
                            assert!(
                                matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Deadlock),
                                "{error}"
                            );
                        }
                        assert_eq!(rows(&connection, "SELECT sum(amount) FROM ledger"), ["12000"]);
                    }
                });
            }
        })
    };
    let seed = seed();
    // The other two processes are this test again, told where the file is.
    if let Some(path) = std::env::var_os("SKEP_TRANSFER_FILE") {
        return work(&Database::open(path).unwrap(), seed, 5);
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ledger.skep");
    let database = Database::open(&path).unwrap();
    let connection = database.connect();
    run(
        &connection,
        "CREATE TABLE ledger (id INT, amount BIGINT, moves BIGINT) PARTITIONED BY (account INT)",
    );
    (0..ACCOUNTS).for_each(|account| {
        run(&connection, &format!("INSERT INTO ledger VALUES (0, 1000, 0, {account})"))
    });
    let children = [1, 2].map(|process| {
        let mut command = command(std::env::current_exe().unwrap());
        command.arg("every_snapshot_sums_the_same").env("SKEP_TRANSFER_FILE", &path);
        command
            .env("SKEP_SEED", (seed ^ process << 8).to_string())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    });
    work(&database, seed, 6);
    for output in children.map(|child| child.wait_with_output().unwrap()) {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    assert_eq!(
        rows(&connection, "SELECT sum(amount), sum(moves) FROM ledger"),
        [format!("12000 {}", 16 * transfers)]
    );
    assert_sound(&database);
}

/// `SKEP_KILLS` is how many times.
#[test]
fn a_kill_during_writes_compaction_or_vacuum_loses_no_commit_and_shows_no_part_of_one() {
    let mut random = fastrand::Rng::with_seed(seed());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("killed.skep");
    let setup =
        "CREATE TABLE log (n INT, note STRING) PARTITIONED BY (p INT) CLUSTERED BY (n) SORTED BY (n) INTO 4 BUCKETS;
                 CREATE TABLE last AS SELECT 0 AS n";
    run(&Database::open(&path).unwrap().connect(), setup);
    let mut last = 0;
    for _ in 0..number("SKEP_KILLS").unwrap_or(12) {
        // Step n adds a row to each partition, drops those of step n - 20, and records n.
        let mut shell = Shell::start(&path);
        for n in last + 1..=last + 12 {
            shell.send(&format!(
                "BEGIN; INSERT INTO log VALUES ({n}, repeat('{n}', 500), 0), ({n}, 'x', 1);
                 DELETE FROM log WHERE n = {n} - 20; UPDATE last SET n = {n}; COMMIT"
            ));
            shell.send(
                ["VACUUM", "ALTER TABLE log PARTITION (p = 0) COMPACT 'major'", "SET a.b=c"]
                    [random.usize(..3)],
            );
        }
        // The kill comes a random part of a step's time after some step has ended.
        let mut acknowledged = random.u64(1..12);
        let mut step = std::time::Duration::ZERO;
        for _ in 0..acknowledged {
            let start = std::time::Instant::now();
            shell.receive().unwrap();
            step = step.max(start.elapsed());
        }
        let deadline = std::time::Instant::now() + step.mul_f64(random.f64());
        while std::time::Instant::now() < deadline {
            thread::yield_now();
        }
        shell.kill();
        acknowledged += std::iter::from_fn(|| shell.receive()).count() as u64;

        let database = skep::OpenOptions::new().read_only(random.bool()).open(&path).unwrap();
        let found: u64 = rows(&database.connect(), "SELECT n FROM last")[0].parse().unwrap();
        let least = last + acknowledged.div_ceil(2);
        assert!(
            found == least || found == least + 1,
            "step {least} was acknowledged, and the file has step {found}"
        );
        let expected = (found.saturating_sub(20) + 1..=found).map(|n| format!("{n} 2"));
        assert_eq!(
            rows(&database.connect(), "SELECT n, count(*) FROM log GROUP BY n ORDER BY n"),
            Vec::from_iter(expected)
        );
        assert_sound(&database);
        last = found;
    }
}
