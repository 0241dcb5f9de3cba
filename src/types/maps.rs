//! Keeps the keys of each map distinct, where they come from outside or from a conversion.

use hashbrown::HashMap;

use super::hash::hash_column;
use super::{Column, ColumnData, Lists};

impl Lists {
    /// Of a map's equal keys, the first keeps its place and takes the last value, as in Java and in
    /// Parquet's rules.
    pub fn with_equal_keys_merged(self) -> Self {
        let fields = self.items.fields();
        let keys = &fields[0];
        let rows = self.offsets.len() - 1;

        // Equal keys are rare, and a map whose hashes all differ has none.
        let mut hashes = hash_column(keys);
        let mut may_repeat = |row| {
            let hashes = &mut hashes[self.range(row)];
            hashes.sort_unstable();
            hashes.windows(2).any(|pair| pair[0] == pair[1])
        };
        if !(0..rows).any(&mut may_repeat) {
            return self;
        }

        // For each entry of the result, the old entries that supply its key and its value.
        let mut key_entries = Vec::new();
        let mut value_entries = Vec::new();
        let mut offsets = vec![0];
        for row in 0..rows {
            let mut index_of_key = HashMap::new();
            for entry in self.range(row) {
                let index = *index_of_key.entry(keys.scalar(entry)).or_insert(key_entries.len());
                if index == key_entries.len() {
                    key_entries.push(entry as u32);
                    value_entries.push(entry as u32);
                } else {
                    value_entries[index] = entry as u32;
                }
            }
            offsets.push(key_entries.len() as u32);
        }
        let merged = [keys.gather(&key_entries), fields[1].gather(&value_entries)];
        let items = Column::new(ColumnData::Struct(merged.into()), None);
        Self { offsets: offsets.into(), items: items.into() }
    }
}
