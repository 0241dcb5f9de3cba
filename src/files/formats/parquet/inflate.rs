//! Decompresses gzip and Brotli pages. The `parquet` crate would do so with no limit, whatever size
//! a page's header gave.

use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::ParquetError;

use crate::base::error::Result;
use crate::files::binary::allowance::from_codec;
use crate::files::binary::guard::damaged;
use crate::files::codecs::{StreamCodec, read_at_most};

/// Decompresses the pages of a reader that has been told that they are not compressed.
pub struct InflatedPages<P> {
    pub pages: P,
    pub codec: Compression,
    /// The most that a page may hold.
    pub limit: usize,
}

/// Whether a codec is one of those that are decompressed here.
pub fn is_inflated_here(codec: Compression) -> bool {
    matches!(codec, Compression::GZIP(_) | Compression::BROTLI(_))
}

impl<P> InflatedPages<P> {
    fn inflate(&self, page: &mut Page) -> Result<()> {
        // In the second version of a data page, the levels come first and are never compressed.
        let (buffer, level_bytes) = match page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
            Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
            }
        };
        let parts = buffer.split_at_checked(level_bytes);
        let (levels, values) = parts.ok_or_else(|| damaged("a page is shorter than its levels"))?;
        let values = match self.codec {
            _ if values.is_empty() => return Ok(()),
            Compression::GZIP(_) => StreamCodec::Gzip.decompress(values, self.limit),
            _ => read_at_most(brotli_decompressor::Decompressor::new(values, 4096), self.limit),
        };
        let values = values.map_err(|error| from_codec(error, self.limit))?;
        *buffer = if levels.is_empty() { values } else { [levels, &values].concat() }.into();
        Ok(())
    }
}

impl<P: PageReader> PageReader for InflatedPages<P> {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        let Some(mut page) = self.pages.get_next_page()? else { return Ok(None) };
        self.inflate(&mut page).map_err(|error| ParquetError::External(error.into()))?;
        Ok(Some(page))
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

impl<P: PageReader> Iterator for InflatedPages<P> {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
