//! Picks from a result what a chart shows.

use crate::shell::failure::{Failure, ShellResult};
use crate::shell::text::escape_controls;
use crate::{Row, Rows, Type, Value};

pub struct ChartData {
    pub label_name: String,
    /// One for each row.
    pub labels: Vec<String>,
    /// Where each row lies on the horizontal axis, if the labels are numbers or times.
    pub places: Option<Vec<Option<f64>>>,
    pub series: Vec<Series>,
}

/// One column of numbers.
pub struct Series {
    pub name: String,
    /// `None` for NULL, NaN and the infinities.
    pub values: Vec<Option<f64>>,
    pub texts: Vec<String>,
}

impl Series {
    /// The least and the greatest value. Both are 0 if there is none.
    pub fn range(&self) -> (f64, f64) {
        range_of(self.values.iter().flatten().copied())
    }
}

pub fn range_of(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    (values.clone().reduce(f64::min).unwrap_or(0.0), values.reduce(f64::max).unwrap_or(0.0))
}

impl ChartData {
    /// The first of `names` is the column of labels, and any others those of values. By default the
    /// labels are the columns that are no numbers, or else the first, and the values are the rest.
    pub fn read(rows: Rows, names: &[&str]) -> ShellResult<Self> {
        let columns = rows.columns().to_vec();
        let find = |name: &&str| {
            let is_named =
                |column: &crate::Column| column.name().eq_ignore_ascii_case(name.trim_matches('`'));
            columns
                .iter()
                .position(is_named)
                .ok_or_else(|| Failure::Message(format!("the last result has no column {name}")))
        };
        let named = names.iter().map(find).collect::<ShellResult<Vec<_>>>()?;
        let (numbers, others): (Vec<_>, Vec<_>) =
            (0..columns.len()).partition(|&at| columns[at].data_type().is_numeric());
        let labels = match named.first() {
            Some(&label) => vec![label],
            None if others.is_empty() && numbers.len() > 1 => vec![0],
            None => others,
        };
        let values: Vec<_> = match named.len() {
            0 | 1 => numbers.iter().copied().filter(|at| !labels.contains(at)).collect(),
            _ => named[1..].to_vec(),
        };
        if values.is_empty() || !values.iter().all(|at| numbers.contains(at)) {
            return Err(Failure::Message(
                "a chart needs a column of numbers for its values".into(),
            ));
        }
        let rows = rows.collect::<crate::Result<Vec<_>>>()?;
        if rows.is_empty() {
            return Err(Failure::Message("the last result has no rows".into()));
        }

        let name = |at: usize| escape_controls(columns[at].name()).into_owned();
        let text =
            |row: &Row, at: usize| escape_controls(&row.text(at).unwrap_or_default()).into_owned();
        let series = |at: usize| Series {
            name: name(at),
            values: rows.iter().map(|row| number(row, at)).collect(),
            texts: rows.iter().map(|row| text(row, at)).collect(),
        };
        let label = |(index, row): (usize, &Row)| match labels[..] {
            [] => (index + 1).to_string(),
            _ => labels.iter().map(|&at| text(row, at)).collect::<Vec<_>>().join(" "),
        };
        let has_places = |&at: &usize| {
            labels.len() == 1
                && (numbers.contains(&at)
                    || matches!(columns[at].data_type(), Type::Date | Type::Timestamp))
        };
        let label_names: Vec<_> = labels.iter().map(|&at| name(at)).collect();
        Ok(Self {
            label_name: if labels.is_empty() { "row".into() } else { label_names.join(", ") },
            labels: rows.iter().enumerate().map(label).collect(),
            places: labels
                .first()
                .copied()
                .filter(has_places)
                .map(|at| rows.iter().map(|row| number(row, at)).collect()),
            series: values.into_iter().map(series).collect(),
        })
    }
}

/// A number, or a time as a number.
fn number(row: &Row, at: usize) -> Option<f64> {
    match row.get(at).ok()? {
        Value::Date(date) => Some(date.days().into()),
        Value::Timestamp(time) => Some(time.nanos() as f64),
        _ => row.text(at).ok()?.parse().ok().filter(|number: &f64| number.is_finite()),
    }
}
