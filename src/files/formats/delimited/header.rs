//! Decides which line of a file is its header, if any.
//!
//! ```text
//! Sales by region        a title: too sparse to be a row
//!
//! region,units,day       the header: words, above columns of values
//! north,12,2025-03-04
//! ```

use super::sample::{Line, MOST_TITLE_LINES, column_names, is_typed};
use crate::catalog::TableColumn;
use crate::files::values::{Misfit, Rules, Spelling, read_value};

/// The lines among which a header is looked for.
pub struct HeaderSearch<'a> {
    pub text: &'a [u8],
    pub lines: &'a [Line],
    /// The usual number of cells in a line.
    pub width: usize,
    /// The columns that the file is to fill, if they are known.
    pub target: Option<&'a [TableColumn]>,
}

impl HeaderSearch<'_> {
    /// Whether a line is a header to the rows below it, or `None` if nothing shows.
    pub fn is_header(&self, index: usize) -> Option<bool> {
        let line = self.lines.get(index)?;
        match self.target {
            Some(columns) => Some(is_header_of_columns(line, columns)),
            None => is_header_of_rows(line, &self.lines[index + 1..]),
        }
    }

    /// The first full line, if it is plainly a header and has lines above it that are too sparse to
    /// be rows.
    pub fn header_below_title(&self) -> Option<usize> {
        let lines = self.lines;
        let fullest = lines.iter().map(Line::filled_count).max()?.min(self.width);
        // A first column may be called `#`.
        let is_comment = |line: &Line| self.begins_as_comment(line) && line.cells[0] != "#";
        let is_full = |line: &Line| {
            line.cells.len() + 1 >= self.width
                && 2 * line.filled_count() > fullest
                && !is_comment(line)
        };
        let mut index = lines.iter().take(MOST_TITLE_LINES).position(is_full)?;

        // A title may be nearly as wide as the table. Then the line below it is text where the rows
        // have values.
        let is_fuller =
            |next: &Line| next.filled_count() > lines[index].filled_count() && is_full(next);
        if lines.get(index + 1).is_some_and(is_fuller)
            && self.is_header(index) != Some(false)
            && self.is_header(index + 1) == Some(true)
        {
            index += 1;
        }

        // Where the values do not show a header, only lines of one cell may stand above it.
        let above = &lines[..index];
        let is_sparse = |line: &Line| line.filled_count() <= 1 || is_comment(line);
        let is_plainly_header = self
            .is_header(index)
            .unwrap_or_else(|| self.target.is_none() && above.iter().all(is_sparse));
        let is_row = |line: &Line| {
            line.cells.len() >= self.width
                && line.filled_count() > 1
                && line.filled().any(is_typed)
                && !is_comment(line)
        };
        (index > 0 && is_plainly_header && !above.iter().any(is_row)).then_some(index)
    }

    /// A line above the header that is as wide as a row, where neither a gap nor the header's words
    /// show it to be a title.
    pub fn title_that_may_be_a_row(&self, header_index: usize) -> Option<&Line> {
        let header = self.lines.get(header_index)?;
        let above = &self.lines[..header_index];
        let last = above.last()?;
        let has_gap = last.end < header.start || last.filled_count() == 0;
        // These are words above values too, but in a row.
        let is_placeholder = |cell: &String| {
            ["n/a", "na", "-", "?"].iter().any(|word| cell.eq_ignore_ascii_case(word))
        };
        let is_surely_header =
            self.is_header(header_index) == Some(true) && !header.filled().any(is_placeholder);
        if has_gap || is_surely_header {
            return None;
        }
        above.iter().find(|line| {
            line.cells.len() >= self.width
                && line.filled_count() > 0
                && !self.begins_as_comment(line)
        })
    }

    fn begins_as_comment(&self, line: &Line) -> bool {
        self.text[line.start..].starts_with(b"# ")
    }
}

/// Judges a line by the names and the types of a table's columns.
fn is_header_of_columns(line: &Line, columns: &[TableColumn]) -> bool {
    let named = line.named_count(&column_names(columns));
    let has_values = line.filled().any(is_typed);
    let is_mostly_names = 2 * named > line.filled_count();
    let names_every_column = named >= columns.len() && !has_values;
    if named > 0 && (is_mostly_names || names_every_column) {
        return true;
    }

    let cells = columns.iter().zip(&line.cells);
    let in_typed_columns =
        cells.filter(|(column, _)| !column.data_type.is_text() && !column.data_type.is_nested());
    let is_word = |(column, cell): (&TableColumn, &String)| {
        let read = |text| read_value(text, &column.data_type, &Spelling::default());
        let value = Rules::default().trimmed(cell.as_bytes()).map(read);
        value == Some(Err(Misfit::Malformed))
            && !is_typed(cell)
            && cell.starts_with(char::is_alphabetic)
    };
    let words = if in_typed_columns.clone().all(is_word) { in_typed_columns.count() } else { 0 };
    // One word where a number belongs may just as well be a bad value.
    words + named >= 2 && !has_values
}

/// Judges a line by the rows below it. `None` if they and it are all text.
fn is_header_of_rows(line: &Line, below: &[Line]) -> Option<bool> {
    if is_header_of_years(line, below) {
        return Some(true);
    }
    let mut has_word_above_values = false;
    let mut has_value_above_values = false;
    for (position, cell) in line.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        let column = || {
            below.iter().filter_map(|row| row.cells.get(position)).filter(|cell| !cell.is_empty())
        };
        let is_mostly_values =
            2 * column().filter(|cell| is_typed(cell)).count() > column().count();
        if is_mostly_values {
            if is_typed(cell) {
                has_value_above_values = true;
            } else {
                has_word_above_values = true;
            }
        }
    }
    if has_word_above_values {
        // A header has no cell such as `NULL`.
        let is_null = |cell: &String| Rules::default().trimmed(cell.as_bytes()).is_none();
        Some(!line.filled().any(is_null))
    } else if has_value_above_values || line.filled().any(is_typed) {
        Some(false)
    } else {
        None
    }
}

/// `region,2023,2024`: words, and then years one after another, above values of which few could be
/// years.
fn is_header_of_years(line: &Line, below: &[Line]) -> bool {
    let year = |cell: &String| cell.parse::<u16>().ok().filter(|year| (1900..=2100).contains(year));
    let years: Option<Vec<_>> = line.filled().filter(|cell| is_typed(cell)).map(year).collect();
    let values = || below.iter().flat_map(Line::filled).filter(|cell| is_typed(cell));
    let are_consecutive = |years: Vec<u16>| {
        years.len() > 1 && years.windows(2).all(|pair| pair[0].abs_diff(pair[1]) == 1)
    };
    years.is_some_and(are_consecutive)
        && !is_typed(&line.cells[0])
        && 2 * values().filter_map(year).count() < values().count()
}
