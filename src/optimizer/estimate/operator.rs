//! The outputs of aggregates, grouping sets and unions, and the cost of every operator.

use super::column::{ColumnEstimate, ColumnProfile, lazy};
use super::relation::{Estimate, MAX_ROWS};
use crate::expr::Field;
use crate::expr::aggregate::AggregateFunction;
use crate::plan::{Aggregate, Expand, Operator, Scan, Union};

pub(super) fn grouped(aggregate: &Aggregate, input: &Estimate) -> Estimate {
    let has_keys = !aggregate.keys.is_empty();
    let rows = if has_keys { input.groups(aggregate.keys.iter().map(|(_, key)| key)) } else { 1.0 };
    let mut output = Estimate::of_rows(rows);
    for (field, key) in &aggregate.keys {
        let key = input.computed(field, key);
        let input_rows = input.rows;
        let source = key.source;
        // Grouping merges the repeats of a value, so none is known to be common any more.
        let regrouped = move || {
            let profile = key.current_profile(input_rows);
            let null_share = profile.null_share.min(1.0 / profile.distinct.max(1.0));
            ColumnProfile {
                rows: profile.rows.min(rows),
                null_share,
                heavy_hitters: Vec::new(),
                ..profile
            }
        };
        output.columns.insert(field.id, ColumnEstimate::new(lazy(regrouped), source));
    }
    for (field, call) in &aggregate.aggregates {
        let unknown = ColumnProfile::unknown(rows, &field.data_type);
        let profile = match (call.function, &call.args[..]) {
            (AggregateFunction::Count, _) => ColumnProfile {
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
                let ColumnProfile { distinct, domain, bounds, nullable, mean_bytes, .. } =
                    input.profile(argument);
                let nullable = nullable || !has_keys || call.filter.is_some();
                ColumnProfile {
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
        rows: (input.rows * expand.variants.len() as f64).min(MAX_ROWS),
        ..input.clone()
    };
    for (place, field) in expand.fields.iter().enumerate() {
        let values = || expand.variants.iter().map(|variant| &variant[place]);
        let profile = ColumnProfile::combined(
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
            ColumnProfile::combined(
                parts
                    .iter()
                    .map(|(part, rows)| ColumnProfile {
                        rows: *rows,
                        ..part.current_profile(*rows)
                    })
                    .collect(),
                &data_type,
            )
        };
        output.columns.insert(field.id, ColumnEstimate::new(lazy(combined), union.fields[0].id));
    }
    output
}

/// Reading or copying one value, or testing one stored row, in the units of [`work`].
const VALUE: f64 = 0.1;

/// The cost of a scan that cannot skip `rows` of its rows.
pub(super) fn scan_work(scan: &Scan, rows: f64, output: &Estimate) -> f64 {
    // Each filter sees what the ones before it have left, and they are taken to be equally
    // selective.
    let filters = scan.filters.len() as i32;
    let kept_by_each = (output.rows / rows.max(1.0)).min(1.0).powf(1.0 / f64::from(filters.max(1)));
    let tests: f64 = (0..filters).map(|earlier| rows * kept_by_each.powi(earlier)).sum();
    VALUE * (tests + output.rows * output.columns.len() as f64)
}

/// The cost of any other operator, in units of a row that probes a hash table. `streams` says whether
/// it can follow the stored order of its inputs.
pub(super) fn work(
    operator: &Operator,
    inputs: &[Estimate],
    output: &Estimate,
    streams: bool,
) -> f64 {
    /// Parsing one row of a file.
    const PARSE: f64 = 5.0;
    let rows_in = || inputs.iter().map(|input| input.rows).sum::<f64>();
    match operator {
        Operator::Join(_) if streams => rows_in() + output.rows,
        Operator::Aggregate(_) | Operator::Window(_) if streams => rows_in(),
        Operator::FileScan(scan) => PARSE * scan.files.estimated_rows() as f64,
        Operator::Join(_) | Operator::Subquery(_) => {
            let left = inputs[0].rows;
            let right = inputs[1].rows;
            // The smaller input is hashed, and the larger probes.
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
