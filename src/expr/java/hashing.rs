//! The order in which a `java.util.HashMap` gives its entries.

use hashbrown::HashSet;

/// The slots of a new table. It doubles whenever more than three quarters of that many are taken.
const INITIAL_SLOTS: usize = 16;

/// Sorts entries by the slot that each key has, and within a slot leaves them as they were added.
pub fn sort_as_hash_map<V>(entries: &mut [(&str, V)]) {
    let key_count = entries.iter().map(|(key, _)| *key).collect::<HashSet<_>>().len();
    let slots = (key_count * 4).div_ceil(3).next_power_of_two().max(INITIAL_SLOTS);
    entries.sort_by_cached_key(|(key, _)| {
        let hash = hash_code(key);
        (hash ^ hash >> 16) as usize % slots
    });
}

/// The hash code of Hadoop's `Text`, which is what Hive's keys are.
fn hash_code(text: &str) -> u32 {
    text.bytes()
        .fold(1, |hash, byte| hash.wrapping_mul(31).wrapping_add_signed((byte as i8).into()))
}
