//! CSV as R, pandas and spreadsheets write it, and the types that are inferred from it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::{Desk, gzip, lines};

#[test]
fn a_marker_is_null_among_values_and_a_value_among_text() {
    let desk = Desk::new("CREATE TABLE t (code STRING, n INT, day DATE, ok BOOLEAN, only STRING)");
    desk.write(
        "x.csv",
        "code,n,day,ok,only\nNA,NA,#N/A,N/A,NA\nNO,9,2025-01-02,true,NA\nNZ,100,,,NA\n",
    );
    let rows = ["NA NULL NULL NULL NA", "NO 9 2025-01-02 true NA", "NZ 100 NULL NULL NA"];
    assert_eq!(desk.rows("SELECT * FROM '@x.csv'"), rows);
    assert_eq!(desk.rows("SELECT max(n) FROM '@x.csv'"), ["100"]);
    desk.run("COPY t FROM '@x.csv'");
    assert_eq!(desk.rows("SELECT * FROM t ORDER BY code"), rows);
    desk.assert_warned(&[]);
}

#[test]
fn a_header_need_not_be_all_words() {
    let desk = Desk::new("");
    for (text, names, rows) in [
        ("\"\",\"city\",\"rain\"\n\"1\",\"Oslo\",NA\n\"2\",\"Lima\",16\n", "_c0 city rain", 2),
        (",0,1\n0,1.5,2\n1,3.5,4\n", "_c0 0 1", 2),
        (",name\n0,ash\n1,elm\n", "_c0 name", 2),
        ("0,1\nash,1.5\nelm,2.5\n", "0 1", 2),
        ("state,2018,2020\nOhio,10,12\n", "state 2018 2020", 1),
        ("2020,2010,2000\n1,2,3\n", "2020 2010 2000", 1),
        ("state,2020\nOhio,10\nUtah,20\nIowa,30\n", "state 2020", 3),
        ("place,2020-01-22,2020-01-23\nOhio,0,1\nUtah,2,3\n", "place 2020-01-22 2020-01-23", 2),
        // These have no header.
        ("Ann,1950,2020\nBob,1961,2011\n", "_c0 _c1 _c2", 2),
        ("Ann,2000\nBob,3500\nCy,10\nDi,20\n", "_c0 _c1", 4),
        ("1,NA\n2,5\n3,6\n", "_c0 _c1", 3),
        (",5,6\n2,7,8\n3,9,9\n", "_c0 _c1 _c2", 3),
    ] {
        desk.write("x.csv", text);
        desk.run("COPY (SELECT * FROM '@x.csv') TO '@y.csv' (delimiter ' ')");
        let copy = desk.read("y.csv");
        assert_eq!((copy.lines().next(), copy.lines().count() - 1), (Some(names), rows), "{text}");
    }
}

#[test]
fn digits_that_a_double_was_printed_with_are_a_double() {
    let desk = Desk::new("");
    desk.write(
        "x.csv",
        "printed,exact\n1234.5599999999999,99999999999999.99\n0.10000000000000001,1\n",
    );
    assert_eq!(desk.columns("SELECT * FROM '@x.csv'"), ["printed double", "exact decimal(38,2)"]);
    assert_eq!(desk.rows("SELECT printed FROM '@x.csv'"), ["1234.56", "0.1"]);
}

#[test]
fn an_inferred_type_holds_every_value_of_its_file() {
    let desk = Desk::new("");
    let values = [
        "7",
        "-0",
        "1.5",
        "1e5",
        "1e-400",
        "1e400",
        "NaN",
        "9007199254740993",
        "9007199254740993.0",
        "99999999999999999999",
        "0.12345678901234567891234567890123456789012",
        "NA",
        "true",
        "007",
        "123456789012345678901234567890123456789012",
        "1234567890123456789012345678901234567.5",
        "2025-01-02",
        "2025-01-02 03:04:05.1234567891",
        "2025-01-02T03:04:05+01:00",
        "13/04/2025",
        "0000-01-01T00:00:00+14:00",
        "(5)",
        "1 234",
        "\"1,5\"",
        "\"1,234.5\"",
        "0.0000000000000000000001",
    ];
    for first in values {
        // Each column pairs the first value with one other.
        let names = (0..values.len()).map(|position| format!("c{position}"));
        let rows = [
            names.collect::<Vec<_>>().join(","),
            vec![first; values.len()].join(","),
            values.join(","),
        ];
        desk.write("x.csv", rows.join("\n"));
        println!("{first}");
        assert_eq!(desk.rows("SELECT * FROM read_csv('@x.csv', header = true)").len(), 2);
    }
}

#[test]
fn a_late_word_makes_its_column_text_unless_bad_rows_are_set_aside() {
    let desk = Desk::new("");
    desk.write("x.csv", format!("n\n{}oops\n", lines(25_000, |n| n.to_string())));
    assert_eq!(desk.rows("SELECT count(*), max(n) FROM '@x.csv'"), ["25001 oops"]);
    desk.assert_warned(&["column n is STRING, because line 25002 has \"oops\""]);
    assert_eq!(desk.rows("SELECT max(n) FROM read_csv('@x.csv', ignore_errors = true)"), ["24999"]);
}

#[test]
fn inference_can_be_cancelled() {
    let desk = Desk::new("");
    // Gigabytes of text, in a file of a few megabytes.
    desk.write("x.csv.gz", gzip(&"1,2,3,4\n".repeat(1 << 17)).repeat(4000));
    let handle = desk.connection.cancel_handle();
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                std::thread::sleep(Duration::from_millis(100));
                handle.cancel();
            }
        });
        // DESCRIBE does nothing but infer.
        let result = desk.connection.execute_batch(&desk.sql("DESCRIBE SELECT * FROM '@x.csv.gz'"));
        is_over.store(true, Relaxed);
        assert_eq!(result.unwrap_err().kind(), skep::ErrorKind::Cancelled);
    });
}

#[test]
fn names_keep_their_case_and_are_matched_without_it() {
    let desk = Desk::new("");
    desk.write("x.csv", "OrderID,Region,region\n1,north,n\n");
    desk.run("COPY (SELECT * FROM '@x.csv') TO '@out' (partition_by (REGION))");
    assert_eq!(desk.read("out/Region=north/part-00000.csv"), "OrderID,region_1\n1,n\n");
    assert_eq!(desk.rows("SELECT orderid, REGION FROM '@out'"), ["1 north"]);

    desk.write("x.json", r#"{"OrderID": 1, "shipTo": {"City": "Oslo"}}"#);
    desk.run("COPY (SELECT orderid, shipto.city FROM '@x.json') TO '@y.json'");
    assert_eq!(desk.read("y.json"), "{\"OrderID\":1,\"city\":\"Oslo\"}\n");
}
