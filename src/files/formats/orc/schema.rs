//! ORC's types as SQL types, and back.
//!
//! A file lists its types parents first. A type's place in that list is its column's number.

use super::messages::{Type, TypeKind};
use crate::base::error::{Result, bail};
use crate::files::binary::guard::damaged;
use crate::files::encoder::Columns;
use crate::files::limits::MAX_DEPTH;
use crate::files::names::distinct_names;
use crate::types::{DataType, StructField};

/// The attribute in which Spark names a type of its own that ORC lacks.
const SPARK_TYPE: &str = "spark.sql.catalyst.type";

#[derive(Clone, Debug)]
pub struct SchemaNode {
    pub column: u32,
    pub kind: TypeKind,
    pub data_type: DataType,
    pub children: Vec<SchemaNode>,
}

/// The top-level columns with their names. A root that is not a struct is the only column.
pub fn read(types: &[Type]) -> Result<Vec<(String, SchemaNode)>> {
    let root = types.first().ok_or_else(|| damaged("it has no types"))?;
    let mut reader = SchemaReader { types, next_column: 0 };
    if root.kind != Some(TypeKind::Struct.into()) {
        return Ok(vec![("_col0".into(), reader.node(0, 1)?)]);
    }
    reader.next_column = 1;
    let names = distinct_names(root.field_names.iter().cloned());
    Ok(names.into_iter().zip(reader.children(root, 0)?).collect())
}

struct SchemaReader<'a> {
    types: &'a [Type],
    /// The lowest number that has not been met. That numbers ascend proves the types to be a tree.
    next_column: u32,
}

impl SchemaReader<'_> {
    fn children(&mut self, parent: &Type, depth: usize) -> Result<Vec<SchemaNode>> {
        let is_struct = parent.kind == Some(TypeKind::Struct.into());
        if is_struct && parent.field_names.len() != parent.subtypes.len() {
            return Err(damaged("a struct lacks names for its fields"));
        }
        parent.subtypes.iter().map(|&child| self.node(child, depth + 1)).collect()
    }

    fn node(&mut self, column: u32, depth: usize) -> Result<SchemaNode> {
        if depth > MAX_DEPTH + 1 {
            bail!(Limit, "its types are nested more than {MAX_DEPTH} deep");
        }
        let stored = self.types.get(column as usize).filter(|_| column >= self.next_column);
        let stored = stored.ok_or_else(|| damaged("its types do not form a tree"))?;
        self.next_column = column + 1;
        let Ok(kind) = TypeKind::try_from(stored.kind.unwrap_or(0)) else {
            bail!(Unsupported, "it has a type that skep does not know");
        };
        let children = self.children(stored, depth)?;
        let child_types: Vec<_> = children.iter().map(|child| child.data_type.clone()).collect();
        let data_type = match (kind, &child_types[..]) {
            (TypeKind::List, [item]) => DataType::Array(item.clone().into()),
            (TypeKind::Map, [key, value]) => {
                DataType::Map(key.clone().into(), value.clone().into())
            }
            (TypeKind::Struct, []) => bail!(Unsupported, "it has a struct with no fields"),
            (TypeKind::Struct, _) => {
                let names =
                    distinct_names(stored.field_names.iter().map(|name| name.to_lowercase()));
                let fields = names.into_iter().zip(child_types);
                let fields = fields.map(|(name, data_type)| StructField { name, data_type });
                DataType::Struct(fields.collect())
            }
            (TypeKind::Union, _) if (1..=DataType::MAX_UNION_MEMBERS).contains(&children.len()) => {
                DataType::union_of(child_types)
            }
            (_, []) => primitive_type(kind, stored)?,
            _ => return Err(damaged("a type has the wrong number of parts")),
        };
        Ok(SchemaNode { column, kind, data_type, children })
    }
}

fn primitive_type(kind: TypeKind, stored: &Type) -> Result<DataType> {
    let attribute = stored.attributes.iter().find(|pair| pair.key() == SPARK_TYPE);
    let spark_type = attribute.map_or("", |pair| pair.value());
    Ok(match kind {
        TypeKind::Boolean => DataType::Boolean,
        TypeKind::Byte => DataType::TinyInt,
        TypeKind::Short => DataType::SmallInt,
        // Spark's intervals count months or microseconds, and its local timestamps microseconds.
        TypeKind::Int if spark_type.starts_with("interval") => DataType::IntervalYearMonth,
        TypeKind::Long if spark_type.starts_with("interval") => DataType::IntervalDayTime,
        TypeKind::Long if spark_type == "timestamp_ntz" => DataType::Timestamp,
        TypeKind::Int => DataType::Int,
        TypeKind::Long => DataType::BigInt,
        TypeKind::Float => DataType::Float,
        TypeKind::Double => DataType::Double,
        TypeKind::String | TypeKind::Varchar | TypeKind::Char => DataType::String,
        TypeKind::Binary => DataType::Binary,
        TypeKind::Date => DataType::Date,
        TypeKind::Timestamp | TypeKind::TimestampInstant => DataType::Timestamp,
        TypeKind::Decimal => match (stored.precision(), stored.scale()) {
            // Hive 0.11 gave each value a scale of its own. Later versions read them as this type.
            (0, _) => DataType::Decimal { precision: DataType::MAX_PRECISION, scale: 18 },
            (precision @ 1..=38, scale) if scale <= precision => {
                DataType::Decimal { precision: precision as u8, scale: scale as u8 }
            }
            _ => return Err(damaged("a decimal's precision is impossible")),
        },
        TypeKind::List | TypeKind::Map | TypeKind::Struct | TypeKind::Union => {
            return Err(damaged("a type has the wrong number of parts"));
        }
    })
}

/// The types of a file with these columns.
pub fn write(columns: &Columns) -> Vec<Type> {
    let fields = columns
        .iter()
        .map(|(name, data_type)| StructField { name: name.clone(), data_type: data_type.clone() });
    let mut types = Vec::new();
    add_type(&DataType::Struct(fields.collect()), &mut types);
    types
}

/// Returns the number of the type's column.
fn add_type(data_type: &DataType, types: &mut Vec<Type>) -> u32 {
    let column = types.len();
    types.push(Type::default());
    let mut stored = Type::default();
    let kind = match data_type {
        DataType::Boolean => TypeKind::Boolean,
        DataType::TinyInt => TypeKind::Byte,
        DataType::SmallInt => TypeKind::Short,
        DataType::Int => TypeKind::Int,
        DataType::BigInt => TypeKind::Long,
        DataType::Float => TypeKind::Float,
        DataType::Double => TypeKind::Double,
        DataType::Binary => TypeKind::Binary,
        DataType::Date => TypeKind::Date,
        DataType::Timestamp => TypeKind::Timestamp,
        // ORC has no intervals, and no type for a bare NULL.
        DataType::String
        | DataType::Null
        | DataType::IntervalYearMonth
        | DataType::IntervalDayTime => TypeKind::String,
        DataType::Varchar(length) => {
            stored.maximum_length = Some(*length);
            TypeKind::Varchar
        }
        DataType::Char(length) => {
            stored.maximum_length = Some(*length);
            TypeKind::Char
        }
        DataType::Decimal { precision, scale } => {
            stored.precision = Some((*precision).into());
            stored.scale = Some((*scale).into());
            TypeKind::Decimal
        }
        DataType::Array(item) => {
            stored.subtypes = vec![add_type(item, types)];
            TypeKind::List
        }
        DataType::Map(key, value) => {
            stored.subtypes = vec![add_type(key, types), add_type(value, types)];
            TypeKind::Map
        }
        DataType::Struct(_)
            if column > 0
                && let Some(members) = data_type.union_members() =>
        {
            stored.subtypes = members.iter().map(|member| add_type(member, types)).collect();
            TypeKind::Union
        }
        DataType::Struct(fields) => {
            for field in fields.iter() {
                stored.field_names.push(field.name.clone());
                stored.subtypes.push(add_type(&field.data_type, types));
            }
            TypeKind::Struct
        }
    };
    types[column] = Type { kind: Some(kind.into()), ..stored };
    column as u32
}
