//! Reads a Parquet schema as a tree of SQL types, with the levels that tell NULLs and lists apart.
//!
//! Writers have spelt lists in several ways over the years; `list_item` follows the specification's
//! rules for all.
//!
//! Each optional or repeated field adds one to the definition level of all within it, and each
//! repeated field adds one to the repetition level:
//!
//! ```text
//! optional group tags (LIST)      defined from 1
//!   repeated group list           an item: definition at least 2, repetition at most 1
//!     optional binary element     defined from 3
//! ```

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::leaf::LeafColumn;
use super::times::FileTimes;
use crate::base::error::{Result, bail};
use crate::files::limits::MAX_DEPTH;
use crate::files::names::distinct_names;
use crate::types::{DataType, StructField};

#[derive(Clone, Debug)]
pub struct SchemaNode {
    pub data_type: DataType,
    /// The definition level from which a value of this node is not NULL.
    pub defined: i16,
    pub kind: NodeKind,
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    Leaf(LeafColumn),
    List { item: Box<SchemaNode>, levels: Levels },
    Struct(Vec<SchemaNode>),
}

/// Of a list: an entry begins one of its items if it has at least this definition level and at most
/// this repetition.
#[derive(Clone, Copy, Debug, Default)]
pub struct Levels {
    pub definition: i16,
    pub repetition: i16,
}

impl SchemaNode {
    pub fn leaves(&self) -> Vec<&LeafColumn> {
        match &self.kind {
            NodeKind::Leaf(leaf) => vec![leaf],
            NodeKind::List { item, .. } => item.leaves(),
            NodeKind::Struct(fields) => fields.iter().flat_map(SchemaNode::leaves).collect(),
        }
    }
}

/// The top-level columns, with their names.
pub fn read(schema: &SchemaDescriptor, times: FileTimes) -> Result<Vec<(String, SchemaNode)>> {
    SchemaReader { schema, times, next_leaf: 0, depth: 0 }
        .fields(schema.root_schema(), Levels::default())
}

struct SchemaReader<'a> {
    schema: &'a SchemaDescriptor,
    times: FileTimes,
    /// Leaves are numbered in the order in which they are met.
    next_leaf: usize,
    depth: usize,
}

impl SchemaReader<'_> {
    fn fields(&mut self, group: &Type, levels: Levels) -> Result<Vec<(String, SchemaNode)>> {
        let names = distinct_names(group.get_fields().iter().map(|field| field.name().to_owned()));
        names
            .into_iter()
            .zip(group.get_fields())
            .map(|(name, field)| Ok((name, self.field(field, levels)?)))
            .collect()
    }

    fn field(&mut self, field: &Type, outer: Levels) -> Result<SchemaNode> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            bail!(Limit, "a column is nested more than {MAX_DEPTH} deep");
        }
        let node = match field.get_basic_info().repetition() {
            Repetition::REQUIRED => self.value(field, outer),
            Repetition::OPTIONAL => {
                self.value(field, Levels { definition: outer.definition + 1, ..outer })
            }
            Repetition::REPEATED => Ok(array(self.value(field, within(outer))?, outer)),
        };
        self.depth -= 1;
        node
    }

    /// A field, apart from its own repetition.
    fn value(&mut self, field: &Type, levels: Levels) -> Result<SchemaNode> {
        if field.is_primitive() {
            let leaf =
                LeafColumn::new(self.next_leaf, &self.schema.column(self.next_leaf), self.times)?;
            self.next_leaf += 1;
            return Ok(SchemaNode {
                data_type: leaf.data_type.clone(),
                defined: levels.definition,
                kind: NodeKind::Leaf(leaf),
            });
        }
        match (field.get_basic_info().converted_type(), field.get_fields()) {
            (_, []) => bail!(Unsupported, "the group {} has no fields", field.name()),
            (ConvertedType::LIST, [repeated]) if is_repeated(repeated) => {
                Ok(array(self.list_item(field, repeated, within(levels))?, levels))
            }
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [entry])
                if is_repeated(entry) && entry.is_group() =>
            {
                Ok(map(self.structure(entry, within(levels))?, levels))
            }
            _ => self.structure(field, levels),
        }
    }

    /// The repeated field of a list is usually a wrapper around the item. In old files it is the
    /// item itself.
    fn list_item(&mut self, list: &Type, repeated: &Type, levels: Levels) -> Result<SchemaNode> {
        let names_the_item =
            repeated.name() == "array" || repeated.name() == format!("{}_tuple", list.name());
        match repeated.is_group().then(|| repeated.get_fields()) {
            Some([item]) if !names_the_item && !is_repeated(item) => self.field(item, levels),
            _ => self.value(repeated, levels),
        }
    }

    fn structure(&mut self, group: &Type, levels: Levels) -> Result<SchemaNode> {
        let (names, fields): (Vec<_>, Vec<_>) = self.fields(group, levels)?.into_iter().unzip();
        let types = names.into_iter().zip(&fields).map(|(name, field)| StructField {
            name: name.to_lowercase(),
            data_type: field.data_type.clone(),
        });
        Ok(SchemaNode {
            data_type: DataType::Struct(types.collect()),
            defined: levels.definition,
            kind: NodeKind::Struct(fields),
        })
    }
}

fn is_repeated(field: &Type) -> bool {
    field.get_basic_info().repetition() == Repetition::REPEATED
}

/// The levels inside a repeated field.
fn within(outer: Levels) -> Levels {
    Levels { definition: outer.definition + 1, repetition: outer.repetition + 1 }
}

fn array(item: SchemaNode, outer: Levels) -> SchemaNode {
    list(DataType::Array(item.data_type.clone().into()), item, outer)
}

/// Entries that are not pairs are read as an array of structs.
fn map(entry: SchemaNode, outer: Levels) -> SchemaNode {
    match &entry.data_type {
        DataType::Struct(parts) if parts.len() == 2 => {
            let key = parts[0].data_type.clone();
            let value = parts[1].data_type.clone();
            list(DataType::Map(key.into(), value.into()), entry, outer)
        }
        _ => array(entry, outer),
    }
}

fn list(data_type: DataType, item: SchemaNode, outer: Levels) -> SchemaNode {
    SchemaNode {
        data_type,
        defined: outer.definition,
        kind: NodeKind::List { item: item.into(), levels: within(outer) },
    }
}
