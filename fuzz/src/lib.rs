//! The fuzz targets. Each module has `seeds`, which makes inputs to start from, and `run`, which panics if an input
//! shows a fault and otherwise says whether skep accepted it.

pub mod columnar;
pub mod database;
mod deadline;
pub mod sql;
pub mod text;

use std::fs;
use std::path::Path;

pub use skep::fuzzing as chunk;
pub use skep::request_fuzzing as request;
use skep::{Connection, Database, ErrorKind};

/// Few enough that reading them takes no time, and more than one batch.
const MAX_ROWS: usize = 5000;

/// Puts a target's seeds in its corpus.
pub fn sow(target: &str, seeds: fn() -> Vec<Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for seed in seeds() {
        fs::write(corpus.join(format!("seed-{:08x}", crc32fast::hash(&seed))), seed).unwrap();
    }
}

/// One thread makes an input's coverage, and its faults, repeatable.
fn connect(database: &Database) -> Connection {
    let connection = database.connect();
    for (name, value) in [("threads", "1"), ("memory_limit", "256MB"), ("lock_timeout", "10ms")] {
        connection.set(name, value).unwrap();
    }
    connection
}

/// Runs a statement and prints its rows, and says whether that worked. Any error will do but a fault in skep.
fn attempt(connection: &Connection, sql: &str) -> bool {
    let _deadline = deadline::start(connection.cancel_handle());
    let mut text = Vec::new();
    let outcome = connection.query(sql, ()).and_then(|rows| {
        rows.take(MAX_ROWS).try_for_each(|row| {
            let row = row?;
            text.clear();
            (0..row.columns().len()).try_for_each(|column| row.write_text(column, &mut text))
        })
    });
    tolerate(outcome).is_some()
}

#[track_caller]
fn tolerate<T>(outcome: skep::Result<T>) -> Option<T> {
    outcome.inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{error}")).ok()
}

#[track_caller]
fn assert_sound(database: &Database) {
    assert_eq!(database.check().unwrap().problems, Vec::<String>::new());
}

/// Runs statements on a file that holds `bytes`, for which `@` stands, and says whether they all worked.
fn read_file(bytes: &[u8], statements: &str) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let (database, path) =
        (Database::open_in_memory().unwrap(), skep::quote_string(file.path().to_str().unwrap()));
    let connection = connect(&database);
    let results: Vec<_> =
        statements.split(";\n").map(|sql| attempt(&connection, &sql.replace('@', &path))).collect();
    assert_sound(&database);
    !results.contains(&false)
}

/// What `COPY` writes with these options, of a table that has a column of each kind.
fn exported(options: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("seed");
    let target = skep::quote_string(path.to_str().unwrap());
    let script =
        format!("CREATE TABLE t ({COLUMNS}); INSERT INTO t {ROWS}; COPY t TO {target} ({options})");
    Database::open_in_memory().unwrap().connect().execute_batch(&script).unwrap();
    fs::read(path).unwrap()
}

const COLUMNS: &str = "n INT, s STRING, f DOUBLE, d DECIMAL(9,2), w DECIMAL(30,4), day DATE, seen TIMESTAMP, b BOOLEAN,
    raw BINARY, v VARCHAR(5), a ARRAY<INT>, m MAP<STRING, ARRAY<DOUBLE>>, r STRUCT<x: TINYINT, y: STRING>";

const ROWS: &str = r#"SELECT nullif(n, 2), concat('a "b", é', n % 2), n / 8, n * 1.25, n * 1e20, date_add('2025-02-27', n),
    TIMESTAMP '2025-03-04 05:06:07.25', n = 1, x'00ff', 'five', array(n, NULL), map('k', array(1.5D)),
    named_struct('x', 1Y, 'y', 'z') FROM (SELECT CAST(i AS INT) AS n FROM range(4) r(i)) r"#;

#[cfg(test)]
mod tests {
    use super::*;

    /// Seeds that skep refused would leave the fuzzer at the door. Some damaged copies are run too.
    fn replay(
        seeds: Vec<Vec<u8>>,
        run: fn(&[u8]) -> bool,
        least_accepted_percent: usize,
        mutants: usize,
    ) {
        let refused: Vec<_> = seeds
            .iter()
            .filter(|seed| !run(seed))
            .map(|seed| seed.escape_ascii().to_string())
            .collect();
        assert!(
            !seeds.is_empty()
                && refused.len() * 100 <= seeds.len() * (100 - least_accepted_percent),
            "{refused:#?}"
        );
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..mutants {
            let mut mutant = random.choice(&seeds).unwrap().clone();
            let place = random.usize(..mutant.len());
            mutant[place] ^= 1 << random.u8(..8);
            run(&mutant);
        }
    }

    /// Many statements of the test scripts are meant to fail, and the scripts run all of them anyway.
    #[test]
    fn sql_seeds() {
        let seeds: Vec<_> = sql::seeds().into_iter().step_by(10).collect();
        for mutant in seeds.iter().zip(0..).filter_map(|(seed, number)| sql::mutate(seed, number)) {
            sql::run(mutant.as_bytes());
        }
        replay(seeds, sql::run, 50, 0);
    }

    #[test]
    fn database_seeds() {
        replay(database::seeds(), database::run, 100, 50);
    }

    #[test]
    fn chunk_seeds() {
        replay(chunk::seeds(), chunk::run, 100, 300);
    }

    #[test]
    fn text_seeds() {
        replay(text::seeds(), text::run, 100, 100);
    }

    #[test]
    fn columnar_seeds() {
        replay(columnar::seeds(), columnar::run, 100, 100);
    }
}
