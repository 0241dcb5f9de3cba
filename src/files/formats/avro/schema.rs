//! Reads an Avro schema, which is JSON, as a tree of [`AvroType`]s.
//!
//! The types are Hive's. A union of `null` and one other type is that type, and one of several is a
//! UNIONTYPE. A logical type that is unknown or invalid is ignored, as the specification asks.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::types::{
    AvroType, BytesMeaning, Count, Field, Kind, array_of, invalid, map_of, record_of, union_of,
};
use crate::base::error::{Result, bail};
use crate::files::limits::MAX_DEPTH;
use crate::files::names::shown;
use crate::types::{DataType, Scalar};

/// The most types in a schema. Names let a short one stand for a huge tree.
const MAX_TYPES: usize = 200_000;

/// Whether Hive's logical types `char` and `varchar` give those types, or STRING.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lengths {
    Kept,
    /// Nothing holds a file's strings to them.
    Ignored,
}

/// A schema that is not a record is made the only field of one, which is stored no differently.
pub fn parse(json: &str, lengths: Lengths) -> Result<AvroType> {
    let json: Value = serde_json::from_str(json).map_err(invalid)?;
    let mut parser = Parser { named: HashMap::new(), count: 0, lengths };
    let root = parser.parse(&json, "", 0)?;
    if matches!(root.kind, Kind::Record(_)) {
        return Ok(root);
    }
    let field = Field {
        name: "value".into(),
        aliases: Vec::new(),
        default: None,
        value: root,
        slot: Some(0),
    };
    Ok(record_of(vec![field]))
}

struct Parser {
    /// By full name, with the count of the types within. `None` while a record is being read.
    named: HashMap<String, Option<(AvroType, usize)>>,
    count: usize,
    lengths: Lengths,
}

impl Parser {
    fn parse(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<AvroType> {
        self.count += 1;
        if self.count > MAX_TYPES {
            bail!(Limit, "the Avro schema has more than {MAX_TYPES} types");
        }
        let parsed = match json {
            Value::String(name) => self.by_name(name, namespace, &Map::new())?,
            Value::Array(branches) => {
                let branches = branches.iter().map(|branch| self.parse(branch, namespace, depth));
                union_of(branches.collect::<Result<_>>()?)?
            }
            Value::Object(object) => self.parse_object(object, namespace, depth)?,
            other => return Err(invalid(format_args!("{other} is not a type"))),
        };
        // A name may bring a deep type into a deep place. A union at each level counts too.
        if depth + parsed.depth() > 2 * MAX_DEPTH {
            bail!(Limit, "the Avro schema is nested more than {MAX_DEPTH} deep");
        }
        Ok(parsed)
    }

    fn parse_object(
        &mut self,
        object: &Map<String, Value>,
        namespace: &str,
        depth: usize,
    ) -> Result<AvroType> {
        let kind = required(object, "type")?;
        match kind.as_str() {
            Some("array") => {
                Ok(array_of(self.parse(required(object, "items")?, namespace, depth + 1)?))
            }
            Some("map") => {
                Ok(map_of(self.parse(required(object, "values")?, namespace, depth + 1)?))
            }
            Some(kind @ ("record" | "error" | "enum" | "fixed")) => {
                self.define(kind, object, namespace, depth)
            }
            Some(name) => self.by_name(name, namespace, object),
            None => self.parse(kind, namespace, depth),
        }
    }

    /// Reads a type that has a name, and remembers it.
    fn define(
        &mut self,
        kind: &str,
        object: &Map<String, Value>,
        outer_namespace: &str,
        depth: usize,
    ) -> Result<AvroType> {
        let written = required(object, "name")?.as_str().unwrap_or_default();
        let namespace = object.get("namespace").and_then(Value::as_str).unwrap_or(outer_namespace);
        let (namespace, name) = written.rsplit_once('.').unwrap_or((namespace, written));
        let full_name = format!("{namespace}.{name}");
        self.named.insert(full_name.clone(), None);
        let count_before = self.count;
        let defined = match kind {
            "enum" => {
                let symbols =
                    strings(object.get("symbols")).into_iter().map(Scalar::text).collect();
                let default = object.get("default").and_then(Value::as_str).map(Scalar::text);
                self.count +=
                    object.get("symbols").and_then(Value::as_array).map_or(0, Vec::len) / 8;
                AvroType::new(Kind::Enum { symbols, default }, DataType::String)
            }
            "fixed" => {
                let size =
                    required(object, "size")?.as_u64().and_then(|size| u32::try_from(size).ok());
                let size = size.ok_or_else(|| invalid("the size of a fixed is impossible"))?;
                bytes_type(Some(size as usize), object)
            }
            _ => self.parse_record(object, namespace, depth)?,
        };
        let defined = AvroType { name: name.into(), ..defined };
        self.named.insert(full_name, Some((defined.clone(), self.count - count_before)));
        Ok(defined)
    }

    fn parse_record(
        &mut self,
        object: &Map<String, Value>,
        namespace: &str,
        depth: usize,
    ) -> Result<AvroType> {
        let written = required(object, "fields")?.as_array().map_or(&[][..], Vec::as_slice);
        if written.is_empty() {
            bail!(Unsupported, "the Avro schema has a record with no fields");
        }
        let mut fields = Vec::new();
        for (slot, field) in written.iter().enumerate() {
            let field = field.as_object().ok_or_else(|| invalid("a field is not an object"))?;
            fields.push(Field {
                name: required(field, "name")?.as_str().unwrap_or_default().into(),
                aliases: strings(field.get("aliases")),
                default: field.get("default").cloned(),
                value: self.parse(required(field, "type")?, namespace, depth + 1)?,
                slot: Some(slot),
            });
        }
        Ok(record_of(fields))
    }

    /// A primitive type, with the logical type among its `attributes`, or one defined earlier.
    fn by_name(
        &mut self,
        name: &str,
        namespace: &str,
        attributes: &Map<String, Value>,
    ) -> Result<AvroType> {
        let integer = |count, data_type| AvroType::new(Kind::Integer(count), data_type);
        let timestamp = |count| integer(count, DataType::Timestamp);
        Ok(match (name, logical_type(attributes)) {
            ("null", _) => AvroType::new(Kind::Null, DataType::Null),
            ("boolean", _) => AvroType::new(Kind::Boolean, DataType::Boolean),
            ("int", "date") => integer(Count::Days, DataType::Date),
            ("int", "time-millis") => integer(Count::Local(1_000_000), DataType::IntervalDayTime),
            ("int", _) => integer(Count::Itself, DataType::Int),
            ("long", "time-micros") => integer(Count::Local(1000), DataType::IntervalDayTime),
            ("long", "timestamp-millis") => timestamp(Count::Instant(1_000_000)),
            ("long", "timestamp-micros") => timestamp(Count::Instant(1000)),
            ("long", "timestamp-nanos") => timestamp(Count::Instant(1)),
            ("long", "local-timestamp-millis") => timestamp(Count::Local(1_000_000)),
            ("long", "local-timestamp-micros") => timestamp(Count::Local(1000)),
            ("long", "local-timestamp-nanos") => timestamp(Count::Local(1)),
            ("long", _) => integer(Count::Itself, DataType::BigInt),
            ("float", _) => AvroType::new(Kind::Float, DataType::Float),
            ("double", _) => AvroType::new(Kind::Double, DataType::Double),
            ("bytes", _) => bytes_type(None, attributes),
            ("string", logical) => {
                let length =
                    number(attributes, "maxLength").filter(|_| self.lengths == Lengths::Kept);
                let data_type = match (logical, length) {
                    ("char", Some(length @ 1..=255)) => DataType::Char(length),
                    ("varchar", Some(length @ 1..=65535)) => DataType::Varchar(length),
                    _ => DataType::String,
                };
                AvroType::new(Kind::Bytes { size: None, meaning: BytesMeaning::Utf8 }, data_type)
            }
            _ => self.defined_earlier(name, namespace)?,
        })
    }

    fn defined_earlier(&mut self, name: &str, namespace: &str) -> Result<AvroType> {
        let candidates = [format!("{namespace}.{name}"), name.into(), format!(".{name}")];
        match candidates.iter().find_map(|full_name| self.named.get(full_name)) {
            Some(Some((defined, count))) => {
                self.count += count;
                Ok(defined.clone())
            }
            Some(None) => {
                bail!(
                    Unsupported,
                    "the Avro record {} holds itself, as no SQL type can",
                    shown(name)
                )
            }
            None => Err(invalid(format_args!("there is no type {}", shown(name)))),
        }
    }
}

fn bytes_type(size: Option<usize>, attributes: &Map<String, Value>) -> AvroType {
    let most_digits = DataType::MAX_PRECISION.into();
    let scale = number(attributes, "scale").unwrap_or(0);
    let (meaning, data_type) = match (logical_type(attributes), number(attributes, "precision")) {
        ("decimal", Some(precision @ 1..)) if scale <= precision.min(most_digits) => {
            let precision = precision.min(most_digits) as u8;
            (BytesMeaning::Decimal, DataType::Decimal { precision, scale: scale as u8 })
        }
        ("uuid", _) if size == Some(16) => (BytesMeaning::Uuid, DataType::String),
        _ => (BytesMeaning::Themselves, DataType::Binary),
    };
    AvroType::new(Kind::Bytes { size, meaning }, data_type)
}

fn required<'a>(object: &'a Map<String, Value>, key: &str) -> Result<&'a Value> {
    object.get(key).ok_or_else(|| invalid(format_args!("the key {key:?} is missing")))
}

fn logical_type(attributes: &Map<String, Value>) -> &str {
    attributes.get("logicalType").and_then(Value::as_str).unwrap_or_default()
}

/// Some writers put such a number in quotes.
fn number(attributes: &Map<String, Value>, key: &str) -> Option<u32> {
    let value = attributes.get(key)?;
    value.as_u64().or_else(|| value.as_str()?.parse().ok())?.try_into().ok()
}

fn strings(list: Option<&Value>) -> Vec<String> {
    let items = list.and_then(Value::as_array).into_iter().flatten();
    items.map(|item| item.as_str().unwrap_or_default().into()).collect()
}
