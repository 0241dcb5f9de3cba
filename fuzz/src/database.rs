//! Database files whose checksums are made right, so that what is behind them is reached.
//!
//! An input is the used part of a root slot, and then the extents. Any such file must be safe to open, check and read
//! in full. One that passes its check must also be safe to compute on and to change, and must pass again afterwards.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;

use skep::{Connection, Database, OpenOptions, quote_name};

use crate::{COLUMNS, ROWS, assert_sound, attempt, connect, tolerate};

const ROOT_BYTES: usize = 48;
const DATA_START: usize = 12288;

/// Says whether the file passed its check.
pub fn run(input: &[u8]) -> bool {
    let Some((root, extents)) = input.split_first_chunk() else { return false };
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, assemble(*root, extents)).unwrap();
    let Some(database) = tolerate(OpenOptions::new().file_access(false).open(&file)) else {
        return false;
    };
    let (connection, is_sound) =
        (connect(&database), database.check().unwrap().problems.is_empty());
    for (table, columns) in tables(&connection).unwrap_or_default() {
        attempt(&connection, &format!("SELECT * FROM {table}"));
        attempt(&connection, &format!("SHOW CREATE TABLE {table}"));
        if is_sound {
            use_table(&connection, &table, &columns[input.len() % columns.len()]);
        } else {
            attempt(&connection, &format!("DROP TABLE {table}"));
        }
    }
    attempt(&connection, "VACUUM");
    if is_sound {
        assert_sound(&database);
    }
    is_sound
}

fn use_table(connection: &Connection, table: &str, column: &str) {
    let statements = format!(
        "SELECT {column}, count(*) FROM {table} a JOIN {table} b USING ({column}) GROUP BY 1 ORDER BY 1;
         INSERT INTO {table} SELECT * FROM {table} LIMIT 2;
         DELETE FROM {table} WHERE {column} = (SELECT min({column}) FROM {table});
         ALTER TABLE {table} COMPACT 'major'"
    );
    statements.split(";\n").for_each(|sql| _ = attempt(connection, sql));
}

/// Each table's name and columns, as SQL.
fn tables(connection: &Connection) -> Option<Vec<(String, Vec<String>)>> {
    let query = "SELECT table_schema, table_name, column_name FROM information_schema.columns
        WHERE table_schema NOT IN ('sys', 'information_schema')";
    let mut tables: Vec<(String, Vec<String>)> = Vec::new();
    for row in tolerate(connection.query(query, ()))? {
        let row = tolerate(row)?;
        let [database, table, column] =
            [0, 1, 2].map(|column| quote_name(&row.text(column).unwrap()));
        match (tables.last_mut(), format!("{database}.{table}")) {
            (Some((last, columns)), name) if *last == name => columns.push(column),
            (_, name) => tables.push((name, vec![column])),
        }
    }
    Some(tables)
}

fn assemble(mut root: [u8; ROOT_BYTES], extents: &[u8]) -> Vec<u8> {
    let mut file =
        Repair { bytes: [&[0; DATA_START], extents].concat(), checksums: HashMap::new() };
    for extent in root[16..].chunks_mut(16) {
        let (offset, len) = (little_endian(&extent[..8]), little_endian(&extent[8..12]));
        extent[12..].copy_from_slice(
            &file.checksum(offset..offset.saturating_add(len)).unwrap_or_default(),
        );
    }
    for (offset, fields) in
        [(0, &b"\x89SKEP\r\n\x1a\x01\0\0\0\x01"[..]), (4096, &root), (8192, &root)]
    {
        let (body, checksum) = file.bytes[offset..offset + 128].split_at_mut(124);
        body[..fields.len()].copy_from_slice(fields);
        checksum.copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    }
    file.bytes
}

/// Finds references to extents by their look, and so needs no record to be well formed.
struct Repair {
    bytes: Vec<u8>,
    checksums: HashMap<Range<usize>, [u8; 4]>,
}

impl Repair {
    /// The checksum of an extent, once those within it are right.
    fn checksum(&mut self, extent: Range<usize>) -> Option<[u8; 4]> {
        if extent.start < DATA_START
            || !extent.start.is_multiple_of(8)
            || extent.end > self.bytes.len()
        {
            return None;
        }
        if !self.checksums.contains_key(&extent) {
            // This ends a cycle.
            self.checksums.insert(extent.clone(), [0; 4]);
            for place in extent.clone() {
                if let Some((inner, len)) = reference(&self.bytes[place..extent.end])
                    && let Some(checksum) = self.checksum(inner)
                {
                    self.bytes[place + len - 4..place + len].copy_from_slice(&checksum);
                }
            }
            self.checksums
                .insert(extent.clone(), crc32fast::hash(&self.bytes[extent.clone()]).to_le_bytes());
        }
        Some(self.checksums[&extent])
    }
}

/// The extent that `bytes` start by naming, and the length of that reference. Inputs are small enough for 16-bit offsets.
fn reference(bytes: &[u8]) -> Option<(Range<usize>, usize)> {
    let (len, reference_len) = match bytes {
        [251, _, _, len @ ..=250, 252, _, _, _, _, ..] => (usize::from(*len), 9),
        [251, _, _, 251, low, high, 252, _, _, _, _, ..] => (little_endian(&[*low, *high]), 11),
        _ => return None,
    };
    let offset = little_endian(&bytes[1..3]);
    Some((offset..offset + len, reference_len))
}

fn little_endian(bytes: &[u8]) -> usize {
    bytes.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte))
}

pub fn seeds() -> Vec<Vec<u8>> {
    let numbers = |rows| format!("FROM range({rows}) r(n)");
    let star = |layout| {
        format!(
            "CREATE TABLE f PARTITIONED BY (p) AS SELECT 1 AS k, 2 AS p; CREATE TABLE d AS SELECT 1 AS id, 'a' AS name;
             CREATE MATERIALIZED VIEW m TBLPROPERTIES ('layout' = '{layout}') AS SELECT k, name FROM f JOIN d ON k = id"
        )
    };
    let scripts = [
        format!("CREATE TABLE t ({COLUMNS}); INSERT INTO t {ROWS}"),
        format!(
            "CREATE TABLE t (k INT, v STRING) PARTITIONED BY (p DATE) CLUSTERED BY (k) SORTED BY (k DESC) INTO 2 BUCKETS;
             INSERT INTO t SELECT n, n % 3, if(n < 30, '2025-03-04', NULL) {}; DELETE FROM t WHERE k = 4",
            numbers(40)
        ),
        format!("CREATE TABLE t AS SELECT n DIV 900 AS k, CAST(n % 2 AS STRING) AS v {} ORDER BY 2", numbers(4100)),
        format!("CREATE TABLE t AS SELECT n, n * n AS square {}; DELETE FROM t WHERE n % 7 = 0", numbers(100)),
        "CREATE DATABASE d COMMENT 'c'; CREATE TABLE d.t (k INT NOT NULL DEFAULT 7, c CHAR(3)) SKEWED BY (c) ON ('a');
         INSERT INTO d.t VALUES (1, 'a'); ALTER TABLE d.t CHANGE k k STRING; ALTER TABLE d.t ADD COLUMNS (f FLOAT);
         INSERT INTO d.t VALUES (2, 'b', 0.5); CREATE VIEW v AS SELECT k FROM d.t"
            .into(),
        star("redundant"),
        star("indexed"),
    ];
    let seed = |script: String| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("seed.skep");
        let vacuum = format!("VACUUM INTO {}", skep::quote_string(path.to_str().unwrap()));
        Database::open_in_memory()
            .unwrap()
            .connect()
            .execute_batch(&format!("{script}; {vacuum}"))
            .unwrap();
        let file = fs::read(path).unwrap();
        [&file[4096..][..ROOT_BYTES], &file[DATA_START..]].concat()
    };
    scripts.map(seed).into()
}

#[test]
fn a_change_behind_three_checksums_is_reached() {
    let (mut input, file) = (seeds().swap_remove(0), tempfile::NamedTempFile::new().unwrap());
    let places: Vec<_> =
        (0..input.len()).filter(|&place| input[place..].starts_with(b"five")).collect();
    places.into_iter().for_each(|place| input[place] = b'h');
    let (root, extents) = input.split_first_chunk().unwrap();
    fs::write(&file, assemble(*root, extents)).unwrap();
    let row = Database::open(&file).unwrap().connect().query_row("SELECT v FROM t", ()).unwrap();
    assert_eq!(row.text(0).unwrap(), "hive");
}
