//! Infers a type from JSON values. Where values are of several kinds, the type is STRING, which keeps them as JSON.

use std::collections::HashMap;

use super::tape::{Kind, Tape};
use crate::files::limits::MAX_COLUMNS;
use crate::files::names::distinct_names;
use crate::files::values::{DecimalMark, Escapes, Evidence, Spelling};
use crate::types::{DataType, StructField};

/// An inner object with more keys than this is a map: its keys are data.
const MOST_STRUCT_FIELDS: usize = 200;

/// What has been seen at one place in the rows.
#[derive(Default)]
pub struct Shape {
    scalars: Evidence,
    has_literals: bool,
    has_strings: bool,
    items: Option<Box<Shape>>,
    object: Option<Box<Object>>,
}

#[derive(Default)]
pub struct Object {
    pub fields: Vec<(String, Shape)>,
    /// Only case is ignored: one object may well have both `id` and `_id`.
    by_name: HashMap<String, usize>,
    by_spelling: HashMap<Vec<u8>, usize, foldhash::fast::RandomState>,
    /// The values of the keys that came after the most that are kept.
    pub overflow: Option<Shape>,
}

/// Where values are looked up.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub text: &'a [u8],
    pub tape: &'a Tape,
    pub patterns: &'a [String],
}

impl Object {
    pub fn observe_row(&mut self, token: u32, source: Source) {
        self.observe(token, source, MAX_COLUMNS);
    }

    pub fn merge_rows(&mut self, other: Self) {
        self.merge(other, MAX_COLUMNS);
    }

    fn observe(&mut self, token: u32, source: Source, most_fields: usize) {
        for (key, value) in source.tape.entries(token) {
            let key = Escapes::Json.text(source.text, source.tape.token(key).span);
            self.field(&key, most_fields).observe(value, source);
        }
    }

    fn field(&mut self, key: &[u8], most_fields: usize) -> &mut Shape {
        if let Some(&index) = self.by_spelling.get(key) {
            return &mut self.fields[index].1;
        }
        let name = String::from_utf8_lossy(key).trim().to_lowercase();
        let index = self.by_name.get(&name).copied().unwrap_or(self.fields.len());
        if index >= most_fields {
            return self.overflow.get_or_insert_default();
        }
        if index == self.fields.len() {
            self.by_name.insert(name.clone(), index);
            self.fields.push((name, Shape::default()));
        }
        self.by_spelling.insert(key.into(), index);
        &mut self.fields[index].1
    }

    fn merge(&mut self, other: Self, most_fields: usize) {
        other
            .fields
            .into_iter()
            .for_each(|(name, shape)| self.field(name.as_bytes(), most_fields).merge(shape));
        other
            .overflow
            .into_iter()
            .for_each(|shape| self.overflow.get_or_insert_default().merge(shape));
    }

    /// Every column of scalars, at any depth, that holds dates.
    pub fn dates(&self) -> Vec<&Evidence> {
        self.fields
            .iter()
            .map(|(_, shape)| shape)
            .chain(&self.overflow)
            .flat_map(Shape::dates)
            .collect()
    }

    pub fn into_fields(self) -> Vec<(String, DataType)> {
        let (names, shapes): (Vec<_>, Vec<_>) = self.fields.into_iter().unzip();
        distinct_names(names.into_iter())
            .into_iter()
            .zip(shapes.into_iter().map(Shape::into_type))
            .collect()
    }
}

impl Shape {
    fn observe(&mut self, index: u32, source: Source) {
        let token = source.tape.token(index);
        match token.kind {
            Kind::Null => {}
            Kind::Literal | Kind::String => {
                *if token.kind == Kind::String {
                    &mut self.has_strings
                } else {
                    &mut self.has_literals
                } = true;
                let text = source.text[token.span.range()].trim_ascii();
                if !text.is_empty() && !self.scalars.is_surely_text() {
                    self.scalars.observe(
                        Escapes::Json.text(source.text, token.span).trim_ascii(),
                        source.patterns,
                        true,
                    );
                }
            }
            Kind::Array => {
                let items = self.items.get_or_insert_default();
                source.tape.children(index).for_each(|item| items.observe(item, source));
            }
            Kind::Object => {
                self.object.get_or_insert_default().observe(index, source, MOST_STRUCT_FIELDS)
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.scalars.merge(&other.scalars);
        self.has_literals |= other.has_literals;
        self.has_strings |= other.has_strings;
        other.items.into_iter().for_each(|items| self.items.get_or_insert_default().merge(*items));
        other.object.into_iter().for_each(|object| {
            self.object.get_or_insert_default().merge(*object, MOST_STRUCT_FIELDS)
        });
    }

    fn dates(&self) -> Vec<&Evidence> {
        let own = matches!(self.scalar_type(), DataType::Date | DataType::Timestamp)
            .then_some(&self.scalars);
        let inner = self
            .items
            .iter()
            .flat_map(|items| items.dates())
            .chain(self.object.iter().flat_map(|object| object.dates()));
        own.into_iter().chain(inner).collect()
    }

    /// A number in quotes is a number only among others that have none.
    fn scalar_type(&self) -> DataType {
        match self
            .scalars
            .data_type(&Spelling { mark: Some(DecimalMark::Point), ..Spelling::default() })
        {
            time @ (DataType::Date | DataType::Timestamp) => time,
            _ if self.has_strings
                && (!self.has_literals
                    || self.scalars.spelling().mark == Some(DecimalMark::Comma)) =>
            {
                DataType::String
            }
            other => other,
        }
    }

    fn into_type(self) -> DataType {
        let scalar_type = self.scalar_type();
        match (self.has_literals || self.has_strings, self.items, self.object) {
            (_, None, None) => scalar_type,
            (false, Some(items), None) => DataType::Array(items.into_type().into()),
            (false, None, Some(object))
                if object.overflow.is_some() || object.fields.is_empty() =>
            {
                let mut values = object.overflow.unwrap_or_default();
                object.fields.into_iter().for_each(|(_, shape)| values.merge(shape));
                DataType::Map(DataType::String.into(), values.into_type().into())
            }
            (false, None, Some(object)) => DataType::Struct(
                object
                    .into_fields()
                    .into_iter()
                    .map(|(name, data_type)| StructField { name, data_type })
                    .collect(),
            ),
            _ => DataType::String,
        }
    }
}
