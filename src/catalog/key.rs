//! The keys of the metadata trees. Keys sort, as bytes, in the order of their parts.

use super::table::TableId;
use crate::sql::TableName;
use crate::types::{Scalar, float_order};

pub const NEXT_TABLE_ID: &[u8] = &[0];
pub const DATABASES: &[u8] = &[1];
pub const TABLES: &[u8] = &[2];
pub const CONTENTS: &[u8] = &[3];
pub const BUILDS: &[u8] = &[4];

pub fn database(name: &str) -> Vec<u8> {
    [DATABASES, name.as_bytes()].concat()
}

/// The prefix of the keys of a database's tables.
pub fn tables_in(database: &str) -> Vec<u8> {
    let mut key = TABLES.to_vec();
    push_text(&mut key, database.as_bytes());
    key
}

pub fn table(name: &TableName) -> Vec<u8> {
    [&tables_in(&name.database), name.name.as_bytes()].concat()
}

pub fn contents(table: TableId) -> Vec<u8> {
    [CONTENTS, &table.0.to_be_bytes()].concat()
}

pub fn build(view: TableId) -> Vec<u8> {
    [BUILDS, &view.0.to_be_bytes()].concat()
}

/// A key in a table's own tree. Each value is a tag and bytes that sort as the value does.
pub fn partition(values: &[Scalar]) -> Vec<u8> {
    let mut key = Vec::new();
    for value in values {
        match value {
            Scalar::Null => key.push(1),
            Scalar::Bool(value) => key.extend([2, u8::from(*value)]),
            Scalar::Int(value) => {
                key.push(3);
                // Flipping the sign bit puts negative numbers first.
                key.extend((value ^ i128::MIN).to_be_bytes());
            }
            Scalar::Float(value) => {
                key.push(4);
                key.extend((float_order(*value) ^ i64::MIN).to_be_bytes());
            }
            Scalar::Text(bytes) => {
                key.push(5);
                push_text(&mut key, bytes);
            }
            Scalar::List(items) | Scalar::Struct(items) => {
                key.push(6);
                key.extend(partition(items));
                key.push(0);
            }
        }
    }
    key
}

/// Appends text that more of the key may follow. It ends with `00 00`, and a zero within it becomes
/// `00 ff`, so a string sorts before any that it is a prefix of.
fn push_text(key: &mut Vec<u8>, text: &[u8]) {
    for byte in text {
        key.push(*byte);
        if *byte == 0 {
            key.push(0xff);
        }
    }
    key.extend([0, 0]);
}
