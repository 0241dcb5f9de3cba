//! Writes ORC. A stripe is encoded in memory, on any thread, and then copied into its file.
//!
//! ```text
//! "ORC" | stripe ... | the stripes' statistics | footer | postscript | the postscript's length
//! ```

use std::io::{self, Write};

use prost::Message;

use super::encode_stripe::{EncodedStripe, encode_stripe};
use super::messages::{
    CalendarKind, CompressionKind, FileStatistics, Footer, Metadata, PostScript, StripeInformation,
    StripeStatistics, Type,
};
use super::schema;
use super::statistics::ValueSummary;
use super::streams::{BLOCK_BYTES, write_stream};
use crate::base::error::Result;
use crate::files::binary::calendar::Calendar;
use crate::files::binary::lost_days::lost_days;
use crate::files::encoder::{
    Compression, EncodedRows, FileEncoder, FileSpec, FileWriter, Sink, cannot_write,
    unknown_write_option,
};
use crate::files::options::bad_value;
use crate::files::properties::declared_compression;
use crate::sql::FileFormat;
use crate::types::{Batch, Column};

const MAGIC: &str = "ORC";

/// Says that the file has none of the faults of the Java writer before version 6.
const WRITER_VERSION: u32 = 6;

/// skep has no number in ORC's list of writers.
const UNLISTED_WRITER: u32 = u32::MAX;

#[derive(Debug)]
pub struct OrcEncoder {
    stripe_rows: usize,
    compression: Compression,
    calendar: Calendar,
}

impl OrcEncoder {
    pub fn new(declared: Option<&FileFormat>) -> Result<Self> {
        Ok(Self {
            stripe_rows: 256 << 10,
            compression: declared_compression(declared, "orc.compress")?
                .unwrap_or(Compression::Gzip),
            // Hive 2 knows only the hybrid calendar. Readers outside Java know only the other.
            calendar: if declared.is_some() { Calendar::Hybrid } else { Calendar::Proleptic },
        })
    }
}

fn compression_kind(compression: Compression) -> CompressionKind {
    match compression {
        Compression::None => CompressionKind::None,
        Compression::Gzip => CompressionKind::Zlib,
        Compression::Snappy => CompressionKind::Snappy,
        Compression::Lz4 => CompressionKind::Lz4,
        Compression::Zstd => CompressionKind::Zstd,
    }
}

impl FileEncoder for OrcEncoder {
    fn set_option(&mut self, name: &str, value: &str) -> Result<()> {
        if name != "row_group_size" {
            return Err(unknown_write_option(name, "row_group_size"));
        }
        let rows = value.parse().ok().filter(|&rows| rows > 0);
        self.stripe_rows = rows.ok_or_else(|| bad_value(name, value, "a number of rows"))?;
        Ok(())
    }

    fn default_compression(&self) -> Compression {
        self.compression
    }

    fn supports(&self, compression: Compression) -> bool {
        compression != Compression::Zstd || cfg!(feature = "zstd")
    }

    fn chunk_rows(&self) -> usize {
        self.stripe_rows
    }

    fn extension(&self, _compression: Compression) -> String {
        ".orc".into()
    }

    fn create(&self, mut sink: Sink, spec: FileSpec) -> Result<Box<dyn FileWriter>> {
        sink.write_all(MAGIC.as_bytes()).map_err(|error| cannot_write(spec.target, error))?;
        // A file with no rows still has statistics for each column.
        let no_values = spec.columns.iter().map(|(_, data_type)| Column::all_null(data_type, 0));
        let no_rows = Batch::new(no_values.collect(), 0);
        let empty = encode_stripe(&no_rows, spec.columns, CompressionKind::None, self.calendar)?;
        Ok(Box::new(OrcWriter {
            sink,
            length: MAGIC.len() as u64,
            compression: compression_kind(spec.compression),
            calendar: self.calendar,
            types: schema::write(spec.columns),
            stripes: Vec::new(),
            stripe_statistics: Vec::new(),
            totals: empty.summaries,
        }))
    }

    fn encode(&self, rows: &Batch, spec: FileSpec) -> Result<EncodedRows> {
        let compression = compression_kind(spec.compression);
        let stripe = encode_stripe(rows, spec.columns, compression, self.calendar)?;
        Ok(EncodedRows::new(stripe, lost_days(rows, spec.columns, self.calendar)))
    }
}

struct OrcWriter {
    sink: Sink,
    /// The bytes written so far.
    length: u64,
    compression: CompressionKind,
    calendar: Calendar,
    types: Vec<Type>,
    stripes: Vec<StripeInformation>,
    stripe_statistics: Vec<StripeStatistics>,
    /// For each type, over all the stripes.
    totals: Vec<ValueSummary>,
}

impl FileWriter for OrcWriter {
    fn append(&mut self, chunk: EncodedRows) -> io::Result<()> {
        let stripe: EncodedStripe = chunk.into_encoded();
        self.sink.write_all(&stripe.bytes)?;
        self.stripes.push(StripeInformation {
            offset: Some(self.length),
            index_length: Some(0),
            data_length: Some(stripe.bytes.len() as u64 - stripe.footer_length),
            footer_length: Some(stripe.footer_length),
            number_of_rows: Some(stripe.rows),
        });
        self.length += stripe.bytes.len() as u64;
        let col_stats = stripe.summaries.iter().map(ValueSummary::to_message).collect();
        self.stripe_statistics.push(StripeStatistics { col_stats });
        for (total, summary) in self.totals.iter_mut().zip(&stripe.summaries) {
            total.merge(summary);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let mut tail = Vec::new();
        let metadata = Metadata { stripe_stats: self.stripe_statistics };
        let metadata_length = write_stream(&mut tail, &metadata.encode_to_vec(), self.compression)?;

        let calendar = match self.calendar {
            Calendar::Proleptic => CalendarKind::ProlepticGregorian,
            Calendar::Hybrid => CalendarKind::JulianGregorian,
        };
        let footer = Footer {
            header_length: Some(MAGIC.len() as u64),
            content_length: Some(self.length),
            number_of_rows: Some(self.stripes.iter().map(StripeInformation::number_of_rows).sum()),
            stripes: self.stripes,
            types: self.types,
            row_index_stride: Some(0),
            writer: Some(UNLISTED_WRITER),
            encryption: None,
            calendar: Some(calendar.into()),
            software_version: Some(concat!("skep ", env!("CARGO_PKG_VERSION")).into()),
        };
        let statistics = self.totals.iter().map(ValueSummary::to_message).collect();
        let footer = [footer.encode_to_vec(), FileStatistics { statistics }.encode_to_vec()];
        let footer_length = write_stream(&mut tail, &footer.concat(), self.compression)?;

        let postscript = PostScript {
            footer_length: Some(footer_length),
            compression: Some(self.compression.into()),
            compression_block_size: Some(BLOCK_BYTES as u64),
            version: vec![0, 12],
            metadata_length: Some(metadata_length),
            writer_version: Some(WRITER_VERSION),
            magic: Some(MAGIC.into()),
        };
        tail.extend(postscript.encode_to_vec());
        tail.push(postscript.encoded_len() as u8);
        self.sink.write_all(&tail)
    }
}
