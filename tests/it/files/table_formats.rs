//! Tables whose files are not their rows.

use super::Desk;

#[test]
fn a_table_format_is_refused_from_any_depth() {
    for (sign, folder, kind) in [
        ("t/metadata/v2.metadata.json", "t/data/day=1", "an Iceberg"),
        ("t/_delta_log/0.json", "t/day=1", "a Delta Lake"),
        ("t/.hoodie/hoodie.properties", "t/2025/01", "a Hudi"),
        ("t/other", "t/delta_0000001_0000001_0000", "a transactional Hive"),
    ] {
        let desk = Desk::new("COPY (SELECT 1 AS id) TO '@x.parquet'");
        desk.write(sign, "");
        desk.write(&format!("{folder}/x.parquet"), desk.bytes("x.parquet"));
        for path in ["t", folder, &format!("{folder}/x.parquet"), "t/**/*.parquet"] {
            desk.assert_fails(
                &format!("SELECT * FROM '@{path}'"),
                &format!("is part of {kind} table"),
            );
        }
        desk.run(&format!(
            "CREATE EXTERNAL TABLE e (id INT) STORED AS PARQUET LOCATION '@{folder}'"
        ));
        desk.assert_fails("SELECT * FROM e", "export it");
    }
}

#[test]
fn folders_that_are_merely_named_so_are_read() {
    let desk = Desk::new("");
    desk.write("t/metadata/orders.metadata.json", "{}");
    desk.write("t/data/x.csv", "id\n1\n");
    assert_eq!(desk.rows("SELECT * FROM '@t/data'"), ["1"]);
}
