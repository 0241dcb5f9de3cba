//! Numbers the distinct keys of a GROUP BY, in the order in which they first appear.
//!
//! A hash table has every group. Two shortcuts keep most rows away from it: a [`CodeCache`] when
//! the keys are small integers or dictionary codes, and one look-up per run when equal keys arrive
//! together.

use super::codes::{CodeCache, KeyOrder};
use crate::types::hash::{hash_int, hash_rows};
use crate::types::simd::prefetch;
use crate::types::{Batch, Column, ColumnBuilder, ColumnData, DataType, equal_rows, set_positions};

const PREFETCH_ROWS: usize = 16;

/// The rows at the start of a batch that show whether equal keys come in runs.
const RUN_SAMPLE_ROWS: usize = 64;

pub struct GroupTable {
    hashed: GroupHashTable,
    cache: CodeCache,
}

impl GroupTable {
    /// The hash table starts with room for `expected_groups`.
    pub fn new(types: &[DataType], expected_groups: usize) -> Self {
        let hashed = GroupHashTable {
            keys: types.iter().map(ColumnBuilder::new).collect(),
            slots: Vec::new(),
            groups: 0,
            expected_groups,
            greatest: None,
            hash_is_key: matches!(types, [only] if only.is_always_int()),
        };
        Self { hashed, cache: CodeCache::default() }
    }

    pub fn len(&self) -> usize {
        self.hashed.groups
    }

    /// The group of each row of keys, adding those that are new.
    pub fn assign(&mut self, keys: &Batch) -> Vec<u32> {
        // Equal keys count as coming in runs if those in the sample have two rows on average.
        let in_runs = keys.rows > RUN_SAMPLE_ROWS
            && run_starts(&keys.slice(0, RUN_SAMPLE_ROWS)).len() <= RUN_SAMPLE_ROWS / 2;
        let order = if in_runs { KeyOrder::InRuns } else { KeyOrder::Scattered };
        if let Some(groups) = self.cache.assign(keys, order, &mut |keys| self.hashed.assign(keys)) {
            return groups;
        }
        if !in_runs {
            return self.hashed.assign(keys);
        }
        let starts = run_starts(keys);
        let by_run = self.hashed.assign(&keys.select(&starts));
        let mut groups = run_numbers(&starts, keys.rows);
        for run in &mut groups {
            *run = by_run[*run as usize];
        }
        groups
    }

    /// The bytes held, and those that the table's next growth will take.
    pub fn memory_bytes(&self) -> usize {
        let keys: usize = self.hashed.keys.iter().map(ColumnBuilder::memory_bytes).sum();
        keys + 2 * size_of_val(&*self.hashed.slots) + self.cache.memory_bytes()
    }

    pub fn into_keys(self) -> Vec<Column> {
        self.hashed.keys.into_iter().map(ColumnBuilder::finish).collect()
    }
}

/// The rows whose key differs from that of the row before. The first row is one.
pub fn run_starts(keys: &Batch) -> Vec<u32> {
    let pairs = keys.rows - 1;
    let repeats = equal_rows(&keys.slice(0, pairs).columns, &keys.slice(1, pairs).columns, pairs);
    [0].into_iter().chain(set_positions(&!&repeats).into_iter().map(|row| row + 1)).collect()
}

/// For each row, the number of the run that it is in.
pub fn run_numbers(starts: &[u32], rows: usize) -> Vec<u32> {
    let mut numbers = vec![0; rows];
    for &row in starts[1..].iter() {
        numbers[row as usize] = 1;
    }
    let mut run = 0;
    for number in &mut numbers {
        run += *number;
        *number = run;
    }
    numbers
}

/// Linear probing over distinct hashes. Of two keys with one hash, the later is filed under the
/// hash of that hash.
struct GroupHashTable {
    keys: Vec<ColumnBuilder>,
    /// A power of two of them, at most half in use.
    slots: Vec<GroupSlot>,
    groups: usize,
    expected_groups: usize,
    /// The last key, for as long as the keys are integers that only ascend. Such keys need no
    /// slots.
    greatest: Option<i64>,
    /// One integer is told by its hash alone, until a NULL arrives.
    hash_is_key: bool,
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct GroupSlot {
    hash: u64,
    /// The group's number plus one; 0 in an empty slot.
    group: u32,
}

impl GroupHashTable {
    fn assign(&mut self, keys: &Batch) -> Vec<u32> {
        self.hash_is_key &= keys.columns[0].nulls().is_none();
        if let Some(groups) = self.assign_ascending(&keys.columns[0]) {
            return groups;
        }
        if self.greatest.take().is_some() {
            // The keys have stopped ascending, so the earlier ones need slots after all. Adding
            // them again in order gives them the same numbers.
            let earlier =
                std::mem::replace(&mut self.keys[0], ColumnBuilder::new(&DataType::BigInt))
                    .finish();
            let earlier = Batch::new(vec![earlier], std::mem::take(&mut self.groups));
            self.assign_hashed(&earlier, &hash_rows(&earlier.columns, earlier.rows));
        }
        self.assign_hashed(keys, &hash_rows(&keys.columns, keys.rows))
    }

    /// Numbers the keys without hashing, if they are integers that go on ascending strictly. The
    /// first may repeat the last key of the batch before.
    fn assign_ascending(&mut self, key: &Column) -> Option<Vec<u32>> {
        let ColumnData::Int(values) = key.data() else { return None };
        if !self.hash_is_key || !self.slots.is_empty() {
            return None;
        }
        if self.greatest > Some(values[0]) || !values.is_sorted_by(|a, b| a < b) {
            return None;
        }
        let repeated = usize::from(self.greatest == Some(values[0]));
        let first = self.groups - repeated;
        self.keys[0].append(&key.slice(repeated, values.len() - repeated));
        self.groups = first + values.len();
        self.greatest = values.last().copied();
        Some((first as u32..self.groups as u32).collect())
    }

    fn assign_hashed(&mut self, keys: &Batch, hashes: &[u64]) -> Vec<u32> {
        self.make_room(keys.rows);
        let (mut groups, new_rows) = self.find_or_add(hashes);
        if !new_rows.is_empty() {
            for (builder, column) in self.keys.iter_mut().zip(&keys.columns) {
                builder.append_rows(column, &new_rows);
            }
        }
        if self.hash_is_key || new_rows.len() == keys.rows {
            return groups;
        }
        // Rows were matched by hash alone. Any whose key differs from its group's tries again with
        // another hash.
        let mut equal = vec![true; keys.rows];
        for (builder, column) in self.keys.iter().zip(&keys.columns) {
            builder.compare(&groups, column, &mut equal);
        }
        if equal.contains(&false) {
            let collided: Vec<_> =
                (0..keys.rows as u32).filter(|&row| !equal[row as usize]).collect();
            let rehashed: Vec<_> =
                collided.iter().map(|&row| hash_int(!hashes[row as usize] as i64)).collect();
            let found = self.assign_hashed(&keys.gather(&collided), &rehashed);
            for (&row, group) in collided.iter().zip(found) {
                groups[row as usize] = group;
            }
        }
        groups
    }

    /// The group filed under each hash, and the rows that started a group.
    fn find_or_add(&mut self, hashes: &[u64]) -> (Vec<u32>, Vec<u32>) {
        let slots = &mut self.slots[..];
        let mut count = self.groups as u32;
        let shift = 64 - slots.len().ilog2();
        let mask = slots.len() - 1;
        let mut groups = vec![0; hashes.len()];
        let mut new_rows = vec![0; hashes.len()];
        let mut added = 0;
        for (row, (group, &hash)) in groups.iter_mut().zip(hashes).enumerate() {
            prefetch(
                slots,
                (hashes[(row + PREFETCH_ROWS).min(hashes.len() - 1)] >> shift) as usize,
            );
            let mut at = (hash >> shift) as usize;
            while (slots[at].hash != hash) & (slots[at].group != 0) {
                at = (at + 1) & mask;
            }
            // Whether a key is new is hard to predict, so it is not branched on.
            let is_new = slots[at].group == 0;
            count += u32::from(is_new);
            new_rows[added] = row as u32;
            added += usize::from(is_new);
            slots[at] = GroupSlot {
                hash,
                group: std::hint::select_unpredictable(is_new, count, slots[at].group),
            };
            *group = slots[at].group - 1;
        }
        self.groups = count as usize;
        new_rows.truncate(added);
        (groups, new_rows)
    }

    /// Grows the table so that it is at most half full even if `rows` more rows are all new.
    fn make_room(&mut self, rows: usize) {
        let needed = 2 * (self.groups + rows).max(self.expected_groups);
        if needed <= self.slots.len() {
            return;
        }
        // A small table grows faster, since growing then costs more than the room does.
        let len = needed.next_power_of_two().max((4 * self.slots.len()).clamp(16, 1 << 17));
        let mut slots = vec![GroupSlot::default(); len];
        for slot in self.slots.iter().filter(|slot| slot.group != 0) {
            let mut at = (slot.hash >> (64 - len.ilog2())) as usize;
            while slots[at].group != 0 {
                at = (at + 1) & (len - 1);
            }
            slots[at] = *slot;
        }
        self.slots = slots;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_stop_ascending_keep_their_groups() {
        let mut table = GroupTable::new(&[DataType::BigInt], 0);
        let mut assign = |keys: Vec<i64>| {
            table.hashed.assign(&Batch::new(vec![keys.clone().into()], keys.len()))
        };
        assert_eq!(assign(vec![10, 20, 30]), [0, 1, 2]);
        assert_eq!(assign(vec![30, 40]), [2, 3]);
        assert_eq!(assign(vec![20, 25, 40]), [1, 4, 3]);
        assert_eq!(assign(vec![50]), [5]);
    }

    #[test]
    fn keys_with_one_hash_stay_apart() {
        let keys = Batch::new(vec![vec![1, 2, 1, 3, 2].into(), vec![7i64; 5].into()], 5);
        let mut table = GroupTable::new(&[DataType::Int, DataType::Int], 0);
        assert_eq!(table.hashed.assign_hashed(&keys, &[42; 5]), [0, 1, 0, 2, 1]);
        assert_eq!(table.hashed.assign_hashed(&keys.slice(3, 2), &[42; 2]), [2, 1]);
    }
}
