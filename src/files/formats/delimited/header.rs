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
use crate::files::options::ReadOptions;
use crate::files::values::{Evidence, Misfit, MissingMarkers, Rules, Spelling, read_value};
use crate::types::DataType;

/// The lines among which a header is looked for.
pub struct HeaderSearch<'a> {
    pub lines: &'a [Line],
    /// The usual number of cells in a line.
    pub width: usize,
    /// The columns that the file is to fill, if they are known.
    pub target: Option<&'a [TableColumn]>,
}

impl HeaderSearch<'_> {
    /// The index of the header among the lines. `has_header` is what is known beforehand.
    pub fn find(&self, has_header: Option<bool>, options: &ReadOptions) -> Option<usize> {
        if has_header == Some(false) || self.lines.is_empty() {
            return None;
        }
        if is_header_beside_index(&self.lines[0], &self.lines[1..]) {
            return Some(0);
        }
        // With the option skip, the user has already said where the titles end.
        if options.skip.is_none()
            && let Some(index) = self.header_below_title()
        {
            return Some(index);
        }
        // Where nothing shows, a file has a header unless a table gives it names.
        let is_first = has_header.or_else(|| self.is_header(0)).unwrap_or(self.target.is_none());
        is_first.then_some(0)
    }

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
    fn header_below_title(&self) -> Option<usize> {
        let lines = self.lines;
        let fullest = lines.iter().map(Line::filled_count).max()?.min(self.width);
        // A first column may be called `#`.
        let is_comment = |line: &Line| line.begins_as_comment && line.cells[0] != "#";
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
            line.cells.len() >= self.width && line.filled_count() > 0 && !line.begins_as_comment
        })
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
            && !is_missing(cell)
            && cell.starts_with(char::is_alphabetic)
    };
    let words = if in_typed_columns.clone().all(is_word) { in_typed_columns.count() } else { 0 };
    // One word where a number belongs may just as well be a bad value.
    words + named >= 2 && !has_values
}

/// Judges a line by the rows below it. `None` if they and it are all text.
fn is_header_of_rows(line: &Line, below: &[Line]) -> Option<bool> {
    if is_header_of_years(line, below) || is_header_of_positions(line, below) {
        return Some(true);
    }
    let mut has_word_above_values = false;
    let mut has_value_above_values = false;
    for (position, cell) in line.cells.iter().enumerate().filter(|(_, cell)| is_given(cell)) {
        let is_mostly = |is_of_kind: fn(&String) -> bool| {
            let cells = || column(below, position);
            2 * cells().filter(|cell| is_of_kind(cell)).count() > cells().count()
        };
        if is_mostly(is_typed) {
            // A date heads a column of numbers as a word does.
            if is_typed(cell) && !(is_date(cell) && is_mostly(is_number)) {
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

/// `region,2018,2020`: years in order, after any words, above values of which few could be years.
fn is_header_of_years(line: &Line, below: &[Line]) -> bool {
    let year = |cell: &String| cell.parse::<u16>().ok().filter(|year| (1800..=2100).contains(year));
    let typed =
        line.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty() && is_typed(cell));
    let years: Option<Vec<_>> =
        typed.map(|(position, cell)| Some((position, year(cell)?))).collect();
    let Some((positions, years)) =
        years.map(|years| years.into_iter().unzip::<_, _, Vec<_>, Vec<_>>())
    else {
        return false;
    };
    let values = || {
        positions.iter().flat_map(|&position| column(below, position)).filter(|cell| is_typed(cell))
    };
    if let [_] = years[..] {
        // One alone might be a price or a count, unless nothing below is a whole number near it.
        let is_near =
            |cell: &String| cell.parse::<u32>().is_ok_and(|value| (500..10_000).contains(&value));
        return positions[0] > 0 && values().count() > 2 && !values().any(is_near);
    }
    let is_in_order = years.is_sorted_by(|a, b| a < b) || years.is_sorted_by(|a, b| a > b);
    is_in_order && 2 * values().filter_map(year).count() < values().count()
}

/// `0,1,2`, which pandas calls columns that have no names, above a column with no whole number.
fn is_header_of_positions(line: &Line, below: &[Line]) -> bool {
    let has_no_integer = |position| {
        let mut cells = column(below, position).peekable();
        cells.peek().is_some() && cells.all(|cell| cell.parse::<i64>().is_err())
    };
    line.cells.len() > 1 && counts_from(0, &line.cells) && (0..line.cells.len()).any(has_no_integer)
}

/// R and pandas number or name the rows in a first column, and leave its header empty.
fn is_header_beside_index(line: &Line, below: &[Line]) -> bool {
    let [first, names @ ..] = &line.cells[..] else { return false };
    let is_whole_row = |row: &Line| row.cells.len() == line.cells.len() && !row.cells[0].is_empty();
    if !first.is_empty()
        || names.is_empty()
        || !names.iter().all(is_given)
        || below.is_empty()
        || !below.iter().all(is_whole_row)
    {
        return false;
    }
    let index: Vec<_> = below.iter().map(|row| row.cells[0].clone()).collect();
    let has_numbered_columns = names.len() > 1 && counts_from(0, names);
    let has_numbered_rows = counts_from(0, &index) || counts_from(1, &index);
    has_numbered_columns
        || has_numbered_rows && (counts_from(0, names) || !names.iter().any(is_typed))
}

fn counts_from(first: usize, cells: &[String]) -> bool {
    cells.iter().zip(first..).all(|(cell, number)| *cell == number.to_string())
}

/// The cells of a column that have a value.
fn column(rows: &[Line], position: usize) -> impl Iterator<Item = &String> {
    rows.iter().filter_map(move |row| row.cells.get(position)).filter(|cell| is_given(cell))
}

fn is_missing(cell: &String) -> bool {
    MissingMarkers::OfPeople.contains(cell.as_bytes())
}

fn is_given(cell: &String) -> bool {
    !cell.is_empty() && !is_missing(cell)
}

fn type_of(cell: &String) -> DataType {
    let evidence = Evidence::of([cell.as_bytes()]);
    evidence.data_type(&evidence.spelling())
}

fn is_date(cell: &String) -> bool {
    matches!(type_of(cell), DataType::Date | DataType::Timestamp)
}

fn is_number(cell: &String) -> bool {
    type_of(cell).is_numeric()
}
