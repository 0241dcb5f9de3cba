//! Reads a file that was written with one schema as a table's later schema says.
//!
//! Fields match by name or alias. One that the file lacks takes its default, and one that the table
//! lacks is passed over. Values that are not nested keep the file's types, and are converted
//! afterwards like those of any other format.

use serde_json::Value;

use super::types::{
    AvroType, BytesMeaning, Count, Field, Kind, Record, array_of, map_of, record_with_slots,
};
use crate::base::error::{Result, error};
use crate::files::binary::bytes::{big_endian, write_uuid};
use crate::files::binary::scalars;
use crate::files::names::shown;
use crate::types::{DataType, Scalar};

/// A type that is stored as `written`, and whose values have the shape of `wanted`.
pub fn resolve(written: &AvroType, wanted: &AvroType) -> Result<AvroType> {
    let alternatives = wanted.alternatives();
    if alternatives.len() > 1 {
        return resolve_members(written, &alternatives);
    }
    let Some(&wanted) = alternatives.first() else { return Ok(written.clone()) };
    Ok(match (&written.kind, &wanted.kind) {
        (Kind::Union(branches), _) if written.alternatives().len() == 1 => {
            let branches = branches.iter().map(|branch| resolve(branch, wanted));
            let branches: Vec<_> = branches.collect::<Result<_>>()?;
            let value = branches.iter().find(|branch| !matches!(branch.kind, Kind::Null));
            let data_type = value.map_or(DataType::Null, |value| value.data_type.clone());
            AvroType::new(Kind::Union(branches), data_type)
        }
        (Kind::Array(written), Kind::Array(wanted)) => array_of(resolve(written, wanted)?),
        (Kind::Map(written), Kind::Map(wanted)) => map_of(resolve(written, wanted)?),
        (Kind::Record(written), Kind::Record(wanted)) => resolve_record(written, wanted)?,
        (Kind::Enum { symbols, .. }, Kind::Enum { symbols: known, default: Some(default) }) => {
            let read_as = |symbol| if known.contains(symbol) { symbol } else { default }.clone();
            let symbols = symbols.iter().map(read_as).collect();
            AvroType::new(Kind::Enum { symbols, default: None }, DataType::String)
        }
        // A logical type may have been added to what is stored in the same way.
        (Kind::Integer(Count::Itself), Kind::Integer(count)) if *count != Count::Itself => {
            wanted.clone()
        }
        _ => written.clone(),
    })
}

fn resolve_record(written: &Record, wanted: &Record) -> Result<AvroType> {
    let mut fields: Vec<_> =
        written.fields.iter().map(|field| Field { slot: None, ..field.clone() }).collect();
    let mut slots = Vec::new();
    let mut types = Vec::new();
    for (slot, wanted) in wanted.fields.iter().enumerate() {
        let find = |matches: &dyn Fn(&String) -> bool| {
            fields.iter().position(|field| field.slot.is_none() && matches(&field.name))
        };
        // Hive writes names in lower case, whatever its schema said.
        let found = find(&|name| *name == wanted.name)
            .or_else(|| find(&|name| wanted.aliases.contains(name)))
            .or_else(|| find(&|name| name.eq_ignore_ascii_case(&wanted.name)));
        let default = match found {
            Some(position) => {
                let field = &mut fields[position];
                field.value = resolve(&field.value, &wanted.value)?;
                field.slot = Some(slot);
                types.push(field.value.data_type.clone());
                Scalar::Null
            }
            None => {
                types.push(wanted.value.data_type.clone());
                default_of(wanted).ok_or_else(|| {
                    let name = shown(&wanted.name);
                    error!(
                        Data,
                        "it lacks the field {name}, to which the schema gives no valid default"
                    )
                })?
            }
        };
        slots.push((wanted.name.clone(), default));
    }
    Ok(record_with_slots(Record { fields, slots }, types))
}

/// Makes each alternative of `written` the member of a UNIONTYPE that is most like it.
fn resolve_members(written: &AvroType, wanted: &[&AvroType]) -> Result<AvroType> {
    let mut types: Vec<_> = wanted.iter().map(|member| member.data_type.clone()).collect();
    let mut is_filled = vec![false; wanted.len()];
    let mut as_member = |branch: &AvroType| {
        let Some(&value) = branch.alternatives().first() else { return Ok(branch.clone()) };
        let is_same_kind = |member: &&AvroType| {
            std::mem::discriminant(&member.kind) == std::mem::discriminant(&value.kind)
        };
        let is_same = |member: &&AvroType| {
            let has_same_type = member.data_type == value.data_type || !value.name.is_empty();
            is_same_kind(member) && member.name == value.name && has_same_type
        };
        let is_wider_number =
            |member: &&AvroType| value.data_type.is_numeric() && member.data_type.is_floating();
        let tag = wanted.iter().position(is_same);
        let tag = tag
            .or(wanted.iter().position(is_same_kind))
            .or(wanted.iter().position(is_wider_number));
        let tag = tag.ok_or_else(|| {
            error!(Data, "the schema's union has no place for its {}", value.data_type)
        })?;
        let value = resolve(value, wanted[tag])?;
        // Two branches that become one member must agree on how it is held.
        if std::mem::replace(&mut is_filled[tag], true)
            && !value.data_type.widens_in_storage_to(&types[tag])
        {
            return Err(error!(Unsupported, "two types of its union become one in the schema"));
        }
        if !value.data_type.widens_in_storage_to(&types[tag]) {
            types[tag] = value.data_type.clone();
        }
        let member = Kind::Member { tag, members: wanted.len(), value: value.into() };
        Ok(AvroType::new(member, types[tag].clone()))
    };
    let kind = match &written.kind {
        Kind::Union(branches) => {
            Kind::Union(branches.iter().map(as_member).collect::<Result<_>>()?)
        }
        _ => as_member(written)?.kind,
    };
    Ok(AvroType::new(kind, DataType::union_of(types)))
}

fn default_of(field: &Field) -> Option<Scalar> {
    value_of(field.default.as_ref()?, &field.value)
}

/// A default, which is JSON, as a value of a type.
fn value_of(json: &Value, avro: &AvroType) -> Option<Scalar> {
    let value = match (&avro.kind, json) {
        (_, Value::Null) => return Some(Scalar::Null),
        (Kind::Union(branches), _) => {
            return branches.iter().find_map(|branch| value_of(json, branch));
        }
        (Kind::Member { tag, members, value }, _) => {
            return Some(scalars::union_of(*tag, value_of(json, value)?, *members));
        }
        (Kind::Array(item), Value::Array(items)) => {
            return items
                .iter()
                .map(|json| value_of(json, item))
                .collect::<Option<_>>()
                .map(Scalar::List);
        }
        (Kind::Map(value), Value::Object(entries)) => {
            let entry = |(key, json)| Some((Scalar::text(key), value_of(json, value)?));
            return entries.iter().map(entry).collect::<Option<Vec<_>>>().map(scalars::map_of);
        }
        (Kind::Record(record), Value::Object(given)) => {
            let field = |field: &Field| match given.get(&field.name) {
                Some(json) => value_of(json, &field.value),
                None => default_of(field),
            };
            return record.fields.iter().map(field).collect::<Option<_>>().map(Scalar::Struct);
        }
        (Kind::Boolean, Value::Bool(value)) => Scalar::Bool(*value),
        (Kind::Integer(Count::Instant(unit) | Count::Local(unit)), _) => {
            Scalar::Int(i128::from(json.as_i64()?) * i128::from(*unit))
        }
        (Kind::Integer(_), _) => json.as_i64()?.into(),
        (Kind::Float, _) => f64::from(json.as_f64()? as f32).into(),
        (Kind::Double, _) => json.as_f64()?.into(),
        (Kind::Enum { .. }, Value::String(symbol)) => Scalar::text(symbol),
        (Kind::Bytes { meaning, .. }, Value::String(text)) => bytes_value(text, *meaning),
        _ => return None,
    };
    value.suits(&avro.data_type).then_some(value)
}

/// Unless it is a string, each character of a default stands for one byte.
fn bytes_value(text: &str, meaning: BytesMeaning) -> Scalar {
    let bytes: Vec<_> = text.chars().map(|character| character as u8).collect();
    match meaning {
        BytesMeaning::Utf8 => Scalar::text(text),
        BytesMeaning::Themselves => Scalar::text(bytes),
        BytesMeaning::Decimal => Scalar::Int(big_endian(&bytes)),
        BytesMeaning::Uuid => {
            let mut uuid = Vec::new();
            write_uuid(&mut uuid, &bytes);
            Scalar::text(uuid)
        }
    }
}
