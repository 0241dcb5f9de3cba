//! Functions that make maps of arrays and of other maps.

use crate::base::dialect::values::MapKeys;
use crate::base::error::{Result, bail};
use crate::expr::kernels::cast::own_items;
use crate::types::{Column, ColumnData, DataType};

/// The two types of a map.
pub fn key_and_value(map: &DataType) -> [DataType; 2] {
    match map {
        DataType::Map(key, value) => [key, value].map(|of| DataType::clone(of)),
        _ => [DataType::Null, DataType::Null],
    }
}

pub fn entries(keys: Column, values: Column) -> Column {
    Column::new(ColumnData::Struct([keys, values].into()), None)
}

/// Lists of entries as maps, whose keys must differ. A NULL list must have no entries.
pub fn checked_maps(lists: Column, rule: MapKeys) -> Result<Column> {
    let given = own_items(&lists.lists());
    let merged = given.clone().with_equal_keys_merged();
    if rule != MapKeys::Any && given.items.fields()[0].null_count() > 0 {
        bail!(Data, "the key of a map cannot be NULL");
    }
    if rule == MapKeys::Distinct && merged.items.len() < given.items.len() {
        bail!(Data, "a map cannot have two equal keys");
    }
    Ok(Column::new(ColumnData::List(merged), lists.nulls().cloned()))
}
