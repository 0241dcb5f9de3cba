//! What a statement says about the format of files.

use std::collections::BTreeMap;

/// How files are read by `LOAD DATA` and for an external table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileFormat {
    /// In lower case, such as `orc`. `None` is text.
    pub stored_as: Option<String>,
    /// The class named by `ROW FORMAT SERDE`.
    pub serde: Option<String>,
    /// `SERDEPROPERTIES`, and `ROW FORMAT DELIMITED` under Hive's keys, such as `field.delim`.
    pub properties: BTreeMap<String, String>,
}

/// Options as the user wrote them: `(FORMAT csv, HEADER)` or `delim = ';'`. Names are in lower
/// case, a bare name is `true`, and a list has commas between its items or gives one pair for each.
pub type FileOptions = Vec<(String, String)>;
