//! Sorts and windows that are larger than `memory_limit`.

use skep::ErrorKind;

use crate::common::{failure, memory, rows, run};

/// A permutation of the numbers below 100,000.
const NUMBERS: &str = "CREATE TABLE t AS SELECT n * 7919 % 100000 AS n FROM range(100000) r(n); SET memory_limit = '1MB'";

#[test]
fn one_partition_need_not_fit_in_memory() {
    let connection = memory(NUMBERS);
    let sql = "
        SELECT count_if(place = n + 1), count_if(running = n * (n + 1) DIV 2), count_if(total = 4999950000),
            count_if(later = n + 30000), max(kinds)
        FROM (
            SELECT n, rank() OVER w AS place, sum(n) OVER w AS running, lead(n, 30000) OVER w AS later,
                sum(n) OVER (w ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS total,
                count(DISTINCT n % 777) OVER w AS kinds
            FROM t WINDOW w AS (ORDER BY n)
        ) windowed";
    assert_eq!(rows(&connection, sql), ["100000 100000 100000 70000 777"]);
}

#[test]
fn frames_that_cannot_spill_fail_with_a_way_out() {
    let connection = memory(NUMBERS);
    let error = failure(
        &connection,
        "SELECT max(m) FROM (SELECT median(n) OVER (ORDER BY n) AS m FROM t) windowed",
    );
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
    assert!(error.hint().unwrap().contains("PARTITION BY"));
}

/// A limit on the size of files stands in for a full disk.
#[cfg(feature = "shell")]
#[test]
fn a_full_disk_fails_only_the_statement_that_spills() {
    let sql =
        "SET force_spill = true; SELECT n FROM range(50000) r(n) ORDER BY hash(n); SELECT 'next'";
    let mut shell = std::process::Command::new("sh");
    shell.args([
        "-c",
        r#"trap '' XFSZ; ulimit -f 16; exec "$0" --continue -e "$1""#,
        crate::common::SKEP,
        sql,
    ]);
    let output = shell.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        errors.starts_with("Error: cannot write a temporary file")
            && errors.contains("free some space"),
        "{errors}"
    );
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b"next\n"[..]));
}

/// `check` verifies that each row is in its bucket and in order.
#[test]
fn a_large_load_is_shuffled_into_its_buckets() {
    let database = skep::Database::open_in_memory().unwrap();
    let connection = database.connect();
    run(
        &connection,
        "CREATE TABLE source AS SELECT n * 7919 % 400009 AS k FROM range(520000) r(n);
         CREATE TABLE plain (k BIGINT) CLUSTERED BY (k) INTO 24 BUCKETS;
         CREATE TABLE sorted (k BIGINT) CLUSTERED BY (k) SORTED BY (k DESC) INTO 24 BUCKETS;
         SET threads=2; INSERT INTO plain SELECT * FROM source;
         SET memory_limit='8MB'; INSERT INTO sorted SELECT * FROM source",
    );
    let totals =
        |table: &str| rows(&connection, &format!("SELECT count(*), sum(k * k) FROM {table}"));
    assert_eq!([totals("plain"), totals("sorted")], [totals("source"), totals("source")]);
    assert_eq!(database.check().unwrap().problems, [""; 0]);
}
