//! A line through the rows, drawn in Braille's dots, of which a cell has two across and four down.

use unicode_width::UnicodeWidthStr;

use super::data::{ChartData, Series, range_of};
use crate::shell::table::clip;
use crate::shell::text::Palette;

const HEIGHT: usize = 12;

struct Canvas {
    /// For each cell, a bit for each of its dots. The first line is the lowest.
    lines: Vec<Vec<u8>>,
}

impl Canvas {
    fn dot(&mut self, x: usize, y: usize) {
        const BITS: [[u8; 4]; 2] = [[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]];
        self.lines[y / 4][x / 2] |= BITS[x % 2][y % 4];
    }

    fn connect(&mut self, from: [f64; 2], to: [f64; 2]) {
        let steps = (to[0] - from[0]).abs().max((to[1] - from[1]).abs()).ceil().max(1.0);
        for step in 0..=steps as usize {
            let [x, y] =
                [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * step as f64 / steps);
            self.dot(x.round() as usize, y.round() as usize);
        }
    }
}

/// Where `value` lies in a range that is `dots` long. Halves keep the span finite.
fn scaled(value: f64, (least, greatest): (f64, f64), dots: usize) -> f64 {
    let span = greatest / 2.0 - least / 2.0;
    let share = if span > 0.0 { (value / 2.0 - least / 2.0) / span } else { 0.5 };
    share * (dots - 1) as f64
}

pub fn panel(data: &ChartData, series: &Series, width: usize, style: Palette) -> String {
    // The rows in their order along the axis.
    let place = |row: usize| data.places.as_ref().map_or(Some(row as f64), |places| places[row]);
    let mut rows: Vec<_> =
        (0..data.labels.len()).filter_map(|row| Some((place(row)?, row))).collect();
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let across = range_of(rows.iter().map(|(place, _)| *place));
    let upward = series.range();

    let text_of = |wanted: f64| {
        let row = series.values.iter().position(|value| *value == Some(wanted));
        row.map_or(String::new(), |row| clip(&series.texts[row], width / 2))
    };
    let [lowest, highest] = [upward.0, upward.1].map(text_of);
    let margin = lowest.width().max(highest.width());
    let cells = width - margin - 3;

    // A missing value breaks the line.
    let mut canvas = Canvas { lines: vec![vec![0; cells]; HEIGHT] };
    let mut previous = None;
    for &(place, row) in &rows {
        let point = series.values[row]
            .map(|value| [scaled(place, across, 2 * cells), scaled(value, upward, 4 * HEIGHT)]);
        if let Some(point) = point {
            canvas.connect(previous.unwrap_or(point), point);
        }
        previous = point;
    }

    let mut panel = String::new();
    for (height, line) in canvas.lines.iter().enumerate().rev() {
        let (mark, axis) = match height {
            0 => (&*lowest, "┤"),
            _ if height == HEIGHT - 1 => (&*highest, "┤"),
            _ => ("", "│"),
        };
        let character = |&dots: &u8| {
            char::from_u32(0x2800 + u32::from(dots)).filter(|_| dots != 0).unwrap_or(' ')
        };
        let dots: String = line.iter().map(character).collect();
        panel += &format!("{mark:>margin$} {}{}\n", style.dim(axis), style.cyan(dots.trim_end()));
    }
    let [first, last] = [rows.first(), rows.last()]
        .map(|end| end.map_or(String::new(), |&(_, row)| clip(&data.labels[row], cells / 2 - 1)));
    let gap = " ".repeat(cells.saturating_sub(first.width() + last.width()));
    let axis = style.dim(&format!("└{}", "─".repeat(cells)));
    panel + &format!("{:margin$} {axis}\n{:margin$}  {first}{gap}{last}\n", "", "")
}
