//! Window functions.
//!
//! The rows are sorted by partition and order, and cut into stretches of whole partitions (`stretch`). Each function
//! then gives its column for one block of a stretch after another. Where partitions and peers begin is a bit per
//! row (`marks`), so ranking never looks at the rows, and any other function reads only the blocks at its frames'
//! ends. That is why a partition need not fit in memory.

mod aggregate;
mod distinct;
mod frames;
mod function;
mod marks;
mod navigate;
mod percentile;
mod spec;
mod stretch;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

use aggregate::FrameAggregate;
use function::Function;
use navigate::{Fetch, Ranking, Target};
use percentile::MovingPercentile;
use spec::{Call, Plan};
use stretch::{Stretch, Stretches};

use super::adapters::{cursor_from, map_batches, map_parts, source_of};
use super::sort::{self, SortColumn, Sorter, Wanted};
use super::source::{Cursor, SourceRef};
use super::{Context, Results};
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateFunction, Percentiles, WindowCall, WindowFunction};
use crate::expr::{Expr, Field, Op};
use crate::plan::{FrameBound, RequiredInput, Window};
use crate::sql::FrameUnit;
use crate::types::{Column, Data, DataType, Scalar, SortOrder};

/// A frame's collection is shared by its rows. Batches are cut so that they stay this small if it is copied to each.
const FLAT_BATCH_BYTES: usize = 8 << 20;

/// Outputs the input's columns, then one per function. Keys and arguments may be any expressions.
pub fn start(
    window: &Window,
    required: RequiredInput,
    input: SourceRef,
    input_fields: &[Field],
    context: &Context,
) -> Result<SourceRef> {
    let mut columns: Vec<_> = input_fields.iter().map(Field::expr).collect();
    let partition_keys: Vec<_> =
        window.partition_by.iter().map(|key| position_of(key, &mut columns)).collect();
    let order_keys = window
        .order_by
        .iter()
        .map(|key| SortColumn { position: position_of(&key.expr, &mut columns), order: key.order });
    let order_keys: Vec<_> = order_keys.collect();
    // Arguments are computed after the sort, which then has less to move.
    let sorted_columns = columns.len();
    let calls = window.functions.iter().map(|(_, call, frame)| {
        let args =
            column_arguments(call).iter().map(|arg| position_of(arg, &mut columns)).collect();
        Call { call: call.clone(), args, frame: frame.clone() }
    });
    let calls = calls.collect();
    let types = columns.iter().map(|column| column.data_type.clone()).collect();
    let ranked = |top: u64| Wanted::Ranked {
        limit: top.clamp(1, u32::MAX.into()) as usize,
        partition_keys: partition_keys.len(),
    };
    let wanted = window.top.map_or(Wanted::All, ranked);
    let plan = Arc::new(Plan {
        types,
        input_columns: input_fields.len(),
        partition_keys,
        order_keys,
        calls,
        wanted,
    });

    let keyed =
        append_columns(input, &columns[input_fields.len()..sorted_columns], input_fields, context)?;
    let sorted = arrange(keyed, required, &plan, plan.types[..sorted_columns].to_vec(), context)?;
    let with_arguments = append_columns(sorted, &columns[sorted_columns..], input_fields, context)?;
    let context = context.clone();
    Ok(map_parts(with_arguments, move |rows| {
        Ok(evaluate(Stretches::new(rows, plan.clone(), &context), context.clone()))
    }))
}

fn position_of(expr: &Expr, columns: &mut Vec<Expr>) -> usize {
    columns.iter().position(|column| column == expr && !expr.is_volatile()).unwrap_or_else(|| {
        columns.push(expr.clone());
        columns.len() - 1
    })
}

/// A row that fails the FILTER has NULL arguments, which every aggregate passes over.
fn column_arguments(call: &WindowCall) -> Vec<Expr> {
    let mut args = match (call.function, &call.args[..]) {
        (WindowFunction::Lag | WindowFunction::Lead, [value, _, default])
            if default.as_literal() != Some(&Scalar::Null) =>
        {
            vec![value.clone(), default.clone()]
        }
        (WindowFunction::Lag | WindowFunction::Lead | WindowFunction::NthValue, [value, ..]) => {
            vec![value.clone()]
        }
        (WindowFunction::Ntile, _) => Vec::new(),
        (WindowFunction::Aggregate(AggregateFunction::Count), []) if call.filter.is_some() => {
            vec![Expr::boolean(true)]
        }
        _ => call.args.clone(),
    };
    if let Some(filter) = &call.filter {
        for arg in &mut args {
            let data_type = arg.data_type.clone();
            *arg = Expr::new(
                Op::Case,
                vec![filter.clone(), arg.clone(), Expr::null(data_type.clone())],
                data_type,
            );
        }
    }
    args
}

fn append_columns(
    input: SourceRef,
    exprs: &[Expr],
    fields: &[Field],
    context: &Context,
) -> Result<SourceRef> {
    if exprs.is_empty() {
        return Ok(input);
    }
    let mut evaluator = context.evaluator(exprs, fields)?;
    Ok(map_batches(input, move |mut batch| {
        let more = evaluator.evaluate(&batch)?;
        batch.columns.extend(more);
        Ok(batch)
    }))
}

/// Parts that each hold whole partitions, in order.
fn arrange(
    input: SourceRef,
    required: RequiredInput,
    plan: &Plan,
    types: Vec<DataType>,
    context: &Context,
) -> Result<SourceRef> {
    let partition_keys = plan
        .partition_keys
        .iter()
        .map(|&position| SortColumn { position, order: SortOrder::stored(false) });
    let keys: Vec<_> = partition_keys.chain(plan.order_keys.iter().copied()).collect();
    let context = context.clone();
    match required {
        RequiredInput::Sorted => Ok(input),
        RequiredInput::Partitioned => Ok(map_parts(input, move |mut rows| {
            let mut sorter = Sorter::new(types.clone(), keys.clone(), &context);
            rows.try_for_each(|batch| context.check_cancel().and_then(|()| sorter.push(batch?)))?;
            sorter.finish()?.into_cursor()
        })),
        RequiredInput::Any if plan.partition_keys.is_empty() => {
            // The one partition is one part, but all threads work to produce its rows.
            let sorted = if keys.is_empty() {
                input
            } else {
                sort::sort_all(&input, types, keys, plan.wanted, &context)?.into_source(0)?
            };
            Ok(source_of(vec![sorted], move |sorted| Ok(Box::new(Results::new(sorted, &context)))))
        }
        RequiredInput::Any => sort::sort_all(&input, types, keys, plan.wanted, &context)?
            .into_source(plan.partition_keys.len()),
    }
}

fn evaluate(mut stretches: Stretches, context: Context) -> Cursor {
    let (mut current, mut functions, mut block) = (None::<Stretch>, Vec::new(), 0);
    let mut ready = VecDeque::new();
    cursor_from(move || {
        if !ready.is_empty() {
            return Ok(ready.pop_front());
        }
        if current.as_ref().is_none_or(|stretch| block == stretch.blocks()) {
            // The memory of one stretch is free before the next is read.
            (current, block) = (None, 0);
            functions.clear();
            current = stretches.next()?;
        }
        let Some(stretch) = &current else { return Ok(None) };
        if block == 0 {
            let calls = stretch.plan.calls.iter();
            functions =
                calls.map(|call| new_function(call, stretch, &context)).collect::<Result<_>>()?;
        }
        let results = functions.iter_mut().map(|function| function.evaluate(stretch, block));
        let results = results.collect::<Result<Vec<_>>>()?;
        let rows = (FLAT_BATCH_BYTES
            / results.iter().map(largest_shared_bytes).sum::<usize>().max(1))
        .max(1);
        let mut batch = stretch.read(block)?;
        batch.columns.splice(stretch.plan.input_columns.., results);
        block += 1;
        ready.extend(
            (0..batch.rows)
                .step_by(rows)
                .map(|start| batch.slice(start, rows.min(batch.rows - start))),
        );
        Ok(ready.pop_front())
    })
}

/// Roughly, the size of the largest collection that the column holds once for many rows.
fn largest_shared_bytes(column: &Column) -> usize {
    let (Data::Constant { value: values, .. } | Data::Dictionary { values, .. }) = column.data()
    else {
        return 0;
    };
    let largest = match values.data() {
        Data::List(lists) => (0..values.len()).map(|row| 16 * lists.range(row).len()).max(),
        Data::Text(texts) => texts.views().iter().map(|view| view.len()).max(),
        _ => None,
    };
    largest.unwrap_or(0)
}

fn new_function(call: &Call, stretch: &Stretch, context: &Context) -> Result<Box<dyn Function>> {
    let number = |index: usize| {
        call.call.args[index].as_literal().and_then(Scalar::as_int).unwrap_or(1) as usize
    };
    let fetch =
        |target| -> Result<Box<dyn Function>> { Ok(Box::new(Fetch::new(target, call, stretch)?)) };
    Ok(match call.call.function {
        WindowFunction::RowNumber => Box::new(Ranking::RowNumber),
        WindowFunction::Rank => Box::new(Ranking::Rank),
        WindowFunction::DenseRank => Box::new(Ranking::DenseRank),
        WindowFunction::PercentRank => Box::new(Ranking::PercentRank),
        WindowFunction::CumeDist => Box::new(Ranking::CumeDist),
        WindowFunction::Ntile => Box::new(Ranking::Ntile(number(0))),
        WindowFunction::Lag => fetch(Target::Lag(number(1)))?,
        WindowFunction::Lead => fetch(Target::Lead(number(1)))?,
        WindowFunction::FirstValue => fetch(Target::NthInFrame(0))?,
        WindowFunction::NthValue => fetch(Target::NthInFrame(number(1) - 1))?,
        WindowFunction::LastValue => fetch(Target::LastInFrame)?,
        WindowFunction::Aggregate(_) => {
            let aggregate = call.call.as_aggregate().expect("the function is an aggregate");
            let moves = call.frame.start != FrameBound::Unbounded
                || call.frame.end != FrameBound::Unbounded;
            let moves = moves
                && (call.frame.unit == FrameUnit::Rows || !stretch.plan.order_keys.is_empty());
            match Percentiles::exact(&aggregate).filter(|_| moves && !aggregate.distinct) {
                Some(results) => Box::new(MovingPercentile::new(results, call, stretch, context)?),
                None => Box::new(FrameAggregate::new(aggregate, call, stretch, context)?),
            }
        }
    })
}
