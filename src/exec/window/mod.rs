//! Window functions.
//!
//! The rows are sorted by partition and order, and cut into stretches of whole partitions
//! (`stretch`). Each function then gives its column for one block of a stretch after another. Where
//! partitions and peers begin is a bit per row (`marks`), so ranking never looks at the rows, and
//! any other function reads only the blocks at its frames' ends. That is why a partition need not
//! fit in memory.
//!
//! ```text
//! partition key    a  a  a  a  b  b
//! order key        1  1  2  3  1  1
//! partitions       x  .  .  .  x  .      a mark at the first row of each partition
//! peers            x  .  x  x  x  .      and at the first of each group of equal sort keys
//!
//! rank()           1  1  3  4  1  1      1 + the last peer mark - the last partition mark
//! ```

mod aggregate;
mod distinct;
mod frames;
mod function;
mod marks;
mod navigate;
mod percentile;
mod sorted_percentile;
mod spec;
mod stretch;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

use aggregate::FrameAggregate;
use function::WindowEvaluator;
use navigate::{Fetch, FetchTarget, Ranking};
use percentile::MovingPercentile;
use sorted_percentile::SortedPercentile;
use spec::{CallSpec, WindowSpec};
use stretch::{Stretch, Stretches};

use super::adapters::{cursor_from, map_batches, map_parts, source_of};
use super::fields::{null_unless, position_or_add};
use super::pieces::map_pieces;
use super::sort::{self, KeyColumn, SortLimit, Sorter};
use super::source::{Cursor, SourceRef};
use super::{OperatorContext, OrderedReader};
use crate::base::error::Result;
use crate::expr::aggregate::{AggregateFunction, Percentiles, WindowCall, WindowFunction};
use crate::expr::{Expr, Field};
use crate::plan::{FrameBound, RequiredInput, Window};
use crate::sql::{FrameExclusion, FrameUnit};
use crate::types::{Column, ColumnData, DataType, Scalar, SortOrder};

/// A collection that is a frame's result is stored once for all its rows, until a later operator
/// copies it to each. Batches are cut so that they stay within this size even then.
const FLAT_BATCH_BYTES: usize = 8 << 20;

/// Outputs the input's columns, then one per function. Keys and arguments may be any expressions.
pub fn start(
    window: &Window,
    required: RequiredInput,
    input: SourceRef,
    input_fields: &[Field],
    context: &OperatorContext,
) -> Result<SourceRef> {
    // The working columns are the input's, then any other keys, then any other arguments.
    let mut columns: Vec<_> = input_fields.iter().map(Field::expr).collect();
    let mut partition_keys = Vec::new();
    for key in &window.partition_by {
        partition_keys.push(position_or_add(key, &mut columns));
    }
    let mut order_keys = Vec::new();
    for key in &window.order_by {
        let position = position_or_add(&key.expr, &mut columns);
        order_keys.push(KeyColumn { position, order: key.order });
    }
    let sorted_columns = columns.len();
    let mut calls = Vec::new();
    for (_, call, frame) in &window.functions {
        let args =
            column_arguments(call).iter().map(|arg| position_or_add(arg, &mut columns)).collect();
        calls.push(CallSpec { call: call.clone(), args, frame: frame.clone() });
    }
    let sort_limit = match window.top {
        Some(top) => SortLimit::Ranked {
            limit: top.clamp(1, u32::MAX.into()) as usize,
            partition_keys: partition_keys.len(),
        },
        None => SortLimit::All,
    };
    let spec = Arc::new(WindowSpec {
        types: columns.iter().map(|column| column.data_type.clone()).collect(),
        input_columns: input_fields.len(),
        partition_keys,
        order_keys,
        calls,
        sort_limit,
    });

    // Arguments are computed after the sort, which then has less to move.
    let added_keys = &columns[input_fields.len()..sorted_columns];
    let added_arguments = &columns[sorted_columns..];
    let keyed = append_columns(input, added_keys, input_fields, context)?;
    let keyed_types = spec.types[..sorted_columns].to_vec();
    let sorted = sort_partitions(keyed, required, &spec, keyed_types, context)?;
    let with_arguments = append_columns(sorted, added_arguments, input_fields, context)?;
    let context = context.clone();
    Ok(map_parts(with_arguments, move |rows| {
        Ok(evaluate(Stretches::new(rows, spec.clone(), &context), context.clone()))
    }))
}

/// The arguments that have to be computed for each row, which leaves out constants such as the
/// offset of `lag`. A row that fails the FILTER gets NULL arguments, which every aggregate passes
/// over.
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
        // `count(*)` has no argument that its FILTER could make NULL, so it is given one.
        (WindowFunction::Aggregate(AggregateFunction::Count), []) if call.filter.is_some() => {
            vec![Expr::boolean(true)]
        }
        _ => call.args.clone(),
    };
    if let Some(filter) = &call.filter {
        for arg in &mut args {
            *arg = null_unless(filter, arg);
        }
    }
    args
}

/// Adds a column for each expression, after the batch's own.
fn append_columns(
    input: SourceRef,
    exprs: &[Expr],
    fields: &[Field],
    context: &OperatorContext,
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
fn sort_partitions(
    input: SourceRef,
    required: RequiredInput,
    spec: &WindowSpec,
    types: Vec<DataType>,
    context: &OperatorContext,
) -> Result<SourceRef> {
    let partition_keys = spec
        .partition_keys
        .iter()
        .map(|&position| KeyColumn { position, order: SortOrder::ASCENDING });
    let keys: Vec<_> = partition_keys.chain(spec.order_keys.iter().copied()).collect();
    let context = context.clone();
    let sort_part = {
        let (types, keys, context) = (types.clone(), keys.clone(), context.clone());
        move |rows| Sorter::new(types.clone(), keys.clone(), &context).sort(rows)
    };
    match required {
        RequiredInput::Sorted => Ok(input),
        RequiredInput::Partitioned => Ok(map_parts(input, sort_part)),
        RequiredInput::Clustered(key) => {
            let column = spec.partition_keys[key];
            Ok(map_parts(input, move |rows| Ok(map_pieces(rows, column, sort_part.clone()))))
        }
        RequiredInput::Any if spec.partition_keys.is_empty() => {
            // The one partition is one part, but all threads work to produce its rows.
            let sorted = if keys.is_empty() {
                input
            } else {
                sort::sort_all(&input, types, keys, spec.sort_limit, &context)?.into_source(0)?
            };
            Ok(source_of(vec![sorted], move |sorted| {
                Ok(Box::new(OrderedReader::new(sorted, &context)))
            }))
        }
        RequiredInput::Any => sort::sort_all(&input, types, keys, spec.sort_limit, &context)?
            .into_source(spec.partition_keys.len()),
    }
}

/// Computes the functions for one part, a block at a time.
fn evaluate(mut stretches: Stretches, context: OperatorContext) -> Cursor {
    let mut current = None::<Stretch>;
    let mut functions = Vec::new();
    let mut block = 0;
    let mut ready = VecDeque::new();
    cursor_from(move || {
        if !ready.is_empty() {
            return Ok(ready.pop_front());
        }
        if current.as_ref().is_none_or(|stretch| block == stretch.blocks()) {
            // The memory of one stretch is free before the next is read.
            current = None;
            block = 0;
            functions.clear();
            current = stretches.next()?;
        }
        let Some(stretch) = &current else { return Ok(None) };
        if block == 0 {
            let calls = stretch.spec.calls.iter();
            functions =
                calls.map(|call| new_function(call, stretch, &context)).collect::<Result<_>>()?;
        }
        let results = functions.iter_mut().map(|function| function.evaluate(stretch, block));
        let results = results.collect::<Result<Vec<_>>>()?;
        let row_bytes: usize = results.iter().map(largest_shared_bytes).sum();
        let rows = (FLAT_BATCH_BYTES / row_bytes.max(1)).max(1);
        let mut batch = stretch.read(block)?;
        // The results take the place of the working columns.
        batch.columns.splice(stretch.spec.input_columns.., results);
        block += 1;
        for start in (0..batch.rows).step_by(rows) {
            ready.push_back(batch.slice(start, rows.min(batch.rows - start)));
        }
        Ok(ready.pop_front())
    })
}

/// Roughly, the size of the largest collection that the column holds once for many rows.
fn largest_shared_bytes(column: &Column) -> usize {
    let (ColumnData::Constant { value: values, .. } | ColumnData::Dictionary { values, .. }) =
        column.data()
    else {
        return 0;
    };
    let largest = match values.data() {
        ColumnData::List(lists) => (0..values.len()).map(|row| 16 * lists.range(row).len()).max(),
        ColumnData::Text(texts) => texts.views().iter().map(|view| view.len()).max(),
        _ => None,
    };
    largest.unwrap_or(0)
}

/// Prepares one call for one stretch.
fn new_function(
    call: &CallSpec,
    stretch: &Stretch,
    context: &OperatorContext,
) -> Result<Box<dyn WindowEvaluator>> {
    let number = |index: usize| {
        call.call.args[index].as_literal().and_then(Scalar::as_int).unwrap_or(1) as usize
    };
    let fetch = |target| -> Result<Box<dyn WindowEvaluator>> {
        Ok(Box::new(Fetch::new(target, call, stretch)?))
    };
    Ok(match call.call.function {
        WindowFunction::RowNumber => Box::new(Ranking::RowNumber),
        WindowFunction::Rank => Box::new(Ranking::Rank),
        WindowFunction::DenseRank => Box::new(Ranking::DenseRank),
        WindowFunction::PercentRank => Box::new(Ranking::PercentRank),
        WindowFunction::CumeDist => Box::new(Ranking::CumeDist),
        WindowFunction::Ntile => Box::new(Ranking::Ntile(number(0))),
        WindowFunction::Lag => fetch(FetchTarget::Lag(number(1)))?,
        WindowFunction::Lead => fetch(FetchTarget::Lead(number(1)))?,
        WindowFunction::FirstValue => fetch(FetchTarget::NthInFrame(0))?,
        WindowFunction::NthValue => fetch(FetchTarget::NthInFrame(number(1) - 1))?,
        WindowFunction::LastValue => fetch(FetchTarget::LastInFrame)?,
        WindowFunction::Aggregate(_) => {
            let aggregate = call.call.as_aggregate().expect("the function is an aggregate");
            let is_bounded = call.frame.start != FrameBound::Unbounded
                || call.frame.end != FrameBound::Unbounded;
            // Without ORDER BY all rows are peers, so any RANGE frame is the whole partition.
            let has_gaps = call.frame.exclude != FrameExclusion::NoOthers;
            let moves = has_gaps
                || is_bounded
                    && (call.frame.unit == FrameUnit::Rows || !stretch.spec.order_keys.is_empty());
            let percentiles = if moves { Percentiles::new } else { Percentiles::exact };
            match percentiles(&aggregate).filter(|_| !aggregate.distinct) {
                Some(results) if moves => {
                    Box::new(MovingPercentile::new(results, call, stretch, context)?)
                }
                Some(results) if SortedPercentile::suits(call, stretch) => {
                    Box::new(SortedPercentile::new(results, call, stretch)?)
                }
                // A sketch for each frame would cost far more than the exact count.
                _ if moves
                    && !has_gaps
                    && aggregate.function == AggregateFunction::ApproxCountDistinct =>
                {
                    let mut exact = call.clone();
                    exact.call.function = WindowFunction::Aggregate(AggregateFunction::Count);
                    exact.call.distinct = true;
                    exact.call.args.truncate(1);
                    exact.args.truncate(1);
                    new_function(&exact, stretch, context)?
                }
                _ => Box::new(FrameAggregate::new(aggregate, call, stretch, context)?),
            }
        }
    })
}
