//! What a statement says about files: where they are, and their format.

use std::collections::BTreeMap;

use crate::base::error::{Result, error};

/// The SerDes whose files skep knows, by the names of their classes without the package.
const SERDES: [&str; 12] = [
    "AvroSerDe",
    "ColumnarSerDe",
    "JsonSerDe",
    "LazyBinaryColumnarSerDe",
    "LazyBinarySerDe",
    "LazySimpleSerDe",
    "MetadataTypedColumnsetSerDe",
    "MultiDelimitSerDe",
    "OpenCSVSerde",
    "OrcSerde",
    "ParquetHiveSerDe",
    "RegexSerDe",
];

/// Those of them that write a row as a line of delimited text.
const DELIMITED_SERDES: [&str; 3] = ["LazySimpleSerDe", "MultiDelimitSerDe", "OpenCSVSerde"];

/// Where Hive looks for a path that has no scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSystem {
    Local,
    Cluster,
}

/// The format of an external table's files, and of those that `LOAD DATA` reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileFormat {
    /// In lower case, such as `orc`. `None` is text. An input format that skep lacks is kept as the
    /// name of its class.
    pub stored_as: Option<String>,
    /// The class named by `ROW FORMAT SERDE`, or the storage handler of `STORED BY`.
    pub serde: Option<String>,
    /// `SERDEPROPERTIES`, and `ROW FORMAT DELIMITED` under Hive's keys, such as `field.delim`.
    pub properties: BTreeMap<String, String>,
}

impl FileFormat {
    /// The SerDe's class, without its package.
    pub fn serde_name(&self) -> Option<&str> {
        self.serde.as_deref().map(class_name)
    }

    pub fn is_delimited_text(&self) -> bool {
        self.stored_as.is_none()
            && self.serde_name().is_none_or(|it| DELIMITED_SERDES.contains(&it))
    }

    pub fn storage_handler(&self) -> Option<&str> {
        self.serde.as_deref().filter(|class| class.ends_with("Handler"))
    }

    /// The class of the input format, if it is one that skep lacks.
    pub fn unknown_input_format(&self) -> Option<&str> {
        self.stored_as.as_deref().filter(|name| name.contains(|c: char| !c.is_ascii_lowercase()))
    }

    /// Fails if it names Java that skep has nothing in place of. Such a table can be defined, but
    /// not used.
    pub fn require_known(&self) -> Result<()> {
        let is_known = |name: &str| SERDES.iter().any(|known| known.eq_ignore_ascii_case(name));
        if let Some(class) = self.storage_handler() {
            return Err(error!(Unsupported, "the storage handler {class} is not supported"));
        }
        if let Some(class) = self.serde.as_deref().filter(|class| !is_known(class_name(class))) {
            let error = error!(Unsupported, "the SerDe {class} is not supported");
            return Err(error.suggesting(class_name(class), SERDES));
        }
        match self.unknown_input_format() {
            Some(class) => Err(error!(Unsupported, "the input format {class} is not supported")),
            None => Ok(()),
        }
    }
}

/// A Java class's name without its package.
pub fn class_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}

/// Options as the user wrote them: `(FORMAT csv, HEADER)` or `delim = ';'`. Names are in lower
/// case, a bare name is `true`, and a list has commas between its items or gives one pair for each.
pub type FileOptions = Vec<(String, String)>;
