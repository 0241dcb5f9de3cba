//! Answers `count(*)`, `max(day)` and the like from the catalog, without a scan.

use super::aggregates::{self, grouped, rewrite_aggregates};
use super::context::PassContext;
use crate::base::error::Result;
use crate::base::settings::keys::ANSWER_FROM_STATISTICS;
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{Expr, Field};
use crate::plan::{Operator, Plan, Scan, ScanColumn, Values};
use crate::types::{Batch, Column, DataType, Scalar};

/// Replaces a scan of nothing but partition columns by a list of the partitions. This is safe
/// because all the rows of a partition are alike in those columns: an aggregate that ignores
/// repeats needs only one of them, and `count(*)` is the sum of the numbers of rows.
pub fn answer_from_catalog(plan: Plan, context: &mut PassContext) -> Result<Plan> {
    if !context.settings.value(ANSWER_FROM_STATISTICS) {
        return Ok(plan);
    }
    rewrite_aggregates(plan, &mut |mut aggregate, input| {
        let is_answerable = |(_, call): &(Field, AggregateCall)| {
            call.function.ignores_duplicates()
                || (call.function == AggregateFunction::Count && call.args.is_empty())
        };
        let operator = Operator::Aggregate(aggregate.clone());
        let rows = Field::new("rows", DataType::BigInt);
        let partitions = match &input.operator {
            Operator::Scan(scan) if aggregate.aggregates.iter().all(is_answerable) => {
                partition_list(scan, &rows)
            }
            _ => None,
        };
        let Some(partitions) =
            partitions.filter(|_| !operator.expressions().any(Expr::is_volatile))
        else {
            return Ok(input.then(operator));
        };
        let mut computed = Vec::new();
        for (field, call) in &mut aggregate.aggregates {
            if call.function != AggregateFunction::Count {
                continue;
            }
            let (total, sum) = aggregates::call(AggregateFunction::Sum, vec![rows.expr()])?;
            let count = aggregates::or_result_of_no_rows(total.expr(), call)?;
            computed.push((std::mem::replace(field, total), count));
            *call = AggregateCall { filter: call.filter.take(), ..sum };
        }
        Ok(grouped(Plan::new(Operator::Values(partitions), Vec::new()), aggregate, computed))
    })
}

/// For a scan of nothing but partition columns: one row for each partition that has any, with their
/// number in `rows`.
fn partition_list(scan: &Scan, rows: &Field) -> Option<Values> {
    if !scan.filters.is_empty() {
        return None;
    }
    let partitions: Vec<_> =
        scan.partitions.iter().filter(|partition| partition.rows() > 0).collect();
    let mut values = Values { fields: Vec::new(), rows: Batch::new(Vec::new(), partitions.len()) };
    for (field, column) in &scan.columns {
        let ScanColumn::Partition(place) = *column else { return None };
        values.fields.push(field.clone());
        values.rows.columns.push(Column::from_scalars(
            &field.data_type,
            partitions.iter().map(|partition| &partition.key[place]),
        ));
    }
    let counts: Vec<_> =
        partitions.iter().map(|partition| Scalar::Int(partition.rows().into())).collect();
    values.fields.push(rows.clone());
    values.rows.columns.push(Column::from_scalars(&rows.data_type, &counts));
    Some(values)
}
