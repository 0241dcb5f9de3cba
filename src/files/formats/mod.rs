//! The file formats, a folder for each. To add one, implement [`Format`](super::format::Format) in
//! a new folder and name it in [`FORMATS`].
//!
//! [`delimited`] is not a format: it is the reader that CSV and Hive text share.

mod avro;
mod csv;
mod delimited;
mod hadoop;
mod hive_text;
mod json;
mod orc;
mod parquet;
mod xlsx;

pub use self::avro::{avro_columns, format_with_avro_schema, with_avro_schema};
pub use self::csv::CSV;
pub use self::delimited::open_unnamed as open_unnamed_text;
pub use self::hive_text::HiveText;
pub use self::parquet::Parquet;
use super::codecs::StreamCodec;
use super::format::{Format, FormatRef};
use super::properties::has_serde;
use crate::base::error::{Result, bail, error};
use crate::sql::FileFormat;

/// Every format, in the order in which a hint lists them.
pub const FORMATS: &[FormatRef] = &[
    &csv::CSV,
    &csv::TSV,
    &hive_text::HiveText,
    &json::Json,
    &parquet::Parquet,
    &orc::Orc,
    &avro::Avro,
    &xlsx::Xlsx,
    &hadoop::SequenceFile,
    &hadoop::RcFile,
];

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
    let by_serde = FORMATS.iter().copied().find(|format| has_serde(declared, format.serdes()));
    let stored_as = declared.stored_as.as_deref().and_then(|name| named(name).ok());
    // A SequenceFile may hold the rows of any SerDe.
    let is_container = |format: &FormatRef| format.names() == hadoop::SequenceFile.names();
    stored_as.filter(is_container).or(by_serde).or(stored_as)
}

/// Fails, with the name of the class, for a table whose files skep can neither read nor write.
pub fn require_known_format(declared: &FileFormat) -> Result<()> {
    let serdes = FORMATS.iter().map(|format| format.serdes()).chain([hive_text::TEXT_SERDES]);
    if let Some(class) = &declared.serde
        && !serdes.into_iter().any(|known| has_serde(declared, known))
    {
        bail!(Unsupported, "skep cannot read or write files with the SerDe {class}");
    }
    match &declared.stored_as {
        Some(name) if of_table(declared).is_none() => {
            bail!(Unsupported, "skep cannot read or write files STORED AS {name}")
        }
        _ => Ok(()),
    }
}

/// The format that a file's name suggests, whatever compression follows.
pub fn of_file_name(name: &str) -> Option<FormatRef> {
    let name = name.to_lowercase();
    let uncompressed = StreamCodec::strip_extension(&name);
    let (_, extension) = uncompressed.rsplit_once('.')?;
    FORMATS.iter().copied().find(|format| format.extensions().contains(&extension))
}
