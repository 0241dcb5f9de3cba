//! The map join: one table, shared by all threads, through which the other input streams.
//!
//! Either input may be the preserved one. If the built rows outgrow memory, the join becomes a shuffle
//! join in flight, and then puts back whatever arrangement of the streamed input the plan relies on.

use std::sync::Arc;

use super::index::{Table, table_bytes};
use super::shape::Shape;
use super::{blocks, filters, pair_parts, part};
use crate::error::{Result, error};
use crate::exec::Results;
use crate::exec::parallel::{drain, map_in_parallel};
use crate::exec::pipeline::JoinFilters;
use crate::exec::shuffle::{Partitioner, ShuffleWriter, Shuffled};
use crate::exec::sort::{SortColumn, Sorter};
use crate::exec::source::{Cursor, SourceRef, chain, map_parts, source_from, source_of};
use crate::exec::store::Held;
use crate::plan::{Arrangement, Demand, PhysicalJoin};

/// The parts of a shuffle that the plan did not foresee.
const OVERFLOW_PARTS: usize = 256;

/// The built rows that one task reviews for the join's last output.
const REVIEW_ROWS: usize = 1 << 16;

/// One thread's built rows: held until they outgrow memory, and shuffled from then on.
struct Collector {
    held: Held,
    overflow: Option<ShuffleWriter>,
}

pub fn start(
    shape: Arc<Shape>,
    join: &PhysicalJoin,
    (arrangement, keeps): (&Arrangement, Demand),
    built: SourceRef,
    start_streamed: &mut dyn FnMut(JoinFilters) -> Result<SourceRef>,
) -> Result<SourceRef> {
    let context = &shape.context;
    let collector = || Collector { held: Held::new(context), overflow: None };
    let collectors = drain(context, &*built, collector, |collector, _, batch| {
        collector.held.push(batch);
        let bytes = table_bytes(&collector.held);
        if collector.overflow.is_some() || !context.may_hold(&mut collector.held.reservation, bytes) {
            collector.shuffle_held(&shape)?;
        }
        Ok(())
    })?;
    drop(built);

    if collectors.iter().any(|collector| collector.overflow.is_some()) {
        let writers = map_in_parallel(context, collectors, |mut collector| {
            collector.shuffle_held(&shape)?;
            Ok(collector.overflow)
        })?;
        let built = Shuffled::combine(writers.into_iter().flatten().collect(), context)?;
        let joined = join_overflowed(&shape, start_streamed(Vec::new())?, built)?;
        return restore(joined, arrangement, keeps, &shape);
    }

    let table = Table::build(&shape, collectors.into_iter().map(|collector| collector.held).collect(), true)?;
    if table.built.rows == 0 && !shape.keeps_unmatched_streamed() {
        let parts = arrangement.partitioning.as_ref().filter(|_| keeps.partitioning).map_or(0, |by| by.parts);
        return Ok(source_from(parts as usize, |_| Ok(Box::new(std::iter::empty()))));
    }
    let streamed = start_streamed(filters::from_keys(&shape, join, &table.built.keys(&shape), Some(&table))?)?;
    let kept = review(&table, &shape);
    let probed = map_parts(streamed, move |streamed| Ok(table.probe(&shape, streamed)));
    Ok(if kept.parts() == 0 { probed } else { chain(vec![probed, kept], true) })
}

/// The built rows that the join keeps, to be read once all the streamed rows have been.
pub fn review(table: &Arc<Table>, shape: &Arc<Shape>) -> SourceRef {
    let (table, shape, rows) = (table.clone(), shape.clone(), table.built.rows_to_review());
    source_from(rows.div_ceil(REVIEW_ROWS), move |part| {
        Ok(table.built.kept(&shape, part * REVIEW_ROWS..rows.min((part + 1) * REVIEW_ROWS)))
    })
}

impl Collector {
    fn shuffle_held(&mut self, shape: &Shape) -> Result<()> {
        let new_writer =
            || ShuffleWriter::new(&overflow_by(shape, &shape.built.keys), &shape.built.types, &shape.context);
        let writer = self.overflow.get_or_insert_with(new_writer);
        self.held.take().into_iter().try_for_each(|batch| writer.push(&batch))
    }
}

fn overflow_by(shape: &Shape, keys: &[usize]) -> Partitioner {
    let parts = match keys {
        [] => 1,
        _ if shape.context.settings().force_spill => 4,
        _ => OVERFLOW_PARTS,
    };
    Partitioner::by_hash(keys.to_vec(), parts, 0)
}

fn join_overflowed(shape: &Arc<Shape>, streamed: SourceRef, built: Arc<Shuffled>) -> Result<SourceRef> {
    let (shape, context) = (shape.clone(), shape.context.clone());
    if shape.built.keys.is_empty() {
        context.note("the built rows outgrew memory, and were joined a block at a time".into());
        let streamed: Cursor = Box::new(Results::new(streamed, &context));
        return Ok(source_of(vec![streamed], move |streamed| blocks::join(&shape, streamed, built.read(0))));
    }
    context.note("the built rows outgrew memory: switched to a shuffle join".into());
    let streamed =
        Shuffled::of(&*streamed, &overflow_by(&shape, &shape.streamed.keys), &shape.streamed.types, &context)?;
    pair_parts(streamed.into_source(), built.into_source(), move |streamed, built| {
        part::join(&shape, streamed, built, 1)
    })
}

/// Arranges the joined rows as they would have been had the streamed input simply passed through.
fn restore(joined: SourceRef, arrangement: &Arrangement, keeps: Demand, shape: &Shape) -> Result<SourceRef> {
    let Some(partitioning) = arrangement.partitioning.as_ref().filter(|_| keeps.partitioning) else {
        return Ok(joined);
    };
    let (fields, context) = (&shape.output_fields, shape.context.clone());
    let types: Vec<_> = fields.iter().map(|field| field.data_type.clone()).collect();
    let parts = Shuffled::of(&*joined, &Partitioner::matching(partitioning, fields)?, &types, &context)?.into_source();
    if keeps.order == 0 {
        return Ok(parts);
    }
    let order = arrangement.order[..keeps.order].iter();
    let order =
        order.map(|(key, order)| key.position_in(fields).map(|position| SortColumn { position, order: *order }));
    let order: Vec<_> =
        order.collect::<Option<_>>().ok_or_else(|| error!(Internal, "a join's output lacks its order"))?;
    Ok(map_parts(parts, move |part| {
        let mut sorter = Sorter::new(types.clone(), order.clone(), &context);
        for batch in part {
            sorter.push(batch?)?;
        }
        sorter.finish()?.into_cursor()
    }))
}
