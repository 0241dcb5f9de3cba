//! Picking values out of JSON text, and writing values as JSON.

mod extract;
mod path;
mod scan;
mod text;
mod typed;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use self::extract::get_json_object;
pub use self::extract::{MAX_SHARED_PATHS, json_field};
use self::text::JsonText;
use super::{Builtin, function};
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Any, Text};
use crate::expr::binding::ScalarCall;
use crate::sql::parse_type;
use crate::types::format::{write_json_with, write_value};
use crate::types::{Column, ColumnData, DataType};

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
];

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
