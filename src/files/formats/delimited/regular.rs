//! Finds the cells of rows that have nothing unusual, without looking at them one by one.
//!
//! Rows are *regular* if they have equally many cells, and quotes stand only around whole cells or are
//! doubled within them. Every quote then switches between outside and inside, so the separators of
//! 64 bytes follow from a few operations on bits (Langdale and Lemire, "Parsing Gigabytes of JSON
//! per Second"). Any other rows are left to the tokenizer.
//!
//! ```text
//! text        12,"a,b",xyz\n
//! quotes      ...1...1.....
//! inside      ...1111......       the running parity of the quotes
//! separators  ..1.....1...1       the delimiters and line feeds that are not inside
//! ```

use memchr::memchr;

use super::tokenizer::{RowExtent, TextDialect};
use crate::files::values::Span;
use crate::types::simd::{marks_in, simd};

/// Where the cells of some regular rows end.
#[derive(Default)]
pub struct RegularRows {
    /// The position before the first row, and then that of the separator after each cell. The
    /// first wraps around at the start of the text.
    ends: Vec<u32>,
    width: usize,
    rows: usize,
    /// The quote character, if the rows have any.
    quote: Option<u8>,
    has_doubled_quotes: bool,
}

impl RegularRows {
    /// Finds up to `most_rows` rows of `width` cells from `start` on. Returns false if there are
    /// none, or if one may not be regular.
    pub fn find(
        &mut self,
        text: &[u8],
        start: usize,
        dialect: &TextDialect,
        width: usize,
        most_rows: usize,
    ) -> bool {
        let &[delimiter] = &dialect.delimiter[..] else { return false };
        // A chunk's separators are written in groups, which may reach past the last that is wanted.
        self.ends.resize(1 + most_rows * width + 128, 0);
        self.ends[0] = (start as u32).wrapping_sub(1);
        let mut scanner = SeparatorScanner::new(delimiter, dialect);
        let ends = &mut self.ends[1..];
        let count = simd!(scanner.scan(text, start, ends, most_rows * width));
        self.width = width;
        self.rows = (count / width).min(most_rows);
        self.quote = dialect.quote.filter(|_| scanner.has_quotes);
        self.has_doubled_quotes = scanner.has_doubled_quotes;
        if scanner.is_irregular || self.rows == 0 {
            return false;
        }

        // Every row has the width if each ends with a line feed, and no line feed is left over.
        let is_line_feed = |end: &&u32| text[**end as usize] == b'\n';
        let cells = self.rows * width;
        let row_ends = ends[..cells].iter().skip(width - 1).step_by(width);
        let later_lines = ends[cells..count].iter().filter(is_line_feed).count();
        let have_width = row_ends.filter(is_line_feed).count() == self.rows
            && scanner.line_feeds == self.rows + later_lines;
        let is_comment = |row: RowExtent| Some(text[row.start]) == dialect.comment;
        have_width && !(dialect.comment.is_some() && self.extents().any(is_comment))
    }

    pub fn extents(&self) -> impl Iterator<Item = RowExtent> {
        let start_of = |row: usize| self.ends[row * self.width].wrapping_add(1) as usize;
        (0..self.rows).map(move |row| RowExtent {
            start: start_of(row),
            end: start_of(row + 1),
            fields: self.width,
            flaw: None,
        })
    }

    /// Puts each row's cell at `position` into `spans`.
    pub fn fill_column(&self, text: &[u8], position: usize, spans: &mut [Span]) {
        if position >= self.width {
            return spans[..self.rows].fill(Span::ABSENT);
        }
        let is_last = position + 1 == self.width;
        let bounds = self.ends[position..].windows(2).step_by(self.width);
        for (span, bounds) in spans[..self.rows].iter_mut().zip(bounds) {
            let start = bounds[0].wrapping_add(1) as usize;
            let mut end = bounds[1] as usize;
            if is_last && end > start && text[end - 1] == b'\r' {
                end -= 1;
            }
            *span = match self.quote {
                Some(quote) if text[start] == quote => {
                    let is_escaped = self.has_doubled_quotes
                        && memchr(quote, &text[start + 1..end - 1]).is_some();
                    Span::new(start + 1, end - 1).quoted().escaped_if(is_escaped)
                }
                _ => Span::new(start, end),
            };
        }
    }
}

/// Finds the separators in one chunk of 64 bytes after another.
#[derive(Default)]
struct SeparatorScanner {
    delimiter: u8,
    quote: Option<u8>,
    escape: Option<u8>,
    /// The last byte of the chunk before, which bears on the first of the next.
    before: ByteMarks,
    line_feeds: usize,
    has_quotes: bool,
    has_doubled_quotes: bool,
    is_irregular: bool,
}

/// What one byte is. Each is 0 or 1.
#[derive(Clone, Copy, Default)]
struct ByteMarks {
    inside: u64,
    separators: u64,
    closing_quotes: u64,
    returns: u64,
}

impl SeparatorScanner {
    fn new(delimiter: u8, dialect: &TextDialect) -> Self {
        // The first row comes after a separator, as every other does.
        let before = ByteMarks { separators: 1, ..ByteMarks::default() };
        Self { delimiter, quote: dialect.quote, escape: dialect.escape, before, ..Self::default() }
    }

    /// Writes the positions of separators to `ends` until there are at least `wanted`, and returns
    /// how many there are. The last few bytes of the text, which make no whole chunk, are left out.
    #[inline(always)]
    fn scan(&mut self, text: &[u8], start: usize, ends: &mut [u32], wanted: usize) -> usize {
        let mut count = 0;
        for (index, chunk) in text[start..].as_chunks().0.iter().enumerate() {
            let mut separators = self.separators_in(chunk);
            let base = (start + 64 * index) as u32;
            let found = separators.count_ones() as usize;
            // Writing a fixed number at a time spares a branch that would often be mispredicted.
            for group in ends[count..].as_chunks_mut::<12>().0 {
                for end in group {
                    *end = base + separators.trailing_zeros();
                    separators &= separators.wrapping_sub(1);
                }
                if separators == 0 {
                    break;
                }
            }
            count += found;
            if count >= wanted || self.is_irregular {
                break;
            }
        }
        count
    }

    #[inline(always)]
    fn separators_in(&mut self, chunk: &[u8; 64]) -> u64 {
        let marks_of = |byte: Option<u8>| byte.map_or(0, |byte| marks_in(chunk, [byte]));
        let before = self.before;
        let quotes = marks_of(self.quote);
        let starts_inside = 0u64.wrapping_sub(before.inside);
        let inside = running_parity(quotes) ^ starts_inside;
        let opening_quotes = quotes & inside;
        let closing_quotes = quotes & !inside;
        let line_feeds = marks_in(chunk, [b'\n']) & !inside;
        let returns = marks_in(chunk, [b'\r']) & !inside;
        let separators = marks_in(chunk, [self.delimiter]) & !inside | line_feeds;

        // The bytes that follow each kind of mark.
        let after = |marks: u64, earlier: u64| marks << 1 | earlier;
        let after_separator = after(separators, before.separators);
        let after_closing = after(closing_quotes, before.closing_quotes);
        let after_return = after(returns, before.returns);
        let quote_within_cell = opening_quotes & !(after_separator | after_closing);
        let text_after_quote = after_closing & !(separators | returns | opening_quotes);
        let lone_return = after_return & !line_feeds;
        let oddities = quote_within_cell | text_after_quote | lone_return | marks_of(self.escape);

        self.is_irregular |= oddities != 0;
        self.has_quotes |= quotes != 0;
        self.has_doubled_quotes |= opening_quotes & after_closing != 0;
        self.line_feeds += line_feeds.count_ones() as usize;
        self.before = ByteMarks {
            inside: inside >> 63,
            separators: separators >> 63,
            closing_quotes: closing_quotes >> 63,
            returns: returns >> 63,
        };
        separators
    }
}

/// Each bit says whether an odd number of the bits up to it are set.
#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |parity, shift| parity ^ parity << shift)
}

#[cfg(test)]
mod tests {
    use super::super::tokenizer::Tokenizer;
    use super::*;

    #[test]
    fn the_rows_that_are_found_are_the_tokenizers() {
        const CELLS: [&str; 7] =
            ["", "a", "1234567", "\"\"", "\"a,\nb\"", "\"\"\"\"", "\"a\"\"\r\""];
        let mut random = fastrand::Rng::with_seed(7);
        let dialect = TextDialect {
            delimiter: b",".into(),
            quote: Some(b'"'),
            escape: Some(b'\\'),
            comment: Some(b'#'),
            ..TextDialect::default()
        };
        let mut regular = RegularRows::default();
        let mut times_found = 0;
        for _ in 0..20_000 {
            let width = random.usize(1..5);
            let mut text = Vec::new();
            while text.len() < 200 {
                let cells: Vec<_> = (0..width).map(|_| CELLS[random.usize(..7)]).collect();
                text.extend(cells.join(",").bytes());
                text.extend(if random.bool() { "\n" } else { "\r\n" }.bytes());
            }
            for _ in 0..random.usize(..3) {
                text.insert(random.usize(..200), b"a,\" \n\r\\#"[random.usize(..8)]);
            }
            if !regular.find(&text, 0, &dialect, width, random.usize(1..40)) {
                continue;
            }
            times_found += 1;
            let mut columns = vec![vec![Span::ABSENT; regular.rows]; width];
            for (position, spans) in columns.iter_mut().enumerate() {
                regular.fill_column(&text, position, spans);
            }
            let mut tokenizer = Tokenizer::new(&text, 0, &dialect);
            for (row, extent) in regular.extents().enumerate() {
                let expected = tokenizer.next_row(|at, span| assert_eq!(columns[at][row], span));
                assert_eq!(Some(extent), expected, "{}", text.escape_ascii());
            }
        }
        assert!(times_found > 5000, "{times_found}");
    }
}
