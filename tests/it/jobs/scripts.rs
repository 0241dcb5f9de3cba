//! TRANSFORM: what a script is sent, what comes of its output, and when it may run.

use std::path::Path;
use std::time::Duration;

use skep::{ErrorKind, OpenOptions};

use super::Cluster;
use crate::common::{failure, memory, rows, run};

/// A cluster on which the shell script `text` has been added as `job.sh`.
fn with_script(text: &str) -> Cluster {
    let cluster = Cluster::with_scripts("ADD FILE hdfs:///bin/job.sh");
    let pids = cluster.path("pids");
    cluster.write("bin/job.sh", &format!("#!/bin/sh\nPIDS='{}'\n{text}\n", pids.display()));
    cluster
}

/// Waits until none of the processes whose ids the script has noted is running.
fn assert_all_ended(cluster: &Cluster) {
    let is_running = |pid: &str| {
        let status = std::fs::read_to_string(Path::new("/proc").join(pid).join("stat"));
        status.is_ok_and(|status| !status.contains(") Z "))
    };
    let pids = cluster.read("pids");
    assert_eq!(pids.split_whitespace().count(), 2);
    for _ in 0..3000 {
        if !pids.split_whitespace().any(is_running) {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("some of {pids} still run");
}

const WITH_A_CHILD: &str = "sleep 600 & echo $$ $! > $PIDS.new; mv $PIDS.new $PIDS";

#[test]
fn rows_are_spelt_as_hive_spells_them() {
    let connection = Cluster::with_scripts("").connection;
    let cases = [
        (
            "TRANSFORM (1, NULL, array('a'), named_struct('b', true)) USING 'cat'",
            "1 \\N\t[\"a\"]\t{\"b\":true}",
        ),
        ("TRANSFORM ('a') USING 'cat'", "a NULL"),
        ("TRANSFORM ('a', 'b', 'c') USING 'cat' AS x, y", "a b"),
        ("TRANSFORM ('7', 'x', NULL) USING 'cat' AS (n INT, m INT, s STRING)", "7 NULL NULL"),
        ("TRANSFORM (1, 2) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' USING 'cat' AS x", "1,2"),
        (
            "TRANSFORM ('1|2,3') USING 'cat' AS (n INT, l ARRAY<INT>)
             ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' COLLECTION ITEMS TERMINATED BY ','",
            "1 [2,3]",
        ),
        ("TRANSFORM ('a') USING 'tr a \" \"' AS x", " "),
        // No shell reads the command.
        ("TRANSFORM ('') USING 'echo $HOME; true' AS x", "$HOME; true"),
    ];
    for (clause, expected) in cases {
        assert_eq!(rows(&connection, &format!("SELECT {clause}")), [expected], "{clause}");
    }
    let split = failure(&connection, "SELECT TRANSFORM ('a\\tb') USING 'cat'");
    assert!(split.message().contains("holds a delimiter"), "{split}");
}

#[test]
fn a_reducer_sees_its_keys_together_and_any_amount_streams_through() {
    let connection = Cluster::with_scripts("").connection;
    let counts = "FROM (FROM range(300000) MAP range % 3 USING 'cat' AS k CLUSTER BY k) mapped
                  REDUCE k USING 'uniq -c' AS line ORDER BY line DESC";
    assert_eq!(rows(&connection, counts), [" 100000 2", " 100000 1", " 100000 0"]);
    let last = "SELECT TRANSFORM (k, n) USING 'head -2' AS k, n
                FROM (SELECT range % 2 AS k, range AS n FROM range(300000) DISTRIBUTE BY k SORT BY k, n DESC) t";
    assert_eq!(rows(&connection, last), ["0 299998", "0 299996"]);
    // A filter on the output must not move to the input.
    let filtered = "SELECT * FROM (SELECT TRANSFORM (range) USING 'tr 1 2' AS n FROM range(3)) t WHERE n = '2'";
    assert_eq!(rows(&connection, filtered), ["2", "2"]);
    assert_eq!(
        rows(&connection, "SELECT TRANSFORM (1) USING 'no-such-program' WHERE false").len(),
        0
    );
}

#[test]
fn a_script_has_its_files_and_the_settings() {
    let cluster = with_script("cat lookup.txt; echo $my_day");
    cluster.write("lookup.txt", "looked up\n");
    run(&cluster.connection, "ADD FILE ${outside}/root/lookup.txt /missing.py; SET my.day=Monday");
    for command in ["job.sh", "./job.sh", "sh job.sh"] {
        let sql = format!("SELECT TRANSFORM (1) USING '{command}' AS line");
        assert_eq!(rows(&cluster.connection, &sql), ["looked up", "Monday"]);
    }
}

#[test]
fn a_failure_gives_standard_error_changes_nothing_and_leaves_no_process() {
    let cluster = with_script(&format!("{WITH_A_CHILD}; cat; echo 'bad row' >&2; exit 3"));
    run(&cluster.connection, "CREATE TABLE t AS SELECT 'old' AS s");
    let error = failure(
        &cluster.connection,
        "INSERT OVERWRITE TABLE t SELECT TRANSFORM ('new') USING 'job.sh' AS s",
    );
    assert_eq!(error.message(), "the script `job.sh` failed (exit status: 3), and said: bad row");
    assert_eq!(rows(&cluster.connection, "SELECT s FROM t"), ["old"]);
    assert_all_ended(&cluster);
    let missing = failure(&cluster.connection, "SELECT TRANSFORM (1) USING 'no-such-program'");
    assert!(missing.message().starts_with("cannot start the script"), "{missing}");
}

#[test]
fn a_script_that_hangs_is_ended() {
    let cluster = with_script(&format!("{WITH_A_CHILD}; echo stuck >&2; wait"));
    run(&cluster.connection, "SET mapreduce.task.timeout=2000");
    let error = failure(&cluster.connection, "SELECT TRANSFORM (1) USING 'job.sh'");
    assert!(error.message().ends_with("neither read nor wrote for 2s, and said: stuck"), "{error}");
    assert_all_ended(&cluster);
}

#[test]
fn a_script_is_ended_by_a_cancel_or_a_limit() {
    let cluster = with_script(&format!("{WITH_A_CHILD}; wait"));
    let handle = cluster.connection.cancel_handle();
    let pids = cluster.path("pids");
    let canceller = std::thread::spawn(move || {
        while !pids.exists() {
            std::thread::sleep(Duration::from_millis(5));
        }
        handle.cancel();
    });
    let error = failure(&cluster.connection, "SELECT TRANSFORM (1) USING 'job.sh'");
    canceller.join().unwrap();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert_all_ended(&cluster);

    let cluster = with_script(&format!("{WITH_A_CHILD}; yes"));
    assert_eq!(
        rows(&cluster.connection, "SELECT TRANSFORM (1) USING 'job.sh' AS y LIMIT 1"),
        ["y"]
    );
    assert_all_ended(&cluster);
}

#[test]
fn sql_alone_starts_no_program() {
    let connection = memory("CREATE VIEW v AS SELECT TRANSFORM (1) USING 'cat' AS n");
    for sql in ["SELECT TRANSFORM (1) USING 'cat'", "SELECT * FROM v", "!echo 1"] {
        let error = failure(&connection, sql);
        assert_eq!(error.kind(), ErrorKind::Forbidden);
        assert!(error.message().contains("--allow-scripts"), "{error}");
    }
    let confined = OpenOptions::new().allow_scripts(true).file_access(false).open_in_memory();
    assert_eq!(failure(&confined.unwrap().connect(), "!echo 1").kind(), ErrorKind::Forbidden);
}

#[test]
fn only_a_view_that_the_connection_wrote_runs_a_script() {
    let folder = tempfile::tempdir().unwrap();
    let database = OpenOptions::new().allow_scripts(true).open_in_memory().unwrap();
    let author = database.connect();
    let definition = "v AS SELECT TRANSFORM (1) USING 'cat' AS n";
    run(
        &author,
        &format!("CREATE VIEW {definition}; EXPORT DATABASE '{}/out'", folder.path().display()),
    );
    assert_eq!(rows(&author, "SELECT * FROM v"), ["1"]);

    let reader = database.connect();
    let importer = OpenOptions::new().allow_scripts(true).open_in_memory().unwrap().connect();
    run(&importer, &format!("IMPORT DATABASE '{}/out'", folder.path().display()));
    for connection in [&reader, &importer] {
        run(
            connection,
            "CREATE VIEW IF NOT EXISTS v AS SELECT 2 AS n; CREATE VIEW outer_view AS SELECT * FROM v",
        );
        for sql in
            ["SELECT * FROM v", "SELECT * FROM outer_view", "CREATE TABLE t AS SELECT * FROM v"]
        {
            assert_eq!(failure(connection, sql).kind(), ErrorKind::Forbidden, "{sql}");
        }
        let stored = failure(connection, "CREATE MATERIALIZED VIEW m AS SELECT * FROM v");
        assert!(stored.message().contains("cannot run a script"), "{stored}");
    }
    run(&reader, &format!("CREATE VIEW IF NOT EXISTS {definition}"));
    assert_eq!(rows(&reader, "SELECT * FROM outer_view"), ["1"]);
}
