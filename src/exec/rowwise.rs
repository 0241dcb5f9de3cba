//! The operators that take each row on its own, and so keep their input's parts and order.

use arrow_buffer::NullBuffer;

use super::Context;
use super::adapters::{cursor_from, cursor_over, flat_map_cursor, map_batches, map_parts};
use super::fields::positions;
use super::source::{Cursor, SourceRef};
use crate::base::error::{ErrorKind, Result};
use crate::expr::{Expr, Field};
use crate::plan::{Expand, Generate};
use crate::types::{BATCH_ROWS, Batch, Column};

/// Keeps the columns `wanted`, of an input whose columns are `fields`.
pub fn narrow(input: SourceRef, wanted: &[Field], fields: &[Field]) -> Result<SourceRef> {
    if wanted == fields {
        return Ok(input);
    }
    let kept = positions(wanted, fields)?;
    Ok(map_batches(input, move |batch| Ok(batch.project(&kept))))
}

pub fn filter(
    input: SourceRef,
    condition: &Expr,
    wanted: &[Field],
    fields: &[Field],
    context: &Context,
) -> Result<SourceRef> {
    let (mut predicate, kept, context) =
        (context.predicate(condition, fields)?, positions(wanted, fields)?, context.clone());
    Ok(map_pieces(input, move |batch| {
        context.check_cancel()?;
        Ok(batch.project(&kept).select(&predicate.select(batch)?))
    }))
}

pub fn project(
    input: SourceRef,
    exprs: &[Expr],
    fields: &[Field],
    context: &Context,
) -> Result<SourceRef> {
    let mut evaluator = context.evaluator(exprs, fields)?;
    Ok(map_pieces(input, move |batch| Ok(Batch::new(evaluator.evaluate(batch)?, batch.rows))))
}

/// Like [`map_batches`], but with fewer rows at a time once `step` has run out of memory.
fn map_pieces(
    input: SourceRef,
    step: impl FnMut(&Batch) -> Result<Batch> + Clone + Send + Sync + 'static,
) -> SourceRef {
    map_parts(input, move |mut input| {
        let (mut step, mut rest, mut most_rows) = (step.clone(), None, usize::MAX);
        Ok(cursor_from(move || {
            let Some(batch): Option<Batch> =
                rest.take().map(Ok).or_else(|| input.next()).transpose()?
            else {
                return Ok(None);
            };
            loop {
                let rows = batch.rows.min(most_rows);
                match if rows == batch.rows { step(&batch) } else { step(&batch.slice(0, rows)) } {
                    Err(error) if error.kind() == ErrorKind::OutOfMemory && rows > 1 => {
                        most_rows = rows.div_ceil(4)
                    }
                    outcome => {
                        rest = (rows < batch.rows).then(|| batch.slice(rows, batch.rows - rows));
                        return outcome.map(Some);
                    }
                }
            }
        }))
    })
}

/// Outputs the input's columns, then the variant's.
pub fn expand(
    input: SourceRef,
    expand: &Expand,
    fields: &[Field],
    context: &Context,
) -> Result<SourceRef> {
    let variants = expand
        .variants
        .iter()
        .map(|variant| context.evaluator(variant, fields))
        .collect::<Result<Vec<_>>>()?;
    Ok(map_parts(input, move |mut input| {
        let (mut variants, mut current, mut next_variant) = (variants.clone(), None, 0);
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

/// Outputs the columns `carried` of the input, then the generated ones.
pub fn generate(
    input: SourceRef,
    generate: &Generate,
    carried: &[Field],
    fields: &[Field],
    context: &Context,
) -> Result<SourceRef> {
    let (arguments, carried) =
        (context.evaluator(&generate.generator.args, fields)?, positions(carried, fields)?);
    let generate = generate.clone();
    Ok(map_parts(input, move |input| {
        let (mut arguments, carried, generate) =
            (arguments.clone(), carried.clone(), generate.clone());
        Ok(flat_map_cursor(input, move |batch: Batch| {
            let (mut origins, columns) = generate
                .generator
                .generate(&Batch::new(arguments.evaluate(&batch)?, batch.rows))?;
            let mut generated = Batch::new(columns, origins.len());
            if generate.outer {
                (origins, generated) = pad_barren_rows(&generate, batch.rows, &origins, &generated);
            }
            Ok(beside_origins(batch.project(&carried), origins, generated))
        }))
    }))
}

/// Adds a row of NULLs for each input row that generated nothing.
fn pad_barren_rows(
    generate: &Generate,
    input_rows: usize,
    origins: &[u32],
    generated: &Batch,
) -> (Vec<u32>, Batch) {
    let (mut padded, mut sources, mut next) = (Vec::new(), Vec::new(), 0);
    for row in 0..input_rows as u32 {
        let own = next..next + origins[next..].iter().take_while(|&&origin| origin == row).count();
        sources.extend(
            own.clone().map(|source| Some(source as u32)).chain(own.is_empty().then_some(None)),
        );
        padded.resize(sources.len(), row);
        next = own.end;
    }
    let valid = NullBuffer::from_iter(sources.iter().map(Option::is_some));
    let sources: Vec<_> = sources.into_iter().map(Option::unwrap_or_default).collect();
    let pad = |(column, field): (&Column, &Field)| match generated.rows {
        0 => Column::all_null(&field.data_type, sources.len()),
        _ => column.gather(&sources).with_more_nulls(Some(&valid)),
    };
    (
        padded,
        Batch::new(
            generated.columns.iter().zip(&generate.fields).map(pad).collect(),
            sources.len(),
        ),
    )
}

/// Puts each generated row beside the input row that it came from, a batch at a time.
fn beside_origins(input: Batch, origins: Vec<u32>, generated: Batch) -> Cursor {
    Box::new(cursor_over(generated).zip((0..).step_by(BATCH_ROWS)).map(
        move |(generated, first)| {
            let Batch { columns, rows } = generated?;
            Ok(Batch::new(
                [input.gather(&origins[first..first + rows]).columns, columns].concat(),
                rows,
            ))
        },
    ))
}
