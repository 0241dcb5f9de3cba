//! Writes rows to many files at once, in bounded memory.
//!
//! Rows gather per file until they make a chunk. As many chunks as there are threads are then
//! encoded at once and appended in turn.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::base::memory::Reservation;
use crate::exec::OperatorContext;
use crate::exec::parallel::map_in_parallel;
use crate::files::ExportFiles;
use crate::types::sort_key::encode_rows;
use crate::types::{Batch, Column, ColumnBuilder, DataType, SortOrder};

/// The rows that have each key, in order of first appearance.
pub fn rows_by_key(batch: &Batch, keys: &[usize]) -> Vec<(Vec<u8>, Vec<u32>)> {
    if keys.is_empty() {
        return vec![(Vec::new(), (0..batch.rows as u32).collect())];
    }
    let columns: Vec<(&Column, _)> =
        keys.iter().map(|&position| (&batch.columns[position], SortOrder::ASCENDING)).collect();
    let encoded = encode_rows(&columns, batch.rows);
    let mut groups = Vec::<(Vec<u8>, Vec<u32>)>::new();
    let mut numbers = foldhash::HashMap::default();
    for (row, key) in encoded.iter().enumerate() {
        let number = *numbers.entry(key).or_insert_with(|| {
            groups.push((key.into(), Vec::new()));
            groups.len() - 1
        });
        groups[number].1.push(row as u32);
    }
    groups
}

/// The order in which the files' rows arrive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileOrder {
    /// A file is complete once the next has begun.
    OneAtATime,
    Interleaved,
}

/// Gathers rows into chunks, and writes them to their files, which are known by number.
pub struct ChunkWriter<'a> {
    pub output: ExportFiles,
    types: Vec<DataType>,
    order: FileOrder,
    by_key: HashMap<Vec<u8>, usize>,
    /// Two keys may have one name: NULL and the empty string.
    by_name: HashMap<PathBuf, usize>,
    /// For each file, the rows that are not yet a chunk.
    gathering: Vec<Vec<ColumnBuilder>>,
    gathering_bytes: usize,
    /// Rows to encode and append to a file, or `None` to close it.
    queue: Vec<(usize, Option<Batch>)>,
    queued_bytes: usize,
    reservation: Reservation,
    context: &'a OperatorContext,
}

impl<'a> ChunkWriter<'a> {
    const MAX_CHUNK_BYTES: usize = 128 << 20;

    pub fn new(output: ExportFiles, order: FileOrder, context: &'a OperatorContext) -> Self {
        Self {
            types: output.types(),
            output,
            order,
            by_key: HashMap::new(),
            by_name: HashMap::new(),
            gathering: Vec::new(),
            gathering_bytes: 0,
            queue: Vec::new(),
            queued_bytes: 0,
            reservation: context.reservation(),
            context,
        }
    }

    /// The number of the file for a key. It is created if it is new.
    pub fn file_for(
        &mut self,
        key: &[u8],
        name: impl FnOnce(&ExportFiles) -> PathBuf,
    ) -> Result<usize> {
        if let Some(&file) = self.by_key.get(key) {
            return Ok(file);
        }
        let name = name(&self.output);
        if !self.by_name.contains_key(&name) {
            if self.order == FileOrder::OneAtATime
                && let Some(last) = self.gathering.len().checked_sub(1)
            {
                self.enqueue(last)?;
                self.queue.push((last, None));
            }
            let file = self.create(&name)?;
            self.by_name.insert(name.clone(), file);
        }
        self.by_key.insert(key.into(), self.by_name[&name]);
        Ok(self.by_name[&name])
    }

    /// Begins a file. Files are numbered in the order that they are created.
    pub fn create(&mut self, name: &Path) -> Result<usize> {
        let file = self.output.create(name)?;
        self.gathering.push(Vec::new());
        Ok(file)
    }

    pub fn add(&mut self, file: usize, rows: &Batch) -> Result<()> {
        let chunk_rows = self.output.chunk_rows();
        let mut done = 0;
        // Encoding a chunk takes about as much memory again, and so does the queue.
        let budget = self.context.memory_per_thread() / 3;
        while done < rows.rows {
            let before = bytes_of(&self.gathering[file]);
            let builders = &mut self.gathering[file];
            if builders.is_empty() {
                *builders = self.types.iter().map(ColumnBuilder::new).collect();
            }
            let count = (rows.rows - done).min(chunk_rows - builders[0].len());
            for (builder, column) in builders.iter_mut().zip(&rows.columns) {
                builder.append(&column.slice(done, count));
            }
            let bytes = bytes_of(builders);
            done += count;
            self.gathering_bytes = self.gathering_bytes + bytes - before;
            if builders[0].len() == chunk_rows || bytes >= budget.min(Self::MAX_CHUNK_BYTES) {
                self.enqueue(file)?;
            }
        }
        // Many files may each hold less than a chunk, and too much together.
        if self.gathering_bytes > budget * self.context.threads() {
            for file in 0..self.gathering.len() {
                self.enqueue(file)?;
            }
        }
        self.reservation.resize(self.gathering_bytes + self.queued_bytes);
        Ok(())
    }

    /// Makes a chunk of a file's gathered rows, and writes the queue once it has a chunk for each
    /// thread.
    fn enqueue(&mut self, file: usize) -> Result<()> {
        let builders = std::mem::take(&mut self.gathering[file]);
        let Some(rows) = builders.first().map(ColumnBuilder::len) else { return Ok(()) };
        let bytes = bytes_of(&builders);
        self.gathering_bytes -= bytes;
        self.queued_bytes += bytes;
        let columns = builders.into_iter().map(ColumnBuilder::finish).collect();
        self.queue.push((file, Some(Batch::new(columns, rows))));
        let chunks = self.queue.iter().filter(|(_, rows)| rows.is_some()).count();
        if chunks >= self.context.threads() { self.write_queue() } else { Ok(()) }
    }

    fn write_queue(&mut self) -> Result<()> {
        let encode = |(file, rows): (usize, Option<Batch>)| {
            Ok((file, rows.map(|rows| self.output.encode(&rows)).transpose()?))
        };
        for (file, chunk) in map_in_parallel(self.context, std::mem::take(&mut self.queue), encode)?
        {
            match chunk {
                Some(chunk) => self.output.append(file, chunk)?,
                None => self.output.close(file)?,
            }
        }
        self.queued_bytes = 0;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        for file in 0..self.gathering.len() {
            self.enqueue(file)?;
        }
        self.write_queue()?;
        self.context.check_cancel()?;
        let (files, warning) = self.output.finish()?;
        if let Some(warning) = warning {
            self.context.warn(warning);
        }
        self.context.execution.report.exports.lock().add(files)
    }
}

fn bytes_of(builders: &[ColumnBuilder]) -> usize {
    builders.iter().map(ColumnBuilder::memory_bytes).sum()
}
