//! Each operator's output, from its inputs'.

use super::column::{ColumnEstimate, Profile, lazy};
use super::{Estimate, Estimator, MOST_ROWS, join, tables};
use crate::expr::Field;
use crate::expr::aggregate::AggregateFunction;
use crate::plan::{Aggregate, Expand, Join, JoinKind, Operator, SharedScan, Subquery, Union};

/// The rows that a table function is assumed to make of each.
const GENERATED_ROWS: f64 = 5.0;
/// The rows assumed of a shared subplan that has not been estimated.
const UNKNOWN_ROWS: f64 = 1e4;

impl Estimator<'_> {
    pub(super) fn output(&mut self, operator: &Operator, inputs: &[&Estimate]) -> Estimate {
        let filtered = |mut estimate: Estimate| {
            estimate.restrict(operator.expressions());
            estimate
        };
        let extended = |mut estimate: Estimate| {
            operator.fields_introduced().into_iter().for_each(|field| estimate.add_unknown(field));
            estimate
        };
        match operator {
            Operator::Scan(scan) => filtered(self.table(scan)),
            Operator::FileScan(scan) => filtered(tables::files(scan)),
            Operator::Values(values) => tables::values(values),
            Operator::SharedScan(scan) => self.shared_scan(scan),
            Operator::Filter(_) => filtered(inputs[0].clone()),
            Operator::Project(project) => {
                let columns = project
                    .columns
                    .iter()
                    .map(|(field, expr)| (field.id, inputs[0].computed(field, expr)));
                Estimate { rows: inputs[0].rows, columns: columns.collect() }
            }
            Operator::Join(Join { kind: JoinKind::Mark(mark), .. }) => {
                let mut output = extended(inputs[0].clone());
                output.columns.entry(mark.id).and_modify(|column| column.without_nulls = true);
                output
            }
            Operator::Join(join) | Operator::Subquery(Subquery::Lateral(join)) => {
                join::output(join, inputs[0], inputs[1])
            }
            Operator::Subquery(_) | Operator::Window(_) => extended(inputs[0].clone()),
            Operator::Aggregate(aggregate) => grouped(aggregate, inputs[0]),
            Operator::Expand(expand) => expanded(expand, inputs[0]),
            Operator::Generate(_) => extended(Estimate {
                rows: (inputs[0].rows * GENERATED_ROWS).min(MOST_ROWS),
                ..inputs[0].clone()
            }),
            Operator::Limit(limit) => {
                let rows = (inputs[0].rows - limit.offset as f64)
                    .min(limit.count.map_or(MOST_ROWS, |count| count as f64));
                let mut output = inputs[0].clone();
                output.thin(rows / output.rows.max(1.0));
                output
            }
            Operator::Union(union) => united(union, inputs),
            Operator::Sort(_) | Operator::Hint(_) => inputs[0].clone(),
            Operator::With(_) => inputs[1].clone(),
            Operator::Write(_) | Operator::Delete(_) | Operator::Export(_) => Estimate::default(),
        }
    }

    fn shared_scan(&self, scan: &SharedScan) -> Estimate {
        let shared = self.shared.get(&scan.id);
        let mut output = Estimate::of_rows(shared.map_or(UNKNOWN_ROWS, |shared| shared.rows));
        for (field, source) in &scan.columns {
            match shared.and_then(|shared| shared.columns.get(&source.id)) {
                Some(column) => drop(output.columns.insert(field.id, column.clone())),
                None => output.add_unknown(field),
            }
        }
        output
    }
}

impl Estimate {
    fn add_unknown(&mut self, field: &Field) {
        self.columns.insert(
            field.id,
            ColumnEstimate::ready(Profile::unknown(self.rows, &field.data_type), field.id),
        );
    }
}

fn grouped(aggregate: &Aggregate, input: &Estimate) -> Estimate {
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

fn expanded(expand: &Expand, input: &Estimate) -> Estimate {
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

fn united(union: &Union, inputs: &[&Estimate]) -> Estimate {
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
            // Each filter sees what the ones before it have left, and they are taken to be equally selective.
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
