//! Picking values out of JSON text. A document is checked once and then walked in place: no tree is
//! built.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::value::RawValue;

use super::collection::map_of;
use super::{Builtin, function};
use crate::base::dialect::OnLoss;
use crate::base::error::{Result, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Text};
use crate::expr::binding::{ArgRow, PreparedArg, ScalarCall};
use crate::expr::kernels::number_text::place;
use crate::sql::parse_type;
use crate::types::format::{write_double, write_json_with, write_value};
use crate::types::parse::{character_count, parse_scalar};
use crate::types::{Column, ColumnData, DataType, Scalar};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["get_json_object", "json_extract_string"],
        "get_json_object(json, path)",
        "The value at a path of `$`, `.key`, `['key']`, `[n]` and `[*]`; NULL if there is none or the JSON is not valid.",
        get_json_object,
    ),
    function(
        &["json_field"],
        "json_field(json, key)",
        "The value of one key of an object, whatever is in its name.",
        |call| {
            lossy_if_emulating(call.takes(&[Text; 2])?).strings(|row, out| {
                JsonText::checked(row.text(0))?.field(row.text(1))?.write(row, out)
            })
        },
    ),
    function(
        &["json_array_length"],
        "json_array_length(json)",
        "The number of elements; NULL unless it is an array.",
        |call| {
            call.takes(&[Text])?.ints(DataType::Int, |row| {
                Some(JsonText::checked(row.text(0))?.children('[')?.count() as i64)
            })
        },
    ),
    function(&["json_valid"], "json_valid(s)", "Whether a string is JSON.", |call| {
        call.takes(&[Text])?.bools(|row| Some(JsonText::checked(row.text(0)).is_some()))
    }),
    function(
        &["json_read", "from_json"],
        "json_read(json, type)",
        "JSON as a value of a type such as `'struct<a:array<int>>'`. BINARY is read from Base64. A value of another kind is NULL.",
        json_read,
    ),
    function(&["to_json"], "to_json(x)", "Any value as JSON, with BINARY in Base64.", to_json),
];

fn get_json_object(call: ScalarCall) -> Result<Expr> {
    let mut call = lossy_if_emulating(call.takes(&[Text; 2])?);
    let path = PreparedArg::new(&mut call, 1, |path| Ok(parse_path(path)))?;
    call.strings(move |row, out| {
        path.with(row, |path| {
            follow(JsonText::checked(row.text(0))?, path.as_ref()?)?.write(row, out)
        })
    })
}

fn json_read(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Text; 2])?;
    let result = parse_type(call.constant(1)?.as_str().unwrap_or_default())?;
    call.lossy()
        .scalars(result.clone(), move |row| JsonText::checked(row.text(0))?.read(row, &result))
}

fn to_json(call: ScalarCall) -> Result<Expr> {
    let given = call.type_of(0).clone();
    call.takes(&[Any])?.strings(move |row, out| {
        let (column, index) = row.cell(0);
        write_json_with(out, column, index, &given, write_base64_or_value);
        Some(())
    })
}

/// Marks a call that gives a JSON value as text. It can lose digits only when it imitates Hive,
/// which reads a fraction as a double.
fn lossy_if_emulating(call: ScalarCall) -> ScalarCall {
    if call.dialect.on_loss == OnLoss::Count { call.lossy() } else { call }
}

/// The digits of a number, from the first that is not 0 to the last.
fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}

/// Whether `text` is the right kind of value for the type, but was cut or refused when it was read
/// as `value`.
fn is_too_large(text: &str, value: Option<&Scalar>, data_type: &DataType) -> bool {
    let is_number =
        || place(text.as_bytes(), 0).is_some() && text.ends_with(|c: char| c.is_ascii_digit());
    match (data_type, value) {
        (DataType::Varchar(length), _) => character_count(text.as_bytes()) > *length as usize,
        (DataType::Char(length), _) => {
            character_count(text.trim_end_matches(' ').as_bytes()) > *length as usize
        }
        (_, Some(Scalar::Float(float))) => float.is_infinite() && is_number(),
        (_, None) => data_type.is_numeric() && is_number(),
        _ => false,
    }
}

/// The text of one valid JSON value, with no space around it.
#[derive(Clone, Copy)]
struct JsonText<'a>(&'a str);

impl<'a> JsonText<'a> {
    fn checked(text: &'a str) -> Option<Self> {
        serde_json::from_str::<&RawValue>(text).ok().map(|value| Self(value.get()))
    }

    /// An array's elements, or an object's keys and values alternately. `None` unless the value
    /// opens with `bracket`.
    fn children(self, bracket: char) -> Option<impl Iterator<Item = JsonText<'a>>> {
        let mut rest = self.0.strip_prefix(bracket)?;
        Some(std::iter::from_fn(move || {
            rest = rest.trim_start_matches([' ', '\t', '\n', '\r', ',', ':']);
            let (child, after) = rest.split_at(value_length(rest.as_bytes()));
            rest = after;
            (!child.is_empty()).then_some(JsonText(child))
        }))
    }

    fn entries(self) -> Option<impl Iterator<Item = (Self, Self)>> {
        let mut children = self.children('{')?;
        Some(std::iter::from_fn(move || children.next().zip(children.next())))
    }

    /// Of equal keys, the last counts.
    fn field(self, key: &str) -> Option<Self> {
        self.entries()?
            .filter(|(name, _)| name.string().as_deref() == Some(key))
            .last()
            .map(|(_, value)| value)
    }

    fn string(self) -> Option<Cow<'a, str>> {
        let inside = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inside.contains('\\') {
            serde_json::from_str(self.0).ok().map(Cow::Owned)
        } else {
            Some(inside.into())
        }
    }

    /// Writes the value as Hive gives it: a string without its quotes, a fraction as a double, and
    /// null as NULL. Unless Hive is emulated, a number that a double would round stays as it is
    /// written.
    fn write(self, row: ArgRow, out: &mut Vec<u8>) -> Option<()> {
        match self.0.as_bytes() {
            b"null" => return None,
            [b'"', ..] => out.extend_from_slice(self.string()?.as_bytes()),
            [b'-' | b'0'..=b'9', ..] if self.0.contains(['.', 'e', 'E']) => {
                let double: f64 = self.0.parse().ok()?;
                if significant_digits(self.0) == significant_digits(&format!("{double:e}")) {
                    write_double(out, double);
                } else if row.on_loss() == OnLoss::Fail {
                    out.extend_from_slice(self.0.as_bytes());
                } else {
                    row.lose(|| {
                        error!(Data, "the JSON number {} has more digits than a double", self.0)
                    })?;
                    write_double(out, double);
                }
            }
            _ => self.write_compactly(out),
        }
        Some(())
    }

    /// The value as one of `data_type`, or `None` if it is of another kind.
    fn read(self, row: ArgRow, data_type: &DataType) -> Option<Scalar> {
        let read = |json: Option<Self>, data_type| {
            json.and_then(|json| json.read(row, data_type)).unwrap_or(Scalar::Null)
        };
        Some(match data_type {
            _ if self.0 == "null" => return None,
            DataType::Array(element) => {
                Scalar::List(self.children('[')?.map(|item| read(Some(item), element)).collect())
            }
            DataType::Map(key, value) => map_of(
                self.entries()?
                    .map(|(name, item)| (read(Some(name), key), read(Some(item), value))),
            ),
            DataType::Struct(fields) => {
                let named: Vec<_> = self
                    .entries()?
                    .filter_map(|(name, value)| Some((name.string()?, value)))
                    .collect();
                let value = |wanted: &str| {
                    named
                        .iter()
                        .rfind(|(name, _)| is_same_name(name, wanted))
                        .map(|&(_, value)| value)
                };
                Scalar::Struct(
                    fields.iter().map(|field| read(value(&field.name), &field.data_type)).collect(),
                )
            }
            DataType::Binary => Scalar::text(STANDARD.decode(self.string()?.as_bytes()).ok()?),
            _ => {
                let text = self.string().unwrap_or(self.0.into());
                let value = parse_scalar(text.as_bytes(), data_type);
                if is_too_large(&text, value.as_ref(), data_type) {
                    row.lose(|| {
                        error!(Data, "the JSON value {} does not fit {data_type}", self.0)
                    })?;
                }
                value?
            }
        })
    }

    /// Writes the value without the spaces between its tokens.
    fn write_compactly(self, out: &mut Vec<u8>) {
        let mut rest = self.0.as_bytes();
        while let [first, ..] = rest {
            let (token, after) =
                rest.split_at(if *first == b'"' { string_length(rest) } else { 1 });
            out.extend_from_slice(token.trim_ascii());
            rest = after;
        }
    }
}

/// The length of the string that `text` starts with, quotes included.
fn string_length(text: &[u8]) -> usize {
    let mut length = 1;
    while let Some(found) = text.get(length..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        length += found + 1;
        if text[length - 1] == b'"' {
            break;
        }
        // Skip the character that the backslash escapes.
        length += 1;
    }
    length
}

/// The length of the value that `text` starts with; 0 at the end of an array or an object.
fn value_length(text: &[u8]) -> usize {
    let mut length = 0;
    let mut depth = 0usize;
    while let Some(byte) = text.get(length) {
        match byte {
            b'"' => length += string_length(&text[length..]) - 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' | b',' | b':' | b' ' | b'\t' | b'\n' | b'\r' if depth == 0 => break,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        length += 1;
    }
    length
}

enum PathStep {
    Key(String),
    /// A run of subscripts, with `None` for `[*]`.
    Elements(Vec<Option<usize>>),
}

fn parse_path(path: &str) -> Option<Vec<PathStep>> {
    let mut rest = path.strip_prefix('$')?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        if let Some((key, after)) =
            rest.strip_prefix("['").and_then(|quoted| quoted.split_once("']"))
        {
            steps.push(PathStep::Key(key.into()));
            rest = after;
        } else if let Some((index, after)) =
            rest.strip_prefix('[').and_then(|inside| inside.split_once(']'))
        {
            let index = if index == "*" { None } else { Some(index.parse().ok()?) };
            match steps.last_mut() {
                Some(PathStep::Elements(indexes)) => indexes.push(index),
                _ => steps.push(PathStep::Elements(vec![index])),
            }
            rest = after;
        } else {
            let dotted =
                rest.strip_prefix('.').filter(|key| !key.is_empty() && !key.starts_with('.'))?;
            let (key, after) = dotted.split_at(dotted.find(['.', '[']).unwrap_or(dotted.len()));
            if !key.is_empty() {
                steps.push(PathStep::Key(key.into()));
            }
            rest = after;
        }
    }
    Some(steps)
}

/// Where a path has led: to one value, or to several that act as an array.
enum PathMatch<'a> {
    One(JsonText<'a>),
    Several(Vec<JsonText<'a>>),
}

impl<'a> PathMatch<'a> {
    fn elements(self) -> Vec<JsonText<'a>> {
        match self {
            Self::One(json) => json.children('[').into_iter().flatten().collect(),
            Self::Several(values) => values,
        }
    }

    fn write(self, row: ArgRow, out: &mut Vec<u8>) -> Option<()> {
        if let Self::One(json) = self {
            return json.write(row, out);
        }
        for (index, value) in self.elements().into_iter().enumerate() {
            out.push(if index == 0 { b'[' } else { b',' });
            value.write_compactly(out);
        }
        // No values at all is NULL, and not an empty array.
        if out.is_empty() {
            return None;
        }
        out.push(b']');
        Some(())
    }
}

/// What a path leads to, by Hive's rules. In `[{"a": 1}, {"a": [2, 3]}]`, `$.a` is `[1,2,3]`, and
/// `$[1].a[0]` is `2`.
fn follow<'a>(document: JsonText<'a>, path: &[PathStep]) -> Option<PathMatch<'a>> {
    let mut found = PathMatch::One(document);
    for step in path {
        found = match step {
            PathStep::Key(key) => follow_key(found, key)?,
            PathStep::Elements(indexes) => follow_subscripts(found, indexes)?,
        };
    }
    Some(found)
}

fn follow_key<'a>(found: PathMatch<'a>, key: &str) -> Option<PathMatch<'a>> {
    if let PathMatch::One(json) = found
        && !json.0.starts_with('[')
    {
        return json.field(key).map(PathMatch::One);
    }
    // A key applies to each element of an array, and the arrays that it finds are joined.
    let values = found.elements().into_iter().filter_map(|element| element.field(key));
    let flattened =
        |value: JsonText<'a>| value.children('[').map_or(vec![value], Iterator::collect);
    Some(PathMatch::Several(values.filter(|value| value.0 != "null").flat_map(flattened).collect()))
}

/// Each subscript applies to everything that the one before it picked.
fn follow_subscripts<'a>(found: PathMatch<'a>, indexes: &[Option<usize>]) -> Option<PathMatch<'a>> {
    let mut picked = vec![found];
    for index in indexes {
        let first = index.unwrap_or(0);
        let count = if index.is_some() { 1 } else { usize::MAX };
        let pick = |array: PathMatch<'a>| array.elements().into_iter().skip(first).take(count);
        picked = picked.into_iter().flat_map(pick).map(PathMatch::One).collect();
    }
    if picked.len() <= 1 {
        return picked.pop();
    }
    let value = |found| if let PathMatch::One(json) = found { Some(json) } else { None };
    Some(PathMatch::Several(picked.into_iter().filter_map(value).collect()))
}

/// What stands for a value in a string of `to_json`: Base64 for BINARY, and otherwise what Hive
/// prints.
fn write_base64_or_value(out: &mut Vec<u8>, column: &Column, row: usize, data_type: &DataType) {
    let (values, index) = column.locate(row);
    match (values.data(), data_type) {
        (ColumnData::Text(texts), DataType::Binary) => {
            out.extend(STANDARD.encode(texts.get(index)).bytes())
        }
        _ => write_value(out, column, row, data_type),
    }
}

/// Whether a key is the lower-case name of a field, but for its case.
fn is_same_name(key: &str, field: &str) -> bool {
    key.eq_ignore_ascii_case(field) || (!key.is_ascii() && key.to_lowercase() == field)
}
