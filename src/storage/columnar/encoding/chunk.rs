//! Opens a chunk, and decodes any of its rows.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};

use super::bytes::{ChunkInput, malformed};
use super::floats::Floats;
use super::integers::Integers;
use super::text::{self, Strings};
use crate::base::error::Result;
use crate::storage::columnar::rows::SelectedRows;
use crate::types::simd::simd;
use crate::types::{Column, ColumnData, DataType, FloatWidth, Lists, gather_bits};

/// The most items that the arrays or maps of one chunk may have.
pub(super) const MAX_ITEMS: usize = 1 << 27;

/// The first byte of a chunk, and of each chunk within it.
pub(super) mod tag {
    pub const FLAT: u8 = 0;
    pub const WIDE: u8 = 1;
    pub const DICTIONARY: u8 = 2;
    pub const SHARED_DICTIONARY: u8 = 3;
    pub const NULLABLE: u8 = 4;
    pub const ALL_NULL: u8 = 5;
}

/// An opened chunk: its headers are read, and its values are still encoded.
pub struct ColumnChunk {
    /// A set bit is a row that is not NULL.
    pub(super) present: Option<BooleanBuffer>,
    pub(super) values: ChunkValues,
}

pub(super) enum ChunkValues {
    AllNull(DataType),
    Bool(Integers),
    Int(Integers),
    Wide { high: Integers, low: Integers },
    Float(Floats),
    Text(Strings),
    Dictionary { values: Arc<Column>, codes: Integers },
    List { offsets: Integers, count: usize, items: Box<ColumnChunk> },
    Struct(Vec<ColumnChunk>),
}

impl ColumnChunk {
    /// `shared` is the dictionary that the run's index names for this chunk.
    pub fn open(
        bytes: Buffer,
        rows: usize,
        data_type: &DataType,
        shared: Option<Arc<Column>>,
    ) -> Result<Self> {
        let mut input = ChunkInput::new(bytes);
        let chunk = Self::read(&mut input, rows, data_type, shared)?;
        input.finish()?;
        Ok(chunk)
    }

    /// Decodes a dictionary of strings that is stored apart from the chunks that share it.
    pub fn dictionary(bytes: Buffer, count: usize) -> Result<Column> {
        let mut input = ChunkInput::new(bytes);
        let values = ChunkValues::read_flat(input.byte()?, &mut input, count, &DataType::Binary)?;
        input.finish()?;
        values.decode(SelectedRows::span(0, count))
    }

    fn all_null(data_type: &DataType) -> Self {
        Self { present: None, values: ChunkValues::AllNull(data_type.clone()) }
    }

    fn read(
        input: &mut ChunkInput,
        rows: usize,
        data_type: &DataType,
        shared: Option<Arc<Column>>,
    ) -> Result<Self> {
        let mut tag = input.byte()?;
        let mut present = None;
        if tag == tag::NULLABLE {
            present = Some(BooleanBuffer::new(input.take(rows.div_ceil(8))?, 0, rows));
            tag = input.byte()?;
        }
        let values = match (tag, shared) {
            (tag::ALL_NULL, _) => return Ok(Self::all_null(data_type)),
            (tag::SHARED_DICTIONARY, Some(values)) => {
                ChunkValues::Dictionary { values, codes: Integers::read(input, rows)? }
            }
            (tag::DICTIONARY, _) if !data_type.is_nested() => {
                let count = input.count(rows)?;
                let values = ChunkValues::read_flat(input.byte()?, input, count, data_type)?
                    .decode(SelectedRows::span(0, count))?;
                ChunkValues::Dictionary {
                    values: Arc::new(values),
                    codes: Integers::read(input, rows)?,
                }
            }
            _ => ChunkValues::read_flat(tag, input, rows, data_type)?,
        };
        Ok(Self { present, values })
    }

    /// The names of the encodings used, outermost first.
    pub fn encodings(&self) -> Vec<&'static str> {
        match &self.values {
            ChunkValues::AllNull(_) => vec!["null"],
            ChunkValues::Bool(values) | ChunkValues::Int(values) => vec![values.encoding()],
            ChunkValues::Wide { low, .. } => vec!["wide", low.encoding()],
            ChunkValues::Float(values) => {
                vec![values.by_code().map_or("bits", |_| "decimal"), values.integers.encoding()]
            }
            ChunkValues::Text(values) => vec![values.encoding()],
            ChunkValues::Dictionary { codes, .. } => vec!["dictionary", codes.encoding()],
            ChunkValues::List { items, .. } => items.encodings(),
            ChunkValues::Struct(fields) => fields.iter().flat_map(Self::encodings).collect(),
        }
    }

    /// Roughly the cycles that decoding four rows takes.
    pub fn decoding_cost(&self) -> u32 {
        match self.values {
            ChunkValues::Text(_) | ChunkValues::List { .. } | ChunkValues::Struct(_) => 120,
            ChunkValues::Wide { .. } => 12,
            _ => 3,
        }
    }

    pub fn decode(&self, rows: SelectedRows) -> Result<Column> {
        let column = self.values.decode(rows)?;
        let nulls = self.present.as_ref().map(|present| match rows {
            SelectedRows::Span { start, len } => {
                NullBuffer::new(present.slice(start as usize, len as usize))
            }
            SelectedRows::List(rows) => NullBuffer::new(gather_bits(present, rows)),
        });
        Ok(if nulls.is_some() { column.with_more_nulls(nulls.as_ref()) } else { column })
    }
}

impl ChunkValues {
    /// Reads values whose `tag` is `FLAT` or `WIDE`. Any other tag is an error here.
    fn read_flat(
        tag: u8,
        input: &mut ChunkInput,
        rows: usize,
        data_type: &DataType,
    ) -> Result<Self> {
        Ok(match (tag, data_type) {
            (tag::WIDE, _) if data_type.may_be_wide() => {
                Self::Wide { high: Integers::read(input, rows)?, low: Integers::read(input, rows)? }
            }
            (tag::WIDE.., _) => {
                return Err(malformed("an encoding is unknown or does not suit the type"));
            }
            (_, DataType::Null | DataType::Boolean) => Self::Bool(Integers::read(input, rows)?),
            (_, DataType::Float | DataType::Double) => {
                Self::Float(Floats::read(input, rows, FloatWidth::of(data_type))?)
            }
            (_, DataType::Struct(fields)) => {
                let fields = fields
                    .iter()
                    .map(|field| ColumnChunk::read(input, rows, &field.data_type, None));
                let fields = fields.collect::<Result<Vec<_>>>()?;
                if fields.is_empty() {
                    return Err(malformed("a struct has no fields"));
                }
                Self::Struct(fields)
            }
            _ if data_type.is_text() => Self::Text(Strings::read(input, rows)?),
            _ => match data_type.list_item() {
                Some(item_type) => {
                    let offsets = Integers::read(input, rows + 1)?;
                    let count = input.count(MAX_ITEMS)?;
                    Self::List {
                        offsets,
                        count,
                        items: Box::new(ColumnChunk::read(input, count, &item_type, None)?),
                    }
                }
                None => Self::Int(Integers::read(input, rows)?),
            },
        })
    }

    fn decode(&self, rows: SelectedRows) -> Result<Column> {
        let data = match self {
            Self::AllNull(data_type) => return Ok(Column::all_null(data_type, rows.len())),
            Self::Bool(values) => {
                let lanes = values.unsigned(rows);
                ColumnData::Bool(simd!(
                    BooleanBuffer::collect_bool(lanes.len(), |row| lanes[row] != 0)
                ))
            }
            Self::Int(values) => ColumnData::Int(values.values(rows).into()),
            Self::Wide { high, low } => {
                let join =
                    |(high, low): (i64, i64)| (i128::from(high) << 64).wrapping_add(low.into());
                return Ok(Column::from_wides(
                    high.values(rows).into_iter().zip(low.values(rows)).map(join).collect(),
                ));
            }
            Self::Float(values) => ColumnData::Float(values.values(rows).into()),
            Self::Text(values) => ColumnData::Text(values.texts(rows)?),
            Self::Dictionary { values, codes } => {
                let codes = codes.unsigned(rows);
                let greatest = simd!(codes.iter().fold(0, |greatest, &code| code.max(greatest)));
                if greatest as usize >= values.len() {
                    return Err(malformed("a code is not in its dictionary"));
                }
                // Strings keep their codes, which later operators can use. Numbers are as cheap as
                // codes.
                if !matches!(values.data(), ColumnData::Text(_)) {
                    return Ok(values.gather(&codes));
                }
                ColumnData::Dictionary { codes: codes.into(), values: values.clone() }
            }
            Self::List { offsets, count, items } => {
                ColumnData::List(decode_lists(offsets, *count, items, rows)?)
            }
            Self::Struct(fields) => ColumnData::Struct(
                fields.iter().map(|field| field.decode(rows)).collect::<Result<_>>()?,
            ),
        };
        Ok(Column::new(data, None))
    }
}

fn decode_lists(
    offsets: &Integers,
    count: usize,
    items: &ColumnChunk,
    rows: SelectedRows,
) -> Result<Lists> {
    let (starts, ends) = text::ranges(offsets, rows, count)?;
    let mut offsets = vec![0];
    let mut total = 0;
    for (start, end) in starts.iter().zip(&ends) {
        total += end - start;
        offsets.push(total);
    }
    let items = match rows {
        // The items of consecutive rows are consecutive too.
        SelectedRows::Span { .. } => items.decode(SelectedRows::Span {
            start: starts.first().copied().unwrap_or(0),
            len: total,
        })?,
        SelectedRows::List(_) => {
            let wanted: Vec<_> =
                starts.iter().zip(&ends).flat_map(|(&start, &end)| start..end).collect();
            items.decode(SelectedRows::of(&wanted))?
        }
    };
    Ok(Lists { offsets: offsets.into(), items: Arc::new(items) })
}
