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

use super::adapters::{Chaining, chain, empty_source, source_of_batch};
use super::fields::positions;
use super::measure::{Measured, timed};
use super::shuffle::{Partitioner, Shuffled};
use super::sort::KeyColumn;
use super::source::{JoinFilters, SourceRef};
use super::{
    OperatorContext, aggregate, files, join, limit, rowwise, scan, script, shared, sort, window,
    write,
};
use crate::base::error::{ErrorKind, Result, error};
use crate::expr::{ColumnId, Expr, Field};
use crate::plan::{PhysicalOperator, PhysicalPlan};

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
    let input =
        |filters: &JoinFilters| start_operator(&plan.inputs[0], filters, &context.for_input(0));
    let start_input = |index: usize, input: &PhysicalPlan, filters: &JoinFilters| {
        start_operator(input, filters, &context.for_input(index))
    };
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
        PhysicalOperator::Join(join) => join::start(plan, join, filters, &start_input, context),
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
            let unsorted = input(if limit.is_some() { no_filters } else { filters })?;
            let sorted = sort::start(unsorted, plan.inputs[0].types(), columns, *limit, context)?;
            keep_wanted(sorted, input_fields, &[])
        }
        PhysicalOperator::Limit(bounds) => {
            keep_wanted(limit::start(input(no_filters)?, *bounds, context), input_fields, &[])
        }
        PhysicalOperator::Union(union) => {
            let mut branches = Vec::new();
            for (index, (branch, columns)) in plan.inputs.iter().zip(&union.branches).enumerate() {
                let renamed: Vec<_> =
                    union.fields.iter().cloned().zip(columns.iter().map(Field::expr)).collect();
                let rows = start_input(index, branch, &push_through(filters, &renamed))?;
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
            let body = start_input(1, &plan.inputs[1], filters);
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
