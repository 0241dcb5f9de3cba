//! Text as a Hive table declares it: `ROW FORMAT DELIMITED`, or one of the text SerDes.

use std::collections::BTreeMap;

use encoding_rs::{Encoding, UTF_8};

use crate::base::error::{Result, bail, error};
use crate::files::formats::delimited::{HIVE_NULL, TextDialect, hive_separators};
use crate::files::options::encoding;
use crate::files::properties::{has_serde, is_true, property};
use crate::sql::FileFormat;

/// The SerDes whose rows are text. They do not say what kind of file holds the rows.
pub const TEXT_SERDES: &[&str] = &[
    "LazySimpleSerDe",
    "MetadataTypedColumnsetSerDe",
    "MultiDelimitSerDe",
    "OpenCSVSerde",
    "RegexSerDe",
];

/// The characters with which a table's text is written.
#[derive(Clone, Debug)]
pub struct HiveFormat {
    pub dialect: TextDialect,
    /// The character that was declared as the delimiter, if it is not ASCII. Hive takes only its
    /// lowest byte.
    wide_delimiter: Option<char>,
    /// Those within a field, outermost first. OpenCSVSerde has none.
    pub separators: Option<Vec<u8>>,
    pub null: Vec<u8>,
    pub encoding: &'static Encoding,
    /// The lines at the start and at the end of each file that are not rows.
    pub header_lines: usize,
    pub footer_lines: usize,
    /// Whether a CHAR is written with its padding.
    pub pads_chars: bool,
    /// Whether a line end ends a row. In a SequenceFile it does not.
    pub is_split_at_line_ends: bool,
}

impl Default for HiveFormat {
    fn default() -> Self {
        Self {
            dialect: TextDialect { delimiter: vec![1], ..TextDialect::default() },
            wide_delimiter: None,
            separators: Some(hive_separators()),
            null: HIVE_NULL.into(),
            encoding: UTF_8,
            header_lines: 0,
            footer_lines: 0,
            pads_chars: false,
            is_split_at_line_ends: true,
        }
    }
}

impl HiveFormat {
    /// `properties` are the table's, which the format's own outrank.
    pub fn declared(format: &FileFormat, properties: &BTreeMap<String, String>) -> Result<Self> {
        let property = |key: &str| property(format, properties, key);
        let lines = |key| {
            let count = property(key).map_or(Ok(0), |value| value.trim().parse());
            count.map_err(|_| error!(Invalid, "the property {key} must be a number of lines"))
        };
        let mut declared = Self {
            encoding: property("serialization.encoding").map_or(Ok(UTF_8), encoding)?,
            header_lines: lines("skip.header.line.count")?,
            footer_lines: lines("skip.footer.line.count")?,
            pads_chars: true,
            ..Self::default()
        };
        if has_serde(format, &["OpenCSVSerde"]) {
            declared.dialect = open_csv_dialect(format, properties);
            declared.separators = None;
            return Ok(declared);
        }
        if property("line.delim").is_some_and(|value| !matches!(value, "\n" | "10" | "\r\n")) {
            bail!(Unsupported, "lines can be terminated only by '\\n'");
        }

        // A delimiter is a byte's number, or else the lowest byte of the first character.
        let character = |key| {
            let value = property(key)?;
            let by_number = value.parse::<i8>().ok().map(|number| char::from(number as u8));
            by_number.or(value.chars().next())
        };
        let byte = |key| character(key).map(|character| character as u8);
        match property("field.delim").filter(|value| !value.is_empty()) {
            Some(delimiter) if has_serde(format, &["MultiDelimitSerDe"]) => {
                declared.dialect.delimiter = delimiter.into();
            }
            _ => {
                let given = character("field.delim").or(character("serialization.format"));
                declared.dialect.delimiter = vec![given.map_or(1, |given| given as u8)];
                declared.wide_delimiter = given.filter(|given| !given.is_ascii());
            }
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

    /// The format in which a table's rows are written. Its properties include the table's.
    pub fn for_writing(format: &FileFormat) -> Result<Self> {
        if let Some(class) = &format.serde
            && (has_serde(format, &["RegexSerDe"]) || !has_serde(format, TEXT_SERDES))
        {
            bail!(Unsupported, "skep cannot write text with the SerDe {class}");
        }
        let mut declared = Self::declared(format, &BTreeMap::new())?;
        if declared.encoding.output_encoding() != declared.encoding {
            bail!(Unsupported, "skep does not write text as {}", declared.encoding.name());
        }
        // Text is encoded after it has been put together, delimiters and all.
        if let Some(wide) = declared.wide_delimiter.filter(|_| declared.encoding != UTF_8) {
            declared.dialect.delimiter = wide.to_string().into();
        }
        Ok(declared)
    }

    /// Takes a delimiter that is not ASCII as the whole character, if a file that begins with
    /// `text` has it so. Programs other than Hive write it that way.
    pub fn settle_delimiter(&mut self, text: &[u8]) {
        let Some(wide) = self.wide_delimiter else { return };
        let mut chunks = text.utf8_chunks();
        let valid = chunks.next().map_or("", |chunk| chunk.valid());
        let lowest_byte = wide as u8;
        let has_lowest_byte = lowest_byte.is_ascii() && text.contains(&lowest_byte);
        if valid.contains(wide) && !has_lowest_byte {
            self.dialect.delimiter = wide.to_string().into();
        }
    }

    /// Whether a delimiter is a byte that UTF-8 text cannot have by itself.
    pub fn has_raw_delimiters(&self) -> bool {
        let declared_levels = self.separators.iter().flatten().take(2);
        str::from_utf8(&self.dialect.delimiter).is_err()
            || declared_levels.chain(&self.dialect.escape).any(|byte| !byte.is_ascii())
    }
}

fn open_csv_dialect(format: &FileFormat, properties: &BTreeMap<String, String>) -> TextDialect {
    let property = |key: &str| property(format, properties, key);
    let character =
        |key, usual| property(key).and_then(|value| value.bytes().next()).unwrap_or(usual);
    let delimiter = match property("separatorChar") {
        Some("\\t") => '\t',
        other => other.and_then(|value| value.chars().next()).unwrap_or(','),
    };
    let quote = character("quoteChar", b'"');
    let escape = character("escapeChar", b'"');
    TextDialect {
        delimiter: delimiter.to_string().into(),
        quote: Some(quote),
        // Hive's default is a quote, with which it writes; but then it reads with a backslash.
        escape: (escape != b'"' && escape != quote).then_some(escape),
        ..TextDialect::default()
    }
}
