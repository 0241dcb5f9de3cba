//! The operators that take each row on its own, and so keep their input's parts and order.

use arrow_buffer::NullBuffer;

use super::OperatorContext;
use super::adapters::{cursor_from, cursor_over, flat_map_cursor, map_batches, map_parts};
use super::fields::positions;
use super::source::{Cursor, SourceRef};
use crate::base::error::{ErrorKind, Result};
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
    let mut predicate = context.predicate(condition, fields)?;
    let kept = positions(wanted, fields)?;
    let context = context.clone();
    Ok(map_within_memory(input, move |batch| {
        context.check_cancel()?;
        Ok(batch.project(&kept).select(&predicate.select(batch)?))
    }))
}

/// Outputs one column for each expression.
pub fn project(
    input: SourceRef,
    exprs: &[Expr],
    fields: &[Field],
    context: &OperatorContext,
) -> Result<SourceRef> {
    let mut evaluator = context.evaluator(exprs, fields)?;
    Ok(map_within_memory(input, move |batch| {
        Ok(Batch::new(evaluator.evaluate(batch)?, batch.rows))
    }))
}

/// Like [`map_batches`], but with fewer rows at a time once `step` has run out of memory.
fn map_within_memory(
    input: SourceRef,
    step: impl FnMut(&Batch) -> Result<Batch> + Clone + Send + Sync + 'static,
) -> SourceRef {
    map_parts(input, move |mut input| {
        let mut step = step.clone();
        // The rows of the last batch that `step` has not been given yet.
        let mut rest: Option<Batch> = None;
        let mut max_rows = usize::MAX;
        Ok(cursor_from(move || {
            if rest.is_none() {
                rest = input.next().transpose()?;
            }
            let Some(batch) = rest.take() else { return Ok(None) };
            loop {
                let rows = batch.rows.min(max_rows);
                let outcome =
                    if rows == batch.rows { step(&batch) } else { step(&batch.slice(0, rows)) };
                let out_of_memory =
                    outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory);
                if out_of_memory && rows > 1 {
                    max_rows = rows.div_ceil(4);
                    continue;
                }
                if rows < batch.rows {
                    rest = Some(batch.slice(rows, batch.rows - rows));
                }
                return outcome.map(Some);
            }
        }))
    })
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
    Ok(map_parts(input, move |input| {
        let mut arguments = arguments.clone();
        let carried = carried.clone();
        let generate = generate.clone();
        Ok(flat_map_cursor(input, move |batch: Batch| {
            // `origins` has, for each generated row, the input row that it came from.
            let (mut origins, columns) = generate
                .generator
                .generate(&Batch::new(arguments.evaluate(&batch)?, batch.rows))?;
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
