//! The map join, or broadcast hash join: all build rows go into one table that the threads share,
//! and the probe side streams past it.
//!
//! Either input may be the preserved one. The output keeps the probe side's parts and order, and
//! the plan may rely on that. So if the build rows outgrow memory and the join becomes a shuffle
//! join while it runs, its output is shuffled and sorted back into that arrangement.
//!
//! If the build side proves far larger than both sides were thought to be, they change places.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::build_table::TableScope;
use super::spec::{JoinSpec, SideSpec};
use super::table::{JoinTable, table_bytes};
use super::{blocks, filters, part};
use crate::base::error::{Result, error};
use crate::exec::adapters::{Chaining, chain, empty_parts, map_parts, source_of};
use crate::exec::parallel::{drain_until, map_in_parallel};
use crate::exec::shuffle::{Partitioner, ShuffleWriter, Shuffled};
use crate::exec::sort::{KeyColumn, Sorter};
use crate::exec::source::{Cursor, JoinFilters, SourceRef};
use crate::exec::store::BatchBuffer;
use crate::exec::{OperatorContext, OrderedReader};
use crate::plan::{PhysicalJoin, PhysicalPlan, PhysicalProperties, RequiredProperties};
use crate::types::Batch;

/// The parts of the shuffle that build rows overflow into.
const OVERFLOW_PARTS: usize = 256;

/// The sides change places if the build side has this many times the rows that were expected of it,
/// and of the probe side.
const SWAP_RATIO: f64 = 4.0;
/// A table of fewer rows costs little, whichever side they are.
const MIN_SWAP_ROWS: f64 = 100_000.0;

/// `required` says which properties of the join's output the plan uses.
pub fn start(
    spec: Arc<JoinSpec>,
    plan: &PhysicalPlan,
    join: &PhysicalJoin,
    required: RequiredProperties,
    build: SourceRef,
    start_probe: &mut dyn FnMut(JoinFilters) -> Result<SourceRef>,
) -> Result<SourceRef> {
    let context = &spec.context;
    let properties = &plan.properties;
    let expected_rows = plan.inputs.iter().map(|input| input.estimated_rows).fold(0.0, f64::max);
    let may_swap = join.may_swap && !required.partitioning;
    let max_rows = if may_swap {
        (SWAP_RATIO * expected_rows).max(MIN_SWAP_ROWS) as usize
    } else {
        usize::MAX
    };

    // Whatever the build side's operators hold is freed before the table is built.
    let rows = AtomicUsize::new(0);
    let new_collector = || BuildCollector { buffer: BatchBuffer::new(context), overflow: None };
    let (collectors, unread) = drain_until(context, build, new_collector, |collector, batch| {
        let is_too_many = rows.fetch_add(batch.rows, Relaxed) > max_rows;
        collector.push(batch, &spec)?;
        Ok(if is_too_many { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    if let Some(unread) = unread {
        let mut rows = map_in_parallel(context, collectors, BuildCollector::into_source)?;
        rows.push(unread);
        return start_swapped(
            plan,
            join,
            chain(rows, Chaining::Concurrent),
            start_probe(Vec::new())?,
            context,
        );
    }

    // If one thread overflowed there can be no whole table, so the others' rows are shuffled too.
    if collectors.iter().any(|collector| collector.overflow.is_some()) {
        let writers = map_in_parallel(context, collectors, |mut collector| {
            collector.shuffle_buffer(&spec)?;
            Ok(collector.overflow)
        })?;
        let build = Shuffled::combine(writers.into_iter().flatten().collect(), context)?;
        let joined = join_overflowed(&spec, start_probe(Vec::new())?, build)?;
        return restore_properties(joined, properties, required, &spec);
    }

    let buffers = collectors.into_iter().map(|collector| collector.buffer).collect();
    let table = JoinTable::build(&spec, buffers, TableScope::Shared)?;
    if table.build.rows == 0 && !spec.probe.outputs_unmatched() {
        // There can be no output, so the probe side is never started.
        let parts = match &properties.partitioning {
            Some(partitioning) if required.partitioning => partitioning.parts as usize,
            _ => 0,
        };
        return Ok(empty_parts(parts));
    }

    if join.keeps_table {
        context.keep(table.clone());
        return Ok(probe_table(table, spec, start_probe(Vec::new())?));
    }

    let key_filters = filters::from_keys(&spec, join, &table.build.keys(&spec), Some(&table))?;
    let probe = start_probe(key_filters)?;
    let preserved = table.preserved_source(&spec);
    let probed = probe_table(table, spec, probe);
    if preserved.parts() == 0 {
        return Ok(probed);
    }
    // Which build rows have matched is known only when every thread has finished probing.
    Ok(chain(vec![probed, preserved], Chaining::Sequential))
}

/// The output but for the build rows that the join preserves.
pub fn probe_table(table: Arc<JoinTable>, spec: Arc<JoinSpec>, probe: SourceRef) -> SourceRef {
    map_parts(probe, move |probe| Ok(table.probe(&spec, probe)))
}

/// Starts again with the sides in each other's places. Both have been started already.
fn start_swapped(
    plan: &PhysicalPlan,
    join: &PhysicalJoin,
    probe: SourceRef,
    build: SourceRef,
    context: &OperatorContext,
) -> Result<SourceRef> {
    context.note("the side to build was far larger than expected: built the other instead".into());
    let join = join.with_sides_swapped();
    let spec = JoinSpec::new([&plan.inputs[1], &plan.inputs[0]], &join, &plan.fields, context)?;
    start(spec, plan, &join, RequiredProperties::default(), build, &mut |_| Ok(probe.clone()))
}

/// One thread's build rows: buffered until they outgrow memory, and shuffled from then on.
struct BuildCollector {
    buffer: BatchBuffer,
    overflow: Option<ShuffleWriter>,
}

impl BuildCollector {
    fn push(&mut self, batch: Batch, spec: &JoinSpec) -> Result<()> {
        self.buffer.push(batch);
        let bytes = table_bytes(spec, &self.buffer);
        if self.overflow.is_some() || !spec.context.may_hold(&mut self.buffer.reservation, bytes) {
            self.shuffle_buffer(spec)?;
        }
        Ok(())
    }

    /// Hands the rows back.
    fn into_source(self) -> Result<SourceRef> {
        // Once it has overflowed, nothing stays in its buffer.
        match self.overflow {
            Some(writer) => Ok(Shuffled::finish(vec![writer])?.into_source()),
            None => Ok(source_of(vec![self.buffer], |buffer| Ok(buffer.into_cursor()))),
        }
    }

    fn shuffle_buffer(&mut self, spec: &JoinSpec) -> Result<()> {
        let writer = self.overflow.get_or_insert_with(|| {
            let partitioner = overflow_partitioner(spec, &spec.build);
            ShuffleWriter::new(&partitioner, &spec.build.types, &spec.context)
        });
        for batch in self.buffer.take() {
            writer.push(&batch)?;
        }
        Ok(())
    }
}

fn overflow_partitioner(spec: &JoinSpec, side: &SideSpec) -> Partitioner {
    let parts = if side.keys.is_empty() {
        // There is nothing to divide the rows by, so the shuffle only stores them.
        1
    } else if spec.context.settings().force_spill {
        4
    } else {
        OVERFLOW_PARTS
    };
    side.partitioner(parts, 0)
}

/// Joins with build rows that have been shuffled: as a shuffle join, or by blocks if there are no
/// keys.
fn join_overflowed(
    spec: &Arc<JoinSpec>,
    probe: SourceRef,
    build: Arc<Shuffled>,
) -> Result<SourceRef> {
    let spec = spec.clone();
    let context = spec.context.clone();
    if spec.build.keys.is_empty() {
        context.note("the built rows outgrew memory, and were joined a block at a time".into());
        let probe: Cursor = Box::new(OrderedReader::new(probe, &context));
        return Ok(source_of(vec![probe], move |probe| blocks::join(&spec, probe, build.read(0))));
    }
    context.note("the built rows outgrew memory: switched to a shuffle join".into());
    let partitioner = overflow_partitioner(&spec, &spec.probe);
    let probe = Shuffled::of(&*probe, &partitioner, &spec.probe.types, &context)?;
    part::pair_parts(probe.into_source(), build.into_source(), move |probe, build| {
        part::join(&spec, probe, build, 1)
    })
}

/// Gives the joined rows the partitioning and order that they would have kept from the probe side,
/// as far as the plan requires them.
fn restore_properties(
    joined: SourceRef,
    properties: &PhysicalProperties,
    required: RequiredProperties,
    spec: &JoinSpec,
) -> Result<SourceRef> {
    let partitioning = match &properties.partitioning {
        Some(partitioning) if required.partitioning => partitioning,
        _ => return Ok(joined),
    };
    let fields = &spec.output_fields;
    let context = spec.context.clone();
    let types: Vec<_> = fields.iter().map(|field| field.data_type.clone()).collect();
    let partitioner = Partitioner::matching(partitioning, fields)?;
    let parts = Shuffled::of(&*joined, &partitioner, &types, &context)?.into_source();
    if required.order == 0 {
        return Ok(parts);
    }

    let mut sort_keys = Vec::new();
    for (key, order) in &properties.ordering[..required.order] {
        let position = key
            .position_in(fields)
            .ok_or_else(|| error!(Internal, "a join's output lacks its order"))?;
        sort_keys.push(KeyColumn { position, order: *order });
    }
    Ok(map_parts(parts, move |part| {
        Sorter::new(types.clone(), sort_keys.clone(), &context).sort(part)
    }))
}
