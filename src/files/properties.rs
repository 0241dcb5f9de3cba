//! Looks up the properties with which a table declares how its files are written.

use std::collections::BTreeMap;

use encoding_rs::Encoding;

use super::options::encoding;
use crate::base::error::Result;
use crate::catalog::Table;
use crate::sql::FileFormat;

/// A property of the SerDe, or else of the table. Case does not matter in `key`.
pub fn property<'a>(
    format: &'a FileFormat,
    properties: &'a BTreeMap<String, String>,
    key: &str,
) -> Option<&'a str> {
    let found =
        format.properties.iter().chain(properties).find(|(name, _)| name.eq_ignore_ascii_case(key));
    found.map(|(_, value)| value.as_str())
}

pub fn is_true(value: Option<&str>) -> bool {
    value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

pub fn declared_encoding(table: &Table) -> Result<Option<&'static Encoding>> {
    property(&table.file_format, &table.properties, "serialization.encoding")
        .map(encoding)
        .transpose()
}
