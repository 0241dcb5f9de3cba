//! Keeps the keys of each map distinct, where they come from outside or from a conversion.

use hashbrown::HashMap;

use super::hash::hash_column;
use super::{Column, Data, Lists};

impl Lists {
    /// Of a map's equal keys, the first keeps its place and takes the last value, as in Java and in Parquet's rules.
    pub fn with_equal_keys_merged(self) -> Self {
        let (entries, rows) = (self.items.fields(), self.offsets.len() - 1);
        let mut hashes = hash_column(&entries[0]);
        let mut may_repeat = |row| {
            let hashes = &mut hashes[self.range(row)];
            hashes.sort_unstable();
            hashes.windows(2).any(|pair| pair[0] == pair[1])
        };
        if !(0..rows).any(&mut may_repeat) {
            return self;
        }
        let (mut offsets, mut keys, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in 0..rows {
            let mut places = HashMap::new();
            for entry in self.range(row) {
                let place = *places.entry(entries[0].scalar(entry)).or_insert(keys.len());
                if place == keys.len() {
                    keys.push(entry as u32);
                    values.push(0);
                }
                values[place] = entry as u32;
            }
            offsets.push(keys.len() as u32);
        }
        let items = Column::new(
            Data::Struct([entries[0].gather(&keys), entries[1].gather(&values)].into()),
            None,
        );
        Self { offsets: offsets.into(), items: items.into() }
    }
}
