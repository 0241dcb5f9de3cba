//! Materialized views across processes, and through each way of copying a database.

mod advice;
mod stars;

use std::path::Path;

use crate::common::shell;

/// `early` is stale, and `late` and `d.top` are fresh. `late` reads a plain view.
const SETUP: &str = "
    CREATE TABLE t (a INT, p STRING);
    INSERT INTO t VALUES (1, 'x');
    CREATE MATERIALIZED VIEW early DISABLE REWRITE AS SELECT sum(a) AS a FROM t LIMIT 1;
    INSERT INTO t VALUES (2, 'y');
    CREATE VIEW plain AS SELECT * FROM t;
    CREATE MATERIALIZED VIEW late PARTITIONED ON (p) CLUSTERED ON (a) AS SELECT * FROM plain;
    CREATE DATABASE d;
    USE d;
    CREATE MATERIALIZED VIEW top AS SELECT max(a) AS a FROM default.late;
    USE default;";

const SURVEY: &str = "
    SELECT table_name, rewrite_enabled, state FROM sys.materialized_views ORDER BY 1;
    SELECT * FROM early, d.top;";

#[track_caller]
fn run(folder: &Path, arguments: &[&str], input: &str) -> String {
    let run = shell(folder, arguments, input);
    assert_eq!(run.status, Some(0), "{run:?}");
    run.stdout.replace('\t', " ")
}

#[test]
fn a_backup_keeps_each_views_rows_and_state() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    run(folder, &["a.skep"], &format!("{SETUP} VACUUM INTO 'b.skep';"));
    assert_eq!(
        run(folder, &["b.skep"], SURVEY),
        "early NO stale\nlate YES fresh\ntop YES fresh\n1 2\n"
    );
    run(folder, &["b.skep"], "DELETE FROM t;");
    assert_eq!(
        run(folder, &["b.skep"], SURVEY),
        "early NO stale\nlate YES fresh\ntop YES stale\n1 2\n"
    );
    run(folder, &["check", "b.skep"], "");
}

#[test]
fn a_dump_and_an_export_build_the_views_again() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    run(folder, &["a.skep"], &format!("{SETUP} EXPORT DATABASE 'out';"));
    let (schema, dump) =
        (run(folder, &["a.skep"], ".schema\n"), run(folder, &["a.skep"], ".dump\n"));
    for (copy, script) in [("b.skep", dump.as_str()), ("c.skep", "IMPORT DATABASE 'out';")] {
        run(folder, &[copy], script);
        assert_eq!(
            run(folder, &[copy], SURVEY),
            "early NO fresh\nlate YES fresh\ntop YES fresh\n3 2\n"
        );
        assert_eq!(run(folder, &[copy], ".schema\n"), schema);
        run(folder, &["check", copy], "");
    }
}
