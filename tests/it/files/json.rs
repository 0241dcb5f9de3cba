//! JSON Lines, and the other ways that objects are kept in a file.

use super::{Desk, lines};

#[test]
fn every_arrangement_of_objects_gives_the_same_rows() {
    let desk = Desk::new("");
    let (first, second) = (
        r#"{"id": 1, "tags": ["a", "}"], "at": {"day": "2025-03-04"}}"#,
        r#"{"at": null, "ID": 2.5, "zip": "007"}"#,
    );
    for text in [
        format!("{first}\n{second}\n"),
        format!("\u{feff}{first}\r\n\r\n{second}"),
        format!("[{first},\n {second}]"),
        format!("{first}{second}").replace(", ", ",\n  "),
    ] {
        desk.write("x", &text);
        assert_eq!(
            desk.columns("SELECT * FROM '@x'"),
            ["id double", "tags array<string>", "at struct<day:date>", "zip string"]
        );
        assert_eq!(
            desk.rows("SELECT * FROM '@x'"),
            [r#"1.0 ["a","}"] {"day":"2025-03-04"} NULL"#, "2.5 NULL NULL 007"],
            "{text}"
        );
    }
}

#[test]
fn values_lose_nothing() {
    let desk = Desk::new("");
    desk.write(
        "x.jsonl",
        r#"{"big": 123456789012345678901, "s": "\ud83d\udc1d\t\u00e9\"", "mixed": [1], "n": "5"}
{"big": 1, "s": "", "mixed": "x", "n": 6}"#,
    );
    assert_eq!(
        desk.rows("SELECT big, s, mixed, n + 1 FROM '@x.jsonl'"),
        ["123456789012345678901 🐝\té\" [1] 6", "1  x 7"]
    );
}

#[test]
fn late_keys_are_columns_and_keys_that_are_data_make_a_map() {
    let desk = Desk::new("SET memory_limit = '16MB'");
    let objects = lines(12_000, |n| format!(r#"{{"n": {n}, "by_user": {{"u{n}": {n}}}}}"#))
        + r#"{"n": 0.5, "late": true}"#;
    for text in [objects.clone(), format!("[{}]", objects.replace('\n', ","))] {
        desk.write("x.json", text);
        assert_eq!(
            desk.columns("SELECT * FROM '@x.json'"),
            ["n double", "by_user map<string,bigint>", "late boolean"]
        );
        assert_eq!(
            desk.rows("SELECT count(*), count(late), sum(by_user['u77']) FROM '@x.json'"),
            ["12001 1 77"]
        );
    }
}

#[test]
fn copy_matches_keys_to_columns_and_names_what_is_wrong() {
    let desk = Desk::new("CREATE TABLE t (user_id INT, scores MAP<INT, ARRAY<DOUBLE>>)");
    desk.write("x.jsonl", r#"{"userId": "1", "scores": {"7": [1, null]}, "spare": 0}"#);
    desk.assert_fails("COPY t FROM '@x.jsonl'", "x.jsonl, line 1: the key \"spare\" has no column");
    desk.run("COPY t FROM '@x.jsonl' (ignore_extra_columns)");
    desk.assert_warned(&[]);
    assert_eq!(desk.rows("SELECT * FROM t"), ["1 {7:[1.0,null]}"]);
    for (line, expected) in [
        (r#"{"user_id": 1.5}"#, "line 2, column user_id: \"1.5\" does not fit INT"),
        (r#"{"scores": {"7": 1}}"#, "line 2, column scores: \"1\" is not an array<double>"),
        (r#"{"user_id": 1, "user_id": 5}"#, "line 2: the key \"user_id\" is repeated"),
        (r#"{"scores": {"7": [1], "7": [2]}}"#, "has a key that is repeated"),
        (r#"{"user_id": 1"#, "line 2: the JSON is not valid: it ends too soon"),
        (r#"{"user_id": 1,}"#, "line 2: the JSON is not valid"),
        ("[1]", "line 2: the JSON is not valid: a row must be an object"),
        (&"{\"a\":".repeat(100_000), "nested too deeply"),
    ] {
        desk.write("x.jsonl", format!("{{\"user_id\": 2}}\n{line}\n{{\"user_id\": 3}}\n"));
        desk.assert_fails("COPY t FROM '@x.jsonl'", expected);
    }
    desk.write("x.json", r#"[{"user_id": 2}, {"user_id": 3}"#);
    desk.assert_fails("COPY t FROM '@x.json'", "the JSON array is never closed");
    assert_eq!(desk.rows("SELECT count(*) FROM t"), ["1"]);
}

#[test]
fn keys_that_differ_by_an_underscore_are_different_columns() {
    let desk = Desk::new("");
    desk.write("x.json", r#"{"_id": "abc", "id": 1} {"id": 2, "_id": "def"} {"id": 3}"#);
    assert_eq!(desk.rows("SELECT * FROM '@x.json'"), ["abc 1", "def 2", "NULL 3"]);
    desk.assert_warned(&[]);
}

#[test]
fn copy_fills_a_column_from_its_default_or_its_folder() {
    let desk = Desk::new("CREATE TABLE t (id INT, source STRING DEFAULT 'web', day INT)");
    desk.write("in/day=3/x.json", r#"{"id": 1, "day": 3}"#);
    desk.run("COPY t FROM '@in'");
    assert_eq!(desk.rows("SELECT * FROM t"), ["1 web 3"]);
}
