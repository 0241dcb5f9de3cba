//! Refuses each memory reservation of some statements, and fails each write to a spill file.
//!
//! A statement must then give its usual result, or fail and change nothing. Either way it returns
//! all its memory.

use std::sync::Arc;

use super::{contents, points, require_sound, sorted_rows};
use crate::api::Database;
use crate::base::error::{ErrorKind, Result};
use crate::base::memory::InjectedFaults;
use crate::base::tripwire::Tripwire;
use crate::transaction::Warehouse;

const SETUP: &str = "
    CREATE TABLE t (k BIGINT, v STRING) PARTITIONED BY (p INT) \
        CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS;
    INSERT INTO t SELECT n % 50, concat('v', n), n % 2 FROM range(120) r(n);
    INSERT INTO t SELECT n % 3, concat('w', n), 0 FROM range(30) r(n);
    DELETE FROM t WHERE v = 'v7';
    CREATE TABLE d CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS \
        AS SELECT n AS k, n % 7 AS g FROM range(10, 60) r(n);
    CREATE TABLE e AS SELECT n AS p, concat('e', n) AS name FROM range(2) r(n);
    CREATE MATERIALIZED VIEW m AS SELECT k, v, name FROM t JOIN e ON t.p = e.p;
    CREATE MATERIALIZED VIEW i TBLPROPERTIES ('layout' = 'indexed') \
        AS SELECT v, g FROM t LEFT JOIN d ON t.k = d.k";

/// Each with its join strategy.
const STATEMENTS: &[(&str, &str)] = &[
    ("shuffle", "SELECT * FROM t FULL JOIN d ON t.k = d.g"),
    ("map", "SELECT * FROM t LEFT JOIN d ON t.k = d.k"),
    ("bucket_map", "SELECT * FROM t JOIN d ON t.k = d.k"),
    ("sort_merge_bucket", "SELECT * FROM t a JOIN t b ON a.k = b.k"),
    ("skew", "SELECT * FROM t JOIN d ON t.k = d.g"),
    ("auto", "SELECT count(*) FROM t JOIN d ON t.k < d.k"),
    ("auto", "SELECT k FROM d WHERE g NOT IN (SELECT k + 3 FROM t)"),
    ("auto", "SELECT k % 9, count(DISTINCT v), sum(k) FROM t GROUP BY ROLLUP (k % 9)"),
    (
        "auto",
        "SELECT v, rank() OVER (ORDER BY v), sum(k) OVER (PARTITION BY p ORDER BY v ROWS 2 \
         PRECEDING) FROM t",
    ),
    ("auto", "SELECT v FROM t ORDER BY v DESC LIMIT 5"),
    (
        "auto",
        "WITH s AS (SELECT g, max(k) AS k FROM d GROUP BY g) SELECT * FROM s a JOIN s b ON a.g = \
         b.k % 5",
    ),
    ("auto", "INSERT INTO t SELECT k, 'new', g % 2 FROM d"),
    ("auto", "INSERT OVERWRITE TABLE t PARTITION (p = 1) SELECT k, 'over' FROM d"),
    ("auto", "UPDATE t SET k = k + 1 WHERE k % 4 = 0"),
    (
        "auto",
        "MERGE INTO t USING d ON t.k = d.k WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT \
         VALUES (d.k, '', 2)",
    ),
    ("auto", "ALTER MATERIALIZED VIEW i REBUILD"),
    ("auto", "ALTER TABLE t PARTITION (p = 0) COMPACT 'major'"),
    ("auto", "VACUUM"),
];

/// Returns how many faults were dealt, and how many of them failed their statement.
fn sweep(
    wire: fn(&InjectedFaults) -> &Tripwire,
    force_spill: bool,
    expected_error: ErrorKind,
) -> Result<(usize, usize)> {
    let original = Warehouse::in_memory();
    let connection = Database::on(original.clone()).connect();
    connection.execute_batch(SETUP)?;
    let before = contents(&connection)?;
    let mut faults = 0;
    let mut failures = 0;
    // The points run on through all the statements, as if those were one.
    let mut points = points().peekable();
    let mut earlier_points = 0;
    for (strategy, sql) in STATEMENTS {
        let attempt = |failing: usize| {
            let warehouse = Arc::new(Warehouse::new(original.store.copy_into_memory()?));
            let database = Database::on(warehouse.clone());
            let memory = warehouse.memory();
            let connection = database.connect();
            connection.execute_batch(&format!(
                "SET threads=2; SET join_strategy={strategy}; SET force_spill={force_spill}"
            ))?;
            wire(memory.faults()).set(failing);
            let outcome = sorted_rows(&connection, sql);
            let operations = wire(memory.faults()).clear();
            assert_eq!(memory.available(), memory.limit(), "fault {failing} in {sql}");
            require_sound(&database)?;
            connection.execute_batch("RESET")?;
            Result::<_>::Ok((outcome, contents(&connection)?, operations))
        };
        // A run without a fault gives the usual result, and the number of operations that could
        // fail.
        let (usual_rows, after, operations) = attempt(usize::MAX)?;
        let usual = (usual_rows?, after);
        while let Some(point) = points.next_if(|point| point - earlier_points < operations) {
            match attempt(point - earlier_points)? {
                (Ok(rows), after, _) => assert!((rows, after) == usual, "fault {point}, in {sql}"),
                (Err(error), after, _) => {
                    assert!(
                        error.kind() == expected_error && after == before,
                        "fault {point}, in {sql}: {error}"
                    );
                    failures += 1;
                }
            }
            faults += 1;
        }
        earlier_points += operations;
    }
    Ok((faults, failures))
}

#[test]
fn a_refusal_of_any_reservation_changes_no_result() -> Result<()> {
    for force_spill in [false, true] {
        let (faults, failures) =
            sweep(|faults| &faults.reservations, force_spill, ErrorKind::OutOfMemory)?;
        println!(
            "refused reservations, force_spill={force_spill}: {faults}, of which {failures} \
             failed a statement"
        );
        assert!(faults > failures);
    }
    Ok(())
}

#[test]
fn a_failure_of_any_spill_write_fails_its_statement_and_changes_nothing() -> Result<()> {
    let (faults, failures) = sweep(|faults| &faults.spill_writes, true, ErrorKind::DiskFull)?;
    println!("failed spill writes: {faults}, of which {failures} failed a statement");
    assert!(failures > 0);
    Ok(())
}
