//! Text as a Hive table declares it: `ROW FORMAT DELIMITED`, or OpenCSVSerde.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::error::{Result, bail, error};
use crate::base::settings::keys::SHORT_BOOLEANS;
use crate::catalog::Table;
use crate::files::blocks::TextLayout;
use crate::files::content::{OpenedFile, Opening};
use crate::files::formats::delimited::{
    HIVE_NULL, Tail, TextDialect, TextField, TextFile, hive_separators,
};
use crate::files::input::{Head, InputFile};
use crate::files::policy::FaultPolicy;
use crate::files::properties::{declared_encoding, is_true, property};
use crate::files::values::Rules;
use crate::sql::FileFormat;
use crate::types::DataType;

/// The characters with which a table's text is written.
#[derive(Clone, Debug)]
pub struct HiveFormat {
    pub dialect: TextDialect,
    /// Those within a field, outermost first. OpenCSVSerde has none.
    pub separators: Option<Vec<u8>>,
    pub null: Vec<u8>,
}

impl Default for HiveFormat {
    fn default() -> Self {
        Self {
            dialect: TextDialect { delimiter: vec![1], ..TextDialect::default() },
            separators: Some(hive_separators()),
            null: HIVE_NULL.into(),
        }
    }
}

impl HiveFormat {
    /// `properties` are the table's, which the format's own outrank.
    pub fn declared(format: &FileFormat, properties: &BTreeMap<String, String>) -> Result<Self> {
        let property = |key: &str| property(format, properties, key);
        let serde = format.serde.as_deref().map(|class| class.rsplit('.').next().unwrap_or(class));
        if serde == Some("OpenCSVSerde") {
            return Ok(Self::open_csv(format, properties));
        }
        let mut declared = Self::default();
        // A delimiter is a byte's number, or else the first character.
        let byte = |key| {
            property(key).and_then(|value| {
                value.parse::<i8>().map(|n| n as u8).ok().or(value.bytes().next())
            })
        };
        declared.dialect.delimiter =
            match (serde, property("field.delim").filter(|value| !value.is_empty())) {
                (Some("MultiDelimitSerDe"), Some(delimiter)) => delimiter.into(),
                (_, Some(delimiter)) if !delimiter.is_ascii() => {
                    delimiter.chars().take(1).collect::<String>().into()
                }
                (
                    None
                    | Some("LazySimpleSerDe" | "MultiDelimitSerDe" | "MetadataTypedColumnsetSerDe"),
                    _,
                ) => {
                    vec![byte("field.delim").or(byte("serialization.format")).unwrap_or(1)]
                }
                // This SerDe is for files that are not text, so it says nothing of the text that is
                // loaded.
                (Some(_), _)
                    if format.stored_as.as_deref().is_some_and(|name| name != "textfile") =>
                {
                    vec![1]
                }
                (Some(other), _) => {
                    bail!(Unsupported, "skep cannot read or write files with the SerDe {other}")
                }
            };
        if property("line.delim").is_some_and(|value| !matches!(value, "\n" | "10" | "\r\n")) {
            bail!(Unsupported, "lines can be terminated only by '\\n'");
        }
        // `colelction` is how Hive itself spelt it for years.
        let levels = [byte("collection.delim").or(byte("colelction.delim")), byte("mapkey.delim")];
        for (separator, given) in declared.separators.iter_mut().flatten().zip(levels) {
            *separator = given.unwrap_or(*separator);
        }
        declared.dialect.escape =
            property("escape.delim").map(|_| byte("escape.delim").unwrap_or(b'\\'));
        declared.dialect.escapes_line_ends = is_true(property("serialization.escape.crlf"));
        declared.null = property("serialization.null.format").map_or(declared.null, Into::into);
        Ok(declared)
    }

    fn open_csv(format: &FileFormat, properties: &BTreeMap<String, String>) -> Self {
        let property = |key: &str| property(format, properties, key);
        let character =
            |key, usual| property(key).and_then(|value| value.bytes().next()).unwrap_or(usual);
        let delimiter = match property("separatorChar").filter(|value| !value.is_empty()) {
            Some("\\t") => "\t",
            other => other.unwrap_or(","),
        };
        let quote = character("quoteChar", b'"');
        let escape = character("escapeChar", b'\\');
        // Given a quote as its escape character, Hive falls back on the backslash.
        let escape = if escape == quote { b'\\' } else { escape };
        let dialect = TextDialect {
            delimiter: delimiter.into(),
            quote: Some(quote),
            escape: Some(escape),
            ..TextDialect::default()
        };
        Self { dialect, separators: None, ..Self::default() }
    }
}

/// Opens a file whose rows are said to have a field for each column of the opening's target.
pub fn open_declared(input: &InputFile, table: &Table, opening: Opening) -> Result<OpenedFile> {
    const HEAD_BYTES: usize = 16 << 10;
    let format = &table.file_format;
    let properties = &table.properties;
    let columns = opening.target.unwrap_or_default();
    let width = columns.len();
    let HiveFormat { dialect, separators, null } = HiveFormat::declared(format, properties)?;
    let property = |key: &str| property(format, properties, key);
    let lines = |key| {
        let count = property(key).map(|value| value.trim().parse::<usize>());
        count
            .unwrap_or(Ok(0))
            .map_err(|_| error!(Invalid, "the property {key} must be a number of lines"))
    };
    let head: Head = input.head(declared_encoding(table)?, HEAD_BYTES)?;
    // BINARY may be written raw, and a delimiter may be any byte.
    let has_raw_bytes = columns.iter().any(|column| column.data_type == DataType::Binary)
        || str::from_utf8(&dialect.delimiter).is_err();
    let is_csv = separators.is_none();
    let last_takes_rest = is_true(property("serialization.last.column.takes.rest"));
    let file = TextFile {
        layout: TextLayout {
            skipped_lines: lines("skip.header.line.count")?,
            ..TextLayout::of(&head)
        },
        dialect,
        rules: Rules {
            nulls: if is_csv { Vec::new() } else { vec![null] },
            quotes_everything: false,
            trims: false,
            has_base64: !is_csv,
            is_hive: true,
            has_short_booleans: is_true(property(SHORT_BOOLEANS.name)),
            checks_each_string: has_raw_bytes || opening.options.policy == FaultPolicy::NullOrCut,
        },
        separators,
        fields: TextField::first(width),
        // One cell more lets a row end with a delimiter.
        width: width + usize::from(!last_takes_rest || width == 0),
        pads_short_rows: false,
        last_takes_rest,
        tail: Tail::Lines(lines("skip.footer.line.count")?),
    };
    let fields = (0..width).map(|position| (format!("_c{position}"), DataType::Null)).collect();
    Ok(OpenedFile {
        fields,
        is_named: false,
        spelling: Default::default(),
        warnings: Vec::new(),
        content: Arc::new(file),
    })
}
