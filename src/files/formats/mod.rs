//! The file formats, a folder for each. To add one, implement [`Format`](super::format::Format) in
//! a new folder and name it in [`FORMATS`].
//!
//! [`delimited`] is not a format: it is the reader that CSV and Hive text share.

mod csv;
mod delimited;
mod hive_text;
mod json;
mod orc;
mod parquet;

pub use self::csv::CSV;
pub use self::delimited::open_unnamed as open_unnamed_text;
pub use self::hive_text::HiveText;
pub use self::parquet::Parquet;
use super::format::FormatRef;
use crate::base::error::{Result, error};
use crate::sql::FileFormat;

/// Every format, in the order in which a hint lists them.
pub const FORMATS: &[FormatRef] =
    &[&csv::CSV, &csv::TSV, &hive_text::HiveText, &json::Json, &parquet::Parquet, &orc::Orc];

/// The format that the option `format` or `STORED AS` names.
pub fn named(name: &str) -> Result<FormatRef> {
    let has_name =
        |format: &FormatRef| format.names().iter().any(|known| name.eq_ignore_ascii_case(known));
    FORMATS.iter().copied().find(has_name).ok_or_else(|| {
        let mut names: Vec<_> = FORMATS.iter().map(|format| format.names()[0]).collect();
        let last = names.pop().unwrap_or_default();
        error!(Invalid, "unknown file format {name:?}")
            .with_hint(format!("use {} or {last}", names.join(", ")))
    })
}

/// The format that a table declares, if skep knows it. A SerDe outranks `STORED AS`.
pub fn of_table(declared: &FileFormat) -> Option<FormatRef> {
    let serde = declared.serde.as_deref().unwrap_or_default().to_lowercase();
    let has_serde =
        |format: &FormatRef| format.serde_keyword().is_some_and(|word| serde.contains(word));
    // If a class name has several keywords, that of a binary format counts.
    let by_serde =
        FORMATS.iter().copied().filter(has_serde).min_by_key(|format| !format.is_binary());
    by_serde.or_else(|| named(declared.stored_as.as_deref()?).ok())
}

/// The format that a file's name suggests, whatever compression follows.
pub fn of_file_name(name: &str) -> Option<FormatRef> {
    let name = name.to_lowercase();
    let uncompressed = name.strip_suffix(".gz").or(name.strip_suffix(".zst")).unwrap_or(&name);
    let (_, extension) = uncompressed.rsplit_once('.')?;
    FORMATS.iter().copied().find(|format| format.extensions().contains(&extension))
}
