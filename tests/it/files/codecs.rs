//! Compressed text, whole, cut short and as a bomb.

use std::io::Write;

use super::{Desk, gzip, lines};

fn zlib(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

/// One block, in chunks of 1000 bytes.
fn hadoop(text: &[u8], compress: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let mut bytes = (text.len() as u32).to_be_bytes().to_vec();
    for chunk in text.chunks(1000).map(compress) {
        bytes.extend((chunk.len() as u32).to_be_bytes());
        bytes.extend(chunk);
    }
    bytes
}

fn snappy(text: &[u8]) -> Vec<u8> {
    snap::raw::Encoder::new().compress_vec(text).unwrap()
}

fn lz4_frame(text: &[u8]) -> Vec<u8> {
    let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

/// The file that `lzop` makes of a text which it cannot compress.
fn lzop(text: &[u8]) -> Vec<u8> {
    let length = (text.len() as u32).to_be_bytes();
    let versions_and_method = b"\x10\x40\x20\xa0\x09\x40\x01\x05";
    let with_crc32 = 0x100u32.to_be_bytes();
    let checksum = crc32fast::hash(text).to_be_bytes();
    let header = [&b"\x89LZO\0\r\n\x1a\n"[..], versions_and_method, &with_crc32, &[0; 17]];
    [&header.concat()[..], &length, &length, &checksum, text, &[0; 4]].concat()
}

#[test]
fn streams_are_read_whole_or_not_at_all() {
    let desk = Desk::new("");
    let text = lines(1000, |n| format!("{n},x")).into_bytes();
    let mut files = vec![
        ("x.deflate", zlib(&text)),
        ("x.snappy", hadoop(&text, snappy)),
        ("x.lz4", hadoop(&text, lz4_flex::block::compress)),
        ("x.csv.lz4", lz4_frame(&text)),
        ("x.lzo", lzop(&text)),
    ];
    #[cfg(feature = "bzip2")]
    {
        let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
        encoder.write_all(&text).unwrap();
        files.push(("x.bz2", encoder.finish().unwrap()));
    }
    for (name, bytes) in files {
        let query = format!("SELECT count(*), sum(_c0) FROM '@{name}'");
        desk.write(name, bytes.repeat(2));
        assert_eq!(desk.rows(&query), ["2000 999000"], "{name}");
        desk.write(name, &bytes[..bytes.len() * 2 / 3]);
        desk.assert_fails(&query, &format!("cannot read {name}"));
    }
}

#[test]
fn a_bomb_stops_at_the_limit_on_memory() {
    let desk =
        Desk::new("SET memory_limit = '64MB'; CREATE EXTERNAL TABLE t (a STRING) LOCATION '@t'");
    desk.write("t/x.gz", gzip(&"a".repeat(1 << 20)).repeat(2000));
    desk.assert_fails("SELECT count(*) FROM t", "a row is longer than 32 MB");
    // A chunk that claims to hold 4 GB.
    desk.write("x.snappy", b"\xff\xff\xff\xff\0\0\0\x05\xff\xff\xff\xff\x0f");
    desk.assert_fails("SELECT * FROM '@x.snappy'", "a compressed block holds more than");
}

#[cfg(feature = "parquet")]
#[test]
fn a_parquet_page_is_held_to_the_limit_on_memory() {
    let desk = Desk::new("");
    desk.run("COPY (SELECT repeat('a', 40000000) AS a) TO '@x.parquet' (compression 'snappy')");
    assert_eq!(desk.rows("SELECT length(a) FROM '@x.parquet'"), ["40000000"]);
    desk.run("SET memory_limit = '64MB'");
    desk.assert_fails("SELECT length(a) FROM '@x.parquet'", "raise memory_limit");
}

#[cfg(feature = "parquet")]
#[test]
fn a_parquet_list_is_held_to_the_limit_on_memory() {
    let desk = Desk::new("");
    desk.run("COPY (SELECT split(repeat(',', 3000000), ',') AS a) TO '@x.parquet'");
    assert!(desk.bytes("x.parquet").len() < 100_000);
    desk.run("SET memory_limit = '64MB'");
    desk.assert_fails("SELECT size(a) FROM '@x.parquet'", "raise memory_limit");
}
