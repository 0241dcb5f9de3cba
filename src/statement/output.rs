//! What a statement gives back.

use crate::base::error::Result;
use crate::expr::Field;
use crate::plan::{Operator, Plan, Values};
use crate::transaction::{Listing, ReadGuard};
use crate::types::{Batch, Column, DataType, Scalar};

pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

pub struct Output {
    /// Empty for a statement that is not a query.
    pub columns: Vec<(String, DataType)>,
    pub batches: Batches,
}

impl Output {
    pub fn nothing() -> Self {
        Self { columns: Vec::new(), batches: Box::new(std::iter::empty()) }
    }

    pub fn of(
        fields: &[Field],
        batches: impl Iterator<Item = Result<Batch>> + Send + 'static,
    ) -> Self {
        let columns =
            fields.iter().map(|field| (field.name.to_string(), field.data_type.clone())).collect();
        Self { columns, batches: Box::new(batches) }
    }

    pub fn rows(columns: &[(&str, DataType)], rows: &[Vec<Scalar>]) -> Self {
        let Values { fields, rows } = values_of_rows(columns, rows);
        Self::of(&fields, [Ok(rows)].into_iter())
    }

    /// Rows whose columns are all strings.
    pub fn texts(names: &[&str], rows: &[Vec<Scalar>]) -> Self {
        Self::rows(&names.iter().map(|name| (*name, DataType::String)).collect::<Vec<_>>(), rows)
    }

    /// One column of strings.
    pub fn lines<S: AsRef<str>>(name: &str, lines: impl IntoIterator<Item = S>) -> Self {
        Self::texts(
            &[name],
            &lines.into_iter().map(|line| vec![line.as_ref().into()]).collect::<Vec<_>>(),
        )
    }

    pub fn listing(listing: Listing) -> Self {
        let rows =
            listing.rows.iter().map(|row| row.iter().map(|text| text.as_deref().into()).collect());
        Self::texts(listing.columns, &rows.collect::<Vec<_>>())
    }

    /// Keeps the locks until the batches are dropped.
    pub fn holding(self, guard: ReadGuard) -> Self {
        let batches = self.batches.inspect(move |_| {
            let _held = &guard;
        });
        Self { columns: self.columns, batches: Box::new(batches) }
    }
}

pub fn values<'a>(columns: impl Iterator<Item = (&'a str, &'a DataType)>, rows: Batch) -> Values {
    Values {
        fields: columns.map(|(name, data_type)| Field::new(name, data_type.clone())).collect(),
        rows,
    }
}

pub fn values_of_rows(columns: &[(&str, DataType)], rows: &[Vec<Scalar>]) -> Values {
    let column =
        |index: usize| Column::from_scalars(&columns[index].1, rows.iter().map(|row| &row[index]));
    let batch = Batch::new((0..columns.len()).map(column).collect(), rows.len());
    values(columns.iter().map(|(name, data_type)| (*name, data_type)), batch)
}

pub fn plan_of(values: Values) -> Plan {
    Plan::new(Operator::Values(values), Vec::new())
}
