//! Parquet, ORC and Avro. `foreign_seeds.py` adds seeds in the encodings that skep does not
//! write.

use crate::{exported, read_file};

pub fn run(input: &[u8]) -> bool {
    let reader = match input {
        [b'O', b'R', b'C', ..] => "read_orc",
        [b'O', b'b', b'j', ..] => "read_avro",
        _ => "read_parquet",
    };
    // The filter consults the file's statistics, and the check that follows tests the values that were stored.
    let statements = format!(
        "SELECT count(*) FROM {reader}(@) WHERE n > 1 AND s < 'b';
        CREATE TABLE t AS SELECT * FROM {reader}(@) LIMIT 5000;
        SELECT * FROM t"
    );
    read_file(input, &statements)
}

pub fn seeds() -> Vec<Vec<u8>> {
    let options =
        ["none", "none, timestamp_unit int96, row_group_size 2", "snappy", "gzip", "zstd"];
    let parquet = options.map(|options| format!("format parquet, compression {options}"));
    let others = ["orc", "avro"].map(|name| format!("format {name}, compression none"));
    parquet.iter().chain(&others).map(|options| exported(options)).collect()
}
