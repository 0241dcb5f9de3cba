//! Writes each row as a JSON object on a line of its own.

use crate::base::error::Result;
use crate::files::encoder::{Columns, LostValues, unknown_write_option};
use crate::files::line_encoder::LineStyle;
use crate::types::format::write_json;
use crate::types::{Batch, json};

#[derive(Debug)]
pub struct JsonLines;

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
            json::write_string(&mut prefix, name.as_bytes());
            prefix.push(b':');
            prefixes.push(prefix);
        }
        for row in 0..batch.rows {
            for (index, (column, (_, data_type))) in batch.columns.iter().zip(columns).enumerate() {
                out.extend_from_slice(&prefixes[index]);
                write_json(out, column, row, data_type);
            }
            out.extend_from_slice(b"}\n");
        }
        None
    }
}
