//! Cuts a stream of text into blocks of whole rows, which threads then parse on their own.
//!
//! Only reading and finding a block's last row are done in turn, under a lock. The number of blocks
//! is not known beforehand, so a file has an estimated number of pieces: each reads one block, and
//! the last all that are left.
//!
//! Invariant: a block begins at the start of a row, so where a quote opens is never a guess.
//!
//! ```text
//! read 1:  row row row r|          block 0: row row row     carried: r
//! read 2:  ow row row ro|          block 1: row row row     carried: ro
//! read 3:  w row                   block 2: row row         the last
//! ```

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use arrow_buffer::Buffer;
use encoding_rs::Encoding;
use memchr::{memchr, memchr_iter, memchr2, memrchr2};
use parking_lot::Mutex;

use super::content::{Opening, ScanRequest};
use super::faults::RowLocation;
use super::input::{ENCODING_PROPERTY_HINT, Head, InputFile, TextStream};
use super::limits::MAX_ROW_BYTES;
use super::piece::{Batches, FilePiece};
use super::values::Rules;
use crate::base::error::{Result, error};

/// The size of block for a survey that looks only at the start of a file.
pub const FIRST_BLOCK_BYTES: usize = 128 << 10;

/// The size of block for a survey of a file's whole share of the sample.
pub const SURVEY_BLOCK_BYTES: usize = 4 << 20;

/// How a format's rows are laid out in a file.
pub trait Framing: Send + Sync {
    /// Given text that begins a row, where to end a block: after some row, or at 0 if more must be
    /// read first. With `is_last` no more will come, and whatever lies past the end is dropped.
    fn cut(&self, text: &[u8], is_last: bool) -> usize;
}

/// What is known of a text file, whatever its format.
#[derive(Clone, Debug)]
pub struct TextLayout {
    pub encoding: &'static Encoding,
    pub skipped_lines: usize,
    pub estimated_bytes: u64,
    pub estimated_rows: u64,
}

impl TextLayout {
    pub fn of(head: &Head) -> Self {
        Self {
            encoding: head.encoding,
            skipped_lines: 0,
            estimated_bytes: head.estimated_bytes,
            estimated_rows: head.estimated_lines(),
        }
    }
}

/// Some whole rows of a file.
pub struct TextBlock {
    pub text: Buffer,
    pub is_first: bool,
    pub is_last: bool,
    /// What followed the file's last row.
    pub dropped: Vec<u8>,
    /// The length of the text up to its first bytes that are not UTF-8, once that has been looked
    /// for.
    valid_bytes: Option<usize>,
    /// The byte by which lines are counted.
    line_end: u8,
    /// The offset in the text whose line was last asked for, and the number of that line.
    known_offset: usize,
    known_line: u64,
}

/// Reads the blocks of one file, in order.
pub struct BlockReader {
    input: InputFile,
    framing: Arc<dyn Framing>,
    layout: TextLayout,
    block_bytes: usize,
    most_row_bytes: usize,
    /// Open from the first block to the last.
    stream: Option<TextStream>,
    ended: bool,
    blocks_read: usize,
    next_line: u64,
    lines_to_skip: usize,
    /// Text that was read but belongs to the next block.
    carried: Vec<u8>,
    /// Blocks that were read on the way to a later one.
    waiting: BTreeMap<usize, TextBlock>,
}

impl BlockReader {
    pub fn new(
        input: &InputFile,
        framing: Arc<dyn Framing>,
        layout: &TextLayout,
        block_bytes: usize,
    ) -> Self {
        Self {
            input: input.clone(),
            framing,
            layout: layout.clone(),
            block_bytes,
            most_row_bytes: MAX_ROW_BYTES,
            stream: None,
            ended: false,
            blocks_read: 0,
            next_line: 1,
            lines_to_skip: layout.skipped_lines,
            carried: Vec::new(),
            waiting: BTreeMap::new(),
        }
    }

    pub fn for_scan(request: &ScanRequest, framing: Arc<dyn Framing>, layout: &TextLayout) -> Self {
        let most_row_bytes = MAX_ROW_BYTES.min(request.memory_bytes);
        Self { most_row_bytes, ..Self::new(&request.input, framing, layout, request.block_bytes) }
    }

    /// Each number may be asked for once. After an error there are no more blocks.
    pub fn take(&mut self, number: usize) -> Result<Option<TextBlock>> {
        while self.blocks_read <= number && !self.ended {
            let block = self.read_block().inspect_err(|_| self.ended = true)?;
            self.waiting.insert(self.blocks_read, block);
            self.blocks_read += 1;
        }
        Ok(self.waiting.remove(&number))
    }

    fn read_block(&mut self) -> Result<TextBlock> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => self.input.text(Some(self.layout.encoding))?.0,
        };
        let mut text = std::mem::take(&mut self.carried);
        let end = loop {
            // Within a long row each read doubles the text, so that looking for its end takes
            // linear time.
            let wanted = self.block_bytes.max(text.len());
            text.reserve_exact(wanted.min(self.layout.estimated_bytes as usize + 1));
            let read = stream.by_ref().take(wanted as u64).read_to_end(&mut text);
            self.ended = read.map_err(|error| self.input.error(error))? < wanted;
            self.skip_lines(&mut text);
            let end = if self.lines_to_skip > 0 { 0 } else { self.framing.cut(&text, self.ended) };
            debug_assert!(end <= text.len());
            if end > 0 || self.ended {
                break end;
            }
            if text.len() > self.most_row_bytes {
                let name = &self.input.name;
                let megabytes = self.most_row_bytes >> 20;
                let error = error!(
                    Limit,
                    "{name}, line {}: a row is longer than {megabytes} MB", self.next_line
                );
                return Err(error.with_hint(if self.most_row_bytes < MAX_ROW_BYTES {
                    "is a quote left open? If not, raise memory_limit"
                } else {
                    "is a quote left open?"
                }));
            }
        };
        let rest = text.split_off(end);
        // Old Macintosh files end their lines with CR alone.
        let line_end = if memchr(b'\n', &text).is_none() { b'\r' } else { b'\n' };
        let first_line = self.next_line;
        self.next_line += memchr_iter(line_end, &text).count() as u64;
        let mut block = TextBlock {
            text: text.into(),
            is_first: self.blocks_read == 0,
            is_last: self.ended,
            dropped: Vec::new(),
            valid_bytes: None,
            line_end,
            known_offset: 0,
            known_line: first_line,
        };
        if self.ended {
            block.dropped = rest;
        } else {
            self.stream = Some(stream);
            self.carried = rest;
        }
        Ok(block)
    }

    /// Removes from the start of `text` as many of the lines to skip as it holds whole.
    fn skip_lines(&mut self, text: &mut Vec<u8>) {
        let mut start = 0;
        let whole = if self.ended { text.len() } else { after_last_line(text) };
        while self.lines_to_skip > 0 && start < whole {
            start = after_line(text, start);
            self.lines_to_skip -= 1;
            self.next_line += 1;
        }
        text.drain(..start);
    }

    /// Pieces that pass each block to `parse`.
    pub fn into_pieces(
        self,
        parse: impl Fn(TextBlock) -> Result<Batches> + Send + Sync + 'static,
    ) -> Vec<FilePiece> {
        let count = (self.layout.estimated_bytes / self.block_bytes as u64) as usize + 1;
        let estimated_rows = self.layout.estimated_rows / count as u64;
        let blocks = Arc::new(Mutex::new(self));
        let parse = Arc::new(parse);
        let piece = |first: usize| {
            let blocks = blocks.clone();
            let parse = parse.clone();
            // The count is an estimate, so the last piece goes on until the file ends.
            let end = if first + 1 == count { usize::MAX } else { first + 1 };
            let parsed = (first..end).map_while(move |number| {
                // The lock is released before the block is parsed.
                let block = blocks.lock().take(number);
                Some(block.transpose()?.and_then(&*parse))
            });
            let batches = parsed.flat_map(|parsed| {
                parsed.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
            });
            FilePiece::of_batches(estimated_rows, || Ok(Box::new(batches)))
        };
        (0..count).map(piece).collect()
    }

    /// Passes the first `share` of the blocks to `look`, on several threads, and returns what it
    /// made of each in order.
    pub fn survey<T: Send>(
        mut self,
        share: f64,
        opening: Opening,
        look: impl Fn(TextBlock) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let estimated = self.layout.estimated_bytes as f64 / self.block_bytes as f64;
        let most = if share < 1.0 { (estimated * share) as usize + 1 } else { usize::MAX };
        let limits = &opening.options.limits;
        self.most_row_bytes = MAX_ROW_BYTES.min(limits.memory_bytes);
        let blocks = Mutex::new(self);
        let task = |number| {
            limits.cancel.check()?;
            let block = if number < most { blocks.lock().take(number)? } else { None };
            block.map(&look).transpose()
        };
        crate::base::pool::until_none(opening.threads.min(estimated as usize + 1), &task)
    }
}

impl TextBlock {
    /// Fails if the text before `end` has bytes that could not be decoded. Readers ask as they come
    /// to each batch of rows, so that whether a query with a LIMIT fails does not depend on the
    /// size of blocks.
    pub fn check_encoding(
        &mut self,
        end: usize,
        input: &InputFile,
        layout: &TextLayout,
    ) -> Result<()> {
        let measure = || {
            simdutf8::compat::from_utf8(&self.text)
                .map_or_else(|error| error.valid_up_to(), str::len)
        };
        let valid_bytes = *self.valid_bytes.get_or_insert_with(measure);
        if valid_bytes < end {
            return Err(input.undecodable(self.line_at(valid_bytes), layout.encoding));
        }
        Ok(())
    }

    /// The number of the line at an offset. It counts from the last answer, so ascending offsets
    /// are quick.
    pub fn line_at(&mut self, offset: usize) -> u64 {
        let between = &self.text[self.known_offset.min(offset)..self.known_offset.max(offset)];
        let lines = memchr_iter(self.line_end, between).count() as u64;
        if offset < self.known_offset {
            self.known_line -= lines;
        } else {
            self.known_line += lines;
        }
        self.known_offset = offset;
        self.known_line
    }

    /// [`Self::check_encoding`], unless the rules leave that to each string. Under Hive's rules the
    /// hint names a property, and not an option.
    pub fn check_encoding_under(
        &mut self,
        rules: &Rules,
        end: usize,
        input: &InputFile,
        layout: &TextLayout,
    ) -> Result<()> {
        if rules.checks_each_string {
            return Ok(());
        }
        let checked = self.check_encoding(end, input, layout);
        checked.map_err(
            |error| if rules.is_hive { error.with_hint(ENCODING_PROPERTY_HINT) } else { error },
        )
    }

    /// `text` is a handle on this block's text, which the place can borrow from.
    pub fn place<'a>(&mut self, text: &'a [u8], row: std::ops::Range<usize>) -> RowLocation<'a> {
        RowLocation { unit: "line", number: self.line_at(row.start), text: Some(&text[row]) }
    }
}

/// Where the line after the one at `start` begins. Lines end with LF, CRLF or CR.
pub fn after_line(text: &[u8], start: usize) -> usize {
    let Some(end) = memchr2(b'\n', b'\r', &text[start..]).map(|length| start + length) else {
        return text.len();
    };
    end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 }
}

/// The end of the last line that is known to be whole: a CR at the very end may yet be followed by
/// an LF.
pub fn after_last_line(text: &[u8]) -> usize {
    memrchr2(b'\n', b'\r', text.strip_suffix(b"\r").unwrap_or(text)).map_or(0, |end| end + 1)
}

/// The last line, without its end, and where it starts.
pub fn last_line(text: &[u8]) -> (usize, &[u8]) {
    let text = text.strip_suffix(b"\n").unwrap_or(text);
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    let start = memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1);
    (start, &text[start..])
}
