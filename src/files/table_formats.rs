//! Recognizes the tables in which a log says which files count. Reading all their files would give
//! deleted and repeated rows, so they are refused.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result, error};

#[derive(Clone, Copy, Debug)]
pub enum TableFormat {
    DeltaLake,
    Hudi,
    Iceberg,
    Paimon,
    HiveAcid,
}

impl TableFormat {
    /// The format of the table that has its root at `folder`, if one does.
    fn with_root(folder: &Path) -> Option<Self> {
        let holds = |subfolder: &str, is_sign: fn(&str) -> bool| {
            let mut entries = folder.join(subfolder).read_dir().into_iter().flatten().flatten();
            entries.any(|entry| is_sign(&entry.file_name().to_string_lossy()))
        };
        let is_iceberg_metadata = |name: &str| {
            // A version comes first: `v3.metadata.json` or `00003-<UUID>.gz.metadata.json`.
            name.contains(".metadata.json")
                && name.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit())
        };
        if folder.join("_delta_log").is_dir() {
            Some(Self::DeltaLake)
        } else if folder.join(".hoodie").is_dir() {
            Some(Self::Hudi)
        } else if holds("metadata", is_iceberg_metadata) {
            Some(Self::Iceberg)
        } else if folder.join("schema/schema-0").is_file() && folder.join("snapshot").is_dir() {
            Some(Self::Paimon)
        } else {
            None
        }
    }

    /// The error for `subject`, which is a part of such a table.
    pub fn refusal(self, subject: impl Display) -> Error {
        let kind = match self {
            Self::DeltaLake => "a Delta Lake",
            Self::Hudi => "a Hudi",
            Self::Iceberg => "an Iceberg",
            Self::Paimon => "a Paimon",
            Self::HiveAcid => "a transactional Hive",
        };
        let hint = "export it with the system that wrote it, as with INSERT OVERWRITE DIRECTORY \
            '...' STORED AS PARQUET SELECT * FROM the table, and read that";
        error!(Unsupported, "{subject} is part of {kind} table, whose files are not its rows")
            .with_hint(hint)
    }
}

/// Refuses files that are anywhere below the root of such a table.
pub fn refuse_table_formats<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let parents: HashSet<_> = files.into_iter().filter_map(|file| file.parent()).collect();
    let mut parents: Vec<_> = parents.into_iter().collect();
    parents.sort();
    let mut checked = HashSet::new();
    for parent in parents {
        // A relative path, or a link, may begin within the table.
        let Ok(real) = Path::new(".").join(parent).canonicalize() else { continue };
        for folder in real.ancestors().take_while(|folder| checked.insert(folder.to_path_buf())) {
            let is_acid = is_acid_folder(&folder.file_name().unwrap_or_default().to_string_lossy());
            let acid = is_acid.then_some(TableFormat::HiveAcid);
            if let Some(format) = acid.or_else(|| TableFormat::with_root(folder)) {
                return Err(format.refusal(real.display()));
            }
        }
    }
    Ok(())
}

/// Whether a name is like `delta_0000001_0000001` or `base_0000005_v0000009`.
pub fn is_acid_folder(name: &str) -> bool {
    let is_id = |id: &str| {
        id.len() >= 7 && id.trim_start_matches('v').bytes().all(|byte| byte.is_ascii_digit())
    };
    let has_ids = |prefix| {
        name.strip_prefix(prefix).is_some_and(|ids: &str| ids.split('_').take(2).all(is_id))
    };
    ["base_", "delta_", "delete_delta_"].into_iter().any(has_ids)
}
