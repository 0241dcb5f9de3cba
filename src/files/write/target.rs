//! Where and how a query's rows are written to files.

use std::fmt;
use std::path::PathBuf;

use super::replace::Replace;

use crate::base::dialect::OnLoss;
use crate::base::error::{Result, bail, error};
use crate::catalog::Table;
use crate::files::encoder::{Compression, FileEncoder};
use crate::files::format::{Format, FormatRef};
use crate::files::formats::{self, CSV, HiveText, Parquet};
use crate::files::listing::local_path;
use crate::files::names::distinct_names;
use crate::files::options::{bad_value, flag, items};
use crate::files::text_rows::with_table_properties;
use crate::sql::{FileFormat, FileOptions};
use crate::types::DataType;

/// The file or folder that a statement writes, with its format and options.
#[derive(Debug)]
pub struct FileTarget {
    pub(super) path: PathBuf,
    pub(super) kind: TargetKind,
    pub(super) encoder: Box<dyn FileEncoder>,
    pub(super) compression: Compression,
    /// For values that the files cannot keep.
    pub(super) on_loss: OnLoss,
    pub columns: Vec<(String, DataType)>,
    pub layout: FileLayout,
    /// How many lines a reader will skip at the start of each file, and at its end.
    pub(super) skipped_lines: (usize, usize),
}

/// How rows are divided among files and ordered in them. Columns are given by position.
#[derive(Debug, Default)]
pub struct FileLayout {
    /// These name the folders, and are not in the files.
    pub partition_by: Vec<usize>,
    /// The columns to hash, as the types that Spark will see, and the number of buckets.
    pub buckets: Option<(Vec<(usize, DataType)>, u32)>,
    /// Ascending, with NULLs first.
    pub sorted_by: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TargetKind {
    File,
    Folder(Replace),
    /// A folder within one that the caller is staging.
    Staged,
    /// An external table, for each of whose partitions the caller stages a folder.
    Table,
}

/// How `EXPORT` stores a TIMESTAMP.
#[derive(Clone, Copy)]
pub enum ExportTimestamps {
    /// What is read most widely.
    Microseconds,
    /// The only form that holds both its range and its precision.
    Int96,
}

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
        let given_format = given("format").map(formats::named).transpose()?;
        let format = given_format.or(formats::of_file_name(path)).unwrap_or(&CSV);
        let local = local_path(if path == "-" { "/dev/stdout" } else { path })?;
        let mut target = Self::new(local, format, None, columns)?;

        // A name that promises what skep cannot write is refused, and not given other contents.
        let extension =
            target.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_format_known = given_format.is_some() || formats::of_file_name(path).is_some();
        let compression_by_name = match extension.as_str() {
            "gz" => Some("gzip"),
            "zst" => Some("zstd"),
            "bz2" | "xz" | "lz4" | "lzo" | "snappy" | "deflate" | "zip" => Some(extension.as_str()),
            "xls" | "ods" | "arrow" | "feather" if !is_format_known => {
                bail!(Unsupported, "skep does not write .{extension} files")
            }
            _ => None,
        };
        if let Some(name) = given("compression").or(compression_by_name) {
            target.set_compression(name)?;
        }

        for (name, value) in options {
            match name.as_str() {
                "format" | "compression" | "overwrite" => {}
                "partition_by" => {
                    for column in items(value) {
                        target.partition_by(&column.to_lowercase())?;
                    }
                }
                _ => target.encoder.set_option(name, value)?,
            }
        }

        // Unless the option says otherwise, a file is written over and a folder is not.
        let overwrite = given("overwrite").map(|value| flag("overwrite", value)).transpose()?;
        if !target.layout.partition_by.is_empty() {
            let replace =
                if overwrite == Some(true) { Replace::DataFiles } else { Replace::Nothing };
            target.kind = TargetKind::Folder(replace);
        } else if overwrite == Some(false) && target.path.exists() {
            bail!(AlreadyExists, "{path} exists already");
        }
        target.encoder.check_options()?;
        Ok(Self { on_loss, ..target })
    }

    fn set_compression(&mut self, name: &str) -> Result<()> {
        let compression = Compression::named(name);
        let supported = compression.filter(|&compression| self.encoder.supports(compression));
        let expected = "none, gzip, zstd or, for Parquet and ORC, snappy or lz4";
        self.compression = supported.ok_or_else(|| bad_value("compression", name, expected))?;
        Ok(())
    }

    /// `INSERT OVERWRITE DIRECTORY`
    pub fn for_directory(
        folder: PathBuf,
        format: &FileFormat,
        columns: Vec<(String, DataType)>,
        on_loss: OnLoss,
    ) -> Result<Self> {
        formats::require_known_format(format)?;
        let file_format = formats::of_table(format).unwrap_or(&HiveText);
        let target = Self::new(folder, file_format, Some(format), columns)?;
        Ok(Self { kind: TargetKind::Folder(Replace::DataFiles), on_loss, ..target })
    }

    /// The stored columns of an external table, whose folder is `folder`, in its declared format.
    pub fn for_external(folder: PathBuf, table: &Table, on_loss: OnLoss) -> Result<Self> {
        let format = with_table_properties(table);
        let columns = table.columns.iter().map(|it| (it.name.clone(), it.data_type.clone()));
        let mut target = Self::for_directory(folder, &format, columns.collect(), on_loss)?;
        target.kind = TargetKind::Table;
        // Hive writes no header, and so loses the first rows when it reads the table.
        let is_text = formats::of_table(&format).is_none_or(|it| it.names() == HiveText.names());
        if is_text && on_loss == OnLoss::Fail {
            let lines = |key: &str| format.properties.get(key)?.trim().parse::<u8>().ok();
            let header = lines("skip.header.line.count").unwrap_or(0);
            let footer = lines("skip.footer.line.count").unwrap_or(0);
            target.skipped_lines = (header.into(), footer.into());
        }
        Ok(target)
    }

    /// `EXPORT`: `table.all_columns()`, laid out for Spark in a folder that is already staged.
    pub fn for_table(folder: PathBuf, table: &Table, timestamps: ExportTimestamps) -> Result<Self> {
        let columns = table
            .all_columns()
            .map(|column| (column.name.clone(), column.data_type.clone()))
            .collect();
        let mut target = Self::new(folder, &Parquet, None, columns)?;
        let unit = match timestamps {
            ExportTimestamps::Microseconds => "micros",
            ExportTimestamps::Int96 => "int96",
        };
        target.encoder.set_option("timestamp_unit", unit)?;
        let position = |id: &u32| table.columns.iter().position(|column| column.id == *id);
        let hashed = |at: usize| (at, spark_type(&table.columns[at].data_type));
        let bucketing = table.layout.bucketing.as_ref();
        let layout = FileLayout {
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
        Ok(Self { kind: TargetKind::Staged, layout, ..target })
    }

    /// Whether a write has failed on a timestamp that its unit cannot hold.
    pub fn met_nanoseconds(&self) -> bool {
        self.encoder.met_nanoseconds()
    }

    fn new(
        path: PathBuf,
        format: FormatRef,
        declared: Option<&FileFormat>,
        columns: Vec<(String, DataType)>,
    ) -> Result<Self> {
        let encoder = format.encoder(declared)?;
        let (names, types): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        Ok(Self {
            path,
            kind: TargetKind::File,
            compression: encoder.default_compression(),
            encoder,
            on_loss: OnLoss::Fail,
            columns: distinct_names(names.into_iter()).into_iter().zip(types).collect(),
            layout: FileLayout::default(),
            skipped_lines: (0, 0),
        })
    }

    /// Adds a column to those that name the folders.
    fn partition_by(&mut self, name: &str) -> Result<()> {
        let names = || self.columns.iter().map(|(name, _)| name);
        let unknown = || {
            error!(NotFound, "there is no column {name} to partition by").suggesting(name, names())
        };
        let position =
            names().position(|column| column.to_lowercase() == name).ok_or_else(unknown)?;
        let chosen = &mut self.layout.partition_by;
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

/// The type that an export declares to Spark, which would pad a CHAR and has no place for the
/// others.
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
