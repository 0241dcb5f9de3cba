//! Salvages files that are damaged in many ways. `SKEP_SALVAGES` is how many random damages to try.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use skep::{Database, ErrorKind, SalvageReport};

use super::{MIRROR_SLOT, PRIMARY_SLOT, edit, file, noise, read_only};
use crate::common::{failure, rows, run};
use crate::transactions::{assert_sound, number, seed};

const DATA_START: usize = 12288;

/// The rows of each table and materialized view, by its name as messages spell it.
type Contents = BTreeMap<String, BTreeSet<String>>;

fn contents(path: &Path) -> Contents {
    let connection = read_only(path).unwrap().connect();
    let tables = "SELECT concat(table_schema, '.', table_name) FROM information_schema.tables
                  WHERE table_type IN ('BASE TABLE', 'MATERIALIZED VIEW')";
    let table_rows = |name: String| {
        let found = rows(&connection, &format!("SELECT * FROM {name}"));
        (name.trim_start_matches("default.").to_owned(), found.into_iter().collect())
    };
    rows(&connection, tables).into_iter().map(table_rows).collect()
}

/// Also verifies that the damaged file is left alone, and that the new one is sound.
fn salvage(damaged: &Path) -> (SalvageReport, Contents) {
    let (before, folder) = (fs::read(damaged).unwrap(), tempfile::tempdir().unwrap());
    let new = folder.path().join("new.skep");
    let report = Database::salvage(damaged, &new).unwrap();
    assert!(fs::read(damaged).unwrap() == before);
    assert_sound(&read_only(&new).unwrap());
    (report, contents(&new))
}

fn find(bytes: &[u8], text: &str) -> usize {
    bytes.windows(text.len()).position(|window| window == text.as_bytes()).unwrap()
}

fn many_tables() -> String {
    let create = |n| {
        format!(
            "CREATE TABLE table_{n:03} (k INT COMMENT 'about {n:03}'); INSERT INTO table_{n:03} VALUES ({n});"
        )
    };
    format!("BEGIN; {} COMMIT", (0..150).map(create).collect::<String>())
}

#[test]
fn a_flipped_bit_in_the_catalog_loses_nothing() {
    let (_folder, path) = file(&many_tables());
    let expected = contents(&path);
    edit(&path, |bytes| {
        let place = find(bytes, "about 070");
        bytes[place] ^= 4;
    });
    let error = failure(&read_only(&path).unwrap().connect(), "SELECT * FROM table_070");
    assert!(error.hint().unwrap().contains("skep salvage"));
    let (report, saved) = salvage(&path);
    assert_eq!(
        (report.losses.len(), report.repairs.len(), report.tables, report.rows),
        (0, 1, 150, 150)
    );
    assert_eq!(saved, expected);
}

#[test]
fn worse_damage_to_a_catalog_node_loses_only_the_definition_that_it_hits() {
    let (_folder, path) = file(&many_tables());
    let expected = contents(&path);
    edit(&path, |bytes| {
        let place = find(bytes, "about 070");
        bytes[place - 12..place].fill(0xff);
    });
    let (report, saved) = salvage(&path);
    let undefined: Vec<_> =
        report.losses.iter().filter(|loss| loss.contains("definition cannot be read")).collect();
    assert!(
        undefined.len() == 1 && undefined[0].starts_with("table table_070 may differ"),
        "{report:?}"
    );
    assert_eq!(saved, expected);
}

#[test]
fn tables_are_found_without_the_header_and_both_slots() {
    let (_folder, path) = file(&many_tables());
    let expected = contents(&path);
    edit(&path, |bytes| bytes[..DATA_START].fill(0));
    let (report, saved) = salvage(&path);
    assert!(
        report.losses.iter().any(|loss| loss.starts_with("table table_149 may be out of date"))
    );
    assert_eq!(saved, expected);
}

#[test]
fn a_damaged_row_group_spares_the_others_and_their_deletes() {
    let (_folder, path) = file(&format!(
        "SET threads=1; CREATE TABLE t AS {}; DELETE FROM t WHERE n % 100 = 0",
        noise(3 * 65536, 0)
    ));
    edit(&path, |bytes| {
        let middle = bytes.len() / 2;
        bytes[middle..middle + 64].fill(0);
    });
    let new = path.with_extension("new");
    let report = Database::salvage(&path, &new).unwrap();
    assert_eq!(report.losses, ["table t has lost 64881 of its 194641 rows"]);
    let sql =
        "SELECT count(*), count_if(n % 100 = 0 OR n DIV 65536 = 1 OR h <> xxhash64(n, 0)) FROM t";
    assert_eq!(rows(&read_only(&new).unwrap().connect(), sql), ["129760 0"]);
}

#[test]
fn nothing_is_replaced_and_nothing_is_made_of_a_foreign_file() {
    let (folder, path) = file("CREATE TABLE t AS SELECT 1 AS k");
    let (text, new) = (folder.path().join("text"), folder.path().join("new.skep"));
    fs::write(&text, "not a database").unwrap();
    for taken in [&path, &text] {
        assert_eq!(Database::salvage(&path, taken).unwrap_err().kind(), ErrorKind::AlreadyExists);
    }
    assert_eq!(Database::salvage(&text, &new).unwrap_err().kind(), ErrorKind::NotADatabase);
    assert_eq!(
        Database::salvage(folder.path().join("missing"), &new).unwrap_err().kind(),
        ErrorKind::NotFound
    );
    assert_eq!(fs::read(&text).unwrap(), b"not a database");
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn after_any_damage_each_table_is_right_or_is_named() {
    // The free space holds earlier commits, with deleted rows and a dropped table.
    let (_folder, path) = file(&format!(
        "CREATE DATABASE d; CREATE TABLE d.names AS SELECT n AS id, concat('name', n) AS name FROM range(20) r(n);
         CREATE TABLE facts (n INT, h BIGINT) PARTITIONED BY (p INT) CLUSTERED BY (n) SORTED BY (n) INTO 2 BUCKETS;
         INSERT INTO facts SELECT n, h, n % 5 FROM ({}) s; CREATE TABLE dropped AS SELECT 1 AS k;
         CREATE TABLE plain AS {}; CREATE VIEW v AS SELECT * FROM plain; DELETE FROM facts WHERE n % 7 = 0;
         CREATE MATERIALIZED VIEW star TBLPROPERTIES ('layout' = 'indexed') AS SELECT n, name FROM facts JOIN d.names ON p = id;
         CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n FROM facts;
         DROP TABLE dropped; DELETE FROM plain WHERE n < 10",
        noise(300, 0),
        noise(200, 1)
    ));
    let (intact, expected) = (fs::read(&path).unwrap(), contents(&path));
    let mut random = fastrand::Rng::with_seed(seed());
    for _ in 0..number("SKEP_SALVAGES").unwrap_or(60) {
        let mut bytes = intact.clone();
        let start = match random.u8(..8) {
            0 => [0, PRIMARY_SLOT, MIRROR_SLOT][random.usize(..3)] + random.usize(..128),
            _ => random.usize(DATA_START..bytes.len()),
        };
        let range = start..bytes.len().min(start + [2, 16, 512, 5000][random.usize(..4)]);
        let kind = random.u8(..4);
        match kind {
            0 => bytes[start] ^= 1 << random.u8(..8),
            1 => bytes[range.clone()].fill(0),
            2 => random.fill(&mut bytes[range.clone()]),
            _ => bytes.truncate(start.max(DATA_START)),
        }
        fs::write(&path, bytes).unwrap();
        println!("damage {kind} to {range:?}");

        let (report, saved) = salvage(&path);
        assert!(kind != 0 || report.losses.is_empty(), "{report:?}");
        let says = |text: &str| report.losses.iter().any(|loss| loss.contains(text));
        for name in expected.keys().chain(saved.keys()) {
            let is_named = says(&format!("table {name} ")) || says(&format!("view {name} "));
            match (expected.get(name), saved.get(name)) {
                (Some(expected), Some(saved)) if saved.is_subset(expected) => {
                    assert!(saved == expected || is_named, "{name}: {report:?}")
                }
                (_, Some(_)) => {
                    let is_doubted = says(&format!("table {name} may"));
                    assert!(is_doubted, "{name}: {report:?}")
                }
                (_, None) => assert!(is_named || says("lost unnamed"), "{name}: {report:?}"),
            }
        }
    }
}

#[test]
fn a_view_of_a_table_that_lost_rows_answers_no_query_in_its_place() {
    let (_folder, path) = file(&format!(
        "CREATE TABLE f AS {}; CREATE TABLE d AS SELECT 1 AS id; CREATE MATERIALIZED VIEW v AS SELECT n FROM f JOIN d ON n = id",
        noise(5000, 0)
    ));
    edit(&path, |bytes| bytes[DATA_START + 9000..][..64].fill(0));
    let new = path.with_extension("new");
    assert_eq!(Database::salvage(&path, &new).unwrap().losses.len(), 2);
    let connection = Database::open(&new).unwrap().connect();
    assert_eq!(
        rows(&connection, "SELECT state, row_count FROM sys.materialized_views"),
        ["stale 1"]
    );
    run(&connection, "ALTER MATERIALIZED VIEW v REBUILD");
    assert_eq!(rows(&connection, "SELECT count(*) FROM v"), ["0"]);
}
