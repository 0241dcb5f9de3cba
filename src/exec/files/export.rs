//! Writes a query's rows to files, in order. Where files are to be bucketed or sorted, the rows are
//! sorted first, and fill one file at a time.

use std::sync::atomic::Ordering::Relaxed;

use super::chunks::{ChunkWriter, FileOrder, rows_by_key};
use crate::base::error::Result;
use crate::exec::adapters::map_batches;
use crate::exec::sort::{self, KeyColumn};
use crate::exec::source::SourceRef;
use crate::exec::{OperatorContext, OrderedReader};
use crate::files::{ExportFiles, FileLayout, FileTarget};
use crate::plan::Export;
use crate::types::bucket::bucket_numbers;
use crate::types::{DataType, SortOrder};

/// `input` has exactly `export.columns`.
pub fn run_export(export: &Export, input: SourceRef, context: &OperatorContext) -> Result<()> {
    let target = &export.target;
    let FileLayout { partition_by, buckets, sorted_by } = &export.target.layout;
    let output = ExportFiles::new(target.clone(), &context.execution.cancel)?;
    let bucket_position = buckets.as_ref().map(|_| target.columns.len());
    // These columns decide which file a row goes to.
    let keys: Vec<_> = partition_by.iter().copied().chain(bucket_position).collect();
    let is_grouped = buckets.is_some() || !sorted_by.is_empty();
    let input = if is_grouped { sorted(input, target, &keys, context)? } else { input };
    // Partition values are in a file's path, and not in the file.
    let stored: Vec<_> =
        (0..target.columns.len()).filter(|position| !partition_by.contains(position)).collect();

    let order = if is_grouped { FileOrder::OneAtATime } else { FileOrder::Interleaved };
    let mut writer = ChunkWriter::new(output, order, context);
    if keys.is_empty() {
        // Even no rows make a file.
        writer.file_for(&[], |output| output.file_name(&[], None))?;
    }
    let mut rows_written = 0;
    for batch in OrderedReader::new(input, context) {
        let batch = batch?;
        let values = batch.project(&stored);
        for (key, rows) in rows_by_key(&batch, &keys) {
            let value = |position: usize| batch.columns[position].scalar(rows[0] as usize);
            let partition: Vec<_> = partition_by.iter().copied().map(value).collect();
            let bucket =
                bucket_position.and_then(|at| value(at).as_int()).map(|bucket| bucket as u32);
            writer.output.check_partition(&partition, rows.len())?;
            let file = writer.file_for(&key, |output| output.file_name(&partition, bucket))?;
            writer.add(file, &values.select(&rows))?;
        }
        rows_written += batch.rows as u64;
    }
    writer.finish()?;
    context.execution.report.rows_changed.fetch_add(rows_written, Relaxed);
    Ok(())
}

/// The rows in the order of their files, with each one's bucket as a last column if there are
/// buckets.
fn sorted(
    mut input: SourceRef,
    target: &FileTarget,
    keys: &[usize],
    context: &OperatorContext,
) -> Result<SourceRef> {
    let mut types: Vec<_> = target.columns.iter().map(|(_, data_type)| data_type.clone()).collect();
    if let Some((hashed, count)) = target.layout.buckets.clone() {
        let (positions, hashed_types): (Vec<_>, Vec<_>) = hashed.into_iter().unzip();
        types.push(DataType::Int);
        input = map_batches(input, move |mut batch| {
            let buckets = bucket_numbers(
                &batch.project(&positions).columns,
                &hashed_types,
                batch.rows,
                count,
            );
            batch.columns.push(buckets.into_iter().map(i64::from).collect::<Vec<_>>().into());
            Ok(batch)
        });
    }
    let order = keys
        .iter()
        .chain(&target.layout.sorted_by)
        .map(|&position| KeyColumn { position, order: SortOrder::ASCENDING });
    sort::start(input, types, order.collect(), None, context)
}
