//! The spelling of values that the text formats share.

use crate::types::format::{write_hex, write_value};
use crate::types::{Column, Data, DataType};

pub fn write_escaped(out: &mut Vec<u8>, text: &[u8], escape: u8, needs_escape: impl Fn(u8) -> bool) {
    for stretch in text.split_inclusive(|&byte| needs_escape(byte)) {
        match stretch {
            [before @ .., last] if needs_escape(*last) => {
                [before, &[escape, *last]].iter().for_each(|part| out.extend_from_slice(part))
            }
            _ => out.extend_from_slice(stretch),
        }
    }
}

/// A value that is not nested or NULL. BINARY is `\x` and hexadecimal digits, and CHAR has no padding.
#[inline]
pub fn plain_text(out: &mut Vec<u8>, column: &Column, row: usize, data_type: &DataType) {
    let (values, index) = column.locate(row);
    match values.data() {
        Data::Text(texts) if *data_type == DataType::Binary => {
            out.extend_from_slice(b"\\x");
            write_hex(out, texts.get(index), false);
        }
        Data::Text(texts) => out.extend_from_slice(texts.get(index)),
        _ => write_value(out, values, index, data_type),
    }
}
