//! Decodes a column chunk that is not nested and has plain or dictionary pages, a batch at a time.
//!
//! Strings stay in their page and dictionary codes stay codes, so a row that is filtered out costs
//! little. A page, or the dictionary, is not even read until a window of its rows is asked for.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, Buffer};
use bytes::{Buf, Bytes};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;

use super::hybrid::HybridDecoder;
use super::leaf::{LeafColumn, Meaning, int96_nanos};
use super::pages::{PageSource, from_parquet, pages};
use crate::base::error::{Error, Result, bail};
use crate::files::binary::guard::damaged;
use crate::files::binary::sparse::spread;
use crate::types::simd::simd;
use crate::types::{BATCH_ROWS, Column, ColumnData, DataType, StringView, Texts};

#[expect(deprecated, reason = "old writers list BIT_PACKED for levels that they do not write")]
pub fn can_read(chunk: &ColumnChunkMetaData) -> bool {
    use Encoding::*;
    let is_known =
        |encoding| matches!(encoding, PLAIN | PLAIN_DICTIONARY | RLE_DICTIONARY | RLE | BIT_PACKED);
    chunk.column_type() != Physical::BOOLEAN && chunk.encodings().all(is_known)
}

pub struct FlatReader {
    pub leaf: LeafColumn,
    is_nullable: bool,
    pages: Box<dyn PageReader>,
    /// A second reader of the chunk, which is still at its start, until the dictionary is read.
    dictionary_pages: Option<Box<dyn PageReader>>,
    dictionary: Option<Arc<Column>>,
    /// How many data pages have been reached.
    data_pages: usize,
    /// Whether only the header of the current page has been read.
    is_page_unread: bool,
    /// The rows of the current page that come before the window and have not been decoded.
    rows_before_window: usize,
    /// The rows of the window, unless they have been decoded.
    rows_in_window: usize,
    rows_after_window: usize,
    /// The current page's definition levels: 1 for a value, and 0 for a NULL.
    levels: HybridDecoder,
    values: PageValues,
}

/// What is left of the current page's values. A NULL has none.
enum PageValues {
    Plain(Bytes),
    Codes(HybridDecoder, Arc<Column>),
}

impl FlatReader {
    pub fn new(
        file: &PageSource,
        chunk: &ColumnChunkMetaData,
        leaf: LeafColumn,
        is_nullable: bool,
    ) -> Result<Self> {
        Ok(Self {
            leaf,
            is_nullable,
            pages: pages(file, chunk)?,
            dictionary_pages: Some(pages(file, chunk)?),
            dictionary: None,
            data_pages: 0,
            is_page_unread: false,
            rows_before_window: 0,
            rows_in_window: 0,
            rows_after_window: 0,
            levels: HybridDecoder::default(),
            values: PageValues::Plain(Bytes::new()),
        })
    }

    /// The current page's place among the data pages.
    pub fn page_number(&self) -> usize {
        self.data_pages.saturating_sub(1)
    }

    /// The rows that follow the window in its page, after moving on if there were none.
    pub fn rows_left_in_page(&mut self) -> Result<usize> {
        while self.rows_after_window == 0 {
            if self.is_page_unread {
                self.pages.skip_next_page().map_err(from_parquet)?;
            }
            let header = self.pages.peek_next_page().map_err(from_parquet)?;
            let header = header.ok_or_else(too_few_rows)?;
            if header.is_dict && self.data_pages > 0 {
                return Err(damaged("a dictionary follows a page of data"));
            }
            self.is_page_unread = true;
            self.data_pages += usize::from(!header.is_dict);
            self.rows_before_window = 0;
            self.rows_in_window = 0;
            self.rows_after_window = header.num_levels.unwrap_or(0);
        }
        Ok(self.rows_after_window)
    }

    /// Makes the next rows the window. The page must have that many left.
    pub fn begin_window(&mut self, rows: usize) {
        self.rows_before_window += self.rows_in_window;
        self.rows_in_window = rows;
        self.rows_after_window -= rows;
    }

    /// Decodes the window. It can be done only once.
    pub fn read_window(&mut self) -> Result<Column> {
        if std::mem::take(&mut self.is_page_unread) {
            let page = self.pages.get_next_page().map_err(from_parquet)?;
            self.begin(page.ok_or_else(too_few_rows)?)?;
        }
        while self.rows_before_window > 0 {
            let rows = self.rows_before_window.min(BATCH_ROWS);
            self.read(rows)?;
            self.rows_before_window -= rows;
        }
        let rows = std::mem::take(&mut self.rows_in_window);
        self.read(rows)
    }

    /// The chunk's first page, if that is a dictionary.
    fn dictionary(&mut self) -> Result<Option<Arc<Column>>> {
        if let Some(mut pages) = self.dictionary_pages.take()
            && let Some(Page::DictionaryPage { buf, num_values, .. }) =
                pages.get_next_page().map_err(from_parquet)?
        {
            self.dictionary = Some(dictionary_values(buf, num_values as usize, &self.leaf)?.into());
        }
        Ok(self.dictionary.clone())
    }

    /// Makes a data page the one that is decoded.
    fn begin(&mut self, page: Page) -> Result<()> {
        let mut bytes = page.buffer().clone();
        let encoding = page.encoding();
        let levels = match page {
            Page::DictionaryPage { .. } => return Err(damaged("a dictionary is out of place")),
            Page::DataPage { .. } if !self.is_nullable => Bytes::new(),
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                // In the first version of pages, the levels have their length before them.
                let length = split_off_front(&mut bytes, 4)?.get_u32_le();
                split_off_front(&mut bytes, length as usize)?
            }
            Page::DataPage { def_level_encoding, .. } => {
                bail!(Unsupported, "its levels are in {def_level_encoding}")
            }
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
                split_off_front(&mut bytes, rep_levels_byte_len as usize)?;
                split_off_front(&mut bytes, def_levels_byte_len as usize)?
            }
        };
        self.values = match encoding {
            Encoding::PLAIN => PageValues::Plain(bytes),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY
                if let Some(dictionary) = self.dictionary()? =>
            {
                // The first byte is the width of the codes, in bits.
                let width = bytes.try_get_u8().unwrap_or(0);
                PageValues::Codes(HybridDecoder::new(bytes, width)?, dictionary)
            }
            _ => return Err(damaged(format_args!("a page in {encoding} is out of place"))),
        };
        self.levels = HybridDecoder::new(levels, 1)?;
        Ok(())
    }

    /// The next rows of the page.
    fn read(&mut self, rows: usize) -> Result<Column> {
        // Most columns that may have NULLs have none, which one run of levels shows.
        if !self.is_nullable || self.levels.skip_if_all(1, rows)? {
            return self.values(rows);
        }
        let levels = self.levels.take(rows)?;
        let present = BooleanBuffer::collect_bool(rows, |row| levels[row] != 0);
        Ok(spread(self.values(present.count_set_bits())?, present, &self.leaf.data_type))
    }

    fn values(&mut self, count: usize) -> Result<Column> {
        match &mut self.values {
            _ if count == 0 || self.leaf.data_type == DataType::Null => {
                Ok(Column::all_null(&self.leaf.data_type, count))
            }
            PageValues::Plain(bytes) => plain(bytes, count, &self.leaf),
            PageValues::Codes(codes, dictionary) => {
                let codes = codes.take(count)?;
                let greatest = simd!(codes.iter().fold(0, |greatest, &code| code.max(greatest)));
                if greatest as usize >= dictionary.len() {
                    return Err(damaged("a code is not in its dictionary"));
                }
                Ok(Column::dictionary(codes.into(), dictionary))
            }
        }
    }
}

fn too_few_rows() -> Error {
    damaged("a column has fewer rows than its row group")
}

fn too_short() -> Error {
    damaged("a page is shorter than its values")
}

fn split_off_front(bytes: &mut Bytes, length: usize) -> Result<Bytes> {
    if length <= bytes.len() { Ok(bytes.split_to(length)) } else { Err(too_short()) }
}

/// A dictionary of 64-bit integers can be as large as its column, so it is left in its page.
fn dictionary_values(mut page: Bytes, count: usize, leaf: &LeafColumn) -> Result<Column> {
    let is_aligned = page.as_ptr().cast::<i64>().is_aligned();
    if leaf.physical != Physical::INT64 || !is_aligned || cfg!(target_endian = "big") {
        return plain(&mut page, count, leaf);
    }
    let values = Buffer::from(split_off_front(&mut page, 8 * count)?);
    leaf.interpret(Column::new(ColumnData::Int(values.into()), None))
}

/// Takes `count` plain values off the front of `bytes`.
fn plain(bytes: &mut Bytes, count: usize, leaf: &LeafColumn) -> Result<Column> {
    fn fixed<const WIDTH: usize, T>(
        bytes: &mut Bytes,
        count: usize,
        value: impl Fn([u8; WIDTH]) -> T,
    ) -> Result<Vec<T>> {
        Ok(split_off_front(bytes, WIDTH * count)?
            .as_chunks()
            .0
            .iter()
            .map(|&chunk| value(chunk))
            .collect())
    }
    leaf.interpret(match leaf.physical {
        Physical::INT32 => {
            fixed(bytes, count, |chunk| i64::from(i32::from_le_bytes(chunk)))?.into()
        }
        Physical::INT64 => fixed(bytes, count, i64::from_le_bytes)?.into(),
        Physical::FLOAT => {
            fixed(bytes, count, |chunk| f64::from(f32::from_le_bytes(chunk)))?.into()
        }
        Physical::DOUBLE => fixed(bytes, count, f64::from_le_bytes)?.into(),
        Physical::INT96 => Column::from_wides(fixed(bytes, count, |chunk: [u8; 12]| {
            int96_nanos((&chunk[..8]).get_i64_le(), (&chunk[8..]).get_i32_le())
        })?),
        Physical::BYTE_ARRAY => byte_arrays(bytes, count, leaf.meaning)?.into(),
        Physical::FIXED_LEN_BYTE_ARRAY if leaf.width > 0 => {
            let values = split_off_front(bytes, leaf.width * count)?;
            let views = (0..count)
                .map(|index| StringView::of(&values, 0, index * leaf.width, leaf.width))
                .collect();
            Texts::new(views, [Buffer::from(values)]).into()
        }
        Physical::FIXED_LEN_BYTE_ARRAY | Physical::BOOLEAN => {
            return Err(damaged("a value has no width"));
        }
    })
}

/// Each value has its length before it, in four bytes.
fn byte_arrays(bytes: &mut Bytes, count: usize, meaning: Meaning) -> Result<Texts> {
    let page = &bytes[..];
    let mut end = 0;
    let mut all_lengths = 0;
    let mut views = Vec::with_capacity(count.min(page.len() / 4));
    for _ in 0..count {
        let length = u32::from_le_bytes(*page[end..].first_chunk().ok_or_else(too_short)?) as usize;
        end += 4 + length;
        if end > page.len() {
            return Err(too_short());
        }
        views.push(StringView::of(page, 0, end - length, length));
        all_lengths |= length;
    }
    let used = bytes.split_to(end);
    // Lengths below 128 are ASCII, so the strings between them can all be checked in one pass.
    let is_checked =
        meaning != Meaning::Utf8 || all_lengths < 128 && simdutf8::basic::from_utf8(&used).is_ok();
    let texts = Texts::new(views, [Buffer::from(used)]);
    if is_checked { Ok(texts) } else { checked_utf8(texts) }
}

pub fn checked_utf8(texts: Texts) -> Result<Texts> {
    let is_valid =
        texts.iter().all(|text| text.is_ascii() || simdutf8::basic::from_utf8(text).is_ok());
    if !is_valid {
        bail!(Data, "a string is not valid UTF-8");
    }
    Ok(texts)
}
