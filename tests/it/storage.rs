//! The database file: what it refuses, how it bears damage, and how large it gets.

mod damage;
mod erasure;
mod replaced;
mod salvage;
mod version_1;

use std::fs;
use std::path::{Path, PathBuf};

use skep::{Database, ErrorKind, OpenOptions};

use crate::common::{failure, rows, run};
use crate::transactions::{assert_sound, seed};

const PRIMARY_SLOT: usize = 4096;
const MIRROR_SLOT: usize = 8192;

/// A closed database on which `setup` has run.
fn file(setup: &str) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.skep");
    run(&Database::open(&path).unwrap().connect(), setup);
    (folder, path)
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn read_only(path: &Path) -> skep::Result<Database> {
    OpenOptions::new().read_only(true).open(path)
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).unwrap().len()
}

/// A query for rows that hardly compress.
fn noise(rows: usize, salt: usize) -> String {
    format!("SELECT n, xxhash64(n, {salt}) AS h FROM range({rows}) r(n)")
}

#[test]
fn a_foreign_or_newer_file_is_refused_and_left_untouched() {
    let (_folder, path) = file("CREATE TABLE t (k INT)");
    let mut newer = fs::read(&path).unwrap();
    newer[8] = 3;
    let foreign = [
        b"id,name\n".to_vec(),
        b"SQLite format 3\0".repeat(1000),
        vec![0; 8192],
        vec![1; 8320],
        vec![0; 1 << 16],
    ];
    let cases = foreign.map(|bytes| (bytes, ErrorKind::NotADatabase));
    for (bytes, kind) in cases.into_iter().chain([(newer, ErrorKind::NewerFormat)]) {
        fs::write(&path, &bytes).unwrap();
        assert_eq!(Database::open(&path).unwrap_err().kind(), kind);
        assert!(fs::read(&path).unwrap() == bytes);
    }
}

#[test]
fn a_file_that_only_a_newer_version_may_change_can_be_read() {
    let (_folder, path) = file("CREATE TABLE t AS SELECT 7 AS k");
    edit(&path, |bytes| {
        bytes[12] = 3;
        let checksum = crc32fast::hash(&bytes[..124]);
        bytes[124..128].copy_from_slice(&checksum.to_le_bytes());
    });
    assert_eq!(Database::open(&path).unwrap_err().kind(), ErrorKind::NewerFormat);
    assert_eq!(rows(&read_only(&path).unwrap().connect(), "SELECT k FROM t"), ["7"]);
}

#[test]
fn a_commit_by_a_newer_version_is_noticed_by_a_database_that_is_open() {
    let (_folder, path) = file("CREATE TABLE t AS SELECT 7 AS k");
    let connection = Database::open(&path).unwrap().connect();
    run(&connection, "INSERT INTO t VALUES (8)");
    let raise = |place: usize| {
        edit(&path, |bytes| {
            let slot = &mut bytes[PRIMARY_SLOT..][..128];
            (slot[0], slot[place]) = (slot[0] + 1, 3);
            let checksum = crc32fast::hash(&slot[..124]);
            slot[124..].copy_from_slice(&checksum.to_le_bytes());
        });
        fs::read(&path).unwrap()
    };
    let bytes = raise(52);
    assert_eq!(failure(&connection, "INSERT INTO t VALUES (9)").kind(), ErrorKind::NewerFormat);
    assert_eq!(rows(&connection, "SELECT sum(k) FROM t"), ["15"]);
    assert!(fs::read(&path).unwrap() == bytes);
    raise(48);
    assert_eq!(failure(&connection, "SELECT k FROM t").kind(), ErrorKind::NewerFormat);
    drop(connection);
    assert_eq!(read_only(&path).unwrap_err().kind(), ErrorKind::NewerFormat);
}

#[test]
fn damage_to_either_slot_rolls_nothing_back_and_is_repaired() {
    for slot in [PRIMARY_SLOT, MIRROR_SLOT] {
        let (_folder, path) = file("CREATE TABLE t AS SELECT 1 AS k; INSERT INTO t VALUES (2)");
        edit(&path, |bytes| bytes[slot] ^= 1);
        let damaged = fs::read(&path).unwrap();
        let database = read_only(&path).unwrap();
        assert_eq!(rows(&database.connect(), "SELECT sum(k) FROM t"), ["3"]);
        assert_eq!(
            failure(&database.connect(), "INSERT INTO t VALUES (3)").kind(),
            ErrorKind::ReadOnly
        );
        assert_eq!(database.check().unwrap().problems.len(), 1);
        assert!(fs::read(&path).unwrap() == damaged);
        assert_sound(&Database::open(&path).unwrap());
    }
}

#[test]
fn a_year_of_adding_a_day_and_dropping_the_oldest_keeps_the_file_within_twice_its_data() {
    let (_folder, path) = file(&format!(
        "CREATE TABLE t (n INT, h BIGINT) PARTITIONED BY (day INT); CREATE TABLE source AS {}",
        noise(1500, 0)
    ));
    let database = Database::open(&path).unwrap();
    let (connection, mut random) = (database.connect(), fastrand::Rng::with_seed(seed()));
    let mut largest = 0;
    for day in 0..365 {
        run(
            &connection,
            &format!(
                "INSERT INTO t SELECT n, h, {day} FROM source WHERE n < {}",
                random.u32(500..1500)
            ),
        );
        run(&connection, &format!("ALTER TABLE t DROP IF EXISTS PARTITION (day = {})", day - 30));
        largest = largest.max(size(&path));
    }
    let report = database.check().unwrap();
    assert!(
        report.problems.is_empty() && largest < 2 * report.used_bytes,
        "{largest} bytes for {report:?}"
    );
}

#[test]
fn vacuum_shrinks_the_file_to_its_data_wherever_the_holes_are() {
    let create = |(salt, rows)| format!("CREATE TABLE t{salt} AS {};", noise(rows, salt));
    let (_folder, path) = file(
        &[5000, 30_000, 5000, 20_000, 5000].into_iter().enumerate().map(create).collect::<String>(),
    );
    let database = Database::open(&path).unwrap();
    let connection = database.connect();
    for change in [
        "DROP TABLE t0",
        "DROP TABLE t2",
        "DELETE FROM t3 WHERE n % 5 = 0",
        "DROP TABLE t1",
        "DROP TABLE t4",
    ] {
        run(&connection, change);
        let query = "SELECT count(*), sum(h % 1000) FROM t3";
        let (before, answer) = (size(&path), rows(&connection, query));
        run(&connection, "VACUUM");
        let report = database.check().unwrap();
        // A file of this size keeps 32 KB free for when the disk is full.
        assert!(
            report.problems.is_empty() && report.free_bytes < (36 << 10) + report.used_bytes / 40,
            "{change}: {report:?}"
        );
        assert!(size(&path) < before && rows(&connection, query) == answer, "{change}");
    }
}

#[test]
fn vacuum_into_copies_the_last_commit_and_never_replaces_a_file() {
    let (folder, path) = file(
        "CREATE DATABASE d; CREATE TABLE d.t (k INT) PARTITIONED BY (p STRING); CREATE VIEW v AS SELECT * FROM d.t;
         INSERT INTO d.t VALUES (1, 'a'), (2, 'a'), (3, 'a'), (4, 'a'), (5, NULL); DELETE FROM d.t WHERE k = 1",
    );
    let (database, backup) = (read_only(&path).unwrap(), folder.path().join("backup.skep"));
    let writer = Database::open(&path).unwrap().connect();
    run(&writer, "BEGIN; INSERT INTO d.t VALUES (100, 'a')");
    let vacuum = format!("VACUUM INTO '{}'", backup.display());
    run(&database.connect(), &vacuum);
    assert_eq!(failure(&database.connect(), &vacuum).kind(), ErrorKind::AlreadyExists);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);

    for copy in [Database::open(&backup).unwrap(), Database::open_copy(&path).unwrap()] {
        run(&copy.connect(), "CREATE TABLE more AS SELECT * FROM v");
        assert_eq!(
            rows(&copy.connect(), "SELECT p, sum(k) FROM more GROUP BY p ORDER BY p"),
            ["a 9", "NULL 5"]
        );
        assert_sound(&copy);
    }
}

#[test]
fn a_copy_is_as_private_as_the_database_is_now() {
    use std::os::unix::fs::PermissionsExt;

    let (folder, path) = file("CREATE TABLE t AS SELECT 1 AS k");
    let connection = Database::open(&path).unwrap().connect();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    let copies = ["backup.skep", "salvaged.skep"].map(|name| folder.path().join(name));
    run(&connection, &format!("VACUUM INTO '{}'", copies[0].display()));
    Database::salvage(&path, &copies[1]).unwrap();
    assert_eq!(
        copies.map(|copy| copy.metadata().unwrap().permissions().mode() & 0o777),
        [0o600; 2]
    );
}

#[test]
fn a_commit_writes_about_as_little_with_thousands_of_partitions_as_with_one() {
    let bytes_changed = |partitions| {
        let (_folder, path) = file(&format!(
            "CREATE TABLE t (h BIGINT) PARTITIONED BY (p INT); INSERT INTO t SELECT h, n FROM ({}) s",
            noise(partitions, 0)
        ));
        let before = fs::read(&path).unwrap();
        run(&Database::open(&path).unwrap().connect(), "INSERT INTO t VALUES (1, 0)");
        let after = fs::read(&path).unwrap();
        after.iter().enumerate().filter(|(offset, byte)| before.get(*offset) != Some(byte)).count()
    };
    assert!(bytes_changed(3000) < bytes_changed(1) + 3 * 4096);
}
