//! Looks up the properties with which a table declares how its files are written.

use std::collections::BTreeMap;

use encoding_rs::Encoding;

use super::encoder::Compression;
use super::options::encoding;
use crate::base::error::{Result, error};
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

/// Whether the SerDe's class, in whatever package and case, is one of `classes`.
pub fn has_serde(format: &FileFormat, classes: &[&str]) -> bool {
    let class = format.serde.as_deref().and_then(|class| class.trim().rsplit('.').next());
    class.is_some_and(|class| classes.iter().any(|known| known.eq_ignore_ascii_case(class)))
}

pub fn is_true(value: Option<&str>) -> bool {
    value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

pub fn declared_encoding(table: &Table) -> Result<Option<&'static Encoding>> {
    property(&table.file_format, &table.properties, "serialization.encoding")
        .map(encoding)
        .transpose()
}

/// The compression that the property `key` asks of a binary format, if it is set.
#[cfg_attr(not(any(feature = "parquet", feature = "orc", feature = "avro")), expect(dead_code))]
pub fn declared_compression(
    declared: Option<&FileFormat>,
    key: &str,
) -> Result<Option<Compression>> {
    let no_properties = BTreeMap::new();
    let Some(name) = declared.and_then(|format| property(format, &no_properties, key)) else {
        return Ok(None);
    };
    match name.trim().to_lowercase().as_str() {
        // skep only reads these. A file names its own codec, so another serves as well.
        "lzo" => Ok(Some(Compression::Snappy)),
        "brotli" | "bzip2" | "xz" => Ok(Some(Compression::Gzip)),
        _ => Compression::named(name).map(Some).ok_or_else(|| {
            error!(Invalid, "the property {key} names the unknown compression {name:?}")
        }),
    }
}
