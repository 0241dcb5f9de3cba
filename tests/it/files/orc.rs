//! ORC as skep writes it, and every type in each format that a table may declare.

use super::Desk;

const COLUMNS: &str = "id INT, b BOOLEAN, tiny TINYINT, big BIGINT, f FLOAT, d DOUBLE, \
    wide DECIMAL(38,10), s STRING, c CHAR(4), data BINARY, day DATE, at TIMESTAMP, a ARRAY<INT>, \
    m MAP<INT,ARRAY<STRING>>, st STRUCT<x:INT,y:STRING>, u UNIONTYPE<INT,ARRAY<STRING>>";

fn every_type() -> Desk {
    Desk::new(&format!(
        "CREATE TABLE source ({COLUMNS});
         INSERT INTO source SELECT n, n % 2 = 0, -128, 9223372036854775807 - n, 1.5, CAST('NaN' AS DOUBLE),
           -1234567890123456789012345678.0123456789BD, concat('Zoë', n % 3), 'ab', unhex('00ff'),
           '0001-01-01', if(n = 1, '1969-12-31 23:59:59.5', '1066-10-14 09:30:00.123'),
           if(n % 5 = 0, NULL, array(1, NULL)), map(7, array('a', 'b')),
           if(n % 7 = 0, NULL, named_struct('x', CAST(n AS INT), 'y', 'p')),
           create_union(CAST(n % 2 AS INT), 5, array('q', 'r'))
         FROM range(1, 200) r(n);
         INSERT INTO source (id) VALUES (0)"
    ))
}

#[test]
fn a_table_reads_back_every_type_in_its_format() {
    let desk = every_type();
    let expected = desk.rows("SELECT * FROM source ORDER BY id");
    let mut formats = vec!["TEXTFILE".to_string(), "SEQUENCEFILE".into()];
    formats.extend(cfg!(feature = "avro").then(|| "AVRO".into()));
    formats.extend(cfg!(feature = "parquet").then(|| "PARQUET".into()));
    formats.extend(
        ["NONE", "ZLIB", "SNAPPY", "LZ4"]
            .map(|codec| format!("ORC TBLPROPERTIES ('orc.compress' = '{codec}')")),
    );
    for (number, format) in formats.iter().enumerate() {
        let (stored_as, properties) = format.split_once(' ').unwrap_or((format, ""));
        desk.run(&format!(
            "CREATE EXTERNAL TABLE t{number} ({COLUMNS}) STORED AS {stored_as} LOCATION '@{number}' {properties};
             INSERT INTO t{number} SELECT * FROM source"
        ));
        assert_eq!(
            desk.rows(&format!("SELECT * FROM t{number} ORDER BY id")),
            expected,
            "{format}"
        );
    }
    desk.assert_warned(&[]);
}

#[test]
fn damage_to_any_type_is_an_error() {
    let desk = every_type();
    desk.run("COPY source TO '@x.orc' (compression 'none', row_group_size 70)");
    desk.assert_survives_damage("x.orc", "SELECT * FROM '@x.orc'");
}

#[test]
fn a_file_may_have_no_rows() {
    let desk = every_type();
    desk.run("COPY (SELECT * FROM source WHERE id < 0) TO '@x.orc'");
    assert_eq!(desk.rows("SELECT count(u) FROM '@x.orc'"), ["0"]);
}
