//! What each format gives the rest of this module: a file's fields, and its rows in pieces that
//! read in parallel.

use std::fmt::Debug;
use std::sync::Arc;

use super::bounds::Bounds;
use super::input::InputFile;
use super::options::ReadOptions;
use super::piece::FilePiece;
use super::policy::{Event, ExtraColumns, FaultPolicy};
use super::tally::{FaultPosition, FaultTally};
use super::values::Spelling;
use crate::base::error::Error;
use crate::catalog::TableColumn;
use crate::types::DataType;
use crate::types::filter::ColumnFilter;

/// What a format is told in order to open a file.
#[derive(Clone, Copy)]
pub struct Opening<'a> {
    pub options: &'a ReadOptions,
    /// The columns that the file is to fill. Without them, types are inferred.
    pub target: Option<&'a [TableColumn]>,
    /// The table's other columns, which the file's path fills.
    pub path_columns: &'a [String],
    /// The share of the file, from its start, that inference reads.
    pub sample_share: f64,
    pub threads: usize,
}

/// A file that has been opened and understood.
pub struct OpenedFile {
    /// A field's type is `Null` if nothing is known of it.
    pub fields: Vec<(String, DataType)>,
    /// Whether the names are the file's own.
    pub is_named: bool,
    /// What the file shows of how it spells numbers and dates.
    pub spelling: Spelling,
    pub warnings: Vec<String>,
    pub content: Arc<dyn Content>,
}

impl OpenedFile {
    /// A file that says nothing of its fields, but that a table says there are `width` of.
    pub fn by_position(width: usize, content: Arc<dyn Content>) -> Self {
        Self {
            fields: (0..width).map(|position| (format!("_c{position}"), DataType::Null)).collect(),
            is_named: false,
            spelling: Spelling::default(),
            warnings: Vec::new(),
            content,
        }
    }
}

/// The rows of one opened file.
pub trait Content: Debug + Send + Sync {
    fn estimated_rows(&self) -> u64;

    /// In the file's order. The batches have the request's fields, or else its rejects.
    fn pieces(self: Arc<Self>, request: Arc<ScanRequest>) -> Vec<FilePiece>;

    /// What is recorded of a field's values, as `data_type`, in one piece or else in the whole
    /// file.
    fn bounds(
        &self,
        _piece: Option<usize>,
        _field: usize,
        _data_type: &DataType,
    ) -> Option<Bounds> {
        None
    }

    /// How many different values a field has, if the file can tell cheaply.
    fn estimated_distinct(&self, _input: &InputFile, _field: usize) -> Option<u64> {
        None
    }
}

/// Content that fails only a scan that needs it, so that a filter can still leave it out.
#[derive(Debug)]
pub struct Unreadable(pub Error);

impl Content for Unreadable {
    fn estimated_rows(&self) -> u64 {
        1
    }

    fn pieces(self: Arc<Self>, _: Arc<ScanRequest>) -> Vec<FilePiece> {
        vec![FilePiece::of_batches(1, move || Err(self.0.clone()))]
    }
}

/// One scan's use of one file.
pub struct ScanRequest {
    pub input: InputFile,
    /// The file's place in its set.
    pub number: usize,
    pub fields: Vec<RequestedField>,
    /// Conditions on the file's fields. The scan tests them itself, so they only save work.
    pub filters: Vec<(usize, ColumnFilter)>,
    pub policy: FaultPolicy,
    pub extra_columns: ExtraColumns,
    /// What the set's files agree on. It decides what this file's own values leave ambiguous.
    pub spelling: Spelling,
    /// How much text a thread may hold at once.
    pub block_bytes: usize,
    /// The most that a thread may hold of what cannot be divided: a page, a block, a batch.
    pub memory_bytes: usize,
    pub tally: FaultTally,
}

impl ScanRequest {
    /// Records faults that the policy tolerates. `example` describes the first, which is on `line`.
    pub fn count(&self, event: Event, count: u64, line: u64, example: String) {
        self.tally.add(event, count, FaultPosition { file: self.number, line }, example);
    }
}

/// A field of a file, and the column that it is read as.
pub struct RequestedField {
    pub field: usize,
    pub name: String,
    pub data_type: DataType,
    pub not_null: bool,
}
