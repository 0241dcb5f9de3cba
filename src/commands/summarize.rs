//! SUMMARIZE: a profile of every column of a query, from one pass over its rows.

use crate::base::error::{Result, error};
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field};
use crate::plan::{Aggregate, Operator};
use crate::sql::Query;
use crate::statement::{Output, StatementContext};
use crate::transaction::{NO_UPKEEP, Transactor};
use crate::types::{DataType, Scalar, format};
use crate::views;

const PERCENTAGE: DataType = DataType::Decimal { precision: 5, scale: 2 };

pub const SUMMARY_COLUMNS: [(&str, DataType); 9] = [
    ("column_name", DataType::String),
    ("column_type", DataType::String),
    ("min", DataType::String),
    ("max", DataType::String),
    ("approx_unique", DataType::BigInt),
    ("avg", DataType::Double),
    ("std", DataType::Double),
    ("count", DataType::BigInt),
    ("null_percentage", PERCENTAGE),
];

pub fn summarize(
    transactor: &mut Transactor,
    context: &StatementContext,
    query: &Query,
) -> Result<Output> {
    let ((fields, mut totals), _locks) =
        transactor.run(&context.request, NO_UPKEEP, |attempt| {
            let plan = context.bind(attempt.snapshot(), |binder| binder.bind_query(query))?;
            let fields = plan.fields();
            let mut calls = vec![AggregateCall::bind(AggregateFunction::Count, Vec::new())?];
            for (function, argument) in fields.iter().flat_map(measures).flatten() {
                calls.push(AggregateCall::bind(function, vec![argument])?);
            }
            let aggregates = calls
                .into_iter()
                .map(|call| (Field::new(call.function.name(), call.data_type.clone()), call))
                .collect();
            let totals = plan.then(Operator::Aggregate(Aggregate { keys: Vec::new(), aggregates }));
            Ok((fields, views::start(context, attempt, totals)?))
        })?;
    let batch =
        totals.batches.next().ok_or_else(|| error!(Internal, "an aggregate gave no row"))??;
    // The one row has the count of rows, and then the measures of each column in turn.
    let mut values = batch.columns.iter().map(|column| column.scalar(0));
    let row_count = values.next().and_then(|count| count.as_int()).unwrap_or(0);
    let mut rows = Vec::new();
    for field in &fields {
        rows.push(profile(field, row_count, &mut values));
    }
    Ok(Output::rows(&SUMMARY_COLUMNS, &rows))
}

/// The row of the summary for one column. It takes that column's measures from `values`.
fn profile(
    field: &Field,
    row_count: i128,
    values: &mut impl Iterator<Item = Scalar>,
) -> Vec<Scalar> {
    let [min, max, distinct, mean, deviation, not_null] =
        measures(field).map(|measure| match measure {
            Some(_) => values.next().unwrap_or(Scalar::Null),
            None => Scalar::Null,
        });
    let text = |value: Scalar| {
        if value.is_null() {
            value
        } else {
            Scalar::text(format::scalar_text(&value, &field.data_type))
        }
    };
    // In hundredths of a percent, rounded to the nearest.
    let nulls = row_count - not_null.as_int().unwrap_or(0);
    let null_percentage = (10_000 * nulls + row_count / 2).checked_div(row_count);
    vec![
        Scalar::text(&*field.name),
        Scalar::text(field.data_type.to_string()),
        text(min),
        text(max),
        // The estimate may exceed the number of values.
        distinct.min(not_null),
        mean,
        deviation,
        Scalar::Int(row_count),
        null_percentage.map_or(Scalar::Null, Scalar::Int),
    ]
}

/// Each aggregate and its argument, where it suits the column's type.
fn measures(field: &Field) -> [Option<(AggregateFunction, Expr)>; 6] {
    let is_ordered = !field.data_type.is_nested() && field.data_type != DataType::Null;
    let of_values = |function| is_ordered.then(|| (function, field.expr()));
    let of_numbers = |function| {
        field.data_type.is_numeric().then(|| (function, field.expr().cast(&DataType::Double)))
    };
    let count = Some((AggregateFunction::Count, field.expr()));
    [
        of_values(AggregateFunction::Min),
        of_values(AggregateFunction::Max),
        of_values(AggregateFunction::ApproxCountDistinct),
        of_numbers(AggregateFunction::Avg),
        of_numbers(AggregateFunction::StddevSamp),
        count,
    ]
}
