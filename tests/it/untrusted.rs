//! SQL that is not trusted: without file access it reaches no file and no more of the machine, and
//! read-only never writes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use skep::{Connection, ErrorKind, OpenOptions};
use tempfile::TempDir;

use crate::common::{failure, rows, run};

/// A database whose owner has pointed some of its objects at files. In SQL, `${d}` is the folder of
/// those files.
struct Premises(TempDir);

impl Premises {
    fn new() -> Self {
        let premises = Self(TempDir::new().unwrap());
        std::fs::create_dir_all(premises.0.path().join("data/p=1")).unwrap();
        std::fs::write(premises.0.path().join("data/p=1/a.csv"), "a\n1\n").unwrap();
        let setup = "CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (2); INSERT INTO t VALUES (3);
            CREATE TABLE parts (a INT) PARTITIONED BY (p INT); INSERT INTO parts VALUES (1, 1);
            CREATE EXTERNAL TABLE e (a INT) PARTITIONED BY (p INT) LOCATION '${d}'; MSCK REPAIR TABLE e;
            CREATE VIEW v AS SELECT * FROM '${d}/p=1/a.csv'; CREATE VIEW over_e AS SELECT a FROM e;
            CREATE MATERIALIZED VIEW of_file AS SELECT * FROM v; CREATE MATERIALIZED VIEW of_t AS SELECT a FROM t;
            CREATE VIEW plain AS FROM t;
            CREATE DATABASE other; CREATE TABLE other.o (a INT); EXPORT DATABASE other TO '${d}/../exported'";
        run(&premises.connect(&OpenOptions::new()), setup);
        premises
    }

    fn connect(&self, options: &OpenOptions) -> Connection {
        let connection = options.open(self.0.path().join("d.skep")).unwrap().connect();
        connection.set("hivevar:d", self.0.path().join("data").to_str().unwrap()).unwrap();
        connection
    }

    /// Every file and folder, with its contents and when it was last written.
    fn state(&self) -> BTreeMap<PathBuf, (Option<Vec<u8>>, SystemTime)> {
        let paths =
            glob::glob(&format!("{}/**/*", self.0.path().display())).unwrap().map(Result::unwrap);
        paths
            .map(|path| {
                (
                    path.clone(),
                    (std::fs::read(&path).ok(), path.metadata().unwrap().modified().unwrap()),
                )
            })
            .collect()
    }
}

#[test]
fn without_file_access_no_query_reads_a_file_wherever_it_stands() {
    let premises = Premises::new();
    let (connection, before) =
        (premises.connect(OpenOptions::new().file_access(false)), premises.state());
    let sources = [
        "'${d}/p=1/a.csv'",
        "'${d}/*/*.csv'",
        "'${d}/missing.csv'",
        "read_csv('${d}/p=1/a.csv')",
        "read_json(['${d}/p=1/a.csv'])",
        "read_parquet('${d}/p=1/a.csv')",
        "read_orc('${d}/p=1/a.csv')",
        "e",
        "v",
        "over_e",
    ];
    let uses = [
        "SELECT * FROM @",
        "SELECT count(*) FROM @ LIMIT 0",
        "SELECT (SELECT max(a) FROM @)",
        "WITH w AS (SELECT a FROM @) SELECT * FROM t JOIN w USING (a)",
        "EXPLAIN SELECT * FROM @",
        "EXPLAIN ANALYZE SELECT * FROM @",
        "DESCRIBE SELECT * FROM @",
        "SUMMARIZE @",
        "CREATE TABLE made AS SELECT a FROM @",
        "CREATE TEMPORARY TABLE made AS SELECT a FROM @",
        "CREATE VIEW made AS SELECT a FROM @",
        "CREATE MATERIALIZED VIEW made AS SELECT a FROM @",
        "ALTER VIEW plain AS SELECT a FROM @",
        "INSERT INTO t SELECT a FROM @",
        "UPDATE t SET a = (SELECT max(a) FROM @)",
        "DELETE FROM t WHERE a IN (SELECT a FROM @)",
        "MERGE INTO t USING (SELECT a FROM @) s ON t.a = s.a WHEN MATCHED THEN DELETE",
    ];
    for sql in uses.iter().flat_map(|sql| sources.map(|source| sql.replace('@', source))) {
        assert_eq!(failure(&connection, &sql).kind(), ErrorKind::Forbidden, "{sql}");
    }
    assert!(premises.state() == before);
}

#[test]
fn without_file_access_no_statement_names_a_file() {
    let premises = Premises::new();
    let (connection, before) =
        (premises.connect(OpenOptions::new().file_access(false)), premises.state());
    for sql in [
        "DESCRIBE '${d}/p=1/a.csv'",
        "COPY t FROM '${d}/p=1/a.csv'",
        "COPY t FROM '${d}/p=1/a.csv' (rejects_table 'rejects')",
        "COPY t FROM STDIN",
        "COPY t TO '${d}/out.csv'",
        "COPY t TO STDOUT",
        "COPY (SELECT 1) TO '${d}/out.parquet'",
        "EXPLAIN ANALYZE COPY t TO '${d}/out.csv'",
        "LOAD DATA INPATH '${d}/p=1/a.csv' INTO TABLE t",
        "LOAD DATA LOCAL INPATH '${d}/p=1' OVERWRITE INTO TABLE parts PARTITION (p = 1)",
        "INSERT OVERWRITE LOCAL DIRECTORY '${d}/out' SELECT 1",
        "FROM t INSERT INTO t SELECT a INSERT OVERWRITE DIRECTORY '${d}/out' SELECT a",
        "CREATE EXTERNAL TABLE f (a INT) LOCATION '${d}'",
        "CREATE EXTERNAL TABLE f LIKE t LOCATION '${d}'",
        "ALTER TABLE e SET LOCATION '${d}'",
        "ALTER TABLE e PARTITION (p = 1) SET LOCATION '${d}'",
        "ALTER TABLE e ADD PARTITION (p = 2) LOCATION '${d}'",
        "ALTER MATERIALIZED VIEW of_file REBUILD",
        "MSCK TABLE e",
        "MSCK REPAIR TABLE e",
        "EXPORT TABLE t TO '${d}/out'",
        "EXPORT DATABASE '${d}/out'",
        "IMPORT DATABASE '${d}/../exported'",
        "VACUUM INTO '${d}/copy.skep'",
        "SELECT TRANSFORM (a) USING '${d}/p=1/a.csv' FROM t",
        "dfs -ls ${d}",
    ] {
        assert_eq!(failure(&connection, sql).kind(), ErrorKind::Forbidden, "{sql}");
    }
    // These only note a path, so they cannot tell whether a file is there.
    for file in ["${d}/p=1/a.csv", "${d}/absent"] {
        run(&connection, &format!("ADD FILE {file}; ADD JAR {file}"));
        run(&connection, &format!("CREATE TEMPORARY FUNCTION f AS 'F' USING JAR '{file}'"));
        run(&connection, "DROP TEMPORARY FUNCTION f");
    }
    // The library has neither of these at all.
    for sql in ["SOURCE ${d}/p=1/a.csv", "SELECT in_file('1', '${d}/p=1/a.csv')"] {
        assert!(
            matches!(failure(&connection, sql).kind(), ErrorKind::Unsupported | ErrorKind::Syntax),
            "{sql}"
        );
    }
    assert_eq!(failure(&connection, "SELECT '${env:PATH}'").kind(), ErrorKind::NotFound);
    assert_eq!(rows(&connection, "SET env:PATH"), ["env:PATH is undefined"]);
    assert!(premises.state() == before);
}

#[test]
fn without_file_access_the_catalog_tells_nothing_of_the_files_that_it_names() {
    let premises = Premises::new();
    let connection = premises.connect(OpenOptions::new().file_access(false));
    let mut questions = [
        "DESCRIBE FORMATTED e",
        "DESCRIBE v",
        "SHOW PARTITIONS e",
        "SHOW MATERIALIZED VIEWS",
        "FROM of_file",
    ]
    .map(String::from)
    .to_vec();
    for database in ["sys", "information_schema"] {
        let tables = rows(&connection, &format!("SHOW TABLES IN {database}"));
        questions.extend(tables.iter().map(|table| format!("SELECT * FROM {database}.`{table}`")));
    }
    let answers = || questions.iter().map(|sql| rows(&connection, sql)).collect::<Vec<_>>();
    let before = answers();
    std::fs::remove_dir_all(premises.0.path().join("data")).unwrap();
    assert_eq!(answers(), before);
}

#[test]
fn without_file_access_only_the_program_decides_what_sql_may_use() {
    let folder = TempDir::new().unwrap();
    let connection = OpenOptions::new()
        .file_access(false)
        .memory_limit(64 << 20)
        .open_in_memory()
        .unwrap()
        .connect();
    let chosen = [
        ("threads", "7"),
        ("temp_directory", folder.path().to_str().unwrap()),
        ("memory_limit", "32MB"),
    ];
    for (name, value) in chosen {
        connection.set(name, value).unwrap();
        let shouted = name.to_uppercase();
        for sql in [
            format!("SET {name}={value}"),
            format!("SET hiveconf:{shouted}={value}"),
            format!("RESET {shouted}"),
        ] {
            assert_eq!(failure(&connection, &sql).kind(), ErrorKind::Forbidden, "{sql}");
        }
    }
    run(&connection, "SET join_strategy=map; RESET");
    assert_eq!(connection.setting("join_strategy").unwrap(), "auto");
    for (name, value) in chosen {
        assert_eq!(connection.setting(name).unwrap(), value);
    }
}

#[test]
fn a_read_only_database_is_never_written() {
    let premises = Premises::new();
    let before = premises.state();
    let connection = premises.connect(OpenOptions::new().read_only(true));
    for sql in [
        "INSERT INTO t VALUES (1)",
        "INSERT OVERWRITE TABLE t SELECT 1",
        "EXPLAIN ANALYZE INSERT INTO t VALUES (1)",
        "UPDATE t SET a = 0",
        "DELETE FROM t WHERE a = 1",
        "MERGE INTO t USING parts s ON t.a = s.a WHEN MATCHED THEN DELETE",
        "TRUNCATE TABLE t",
        "COPY t FROM '${d}/p=1/a.csv'",
        "LOAD DATA INPATH '${d}/p=1/a.csv' INTO TABLE t",
        "CREATE TABLE made AS SELECT 1 AS a",
        "CREATE VIEW made AS SELECT 1 AS a",
        "CREATE MATERIALIZED VIEW made AS SELECT a FROM t",
        "CREATE DATABASE made",
        "ALTER TABLE t ADD COLUMNS (b INT)",
        "ALTER TABLE t RENAME COLUMN a TO b",
        "ALTER TABLE t COMPACT 'major'",
        "ALTER TABLE parts RENAME TO made",
        "ALTER TABLE parts DROP PARTITION (p = 1)",
        "ALTER MATERIALIZED VIEW of_file REBUILD",
        "DROP TABLE parts",
        "DROP DATABASE other CASCADE",
        "IMPORT DATABASE '${d}/../exported'",
        "VACUUM",
    ] {
        assert_eq!(failure(&connection, sql).kind(), ErrorKind::ReadOnly, "{sql}");
    }
    // Nor can the file be reached as a file.
    failure(&connection, "COPY t TO '${d}/../d.skep' (format csv)");
    failure(&connection, "VACUUM INTO '${d}/../d.skep'");
    failure(&connection, "INSERT OVERWRITE DIRECTORY '${d}/..' SELECT 1");

    run(
        &connection,
        "SET force_spill=true; BEGIN; CREATE TEMPORARY TABLE mine AS SELECT * FROM t ORDER BY a; COMMIT",
    );
    run(&connection, "ANALYZE TABLE t COMPUTE STATISTICS; DELETE FROM mine WHERE a = 1");
    assert_eq!(rows(&connection, "SELECT sum(a) FROM mine JOIN t USING (a)"), ["5"]);
    drop(connection);
    assert!(premises.state() == before);
}
