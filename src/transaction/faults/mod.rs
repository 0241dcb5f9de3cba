//! Sweeps: each fault that the disk or the memory budget can deal, at each point of a workload.
//!
//! A sweep tries one point in `SKEP_STRIDE`, from a start that `SKEP_SEED` chooses.

mod disk;
mod forgery;
mod full_disk;
mod memory;

use crate::api::{Connection, Database};
use crate::base::error::{Result, bail};

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap())
}

fn seed() -> u64 {
    number("SKEP_SEED").unwrap_or(1)
}

/// The points to try, without end.
fn points() -> impl Iterator<Item = usize> {
    let stride = number("SKEP_STRIDE").unwrap_or(3);
    ((seed() % stride) as usize..).step_by(stride as usize)
}

fn sorted_rows(connection: &Connection, sql: &str) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for row in connection.query(sql, ())? {
        let row = row?;
        lines.push(
            (0..row.columns().len())
                .map(|column| row.text(column))
                .collect::<Result<Vec<_>>>()?
                .join(" "),
        );
    }
    lines.sort();
    Ok(lines)
}

/// Every table's rows, and whether each materialized view is fresh.
fn contents(connection: &Connection) -> Result<Vec<String>> {
    let mut lines =
        sorted_rows(connection, "SELECT table_name, state FROM sys.materialized_views")?;
    let tables = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'default'";
    for table in sorted_rows(connection, tables)? {
        lines.extend(sorted_rows(connection, &format!("SELECT * FROM {table}"))?);
        lines.push(table);
    }
    Ok(lines)
}

fn require_sound(database: &Database) -> Result<()> {
    if let Some(problem) = database.check()?.problems.first() {
        bail!(Corrupt, "{problem}");
    }
    Ok(())
}
