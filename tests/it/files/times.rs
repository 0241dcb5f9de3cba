//! Dates and timestamps in Parquet, as Hive and Spark mark them; and what skep's own files promise.

use std::sync::Arc;

use parquet::data_type::{Int32Type, Int96, Int96Type};
use parquet::file::metadata::KeyValue;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::Desk;

/// The hybrid calendar's 0001-01-01, and noon on 2024-07-01.
fn file(schema_name: &str, keys: &[(&str, &str)]) -> Vec<u8> {
    let schema = format!("message {schema_name} {{ required int32 d (DATE); required int96 t; }}");
    let schema = Arc::new(parse_message_type(&schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut days = group.next_column().unwrap().unwrap();
    days.typed::<Int32Type>().write_batch(&[-719_164], None, None).unwrap();
    days.close().unwrap();
    let noon = 12 * 3600 * 1_000_000_000u64;
    let time = Int96::from(vec![noon as u32, (noon >> 32) as u32, 2_460_493]);
    let mut times = group.next_column().unwrap().unwrap();
    times.typed::<Int96Type>().write_batch(&[time], None, None).unwrap();
    times.close().unwrap();
    group.close().unwrap();
    for (key, value) in keys {
        writer.append_key_value_metadata(KeyValue::new(key.to_string(), value.to_string()));
    }
    writer.into_inner().unwrap()
}

#[test]
fn the_footer_says_which_calendar_and_zone_a_file_has() {
    let desk = Desk::new("");
    let hive_4 = [("writer.time.zone", "PST"), ("writer.date.proleptic", "true")];
    for (schema_name, keys, expected) in [
        ("schema", &[][..], "0000-12-30 2024-07-01 12:00:00"),
        ("hive_schema", &[], "0001-01-01 2024-07-01 12:00:00"),
        ("hive_schema", &[("writer.time.zone", "GMT+08:00")], "0001-01-01 2024-07-01 20:00:00"),
        ("hive_schema", &hive_4, "0000-12-30 2024-07-01 05:00:00"),
        (
            "spark_schema",
            &[("org.apache.spark.version", "2.4.8")],
            "0001-01-01 2024-07-01 12:00:00",
        ),
        (
            "spark_schema",
            &[("org.apache.spark.version", "3.0.0")],
            "0000-12-30 2024-07-01 12:00:00",
        ),
    ] {
        desk.write("x", file(schema_name, keys));
        let query = format!("SELECT * FROM '@x' WHERE d = DATE '{}'", &expected[..10]);
        assert_eq!(desk.rows(&query), [expected], "{keys:?}");
    }
}

#[test]
fn a_day_that_hives_calendar_lacks_is_not_written_for_hive() {
    let desk = Desk::new("");
    let query = "SELECT array(DATE '1582-10-10') AS days";
    desk.assert_fails(
        &format!("INSERT OVERWRITE DIRECTORY '@x' STORED AS PARQUET {query}"),
        "1582-10-10 is not a day of Hive's calendar",
    );
    desk.run(&format!("COPY ({query}) TO '@x.parquet'"));
    assert_eq!(desk.rows("SELECT days[0] FROM '@x.parquet'"), ["1582-10-10"]);
}

#[test]
fn a_chunk_with_nan_has_no_range() {
    let desk = Desk::new(
        "CREATE TABLE t (plain DOUBLE, odd DOUBLE); INSERT INTO t VALUES (1, 1), (2, CAST('NaN' AS DOUBLE))",
    );
    desk.run("COPY t TO '@x.parquet'");
    let reader = SerializedFileReader::new(bytes::Bytes::from(desk.bytes("x.parquet"))).unwrap();
    let chunks = reader.metadata().row_group(0).columns().iter();
    let has_range: Vec<_> = chunks
        .map(|chunk| chunk.statistics().is_some_and(|it| it.max_bytes_opt().is_some()))
        .collect();
    assert_eq!(has_range, [true, false]);
}

#[test]
fn copy_leaves_out_the_fields_that_a_tables_struct_lacks() {
    let desk = Desk::new("CREATE TABLE t (place STRUCT<city:STRING>)");
    desk.run(
        "COPY (SELECT named_struct('street', 'High', 'city', 'Oslo') AS place) TO '@x.parquet'",
    );
    desk.run("COPY t FROM '@x.parquet'");
    desk.assert_warned(&["1 spare value was left out; the first: x.parquet, row 1, column place"]);
    assert_eq!(desk.rows("SELECT place.city FROM t"), ["Oslo"]);
}
