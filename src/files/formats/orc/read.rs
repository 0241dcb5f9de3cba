//! Opens an ORC file by its footer, and reads each stripe as one piece.

use std::sync::Arc;

use prost::Message;

use super::columns::{ColumnReader, TimeRules};
use super::decode_runs::BooleanReader;
use super::messages::{CalendarKind, Footer, PostScript, StreamKind, StripeInformation};
use super::schema::{self, SchemaNode};
use super::streams::StreamCompression;
use super::stripe::{Stripe, read_footer};
use crate::base::error::{Error, Result, bail};
use crate::files::binary::allowance::Allowance;
use crate::files::binary::calendar::Calendar;
use crate::files::binary::guard::damaged;
use crate::files::binary::pieces::pieces_by_group;
use crate::files::binary::typed::converted;
use crate::files::binary::zone::ZoneRules;
use crate::files::content::{Content, OpenedFile, ScanRequest};
use crate::files::input::{FileReader, InputFile};
use crate::files::piece::{Batches, FilePiece, batches_from, reader_of};
use crate::files::table_formats::TableFormat;
use crate::types::{BATCH_ROWS, Batch};

/// The columns of every file of a transactional Hive table, whose rows are inserts and deletes.
const ACID_COLUMNS: [&str; 6] =
    ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];

/// The number of the Java library among ORC's writers. Old files, which are all its, name none.
const JAVA_WRITER: u32 = 0;

#[derive(Debug)]
struct OrcFile {
    fields: Vec<SchemaNode>,
    stripes: Vec<StripeInformation>,
    rows: u64,
    compression: StreamCompression,
    time: TimeRules,
}

pub fn open(input: &InputFile) -> Result<OpenedFile> {
    open_by_footer(&input.open()?)
        .map_err(|error| error.context(format_args!("cannot read {} as ORC", input.name)))
}

fn open_by_footer(file: &FileReader) -> Result<OpenedFile> {
    let (footer, compression) = read_tail(file)?;
    if footer.encryption.is_some() {
        bail!(Unsupported, "it is encrypted");
    }
    let (names, fields): (Vec<_>, Vec<_>) = schema::read(&footer.types)?.into_iter().unzip();
    if names == ACID_COLUMNS {
        return Err(TableFormat::HiveAcid.refusal("it"));
    }
    let rows = footer.number_of_rows();
    let mut stripe_rows = footer.stripes.iter().map(StripeInformation::number_of_rows);
    if stripe_rows.try_fold(0, u64::checked_add) != Some(rows) {
        return Err(damaged("its row counts disagree"));
    }
    // Old versions of Hive wrote `_col0`, `_col1` and so on in place of names.
    let is_numbered = names.iter().enumerate().all(|(index, name)| *name == format!("_col{index}"));
    let types = fields.iter().map(|field| field.data_type.clone());
    let time = time_rules(&footer);
    Ok(OpenedFile {
        is_named: !is_numbered,
        fields: names.into_iter().zip(types).collect(),
        spelling: Default::default(),
        warnings: Vec::new(),
        content: Arc::new(OrcFile { fields, stripes: footer.stripes, rows, compression, time }),
    })
}

/// A file ends with its footer, its postscript, and one byte for the postscript's length.
fn read_tail(file: &FileReader) -> Result<(Footer, StreamCompression)> {
    let before =
        |end: u64, length: u64| end.checked_sub(length).ok_or_else(|| damaged("it is too short"));
    let postscript_end = before(file.bytes, 1)?;
    let postscript_length = file.range(postscript_end, 1)?[0].into();
    let postscript_start = before(postscript_end, postscript_length)?;
    let postscript = file.range(postscript_start, postscript_length)?;
    let postscript = PostScript::decode(&postscript[..]).map_err(damaged)?;
    if let [major, minor, ..] = postscript.version[..]
        && major > 0
    {
        bail!(
            Unsupported,
            "it has version {major}.{minor} of the format, and skep reads up to 0.12"
        );
    }
    let compression = StreamCompression::of(&postscript)?;
    let footer_start = before(postscript_start, postscript.footer_length())?;
    Ok((read_footer(file, footer_start, postscript.footer_length(), compression)?, compression))
}

/// Only Java has the hybrid calendar, which it uses unless the footer says otherwise.
fn time_rules(footer: &Footer) -> TimeRules {
    let is_java = footer.writer() == JAVA_WRITER;
    let calendar = match footer.calendar() {
        CalendarKind::JulianGregorian => Calendar::Hybrid,
        CalendarKind::Unknown if is_java => Calendar::Hybrid,
        CalendarKind::Unknown | CalendarKind::ProlepticGregorian => Calendar::Proleptic,
    };
    TimeRules { calendar, zones: if is_java { ZoneRules::OldJava } else { ZoneRules::Database } }
}

impl Content for OrcFile {
    fn estimated_rows(&self) -> u64 {
        self.rows
    }

    fn pieces(self: Arc<Self>, request: Arc<ScanRequest>) -> Vec<FilePiece> {
        let row_counts = self.stripes.iter().map(StripeInformation::number_of_rows);
        pieces_by_group(&self, row_counts, &request, |file, index, first_row, request| {
            file.read(index, first_row, request).map(reader_of)
        })
    }
}

impl OrcFile {
    fn read(&self, index: usize, mut next_row: u64, request: Arc<ScanRequest>) -> Result<Batches> {
        let name = request.input.name.clone();
        let in_file =
            move |error: Error| error.context(format_args!("cannot read {name}, stripe {index}"));
        let mut readers = self.column_readers(index, &request).map_err(&in_file)?;
        let nodes = request.fields.iter().map(|wanted| &self.fields[wanted.field]);
        let types: Vec<_> = nodes.map(|node| node.data_type.clone()).collect();
        let end = next_row + self.stripes[index].number_of_rows();

        // Nothing says how large a row is, so batches begin small and grow while they stay light.
        let mut batch_rows = 16;
        Ok(batches_from(move || {
            let rows = (end - next_row).min(batch_rows as u64) as usize;
            if rows == 0 {
                return Ok(None);
            }
            let mut allowance = Allowance::new(request.memory_bytes);
            let mut columns = Vec::with_capacity(readers.len());
            for (reader, wanted) in readers.iter_mut().zip(&request.fields) {
                let in_column =
                    |error: Error| error.context(format_args!("column {}", wanted.name));
                columns
                    .push(reader.read(rows, &mut allowance).map_err(in_column).map_err(&in_file)?);
            }
            let row_bytes = allowance.spent() / rows + 1;
            batch_rows = (request.block_bytes / row_bytes).clamp(1, BATCH_ROWS);
            let rows_before = next_row;
            next_row += rows as u64;
            converted(Batch::new(columns, rows), &types, rows_before, &request).map(Some)
        }))
    }

    fn column_readers(&self, index: usize, request: &ScanRequest) -> Result<Vec<ColumnReader>> {
        let stripe = Stripe::open(request.input.open()?, &self.stripes[index], self.compression)?;
        let has_root_struct = self.fields.first().is_some_and(|field| field.column > 0);
        if has_root_struct && has_null_rows(&stripe, self.stripes[index].number_of_rows())? {
            bail!(Unsupported, "it has whole rows that are NULL");
        }
        let mut allowance = Allowance::new(request.memory_bytes);
        let nodes = request.fields.iter().map(|wanted| &self.fields[wanted.field]);
        nodes.map(|node| ColumnReader::new(node, &stripe, self.time, &mut allowance)).collect()
    }
}

/// Whether the struct that holds the columns is ever NULL itself. No table's is.
fn has_null_rows(stripe: &Stripe, rows: u64) -> Result<bool> {
    if !stripe.has_stream(0, StreamKind::Present) {
        return Ok(false);
    }
    let mut present = BooleanReader::new(stripe.stream(0, StreamKind::Present)?);
    for start in (0..rows).step_by(BATCH_ROWS) {
        let count = (rows - start).min(BATCH_ROWS as u64) as usize;
        if present.read(count)?.count_set_bits() < count {
            return Ok(true);
        }
    }
    Ok(false)
}
