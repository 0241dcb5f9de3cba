//! What becomes of a bad value or row: an error, a NULL, or a reject.
//!
//! Invariant: a value is dropped or changed only where the user, or the definition of an external table, asks for that.

use std::collections::BTreeMap;

use super::content::Request;
use super::input::ENCODING_PROPERTY_HINT;
use super::names::shown;
use super::policy::{Event, ExtraColumns, Policy};
use super::values::Misfit;
use crate::base::error::{Error, Result, error};
use crate::types::{Batch, ColumnBuilder, DataType, Scalar};

pub const LOAD_HINT: &str = "declare the table as its files are; or use COPY, which reads headers and quotes and can set \
    bad rows aside; or SET emulate=hive4 to load as Hive does";
const EXTERNAL_HINT: &str = "declare the table as its files are, with types that hold their values; or SET emulate=hive4 to read as Hive does";

/// The hint for a fault that fails a scan. A fault's own hint names options, which only COPY and the `read_` functions have.
fn hint_for(policy: Policy, event: Event, fault: &Fault) -> Option<&str> {
    match (policy, event) {
        (Policy::Fail, _) => fault.hint.as_deref(),
        (_, Event::InvalidText) => Some(ENCODING_PROPERTY_HINT),
        (Policy::FailLoad, _) => Some(LOAD_HINT),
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
        self.value.as_ref().map_or_else(
            || self.reason.clone(),
            |value| format!("{} {}", shown(value), self.reason),
        )
    }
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
    extra_columns: ExtraColumns,
    kept: Vec<(usize, Event, Fault)>,
    counts: BTreeMap<Event, u64>,
}

impl Faults {
    pub fn new(request: &Request) -> Self {
        Self {
            policy: request.policy,
            extra_columns: request.extra_columns,
            kept: Vec::new(),
            counts: BTreeMap::new(),
        }
    }

    #[cold]
    pub fn add(&mut self, row: usize, event: Event, fault: &dyn Fn() -> Fault) {
        *self.counts.entry(event).or_default() += 1;
        let is_shown =
            |&(earlier, kind, _): &(usize, Event, Fault)| kind == event && earlier <= row;
        if self.policy >= Policy::Skip || !self.kept.iter().any(is_shown) {
            self.kept.push((row, event, fault()));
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
            let column =
                fault.column.as_ref().map_or(String::new(), |column| format!(", column {column}"));
            format!("{name}, {} {}{column}: {}", place.unit, place.number, fault.describe())
        };
        if let Some((row, event, fault)) =
            self.kept.iter().find(|(_, event, _)| self.policy.fails_at(*event))
        {
            let error = error!(Data, "{}", message(&locate(*row), fault));
            return Err(hint_for(self.policy, *event, fault)
                .into_iter()
                .fold(error, Error::with_hint));
        }
        match (self.policy, self.kept.first()) {
            (Policy::Only, _) => Ok(self.into_rejects(name, locate)),
            (_, None) => Ok(batch),
            (Policy::Fail | Policy::FailLoad | Policy::NullIfMalformed | Policy::NullOrCut, _) => {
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
                request.count(
                    Event::SkippedRow,
                    self.kept.len() as u64,
                    place.number,
                    message(&place, fault),
                );
                let is_good = |row: &u32| {
                    self.kept.binary_search_by_key(&(*row as usize), |&(row, ..)| row).is_err()
                };
                Ok(batch.gather(&(0..batch.rows as u32).filter(is_good).collect::<Vec<_>>()))
            }
        }
    }

    fn add_nulls(&mut self, batch: &Batch, request: &Request) {
        for (wanted, column) in request.fields.iter().zip(&batch.columns) {
            if wanted.not_null
                && column.nulls().is_some()
                && !matches!(self.policy, Policy::NullIfMalformed | Policy::NullOrCut)
            {
                let reason = || "the value is NULL, and the column is NOT NULL".to_string();
                let fault =
                    || Fault { column: Some(wanted.name.clone()), ..Fault::of_row(reason(), "") };
                (0..batch.rows)
                    .filter(|&row| column.is_null(row))
                    .for_each(|row| self.add(row, Event::BadField, &fault));
            }
        }
    }

    fn into_rejects<'a>(self, file: &str, locate: &mut dyn FnMut(usize) -> Place<'a>) -> Batch {
        let mut columns: Vec<_> =
            reject_columns().iter().map(|(_, data_type)| ColumnBuilder::new(data_type)).collect();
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
