//! Hive's text format, LOAD DATA, external tables and warehouse folders.

use super::{Desk, gzip};

#[test]
fn load_data_makes_a_bad_field_null_and_counts_it() {
    let desk = Desk::new("CREATE TABLE t (n INT, s VARCHAR(3), d DECIMAL(3,1), b BOOLEAN, raw BINARY)");
    desk.write("x", "1.9\x01abcdef\x011.25\x01TRUE\x01aGk=\nx\x01\\N\x01999\x01\x01\\N\n 3\x01\n4\x01a\x011\x01false\x01\x01spare\n");
    desk.run("LOAD DATA LOCAL INPATH '@x' INTO TABLE t");
    desk.assert_warned(&[
        "3 bad fields were read as NULL; the first: x, line 2, column n: \"x\" is not an INT",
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
    let desk =
        Desk::new("CREATE TABLE t (a ARRAY<INT>, m MAP<STRING, ARRAY<INT>>, s STRUCT<x: INT, y: MAP<INT, STRING>>)");
    desk.write(
        "x",
        "1\x02\\N\x01k\x031\x042\x02l\x02k\x039\x015\x021\x04one\x032\x04two\n\x01\x017\n\\N\x01\\N\x01\\N\n",
    );
    desk.run("LOAD DATA INPATH '@x' INTO TABLE t");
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
    assert_eq!(desk.rows("SELECT * FROM t ORDER BY s"), [r#""q" {"k":2}"#, r#"a,b\ {"x;y":1,"z":null}"#, "NULL NULL"]);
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

const WAREHOUSE_ROWS: [&str; 3] = ["1 x 2025-03-01 a/b", "2 NULL 2025-03-01 a/b", "3 z 2025-03-02 NULL"];

#[test]
fn a_warehouse_folder_reads_as_a_partitioned_table() {
    let desk = warehouse();
    assert_eq!(desk.columns("SELECT * FROM '@w'"), ["_c0 bigint", "_c1 string", "ds date", "c string"]);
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
    desk.run("MSCK REPAIR TABLE e");
    desk.assert_warned(&["w/ds=never was left out"]);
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
