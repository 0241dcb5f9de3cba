//! Avro: schemas that tables declare, their evolution, and files that lie.

use super::Desk;

const FIRST: &str = r#"{"type": "record", "name": "Order", "namespace": "shop", "fields": [
    {"name": "orderId", "type": "int"},
    {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["OPEN", "LOST"]}},
    {"name": "before", "type": ["null", "shop.State"]},
    {"name": "place", "type": {"type": "record", "name": "Place", "fields": [{"name": "town", "type": "string"}]}},
    {"name": "price", "type": {"type": "fixed", "name": "Price", "size": 3, "logicalType": "decimal", "precision": 6, "scale": 2}}
]}"#;

const SECOND: &str = r#"{"type": "record", "name": "Order", "fields": [
    {"name": "tags", "type": {"type": "array", "items": "string"}, "default": ["old"]},
    {"name": "id", "aliases": ["orderId"], "type": ["long", "string"]},
    {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["OPEN", "OTHER"], "default": "OTHER"}},
    {"name": "place", "type": ["null", {"type": "record", "name": "Place", "fields": [
        {"name": "zip", "type": "int", "default": 7}, {"name": "city", "aliases": ["town"], "type": "string"}]}]}
]}"#;

/// A table of two rows, whose schema is in a file on the cluster.
fn orders() -> Desk {
    let desk = Desk::new("SET fs_root = @");
    desk.write("first.avsc", FIRST);
    desk.run(
        "CREATE EXTERNAL TABLE t STORED AS AVRO LOCATION '/t'
           TBLPROPERTIES ('avro.schema.url' = 'hdfs:///first.avsc', 'avro.output.codec' = 'null');
         INSERT INTO t VALUES (1, 'OPEN', NULL, named_struct('town', 'Oslo'), -1.28),
           (2, 'LOST', 'OPEN', named_struct('town', 'Lima'), 9999.99)",
    );
    desk
}

/// A file with one block of `rows` rows.
fn container(schema: &str, rows: u8, block: &[u8]) -> Vec<u8> {
    let sized = |bytes: &[u8]| {
        let length = integer_encoding::VarInt::encode_var_vec(bytes.len() as i64);
        [&length, bytes].concat()
    };
    let metadata = [sized(b"avro.schema"), sized(schema.as_bytes())].concat();
    [b"Obj\x01\x02", &metadata[..], &[0], &[7; 16], &[2 * rows], &sized(block), &[7; 16]].concat()
}

#[test]
fn a_table_takes_its_columns_from_its_schema_and_keeps_to_it() {
    let desk = orders();
    let rows = ["1 OPEN NULL {\"town\":\"Oslo\"} -1.28", "2 LOST OPEN {\"town\":\"Lima\"} 9999.99"];
    assert_eq!(desk.rows("SELECT * FROM t"), rows);
    assert_eq!(desk.columns("SELECT * FROM '@t'")[0], "orderId int");
    desk.assert_fails(
        "INSERT INTO t SELECT 3, 'NEW', NULL, place, 1 FROM t",
        "\"NEW\" is not a symbol",
    );
    desk.assert_fails(
        "INSERT INTO t SELECT NULL, state, NULL, place, 1 FROM t",
        "column orderId: a value is NULL",
    );
    assert_eq!(desk.rows("SELECT * FROM t"), rows);
    desk.assert_survives_damage(&desk.files("t")[0], "SELECT * FROM t");
}

#[test]
fn old_files_are_read_as_a_later_schema_says() {
    let desk = orders();
    let create = |name: &str, schema: &str| {
        desk.run(&format!(
            "CREATE EXTERNAL TABLE {name} STORED AS AVRO LOCATION '/t' TBLPROPERTIES ('avro.schema.literal' = '{schema}')"
        ))
    };
    create("later", SECOND);
    let rows = [
        r#"["old"] {0:1} OPEN {"zip":7,"city":"Oslo"}"#,
        r#"["old"] {0:2} OTHER {"zip":7,"city":"Lima"}"#,
    ];
    assert_eq!(desk.rows("SELECT * FROM later"), rows);
    desk.assert_warned(&[]);
    create("broken", &SECOND.replace(r#", "default": 7"#, ""));
    desk.assert_fails("SELECT * FROM broken", "lacks the field \"zip\"");
}

#[test]
fn a_map_keeps_its_order_and_may_come_in_sized_blocks() {
    let desk = Desk::new("");
    let block = b"\x03\x0c\x02z\x02\x02a\x04\x02\x02m\x06\0";
    desk.write("x", container(r#"{"type": "map", "values": "int"}"#, 1, block));
    assert_eq!(desk.rows("SELECT value FROM '@x'"), [r#"{"z":1,"a":2,"m":3}"#]);
}

#[test]
fn a_file_that_would_exhaust_memory_or_the_stack_is_refused() {
    let desk = Desk::new("SET memory_limit = '64MB'");
    let nulls = r#"{"type": "array", "items": "null"}"#;
    desk.write("x", container(nulls, 1, b"\xfe\xff\xff\xff\xff\x7f\0"));
    desk.assert_fails("SELECT * FROM '@x'", "when it is decoded");

    let list =
        r#"{"type": "record", "name": "n", "fields": [{"name": "next", "type": ["null", "n"]}]}"#;
    desk.write("x", container(list, 1, b"\0"));
    desk.assert_fails("SELECT * FROM '@x'", "holds itself");

    // Each record has two fields of the one before.
    let mut doubling = r#"{"type": "fixed", "name": "r0", "size": 0}"#.to_string();
    for level in 1..30 {
        let fields = format!(
            r#"{{"name": "a", "type": {doubling}}}, {{"name": "b", "type": "r{}"}}"#,
            level - 1
        );
        doubling = format!(r#"{{"type": "record", "name": "r{level}", "fields": [{fields}]}}"#);
    }
    desk.write("x", container(&doubling, 1, b""));
    desk.assert_fails("SELECT * FROM '@x'", "types");
}

#[test]
fn what_avro_cannot_keep_is_refused() {
    let desk = Desk::new("CREATE EXTERNAL TABLE t (at TIMESTAMP) STORED AS AVRO LOCATION '@t'");
    desk.assert_fails(
        "INSERT INTO t VALUES ('2025-01-02 03:04:05.000001')",
        "a finer fraction of a second",
    );
    desk.assert_fails("COPY (SELECT 1 AS `a b`) TO '@x.avro'", "cannot be the name of a field");
}
