//! Results as a table for people: fitted to the terminal, with the middle of a long one left out.

use std::collections::VecDeque;
use std::io::Write;

use crate::{Column, Row, Rows, Type};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::console::Console;
use super::failure::ShellResult;
use super::text::{Palette, counted, escape_controls};

type Paint = fn(Palette, &str) -> String;

/// An untrimmed result is drawn as one table per this many rows, so that it need not fit in memory.
const PAGE_ROWS: usize = 10_000;

/// Text is cut down to this width before whole columns are left out. A number is never cut.
const NARROWEST: usize = 12;

/// The width of the border and the padding that each column adds.
const FRAME: usize = 3;

/// A row's cells. `None` is NULL.
type Cells = Vec<Option<String>>;

/// Prints the rows, or only the first and last of them if there are more than `max_rows`.
pub fn print(mut rows: Rows, max_rows: Option<usize>, console: &mut Console) -> ShellResult {
    let columns = rows.columns().to_vec();
    // The rows shown or left out so far.
    let mut total = 0;
    // Each pass draws one page. With `max_rows` there is only one.
    loop {
        let page = Page::read(&mut rows, max_rows)?;
        total += page.rows;
        let layout = TableLayout::fit(&columns, &page.lines, console.width());
        // An empty result shows its heading, but an empty page after a full one is not drawn.
        if !page.lines.is_empty() || total == 0 {
            console.write_all(layout.draw(&columns, &page.lines, console.style).as_bytes())?;
        }
        if page.is_last {
            let mut summary = counted(total, "row");
            if page.left_out > 0 {
                summary += &format!(" ({} shown; see .maxrows)", total - page.left_out);
            }
            if layout.slots.iter().any(|slot| slot.column.is_none()) {
                summary +=
                    &format!(", {} columns ({} shown)", columns.len(), layout.slots.len() - 1);
            }
            if page.left_out > 0 || layout.is_cut {
                summary += "; .pager shows all";
            }
            return Ok(writeln!(console, "{}", console.style.dim(&summary))?);
        }
    }
}

/// Whether a table of the rows would be wider than `width`.
pub fn is_wider(mut rows: Rows, width: usize) -> crate::Result<bool> {
    let page = Page::read(&mut rows, None)?;
    Ok(TableLayout::fit(rows.columns(), &page.lines, Some(width)).is_cut)
}

/// The rows that are drawn as one table.
struct Page {
    /// The rows to show, with a line of `⋮` in place of any that are left out.
    lines: Vec<Cells>,
    /// How many rows were read, shown or not.
    rows: u64,
    left_out: u64,
    is_last: bool,
}

impl Page {
    fn read(rows: &mut Rows, max_rows: Option<usize>) -> crate::Result<Self> {
        let head_rows = max_rows.map_or(PAGE_ROWS, |max_rows| max_rows.div_ceil(2));
        let head = rows.by_ref().take(head_rows).map(|row| cells(&row?));
        let mut lines = head.collect::<crate::Result<Vec<_>>>()?;
        let is_last = max_rows.is_some() || lines.len() < head_rows;

        // Read to the end, and keep only the last rows.
        let mut tail = VecDeque::new();
        let mut left_out = 0;
        if let Some(max_rows) = max_rows {
            for row in rows.by_ref() {
                tail.push_back(row?);
                if tail.len() > max_rows - head_rows {
                    tail.pop_front();
                    left_out += 1;
                }
            }
        }
        let rows_read = (lines.len() + tail.len()) as u64 + left_out;
        if left_out > 0 {
            lines.push(vec![Some("⋮".into()); rows.columns().len()]);
        }
        for row in &tail {
            lines.push(cells(row)?);
        }
        Ok(Self { lines, rows: rows_read, left_out, is_last })
    }
}

fn cells(row: &Row) -> crate::Result<Cells> {
    let cell = |(index, column): (usize, &Column)| {
        Ok(match column.data_type() {
            _ if row.is_null(index)? => None,
            Type::Binary => Some(row.get::<Vec<u8>>(index)?.escape_ascii().to_string()),
            _ => Some(escape_controls(&row.text(index)?).into_owned()),
        })
    };
    row.columns().iter().enumerate().map(cell).collect()
}

/// Which columns are drawn, and how wide.
struct TableLayout {
    slots: Vec<DrawnColumn>,
    /// Whether any text or column is left out.
    is_cut: bool,
}

struct DrawnColumn {
    /// `None` stands for the columns that are left out.
    column: Option<usize>,
    width: usize,
    /// The width below which it is not cut.
    least_width: usize,
}

impl TableLayout {
    /// Fits the table into `limit` cells, by leaving out middle columns and cutting wide ones.
    fn fit(columns: &[Column], body: &[Cells], limit: Option<usize>) -> Self {
        let slot = |(index, column): (usize, &Column)| {
            let widest_value = body
                .iter()
                .map(|cells| cells[index].as_deref().unwrap_or("NULL").width())
                .max()
                .unwrap_or(0);
            let width = widest_value
                .max(escape_controls(column.name()).width())
                .max(column.data_type().to_string().width());
            let is_never_cut =
                column.data_type().is_numeric() || *column.data_type() == Type::Timestamp;
            DrawnColumn {
                column: Some(index),
                width,
                least_width: width.min(NARROWEST).max(if is_never_cut { widest_value } else { 0 }),
            }
        };
        let mut slots: Vec<_> = columns.iter().enumerate().map(slot).collect();
        let Some(limit) = limit else { return Self { slots, is_cut: false } };
        let is_cut = slots.iter().map(|slot| slot.width + FRAME).sum::<usize>() >= limit;

        // Leave out middle columns until the rest fit at their least widths, beside a `…` column.
        let mut needed = 1 + slots.iter().map(|slot| slot.least_width + FRAME).sum::<usize>();
        if needed > limit && slots.len() > 1 {
            needed += 1 + FRAME;
            while needed > limit && slots.len() > 1 {
                needed -= slots.remove(slots.len() / 2).least_width + FRAME;
            }
            slots.insert(
                slots.len().div_ceil(2),
                DrawnColumn { column: None, width: 1, least_width: 1 },
            );
        }
        // The widest columns give way first: find the greatest cap on width at which all fit.
        let capped = |slot: &DrawnColumn, cap: usize| slot.width.min(cap).max(slot.least_width);
        let fits = |cap: &usize| {
            slots.iter().map(|slot| capped(slot, *cap) + FRAME).sum::<usize>() < limit
        };
        let cap = (0..limit).rev().find(fits).unwrap_or(0);
        for slot in &mut slots {
            slot.width = capped(slot, cap);
        }
        Self { slots, is_cut }
    }

    fn draw(&self, columns: &[Column], body: &[Cells], style: Palette) -> String {
        let rule = |[left, middle, right]: [&str; 3]| {
            let spans: Vec<_> = self.slots.iter().map(|slot| "─".repeat(slot.width + 2)).collect();
            style.dim(&format!("{left}{}{right}", spans.join(middle))) + "\n"
        };
        let line = |cell: &dyn Fn(usize) -> (String, Paint)| {
            let mut line = style.dim("│");
            for slot in &self.slots {
                let (text, paint) =
                    slot.column.map_or_else(|| ("…".into(), Palette::dim as _), cell);
                let text = clip(&text, slot.width);
                let padding = " ".repeat(slot.width.saturating_sub(text.width()));
                let text = paint(style, &text);
                let border = style.dim("│");
                let is_number =
                    slot.column.is_some_and(|column| columns[column].data_type().is_numeric());
                line += &if is_number {
                    format!(" {padding}{text} {border}")
                } else {
                    format!(" {text}{padding} {border}")
                };
            }
            line + "\n"
        };
        let mut table = rule(["┌", "┬", "┐"]);
        table += &line(&|column| (escape_controls(columns[column].name()).into(), Palette::bold));
        table += &line(&|column| {
            (escape_controls(&columns[column].data_type().to_string()).into(), Palette::dim)
        });
        if !body.is_empty() {
            table += &rule(["├", "┼", "┤"]);
        }
        for cells in body {
            table += &line(&|column| match &cells[column] {
                Some(text) => (text.clone(), |_, text| text.to_owned()),
                None => ("NULL".into(), Palette::dim),
            });
        }
        table + &rule(["└", "┴", "┘"])
    }
}

/// As much of the text as fits in `width` cells, with a mark if that is not all.
pub fn clip(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    // The mark takes one cell.
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    let mut kept: String = text.chars().take_while(fits).collect();
    // Some sequences, such as emoji, are wider than their characters.
    while kept.width() >= width && kept.pop().is_some() {}
    kept + "…"
}
