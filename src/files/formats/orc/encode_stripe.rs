//! Encodes some rows as one stripe, with no row index and no dictionaries.

use prost::Message;

use super::decode_runs::Sign;
use super::encode_runs::{encode_booleans, encode_bytes, encode_decimals, encode_integers};
use super::messages::{
    ColumnEncoding, CompressionKind, EncodingKind, Stream, StreamKind, StripeFooter,
};
use super::statistics::ValueSummary;
use super::streams::write_stream;
use super::timestamps::WriterClock;
use crate::base::error::{Result, bail};
use crate::files::binary::calendar::Calendar;
use crate::files::binary::zone::{WriterZone, ZoneRules};
use crate::files::encoder::Columns;
use crate::types::format::plain_text;
use crate::types::parse::character_count;
use crate::types::{Batch, Column, DataType, Scalar, Texts, TextsBuilder, compare_floats};

pub struct EncodedStripe {
    /// The streams, and then the footer.
    pub bytes: Vec<u8>,
    pub footer_length: u64,
    pub rows: u64,
    /// One for each of the file's types.
    pub summaries: Vec<ValueSummary>,
}

pub fn encode_stripe(
    rows: &Batch,
    columns: &Columns,
    compression: CompressionKind,
    calendar: Calendar,
) -> Result<EncodedStripe> {
    // One second of each zone cannot be stored. A stripe names its zone, so one that has a time in
    // UTC's second is written in another.
    for hours_behind in 0..=12 {
        let zone = WriterZone::Fixed(-3600 * hours_behind);
        let mut encoder = StripeEncoder {
            compression,
            calendar,
            clock: WriterClock::new(zone, ZoneRules::Database, calendar),
            needs_another_zone: false,
            bytes: Vec::new(),
            streams: Vec::new(),
            summaries: Vec::new(),
        };
        encoder.begin_column(&DataType::Struct([].into()), rows.rows, rows.rows);
        for (column, (_, data_type)) in rows.columns.iter().zip(columns) {
            encoder.write_column(column, data_type)?;
        }
        if !encoder.needs_another_zone {
            let name = match hours_behind {
                0 => "UTC".into(),
                hours => format!("Etc/GMT+{hours}"),
            };
            return encoder.finish(name, rows.rows);
        }
    }
    bail!(Data, "ORC cannot hold a time in the last second of each of the last 13 hours of 1969")
}

struct StripeEncoder {
    compression: CompressionKind,
    calendar: Calendar,
    clock: WriterClock,
    /// Set on meeting a time that the clock cannot store.
    needs_another_zone: bool,
    bytes: Vec<u8>,
    streams: Vec<Stream>,
    /// The last is that of the column being written.
    summaries: Vec<ValueSummary>,
}

impl StripeEncoder {
    fn begin_column(&mut self, data_type: &DataType, rows: usize, count: usize) {
        self.summaries.push(ValueSummary {
            data_type: data_type.clone(),
            count: count as u64,
            has_null: count < rows,
            true_count: 0,
            range: None,
        });
    }

    fn summary(&mut self) -> &mut ValueSummary {
        self.summaries.last_mut().expect("the root struct has been begun")
    }

    fn write_stream(&mut self, kind: StreamKind, bytes: &[u8]) -> Result<()> {
        let length = write_stream(&mut self.bytes, bytes, self.compression)?;
        let column = self.summaries.len() as u32 - 1;
        let stream = Stream { kind: Some(kind.into()), column: Some(column), length: Some(length) };
        self.streams.push(stream);
        Ok(())
    }

    /// Writes a column and then those within it, which is the order of the file's types.
    fn write_column(&mut self, column: &Column, data_type: &DataType) -> Result<()> {
        let is_present = |row: usize| !column.is_null(row);
        let present: Vec<_> =
            (0..column.len() as u32).filter(|&row| is_present(row as usize)).collect();
        self.begin_column(data_type, column.len(), present.len());
        if present.len() < column.len() {
            let bits = encode_booleans((0..column.len()).map(is_present));
            self.write_stream(StreamKind::Present, &bits)?;
        }

        let values = column.gather(&present).flatten();
        match data_type {
            DataType::Boolean => {
                let bits = values.bools();
                self.summary().true_count = bits.count_set_bits() as u64;
                self.write_stream(StreamKind::Data, &encode_booleans(bits.iter()))
            }
            DataType::TinyInt => {
                self.note_range(values.ints().iter().map(|&value| value.into()));
                self.write_stream(StreamKind::Data, &encode_bytes(&values.ints()))
            }
            DataType::SmallInt | DataType::Int | DataType::BigInt => {
                self.write_integers(&values.ints())
            }
            DataType::Date => {
                let days = values.ints();
                let days: Vec<_> = days.iter().map(|&day| self.calendar.stored_day(day)).collect();
                self.write_integers(&days)
            }
            DataType::Float | DataType::Double => self.write_floats(&values.floats(), data_type),
            DataType::Decimal { scale, .. } => {
                let digits = values.wides();
                self.note_range(digits.iter().copied());
                self.write_stream(StreamKind::Data, &encode_decimals(&digits))?;
                let scales = encode_integers(&vec![(*scale).into(); digits.len()], Sign::Signed);
                self.write_stream(StreamKind::Secondary, &scales)
            }
            DataType::Timestamp => self.write_timestamps(&values.wides()),
            DataType::String | DataType::Varchar(_) | DataType::Binary => {
                self.write_texts(&values.texts(), data_type)
            }
            DataType::Char(_)
            | DataType::Null
            | DataType::IntervalYearMonth
            | DataType::IntervalDayTime => {
                self.write_texts(&spelt_out(&values, data_type), data_type)
            }
            DataType::Array(item) => {
                let items = self.write_lengths(&values)?;
                self.write_column(&items, item)
            }
            DataType::Map(key, value) => {
                let parts = self.write_lengths(&values)?.flatten().fields();
                self.write_column(&parts[0], key)?;
                self.write_column(&parts[1], value)
            }
            DataType::Struct(_) if let Some(members) = data_type.union_members() => {
                self.write_unions(&values.fields(), &members)
            }
            DataType::Struct(fields) => {
                for (part, field) in values.fields().iter().zip(fields.iter()) {
                    self.write_column(part, &field.data_type)?;
                }
                Ok(())
            }
        }
    }

    fn note_range(&mut self, values: impl Iterator<Item = i128> + Clone) {
        let least = values.clone().min().map(Scalar::Int);
        self.summary().range = least.zip(values.max().map(Scalar::Int));
    }

    fn write_integers(&mut self, values: &[i64]) -> Result<()> {
        self.note_range(values.iter().map(|&value| value.into()));
        self.write_stream(StreamKind::Data, &encode_integers(values, Sign::Signed))
    }

    fn write_floats(&mut self, values: &[f64], data_type: &DataType) -> Result<()> {
        let least = values.iter().copied().min_by(|a, b| compare_floats(*a, *b));
        let greatest = values.iter().copied().max_by(|a, b| compare_floats(*a, *b));
        self.summary().range = least.map(Scalar::Float).zip(greatest.map(Scalar::Float));
        let bytes: Vec<_> = if *data_type == DataType::Float {
            values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect()
        } else {
            values.iter().flat_map(|value| value.to_le_bytes()).collect()
        };
        self.write_stream(StreamKind::Data, &bytes)
    }

    fn write_timestamps(&mut self, times: &[i128]) -> Result<()> {
        let calendar = self.calendar;
        self.note_range(times.iter().map(|&time| calendar.stored_time(time)));
        let (seconds, nanos): (Vec<_>, Vec<_>) =
            times.iter().filter_map(|&time| self.clock.encode(time)).unzip();
        self.needs_another_zone |= seconds.len() < times.len();
        self.write_stream(StreamKind::Data, &encode_integers(&seconds, Sign::Signed))?;
        self.write_stream(StreamKind::Secondary, &encode_integers(&nanos, Sign::Unsigned))
    }

    fn write_texts(&mut self, texts: &Texts, data_type: &DataType) -> Result<()> {
        if *data_type != DataType::Binary {
            let least = texts.iter().min().map(Scalar::text);
            self.summary().range = least.zip(texts.iter().max().map(Scalar::text));
        }
        let mut bytes = Vec::new();
        let mut lengths = Vec::with_capacity(texts.len());
        for text in texts.iter() {
            bytes.extend_from_slice(text);
            lengths.push(text.len() as i64);
        }
        self.write_stream(StreamKind::Data, &bytes)?;
        self.write_stream(StreamKind::Length, &encode_integers(&lengths, Sign::Unsigned))
    }

    /// Each member holds values only for the rows that have its tag.
    fn write_unions(&mut self, fields: &[Column], members: &[DataType]) -> Result<()> {
        let tags = fields[0].flatten().ints();
        self.write_stream(StreamKind::Data, &encode_bytes(&tags))?;
        for (tag, member) in members.iter().enumerate() {
            let rows = (0..tags.len() as u32).filter(|&row| tags[row as usize] == tag as i64);
            self.write_column(&fields[tag + 1].gather(&rows.collect::<Vec<_>>()), member)?;
        }
        Ok(())
    }

    /// Writes the lengths of arrays or maps, and returns their items.
    fn write_lengths(&mut self, values: &Column) -> Result<Column> {
        let lists = values.lists();
        let lengths: Vec<_> = (0..values.len()).map(|row| lists.range(row).len() as i64).collect();
        self.write_stream(StreamKind::Length, &encode_integers(&lengths, Sign::Unsigned))?;
        let first = lists.offsets[0] as usize;
        let last = lists.offsets[values.len()] as usize;
        Ok(lists.items.slice(first, last - first))
    }

    fn finish(mut self, zone_name: String, rows: usize) -> Result<EncodedStripe> {
        let direct =
            ColumnEncoding { kind: Some(EncodingKind::Direct.into()), dictionary_size: None };
        let footer = StripeFooter {
            streams: self.streams,
            columns: vec![direct; self.summaries.len()],
            writer_timezone: Some(zone_name),
        };
        let footer_length =
            write_stream(&mut self.bytes, &footer.encode_to_vec(), self.compression)?;
        Ok(EncodedStripe {
            bytes: self.bytes,
            footer_length,
            rows: rows as u64,
            summaries: self.summaries,
        })
    }
}

/// The text of each value. A CHAR has its padding, as readers expect when they filter on it.
fn spelt_out(values: &Column, data_type: &DataType) -> Texts {
    let mut texts = TextsBuilder::with_capacity(values.len());
    let mut text = Vec::new();
    for row in 0..values.len() {
        text.clear();
        plain_text(&mut text, values, row, data_type);
        if let DataType::Char(length) = data_type {
            let padding = (*length as usize).saturating_sub(character_count(&text));
            text.resize(text.len() + padding, b' ');
        }
        texts.push(&text);
    }
    texts.finish()
}
