//! `.layout`: a table's partitions and buckets as bars, so that skew is seen at a glance.

use std::io::Write;

use crate::{Connection, Row};
use unicode_width::UnicodeWidthStr;

use super::console::Console;
use super::dump;
use super::failure::{Failure, ShellResult};
use super::state::Shell;
use super::table::clip;
use super::text::{bar, counted, escape_controls, grouped};

/// A longer chart shows only its longest bars.
const MAX_BARS: usize = 32;
const BAR_CELLS: usize = 24;
const MAX_LABEL_WIDTH: usize = 30;

/// With fewer rows to a bucket than this, an uneven share is chance and not skew.
const LEAST_MEAN: f64 = 100.0;

/// A bucket is remarked on if it has more than this many times the mean.
const SKEW_FACTOR: f64 = 1.5;

/// One line of a chart.
struct Bar {
    label: String,
    rows: u64,
    remark: String,
}

/// What the system tables say of one table.
struct SystemTables<'a> {
    connection: &'a Connection,
    table: &'a dump::CatalogObject,
}

impl SystemTables<'_> {
    fn select(&self, columns: &str, from: &str) -> crate::Result<Vec<Row>> {
        let sql =
            format!("SELECT {columns} FROM sys.{from} WHERE table_schema = ? AND table_name = ?");
        self.connection.query(&sql, (&self.table.database, &self.table.name))?.collect()
    }
}

pub fn layout(shell: &mut Shell, name: &str) -> ShellResult {
    let Some(table) = dump::objects(shell, &[name])?.pop().filter(dump::CatalogObject::is_stored)
    else {
        return Err(Failure::Message(format!(
            "{name} has no layout: its rows are not in the database file"
        )));
    };
    let (connection, console) = shell.connection_and_console();
    let system = SystemTables { connection, table: &table };

    let partitions =
        system.select("partition_name, row_count, bytes, runs, deleted_rows", "partitions")?;
    let total = |column: usize| {
        partitions.iter().map(|row| row.get::<u64>(column)).sum::<crate::Result<u64>>()
    };
    let rows = total(1)?;
    let heading =
        format!("{name}: {}, {}", counted(rows, "row"), storage(total(2)?, total(3)?, total(4)?));
    writeln!(console, "{}", console.style.bold(&escape_controls(&heading)))?;
    for row in system.select("layout", "tables")? {
        if !row.is_null(0)? {
            console.print_text(&row.text(0)?)?;
        }
    }

    let mut by_partition =
        bars(&partitions, |row| Ok(storage(row.get(2)?, row.get(3)?, row.get(4)?)))?;
    // A table that is not partitioned has one partition, with no name.
    by_partition.retain(|bar| !bar.label.is_empty());
    chart(console, "Partitions", by_partition)?;
    chart(console, "Buckets", bucket_bars(&system)?)?;
    chart(console, "Hot keys", hot_key_bars(&system, rows)?)?;
    section(console, "Columns", column_lines(&system)?, &[1, 2])
}

/// A bar for each row, whose first two columns are a label and a number of rows.
fn bars(rows: &[Row], remark: impl Fn(&Row) -> crate::Result<String>) -> crate::Result<Vec<Bar>> {
    rows.iter()
        .map(|row| Ok(Bar { label: row.text(0)?, rows: row.get(1)?, remark: remark(row)? }))
        .collect()
}

fn bucket_bars(system: &SystemTables) -> crate::Result<Vec<Bar>> {
    let mut buckets = bars(&system.select("bucket, row_count", "buckets")?, |_| Ok(String::new()))?;
    let mean = buckets.iter().map(|bucket| bucket.rows).sum::<u64>() as f64 / buckets.len() as f64;
    for bucket in &mut buckets {
        if bucket.rows as f64 > SKEW_FACTOR * mean.max(LEAST_MEAN) {
            bucket.remark = format!("{:.1} times the mean", bucket.rows as f64 / mean);
        }
    }
    Ok(buckets)
}

fn hot_key_bars(system: &SystemTables, table_rows: u64) -> crate::Result<Vec<Bar>> {
    let keys = system.select("column_name || ' = ' || value, row_count", "hot_keys")?;
    bars(&keys, |row| {
        let percent = 100.0 * row.get::<f64>(1)? / table_rows.max(1) as f64;
        Ok(format!("{percent:.1}% of the rows"))
    })
}

fn column_lines(system: &SystemTables) -> crate::Result<Vec<Vec<String>>> {
    let mut lines = Vec::new();
    for row in system.select("column_name, bytes, distinct_count, encodings", "columns")? {
        lines.push(vec![
            row.text(0)?,
            size(row.get(1)?),
            format!("~{} distinct", grouped(row.get(2)?)),
            row.text(3)?,
        ]);
    }
    Ok(lines)
}

fn storage(bytes: u64, runs: u64, deleted_rows: u64) -> String {
    let deleted = if deleted_rows > 0 {
        format!(", {} deleted", grouped(deleted_rows))
    } else {
        String::new()
    };
    format!("{} in {}{deleted}", size(bytes), counted(runs, "run"))
}

fn size(bytes: u64) -> String {
    // Each unit is ten bits more than the last.
    match (bytes.max(1).ilog2() / 10).min(4) as usize {
        0 => format!("{bytes} B"),
        unit => format!(
            "{:.1} {}",
            bytes as f64 / (1u64 << (10 * unit)) as f64,
            ["KB", "MB", "GB", "TB"][unit - 1]
        ),
    }
}

fn chart(console: &mut Console, title: &str, mut bars: Vec<Bar>) -> ShellResult {
    let mut title = title.to_owned();
    if bars.len() > MAX_BARS {
        title += &format!(" (the largest {MAX_BARS} of {})", grouped(bars.len() as u64));
        bars.sort_by_key(|bar| std::cmp::Reverse(bar.rows));
        bars.truncate(MAX_BARS);
    }
    let longest = bars.iter().map(|bar| bar.rows).max().unwrap_or(0).max(1) as f64;
    let line = |Bar { label, rows, remark }| {
        vec![label, bar(rows as f64 / longest, BAR_CELLS), grouped(rows), remark]
    };
    section(console, &title, bars.into_iter().map(line).collect(), &[2])
}

/// Prints lines of cells in columns, under a title. With no lines it prints nothing.
fn section(
    console: &mut Console,
    title: &str,
    mut lines: Vec<Vec<String>>,
    right_aligned: &[usize],
) -> ShellResult {
    let Some(columns) = lines.first().map(Vec::len) else { return Ok(()) };
    for cells in &mut lines {
        cells[0] = clip(&escape_controls(&cells[0]), MAX_LABEL_WIDTH);
    }
    let widths: Vec<_> = (0..columns)
        .map(|at| lines.iter().map(|cells| cells[at].width()).max().unwrap_or(0))
        .collect();
    writeln!(console, "\n{}", console.style.bold(title))?;
    for cells in lines {
        let padded = cells.iter().zip(&widths).enumerate().map(|(at, (cell, width))| {
            let padding = " ".repeat(width - cell.width());
            if right_aligned.contains(&at) {
                format!("  {padding}{cell}")
            } else {
                format!("  {cell}{padding}")
            }
        });
        let line: String = padded.collect();
        writeln!(console, "{}", clip(line.trim_end(), console.width().unwrap_or(usize::MAX)))?;
    }
    Ok(())
}
