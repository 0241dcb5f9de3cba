//! SUMMARIZE: a profile of every column of a query, from one pass over its rows.

use crate::base::error::{Result, error};
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field};
use crate::plan::{Aggregate, Operator};
use crate::sql::Query;
use crate::statement::{Output, StatementContext};
use crate::transaction::Transactor;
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
    let ((fields, mut totals), _locks) = transactor.run(&context.request, |attempt| {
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
    let mut values = batch.columns.iter().map(|column| column.scalar(0));
    let rows = values.next().and_then(|count| count.as_int()).unwrap_or(0);
    let profile = |field: &Field| {
        let [min, max, distinct, mean, deviation, present] = measures(field)
            .map(|measure| measure.and_then(|_| values.next()).unwrap_or(Scalar::Null));
        let text = |value: Scalar| {
            if value.is_null() {
                value
            } else {
                Scalar::text(format::scalar_text(&value, &field.data_type))
            }
        };
        let nulls = rows - present.as_int().unwrap_or(0);
        let percentage =
            (10_000 * nulls + rows / 2).checked_div(rows).map_or(Scalar::Null, Scalar::Int);
        // An estimate may overshoot what is possible.
        let distinct = distinct.min(present);
        let (name, data_type) =
            (Scalar::text(&*field.name), Scalar::text(field.data_type.to_string()));
        vec![
            name,
            data_type,
            text(min),
            text(max),
            distinct,
            mean,
            deviation,
            Scalar::Int(rows),
            percentage,
        ]
    };
    Ok(Output::rows(&SUMMARY_COLUMNS, &fields.iter().map(profile).collect::<Vec<_>>()))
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
