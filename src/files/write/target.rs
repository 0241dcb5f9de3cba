//! Where and how a query's rows are written to files.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::replace::Replace;
use super::text::{CsvStyle, TextFormat};
use crate::base::dialect::OnLoss;
use crate::base::error::{Result, bail, error};
use crate::catalog::Table;
use crate::files::listing::local_path;
use crate::files::names::distinct_names;
use crate::files::options::{
    Format, bad_value, character, delimiter, encoding, flag, items, unknown_option,
};
use crate::files::text::HiveFormat;
use crate::sql::{FileFormat, FileOptions};
use crate::types::DataType;

#[derive(Debug)]
pub struct FileTarget {
    pub(super) path: PathBuf,
    pub(super) destination: Destination,
    pub(super) encoding: Encoding,
    pub(super) compression: Compression,
    /// For values that the files cannot keep.
    pub(super) on_loss: OnLoss,
    pub columns: Vec<(String, DataType)>,
    pub arrangement: Arrangement,
    /// Raised when a write fails because a timestamp is finer than its unit.
    pub(super) met_nanoseconds: AtomicBool,
}

/// How rows are divided among files and ordered in them. Columns are given by position.
#[derive(Debug, Default)]
pub struct Arrangement {
    /// These name the folders, and are not in the files.
    pub partition_by: Vec<usize>,
    /// The columns to hash, as the types that Spark will see, and the number of buckets.
    pub buckets: Option<(Vec<(usize, DataType)>, u32)>,
    /// Ascending, with NULLs first.
    pub sorted_by: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Destination {
    File,
    Folder(Replace),
    /// A folder within one that the caller is staging.
    Staged,
}

#[derive(Debug)]
pub(super) enum Encoding {
    Text(TextFormat),
    #[cfg(feature = "parquet")]
    Parquet(crate::files::parquet::ParquetStyle),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
    Snappy,
}

const COMMON_OPTIONS: &str = "format compression partition_by overwrite";

impl FileTarget {
    /// `COPY ... TO`
    pub fn for_copy(
        path: &str,
        options: &FileOptions,
        columns: Vec<(String, DataType)>,
        on_loss: OnLoss,
    ) -> Result<Self> {
        let given = |name: &str| {
            options.iter().rfind(|(option, _)| option == name).map(|(_, value)| value.as_str())
        };
        let format = given("format")
            .map(Format::named)
            .transpose()?
            .or(Format::of_file_name(path))
            .unwrap_or(Format::Csv);
        let mut target = Self::new(
            local_path(if path == "-" { "/dev/stdout" } else { path })?,
            format,
            None,
            columns,
        )?;
        let extension =
            target.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let by_name = match extension.as_str() {
            "gz" => Some("gzip"),
            "zst" => Some("zstd"),
            "bz2" | "xz" | "lz4" | "zip" => Some(extension.as_str()),
            "xlsx" | "xls" | "ods" | "avro" | "arrow" | "feather" if given("format").is_none() => {
                bail!(Unsupported, "skep does not write .{extension} files")
            }
            _ => None,
        };
        if let Some(name) = given("compression").or(by_name) {
            target.compression = match name.to_lowercase().as_str() {
                "none" | "uncompressed" => Compression::None,
                "gzip" => Compression::Gzip,
                "zstd" if cfg!(feature = "zstd") || format == Format::Parquet => Compression::Zstd,
                "snappy" if format == Format::Parquet => Compression::Snappy,
                _ => {
                    return Err(bad_value(
                        "compression",
                        name,
                        "none, gzip, zstd or, for Parquet, snappy",
                    ));
                }
            };
        }
        for (name, value) in options {
            match name.as_str() {
                "format" | "compression" | "overwrite" => {}
                "partition_by" => items(value)
                    .try_for_each(|column| target.partition_by(&column.to_lowercase()))?,
                _ => target.encoding.set(name, value)?,
            }
        }
        if !target.arrangement.partition_by.is_empty() {
            let overwrites =
                given("overwrite").map(|value| flag("overwrite", value)).transpose()? == Some(true);
            target.destination =
                Destination::Folder(if overwrites { Replace::DataFiles } else { Replace::Nothing });
        } else if given("overwrite").map(|value| flag("overwrite", value)).transpose()?
            == Some(false)
            && target.path.exists()
        {
            bail!(AlreadyExists, "{path} exists already");
        }
        if let Encoding::Text(TextFormat::Csv(style)) = &target.encoding {
            style.check()?;
        }
        Ok(Self { on_loss, ..target })
    }

    /// `INSERT OVERWRITE DIRECTORY`
    pub fn for_directory(
        path: &str,
        format: &FileFormat,
        columns: Vec<(String, DataType)>,
        on_loss: OnLoss,
    ) -> Result<Self> {
        let kind = match (Format::of_table(format), &format.stored_as) {
            (None, Some(name)) => {
                bail!(Unsupported, "skep does not write files STORED AS {}", name.to_uppercase())
            }
            (kind, _) => kind.unwrap_or(Format::HiveText),
        };
        if let Some(name) = format.properties.get("serialization.encoding")
            && encoding(name)? != encoding_rs::UTF_8
        {
            bail!(Unsupported, "skep writes text only as UTF-8, and not as {name}");
        }
        let target = Self::new(local_path(path)?, kind, Some(format), columns)?;
        Ok(Self { destination: Destination::Folder(Replace::DataFiles), on_loss, ..target })
    }

    /// `EXPORT`: `table.all_columns()`, laid out for Spark in a folder that is already staged.
    /// Only INT96 holds both the range and the precision of a TIMESTAMP, but microseconds are read more widely.
    pub fn for_table(folder: PathBuf, table: &Table, needs_int96: bool) -> Result<Self> {
        let columns = table
            .all_columns()
            .map(|column| (column.name.clone(), column.data_type.clone()))
            .collect();
        let mut target = Self::new(folder, Format::Parquet, None, columns)?;
        target.encoding.set("timestamp_unit", if needs_int96 { "int96" } else { "micros" })?;
        let position = |id: &u32| table.columns.iter().position(|column| column.id == *id);
        let hashed = |at: usize| (at, spark_type(&table.columns[at].data_type));
        let bucketing = table.layout.bucketing.as_ref();
        let arrangement = Arrangement {
            partition_by: (table.columns.len()..target.columns.len()).collect(),
            buckets: bucketing
                .map(|by| (by.columns.iter().filter_map(position).map(hashed).collect(), by.count)),
            sorted_by: table
                .layout
                .sorted_by
                .iter()
                .filter_map(|key| position(&key.column))
                .collect(),
        };
        Ok(Self { destination: Destination::Staged, arrangement, ..target })
    }

    pub fn met_nanoseconds(&self) -> bool {
        self.met_nanoseconds.load(Relaxed)
    }

    fn new(
        path: PathBuf,
        format: Format,
        declared: Option<&FileFormat>,
        columns: Vec<(String, DataType)>,
    ) -> Result<Self> {
        let encoding = match format {
            Format::Csv | Format::Tsv => {
                Encoding::Text(TextFormat::Csv(CsvStyle::new(if format == Format::Csv {
                    b','
                } else {
                    b'\t'
                })))
            }
            Format::HiveText => {
                let declared = declared
                    .map(|format| HiveFormat::declared(format, &Default::default()))
                    .transpose()?;
                Encoding::Text(TextFormat::Hive(declared.unwrap_or_default()))
            }
            Format::Json => Encoding::Text(TextFormat::Json),
            #[cfg(feature = "parquet")]
            Format::Parquet => Encoding::Parquet(Default::default()),
            _ => bail!(Unsupported, "skep does not write {format:?} files"),
        };
        let (names, types): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        Ok(Self {
            path,
            destination: Destination::File,
            encoding,
            compression: if format == Format::Parquet {
                Compression::Snappy
            } else {
                Compression::None
            },
            on_loss: OnLoss::Fail,
            columns: distinct_names(names.into_iter()).into_iter().zip(types).collect(),
            arrangement: Arrangement::default(),
            met_nanoseconds: false.into(),
        })
    }

    fn partition_by(&mut self, name: &str) -> Result<()> {
        let names = || self.columns.iter().map(|(name, _)| name);
        let unknown = || {
            error!(NotFound, "there is no column {name} to partition by").suggesting(name, names())
        };
        let (position, chosen) = (
            names().position(|column| column == name).ok_or_else(unknown)?,
            &mut self.arrangement.partition_by,
        );
        match &self.columns[position].1 {
            other if other.is_nested() || *other == DataType::Binary => {
                bail!(Invalid, "cannot partition by {name}, which is {other}")
            }
            _ if chosen.contains(&position) => bail!(Invalid, "PARTITION_BY names {name} twice"),
            _ if chosen.len() + 1 == self.columns.len() => {
                bail!(Invalid, "PARTITION_BY must leave a column for the files")
            }
            _ => chosen.push(position),
        }
        Ok(())
    }
}

impl Encoding {
    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let unknown = |known: &str| unknown_option(name, &format!("{COMMON_OPTIONS} {known}"));
        match (self, name) {
            (Self::Text(TextFormat::Csv(style)), _) => match name {
                "delimiter" | "delim" | "sep" | "separator" => style.delimiter = delimiter(value)?,
                "quote" => {
                    style.quote = character(name, value)?
                        .ok_or_else(|| bad_value(name, value, "a character"))?
                }
                "header" => style.has_header = flag(name, value)?,
                "null" | "nullstr" => style.null = value.into(),
                "escape_formulas" => style.escapes_formulas = flag(name, value)?,
                _ => return Err(unknown("delimiter quote header null escape_formulas")),
            },
            (Self::Text(TextFormat::Hive(format)), "delimiter") => {
                format.dialect.delimiter = delimiter(value)?
            }
            (Self::Text(TextFormat::Hive(format)), "null") => format.null = value.into(),
            (Self::Text(TextFormat::Hive(format)), "escape") => {
                format.dialect.escape = character(name, value)?;
                format.dialect.escapes_line_ends = true;
            }
            (Self::Text(TextFormat::Hive(_)), _) => return Err(unknown("delimiter null escape")),
            (Self::Text(TextFormat::Json), _) => return Err(unknown("")),
            #[cfg(feature = "parquet")]
            (Self::Parquet(style), _) => style
                .set(name, value)
                .unwrap_or_else(|| Err(unknown("row_group_size timestamp_unit")))?,
        }
        Ok(())
    }
}

/// The type that an export declares to Spark, which would pad a CHAR and has no place for the others.
pub fn spark_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Char(_)
        | DataType::Null
        | DataType::IntervalYearMonth
        | DataType::IntervalDayTime => DataType::String,
        other => other.clone(),
    }
}

impl fmt::Display for FileTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}
