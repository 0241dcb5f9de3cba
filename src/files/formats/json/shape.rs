//! Infers a type from JSON values. Where values are of several kinds, the type is STRING, which
//! keeps them as JSON.
//!
//! ```text
//! {"id": 1, "tags": ["a"], "extra": 5}        id     BIGINT
//! {"id": 2, "tags": [], "extra": {"x": 1}}    tags   ARRAY<STRING>
//!                                             extra  STRING
//! ```

use std::collections::HashMap;

use super::tape::{JsonKind, Tape};
use crate::files::limits::MAX_COLUMNS;
use crate::files::names::distinct_names;
use crate::files::values::{DecimalMark, Escapes, Evidence, Spelling};
use crate::types::{DataType, StructField};

/// An inner object with more keys than this is a map: its keys are data.
const MOST_STRUCT_FIELDS: usize = 200;

/// What has been seen at one place in the rows.
#[derive(Default)]
pub struct JsonShape {
    scalars: Evidence,
    has_literals: bool,
    has_strings: bool,
    /// For the arrays among the values, their items.
    items: Option<Box<JsonShape>>,
    object: Option<Box<ObjectShape>>,
}

/// What has been seen under each key of the objects at one place.
#[derive(Default)]
pub struct ObjectShape {
    pub fields: Vec<(String, JsonShape)>,
    /// Only case is ignored: one object may well have both `id` and `_id`.
    by_name: HashMap<String, usize>,
    /// The same by the exact bytes of a key, which saves making its name.
    by_spelling: HashMap<Vec<u8>, usize, foldhash::fast::RandomState>,
    /// The values of the keys that came after the most that are kept.
    pub overflow: Option<JsonShape>,
}

/// Where values are looked up.
#[derive(Clone, Copy)]
pub struct ParsedText<'a> {
    pub text: &'a [u8],
    pub tape: &'a Tape,
    pub patterns: &'a [String],
}

impl ObjectShape {
    pub fn observe_row(&mut self, token: u32, source: ParsedText) {
        self.observe(token, source, MAX_COLUMNS);
    }

    pub fn merge_rows(&mut self, other: Self) {
        self.merge(other, MAX_COLUMNS);
    }

    fn observe(&mut self, token: u32, source: ParsedText, most_fields: usize) {
        for (key, value) in source.tape.entries(token) {
            let key = Escapes::Json.text(source.text, source.tape.token(key).span);
            self.field(&key, most_fields).observe(value, source);
        }
    }

    /// The shape for a key, which is added if there is room for it.
    fn field(&mut self, key: &[u8], most_fields: usize) -> &mut JsonShape {
        if let Some(&index) = self.by_spelling.get(key) {
            return &mut self.fields[index].1;
        }
        let name = String::from_utf8_lossy(key).trim().to_owned();
        let index = self.by_name.get(&name.to_lowercase()).copied().unwrap_or(self.fields.len());
        if index >= most_fields {
            return self.overflow.get_or_insert_default();
        }
        if index == self.fields.len() {
            self.by_name.insert(name.to_lowercase(), index);
            self.fields.push((name, JsonShape::default()));
        }
        self.by_spelling.insert(key.into(), index);
        &mut self.fields[index].1
    }

    fn merge(&mut self, other: Self, most_fields: usize) {
        for (name, shape) in other.fields {
            self.field(name.as_bytes(), most_fields).merge(shape);
        }
        if let Some(shape) = other.overflow {
            self.overflow.get_or_insert_default().merge(shape);
        }
    }

    /// Every column of scalars, at any depth, that holds dates.
    pub fn dates(&self) -> Vec<&Evidence> {
        self.fields
            .iter()
            .map(|(_, shape)| shape)
            .chain(&self.overflow)
            .flat_map(JsonShape::dates)
            .collect()
    }

    pub fn into_fields(self) -> Vec<(String, DataType)> {
        let (names, shapes): (Vec<_>, Vec<_>) = self.fields.into_iter().unzip();
        distinct_names(names.into_iter())
            .into_iter()
            .zip(shapes.into_iter().map(JsonShape::into_type))
            .collect()
    }
}

impl JsonShape {
    fn observe(&mut self, index: u32, source: ParsedText) {
        let token = source.tape.token(index);
        match token.kind {
            JsonKind::Null => {}
            JsonKind::Literal | JsonKind::String => {
                if token.kind == JsonKind::String {
                    self.has_strings = true;
                } else {
                    self.has_literals = true;
                }
                let text = source.text[token.span.range()].trim_ascii();
                if !text.is_empty() && !self.scalars.is_surely_text() {
                    // In JSON every row has a say in the kind of a column.
                    let is_early = true;
                    self.scalars.observe(
                        Escapes::Json.text(source.text, token.span).trim_ascii(),
                        source.patterns,
                        is_early,
                    );
                }
            }
            JsonKind::Array => {
                let items = self.items.get_or_insert_default();
                for item in source.tape.children(index) {
                    items.observe(item, source);
                }
            }
            JsonKind::Object => {
                self.object.get_or_insert_default().observe(index, source, MOST_STRUCT_FIELDS)
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.scalars.merge(&other.scalars);
        self.has_literals |= other.has_literals;
        self.has_strings |= other.has_strings;
        if let Some(items) = other.items {
            self.items.get_or_insert_default().merge(*items);
        }
        if let Some(object) = other.object {
            self.object.get_or_insert_default().merge(*object, MOST_STRUCT_FIELDS);
        }
    }

    fn dates(&self) -> Vec<&Evidence> {
        let mut dates = Vec::new();
        if matches!(self.scalar_type(), DataType::Date | DataType::Timestamp) {
            dates.push(&self.scalars);
        }
        if let Some(items) = &self.items {
            dates.extend(items.dates());
        }
        if let Some(object) = &self.object {
            dates.extend(object.dates());
        }
        dates
    }

    fn scalar_type(&self) -> DataType {
        let spelling = Spelling { mark: Some(DecimalMark::Point), ..Spelling::default() };
        let inferred = self.scalars.data_type(&spelling);
        if matches!(inferred, DataType::Date | DataType::Timestamp) {
            return inferred;
        }
        // Numbers in quotes count as numbers only if others are written without quotes, and none
        // has a decimal comma.
        let has_commas = self.scalars.spelling().mark == Some(DecimalMark::Comma);
        if self.has_strings && (!self.has_literals || has_commas) {
            DataType::String
        } else {
            inferred
        }
    }

    fn into_type(self) -> DataType {
        let scalar_type = self.scalar_type();
        let has_scalars = self.has_literals || self.has_strings;
        match (has_scalars, self.items, self.object) {
            (_, None, None) => scalar_type,
            (false, Some(items), None) => DataType::Array(items.into_type().into()),
            // With too many keys or none at all, the objects are maps.
            (false, None, Some(object))
                if object.overflow.is_some() || object.fields.is_empty() =>
            {
                let mut values = object.overflow.unwrap_or_default();
                for (_, shape) in object.fields {
                    values.merge(shape);
                }
                DataType::Map(DataType::String.into(), values.into_type().into())
            }
            (false, None, Some(object)) => DataType::Struct(
                object
                    .into_fields()
                    .into_iter()
                    .map(|(name, data_type)| StructField { name: name.to_lowercase(), data_type })
                    .collect(),
            ),
            _ => DataType::String,
        }
    }
}
