//! The files of one running export.
//!
//! A file is open only while a chunk is appended to it, so there may be more files than
//! descriptors.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::staging::{StagedFile, StagedFolder, Staging, descriptor};
use super::target::{FileTarget, TargetKind};
use crate::base::cancel::Cancel;
use crate::base::dialect::OnLoss;
use crate::base::error::{Result, bail, error};
use crate::base::os;
use crate::files::encoder::{EncodedRows, FileSpec, FileWriter, LostValues, cannot_write};
use crate::files::folder_names::{partition_path, refuse_other_spelling};
use crate::files::names::shown;
use crate::types::format::{DEFAULT_PARTITION, partition_name};
use crate::types::{Batch, Column, DataType, Scalar};

/// The most files that one statement writes.
const MAX_FILES: usize = 1_000_000;

/// Its files are known by the numbers that [`Self::create`] gives.
pub struct ExportFiles {
    target: Arc<FileTarget>,
    /// The columns that are in the files.
    columns: Vec<(String, DataType)>,
    staging: Staging,
    /// `None` for one that has been closed.
    files: Vec<Option<Box<dyn FileWriter>>>,
    lost: Option<LostValues>,
}

impl ExportFiles {
    pub fn new(target: Arc<FileTarget>, cancel: &Cancel) -> Result<Self> {
        let staging = match target.kind {
            TargetKind::File => {
                StagedFile::new(&target.path, cancel)?.map_or(Staging::InPlace, Staging::File)
            }
            TargetKind::Folder(replace) => {
                Staging::Folder(StagedFolder::new(&target.path, replace, cancel)?)
            }
            TargetKind::Table => Staging::ByCaller,
            TargetKind::Staged => {
                fs::create_dir_all(&target.path)
                    .map_err(|error| cannot_write(&target.path, error))?;
                Staging::ByCaller
            }
        };
        let stored = (0..target.columns.len())
            .filter(|position| !target.layout.partition_by.contains(position));
        let columns = stored.map(|position| target.columns[position].clone()).collect();
        Ok(Self { target, columns, staging, files: Vec::new(), lost: None })
    }

    pub fn types(&self) -> Vec<DataType> {
        self.columns.iter().map(|(_, data_type)| data_type.clone()).collect()
    }

    /// The rows that a chunk should have, memory allowing.
    pub fn chunk_rows(&self) -> usize {
        self.target.encoder.chunk_rows()
    }

    fn spec(&self) -> FileSpec<'_> {
        FileSpec {
            target: &self.target.path,
            columns: &self.columns,
            compression: self.target.compression,
        }
    }

    /// A file's path within the target. Whatever the partition's values are, it stays inside.
    pub fn file_name(&self, partition: &[Scalar], bucket: Option<u32>) -> PathBuf {
        let target = &self.target;
        let columns = target.layout.partition_by.iter().map(|&position| &target.columns[position]);
        // As a STRING, a CHAR has no padding, which a reader would take for part of the value.
        let folder = partition_name(columns.zip(partition).map(|((name, data_type), value)| {
            (
                name.as_str(),
                value,
                if data_type.is_string() { &DataType::String } else { data_type },
            )
        }));
        let extension = target.encoder.extension(target.compression);
        // Spark takes the number after the last underscore for the bucket.
        partition_path(&folder).join(match bucket {
            Some(bucket) => format!("part-00000-skep_{bucket:05}.c000.snappy{extension}"),
            None => format!("{}{extension}", target.encoder.file_stem()),
        })
    }

    /// Takes note that `rows` rows go to a partition, whose folder's name may not be able to hold
    /// its values.
    pub fn check_partition(&mut self, partition: &[Scalar], rows: usize) -> Result<()> {
        for (index, value) in partition.iter().enumerate() {
            if let Some(text @ ("" | DEFAULT_PARTITION)) = value.as_str() {
                let (name, _) = &self.target.columns[self.target.layout.partition_by[index]];
                let first = format!(
                    "column {name}: {} goes to the default partition, and would read back as NULL",
                    shown(text)
                );
                let hint = "make it NULL with nullif if that is meant, or give it another value";
                self.lose(LostValues { count: rows as u64, first, hint })?;
            }
        }
        Ok(())
    }

    /// Fails for values that will not read back, or counts them for a warning.
    fn lose(&mut self, more: LostValues) -> Result<()> {
        if self.target.on_loss == OnLoss::Fail {
            let error = error!(Data, "cannot write {}, {}", self.target, more.first);
            return Err(error.with_hint(more.hint));
        }
        more.add_to(&mut self.lost);
        Ok(())
    }

    /// Begins a file, and returns its number. A table's file is named by its whole hidden path.
    pub fn create(&mut self, name: &Path) -> Result<usize> {
        if self.files.len() == MAX_FILES {
            bail!(Limit, "the export would write more than {MAX_FILES} files");
        }
        let path = match &self.staging {
            Staging::File(file) => file.path().into(),
            Staging::Folder(folder) => folder.path().join(name),
            Staging::InPlace => self.target.path.clone(),
            Staging::ByCaller => self.target.path.join(name),
        };
        refuse_other_spelling(&path)?;
        let mut sink = FileSink { path, held: None };
        let created = match self.staging {
            Staging::File(_) | Staging::InPlace => sink.hold_open(),
            Staging::Folder(_) | Staging::ByCaller => sink.create_empty(),
        };
        created.map_err(|error| cannot_write(&self.target.path.join(name), error))?;
        let writer = self.target.encoder.create(Box::new(sink), self.spec())?;
        let file = self.files.len();
        self.files.push(Some(writer));
        self.append_names(file, self.target.skipped_lines.0)?;
        Ok(file)
    }

    /// Appends lines of the columns' names, for a reader to skip.
    fn append_names(&mut self, file: usize, lines: usize) -> Result<()> {
        if lines == 0 {
            return Ok(());
        }
        let names = self.columns.iter().map(|(name, _)| name);
        let as_text: Vec<_> = names.clone().map(|name| (name.clone(), DataType::String)).collect();
        let column = |name: &String| Column::constant(&name[..].into(), &DataType::String, lines);
        let rows = Batch::new(names.map(column).collect(), lines);
        let mut chunk =
            self.target.encoder.encode(&rows, FileSpec { columns: &as_text, ..self.spec() })?;
        chunk.lost = None;
        self.append(file, chunk)
    }

    /// `rows` has the columns that are in the files, and is not empty.
    pub fn encode(&self, rows: &Batch) -> Result<EncodedRows> {
        self.target.encoder.encode(rows, self.spec())
    }

    pub fn append(&mut self, file: usize, mut chunk: EncodedRows) -> Result<()> {
        if let Some(lost) = chunk.lost.take() {
            self.lose(lost)?;
        }
        let Some(writer) = &mut self.files[file] else {
            bail!(Internal, "rows were written to a file that is closed");
        };
        writer.append(chunk).map_err(|error| cannot_write(&self.target.path, error))
    }

    /// Closing a file again does nothing.
    pub fn close(&mut self, file: usize) -> Result<()> {
        if self.files[file].is_some() {
            self.append_names(file, self.target.skipped_lines.1)?;
        }
        let Some(writer) = self.files[file].take() else { return Ok(()) };
        writer.finish().map_err(|error| cannot_write(&self.target.path, error))
    }

    /// Closes every file. Returns them, to be published, and any warning.
    pub fn finish(mut self) -> Result<(Staging, Option<String>)> {
        for file in 0..self.files.len() {
            self.close(file)?;
        }
        let warning = self.lost.map(|lost| lost.warning(&self.target));
        Ok((self.staging, warning))
    }
}

/// Appends to a file, which it opens for each write unless it holds it open.
struct FileSink {
    path: PathBuf,
    /// The only file of an export stays open, for it may be a pipe.
    held: Option<File>,
}

impl FileSink {
    fn hold_open(&mut self) -> io::Result<()> {
        self.held = Some(self.open()?);
        Ok(())
    }

    /// Makes the file, and any folders on the way to it.
    fn create_empty(&self) -> io::Result<()> {
        if let Some(parent) = self.path.parent() {
            fs::create_dir_all(parent)?;
        }
        File::create(&self.path).map(drop)
    }

    fn open(&self) -> io::Result<File> {
        // Opening it by name would give a second position in a file that standard output is
        // redirected to.
        match descriptor(&self.path) {
            Some(1) => os::duplicate(io::stdout()),
            Some(2) => os::duplicate(io::stderr()),
            _ => File::options().append(true).open(&self.path),
        }
    }
}

impl Write for FileSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.held {
            Some(file) => file.write(bytes),
            None => self.open()?.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
