//! What the operators of one statement share, and what each has of its own.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::key_ranges::KeyRanges;
use super::measure::Measurements;
use super::row_ids::RowIds;
use super::source::SourceRef;
use super::stages::StageLog;
use super::top_rows::TopRows;
use crate::base::cancel::Cancel;
use crate::base::error::{Result, error};
use crate::base::memory::{MemoryBudget, Reservation};
use crate::base::settings::Settings;
use crate::catalog::{Snapshot, WriteAccess};
use crate::expr::{Evaluator, Expr, Field, Losses, Predicate};
use crate::files::Unpublished;
use crate::plan::SharedId;

/// One running statement.
pub struct Execution {
    pub snapshot: Snapshot,
    pub settings: Arc<Settings>,
    pub memory: Arc<MemoryBudget>,
    pub cancel: Cancel,
    /// `None` for a statement that only reads.
    pub write: Option<Arc<dyn WriteAccess>>,
    pub report: Arc<StatementReport>,
}

/// What a statement has to say besides its rows. It may be read while the statement runs.
#[derive(Debug, Default)]
pub struct StatementReport {
    pub warnings: Mutex<Vec<String>>,
    /// The values that were lost under `emulate`.
    pub losses: Losses,
    pub exports: Mutex<Unpublished>,
    /// Rows inserted, updated, deleted or exported.
    pub rows_changed: AtomicU64,
    /// For a progress bar: the rows in the tables and files that the plan scans, and those passed
    /// so far.
    pub rows_to_scan: AtomicU64,
    pub rows_scanned: AtomicU64,
    pub(super) stages: StageLog,
}

/// The rows and columns of each shared subplan. One that has failed has its error in place of its
/// rows.
type SharedRows = HashMap<SharedId, (Result<SourceRef>, Vec<Field>)>;

/// By the address of each operator's measurements, which is the same in every round.
type KeptValues = HashMap<usize, Arc<dyn Any + Send + Sync>>;

/// One operator's handle on its statement. Cheap to clone.
#[derive(Clone)]
pub struct OperatorContext {
    pub execution: Arc<Execution>,
    pub measurements: Arc<Measurements>,
    /// The rows and columns of the shared subplans whose readers are being started.
    pub(super) shared: Arc<Mutex<SharedRows>>,
    /// What the nearest top-N above asks of scans. It names the columns that it is about.
    pub(super) top_rows: Arc<TopRows>,
    /// Whether a join above pairs this operator's parts with those of another, by their numbers.
    pub(super) has_paired_parts: bool,
    /// How the scans of a merge join divide their buckets further, if they do.
    pub(super) key_ranges: Option<Arc<KeyRanges>>,
    /// Whether a LIMIT above may stop reading early.
    pub(super) is_under_limit: bool,
    /// What the operators within a recursion keep from one round for the next.
    pub(super) kept: Arc<Mutex<KeptValues>>,
    pub(super) row_ids: Arc<RowIds>,
    /// This operator's part of the statement's budget, which records its peak.
    memory: Arc<MemoryBudget>,
    /// The most that it holds of what it could spill, however much memory is free.
    max_bytes: usize,
}

impl OperatorContext {
    pub fn new(execution: Arc<Execution>, measurements: Arc<Measurements>) -> Self {
        let memory = measurements.memory.get_or_init(|| execution.memory.child()).clone();
        Self {
            execution,
            measurements,
            shared: Arc::default(),
            top_rows: Arc::default(),
            has_paired_parts: false,
            key_ranges: None,
            is_under_limit: false,
            kept: Arc::default(),
            row_ids: Arc::default(),
            memory,
            max_bytes: usize::MAX,
        }
    }

    /// The context of the operator that is this one's input number `index`.
    pub fn for_input(&self, index: usize) -> Self {
        let measurements = self.measurements.inputs[index].clone();
        let memory = measurements.memory.get_or_init(|| self.execution.memory.child()).clone();
        Self { measurements, memory, ..self.clone() }
    }

    /// What this operator has kept in an earlier round of a recursion.
    pub fn kept<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.kept.lock().get(&Arc::as_ptr(&self.measurements).addr())?.clone().downcast().ok()
    }

    /// Keeps `value` until the recursion around this operator has ended. It must hold no context.
    pub fn keep(&self, value: Arc<dyn Any + Send + Sync>) {
        self.kept.lock().insert(Arc::as_ptr(&self.measurements).addr(), value);
    }

    pub fn settings(&self) -> &Settings {
        &self.execution.settings
    }

    /// Fewer than the setting allows, if `memory_limit` has no room for the buffers of so many.
    pub fn threads(&self) -> usize {
        const MIN_BYTES_PER_THREAD: usize = 16 << 20;
        self.settings().threads.min((self.memory.limit() / MIN_BYTES_PER_THREAD).max(4))
    }

    pub fn check_cancel(&self) -> Result<()> {
        self.execution.cancel.check()
    }

    /// An empty reservation, charged to this operator.
    pub fn reservation(&self) -> Reservation {
        self.memory.reservation()
    }

    /// Whether an operator that can spill may hold `bytes` under `reservation`; if not, it must
    /// spill. It may not take more than it leaves free, so that the operators after it have room
    /// too.
    #[must_use]
    pub fn may_hold(&self, reservation: &mut Reservation, bytes: usize) -> bool {
        let growth = bytes.saturating_sub(reservation.bytes());
        let leaves_room =
            growth == 0 || (growth + bytes <= self.spare_memory() && self.may_grow_by(growth));
        !self.settings().force_spill && leaves_room && reservation.try_resize(bytes)
    }

    /// Whether the operator, on all its threads together, stays within what one operator may take.
    fn may_grow_by(&self, bytes: usize) -> bool {
        self.memory.used() + bytes <= self.max_bytes.min(self.memory.limit() / 2)
    }

    /// The same context, for an operator that gains little by holding more than `bytes`.
    pub fn holding_at_most(&self, bytes: usize) -> Self {
        Self { max_bytes: bytes, ..self.clone() }
    }

    /// Like [`may_hold`](Self::may_hold), for a piece of work that has already been divided among
    /// the threads. It is limited to [one piece's share](Self::memory_per_piece). A small amount is always granted, so that
    /// dividing comes to an end, and `force_spill` is left to the caller.
    #[must_use]
    pub fn may_work_on(&self, reservation: &mut Reservation, bytes: usize) -> bool {
        const ALWAYS_ALLOWED: usize = 1 << 20;
        #[cfg(test)]
        if self.memory.faults().reservations.trips() {
            return false;
        }
        if bytes <= ALWAYS_ALLOWED.max(self.memory_per_thread() / 8) {
            reservation.resize(bytes);
            return true;
        }
        let growth = bytes.saturating_sub(reservation.bytes());
        bytes <= self.memory_per_piece()
            && self.may_grow_by(growth)
            && growth <= self.spare_memory()
            && reservation.try_resize(bytes)
    }

    /// What nobody has reserved, less a quarter of the limit for what is never reserved: batches in
    /// flight, decoders, and the memory that the allocator keeps for reuse.
    fn spare_memory(&self) -> usize {
        self.memory.available().saturating_sub(self.memory.limit() / 4)
    }

    /// The memory that one thread of one operator can plan on. It shrinks while other statements
    /// run, so it sizes buffers, and never decides that something is too large.
    pub fn memory_per_thread(&self) -> usize {
        const MIN_SHARE: usize = 8 << 20;
        let share = self.memory.share_of_statement().max(MIN_SHARE).min(self.memory.limit());
        share / (3 * self.threads())
    }

    /// The largest single thing that an operator takes in, such as a page of a file.
    pub fn max_item_bytes(&self) -> usize {
        self.memory.limit() / 3
    }

    /// The most that one thread may hold of an operator's rows. It does not shrink as threads are
    /// added, since the rows may come to a few of them.
    pub fn memory_per_piece(&self) -> usize {
        self.memory.limit() / (3 * self.threads().min(2))
    }

    /// What the values of one batch should take at most, unless it has a single row.
    pub fn batch_bytes(&self) -> usize {
        (self.memory_per_thread() / 16).clamp(1 << 20, 4 << 20)
    }

    pub fn write_access(&self) -> Result<&Arc<dyn WriteAccess>> {
        self.execution
            .write
            .as_ref()
            .ok_or_else(|| error!(Internal, "a plan that writes was run without the right to"))
    }

    pub fn warn(&self, warning: String) {
        self.execution.report.warnings.lock().push(warning);
    }

    pub fn losses(&self) -> &Losses {
        &self.execution.report.losses
    }

    /// Compiles expressions, which will add any values that they lose to the statement's count.
    pub fn evaluator(&self, exprs: &[Expr], input: &[Field]) -> Result<Evaluator> {
        Ok(Evaluator::new(exprs, input)?.counting(self.losses()))
    }

    /// Compiles a condition, which will add any values that it loses to the statement's count.
    pub fn predicate(&self, condition: &Expr, input: &[Field]) -> Result<Predicate> {
        Ok(Predicate::new(condition, input)?.counting(self.losses()))
    }

    pub fn count_spilled(&self, bytes: u64) {
        self.measurements.spilled_bytes.fetch_add(bytes, Relaxed);
    }

    /// Tells EXPLAIN ANALYZE of a decision made while running.
    pub fn note(&self, note: String) {
        let mut notes = self.measurements.notes.lock();
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}
