//! Parquet and ORC that other libraries wrote, whole and damaged.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, ListBuilder, MapBuilder, StringBuilder};
use arrow_array::*;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::data_type::Int32Type;
use parquet::file::metadata::{
    ColumnChunkMetaDataBuilder, ParquetMetaDataReader, ParquetMetaDataWriter,
};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::Desk;

const ROWS: i64 = 3000;

fn parquet(batch: &RecordBatch, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// In stripes of 500 rows.
fn orc(batch: &RecordBatch) -> Vec<u8> {
    let desk = Desk::new("");
    desk.write("source", parquet(batch, WriterProperties::builder()));
    desk.run("COPY (SELECT * FROM '@source') TO '@x.orc' (row_group_size 500, compression 'none')");
    std::fs::read(desk.path("x.orc")).unwrap()
}

fn sample(rows: i64) -> RecordBatch {
    let sparse = || (0..rows).map(|n| (n % 7 != 3 && !(1000..1500).contains(&n)).then_some(n));
    let mut lists = ListBuilder::new(ListBuilder::new(Int32Builder::new()));
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for n in sparse() {
        for item in 0..n.unwrap_or(0) % 3 {
            lists.values().append_value(
                [Some(item as i32), None].into_iter().take(n.unwrap_or(0) as usize % 4),
            );
            maps.keys().append_value(format!("k{item}"));
            maps.values().append_value(item as i32);
        }
        lists.append(n.is_some());
        maps.append(n.is_some()).unwrap();
    }
    let decimals = |precision| {
        sparse()
            .map(|n| n.map(|n| i128::from(n - 5)))
            .collect::<Decimal128Array>()
            .with_precision_and_scale(precision, 2)
    };
    let columns: [(&str, ArrayRef); 10] = [
        ("N", Arc::new(Int64Array::from_iter_values(0..rows))),
        (
            "s",
            Arc::new(
                sparse()
                    .map(|n| n.map(|n| format!("é{}", "x".repeat(n as usize % 150))))
                    .collect::<StringArray>(),
            ),
        ),
        ("f", Arc::new(sparse().map(|n| n.map(|n| n as f32 / 4.0)).collect::<Float32Array>())),
        ("b", Arc::new(sparse().map(|n| n.map(|n| n % 2 == 0)).collect::<BooleanArray>())),
        ("u", Arc::new(sparse().map(|n| n.map(|n| u32::MAX - n as u32)).collect::<UInt32Array>())),
        ("small", Arc::new(decimals(7).unwrap())),
        ("wide", Arc::new(decimals(30).unwrap())),
        (
            "at",
            Arc::new(
                sparse()
                    .map(|n| n.map(|n| n * 86_400_000 * 365))
                    .collect::<TimestampMillisecondArray>(),
            ),
        ),
        ("lists", Arc::new(lists.finish())),
        ("m", Arc::new(maps.finish())),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Counts the rows in which the sample's first four columns are as they were made.
const RIGHT_ROWS: &str =
    "SELECT count(*) FROM (SELECT *, if(n % 7 = 3 OR n BETWEEN 1000 AND 1499, NULL, n) AS m0 FROM '@x') x
    WHERE s <=> concat('é', repeat('x', CAST(m0 % 150 AS INT))) AND f <=> m0 / 4 AND b <=> (m0 % 2 = 0)";

#[test]
fn a_repeated_key_takes_its_last_value_and_keys_may_not_merge_in_a_load() {
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for entries in [&[("1", 1)][..], &[("1", 2), ("2", 3), ("1", 4)], &[("1", 5), ("+1", 6)]] {
        for (key, value) in entries {
            maps.keys().append_value(key);
            maps.values().append_value(*value);
        }
        maps.append(true).unwrap();
    }
    let batch = RecordBatch::try_from_iter([("m", Arc::new(maps.finish()) as ArrayRef)]).unwrap();
    let merged = [r#"{"1":1}"#, r#"{"1":4,"2":3}"#, r#"{"1":5,"+1":6}"#];
    let desk = Desk::new("CREATE TABLE t (m MAP<INT,INT>)");
    desk.write("x", parquet(&batch, WriterProperties::builder()));
    assert_eq!(desk.rows("SELECT m FROM '@x'"), merged);
    desk.assert_fails("COPY t FROM '@x'", "row 3");

    let connection = skep::Database::open_in_memory().unwrap().connect();
    connection.execute("CREATE TABLE t (m MAP<STRING,INT>)", ()).unwrap();
    let mut appender = connection.appender("t").unwrap();
    skep::arrow59::append(&mut appender, &batch.slice(1, 1)).unwrap();
    appender.finish().unwrap();
    assert_eq!(connection.query_row("SELECT m FROM t", ()).unwrap().text(0).unwrap(), merged[1]);
}

#[test]
fn every_page_layout_and_encoding_gives_the_same_rows() {
    let desk = Desk::new("");
    let usual =
        || WriterProperties::builder().set_write_batch_size(100).set_data_page_row_count_limit(300);
    let layouts = [
        usual(),
        usual().set_dictionary_enabled(false).set_compression(Compression::SNAPPY),
        usual().set_dictionary_page_size_limit(2000).set_max_row_group_row_count(Some(1100)),
        usual()
            .set_writer_version(WriterVersion::PARQUET_2_0)
            .set_compression(Compression::ZSTD(Default::default())),
        usual()
            .set_writer_version(WriterVersion::PARQUET_2_0)
            .set_dictionary_enabled(false)
            .set_column_encoding("f".into(), Encoding::BYTE_STREAM_SPLIT),
    ];
    let more = "AND u <=> 4294967295 - m0 AND small * 100 <=> m0 - 5 AND wide <=> small AND datediff(`at`, '1970-01-01') <=> m0 * 365
        AND size(lists) = coalesce(m0 % 3, -1) AND m['k1'] <=> if(m0 % 3 = 2, 1, NULL)";
    for layout in layouts {
        desk.write("x", parquet(&sample(ROWS), layout));
        assert_eq!(desk.rows(&format!("{RIGHT_ROWS} {more}")), [ROWS.to_string()]);
        assert_eq!(
            desk.rows("SELECT lists FROM '@x' WHERE n < 5"),
            ["[]", "[[0]]", "[[0,null],[1,null]]", "NULL", "[[]]"]
        );
    }
}

#[test]
fn orc_is_read_stripe_by_stripe_and_by_position_where_it_has_no_names() {
    let desk = Desk::new("CREATE TABLE t (id INT, name STRING)");
    let batch = sample(ROWS).project(&[0, 1, 2, 3]).unwrap();
    desk.write("x", orc(&batch));
    assert_eq!(desk.rows(RIGHT_ROWS), [ROWS.to_string()]);
    assert_eq!(desk.rows("SELECT count(*) FROM '@x'"), [ROWS.to_string()]);
    let unnamed = [("_col0", batch.column(0).slice(1, 1)), ("_col1", batch.column(1).slice(1, 1))];
    desk.write("x", orc(&RecordBatch::try_from_iter(unnamed).unwrap()));
    desk.run("LOAD DATA INPATH '@x' INTO TABLE t");
    assert_eq!(desk.rows("SELECT * FROM t"), ["1 éx"]);
}

#[test]
fn row_groups_and_columns_that_a_query_does_not_need_are_not_read() {
    let desk = Desk::new("");
    let mut bytes =
        parquet(&sample(ROWS), WriterProperties::builder().set_max_row_group_row_count(Some(1000)));
    bytes[4..24].fill(0xff);
    desk.write("x", bytes);
    desk.assert_fails(
        "SELECT max(n + 1) FROM '@x'",
        "cannot read x, row group 0: column N: the file is damaged",
    );
    assert_eq!(desk.rows("SELECT count(b) FROM '@x'"), ["2142"]);
    for (filter, count) in [
        ("n >= 1000", "2000"),
        ("n IN (-1, 2999)", "1"),
        ("n = 1000 OR n > 2997", "3"),
        ("n IS NULL", "0"),
    ] {
        assert_eq!(desk.rows(&format!("SELECT count(*) FROM '@x' WHERE {filter}")), [count]);
    }
}

#[test]
fn statistics_do_not_hide_nan() {
    let desk = Desk::new("");
    let values: ArrayRef = Arc::new(Float64Array::from(vec![1.0, f64::NAN]));
    desk.write(
        "x",
        parquet(&RecordBatch::try_from_iter([("v", values)]).unwrap(), WriterProperties::builder()),
    );
    assert_eq!(desk.rows("SELECT v FROM '@x' WHERE v > 5"), ["NaN"]);
}

#[test]
fn copy_converts_only_what_fits() {
    let desk = Desk::new("");
    desk.write("x", parquet(&sample(200), WriterProperties::builder()));
    for (column, expected) in [
        ("n TINYINT", "x, row 129, column n: \"128\" does not fit TINYINT"),
        ("small DECIMAL(5,1)", "row 1, column small: \"-0.05\" does not fit DECIMAL(5,1)"),
        ("f INT", "row 2, column f: \"0.25\" does not fit INT"),
        ("s VARCHAR(2)", "row 3, column s"),
        ("u FLOAT", "row 1, column u: \"4294967295\" does not fit FLOAT"),
        ("lists INT", "cannot be read as int"),
    ] {
        desk.assert_fails(
            &format!("DROP TABLE IF EXISTS t; CREATE TABLE t ({column}); COPY t FROM '@x' (ignore_extra_columns)"),
            expected,
        );
    }
    desk.run("CREATE TABLE u (wide DECIMAL(6,3), n STRING, `at` DATE, f DECIMAL(5,2), lists ARRAY<ARRAY<STRING>>); COPY u FROM '@x' (ignore_extra_columns)");
    assert_eq!(desk.rows("SELECT * FROM u WHERE n = '1'"), [r#"-0.040 1 1971-01-01 0.25 [["0"]]"#]);
}

#[test]
fn a_parquet_footer_that_would_exhaust_memory_or_the_stack_is_refused() {
    let desk = Desk::new("");
    let group = |children: &[u8]| [b"\x35\x00\x18\x01g\x15", children, b"\x00"].concat();
    let (leaf, billions) = (b"\x15\x02\x25\x00\x18\x01n\x00".to_vec(), b"\xfe\xff\xff\xff\x07");
    let cases = [
        ([&b"\x2c"[..], &group(b"\x02"), &leaf, b"\x16\x00\x19\xfc", billions].concat(), "damaged"),
        ([&b"\x2c"[..], &group(billions), &leaf].concat(), "its schema ends early"),
        (
            [&b"\xfc\x81\x80\x04"[..], &group(b"\x02").repeat(1 << 16), &leaf].concat(),
            "nested more than 64 deep",
        ),
    ];
    for (schema_onwards, expected) in cases {
        let footer = [&b"\x15\x02\x19"[..], &schema_onwards, b"\x00"].concat();
        desk.write(
            "x",
            [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat(),
        );
        desk.assert_fails("SELECT * FROM '@x'", expected);
    }
}

#[test]
fn a_parquet_page_that_claims_too_many_strings_is_refused() {
    let (desk, strings) =
        (Desk::new(""), Arc::new(StringArray::from(vec!["long enough"; 3])) as ArrayRef);
    let batch = RecordBatch::try_from_iter([("s", strings)]).unwrap();
    for encoding in [Encoding::DELTA_LENGTH_BYTE_ARRAY, Encoding::DELTA_BYTE_ARRAY] {
        let whole = parquet(
            &batch,
            WriterProperties::builder().set_dictionary_enabled(false).set_encoding(encoding),
        );
        // Blocks of 128 in 4 parts, and then the count.
        let count = whole.windows(4).rposition(|header| header == [0x80, 1, 4, 3]).unwrap() + 3;
        desk.write(
            "x",
            [&whole[..count], b"\xff\xff\xff\xff\xff\x01", &whole[count + 6..]].concat(),
        );
        desk.assert_fails("SELECT * FROM '@x'", "impossible number of values");
    }
}

/// One row of `struct<a: array<int>>`, whose array is of the given type and has the given stream of
/// lengths.
fn orc_with_an_array(item_type: u8, lengths: &[u8]) -> Vec<u8> {
    let message = |field: u8, parts: &[&[u8]]| {
        [&[field << 3 | 2, parts.concat().len() as u8], &parts.concat()[..]].concat()
    };
    let streams = [
        message(1, &[&[8, 2, 16, 1, 24, lengths.len() as u8]]),
        message(1, &[&[8, 1, 16, 2, 24, 2]]),
    ];
    let stripe_footer = [streams.concat(), message(2, &[&[8, 0]]).repeat(3)].concat();
    let stripe = message(
        3,
        &[&[8, 3, 16, 0, 24, lengths.len() as u8 + 2, 32, stripe_footer.len() as u8, 40, 1]],
    );
    let types = [
        message(4, &[&[8, 12, 16, 1], &message(3, &[b"a"])]),
        message(4, &[&[8, 10, 16, item_type]]),
    ];
    let footer = [stripe, types.concat(), message(4, &[&[8, 3]]), vec![48, 1]].concat();
    [b"ORC", lengths, &[0xff, 14], &stripe_footer, &footer, &[8, footer.len() as u8, 40, 0, 4]]
        .concat()
}

#[test]
fn an_orc_file_that_would_exhaust_memory_or_the_stack_is_refused() {
    let (desk, query) = (Desk::new(""), "SELECT * FROM read_orc('@x')");
    desk.write("x", orc_with_an_array(2, &[0xff, 1]));
    assert_eq!(desk.rows(query), ["[7]"]);
    desk.write("x", orc_with_an_array(1, &[0xff, 1]));
    desk.assert_fails(query, "its types do not form a tree");
    desk.write("x", orc_with_an_array(2, b"\xff\xff\xff\xff\xff\x0f"));
    desk.assert_fails(query, "when it is decoded");
}

#[test]
fn a_damaged_file_is_an_error_even_where_its_library_panics() {
    let seed = fastrand::u64(..);
    println!("seed {seed}");
    let (desk, mut random, batch) = (Desk::new(""), fastrand::Rng::with_seed(seed), sample(20));
    let files = [
        ("parquet", parquet(&batch, WriterProperties::builder())),
        ("orc", orc(&batch.project(&[0, 1, 2, 3]).unwrap())),
    ];
    for (format, whole) in files {
        let sql = format!("SELECT * FROM read_{format}('@x')");
        for length in [0, 3, whole.len() / 2, whole.len() - 1] {
            desk.write("x", &whole[..length]);
            desk.assert_fails(&sql, "cannot read x");
        }
        for _ in 0..300 {
            let (mut bytes, at) = (whole.clone(), random.usize(..whole.len()));
            bytes[at] = random.u8(..);
            desk.write("x", &bytes);
            let result = crate::common::try_rows(&desk.connection, &desk.sql(&sql));
            assert!(
                !matches!(&result, Err(error) if error.kind() == skep::ErrorKind::Internal),
                "{format}, byte {at}: {result:?}"
            );
        }
    }
}

#[test]
fn a_whole_number_is_not_rounded_into_a_double() {
    let desk = Desk::new(
        "CREATE TABLE t (n DOUBLE); COPY (SELECT CAST(9007199254740993 AS DECIMAL(20,0)) AS n) TO '@x.parquet'",
    );
    desk.assert_fails("COPY t FROM '@x.parquet'", "9007199254740993");
}

#[test]
fn a_string_that_is_not_utf8_is_an_error() {
    let desk = Desk::new("");
    let strings: ArrayRef = Arc::new(StringArray::from(vec!["ab~~cd"]));
    let batch = RecordBatch::try_from_iter([("s", strings)]).unwrap();
    for mut bytes in [parquet(&batch, WriterProperties::builder()), orc(&batch)] {
        let at = bytes.windows(2).position(|pair| pair == b"~~").unwrap();
        bytes[at] = 0xe9;
        desk.write("x", bytes);
        desk.assert_fails("SELECT s FROM '@x'", "UTF");
    }
}

#[test]
fn reading_a_file_leaves_the_programs_panic_hook_in_place() {
    if !crate::common::is_in_own_process() {
        return;
    }
    let usual = std::panic::take_hook();
    let ours = Box::new(move |panic: &std::panic::PanicHookInfo| usual(panic));
    let address = &raw const *ours;
    std::panic::set_hook(ours);
    assert_eq!(
        Desk::new("COPY (SELECT 7 AS n) TO '@x.parquet'").rows("SELECT n FROM '@x.parquet'"),
        ["7"]
    );
    assert!(std::ptr::addr_eq(&raw const *std::panic::take_hook(), address));
}

/// The file with another footer, as `change` makes it of each column chunk.
fn with_chunks_changed(
    file: &[u8],
    change: impl Fn(ColumnChunkMetaDataBuilder) -> ColumnChunkMetaDataBuilder,
) -> Vec<u8> {
    let metadata =
        ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(file.to_vec()));
    let mut builder = metadata.unwrap().into_builder();
    let mut groups = builder.take_row_groups();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        *chunk = change(chunk.clone().into_builder()).build().unwrap();
    }
    let mut changed = file.to_vec();
    ParquetMetaDataWriter::new(&mut changed, &builder.set_row_groups(groups).build())
        .finish()
        .unwrap();
    changed
}

#[test]
fn a_dictionary_offset_of_zero_means_none() {
    let desk = Desk::new("");
    let file = parquet(&sample(10), WriterProperties::builder().set_dictionary_enabled(false));
    desk.write("x", &file);
    let rows = desk.rows("SELECT * FROM '@x'");
    desk.write("x", with_chunks_changed(&file, |chunk| chunk.set_dictionary_page_offset(Some(0))));
    assert_eq!(desk.rows("SELECT * FROM '@x'"), rows);
}

#[test]
fn a_repeated_field_needs_no_annotation_nor_the_footer_a_total() {
    let schema = parse_message_type("message m { repeated int32 n; }").unwrap();
    let mut writer =
        SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let levels = [[1, 1, 0, 1], [0, 1, 0, 0]];
    column
        .typed::<Int32Type>()
        .write_batch(&[7, 8, 9], Some(&levels[0]), Some(&levels[1]))
        .unwrap();
    column.close().unwrap();
    group.close().unwrap();
    let mut file = writer.into_inner().unwrap();
    // In the footer, the total of three rows is followed by a list of one row group.
    let total = file.windows(4).position(|bytes| bytes == b"\x16\x06\x19\x1c").unwrap();
    file[total + 1] = 0;

    let desk = Desk::new("");
    desk.write("x", file);
    assert_eq!(desk.rows("SELECT n FROM '@x'"), ["[7,8]", "[]", "[9]"]);
}
