//! Chooses the encodings for one column chunk and writes it.

use arrow_buffer::NullBuffer;

use super::bytes::put_unsigned;
use super::chunk::{MAX_ITEMS, tag};
use super::dictionary::{DictionaryCoded, factor};
use super::floats::Floats;
use super::integers::Integers;
use super::text::Strings;
use crate::base::error::{Result, bail};
use crate::types::{Column, ColumnData, DataType, FloatWidth, Lists, set_positions};

/// Where the values of a chunk's dictionary are stored, if it has one.
#[derive(Clone, Copy)]
pub enum DictionaryPlacement {
    InChunk,
    /// Apart from the chunk. The caller has written them, and made the codes refer to them.
    Shared,
}

/// A column on its way to being written, with what has been found out about it.
pub struct ChunkEncoder<'a> {
    data_type: &'a DataType,
    column: Column,
    /// The rows that are not NULL.
    present: Column,
    /// `present` as a dictionary and codes, if its values repeat enough.
    pub dictionary_coded: Option<DictionaryCoded>,
}

impl<'a> ChunkEncoder<'a> {
    pub fn new(column: &Column, data_type: &'a DataType) -> Self {
        let column = column.flatten();
        let mut present = match column.nulls() {
            Some(nulls) => column.gather(&set_positions(nulls.inner())),
            None => column.clone(),
        };
        if let ColumnData::Wide(values) = present.data() {
            present = Column::from_wides(values.to_vec());
        }
        Self { data_type, dictionary_coded: factor(&present), column, present }
    }

    /// The rows that are not NULL, flat.
    pub fn present(&self) -> &Column {
        &self.present
    }

    /// Every value that occurs, flat: once each if there is a dictionary, and otherwise with its
    /// repeats.
    pub fn occurring(&self) -> &Column {
        self.dictionary_coded
            .as_ref()
            .map_or(&self.present, |dictionary_coded| &dictionary_coded.values)
    }

    /// Appends the chunk to `out`.
    pub fn write(&self, out: &mut Vec<u8>, placement: DictionaryPlacement) -> Result<()> {
        if self.present.len() == 0 {
            out.push(tag::ALL_NULL);
            return Ok(());
        }
        // The encodings store a value for every row, so a NULL row needs one to stand in for it.
        let mut sources = None;
        if let Some(nulls) = self.column.nulls() {
            out.push(tag::NULLABLE);
            write_bits(out, nulls);
            sources = Some(nearest_present(nulls));
        }
        if let Some(DictionaryCoded { values, codes }) = &self.dictionary_coded {
            match placement {
                DictionaryPlacement::Shared => out.push(tag::SHARED_DICTIONARY),
                DictionaryPlacement::InChunk => {
                    out.push(tag::DICTIONARY);
                    put_unsigned(out, values.len() as u64);
                    write_flat(out, values, self.data_type)?;
                }
            }
            let filled = sources
                .map(|sources| sources.iter().map(|&row| codes[row as usize]).collect::<Vec<_>>());
            Integers::write_unsigned(out, filled.as_ref().unwrap_or(codes));
            return Ok(());
        }
        let filled = match (sources, self.column.data()) {
            (None, _) => self.present.clone(),
            (Some(_), ColumnData::Text(_)) => {
                Column::concat(self.data_type, [&self.column].into_iter())
            }
            (Some(_), ColumnData::List(lists)) => without_hidden_items(&self.column, lists),
            (Some(_), ColumnData::Struct(_)) => self.column.clone(),
            (Some(sources), _) => self.present.gather(&sources),
        };
        write_flat(out, &filled, self.data_type)
    }
}

/// A NULL list may still span the items of the value that it replaced, and those must not reach the
/// file.
fn without_hidden_items(column: &Column, lists: &Lists) -> Column {
    if (0..column.len()).all(|row| !column.is_null(row) || lists.range(row).is_empty()) {
        return column.clone();
    }
    let mut kept_items = Vec::new();
    let mut offsets = vec![0];
    for row in 0..column.len() {
        if !column.is_null(row) {
            kept_items.extend(lists.offsets[row]..lists.offsets[row + 1]);
        }
        offsets.push(kept_items.len() as u32);
    }
    let lists = Lists { offsets: offsets.into(), items: lists.items.gather(&kept_items).into() };
    Column::new(ColumnData::List(lists), column.nulls().cloned())
}

fn write_bits(out: &mut Vec<u8>, nulls: &NullBuffer) {
    let words = nulls.inner().bit_chunks();
    out.extend(words.iter_padded().flat_map(u64::to_le_bytes).take(nulls.len().div_ceil(8)));
}

/// For each row, its place among the rows that are not NULL. A NULL takes its neighbour's place,
/// and so breaks no run and widens no range.
fn nearest_present(nulls: &NullBuffer) -> Vec<u32> {
    let mut seen = 0u32;
    let place = |present: bool| {
        seen += u32::from(present);
        seen.saturating_sub(1)
    };
    nulls.iter().map(place).collect()
}

/// Writes a flat column's slots as they are, those under NULLs too.
pub fn write_flat(out: &mut Vec<u8>, column: &Column, data_type: &DataType) -> Result<()> {
    out.push(if matches!(column.data(), ColumnData::Wide(_)) { tag::WIDE } else { tag::FLAT });
    match (column.data(), data_type) {
        (ColumnData::Bool(values), _) => {
            Integers::write(out, &values.iter().map(i64::from).collect::<Vec<_>>())
        }
        (ColumnData::Int(values), _) => Integers::write(out, values),
        (ColumnData::Wide(values), _) => {
            // The low half is signed, so that the high half is zero for every value that fits 64
            // bits.
            let split = |&value: &i128| {
                ((value.wrapping_sub((value as i64).into()) >> 64) as i64, value as i64)
            };
            let (high, low): (Vec<_>, Vec<_>) = values.iter().map(split).unzip();
            Integers::write(out, &high);
            Integers::write(out, &low);
        }
        (ColumnData::Float(values), _) => Floats::write(out, values, FloatWidth::of(data_type)),
        (ColumnData::Text(values), _) => Strings::write(out, values)?,
        (ColumnData::List(lists), _) => {
            let Some(item_type) = data_type.list_item() else {
                bail!(Internal, "a list is not of type {data_type}")
            };
            let (first, last) = (lists.offsets[0], lists.offsets[column.len()]);
            let count = (last - first) as usize;
            if count > MAX_ITEMS {
                bail!(Limit, "an array or a map may have at most {MAX_ITEMS} items");
            }
            Integers::write_unsigned(
                out,
                &lists.offsets.iter().map(|offset| offset - first).collect::<Vec<_>>(),
            );
            put_unsigned(out, count as u64);
            ChunkEncoder::new(&lists.items.slice(first as usize, count), &item_type)
                .write(out, DictionaryPlacement::InChunk)?;
        }
        (ColumnData::Struct(values), DataType::Struct(fields)) => {
            for (values, field) in values.iter().zip(fields.iter()) {
                ChunkEncoder::new(
                    &values.clone().with_more_nulls(column.nulls()),
                    &field.data_type,
                )
                .write(out, DictionaryPlacement::InChunk)?;
            }
        }
        _ => bail!(Internal, "a column does not have the form of type {data_type}"),
    }
    Ok(())
}
