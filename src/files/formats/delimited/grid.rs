//! Holds where the cells of a batch of rows are, so that each column can then be parsed in one
//! loop.
//!
//! ```text
//! spans:  | column 0: row 0, row 1, ... | column 1: row 0, row 1, ... | the spare column |
//!         <---------- stride ---------->
//! ```

use super::file::TextFile;
use super::regular::RegularRows;
use super::tokenizer::{RowExtent, Tokenizer};
use crate::files::values::Span;
use crate::types::BATCH_ROWS;

/// The cells of some rows, column by column.
pub struct Grid {
    spans: Vec<Span>,
    /// The distance from one column to the next. It is not a power of two, so columns do not
    /// contend for cache sets.
    stride: usize,
    most_rows: usize,
    regular: RegularRows,
    pub rows: Vec<RowExtent>,
    /// Where in the text the next row starts.
    pub position: usize,
}

impl Grid {
    pub fn new(file: &TextFile, text_bytes: usize) -> Self {
        const MOST_CELLS: usize = 1 << 19;
        let most_rows = BATCH_ROWS.min(MOST_CELLS / file.width).min(text_bytes).max(1);
        let stride = most_rows + 8;
        Self {
            spans: vec![Span::ABSENT; stride * (file.width + 1)],
            stride,
            most_rows,
            regular: RegularRows::default(),
            rows: Vec::new(),
            position: 0,
        }
    }

    /// Moves on to the next rows of `text`, and says whether there were any. Of the columns within
    /// the file's width, only those at the `wanted` positions may be asked for.
    pub fn advance(&mut self, file: &TextFile, text: &[u8], wanted: &[usize]) -> bool {
        self.rows.clear();
        let first_row = Tokenizer::new(text, self.position, &file.dialect).next_row(|_, _| {});
        let Some(RowExtent { fields, .. }) = first_row else {
            self.position = text.len();
            return false;
        };
        let least_fields = if skips_blank_lines(file) { 2 } else { 1 };
        let are_regular = (least_fields..=file.width).contains(&fields)
            && self.regular.find(text, self.position, &file.dialect, fields, self.most_rows);
        if are_regular {
            self.rows.extend(self.regular.extents());
            for &position in wanted {
                self.regular.fill_column(text, position, &mut self.spans[position * self.stride..]);
            }
            self.position = self.rows.last().map_or(self.position, |row| row.end);
        } else {
            self.tokenize(file, text);
        }
        !self.rows.is_empty()
    }

    fn tokenize(&mut self, file: &TextFile, text: &[u8]) {
        let width = file.width;
        let stride = self.stride;
        let spans = &mut self.spans[..];
        let skips_blank_lines = skips_blank_lines(file);
        let mut tokenizer = Tokenizer::new(text, self.position, &file.dialect);
        while self.rows.len() < self.most_rows {
            let index = self.rows.len();
            // Cells past the width all go to one spare column.
            let Some(row) =
                tokenizer.next_row(|field, span| spans[field.min(width) * stride + index] = span)
            else {
                break;
            };
            if row.fields < width {
                if skips_blank_lines
                    && row.fields == 1
                    && text[row.start..row.end].trim_ascii().is_empty()
                {
                    continue;
                }
                for field in row.fields..width {
                    spans[field * stride + index] = Span::ABSENT;
                }
            } else if row.fields > width && file.last_takes_rest {
                // The spare column has the row's last cell, so the last field is stretched to its
                // end.
                let last = spans[(width - 1) * stride + index].range();
                let rest = spans[width * stride + index].range();
                spans[(width - 1) * stride + index] =
                    Span::new(last.start, rest.end).escaped_if(file.dialect.escape.is_some());
            }
            self.rows.push(row);
        }
        self.position = tokenizer.position;
    }

    pub fn column(&self, position: usize) -> &[Span] {
        &self.spans[position * self.stride..][..self.rows.len()]
    }
}

/// With one column, a blank line is how a NULL is written.
fn skips_blank_lines(file: &TextFile) -> bool {
    file.separators.is_none() && !file.rules.is_hive && file.width > 1
}
