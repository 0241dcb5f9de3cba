//! One statement of a session, from when it is sent until it is closed.
//!
//! ```text
//! Pending ──► Running ──► Finished ──► its rows are fetched, a page at a time
//!    └───────────┴───────────┴──► Failed, Cancelled or TimedOut
//! ```
//!
//! Invariant: a statement that has changed the database is `Finished`, even if a cancel came too
//! late to stop it. So a client is never told that a commit was cancelled.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::errors::Failure;
use super::handle::Handle;
use super::limits::TICK;
use super::results;
use super::wire::Record;
use crate::{CancelHandle, Column, Connection, Params, Rows, Type};

/// A statement is `Finished` once this many rows are ready, so a short result has ended by then.
const FIRST_ROWS: usize = 10_000;

/// A small statement ends sooner than a thread that has gone to sleep is woken.
const SPIN_TIME: Duration = Duration::from_micros(300);

/// Says whether the client that is being served has gone away.
pub type IsGone<'a> = &'a mut dyn FnMut() -> bool;

#[derive(Clone, Debug, Default)]
pub enum Stage {
    #[default]
    Pending,
    Running,
    Finished,
    Failed(Failure),
    Cancelled,
    TimedOut,
}

impl Stage {
    pub fn has_ended(&self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }

    /// Why there is no result, or none yet.
    pub fn failure(&self) -> Option<Failure> {
        let refused = |reason, sqlstate| Some(Failure::refused(reason).with_sqlstate(sqlstate));
        match self {
            Self::Finished => None,
            Self::Failed(failure) => Some(failure.clone()),
            Self::Cancelled => refused("Query was cancelled", "HY008"),
            Self::TimedOut => refused("Query timed out", "HYT00"),
            Self::Pending | Self::Running => refused("the statement has not finished", "HY010"),
        }
    }
}

/// What a client can learn of an operation.
#[derive(Clone, Default)]
pub struct Report {
    pub stage: Stage,
    pub columns: Vec<(String, Type)>,
    pub rows_changed: Option<u64>,
    pub started: Option<SystemTime>,
    pub completed: Option<SystemTime>,
}

#[derive(Default)]
struct State {
    report: Report,
    cancel: Option<CancelHandle>,
    /// What the stage becomes once the engine has stopped.
    stopping: Option<Stage>,
    timeout: Option<Duration>,
    /// `Some` while the engine is at work and there is a timeout.
    deadline: Option<Instant>,
    /// `None` also while a page is being computed.
    rows: Option<Rows>,
    /// All the rows of a short result, which may be fetched again.
    first_rows: Option<Rows>,
    rows_sent: i64,
    log: Vec<String>,
    log_lines_sent: usize,
}

pub struct Operation {
    pub handle: Handle,
    /// Counts all the statements of this process.
    pub number: u64,
    state: Mutex<State>,
    changed: Condvar,
}

/// Where a fetch begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Orientation {
    Next,
    First,
}

impl Operation {
    pub fn new(handle: Handle) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self {
            handle,
            number: NEXT.fetch_add(1, Relaxed),
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    /// Runs the statement, up to its first rows. The session's thread calls this.
    pub fn run(
        &self,
        connection: &Connection,
        sql: &str,
        params: Params,
        timeout: Option<Duration>,
    ) -> crate::Result<Option<Rows>> {
        let statement = connection.prepare(sql)?;
        let mut state = self.state.lock();
        if state.report.stage.has_ended() {
            return Ok(None);
        }
        state.report.stage = Stage::Running;
        state.report.started = Some(SystemTime::now());
        state.cancel = Some(statement.cancel_handle());
        state.timeout = timeout;
        state.begin_work();
        drop(state);

        let mut rows = statement.query(params)?;
        rows.read_ahead(FIRST_ROWS)?;
        self.state.lock().report.rows_changed =
            statement.counts_rows().then(|| rows.rows_changed());
        Ok(Some(rows))
    }

    /// Records what came of `run`, and wakes whoever waits for that.
    pub fn finish(&self, outcome: crate::Result<Option<Rows>>, warnings: Vec<String>) {
        self.add_warnings(warnings);
        let mut state = self.state.lock();
        match outcome {
            Ok(None) => {}
            Ok(Some(rows)) => {
                let describe = |it: &Column| (it.name().to_owned(), it.data_type().clone());
                state.report.columns = rows.columns().iter().map(describe).collect();
                state.first_rows = rows.is_complete().then(|| rows.peek());
                state.end_work(Ok(rows));
            }
            Err(error) => state.end_work(Err(error)),
        }
        let completed = SystemTime::now();
        state.report.completed = Some(completed);
        let took = state.report.started.and_then(|started| completed.duration_since(started).ok());
        if let (Stage::Finished, Some(took)) = (&state.report.stage, took) {
            let line = format!("INFO  : Completed; Time taken: {:.3} seconds", took.as_secs_f64());
            state.log.push(line);
        }
        self.changed.notify_all();
    }

    /// JDBC names the columns of its listings in capitals, which SQL cannot.
    pub fn capitalize_names(&self) {
        for (name, _) in &mut self.state.lock().report.columns {
            name.make_ascii_uppercase();
        }
    }

    pub fn add_warnings(&self, warnings: Vec<String>) {
        self.state.lock().log.extend(warnings.into_iter().map(|text| format!("WARN  : {text}")));
    }

    /// Waits until it has ended, the client has gone, or `patience` has run out.
    pub fn wait(&self, patience: Duration, is_gone: IsGone) -> Report {
        let start = Instant::now();
        let mut state = self.state.lock();
        while !state.report.stage.has_ended() && start.elapsed() < patience.min(SPIN_TIME) {
            MutexGuard::unlocked(&mut state, std::thread::yield_now);
        }
        while !state.report.stage.has_ended() && start.elapsed() < patience {
            let pause = TICK.min(patience.saturating_sub(start.elapsed()));
            if self.changed.wait_for(&mut state, pause).timed_out()
                && MutexGuard::unlocked(&mut state, &mut *is_gone)
            {
                break;
            }
        }
        state.report.clone()
    }

    /// Stops it, and frees its rows. `stage` is `Cancelled` or `TimedOut`.
    pub fn stop(&self, stage: Stage) {
        let mut state = self.state.lock();
        state.deadline = None;
        state.first_rows = None;
        let is_at_rest = match state.report.stage {
            Stage::Pending => true,
            Stage::Finished => state.rows.is_some() && !state.report.columns.is_empty(),
            _ => false,
        };
        if is_at_rest {
            state.rows = None;
            state.report.stage = stage;
            self.changed.notify_all();
            return;
        }
        state.stopping.get_or_insert(stage);
        let cancel = state.cancel.clone();
        drop(state);
        if let Some(cancel) = cancel {
            cancel.cancel_for_good();
        }
    }

    pub fn stop_if_overdue(&self) {
        let deadline = self.state.lock().deadline;
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.stop(Stage::TimedOut);
        }
    }

    /// Whether it is still to end, or has rows still to compute, and so holds memory or a snapshot.
    pub fn is_active(&self) -> bool {
        let state = self.state.lock();
        match state.report.stage {
            Stage::Pending | Stage::Running => true,
            Stage::Finished => state.rows.as_ref().is_none_or(|rows| !rows.is_complete()),
            _ => false,
        }
    }

    /// The next page as a `TRowSet`, and whether more rows may follow.
    pub fn fetch(
        &self,
        orientation: Orientation,
        most_rows: usize,
        is_gone: IsGone,
    ) -> Result<(Record, bool), Failure> {
        let (mut rows, offset) = self.take_rows(orientation)?;
        let computed = match rows.ready() < most_rows && !rows.is_complete() {
            true => self.compute(&mut rows, most_rows, is_gone),
            false => Ok(()),
        };
        let page = computed.and_then(|()| results::page(&mut rows, most_rows, offset));
        let has_more = rows.ready() > 0 || !rows.is_complete();

        let mut state = self.state.lock();
        state.end_work(page.as_ref().map(|_| rows).map_err(Clone::clone));
        state.report.stage.failure().map_or(Ok(()), Err)?;
        let (page, count) = page?;
        state.rows_sent += count as i64;
        Ok((page, has_more))
    }

    /// The rows, and how many have been sent before them.
    fn take_rows(&self, orientation: Orientation) -> Result<(Rows, i64), Failure> {
        let mut state = self.state.lock();
        state.report.stage.failure().map_or(Ok(()), Err)?;
        let busy = || Failure::refused("the statement's rows are being fetched already");
        if orientation == Orientation::First && state.rows_sent > 0 && state.rows.is_some() {
            let too_long = format!("a result of over {FIRST_ROWS} rows cannot be fetched again");
            let first = state.first_rows.as_ref().ok_or_else(|| Failure::refused(too_long))?;
            state.rows = Some(first.peek());
            state.rows_sent = 0;
        }
        let rows = state.rows.take().ok_or_else(busy)?;
        state.begin_work();
        Ok((rows, state.rows_sent))
    }

    /// Computes rows on another thread, so that this one can see the client go.
    fn compute(&self, rows: &mut Rows, count: usize, is_gone: IsGone) -> crate::Result<()> {
        std::thread::scope(|scope| {
            let (sender, outcomes) = std::sync::mpsc::channel();
            let work = move || drop(sender.send(rows.read_ahead(count)));
            std::thread::Builder::new().name("skep-fetch".into()).spawn_scoped(scope, work)?;
            loop {
                match outcomes.recv_timeout(TICK) {
                    Ok(outcome) => return outcome,
                    Err(_) if is_gone() => self.stop(Stage::Cancelled),
                    Err(_) => {}
                }
            }
        })
    }

    /// Up to `most_lines` of the log, as a `TRowSet`.
    pub fn fetch_log(&self, orientation: Orientation, most_lines: usize) -> Record {
        let mut state = self.state.lock();
        let start = if orientation == Orientation::First { 0 } else { state.log_lines_sent };
        state.log_lines_sent = state.log.len().min(start + most_lines);
        results::lines(&state.log[start..state.log_lines_sent])
    }
}

impl State {
    /// The timeout is for running the statement, and then anew for each page.
    fn begin_work(&mut self) {
        self.deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    }

    fn end_work(&mut self, outcome: crate::Result<Rows>) {
        self.deadline = None;
        let was_stopped_before = matches!(self.report.stage, Stage::Cancelled | Stage::TimedOut);
        self.report.stage = match (outcome, self.stopping.take()) {
            _ if was_stopped_before => return,
            (Ok(rows), Some(stage)) if !rows.columns().is_empty() => stage,
            (Ok(rows), _) => {
                self.rows = Some(rows);
                Stage::Finished
            }
            (Err(_), Some(stage)) => stage,
            (Err(error), None) => Stage::Failed(error.into()),
        };
    }
}
