//! Records how a statement's work divides into tasks, and projects how more cores would share it.
//!
//! A *stage* is a set of tasks that may run at once. Stages run one after another, and all else is
//! serial. So the time on some cores is the serial time, and for each stage the time until its last
//! task ends, if every core takes the next task as soon as it is free. That leaves out what cores
//! take from each other, such as memory bandwidth.
//!
//! Times are those that a thread spent on a processor. A run with `threads` above the number of cores
//! has the tasks that a larger machine would have.

use std::cell::Cell;
use std::time::Duration;

use parking_lot::Mutex;

use crate::base::os::thread_cpu_time;
use crate::plan::{Parallelism, StageProfile};

/// The stages of one statement. It records nothing until it is started.
#[derive(Debug, Default)]
pub struct StageLog(Mutex<Option<RecordedStages>>);

#[derive(Debug)]
struct RecordedStages {
    start: Duration,
    /// What the statement's own thread spent in stages.
    elapsed_nanoseconds: u64,
    stages: Vec<StageProfile>,
}

thread_local!(static IS_IN_TASK: Cell<bool> = const { Cell::new(false) });

impl StageLog {
    pub fn start(&self) {
        *self.0.lock() = Some(RecordedStages {
            start: thread_cpu_time(),
            elapsed_nanoseconds: 0,
            stages: Vec::new(),
        });
    }

    /// Begins a stage, if it is to be recorded. One within a task counts as part of that task.
    pub fn begin_stage(&self, tasks: usize) -> Option<OpenStage<'_>> {
        let is_recorded = tasks > 1 && !IS_IN_TASK.get() && self.0.lock().is_some();
        is_recorded.then(|| OpenStage {
            log: self,
            start: thread_cpu_time(),
            tasks: vec![0; tasks].into(),
        })
    }

    pub fn finish(&self) -> Option<Parallelism> {
        let RecordedStages { start, elapsed_nanoseconds, stages } = self.0.lock().take()?;
        let serial_nanoseconds = nanoseconds_since(start).saturating_sub(elapsed_nanoseconds);
        Some(Parallelism { serial_nanoseconds, stages })
    }
}

/// A stage that is running. It is recorded when it is dropped.
pub struct OpenStage<'a> {
    log: &'a StageLog,
    start: Duration,
    tasks: Mutex<Vec<u64>>,
}

impl OpenStage<'_> {
    pub fn run_task<R>(&self, number: usize, task: impl FnOnce() -> R) -> R {
        let start = thread_cpu_time();
        IS_IN_TASK.set(true);
        let result = task();
        IS_IN_TASK.set(false);
        self.tasks.lock()[number] = nanoseconds_since(start);
        result
    }
}

impl Drop for OpenStage<'_> {
    fn drop(&mut self) {
        if let Some(recorded) = &mut *self.log.0.lock() {
            recorded.elapsed_nanoseconds += nanoseconds_since(self.start);
            recorded
                .stages
                .push(StageProfile { task_nanoseconds: std::mem::take(self.tasks.get_mut()) });
        }
    }
}

fn nanoseconds_since(start: Duration) -> u64 {
    thread_cpu_time().saturating_sub(start).as_nanos() as u64
}
