//! Text as each of Hive's SerDes reads and writes it.

use super::Desk;

fn table(columns: &str, serde: &str, properties: &str) -> Desk {
    let format = format!("ROW FORMAT SERDE '{serde}' WITH SERDEPROPERTIES ({properties})");
    Desk::new(&format!("CREATE EXTERNAL TABLE t ({columns}) {format} LOCATION '@t'"))
}

fn only_file(desk: &Desk) -> Vec<u8> {
    let [name] = &desk.files("t")[..] else { panic!("{:?}", desk.files("t")) };
    desk.bytes(name)
}

const REGEX: &str = "org.apache.hadoop.hive.serde2.RegexSerDe";
const OPEN_CSV: &str = "org.apache.hadoop.hive.serde2.OpenCSVSerde";
const LAZY_SIMPLE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";

#[test]
fn regex_serde_needs_a_whole_line_to_match() {
    let properties =
        "'input.regex' = '(get|put) (?:([0-9]+)|-)', 'input.regex.case.insensitive' = 'true'";
    let desk = table("verb STRING, size INT", REGEX, properties);
    desk.write("t/log", "GET 12\r\nput -\nget 12 and more\n");
    assert_eq!(desk.rows("SELECT * FROM t"), ["GET 12", "put NULL", "NULL NULL"]);
    desk.assert_warned(&["line 3: the row does not match input.regex"]);
    desk.assert_fails("INSERT INTO t VALUES ('get', 1)", "RegexSerDe");

    let desk = table("a STRING, b STRING", REGEX, "'input.regex' = '(.*)'");
    desk.write("t/log", "x\n");
    desk.assert_fails("SELECT * FROM t", "input.regex has 1 groups, but the table has 2 columns");
}

#[test]
fn open_csv_has_hives_escapes_and_stray_quotes() {
    let desk = table("a STRING, b STRING, c STRING", OPEN_CSV, "'separatorChar' = ','");
    desk.write("t/x", "C:\\dir,\"a\\\"b\",\"x\"\"y\"\nx,a\"b\"c,z\na\"b,c\",d,e\n");
    assert_eq!(desk.rows("SELECT * FROM t"), ["C:dir a\"b x\"y", "x a\"b\"c z", "ab,c d e"]);
    desk.write("t/x", "xx,5\" disk,z\n");
    desk.assert_fails("SELECT * FROM t", "line 1: a quote is never closed");
    desk.run("SET emulate = hive2");
    assert_eq!(desk.rows("SELECT * FROM t"), ["xx NULL NULL"]);
}

#[test]
fn open_csv_quotes_every_field() {
    let desk = table("a INT, b STRING, c STRING", OPEN_CSV, "'separatorChar' = ','");
    desk.run(r#"INSERT INTO t VALUES (1, 'a,"b"', 'C:\\x')"#);
    assert_eq!(only_file(&desk), b"\"1\",\"a,\"\"b\"\"\",\"C:\\\\x\"\n");
    assert_eq!(desk.rows("SELECT * FROM t"), ["1 a,\"b\" C:\\x"]);
}

#[test]
fn a_delimiter_above_127_is_one_byte_unless_a_file_has_the_character() {
    let desk = table("a INT, b STRING", LAZY_SIMPLE, "'field.delim' = 'þ'");
    desk.run("INSERT INTO t VALUES (1, 'é')");
    assert_eq!(only_file(&desk), b"1\xfe\xc3\xa9\n");
    desk.write("t/other", "2þé\n");
    assert_eq!(desk.rows("SELECT * FROM t ORDER BY a"), ["1 é", "2 é"]);
}

#[test]
fn text_is_written_in_the_tables_encoding() {
    let desk = table("a STRING", LAZY_SIMPLE, "'serialization.encoding' = 'GBK'");
    desk.run("INSERT INTO t VALUES ('中')");
    assert_eq!(only_file(&desk), b"\xd6\xd0\n");
    assert_eq!(desk.rows("SELECT * FROM t"), ["中"]);
    desk.assert_fails("INSERT INTO t VALUES ('🐝')", "a character that the table's encoding lacks");
}

#[test]
fn timestamp_formats_are_tried_before_the_usual_one() {
    let formats = r"'timestamp.formats' = 'dd/MM/yyyy HH:mm,MMM d\\, yyyy,millis'";
    let desk = table("at TIMESTAMP", LAZY_SIMPLE, formats);
    desk.write("t/x", "05/03/2024 14:30\nMar 6, 2024\n1500\n2024-03-07 01:02:03\nsoon\n");
    let times = [
        "2024-03-05 14:30:00",
        "2024-03-06 00:00:00",
        "1970-01-01 00:00:01.5",
        "2024-03-07 01:02:03",
        "NULL",
    ];
    assert_eq!(desk.rows("SELECT * FROM t"), times);
}

#[test]
fn a_maps_value_may_hold_the_key_separator() {
    let desk = table("m MAP<STRING,STRING>", LAZY_SIMPLE, "'mapkey.delim' = ':'");
    desk.run("INSERT INTO t SELECT map('url', 'http://a:80')");
    assert_eq!(desk.rows("SELECT m['url'] FROM t"), ["http://a:80"]);
    desk.assert_fails("INSERT INTO t SELECT map('a:b', 'c')", "holds a delimiter");
}

#[test]
fn json_serde_has_mapped_keys_and_base_64() {
    let desk = table(
        "at INT, data BINARY",
        "org.openx.data.jsonserde.JsonSerDe",
        "'mapping.at' = '$when'",
    );
    desk.run("INSERT INTO t VALUES (1, CAST('hi' AS BINARY))");
    assert_eq!(only_file(&desk), b"{\"$when\":1,\"data\":\"aGk=\"}\n");
    assert_eq!(desk.rows("SELECT at, CAST(data AS STRING) FROM t"), ["1 hi"]);
}

#[test]
fn a_char_is_not_padded_in_the_name_of_a_folder() {
    let desk =
        Desk::new("COPY (SELECT 1 AS n, CAST('a' AS CHAR(3)) AS c) TO '@x' (partition_by (c))");
    assert_eq!(desk.files("x"), ["x/c=a/part-00000.csv"]);
}
