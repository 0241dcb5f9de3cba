//! Finds the streams of one stripe, from its footer.
//!
//! ```text
//! | index streams | data streams | footer: the kind, column and length of each stream, in order |
//! ```

use std::collections::HashMap;

use prost::Message;

use super::messages::{ColumnEncoding, StreamKind, StripeFooter, StripeInformation};
use super::streams::{StreamCompression, StreamReader};
use crate::base::error::Result;
use crate::files::binary::allowance::Allowance;
use crate::files::binary::guard::damaged;
use crate::files::input::FileReader;

/// The most that a footer may hold. Decoding one can take some tens of times as much.
const MAX_FOOTER_BYTES: usize = 16 << 20;

pub struct Stripe {
    file: FileReader,
    compression: StreamCompression,
    footer: StripeFooter,
    /// The offset and length of each stream, by its column and kind.
    streams: HashMap<(u32, i32), (u64, u64)>,
}

impl Stripe {
    pub fn open(
        file: FileReader,
        extent: &StripeInformation,
        compression: StreamCompression,
    ) -> Result<Self> {
        let streams_length = extent.index_length().saturating_add(extent.data_length());
        let footer_start = extent.offset().saturating_add(streams_length);
        let footer: StripeFooter =
            read_footer(&file, footer_start, extent.footer_length(), compression)?;
        let mut streams = HashMap::new();
        let mut offset = extent.offset();
        for stream in &footer.streams {
            streams.insert((stream.column(), stream.kind.unwrap_or(0)), (offset, stream.length()));
            offset = offset.saturating_add(stream.length());
        }
        if offset > footer_start {
            return Err(damaged("a stripe's streams are longer than it is"));
        }
        Ok(Self { file, compression, footer, streams })
    }

    /// Old writers did not name their zone, and then the name is empty.
    pub fn zone_name(&self) -> &str {
        self.footer.writer_timezone()
    }

    pub fn encoding(&self, column: u32) -> Result<&ColumnEncoding> {
        self.footer.columns.get(column as usize).ok_or_else(|| damaged("a column has no encoding"))
    }

    pub fn has_stream(&self, column: u32, kind: StreamKind) -> bool {
        self.streams.get(&(column, kind.into())).is_some_and(|&(_, length)| length > 0)
    }

    /// A stream that was left out is empty.
    pub fn stream(&self, column: u32, kind: StreamKind) -> Result<StreamReader> {
        let &(offset, length) = self.streams.get(&(column, kind.into())).unwrap_or(&(0, 0));
        let stored = self.file.range(offset, length).map_err(damaged)?;
        Ok(StreamReader::new(stored, self.compression))
    }
}

/// Reads the footer of a stripe or of a file.
pub fn read_footer<M: Message + Default>(
    file: &FileReader,
    start: u64,
    length: u64,
    compression: StreamCompression,
) -> Result<M> {
    let stored = file.range(start, length).map_err(damaged)?;
    let allowance = &mut Allowance::new(MAX_FOOTER_BYTES);
    let bytes = StreamReader::new(stored, compression).read_to_end(allowance)?;
    M::decode(&bytes[..]).map_err(damaged)
}
