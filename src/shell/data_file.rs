//! A file of data that is named in a database's place.

use std::path::Path;

use super::console::is_database;
use super::failure::{Failure, ShellResult};
use crate::{quote_name, quote_string};

const FORMATS: [&str; 9] =
    ["csv", "tsv", "json", "jsonl", "ndjson", "parquet", "orc", "avro", "xlsx"];
const CODECS: [&str; 7] = ["gz", "bz2", "zst", "xz", "lz4", "snappy", "deflate"];

/// It is read where it lies, through a view in a database in memory.
pub struct DataFile {
    pub table: String,
    path: String,
}

impl DataFile {
    /// `None` unless the name is that of a data file, and the file is no database.
    pub fn at(path: &Path) -> ShellResult<Option<Self>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let plain = name
            .rsplit_once('.')
            .filter(|(_, codec)| CODECS.contains(codec))
            .map_or(&*name, |(plain, _)| plain);
        let Some((stem, _)) = plain.rsplit_once('.').filter(|(_, format)| FORMATS.contains(format))
        else {
            return Ok(None);
        };
        if is_database(path) {
            return Ok(None);
        }
        let words: Vec<_> =
            stem.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let table = if words.is_empty() { "data".into() } else { words.join("_") };
        let text = path.to_str().ok_or_else(|| Failure::in_file(path, "its name is not UTF-8"))?;
        Ok(Some(Self { table, path: text.into() }))
    }

    pub fn create_view(&self) -> String {
        format!(
            "CREATE TEMPORARY VIEW {} AS SELECT * FROM {}",
            quote_name(&self.table),
            quote_string(&self.path)
        )
    }
}
