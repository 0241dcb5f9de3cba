//! Snapshots and commits, as compaction and the reuse of space go on around them.

use skep::{Connection, Database, ErrorKind};

use super::assert_sound;
use crate::common::{failure, rows, run};

fn database_with_three_runs() -> (tempfile::TempDir, Database) {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::open(folder.path().join("test.skep")).unwrap();
    run(
        &database.connect(),
        "CREATE TABLE t (k INT, v INT) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS",
    );
    insert(&database.connect(), 0..3);
    (folder, database)
}

/// Adds four rows for each key, in a statement of its own.
fn insert(connection: &Connection, keys: std::ops::Range<i32>) {
    keys.for_each(|k| {
        run(connection, &format!("INSERT INTO t VALUES ({k}, 0), ({k}, 1), ({k}, 2), ({k}, 3)"))
    });
}

fn runs(connection: &Connection) -> usize {
    rows(connection, "SELECT sum(runs) FROM sys.partitions")[0].parse().unwrap()
}

#[test]
fn a_delete_commits_although_its_runs_were_merged_or_moved_meanwhile() {
    for vacuums in [false, true] {
        let (_folder, database) = database_with_three_runs();
        let (user, other) = (database.connect(), database.connect());
        run(&user, "BEGIN; SELECT count(*) FROM t");
        run(&other, "ALTER TABLE t COMPACT 'major'");
        if vacuums {
            failure(&other, "SET lock_timeout=0ms; VACUUM");
        }
        assert_eq!(runs(&other), 1);
        insert(&other, 3..23);
        run(&user, "DELETE FROM t WHERE k = 1 AND v = 0; UPDATE t SET v = 100 WHERE v = 3; COMMIT");
        assert_eq!(
            rows(&other, "SELECT count(*), sum(v) FROM t"),
            [format!("91 {}", 23 * 6 + 3 * 97)]
        );
        assert_sound(&database);
    }
}

#[test]
fn runs_stay_few_while_transactions_overlap_without_a_gap() {
    let (_folder, database) = database_with_three_runs();
    let (writer, users) = (database.connect(), [database.connect(), database.connect()]);
    run(&users[1], "BEGIN");
    for round in 0..20 {
        run(&users[round % 2], "BEGIN");
        run(
            &users[1 - round % 2],
            if round == 19 { "DELETE FROM t WHERE k = 0; COMMIT" } else { "COMMIT" },
        );
        insert(&writer, 10..13);
    }
    assert!(runs(&writer) < 25, "{} runs", runs(&writer));
    assert_eq!(rows(&writer, "SELECT count(*) FROM t"), ["248"]);
    assert_sound(&database);
}

#[test]
fn many_inserts_in_one_transaction_are_merged_as_it_goes() {
    let (_folder, database) = database_with_three_runs();
    let connection = database.connect();
    run(&connection, "BEGIN");
    insert(&connection, 3..70);
    assert!(runs(&connection) < 20, "{} runs", runs(&connection));
    run(&connection, "DELETE FROM t WHERE v = 0; COMMIT");
    assert_eq!(rows(&connection, "SELECT count(*), count(DISTINCT k) FROM t"), ["210 70"]);
    assert_sound(&database);
}

#[test]
fn unread_rows_survive_a_drop_and_a_vacuum_and_the_reuse_of_their_space() {
    let (_folder, database) = database_with_three_runs();
    let (reader, writer) = (database.connect(), database.connect());
    let unread = reader.query("SELECT k FROM t", ()).unwrap();
    run(&writer, "DROP TABLE t; SET lock_timeout=0ms");
    assert!(failure(&writer, "VACUUM").message().starts_with("VACUUM cannot finish"));
    run(&writer, "CREATE TABLE t (k INT, v INT)");
    insert(&writer, 100..110);
    assert_eq!(unread.map(|row| row.unwrap().get::<i64>(0).unwrap()).sum::<i64>(), 12);
    assert_sound(&database);
}

#[test]
fn rows_that_outlive_a_rollback_are_right_or_an_error() {
    let (_folder, database) = database_with_three_runs();
    let (user, other) = (database.connect(), database.connect());
    run(&user, "BEGIN; INSERT OVERWRITE TABLE t VALUES (7, 7), (8, 8)");
    let unread = user.query("SELECT k FROM t", ()).unwrap();
    run(&user, "ROLLBACK");
    insert(&other, 100..110);
    match unread.map(|row| row?.get::<i64>(0)).sum::<skep::Result<i64>>() {
        Ok(sum) => assert_eq!(sum, 15),
        Err(error) => assert_eq!(error.kind(), ErrorKind::Misuse, "{error}"),
    }
    assert_sound(&database);
}

#[test]
fn an_overwrite_is_not_blind_just_because_its_read_needed_no_scan() {
    for overwrite in [
        "PARTITION (p = 1) SELECT count(*) FROM t",
        "PARTITION (p = 1) SELECT max(p) FROM t",
        "PARTITION (p = 1) SELECT v FROM t WHERE p = 1",
        "PARTITION (p = 1) IF NOT EXISTS SELECT 9",
    ] {
        let database = Database::open_in_memory().unwrap();
        let (user, other) = (database.connect(), database.connect());
        run(
            &user,
            "CREATE TABLE t (v INT) PARTITIONED BY (p INT); SET hive.support.concurrency=true; BEGIN",
        );
        run(&other, "INSERT INTO t VALUES (100, 1)");
        let error = failure(&user, &format!("INSERT OVERWRITE TABLE t {overwrite}; COMMIT"));
        assert_eq!(error.kind(), ErrorKind::Conflict, "{overwrite}");
        assert_eq!(rows(&user, "SELECT v FROM t"), ["100"]);
    }
}
