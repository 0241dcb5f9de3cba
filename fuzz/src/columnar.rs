//! Parquet and ORC. `foreign_seeds.py` adds seeds in the formats and encodings that skep does not write.

use crate::{exported, read_file};

pub fn run(input: &[u8]) -> bool {
    let reader = if input.starts_with(b"ORC") { "read_orc" } else { "read_parquet" };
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
    options.map(|options| exported(&format!("format parquet, compression {options}"))).into()
}
