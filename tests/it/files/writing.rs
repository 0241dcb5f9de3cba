//! What exports leave on disk, when they succeed and when they fail. Round trips are in
//! `tests/sql/files`.

use super::Desk;

const TABLE: &str = "CREATE TABLE t (n INT, s STRING); INSERT INTO t VALUES (1, 'a,\"b\"'), (-2, ''), (3, '=1+1'), (NULL, NULL)";

#[test]
fn text_formats_are_spelt_as_other_programs_expect() {
    let desk = Desk::new(TABLE);
    for (target, expected) in [
        ("'@x.csv'", "n,s\n1,\"a,\"\"b\"\"\"\n-2,\"\"\n3,=1+1\n,"),
        (
            "'@x.csv' (escape_formulas, header false, delimiter '|', null '-')",
            "1|\"a,\"\"b\"\"\"\n-2|\"\"\n3|\"'=1+1\"\n-|-\n",
        ),
        (
            "'@x.csv' (format json)",
            "{\"n\":1,\"s\":\"a,\\\"b\\\"\"}\n{\"n\":-2,\"s\":\"\"}\n{\"n\":3,\"s\":\"=1+1\"}\n{\"n\":null,\"s\":null}\n",
        ),
    ] {
        desk.run(&format!("COPY t TO {target}"));
        assert_eq!(desk.read("x.csv"), expected);
    }
    desk.run("INSERT OVERWRITE LOCAL DIRECTORY '@out' ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' SELECT * FROM t");
    assert_eq!(desk.read("out/000000_0"), "1|a,\"b\"\n-2|\n3|=1+1\n\\N|\\N\n");
    desk.assert_warned(&[]);
}

#[test]
fn a_failed_export_leaves_the_old_files_and_nothing_else() {
    let desk = Desk::new(TABLE);
    desk.run("COPY t TO '@x.csv'; COPY t TO '@parts' (PARTITION_BY (n)); INSERT OVERWRITE DIRECTORY '@plain' SELECT * FROM t");
    let state =
        || desk.files("").into_iter().map(|name| (desk.read(&name), name)).collect::<Vec<_>>();
    let before = state();
    let failing = "SELECT n * 2147483647 AS n, s FROM t";
    for sql in [
        format!("COPY ({failing}) TO '@x.csv'"),
        format!("COPY ({failing}) TO '@new.csv'"),
        format!("COPY ({failing}) TO '@parts' (PARTITION_BY (n), OVERWRITE)"),
        format!("INSERT OVERWRITE DIRECTORY '@plain' {failing}"),
    ] {
        desk.assert_fails(&sql, "overflow");
    }
    desk.assert_fails("COPY t TO '@parts' (PARTITION_BY (s))", "parts is not empty");
    desk.assert_fails("EXPORT TABLE t TO '@parts'", "not part of an earlier export");
    assert_eq!(state(), before);
    assert_eq!(desk.folder.path().read_dir().unwrap().count(), 3);
    desk.run("COPY (SELECT 7 AS n, 'x' AS s) TO '@parts' (PARTITION_BY (n), OVERWRITE)");
    assert_eq!(desk.files("parts"), ["parts/n=7/part-00000.csv"]);
}

#[test]
fn no_partition_value_leaves_the_folder() {
    let desk = Desk::new(
        "CREATE TABLE t (n INT, p STRING); INSERT INTO t VALUES (1, '../../x'), (2, '..'), (3, NULL), (4, ''), (5, 'a=%\\n')",
    );
    desk.assert_fails(
        "COPY t TO '@a/out' (PARTITION_BY (p))",
        "column p: \"\" goes to the default partition",
    );
    assert!(!desk.path("a").exists());
    desk.run("SET emulate=hive4; COPY t TO '@a/out' (PARTITION_BY (p))");
    desk.assert_warned(&["1 of the values will not read back"]);
    let folders = ["..", "..%2F..%2Fx", "__HIVE_DEFAULT_PARTITION__", "a%3D%25%0A"];
    assert_eq!(desk.files(""), folders.map(|value| format!("a/out/p={value}/part-00000.csv")));
    assert_eq!(
        desk.rows("SELECT * FROM '@a/out' ORDER BY n"),
        ["1 ../../x", "2 ..", "3 NULL", "4 NULL", "5 a=%\n"]
    );
}

#[test]
fn a_database_is_never_written_over() {
    let desk = Desk::new(TABLE);
    std::fs::create_dir(desk.path("data")).unwrap();
    skep::Database::open(desk.path("data/d.skep"))
        .unwrap()
        .connect()
        .execute_batch("CREATE TABLE kept (n INT)")
        .unwrap();
    for sql in ["COPY t TO '@data/d.skep'", "INSERT OVERWRITE DIRECTORY '@data' SELECT * FROM t"] {
        desk.assert_fails(sql, "is a skep database");
    }
}

#[cfg(feature = "parquet")]
#[test]
fn an_exported_table_has_one_sorted_file_for_each_bucket() {
    let desk = Desk::new(
        "CREATE TABLE t (k BIGINT, `at` TIMESTAMP) PARTITIONED BY (p STRING) CLUSTERED BY (k) SORTED BY (k DESC) INTO 4 BUCKETS;
         INSERT INTO t VALUES (1, NULL, 'a'), (NULL, NULL, 'a'), (2, NULL, 'a');
         INSERT INTO t VALUES (-1, NULL, 'a'), (2, NULL, 'b');
         EXPORT TABLE t TO '@out'; EXPORT TABLE t TO '@out'",
    );
    let register = "CREATE TABLE `t` (\n  `k` bigint,\n  `at` timestamp_ntz,\n  `p` string)\nUSING parquet\nPARTITIONED BY (`p`)\n\
        CLUSTERED BY (`k`) SORTED BY (`k`) INTO 4 BUCKETS\nLOCATION 'out/default/t';\nMSCK REPAIR TABLE `t`;\n\n\
        SET spark.sql.legacy.bucketedTableScan.outputOrdering=true;\n";
    assert_eq!(desk.relative(&desk.read("out/register.sql")), register);
    // Spark hashes NULL to 42, and the BIGINTs 1 and 2 to -1712319331 and -797927272.
    let placed = "SELECT regexp_extract(filename, '_([0-9]+).c000', 1), k FROM read_parquet('@out', filename = true) WHERE p = 'a' AND NOT k <=> -1";
    assert_eq!(desk.rows(placed), ["00000 2", "00001 1", "00002 NULL"]);
}

#[cfg(feature = "parquet")]
#[test]
fn an_import_is_whole_or_nothing_and_runs_only_definitions() {
    let desk = Desk::new(&format!(
        "{TABLE}; CREATE TABLE u AS SELECT * FROM t; EXPORT DATABASE '@out'; DROP TABLE t; DROP TABLE u"
    ));
    let schema = desk.read("out/schema.sql");
    desk.write("out/schema.sql", desk.sql(&format!("{schema}COPY t TO '@stolen.csv';")));
    desk.assert_fails("IMPORT DATABASE '@out'", "an import does not run COPY");
    desk.write("out/schema.sql", schema);
    std::fs::remove_file(desk.path("out/default/u/part-00000.parquet")).unwrap();
    desk.assert_fails("IMPORT DATABASE '@out'", "has 0 rows, but 4 were exported");
    assert!(desk.rows("SHOW TABLES").is_empty());
}

#[test]
fn a_multi_insert_replaces_all_its_folders_or_none() {
    let desk = Desk::new(&format!("{TABLE}; CREATE TABLE strict (n INT NOT NULL)"));
    desk.write("out/000007_0", "kept");
    let first = "FROM t INSERT OVERWRITE DIRECTORY '@out' SELECT n";
    desk.assert_fails(&format!("{first} INSERT INTO strict SELECT n"), "NOT NULL");
    for other in ["out", "out/inner"] {
        desk.assert_fails(
            &format!("{first} INSERT OVERWRITE DIRECTORY '@{other}' SELECT s"),
            "would replace the other",
        );
    }
    assert_eq!(desk.files(""), ["out/000007_0"]);
    desk.run(&format!("{first} INSERT OVERWRITE DIRECTORY '@other' SELECT s"));
    assert_eq!(desk.files(""), ["other/000000_0", "out/000000_0"]);
}

#[test]
fn a_name_or_an_encoding_that_would_mislead_is_refused() {
    let desk = Desk::new(TABLE);
    desk.assert_fails("COPY t TO '@x.csv.bz2'", "compression");
    desk.assert_fails("COPY t TO '@x.xls'", "does not write .xls");
    desk.assert_fails("COPY t TO '@x.csv' (null 'a,b')", "the option null cannot hold");
    desk.assert_fails("COPY t TO '@x/'", "is a folder");
    let serde = "ROW FORMAT SERDE 'LazySimpleSerDe' WITH SERDEPROPERTIES ('serialization.encoding' = 'UTF-16LE')";
    desk.assert_fails(
        &format!("INSERT OVERWRITE DIRECTORY '@x' {serde} SELECT 'é'"),
        "does not write text as UTF-16LE",
    );
    assert_eq!(desk.files(""), [""; 0]);
}

#[test]
fn hive_text_refuses_a_value_that_it_cannot_keep_unless_told_to_be_hive() {
    let desk = Desk::new("");
    let commas = "ROW FORMAT DELIMITED FIELDS TERMINATED BY ','";
    let quoted = "ROW FORMAT SERDE 'OpenCSVSerde'";
    let bars = "ROW FORMAT SERDE 'MultiDelimitSerDe' WITH SERDEPROPERTIES ('field.delim' = '||')";
    for (format, values, expected) in [
        (commas, "1, 'a,b' AS s", "column s: \"a,b\" holds a delimiter, and would be split"),
        (commas, "'a,b'", "add ESCAPED BY"),
        (commas, r"array('a\002b')", "holds a delimiter"),
        (commas, r"map('a\003b', 1)", "holds a delimiter"),
        (commas, r"'a\rb'", "holds a line end"),
        (&format!(r"{commas} ESCAPED BY '\\'"), r"'a\nb', 'a,'", "serialization.escape.crlf"),
        (commas, r"'\\N'", "would read back as NULL"),
        (&format!(r"{commas} ESCAPED BY '\\' NULL DEFINED AS 'NULL'"), "'NULL'", "NULL DEFINED AS"),
        (
            &format!("{commas} NULL DEFINED AS ''"),
            "array_remove(array(1), 1)",
            "would read back as NULL",
        ),
        (&format!("{commas} NULL DEFINED AS 'a,b'"), "CAST(NULL AS INT)", "for two things"),
        (&format!("{commas} COLLECTION ITEMS TERMINATED BY ','"), "array(1, 2)", "for two things"),
        (bars, "'a|', '|b'", "choose another delimiter"),
        (quoted, r"'a\nb'", "holds a line end"),
        (quoted, "CAST(NULL AS STRING)", "has no NULL"),
        ("", "array(''), array('', '')", "an empty collection"),
        ("", "array(CAST(NULL AS INT)), array(1)", "would read back as NULL"),
        ("", "named_struct('a', CAST(NULL AS INT))", "would read back as NULL"),
    ] {
        let insert = format!("INSERT OVERWRITE DIRECTORY '@x' {format} SELECT {values}");
        desk.assert_fails(&format!("SET emulate=off; {insert}"), expected);
        desk.run(&format!("SET emulate=hive4; {insert}"));
        desk.assert_warned(&["1 of the values will not read back"]);
    }
}

#[test]
fn escaped_hive_text_reads_back_exactly() {
    let serde = r"ROW FORMAT SERDE 'LazySimpleSerDe'
        WITH SERDEPROPERTIES ('escape.delim' = '\\', 'serialization.escape.crlf' = 'true')";
    let desk = Desk::new(&format!(
        r"CREATE TABLE t (s STRING, m MAP<STRING, ARRAY<STRING>>);
          INSERT INTO t SELECT s, map(s, array(s, s)) FROM (VALUES ('a\001\002\003\004b'), ('\r\n'), ('\\N'), ('\\')) v (s);
          CREATE EXTERNAL TABLE back (s STRING, m MAP<STRING, ARRAY<STRING>>) {serde} LOCATION '@out';
          INSERT OVERWRITE DIRECTORY '@out' {serde} SELECT * FROM t"
    ));
    assert_eq!(desk.rows("SELECT * FROM back ORDER BY s"), desk.rows("SELECT * FROM t ORDER BY s"));
    desk.assert_fails("COPY t TO '@x' (format text)", "the option escape");
    desk.run(r"COPY t TO '@x' (format text, escape '\\'); CREATE TABLE u LIKE t; COPY u FROM '@x' (format text, escape '\\')");
    assert_eq!(desk.rows("SELECT * FROM u ORDER BY s"), desk.rows("SELECT * FROM t ORDER BY s"));
}

#[test]
fn a_lone_column_reads_back_whatever_delimiters_it_holds() {
    let desk = Desk::new("");
    for (file, value) in ["x.csv", "x.tsv"]
        .into_iter()
        .flat_map(|file| ["a | b", "a\tb", "a\x01b", "\"a|\nb"].map(|it| (file, it)))
    {
        desk.run(&format!(
            "COPY (VALUES ('Home'), ('About'), ({}), ('End')) TO '@{file}'",
            skep::quote_string(value)
        ));
        assert_eq!(
            desk.rows(&format!("SELECT * FROM '@{file}'")),
            ["Home", "About", value, "End"],
            "{file}"
        );
    }
}

#[test]
fn partition_values_read_back_as_they_were_spelt() {
    let desk = Desk::new("");
    for (column, values) in
        [("p", ["+1", "1"]), ("p", ["2025-01-01", "2025-1-1"]), (".p", ["ok", "x_$folder$"])]
    {
        let query =
            format!("SELECT 1 AS n, explode(array('{}')) AS `{column}`", values.join("', '"));
        desk.run(&format!("COPY ({query}) TO '@out' (partition_by '{column}', overwrite)"));
        desk.write("out/p=1_$folder$", "");
        assert_eq!(desk.rows(&format!("SELECT `{column}` FROM '@out' ORDER BY 1")), values);
    }
}

#[cfg(feature = "parquet")]
#[test]
fn an_import_is_whole_or_absent_and_outlasts_a_broken_view() {
    let source = Desk::new(
        "CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 2 AS n;
         CREATE VIEW broken AS SELECT n + 1 AS m FROM b; ALTER TABLE b REPLACE COLUMNS (n INT); TRUNCATE b;
         ALTER TABLE b CHANGE n n BOOLEAN;
         CREATE DATABASE gone; USE gone; CREATE VIEW default.homeless AS SELECT 3 AS n; USE default; DROP DATABASE gone;
         CREATE TEMPORARY TABLE a (other INT)",
    );
    source.assert_fails("EXPORT DATABASE '@out'", "the temporary table a hides a stored one");
    source.run("DROP TABLE a; EXPORT DATABASE '@out'");
    let (target, import) = (
        Desk::new("CREATE TABLE b (n INT); BEGIN; INSERT INTO b VALUES (5)"),
        source.sql("IMPORT DATABASE '@out'"),
    );
    target.assert_fails(&import, "exists already");
    target.run("COMMIT");
    assert_eq!([target.rows("SHOW TABLES"), target.rows("SELECT * FROM b")], [["b"], ["5"]]);
    target.run(&format!("DROP TABLE b; {import}"));
    target.assert_warned(&["`broken` was left out"]);
    assert_eq!(target.rows("SELECT * FROM a, homeless"), ["1 3"]);
}
