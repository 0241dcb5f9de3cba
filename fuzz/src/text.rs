//! CSV, Hive text and JSON. An input's first byte chooses how the rest is read.

use crate::{COLUMNS, exported, read_file};

const SPREADSHEET: &str = "\u{feff}sep=;\r\nReport\r\nid;price;day;note\r\n007;1.234,50;04.03.2025 14:30;\"a;\"\"b\"\"\r\nc\"\r\n\
    2;(12,50);March 4th, 2025 2:30 PM;\\N\r\n;;;\r\n";
const COMMENTED: &str =
    "# a comment\na|b|c|d\n'a|b'|13/04/25|2025-03-04T05:06:07+01:00|1.2E3\n'c'|1/2/25||5-\n";
const RAGGED_JSON: &str =
    r#"[{"a": {"b": [1, 2.5e1, null]}, "c": "\u00e9\ud83d\ude00"}, {"a": 1, "d": "2025-03-04"}]"#;
const HIVE_TEXT: &str = "1\x01a\\\x01b\x010.5\x011.25\x01\\N\x012025-03-04\x012025-03-04 05:06:07\x01true\x01AP8=\x01v\x011\x022\x01k\x031\x042\x011\x02z\n2\n";

type Files = fn() -> Vec<Vec<u8>>;

/// The statements that read a file, and files that they accept.
fn readings() -> Vec<(String, Files)> {
    let table = |format: &str, load: &str| {
        format!("CREATE TABLE t ({COLUMNS}) {format};\n{load};\nSELECT * FROM t")
    };
    let strict_load = |format: &str| table(format, "LOAD DATA INPATH @ INTO TABLE t");
    // Hive takes short rows and bad fields, so these readings go on where a strict one would stop.
    let load = |format: &str| format!("SET emulate=hive4;\n{}", strict_load(format));
    let serde =
        |class: &str, properties: &str| load(&format!("ROW FORMAT SERDE '{class}' {properties}"));
    let csv = || vec![exported("format csv")];
    let json = || vec![exported("format json")];
    vec![
        ("SELECT * FROM @".into(), || {
            let wide = [0xfeff].into_iter().chain("a\tb\n1\té\n".encode_utf16()).flat_map(u16::to_le_bytes).collect();
            let compressed = ["format csv, compression gzip", "format json, compression zstd"].map(exported);
            [[SPREADSHEET, COMMENTED, RAGGED_JSON].map(Vec::from).as_slice(), &compressed, &[wide]].concat()
        }),
        ("SELECT * FROM read_csv(@, ignore_errors = true, null_padding = true, sample_all = true)".into(), csv),
        ("SELECT * FROM read_csv(@, delimiter = '||', encoding = 'shift_jis', rejects = 'only')".into(), || {
            vec![b"a||b\n1||\x93\xfa\n2\n".into()]
        }),
        ("SELECT * FROM read_json(@)".into(), || vec![exported("format json"), RAGGED_JSON.into()]),
        (table("", "COPY t FROM @ (format csv, rejects_table 'rejects')"), csv),
        (table("", "COPY t FROM @ (format json, rejects_table 'rejects')"), json),
        (load(""), || vec![HIVE_TEXT.into()]),
        (load(r"ROW FORMAT DELIMITED ESCAPED BY '\\' TBLPROPERTIES ('skip.footer.line.count' = '1')"), || {
            vec![HIVE_TEXT.into()]
        }),
        (
            serde("org.apache.hadoop.hive.serde2.MultiDelimitSerDe", "WITH SERDEPROPERTIES ('field.delim' = '::')"),
            || vec![HIVE_TEXT.replace('\x01', "::").into()],
        ),
        (serde("org.apache.hadoop.hive.serde2.OpenCSVSerde", ""), csv),
        (serde("org.apache.hadoop.hive.serde2.JsonSerDe", ""), json),
        (strict_load(r"ROW FORMAT DELIMITED ESCAPED BY '\\'"), || {
            vec![HIVE_TEXT.split_inclusive('\n').take(1).collect::<String>().into()]
        }),
    ]
}

pub fn run(input: &[u8]) -> bool {
    let Some((&choice, file)) = input.split_first() else { return false };
    let readings = readings();
    read_file(file, &readings[usize::from(choice) % readings.len()].0)
}

pub fn seeds() -> Vec<Vec<u8>> {
    let of_reading = |(choice, (_, files)): (u8, (String, Files))| {
        files().into_iter().map(move |file| [vec![choice], file].concat())
    };
    (0..).zip(readings()).flat_map(of_reading).collect()
}
