//! The partitions that a write fills: which one each row belongs to, and in what layout it is
//! written.
//!
//! A partition is numbered, and locked, when its first row arrives.

use std::collections::BTreeMap;

use hashbrown::HashTable;
use parking_lot::Mutex;

use super::input::check_partition_key;
use crate::base::error::{Result, error};
use crate::base::settings::keys::{DYNAMIC_PARTITION_MODE, DYNAMIC_PARTITIONS, REQUIRE_PARTITIONS};
use crate::catalog::{Change, Layout, Partition, PartitionWrite, as_partition_value};
use crate::exec::OperatorContext;
use crate::plan::{PartitionValue, Write};
use crate::types::hash::hash_rows;
use crate::types::{Column, ColumnData, Scalar};

/// The partitions that the write has met so far. All threads share it.
pub struct TargetPartitions<'a> {
    write: &'a Write,
    found: Mutex<FoundPartitions>,
    context: &'a OperatorContext,
}

#[derive(Default)]
pub struct FoundPartitions {
    /// By key.
    pub partitions: BTreeMap<Vec<Scalar>, TargetPartition>,
    pub layouts: Vec<Layout>,
}

#[derive(Clone, Copy)]
pub struct TargetPartition {
    /// Partitions are numbered from 0, as their first rows arrive.
    pub number: usize,
    /// A place in [`FoundPartitions::layouts`].
    pub layout: usize,
}

impl<'a> TargetPartitions<'a> {
    pub fn new(write: &'a Write, context: &'a OperatorContext) -> Result<Self> {
        let settings = context.settings();
        // A materialized view has no way to name static partitions.
        if write.partition.iter().any(is_dynamic) && write.table.materialized().is_none() {
            if !settings.value(DYNAMIC_PARTITIONS) {
                let error = error!(Invalid, "dynamic partitions are turned off");
                return Err(error.with_hint(format!(
                    "SET {DYNAMIC_PARTITIONS}=true, or give every partition column a value"
                )));
            }
            let is_strict = settings.value(DYNAMIC_PARTITION_MODE).eq_ignore_ascii_case("strict");
            if is_strict && write.partition.iter().all(is_dynamic) {
                let error =
                    error!(Invalid, "strict mode needs a value for at least one partition column");
                return Err(error.with_hint(format!("SET {DYNAMIC_PARTITION_MODE}=nonstrict")));
            }
        }
        Ok(Self { write, found: Mutex::default(), context })
    }

    pub fn into_found(self) -> Result<FoundPartitions> {
        let found = self.found.into_inner();
        let needs_rows = self.context.settings().value(REQUIRE_PARTITIONS)
            && self.write.partition.iter().any(is_dynamic)
            && self.write.table.materialized().is_none();
        if needs_rows && found.partitions.is_empty() {
            let error = error!(Data, "there are no rows for {}", self.write.table.name);
            return Err(error.with_hint(format!("SET {REQUIRE_PARTITIONS}=false allows that")));
        }
        Ok(found)
    }

    /// Locks and returns the partitions that the write must drop, once all its rows have arrived.
    pub fn others(&self) -> Result<Vec<Vec<Scalar>>> {
        let Write { table, partition: values, drops_others: true, .. } = self.write else {
            return Ok(Vec::new());
        };
        let wanted = self.key(std::iter::empty());
        let has_static_values = |key: &[Scalar]| {
            (0..key.len()).all(|place| is_dynamic(&values[place]) || key[place] == wanted[place])
        };
        let mut others = Vec::new();
        for Partition { key, .. } in
            self.context.execution.snapshot.partitions(table)?.iter().map(|it| &**it)
        {
            if has_static_values(key) && !self.found.lock().partitions.contains_key(key) {
                self.context.write_access()?.lock_partition(
                    table,
                    key,
                    PartitionWrite::RemoveRows,
                )?;
                others.push(key.clone());
            }
        }
        Ok(others)
    }

    pub fn drop_partition(&self, key: Vec<Scalar>) -> Result<()> {
        self.context
            .write_access()?
            .record(Change::DropPartition { table: self.write.table.clone(), key });
        Ok(())
    }

    pub fn layout(&self, number: usize) -> Layout {
        self.found.lock().layouts[number].clone()
    }

    /// The whole key of the partition with these values in its dynamic columns.
    pub fn key(&self, mut dynamic: impl Iterator<Item = Scalar>) -> Vec<Scalar> {
        // A materialized view answers for its query, so it keeps every string as it is.
        let is_view = self.write.table.materialized().is_some();
        let settings = self.context.settings();
        let value = |value: &PartitionValue| match value {
            PartitionValue::Static(value) => as_partition_value(value.clone(), settings),
            PartitionValue::Dynamic(_) => match dynamic.next().unwrap_or(Scalar::Null) {
                text @ Scalar::Text(_) if is_view => text,
                value => as_partition_value(value, settings),
            },
        };
        self.write.partition.iter().map(value).collect()
    }

    /// The partition with these values in its dynamic columns.
    pub fn find(&self, dynamic: impl Iterator<Item = Scalar>) -> Result<TargetPartition> {
        let key = self.key(dynamic);
        let mut found = self.found.lock();
        if let Some(target) = found.partitions.get(&key) {
            return Ok(*target);
        }
        self.admit(&key, found.partitions.len())?;
        let layout = self.layout_for(&key)?;
        let known = found.layouts.iter().position(|known| *known == layout);
        let target = TargetPartition {
            number: found.partitions.len(),
            layout: known.unwrap_or(found.layouts.len()),
        };
        if known.is_none() {
            found.layouts.push(layout);
        }
        found.partitions.insert(key, target);
        Ok(target)
    }

    /// Checks that a new partition may be written after `earlier` others, and locks it.
    fn admit(&self, key: &[Scalar], earlier: usize) -> Result<()> {
        let table = &self.write.table;
        let (limit, setting) = self.context.settings().partition_limit();
        if earlier as i64 >= limit.max(1) {
            let error = error!(
                Limit,
                "the statement writes to more than {limit} partitions of {}", table.name
            );
            return Err(
                error.with_hint(format!("check the order of the columns, or raise {setting}"))
            );
        }
        check_partition_key(table, key)?;
        let write =
            if self.write.overwrite { PartitionWrite::RemoveRows } else { PartitionWrite::Append };
        self.context.write_access()?.lock_partition(table, key, write)
    }

    /// Rows that join earlier ones take their layout, even if the table's has changed since.
    fn layout_for(&self, key: &[Scalar]) -> Result<Layout> {
        let table = &self.write.table;
        let existing = if self.write.overwrite {
            None
        } else {
            self.context.execution.snapshot.partition(table, key)?
        };
        let filled = existing.as_ref().filter(|partition| !partition.runs.is_empty());
        Ok(filled.map_or(&table.layout, |partition| &partition.layout).clone())
    }
}

fn is_dynamic(value: &PartitionValue) -> bool {
    matches!(value, PartitionValue::Dynamic(_))
}

/// The partitions that one thread has met, so that it seldom has to ask the others.
#[derive(Default)]
pub struct KnownTargets {
    by_hash: HashTable<KnownTarget>,
}

struct KnownTarget {
    hash: u64,
    /// The values of the dynamic partition columns.
    key: Vec<Scalar>,
    target: TargetPartition,
}

impl KnownTargets {
    /// The partition of each row, given the dynamic partition columns.
    pub fn of_rows(
        &mut self,
        columns: &[Column],
        rows: usize,
        targets: &TargetPartitions,
    ) -> Result<Vec<TargetPartition>> {
        if columns.is_empty() {
            return Ok(vec![targets.find(std::iter::empty())?; rows]);
        }
        let mut found = Vec::with_capacity(rows);
        for (row, hash) in hash_rows(columns, rows).into_iter().enumerate() {
            let is_key = |key: &[Scalar]| {
                columns.iter().zip(key).all(|(column, value)| holds(column, row, value))
            };
            found.push(match self.by_hash.find(hash, |known| is_key(&known.key)) {
                Some(known) => known.target,
                None => {
                    let key: Vec<_> = columns.iter().map(|column| column.scalar(row)).collect();
                    let target = targets.find(key.iter().cloned())?;
                    let known = KnownTarget { hash, key, target };
                    self.by_hash.insert_unique(hash, known, |known| known.hash);
                    target
                }
            });
        }
        Ok(found)
    }
}

/// Whether the row has the value. No string is copied to find out.
fn holds(column: &Column, row: usize, value: &Scalar) -> bool {
    let (values, index) = column.locate(row);
    match (values.data(), value) {
        _ if column.is_null(row) => value.is_null(),
        (ColumnData::Text(texts), _) => value.as_bytes() == Some(texts.get(index)),
        (ColumnData::Int(ints), _) => value.as_int() == Some(ints[index].into()),
        _ => values.scalar(index) == *value,
    }
}
