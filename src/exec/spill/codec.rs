//! The bytes of a spilled batch: light compression that costs less than writing what it saves.
//!
//! A column is a flag for its NULL bitmap, the bitmap, a [`form`] and its values. Integers, and the
//! lengths of strings and lists, are stored as their distance from the least, in as few bytes as
//! will do.
//!
//! Invariant: only the process that encoded a block decodes it, after testing its checksum, so
//! decoding trusts it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use bytemuck::Pod;

use crate::base::error::{Result, error};
use crate::types::simd::{prefetch, simd};
use crate::types::{Batch, Column, ColumnData, Lists, StringView, Texts};

mod form {
    pub const BOOL: u8 = 0;
    pub const INT: u8 = 1;
    pub const WIDE: u8 = 2;
    pub const FLOAT: u8 = 3;
    pub const TEXT: u8 = 4;
    pub const LIST: u8 = 5;
    pub const STRUCT: u8 = 6;
    pub const CONSTANT: u8 = 7;
    pub const DICTIONARY: u8 = 8;
}

/// LZ4 is several times slower than a write, so it is kept only for text that it shrinks this many
/// times.
const WORTHWHILE_RATIO: usize = 3;
const MIN_COMPRESSED_BYTES: usize = 2048;
/// After text that did not shrink enough, this many columns go untried.
const PAUSE: u32 = 61;

/// Strings are cut into buffers of about this size, so that offsets fit their 32 bits.
const TEXT_BUFFER_BYTES: usize = 1 << 30;

#[derive(Default)]
pub struct BatchEncoder {
    /// The text columns left before LZ4 is tried again.
    pause: AtomicU32,
}

impl BatchEncoder {
    /// The bytes, and the memory that the batch will take once decoded.
    pub fn encode(&self, batch: &Batch) -> (Vec<u8>, usize) {
        let bytes = Vec::with_capacity(batch.columns.len() * (8 * batch.rows + 32));
        let mut output = BlockWriter { bytes, flat_bytes: 0, pause: &self.pause };
        output.columns(&batch.columns);
        (output.bytes, output.flat_bytes)
    }
}

struct BlockWriter<'a> {
    bytes: Vec<u8>,
    flat_bytes: usize,
    pause: &'a AtomicU32,
}

impl BlockWriter<'_> {
    fn number(&mut self, number: usize) {
        self.bytes.extend(number.to_ne_bytes());
    }

    fn columns(&mut self, columns: &[Column]) {
        self.number(columns.len());
        for column in columns.iter() {
            self.column(column);
        }
    }

    fn column(&mut self, column: &Column) {
        let rows = column.len();
        // A dictionary with more than half as many values as there are rows saves too little.
        if matches!(column.data(), ColumnData::Dictionary { values, .. } if 2 * values.len() > rows)
        {
            return self.column(&column.flatten());
        }
        self.bytes.push(column.nulls().is_some().into());
        if let Some(nulls) = column.nulls() {
            self.bits(nulls.inner());
        }
        let flat_bytes_before = self.flat_bytes;
        match column.data() {
            ColumnData::Bool(values) => self.form(form::BOOL, 0).bits(values),
            ColumnData::Int(values) => self.form(form::INT, 8 * rows).integers(values),
            ColumnData::Wide(values) => {
                self.form(form::WIDE, 16 * rows).bytes.extend_from_slice(values.inner())
            }
            ColumnData::Float(values) => {
                self.form(form::FLOAT, 8 * rows).bytes.extend_from_slice(values.inner())
            }
            ColumnData::Text(values) => {
                self.form(form::TEXT, 16 * rows).texts(values, column.nulls())
            }
            ColumnData::List(lists) => {
                let lengths: Vec<_> =
                    lists.offsets.windows(2).map(|pair| i64::from(pair[1] - pair[0])).collect();
                self.form(form::LIST, 4 * rows).integers(&lengths);
                let first = lists.offsets[0] as usize;
                let last = lists.offsets[rows] as usize;
                self.column(&lists.items.slice(first, last - first));
            }
            ColumnData::Struct(fields) => self.form(form::STRUCT, 0).columns(fields),
            ColumnData::Constant { value, .. } => {
                self.form(form::CONSTANT, 0).column(value);
                // The value has been counted once, but flattened it is in every row.
                self.flat_bytes += (self.flat_bytes - flat_bytes_before) * rows.saturating_sub(1);
            }
            ColumnData::Dictionary { codes, values } => {
                self.form(form::DICTIONARY, 0).number(values.len());
                self.column(values);
                self.integers(&codes.iter().map(|&code| code.into()).collect::<Vec<_>>());
                // The values have been counted once each. The other rows are taken to be of their
                // mean size.
                self.flat_bytes += (self.flat_bytes - flat_bytes_before) / values.len().max(1)
                    * (rows - values.len());
            }
        }
    }

    /// Writes a column's form, and counts the memory that its values will take.
    fn form(&mut self, form: u8, flat_bytes: usize) -> &mut Self {
        self.bytes.push(form);
        self.flat_bytes += flat_bytes;
        self
    }

    fn bits(&mut self, bits: &BooleanBuffer) {
        self.bytes.extend_from_slice(&bits.sliced()[..bits.len().div_ceil(8)]);
        self.flat_bytes += bits.len().div_ceil(8);
    }

    fn integers(&mut self, values: &[i64]) {
        let widen =
            |(least, greatest): (i64, i64), &value: &i64| (least.min(value), greatest.max(value));
        let (least, greatest) = simd!(values.iter().fold((i64::MAX, i64::MIN), widen));
        // The bytes that the greatest distance needs: 1, 2, 4 or 8.
        let width = (64 - greatest.abs_diff(least).leading_zeros()).div_ceil(8).next_power_of_two();
        self.bytes.extend(least.to_ne_bytes());
        self.bytes.push(width as u8);
        match width {
            1 => self.narrowed(values, |value| [value.wrapping_sub(least) as u8]),
            2 => self.narrowed(values, |value| (value.wrapping_sub(least) as u16).to_ne_bytes()),
            4 => self.narrowed(values, |value| (value.wrapping_sub(least) as u32).to_ne_bytes()),
            _ => self.bytes.extend_from_slice(bytemuck::cast_slice(values)),
        }
    }

    fn narrowed<const WIDTH: usize>(
        &mut self,
        values: &[i64],
        narrow: impl Fn(i64) -> [u8; WIDTH],
    ) {
        let start = self.bytes.len();
        self.bytes.resize(start + WIDTH * values.len(), 0);
        let slots = self.bytes[start..].as_chunks_mut::<WIDTH>().0;
        simd!(slots.iter_mut().zip(values).for_each(|(slot, &value)| *slot = narrow(value)));
    }

    /// Writes the strings' lengths, the size of their bytes as stored, and those bytes.
    fn texts(&mut self, texts: &Texts, nulls: Option<&NullBuffer>) {
        let views = texts.views();
        let buffers = &texts.buffers()[..];
        let mut lengths: Vec<_> = views.iter().map(|view| view.len() as i64).collect();
        if let Some(nulls) = nulls {
            for row in (!nulls.inner()).set_indices() {
                lengths[row] = 0;
            }
        }
        self.integers(&lengths);
        let total = lengths.iter().sum::<i64>() as usize;
        let start = self.bytes.len() + size_of::<usize>();
        self.number(total);
        self.flat_bytes += total;
        // An inline string is copied with its padding, which the next string overwrites.
        self.bytes.resize(start + total + StringView::MAX_INLINE, 0);
        let bytes = &mut self.bytes[..];
        let mut end = start;
        for (row, (view, &length)) in views.iter().zip(&lengths).enumerate() {
            if length as usize <= StringView::MAX_INLINE {
                bytes[end..end + StringView::MAX_INLINE]
                    .copy_from_slice(&bytemuck::bytes_of(view)[4..]);
            } else {
                if let Some((buffer, offset)) =
                    views.get(row + 16).filter(|next| !next.is_inline()).map(|next| next.location())
                {
                    prefetch(&buffers[buffer], offset);
                }
                bytes[end..end + length as usize].copy_from_slice(view.bytes(buffers));
            }
            end += length as usize;
        }
        self.bytes.truncate(end);
        self.compress_from(start);
    }

    /// Compresses the text at the end, if that pays, and then puts its new size in the number
    /// before it.
    fn compress_from(&mut self, start: usize) {
        let text = &self.bytes[start..];
        let paused = || self.pause.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        if !(MIN_COMPRESSED_BYTES..TEXT_BUFFER_BYTES).contains(&text.len()) || paused() {
            return;
        }
        let compressed = lz4_flex::block::compress(text);
        if compressed.len() * WORTHWHILE_RATIO > text.len() {
            return self.pause.store(PAUSE, Relaxed);
        }
        self.bytes.truncate(start - size_of::<usize>());
        self.number(compressed.len());
        self.bytes.extend(compressed);
    }
}

pub fn decode(bytes: &[u8], rows: usize) -> Result<Batch> {
    Ok(Batch::new(SpillDecoder(bytes).columns(rows)?, rows))
}

struct SpillDecoder<'a>(&'a [u8]);

impl<'a> SpillDecoder<'a> {
    fn take(&mut self, bytes: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(bytes);
        self.0 = rest;
        taken
    }

    fn value<T: Pod>(&mut self) -> T {
        bytemuck::pod_read_unaligned(self.take(size_of::<T>()))
    }

    fn values<T: Pod>(&mut self, count: usize) -> Vec<T> {
        self.take(count * size_of::<T>())
            .chunks_exact(size_of::<T>())
            .map(bytemuck::pod_read_unaligned)
            .collect()
    }

    fn columns(&mut self, rows: usize) -> Result<Vec<Column>> {
        (0..self.value::<usize>()).map(|_| self.column(rows)).collect()
    }

    fn column(&mut self, rows: usize) -> Result<Column> {
        let nulls = (self.value::<u8>() == 1).then(|| NullBuffer::new(self.bits(rows)));
        let data = match self.value() {
            form::BOOL => ColumnData::Bool(self.bits(rows)),
            form::INT => ColumnData::Int(self.integers(rows).into()),
            form::WIDE => ColumnData::Wide(self.values(rows).into()),
            form::FLOAT => ColumnData::Float(self.values(rows).into()),
            form::TEXT => ColumnData::Text(self.texts(rows)?),
            form::LIST => {
                let mut offsets = vec![0];
                for length in self.integers(rows) {
                    offsets.push(offsets[offsets.len() - 1] + length as u32);
                }
                let items = Arc::new(self.column(offsets[rows] as usize)?);
                ColumnData::List(Lists { offsets: offsets.into(), items })
            }
            form::STRUCT => ColumnData::Struct(self.columns(rows)?.into()),
            form::CONSTANT => ColumnData::Constant { value: Arc::new(self.column(1)?), rows },
            form::DICTIONARY => {
                let distinct = self.value();
                let values = Arc::new(self.column(distinct)?);
                ColumnData::Dictionary {
                    codes: self.integers(rows).iter().map(|&code| code as u32).collect(),
                    values,
                }
            }
            other => return Err(error!(Internal, "a spilled column has the unknown form {other}")),
        };
        Ok(Column::new(data, nulls))
    }

    fn bits(&mut self, rows: usize) -> BooleanBuffer {
        BooleanBuffer::new(Buffer::from_vec(self.take(rows.div_ceil(8)).to_vec()), 0, rows)
    }

    fn integers(&mut self, rows: usize) -> Vec<i64> {
        let least: i64 = self.value();
        match self.value::<u8>() {
            1 => self.widened(rows, |[byte]| least.wrapping_add(byte.into())),
            2 => self.widened(rows, |bytes| least.wrapping_add(u16::from_ne_bytes(bytes).into())),
            4 => self.widened(rows, |bytes| least.wrapping_add(u32::from_ne_bytes(bytes).into())),
            _ => self.values(rows),
        }
    }

    fn widened<const WIDTH: usize>(
        &mut self,
        rows: usize,
        widen: impl Fn([u8; WIDTH]) -> i64,
    ) -> Vec<i64> {
        let stored = self.take(WIDTH * rows).as_chunks::<WIDTH>().0;
        let mut values = vec![0; rows];
        simd!(values.iter_mut().zip(stored).for_each(|(value, &bytes)| *value = widen(bytes)));
        values
    }

    fn texts(&mut self, rows: usize) -> Result<Texts> {
        let lengths = self.integers(rows);
        let total = lengths.iter().sum::<i64>() as usize;
        let stored = self.value();
        let text = Buffer::from_vec(match self.take(stored) {
            // Text is stored compressed only if that made it smaller.
            plain if stored == total => plain.to_vec(),
            compressed => lz4_flex::block::decompress(compressed, total)
                .map_err(|error| error!(Internal, "spilled text does not decompress: {error}"))?,
        });
        let mut buffers = vec![text.clone()];
        let mut rest = &text[..];
        let mut offset = 0;
        let views = lengths.iter().map(|&length| {
            if offset >= TEXT_BUFFER_BYTES {
                rest = &rest[offset..];
                offset = 0;
                buffers.push(text.slice(total - rest.len()));
            }
            offset += length as usize;
            StringView::of(
                rest,
                buffers.len() as u32 - 1,
                offset - length as usize,
                length as usize,
            )
            .0
        });
        Ok(Texts::from_raw(views.collect::<Vec<_>>().into(), buffers.into()))
    }
}
