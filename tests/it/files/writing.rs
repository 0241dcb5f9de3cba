//! What exports leave on disk, when they succeed and when they fail. Round trips are in `tests/sql/files`.

use super::Desk;

const TABLE: &str =
    "CREATE TABLE t (n INT, s STRING); INSERT INTO t VALUES (1, 'a,\"b\"'), (-2, ''), (3, '=1+1'), (NULL, NULL)";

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
    desk.run("INSERT OVERWRITE LOCAL DIRECTORY '@out' ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' SELECT * FROM t");
    assert_eq!(desk.read("out/000000_0"), "1,a,\"b\"\n-2,\n3,=1+1\n\\N,\\N\n");
    desk.assert_warned(&["1 of the values hold a delimiter"]);
}

#[test]
fn a_failed_export_leaves_the_old_files_and_nothing_else() {
    let desk = Desk::new(TABLE);
    desk.run("COPY t TO '@x.csv'; COPY t TO '@parts' (PARTITION_BY (n)); INSERT OVERWRITE DIRECTORY '@plain' SELECT * FROM t");
    let state = || desk.files("").into_iter().map(|name| (desk.read(&name), name)).collect::<Vec<_>>();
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
    desk.run("COPY t TO '@a/out' (PARTITION_BY (p))");
    desk.assert_warned(&["an empty string went to the default partition"]);
    let folders = ["..", "..%2F..%2Fx", "__HIVE_DEFAULT_PARTITION__", "a%3D%25%0A"];
    assert_eq!(desk.files(""), folders.map(|value| format!("a/out/p={value}/part-00000.csv")));
    assert_eq!(desk.rows("SELECT * FROM '@a/out' ORDER BY n"), ["1 ../../x", "2 ..", "3 NULL", "4 NULL", "5 a=%\n"]);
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
