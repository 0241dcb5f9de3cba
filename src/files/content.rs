//! What each format gives the rest of this module: a file's fields, and its rows in pieces that read in parallel.

use std::fmt::Debug;
use std::sync::Arc;

use super::input::Input;
use super::options::ReadOptions;
use super::policy::{Event, ExtraColumns, Policy};
use super::tally::Tally;
use super::values::Spelling;
use crate::base::error::{Error, Result};
use crate::catalog::TableColumn;
use crate::types::{Batch, DataType, Scalar};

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
pub struct Opened {
    /// A field's type is `Null` if nothing is known of it.
    pub fields: Vec<(String, DataType)>,
    /// Whether the names are the file's own.
    pub is_named: bool,
    /// What the file shows of how it spells numbers and dates.
    pub spelling: Spelling,
    pub warnings: Vec<String>,
    pub content: Arc<dyn Content>,
}

pub trait Content: Debug + Send + Sync {
    fn estimated_rows(&self) -> u64;

    /// In the file's order. The batches have the request's fields, or else its rejects.
    fn pieces(self: Arc<Self>, request: Arc<Request>) -> Vec<Piece>;

    /// What is recorded of a field's values, as `data_type`, in one piece or else in the whole file.
    fn bounds(
        &self,
        _piece: Option<usize>,
        _field: usize,
        _data_type: &DataType,
    ) -> Option<Bounds> {
        None
    }

    fn estimated_distinct(&self, _input: &Input, _field: usize) -> Option<u64> {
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

    fn pieces(self: Arc<Self>, _: Arc<Request>) -> Vec<Piece> {
        vec![Piece { estimated_rows: 1, open: Box::new(move || Err(self.0.clone())) }]
    }
}

/// One scan's use of one file.
pub struct Request {
    pub input: Input,
    /// The file's place in its set.
    pub number: usize,
    pub fields: Vec<Wanted>,
    pub policy: Policy,
    pub extra_columns: ExtraColumns,
    /// Settles what this file alone leaves open.
    pub spelling: Spelling,
    /// How much text a thread may hold at once.
    pub block_bytes: usize,
    pub tally: Tally,
}

impl Request {
    pub fn count(&self, event: Event, count: u64, line: u64, example: String) {
        self.tally.add(event, count, (self.number, line), example);
    }
}

/// A field of a file, and the column that it is read as.
pub struct Wanted {
    pub field: usize,
    pub name: String,
    pub data_type: DataType,
    pub not_null: bool,
}

pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

pub fn batches_from(mut next: impl FnMut() -> Result<Option<Batch>> + Send + 'static) -> Batches {
    Box::new(std::iter::from_fn(move || next().transpose()))
}

/// A unit of parallel work: a row group, a stripe, a block of text.
pub struct Piece {
    pub estimated_rows: u64,
    pub open: Box<dyn FnOnce() -> Result<Batches> + Send>,
}

/// A safe statement of some values: none is below `min` or above `max`, and at most `nulls` are NULL.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    pub min: Option<Scalar>,
    pub max: Option<Scalar>,
    pub nulls: u64,
    /// Whether it is known that there is no value but NULL.
    pub only_nulls: bool,
}

impl Bounds {
    pub fn of_constant(value: &Scalar, rows: u64) -> Self {
        match value {
            Scalar::Null => Self { nulls: rows, only_nulls: true, ..Self::default() },
            _ => Self { min: Some(value.clone()), max: Some(value.clone()), ..Self::default() },
        }
    }

    /// True of the values of all of `parts`, if there are any and each is known.
    pub fn union(parts: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        let both = |a: Self, b: Self| {
            let nulls = a.nulls.saturating_add(b.nulls);
            match (a.only_nulls, b.only_nulls) {
                (true, _) => Self { nulls, ..b },
                (_, true) => Self { nulls, ..a },
                _ => {
                    let (min, max) = (a.min.zip(b.min), a.max.zip(b.max));
                    Self {
                        min: min.map(|(a, b)| a.min(b)),
                        max: max.map(|(a, b)| a.max(b)),
                        nulls,
                        only_nulls: false,
                    }
                }
            }
        };
        parts.reduce(|a, b| Some(both(a?, b?)))?
    }
}
