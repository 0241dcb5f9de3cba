//! Spreads the parts of a source over threads.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::OperatorContext;
use super::adapters::with_opened_parts;
use super::measure::timed;
use super::source::{Source, SourceRef};
use crate::base::error::Result;
use crate::base::pool::run_with_help;
use crate::types::Batch;

/// Reads all of `source`. Each thread feeds the batches it reads, with their part's number, to a
/// state of its own.
pub fn drain<S: Send>(
    context: &OperatorContext,
    source: &dyn Source,
    new_state: impl Fn() -> S,
    consume: impl Fn(&mut S, usize, Batch) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    let workers = context.threads().min(source.parts()).max(1);
    let states: Vec<_> = (0..workers).map(|_| Mutex::new(new_state())).collect();
    for wave in waves(source) {
        run_tasks(context, wave, &|worker, part, failed| {
            let mut state = states[worker].lock();
            for batch in source.open(part)?.take_while(|_| !failed.load(Relaxed)) {
                context.check_cancel()?;
                consume(&mut state, part, batch?)?;
            }
            Ok(())
        })?;
    }
    Ok(states.into_iter().map(Mutex::into_inner).collect())
}

/// Like [`drain`], but stops once `consume` says that it has had enough. Then the rows that were not
/// read are returned too.
pub fn drain_until<S: Send>(
    context: &OperatorContext,
    source: SourceRef,
    new_state: impl Fn() -> S,
    consume: impl Fn(&mut S, Batch) -> Result<ControlFlow<()>> + Sync,
) -> Result<(Vec<S>, Option<SourceRef>)> {
    let workers = context.threads().min(source.parts()).max(1);
    let states: Vec<_> = (0..workers).map(|_| Mutex::new(new_state())).collect();
    let has_enough = AtomicBool::new(false);
    // What is left of each part that was opened.
    let opened = Mutex::new(Vec::new());
    for wave in waves(&*source) {
        run_tasks(context, wave, &|worker, part, failed| {
            if has_enough.load(Relaxed) {
                return Ok(());
            }
            let mut state = states[worker].lock();
            let mut rest = source.open(part)?;
            while !has_enough.load(Relaxed) && !failed.load(Relaxed) {
                context.check_cancel()?;
                let Some(batch) = rest.next() else {
                    rest = Box::new(std::iter::empty());
                    break;
                };
                if consume(&mut state, batch?)?.is_break() {
                    has_enough.store(true, Relaxed);
                }
            }
            opened.lock().push((part, rest));
            Ok(())
        })?;
    }
    let rest = has_enough.into_inner().then(|| with_opened_parts(source, opened.into_inner()));
    Ok((states.into_iter().map(Mutex::into_inner).collect(), rest))
}

/// Applies `task` to every item, on all threads, and returns the results in the items' order.
pub fn map_in_parallel<T: Send, R: Send>(
    context: &OperatorContext,
    items: Vec<T>,
    task: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    // Each slot holds an item and then its result. Only one task locks it.
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    run_tasks(context, 0..slots.len(), &|_, index, _| {
        let (item, result) = &mut *slots[index].lock();
        *result = item.take().map(&task).transpose()?;
        Ok(())
    })?;
    Ok(slots.into_iter().filter_map(|slot| slot.into_inner().1).collect())
}

/// The ranges of parts between a source's barriers. The parts of one wave may be read at the same
/// time, but only after those of the wave before.
pub fn waves(source: &dyn Source) -> Vec<Range<usize>> {
    let bounds: Vec<_> = [0].into_iter().chain(source.barriers()).chain([source.parts()]).collect();
    bounds.windows(2).map(|pair| pair[0]..pair[1]).filter(|wave| !wave.is_empty()).collect()
}

/// A task is given its worker's number, its own, and a flag that is raised when another task fails.
type Task<'a> = dyn Fn(usize, usize, &AtomicBool) -> Result<()> + Sync + 'a;

/// Runs the tasks, lowest first, on the calling thread and on the pool. After a failure no more are
/// begun, and of several errors the lowest task's is returned.
fn run_tasks(context: &OperatorContext, tasks: Range<usize>, task: &Task) -> Result<()> {
    let next = AtomicUsize::new(tasks.start);
    let failed = AtomicBool::new(false);
    let errors = Mutex::new(Vec::new());
    let stage = context.execution.report.stages.begin_stage(tasks.len());
    let work = |worker| {
        loop {
            let index = next.fetch_add(1, Relaxed);
            if index >= tasks.end || failed.load(Relaxed) {
                break;
            }
            let run = || timed(&context.measurements, || task(worker, index, &failed));
            let outcome = context.check_cancel().and_then(|()| match &stage {
                Some(stage) => stage.run_task(index - tasks.start, run),
                None => run(),
            });
            if let Err(error) = outcome {
                failed.store(true, Relaxed);
                errors.lock().push((index, error));
            }
        }
    };
    run_with_help(context.threads().min(tasks.len()), &work);
    match errors.into_inner().into_iter().min_by_key(|(index, _)| *index) {
        Some((_, error)) => Err(error),
        None => Ok(()),
    }
}
