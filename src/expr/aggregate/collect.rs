//! `collect_list`, `collect_set` and `string_agg`.
//!
//! All groups' items go into one column, in the order of their arrival. When results are first
//! read, a counting sort arranges them by group:
//!
//! ```text
//! items         [a, b, c, d]
//! item_groups   [1, 0, 1, 0]     ends [2, 2]   counts, while items are added
//! by_group      [1, 3, 0, 2]     ends [2, 4]   offsets, after the sort: group 0 is [b, d]
//! ```

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::choose::ValueStore;
use super::groups::{array_of, capacity_bytes, grow, lists};
use super::{Accumulator, AggregateCall, AggregateFunction, Groups};
use crate::base::error::{Result, bail};
use crate::expr::Expr;
use crate::types::hash::hash_int;
use crate::types::{Column, DataType, SortOrder, Texts, TextsBuilder, sort_key};

/// A view holds a string's length in 32 bits, and Arrow reads them as signed.
const MAX_STRING_BYTES: usize = i32::MAX as usize;

/// The argument that follows each ORDER BY key of a call.
pub fn order_argument(order: SortOrder) -> Expr {
    let direction = if order.descending { "DESC" } else { "ASC" };
    let nulls = if order.nulls_first { "FIRST" } else { "LAST" };
    Expr::literal(format!("{direction} NULLS {nulls}").as_str(), DataType::String)
}

/// Where a call's own arguments end, and its ORDER BY keys, if any, begin.
pub fn first_order_argument(call: &AggregateCall) -> usize {
    match call.function {
        AggregateFunction::CollectList | AggregateFunction::CollectSet => 1,
        AggregateFunction::StringAgg => 2,
        _ => call.args.len(),
    }
}

pub struct Collect {
    items: ValueStore,
    /// The group of each item.
    item_groups: Vec<u32>,
    /// For each group, its number of items; once `by_group` is filled, where they end in it.
    ends: Vec<u32>,
    /// The positions of the items, sorted by group. `None` until results are first read.
    by_group: Option<Vec<u32>>,
    /// The position among the arguments, and the direction, of each ORDER BY key.
    order: Vec<(usize, SortOrder)>,
    /// For each item, its encoded ORDER BY key. Without ORDER BY, `collect_set` keeps the encoded
    /// item here, to recognise duplicates, and the others keep nothing.
    keys: TextsBuilder,
    /// For `collect_set`: the items, hashed by group and key.
    distinct: Option<HashTable<DistinctItem>>,
    hasher: RandomState,
    /// For `string_agg`.
    separator: Option<Vec<u8>>,
}

/// With its hash at hand, the table can grow without a look at the items.
struct DistinctItem {
    hash: u32,
    position: u32,
}

impl Collect {
    pub fn new(call: &AggregateCall) -> Self {
        let key_order = |position: usize| {
            // The reverse of `order_argument`.
            let words = call.parameter(position + 1).as_str().unwrap_or_default();
            let descending = words.starts_with("DESC");
            let nulls_first = words.ends_with("FIRST");
            (position, SortOrder { descending, nulls_first })
        };
        Self {
            items: ValueStore::new(&call.args[0].data_type),
            item_groups: Vec::new(),
            ends: Vec::new(),
            by_group: None,
            order: (first_order_argument(call)..call.args.len())
                .step_by(2)
                .map(key_order)
                .collect(),
            keys: TextsBuilder::default(),
            hasher: RandomState::default(),
            distinct: (call.function == AggregateFunction::CollectSet).then(HashTable::new),
            separator: (call.function == AggregateFunction::StringAgg)
                .then(|| call.parameter(1).as_bytes().unwrap_or_default().to_vec()),
        }
    }

    /// Adds rows of `items`, each given as (group, row). `keys` are their ORDER BY keys, if there
    /// are any.
    fn add(
        &mut self,
        mut rows: Vec<(u32, u32)>,
        items: &Column,
        keys: Option<Texts>,
    ) -> Result<()> {
        if self.item_groups.len() + rows.len() >= u32::MAX as usize {
            bail!(Limit, "cannot collect more than {} values at once", u32::MAX);
        }
        // The ORDER BY keys of a `collect_set` are its values, so they too tell items apart.
        let encode_items =
            || if self.items.data_type.is_text() { items.texts() } else { sort_key::encode(items) };
        let keys = keys.or_else(|| self.distinct.is_some().then(encode_items));
        rows.retain(|&(group, row)| {
            if let Some(keys) = &keys {
                let key = keys.get(row as usize);
                if !self.admit(group, key) {
                    return false;
                }
                self.keys.push(key);
            }
            self.item_groups.push(group);
            self.ends[group as usize] += 1;
            true
        });
        let admitted: Vec<_> = rows.iter().map(|&(_, row)| row).collect();
        self.items.builder().append_rows(items, &admitted);
        Ok(())
    }

    /// False for an item that a `collect_set` already has in this group. Otherwise the item must be
    /// the next one that is pushed.
    #[inline]
    fn admit(&mut self, group: u32, key: &[u8]) -> bool {
        let Some(distinct) = &mut self.distinct else { return true };
        let hash = self.hasher.hash_one((group, key)) as u32;
        let is_same = |item: &DistinctItem| {
            let position = item.position as usize;
            item.hash == hash
                && self.item_groups[position] == group
                && self.keys.get(position) == key
        };
        match distinct.entry(hash_int(hash.into()), is_same, |item| hash_int(item.hash.into())) {
            Entry::Occupied(_) => false,
            Entry::Vacant(vacancy) => {
                vacancy.insert(DistinctItem { hash, position: self.item_groups.len() as u32 });
                true
            }
        }
    }

    /// The positions of the groups' items, one group after another, and where each group ends among
    /// those.
    fn read(&mut self, groups: Range<usize>) -> (Vec<u32>, Vec<usize>) {
        let by_group = self.by_group.get_or_insert_with(|| {
            sort_by_group(std::mem::take(&mut self.item_groups), &mut self.ends)
        });
        let first = self.ends[..groups.start].last().map_or(0, |&end| end as usize);
        let ends: Vec<_> = self.ends[groups].iter().map(|&end| end as usize - first).collect();
        let count = ends.last().copied().unwrap_or(0);
        let mut items = by_group[first..][..count].to_vec();
        if !self.order.is_empty() {
            for group in ranges(&ends) {
                items[group].sort_by_key(|&item| self.keys.get(item as usize));
            }
        }
        (items, ends)
    }
}

/// A counting sort of the items' positions. `ends` comes in as the size of each group, and goes out
/// as where each ends in the result.
fn sort_by_group(item_groups: Vec<u32>, ends: &mut [u32]) -> Vec<u32> {
    // First each group's size becomes its start.
    let mut start = 0;
    for slot in ends.iter_mut() {
        let size = *slot;
        *slot = start;
        start += size;
    }
    // Placing the items then moves each start up to the group's end.
    let mut by_group = vec![0; item_groups.len()];
    for (item, group) in item_groups.into_iter().enumerate() {
        by_group[ends[group as usize] as usize] = item as u32;
        ends[group as usize] += 1;
    }
    by_group
}

/// `string_agg` of each group's strings. A group that has none gives NULL.
fn join_groups(items: &Texts, ends: &[usize], separator: &[u8]) -> Result<Column> {
    let mut joined = TextsBuilder::default();
    for group in ranges(ends) {
        let bytes: usize = group.clone().map(|item| items.get(item).len() + separator.len()).sum();
        if bytes > MAX_STRING_BYTES {
            bail!(Limit, "the result of string_agg would be longer than {MAX_STRING_BYTES} bytes");
        }
        joined.push_with(|text| {
            for item in group.clone() {
                if item > group.start {
                    text.extend_from_slice(separator);
                }
                text.extend_from_slice(items.get(item));
            }
        });
    }
    let has_items = ranges(ends).map(|group| !group.is_empty()).collect();
    Ok(Column::from(joined.finish()).with_nulls(Some(has_items)))
}

/// The range of each group, from where each ends.
fn ranges(ends: &[usize]) -> impl Iterator<Item = Range<usize>> {
    [&0].into_iter().chain(ends).zip(ends).map(|(&start, &end)| start..end)
}

impl Accumulator for Collect {
    fn grow(&mut self, groups: usize) {
        grow(&mut self.ends, groups, 0);
    }

    fn update(&mut self, groups: Groups, args: &[Column]) -> Result<()> {
        let mut rows = Vec::with_capacity(groups.rows());
        groups.for_each(args[0].nulls(), |group, row| rows.push((group as u32, row as u32)));
        let keys: Vec<_> =
            self.order.iter().map(|&(position, order)| (&args[position], order)).collect();
        self.add(
            rows,
            &args[0],
            (!keys.is_empty()).then(|| sort_key::encode_rows(&keys, groups.rows())),
        )
    }

    fn merge(&mut self, groups: Groups, states: &[Column]) -> Result<()> {
        // A slice of a list column still has all the items.
        let own_items = |state: &Column| {
            let lists = state.lists();
            lists.items.slice(
                lists.offsets[0] as usize,
                (lists.offsets[state.len()] - lists.offsets[0]) as usize,
            )
        };
        let lists = states[0].lists();
        let mut rows = Vec::new();
        groups.for_each(states[0].nulls(), |group, row| {
            rows.extend(
                lists.range(row).map(|item| (group as u32, item as u32 - lists.offsets[0])),
            );
        });
        self.add(rows, &own_items(&states[0]), states.get(1).map(|keys| own_items(keys).texts()))
    }

    fn state_types(&self) -> Vec<DataType> {
        let mut types = vec![array_of(self.items.data_type.clone())];
        if !self.order.is_empty() {
            types.push(array_of(DataType::Binary));
        }
        types
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        let (items, ends) = self.read(groups);
        let mut state = vec![lists(ends.iter().copied(), self.items.column().gather(&items))];
        if !self.order.is_empty() {
            let keys = Texts::from_iter(items.iter().map(|&item| self.keys.get(item as usize)));
            state.push(lists(ends, keys.into()));
        }
        Ok(state)
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        let (items, ends) = self.read(groups);
        let items = self.items.column().gather(&items);
        match &self.separator {
            Some(separator) => join_groups(&items.texts(), &ends, separator),
            None => Ok(lists(ends, items)),
        }
    }

    fn memory_bytes(&self) -> usize {
        let positions = [&self.item_groups, &self.ends]
            .into_iter()
            .chain(&self.by_group)
            .map(capacity_bytes)
            .sum::<usize>();
        let distinct = self.distinct.as_ref().map_or(0, HashTable::allocation_size);
        self.items.memory_bytes() + self.keys.memory_bytes() + positions + distinct
    }
}
