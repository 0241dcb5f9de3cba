//! `LOAD DATA` for an external table, which copies files as they are.

use std::fs::File;
use std::io;
use std::path::Path;

use super::replace::is_data_file;
use crate::base::cancel::Cancel;
use crate::base::error::Result;
use crate::catalog::Table;
use crate::files::encoder::cannot_write;
use crate::files::input::InputFile;
use crate::files::listing::list;
use crate::files::paths::Paths;
use crate::files::{detect, formats};

/// What comes between Hive's name for a data file and the name of the file that it is a copy of.
const LOADED_AS: &str = ".loaded.";

/// Files that already have a table's format.
pub struct LoadedFiles(Vec<InputFile>);

impl LoadedFiles {
    /// `None` if some file that `pattern` stands for has another format, so that its rows must be
    /// read and written instead.
    pub fn find(pattern: &Path, table: &Table, paths: &Paths) -> Result<Option<Self>> {
        let declared = formats::of_table(&table.file_format);
        let binary = declared.filter(|format| format.is_binary()).map(|format| format.names());
        let mut files = Vec::new();
        for file in list(&pattern.to_string_lossy(), Some(false), &|file| paths.confine(file))? {
            let proven = detect::by_signature(&file.input, declared)?;
            if proven.map(|format| format.names()) != binary {
                return Ok(None);
            }
            files.push(file.input);
        }
        Ok(Some(Self(files)))
    }

    /// The names of the copies start as Hive's data files do, so that a later overwrite may replace
    /// them.
    pub fn copy_into(&self, folder: &Path, cancel: &Cancel) -> Result<()> {
        for (number, input) in self.0.iter().enumerate() {
            cancel.check()?;
            let name = Path::new(&*input.name).file_name().unwrap_or_default().to_string_lossy();
            let path = folder.join(format!("{number:06}_0{LOADED_AS}{}", name_before_load(&name)));
            let mut bytes = input.open()?;
            File::create(&path)
                .and_then(|mut copy| io::copy(&mut bytes, &mut copy))
                .map_err(|error| cannot_write(&path, error))?;
        }
        Ok(())
    }
}

/// The name that Hive would have given a data file, since Hive's `LOAD DATA` keeps names.
pub fn name_before_load(name: &str) -> &str {
    match name.split_once(LOADED_AS) {
        Some((start, original)) if is_data_file(start) => original,
        _ => name,
    }
}
