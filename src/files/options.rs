//! The options of `COPY ... FROM` and the `read_` functions. An unknown option is an error, never
//! ignored.

use encoding_rs::Encoding;

use super::limits::{MAX_ROW_BYTES, MIN_DECODING_BYTES};
use super::paths::Paths;
use super::policy::{ExtraColumns, FaultPolicy};
use super::values::{DateOrder, DecimalMark, Spelling, date_pattern};
use crate::base::cancel::Cancel;
use crate::base::error::{Error, Result, bail, error};
use crate::sql::parse_type;
use crate::types::{DataType, StructField};

/// `None` leaves a choice to be worked out from the file. For a character, `Some(None)` says that
/// the file has none.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub delimiter: Option<Vec<u8>>,
    pub quote: Option<Option<u8>>,
    pub escape: Option<Option<u8>>,
    pub comment: Option<Option<u8>>,
    pub header: Option<bool>,
    pub skip: Option<usize>,
    pub trim: Option<bool>,
    pub nulls: Vec<Vec<u8>>,
    pub encoding: Option<&'static Encoding>,
    pub spelling: Spelling,
    /// Names for the first columns, in place of the file's own.
    pub names: Vec<String>,
    pub types: Vec<(String, DataType)>,
    pub all_text: bool,
    /// Infer types from every row, however large the files.
    pub sample_all: bool,
    pub keep_empty_rows: bool,
    pub null_padding: bool,
    pub by_position: bool,
    pub hive_partitioning: Option<bool>,
    pub filename: bool,
    /// In a workbook, the sheet and the cells that hold the table.
    pub sheet: Option<String>,
    pub range: Option<String>,
    pub limits: OpenLimits,
    pub policy: FaultPolicy,
    pub extra_columns: ExtraColumns,
}

/// What bounds the work of opening files, which may read all of them.
#[derive(Clone, Debug)]
pub struct OpenLimits {
    pub cancel: Cancel,
    /// The most that may be held of one file.
    pub memory_bytes: usize,
    /// These confine the files that may be opened.
    pub paths: Paths,
}

impl OpenLimits {
    pub fn new(cancel: Cancel, memory_limit: usize, paths: Paths) -> Self {
        Self { cancel, memory_bytes: (memory_limit / 2).max(MIN_DECODING_BYTES), paths }
    }
}

impl Default for OpenLimits {
    fn default() -> Self {
        Self { cancel: Cancel::default(), memory_bytes: MAX_ROW_BYTES, paths: Paths::default() }
    }
}

/// Those that a hint lists. Their synonyms are left out.
const READ_OPTIONS: &str = "format delimiter quote escape comment header skip trim null encoding \
    decimal_separator date_format timestamp_format two_digit_years names types columns all_text \
    sample_all keep_empty_rows null_padding by_position union_by_name ignore_extra_columns \
    hive_partitioning filename sheet range ignore_errors rejects rejects_table";

impl ReadOptions {
    /// Takes any option but `format`, which chooses the code that these options are for.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let flag = || flag(name, value);
        match name {
            "delimiter" | "delim" | "sep" | "separator" => self.delimiter = Some(delimiter(value)?),
            "quote" => self.quote = Some(character(name, value)?),
            "escape" => self.escape = Some(character(name, value)?),
            "comment" => self.comment = Some(character(name, value)?),
            "header" => self.header = Some(flag()?),
            "skip" => {
                self.skip =
                    Some(value.parse().map_err(|_| bad_value(name, value, "a number of lines"))?)
            }
            "trim" => self.trim = Some(flag()?),
            "null" | "nullstr" => {
                self.nulls.extend(value.split(',').map(|null| null.trim().into()))
            }
            "encoding" => self.encoding = Some(encoding(value)?),
            "decimal_separator" | "decimal" => {
                self.spelling.mark = Some(match value {
                    "." => DecimalMark::Point,
                    "," => DecimalMark::Comma,
                    _ => return Err(bad_value(name, value, "'.' or ','")),
                });
            }
            "date_format" | "dateformat" | "timestamp_format" | "timestampformat" => {
                self.set_date_format(name, value)?
            }
            "two_digit_years" => {
                let first_year = value.parse().ok().filter(|year| (1..=9900).contains(year));
                let expected = "the first of the hundred years that they stand for, such as 1940";
                self.spelling.first_year =
                    Some(first_year.ok_or_else(|| bad_value(name, value, expected))?);
            }
            "names" => self.names.extend(items(value).map(String::from)),
            "types" | "columns" => {
                for StructField { name: column, data_type } in typed_names(name, value)? {
                    // `columns` is `names` and `types` in one.
                    if name == "columns" {
                        self.names.push(column.clone());
                    }
                    self.types.push((column, data_type));
                }
            }
            "all_text" | "all_varchar" => self.all_text = flag()?,
            "sample_all" => self.sample_all = flag()?,
            "sample_size" => self.sample_all = value == "-1",
            "keep_empty_rows" => self.keep_empty_rows = flag()?,
            "null_padding" => self.null_padding = flag()?,
            "by_position" => self.by_position = flag()?,
            "union_by_name" => self.by_position = !flag()?,
            "ignore_extra_columns" => {
                self.extra_columns =
                    if flag()? { ExtraColumns::Ignore } else { ExtraColumns::ReportCell }
            }
            "hive_partitioning" => self.hive_partitioning = Some(flag()?),
            "filename" => self.filename = flag()?,
            "sheet" => self.sheet = Some(value.into()),
            "range" => self.range = Some(value.into()),
            "ignore_errors" => {
                self.policy =
                    self.policy.max(if flag()? { FaultPolicy::Skip } else { FaultPolicy::Fail })
            }
            "rejects_table" => self.policy = self.policy.max(FaultPolicy::Skip),
            "rejects" => {
                self.policy = self.policy.max(match value {
                    "fail" => FaultPolicy::Fail,
                    "skip" => FaultPolicy::Skip,
                    "only" => FaultPolicy::Only,
                    _ => return Err(bad_value(name, value, "'fail', 'skip' or 'only'")),
                });
            }
            _ => return Err(unknown_option(name, READ_OPTIONS)),
        }
        Ok(())
    }

    fn set_date_format(&mut self, name: &str, value: &str) -> Result<()> {
        match value.to_lowercase().as_str() {
            "dmy" => self.spelling.order = Some(DateOrder::DayFirst),
            "mdy" => self.spelling.order = Some(DateOrder::MonthFirst),
            _ => {
                let expected = "'dmy', 'mdy' or a pattern such as '%d/%m/%Y' or 'dd/MM/yyyy'";
                let (pattern, order) =
                    date_pattern(value).ok_or_else(|| bad_value(name, value, expected))?;
                self.spelling.patterns.push(pattern);
                self.spelling.order = self.spelling.order.or(order);
            }
        }
        Ok(())
    }
}

/// `known` lists the options, with spaces between.
pub fn unknown_option(name: &str, known: &str) -> Error {
    let known: Vec<_> = known.split_whitespace().collect();
    let error = error!(Invalid, "unknown file option {name}");
    error.with_hint(format!("the options are {}", known.join(", "))).suggesting(name, known)
}

pub fn bad_value(name: &str, value: &str, expected: &str) -> Error {
    error!(Invalid, "the option {name} must be {expected}, not {value:?}")
}

/// The items of a list.
pub fn items(value: &str) -> impl Iterator<Item = &str> {
    value.split(',').map(str::trim)
}

pub fn flag(name: &str, value: &str) -> Result<bool> {
    match value.to_lowercase().as_str() {
        "true" | "1" | "on" => Ok(true),
        "false" | "0" | "off" => Ok(false),
        _ => Err(bad_value(name, value, "true or false")),
    }
}

pub fn delimiter(value: &str) -> Result<Vec<u8>> {
    match value {
        "\\t" => Ok(vec![b'\t']),
        _ if value.is_empty() || value.contains(['\n', '\r']) => {
            Err(bad_value("delimiter", value, "text within a line"))
        }
        _ => Ok(value.into()),
    }
}

/// One ASCII character, or none.
pub fn character(name: &str, value: &str) -> Result<Option<u8>> {
    match value.as_bytes() {
        [] => Ok(None),
        [byte] if !matches!(byte, b'\n' | b'\r') => Ok(Some(*byte)),
        _ => Err(bad_value(name, value, "one ASCII character, or '' for none")),
    }
}

pub fn encoding(label: &str) -> Result<&'static Encoding> {
    // The standard knows `latin1`, for one, but not `latin-1`.
    let known = [label.to_string(), label.replace('-', "")]
        .into_iter()
        .find_map(|l| Encoding::for_label(l.as_bytes()));
    known.ok_or_else(|| {
        bad_value("encoding", label, "a name such as 'utf-8', 'utf-16' or 'windows-1252'")
    })
}

/// `zip string, amount decimal(9,2)`
fn typed_names(option: &str, text: &str) -> Result<Vec<StructField>> {
    match parse_type(&format!("struct<{text}>")) {
        Ok(DataType::Struct(fields)) => Ok(fields.to_vec()),
        _ => bail!(
            Invalid,
            "the option {option} must list names and types, such as 'zip string', not {text:?}"
        ),
    }
}
