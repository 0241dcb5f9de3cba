//! Runs, encodings, scans and writes.

use skep::{Connection, Database, ErrorKind, OpenOptions};

use crate::common::{memory, rows, run, try_rows};

fn numbers(count: usize) -> String {
    format!("(SELECT explode(sequence(0, {})) AS n) numbers", count - 1)
}

fn plan(connection: &Connection, query: &str) -> String {
    rows(connection, &format!("EXPLAIN ANALYZE {query}")).join("\n")
}

#[test]
fn a_scan_skips_row_groups_by_their_bounds_and_buckets_by_their_hash() {
    let connection = memory(&format!(
        "CREATE TABLE plain AS SELECT n FROM {};
         CREATE TABLE hashed (n INT) CLUSTERED BY (n) INTO 4 BUCKETS;
         INSERT INTO hashed VALUES (2), (256), (1), (0), (42)",
        numbers(2 * 65_536)
    ));
    let by_bounds = plan(&connection, "SELECT sum(n) FROM plain WHERE n > 70000");
    assert!(by_bounds.contains("skipped 65536 of 131072 rows"), "{by_bounds}");
    let by_hash = plan(&connection, "SELECT sum(n) FROM hashed WHERE n = 42");
    assert!(by_hash.contains("skipped 4 of 5 rows"), "{by_hash}");
}

#[test]
fn random_changes_leave_the_same_rows_in_every_layout() {
    let seed = std::env::var("SKEP_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(1);
    println!("SKEP_SEED={seed}");
    let layouts = [
        ", p INT)",
        ") PARTITIONED BY (p INT)",
        ", p INT) CLUSTERED BY (s) INTO 3 BUCKETS",
        ") PARTITIONED BY (p INT) CLUSTERED BY (k) SORTED BY (s DESC, k) INTO 5 BUCKETS",
    ];
    for layout in layouts {
        let (database, mut random) =
            (Database::open_in_memory().unwrap(), fastrand::Rng::with_seed(seed));
        let (connection, mut model) = (database.connect(), Vec::<(i64, i64, i64)>::new());
        run(&connection, &format!("CREATE TABLE t (k BIGINT, s STRING {layout}"));
        for _ in 0..40 {
            let (first, count, divisor) =
                (random.i64(0..2000), random.i64(1..300), random.i64(2..9));
            let chosen = |k: i64| k >= first && k % divisor == 0;
            let condition = format!("k >= {first} AND k % {divisor} = 0");
            let statement = match random.u8(..5) {
                0 => {
                    model.retain(|row| !chosen(row.0));
                    format!("DELETE FROM t WHERE {condition}")
                }
                1 => {
                    model
                        .iter_mut()
                        .filter(|row| chosen(row.0))
                        .for_each(|row| *row = (row.0 + 1, count, row.2));
                    format!("UPDATE t SET k = k + 1, s = 's{count}' WHERE {condition}")
                }
                _ => {
                    model.extend((0..count).map(|n| (first + n, n % divisor, n % 3)));
                    format!(
                        "INSERT INTO t SELECT {first} + n, concat('s', n % {divisor}), n % 3 FROM {}",
                        numbers(count as usize)
                    )
                }
            };
            run(&connection, &statement);
            let mut expected: Vec<_> =
                model.iter().map(|(k, s, p)| format!("{k} s{s} {p}")).collect();
            let mut found = rows(&connection, "SELECT * FROM t");
            expected.sort();
            found.sort();
            assert_eq!(found, expected, "{layout} after {statement}");
        }
        assert_eq!(database.check().unwrap().problems, [] as [&str; 0], "{layout}");
    }
}

#[test]
fn wide_rows_and_many_buckets_are_written_within_a_small_budget() {
    let folder = tempfile::tempdir().unwrap();
    let database =
        OpenOptions::new().memory_limit(8 << 20).open(folder.path().join("wide.skep")).unwrap();
    let connection = database.connect();
    let select = format!("SELECT n, repeat(md5(CAST(n AS STRING)), 100) FROM {}", numbers(3000));
    run(
        &connection,
        &format!(
            "CREATE TABLE t (n INT, s STRING) CLUSTERED BY (n) SORTED BY (n) INTO 1000 BUCKETS;
             INSERT INTO t {select}; INSERT INTO t {select}; ALTER TABLE t COMPACT 'major'"
        ),
    );
    let query =
        "SELECT count(*), sum(length(s)) FROM t WHERE substr(s, 3169) = md5(CAST(n AS STRING))";
    assert_eq!(rows(&connection, query), ["6000 19200000"]);
    assert_eq!(database.check().unwrap().problems, [] as [&str; 0]);
}

#[test]
fn a_damaged_chunk_is_named_and_spares_the_other_columns() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged.skep");
    let create =
        format!("CREATE TABLE t AS SELECT n, concat('note ', n) AS note FROM {}", numbers(300));
    run(&Database::open(&path).unwrap().connect(), &create);
    let mut bytes = std::fs::read(&path).unwrap();
    let place = bytes.windows(16).position(|window| window == b"note 150note 151").unwrap();
    bytes[place] ^= 1;
    std::fs::write(&path, bytes).unwrap();

    let connection = Database::open(&path).unwrap().connect();
    assert_eq!(rows(&connection, "SELECT sum(n) FROM t"), ["44850"]);
    let error = try_rows(&connection, "SELECT note FROM t").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert!(error.message().starts_with("column note of table t"), "{error}");
}
