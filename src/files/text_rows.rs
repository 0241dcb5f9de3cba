//! Rows as the lines of a Hive text table, in memory: what a script is sent and sends back, and
//! what a value passes through on its way into such a table.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::encoder::{Compression, FileEncoder, FileSpec, LostValues};
use super::format::Format;
use super::formats::HiveText;
use super::input::InputFile;
use super::set::FileSet;
use super::tally::FaultTally;
use crate::base::dialect::OnLoss;
use crate::base::error::Result;
use crate::catalog::{Table, TableColumn};
use crate::sql::FileFormat;
use crate::types::{Batch, DataType};

/// Writes and reads the lines of one table.
#[derive(Debug)]
pub struct TextRows {
    table: Table,
    columns: Vec<(String, DataType)>,
    encoder: Box<dyn FileEncoder>,
    pub on_loss: OnLoss,
}

impl TextRows {
    /// The lines have the table's stored columns, in UTF-8, with no header or footer.
    pub fn new(table: &Table, on_loss: OnLoss) -> Result<Self> {
        let mut file_format = with_table_properties(table);
        file_format
            .properties
            .retain(|key, _| !key.starts_with("skip.") && key != "serialization.encoding");
        let encoder = HiveText.encoder(Some(&file_format))?;
        let columns = table.columns.iter().map(|it| (it.name.clone(), it.data_type.clone()));
        Ok(Self {
            table: Table { file_format, properties: Default::default(), ..table.clone() },
            columns: columns.collect(),
            encoder,
            on_loss,
        })
    }

    pub fn columns(&self) -> &[TableColumn] {
        &self.table.columns
    }

    /// The lines of some rows, and the values that will not read back from them as they are.
    pub fn write(&self, rows: &Batch) -> Result<(Vec<u8>, Option<LostValues>)> {
        let spec = FileSpec {
            target: Path::new(&self.table.name.name),
            columns: &self.columns,
            compression: Compression::None,
        };
        let mut chunk = self.encoder.encode(rows, spec)?;
        let lost = chunk.lost.take();
        let text = SharedBytes::default();
        let mut writer = self.encoder.create(Box::new(text.clone()), spec)?;
        writer.append(chunk)?;
        writer.finish()?;
        Ok((std::mem::take(&mut text.0.lock()), lost))
    }

    /// The rows of some whole lines. Fields that are malformed, missing or spare go to `tally`.
    pub fn read(&self, text: &[u8], tally: &FaultTally) -> Result<Vec<Batch>> {
        const BLOCK_BYTES: usize = 1 << 20;
        let input = InputFile::of_bytes(&self.table.name.name, text)?;
        let lines = FileSet::open_lines(input, &self.table, self.on_loss)?;
        let columns: Vec<_> = (0..self.columns.len()).collect();
        let mut batches = Vec::new();
        for piece in
            lines.scan(&columns, &[], &|_| true, BLOCK_BYTES, text.len().max(BLOCK_BYTES), tally)
        {
            let mut reader = (piece.open)()?;
            while let Some(batch) = reader.next_batch(columns.len())? {
                batches.push(batch);
            }
        }
        Ok(batches)
    }
}

/// A table's format, with the table's own properties under those of its SerDe, as Hive gives them
/// to a SerDe.
pub fn with_table_properties(table: &Table) -> FileFormat {
    let mut properties = table.properties.clone();
    properties.extend(table.file_format.properties.clone());
    FileFormat { properties, ..table.file_format.clone() }
}

/// Bytes that can still be read after a writer has taken ownership of their sink.
#[derive(Clone, Default)]
struct SharedBytes(Arc<Mutex<Vec<u8>>>);

impl Write for SharedBytes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
