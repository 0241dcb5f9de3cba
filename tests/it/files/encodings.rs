//! Text is UTF-8 unless a byte-order mark or the user says otherwise.

use super::{Desk, lines};

/// 日本 in Shift-JIS.
const JAPAN: &[u8] = b"\x93\xfa\x96\x7b";

#[test]
fn text_that_is_not_utf8_is_an_error_until_its_encoding_is_named() {
    let desk = Desk::new("CREATE TABLE t (n INT, s STRING)");
    desk.write("x.csv", [b"n,s\n1,a\n2,", JAPAN, b"\n"].concat());
    desk.write(
        "x.json",
        [b"{\"n\": 1, \"s\": \"a\"}\n\n{\"n\": 2, \"s\": \"", JAPAN, b"\"}\n"].concat(),
    );
    for file in ["x.csv", "x.json"] {
        let expected = format!("{file}, line 3: the text is not valid UTF-8");
        desk.assert_fails(&format!("SELECT n FROM '@{file}'"), &expected);
        desk.assert_fails(
            &format!("COPY t FROM '@{file}' (ignore_errors)"),
            "encoding 'windows-1252'",
        );
        desk.run(&format!("TRUNCATE t; COPY t FROM '@{file}' (encoding 'shift_jis')"));
        assert_eq!(desk.rows("SELECT * FROM t ORDER BY n"), ["1 a", "2 日本"]);
    }
}

#[test]
fn a_late_byte_gives_the_same_error_under_any_memory_limit() {
    let desk = Desk::new("CREATE TABLE t (n INT, s STRING)");
    let early = lines(40_000, |n| format!("{n},plain"));
    desk.run("CREATE EXTERNAL TABLE e (line STRING) LOCATION '@x.csv'");
    desk.write("x.csv", [b"n,s\n", early.as_bytes(), b"0,\x81\n1,z\n"].concat());
    for limit in ["8MB", "2GB"] {
        desk.run(&format!("SET memory_limit = '{limit}'"));
        desk.assert_fails(
            "SELECT * FROM '@x.csv' LIMIT 1",
            "line 40002: the text is not valid UTF-8",
        );
        assert_eq!(desk.rows("SELECT * FROM e LIMIT 1"), ["n,s"]);
        desk.assert_fails("SELECT max(line) FROM e", "line 40002: the text is not valid UTF-8");
        desk.assert_fails("COPY t FROM '@x.csv'", "line 40002: the text is not valid UTF-8");
        desk.assert_fails(
            "COPY t FROM '@x.csv' (encoding 'gbk')",
            "line 40002: the text is not valid GBK",
        );
    }
}

#[test]
fn a_byte_order_mark_outranks_the_option_and_nothing_else_is_detected() {
    let desk = Desk::new("");
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    desk.write("x.csv", "\u{feff}n,s\n1,é\n");
    assert_eq!(desk.rows("SELECT s FROM read_csv('@x.csv', encoding = 'latin1')"), ["é"]);
    desk.write("x.csv", utf16("n,s\n1,é\n"));
    desk.assert_fails("SELECT s FROM '@x.csv'", "UTF-16 without a byte-order mark");
    assert_eq!(desk.rows("SELECT s FROM read_csv('@x.csv', encoding = 'utf-16le')"), ["é"]);
    desk.write("x.csv", [utf16("\u{feff}n,s\n1,é"), vec![b'x']].concat());
    desk.assert_fails("SELECT s FROM '@x.csv'", "line 2: the text is not valid UTF-16LE");
}

#[test]
fn a_table_names_its_encoding_in_a_property() {
    for (format, before, after) in
        [("", "1\x01", "\n"), ("ROW FORMAT SERDE 'JsonSerDe'", "{\"n\": 1, \"s\": \"", "\"}\n")]
    {
        let desk =
            Desk::new(&format!("CREATE EXTERNAL TABLE e (n INT, s STRING) {format} LOCATION '@e'"));
        desk.write("e/x", [before.as_bytes(), JAPAN, after.as_bytes()].concat());
        desk.assert_fails("SELECT * FROM e", "e/x, line 1: the text is not valid UTF-8");
        desk.assert_fails("SELECT * FROM e", "serialization.encoding");
        desk.run("SET emulate=hive4; SELECT * FROM e; SET emulate=off");
        desk.assert_warned(&["1 value had bytes that were read as U+FFFD"]);
        desk.run("ALTER TABLE e SET SERDEPROPERTIES ('serialization.encoding' = 'Shift_JIS')");
        assert_eq!(desk.rows("SELECT * FROM e"), ["1 日本"]);
    }
}

#[test]
fn raw_binary_is_kept_beside_strings_that_are_still_checked() {
    let desk = Desk::new("CREATE TABLE t (s STRING, raw BINARY)");
    desk.write("x", b"a\x01\xff\xfe!\n");
    desk.run("LOAD DATA INPATH '@x' INTO TABLE t");
    assert_eq!(desk.rows("SELECT s, hex(raw) FROM t"), ["a FFFE21"]);
    desk.write("x", b"a\xe9\x01\xff\n");
    desk.assert_fails("LOAD DATA INPATH '@x' INTO TABLE t", "serialization.encoding");
}

#[test]
fn half_a_surrogate_pair_and_a_folder_name_that_is_not_utf8_are_errors() {
    let desk = Desk::new("");
    desk.write("x.json", r#"{"s": "a\ud83d"}"#);
    desk.assert_fails("SELECT s FROM '@x.json'", "has half of a surrogate pair");
    desk.write("w/city=K%F6ln/x.csv", "n\n1\n");
    desk.assert_fails("SELECT * FROM '@w'", "is not valid UTF-8");
}

#[cfg(feature = "shell")]
#[test]
fn a_script_stops_at_a_line_that_is_not_utf8() {
    let desk = Desk::new("");
    desk.write("job.hql", b"SELECT 1;\nSELECT 'K\xf6ln';\nSELECT 3;\n");
    let run = crate::common::shell(desk.folder.path(), &["--continue", "-f", "job.hql"], "");
    assert_eq!((run.status, run.stdout.as_str()), (Some(1), "1\n"));
    assert!(run.stderr.starts_with("Error: job.hql: line 2 is not valid UTF-8"), "{}", run.stderr);
}

#[cfg(target_os = "linux")]
#[test]
fn a_glob_does_not_pass_over_a_name_that_is_not_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let desk = Desk::new("");
    desk.write("in/a.csv", "n\n1\n");
    std::fs::write(desk.path("in").join(std::ffi::OsStr::from_bytes(b"K\xf6ln.csv")), "n\n2\n")
        .unwrap();
    for glob in ["in/*.csv", "*/*.csv", "in/**/*.csv"] {
        desk.assert_fails(&format!("SELECT * FROM '@{glob}'"), "a glob cannot match it");
    }
    assert_eq!(desk.rows("SELECT sum(n) FROM '@in/a*.csv'"), ["1"]);
    assert_eq!(desk.rows("SELECT sum(n) FROM '@in'"), ["3"]);
}

#[test]
fn a_csv_value_that_begins_like_a_byte_order_mark_reads_back() {
    let desk = Desk::new("COPY (SELECT '\u{feff}a') TO '@x.csv' (header false)");
    assert_eq!(desk.rows("SELECT * FROM read_csv('@x.csv', header = false)"), ["\u{feff}a"]);
}
