//! Finds the schema that a table's properties give it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::base::error::{Result, error};
use crate::catalog::Table;
use crate::files::codecs::read_at_most;
use crate::files::input::InputFile;
use crate::files::paths::Paths;
use crate::files::properties::property;
use crate::sql::{FileFormat, FileSystem};

const MAX_SCHEMA_BYTES: usize = 16 << 20;

const LITERAL: &str = "avro.schema.literal";
const URL: &str = "avro.schema.url";

/// The JSON of `avro.schema.literal`. An `avro.schema.url` must have been dealt with by
/// [`with_avro_schema`].
#[cfg(feature = "avro")]
pub fn declared_schema<'a>(
    format: &'a FileFormat,
    properties: &'a BTreeMap<String, String>,
) -> Option<&'a str> {
    given(format, properties, LITERAL)
}

/// The table, with the schema that its `avro.schema.url` names read into its `avro.schema.literal`.
pub fn with_avro_schema<'a>(table: &'a Table, paths: &Paths) -> Result<Cow<'a, Table>> {
    let given = |key| given(&table.file_format, &table.properties, key);
    let (None, Some(url)) = (given(LITERAL), given(URL)) else { return Ok(Cow::Borrowed(table)) };
    let mut table = table.clone();
    table.file_format.properties.insert(LITERAL.into(), read_schema(url, paths)?);
    Ok(Cow::Owned(table))
}

/// The same for a format that belongs to no table.
pub fn format_with_avro_schema(format: &FileFormat, paths: &Paths) -> Result<FileFormat> {
    let mut complete = format.clone();
    let no_properties = BTreeMap::new();
    let given = |key| given(format, &no_properties, key);
    if let (None, Some(url)) = (given(LITERAL), given(URL)) {
        complete.properties.insert(LITERAL.into(), read_schema(url, paths)?);
    }
    Ok(complete)
}

/// Hive takes `none` for a property that is not set.
fn given<'a>(
    format: &'a FileFormat,
    properties: &'a BTreeMap<String, String>,
    key: &str,
) -> Option<&'a str> {
    property(format, properties, key).filter(|value| *value != "none")
}

fn read_schema(url: &str, paths: &Paths) -> Result<String> {
    let input = paths.resolve(url, FileSystem::Cluster).and_then(|path| InputFile::at(&path));
    let input = input.map_err(|error| error.context(URL))?;
    let bytes = read_at_most(input.text(None)?.0, MAX_SCHEMA_BYTES);
    let bytes = bytes.map_err(|error| input.error(error))?;
    String::from_utf8(bytes).map_err(|_| error!(Data, "{} is not valid UTF-8", input.name))
}
