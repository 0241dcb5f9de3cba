//! The map join: one table, shared by all threads, through which the other input streams.
//!
//! Either input may be the preserved one. If the build rows outgrow memory, the join becomes a shuffle
//! join in flight, and then puts back whatever properties of the probe side the plan relies on.

use std::sync::Arc;

use super::index::{JoinTable, table_bytes};
use super::spec::JoinSpec;
use super::{blocks, filters, part};
use crate::base::error::{Result, error};
use crate::exec::Results;
use crate::exec::adapters::{chain, map_parts, source_from, source_of};
use crate::exec::parallel::{drain, map_in_parallel};
use crate::exec::shuffle::{Partitioner, ShuffleWriter, Shuffled};
use crate::exec::sort::{SortColumn, Sorter};
use crate::exec::source::{Cursor, JoinFilters, SourceRef};
use crate::exec::store::Held;
use crate::plan::{Demand, PhysicalJoin, PhysicalProperties};

/// The parts of a shuffle that the plan did not foresee.
const OVERFLOW_PARTS: usize = 256;

/// The build rows that one task checks for a match, for the join's last output.
const PRESERVED_ROWS_PER_TASK: usize = 1 << 16;

/// One thread's build rows: held until they outgrow memory, and shuffled from then on.
struct Collector {
    held: Held,
    overflow: Option<ShuffleWriter>,
}

pub fn start(
    spec: Arc<JoinSpec>,
    join: &PhysicalJoin,
    (properties, preserves): (&PhysicalProperties, Demand),
    build: SourceRef,
    start_probe: &mut dyn FnMut(JoinFilters) -> Result<SourceRef>,
) -> Result<SourceRef> {
    let context = &spec.context;
    let collector = || Collector { held: Held::new(context), overflow: None };
    let collectors = drain(context, &*build, collector, |collector, _, batch| {
        collector.held.push(batch);
        let bytes = table_bytes(&collector.held);
        if collector.overflow.is_some() || !context.may_hold(&mut collector.held.reservation, bytes)
        {
            collector.shuffle_held(&spec)?;
        }
        Ok(())
    })?;
    drop(build);

    if collectors.iter().any(|collector| collector.overflow.is_some()) {
        let writers = map_in_parallel(context, collectors, |mut collector| {
            collector.shuffle_held(&spec)?;
            Ok(collector.overflow)
        })?;
        let build = Shuffled::combine(writers.into_iter().flatten().collect(), context)?;
        let joined = join_overflowed(&spec, start_probe(Vec::new())?, build)?;
        return restore(joined, properties, preserves, &spec);
    }

    let table = JoinTable::build(
        &spec,
        collectors.into_iter().map(|collector| collector.held).collect(),
        true,
    )?;
    if table.build.rows == 0 && !spec.preserves_unmatched_probe_rows() {
        let parts = properties
            .partitioning
            .as_ref()
            .filter(|_| preserves.partitioning)
            .map_or(0, |by| by.parts);
        return Ok(source_from(parts as usize, |_| Ok(Box::new(std::iter::empty()))));
    }
    let probe =
        start_probe(filters::from_keys(&spec, join, &table.build.keys(&spec), Some(&table))?)?;
    let preserved = preserved_source(&table, &spec);
    let probed = map_parts(probe, move |probe| Ok(table.probe(&spec, probe)));
    Ok(if preserved.parts() == 0 { probed } else { chain(vec![probed, preserved], true) })
}

/// The build rows that the join preserves, to be read once all the probe rows have been.
pub fn preserved_source(table: &Arc<JoinTable>, spec: &Arc<JoinSpec>) -> SourceRef {
    let (table, spec, rows) = (table.clone(), spec.clone(), table.build.rows_to_check());
    source_from(rows.div_ceil(PRESERVED_ROWS_PER_TASK), move |part| {
        Ok(table.build.preserved_rows(
            &spec,
            part * PRESERVED_ROWS_PER_TASK..rows.min((part + 1) * PRESERVED_ROWS_PER_TASK),
        ))
    })
}

impl Collector {
    fn shuffle_held(&mut self, spec: &JoinSpec) -> Result<()> {
        let new_writer = || {
            ShuffleWriter::new(
                &overflow_by(spec, &spec.build.keys),
                &spec.build.types,
                &spec.context,
            )
        };
        let writer = self.overflow.get_or_insert_with(new_writer);
        self.held.take().into_iter().try_for_each(|batch| writer.push(&batch))
    }
}

fn overflow_by(spec: &JoinSpec, keys: &[usize]) -> Partitioner {
    let parts = match keys {
        [] => 1,
        _ if spec.context.settings().force_spill => 4,
        _ => OVERFLOW_PARTS,
    };
    Partitioner::by_hash(keys.to_vec(), parts, 0)
}

fn join_overflowed(
    spec: &Arc<JoinSpec>,
    probe: SourceRef,
    build: Arc<Shuffled>,
) -> Result<SourceRef> {
    let (spec, context) = (spec.clone(), spec.context.clone());
    if spec.build.keys.is_empty() {
        context.note("the built rows outgrew memory, and were joined a block at a time".into());
        let probe: Cursor = Box::new(Results::new(probe, &context));
        return Ok(source_of(vec![probe], move |probe| blocks::join(&spec, probe, build.read(0))));
    }
    context.note("the built rows outgrew memory: switched to a shuffle join".into());
    let probe =
        Shuffled::of(&*probe, &overflow_by(&spec, &spec.probe.keys), &spec.probe.types, &context)?;
    part::pair_parts(probe.into_source(), build.into_source(), move |probe, build| {
        part::join(&spec, probe, build, 1)
    })
}

/// Arranges the joined rows as they would have been had the probe side simply passed through.
fn restore(
    joined: SourceRef,
    properties: &PhysicalProperties,
    preserves: Demand,
    spec: &JoinSpec,
) -> Result<SourceRef> {
    let Some(partitioning) = properties.partitioning.as_ref().filter(|_| preserves.partitioning)
    else {
        return Ok(joined);
    };
    let (fields, context) = (&spec.output_fields, spec.context.clone());
    let types: Vec<_> = fields.iter().map(|field| field.data_type.clone()).collect();
    let parts =
        Shuffled::of(&*joined, &Partitioner::matching(partitioning, fields)?, &types, &context)?
            .into_source();
    if preserves.order == 0 {
        return Ok(parts);
    }
    let order = properties.ordering[..preserves.order].iter();
    let order = order.map(|(key, order)| {
        key.position_in(fields).map(|position| SortColumn { position, order: *order })
    });
    let order: Vec<_> = order
        .collect::<Option<_>>()
        .ok_or_else(|| error!(Internal, "a join's output lacks its order"))?;
    Ok(map_parts(parts, move |part| {
        let mut sorter = Sorter::new(types.clone(), order.clone(), &context);
        for batch in part {
            sorter.push(batch?)?;
        }
        sorter.finish()?.into_cursor()
    }))
}
