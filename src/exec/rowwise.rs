//! The operators that take each row on its own, and so keep their input's parts and order.

use arrow_buffer::NullBuffer;

use super::OperatorContext;
use super::adapters::{cursor_from, cursor_over, flat_map_cursor, map_batches, map_parts};
use super::fields::positions;
use super::portions::{PortionSize, Portions};
use super::source::{Cursor, SourceRef};
use crate::base::error::Result;
use crate::expr::{Expr, Field};
use crate::plan::{Expand, Generate};
use crate::types::{BATCH_ROWS, Batch, Column};

/// Keeps the columns `wanted`, of an input whose columns are `fields`.
pub fn keep_columns(input: SourceRef, wanted: &[Field], fields: &[Field]) -> Result<SourceRef> {
    if wanted == fields {
        return Ok(input);
    }
    let kept = positions(wanted, fields)?;
    Ok(map_batches(input, move |batch| Ok(batch.project(&kept))))
}

/// Keeps the rows for which the condition is true, and of them the columns `wanted`.
pub fn filter(
    input: SourceRef,
    condition: &Expr,
    wanted: &[Field],
    fields: &[Field],
    context: &OperatorContext,
) -> Result<SourceRef> {
    let predicate = context.predicate(condition, fields)?;
    let size = PortionSize::new(context);
    let kept = positions(wanted, fields)?;
    let context = context.clone();
    Ok(map_parts(input, move |rows| {
        let mut predicate = predicate.clone();
        let kept = kept.clone();
        let context = context.clone();
        let mut rows = Portions::new(rows, &size);
        Ok(cursor_from(move || {
            context.check_cancel()?;
            let selected = rows.next_with(|batch| Ok((predicate.select(batch)?, 0)))?;
            Ok(selected.map(|(batch, passed)| batch.project(&kept).select(&passed)))
        }))
    }))
}

/// Outputs one column for each expression.
pub fn project(
    input: SourceRef,
    exprs: &[Expr],
    fields: &[Field],
    context: &OperatorContext,
) -> Result<SourceRef> {
    let evaluator = context.evaluator(exprs, fields)?;
    let size = PortionSize::new(context);
    Ok(map_parts(input, move |rows| {
        let mut evaluator = evaluator.clone();
        let mut rows = Portions::new(rows, &size);
        Ok(cursor_from(move || {
            let computed = rows.next_with(|batch| evaluator.evaluate_and_measure(batch))?;
            Ok(computed.map(|(batch, columns)| Batch::new(columns, batch.rows)))
        }))
    }))
}

/// Outputs each batch once for each variant, as grouping sets need: the input's columns, then the
/// variant's.
pub fn expand(
    input: SourceRef,
    expand: &Expand,
    fields: &[Field],
    context: &OperatorContext,
) -> Result<SourceRef> {
    let variants = expand
        .variants
        .iter()
        .map(|variant| context.evaluator(variant, fields))
        .collect::<Result<Vec<_>>>()?;
    Ok(map_parts(input, move |mut input| {
        let mut variants = variants.clone();
        let mut current = None;
        let mut next_variant = 0;
        Ok(cursor_from(move || {
            if next_variant == 0 {
                current = input.next().transpose()?;
            }
            let Some(Batch { columns, rows }) = current.clone() else { return Ok(None) };
            let added = variants[next_variant].evaluate(&Batch::new(columns.clone(), rows))?;
            next_variant = (next_variant + 1) % variants.len();
            Ok(Some(Batch::new([columns, added].concat(), rows)))
        }))
    }))
}

/// Runs a table function such as `explode`. Outputs the columns `carried` of the input, then the
/// generated ones.
pub fn generate(
    input: SourceRef,
    generate: &Generate,
    carried: &[Field],
    fields: &[Field],
    context: &OperatorContext,
) -> Result<SourceRef> {
    let arguments = context.evaluator(&generate.generator.args, fields)?;
    let carried = positions(carried, fields)?;
    let generate = generate.clone();
    let size = PortionSize::new(context);
    Ok(map_parts(input, move |input| {
        let mut arguments = arguments.clone();
        let carried = carried.clone();
        let generate = generate.clone();
        let mut rows = Portions::new(input, &size);
        let with_arguments = std::iter::from_fn(move || {
            rows.next_with(|batch| arguments.evaluate_and_measure(batch)).transpose()
        });
        Ok(flat_map_cursor(with_arguments, move |(batch, arguments)| {
            // `origins` has, for each generated row, the input row that it came from.
            let (mut origins, columns) =
                generate.generator.generate(&Batch::new(arguments, batch.rows))?;
            let mut generated = Batch::new(columns, origins.len());
            if generate.outer {
                (origins, generated) = pad_outer_rows(&generate, batch.rows, &origins, &generated);
            }
            Ok(attach_input_columns(batch.project(&carried), origins, generated))
        }))
    }))
}

/// Adds a row of NULLs for each input row that generated nothing. Returns the new origins and rows.
fn pad_outer_rows(
    generate: &Generate,
    input_rows: usize,
    origins: &[u32],
    generated: &Batch,
) -> (Vec<u32>, Batch) {
    let mut padded_origins = Vec::new();
    // For each output row, the generated row that it copies, or `None` if it is padding.
    let mut sources = Vec::new();
    let mut next = 0;
    for row in 0..input_rows as u32 {
        let count = origins[next..].iter().take_while(|&&origin| origin == row).count();
        sources.extend((next..next + count).map(|source| Some(source as u32)));
        if count == 0 {
            sources.push(None);
        }
        padded_origins.resize(sources.len(), row);
        next += count;
    }
    // Padding copies row 0, and is then masked as NULL.
    let valid = NullBuffer::from_iter(sources.iter().map(Option::is_some));
    let sources: Vec<_> = sources.into_iter().map(Option::unwrap_or_default).collect();
    let pad = |(column, field): (&Column, &Field)| match generated.rows {
        0 => Column::all_null(&field.data_type, sources.len()),
        _ => column.gather(&sources).with_more_nulls(Some(&valid)),
    };
    let columns = generated.columns.iter().zip(&generate.fields).map(pad).collect();
    (padded_origins, Batch::new(columns, sources.len()))
}

/// Puts each generated row beside the input row that it came from, a batch at a time.
fn attach_input_columns(input: Batch, origins: Vec<u32>, generated: Batch) -> Cursor {
    let slices = cursor_over(generated).zip((0..).step_by(BATCH_ROWS));
    Box::new(slices.map(move |(generated, first)| {
        let Batch { columns, rows } = generated?;
        let carried = input.gather(&origins[first..first + rows]).columns;
        Ok(Batch::new([carried, columns].concat(), rows))
    }))
}
