//! Reads a column of any shape and encoding, by assembling its leaves' values from their levels.
//!
//! Every leaf under a node repeats that node's structure, so a node is built from the levels of its
//! first leaf.
//!
//! ```text
//! ARRAY<INT>     definition   repetition   value
//! [1, NULL]      3            0            1        repetition 0 begins a row
//!                2            1                     an item that is NULL
//! []             1            0                     a list with no items
//! NULL           0            0
//! ```

use arrow_buffer::{BooleanBuffer, NullBuffer};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType as ParquetType};
use parquet::file::metadata::RowGroupMetaData;

use super::flat::checked_utf8;
use super::leaf::{LeafColumn, Meaning, int96_nanos};
use super::pages::{PageSource, from_parquet, pages};
use super::schema::{Levels, NodeKind, SchemaNode};
use crate::base::error::Result;
use crate::files::binary::guard::damaged;
use crate::files::binary::sparse::spread;
use crate::types::{Column, ColumnData, DataType, Lists, Texts};

pub struct NestedReader {
    node: SchemaNode,
    leaves: Vec<(LeafColumn, ColumnReader)>,
}

/// Some rows of one leaf. The two kinds of level have the same length.
#[derive(Default)]
struct LeafLevels {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl NestedReader {
    pub fn new(node: &SchemaNode, file: &PageSource, group: &RowGroupMetaData) -> Result<Self> {
        let reader = |leaf: &LeafColumn| {
            let chunk = group.column(leaf.index);
            Ok((leaf.clone(), get_column_reader(chunk.column_descr_ptr(), pages(file, chunk)?)))
        };
        Ok(Self {
            node: node.clone(),
            leaves: node.leaves().into_iter().map(reader).collect::<Result<_>>()?,
        })
    }

    pub fn read(&mut self, rows: usize) -> Result<Column> {
        let leaves = self.leaves.iter_mut().map(|(leaf, reader)| read_leaf(leaf, reader, rows));
        let leaves: Vec<_> = leaves.collect::<Result<_>>()?;
        assemble(&self.node, Levels::default(), rows, &mut &leaves[..])
    }
}

/// The levels of the next `rows` rows, and the values among them that are not NULL.
fn read_leaf(
    leaf: &LeafColumn,
    reader: &mut ColumnReader,
    rows: usize,
) -> Result<(LeafLevels, Column)> {
    fn values<T: ParquetType>(
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        levels: &mut LeafLevels,
    ) -> Result<Vec<T::T>> {
        let LeafLevels { definitions, repetitions } = levels;
        let mut values = Vec::new();
        let (.., entries) = reader
            .read_records(rows, Some(definitions), Some(repetitions), &mut values)
            .map_err(from_parquet)?;
        // A level that is always zero is not stored.
        definitions.resize(entries, 0);
        repetitions.resize(entries, 0);
        Ok(values)
    }
    let mut levels = LeafLevels::default();
    let into = &mut levels;
    let stored: Column = match reader {
        ColumnReader::BoolColumnReader(reader) => {
            BooleanBuffer::from(values(reader, rows, into)?).into()
        }
        ColumnReader::Int32ColumnReader(reader) => {
            values(reader, rows, into)?.into_iter().map(i64::from).collect::<Vec<_>>().into()
        }
        ColumnReader::Int64ColumnReader(reader) => values(reader, rows, into)?.into(),
        ColumnReader::FloatColumnReader(reader) => {
            values(reader, rows, into)?.into_iter().map(f64::from).collect::<Vec<_>>().into()
        }
        ColumnReader::DoubleColumnReader(reader) => values(reader, rows, into)?.into(),
        ColumnReader::Int96ColumnReader(reader) => {
            let nanos = |words: &[u32]| {
                int96_nanos(i64::from(words[1]) << 32 | i64::from(words[0]), words[2] as i32)
            };
            Column::from_wides(
                values(reader, rows, into)?.iter().map(|value| nanos(value.data())).collect(),
            )
        }
        ColumnReader::ByteArrayColumnReader(reader) => {
            let texts: Texts = values(reader, rows, into)?.iter().map(AsBytes::as_bytes).collect();
            if leaf.meaning == Meaning::Utf8 { checked_utf8(texts)? } else { texts }.into()
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) => {
            values(reader, rows, into)?.iter().map(AsBytes::as_bytes).collect::<Texts>().into()
        }
    };
    Ok((levels, leaf.interpret(stored)?))
}

/// Builds a node that has a value for each of the `count` items of the list around it, and uses up
/// its leaves.
fn assemble(
    node: &SchemaNode,
    outer: Levels,
    count: usize,
    leaves: &mut &[(LeafLevels, Column)],
) -> Result<Column> {
    let (LeafLevels { definitions, repetitions }, values) = &leaves[0];
    let entries = definitions
        .iter()
        .zip(repetitions)
        .map(|(&definition, &repetition)| Levels { definition, repetition });
    let begins_item = |entry: Levels, list: Levels| {
        entry.definition >= list.definition && entry.repetition <= list.repetition
    };
    // The node has a value, or a NULL, at each entry that begins an item of the list around it.
    let present: BooleanBuffer = entries
        .clone()
        .filter(|&e| begins_item(e, outer))
        .map(|e| e.definition >= node.defined)
        .collect();
    if present.len() != count {
        return Err(damaged("a column's levels disagree with its rows"));
    }
    let data = match &node.kind {
        NodeKind::Leaf(_) if present.count_set_bits() != values.len() => {
            return Err(damaged("a column lacks values"));
        }
        NodeKind::Leaf(_) => {
            *leaves = &leaves[1..];
            return Ok(spread(values.clone(), present, &node.data_type));
        }
        NodeKind::Struct(fields) => ColumnData::Struct(
            fields
                .iter()
                .map(|field| assemble(field, outer, count, leaves))
                .collect::<Result<_>>()?,
        ),
        NodeKind::List { item, levels } => {
            // One entry may begin both a list and its first item.
            let mut offsets = Vec::with_capacity(count + 1);
            let mut items = 0;
            for entry in entries {
                if begins_item(entry, outer) {
                    offsets.push(items);
                }
                items += u32::from(begins_item(entry, *levels));
            }
            offsets.push(items);
            let lists = Lists {
                offsets: offsets.into(),
                items: assemble(item, *levels, items as usize, leaves)?.into(),
            };
            ColumnData::List(if matches!(node.data_type, DataType::Map(..)) {
                lists.with_equal_keys_merged()
            } else {
                lists
            })
        }
    };
    Ok(Column::new(data, Some(NullBuffer::new(present))))
}
