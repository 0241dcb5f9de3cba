//! Estimates for the leaves of a plan, from the statistics kept with tables and files.

use std::sync::Arc;

use hashbrown::HashMap;

use super::column::{ColumnEstimate, LazyProfile, Profile, lazy};
use super::relation::Estimate;
use crate::catalog::{Partition, Snapshot, Table, TableId};
use crate::expr::Field;
use crate::plan::{FileScan, Scan, ScanColumn, Values};
use crate::storage::columnar::column_statistics;
use crate::types::DataType;

/// The profiles of stored columns, for each set of partitions that the statement scans.
#[derive(Default)]
pub(super) struct TableProfiles(HashMap<TableId, Vec<Scanned>>);

struct Scanned {
    partitions: Arc<[Arc<Partition>]>,
    rows: f64,
    stored: HashMap<u32, LazyProfile>,
    partition_columns: HashMap<usize, LazyProfile>,
    linked: HashMap<(usize, u32), LazyProfile>,
}

impl TableProfiles {
    fn entry(&mut self, scan: &Scan) -> &mut Scanned {
        let known = self.0.entry(scan.table.id).or_default();
        let is_same = |scanned: &Scanned| {
            scanned.partitions.len() == scan.partitions.len()
                && scanned
                    .partitions
                    .iter()
                    .zip(&scan.partitions)
                    .all(|(a, b)| Arc::ptr_eq(a, b) || a.key == b.key)
        };
        let index = known.iter().position(is_same).unwrap_or_else(|| {
            known.push(Scanned {
                partitions: scan.partitions.as_slice().into(),
                rows: stored_rows(scan),
                stored: HashMap::new(),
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
    /// Before the scan's filters.
    pub fn estimate(&mut self, scan: &Scan, snapshot: &Snapshot) -> Estimate {
        let scanned = self.entry(scan);
        let rows = scanned.rows;
        let profile = |(field, column): &(Field, ScanColumn)| {
            let (partitions, data_type) = (scanned.partitions.clone(), field.data_type.clone());
            let profile = match *column {
                ScanColumn::Stored(id) => scanned.stored.entry(id).or_insert_with(|| {
                    let reader = snapshot.reader(&scan.table);
                    lazy(move || {
                        let runs: Vec<_> =
                            partitions.iter().flat_map(|partition| &partition.runs).collect();
                        // Damaged statistics teach nothing. The scan reports the damage, if it
                        // needs that run.
                        match column_statistics(&reader, &runs, id, &data_type) {
                            Ok(statistics) => Profile::stored(statistics, rows, &data_type),
                            Err(_) => Profile::unknown(rows, &data_type),
                        }
                    })
                }),
                ScanColumn::Partition(place) => {
                    scanned.partition_columns.entry(place).or_insert_with(|| {
                        lazy(move || {
                            let count = |partition: &Arc<Partition>| {
                                (partition.key[place].clone(), partition.rows() as f64)
                            };
                            Profile::counted(partitions.iter().map(count).collect(), &data_type)
                        })
                    })
                }
                ScanColumn::Linked { member, column } => {
                    scanned.linked.entry((member, column)).or_insert_with(|| {
                        let (snapshot, view) = (snapshot.clone(), scan.table.clone());
                        lazy(move || {
                            let profile =
                                linked_profile(&snapshot, &view, (member, column), &data_type);
                            let profile =
                                profile.unwrap_or_else(|| Profile::unknown(rows, &data_type));
                            Profile {
                                rows,
                                distinct: profile.distinct.min(rows),
                                unique: false,
                                ..profile
                            }
                        })
                    })
                }
                ScanColumn::RowId => {
                    &lazy(move || Profile { nullable: false, ..Profile::unknown(rows, &data_type) })
                }
            };
            (field.id, ColumnEstimate::new(profile.clone(), scan.columns[0].0.id))
        };
        Estimate { rows, columns: scan.columns.iter().map(profile).collect() }
    }
}

/// Of a column in the copy of a dimension, whose rows are taken to be linked to equally often, and
/// may not be at all.
fn linked_profile(
    snapshot: &Snapshot,
    view: &Table,
    (member, id): (usize, u32),
    of: &DataType,
) -> Option<Profile> {
    let (copy, partition) = snapshot.dimension(view, member).ok()??;
    let statistics =
        column_statistics(&snapshot.reader(&copy), &Vec::from_iter(&partition.runs), id, of)
            .ok()?;
    Some(Profile { nullable: true, ..Profile::stored(statistics, partition.rows() as f64, of) })
}

/// Before the scan's filters.
pub(super) fn files(scan: &FileScan) -> Estimate {
    let rows = scan.files.estimated_rows() as f64;
    let profile = |(field, place): &(Field, usize)| {
        let (files, place, data_type) = (scan.files.clone(), *place, field.data_type.clone());
        let profile = lazy(move || match files.statistics(place) {
            Some(statistics) => Profile::stored(statistics, rows, &data_type),
            None => Profile::unknown(rows, &data_type),
        });
        (field.id, ColumnEstimate::new(profile, scan.columns[0].0.id))
    };
    Estimate { rows, columns: scan.columns.iter().map(profile).collect() }
}

pub(super) fn values(values: &Values) -> Estimate {
    let mut estimate = Estimate::of_rows(values.rows.rows as f64);
    for (field, column) in values.fields.iter().zip(&values.rows.columns) {
        let (column, data_type) = (column.clone(), field.data_type.clone());
        let profile = lazy(move || {
            Profile::counted(
                (0..column.len()).map(|row| (column.scalar(row), 1.0)).collect(),
                &data_type,
            )
        });
        estimate.columns.insert(field.id, ColumnEstimate::new(profile, values.fields[0].id));
    }
    estimate
}
