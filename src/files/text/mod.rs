//! Delimited text: CSV in its many dialects, and Hive's text format.
//!
//! Opening a file works out its [dialect and header](sniff) from its first lines, and its types and spellings from
//! a [survey] of its values. A table's declared format, in [`hive`], takes the place of both.

mod hive;
mod reader;
mod sniff;
mod survey;
mod tokenizer;

use std::sync::Arc;

pub use hive::{HiveFormat, declared_encoding, is_true, open_declared, property};
pub use tokenizer::Dialect;

use super::blocks::{Blocks, Framing, TextLayout, last_line};
use super::content::{Content, Opened, Opening, Piece, Request};
use super::input::{Head, Input};
use super::limits::MAX_ROW_BYTES;
use super::options::Format;
use super::values::{Rules, Spelling};
use crate::base::error::Result;

#[derive(Clone, Debug)]
struct TextFile {
    layout: TextLayout,
    dialect: Dialect,
    rules: Rules,
    /// For Hive text, what separates the items of nested values, outermost first. Otherwise they are JSON.
    separators: Option<Vec<u8>>,
    /// For each field, its place in a row and how it is spelt.
    fields: Vec<(usize, Spelling)>,
    /// The most cells that a row may have. Those that are not fields, as after a trailing delimiter, must be empty.
    width: usize,
    pads_short_rows: bool,
    /// The last field takes the rest of its row, delimiters and all.
    last_takes_rest: bool,
    tail: Tail,
}

/// What is not data at the end of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tail {
    Nothing,
    /// Rows of separators alone, which spreadsheets leave behind.
    EmptyRows,
    Lines(usize),
}

/// Returns `None` for a file with no text.
pub fn open(
    input: &Input,
    head: &Head,
    format: Option<Format>,
    opening: Opening,
) -> Result<Option<Opened>> {
    let Some(sniffed) = sniff::sniff(input, head, format, opening)? else { return Ok(None) };
    survey::survey(input, head, sniffed, opening).map(Some)
}

impl Content for TextFile {
    fn estimated_rows(&self) -> u64 {
        self.layout.estimated_rows
    }

    fn pieces(self: Arc<Self>, request: Arc<Request>) -> Vec<Piece> {
        let blocks = Blocks::new(&request.input, self.clone(), &self.layout, request.block_bytes);
        blocks.into_pieces(move |block| reader::read(self.clone(), request.clone(), block))
    }
}

impl Framing for TextFile {
    /// Whatever may turn out to be the tail is held back for the next block.
    fn cut(&self, text: &[u8], is_last: bool) -> usize {
        let mut end = if is_last { text.len() } else { self.dialect.after_last_row(text) };
        match self.tail {
            Tail::Nothing => {}
            Tail::Lines(count) => (0..count.min(end)).for_each(|_| end = last_line(&text[..end]).0),
            // skep's own exports say that a last row of NULLs is meant by leaving out its line end.
            Tail::EmptyRows if is_last && is_unterminated(text) => {}
            Tail::EmptyRows if text.len() > MAX_ROW_BYTES / 2 => {}
            Tail::EmptyRows => {
                let is_empty = |line: &[u8]| {
                    line.iter().all(|byte| *byte == b' ' || self.dialect.delimiter.contains(byte))
                };
                while let Some((start, _)) =
                    Some(last_line(&text[..end])).filter(|(_, line)| end > 0 && is_empty(line))
                {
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
