//! DROP, DELETE and VACUUM on a disk that has no room beyond the file.

use std::sync::Arc;

use super::disk::{cut_power, open};
use super::{contents, points, require_sound, sorted_rows};
use crate::api::Database;
use crate::base::error::{ErrorKind, Result};
use crate::storage::device::Device;
use crate::storage::device::faulty::FaultyDevice;

/// A database on which `setup` has run, and whose file can then grow by only `spare` bytes.
fn filled(setup: &str, spare: u64) -> Result<(Arc<FaultyDevice>, Database)> {
    let device = Arc::new(FaultyDevice::default());
    let database = open(&device)?;
    database.connect().execute_batch(setup)?;
    *device.capacity.lock() = Some(device.size()? + spare);
    Ok((device, database))
}

/// A table of `groups` row groups that hardly compress. Each has a bucket of its own, so that they
/// can be small.
fn table(name: &str, groups: usize) -> String {
    format!(
        "CREATE TABLE {name} CLUSTERED BY (n) SORTED BY (n) INTO {groups} BUCKETS
         AS SELECT n, xxhash64(n) AS h, xxhash64(n, 1) AS g, concat('s', n % 9) AS s \
             FROM range({}) r(n);",
        groups * 9000
    )
}

#[test]
fn a_small_hole_is_enough_to_slide_a_large_table_through() -> Result<()> {
    let cases = [("DROP TABLE small", 150_000), ("ALTER TABLE large DROP COLUMN h", 550_000)];
    for (removal, freed) in cases {
        let (device, database) = filled(&(table("small", 1) + &table("large", 8)), 0)?;
        let connection = database.connect();
        let full_size = device.size()?;
        connection.execute_batch(removal)?;
        let query = "SELECT count(*), sum(g % 1000), max(s) FROM large";
        let expected = sorted_rows(&connection, query)?;
        connection.execute_batch("VACUUM")?;
        assert!(
            device.size()? < full_size - freed + 40_000,
            "{removal}: {} of {full_size}",
            device.size()?
        );
        assert_eq!(sorted_rows(&connection, query)?, expected);
        require_sound(&database)?;
    }
    Ok(())
}

#[test]
fn deleted_rows_go_a_few_row_groups_at_a_time() -> Result<()> {
    for deleted in ["n % 2 = 0", "n = 7"] {
        let (device, database) = filled(&table("t", 8), 200_000)?;
        let connection = database.connect();
        let full_size = device.size()?;
        connection.execute_batch(&format!("DELETE FROM t WHERE {deleted}"))?;
        let query = "SELECT count(*), sum(h % 1000), max(s) FROM t";
        let expected = sorted_rows(&connection, query)?;
        connection.execute_batch("VACUUM")?;
        assert_eq!(sorted_rows(&connection, query)?, expected);
        // This counts deleted rows too, as long as they are stored.
        let stored = sorted_rows(&connection, "SELECT sum(row_count) FROM sys.buckets")?;
        assert_eq!(stored, sorted_rows(&connection, "SELECT count(*) FROM t")?);
        assert!(
            deleted == "n = 7" || device.size()? < full_size * 2 / 3,
            "{} of {full_size}",
            device.size()?
        );
        require_sound(&database)?;
    }
    Ok(())
}

#[test]
fn without_room_for_one_row_group_vacuum_says_so() -> Result<()> {
    let (_, database) = filled(&table("t", 2), 0)?;
    let connection = database.connect();
    connection.execute_batch("DELETE FROM t WHERE n = 7")?;
    let error = connection.execute_batch("VACUUM").unwrap_err();
    assert!(
        error.kind() == ErrorKind::DiskFull && error.message().ends_with("deleted from table t"),
        "{error}"
    );
    assert_eq!(sorted_rows(&connection, "SELECT count(*) FROM t")?, ["17999"]);
    require_sound(&database)
}

#[test]
fn inserts_leave_room_for_a_delete_and_a_drop() -> Result<()> {
    let (device, database) =
        filled(&(table("t", 1) + "CREATE TABLE log (h BIGINT) PARTITIONED BY (p INT)"), 20_000)?;
    let connection = database.connect();
    let insert = |day| {
        connection.execute_batch(&format!("INSERT INTO log SELECT h, {day} FROM t WHERE n < 100"))
    };
    assert_eq!((0..1000).find_map(|day| insert(day).err()).unwrap().kind(), ErrorKind::DiskFull);
    connection.execute_batch(
        "DELETE FROM t WHERE n % 9 = 0; DROP TABLE t; VACUUM; INSERT INTO log VALUES (1, 1)",
    )?;
    assert!(device.size()? < 64_000);
    require_sound(&database)
}

#[test]
fn a_power_cut_during_a_vacuum_on_a_full_disk_loses_nothing() -> Result<()> {
    // Wide rows and little memory make row groups of few rows.
    let setup = "SET memory_limit=4MB; SET threads=1;
        CREATE TABLE first AS SELECT xxhash64(n) FROM range(4000) r(n);
        CREATE TABLE t AS SELECT n, repeat(sha2(CAST(n AS STRING), 512), 100) AS s \
            FROM range(600) r(n);
        RESET memory_limit";
    let (device, database) = filled(setup, 0)?;
    let connection = database.connect();
    connection.execute_batch("DELETE FROM t WHERE n % 5 = 0; DROP TABLE first")?;
    let expected = contents(&connection)?;
    let start = device.history().len();
    connection.execute_batch("VACUUM")?;
    let history = device.history();
    for point in points().map(|point| start + 3 * point).take_while(|point| *point <= history.len())
    {
        cut_power(&history[..point], &[&expected])?;
    }
    Ok(())
}
