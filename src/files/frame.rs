//! A program's own Arrow data, read as a table. To a scan it is a file that needs no decoding.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;

use super::arrow::{from_array, from_dictionary, from_schema, from_type};
use super::content::{Content, ScanRequest};
use super::input::InputFile;
use super::names::distinct_names;
use super::options::ReadOptions;
use super::piece::{FilePiece, PieceReader};
use super::set::{FileColumnOrigin, FileSet, MemberFile, SetColumn};
use super::values::Spelling;
use crate::base::error::{Result, bail};
use crate::types::filter::ColumnFilter;
use crate::types::{BATCH_ROWS, Column};

/// The most rows that one thread takes at a time.
const PIECE_ROWS: usize = 16 * BATCH_ROWS;

/// Rows that a program holds, or can compute.
pub trait Frame: Debug + Send + Sync {
    fn estimated_rows(&self) -> u64;

    /// The batches have the given fields, in that order. Rows that fail a filter on a field may be
    /// left out.
    fn scan(&self, fields: &[usize], filters: &[(usize, ColumnFilter)]) -> Result<FrameRows>;
}

pub type BatchStream = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub enum FrameRows {
    /// All threads read these.
    Held(Vec<RecordBatch>),
    /// One thread reads these, as they come.
    Streamed(BatchStream),
}

/// The frame as a set of one file.
pub fn frame_as_files(name: &str, schema: &Schema, frame: Arc<dyn Frame>) -> Result<FileSet> {
    let (names, types): (Vec<_>, Vec<_>) = from_schema(schema)?.into_iter().unzip();
    if names.is_empty() {
        bail!(Invalid, "a table needs at least one column");
    }
    let columns = distinct_names(names.into_iter()).into_iter().zip(types);
    let mut set = FileSet::empty(name.into(), &ReadOptions::default());
    set.columns =
        columns.map(|(name, data_type)| SetColumn { name, data_type, not_null: false }).collect();
    set.members.push(MemberFile {
        input: InputFile::absent(name.as_ref()),
        content: Arc::new(FrameContent(frame)),
        origins: (0..set.columns.len()).map(FileColumnOrigin::Field).collect(),
        spelling: Spelling::default(),
        names: String::new(),
    });
    Ok(set)
}

#[derive(Debug)]
struct FrameContent(Arc<dyn Frame>);

impl Content for FrameContent {
    fn estimated_rows(&self) -> u64 {
        self.0.estimated_rows()
    }

    fn pieces(self: Arc<Self>, request: Arc<ScanRequest>) -> Vec<FilePiece> {
        let fields: Vec<_> = request.fields.iter().map(|field| field.field).collect();
        let rows = self.0.scan(&fields, &request.filters);
        let piece = |estimated_rows, stretches: Stretches| FilePiece {
            estimated_rows,
            open: Box::new(move || Ok(Box::new(FrameReader { stretches, window: None }))),
        };
        let batches = match rows {
            Ok(FrameRows::Held(batches)) => batches,
            Ok(FrameRows::Streamed(batches)) => {
                let stretches = batches.map(move |batch| Stretch::whole(batch?, &request));
                return vec![piece(self.estimated_rows(), Box::new(stretches))];
            }
            Err(error) => return vec![piece(1, Box::new([Err(error)].into_iter()))],
        };
        let mut pieces = Vec::new();
        for batch in batches {
            match Stretch::whole(batch, &request) {
                Err(error) => pieces.push(piece(1, Box::new([Err(error)].into_iter()))),
                Ok(mut rest) => {
                    while let Some(first) = rest.take_first(PIECE_ROWS) {
                        let rows = first.rows.len() as u64;
                        pieces.push(piece(rows, Box::new([Ok(first)].into_iter())));
                    }
                }
            }
        }
        pieces
    }
}

type Stretches = Box<dyn Iterator<Item = Result<Stretch>> + Send>;

/// Some neighbouring rows of one batch.
struct Stretch {
    columns: Arc<[FrameColumn]>,
    rows: Range<usize>,
}

/// One array of a batch.
struct FrameColumn {
    name: String,
    array: ArrayRef,
    /// The values of a dictionary, which are converted once for all of its rows.
    dictionary: OnceLock<Result<Arc<Column>>>,
}

impl Stretch {
    /// Fails unless the batch has the types that the frame was registered with.
    fn whole(batch: RecordBatch, request: &ScanRequest) -> Result<Self> {
        let frame = &request.input.name;
        if batch.num_columns() < request.fields.len() {
            bail!(Data, "{frame} gave fewer columns than it was asked for");
        }
        let mut columns = Vec::new();
        for (field, array) in request.fields.iter().zip(batch.columns()) {
            let name = format!("{frame}, column {}", field.name);
            let found = from_type(array.data_type())?;
            if found != field.data_type {
                bail!(Data, "{name} was registered as {}, and is now {found}", field.data_type);
            }
            columns.push(FrameColumn { name, array: array.clone(), dictionary: OnceLock::new() });
        }
        Ok(Self { columns: columns.into(), rows: 0..batch.num_rows() })
    }

    /// Cuts off up to `count` rows from the start. `None` if there are none.
    fn take_first(&mut self, count: usize) -> Option<Self> {
        let rows = self.rows.start..self.rows.end.min(self.rows.start + count);
        self.rows.start = rows.end;
        (!rows.is_empty()).then(|| Self { columns: self.columns.clone(), rows })
    }
}

impl FrameColumn {
    fn convert(&self, rows: &Range<usize>) -> Result<Column> {
        let array = self.array.slice(rows.start, rows.len());
        match array.as_any_dictionary_opt() {
            Some(codes) if !codes.values().is_empty() => {
                let convert = || from_array(codes.values()).map(Arc::new);
                let values = self.dictionary.get_or_init(convert).as_ref().map_err(Clone::clone)?;
                Ok(from_dictionary(codes, values))
            }
            _ => from_array(&array),
        }
    }
}

/// Converts a column of a window only when the scan asks for it.
struct FrameReader {
    stretches: Stretches,
    /// The current window, and what is left of its stretch.
    window: Option<(Stretch, Stretch)>,
}

impl PieceReader for FrameReader {
    fn advance(&mut self) -> Result<Option<usize>> {
        let mut rest = self.window.take().map(|(_, rest)| rest);
        loop {
            if let Some(mut rest) = rest
                && let Some(window) = rest.take_first(BATCH_ROWS)
            {
                let rows = window.rows.len();
                self.window = Some((window, rest));
                return Ok(Some(rows));
            }
            rest = self.stretches.next().transpose()?;
            if rest.is_none() {
                return Ok(None);
            }
        }
    }

    fn column(&mut self, position: usize) -> Result<Column> {
        let Some((window, _)) = &self.window else { bail!(Internal, "a frame has no window") };
        let column = &window.columns[position];
        column.convert(&window.rows).map_err(|error| error.context(&column.name))
    }
}
