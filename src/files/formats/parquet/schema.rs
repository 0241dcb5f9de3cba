//! Reads a Parquet schema as a tree of SQL types, with the levels that tell NULLs and lists apart.
//!
//! Writers have spelt lists in several ways over the years; `list_item` follows the specification's rules for all.

use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::leaf::Leaf;
use crate::base::error::{Result, bail};
use crate::files::limits::MAX_DEPTH;
use crate::files::names::distinct_names;
use crate::types::{DataType, StructField};

#[derive(Clone, Debug)]
pub struct Node {
    pub data_type: DataType,
    /// The definition level from which a value of this node is not NULL.
    pub defined: i16,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Leaf(Leaf),
    List { item: Box<Node>, levels: Levels },
    Struct(Vec<Node>),
}

/// Of a list: an entry begins one of its items if it has at least this definition level and at most this repetition.
#[derive(Clone, Copy, Debug, Default)]
pub struct Levels {
    pub definition: i16,
    pub repetition: i16,
}

impl Node {
    pub fn leaves(&self) -> Vec<&Leaf> {
        match &self.shape {
            Shape::Leaf(leaf) => vec![leaf],
            Shape::List { item, .. } => item.leaves(),
            Shape::Struct(fields) => fields.iter().flat_map(Node::leaves).collect(),
        }
    }
}

/// The top-level columns, with their names.
pub fn read(schema: &SchemaDescriptor) -> Result<Vec<(String, Node)>> {
    Walk { schema, next_leaf: 0, depth: 0 }.fields(schema.root_schema(), Levels::default())
}

struct Walk<'a> {
    schema: &'a SchemaDescriptor,
    next_leaf: usize,
    depth: usize,
}

impl Walk<'_> {
    fn fields(&mut self, group: &Type, levels: Levels) -> Result<Vec<(String, Node)>> {
        let names =
            distinct_names(group.get_fields().iter().map(|field| field.name().to_lowercase()));
        names
            .into_iter()
            .zip(group.get_fields())
            .map(|(name, field)| Ok((name, self.field(field, levels)?)))
            .collect()
    }

    fn field(&mut self, field: &Type, outer: Levels) -> Result<Node> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            bail!(Limit, "a column is nested more than {MAX_DEPTH} deep");
        }
        let node = match field.get_basic_info().repetition() {
            Repetition::REQUIRED => self.value(field, outer),
            Repetition::OPTIONAL => {
                self.value(field, Levels { definition: outer.definition + 1, ..outer })
            }
            Repetition::REPEATED => Ok(list(self.value(field, within(outer))?, outer, false)),
        };
        self.depth -= 1;
        node
    }

    /// A field, apart from its own repetition.
    fn value(&mut self, field: &Type, levels: Levels) -> Result<Node> {
        if field.is_primitive() {
            let leaf = Leaf::new(self.next_leaf, &self.schema.column(self.next_leaf))?;
            self.next_leaf += 1;
            return Ok(Node {
                data_type: leaf.data_type.clone(),
                defined: levels.definition,
                shape: Shape::Leaf(leaf),
            });
        }
        match (field.get_basic_info().converted_type(), field.get_fields()) {
            (_, []) => bail!(Unsupported, "the group {} has no fields", field.name()),
            (ConvertedType::LIST, [repeated]) if is_repeated(repeated) => {
                Ok(list(self.list_item(field, repeated, within(levels))?, levels, false))
            }
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [entry])
                if is_repeated(entry) && entry.is_group() =>
            {
                Ok(list(self.structure(entry, within(levels))?, levels, true))
            }
            _ => self.structure(field, levels),
        }
    }

    fn list_item(&mut self, list: &Type, repeated: &Type, levels: Levels) -> Result<Node> {
        let names_the_item =
            repeated.name() == "array" || repeated.name() == format!("{}_tuple", list.name());
        match repeated.is_group().then(|| repeated.get_fields()) {
            Some([item]) if !names_the_item && !is_repeated(item) => self.field(item, levels),
            _ => self.value(repeated, levels),
        }
    }

    fn structure(&mut self, group: &Type, levels: Levels) -> Result<Node> {
        let (names, fields): (Vec<_>, Vec<_>) = self.fields(group, levels)?.into_iter().unzip();
        let types = names
            .into_iter()
            .zip(&fields)
            .map(|(name, field)| StructField { name, data_type: field.data_type.clone() });
        Ok(Node {
            data_type: DataType::Struct(types.collect()),
            defined: levels.definition,
            shape: Shape::Struct(fields),
        })
    }
}

fn is_repeated(field: &Type) -> bool {
    field.get_basic_info().repetition() == Repetition::REPEATED
}

fn within(outer: Levels) -> Levels {
    Levels { definition: outer.definition + 1, repetition: outer.repetition + 1 }
}

fn list(item: Node, outer: Levels, is_map: bool) -> Node {
    let data_type = match &item.data_type {
        DataType::Struct(parts) if is_map && parts.len() == 2 => {
            DataType::Map(parts[0].data_type.clone().into(), parts[1].data_type.clone().into())
        }
        other => DataType::Array(other.clone().into()),
    };
    Node {
        data_type,
        defined: outer.definition,
        shape: Shape::List { item: item.into(), levels: within(outer) },
    }
}
