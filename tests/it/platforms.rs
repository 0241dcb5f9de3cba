//! What each operating system does in its own way. `tests/platforms/run` runs these on others.

use std::fs;

use skep::{Database, ErrorKind, quote_string};

use crate::common::{failure, memory, rows, run};

fn quoted(path: &std::path::Path) -> String {
    quote_string(path.to_str().unwrap())
}

#[test]
fn a_file_that_has_been_read_shrinks_on_vacuum() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shrinks.skep");
    let connection = Database::open(&path).unwrap().connect();
    run(&connection, "CREATE TABLE t AS SELECT rand(1) AS x FROM range(1000000)");
    assert_eq!(rows(&connection, "SELECT count(*) FROM t WHERE x * 2 < 2"), ["1000000"]);
    let size = || fs::metadata(&path).unwrap().len();
    let before = size();
    run(&connection, "DROP TABLE t; VACUUM");
    assert!(size() < before / 3, "{} of {before} bytes are left", size());
}

#[test]
fn a_file_that_grows_is_read_to_its_new_end() {
    let folder = tempfile::tempdir().unwrap();
    let connection = Database::open(folder.path().join("grows.skep")).unwrap().connect();
    run(&connection, "CREATE TABLE t (x DOUBLE)");
    let mut unfinished = Vec::new();
    for round in 1..=4 {
        run(&connection, "INSERT INTO t SELECT rand() FROM range(100000)");
        assert_eq!(
            rows(&connection, "SELECT count(*) FROM t WHERE x * 2 < 2"),
            [format!("{round}00000")]
        );
        let mut reader = connection.query("SELECT x FROM t", ()).unwrap();
        reader.next().unwrap().unwrap();
        unfinished.push(reader);
    }
    let counts: Vec<_> =
        unfinished.into_iter().map(|rows| rows.map(Result::unwrap).count()).collect();
    assert_eq!(counts, [99_999, 199_999, 299_999, 399_999]);
}

#[test]
fn a_database_that_is_renamed_takes_no_more_commits() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("first.skep");
    let connection = Database::open(&path).unwrap().connect();
    run(&connection, "CREATE TABLE t (x INT)");
    run(&connection, &format!("VACUUM INTO {}", quoted(&folder.path().join("copy.skep"))));
    fs::rename(&path, folder.path().join("second.skep")).unwrap();
    assert!(
        failure(&connection, "INSERT INTO t VALUES (1)").message().contains("deleted or moved")
    );
}

#[test]
fn odd_partition_values_come_back_from_their_folders_and_can_be_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let out = quoted(&folder.path().join("out"));
    let connection = memory(
        "CREATE TABLE t AS SELECT 1 AS n, explode(array('<18', 'a|b', 'etc.', 'etc', 'x ', 'c:')) AS p",
    );
    for _ in 0..2 {
        run(&connection, &format!("COPY t TO {out} (format csv, partition_by (p), overwrite)"));
        let read = rows(&connection, &format!("SELECT p FROM read_csv({out}) ORDER BY p"));
        assert_eq!(read, ["<18", "a|b", "c:", "etc", "etc.", "x "]);
    }
}

#[test]
fn partition_values_that_differ_only_in_case_are_kept_apart_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("probe"), "").unwrap();
    let ignores_case = folder.path().join("PROBE").exists();
    let connection = memory("CREATE TABLE t AS SELECT 1 AS n, explode(array('us', 'US')) AS p");
    let [copy, external] = ["copy", "external"].map(|name| quoted(&folder.path().join(name)));
    let writes = [
        (format!("COPY t TO {copy} (format csv, partition_by (p))"), format!("read_csv({copy})")),
        (
            format!(
                "CREATE EXTERNAL TABLE e (n INT) PARTITIONED BY (p STRING) LOCATION {external};
                 INSERT OVERWRITE TABLE e SELECT * FROM t"
            ),
            "e".into(),
        ),
    ];
    for (write, source) in writes {
        if ignores_case {
            assert!(failure(&connection, &write).message().contains("one folder for"));
        } else {
            run(&connection, &write);
            assert_eq!(
                rows(&connection, &format!("SELECT p FROM {source} ORDER BY p")),
                ["US", "us"]
            );
        }
    }
}

#[test]
fn no_separator_leads_out_of_the_root() {
    let folder = tempfile::tempdir().unwrap();
    let connection = memory("");
    connection.set("fs_root", folder.path().join("root").to_str().unwrap()).unwrap();
    let path = quote_string(&format!("/a{0}..{0}..{0}out", std::path::MAIN_SEPARATOR));
    let error = failure(&connection, &format!("INSERT OVERWRITE DIRECTORY {path} SELECT 1"));
    assert_eq!(error.kind(), ErrorKind::Forbidden);
}

#[test]
fn rows_pass_through_a_program() {
    let database = skep::OpenOptions::new().allow_scripts(true).open_in_memory().unwrap();
    let program = if cfg!(windows) { "cmd /c echo 7" } else { "echo 7" };
    let sql = format!("SELECT TRANSFORM (n) USING '{program}' AS (x INT) FROM range(100000) r(n)");
    assert_eq!(rows(&database.connect(), &sql), ["7"]);
}
