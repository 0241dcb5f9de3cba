//! One bar for each row, from an axis at zero.

use unicode_width::UnicodeWidthStr;

use super::data::{ChartData, Series};
use crate::shell::table::clip;
use crate::shell::text::{Palette, bar};

pub fn panel(data: &ChartData, series: &Series, width: usize, style: Palette) -> String {
    let widest = |texts: &[String]| texts.iter().map(|text| text.width()).max().unwrap_or(0);
    let label_width = widest(&data.labels).min(width / 3);
    let value_width = widest(&series.texts);
    // Two gaps and the axis take the rest.
    let cells = width.saturating_sub(label_width + value_width + 5).max(10);

    // The cells are shared between the two sides of the axis. Halves keep the span finite.
    let (least, greatest) = series.range();
    let [below, above] = [-least.min(0.0), greatest.max(0.0)];
    let left_cells = (cells as f64 * (below / 2.0 / (below / 2.0 + above / 2.0))).ceil() as usize;
    let right_cells = (cells - left_cells).max(1);

    let mut panel = String::new();
    for ((label, text), value) in data.labels.iter().zip(&series.texts).zip(&series.values) {
        let label = clip(label, label_width);
        let gap = " ".repeat(label_width.saturating_sub(label.width()));
        let value = value.unwrap_or(0.0);
        let filled =
            if value < 0.0 { (left_cells as f64 * (-value / below)).ceil() as usize } else { 0 };
        let left = " ".repeat(left_cells - filled) + &style.yellow(&"█".repeat(filled));
        let right = if value > 0.0 { bar(value / above, right_cells) } else { String::new() };
        panel += &format!(
            "{label}{gap}  {text:>value_width$} {left}{}{}\n",
            style.dim("│"),
            style.cyan(&right)
        );
    }
    panel
}
