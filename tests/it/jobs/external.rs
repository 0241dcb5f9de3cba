//! The files that writing to an external table leaves.

use skep::{ErrorKind, OpenOptions};

use super::Cluster;
use crate::common::{failure, memory, rows, run};

const EVENTS: &str =
    "CREATE EXTERNAL TABLE events (id INT, note STRING) PARTITIONED BY (day STRING)
    ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION 'hdfs://namenode:8020/events';";

#[test]
fn files_have_hives_names_and_places() {
    let cluster = Cluster::new(EVENTS);
    run(
        &cluster.connection,
        "INSERT INTO events PARTITION (day = 'a/b') VALUES (1, 'x');
         INSERT INTO events PARTITION (day = 'a/b') VALUES (2, NULL);
         INSERT INTO events VALUES (3, 'y', 'a/b'), (4, 'z', NULL);
         ALTER TABLE events ADD PARTITION (day = 'far') LOCATION 's3a://bucket/far'
                                PARTITION (day = 'near') LOCATION '2025/03';
         INSERT OVERWRITE TABLE events VALUES (5, '', 'far'), (6, '', 'near');
         INSERT OVERWRITE TABLE events PARTITION (day = 'empty') SELECT 7, '' WHERE false",
    );
    assert_eq!(
        cluster.files(),
        [
            "bucket/far/000000_0",
            "events/2025/03/000000_0",
            "events/day=__HIVE_DEFAULT_PARTITION__/000000_0",
            "events/day=a%2Fb/000000_0",
            "events/day=a%2Fb/000000_0_copy_1",
            "events/day=a%2Fb/000000_0_copy_2",
            "events/day=empty",
        ]
    );
    assert_eq!(cluster.read("events/day=a%2Fb/000000_0_copy_1"), "2,\\N\n");
    assert_eq!(rows(&cluster.connection, "SELECT sum(id) FROM events"), ["21"]);
    assert_eq!(
        rows(&cluster.connection, "SELECT INPUT__FILE__NAME FROM events WHERE id = 6"),
        ["hdfs://namenode:8020/events/2025/03/000000_0"]
    );

    let before = cluster.files();
    run(&cluster.connection, "ALTER TABLE events DROP PARTITION (day = 'far'); DROP TABLE events");
    assert_eq!(cluster.files(), before);
}

#[test]
fn a_failure_leaves_the_old_files_and_no_new_partition() {
    let cluster = Cluster::new(&format!("{EVENTS} INSERT INTO events VALUES (1, 'old', 'a')"));
    cluster.write("events/day=b/notes.txt", "mine");
    let before = cluster.files();
    let failures = [
        // The last row fails, long after the first have been written.
        "INSERT OVERWRITE TABLE events SELECT assert_true(range < 99999), '', if(range < 9, 'a', 'c')
         FROM range(100000)",
        "INSERT INTO events VALUES (2, 'fine', 'a'), (3, 'a,b', 'c')",
        "INSERT OVERWRITE TABLE events VALUES (2, 'new', 'a'), (3, 'new', 'b')",
        "FROM (SELECT 1 AS n) one
         INSERT INTO events PARTITION (day = 'a') SELECT n, 'new'
         INSERT OVERWRITE TABLE events PARTITION (day = 'b') SELECT n, 'new'",
        "UPDATE events SET id = 2",
        "TRUNCATE TABLE events",
    ];
    for sql in failures {
        failure(&cluster.connection, sql);
        assert_eq!(cluster.files(), before, "{sql}");
        assert_eq!(rows(&cluster.connection, "SELECT note FROM events"), ["old"], "{sql}");
        assert_eq!(rows(&cluster.connection, "SHOW PARTITIONS events"), ["day=a"], "{sql}");
    }
}

#[test]
fn files_are_not_changed_where_a_rollback_or_the_open_mode_says_they_cannot_be() {
    let cluster = Cluster::new(&format!("{EVENTS} BEGIN"));
    cluster.write("new.csv", "1,x\n");
    let writes = [
        "INSERT INTO events VALUES (1, 'x', 'a')",
        "LOAD DATA INPATH '/new.csv' INTO TABLE events PARTITION (day = 'a')",
    ];
    for sql in writes {
        assert!(failure(&cluster.connection, sql).message().contains("in a transaction"), "{sql}");
    }

    let database = cluster.outside.path().join("warehouse.skep");
    run(&OpenOptions::new().open(&database).unwrap().connect(), EVENTS);
    let reader = OpenOptions::new().read_only(true).open(&database).unwrap().connect();
    reader.set("fs_root", cluster.path("").to_str().unwrap()).unwrap();
    for sql in writes {
        assert_eq!(failure(&reader, sql).kind(), ErrorKind::ReadOnly, "{sql}");
    }
    assert_eq!(cluster.files(), ["new.csv"]);
}

#[test]
fn load_data_copies_files_that_have_the_tables_format_and_rewrites_others() {
    let cluster = Cluster::new(
        "CREATE EXTERNAL TABLE lines (n INT) LOCATION '/lines' TBLPROPERTIES ('skip.header.line.count' = '1');
         CREATE EXTERNAL TABLE columns (n INT) STORED AS PARQUET LOCATION '/columns'",
    );
    cluster.write("in/day.csv", "n\n1\n");
    cluster.write("in/plain", "5\n");
    run(
        &cluster.connection,
        "LOAD DATA INPATH '/in/day.csv' OVERWRITE INTO TABLE lines;
         LOAD DATA INPATH '/in/day.csv' OVERWRITE INTO TABLE lines;
         LOAD DATA LOCAL INPATH '${outside}/root/in/day.csv' INTO TABLE lines;
         INSERT INTO lines VALUES (2);
         LOAD DATA INPATH '/in/plain' INTO TABLE columns",
    );
    assert_eq!(cluster.read("lines/000000_0_copy_1.loaded.day.csv"), "n\n1\n");
    assert_eq!(cluster.read("lines/000000_0"), "n\n2\n");
    assert_eq!(
        rows(&cluster.connection, "SELECT DISTINCT input__file__name FROM lines WHERE n = 1"),
        ["hdfs:///lines/day.csv"]
    );
    assert_eq!(cluster.read("in/day.csv"), "n\n1\n");
    assert_eq!(rows(&cluster.connection, "SELECT sum(n) FROM lines"), ["4"]);
    assert_eq!(rows(&cluster.connection, "SELECT n FROM read_parquet('hdfs:///columns')"), ["5"]);
}

#[test]
fn load_data_is_refused_where_hive_refuses_it() {
    let cluster = Cluster::new(
        "SET emulate=hive2;
         CREATE TABLE columns (n INT) STORED AS PARQUET;
         CREATE TABLE days (n INT) PARTITIONED BY (day STRING);
         CREATE TABLE buckets (n INT) CLUSTERED BY (n) INTO 2 BUCKETS",
    );
    cluster.write("in/plain", "5\n");
    for (table, reason) in [
        ("columns", "in another format"),
        ("days", "without a value for each partition column"),
        ("buckets", "into a bucketed table"),
    ] {
        let load = format!("LOAD DATA INPATH '/in/plain' INTO TABLE {table}");
        let message = failure(&cluster.connection, &load).to_string();
        assert!(message.contains(reason), "{message}");
    }
    run(
        &cluster.connection,
        "SET hive.strict.checks.bucketing=false; LOAD DATA INPATH '/in/plain' INTO TABLE buckets",
    );
    assert_eq!(rows(&cluster.connection, "SELECT n FROM buckets"), ["5"]);
}

#[test]
fn hive_reads_null_for_a_column_that_a_parquet_file_does_not_name() {
    let cluster = Cluster::new(
        "SET emulate=hive4;
         CREATE EXTERNAL TABLE written (a INT) STORED AS PARQUET LOCATION '/t';
         CREATE EXTERNAL TABLE renamed (b INT) STORED AS PARQUET LOCATION '/t';
         INSERT INTO written VALUES (1)",
    );
    assert_eq!(rows(&cluster.connection, "SELECT b FROM renamed"), ["NULL"]);
}

#[test]
fn without_a_root_drop_deletes_files_only_from_a_folder_that_had_none() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("t/000000_0");
    let location = format!("LOCATION '{}/t'", folder.path().display());
    let connection = memory(&format!(
        "SET emulate=hive2;
         CREATE TABLE first (n INT) {location};
         INSERT INTO first VALUES (1);
         CREATE TABLE second (n INT) {location}"
    ));
    assert_eq!(rows(&connection, "SELECT n FROM second"), ["1"]);
    run(&connection, "DROP TABLE second");
    assert!(file.exists());
    run(&connection, "DROP TABLE first");
    assert!(!file.exists());
}

#[test]
fn buckets_are_hives_and_each_has_a_sorted_file() {
    let cluster = Cluster::new(
        "SET emulate=hive2;
         CREATE EXTERNAL TABLE t (n INT) CLUSTERED BY (n) SORTED BY (n DESC) INTO 3 BUCKETS LOCATION '/t';
         INSERT INTO t VALUES (1), (3), (7), (4)",
    );
    let files = ["t/000000_0", "t/000001_0", "t/000002_0"];
    assert_eq!(cluster.files(), files);
    assert_eq!(files.map(|file| cluster.read(file)), ["3\n", "7\n4\n1\n", ""]);
}

#[test]
fn a_path_cannot_leave_the_root() {
    let cluster = Cluster::new(EVENTS);
    std::fs::create_dir(cluster.path("events")).unwrap();
    std::os::unix::fs::symlink(cluster.outside.path(), cluster.path("link")).unwrap();
    std::os::unix::fs::symlink(cluster.outside.path(), cluster.path("events/day=out")).unwrap();
    let statements = [
        "INSERT OVERWRITE DIRECTORY '/a/../../out' SELECT 1",
        "INSERT OVERWRITE DIRECTORY 's3://../out' SELECT 1",
        "INSERT OVERWRITE DIRECTORY 'hdfs://host/link/out' SELECT 1",
        "INSERT INTO events VALUES (1, 'x', 'out')",
        "SELECT * FROM 'hdfs:///.*/*'",
        "COPY (SELECT 1) TO 'hdfs:///../out.csv'",
        "CREATE EXTERNAL TABLE t (n INT) LOCATION '/..'",
        "LOAD DATA INPATH '../../../x' INTO TABLE events PARTITION (day = 'a')",
    ];
    for sql in statements {
        let error = failure(&cluster.connection, sql);
        assert!(error.message().contains("leads out of fs_root"), "{sql}: {error}");
    }
    assert_eq!(cluster.outside.path().read_dir().unwrap().count(), 1);
}

#[test]
fn without_a_root_the_table_is_made_and_its_use_names_the_setting() {
    let connection = memory(EVENTS);
    for sql in ["SELECT * FROM events", "INSERT INTO events VALUES (1, 'x', 'a')", "dfs -ls /"] {
        assert!(failure(&connection, sql).message().contains("fs_root"), "{sql}");
    }
}

#[test]
fn under_emulate_any_table_with_a_location_is_a_folder_that_drop_empties_of_data_files() {
    let cluster = Cluster::new(
        "SET emulate=hive4;
         CREATE DATABASE raw;
         CREATE EXTERNAL TABLE raw.unplaced (n INT);
         CREATE TABLE written (n INT) LOCATION '/written';
         CREATE TABLE given (n INT) LOCATION '/given';
         INSERT INTO written VALUES (1)",
    );
    cluster.write("given/mine.txt", "2\n");
    assert_eq!(rows(&cluster.connection, "SELECT n FROM given"), ["2"]);
    assert_eq!(cluster.read("written/000000_0"), "1\n");
    run(&cluster.connection, "DROP TABLE written; DROP TABLE given");
    assert_eq!(
        cluster.files(),
        ["given/mine.txt", "user/hive/warehouse/raw.db/unplaced", "written"]
    );
}
