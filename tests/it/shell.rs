//! The command line, as scripts use it.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::common::{Run, SKEP, shell};

fn run(arguments: &[&str], input: &str) -> Run {
    shell(tempfile::tempdir().unwrap().path(), arguments, input)
}

/// The output of a run that must succeed without a word.
#[track_caller]
fn quiet(run: Run) -> String {
    assert_eq!((run.status, run.stderr.as_str()), (Some(0), ""));
    run.stdout
}

fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

#[test]
fn standard_output_holds_only_results_as_hive_prints_them() {
    let script = "CREATE TABLE t (a INT, b DOUBLE, c ARRAY<STRING>); SET threads=1;
                  INSERT INTO t VALUES (NULL, 1e7, array('x')); SELECT * FROM t";
    assert_eq!(quiet(run(&[], script)), "NULL\t1.0E7\t[\"x\"]\n");
    assert_eq!(
        quiet(run(&["--hiveconf", "hive.cli.print.header=true", ":memory:", "SELECT 1 AS a"], "")),
        "a\n1\n"
    );
}

#[test]
fn inputs_run_in_the_order_given_after_the_initialization_file() {
    let folder = folder_with(&[
        ("init.hql", "SET hivevar:b=${hiveconf:day}"),
        ("job.hql", "SELECT '${hivevar:a}', '${b}';"),
    ]);
    let arguments = [
        "-e",
        "-- first\nSELECT 1",
        "-f",
        "job.hql",
        "-e",
        "source job.hql; exit; SELECT 3",
        "-i",
        "init.hql",
    ];
    let arguments = [&arguments[..], &["--hivevar", "a=x=y", "--hiveconf", "day=7"]].concat();
    assert_eq!(quiet(shell(folder.path(), &arguments, "SELECT 'unread';")), "1\nx=y\t7\nx=y\t7\n");
}

#[test]
fn an_error_gives_its_file_line_and_column_and_stops_the_script() {
    let job = "CREATE TABLE t (user_id INT);\n.print before\n-- a comment\nSELECT '蜂',\n  '蜂', usr_id FROM t;\nSELECT 2;";
    let folder = folder_with(&[("job.hql", job)]);
    let stopped = shell(folder.path(), &["-f", "job.hql"], "");
    assert_eq!((stopped.status, stopped.stdout.as_str()), (Some(1), "before\n"));
    let lines: Vec<_> = stopped.stderr.lines().collect();
    assert!(
        lines[0].starts_with("Error: ") && lines[0].ends_with("(job.hql, line 5, column 8)"),
        "{lines:?}"
    );
    assert_eq!(
        lines[1..],
        ["  5 |   '蜂', usr_id FROM t", "              ^", "Hint: did you mean \"user_id\"?"]
    );

    let continued = shell(folder.path(), &["--continue", "-f", "job.hql"], "");
    assert_eq!((continued.status, continued.stdout.as_str()), (Some(1), "before\n2\n"));
}

#[test]
fn every_kind_of_failure_begins_with_error_and_has_status_1() {
    let folder = folder_with(&[
        ("text", "this is not a database, and it is left alone"),
        ("loop.hql", ".read loop.hql"),
    ]);
    for arguments in [
        &["--frmat", "csv"][..],
        &["--format", "xml"],
        &["--hivevar", "a"],
        &["--hiveconf", "threads=0"],
        &["-f", "missing.hql"],
        &["-f", "loop.hql"],
        &["-e", ".tabels"],
        &["-e", ".timer"],
        &["-e", "SELECT ?"],
        &["-e", "SELECT 'open"],
        &["-e", "SELECT '${hivevar:unset}'"],
        &["text", "SELECT 1"],
        &["check", "text"],
        &["check", "missing.skep"],
        &["--readonly", "missing.skep", "SELECT 1"],
        &["--no-file-access", "-e", ".output out.txt"],
        &["-hivecnf", "a.b=1", "-e", "SELECT 1"],
        &["-h", "localhost", "-e", "SELECT 1"],
        &["-e", "SELECT 1", "--help"],
        &["-e", "SELECT 1", "-V"],
        &["-hiveconf"],
        &["-hivevar", "=1"],
        &["-format", "csv"],
        &["-e", ""],
        &["-e", "--continue"],
        &["SELECT 1"],
        &["job.hql"],
        &["-e", "CREATE TABLE t (a INT); BEGIN; INSERT INTO t VALUES (1)"],
        &["-e", "BEGIN; CREATE TABLE t (a INT); quit"],
        &["-e", "BEGIN; CREATE TABLE t (a INT);\n.connection 1"],
        &["-e", "BEGIN; CREATE TABLE t (a INT);\n.open"],
        &["salvage", "text"],
        &["salvage", "text", "new.skep"],
    ] {
        let run = shell(folder.path(), arguments, "");
        assert!(
            run.status == Some(1) && run.stderr.starts_with("Error: ") && run.stdout.is_empty(),
            "{arguments:?} {run:?}"
        );
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn hives_options_take_one_dash() {
    let folder = folder_with(&[("job.hql", "SELECT ${hiveconf:a.b}, '${hivevar:c}', '${d}';")]);
    let arguments =
        ["-hiveconf", "a.b=1", "-hivevar=c=-hivevar", "-define", "d=3", "-f", "job.hql"];
    assert_eq!(quiet(shell(folder.path(), &arguments, "")), "1\t-hivevar\t3\n");
    for request in [&["-h"][..], &["--version"], &["salvage", "--help"]] {
        assert!(quiet(run(request, "")).contains("skep"));
    }
}

#[test]
fn salvage_names_its_losses_and_fails_if_there_are_any() {
    let folder = tempfile::tempdir().unwrap();
    let skep = |arguments: &[&str]| shell(folder.path(), arguments, "");
    quiet(skep(&[
        "d.skep",
        "CREATE TABLE t AS SELECT xxhash64(n) FROM range(999) r(n); CREATE TABLE u AS SELECT 7",
    ]));
    assert_eq!(
        quiet(skep(&["salvage", "d.skep", "whole.skep"])),
        "Saved: 2 tables and 1,000 rows\n"
    );

    let mut bytes = std::fs::read(folder.path().join("d.skep")).unwrap();
    bytes[16_000..16_064].fill(0);
    std::fs::write(folder.path().join("d.skep"), bytes).unwrap();
    assert!(skep(&["check", "d.skep"]).stderr.contains("Hint: skep salvage"));
    let salvage = skep(&["salvage", "d.skep", "new.skep"]);
    let report = "Lost: table t has lost 999 of its 999 rows\nSaved: 2 tables and 1 row\n";
    assert_eq!((salvage.status, salvage.stdout.as_str()), (Some(1), report));
    assert_eq!(quiet(skep(&["new.skep", "SELECT * FROM u"])), "7\n");
}

#[test]
fn a_dump_keeps_the_default_databases_properties() {
    let dump =
        quiet(run(&[], "ALTER DATABASE default SET DBPROPERTIES ('owner' = 'bees');\n.dump"));
    assert!(quiet(run(&[], &format!("{dump}DESCRIBE DATABASE EXTENDED default"))).contains("bees"));
}

#[test]
fn csv_and_json_lose_nothing() {
    let sql = r#"SELECT NULL AS a, '' AS a, 'x,"y"\n' AS `c,d`, 1.50BD * 100000000000000000000 AS e,
                 CAST('NaN' AS DOUBLE) AS f, unhex('00ff') AS g, map(1, array(DATE '2025-03-01', NULL)) AS h"#;
    let csv = quiet(run(&["--format", "csv", "-e", sql], ""));
    let row = r#",NaN,\x00ff,"{""1"":[""2025-03-01"",null]}""#;
    assert!(
        csv.starts_with("a,a,\"c,d\",e,f,g,h\r\n,\"\",\"x,\"\"y\"\"\n\",150000000000000000000.0"),
        "{csv}"
    );
    assert!(csv.ends_with(&format!("{row}\r\n")), "{csv}");
    let json = quiet(run(&["--format", "json", "-e", sql], ""));
    assert!(
        json.starts_with(r#"[{"a":null,"a_1":"","c,d":"x,\"y\"\n","e":150000000000000000000.0"#),
        "{json}"
    );
    assert!(
        json.ends_with("\"f\":\"NaN\",\"g\":\"\\\\x00ff\",\"h\":{\"1\":[\"2025-03-01\",null]}}]\n"),
        "{json}"
    );
    assert_eq!(quiet(run(&["--format", "json", "-e", "SELECT 1 WHERE false"], "")), "[]\n");
}

#[test]
fn tables_align_wide_characters_and_escape_what_would_act() {
    let sql = "SELECT * FROM (VALUES (1, '蜂蜜'), (NULL, 'a|\\u001b')) t(n, s)";
    let table = "\
┌──────┬──────────┐
│    n │ s        │
│  int │ string   │
├──────┼──────────┤
│    1 │ 蜂蜜     │
│ NULL │ a|\\u001b │
└──────┴──────────┘
2 rows
";
    assert_eq!(quiet(run(&["--format", "table", "-e", sql], "")), table);
    let markdown = "| n | s |\n|--:|---|\n| 1 | 蜂蜜 |\n| NULL | a\\|\\\\u001b |\n";
    assert_eq!(quiet(run(&["--format", "markdown", "-e", sql], "")), markdown);
}

#[test]
fn a_statement_is_answered_before_the_next_is_written() {
    let mut child =
        Command::new(SKEP).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (request, answer) in [("SELECT\n1;\n", "1"), (".print two\n", "two")] {
        input.write_all(request.as_bytes()).unwrap();
        assert_eq!(output.next().unwrap().unwrap(), answer);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let rows = "SELECT * FROM range(1000000000)";
    for sql in [
        rows.into(),
        format!("COPY ({rows}) TO '-'"),
        format!("COPY ({rows}) TO '-' (FORMAT parquet)"),
    ] {
        let mut command = Command::new(SKEP);
        let mut child = command
            .args(["-e", &sql])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(141), Vec::new()), "{sql}");
    }
}

#[test]
fn the_timer_and_warnings_are_single_lines_on_standard_error() {
    let run = run(&[], ".timer on\nDROP TABLE absent;\n.timer off\nSELECT 1;");
    let lines: Vec<_> = run.stderr.lines().collect();
    assert!(lines.len() == 2 && lines[0].starts_with("Warning: "), "{lines:?}");
    let seconds = lines[1].strip_prefix("Run Time: real ").unwrap();
    assert!(seconds.parse::<f64>().is_ok() && seconds.split_once('.').unwrap().1.len() == 6);
}

#[test]
fn each_connection_has_its_own_settings_and_transaction() {
    let script = "CREATE TABLE t (a INT); SET force_spill=true; BEGIN; INSERT INTO t VALUES (1);
                  .connection 1
                  SET force_spill; SELECT count(*) FROM t;
                  .connection 0
                  COMMIT; SET force_spill;
                  .connection 1
                  SELECT count(*) FROM t;";
    assert_eq!(quiet(run(&[], script)), "force_spill=false\n0\nforce_spill=true\n1\n");
}

#[test]
fn a_read_only_run_leaves_the_file_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let skep = |arguments: &[&str]| shell(folder.path(), arguments, "");
    quiet(skep(&["d.skep", "CREATE TABLE t AS SELECT 1 AS a"]));
    let before = std::fs::read(folder.path().join("d.skep")).unwrap();
    let temporary = "CREATE TEMPORARY TABLE u AS SELECT * FROM t; INSERT INTO u VALUES (2); TRUNCATE TABLE u; DROP TABLE u";
    quiet(skep(&["--readonly", "d.skep", temporary]));
    for sql in [
        "INSERT INTO t VALUES (2)",
        "DROP TABLE t",
        "ALTER TABLE t RENAME TO u",
        "CREATE DATABASE d",
        "VACUUM",
    ] {
        assert!(skep(&["--readonly", "d.skep", sql]).stderr.contains("read-only"), "{sql}");
    }
    assert_eq!(quiet(skep(&["check", "d.skep"])), "ok\n");
    assert!(before == std::fs::read(folder.path().join("d.skep")).unwrap());
}

#[test]
fn a_dump_reloads_exactly() {
    let setup = r"
        CREATE DATABASE `odd one` COMMENT 'it\'s' WITH DBPROPERTIES ('k'='v');
        CREATE TABLE `odd one`.`a``b` (
            id BIGINT NOT NULL COMMENT 'a\nb;', f FLOAT DEFAULT 1.5, d DOUBLE, n DECIMAL(38,10), c CHAR(3), b BINARY,
            at TIMESTAMP, s STRING, m MAP<STRING,ARRAY<INT>>, r STRUCT<`x y`:INT,z:DATE>)
        PARTITIONED BY (day DATE, tag STRING) CLUSTERED BY (id) SORTED BY (id DESC) INTO 2 BUCKETS
        SKEWED BY (id) ON (1, 2) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' STORED AS ORC TBLPROPERTIES ('a'='b');
        INSERT INTO `odd one`.`a``b` VALUES
            (-9223372036854775808, 0.1, -0.0D, 1234567890123456789012345678.0123456789, 'a', unhex('00ff'),
             '0001-01-01 00:00:00.000000001', concat('$', '{hivevar:x};\n.quit\n\\\'\0'), map('k', array(1, NULL)),
             named_struct('x y', 1, 'z', DATE '2025-03-01'), '2025-03-01', 'a/b'),
            (2, NULL, 'NaN', 0.5, NULL, NULL, NULL, '', map('e', array()), NULL, NULL, NULL);
        ALTER TABLE `odd one`.`a``b` ADD PARTITION (day='2025-03-02', tag='$\{hivevar:empty}');
        CREATE TABLE many AS SELECT * FROM range(1500);
        CREATE VIEW a AS SELECT 1 AS one;
        USE `odd one`;
        CREATE VIEW default.z AS SELECT id FROM `a``b` -- a comment
        ;
        USE default;
        ALTER VIEW a AS SELECT * FROM z;";
    let contents = ".schema\nSELECT * FROM `odd one`.`a``b` ORDER BY id; SHOW PARTITIONS `odd one`.`a``b`;
                    SELECT count(*) FROM many; SELECT * FROM a ORDER BY 1; DESCRIBE DATABASE EXTENDED `odd one`";
    let folder = tempfile::tempdir().unwrap();
    let skep = |database: &str, script: &str| {
        quiet(shell(folder.path(), &["--format", "csv", database], script))
    };
    skep("a.skep", setup);
    let dump = skep("a.skep", ".dump");
    skep("b.skep", &dump);
    let sorted =
        |text: String| text.lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(sorted(skep("b.skep", contents)), sorted(skep("a.skep", contents)));
}

#[test]
fn files_are_imported_and_output_is_redirected() {
    let folder = folder_with(&[("my bees.csv", "id,name\n1,queen\n")]);
    let script = ".import 'my bees.csv' bees\n.import \"my bees.csv\" bees\n.output out.txt\n.mode csv\nSELECT * FROM bees;\n\
                  .output\n.tables\n.open other.skep\n.tables";
    assert_eq!(quiet(shell(folder.path(), &[], script)), "bees\n");
    assert_eq!(
        std::fs::read_to_string(folder.path().join("out.txt")).unwrap(),
        "id,name\r\n1,queen\r\n1,queen\r\n"
    );
}

#[test]
fn the_layout_shows_skew() {
    let script =
        "CREATE TABLE t (k BIGINT) PARTITIONED BY (p BIGINT) CLUSTERED BY (k) INTO 4 BUCKETS;
                  INSERT INTO t SELECT if(n < 3000, 7, n), n % 2 FROM range(4000) r(n);
                  .layout t";
    let layout = quiet(run(&[], script));
    for part in [
        "t: 4,000 rows",
        "INTO 4 BUCKETS",
        "p=1  ████████████████████████  2,000",
        "times the mean",
        "k = 7",
    ] {
        assert!(layout.contains(part), "no {part} in\n{layout}");
    }
}

#[test]
fn a_failing_test_file_shows_its_difference_and_can_be_blessed() {
    let script = "# kept\nstatement count 1\nINSERT INTO t VALUES (2)\n\nquery I rowsort\nSELECT a FROM t\n----\n1\n3\n\nquery\nSELECT ''\n";
    let folder = folder_with(&[("a.slt", script), ("b.slt", "statement error\nSELECT 1\n")]);
    let skep = |arguments: &[&str]| shell(folder.path(), arguments, "");
    quiet(skep(&["fixture.skep", "CREATE TABLE t AS SELECT 1 AS a"]));
    let failed = skep(&["test", "--fixture", "fixture.skep", "."]);
    assert_eq!((failed.status, failed.stderr.as_str()), (Some(1), "Error: 2 of 2 files failed\n"));
    assert!(
        failed.stdout.contains("a.slt:5:") && failed.stdout.contains("\n  1\n- 3\n+ 2\n"),
        "{}",
        failed.stdout
    );

    quiet(skep(&["test", "--fixture", "fixture.skep", "--bless", "a.slt"]));
    let blessed = std::fs::read_to_string(folder.path().join("a.slt")).unwrap();
    assert_eq!(blessed, script.replace("\n3\n", "\n2\n") + "----\n(empty)\n");
    assert_eq!(
        quiet(skep(&["test", "--fixture", "fixture.skep", "--reopen", "a.slt"])),
        "1 file passed\n"
    );
}

#[test]
fn a_test_file_that_stops_being_reopened_says_where_and_why() {
    let warnings = |record: &str| {
        // A table that is merely called `temp` stops nothing.
        let script =
            format!("statement ok\nCREATE TABLE temp (a INT); CREATE DATABASE d\n\n{record}\n");
        let run =
            shell(folder_with(&[("a.slt", &script)]).path(), &["test", "--reopen", "a.slt"], "");
        assert_eq!((run.status, run.stdout.as_str()), (Some(0), "1 file passed\n"));
        run.stderr
    };
    assert_eq!(warnings("statement ok\nBEGIN\n\nstatement ok\nCOMMIT"), "");
    for (record, line, reason) in [
        ("statement ok\nCREATE TEMPORARY TABLE t (a INT)", 4, "a temporary object would be lost"),
        ("statement ok\nLOCK TABLE temp SHARED", 4, "a lock would be lost"),
        ("statement ok\nDROP DATABASE d", 4, "a database was dropped"),
        ("connection other\nstatement ok\nSELECT 1", 5, "a second connection is open"),
        (
            "statement ok\nBEGIN",
            4,
            "an earlier BEGIN was never ended, and nothing since it was reopened",
        ),
    ] {
        assert_eq!(
            warnings(record),
            format!("Warning: a.slt:{line}: --reopen stops here: {reason}\n")
        );
    }
}

#[test]
fn the_demo_merges_its_buckets() {
    let demo = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/demo.hql");
    let smaller = std::fs::read_to_string(demo).unwrap().replace("orders=1000000", "orders=2000");
    // Tables this small would be hashed.
    let output = quiet(run(&["--hiveconf", "hive.auto.convert.sortmerge.join=true"], &smaller));
    assert!(output.contains("SortMergeBucketJoin") && !output.contains("Shuffle"), "{output}");
}

#[test]
fn a_dump_orders_its_views_and_is_not_undone_by_a_broken_one() {
    let setup = "SET hive.variable.substitute=false;
        CREATE TABLE t (v ARRAY<STRUCT<`a b`: INT>>, s STRING DEFAULT '${hivevar:x}'); INSERT INTO t (v) VALUES (array());
        CREATE TABLE gone (n INT); CREATE VIEW broken AS SELECT n FROM gone; DROP TABLE gone;
        CREATE DATABASE a; CREATE DATABASE b; CREATE VIEW a.v AS SELECT 1 AS n; CREATE VIEW b.v AS SELECT * FROM t;
        ALTER VIEW a.v AS SELECT * FROM b.v; ALTER TABLE t ADD COLUMNS (later INT);";
    let dump = run(&[], &format!("{setup}\n.dump"));
    assert!(dump.status == Some(0) && dump.stderr.contains("broken cannot be created"), "{dump:?}");
    let folder = tempfile::tempdir().unwrap();
    assert!(shell(folder.path(), &["copy.skep"], &dump.stdout).stderr.contains("no table gone"));
    assert_eq!(
        quiet(shell(folder.path(), &["copy.skep"], "SELECT * FROM a.v")),
        "[]\t${hivevar:x}\n"
    );

    let hidden =
        "CREATE DATABASE d; CREATE TABLE d.t (n INT); CREATE TEMPORARY TABLE d.t (m INT);\n";
    assert!(run(&[], &format!("{hidden}.dump")).stderr.contains("hides a stored one"));
    assert_eq!(
        quiet(run(&[], &format!("{hidden}DROP DATABASE d CASCADE; SHOW DATABASES"))),
        "default\n"
    );
}

#[test]
fn a_dump_keeps_the_types_that_from_json_made() {
    let value = r#"from_json('{"a b":[1],"x`y":"/w=="}', 'struct<a b:array<int>, `x``y`:binary>')"#;
    let setup =
        format!("CREATE TABLE t AS SELECT {value} AS s; CREATE VIEW v AS SELECT s.* FROM t;");
    let dump = quiet(run(&[], &format!("{setup}\n.dump")));
    assert_eq!(quiet(run(&[], &format!("{dump}SELECT `a b`, hex(`x``y`) FROM v"))), "[1]\tFF\n");
}

#[test]
fn a_dump_keeps_views_that_were_made_from_a_dropped_database() {
    let setup = "CREATE TABLE t AS SELECT 7 AS n; CREATE DATABASE old; CREATE DATABASE kept; USE old;
        CREATE VIEW default.v AS SELECT n FROM default.t; CREATE VIEW kept.w AS SELECT n + 1 FROM default.v;
        USE default; DROP DATABASE old;";
    let dump = quiet(run(&[], &format!("{setup}\n.dump")));
    assert_eq!(
        quiet(run(&[], &format!("{dump}SELECT * FROM kept.w; SHOW DATABASES"))),
        "8\ndefault\nkept\n"
    );
    assert_eq!(quiet(run(&[], &format!("{dump}.dump"))), dump);
}

#[test]
fn a_dump_of_one_view_creates_the_database_that_it_was_made_from() {
    let setup = "CREATE DATABASE a; CREATE DATABASE b; USE b; CREATE VIEW a.v AS SELECT 1;";
    let dump = quiet(run(&[], &format!("{setup}\n.dump a.v")));
    assert_eq!(quiet(run(&[], &format!("{dump}SELECT * FROM a.v"))), "1\n");
}

#[test]
fn a_dump_keeps_what_looks_like_a_variable_in_a_databases_comment() {
    let setup = "SET hive.variable.substitute=false; CREATE DATABASE a COMMENT '${threads}';";
    let dump = quiet(run(&[], &format!("{setup}\n.dump")));
    assert_eq!(quiet(run(&[], &format!("{dump}.dump"))), dump);
}

#[test]
fn output_replaces_neither_a_database_nor_a_redirected_stream() {
    let folder = folder_with(&[("log", "old\n")]);
    quiet(shell(folder.path(), &["d.skep"], "CREATE TABLE t AS SELECT 1 AS n"));
    assert!(
        shell(folder.path(), &["d.skep"], ".output d.skep").stderr.contains("is a skep database")
    );
    let log = std::fs::File::options().append(true).open(folder.path().join("log")).unwrap();
    let copies = "COPY t TO '/dev/stderr'; COPY t TO '/dev/fd/2'";
    assert!(
        Command::new(SKEP)
            .args(["d.skep", copies])
            .current_dir(&folder)
            .stderr(log)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(std::fs::read_to_string(folder.path().join("log")).unwrap(), "old\nn\n1\nn\n1\n");
}

#[test]
fn csv_and_json_output_can_be_copied_back() {
    let (folder, query) = (tempfile::tempdir().unwrap(), r"SELECT x'00ff' AS b, '\\N' AS s");
    for format in ["csv", "json"] {
        std::fs::write(folder.path().join("x"), quiet(run(&["--format", format], query))).unwrap();
        let script =
            "CREATE TABLE t (b BINARY, s STRING); COPY t FROM 'x'; SELECT hex(b), s FROM t";
        assert_eq!(quiet(shell(folder.path(), &[], script)), "00FF\t\\N\n");
    }
}

#[test]
fn a_relative_location_means_the_same_from_any_folder() {
    let folder = folder_with(&[("rows", "7\n")]);
    quiet(shell(folder.path(), &["d.skep"], "CREATE EXTERNAL TABLE t (n INT) LOCATION 'rows'"));
    assert_eq!(
        quiet(run(&[folder.path().join("d.skep").to_str().unwrap()], "SELECT * FROM t")),
        "7\n"
    );
}

#[test]
fn a_test_file_that_would_check_less_than_it_seems_to_fails() {
    for script in [
        "onlyif mysql\nhalt\n\nstatement error\nSELECT 1\n",
        "statement error\nSELECT nope\n \nstatement error\nSELECT 1\n",
        "statement error\nSELECT nope; SELECT 1\n",
        "query I rowsrot\nSELECT 1\n----\n1\n",
    ] {
        assert_eq!(
            shell(folder_with(&[("a.slt", script)]).path(), &["test", "a.slt"], "").status,
            Some(1),
            "{script}"
        );
    }
}

const SALES: &str =
    "SELECT * FROM (VALUES ('east', 40), ('west', 10), ('north', -20)) v (region, total);\n";

#[test]
fn line_mode_gives_each_value_a_line() {
    let output =
        quiet(run(&[], ".mode line\nSELECT * FROM (VALUES (1, 'a\\nb'), (2, NULL)) v (n, text);"));
    assert_eq!(output, "   n = 1\ntext = a\\nb\n\n   n = 2\ntext = NULL\n");
}

#[test]
fn once_takes_the_next_result_and_spares_its_file_if_that_fails() {
    let folder = folder_with(&[("n.csv", "n\n1\n")]);
    let script = ".once n.csv\nSET threads=1; SELECT n + 1 AS n FROM 'n.csv'; SELECT 'shown';";
    assert_eq!(quiet(shell(folder.path(), &[], script)), "shown\n");
    let failed = shell(folder.path(), &[], ".once n.csv\nSELECT raise_error(n) FROM 'n.csv';");
    assert_eq!(failed.status, Some(1));
    assert_eq!(std::fs::read_to_string(folder.path().join("n.csv")).unwrap(), "n\r\n2\r\n");
}

#[test]
fn a_chart_draws_the_last_result() {
    let output = quiet(run(&[], &format!("{SALES}.chart")));
    let blocks: Vec<_> = output.lines().skip(4).map(|line| line.matches('█').count()).collect();
    assert_eq!(blocks, [44, 11, 23], "{output}");
    assert!(output.contains("total by region") && output.ends_with("█│\n"), "{output}");

    let days = "SELECT date_add(DATE '2024-01-01', int(n)) AS day, n * n AS y FROM range(31) r(n) ORDER BY y DESC;\n.chart";
    let output = quiet(run(&[], days));
    let lines: Vec<_> = output.lines().skip(32).collect();
    assert!(lines[0].starts_with("900 ┤   ") && lines[11].starts_with("  0 ┤⣀"), "{output}");
    assert!(lines[13].trim_start().starts_with("2024-01-01") && lines[13].ends_with("2024-01-31"));

    let extremes = "SELECT * FROM (VALUES (1e308), (-1e308), (double('NaN')), (NULL), (0)) v (x);\n.chart\n.chart line";
    assert_eq!(quiet(run(&[], extremes)).matches("x by row").count(), 2);
    for (script, reason) in [
        (".chart", "no result yet"),
        ("SELECT 'a';\n.chart", "a column of numbers"),
        ("SELECT 1 AS n;\n.chart bar m", "no column m"),
        ("SELECT n FROM range(2000000) r(n);\n.chart", "too large to keep"),
    ] {
        assert!(run(&[], script).stderr.contains(reason), "{script}");
    }
}

#[test]
fn a_data_file_opens_as_a_table_and_is_never_written() {
    let text = "day,total\n2024-01-01,3\n2024-01-02,4\n";
    let folder = folder_with(&[("Bob's sales.csv", text)]);
    let query = [
        "Bob's sales.csv",
        "CREATE TABLE u AS SELECT * FROM bob_s_sales; SELECT sum(total) FROM u",
    ];
    assert_eq!(quiet(shell(folder.path(), &query, "")), "7\n");
    assert_eq!(
        quiet(shell(folder.path(), &["--readonly", "Bob's sales.csv"], ".tables")),
        "bob_s_sales\n"
    );
    assert_eq!(std::fs::read_to_string(folder.path().join("Bob's sales.csv")).unwrap(), text);
    assert!(
        shell(folder.path(), &["missing.parquet", "SELECT 1"], "")
            .stderr
            .contains("missing.parquet")
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn another_engines_sql_is_told_what_to_write() {
    for (sql, hint) in [
        ("SELECT TOP 5 * FROM t", "LIMIT"),
        ("SELECT * FROM t OUTER APPLY f(x)", "LATERAL VIEW OUTER"),
        ("SELECT s SIMILAR TO 'a' FROM t", "regexp_full_match"),
        ("SELECT * FROM t FETCH FIRST 3 ROWS WITH TIES", "QUALIFY rank()"),
        ("DECLARE x INT", "hivevar"),
        ("SELECT iif(true, 1, 2)", "if(condition"),
        ("SELECT lenght('a')", "did you mean \"length\""),
        ("SELECT st_area(1)", "SHOW FUNCTIONS"),
    ] {
        let stderr = run(&[], sql).stderr;
        assert!(
            stderr.split_once("Hint: ").is_some_and(|(_, given)| given.contains(hint)),
            "{stderr}"
        );
    }
}
