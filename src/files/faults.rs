//! What becomes of a bad value or row: an error, a NULL, or a reject.
//!
//! Invariant: a value is dropped or changed only where the user, or the definition of an external
//! table, asks for that.

use std::collections::BTreeMap;

use super::content::ScanRequest;
use super::input::ENCODING_PROPERTY_HINT;
use super::names::shown;
use super::policy::{Event, ExtraColumns, FaultPolicy};
use super::values::Misfit;
use crate::base::error::{Result, error};
use crate::types::{Batch, ColumnBuilder, DataType, Scalar};

pub const LOAD_HINT: &str = "declare the table as its files are; or use COPY, which reads \
    headers and quotes and can set bad rows aside; or SET emulate=hive4 to load as Hive does";
const EXTERNAL_HINT: &str = "declare the table as its files are, with types that hold their \
    values; or SET emulate=hive4 to read as Hive does";

/// The hint for a fault that fails a scan. A fault's own hint names options, which only COPY and
/// the `read_` functions have.
fn hint_for(policy: FaultPolicy, event: Event, fault: &Fault) -> Option<&str> {
    match (policy, event) {
        (FaultPolicy::Fail, _) => fault.hint.as_deref(),
        (_, Event::InvalidText) => Some(ENCODING_PROPERTY_HINT),
        (FaultPolicy::FailLoad, _) => Some(LOAD_HINT),
        _ => Some(EXTERNAL_HINT),
    }
}

/// The columns of a table of rejects.
pub fn reject_columns() -> Vec<(String, DataType)> {
    let column = |name: &str| {
        (name.into(), if name == "line" { DataType::BigInt } else { DataType::String })
    };
    ["file", "line", "column_name", "value", "reason", "row_text"].map(column).into()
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
    /// An empty `hint` means that there is none.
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

    fn describe(&self) -> String {
        match &self.value {
            Some(value) => format!("{} {}", shown(value), self.reason),
            None => self.reason.clone(),
        }
    }

    /// `a.csv, line 3, column day: "x" is not a DATE`
    fn message(&self, file: &str, place: &RowLocation) -> String {
        let column =
            self.column.as_ref().map_or(String::new(), |column| format!(", column {column}"));
        format!("{file}, {} {}{column}: {}", place.unit, place.number, self.describe())
    }
}

/// Where a row is in its file.
pub struct RowLocation<'a> {
    /// `line` or `row`.
    pub unit: &'static str,
    pub number: u64,
    pub text: Option<&'a [u8]>,
}

/// The faults of one batch. All are counted, but only those that the policy may show are described.
pub struct BatchFaults {
    policy: FaultPolicy,
    extra_columns: ExtraColumns,
    described: Vec<RowFault>,
    counts: BTreeMap<Event, u64>,
}

struct RowFault {
    /// Within the batch.
    row: usize,
    event: Event,
    fault: Fault,
}

impl BatchFaults {
    pub fn new(request: &ScanRequest) -> Self {
        Self {
            policy: request.policy,
            extra_columns: request.extra_columns,
            described: Vec::new(),
            counts: BTreeMap::new(),
        }
    }

    #[cold]
    pub fn add(&mut self, row: usize, event: Event, fault: &dyn Fn() -> Fault) {
        *self.counts.entry(event).or_default() += 1;
        // An error or a warning shows only the earliest fault of its kind. Rejects need every one.
        let precedes = |other: &RowFault| other.event == event && other.row <= row;
        if self.policy.rejects_rows() || !self.described.iter().any(precedes) {
            self.described.push(RowFault { row, event, fault: fault() });
        }
    }

    /// Notes a value of `column` that cannot be read as `data_type`.
    #[cold]
    pub fn add_misfit(
        &mut self,
        row: usize,
        column: &str,
        value: &[u8],
        data_type: &DataType,
        misfit: Misfit,
    ) {
        let event = match misfit {
            Misfit::Extra if self.extra_columns == ExtraColumns::Ignore => return,
            Misfit::Extra | Misfit::RepeatedKey => Event::SpareValue,
            Misfit::Inexact | Misfit::HalfSurrogate => Event::LostValue,
            Misfit::Undecodable => Event::InvalidText,
            _ => Event::BadField,
        };
        self.add(row, event, &|| {
            Fault::of_value(column, value, misfit.reason(data_type), misfit.hint())
        });
    }

    /// Applies the policy to a batch of the request's fields.
    /// `locate` is called with ascending rows.
    pub fn apply_policy<'a>(
        mut self,
        batch: Batch,
        request: &ScanRequest,
        locate: &mut dyn FnMut(usize) -> RowLocation<'a>,
    ) -> Result<Batch> {
        self.add_nulls(&batch, request);
        self.described.sort_by_key(|found| found.row);
        if self.policy.rejects_rows() {
            // A row is rejected once, for the first fault that was found in it.
            self.described.dedup_by_key(|found| found.row);
        }
        let file = &request.input.name;
        if let Some(fatal) = self.described.iter().find(|found| self.policy.fails_at(found.event)) {
            let error = error!(Data, "{}", fatal.fault.message(file, &locate(fatal.row)));
            return Err(match hint_for(self.policy, fatal.event, &fatal.fault) {
                Some(hint) => error.with_hint(hint),
                None => error,
            });
        }
        match self.policy {
            FaultPolicy::Only => Ok(self.into_rejects(file, locate)),
            FaultPolicy::Skip => Ok(self.skip_rows(batch, request, locate)),
            FaultPolicy::Fail
            | FaultPolicy::FailLoad
            | FaultPolicy::NullIfMalformed
            | FaultPolicy::NullOrCut => {
                // The rows stay. Each kind of fault is counted, with its earliest as the example.
                for RowFault { row, event, fault } in &self.described {
                    if let Some(count) = self.counts.remove(event) {
                        let place = locate(*row);
                        request.count(*event, count, place.number, fault.message(file, &place));
                    }
                }
                Ok(batch)
            }
        }
    }

    /// The batch without the rows that have faults, which are counted.
    fn skip_rows<'a>(
        &self,
        batch: Batch,
        request: &ScanRequest,
        locate: &mut dyn FnMut(usize) -> RowLocation<'a>,
    ) -> Batch {
        let Some(first) = self.described.first() else { return batch };
        let place = locate(first.row);
        let example = first.fault.message(&request.input.name, &place);
        request.count(Event::SkippedRow, self.described.len() as u64, place.number, example);
        let is_good = |row: &u32| {
            self.described.binary_search_by_key(&(*row as usize), |found| found.row).is_err()
        };
        let good_rows: Vec<_> = (0..batch.rows as u32).filter(is_good).collect();
        batch.gather(&good_rows)
    }

    /// Notes the NULLs in columns that are NOT NULL.
    fn add_nulls(&mut self, batch: &Batch, request: &ScanRequest) {
        // These policies make NULLs of their own, for bad and missing fields.
        if matches!(self.policy, FaultPolicy::NullIfMalformed | FaultPolicy::NullOrCut) {
            return;
        }
        for (wanted, column) in request.fields.iter().zip(&batch.columns) {
            if wanted.not_null && column.nulls().is_some() {
                let reason = "the value is NULL, and the column is NOT NULL";
                let fault = || Fault {
                    column: Some(wanted.name.clone()),
                    ..Fault::of_row(reason.into(), "")
                };
                for row in (0..batch.rows).filter(|&row| column.is_null(row)) {
                    self.add(row, Event::BadField, &fault);
                }
            }
        }
    }

    fn into_rejects<'a>(
        self,
        file: &str,
        locate: &mut dyn FnMut(usize) -> RowLocation<'a>,
    ) -> Batch {
        let mut columns: Vec<_> =
            reject_columns().iter().map(|(_, data_type)| ColumnBuilder::new(data_type)).collect();
        for RowFault { row, fault, .. } in &self.described {
            let RowLocation { number, text, .. } = locate(*row);
            let text = text.map(|text| String::from_utf8_lossy(text));
            let reason = fault.describe();
            let values: [Scalar; 6] = [
                file.into(),
                (number as i64).into(),
                fault.column.as_deref().into(),
                fault.value.as_deref().into(),
                reason.as_str().into(),
                text.as_deref().map(|text| text.trim_end_matches(['\r', '\n'])).into(),
            ];
            for (column, value) in columns.iter_mut().zip(&values) {
                column.push(value);
            }
        }
        Batch::new(columns.into_iter().map(ColumnBuilder::finish).collect(), self.described.len())
    }
}
