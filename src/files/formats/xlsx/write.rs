//! Writes rows as a workbook of one sheet.
//!
//! Invariant: no cell is a formula, and no value is changed to fit a cell. A number or a time that
//! a sheet would round, or cannot show, is written as text.

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};

use parking_lot::Mutex;
use rust_xlsxwriter::{Format, Workbook, XlsxError};

use super::cell::{DAY_OF_1970, FIRST_SOUND_DAY, NANOS_PER_MILLISECOND};
use crate::base::error::{Result, bail};
use crate::files::encoder::{
    Compression, EncodedRows, FileEncoder, FileSpec, FileWriter, Sink, cannot_write,
    unknown_write_option,
};
use crate::files::options::flag;
use crate::types::format::{plain_text, write_json};
use crate::types::parse::{NANOS_PER_DAY, parse_double};
use crate::types::{Batch, Column, DataType, Scalar};

const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
const MAX_CHARACTERS: usize = 32_767;

/// A sheet keeps fifteen digits of a number that is typed or edited.
const EXACT_BELOW: u128 = 10u128.pow(15);

#[derive(Debug)]
pub struct XlsxEncoder {
    sheet: String,
    has_header: bool,
}

impl Default for XlsxEncoder {
    fn default() -> Self {
        Self { sheet: "Sheet1".into(), has_header: true }
    }
}

enum OutputCell {
    Empty,
    Boolean(bool),
    Number(f64),
    /// These two are in days, as a sheet counts them.
    Date(f64),
    Timestamp(f64),
    Text(String),
}

impl FileEncoder for XlsxEncoder {
    fn set_option(&mut self, name: &str, value: &str) -> Result<()> {
        match name {
            "sheet" => self.sheet = value.into(),
            "header" => self.has_header = flag(name, value)?,
            _ => return Err(unknown_write_option(name, "sheet header")),
        }
        Ok(())
    }

    fn default_compression(&self) -> Compression {
        Compression::None
    }

    fn supports(&self, compression: Compression) -> bool {
        compression == Compression::None
    }

    fn chunk_rows(&self) -> usize {
        8 << 10
    }

    fn extension(&self, _compression: Compression) -> String {
        ".xlsx".into()
    }

    fn create(&self, sink: Sink, spec: FileSpec) -> Result<Box<dyn FileWriter>> {
        if spec.columns.len() > MAX_COLUMNS {
            bail!(Limit, "a sheet has at most {MAX_COLUMNS} columns");
        }
        let mut workbook = Workbook::new();
        attempt(|| {
            // Rows go to a temporary file as they come.
            let sheet = workbook.add_worksheet_with_constant_memory()?.set_name(&self.sheet)?;
            for (column, (name, data_type)) in (0..).zip(spec.columns) {
                // A column that is too narrow shows a date as `####`.
                let least_width = if *data_type == DataType::Timestamp { 24 } else { 12 };
                sheet
                    .set_column_width(column, name.chars().count().clamp(least_width, 60) as f64)?;
                if self.has_header {
                    sheet.write_string_with_format(0, column, name, &Format::new().set_bold())?;
                }
            }
            Ok(())
        })
        .map_err(|error| cannot_write(spec.target, error))?;
        let next_row = self.has_header.into();
        Ok(Box::new(XlsxWriter { workbook: Mutex::new(workbook), sink, next_row }))
    }

    fn encode(&self, rows: &Batch, spec: FileSpec) -> Result<EncodedRows> {
        let mut encoded: Vec<Vec<OutputCell>> = Vec::with_capacity(rows.rows);
        for row in 0..rows.rows {
            let cells = rows.columns.iter().zip(spec.columns).map(|(column, (name, data_type))| {
                match output_cell(column, row, data_type) {
                    OutputCell::Text(text) if text.encode_utf16().count() > MAX_CHARACTERS => {
                        bail!(Data, "column {name}: a value is longer than the {MAX_CHARACTERS} characters of a cell")
                    }
                    cell => Ok(cell),
                }
            });
            encoded.push(cells.collect::<Result<_>>()?);
        }
        Ok(EncodedRows::new(encoded, None))
    }
}

fn output_cell(column: &Column, row: usize, data_type: &DataType) -> OutputCell {
    let text = || {
        let mut text = Vec::new();
        let spell = if data_type.is_nested() { write_json } else { plain_text };
        spell(&mut text, column, row, data_type);
        text
    };
    let nanos_per_day = i128::from(NANOS_PER_DAY);
    let first_sound_day = i128::from(FIRST_SOUND_DAY - DAY_OF_1970);
    match (column.scalar(row), data_type) {
        (Scalar::Null, _) => OutputCell::Empty,
        (Scalar::Bool(value), _) => OutputCell::Boolean(value),
        (Scalar::Int(day), DataType::Date) if day >= first_sound_day => {
            OutputCell::Date((day as i64 + DAY_OF_1970) as f64)
        }
        (Scalar::Int(time), DataType::Timestamp)
            if time >= first_sound_day * nanos_per_day && time % NANOS_PER_MILLISECOND == 0 =>
        {
            let since_1900 = time + i128::from(DAY_OF_1970) * nanos_per_day;
            OutputCell::Timestamp((since_1900 / NANOS_PER_MILLISECOND) as f64 / 86_400_000.0)
        }
        // By way of its text, the FLOAT 0.1 is the number 0.1.
        (value, _)
            if data_type.is_numeric()
                && is_exact(&value)
                && let Some(number) = parse_double(&text()) =>
        {
            OutputCell::Number(number)
        }
        _ => OutputCell::Text(String::from_utf8_lossy(&text()).into()),
    }
}

fn is_exact(number: &Scalar) -> bool {
    let Some(mut digits) = number.as_int().map(i128::unsigned_abs) else {
        return number.as_float().is_some_and(f64::is_finite);
    };
    while digits >= EXACT_BELOW && digits % 10 == 0 {
        digits /= 10;
    }
    digits < EXACT_BELOW
}

struct XlsxWriter {
    /// The lock is never taken. It makes the writer `Sync`.
    workbook: Mutex<Workbook>,
    sink: Sink,
    next_row: u32,
}

impl FileWriter for XlsxWriter {
    fn append(&mut self, chunk: EncodedRows) -> io::Result<()> {
        let rows: Vec<Vec<OutputCell>> = chunk.into_encoded();
        if rows.len() > (MAX_ROWS - self.next_row) as usize {
            return Err(io::Error::other(format!("a sheet has at most {MAX_ROWS} rows")));
        }
        let date = Format::new().set_num_format("yyyy-mm-dd");
        let timestamp = Format::new().set_num_format("yyyy-mm-dd hh:mm:ss");
        // In a cell that is formatted as text, even editing makes no formula.
        let text_format = Format::new().set_num_format("@");
        attempt(|| {
            let sheet = self.workbook.get_mut().worksheet_from_index(0)?;
            for cells in rows {
                let row = self.next_row;
                for (column, cell) in (0..).zip(cells) {
                    match cell {
                        OutputCell::Empty => continue,
                        OutputCell::Boolean(value) => sheet.write_boolean(row, column, value),
                        OutputCell::Number(number) => sheet.write_number(row, column, number),
                        OutputCell::Date(days) => {
                            sheet.write_number_with_format(row, column, days, &date)
                        }
                        OutputCell::Timestamp(days) => {
                            sheet.write_number_with_format(row, column, days, &timestamp)
                        }
                        OutputCell::Text(text) => {
                            sheet.write_string_with_format(row, column, text, &text_format)
                        }
                    }?;
                }
                self.next_row += 1;
            }
            Ok(())
        })
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        // The sink opens its file for each write.
        let mut sink = io::BufWriter::with_capacity(1 << 20, &mut self.sink);
        attempt(|| self.workbook.get_mut().save_to_writer(&mut sink))?;
        sink.flush()
    }
}

/// The crate panics if it cannot write to its temporary file, as when the disk is full.
fn attempt(write: impl FnOnce() -> Result<(), XlsxError>) -> io::Result<()> {
    match panic::catch_unwind(AssertUnwindSafe(write)) {
        Ok(Ok(())) => Ok(()),
        Ok(Err(XlsxError::IoError(error))) => Err(error),
        Ok(Err(error)) => Err(io::Error::other(error.to_string())),
        Err(_) => Err(io::Error::other("the workbook's temporary file could not be written")),
    }
}
