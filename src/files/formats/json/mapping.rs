//! The properties `mapping.COLUMN` of the OpenX JsonSerDe, which give a column a key other than its
//! name.

use std::collections::BTreeMap;

use crate::sql::FileFormat;

/// From names, in lower case, to keys.
#[derive(Clone, Debug, Default)]
pub struct KeyMapping(BTreeMap<String, String>);

impl KeyMapping {
    /// `properties` are the table's, which the format's own outrank.
    pub fn declared(format: &FileFormat, properties: &BTreeMap<String, String>) -> Self {
        let mapped = |(name, key): (&String, &String)| {
            Some((name.to_lowercase().strip_prefix("mapping.")?.to_owned(), key.clone()))
        };
        Self(properties.iter().chain(&format.properties).filter_map(mapped).collect())
    }

    pub fn key_of<'a>(&'a self, column: &'a str) -> &'a str {
        self.0.get(column).map_or(column, String::as_str)
    }
}
