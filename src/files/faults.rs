//! What becomes of a bad value or row: an error, a NULL, or a reject.
//!
//! Invariant: whatever is dropped or changed while reading is either an error or counted in a warning.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::content::Request;
use crate::error::{Result, error};
use crate::types::{Batch, ColumnBuilder, DataType, Scalar};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Policy {
    #[default]
    Fail,
    /// Hive's rule: a bad or missing field is NULL, and a spare one is dropped.
    Null,
    /// A row with a fault is left out.
    Skip,
    /// The faults themselves are the rows, with the columns of [`reject_columns`].
    Only,
}

pub fn reject_columns() -> Vec<(String, DataType)> {
    let column = |name: &str| (name.into(), if name == "line" { DataType::BigInt } else { DataType::String });
    ["file", "line", "column_name", "value", "reason", "row_text"].map(column).into()
}

/// The things that warnings count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    BadField,
    ShortRow,
    LongRow,
    SkippedRow,
    EmptyRowAtEnd,
    UnknownKey,
    Windows1252,
    InvalidText,
}

/// Something wrong in one row.
#[derive(Debug)]
pub struct Fault {
    pub column: Option<String>,
    pub value: Option<String>,
    /// Follows the value, if there is one: `is not a DATE`.
    pub reason: String,
    pub hint: Option<String>,
}

impl Fault {
    pub fn of_row(reason: String, hint: &str) -> Self {
        Self { column: None, value: None, reason, hint: (!hint.is_empty()).then(|| hint.into()) }
    }

    pub fn of_value(column: &str, value: &[u8], reason: String, hint: &str) -> Self {
        Self {
            column: Some(column.into()),
            value: Some(String::from_utf8_lossy(value).into()),
            ..Self::of_row(reason, hint)
        }
    }

    pub fn describe(&self) -> String {
        self.value.as_ref().map_or_else(|| self.reason.clone(), |value| format!("{} {}", shown(value), self.reason))
    }
}

/// Text from a file, made short and safe for a terminal.
pub fn shown(text: &str) -> String {
    const MOST_CHARACTERS: usize = 80;
    let safe = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    let start: String = text.chars().take(MOST_CHARACTERS).map(safe).collect();
    format!("\"{start}{}\"", if text.chars().nth(MOST_CHARACTERS).is_some() { "..." } else { "" })
}

/// Where a row is in its file.
pub struct Place<'a> {
    /// `line` or `row`.
    pub unit: &'static str,
    pub number: u64,
    pub text: Option<&'a [u8]>,
}

/// The faults of one batch. Only those that the policy will show are spelt out.
pub struct Faults {
    policy: Policy,
    kept: Vec<(usize, Event, Fault)>,
    counts: BTreeMap<Event, u64>,
}

impl Faults {
    pub fn new(policy: Policy) -> Self {
        Self { policy, kept: Vec::new(), counts: BTreeMap::new() }
    }

    #[cold]
    pub fn add(&mut self, row: usize, event: Event, fault: &dyn Fn() -> Fault) {
        *self.counts.entry(event).or_default() += 1;
        let is_shown = |&(earlier, kind, _): &(usize, Event, Fault)| kind == event && earlier <= row;
        if self.policy >= Policy::Skip || !self.kept.iter().any(is_shown) {
            self.kept.push((row, event, fault()));
        }
    }

    /// Applies the policy to a batch of the request's fields, in which each bad value is NULL.
    /// `locate` is called with ascending rows.
    pub fn settle<'a>(
        mut self,
        batch: Batch,
        request: &Request,
        locate: &mut dyn FnMut(usize) -> Place<'a>,
    ) -> Result<Batch> {
        self.add_nulls(&batch, request);
        self.kept.sort_by_key(|&(row, ..)| row);
        if self.policy >= Policy::Skip {
            self.kept.dedup_by_key(|&mut (row, ..)| row);
        }
        let name = &request.input.name;
        let message = |place: &Place, fault: &Fault| {
            let column = fault.column.as_ref().map_or(String::new(), |column| format!(", column {column}"));
            format!("{name}, {} {}{column}: {}", place.unit, place.number, fault.describe())
        };
        match (self.policy, self.kept.first()) {
            (Policy::Only, _) => Ok(self.into_rejects(name, locate)),
            (_, None) => Ok(batch),
            (Policy::Fail, Some((row, _, fault))) => {
                let error = error!(Data, "{}", message(&locate(*row), fault));
                Err(fault.hint.iter().fold(error, |error, hint| error.with_hint(hint)))
            }
            (Policy::Null, _) => {
                for (row, event, fault) in &self.kept {
                    if let Some(count) = self.counts.remove(event) {
                        let place = locate(*row);
                        request.count(*event, count, place.number, message(&place, fault));
                    }
                }
                Ok(batch)
            }
            (Policy::Skip, Some((row, _, fault))) => {
                let place = locate(*row);
                request.count(Event::SkippedRow, self.kept.len() as u64, place.number, message(&place, fault));
                let is_good = |row: &u32| self.kept.binary_search_by_key(&(*row as usize), |&(row, ..)| row).is_err();
                Ok(batch.gather(&(0..batch.rows as u32).filter(is_good).collect::<Vec<_>>()))
            }
        }
    }

    fn add_nulls(&mut self, batch: &Batch, request: &Request) {
        for (wanted, column) in request.fields.iter().zip(&batch.columns) {
            if wanted.not_null && column.nulls().is_some() && self.policy != Policy::Null {
                let reason = || "the value is NULL, and the column is NOT NULL".to_string();
                let fault = || Fault { column: Some(wanted.name.clone()), ..Fault::of_row(reason(), "") };
                (0..batch.rows)
                    .filter(|&row| column.is_null(row))
                    .for_each(|row| self.add(row, Event::BadField, &fault));
            }
        }
    }

    fn into_rejects<'a>(self, file: &str, locate: &mut dyn FnMut(usize) -> Place<'a>) -> Batch {
        let mut columns: Vec<_> = reject_columns().iter().map(|(_, data_type)| ColumnBuilder::new(data_type)).collect();
        for (row, _, fault) in &self.kept {
            let Place { number, text, .. } = locate(*row);
            let (text, reason) = (text.map(|text| String::from_utf8_lossy(text)), fault.describe());
            let values: [Scalar; 6] = [
                file.into(),
                (number as i64).into(),
                fault.column.as_deref().into(),
                fault.value.as_deref().into(),
                reason.as_str().into(),
                text.as_deref().map(|text| text.trim_end_matches(['\r', '\n'])).into(),
            ];
            columns.iter_mut().zip(&values).for_each(|(column, value)| column.push(value));
        }
        Batch::new(columns.into_iter().map(ColumnBuilder::finish).collect(), self.kept.len())
    }
}

/// The events of one scan, counted by all its threads.
#[derive(Clone, Debug, Default)]
pub struct Tally(Arc<Mutex<BTreeMap<Event, Counted>>>);

#[derive(Debug)]
struct Counted {
    count: u64,
    /// The earliest example, with its file's number and its line.
    first: ((usize, u64), String),
}

impl Tally {
    pub fn add(&self, event: Event, count: u64, position: (usize, u64), example: String) {
        let mut events = self.0.lock();
        let counted = events.entry(event).or_insert_with(|| Counted { count: 0, first: (position, example.clone()) });
        counted.count += count;
        if position < counted.first.0 {
            counted.first = (position, example);
        }
    }

    /// A line for each kind of event since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        let warning = |(event, Counted { count, first: (_, first) })| {
            let counted = |one: &str, many: &str| format!("{count} {}", if count == 1 { one } else { many });
            match event {
                Event::BadField => {
                    format!("{} read as NULL; the first: {first}", counted("bad field was", "bad fields were"))
                }
                Event::ShortRow => {
                    format!("{} filled with NULLs; the first: {first}", counted("short row was", "short rows were"))
                }
                Event::LongRow => format!(
                    "{} left out; the first: {first}",
                    counted("row had spare fields,", "rows had spare fields,")
                ),
                Event::SkippedRow => format!("{} rejected; the first: {first}", counted("row was", "rows were")),
                Event::EmptyRowAtEnd => format!(
                    "{} of separators alone skipped, at the end of {first}; keep_empty_rows = true keeps them",
                    counted("row", "rows")
                ),
                Event::UnknownKey => {
                    format!("{} no column, and left out; the first: {first}", counted("value had", "values had"))
                }
                Event::Windows1252 => {
                    format!("{first} is not UTF-8 and was read as Windows-1252; the option encoding names another")
                }
                Event::InvalidText => format!("{first} has bytes that are not UTF-8, which were read as U+FFFD"),
            }
        };
        std::mem::take(&mut *self.0.lock()).into_iter().map(warning).collect()
    }
}
