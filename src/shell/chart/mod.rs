//! `.chart`: a quick picture of the last result.

mod bars;
mod data;
mod lines;

use std::io::Write;

use self::data::ChartData;
use super::console::Console;
use super::failure::{Failure, ShellResult};
use crate::Rows;

const MAX_BARS: usize = 200;

/// Without being told, rows that have a place on an axis are drawn as a line from this many on.
const MIN_POINTS_OF_LINE: usize = 13;

/// `words` are `[bar|line] [LABEL [VALUE...]]`.
pub fn draw(rows: Rows, words: &[&str], console: &mut Console) -> ShellResult {
    let (kind, columns) = match words {
        [kind @ ("bar" | "line"), columns @ ..] => (Some(*kind), columns),
        columns => (None, columns),
    };
    let data = ChartData::read(rows, columns)?;
    let count = data.labels.len();
    let suits_line = data.places.is_some() && count >= MIN_POINTS_OF_LINE || count > MAX_BARS;
    let is_line = kind.map_or(suits_line, |kind| kind == "line");
    if !is_line && count > MAX_BARS {
        return Err(Failure::Message(format!(
            "a bar chart has at most {MAX_BARS} rows; add a LIMIT, or use .chart line"
        )));
    }
    let width = console.width().unwrap_or(80).clamp(40, 120);
    // Each column has a panel, with a scale of its own.
    for (index, series) in data.series.iter().enumerate() {
        let title =
            format!("{}{} by {}", if index == 0 { "" } else { "\n" }, series.name, data.label_name);
        writeln!(console, "{}", console.style.bold(&title))?;
        let panel = if is_line { lines::panel } else { bars::panel };
        let text = panel(&data, series, width, console.style);
        console.write_all(text.as_bytes())?;
    }
    Ok(())
}
