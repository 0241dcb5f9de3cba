//! Finds the rows and fields of delimited text.
//!
//! Sixty-four bytes at a time are compared with the few that matter, and only those are looked at
//! one by one. A quote is special only at the start of a field, so `5" disk` is ordinary text.
//!
//! ```text
//! text    12,"a,b",xyz\n
//! marks   ..11.1.11...1       the delimiters, quotes, escapes and line ends
//! fields  12  a,b  xyz
//! ```

use memchr::{memchr, memrchr};

use crate::files::blocks::{after_last_line, after_line};
use crate::files::values::{Escapes, Span};
use crate::types::simd::marks_in;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TextDialect {
    /// Never empty.
    pub delimiter: Vec<u8>,
    pub quote: Option<u8>,
    /// It acts within quotes or, if there is no quote character, everywhere.
    pub escape: Option<u8>,
    /// After the escape character, `n` and `r` stand for line ends.
    pub escapes_line_ends: bool,
    /// Lines that begin with it are not rows.
    pub comment: Option<u8>,
    /// Where comments were only inferred, the width of a row. A line that might be a row is then no
    /// comment.
    pub inferred_comment_width: Option<usize>,
}

impl TextDialect {
    /// Whether a line that begins with `#` cannot be a row of `width` fields, nor the start of one.
    pub fn is_plainly_comment(&self, line: &[u8], width: usize) -> bool {
        let fields = memchr::memmem::find_iter(line, &self.delimiter).count() + 1;
        match line.get(1) {
            // `# note` and `## note` are how comments look, so they need only be too short for a
            // row.
            Some(b' ' | b'#') => fields < width && !self.ends_inside_quotes(line),
            // `#tag,3` may be a short row, and `#1` an item's number.
            second => fields == 1 && !second.is_some_and(u8::is_ascii_digit),
        }
    }

    /// Whether the line, read as a row, leaves a quoted field open, which goes on in the next line.
    fn ends_inside_quotes(&self, line: &[u8]) -> bool {
        let without_comments = Self { comment: None, ..self.clone() };
        let row = Tokenizer::new(line, 0, &without_comments).next_row(|_, _| {});
        row.is_some_and(|row| row.flaw == Some(Flaw::OpenQuote))
    }

    pub fn escapes(&self) -> Escapes {
        match self.quote {
            Some(quote) => Escapes::Csv { quote, escape: self.escape },
            None => Escapes::Hive {
                escape: self.escape.unwrap_or(b'\\'),
                line_ends: self.escapes_line_ends,
            },
        }
    }

    /// The end of the last whole row, or 0. `text` must start at the start of a row.
    pub fn after_last_row(&self, text: &[u8]) -> usize {
        /// How far from the end to start looking for a quote that settles the state.
        const MARGIN: usize = 16 << 10;
        let text = &text[..after_last_line(text)];
        // Without quotes, every line end is the end of a row.
        let Some((quote, last_quote)) =
            self.quote.and_then(|quote| Some((quote, memrchr(quote, text)?)))
        else {
            return text.len();
        };
        // `start` may be in the middle of a row, since only the ends of rows are used.
        let end_from = |start| {
            let mut rows = Tokenizer::new(text, start, self);
            let mut end = 0;
            while let Some(row) =
                rows.next_row(|_, _| {}).filter(|row| row.flaw != Some(Flaw::OpenQuote))
            {
                // No quote is left, so the last line end is the end of a row.
                if row.end > last_quote {
                    return text.len();
                }
                end = row.end;
            }
            end
        };
        // Reading from a late position that is known to be outside quotes saves reading it all.
        let start = self.surely_unquoted(&text[..text.len().saturating_sub(MARGIN)], quote);
        start.map(end_from).filter(|&end| end > 0).unwrap_or_else(|| end_from(0))
    }

    /// A late position that is outside quotes whatever came before. A lone quote between ordinary
    /// text and the end of a field either closes that field or is part of an unquoted one.
    fn surely_unquoted(&self, text: &[u8], quote: u8) -> Option<usize> {
        let &[delimiter] = &self.delimiter[..] else { return None };
        let ends_field = |byte: &u8| [delimiter, b'\n', b'\r'].contains(byte);
        let proves_unquoted = |&at: &usize| {
            at > 0
                && ![quote, b' '].contains(&text[at - 1])
                && !ends_field(&text[at - 1])
                && text.get(at + 1).is_some_and(ends_field)
        };
        // An escape or a comment could give that quote another meaning.
        if self.escape.is_some() || self.comment.is_some() {
            return None;
        }
        memchr::memrchr_iter(quote, text).find(proves_unquoted).map(|at| at + 1)
    }
}

/// Where one row is in the text, and how many fields it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowExtent {
    pub start: usize,
    /// After the line's end.
    pub end: usize,
    pub fields: usize,
    pub flaw: Option<Flaw>,
}

/// What is wrong with the quotes in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    OpenQuote,
    TextAfterQuote,
}

pub struct Tokenizer<'a> {
    text: &'a [u8],
    dialect: &'a TextDialect,
    /// The bytes that may matter. A line feed stands in for any that the dialect lacks.
    special: [u8; 5],
    /// Where the next row starts.
    pub position: usize,
    /// Bit `i` is set if the byte at `base + i` is special and has not yet been passed.
    marks: u64,
    base: usize,
}

impl<'a> Tokenizer<'a> {
    pub fn new(text: &'a [u8], position: usize, dialect: &'a TextDialect) -> Self {
        debug_assert!(!dialect.delimiter.is_empty());
        let special = [
            dialect.delimiter[0],
            b'\n',
            b'\r',
            dialect.quote.unwrap_or(b'\n'),
            dialect.escape.unwrap_or(b'\n'),
        ];
        Self {
            text,
            dialect,
            special,
            position,
            marks: marks_at(text, position, special),
            base: position,
        }
    }

    /// The position of the next special byte, or the end of the text.
    #[inline(always)]
    fn next_mark(&mut self) -> usize {
        while self.marks == 0 {
            if self.base + 64 >= self.text.len() {
                return self.text.len();
            }
            self.base += 64;
            self.marks = marks_at(self.text, self.base, self.special);
        }
        let position = self.base + self.marks.trailing_zeros() as usize;
        // This clears the lowest bit that is set.
        self.marks &= self.marks - 1;
        position
    }

    /// Forgets the marks before `position`.
    #[inline(always)]
    fn skip_to(&mut self, position: usize) {
        match position - self.base {
            offset @ ..64 => self.marks &= u64::MAX << offset,
            _ => (self.base, self.marks) = (position, marks_at(self.text, position, self.special)),
        }
    }

    /// Passes each field of the next row, with its number, to `field`.
    #[inline(always)]
    pub fn next_row(&mut self, mut field: impl FnMut(usize, Span)) -> Option<RowExtent> {
        let text = self.text;
        let TextDialect { delimiter, quote, comment, .. } = self.dialect;
        // Comments are passed over. At the end of the text there is no row.
        while Some(*text.get(self.position)?) == *comment {
            let end = after_line(text, self.position);
            let line = &text[self.position..end];
            if self
                .dialect
                .inferred_comment_width
                .is_some_and(|width| !self.dialect.is_plainly_comment(line, width))
            {
                break;
            }
            self.position = end;
            self.skip_to(self.position);
        }
        let mut row = RowExtent { start: self.position, end: 0, fields: 0, flaw: None };
        let mut start = row.start;
        let mut is_escaped = false;
        let one_byte_delimiter = (delimiter.len() == 1).then(|| delimiter[0]);
        loop {
            let mut at = self.next_mark();
            // The end of the text ends a row as a line feed does.
            let mut byte = text.get(at).copied().unwrap_or(b'\n');
            let mut span = Span::new(start, at).escaped_if(is_escaped);
            if Some(byte) != one_byte_delimiter {
                // A quote opens a field if only spaces come before it.
                if Some(byte) == *quote && text[start..at].iter().all(|&byte| byte == b' ') {
                    (span, at) = self.quoted(at, &mut row.flaw);
                    byte = text.get(at).copied().unwrap_or(b'\n');
                } else if !self.ends_field(at) {
                    if quote.is_none() && Some(byte) == self.dialect.escape {
                        is_escaped = true;
                        // The next byte is ordinary, unless it ends the line.
                        let ends_line = matches!(text.get(at + 1), None | Some(b'\n' | b'\r'));
                        self.skip_to(at + if ends_line { 1 } else { 2 });
                    }
                    continue;
                }
            }
            field(row.fields, span);
            row.fields += 1;
            is_escaped = false;
            start = at + 1;
            if Some(byte) == one_byte_delimiter {
                continue;
            }
            if byte == b'\n' || byte == b'\r' {
                row.end =
                    (at + if text[at..].starts_with(b"\r\n") { 2 } else { 1 }).min(text.len());
                self.position = row.end;
                self.skip_to(row.end);
                return Some(row);
            }
            // Only a delimiter of several bytes comes this far.
            start = at + delimiter.len();
            self.skip_to(start);
        }
    }

    #[inline(always)]
    fn ends_field(&self, at: usize) -> bool {
        match (self.text.get(at), &self.dialect.delimiter[..]) {
            (None | Some(b'\n' | b'\r'), _) => true,
            (Some(byte), [delimiter]) => byte == delimiter,
            (_, delimiter) => self.text[at..].starts_with(delimiter),
        }
    }

    /// The contents of the field whose quote is at `open`, and where the field ends.
    #[inline(always)]
    fn quoted(&mut self, open: usize, flaw: &mut Option<Flaw>) -> (Span, usize) {
        let text = self.text;
        let quote = self.text[open];
        let mut is_escaped = false;
        let close = loop {
            let at = self.next_mark();
            match text.get(at) {
                None => {
                    *flaw = Some(Flaw::OpenQuote);
                    return (Span::new(open + 1, at).quoted(), at);
                }
                Some(&byte) if byte == quote && text.get(at + 1) != Some(&quote) => break at,
                // A doubled quote, or an escape: the byte after it is ordinary.
                Some(&byte) if byte == quote || Some(byte) == self.dialect.escape => {
                    is_escaped = true;
                    self.skip_to((at + 2).min(text.len()));
                }
                Some(_) => {}
            }
        };
        // Only spaces may stand between the closing quote and the end of the field.
        let mut end = self.next_mark();
        while !self.ends_field(end) {
            end = self.next_mark();
        }
        if text[close + 1..end].iter().any(|&byte| byte != b' ') {
            *flaw = Some(Flaw::TextAfterQuote);
        }
        (Span::new(open + 1, close).quoted().escaped_if(is_escaped), end)
    }
}

/// A bit for each of the 64 bytes from `start`, set if the byte is special.
#[inline(always)]
fn marks_at(text: &[u8], start: usize, special: [u8; 5]) -> u64 {
    match text[start..].first_chunk() {
        Some(chunk) => marks_in(chunk, special),
        None => marks_one_by_one(&text[start..], special),
    }
}

#[inline(never)]
fn marks_one_by_one(bytes: &[u8], special: [u8; 5]) -> u64 {
    bytes.iter().rfold(0, |marks, &byte| marks << 1 | u64::from(memchr(byte, &special).is_some()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_ends_where_reading_from_the_start_ends_a_row() {
        let seed = fastrand::u64(..);
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let dialect =
            TextDialect { delimiter: b",".into(), quote: Some(b'"'), ..TextDialect::default() };
        for _ in 0..40 {
            let text: Vec<_> = (0..random.usize(17_000..20_000))
                .map(|_| b"aaa,,\"\" \n\r"[random.usize(..10)])
                .collect();
            let whole = &text[..after_last_line(&text)];
            let mut rows = Tokenizer::new(whole, 0, &dialect);
            let closed = std::iter::from_fn(|| rows.next_row(|_, _| {}))
                .filter(|row| row.flaw != Some(Flaw::OpenQuote));
            assert_eq!(dialect.after_last_row(&text), closed.last().map_or(0, |row| row.end));
        }
    }
}
