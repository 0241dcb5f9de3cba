//! Writes rows to the files of an external table.
//!
//! Each partition gets one new file, or one for each bucket, named as Hive names them. They are
//! written in a hidden folder, and take their places when the statement ends.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::input::WriteInput;
use super::partitions::TargetPartitions;
use crate::base::error::Result;
use crate::catalog::{Change, Partition};
use crate::exec::files::{ChunkWriter, FileOrder, rows_by_key};
use crate::exec::{OperatorContext, OrderedReader};
use crate::files::{ExportFiles, FileTarget, Paths, Placement, partition_folder};
use crate::plan::{PartitionValue, Write};
use crate::types::Scalar;

/// `bucket` is the position in the input of each row's bucket number, if the table has buckets.
pub fn write_files(
    write: &Write,
    target: &Arc<FileTarget>,
    input: WriteInput,
    bucket: Option<usize>,
    context: &OperatorContext,
) -> Result<()> {
    let output = ExportFiles::new(target.clone(), &context.execution.cancel)?;
    let mut writer = ChunkWriter::new(output, FileOrder::Interleaved, context);
    let mut folders = PartitionFolders {
        write,
        targets: TargetPartitions::new(write, context)?,
        paths: Paths::of(context.settings()),
        staged: HashMap::new(),
        context,
    };
    // A wholly static partition is created or emptied even if no row arrives.
    if input.dynamic.is_empty() {
        folders.find(Vec::new())?;
    }

    // A partition that gets rows gets a file for every bucket, since Hive counts them.
    let buckets = write.table.layout.bucketing.as_ref().map_or(1, |bucketing| bucketing.count);
    let mut first_files = HashMap::new();
    let keys: Vec<_> = input.dynamic.iter().copied().chain(bucket).collect();
    for batch in OrderedReader::new(input.source.clone(), context) {
        let batch = batch?;
        let values = input.columns.checked(&batch)?;
        for (_, rows) in rows_by_key(&batch, &keys) {
            let value = |position: usize| batch.columns[position].scalar(rows[0] as usize);
            let folder = folders.find(input.dynamic.iter().copied().map(value).collect())?;
            if !first_files.contains_key(&folder) {
                let names = (0..buckets).map(|bucket| folder.join(format!("{bucket:06}_0")));
                let files = names.map(|name| writer.create(&name)).collect::<Result<Vec<_>>>()?;
                first_files.insert(folder.clone(), files[0]);
            }
            let bucket = bucket.and_then(|position| value(position).as_int()).unwrap_or(0);
            writer.add(first_files[&folder] + bucket as usize, &values.select(&rows))?;
        }
        context.execution.report.rows_changed.fetch_add(batch.rows as u64, Relaxed);
    }
    // A partition that is dropped is emptied as well, or a later write would find its files.
    for key in folders.targets.others()? {
        let values = key.iter().zip(&write.partition);
        let dynamic = values.filter(|(_, given)| matches!(given, PartitionValue::Dynamic(_)));
        folders.find(dynamic.map(|(value, _)| value.clone()).collect())?;
        folders.targets.drop_partition(key)?;
    }
    writer.finish()
}

/// The hidden folder of each partition that is written.
struct PartitionFolders<'a> {
    write: &'a Write,
    targets: TargetPartitions<'a>,
    paths: Paths,
    /// By the partition's number.
    staged: HashMap<usize, PathBuf>,
    context: &'a OperatorContext,
}

impl PartitionFolders<'_> {
    /// The folder for the partition with these values in its dynamic columns. The first call for a
    /// partition locks it, and adds it to the table if it is new.
    fn find(&mut self, dynamic: Vec<Scalar>) -> Result<PathBuf> {
        let number = self.targets.find(dynamic.iter().cloned())?.number;
        if let Some(folder) = self.staged.get(&number) {
            return Ok(folder.clone());
        }
        let table = &self.write.table;
        let execution = &self.context.execution;
        let key = self.targets.key(dynamic.into_iter());
        let partition = match execution.snapshot.partition(table, &key)? {
            Some(existing) => Partition::clone(&existing),
            None => {
                let partition = Partition::empty(table, key);
                let change = Change::Append { table: table.clone(), partition: partition.clone() };
                self.context.write_access()?.record(change);
                partition
            }
        };
        let folder = partition_folder(table, &partition, &self.paths)?;
        self.paths.confine(&folder)?;
        let placement = Placement::overwriting_if(self.write.overwrite);
        let hidden =
            execution.report.exports.lock().stage(&folder, placement, &execution.cancel)?;
        self.staged.insert(number, hidden.clone());
        Ok(hidden)
    }
}
