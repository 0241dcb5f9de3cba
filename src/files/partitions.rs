//! Maps the partitions of an external table to folders, and its folders back to partitions.

use std::path::{Path, PathBuf};

use super::folder_names::{partition_path, refuse_other_spelling};
use super::listing::{
    below, entries, is_clutter, partition_of, partition_value, refuse_transactional,
};
use super::paths::Paths;
use crate::base::dialect::OnLoss;
use crate::base::error::{Result, bail, error};
use crate::catalog::{Partition, Table, TableColumn, TableKind};
use crate::sql::FileSystem;
use crate::types::Scalar;
use crate::types::format::partition_name;

fn table_location(table: &Table) -> Result<&str> {
    match &table.kind {
        TableKind::External { location } => Ok(location),
        _ => bail!(Invalid, "{} is not an external table", table.name),
    }
}

pub fn table_folder(table: &Table, paths: &Paths) -> Result<PathBuf> {
    paths.resolve(table_location(table)?, FileSystem::Cluster)
}

/// Where a partition is if it has no location of its own: `name=value` folders below the table.
fn usual_folder(table: &Table, key: &[Scalar], root: &Path) -> PathBuf {
    let parts = table
        .partition_columns
        .iter()
        .zip(key)
        .map(|(column, value)| (&*column.name, value, &column.data_type));
    if key.is_empty() { root.into() } else { root.join(partition_path(&partition_name(parts))) }
}

/// Whether a partition's location stands by itself, and is not a path from its table's folder.
pub fn is_absolute(location: &str) -> bool {
    location.starts_with('/') || location.contains(":/") || Path::new(location).is_absolute()
}

/// Where the files of one partition of an external table are.
pub fn partition_folder(table: &Table, partition: &Partition, paths: &Paths) -> Result<PathBuf> {
    match &partition.location {
        Some(location) if is_absolute(location) => paths.resolve(location, FileSystem::Cluster),
        Some(location) => {
            paths.resolve(&format!("{}/{location}", table_location(table)?), FileSystem::Cluster)
        }
        None => {
            let folder = usual_folder(table, &partition.key, &table_folder(table, paths)?);
            refuse_other_spelling(&folder)?;
            Ok(folder)
        }
    }
}

/// The partitions that an external table's folders show, ascending, and a warning for each thing
/// that is not one.
pub fn find_partitions(
    table: &Table,
    paths: &Paths,
    on_loss: OnLoss,
) -> Result<(Vec<Partition>, Vec<String>)> {
    let root = table_folder(table, paths)?;
    let mut warnings = Vec::new();
    // Hive makes a table's folder with the table, so to it a missing one is an empty one.
    if on_loss == OnLoss::Count && !root.exists() {
        return Ok((Vec::new(), vec![format!("the folder {} does not exist", root.display())]));
    }
    // Each partition column is one level of folders.
    let mut found = vec![KeyedFolder { key: Vec::new(), path: root.clone() }];
    for column in &table.partition_columns {
        for parent in std::mem::take(&mut found) {
            for path in entries(&parent.path)? {
                if let Some(value) = folder_value(&path, column, on_loss, &mut warnings)? {
                    let mut key = parent.key.clone();
                    key.push(value);
                    found.push(KeyedFolder { key, path });
                }
            }
        }
    }

    // Two names, such as `n=1` and `n=01`, may spell one value.
    found.sort();
    if let Some([first, second]) = found.windows(2).find(|pair| pair[0].key == pair[1].key) {
        bail!(
            Data,
            "{} and {} are the same partition",
            first.path.display(),
            second.path.display()
        );
    }
    let mut partitions = Vec::with_capacity(found.len());
    for KeyedFolder { key, path } in found {
        let is_unusual = path != usual_folder(table, &key, &root);
        let location = is_unusual.then(|| below(&path, &root).to_string_lossy().into());
        partitions.push(Partition { location, ..Partition::empty(table, key) });
    }
    Ok((partitions, warnings))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct KeyedFolder {
    /// The values of the folders on the way to it, and its own.
    key: Vec<Scalar>,
    path: PathBuf,
}

/// The value that `path` gives `column`, or `None` if it is to be left out.
fn folder_value(
    path: &Path,
    column: &TableColumn,
    on_loss: OnLoss,
    warnings: &mut Vec<String>,
) -> Result<Option<Scalar>> {
    let TableColumn { name, data_type, .. } = column;
    let shown = path.display();
    refuse_transactional(path)?;
    let spelt = partition_of(path.file_name().unwrap_or_default())?;
    let Some((_, text)) = spelt.filter(|(column, _)| column == name && path.is_dir()) else {
        if !is_clutter(path) {
            warnings.push(format!("{shown} was left out: it is not a folder {name}=<{data_type}>"));
        }
        return Ok(None);
    };
    let reason = match partition_value(text.as_deref(), data_type) {
        Ok(value) => return Ok(Some(value)),
        Err(misfit) => format!("its value {}", misfit.reason(data_type)),
    };
    if on_loss == OnLoss::Fail {
        let hint =
            "rename the folder, change the column's type, or SET emulate=hive4 to leave it out";
        return Err(error!(Data, "{shown} cannot be a partition: {reason}").with_hint(hint));
    }
    warnings.push(format!("{shown} was left out: {reason}"));
    Ok(None)
}
