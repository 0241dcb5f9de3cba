//! Starts a plan, from the root down.
//!
//! Starting an operator does the work that must come before its first row: building a table, sorting, shuffling.
//! What is left is a source whose cursors run the streaming operators. A join starts its build side first, so
//! what it learns about the keys can be handed to the scans under its probe side.

use std::sync::Arc;

use super::adapters::{Chaining, chain, empty_source, source_of_batch};
use super::fields::positions;
use super::measure::{Measured, timed};
use super::shuffle::{Partitioner, Shuffled};
use super::sort::SortColumn;
use super::source::{JoinFilters, SourceRef};
use super::{Context, aggregate, files, join, limit, rowwise, scan, shared, sort, window, write};
use crate::base::error::{ErrorKind, Result, error};
use crate::expr::{Expr, Field};
use crate::plan::{PhysicalOperator, PhysicalPlan};

/// Starts an operator, given its own context, and measures what it does.
pub fn start_operator(
    plan: &PhysicalPlan,
    filters: &JoinFilters,
    context: &Context,
) -> Result<SourceRef> {
    let filters =
        filters.iter().filter(|(column, _)| plan.fields.iter().any(|field| field.id == *column));
    let source =
        timed(&context.measurements, || start(plan, &filters.cloned().collect(), context))?;
    Ok(Arc::new(Measured { source, measurements: context.measurements.clone() }))
}

fn start(plan: &PhysicalPlan, filters: &JoinFilters, context: &Context) -> Result<SourceRef> {
    context.check_cancel()?;
    let input =
        |filters: &JoinFilters| start_operator(&plan.inputs[0], filters, &context.for_input(0));
    let no_filters = &JoinFilters::new();
    let input_fields = plan.inputs.first().map_or(&[][..], |input| &input.fields);
    // Keeps what is wanted of `first` and then `more`, the columns that an operator outputs.
    let narrow = |source, first: &[Field], more: &[Field]| {
        rowwise::narrow(source, &plan.fields, &[first, more].concat())
    };

    match &plan.operator {
        PhysicalOperator::Scan(table, parts) => {
            scan::start(table, *parts, &plan.fields, filters, context)
        }
        PhysicalOperator::FileScan(scan) => files::start_scan(scan, &plan.fields, filters, context),
        PhysicalOperator::Values(values) => {
            narrow(source_of_batch(values.rows.clone()), &values.fields, &[])
        }
        PhysicalOperator::Filter(condition) => {
            rowwise::filter(input(filters)?, condition, &plan.fields, input_fields, context)
        }
        PhysicalOperator::Project(project) => {
            let exprs: Vec<_> = project.columns.iter().map(|(_, expr)| expr.clone()).collect();
            rowwise::project(
                input(&through(filters, &project.columns))?,
                &exprs,
                input_fields,
                context,
            )
        }
        PhysicalOperator::Shuffle(_) => {
            let to = plan
                .properties
                .partitioning
                .as_ref()
                .ok_or_else(|| error!(Internal, "a shuffle has no aim"))?;
            let partitioner = Partitioner::matching(to, input_fields)?;
            Ok(Shuffled::of(&*input(filters)?, &partitioner, &plan.types(), context)?.into_source())
        }
        PhysicalOperator::Join(join) => {
            let start_input = |index: usize, input: &PhysicalPlan, filters: &JoinFilters| {
                start_operator(input, filters, &context.for_input(index))
            };
            join::start(plan, join, filters, &start_input, context)
        }
        PhysicalOperator::Aggregate(grouping, required) => {
            let groups = aggregate::start(
                plan,
                grouping,
                *required,
                input(&through(filters, &grouping.keys))?,
                context,
            )?;
            narrow(groups, &firsts(&grouping.keys), &firsts(&grouping.aggregates))
        }
        PhysicalOperator::Expand(expand) => narrow(
            rowwise::expand(input(filters)?, expand, input_fields, context)?,
            input_fields,
            &expand.fields,
        ),
        PhysicalOperator::Generate(generate) => {
            let carried: Vec<_> =
                input_fields.iter().filter(|field| plan.fields.contains(field)).cloned().collect();
            narrow(
                rowwise::generate(input(filters)?, generate, &carried, input_fields, context)?,
                &carried,
                &generate.fields,
            )
        }
        PhysicalOperator::Window(over, required) => {
            // Only whole partitions may be dropped below a window.
            let keys: Vec<_> = over
                .partition_by
                .iter()
                .filter_map(Expr::as_column)
                .map(|f| (f.clone(), f.expr()))
                .collect();
            let rows = window::start(
                over,
                *required,
                input(&through(filters, &keys))?,
                input_fields,
                context,
            )?;
            narrow(
                rows,
                input_fields,
                &over.functions.iter().map(|(field, ..)| field.clone()).collect::<Vec<_>>(),
            )
        }
        PhysicalOperator::Sort { keys, limit } => {
            let columns = positions(&firsts(keys), input_fields)?.into_iter().zip(keys);
            let columns = columns
                .map(|(position, (_, order))| SortColumn { position, order: *order })
                .collect();
            let unsorted = input(if limit.is_some() { no_filters } else { filters })?;
            narrow(
                sort::start(unsorted, plan.inputs[0].types(), columns, *limit, context)?,
                input_fields,
                &[],
            )
        }
        PhysicalOperator::Limit(bounds) => {
            narrow(limit::start(input(no_filters)?, *bounds, context), input_fields, &[])
        }
        PhysicalOperator::Union(union) => {
            let mut branches = Vec::new();
            for (index, (input, columns)) in plan.inputs.iter().zip(&union.branches).enumerate() {
                let renamed: Vec<_> =
                    union.fields.iter().cloned().zip(columns.iter().map(Field::expr)).collect();
                let rows =
                    start_operator(input, &through(filters, &renamed), &context.for_input(index))?;
                branches.push(rowwise::narrow(rows, columns, &input.fields)?);
            }
            Ok(chain(branches, Chaining::Concurrent))
        }
        PhysicalOperator::With(id) => {
            // A shuffle has stored its rows already, and its parts can be read again and again.
            let is_shuffle = matches!(plan.inputs[0].operator, PhysicalOperator::Shuffle(_));
            let stored = |rows: SourceRef| {
                if is_shuffle { Ok(rows) } else { shared::store(&*rows, context) }
            };
            // A row that fails is left for the readers to report, since none of them may be needed.
            let rows = match input(no_filters).and_then(stored) {
                Err(error) if error.kind() != ErrorKind::Data => return Err(error),
                rows => rows,
            };
            context.shared.lock().insert(*id, (rows, input_fields.to_vec()));
            let body = start_operator(&plan.inputs[1], filters, &context.for_input(1));
            context.shared.lock().remove(id);
            narrow(body?, &plan.inputs[1].fields, &[])
        }
        PhysicalOperator::SharedScan(scan) => {
            let stored = context.shared.lock().get(&scan.id).cloned();
            let (rows, fields) = stored
                .ok_or_else(|| error!(Internal, "a shared subplan is read before it is run"))?;
            rowwise::narrow(
                rows?,
                &scan.columns.iter().map(|(_, shared)| shared.clone()).collect::<Vec<_>>(),
                &fields,
            )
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
            let rows = rowwise::narrow(input(no_filters)?, &export.columns, input_fields)?;
            files::run_export(export, rows, context).map(|()| empty_source())
        }
    }
}

/// The filters on those outputs that are plain copies of an input column, as filters on that column.
fn through(filters: &JoinFilters, outputs: &[(Field, Expr)]) -> JoinFilters {
    let copied = |id| {
        outputs
            .iter()
            .find(|(field, _)| field.id == id)?
            .1
            .as_unchanged_column()
            .map(|field| field.id)
    };
    filters.iter().filter_map(|(column, filter)| Some((copied(*column)?, filter.clone()))).collect()
}

fn firsts<T>(pairs: &[(Field, T)]) -> Vec<Field> {
    pairs.iter().map(|(field, _)| field.clone()).collect()
}
