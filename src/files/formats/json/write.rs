//! Writes each row as a JSON object on a line of its own.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::mapping::KeyMapping;
use crate::base::error::{Result, bail};
use crate::files::encoder::{Columns, LostValues, unknown_write_option};
use crate::files::line_encoder::LineStyle;
use crate::files::options::encoding;
use crate::files::properties::property;
use crate::sql::FileFormat;
use crate::types::format::{TextWriter, plain_text, write_json_with};
use crate::types::{Batch, Column, DataType, Scalar, json};

#[derive(Debug)]
pub struct JsonLines {
    /// Spells the values of types that JSON lacks.
    spell: TextWriter,
    /// The keys that a table gives some columns in place of their names.
    keys: KeyMapping,
}

impl JsonLines {
    pub fn new(declared: Option<&FileFormat>) -> Result<Self> {
        let Some(format) = declared else {
            return Ok(Self { spell: plain_text, keys: KeyMapping::default() });
        };
        let no_properties = BTreeMap::new();
        if let Some(name) = property(format, &no_properties, "serialization.encoding")
            && encoding(name)? != encoding_rs::UTF_8
        {
            bail!(Unsupported, "skep writes JSON only as UTF-8, and not as {name}");
        }
        Ok(Self { spell: serde_text, keys: KeyMapping::declared(format, &no_properties) })
    }
}

/// Hive's JsonSerDe writes BINARY in base 64.
fn serde_text(out: &mut Vec<u8>, column: &Column, row: usize, data_type: &DataType) {
    match column.scalar(row) {
        Scalar::Text(bytes) if *data_type == DataType::Binary => {
            out.extend_from_slice(STANDARD.encode(bytes).as_bytes());
        }
        _ => plain_text(out, column, row, data_type),
    }
}

impl LineStyle for JsonLines {
    const EXTENSION: &'static str = ".json";

    fn set_option(&mut self, name: &str, _value: &str) -> Result<()> {
        Err(unknown_write_option(name, ""))
    }

    fn write_rows(
        &self,
        out: &mut Vec<u8>,
        batch: &Batch,
        columns: &Columns,
    ) -> Option<LostValues> {
        // What precedes each value is the same in every row: `{"a":`, then `,"b":`.
        let mut prefixes = Vec::with_capacity(columns.len());
        for (index, (name, _)) in columns.iter().enumerate() {
            let mut prefix = vec![if index == 0 { b'{' } else { b',' }];
            json::write_string(&mut prefix, self.keys.key_of(name).as_bytes());
            prefix.push(b':');
            prefixes.push(prefix);
        }
        for row in 0..batch.rows {
            for (index, (column, (_, data_type))) in batch.columns.iter().zip(columns).enumerate() {
                out.extend_from_slice(&prefixes[index]);
                write_json_with(out, column, row, data_type, self.spell);
            }
            out.extend_from_slice(b"}\n");
        }
        None
    }
}
