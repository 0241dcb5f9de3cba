//! `collect_list`, `collect_set` and `string_agg`.
//!
//! All groups' items go into one column, in the order of their arrival, and are sorted by group
//! when first read.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::choose::Store;
use super::groups::{array_of, capacity_bytes, grow, lists};
use super::{Accumulator, AggregateCall, AggregateFunction, Groups};
use crate::base::error::{Result, bail};
use crate::expr::Expr;
use crate::types::{Column, DataType, SortOrder, Texts, TextsBuilder, sort_key};

/// A view holds a string's length in 32 bits, and Arrow reads them as signed.
const LONGEST_STRING: usize = i32::MAX as usize;

/// The argument that follows each ORDER BY key of a call.
pub fn order_argument(order: SortOrder) -> Expr {
    let (direction, nulls) = (
        if order.descending { "DESC" } else { "ASC" },
        if order.nulls_first { "FIRST" } else { "LAST" },
    );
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
    items: Store,
    /// The group of each item.
    owners: Vec<u32>,
    /// For each group, its number of items; once `arranged` is filled, where they end in it.
    ends: Vec<u32>,
    arranged: Option<Vec<u32>>,
    /// The position among the arguments, and the direction, of each ORDER BY key.
    order: Vec<(usize, SortOrder)>,
    /// For each item, the bytes that it is ordered by or told from others by, if it is either.
    keys: TextsBuilder,
    /// For `collect_set`: the items, by group and key.
    distinct: Option<HashTable<u32>>,
    hasher: RandomState,
    /// For `string_agg`.
    separator: Option<Vec<u8>>,
}

impl Collect {
    pub fn new(call: &AggregateCall) -> Self {
        let key_order = |position: usize| {
            let words = call.parameter(position + 1).as_str().unwrap_or_default();
            (
                position,
                SortOrder {
                    descending: words.starts_with("DESC"),
                    nulls_first: words.ends_with("FIRST"),
                },
            )
        };
        Self {
            items: Store::new(&call.args[0].data_type),
            owners: Vec::new(),
            ends: Vec::new(),
            arranged: None,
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
        if self.owners.len() + rows.len() >= u32::MAX as usize {
            bail!(Limit, "cannot collect more than {} values at once", u32::MAX);
        }
        let identities =
            || if self.items.data_type.is_text() { items.texts() } else { sort_key::encode(items) };
        let keys = keys.or_else(|| self.distinct.is_some().then(identities));
        rows.retain(|&(group, row)| {
            let key = keys.as_ref().map(|keys| keys.get(row as usize));
            if let (Some(distinct), Some(key)) = (&mut self.distinct, key) {
                let entry_of =
                    |&item: &u32| (self.owners[item as usize], self.keys.get(item as usize));
                let hash = |entry: (u32, &[u8])| self.hasher.hash_one(entry);
                match distinct.entry(
                    hash((group, key)),
                    |item| entry_of(item) == (group, key),
                    |item| hash(entry_of(item)),
                ) {
                    Entry::Occupied(_) => return false,
                    Entry::Vacant(vacancy) => _ = vacancy.insert(self.owners.len() as u32),
                }
            }
            key.inspect(|key| self.keys.push(key));
            self.owners.push(group);
            self.ends[group as usize] += 1;
            true
        });
        self.items
            .builder()
            .append_rows(items, &rows.iter().map(|&(_, row)| row).collect::<Vec<_>>());
        Ok(())
    }

    /// The groups' items, one group after another, and where each group's end.
    fn read(&mut self, groups: Range<usize>) -> (Vec<u32>, Vec<usize>) {
        let arranged = self.arranged.get_or_insert_with(|| {
            let mut start = 0;
            self.ends.iter_mut().for_each(|count| start += std::mem::replace(count, start));
            let mut arranged = vec![0; self.owners.len()];
            for (item, group) in std::mem::take(&mut self.owners).into_iter().enumerate() {
                arranged[self.ends[group as usize] as usize] = item as u32;
                self.ends[group as usize] += 1;
            }
            arranged
        });
        let first = self.ends[..groups.start].last().map_or(0, |&end| end as usize);
        let ends: Vec<_> = self.ends[groups].iter().map(|&end| end as usize - first).collect();
        let mut items = arranged[first..][..ends.last().copied().unwrap_or(0)].to_vec();
        if !self.order.is_empty() {
            ranges(&ends)
                .for_each(|group| items[group].sort_by_key(|&item| self.keys.get(item as usize)));
        }
        (items, ends)
    }
}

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
        let (lists, mut rows) = (states[0].lists(), Vec::new());
        groups.for_each(states[0].nulls(), |group, row| {
            rows.extend(
                lists.range(row).map(|item| (group as u32, item as u32 - lists.offsets[0])),
            );
        });
        self.add(rows, &own_items(&states[0]), states.get(1).map(|keys| own_items(keys).texts()))
    }

    fn state_types(&self) -> Vec<DataType> {
        let keys = (!self.order.is_empty()).then_some(DataType::Binary);
        [self.items.data_type.clone()].into_iter().chain(keys).map(array_of).collect()
    }

    fn state(&mut self, groups: Range<usize>) -> Result<Vec<Column>> {
        let (items, ends) = self.read(groups);
        let keys =
            || Texts::from_iter(items.iter().map(|&item| self.keys.get(item as usize))).into();
        let keys = (!self.order.is_empty()).then(keys);
        let columns = [self.items.column().gather(&items)].into_iter().chain(keys);
        Ok(columns.map(|items| lists(ends.iter().copied(), items)).collect())
    }

    fn finish(&mut self, groups: Range<usize>) -> Result<Column> {
        let (items, ends) = self.read(groups);
        let items = self.items.column().gather(&items);
        let Some(separator) = &self.separator else { return Ok(lists(ends, items)) };
        let (items, mut joined) = (items.texts(), TextsBuilder::default());
        for group in ranges(&ends) {
            if group.clone().map(|item| items.get(item).len() + separator.len()).sum::<usize>()
                > LONGEST_STRING
            {
                bail!(
                    Limit,
                    "the result of string_agg would be longer than {LONGEST_STRING} bytes"
                );
            }
            joined.push_with(|text| {
                for item in group.clone() {
                    text.extend_from_slice(if item == group.start { &[] } else { separator });
                    text.extend_from_slice(items.get(item));
                }
            });
        }
        Ok(Column::from(joined.finish())
            .with_nulls(Some(ranges(&ends).map(|group| !group.is_empty()).collect())))
    }

    fn memory_bytes(&self) -> usize {
        let positions = [&self.owners, &self.ends]
            .into_iter()
            .chain(&self.arranged)
            .map(capacity_bytes)
            .sum::<usize>();
        let distinct = self.distinct.as_ref().map_or(0, HashTable::allocation_size);
        self.items.memory_bytes() + self.keys.memory_bytes() + positions + distinct
    }
}
