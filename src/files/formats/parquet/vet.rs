//! Tests the claims of a Parquet file that the `parquet` crate acts on unchecked. A false one would
//! overflow the stack or fail an allocation, and neither can be caught as a panic can.

use std::sync::Arc;

use parking_lot::Mutex;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;

use super::thrift::{fields, list, skip, wire};
use crate::base::error::{Result, bail};
use crate::files::binary::allowance::Allowance;
use crate::files::binary::guard::damaged;
use crate::files::binary::varint::{signed, take, unsigned};
use crate::files::limits::MAX_DEPTH;

/// Each list or map of a schema takes two levels.
const MAX_SCHEMA_DEPTH: usize = 2 * MAX_DEPTH + 2;

/// Refuses a footer whose lists are shorter than they say, or whose schema is not a shallow tree.
pub fn footer(mut bytes: &[u8]) -> Result<()> {
    // The crate reads a field as its number says and not as its type does, so the two must agree.
    fields(&mut bytes, |bytes, field, kind| match (field, kind) {
        // The numbers are those of `FileMetaData` in Parquet's Thrift definition.
        (2, wire::LIST) => schema(bytes),
        (1, wire::I32)
        | (3, wire::I64)
        | (4 | 5 | 7, wire::LIST)
        | (6, wire::BINARY)
        | (8.., _) => skip(bytes, kind, 0),
        _ => Err(damaged("its footer has a field of the wrong type")),
    })
}

/// The schema is a list of `SchemaElement`s, parents first. Field 5 of each is its number of
/// children.
fn schema(bytes: &mut &[u8]) -> Result<()> {
    // For each group that is open, how many of its children are still to come.
    let mut open: Vec<i64> = Vec::new();
    let (elements, _) = list(bytes)?;
    for _ in 0..elements {
        let mut children = 0;
        fields(bytes, |bytes, field, kind| match (field, kind) {
            (5, wire::I32) => signed(bytes).map(|count| children = count),
            (1..=3 | 6..=9, wire::I32) | (4, wire::BINARY) | (10, wire::STRUCT) | (11.., _) => {
                skip(bytes, kind, 0)
            }
            _ => Err(damaged("its schema has a field of the wrong type")),
        })?;
        if let Some(remaining) = open.last_mut() {
            *remaining -= 1;
        }
        open.push(children);
        if open.len() > MAX_SCHEMA_DEPTH {
            bail!(Limit, "its types are nested more than {MAX_DEPTH} deep");
        }
        while open.pop_if(|remaining| *remaining == 0).is_some() {}
    }
    if open.is_empty() { Ok(()) } else { Err(damaged("its schema ends early")) }
}

/// The decompressed size that the start of a page's header gives, or else zero.
pub fn claimed_page_bytes(mut header: &[u8]) -> i64 {
    let mut claimed = 0;
    // Only the start is given, so the header may end early. The crate reports any real fault.
    let _ = fields(&mut header, |bytes, field, kind| match (field, kind) {
        (2, wire::I32) => signed(bytes).map(|size| claimed = size),
        _ => skip(bytes, kind, 0),
    });
    claimed
}

/// Pages whose counts of values are possible.
pub struct VettedPages<P> {
    pages: P,
    values: i64,
    /// How many of the two kinds of level the column has.
    levels: usize,
    /// What the entries of a repeated column are charged to.
    allowance: Option<Arc<Mutex<Allowance>>>,
}

impl<P> VettedPages<P> {
    pub fn new(pages: P, chunk: &ColumnChunkMetaData, allowance: &Arc<Mutex<Allowance>>) -> Self {
        let greatest_levels =
            [chunk.column_descr().max_rep_level(), chunk.column_descr().max_def_level()];
        Self {
            pages,
            values: chunk.num_values(),
            allowance: (chunk.column_descr().max_rep_level() > 0).then(|| allowance.clone()),
            levels: greatest_levels.iter().filter(|level| **level > 0).count(),
        }
    }

    /// Whether the counts in a page, for which the crate sets memory aside, could be true.
    fn is_possible(&self, page: &Page) -> Result<bool> {
        let count = page.num_values();
        let mut bytes = &page.buffer()[..];
        // The delta encodings of strings begin with sequences of lengths, each with its own count.
        let sequences = match page.encoding() {
            _ if page.is_dictionary_page() => return Ok(count as usize <= (8 * bytes.len()).max(1)),
            _ if i64::from(count) > self.values => return Ok(false),
            Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
            Encoding::DELTA_BYTE_ARRAY => 2,
            _ => return Ok(true),
        };
        // The levels come before those sequences.
        match page {
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
                take(
                    &mut bytes,
                    u64::from(*def_levels_byte_len) + u64::from(*rep_levels_byte_len),
                )?;
            }
            Page::DataPage { def_level_encoding, rep_level_encoding, .. } => {
                for encoding in
                    [def_level_encoding, rep_level_encoding].into_iter().take(self.levels)
                {
                    let len = take(&mut bytes, 4)?
                        .iter()
                        .rfold(0, |len, &byte| len << 8 | u64::from(byte));
                    if *encoding != Encoding::RLE || take(&mut bytes, len).is_err() {
                        return Ok(false);
                    }
                }
            }
            Page::DictionaryPage { .. } => {}
        }
        for _ in 0..sequences {
            if !skip_deltas(&mut bytes, count.into())? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Passes over delta-packed integers, and says whether there are at most `limit` of them.
fn skip_deltas(bytes: &mut &[u8], limit: u64) -> Result<bool> {
    let block = unsigned(bytes)?;
    let miniblocks = unsigned(bytes)?;
    let count = unsigned(bytes)?;
    let _first = signed(bytes)?;
    let Some(per_miniblock @ 1..) = block.checked_div(miniblocks).filter(|_| count <= limit) else {
        return Ok(false);
    };
    // The first value is in the header. Each block then has its least delta, a bit width for each
    // miniblock, and the miniblocks.
    let mut remaining = count.saturating_sub(1);
    while remaining > 0 {
        let _least = signed(bytes)?;
        for &width in
            take(bytes, miniblocks)?.iter().take(remaining.div_ceil(per_miniblock) as usize)
        {
            take(bytes, per_miniblock.saturating_mul(width.into()) / 8)?;
            remaining = remaining.saturating_sub(per_miniblock);
        }
    }
    Ok(true)
}

impl<P: PageReader> PageReader for VettedPages<P> {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        match self.pages.get_next_page()? {
            Some(page) if !self.is_possible(&page).unwrap_or(false) => {
                Err(ParquetError::General("a page has an impossible number of values".into()))
            }
            Some(page) if let Some(allowance) = &self.allowance => {
                /// Its two levels, and a value.
                const ENTRY_BYTES: usize = 12;
                let spent = allowance.lock().spend(page.num_values().into(), ENTRY_BYTES);
                spent.map_err(|error| ParquetError::External(error.into()))?;
                Ok(Some(page))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool, ParquetError> {
        self.pages.at_record_boundary()
    }
}

impl<P: PageReader> Iterator for VettedPages<P> {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
