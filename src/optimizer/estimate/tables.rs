//! Estimates for the leaves of a plan, from the statistics kept with tables and files.

use std::sync::Arc;

use hashbrown::HashMap;

use super::column::{ColumnEstimate, ColumnProfile, LazyProfile, lazy};
use super::relation::Estimate;
use crate::catalog::{Partition, Snapshot, Table, TableId};
use crate::expr::{Expr, Field};
use crate::plan::{FileScan, Numbers, PartitionList, Scan, ScanColumn, Values};
use crate::storage::columnar::column_statistics;
use crate::types::{DataType, Scalar};

/// The profiles of stored columns, for each set of partitions that the statement scans.
#[derive(Default)]
pub(super) struct TableProfiles {
    scanned: HashMap<TableId, Vec<PartitionSetProfiles>>,
    pub assumed: Vec<AssumedTable>,
}

/// The columns of a table that does not exist, for costing plans that will not run.
#[derive(Clone)]
pub struct AssumedTable {
    id: TableId,
    columns: HashMap<u32, LazyProfile>,
}

impl AssumedTable {
    /// A table of `rows` rows, each of whose columns has the values of an expression on `source`.
    pub fn new(id: TableId, rows: f64, source: &Estimate, columns: &[(u32, Expr)]) -> Self {
        let profile = |(id, value): &(u32, Expr)| {
            let profile = source.profile(value);
            let distinct = profile.distinct.min(rows);
            (
                *id,
                lazy(move || ColumnProfile {
                    rows,
                    distinct,
                    unique: false,
                    ascents: None,
                    ..profile
                }),
            )
        };
        Self { id, columns: columns.iter().map(profile).collect() }
    }
}

/// The profiles made so far for one set of a table's partitions, by each kind of [`ScanColumn`].
struct PartitionSetProfiles {
    partitions: PartitionList,
    rows: f64,
    stored: HashMap<u32, LazyProfile>,
    partition_columns: HashMap<usize, LazyProfile>,
    linked: HashMap<(usize, u32), LazyProfile>,
}

impl TableProfiles {
    fn entry(&mut self, scan: &Scan) -> &mut PartitionSetProfiles {
        let known = self.scanned.entry(scan.table.id).or_default();
        let is_same =
            |scanned: &PartitionSetProfiles| scan.partitions.is_same_as(&scanned.partitions);
        let index = known.iter().position(is_same).unwrap_or_else(|| {
            let assumed = self.assumed.iter().find(|table| table.id == scan.table.id);
            known.push(PartitionSetProfiles {
                partitions: scan.partitions.clone(),
                rows: stored_rows(scan),
                stored: assumed.map(|table| table.columns.clone()).unwrap_or_default(),
                partition_columns: HashMap::new(),
                linked: HashMap::new(),
            });
            known.len() - 1
        });
        &mut known[index]
    }
}

pub(super) fn stored_rows(scan: &Scan) -> f64 {
    scan.partitions.iter().map(|partition| partition.rows() as f64).sum()
}

impl TableProfiles {
    /// A stored table's rows, before the scan's filters. No statistics are read until a figure is
    /// asked for.
    pub fn estimate(&mut self, scan: &Scan, snapshot: &Snapshot) -> Estimate {
        let scanned = self.entry(scan);
        let rows = scanned.rows;
        let profile = |(field, column): &(Field, ScanColumn)| {
            let partitions = scanned.partitions.clone();
            let data_type = field.data_type.clone();
            let profile = match *column {
                ScanColumn::Stored(id) => scanned.stored.entry(id).or_insert_with(|| {
                    let reader = snapshot.reader(&scan.table);
                    lazy(move || {
                        let runs: Vec<_> =
                            partitions.iter().flat_map(|partition| &partition.runs).collect();
                        // Damaged statistics teach nothing. The scan reports the damage, if it
                        // needs that run.
                        match column_statistics(&reader, &runs, id, &data_type) {
                            Ok(statistics) => ColumnProfile::stored(statistics, rows, &data_type),
                            Err(_) => ColumnProfile::unknown(rows, &data_type),
                        }
                    })
                }),
                ScanColumn::Partition(place) => {
                    scanned.partition_columns.entry(place).or_insert_with(|| {
                        lazy(move || {
                            let count = |partition: &Arc<Partition>| {
                                (partition.key[place].clone(), partition.rows() as f64)
                            };
                            ColumnProfile::counted(
                                partitions.iter().map(count).collect(),
                                &data_type,
                            )
                        })
                    })
                }
                ScanColumn::Linked { member, column } => {
                    scanned.linked.entry((member, column)).or_insert_with(|| {
                        let snapshot = snapshot.clone();
                        let view = scan.table.clone();
                        lazy(move || {
                            let profile =
                                linked_profile(&snapshot, &view, (member, column), &data_type);
                            let profile =
                                profile.unwrap_or_else(|| ColumnProfile::unknown(rows, &data_type));
                            ColumnProfile {
                                rows,
                                distinct: profile.distinct.min(rows),
                                unique: false,
                                ascents: None,
                                ..profile
                            }
                        })
                    })
                }
                ScanColumn::RowId => &lazy(move || ColumnProfile {
                    nullable: false,
                    ..ColumnProfile::unknown(rows, &data_type)
                }),
            };
            (field.id, ColumnEstimate::new(profile.clone(), scan.columns[0].0.id))
        };
        Estimate { rows, columns: scan.columns.iter().map(profile).collect() }
    }
}

/// The profile of a column that an indexed view reads from its copy of a dimension. The view's rows
/// are assumed to link to each row of the copy equally often. A row may link to none, so the column
/// may be NULL.
fn linked_profile(
    snapshot: &Snapshot,
    view: &Table,
    (member, id): (usize, u32),
    of: &DataType,
) -> Option<ColumnProfile> {
    let (copy, partition) = snapshot.dimension(view, member).ok()??;
    let statistics =
        column_statistics(&snapshot.reader(&copy), &Vec::from_iter(&partition.runs), id, of)
            .ok()?;
    Some(ColumnProfile {
        nullable: true,
        ..ColumnProfile::stored(statistics, partition.rows() as f64, of)
    })
}

/// Before the scan's filters.
pub(super) fn files(scan: &FileScan) -> Estimate {
    let rows = scan.files.estimated_rows() as f64;
    let profile = |(field, place): &(Field, usize)| {
        let files = scan.files.clone();
        let place = *place;
        let data_type = field.data_type.clone();
        let profile = lazy(move || match files.statistics(place) {
            Some(statistics) => ColumnProfile::stored(statistics, rows, &data_type),
            None => ColumnProfile::unknown(rows, &data_type),
        });
        (field.id, ColumnEstimate::new(profile, scan.columns[0].0.id))
    };
    Estimate { rows, columns: scan.columns.iter().map(profile).collect() }
}

pub(super) fn numbers(numbers: &Numbers) -> Estimate {
    let rows = numbers.count as f64;
    let [first, last] = [numbers.start.into(), numbers.last()];
    let profile = ColumnProfile {
        bounds: Some((Scalar::Int(last.min(first)), Scalar::Int(last.max(first)))),
        nullable: false,
        ..ColumnProfile::unknown(rows, &DataType::BigInt)
    };
    let id = numbers.field.id;
    let mut estimate = Estimate::of_rows(rows);
    estimate.columns.insert(id, ColumnEstimate::new(lazy(|| profile), id));
    estimate
}

pub(super) fn values(values: &Values) -> Estimate {
    let mut estimate = Estimate::of_rows(values.rows.rows as f64);
    for (field, column) in values.fields.iter().zip(&values.rows.columns) {
        let column = column.clone();
        let data_type = field.data_type.clone();
        let profile = lazy(move || {
            ColumnProfile::counted(
                (0..column.len()).map(|row| (column.scalar(row), 1.0)).collect(),
                &data_type,
            )
        });
        estimate.columns.insert(field.id, ColumnEstimate::new(profile, values.fields[0].id));
    }
    estimate
}
