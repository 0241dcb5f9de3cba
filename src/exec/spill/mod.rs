//! Temporary files of batches.

use super::Context;
use super::source::{Cursor, SourceRef};
use crate::error::Result;
use crate::expr::{ColumnId, Field};
use crate::plan::*;
use crate::types::filter::ColumnFilter;
use crate::types::{Batch, DataType, SortOrder};

/// An unlinked temporary file that any number of threads append compressed, checksummed blocks to. Cheap to clone.
#[derive(Clone)]
pub struct SpillFile;

/// Some batches in a spill file. It keeps the file alive, is cheap to clone, and can be read many times.
#[derive(Clone)]
pub struct SpilledBlock;

impl SpillFile {
    /// The file itself is made on the first write.
    pub fn new(context: &Context) -> Self {
        todo!()
    }
    /// Writes one batch of any size and form, and counts the bytes as spilled.
    pub fn write(&self, batch: &Batch) -> Result<SpilledBlock> {
        todo!()
    }
}

impl SpilledBlock {
    pub fn rows(&self) -> usize {
        todo!()
    }
    /// The size of the batch once read.
    pub fn flat_bytes(&self) -> usize {
        todo!()
    }
    pub fn read(&self) -> Result<Batch> {
        todo!()
    }
}
