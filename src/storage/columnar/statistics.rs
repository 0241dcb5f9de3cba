//! What the optimizer is told about a column, gathered from the indexes of its runs.

use std::sync::Arc;

use super::Run;
use super::encoding::ChunkEncoder;
use super::index::{RunColumn, RunIndex};
use super::sketch::Sketch;
use super::summary::{are_disjoint, bounds_of_all};
use crate::base::error::Result;
use crate::storage::ExtentReader;
use crate::types::{DataType, Scalar};

/// Of the runs that are too small to store a sketch, about this many are read, and the rest are
/// taken to be alike.
const MAX_RUNS_READ: usize = 64;

/// What is known of a column's values. `min`, `max`, `nulls` and `unique` are safe to rely on; the
/// rest is estimated.
#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    /// No value is below `min` or above `max`. `None` is unknown.
    pub min: Option<Scalar>,
    pub max: Option<Scalar>,
    /// At most this many rows are NULL.
    pub nulls: u64,
    /// If true, no value but NULL occurs twice.
    pub unique: bool,
    /// If the row groups of each run ascend: how many such ascending series the runs make.
    pub ascents: Option<usize>,
    pub distinct: u64,
    /// The commonest values with their row counts, commonest first.
    pub heavy_hitters: Vec<(Scalar, u64)>,
    /// The mean size of a value in memory.
    pub mean_bytes: f64,
}

/// The statistics of one column, by its stable id, over several runs. Fast enough to call while
/// planning.
pub fn column_statistics(
    reader: &ExtentReader,
    runs: &[&Run],
    column: u32,
    data_type: &DataType,
) -> Result<ColumnStatistics> {
    let mut columns = Vec::new();
    let mut nulls = 0;
    // The rows that were stored as another type, and are cast when they are read.
    let mut retyped_rows = 0;
    for run in runs {
        match RunIndex::of(run, reader)?.column(column, reader)? {
            Some(stored) if stored.data_type.widens_in_storage_to(data_type) => {
                nulls += stored.summary_of_run().nulls;
                columns.push(stored);
            }
            // A cast may give any value, or NULL.
            Some(_) => {
                nulls += run.rows;
                retyped_rows += run.rows;
            }
            // The column was added after the run was written.
            None => nulls += run.rows,
        }
    }

    // These are safe to rely on, so a single retyped row makes them unknown.
    let summaries = || columns.iter().map(|column| column.summary_of_run());
    let (min, max) = bounds_of_all(summaries()).filter(|_| retyped_rows == 0).unzip();
    let unique = retyped_rows == 0
        && columns.iter().all(|column| column.record.unique)
        && are_disjoint(summaries());

    // The distinct values, the commonest and the mean size are only estimates.
    let live_rows: u64 = runs.iter().map(|run| run.rows - run.deleted_rows).sum();
    let values =
        retyped_rows + summaries().map(|summary| summary.rows - summary.nulls).sum::<u64>();
    let (estimate, heavy_hitters) = estimate(&columns, values, reader)?;
    // A range of integers has room for only so many distinct values.
    let span = match (&min, &max) {
        (Some(Scalar::Int(min)), Some(Scalar::Int(max))) => {
            u64::try_from(max.abs_diff(*min)).unwrap_or(u64::MAX)
        }
        _ => u64::MAX,
    };
    let distinct =
        if unique || data_type.is_nested() { values } else { estimate.min(span.saturating_add(1)) };
    let bytes: f64 = columns.iter().map(|column| column.record.flat_bytes as f64).sum();
    let mean_bytes = match summaries().map(|summary| summary.rows).sum() {
        0u64 if data_type.is_text() => 16.0,
        0 => 8.0,
        rows => bytes / rows as f64,
    };
    // The indexes count deleted rows too.
    let nulls = nulls.min(live_rows);
    let distinct = distinct.min(values).min(live_rows);
    let ascents = ascents(&columns);
    Ok(ColumnStatistics { min, max, nulls, unique, ascents, distinct, heavy_hitters, mean_bytes })
}

fn ascents(columns: &[Arc<RunColumn>]) -> Option<usize> {
    let bounds =
        |column| RunColumn::summary_of_run(column).bounds.filter(|_| column.groups_ascend());
    let mut runs: Vec<_> = columns.iter().map(|column| bounds(column)).collect::<Option<_>>()?;
    runs.sort();
    let overlaps = runs.windows(2).filter(|pair| pair[0].1 > pair[1].0).count();
    (!runs.is_empty()).then_some(1 + overlaps)
}

/// The distinct and the commonest among `values` values, of which `columns` hold some or all.
fn estimate(
    columns: &[Arc<RunColumn>],
    values: u64,
    reader: &ExtentReader,
) -> Result<(u64, Vec<(Scalar, u64)>)> {
    let (sketched, small): (Vec<_>, Vec<_>) =
        columns.iter().partition(|column| column.record.sketch.is_some());
    let chosen =
        sketched.iter().chain(small.iter().step_by(small.len().div_ceil(MAX_RUNS_READ).max(1)));
    let values_in =
        |column: &RunColumn| column.summary_of_run().rows - column.summary_of_run().nulls;
    let covered: u64 = chosen.clone().map(|column| values_in(column)).sum();
    if covered == 0 {
        return Ok((values, Vec::new()));
    }
    let mut merged = Sketch::default();
    let mut seen = 0;
    // The distinct values, and all the values, that had been seen halfway through.
    let mut halfway = None;
    for column in chosen {
        if covered < values && halfway.is_none() && 2 * seen >= covered && seen < covered {
            halfway = Some((merged.distinct(), seen));
        }
        merged.merge(sketch_of(column, reader)?);
        seen += values_in(column);
    }
    // Extrapolate by a power law, distinct = c * values^growth, fitted to the second half of what
    // was seen. Without a halfway point, assume a square root.
    let growth = |(distinct, seen): (f64, u64)| {
        (merged.distinct() / distinct).ln() / (covered as f64 / seen as f64).ln()
    };
    let scale = values as f64 / covered as f64;
    let distinct = merged.distinct() * scale.powf(halfway.map_or(0.5, growth).clamp(0.0, 1.0));
    let common = merged.common().map(|(value, rows)| (value.clone(), (rows as f64 * scale) as u64));
    Ok((distinct.round() as u64, common.collect()))
}

/// The column's stored sketch, or else one that is computed from its values and remembered.
fn sketch_of<'a>(column: &'a RunColumn, reader: &ExtentReader) -> Result<&'a Sketch> {
    if let Some(sketch) = column.record.sketch.as_ref().or(column.computed_sketch.get()) {
        return Ok(sketch);
    }
    let mut sketch = Sketch::default();
    for group in (0..column.record.chunks.len()).filter(|_| !column.data_type.is_nested()) {
        let encoder = ChunkEncoder::new(&column.decode(group, reader)?, &column.data_type);
        sketch.merge(&Sketch::of(encoder.present(), encoder.occurring()));
    }
    Ok(column.computed_sketch.get_or_init(|| sketch))
}
