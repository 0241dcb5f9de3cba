//! The first lines of a file, as one dialect reads them. The guesses at its dialect and its header
//! are made from these.

use std::collections::BTreeMap;

use super::tokenizer::{Flaw, RowExtent, TextDialect, Tokenizer};
use crate::catalog::TableColumn;
use crate::files::names::NameIndex;
use crate::files::values::{Evidence, Rules, Span};
use crate::types::DataType;

const MOST_LINES: usize = 256;

/// How far down a header is looked for.
pub const MOST_TITLE_LINES: usize = 30;

/// The start of a file's text, up to the end of a line.
#[derive(Clone, Copy)]
pub struct TextSample<'a> {
    pub text: &'a [u8],
    /// Where the first line that is not skipped begins.
    pub start: usize,
    /// Whether the text is all of the file.
    pub is_whole: bool,
}

/// The sample as one dialect reads it.
pub struct Trial {
    pub dialect: TextDialect,
    pub lines: Vec<Line>,
    /// The commonest number of cells above one, or else one.
    pub width: usize,
}

impl Trial {
    pub fn new(sample: TextSample, dialect: TextDialect) -> Self {
        let mut tokenizer = Tokenizer::new(sample.text, sample.start, &dialect);
        let mut lines = Vec::new();
        let mut spans = Vec::new();
        while lines.len() < MOST_LINES
            && let Some(row) = tokenizer.next_row(|_, span| spans.push(span))
        {
            let line = Line::new(sample.text, row, &spans, &dialect);
            spans.clear();
            // A quote that is open at the end of the sample may be closed further on in the file.
            let is_cut_short =
                row.flaw == Some(Flaw::OpenQuote) && !sample.is_whole && !lines.is_empty();
            let is_blank = line.cells.len() <= 1 && line.filled_count() == 0;
            if !is_cut_short && !is_blank {
                lines.push(line);
            }
        }

        let mut lines_by_width = BTreeMap::new();
        for line in lines.iter().filter(|line| line.cells.len() > 1) {
            *lines_by_width.entry(line.cells.len()).or_insert(0) += 1;
        }
        let commonest = lines_by_width.into_iter().max_by_key(|&(_, count)| count);
        let width = commonest.map_or(1, |(width, _)| width);
        Self { dialect, lines, width }
    }
}

/// A row of the sample that is not blank.
#[derive(Default)]
pub struct Line {
    pub start: usize,
    pub end: usize,
    /// Without quotes, escapes or the space around them.
    pub cells: Vec<String>,
    /// How many cells without quotes have a space before their value.
    pub padded_before: usize,
    /// How many have one after it.
    pub padded_after: usize,
    /// How many cells are in quotes.
    pub quoted: usize,
    pub is_flawed: bool,
    /// Whether it begins with `# `.
    pub begins_as_comment: bool,
}

impl Line {
    fn new(text: &[u8], row: RowExtent, spans: &[Span], dialect: &TextDialect) -> Self {
        let unquoted =
            || spans.iter().filter(|span| !span.is_quoted()).map(|span| &text[span.range()]);
        let values = || unquoted().filter(|cell| !cell.trim_ascii().is_empty());
        let cell = |&span: &Span| {
            String::from_utf8_lossy(&dialect.escapes().text(text, span)).trim().into()
        };
        Self {
            start: row.start,
            end: row.end,
            cells: spans.iter().map(cell).collect(),
            padded_before: values().filter(|cell| cell.starts_with(b" ")).count(),
            padded_after: values().filter(|cell| cell.ends_with(b" ")).count(),
            quoted: spans.len() - unquoted().count(),
            is_flawed: row.flaw.is_some(),
            begins_as_comment: text[row.start..].starts_with(b"# "),
        }
    }

    /// A row of a sheet, whose `number` stands in for its place in a text.
    #[cfg(feature = "xlsx")]
    pub fn of_cells(number: usize, cells: Vec<String>) -> Self {
        Self { start: number, end: number + 1, cells, ..Self::default() }
    }

    /// The cells that are not empty.
    pub fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    pub fn filled_count(&self) -> usize {
        self.filled().count()
    }

    /// How many cells are among `names`.
    pub fn named_count(&self, names: &NameIndex) -> usize {
        self.filled().filter(|cell| names.find(cell).is_some()).count()
    }
}

pub fn column_names(columns: &[TableColumn]) -> NameIndex {
    NameIndex::of(columns.iter().map(|column| &column.name))
}

/// Whether a cell looks like a number, a date or a boolean.
pub fn is_typed(cell: &String) -> bool {
    let evidence = Evidence::of(Rules::default().trimmed(cell.as_bytes()));
    let data_type = evidence.data_type(&evidence.spelling());
    // A code such as `007` is read as STRING, but it is no word.
    !matches!(data_type, DataType::String | DataType::Null)
        || cell.bytes().all(|byte| byte.is_ascii_digit())
}
