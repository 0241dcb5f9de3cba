//! `.layout`: a table's partitions and buckets as bars, so that skew is seen at a glance.

use std::io::Write;

use skep::Row;
use unicode_width::UnicodeWidthStr;

use super::console::Console;
use super::dump;
use super::failure::{Failure, Outcome};
use super::state::Shell;
use super::table::clip;
use super::text::{bar, counted, escape_controls, grouped};

/// A longer chart shows only its longest bars.
const MAX_BARS: usize = 32;
const BAR_CELLS: usize = 24;
const MAX_LABEL_WIDTH: usize = 30;

/// With fewer rows to a bucket than this, an uneven share is chance and not skew.
const LEAST_MEAN: f64 = 100.0;

/// A label, a number of rows and a remark.
type Bar = (String, u64, String);

pub fn layout(shell: &mut Shell, name: &str) -> Outcome {
    let Some(table) = dump::objects(shell, &[name])?.pop().filter(dump::Object::is_stored) else {
        return Err(Failure::Message(format!(
            "{name} has no layout: its rows are not in the database file"
        )));
    };
    let (connection, console) = shell.connection_and_console();
    let select = |columns: &str, from: &str| {
        let sql =
            format!("SELECT {columns} FROM sys.{from} WHERE table_schema = ? AND table_name = ?");
        connection.query(&sql, (&table.database, &table.name))?.collect::<skep::Result<Vec<_>>>()
    };
    let bars = |rows: &[Row], remark: &dyn Fn(&Row) -> skep::Result<String>| {
        rows.iter()
            .map(|row| Ok((row.text(0)?, row.get(1)?, remark(row)?)))
            .collect::<skep::Result<Vec<Bar>>>()
    };

    let partitions = select("partition_name, row_count, bytes, runs, deleted_rows", "partitions")?;
    let total = |column: usize| {
        partitions.iter().map(|row| row.get::<u64>(column)).sum::<skep::Result<u64>>()
    };
    let rows = total(1)?;
    let heading =
        format!("{name}: {}, {}", counted(rows, "row"), storage(total(2)?, total(3)?, total(4)?));
    writeln!(console, "{}", console.style.bold(&escape_controls(&heading)))?;
    for row in select("layout", "tables")?
        .iter()
        .filter(|row| row.is_null(0).is_ok_and(|is_null| !is_null))
    {
        console.print_text(&row.text(0)?)?;
    }
    let mut by_partition =
        bars(&partitions, &|row| Ok(storage(row.get(2)?, row.get(3)?, row.get(4)?)))?;
    by_partition.retain(|(name, ..)| !name.is_empty());
    chart(console, "Partitions", by_partition)?;

    let mut buckets = bars(&select("bucket, row_count", "buckets")?, &|_| Ok(String::new()))?;
    let mean = buckets.iter().map(|bucket| bucket.1).sum::<u64>() as f64 / buckets.len() as f64;
    for (_, rows, remark) in
        buckets.iter_mut().filter(|bucket| bucket.1 as f64 > 1.5 * mean.max(LEAST_MEAN))
    {
        *remark = format!("{:.1} times the mean", *rows as f64 / mean);
    }
    chart(console, "Buckets", buckets)?;

    let share = |row: &Row| {
        Ok(format!("{:.1}% of the rows", 100.0 * row.get::<f64>(1)? / rows.max(1) as f64))
    };
    chart(
        console,
        "Hot keys",
        bars(&select("column_name || ' = ' || value, row_count", "hot_keys")?, &share)?,
    )?;

    let columns = select("column_name, bytes, distinct_count, encodings", "columns")?;
    let column = |row: &Row| {
        Ok([
            row.text(0)?,
            size(row.get(1)?),
            format!("~{} distinct", grouped(row.get(2)?)),
            row.text(3)?,
        ])
    };
    let lines = columns.iter().map(column).collect::<skep::Result<Vec<_>>>()?;
    section(console, "Columns", lines.into_iter().map(Vec::from).collect(), &[1, 2])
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
    match (bytes.max(1).ilog2() / 10).min(4) as usize {
        0 => format!("{bytes} B"),
        unit => format!(
            "{:.1} {}",
            bytes as f64 / (1u64 << (10 * unit)) as f64,
            ["KB", "MB", "GB", "TB"][unit - 1]
        ),
    }
}

fn chart(console: &mut Console, title: &str, mut bars: Vec<Bar>) -> Outcome {
    let mut title = title.to_owned();
    if bars.len() > MAX_BARS {
        title += &format!(" (the largest {MAX_BARS} of {})", grouped(bars.len() as u64));
        bars.sort_by_key(|bar| std::cmp::Reverse(bar.1));
        bars.truncate(MAX_BARS);
    }
    let longest = bars.iter().map(|bar| bar.1).max().unwrap_or(0).max(1) as f64;
    let line = |(label, rows, remark): Bar| {
        vec![label, bar(rows as f64 / longest, BAR_CELLS), grouped(rows), remark]
    };
    section(console, &title, bars.into_iter().map(line).collect(), &[2])
}

/// Prints lines of cells in columns, of which those numbered in `numbers` are aligned to the right.
fn section(
    console: &mut Console,
    title: &str,
    mut lines: Vec<Vec<String>>,
    numbers: &[usize],
) -> Outcome {
    let Some(columns) = lines.first().map(Vec::len) else { return Ok(()) };
    lines
        .iter_mut()
        .for_each(|cells| cells[0] = clip(&escape_controls(&cells[0]), MAX_LABEL_WIDTH));
    let widths: Vec<_> = (0..columns)
        .map(|at| lines.iter().map(|cells| cells[at].width()).max().unwrap_or(0))
        .collect();
    writeln!(console, "\n{}", console.style.bold(title))?;
    for cells in lines {
        let padded = cells.iter().zip(&widths).enumerate().map(|(at, (cell, width))| {
            let padding = " ".repeat(width - cell.width());
            if numbers.contains(&at) {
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
