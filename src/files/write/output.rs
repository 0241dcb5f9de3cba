//! The files of one running export.
//!
//! A file is open only while a chunk is appended to it, so there may be more files than descriptors.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::replace::cannot_write;
use super::staging::{StagedFile, StagedFolder, Staging, descriptor};
use super::target::{Compression, Destination, Encoding, FileTarget};
use super::text::{LostValues, TextFormat};
use crate::base::cancel::Cancel;
use crate::base::dialect::OnLoss;
use crate::base::error::{Result, bail, error};
use crate::files::faults::shown;
#[cfg(feature = "parquet")]
use crate::files::parquet::{ParquetWriter, RowGroup};
use crate::types::format::{DEFAULT_PARTITION, partition_name};
use crate::types::{Batch, DataType, Scalar};

/// The most files that one statement writes.
const MAX_FILES: usize = 1_000_000;

pub struct Output {
    target: Arc<FileTarget>,
    /// The columns that are in the files.
    columns: Vec<(String, DataType)>,
    staging: Staging,
    files: Vec<OutputFile>,
    lost: Option<LostValues>,
}

enum OutputFile {
    Text {
        sink: Sink,
        /// The last row's line end is written only if another row follows.
        owes_line_end: bool,
    },
    #[cfg(feature = "parquet")]
    Parquet(Box<ParquetWriter<Sink>>),
    Closed,
}

/// Some rows, encoded.
pub struct Chunk(Encoded);

enum Encoded {
    Text {
        bytes: Vec<u8>,
        owes_line_end: bool,
        lost: Option<LostValues>,
    },
    #[cfg(feature = "parquet")]
    Parquet(RowGroup),
}

impl Chunk {
    fn take_lost(&mut self) -> Option<LostValues> {
        match &mut self.0 {
            Encoded::Text { lost, .. } => lost.take(),
            #[cfg(feature = "parquet")]
            Encoded::Parquet(_) => None,
        }
    }
}

impl Output {
    pub fn new(target: Arc<FileTarget>, cancel: &Cancel) -> Result<Self> {
        let staging = match target.destination {
            Destination::File => {
                StagedFile::new(&target.path, cancel)?.map_or(Staging::InPlace, Staging::File)
            }
            Destination::Folder(replace) => {
                Staging::Folder(StagedFolder::new(&target.path, replace, cancel)?)
            }
            Destination::Staged => {
                fs::create_dir_all(&target.path)
                    .map_err(|error| cannot_write(&target.path, error))?;
                Staging::ByCaller
            }
        };
        let stored = (0..target.columns.len())
            .filter(|position| !target.arrangement.partition_by.contains(position));
        let columns = stored.map(|position| target.columns[position].clone()).collect();
        Ok(Self { target, columns, staging, files: Vec::new(), lost: None })
    }

    pub fn types(&self) -> Vec<DataType> {
        self.columns.iter().map(|(_, data_type)| data_type.clone()).collect()
    }

    /// The rows that a chunk should have, memory allowing.
    pub fn chunk_rows(&self) -> usize {
        match &self.target.encoding {
            Encoding::Text(_) => 32 << 10,
            #[cfg(feature = "parquet")]
            Encoding::Parquet(style) => style.row_group_rows,
        }
    }

    /// A file's path within the target. Whatever the partition's values are, it stays inside.
    pub fn file_name(&self, partition: &[Scalar], bucket: Option<u32>) -> PathBuf {
        let target = &self.target;
        let columns =
            target.arrangement.partition_by.iter().map(|&position| &target.columns[position]);
        let folder = partition_name(
            columns
                .zip(partition)
                .map(|((name, data_type), value)| (name.as_str(), value, data_type)),
        );
        let extension = match (&target.encoding, target.compression) {
            (Encoding::Text(format), compression) => {
                let format = match format {
                    TextFormat::Csv(_) => ".csv",
                    TextFormat::Json => ".json",
                    TextFormat::Hive(_) => "",
                };
                [
                    format,
                    [(Compression::Gzip, ".gz"), (Compression::Zstd, ".zst")]
                        .iter()
                        .find(|c| c.0 == compression)
                        .map_or("", |c| c.1),
                ]
                .concat()
            }
            #[cfg(feature = "parquet")]
            (Encoding::Parquet(_), _) => ".parquet".into(),
        };
        // Spark takes the number after the last underscore for the bucket.
        Path::new(&folder).join(match bucket {
            Some(bucket) => format!("part-00000-skep_{bucket:05}.c000.snappy{extension}"),
            None if matches!(target.encoding, Encoding::Text(TextFormat::Hive(_))) => {
                format!("000000_0{extension}")
            }
            None => format!("part-00000{extension}"),
        })
    }

    /// Takes note that `rows` rows go to a partition, whose folder's name may not be able to hold its values.
    pub fn check_partition(&mut self, partition: &[Scalar], rows: usize) -> Result<()> {
        for (index, value) in partition.iter().enumerate() {
            if let Some(text @ ("" | DEFAULT_PARTITION)) = value.as_str() {
                let (name, _) = &self.target.columns[self.target.arrangement.partition_by[index]];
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

    fn lose(&mut self, more: LostValues) -> Result<()> {
        match (self.target.on_loss, &mut self.lost) {
            (OnLoss::Fail, _) => {
                return Err(error!(Data, "cannot write {}, {}", self.target, more.first)
                    .with_hint(more.hint));
            }
            (OnLoss::Count, Some(lost)) => lost.count += more.count,
            (OnLoss::Count, None) => self.lost = Some(more),
        }
        Ok(())
    }

    /// Begins a file, and returns its number.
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
        let mut sink = Sink { path, held: None };
        let created = match self.staging {
            Staging::File(_) | Staging::InPlace => sink.open().map(|file| sink.held = Some(file)),
            _ => sink
                .path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| File::create(&sink.path).map(drop)),
        };
        created.map_err(|error| cannot_write(&self.target.path.join(name), error))?;
        self.files.push(match &self.target.encoding {
            Encoding::Text(format) => {
                let header = self.compressed(format.header(&self.columns));
                header
                    .and_then(|header| sink.write_all(&header))
                    .map_err(|error| cannot_write(&self.target.path, error))?;
                OutputFile::Text { sink, owes_line_end: false }
            }
            #[cfg(feature = "parquet")]
            Encoding::Parquet(style) => OutputFile::Parquet(
                style.writer(sink, &self.columns, self.target.compression)?.into(),
            ),
        });
        Ok(self.files.len() - 1)
    }

    /// `rows` has the columns that are in the files, and is not empty.
    pub fn encode(&self, rows: &Batch) -> Result<Chunk> {
        Ok(Chunk(match &self.target.encoding {
            Encoding::Text(format) => {
                let mut bytes = Vec::with_capacity(rows.flat_bytes());
                let lost = format.write_rows(&mut bytes, rows, &self.columns);
                let owes_line_end = format.ends_with_empty_row(rows);
                bytes.truncate(bytes.len() - usize::from(owes_line_end));
                Encoded::Text { bytes: self.compressed(bytes)?, owes_line_end, lost }
            }
            #[cfg(feature = "parquet")]
            Encoding::Parquet(style) => Encoded::Parquet(style.encode(
                rows,
                &self.columns,
                self.target.compression,
                &self.target.met_nanoseconds,
            )?),
        }))
    }

    /// Both formats allow compressed streams to be joined end to end, so each chunk is compressed on its own.
    fn compressed(&self, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        match self.target.compression {
            Compression::Gzip => {
                let mut encoder =
                    flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(&bytes).and_then(|()| encoder.finish())
            }
            #[cfg(feature = "zstd")]
            Compression::Zstd => zstd::bulk::compress(&bytes, 0),
            _ => Ok(bytes),
        }
    }

    pub fn append(&mut self, file: usize, mut chunk: Chunk) -> Result<()> {
        if let Some(lost) = chunk.take_lost() {
            self.lose(lost)?;
        }
        let is_owed = matches!(self.files[file], OutputFile::Text { owes_line_end: true, .. });
        let owed = if is_owed { self.compressed(b"\n".into())? } else { Vec::new() };
        let appended = match (&mut self.files[file], chunk.0) {
            (
                OutputFile::Text { sink, owes_line_end },
                Encoded::Text { bytes, owes_line_end: owes, .. },
            ) => {
                *owes_line_end = owes;
                sink.write_all(&owed).and_then(|()| sink.write_all(&bytes))
            }
            #[cfg(feature = "parquet")]
            (OutputFile::Parquet(writer), Encoded::Parquet(group)) => writer.append(group),
            _ => bail!(Internal, "rows were written to a file that is closed"),
        };
        appended.map_err(|error| cannot_write(&self.target.path, error))
    }

    pub fn close(&mut self, file: usize) -> Result<()> {
        match std::mem::replace(&mut self.files[file], OutputFile::Closed) {
            #[cfg(feature = "parquet")]
            OutputFile::Parquet(writer) => {
                writer.finish().map_err(|error| cannot_write(&self.target.path, error))
            }
            _ => Ok(()),
        }
    }

    /// Closes every file. Returns them, to be published, and any warning.
    pub fn finish(mut self) -> Result<(Staging, Option<String>)> {
        (0..self.files.len()).try_for_each(|file| self.close(file))?;
        let warning = self.lost.map(|LostValues { count, first, .. }| {
            format!(
                "{}: {count} of the values will not read back as they are; the first: {first}",
                self.target
            )
        });
        Ok((self.staging, warning))
    }
}

struct Sink {
    path: PathBuf,
    /// The only file of an export stays open, for it may be a pipe.
    held: Option<File>,
}

impl Sink {
    fn open(&self) -> io::Result<File> {
        use std::os::fd::AsFd;
        // Opening it by name would give a second position in a file that standard output is redirected to.
        match descriptor(&self.path) {
            Some(1) => io::stdout().as_fd().try_clone_to_owned().map(File::from),
            Some(2) => io::stderr().as_fd().try_clone_to_owned().map(File::from),
            _ => File::options().append(true).open(&self.path),
        }
    }
}

impl Write for Sink {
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
