//! Finds the table in a sheet: its columns, its header, and its first row.
//!
//! Titles and the header are told from rows as they are in CSV. Merged cells make a header of
//! several rows:
//!
//! ```text
//! | Sales by region              |      a title
//! | Region |        Units        |
//! |        |  North   |  South   |      Region, Units North, Units South
//! ```

use std::collections::BTreeSet;

use calamine::Dimensions;

use super::sheet::Sheet;
use crate::base::error::{Result, bail, error};
use crate::files::binary::allowance::Allowance;
use crate::files::content::Opening;
use crate::files::formats::delimited::{HeaderSearch, Line};
use crate::files::limits::MAX_COLUMNS;

/// How many rows the header is judged by.
const SAMPLE_ROWS: usize = 256;

pub struct TableLayout {
    /// Those of the sheet's columns that have a name or a value, in order.
    pub columns: Vec<u32>,
    /// A name, which may be empty, for each column.
    pub header: Option<Vec<String>>,
    pub first_row: u32,
    /// The first of the cells above the header.
    pub title: Option<String>,
}

pub fn find_table(sheet: &Sheet, opening: Opening) -> Result<TableLayout> {
    let all_columns = used_columns(sheet, 0)?;
    let mut lines = Vec::new();
    for (&number, row) in sheet.rows.iter().take(SAMPLE_ROWS) {
        let text = |column| row.get(column).map_or(String::new(), |cell| heading(&cell.text()));
        lines.push(Line::of_cells(number as usize, all_columns.iter().map(text).collect()));
    }
    let last_sampled = lines.last().map_or(0, |line| line.start as u32);
    let is_heading = |merge: &&Dimensions| {
        merge.start.0 <= last_sampled && !is_title(merge, sheet, &all_columns)
    };
    let merges: Vec<_> = sheet.merges.iter().filter(is_heading).take(MAX_COLUMNS).collect();
    for merge in &merges {
        spread_text(merge, &mut lines, &all_columns);
    }

    let search = HeaderSearch { lines: &lines, width: all_columns.len(), target: opening.target };
    let Some(found) = search.find(opening.options.header, opening.options) else {
        let first_row = lines.first().map_or(0, |line| line.start as u32);
        return Ok(TableLayout { columns: all_columns, header: None, first_row, title: None });
    };
    let (top, bottom) = header_rows(&search, found, &merges);
    if let Some(doubtful) = search.title_that_may_be_a_row(top) {
        let error = error!(Data, "row {} may be a title or a row", doubtful.start + 1);
        return Err(error.with_hint(
            "give the option range if it is a title, or header as false if it is a row",
        ));
    }

    let columns = used_columns(sheet, lines[top].start as u32)?;
    let name = |column: &u32| {
        let position = all_columns.partition_point(|other| other < column);
        let mut parts: Vec<_> =
            lines[top..=bottom].iter().map(|line| line.cells[position].as_str()).collect();
        parts.retain(|part| !part.is_empty());
        parts.dedup();
        parts.join(" ")
    };
    Ok(TableLayout {
        header: Some(columns.iter().map(name).collect()),
        columns,
        first_row: (lines[bottom].start as u32).saturating_add(1),
        title: lines[..top].iter().find_map(|line| line.filled().next()).cloned(),
    })
}

/// The columns that have a cell in `first_row` or below it.
fn used_columns(sheet: &Sheet, first_row: u32) -> Result<Vec<u32>> {
    let rows = sheet.rows.range(first_row..);
    let columns: BTreeSet<_> = rows.flat_map(|(_, row)| row.keys().copied()).collect();
    if columns.len() > MAX_COLUMNS {
        bail!(Limit, "it has more than {MAX_COLUMNS} columns");
    }
    Ok(columns.into_iter().collect())
}

/// A heading may be wrapped over several lines of its cell.
fn heading(text: &str) -> String {
    const MOST_CHARACTERS: usize = 255;
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    lines.join(" ").trim().chars().take(MOST_CHARACTERS).collect()
}

/// A title is alone in its row, and begins over the first column.
fn is_title(merge: &Dimensions, sheet: &Sheet, columns: &[u32]) -> bool {
    let is_alone = sheet.rows.get(&merge.start.0).is_none_or(|row| row.len() <= 1);
    is_alone && columns.first().is_some_and(|&first| merge.start.1 <= first)
}

/// Gives all the cells of a merge the text of its first.
fn spread_text(merge: &Dimensions, lines: &mut [Line], columns: &[u32]) {
    let Ok(first) = columns.binary_search(&merge.start.1) else { return };
    let end = columns.partition_point(|&column| column <= merge.end.1).max(first);
    let mut covered = lines.iter_mut().filter(|line| covers(merge, line)).peekable();
    let Some(text) = covered.peek().map(|line| line.cells[first].clone()) else { return };
    for line in covered {
        line.cells[first..end].fill(text.clone());
    }
}

fn covers(merge: &Dimensions, line: &Line) -> bool {
    (merge.start.0..=merge.end.0).contains(&(line.start as u32))
}

/// The first and the last line of the header, of which the line `found` is one.
fn header_rows(search: &HeaderSearch, found: usize, merges: &[&Dimensions]) -> (usize, usize) {
    let lines = search.lines;
    // Whether a line of headings goes on in the next one.
    let continues = |index: usize| {
        let Some(next) = lines.get(index + 1).filter(|next| next.start == lines[index].end) else {
            return false;
        };
        let own = || merges.iter().filter(|merge| covers(merge, &lines[index]));
        let has_groups = own().any(|merge| merge.start.1 < merge.end.1);
        own().any(|merge| covers(merge, next))
            || has_groups && search.is_header(index + 1) != Some(false)
    };
    let top = (0..found).rev().take_while(|&index| continues(index)).last().unwrap_or(found);
    (top, found + (found..lines.len()).take_while(|&index| continues(index)).count())
}

/// Among the rows, a cell that is merged downwards is the value of each row that it covers.
pub fn fill_merged_rows(
    sheet: &mut Sheet,
    first_row: u32,
    allowance: &mut Allowance,
) -> Result<()> {
    for merge in
        sheet.merges.iter().filter(|merge| (first_row..merge.end.0).contains(&merge.start.0))
    {
        let (row, column) = merge.start;
        let Some(cell) = sheet.rows.get(&row).and_then(|row| row.get(&column)).cloned() else {
            continue;
        };
        for (_, below) in sheet.rows.range_mut(row + 1..=merge.end.0) {
            allowance.spend(2, cell.bytes())?;
            below.insert(column, cell.clone());
        }
    }
    Ok(())
}
