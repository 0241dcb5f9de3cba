//! Builds the operators of a plan, from the root down. To add an operator, add an arm to [`build`].
//!
//! Starting an operator does the work that must come before its first row: building a table,
//! sorting, shuffling. What is left is a source whose cursors run the streaming operators.
//!
//! A join starts its build side first, so that filters on its keys can be handed to the scans under
//! its probe side. Each operator passes down the filters that it safely can. Below a LIMIT that is
//! none, since dropping a row there would let another take its place.
//!
//! Invariant: the batches of a started operator have the columns `plan.fields`, in that order.

use std::sync::Arc;

use super::adapters::{Chaining, chain, empty_source, map_batches, source_of_batch};
use super::fields::positions;
use super::measure::{Measured, timed};
use super::shuffle::{Partitioner, Shuffled};
use super::sort::KeyColumn;
use super::source::{JoinFilters, SourceRef};
use super::top_rows::TopRows;
use super::{
    OperatorContext, aggregate, files, join, limit, recursion, rowwise, scan, script, shared, sort,
    window, write,
};
use crate::base::error::{ErrorKind, Result, error};
use crate::expr::{ColumnId, Expr, Field};
use crate::plan::{JoinMethod, PhysicalJoin, PhysicalOperator, PhysicalPlan};
use crate::types::SortOrder;

/// Starts an operator and all below it, given its own context, and measures what it does.
pub fn start_operator(
    plan: &PhysicalPlan,
    filters: &JoinFilters,
    context: &OperatorContext,
) -> Result<SourceRef> {
    let is_output = |column: ColumnId| plan.fields.iter().any(|field| field.id == column);
    let filters = filters.iter().filter(|(column, _)| is_output(*column)).cloned().collect();
    let source = timed(&context.measurements, || build(plan, &filters, context))?;
    Ok(Arc::new(Measured { source, measurements: context.measurements.clone() }))
}

fn build(
    plan: &PhysicalPlan,
    filters: &JoinFilters,
    context: &OperatorContext,
) -> Result<SourceRef> {
    context.check_cancel()?;
    let start_input = |index: usize, filters: &JoinFilters| {
        start_operator(&plan.inputs[index], filters, &context.for_input(index))
    };
    let input = |filters: &JoinFilters| start_input(0, filters);
    let no_filters = &JoinFilters::new();
    let input_fields = plan.inputs.first().map_or(&[][..], |input| &input.fields);
    // An operator outputs the columns `first` and then `added`, but the plan may want fewer.
    let keep_wanted = |source, first: &[Field], added: &[Field]| {
        rowwise::keep_columns(source, &plan.fields, &[first, added].concat())
    };

    match &plan.operator {
        PhysicalOperator::Scan(table, parts) => {
            scan::start(table, *parts, &plan.fields, filters, context)
        }
        PhysicalOperator::FileScan(files) => {
            scan::start_on_files(files, &plan.fields, filters, context)
        }
        PhysicalOperator::Values(values) => {
            keep_wanted(source_of_batch(values.rows.clone()), &values.fields, &[])
        }
        PhysicalOperator::Numbers(series) => {
            keep_wanted(super::numbers::start(series), std::slice::from_ref(&series.field), &[])
        }
        PhysicalOperator::Filter(condition) => {
            rowwise::filter(input(filters)?, condition, &plan.fields, input_fields, context)
        }
        PhysicalOperator::Project(project) => {
            let exprs: Vec<_> = project.columns.iter().map(|(_, expr)| expr.clone()).collect();
            let rows = input(&push_through(filters, &project.columns))?;
            rowwise::project(rows, &exprs, input_fields, context)
        }
        PhysicalOperator::Shuffle(_) => {
            let partitioning = plan.properties.partitioning.as_ref();
            let partitioning =
                partitioning.ok_or_else(|| error!(Internal, "a shuffle has no aim"))?;
            let partitioner = Partitioner::matching(partitioning, input_fields)?;
            Ok(Shuffled::of(&*input(filters)?, &partitioner, &plan.types(), context)?.into_source())
        }
        PhysicalOperator::Join(join) => {
            let context = &context_for_join(plan, join, context)?;
            let start_input = |index: usize, input: &PhysicalPlan, filters: &JoinFilters| {
                start_operator(input, filters, &context.for_input(index))
            };
            join::start(plan, join, filters, &start_input, context)
        }
        PhysicalOperator::Aggregate(grouping, required) => {
            // A filter on a key drops whole groups, so it changes no other group's result.
            let rows = input(&push_through(filters, &grouping.keys))?;
            let groups = aggregate::start(plan, grouping, *required, rows, context)?;
            keep_wanted(groups, &fields_of(&grouping.keys), &fields_of(&grouping.aggregates))
        }
        PhysicalOperator::Expand(expand) => {
            let rows = rowwise::expand(input(filters)?, expand, input_fields, context)?;
            keep_wanted(rows, input_fields, &expand.fields)
        }
        PhysicalOperator::Generate(generate) => {
            // Input columns are copied to every generated row, so only the wanted ones are.
            let carried: Vec<_> =
                input_fields.iter().filter(|field| plan.fields.contains(field)).cloned().collect();
            let rows =
                rowwise::generate(input(filters)?, generate, &carried, input_fields, context)?;
            keep_wanted(rows, &carried, &generate.fields)
        }
        PhysicalOperator::Script(call) => {
            let rows = rowwise::keep_columns(input(no_filters)?, &call.inputs, input_fields)?;
            let types = call.inputs.iter().map(|field| field.data_type.clone()).collect();
            keep_wanted(script::start(&call.program, rows, types, context), &call.fields, &[])
        }
        PhysicalOperator::Window(over, required) => {
            // Only whole partitions may be dropped below a window.
            let key_columns = over.partition_by.iter().filter_map(Expr::as_column);
            let keys: Vec<_> = key_columns.map(|field| (field.clone(), field.expr())).collect();
            let rows = input(&push_through(filters, &keys))?;
            let rows = window::start(over, *required, rows, input_fields, context)?;
            let results: Vec<_> = over.functions.iter().map(|(field, ..)| field.clone()).collect();
            keep_wanted(rows, input_fields, &results)
        }
        PhysicalOperator::Sort { keys, limit } => {
            let key_positions = positions(&fields_of(keys), input_fields)?;
            let columns = std::iter::zip(key_positions, keys)
                .map(|(position, (_, order))| KeyColumn { position, order: *order })
                .collect();
            let unsorted = match limit {
                Some(limit) => start_below_top(&plan.inputs[0], keys, *limit, context)?,
                None => input(filters)?,
            };
            let sorted = sort::start(unsorted, plan.inputs[0].types(), columns, *limit, context)?;
            keep_wanted(sorted, input_fields, &[])
        }
        PhysicalOperator::Limit(bounds) => {
            let mut below = context.for_input(0);
            below.is_under_limit = true;
            let rows = start_operator(&plan.inputs[0], no_filters, &below)?;
            keep_wanted(limit::start(rows, *bounds, context), input_fields, &[])
        }
        PhysicalOperator::Recursive(recursive) => {
            let rows = recursion::start(recursive, &plan.inputs, start_operator, context)?;
            keep_wanted(rows, &recursive.union.fields, &[])
        }
        PhysicalOperator::Union(union) => {
            let mut branches = Vec::new();
            for (index, (branch, columns)) in plan.inputs.iter().zip(&union.branches).enumerate() {
                let renamed: Vec<_> =
                    union.fields.iter().cloned().zip(columns.iter().map(Field::expr)).collect();
                let rows = start_input(index, &push_through(filters, &renamed))?;
                branches.push(rowwise::keep_columns(rows, columns, &branch.fields)?);
            }
            Ok(chain(branches, Chaining::Concurrent))
        }
        // Input 0 is a shared subplan, and input 1 is the body that reads it.
        PhysicalOperator::With(id) => {
            // A shuffle has stored its rows already, and its parts can be read again and again.
            let is_shuffle = matches!(plan.inputs[0].operator, PhysicalOperator::Shuffle(_));
            let store = |rows: SourceRef| {
                if is_shuffle { Ok(rows) } else { shared::store(&*rows, context) }
            };
            // A row that fails is left for the readers to report, since none of them may be needed.
            let rows = match input(no_filters).and_then(store) {
                Err(error) if error.kind() != ErrorKind::Data => return Err(error),
                rows => rows,
            };
            context.shared.lock().insert(*id, (rows, input_fields.to_vec()));
            let body = start_input(1, filters);
            // Every reader has its own reference by now, so the rows are freed with the last one.
            context.shared.lock().remove(id);
            keep_wanted(body?, &plan.inputs[1].fields, &[])
        }
        PhysicalOperator::SharedScan(scan) => {
            let stored = context.shared.lock().get(&scan.id).cloned();
            let (rows, fields) = stored
                .ok_or_else(|| error!(Internal, "a shared subplan is read before it is run"))?;
            let wanted: Vec<_> = scan.columns.iter().map(|(_, shared)| shared.clone()).collect();
            rowwise::keep_columns(rows?, &wanted, &fields)
        }
        PhysicalOperator::Write(into) => {
            write::run_write(into, input(no_filters)?, &plan.inputs[0], context)
                .map(|()| empty_source())
        }
        PhysicalOperator::Delete(from) => {
            write::run_delete(from, input(no_filters)?, input_fields, context)
                .map(|()| empty_source())
        }
        PhysicalOperator::Export(export) => {
            let rows = rowwise::keep_columns(input(no_filters)?, &export.columns, input_fields)?;
            files::run_export(export, rows, context).map(|()| empty_source())
        }
    }
}

/// The context of a join, which tells its inputs how their parts are used.
fn context_for_join(
    plan: &PhysicalPlan,
    join: &PhysicalJoin,
    context: &OperatorContext,
) -> Result<OperatorContext> {
    let mut own = context.clone();
    own.has_paired_parts |=
        !matches!(join.method, JoinMethod::Map { .. } | JoinMethod::Skew { .. });

    // A merge of two tables may divide its buckets by key. An operator above that needs all the rows
    // of a key in one part still has them there, if that is the key that they are divided by.
    if let JoinMethod::SortMergeBucket(_) = join.method
        && !context.has_paired_parts
        && let [Some(probe), Some(_)] = [0, 1].map(|input| plan.inputs[input].only_scan())
        && let Some(buckets) = &plan.inputs[0].properties.partitioning
        && buckets.keys.iter().any(|key| key.is(&join.keys[0].probe))
    {
        own.key_ranges =
            scan::choose_key_ranges(probe, buckets.parts as usize, context)?.map(Arc::new);
    }
    Ok(own)
}

/// Starts the input of a top-N, whose scans are told of the rows that it wants.
fn start_below_top(
    input: &PhysicalPlan,
    keys: &[(Field, SortOrder)],
    limit: u64,
    context: &OperatorContext,
) -> Result<SourceRef> {
    let mut context = context.for_input(0);
    context.top_rows = Arc::new(TopRows::new(input, keys, limit));
    let rows = start_operator(input, &JoinFilters::new(), &context)?;
    let best_keys = |(_, cutoff)| sort::BestKeys::new(&keys[0].0.data_type, cutoff, limit as usize);
    let Some(best_keys) = context.top_rows.cutoff.clone().and_then(best_keys) else {
        return Ok(rows);
    };
    let best_keys = Arc::new(best_keys);
    let first_key = positions(&fields_of(keys), &input.fields)?[0];
    Ok(map_batches(rows, move |batch| {
        best_keys.offer(&batch.columns[first_key]);
        Ok(batch)
    }))
}

/// Restates filters on an operator's `outputs` as filters on its input. That is possible only for
/// an output that is a plain copy of an input column.
fn push_through(filters: &JoinFilters, outputs: &[(Field, Expr)]) -> JoinFilters {
    let input_column = |id| {
        let (_, expr) = outputs.iter().find(|(field, _)| field.id == id)?;
        Some(expr.as_unchanged_column()?.id)
    };
    filters.iter().filter_map(|(id, filter)| Some((input_column(*id)?, filter.clone()))).collect()
}

fn fields_of<T>(pairs: &[(Field, T)]) -> Vec<Field> {
    pairs.iter().map(|(field, _)| field.clone()).collect()
}
