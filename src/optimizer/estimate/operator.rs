//! Each operator's output, from its inputs'.

use super::column::{ColumnEstimate, Profile, lazy};
use super::relation::{Estimate, MOST_ROWS};
use super::tables;
use crate::expr::Field;
use crate::expr::aggregate::AggregateFunction;
use crate::plan::{Aggregate, Expand, Operator, Union};

pub(super) fn grouped(aggregate: &Aggregate, input: &Estimate) -> Estimate {
    let has_keys = !aggregate.keys.is_empty();
    let rows = if has_keys { input.groups(aggregate.keys.iter().map(|(_, key)| key)) } else { 1.0 };
    let mut output = Estimate::of_rows(rows);
    for (field, key) in &aggregate.keys {
        let (key, input_rows) = (input.computed(field, key), input.rows);
        let source = key.source;
        let regrouped = move || {
            let profile = key.settled(input_rows);
            let null_share = profile.null_share.min(1.0 / profile.distinct.max(1.0));
            Profile {
                rows: profile.rows.min(rows),
                null_share,
                heavy_hitters: Vec::new(),
                ..profile
            }
        };
        output.columns.insert(field.id, ColumnEstimate::new(lazy(regrouped), source));
    }
    for (field, call) in &aggregate.aggregates {
        let unknown = Profile::unknown(rows, &field.data_type);
        let profile = match (call.function, &call.args[..]) {
            (AggregateFunction::Count, _) => Profile {
                nullable: false,
                distinct: rows.min(100.0),
                domain: rows.min(100.0),
                ..unknown
            },
            // These give one of the values that they are given.
            (
                AggregateFunction::Min | AggregateFunction::Max | AggregateFunction::AnyValue,
                [argument],
            ) => {
                let Profile { distinct, domain, bounds, nullable, mean_bytes, .. } =
                    input.profile(argument);
                let nullable = nullable || !has_keys || call.filter.is_some();
                Profile {
                    distinct: distinct.min(rows),
                    domain,
                    bounds,
                    nullable,
                    mean_bytes,
                    ..unknown
                }
            }
            _ => unknown,
        };
        output.columns.insert(field.id, ColumnEstimate::ready(profile, field.id));
    }
    output
}

pub(super) fn expanded(expand: &Expand, input: &Estimate) -> Estimate {
    let mut output = Estimate {
        rows: (input.rows * expand.variants.len() as f64).min(MOST_ROWS),
        ..input.clone()
    };
    for (place, field) in expand.fields.iter().enumerate() {
        let values = || expand.variants.iter().map(|variant| &variant[place]);
        let profile = Profile::combined(
            values().map(|value| input.profile(value)).collect(),
            &field.data_type,
        );
        let source = values().find_map(|value| input.source(value)).unwrap_or(field.id);
        output.columns.insert(field.id, ColumnEstimate::ready(profile, source));
    }
    output
}

pub(super) fn united(union: &Union, inputs: &[&Estimate]) -> Estimate {
    let mut output = Estimate::of_rows(inputs.iter().map(|input| input.rows).sum());
    for (place, field) in union.fields.iter().enumerate() {
        let part = |(input, branch): (&&Estimate, &Vec<Field>)| {
            (input.computed(field, &branch[place].expr()), input.rows)
        };
        let parts: Vec<_> = inputs.iter().zip(&union.branches).map(part).collect();
        let data_type = field.data_type.clone();
        let combined = move || {
            Profile::combined(
                parts
                    .iter()
                    .map(|(part, rows)| Profile { rows: *rows, ..part.settled(*rows) })
                    .collect(),
                &data_type,
            )
        };
        output.columns.insert(field.id, ColumnEstimate::new(lazy(combined), union.fields[0].id));
    }
    output
}

/// The cost of one operator, in units of a row that probes a hash table.
pub(super) fn work(operator: &Operator, inputs: &[Estimate], output: &Estimate) -> f64 {
    /// Reading or copying one value, or testing one stored row.
    const VALUE: f64 = 0.1;
    /// Parsing one row of a file.
    const PARSE: f64 = 5.0;
    let values = output.rows * output.columns.len() as f64;
    match operator {
        Operator::Scan(scan) => {
            // Each filter sees what the ones before it have left, and they are taken to be equally
            // selective.
            let (rows, filters) = (tables::stored_rows(scan), scan.filters.len() as i32);
            let kept_by_each =
                (output.rows / rows.max(1.0)).min(1.0).powf(1.0 / f64::from(filters.max(1)));
            VALUE
                * ((0..filters).map(|earlier| rows * kept_by_each.powi(earlier)).sum::<f64>()
                    + values)
        }
        Operator::FileScan(scan) => PARSE * scan.files.estimated_rows() as f64,
        Operator::Join(_) | Operator::Subquery(_) => {
            let (left, right) = (inputs[0].rows, inputs[1].rows);
            3.0 * left.min(right) + left.max(right) + output.rows
        }
        Operator::Aggregate(aggregate) if aggregate.keys.is_empty() => VALUE * inputs[0].rows,
        Operator::Aggregate(_) => inputs[0].rows + 3.0 * output.rows,
        Operator::Sort(_) | Operator::Window(_) => 8.0 * output.rows,
        Operator::Filter(_)
        | Operator::Project(_)
        | Operator::Expand(_)
        | Operator::Generate(_) => VALUE * inputs[0].rows.max(output.rows),
        _ => 0.0,
    }
}
