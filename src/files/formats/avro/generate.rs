//! Makes an Avro schema for some columns, as Hive does for a table that has none: any value may be
//! NULL.

use serde_json::{Value, json};

use crate::base::error::{Result, error};
use crate::files::encoder::Columns;
use crate::files::names::shown;
use crate::types::DataType;

/// `timestamps` is the logical type that a TIMESTAMP is to have.
pub fn generate_schema(columns: &Columns, timestamps: &str) -> Result<String> {
    let fields = columns.iter().map(|(name, data_type)| (name, data_type));
    Ok(Generator { timestamps, records: 0 }.record(fields)?.to_string())
}

struct Generator<'a> {
    timestamps: &'a str,
    /// How many there have been. Each needs a name of its own.
    records: usize,
}

impl Generator<'_> {
    fn record<'f>(
        &mut self,
        fields: impl Iterator<Item = (&'f String, &'f DataType)>,
    ) -> Result<Value> {
        let name = format!("record_{}", self.records);
        self.records += 1;
        let mut written = Vec::new();
        for (name, data_type) in fields {
            let is_valid = name.starts_with(|first: char| !first.is_ascii_digit())
                && name
                    .chars()
                    .all(|character| character.is_ascii_alphanumeric() || character == '_');
            if !is_valid {
                let error =
                    error!(Invalid, "{} cannot be the name of a field in Avro", shown(name));
                return Err(error.with_hint("use AS to give it one of ASCII letters, digits and _"));
            }
            written.push(json!({"name": name, "type": self.nullable(data_type)?, "default": null}));
        }
        Ok(json!({"type": "record", "name": name, "fields": written}))
    }

    fn nullable(&mut self, data_type: &DataType) -> Result<Value> {
        let mut branches = vec![json!("null")];
        for member in data_type.union_members().unwrap_or_else(|| vec![data_type.clone()]) {
            let branch = self.value(&member)?;
            let stored_as = |branch: &Value| branch.get("type").unwrap_or(branch).clone();
            let is_repeated = branches.iter().any(|other| stored_as(other) == stored_as(&branch));
            if member.union_members().is_some() || is_repeated && stored_as(&branch) != "record" {
                return Err(error!(
                    Unsupported,
                    "Avro cannot tell apart the members of {data_type}"
                ));
            }
            branches.push(branch);
        }
        Ok(branches.into())
    }

    fn value(&mut self, data_type: &DataType) -> Result<Value> {
        Ok(match data_type {
            DataType::Boolean => json!("boolean"),
            DataType::TinyInt | DataType::SmallInt | DataType::Int => json!("int"),
            DataType::BigInt => json!("long"),
            DataType::Float => json!("float"),
            DataType::Double => json!("double"),
            DataType::Decimal { precision, scale } => json!({
                "type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale
            }),
            DataType::Binary => json!("bytes"),
            DataType::Char(length) => {
                json!({"type": "string", "logicalType": "char", "maxLength": length})
            }
            DataType::Varchar(length) => {
                json!({"type": "string", "logicalType": "varchar", "maxLength": length})
            }
            DataType::String
            | DataType::Null
            | DataType::IntervalYearMonth
            | DataType::IntervalDayTime => json!("string"),
            DataType::Date => json!({"type": "int", "logicalType": "date"}),
            DataType::Timestamp => json!({"type": "long", "logicalType": self.timestamps}),
            DataType::Array(item) => json!({"type": "array", "items": self.nullable(item)?}),
            // The keys of Avro's maps are strings.
            DataType::Map(_, value) => json!({"type": "map", "values": self.nullable(value)?}),
            DataType::Struct(fields) => {
                self.record(fields.iter().map(|field| (&field.name, &field.data_type)))?
            }
        })
    }
}
