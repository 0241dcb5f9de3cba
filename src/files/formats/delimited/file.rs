//! All that must be known of a delimited file in order to read it, and where its blocks may end.

use super::tokenizer::TextDialect;
use crate::files::blocks::{Framing, TextLayout, last_line};
use crate::files::limits::MAX_ROW_BYTES;
use crate::files::values::{Rules, Spelling};

#[derive(Clone, Debug)]
pub struct TextFile {
    pub layout: TextLayout,
    pub dialect: TextDialect,
    pub rules: Rules,
    /// For Hive text, what separates the items of nested values, outermost first. Otherwise they
    /// are JSON.
    pub separators: Option<Vec<u8>>,
    /// In ascending order of position.
    pub fields: Vec<TextField>,
    /// The most cells that a row may have. Those that are not fields, as after a trailing
    /// delimiter, must be empty.
    pub width: usize,
    pub pads_short_rows: bool,
    /// The last field takes the rest of its row, delimiters and all.
    pub last_takes_rest: bool,
    pub tail: Tail,
}

impl TextFile {
    /// The cells that are within the width but are no fields, and so must be empty.
    pub fn positions_without_field(&self) -> impl Iterator<Item = usize> {
        (0..self.width).filter(|position| {
            self.fields.binary_search_by_key(position, |field| field.position).is_err()
        })
    }
}

/// A cell of each row that is a column of the file.
#[derive(Clone, Debug)]
pub struct TextField {
    /// Its place in a row.
    pub position: usize,
    pub spelling: Spelling,
}

impl TextField {
    /// The first `count` cells, with nothing known of their spelling.
    pub fn first(count: usize) -> Vec<Self> {
        (0..count).map(|position| Self { position, spelling: Spelling::default() }).collect()
    }
}

/// What is not data at the end of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    Nothing,
    /// Rows of separators alone, which spreadsheets leave behind.
    EmptyRows,
    /// A footer of this many lines.
    Lines(usize),
}

impl Framing for TextFile {
    /// Whatever may turn out to be the tail is held back for the next block.
    fn cut(&self, text: &[u8], is_last: bool) -> usize {
        let mut end = if is_last { text.len() } else { self.dialect.after_last_row(text) };
        match self.tail {
            Tail::Nothing => {}
            Tail::Lines(count) => {
                for _ in 0..count.min(end) {
                    end = last_line(&text[..end]).0;
                }
            }
            // skep's own exports say that a last row of NULLs is meant by leaving out its line end.
            Tail::EmptyRows if is_last && is_unterminated(text) => {}
            // Holding back any more would come near the limit on the length of a row.
            Tail::EmptyRows if text.len() > MAX_ROW_BYTES / 2 => {}
            Tail::EmptyRows => {
                let is_empty = |line: &[u8]| {
                    line.iter().all(|byte| *byte == b' ' || self.dialect.delimiter.contains(byte))
                };
                while end > 0 {
                    let (start, line) = last_line(&text[..end]);
                    if !is_empty(line) {
                        break;
                    }
                    end = start;
                }
            }
        }
        end
    }
}

/// Whether lines end with LF alone, and the last with nothing.
fn is_unterminated(text: &[u8]) -> bool {
    let (start, line) = last_line(text);
    start + line.len() == text.len()
        && !text[..start].ends_with(b"\r")
        && !text[..start].ends_with(b"\r\n")
}
