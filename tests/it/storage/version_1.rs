//! A file that the first release wrote. `tests/python/test_format.py` shows that it has every type
//! and encoding.

use std::fs;

use skep::{Connection, Database};

use super::read_only;
use crate::common::{memory, rows, run};
use crate::transactions::assert_sound;

const FILE: &[u8] = include_bytes!("../../format/v1.skep");
const SCRIPT: &str = include_str!("../../format/v1.sql");

/// Each object's definition, and a checksum of its rows in any order. `outdated` is left out, since the
/// script no longer makes it stale.
fn contents(connection: &Connection) -> Vec<String> {
    let tables = "SELECT concat(table_schema, '.', table_name) FROM information_schema.tables
        WHERE table_schema IN ('default', 'archive') AND table_name <> 'outdated' ORDER BY 1";
    let mut lines = rows(
        connection,
        "SELECT table_name, state FROM sys.materialized_views WHERE table_name <> 'outdated' ORDER BY 1",
    );
    lines.extend(rows(connection, "DESCRIBE DATABASE archive"));
    for table in rows(connection, tables) {
        lines.extend(rows(connection, &format!("SHOW CREATE TABLE {table}")));
        let query = if table == "default.outside" { "SHOW PARTITIONS" } else { "SELECT * FROM" };
        let found = rows(connection, &format!("{query} {table}"));
        let checksum: u64 =
            found.iter().map(|row| u64::from(crc32fast::hash(row.as_bytes()))).sum();
        lines.push(format!("{} rows, {checksum:x}", found.len()));
    }
    lines
}

/// The script relies on Hive's answers, but also has a few statements that Hive would refuse.
fn made_again() -> Connection {
    let connection = memory("SET hive.groupby.position.alias=true");
    for statement in SCRIPT.split_inclusive(";\n") {
        if connection.execute_batch(&format!("SET emulate=hive4; {statement}")).is_err() {
            run(&connection, &format!("SET emulate=off; {statement}"));
        }
    }
    run(&connection, "SET emulate=off");
    connection
}

#[test]
fn it_holds_what_its_script_makes_and_can_be_changed() {
    assert_eq!(crc32fast::hash(FILE), 0x26d7b20e, "the file must never be made again");
    let file = tempfile::NamedTempFile::new().unwrap();
    let expected = contents(&made_again());
    fs::write(&file, FILE).unwrap();
    let database = read_only(file.path()).unwrap();
    assert_eq!(contents(&database.connect()), expected);
    assert_sound(&database);
    assert!(fs::read(&file).unwrap() == FILE, "reading changed the file");

    let database = Database::open(&file).unwrap();
    let connection = database.connect();
    run(
        &connection,
        "INSERT INTO archive.events VALUES (100, 'x', '2025-03-04', 'a/b', true, -1.5)",
    );
    run(&connection, "DELETE FROM archive.events WHERE id = 100; VACUUM");
    assert_eq!(contents(&connection), expected);
    assert_sound(&database);
}

#[test]
fn its_stars_follow_every_change_and_its_aggregate_does_once_rebuilt() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, FILE).unwrap();
    let database = Database::open(&file).unwrap();
    let connection = database.connect();
    let stale = "SELECT table_name FROM sys.materialized_views WHERE state = 'stale'";
    run(
        &connection,
        "UPDATE shops SET town = 'Rye' WHERE id = 1; DELETE FROM sales WHERE sale > 2",
    );
    assert_eq!(rows(&connection, stale), ["outdated"]);
    assert_eq!(rows(&connection, "SELECT * FROM outdated"), ["2"]);
    assert_eq!(
        rows(&connection, "SELECT sale, town FROM redundant ORDER BY 1"),
        ["1 Rye", "2 Ely"]
    );
    assert_eq!(rows(&connection, "SELECT town FROM indexed ORDER BY sale"), ["NULL", "Rye", "Ely"]);

    run(
        &connection,
        "ALTER MATERIALIZED VIEW outdated REBUILD; UPDATE altered SET widened = widened + 1",
    );
    assert_eq!(rows(&connection, "SELECT * FROM outdated"), ["5"]);
    assert_sound(&database);
}

#[test]
fn its_first_commit_makes_it_version_2() {
    const VERSIONS: std::ops::Range<usize> = 4096 + 48..4096 + 56;
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, FILE).unwrap();
    let connection = Database::open(&file).unwrap().connect();
    assert_eq!(fs::read(&file).unwrap()[VERSIONS], [0; 8]);
    run(&connection, "CREATE VIEW newer AS SELECT 1 AS one");
    assert_eq!(fs::read(&file).unwrap()[VERSIONS], [2, 0, 0, 0, 2, 0, 0, 0]);
    assert_eq!(rows(&connection, "SHOW TBLPROPERTIES newer"), [""; 0]);
}
