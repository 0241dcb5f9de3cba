//! Takes a nested column apart into leaves, each with the levels from which a reader can rebuild
//! the nesting. It is the inverse of [`nested`](super::nested), which has an example.

use crate::base::error::{Result, bail};
use crate::types::{Column, ColumnData, DataType};

/// A value's place in the nesting: a row of some column, or nothing if it or something around it is
/// NULL or empty.
#[derive(Clone, Copy)]
pub struct LevelEntry {
    pub row: Option<u32>,
    pub definition: i16,
    pub repetition: i16,
}

/// One leaf's levels, and its values without the NULLs.
pub struct Shredded {
    pub entries: Vec<LevelEntry>,
    pub values: Column,
    pub data_type: DataType,
}

/// Whether a field may be NULL. Only the key of a map may not.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Optional,
    Required,
}

/// The leaves of a top-level column with `rows` rows, in the order of the schema.
pub fn shred(column: &Column, data_type: &DataType, rows: usize) -> Result<Vec<Shredded>> {
    let entries =
        (0..rows as u32).map(|row| LevelEntry { row: Some(row), definition: 0, repetition: 0 });
    let mut leaves = Vec::new();
    shred_field(column, data_type, entries.collect(), Presence::Optional, 0, &mut leaves)?;
    Ok(leaves)
}

/// `entries` point at rows of `column`, and `depth` is the number of lists around it.
fn shred_field(
    column: &Column,
    data_type: &DataType,
    mut entries: Vec<LevelEntry>,
    presence: Presence,
    depth: i16,
    leaves: &mut Vec<Shredded>,
) -> Result<()> {
    // At a NULL an entry stops, with the definition level that it has reached.
    for entry in &mut entries {
        let Some(row) = entry.row else { continue };
        match (column.is_null(row as usize), presence) {
            (true, Presence::Optional) => entry.row = None,
            (true, Presence::Required) => {
                bail!(Data, "a map has a NULL key, which Parquet cannot hold")
            }
            (false, Presence::Optional) => entry.definition += 1,
            (false, Presence::Required) => {}
        }
    }
    let column = column.flatten();
    match (column.data(), data_type) {
        (ColumnData::Struct(parts), DataType::Struct(fields)) => {
            for (part, field) in parts.iter().zip(fields.iter()) {
                shred_field(
                    part,
                    &field.data_type,
                    entries.clone(),
                    Presence::Optional,
                    depth,
                    leaves,
                )?;
            }
        }
        (ColumnData::List(lists), _) => {
            let depth = depth + 1;
            let mut items = Vec::new();
            for entry in entries {
                let range = entry.row.map_or(0..0, |row| lists.range(row as usize));
                // A list that is NULL or empty still has one entry in each leaf.
                if range.is_empty() {
                    items.push(LevelEntry { row: None, ..entry });
                }
                // The first item begins whatever its list begins. The others repeat at this depth.
                items.extend(range.clone().map(|item| LevelEntry {
                    row: Some(item as u32),
                    definition: entry.definition + 1,
                    repetition: if item == range.start { entry.repetition } else { depth },
                }));
            }
            if let DataType::Map(key, value) = data_type {
                let parts = lists.items.fields();
                shred_field(&parts[0], key, items.clone(), Presence::Required, depth, leaves)?;
                shred_field(&parts[1], value, items, Presence::Optional, depth, leaves)?;
            } else {
                let item_type = data_type.list_item().unwrap_or(DataType::Null);
                shred_field(&lists.items, &item_type, items, Presence::Optional, depth, leaves)?;
            }
        }
        _ => {
            let rows: Vec<_> = entries.iter().filter_map(|entry| entry.row).collect();
            let values = if rows.len() == column.len() { column } else { column.gather(&rows) };
            leaves.push(Shredded { entries, values, data_type: data_type.clone() });
        }
    }
    Ok(())
}
