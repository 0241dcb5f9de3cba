//! Picking values out of JSON text, and writing values as JSON.

mod extract;
mod path;
mod scan;
mod text;
mod typed;

use self::path::PathMatch;
use crate::base::dialect::values::JsonReading;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use self::extract::get_json_object;
pub use self::extract::{MAX_SHARED_PATHS, json_field};
use self::text::JsonText;
use super::{Builtin, defined, function};
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Text};
use crate::expr::binding::ScalarCall;
use crate::sql::parse_type;
use crate::types::format::{write_json_with, write_value};
use crate::types::{Column, ColumnData, DataType};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["get_json_object"],
        "get_json_object(json, path)",
        "The value at a path of `$`, `.key`, `['key']`, `[n]` and `[*]`; NULL if there is none or the JSON is not valid.",
        get_json_object,
    ),
    function(
        &["json_field"],
        "json_field(json, key)",
        "The value of one key of an object, whatever is in its name.",
        json_field,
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
    function(
        &["json_extract", "json_extract_path"],
        "json_extract(json, path), json -> path",
        "The value at a path, a key or an index, as JSON.",
        json_extract,
    ),
    defined(
        &["json_extract_string", "json_extract_path_text", "json_value"],
        "json_extract_string(json, path), json ->> path",
        "That value as `get_json_object` gives it.",
        &[
            "j, i:integer => get_json_object(concat('[', json_extract(j, i), ']'), '$[0]')",
            "j, path => if(starts_with(path, '$'), get_json_object(j, path), json_field(j, path))",
        ],
    ),
    function(
        &["json_object_keys", "json_keys"],
        "json_object_keys(json)",
        "The keys; NULL unless it is an object.",
        |call| {
            call.takes(&[Text])?.string_arrays(|row, keys| {
                JsonText::checked(row.text(0))?
                    .entries()?
                    .try_for_each(|(key, _)| key.string().map(|key| keys.push(key.as_bytes())))
            })
        },
    ),
];

fn json_extract(call: ScalarCall) -> Result<Expr> {
    let has_index = call.type_of(1).is_integer();
    call.takes(&[Text, if has_index { Any } else { Text }])?.strings(move |row, out| {
        let document = JsonText::checked(row.text(0))?;
        let found = if has_index {
            let elements: Vec<_> = document.children('[')?.collect();
            let place =
                if row.int(1) < 0 { elements.len() as i64 + row.int(1) } else { row.int(1) };
            *elements.get(usize::try_from(place).ok()?)?
        } else if row.text(1).starts_with('$') {
            match path::follow(document, &path::parse_path(row.text(1))?)? {
                PathMatch::One(found) => found,
                several => return several.write(row, JsonReading::AsWritten, out),
            }
        } else {
            document.field(row.text(1))?
        };
        found.write_nested(JsonReading::AsWritten, 0, out);
        Some(())
    })
}

fn json_read(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Text; 2])?;
    let result = type_or_columns(call.constant(1)?.as_str().unwrap_or_default())?;
    call.lossy()
        .scalars(result.clone(), move |row| JsonText::checked(row.text(0))?.read(row, &result))
}

/// A type, or as Spark allows, the fields of a struct: `a INT, b STRING`.
pub fn type_or_columns(text: &str) -> Result<DataType> {
    parse_type(text).or_else(|error| parse_type(&format!("struct<{text}>")).map_err(|_| error))
}

fn to_json(call: ScalarCall) -> Result<Expr> {
    let given = call.type_of(0).clone();
    call.takes(&[Any])?.strings(move |row, out| {
        let (column, index) = row.cell(0);
        write_json_with(out, column, index, &given, write_base64_or_value);
        Some(())
    })
}

/// What stands for a value in a string of `to_json`: Base64 for BINARY, and otherwise what Hive
/// prints.
pub fn write_base64_or_value(out: &mut Vec<u8>, column: &Column, row: usize, data_type: &DataType) {
    let (values, index) = column.locate(row);
    match (values.data(), data_type) {
        (ColumnData::Text(texts), DataType::Binary) => {
            out.extend(STANDARD.encode(texts.get(index)).bytes())
        }
        _ => write_value(out, column, row, data_type),
    }
}
