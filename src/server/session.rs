//! A client's session: one connection to the database, and a thread that runs its statements in
//! the order in which they came.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::errors::Failure;
use super::handle::{Handle, HandleId};
use super::limits::{ACTIVE_STATEMENTS, OPEN_STATEMENTS};
use super::operation::{Operation, Stage};
use crate::{CancelHandle, Connection, Params, Progress};

const TIMEOUT_SETTING: &str = "hive.query.timeout.seconds";

/// Who may use a session and its statements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The connection of this number, with which the session ends.
    Connection(u64),
    /// Over HTTP each request may come on a new connection, so it is whoever gives this user name.
    HttpUser(String),
}

/// A statement to run.
pub struct Task {
    pub sql: String,
    pub params: Params,
    /// Settings that hold for this statement alone.
    pub overlay: Vec<(String, String)>,
    pub timeout: Option<Duration>,
}

struct Worker {
    tasks: Sender<(Arc<Operation>, Task)>,
    thread: JoinHandle<()>,
}

pub struct Session {
    pub handle: Handle,
    pub owner: Owner,
    pub user: String,
    pub version: String,
    /// The worker owns the connection, so that it has rolled back once the worker has ended.
    connection: Weak<Connection>,
    cancel: CancelHandle,
    in_transaction: Arc<AtomicBool>,
    worker: Mutex<Option<Worker>>,
    operations: Mutex<HashMap<HandleId, Arc<Operation>>>,
    /// How many calls are being served, and when the last one ended.
    activity: Mutex<(usize, Instant)>,
}

impl Session {
    pub fn start(
        connection: Connection,
        owner: Owner,
        user: String,
        version: String,
    ) -> Result<Self, Failure> {
        let connection = Arc::new(connection);
        let in_transaction = Arc::new(AtomicBool::new(false));
        let (tasks, queue) = mpsc::channel::<(Arc<Operation>, Task)>();
        let session = Self {
            handle: Handle::random()?,
            owner,
            user,
            version,
            connection: Arc::downgrade(&connection),
            cancel: connection.cancel_handle(),
            in_transaction: in_transaction.clone(),
            worker: Mutex::default(),
            operations: Mutex::default(),
            activity: Mutex::new((0, Instant::now())),
        };
        let work = move || {
            for (operation, task) in queue {
                let outcome = run(&connection, &operation, task);
                in_transaction.store(connection.in_transaction(), Relaxed);
                operation.finish(outcome, connection.take_warnings());
            }
        };
        let builder = std::thread::Builder::new().name("skep-session".into()).stack_size(16 << 20);
        let thread = builder.spawn(work).map_err(Failure::refused)?;
        *session.worker.lock() = Some(Worker { tasks, thread });
        Ok(session)
    }

    /// Queues a statement.
    pub fn submit(&self, task: Task) -> Result<Arc<Operation>, Failure> {
        let operation = Arc::new(Operation::new(Handle::random()?));
        let worker = self.worker.lock();
        let Some(worker) = &*worker else { return Err(Failure::refused("the session is closed")) };
        let mut operations = self.operations.lock();
        let active = operations.values().filter(|operation| operation.is_active()).count();
        if operations.len() >= OPEN_STATEMENTS || active >= ACTIVE_STATEMENTS {
            let reason = format!(
                "a session may have {OPEN_STATEMENTS} statements open, and {ACTIVE_STATEMENTS} \
                 that are running or have rows to compute; close one first"
            );
            return Err(Failure::refused(reason).with_sqlstate("HY014"));
        }
        worker.tasks.send((operation.clone(), task)).map_err(Failure::refused)?;
        operations.insert(operation.handle.id, operation.clone());
        Ok(operation)
    }

    pub fn operation(&self, handle: &Handle) -> Option<Arc<Operation>> {
        let operations = self.operations.lock();
        operations.get(&handle.id).filter(|found| found.handle.has_secret_of(handle)).cloned()
    }

    pub fn close_operation(&self, operation: &Operation) {
        self.operations.lock().remove(&operation.handle.id);
        operation.stop(Stage::Cancelled);
    }

    fn all_operations(&self) -> Vec<Arc<Operation>> {
        self.operations.lock().values().cloned().collect()
    }

    pub fn stop_overdue_operations(&self) {
        self.all_operations().iter().for_each(|operation| operation.stop_if_overdue());
    }

    /// The warnings that have come while rows were computed.
    pub fn take_warnings(&self) -> Vec<String> {
        self.connection.upgrade().map(|connection| connection.take_warnings()).unwrap_or_default()
    }

    /// How far the statement that began last has got.
    pub fn progress(&self) -> Option<Progress> {
        self.connection.upgrade()?.progress()
    }

    /// Whether it has a transaction or a statement that others may be waiting for.
    pub fn is_busy(&self) -> bool {
        self.in_transaction.load(Relaxed) || self.all_operations().iter().any(|it| it.is_active())
    }

    pub fn idle_time(&self) -> Duration {
        let (calls, since) = *self.activity.lock();
        if calls > 0 { Duration::ZERO } else { since.elapsed() }
    }

    /// Makes its statements fail, and all later ones.
    pub fn cancel(&self) {
        self.cancel.cancel_for_good();
    }

    /// Stops its statements, and returns once it has rolled back.
    pub fn close(&self) {
        // The lock is held throughout, so that a second caller also waits for the rollback.
        let mut worker = self.worker.lock();
        self.cancel();
        for operation in self.all_operations() {
            self.close_operation(&operation);
        }
        if let Some(Worker { tasks, thread }) = worker.take() {
            drop(tasks);
            let _ = thread.join();
        }
    }
}

/// A session for as long as a call on it is being served, in which time it is not idle.
pub struct SessionInUse(Arc<Session>);

impl SessionInUse {
    pub fn new(session: Arc<Session>) -> Self {
        session.activity.lock().0 += 1;
        Self(session)
    }
}

impl std::ops::Deref for SessionInUse {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0
    }
}

impl Drop for SessionInUse {
    fn drop(&mut self) {
        let mut activity = self.0.activity.lock();
        *activity = (activity.0 - 1, Instant::now());
    }
}

/// Runs a statement under its own settings, and then puts the session's back.
fn run(
    connection: &Connection,
    operation: &Operation,
    task: Task,
) -> crate::Result<Option<crate::Rows>> {
    let mut replaced = Vec::new();
    let overlaid = task.overlay.iter().try_for_each(|(name, value)| {
        let earlier = connection.setting(name);
        connection.set_as_sql(name, Some(value)).map(|()| replaced.push((name, earlier)))
    });
    let outcome = overlaid.and_then(|()| {
        let timeout = [task.timeout, configured_timeout(connection)].into_iter().flatten().min();
        operation.run(connection, &task.sql, task.params, timeout)
    });
    for (name, earlier) in replaced.into_iter().rev() {
        // It has just been set, so it can be set again.
        let _ = connection.set_as_sql(name, earlier.as_deref());
    }
    outcome
}

/// Hive writes it as `30` or `30s`, and 0 is none.
fn configured_timeout(connection: &Connection) -> Option<Duration> {
    let seconds = connection.setting(TIMEOUT_SETTING)?.trim_end_matches('s').parse().ok()?;
    (seconds > 0).then(|| Duration::from_secs(seconds))
}
