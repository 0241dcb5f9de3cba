//! After a VACUUM, and in a copy, nothing that was deleted or dropped can be found in the file's
//! bytes.

use std::fs;
use std::path::Path;

use skep::{Connection, Database, ErrorKind};

use super::{file, noise};
use crate::common::{failure, rows, run};
use crate::transactions::assert_sound;

/// Short and unlike its neighbours, so that no compression hides it.
const SECRET: &str = "~Qz7#Xw";

fn holds_secret(path: &Path) -> bool {
    fs::read(path).unwrap().windows(SECRET.len()).any(|bytes| bytes == SECRET.as_bytes())
}

/// The rows of every table, but not of views.
fn contents(connection: &Connection) -> Vec<Vec<String>> {
    let tables = rows(
        connection,
        "SELECT table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE'",
    );
    let sorted_rows = |table: &String| {
        let mut found = rows(connection, &format!("SELECT * FROM {table}"));
        found.sort();
        found
    };
    tables.iter().map(sorted_rows).collect()
}

/// `@` stands for the secret. A large table follows, so that the holes are too few to be worth
/// closing.
#[track_caller]
fn assert_erased(setup: &str, removal: &str) {
    let with_secret = |sql: &str| sql.replace('@', SECRET);
    let (folder, path) =
        file(&format!("{}; CREATE TABLE ballast AS {}", with_secret(setup), noise(6000, 0)));
    assert!(holds_secret(&path), "the secret was never stored");
    let database = Database::open(&path).unwrap();
    let connection = database.connect();
    run(&connection, &with_secret(removal));
    let expected = contents(&connection);

    let copy = folder.path().join("copy.skep");
    run(&connection, &format!("VACUUM INTO '{}'; VACUUM", copy.display()));
    for path in [&copy, &path] {
        assert!(!holds_secret(path), "{removal}: it is still in {}", path.display());
        let database = Database::open(path).unwrap();
        assert!(contents(&database.connect()) == expected, "{removal}");
        assert_sound(&database);
    }
}

const SMALL: &str = "CREATE TABLE t (k INT, s STRING) PARTITIONED BY (p INT);
    INSERT INTO t VALUES (1, '@', 1), (2, 'b', 1), (3, 'c', 1), (4, 'd', 1), (5, 'e', 1), (6, 'f', 2)";

#[test]
fn rows_columns_partitions_and_tables_leave_nothing() {
    for removal in [
        "DELETE FROM t WHERE k = 1",
        "UPDATE t SET s = 'new' WHERE k = 1",
        "ALTER TABLE t DROP COLUMN s",
        "ALTER TABLE t DROP COLUMN s; ALTER TABLE t ADD COLUMNS (s STRING); DELETE FROM t WHERE k = 2",
        "ALTER TABLE t REPLACE COLUMNS (k INT)",
        "ALTER TABLE t DROP PARTITION (p = 1)",
        "INSERT OVERWRITE TABLE t PARTITION (p = 1) VALUES (7, 'g')",
        "TRUNCATE TABLE t",
        "DROP TABLE t",
        "BEGIN; CREATE TABLE u AS SELECT * FROM t; ROLLBACK; DROP TABLE t",
        "SET hive.metastore.disallow.incompatible.col.type.changes=false;
         UPDATE t SET s = '1'; ALTER TABLE t CHANGE s s INT",
    ] {
        assert_erased(SMALL, removal);
    }
}

#[test]
fn dictionaries_bounds_and_sketches_forget_a_deleted_value() {
    // The secret is the greatest value, one of the commonest, and in a dictionary.
    let setup = "CREATE TABLE t CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS
        AS SELECT n AS k, if(n % 4 = 0, '@', concat('v', n % 7)) AS s FROM range(9000) r(n)";
    assert_erased(setup, "DELETE FROM t WHERE s = '@'");
    assert_erased(setup, "CREATE TABLE u AS SELECT * FROM t WHERE s <> '@'; DROP TABLE t");
}

#[test]
fn a_value_that_became_null_is_not_kept_beneath_it() {
    for (value, removal) in [
        ("s", "nullif(v, '@')"),
        ("array(s)", "if(k = 1, NULL, v)"),
        ("array(s)", "nullif(v, array('@'))"),
        ("map('key', s)", "CASE WHEN k <> 1 THEN v END"),
        ("named_struct('a', array(s), 'b', s)", "if(k = 1, NULL, v)"),
    ] {
        let setup =
            format!("{SMALL}; CREATE TABLE u AS SELECT k, {value} AS v FROM t; DROP TABLE t");
        assert_erased(&setup, &format!("INSERT OVERWRITE TABLE u SELECT k, {removal} FROM u"));
    }
}

#[test]
fn the_catalog_forgets_too() {
    assert_erased(
        "CREATE TABLE t (k INT) TBLPROPERTIES ('key' = '@')",
        "ALTER TABLE t UNSET TBLPROPERTIES ('key')",
    );
    assert_erased("CREATE VIEW v AS SELECT '@' AS s", "DROP VIEW v");
    assert_erased(
        "CREATE TABLE t (k INT) PARTITIONED BY (p STRING); INSERT INTO t VALUES (1, '@'), (2, 'b')",
        "ALTER TABLE t DROP PARTITION (p = '@')",
    );
}

#[test]
fn materialized_views_forget_what_their_tables_have_lost() {
    let facts = "CREATE TABLE f AS SELECT 2 AS id";
    for view in [
        "CREATE MATERIALIZED VIEW v AS SELECT DISTINCT s FROM t; CREATE MATERIALIZED VIEW w AS SELECT max(s) AS s FROM v",
        "CREATE MATERIALIZED VIEW v AS SELECT * FROM t LEFT JOIN f ON id = k",
        "CREATE MATERIALIZED VIEW v TBLPROPERTIES ('layout' = 'indexed') AS SELECT id, s FROM f LEFT JOIN t ON id = k",
    ] {
        for removal in ["DELETE FROM t WHERE k = 1", "ALTER TABLE t DROP PARTITION (p = 1)"] {
            assert_erased(&format!("{SMALL}; {facts}; {view}"), removal);
        }
    }
}

#[test]
fn a_view_that_keeps_a_dropped_column_fails_the_vacuum_and_the_copy() {
    let (folder, path) = file(
        &format!("{SMALL}; CREATE MATERIALIZED VIEW v AS SELECT s FROM t").replace('@', SECRET),
    );
    let connection = Database::open(&path).unwrap().connect();
    run(&connection, "ALTER TABLE t DROP COLUMN s");
    for sql in ["VACUUM".into(), format!("VACUUM INTO '{}/copy.skep'", folder.path().display())] {
        assert!(failure(&connection, &sql).hint().unwrap().contains("DROP MATERIALIZED VIEW v"));
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    run(&connection, "DROP MATERIALIZED VIEW v; VACUUM");
    assert!(!holds_secret(&path));
}

#[test]
fn compaction_frees_a_dropped_column() {
    let (_folder, path) =
        file(&format!("CREATE TABLE t AS {}; ALTER TABLE t DROP COLUMN h", noise(9000, 0)));
    let database = Database::open(&path).unwrap();
    run(&database.connect(), "ALTER TABLE t COMPACT");
    assert!(database.check().unwrap().used_bytes < 20_000);
    assert_eq!(rows(&database.connect(), "SELECT sum(n) FROM t"), ["40495500"]);
}

#[test]
fn a_vacuum_that_a_reader_holds_up_fails() {
    let (_folder, path) = file(&SMALL.replace('@', SECRET));
    let database = Database::open(&path).unwrap();
    let (reader, writer) = (database.connect(), database.connect());
    run(&reader, "BEGIN");
    run(&writer, "DROP TABLE t; SET lock_timeout=20ms");
    assert_eq!(failure(&writer, "VACUUM").kind(), ErrorKind::LockTimeout);
    assert_eq!(rows(&reader, "SELECT s FROM t WHERE k = 1"), [SECRET]);
    run(&reader, "COMMIT");
    run(&writer, "VACUUM");
    assert!(!holds_secret(&path));
}
