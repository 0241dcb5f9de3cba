//! Flips each bit of a file, and cuts it at each length. `SKEP_FLIPS` is how many of those to try.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use skep::{Database, ErrorKind};

use super::{MIRROR_SLOT, PRIMARY_SLOT, file, noise, read_only};
use crate::common::{rows, run, try_rows};
use crate::transactions::{assert_sound, number, seed};

const DATA_START: usize = 12288;
const TABLES: [&str; 2] = ["apples", "pears"];

#[derive(Clone, Copy, Debug)]
enum Damage {
    Flip { byte: usize, bit: u8 },
    Cut { len: usize },
}

/// Between the header and the slots nothing is read, so a few places there stand for the rest.
fn damages(len: usize) -> Vec<Damage> {
    let is_read =
        |byte| byte >= DATA_START || [0, PRIMARY_SLOT, MIRROR_SLOT].contains(&(byte / 128 * 128));
    let bytes = (0..len).filter(|&byte| is_read(byte) || byte % 1024 == 0);
    let flips = bytes.clone().flat_map(|byte| (0..8).map(move |bit| Damage::Flip { byte, bit }));
    // A file of no bytes is a new database.
    flips.chain(bytes.skip(1).map(|len| Damage::Cut { len })).collect()
}

/// A scan, and a join that is planned from statistics.
fn queries(table: &str) -> [String; 2] {
    [
        format!("SELECT * FROM {table} ORDER BY n"),
        format!("SELECT count(*) FROM {table} a JOIN {table} b USING (h)"),
    ]
}

#[test]
fn damage_gives_the_right_answer_or_an_error_that_names_it_and_spares_the_other_tables() {
    // The free space holds earlier commits, whose answers differ.
    let (_folder, path) = file(&format!(
        "CREATE TABLE apples (n INT, h BIGINT) PARTITIONED BY (p INT) CLUSTERED BY (n) SORTED BY (n) INTO 2 BUCKETS;
         INSERT INTO apples SELECT n, h, n % 2 FROM ({}) s; CREATE TABLE pears AS {};
         BEGIN; DELETE FROM apples WHERE n = 5; INSERT INTO pears VALUES (99, 0); COMMIT",
        noise(36, 0),
        noise(18, 1)
    ));
    let (intact, connection) = (fs::read(&path).unwrap(), read_only(&path).unwrap().connect());
    let answers = TABLES.map(|table| queries(table).map(|sql| rows(&connection, &sql)));
    drop(connection);
    let (mut damages, mut outcomes) = (damages(intact.len()), BTreeMap::<_, usize>::new());
    fastrand::Rng::with_seed(seed()).shuffle(&mut damages);
    for &damage in damages.iter().take(number("SKEP_FLIPS").unwrap_or(300) as usize) {
        let mut bytes = intact.clone();
        match damage {
            Damage::Flip { byte, bit } => bytes[byte] ^= 1 << bit,
            Damage::Cut { len } => bytes.truncate(len),
        }
        fs::write(&path, bytes).unwrap();
        *outcomes.entry(examine(&path, &answers, damage)).or_default() += 1;
    }
    println!("of {} damages: {outcomes:?}", damages.len());
    assert_eq!(outcomes.len(), 5, "{outcomes:?}");
}

/// A write reads the tables and the views, so damage there must stop it, and never be copied.
#[test]
fn a_write_to_a_damaged_first_release_file_is_right_or_changes_nothing() {
    const WRITES: [&str; 3] = [
        "UPDATE shops SET town = 'Rye' WHERE id = 1",
        "DELETE FROM sales WHERE sale < 3",
        "ALTER TABLE shops SORTED BY (town DESC)",
    ];
    let shown = |database: &Database| {
        ["shops", "sales", "redundant", "indexed"].map(|table| {
            try_rows(&database.connect(), &format!("SELECT * FROM {table} ORDER BY 1"))
        })
    };
    let intact = include_bytes!("../../format/v1.skep");
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let mut random = fastrand::Rng::with_seed(seed());
    let mut refusals = 0;
    for write in WRITES {
        fs::write(&path, intact).unwrap();
        let database = Database::open(&path).unwrap();
        let before = shown(&database).map(Result::unwrap);
        run(&database.connect(), write);
        let after = shown(&database).map(Result::unwrap);
        drop(database);
        for _ in 0..number("SKEP_FLIPS").unwrap_or(300) / 3 {
            let (mut bytes, byte) = (intact.to_vec(), random.usize(DATA_START..intact.len()));
            bytes[byte] ^= 1 << random.u8(..8);
            fs::write(&path, bytes).unwrap();
            let Ok(database) = Database::open(&path) else { continue };
            let outcome = database.connect().execute(write, ());
            refusals += usize::from(outcome.is_err());
            let expected = if outcome.is_ok() { &after } else { &before };
            let found = shown(&database);
            for (found, expected) in found.iter().zip(expected) {
                assert!(found.iter().all(|rows| rows == expected), "{write}, at {byte}");
            }
            for error in outcome.err().into_iter().chain(found.into_iter().filter_map(Result::err))
            {
                assert_eq!(error.kind(), ErrorKind::Corrupt, "{write}, at {byte}: {error}");
            }
        }
    }
    assert!(refusals > 0);
}

/// Returns what was damaged.
fn examine(path: &Path, answers: &[[Vec<String>; 2]; 2], damage: Damage) -> &'static str {
    let database = match read_only(path) {
        Ok(database) => database,
        Err(error) => {
            let is_named = ["header", "root"].iter().any(|part| error.message().contains(part));
            assert!(is_named || matches!(damage, Damage::Cut { len: ..8 }), "{damage:?}: {error}");
            return "header";
        }
    };
    let (connection, problems) = (database.connect(), database.check().unwrap().problems);
    let is_reported = |part: &str| problems.iter().any(|problem| problem.contains(part));
    for (table, answers) in TABLES.iter().zip(answers) {
        for (sql, answer) in queries(table).iter().zip(answers) {
            match try_rows(&connection, sql) {
                Ok(found) => assert_eq!(found, *answer, "{damage:?}"),
                Err(error) => {
                    let is_named = |part: &str| error.message().contains(part) && is_reported(part);
                    let is_right = is_named(&format!("table {table}")) || is_named("the catalog");
                    assert!(
                        error.kind() == ErrorKind::Corrupt && is_right,
                        "{damage:?}: {error}; {problems:?}"
                    );
                }
            }
        }
    }
    if problems.is_empty() || is_reported("the catalog") {
        return if problems.is_empty() { "unused bytes" } else { "catalog" };
    }
    drop((connection, database));
    mend(&Database::open(path).unwrap(), answers, &|table| is_reported(&format!("table {table}")));
    if is_reported("table ") { "table" } else { "one slot or the free list" }
}

/// Dropping the damaged tables and a VACUUM leave a sound file, with the others as they were.
fn mend(database: &Database, answers: &[[Vec<String>; 2]; 2], is_damaged: &dyn Fn(&str) -> bool) {
    let connection = database.connect();
    TABLES
        .iter()
        .filter(|table| is_damaged(table))
        .for_each(|table| run(&connection, &format!("DROP TABLE {table}")));
    run(&connection, "CREATE TABLE later AS SELECT 1; VACUUM");
    for (table, answers) in TABLES.iter().zip(answers).filter(|(table, _)| !is_damaged(table)) {
        assert_eq!(rows(&connection, &queries(table)[0]), answers[0]);
    }
    assert_sound(database);
}
