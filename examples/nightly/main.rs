//! Tests a Hive job from Rust: `cargo test --example nightly`. Run as a program, it prints what the job computes.

use skep::{Connection, Database, Result};

/// A database of its own with the tables and their rows. A larger fixture would be a file, for `Database::open_copy`.
fn warehouse() -> Result<Connection> {
    let connection = Database::open_in_memory()?.connect();
    connection.execute_batch(include_str!("schema.hql"))?;
    connection.execute_batch(include_str!("fixture.hql"))?;
    Ok(connection)
}

/// Runs the job for one day, and returns each tag's users.
fn run_job(connection: &Connection, day: &str) -> Result<Vec<(String, u64)>> {
    connection.set("hivevar:ds", day)?;
    connection.execute_batch(include_str!("job.hql"))?;
    let rows =
        connection.query("SELECT tag, users FROM tag_counts WHERE ds = ? ORDER BY tag", [day])?;
    rows.map(|row| row.and_then(|row| Ok((row.get("tag")?, row.get("users")?)))).collect()
}

fn main() -> Result<()> {
    for (tag, users) in run_job(&warehouse()?, "2025-03-01")? {
        println!("{tag}: {users}");
    }
    Ok(())
}

#[test]
fn a_user_counts_once_for_each_tag_however_often_the_day_is_run() -> Result<()> {
    let connection = warehouse()?;
    for _ in 0..2 {
        assert_eq!(run_job(&connection, "2025-03-01")?, [("honey".into(), 2), ("wax".into(), 1)]);
    }
    Ok(())
}

#[test]
fn a_user_with_no_country_is_kept() -> Result<()> {
    let connection = warehouse()?;
    run_job(&connection, "2025-03-01")?;
    let tags: Vec<String> =
        connection.query_row("SELECT tags FROM user_tags WHERE country IS NULL", ())?.get(0)?;
    assert_eq!(tags, ["honey"]);
    Ok(())
}
