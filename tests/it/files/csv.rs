//! CSV as people save it, and CSV that is wrong.

use super::{Desk, gzip, lines};

const CLEAN: &str = "id,name,zip,amount,day\n1,Zoë,00123,1234.5,2025-03-04\n2,Lee Ann,98101,-7.25,2025-12-31\n3,,10115,,\n";
const ROWS: [&str; 3] =
    ["1 Zoë 00123 1234.5 2025-03-04", "2 Lee Ann 98101 -7.25 2025-12-31", "3 NULL 10115 NULL NULL"];

fn variations() -> Vec<(&'static str, Vec<u8>)> {
    let changed = |changes: &[(&str, &str)]| {
        changes.iter().fold(CLEAN.to_string(), |text, (old, new)| text.replace(old, new)).into()
    };
    let dated = |first, second| changed(&[("2025-03-04", first), ("2025-12-31", second)]);
    let around = |before: &str, after: &str| format!("{before}{CLEAN}{after}").into();
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    vec![
        ("clean", CLEAN.into()),
        ("semicolons", changed(&[(",", ";")])),
        ("tabs", changed(&[(",", "\t")])),
        ("pipes", changed(&[(",", "|")])),
        ("a declared separator", format!("sep=;\n{}", CLEAN.replace(',', ";")).into()),
        ("decimal commas", changed(&[(",", ";"), (".", ",")])),
        ("decimal commas in quotes", changed(&[("1234.5", "\"1234,5\""), ("-7.25", "\"-7,25\"")])),
        ("points between thousands", changed(&[(",", ";"), (".", ","), ("1234", "1.234")])),
        ("commas between thousands", changed(&[("1234.5", "\"1,234.50\"")])),
        ("spaces between thousands", changed(&[("1234", "1\u{a0}234")])),
        ("exponents and a minus sign", changed(&[("1234.5", "1.2345E+03"), ("-7", "\u{2212}7")])),
        ("a negative in brackets", changed(&[("-7.25", "(7.25)")])),
        ("a sign after the number", changed(&[("-7.25", "7.25-")])),
        ("full-width digits", changed(&[("1234.5", "１２３４．５")])),
        (
            "quotes around everything",
            CLEAN
                .lines()
                .flat_map(|line| format!("\"{}\"\n", line.replace(',', "\",\"")).into_bytes())
                .collect(),
        ),
        ("a byte-order mark", around("\u{feff}", "")),
        ("UTF-16", utf16(&format!("\u{feff}{CLEAN}"), u16::to_le_bytes)),
        ("UTF-16, big-endian", utf16(&format!("\u{feff}{CLEAN}"), u16::to_be_bytes)),
        ("CRLF", changed(&[("\n", "\r\n")])),
        ("CR", changed(&[("\n", "\r")])),
        ("no last line end", CLEAN.trim_end().into()),
        ("a title", around("Sales, March\n\n", "")),
        ("a title as wide as the table", around("Sales,,,,\n,,,,\n", "")),
        ("comments", changed(&[("id,", "# from the till\nid,"), ("\n3", "\n# later\n3")])),
        ("blank rows", changed(&[("\n", "\n\n")])),
        ("separators alone at the end", around("", ",,,,\n,,,,\n\n")),
        ("a delimiter after every row", changed(&[("\n", ",\n")])),
        ("a delimiter after every row but the header", changed(&[("\n", ",\n"), ("day,", "day")])),
        ("an empty first column", format!(",{}", CLEAN.trim_end().replace('\n', "\n,")).into()),
        ("header case and spaces", changed(&[("id,name", " ID ,Name ")])),
        ("spaces after delimiters", changed(&[(",", ", ")])),
        (
            "needless quotes",
            changed(&[("Lee Ann", "\"Lee Ann\""), ("00123", "\"00123\""), ("\n1,", "\n\"1\",")]),
        ),
        ("NULL spelt out", changed(&[("3,,10115,,", "3,\\N,10115,NULL,null")])),
        ("day first", dated("04/03/2025", "31/12/2025")),
        ("month first", dated("3/4/2025", "12/31/2025")),
        ("dates with points", dated("04.03.2025", "31.12.2025")),
        ("year first with slashes", dated("2025/03/04", "2025/12/31")),
        ("month names", dated("4-Mar-25", "\"December 31st, 2025\"")),
        ("gzip", gzip(CLEAN)),
        #[cfg(feature = "zstd")]
        ("zstd", zstd::bulk::compress(CLEAN.as_bytes(), 1).unwrap()),
    ]
}

#[test]
fn a_file_as_people_save_it_reads_as_a_clean_one_does() {
    let desk =
        Desk::new("CREATE TABLE t (day DATE, amount DOUBLE, zip STRING, name VARCHAR(7), id INT)");
    for (kind, contents) in variations() {
        println!("{kind}");
        desk.write("x.csv", contents);
        let columns = desk.columns("SELECT * FROM '@x.csv'");
        assert_eq!(
            columns.iter().map(|column| column.to_lowercase()).collect::<Vec<_>>(),
            ["id bigint", "name string", "zip string", "amount double", "day date"]
        );
        assert_eq!(desk.rows("SELECT * FROM '@x.csv'"), ROWS);
        desk.run("TRUNCATE TABLE t; COPY t FROM '@x.csv'");
        assert_eq!(desk.rows("SELECT id, name, zip, amount, day FROM t ORDER BY id"), ROWS);
    }
}

#[test]
fn what_is_skipped_is_told() {
    let desk = Desk::new("");
    desk.write("x.csv", "Report\nname;n\nZoë;1.250\n;\n;\n");
    assert_eq!(desk.rows("SELECT name FROM '@x.csv'"), ["Zoë"]);
    desk.assert_warned(&["from \"Report\"", "2 rows of separators alone"]);
    let told = "SELECT * FROM read_csv('@x.csv', skip = 1, decimal_separator = ',', keep_empty_rows = true)";
    assert_eq!(desk.rows(told), ["Zoë 1250", "NULL NULL", "NULL NULL"]);
    desk.assert_warned(&[]);
}

#[test]
fn quotes_hold_anything_and_are_ordinary_within_a_field() {
    let desk = Desk::new("");
    desk.write("x.csv", "a,b\n\"x,\"\"y\"\"\r\nz\",5\" disk\n\"\",\n");
    assert_eq!(desk.rows("SELECT a, b FROM '@x.csv'"), ["x,\"y\"\r\nz 5\" disk", " NULL"]);
    desk.write("x.csv", "a,b\n\"say \\\"no\\\", twice\",1\n");
    assert_eq!(desk.rows("SELECT a FROM '@x.csv'"), ["say \"no\", twice"]);
    desk.write("x.tsv", "a\tb\n\"Weird Al\" Yankovic\t1\n\"open\t2\n");
    assert_eq!(desk.rows("SELECT a FROM '@x.tsv'"), ["\"Weird Al\" Yankovic", "\"open"]);
    desk.write("x.csv", "a::b\nx:y::\"p::q\"\n");
    assert_eq!(desk.rows("SELECT * FROM read_csv('@x.csv', delim = '::')"), ["x:y p::q"]);
}

#[test]
fn blocks_never_end_within_quotes() {
    // The quoted lines look like rows, and a small memory limit makes the blocks small.
    let desk = Desk::new("SET memory_limit = '16MB'");
    let text = "id,note\n".to_string()
        + &lines(30_000, |n| format!("{n},\"\n7,\"\"x\"\"\n8,{}\n\"", "y".repeat(n % 23)));
    desk.write("x.csv", &text);
    desk.write("x.csv.gz", gzip(&text));
    for name in ["x.csv", "x.csv.gz"] {
        let checked =
            format!("SELECT count(*), sum(id), sum(length(note) - id % 23) FROM '@{name}'");
        assert_eq!(desk.rows(&checked), ["30000 449985000 300000"]);
    }
    desk.write("x.csv", text + "oops,z\n");
    desk.assert_fails(
        "SELECT sum(id) FROM read_csv('@x.csv', types = 'id bigint')",
        "x.csv, line 120002, column id: \"oops\" is not a BIGINT",
    );
}

#[test]
fn a_late_value_widens_its_column() {
    let desk = Desk::new("");
    let early = lines(25_000, |n| format!("{n},{n},{n},2025-01-02,,{n}"));
    let late = "12.75,007,99999999999999999999,2025-01-02 03:04:05,true,0.12345678901234567891\n";
    desk.write("x.csv", format!("a,b,c,d,e,f\n{early}{late}"));
    let types =
        ["a double", "b string", "c decimal(38,0)", "d timestamp", "e boolean", "f decimal(38,20)"];
    assert_eq!(desk.columns("SELECT * FROM '@x.csv'"), types);
    assert_eq!(desk.rows("SELECT * FROM '@x.csv' WHERE e"), [late.trim_end().replace(',', " ")]);
}

#[test]
fn what_only_looks_like_a_number_or_a_date_stays_text() {
    let desk = Desk::new("");
    let rows = [
        "192.168.100.200 +4930123456 1.2.10 555 123 456 12E999",
        "10.100.100.100 +4930654321 2.1.11 555 987 654 1E5",
    ];
    desk.write("x.csv", "ip,phone,version,local,hash\n192.168.100.200,+4930123456,1.2.10,555 123 456,12E999\n10.100.100.100,+4930654321,2.1.11,555 987 654,1E5\n");
    assert_eq!(desk.rows("SELECT * FROM '@x.csv'"), rows);
}

#[test]
fn a_column_that_is_nearly_numbers_says_why_it_is_text() {
    let desk = Desk::new("");
    desk.write("x.csv", "a;b;c;name\n1;$5;1.5;x\n2;$6;2,5;7\nnone;$7;3;y\n");
    assert_eq!(desk.rows("SELECT * FROM '@x.csv' LIMIT 1"), ["1 $5 1.5 x"]);
    desk.assert_warned(&[
        "a is STRING, because line 4 has \"none\"",
        "b is STRING, because line 2 has \"$5\"",
        "decimal commas",
    ]);
}

#[test]
fn ambiguity_names_the_option_that_settles_it() {
    let desk = Desk::new("CREATE TABLE t (day DATE, n DOUBLE)");
    desk.write("x.csv", "day;n\n03/04/2025;1,234\n");
    desk.assert_fails(
        "SELECT day FROM '@x.csv'",
        "line 2, column day: \"03/04/2025\" is ambiguous",
    );
    desk.assert_fails("COPY t FROM '@x.csv'", "date_format");
    desk.assert_fails("COPY t FROM '@x.csv' (date_format 'mdy')", "decimal_separator");
    desk.run("COPY t FROM '@x.csv' (date_format 'mdy', decimal_separator '.')");
    desk.run("COPY t FROM '@x.csv' (date_format '%d/%m/%Y', decimal_separator ',')");
    assert_eq!(
        desk.rows("SELECT * FROM t ORDER BY day"),
        ["2025-03-04 1234.0", "2025-04-03 1.234"]
    );

    // One row settles it, however late, and so does another file.
    desk.write(
        "late.csv",
        format!("day;n\n{}13/04/2025;0,5\n", lines(12_000, |_| "03/04/2025;1,234".into())),
    );
    desk.run("TRUNCATE TABLE t; COPY t FROM '@late.csv'");
    assert_eq!(desk.rows("SELECT min(day), max(n) FROM t"), ["2025-04-03 1.234"]);
    assert_eq!(desk.rows("SELECT min(day), max(n) FROM '@*.csv'"), ["2025-04-03 1.234"]);
}

#[test]
fn times_are_read_in_their_usual_spellings() {
    let desk = Desk::new("");
    desk.write(
        "x.csv",
        "at\n2025-03-04T14:30:00Z\n2025-03-04 15:30:00+01:00\n04.03.2025 14:30\n\"Mar 4, 2025, 2:30 PM\"\n",
    );
    assert_eq!(desk.rows("SELECT DISTINCT * FROM '@x.csv'"), ["2025-03-04 14:30:00"]);
}

#[test]
fn a_bad_row_names_its_place_and_loads_nothing() {
    let desk = Desk::new(
        "CREATE TABLE t (id TINYINT NOT NULL, price DECIMAL(4,2), code VARCHAR(2), day DATE)",
    );
    for (row, expected) in [
        ("x,1,a,", "line 4, column id: \"x\" is not a TINYINT"),
        ("128,1,a,", "line 4, column id: \"128\" does not fit TINYINT"),
        ("1.5,1,a,", "\"1.5\" does not fit TINYINT"),
        (",1,a,", "line 4, column id: the value is NULL"),
        ("1,1.005,a,", "column price: \"1.005\" does not fit DECIMAL(4,2)"),
        ("1,100,a,", "\"100\" does not fit DECIMAL(4,2)"),
        ("1,1,abc,", "column code: \"abc\" does not fit VARCHAR(2)"),
        ("1,1,a,2025-02-30", "column day: \"2025-02-30\" is not a DATE"),
        ("1,1,a,2025-02-03 04:05", "does not fit DATE"),
        ("1,1", "line 4, column code: the row has 2 fields, not 4"),
        ("1,1,a,,b", "line 4: the row has 5 fields, not 4"),
        ("1,1,\"a,", "line 4: a quote is never closed"),
        ("1,1,\"a\"b,", "line 4: text follows a closing quote"),
        ("\x1b[2J,1,a,", "\"\\u{1b}[2J\""),
    ] {
        desk.write(
            "x.csv",
            format!("id,price,code,day\n1.0,2.500,é,2025-01-01 00:00:00\n\n{row}\n2,2,b,\n"),
        );
        desk.assert_fails("COPY t FROM '@x.csv'", expected);
    }
    // With no header, a bad first row is still a row.
    desk.write("x.csv", "x,1,a,\n2,2,b,\n");
    desk.assert_fails("COPY t FROM '@x.csv'", "line 1, column id");
    desk.write("x.csv", "1\n2,2,b,\n3,2,b,\n");
    desk.assert_fails("COPY t FROM '@x.csv'", "line 1, column price: the row has 1 field");
    assert_eq!(desk.rows("SELECT count(*) FROM t"), ["0"]);
}

#[test]
fn bad_rows_can_be_set_aside() {
    let desk = Desk::new("CREATE TABLE t (id INT, amount INT)");
    desk.write("x.csv", "id,amount\n1,10\n2,n/a\n3\n4,40\n");
    desk.run("COPY t FROM '@x.csv' (rejects_table 'bad')");
    desk.assert_warned(&["2 rows were rejected; the first: x.csv, line 3, column amount"]);
    assert_eq!(desk.rows("SELECT * FROM t ORDER BY id"), ["1 10", "4 40"]);
    let rejects =
        desk.rows("SELECT file, line, column_name, value, row_text FROM bad ORDER BY line");
    assert_eq!(rejects, ["x.csv 3 amount n/a 2,n/a", "x.csv 4 amount NULL 3"]);
    assert_eq!(
        desk.rows("SELECT id FROM read_csv('@x.csv', ignore_errors = true, types = 'amount int')"),
        ["1", "4"]
    );
    assert_eq!(
        desk.rows("SELECT count(*), sum(amount) FROM read_csv('@x.csv', null = 'n/a', null_padding = true)"),
        ["4 50"]
    );
}

#[test]
fn files_are_united_by_name() {
    let desk = Desk::new(
        "CREATE TABLE t (user_id INT, amount DOUBLE, country STRING, source STRING DEFAULT 'web')",
    );
    desk.write("in/feb.csv", "user_id,amount\n1,5\n");
    desk.write("in/mar.csv", "Amount;Country;User ID\n12,75;DE;2\n");
    desk.write("in/none.csv", "");
    assert_eq!(desk.rows("SELECT * FROM '@in/*.csv'"), ["1 5.0 NULL", "2 12.75 DE"]);
    desk.assert_warned(&["\"Country\": missing from in/feb.csv"]);
    assert_eq!(
        desk.rows("SELECT filename FROM read_csv('@in', filename = true)"),
        ["in/feb.csv", "in/mar.csv"]
    );
    desk.run("COPY t FROM '@in'");
    assert_eq!(desk.rows("SELECT * FROM t ORDER BY user_id"), ["1 5.0 NULL web", "2 12.75 DE web"]);
    desk.connection.take_warnings();
    desk.run("COPY t FROM '@in/none.csv'");
    desk.assert_warned(&["in/none.csv is empty"]);
    desk.assert_fails("COPY t FROM '@in/feb.csv'", "in/feb.csv has no column country");
}

#[test]
fn a_whole_number_is_never_rounded_to_fit_a_floating_point_column() {
    let desk = Desk::new("CREATE TABLE singles (n FLOAT)");
    desk.write("in/a.csv", "n\n0.5\n");
    desk.write("in/b.csv", "n\n9007199254740992\n");
    // The second is 2^70, and the third the shortest spelling of a DOUBLE.
    desk.write("large.csv", "n\n1e0\n1180591620717411303424\n12345678901234567000\n");
    assert_eq!(desk.rows("SELECT * FROM '@in/*.csv'"), ["0.5", "9.007199254740992E15"]);
    assert_eq!(
        desk.rows("SELECT * FROM '@large.csv'"),
        ["1.0", "1.1805916207174113E21", "1.2345678901234567E19"]
    );
    desk.write("in/b.csv", "n\n9007199254740993\n");
    desk.assert_fails("SELECT * FROM '@in/*.csv'", "does not fit DOUBLE");
    desk.write("in/a.json", r#"{"n": [0.5]}"#);
    desk.write("in/b.json", r#"{"n": [-9007199254740993]}"#);
    desk.assert_fails("SELECT * FROM '@in/*.json'", "does not fit");
    desk.write("odd.csv", "n\n16777217\n");
    desk.assert_fails("COPY singles FROM '@odd.csv'", "does not fit FLOAT");
}

#[test]
fn a_header_is_told_from_a_first_row() {
    let desk = Desk::new("CREATE TABLE t (a STRING, b STRING); CREATE TABLE one (a STRING)");
    desk.write("x.csv", "1,x\n2,y\n");
    assert_eq!(desk.rows("SELECT _c0, _c1 FROM '@x.csv'"), ["1 x", "2 y"]);
    desk.write("x.csv", "p,q\nr,s\n");
    desk.run("COPY t FROM '@x.csv'");
    desk.write("x.csv", "B,A,remark\nu,t,\n");
    desk.run("COPY t FROM '@x.csv' (ignore_extra_columns)");
    assert_eq!(desk.rows("SELECT * FROM t ORDER BY a"), ["p q", "r s", "t u"]);
    desk.write("x.csv", "n\n1,5\n2\n");
    assert_eq!(desk.rows("SELECT n FROM '@x.csv'"), ["1.5", "2.0"]);
    desk.write("x.csv", "a,a,\n1,2,3\n");
    assert_eq!(desk.columns("SELECT * FROM '@x.csv'"), ["a bigint", "a_1 bigint", "_c2 bigint"]);
}

#[test]
fn what_cannot_be_read_says_why() {
    let desk = Desk::new("");
    desk.assert_fails("SELECT * FROM '@no.csv'", "cannot read no.csv");
    desk.assert_fails("SELECT * FROM '@*.csv'", "no file matches *.csv");
    desk.assert_fails("SELECT * FROM 's3://bucket/x.csv'", "fs_root is not set");
    let whole = gzip(&lines(5000, |n| format!("{n},{n}")));
    for (contents, expected) in [
        (&b""[..], "its columns are unknown"),
        (b"PK\x03\x04....", "cannot read x.csv as a workbook"),
        (b"\xd0\xcf\x11\xe0....", "save it as .xlsx"),
        (&[0, 0, 0, 9, 0, 0, 1, 0, 0], "is not text"),
        (b"a,b\n\xc3\xa9\xc3\xa9,1\n\xff,2\n", "line 3: the text is not valid UTF-8"),
        (&whole[..whole.len() / 2], "cannot read x.csv"),
    ] {
        desk.write("x.csv", contents);
        desk.assert_fails("SELECT * FROM '@x.csv'", expected);
    }
    desk.assert_fails(
        "SELECT * FROM read_csv('@x.csv', delimeter = ';')",
        "did you mean \"delimiter\"",
    );
}

#[test]
fn no_text_makes_a_reader_panic() {
    let seed = fastrand::u64(..);
    println!("seed {seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let desk = Desk::new(
        "CREATE TABLE t (a INT, b ARRAY<DATE>, c MAP<STRING, DECIMAL(5,1)>) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\\\'",
    );
    let pieces: Vec<&[u8]> =
        b", , ; \" ' \\ \n \n \r \t \x01 \x02 \x03 1 20 . - / : a b # [ ] { } {\"a\": null \xff \xc3\xa9 \\u \\N"
            .split(|&byte| byte == b' ')
            .chain([&b" "[..]])
            .collect();
    for _ in 0..300 {
        let text: Vec<u8> = (0..random.usize(..40))
            .flat_map(|_| pieces[random.usize(..pieces.len())])
            .copied()
            .collect();
        desk.write("x", &text);
        for sql in [
            "SELECT * FROM '@x'",
            "SELECT * FROM read_json('@x', rejects = 'only')",
            "COPY t FROM '@x' (ignore_errors)",
            "LOAD DATA INPATH '@x' OVERWRITE INTO TABLE t",
        ] {
            let result = desk.connection.execute_batch(&desk.sql(sql));
            assert!(
                !matches!(&result, Err(error) if error.kind() == skep::ErrorKind::Internal),
                "{sql} on {}: {result:?}",
                text.escape_ascii()
            );
        }
    }
}

#[cfg(feature = "shell")]
#[test]
fn standard_input_is_a_file() {
    use std::io::Write;
    use std::process::{Command, Stdio};
    let mut command = Command::new(crate::common::SKEP);
    let mut child = command
        .args(["-e", "SELECT * FROM '/dev/stdin'"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(&gzip("a;b\n1;x\n")).unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"1\tx\n");
}

#[test]
fn a_file_without_a_header_takes_its_names_only_from_files_that_agree() {
    let desk = Desk::new("");
    desk.write("1", "100,200\n");
    desk.write("2", "a,b\n1,2\n");
    assert_eq!(desk.rows("SELECT a, b FROM '@'"), ["100 200", "1 2"]);
    desk.assert_warned(&["1 has no header"]);
    desk.write("3", "b,a\n20,10\n");
    desk.assert_fails("SELECT a, b FROM '@'", "1 has no header, and the other files do not show");
}

#[test]
fn inference_changes_no_value_in_silence() {
    let desk = Desk::new("");
    desk.write("codes.csv", "code\n-007\n1\n");
    assert_eq!(desk.rows("SELECT * FROM '@codes.csv'"), ["-007", "1"]);
    desk.write("years.csv", "region,2023,2024\nnorth,15,2000\nsouth,7,80\n");
    assert_eq!(desk.rows("SELECT `2024` FROM '@years.csv'"), ["2000", "80"]);
    desk.write("lives.csv", "Ann,2019,2020\nBob,2001,2010\n");
    assert_eq!(desk.rows("SELECT count(*) FROM '@lives.csv'"), ["2"]);
    desk.write("x/1.csv", "n\n0.123456789012345678901\n");
    desk.write("x/2.csv", "n\n1.5\n");
    desk.assert_fails("SELECT * FROM '@x'", "would lose digits");
    let exact = "SELECT * FROM read_csv('@x', types = 'n decimal(38,21)')";
    assert_eq!(desk.rows(exact), ["0.123456789012345678901", "1.500000000000000000000"]);
}

#[test]
fn a_folder_fills_the_column_that_it_names_and_outranks_the_file() {
    let desk = Desk::new("CREATE TABLE t (`_id` INT, day INT, n INT)");
    desk.write("x/id=7/DAY=2/part.csv", "_id,day,n\n1,3,4\n");
    desk.assert_fails("COPY t FROM '@x'", "no column for its folder's \"id\"");
    desk.run("COPY t FROM '@x' (ignore_extra_columns)");
    assert_eq!(desk.rows("SELECT * FROM t"), ["1 2 4"]);
    assert_eq!(desk.rows("SELECT * FROM '@x'"), ["1 2 4 7"]);
}

#[test]
fn copy_drops_no_column_and_guesses_no_match() {
    let desk = Desk::new("CREATE TABLE t (id INT, price INT)");
    desk.write("more.csv", "id,price,tax\n1,10,2\n");
    desk.write("other.csv", "id,weight\n2,20\n");
    desk.assert_fails("COPY t FROM '@more.csv'", "no column for \"tax\"");
    desk.assert_fails("COPY t FROM '@other.csv'", "by_position");
    desk.assert_fails("COPY t FROM '@other.csv' (ignore_extra_columns)", "has no column price");
    desk.run(
        "COPY t FROM '@more.csv' (ignore_extra_columns); COPY t FROM '@other.csv' (by_position)",
    );
    desk.assert_warned(&[]);
    assert_eq!(desk.rows("SELECT * FROM t ORDER BY id"), ["1 10", "2 20"]);
}

#[test]
fn a_default_is_not_replaced_by_null_because_another_file_has_the_column() {
    let desk = Desk::new("CREATE TABLE t (id INT, source STRING DEFAULT 'web')");
    desk.write("in/a.csv", "id\n1\n");
    desk.write("in/b.csv", "id,source\n2,shop\n");
    desk.assert_fails("COPY t FROM '@in'", "in/a.csv has no column source");
}

#[test]
fn a_row_that_begins_with_a_hash_is_never_taken_for_a_comment() {
    let desk = Desk::new("");
    let rows = lines(400, |n| format!("t{n},{n},x"));
    desk.write(
        "late.csv",
        format!("tag,n,s\nt,0,x\n# a remark, with a comma\n{rows}#rust,1000,x\n"),
    );
    assert_eq!(desk.rows("SELECT count(*), max(n), min(tag) FROM '@late.csv'"), ["402 1000 #rust"]);
    desk.write("first.csv", "#a,1,x\nb,2,x\n# a remark\nc,3,x\n");
    assert_eq!(desk.rows("SELECT _c0 FROM '@first.csv'"), ["#a", "b", "c"]);
    let open = "# 5\" disk,\"a\nb\",1000\n";
    let rows = lines(400, |n| format!("t{n},x,{n}"));
    desk.write("open.csv", format!("tag,s,n\nt,x,0\n# a remark\n{rows}{open}"));
    assert_eq!(desk.rows("SELECT count(*), max(n) FROM '@open.csv'"), ["402 1000"]);
    desk.write("apostrophe.csv", "tag,n,s\na,1,x\n# a remark, 'tis all\nc,3,x\n");
    assert_eq!(desk.rows("SELECT sum(n) FROM '@apostrophe.csv'"), ["4"]);
    desk.write("short.csv", "tag,n,s\na,1,x\n#b,2\nc,3,x\n");
    desk.assert_fails("SELECT * FROM '@short.csv'", "line 3, column s: the row has 2 fields");
    assert_eq!(desk.rows("SELECT sum(n) FROM read_csv('@short.csv', null_padding = true)"), ["6"]);
    assert_eq!(desk.rows("SELECT sum(n) FROM read_csv('@short.csv', comment = '#')"), ["4"]);
}

#[test]
fn a_point_between_semicolons_needs_a_sign_of_what_it_marks() {
    let desk = Desk::new("CREATE TABLE t (name STRING, n DOUBLE)");
    desk.write("x.csv", "name;n\na;1.250\nb;7\n");
    desk.assert_fails("SELECT n FROM '@x.csv'", "line 2, column n: \"1.250\" is ambiguous");
    desk.assert_fails("COPY t FROM '@x.csv'", "decimal_separator");
    assert_eq!(
        desk.rows("SELECT sum(n) FROM read_csv('@x.csv', decimal_separator = '.')"),
        ["8.25"]
    );
    desk.write("y.csv", "name;n\nc;0,5\n");
    assert_eq!(desk.rows("SELECT sum(n) FROM '@*.csv'"), ["1257.5"]);
}

#[test]
fn a_year_of_two_digits_on_which_programs_disagree_needs_its_century() {
    let desk = Desk::new("");
    desk.write("x.csv", "born\n13/04/55\n13/04/99\n13/04/05\n");
    desk.assert_fails("SELECT * FROM '@x.csv'", "two_digit_years");
    desk.assert_fails(
        "SELECT * FROM read_csv('@x.csv', date_format = 'dd/MM/yy')",
        "two_digit_years",
    );
    let read = |first_year| {
        desk.rows(&format!("SELECT * FROM read_csv('@x.csv', two_digit_years = {first_year})"))
    };
    assert_eq!(read(1930), ["1955-04-13", "1999-04-13", "2005-04-13"]);
    assert_eq!(read(2000), ["2055-04-13", "2099-04-13", "2005-04-13"]);
}

#[test]
fn copy_neither_zeroes_a_small_number_nor_cuts_a_folders_value() {
    let desk = Desk::new("CREATE TABLE t (n FLOAT, p VARCHAR(2))");
    desk.write("x.csv", "n,p\n1e-60,a\n");
    desk.assert_fails("COPY t FROM '@x.csv'", "\"1e-60\" does not fit FLOAT");
    desk.write("in/p=abc/x.csv", "n\n0.0\n");
    desk.assert_fails("COPY t FROM '@in'", "the folder's value \"abc\" does not fit VARCHAR(2)");
}

#[test]
fn a_line_that_may_be_a_title_or_a_row_is_not_skipped_on_a_guess() {
    let desk = Desk::new("");
    for text in ["Ann,,\nBob,x,y\nCy,z,w\n", "Ann,,\nBob,n/a,x\nCy,1,w\n"] {
        desk.write("x.csv", text);
        desk.assert_fails("SELECT * FROM '@x.csv'", "x.csv, line 1: this may be a title or a row");
        assert_eq!(
            desk.rows("SELECT _c0 FROM read_csv('@x.csv', header = false)"),
            ["Ann", "Bob", "Cy"]
        );
    }
    for text in [
        "Staff\nname,city\nCy,Rome\n",
        "Staff,\n,\nname,city\nCy,Rome\n",
        "Staff,\nname,age\nCy,41\n",
    ] {
        desk.write("x.csv", text);
        assert_eq!(desk.rows("SELECT name FROM '@x.csv'"), ["Cy"]);
    }
}
