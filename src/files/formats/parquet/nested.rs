//! Reads a column of any shape and encoding, by assembling its leaves' values from their levels.
//!
//! Every leaf under a node repeats that node's structure, so a node is built from the levels of its first leaf.

use arrow_buffer::{BooleanBuffer, NullBuffer};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType as ParquetType};
use parquet::file::metadata::RowGroupMetaData;

use super::flat::checked_utf8;
use super::leaf::{Leaf, Meaning, int96_nanos, spread};
use super::pages::{from_parquet, pages};
use super::schema::{Levels, Node, Shape};
use crate::base::error::Result;
use crate::files::guard::damaged;
use crate::files::input::FileReader;
use crate::types::{Column, Data, DataType, Lists, Texts};

pub struct NestedReader {
    node: Node,
    leaves: Vec<(Leaf, ColumnReader)>,
}

/// Some rows of one leaf. The two kinds of level have the same length.
#[derive(Default)]
struct LeafLevels {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl NestedReader {
    pub fn new(node: &Node, file: &FileReader, group: &RowGroupMetaData) -> Result<Self> {
        let reader = |leaf: &Leaf| {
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

fn read_leaf(leaf: &Leaf, reader: &mut ColumnReader, rows: usize) -> Result<(LeafLevels, Column)> {
    fn values<T: ParquetType>(
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        levels: &mut LeafLevels,
    ) -> Result<Vec<T::T>> {
        let (LeafLevels { definitions, repetitions }, mut values) = (levels, Vec::new());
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

/// Builds a node that has a value for each of the `count` items of the list around it, and uses up its leaves.
fn assemble(
    node: &Node,
    outer: Levels,
    count: usize,
    leaves: &mut &[(LeafLevels, Column)],
) -> Result<Column> {
    let (LeafLevels { definitions, repetitions }, values) = &leaves[0];
    let entries = definitions
        .iter()
        .zip(repetitions)
        .map(|(&definition, &repetition)| Levels { definition, repetition });
    let begins = |entry: Levels, list: Levels| {
        entry.definition >= list.definition && entry.repetition <= list.repetition
    };
    let present: BooleanBuffer = entries
        .clone()
        .filter(|&e| begins(e, outer))
        .map(|e| e.definition >= node.defined)
        .collect();
    let data = match &node.shape {
        _ if present.len() != count => {
            return Err(damaged("a column's levels disagree with its rows"));
        }
        Shape::Leaf(_) if present.count_set_bits() != values.len() => {
            return Err(damaged("a column lacks values"));
        }
        Shape::Leaf(_) => {
            *leaves = &leaves[1..];
            return Ok(spread(values.clone(), present, &node.data_type));
        }
        Shape::Struct(fields) => Data::Struct(
            fields
                .iter()
                .map(|field| assemble(field, outer, count, leaves))
                .collect::<Result<_>>()?,
        ),
        Shape::List { item, levels } => {
            let (mut offsets, mut items) = (Vec::with_capacity(count + 1), 0);
            for entry in entries {
                offsets.extend(begins(entry, outer).then_some(items));
                items += u32::from(begins(entry, *levels));
            }
            offsets.push(items);
            let lists = Lists {
                offsets: offsets.into(),
                items: assemble(item, *levels, items as usize, leaves)?.into(),
            };
            Data::List(if matches!(node.data_type, DataType::Map(..)) {
                lists.with_equal_keys_merged()
            } else {
                lists
            })
        }
    };
    Ok(Column::new(data, Some(NullBuffer::new(present))))
}
