//! An Avro schema as a tree, which says how each value is stored and what SQL type it has.

use serde_json::Value;

use crate::base::error::{Error, Result, bail, error};
use crate::files::names::distinct_names;
use crate::types::{DataType, Scalar, StructField};

#[derive(Clone, Debug)]
pub struct AvroType {
    pub kind: Kind,
    pub data_type: DataType,
    /// Of a record, an enum or a fixed, without its namespace.
    pub name: String,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Null,
    Boolean,
    /// An `int` or a `long`.
    Integer(Count),
    Float,
    Double,
    /// A `string`, `bytes` or, with a size, a `fixed`.
    Bytes {
        size: Option<usize>,
        meaning: BytesMeaning,
    },
    Enum {
        symbols: Vec<Scalar>,
        default: Option<Scalar>,
    },
    Array(Box<AvroType>),
    Map(Box<AvroType>),
    Record(Record),
    /// The number of a branch is stored before its value.
    Union(Vec<AvroType>),
    /// A value that is read as the member of a UNIONTYPE.
    Member {
        tag: usize,
        members: usize,
        value: Box<AvroType>,
    },
}

/// What an integer counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Itself,
    Days,
    /// Units of this many nanoseconds since 1970 in UTC.
    Instant(i64),
    /// The same for a wall-clock time, or for a time of day.
    Local(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BytesMeaning {
    Themselves,
    Utf8,
    Decimal,
    Uuid,
}

/// The fields as they are stored, and the struct that they are read into.
#[derive(Clone, Debug)]
pub struct Record {
    pub fields: Vec<Field>,
    /// The struct's fields by their names as written, and their values where no field fills them.
    pub slots: Vec<(String, Scalar)>,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub default: Option<Value>,
    pub value: AvroType,
    /// `None` if it is read only to be passed over.
    pub slot: Option<usize>,
}

impl AvroType {
    pub fn new(kind: Kind, data_type: DataType) -> Self {
        Self { kind, data_type, name: String::new() }
    }

    /// The names, as written, and the types of a record's fields.
    pub fn columns(&self) -> Vec<(String, DataType)> {
        let (Kind::Record(record), DataType::Struct(fields)) = (&self.kind, &self.data_type) else {
            return Vec::new();
        };
        let types = fields.iter().map(|field| field.data_type.clone());
        distinct_names(record.slots.iter().map(|(name, _)| name.clone()))
            .into_iter()
            .zip(types)
            .collect()
    }

    /// The types that a value which is not NULL may have.
    pub fn alternatives(&self) -> Vec<&AvroType> {
        match &self.kind {
            Kind::Null => Vec::new(),
            Kind::Union(branches) => branches.iter().flat_map(Self::alternatives).collect(),
            Kind::Member { value, .. } => vec![value],
            _ => vec![self],
        }
    }

    pub fn depth(&self) -> usize {
        let deepest = match &self.kind {
            Kind::Array(inner) | Kind::Map(inner) => Some(inner.depth()),
            Kind::Record(record) => record.fields.iter().map(|field| field.value.depth()).max(),
            Kind::Union(_) => self.alternatives().into_iter().map(Self::depth).max(),
            _ => None,
        };
        deepest.map_or(0, |depth| depth + 1)
    }
}

pub fn array_of(item: AvroType) -> AvroType {
    let data_type = DataType::Array(item.data_type.clone().into());
    AvroType::new(Kind::Array(item.into()), data_type)
}

pub fn map_of(value: AvroType) -> AvroType {
    let data_type = DataType::Map(DataType::String.into(), value.data_type.clone().into());
    AvroType::new(Kind::Map(value.into()), data_type)
}

/// The type of a record whose fields fill `slots`, which have these `types`.
pub fn record_with_slots(record: Record, types: Vec<DataType>) -> AvroType {
    let names = distinct_names(record.slots.iter().map(|(name, _)| name.to_lowercase()));
    let fields =
        names.into_iter().zip(types).map(|(name, data_type)| StructField { name, data_type });
    let data_type = DataType::Struct(fields.collect());
    AvroType::new(Kind::Record(record), data_type)
}

pub fn record_of(fields: Vec<Field>) -> AvroType {
    let slots = fields.iter().map(|field| (field.name.clone(), Scalar::Null)).collect();
    let types = fields.iter().map(|field| field.value.data_type.clone()).collect();
    record_with_slots(Record { fields, slots }, types)
}

pub fn union_of(branches: Vec<AvroType>) -> Result<AvroType> {
    if branches.iter().any(|branch| matches!(branch.kind, Kind::Union(_))) {
        return Err(invalid("a union holds a union"));
    }
    let is_null = |branch: &AvroType| matches!(branch.kind, Kind::Null);
    let values = branches.iter().filter(|branch| !is_null(branch));
    let mut types: Vec<_> = values.map(|branch| branch.data_type.clone()).collect();
    let members = types.len();
    if members <= 1 {
        return Ok(AvroType::new(Kind::Union(branches), types.pop().unwrap_or(DataType::Null)));
    }
    if members > DataType::MAX_UNION_MEMBERS {
        bail!(Limit, "an Avro union has more than {} types", DataType::MAX_UNION_MEMBERS);
    }
    let mut tags = 0..;
    let as_member = |branch: AvroType| {
        if is_null(&branch) {
            return branch;
        }
        let data_type = branch.data_type.clone();
        let tag = tags.next().unwrap_or_default();
        AvroType::new(Kind::Member { tag, members, value: branch.into() }, data_type)
    };
    let branches = branches.into_iter().map(as_member).collect();
    Ok(AvroType::new(Kind::Union(branches), DataType::union_of(types)))
}

pub fn invalid(reason: impl std::fmt::Display) -> Error {
    error!(Data, "the Avro schema is not valid: {reason}")
}
