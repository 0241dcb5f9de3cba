//! SequenceFile and RCFile, put together byte by byte.

use super::{Desk, gzip};

const MARKER: &[u8] = &[7; 16];
const GZIP: &str = "org.apache.hadoop.io.compress.GzipCodec";

/// Bytes after their length, which must be below 128.
fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&[i8::try_from(bytes.as_ref().len()).unwrap() as u8], bytes.as_ref()].concat()
}

fn int(value: usize) -> Vec<u8> {
    (value as u32).to_be_bytes().into()
}

/// One row group, with a list of cells for each column.
fn rcfile(columns: &[&[&[u8]]]) -> Vec<u8> {
    let mut key = vec![columns[0].len() as u8];
    let mut cells = Vec::new();
    for column in columns {
        let bytes = column.concat();
        key.extend([bytes.len() as u8; 2]);
        // A length that is repeated is followed by the complement of the count.
        let mut lengths = Vec::new();
        for run in column.chunk_by(|a, b| a.len() == b.len()) {
            lengths.push(run[0].len() as u8);
            lengths.extend((run.len() > 1).then_some(!(run.len() as u8 - 1)));
        }
        key.extend(sized(lengths));
        cells.extend(bytes);
    }
    let metadata =
        [int(1), sized("hive.io.rcfile.column.number"), sized(columns.len().to_string())];
    let lengths = [int(key.len() + cells.len()), int(key.len()), int(key.len())];
    [b"RCF\x01\0", &metadata.concat()[..], MARKER, &lengths.concat(), &key, &cells].concat()
}

#[test]
fn a_sequence_file_may_be_compressed_in_blocks() {
    let desk = Desk::new(
        "CREATE EXTERNAL TABLE t (id INT, note STRING) STORED AS SEQUENCEFILE LOCATION '@t'",
    );
    let classes = [sized("org.apache.hadoop.io.NullWritable"), sized("org.apache.hadoop.io.Text")];
    let header =
        [b"SEQ\x06", &classes.concat()[..], &[1, 1], &sized(GZIP), &int(0), MARKER].concat();
    let parts = ["\0\0", "", "\x06\x02", "\x051\x01a\nb\x012"].map(|part| sized(gzip(part)));
    let block = [&[0xff; 4], MARKER, &[2], &parts.concat()].concat();
    desk.write("t/x", [header, block.clone(), block].concat());
    assert_eq!(desk.rows("SELECT * FROM t"), ["1 a\nb", "2 NULL", "1 a\nb", "2 NULL"]);
    desk.assert_fails("SELECT * FROM '@t'", "CREATE EXTERNAL TABLE ... STORED AS SEQUENCEFILE");
    desk.assert_survives_damage("t/x", "SELECT * FROM t");
}

#[test]
fn an_rcfile_has_binary_cells_by_default() {
    let columns = "n INT, s STRING, d DECIMAL(5,2), at TIMESTAMP, a ARRAY<STRING>";
    let desk =
        Desk::new(&format!("CREATE EXTERNAL TABLE t ({columns}) STORED AS RCFILE LOCATION '@t'"));
    desk.write(
        "t/x",
        rcfile(&[
            &[b"\x01", b"\x02", b"\x86\x01\x2b"],
            &[b"ash", b"\xbf", b""],
            &[b"\x01\x01\x0f", b"\x02\x01\xff", b""],
            &[b"\0\0\0\x3c", b"\x80\0\0\0\x34", b""],
            &[b"\x02\x02\x01x", b"\0", b""],
        ]),
    );
    let rows = [
        "1 ash 1.50 1970-01-01 00:01:00 [null,\"x\"]",
        "2  -0.01 1970-01-01 00:00:00.25 []",
        "-300 NULL NULL NULL NULL",
    ];
    assert_eq!(desk.rows("SELECT * FROM t"), rows);
    assert_eq!(desk.rows("SELECT count(*), max(d) FROM t"), ["3 1.50"]);
    desk.assert_survives_damage("t/x", "SELECT * FROM t");
}

#[test]
fn an_rcfile_may_have_text_cells() {
    let serde = "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.columnar.ColumnarSerDe'";
    let desk = Desk::new(&format!(
        "CREATE EXTERNAL TABLE t (n INT, a ARRAY<INT>) {serde} STORED AS RCFILE LOCATION '@t'"
    ));
    desk.write("t/x", rcfile(&[&[b"10", b"\\N"], &[b"1\x022", b""]]));
    assert_eq!(desk.rows("SELECT * FROM t"), ["10 [1,2]", "NULL []"]);
    desk.assert_fails("INSERT INTO t SELECT * FROM t", "does not write RcFile");
}
