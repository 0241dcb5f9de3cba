//! Hive's text format, LOAD DATA, external tables and warehouse folders.

use super::{Desk, gzip};

#[test]
fn load_data_as_hive_counts_the_values_that_it_loses() {
    let desk =
        Desk::new("CREATE TABLE t (n INT, s VARCHAR(3), d DECIMAL(3,1), b BOOLEAN, raw BINARY)");
    desk.write("x", "1.9\x01abcdef\x011.25\x01TRUE\x01aGk=\nx\x01\\N\x01999\x01\x01\\N\n 3\x01\n4\x01a\x011\x01false\x01\x01spare\n");
    desk.run("SET emulate=hive4; LOAD DATA LOCAL INPATH '@x' INTO TABLE t");
    desk.assert_warned(&[
        "3 bad fields were read as NULL; the first: x, line 2, column n: \"x\" is not an INT",
        "2 values did not fit, and were cut or read as NULL; the first: x, line 1, column n: \"1.9\"",
        "1 short row was filled with NULLs; the first: x, line 3",
        "1 row had spare fields",
    ]);
    assert_eq!(
        desk.rows("SELECT * FROM t"),
        ["1 abc 1.3 true hi", "NULL NULL NULL NULL NULL", "NULL  NULL NULL NULL", "4 a 1.0 false "]
    );
    assert!(desk.path("x").exists());
}

#[test]
fn nested_values_have_a_separator_for_each_level() {
    let desk = Desk::new(
        "CREATE TABLE t (a ARRAY<INT>, m MAP<STRING, ARRAY<INT>>, s STRUCT<x: INT, y: MAP<INT, STRING>>)",
    );
    desk.write(
        "x",
        "1\x02\\N\x01k\x031\x042\x02l\x02k\x039\x015\x021\x04one\x032\x04two\n\x01\x017\n\\N\x01\\N\x01\\N\n",
    );
    desk.assert_fails("LOAD DATA INPATH '@x' INTO TABLE t", "has a key that is repeated");
    desk.run("SET emulate=hive4; LOAD DATA INPATH '@x' INTO TABLE t; SET emulate=off");
    let rows = [
        r#"[1,null] {"k":[1,2],"l":null} {"x":5,"y":{1:"one",2:"two"}}"#,
        r#"[] {} {"x":7,"y":null}"#,
        "NULL NULL NULL",
    ];
    assert_eq!(desk.rows("SELECT * FROM t"), rows);
    desk.run("INSERT OVERWRITE DIRECTORY '@out' SELECT * FROM t; LOAD DATA INPATH '@out' OVERWRITE INTO TABLE t");
    assert_eq!(desk.files("out"), ["out/000000_0"]);
    assert_eq!(desk.rows("SELECT * FROM t"), rows);
}

#[test]
fn a_table_declares_its_delimiters_escapes_and_lines_to_skip() {
    let desk = Desk::new(
        r"CREATE TABLE t (s STRING, m MAP<STRING, INT>)
          ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\' COLLECTION ITEMS TERMINATED BY ';'
            MAP KEYS TERMINATED BY '=' NULL DEFINED AS '-'
          TBLPROPERTIES ('skip.header.line.count' = '1', 'skip.footer.line.count' = '1')",
    );
    desk.write("in/a.gz", gzip("s,m\r\na\\,b\\\\,x\\;y=1;z=-\r\n-,-\r\ntotal\r\n"));
    desk.write("in/b", "s,m\n\"q\",k=2,\ntotal");
    desk.run("LOAD DATA INPATH '@in' INTO TABLE t");
    desk.assert_warned(&[]);
    assert_eq!(
        desk.rows("SELECT * FROM t ORDER BY s"),
        [r#""q" {"k":2}"#, r#"a,b\ {"x;y":1,"z":null}"#, "NULL NULL"]
    );
}

#[test]
fn serdes_are_read_by_their_own_rules() {
    let desk = Desk::new(
        r"CREATE EXTERNAL TABLE c (a STRING, n INT) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'
            WITH SERDEPROPERTIES ('separatorChar' = ';', 'quoteChar' = '\'') LOCATION '@c';
          CREATE EXTERNAL TABLE j (a STRING, n INT) ROW FORMAT SERDE 'org.apache.hive.hcatalog.data.JsonSerDe' LOCATION '@j'",
    );
    desk.write("c/x", "'a;\\'b';'1'\n;2\n");
    desk.write("j/x", "{\"N\": 1, \"a\": \"x\"}\n{\"n\": \"bad\"}\n");
    assert_eq!(desk.rows("SELECT * FROM c"), ["a;'b 1", " 2"]);
    assert_eq!(desk.rows("SELECT * FROM j"), ["x 1", "NULL NULL"]);
}

fn warehouse() -> Desk {
    let desk = Desk::new("");
    desk.write("w/ds=2025-03-01/c=a%2Fb/000000_0", "1\x01x\n");
    desk.write("w/ds=2025-03-01/c=a%2Fb/000000_0_copy_1", "2\x01\\N\n");
    desk.write("w/ds=2025-03-02/c=__HIVE_DEFAULT_PARTITION__/000000_0", "3\x01z\n");
    desk.write("w/ds=2025-03-02/c=__HIVE_DEFAULT_PARTITION__/.000000_0.crc", "junk");
    desk.write("w/_temporary/0/000000_0", "junk");
    desk.write("w/_SUCCESS", "");
    desk
}

const WAREHOUSE_ROWS: [&str; 3] =
    ["1 x 2025-03-01 a/b", "2 NULL 2025-03-01 a/b", "3 z 2025-03-02 NULL"];

#[test]
fn a_warehouse_folder_reads_as_a_partitioned_table() {
    let desk = warehouse();
    assert_eq!(
        desk.columns("SELECT * FROM '@w'"),
        ["_c0 bigint", "_c1 string", "ds date", "c string"]
    );
    for path in ["w", "w/*", "w/**/*", "w/ds=*/*/*"] {
        assert_eq!(desk.rows(&format!("SELECT * FROM '@{path}'")), WAREHOUSE_ROWS);
    }
    desk.run("CREATE TABLE t (n INT, s STRING) PARTITIONED BY (ds STRING, c STRING) CLUSTERED BY (n) INTO 2 BUCKETS");
    for load in ["COPY t FROM '@w'", "LOAD DATA INPATH '@w' INTO TABLE t"] {
        desk.run(&format!("TRUNCATE TABLE t; {load}"));
        assert_eq!(desk.rows("SELECT * FROM t ORDER BY n"), WAREHOUSE_ROWS);
    }
    // A partition that is filtered out is not read.
    desk.write("w/ds=2025-03-03/c=x/000000_0", "4\x01a\n5\n");
    assert_eq!(desk.rows("SELECT count(*) FROM '@w' WHERE day(ds) < 3"), ["3"]);
    desk.assert_fails("SELECT count(*) FROM '@w'", "line 2");
}

#[test]
fn an_external_table_finds_its_partitions_and_never_loses_its_files() {
    let desk = warehouse();
    desk.write("w/ds=never/c=x/000000_0", "9\x01y\n");
    desk.run("CREATE EXTERNAL TABLE e (n INT, s STRING) PARTITIONED BY (ds DATE, c STRING) LOCATION '@w'");
    assert_eq!(desk.rows("SELECT count(*) FROM e"), ["0"]);
    desk.assert_fails(
        "MSCK REPAIR TABLE e",
        "w/ds=never cannot be a partition: its value is not a DATE",
    );
    desk.run("SET emulate=hive4; MSCK REPAIR TABLE e");
    desk.assert_warned(&["w/ds=never was left out"]);
    desk.run("SET emulate=off");
    assert_eq!(desk.rows("SELECT * FROM e ORDER BY n"), WAREHOUSE_ROWS);
    let files = desk.files("w");
    desk.run("ALTER TABLE e DROP PARTITION (ds = '2025-03-01'); DROP TABLE e");
    assert_eq!(desk.files("w"), files);
}

#[test]
fn transactional_folders_are_refused_by_name() {
    for folder in ["delta_0000001_0000001_0000", "base_0000002_v0000009", "_delta_log"] {
        let desk = Desk::new("CREATE EXTERNAL TABLE e (n INT) LOCATION '@w'");
        desk.write(&format!("w/{folder}/bucket_00000"), "1\n");
        for sql in ["SELECT * FROM e", "SELECT * FROM '@w'", "SELECT * FROM '@w/*/*'"] {
            desk.assert_fails(sql, &format!("w/{folder} is part of a"));
        }
    }
}

const NARROW: &str = "(n TINYINT, s VARCHAR(3), d DECIMAL(3,1), f FLOAT, p STRUCT<x: INT>) \
    ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' COLLECTION ITEMS TERMINATED BY '|'";

/// Rows with a value that its column would change.
const MISFITS: [(&str, &str); 3] = [
    ("1.5,a,1,1,1", "column n: \"1.5\" does not fit TINYINT"),
    ("1,abcd,1,1,1", "column s: \"abcd\" does not fit VARCHAR(3)"),
    ("1,a,1,1e39,1", "column f: \"1e39\" does not fit FLOAT"),
];

/// Rows that HiveQL gives a meaning in an external table.
const MALFORMED: [(&str, &str); 8] = [
    ("300,a,1,1,1", "column n: \"300\" does not fit TINYINT"),
    ("99999999999999999999,a,1,1,1", "does not fit TINYINT"),
    ("1,a,100,1,1", "column d: \"100\" does not fit DECIMAL(3,1)"),
    ("1,a,1,1,3000000000", "column p: \"3000000000\" does not fit INT"),
    ("n/a,a,1,1,1", "column n: \"n/a\" is not a TINYINT"),
    ("1,a", "the row has 2 fields, not 5"),
    ("1,a,1,1,1,spare", "one too many is \"spare\""),
    ("1,a,1,1,1|2", "column p: \"1|2\" has a part for which"),
];

#[test]
fn load_data_loads_every_value_or_nothing() {
    let desk = Desk::new(&format!("CREATE TABLE t {NARROW}"));
    desk.write("x", "2.0,abc,1.25,,\\N\n");
    desk.run("LOAD DATA INPATH '@x' INTO TABLE t");
    for (row, expected) in MISFITS.into_iter().chain(MALFORMED) {
        desk.write("x", format!("1,a,1,1,1\n{row}\n"));
        desk.assert_fails("LOAD DATA INPATH '@x' OVERWRITE INTO TABLE t", expected);
        desk.assert_fails("LOAD DATA INPATH '@x' INTO TABLE t", "SET emulate=hive4");
    }
    assert_eq!(desk.rows("SELECT * FROM t"), ["2 abc 1.3 NULL NULL"]);
    desk.assert_warned(&[]);
}

#[test]
fn an_external_table_reads_a_bad_field_as_null_but_refuses_to_change_a_value() {
    let desk = Desk::new(&format!("CREATE EXTERNAL TABLE e {NARROW} LOCATION '@e'"));
    for (row, expected) in MALFORMED {
        desk.write("e/x", row);
        assert_eq!(desk.rows("SELECT * FROM e").len(), 1);
        desk.assert_warned(&[expected]);
    }
    for (row, expected) in MISFITS {
        desk.write("e/x", row);
        desk.assert_fails("SET emulate=off; SELECT * FROM e", expected);
        desk.run("SET emulate=hive4; SELECT * FROM e");
        desk.assert_warned(&["1 value did not fit"]);
    }
}

#[cfg(feature = "parquet")]
#[test]
fn a_parquet_table_may_leave_out_fields_but_not_cut_or_misplace_a_value() {
    let desk = Desk::new(
        "COPY (SELECT 300 AS n, 'abcd' AS s, named_struct('a', 1, 'b', 2) AS p) TO '@e/x.parquet';
         CREATE EXTERNAL TABLE e (n TINYINT, s VARCHAR(3), p STRUCT<b: INT>) STORED AS PARQUET LOCATION '@e';
         CREATE EXTERNAL TABLE renamed (m INT, s STRING, p STRUCT<b: INT>) STORED AS PARQUET LOCATION '@e';
         CREATE TABLE t (n INT, s STRING) STORED AS PARQUET",
    );
    assert_eq!(desk.rows("SELECT n FROM e"), ["NULL"]);
    desk.assert_warned(&["row 1, column n: \"300\" does not fit TINYINT"]);
    desk.assert_fails("SELECT s FROM e", "\"abcd\" does not fit VARCHAR(3)");
    assert_eq!(desk.rows("SELECT p.b FROM e"), ["2"]);
    desk.assert_fails("LOAD DATA INPATH '@e' INTO TABLE t", "no column for \"p\"");
    desk.assert_fails("SELECT m FROM renamed", "parquet.column.index.access");
    desk.run("ALTER TABLE renamed SET TBLPROPERTIES ('parquet.column.index.access' = 'true')");
    assert_eq!(desk.rows("SELECT m FROM renamed"), ["300"]);
}

#[test]
fn a_map_value_may_hold_the_key_separator() {
    let desk = Desk::new(
        "CREATE TABLE t (m MAP<STRING, STRING>) ROW FORMAT DELIMITED MAP KEYS TERMINATED BY ':'",
    );
    desk.write("x", "at:12:30\x02none\x02empty:\n");
    desk.run("LOAD DATA INPATH '@x' INTO TABLE t");
    assert_eq!(desk.rows("SELECT * FROM t"), [r#"{"at":"12:30","none":null,"empty":""}"#]);
}

#[test]
fn a_missing_folder_fails_the_queries_that_need_it() {
    let desk = Desk::new(
        "CREATE EXTERNAL TABLE gone (n INT) LOCATION '@gone';
         CREATE EXTERNAL TABLE e (n INT) PARTITIONED BY (p INT) LOCATION '@e'",
    );
    desk.assert_fails(
        "SELECT count(*) FROM gone",
        "the folder gone of the external table gone does not exist",
    );
    desk.assert_fails("SELECT * FROM e", "the folder e of the external table e does not exist");
    desk.write("e/p=1/x", "10\n");
    desk.run("ALTER TABLE e ADD PARTITION (p = 1) PARTITION (p = 2)");
    for sql in
        ["SELECT sum(n) FROM e", "SELECT max(p) FROM e", "SELECT count(*) FROM e WHERE p = 2"]
    {
        desk.assert_fails(sql, "the folder e/p=2 of");
    }
    assert_eq!(desk.rows("SELECT n FROM e WHERE p < 2"), ["10"]);
    std::fs::create_dir(desk.path("gone")).unwrap();
    assert_eq!(desk.rows("SELECT count(*) FROM gone"), ["0"]);
    desk.run("SET emulate=hive4");
    assert_eq!(desk.rows("SELECT sum(n) FROM e"), ["10"]);
    desk.assert_warned(&["e/p=2 of the external table e does not exist, and was read as empty"]);
}

#[test]
fn syncing_partitions_keeps_one_whose_folder_is_spelt_unusually() {
    let desk =
        Desk::new("CREATE EXTERNAL TABLE e (n INT) PARTITIONED BY (month INT) LOCATION '@e'");
    desk.write("e/month=03/x", "10\n");
    desk.run("MSCK REPAIR TABLE e; MSCK REPAIR TABLE e SYNC PARTITIONS");
    assert_eq!(desk.rows("SELECT * FROM e"), ["10 3"]);
}
