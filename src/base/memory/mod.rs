//! The memory budget: one per database, shared by every statement on it.
//!
//! Whatever grows with its input holds a [`Reservation`]. A refused reservation is not an error: it
//! tells the holder to spill. Dropping a reservation returns its bytes.
//!
//! Budgets form a tree. A reservation counts against its own budget and every ancestor, but only
//! the root has a limit; the others exist to measure one operator's peak.

mod control_group;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Bytes that may be reserved, and bytes that are.
#[derive(Debug, Default)]
pub struct MemoryBudget {
    limit: AtomicUsize,
    used: AtomicUsize,
    peak: AtomicUsize,
    /// A budget with a parent measures one operator's use; the limit that counts is the parent's.
    parent: Option<Arc<MemoryBudget>>,
    /// Each running statement holds a clone.
    statements: Arc<()>,
    #[cfg(test)]
    faults: InjectedFaults,
}

/// What a test can make fail for all the statements of a database.
#[cfg(test)]
#[derive(Debug, Default)]
pub struct InjectedFaults {
    pub reservations: crate::base::tripwire::Tripwire,
    pub spill_writes: crate::base::tripwire::Tripwire,
}

impl MemoryBudget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit: limit.into(), ..Self::default() })
    }

    /// A budget that draws on this one and records a peak of its own.
    pub fn child(self: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self { limit: usize::MAX.into(), parent: Some(self.clone()), ..Self::default() })
    }

    pub fn limit(&self) -> usize {
        self.root().limit.load(Relaxed)
    }

    pub fn set_limit(&self, limit: usize) {
        self.root().limit.store(limit, Relaxed);
    }

    /// Bytes that nobody has reserved at this moment.
    pub fn available(&self) -> usize {
        self.limit().saturating_sub(self.root().used.load(Relaxed))
    }

    /// The bytes that are reserved from this budget and its descendants.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// The most bytes that have been reserved at once from this budget and its descendants.
    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    /// Counts a statement as running, and charges it for its batches and decoders, which nothing
    /// else reserves.
    pub fn admit_statement(self: &Arc<Self>) -> Admission {
        const MAX_WORKING_BYTES: usize = 4 << 20;
        let mut working_memory = self.reservation();
        working_memory.resize(MAX_WORKING_BYTES.min(self.limit() / 128));
        Admission { _working_memory: working_memory, _counted: self.root().statements.clone() }
    }

    /// The limit, divided among the statements that are running.
    pub fn share_of_statement(&self) -> usize {
        self.limit() / (Arc::strong_count(&self.root().statements) - 1).max(1)
    }

    /// Starts an empty reservation.
    pub fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0 }
    }

    #[cfg(test)]
    pub fn faults(&self) -> &InjectedFaults {
        &self.root().faults
    }

    fn add_used(&self, bytes: usize) {
        let used = self.used.fetch_add(bytes, Relaxed) + bytes;
        self.peak.fetch_max(used, Relaxed);
    }

    fn root(&self) -> &Self {
        self.parent.as_deref().map_or(self, Self::root)
    }

    fn self_and_ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |budget| budget.parent.as_deref())
    }
}

/// A statement counts as running until this is dropped.
pub struct Admission {
    _working_memory: Reservation,
    _counted: Arc<()>,
}

/// A share of the budget, held by one operator on one thread.
#[derive(Debug)]
pub struct Reservation {
    budget: Arc<MemoryBudget>,
    bytes: usize,
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Changes the reservation to `bytes`, unless growing would pass the limit.
    #[must_use]
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        #[cfg(test)]
        if self.budget.faults().reservations.trips() {
            return false;
        }
        if bytes <= self.bytes {
            self.resize(bytes);
            return true;
        }

        // Test and take in one atomic step, or two threads could both be given the last free bytes.
        let more = bytes - self.bytes;
        let root = self.budget.root();
        let limit = root.limit.load(Relaxed);
        let take = |used: usize| used.checked_add(more).filter(|total| *total <= limit);
        let Ok(used_before) = root.used.try_update(Relaxed, Relaxed, take) else { return false };
        root.peak.fetch_max(used_before + more, Relaxed);

        // The budgets below the root only keep count.
        for budget in self.budget.self_and_ancestors().filter(|budget| budget.parent.is_some()) {
            budget.add_used(more);
        }
        self.bytes = bytes;
        true
    }

    /// Changes the reservation whatever the limit, for the little that an operator needs to make
    /// progress.
    pub fn resize(&mut self, bytes: usize) {
        for budget in self.budget.self_and_ancestors() {
            if bytes >= self.bytes {
                budget.add_used(bytes - self.bytes);
            } else {
                budget.used.fetch_sub(self.bytes - bytes, Relaxed);
            }
        }
        self.bytes = bytes;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// The default `memory_limit`: 70% of the machine's memory, or of the control group's if that is
/// less.
pub fn default_limit() -> usize {
    let machine = crate::base::os::physical_memory().unwrap_or(4 << 30);
    let control_group = control_group::memory_limit();
    machine.min(control_group.unwrap_or(usize::MAX)) / 10 * 7
}

/// Spells a size for people: `312 B`, `1.5 MB`. Units are powers of 1024.
pub fn format_bytes(bytes: u64) -> String {
    const UNITS: [&str; 5] = ["B", "KB", "MB", "GB", "TB"];
    let power = (bytes.max(1).ilog2() as usize / 10).min(UNITS.len() - 1);
    if power == 0 {
        return format!("{bytes} B");
    }
    let amount = bytes as f64 / (1u64 << (10 * power)) as f64;
    format!("{amount:.1} {}", UNITS[power])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reservations_share_one_limit_and_return_their_bytes() {
        let budget = MemoryBudget::new(100);
        let operator = budget.child();
        let mut first = operator.reservation();
        let mut second = budget.reservation();
        assert!(first.try_resize(70));
        assert!(!second.try_resize(31));
        assert!(second.try_resize(30));
        drop(first);
        assert_eq!((budget.available(), budget.peak(), operator.peak()), (70, 100, 70));
    }

    #[test]
    fn racing_reservations_never_pass_the_limit() {
        let budget = MemoryBudget::new(100);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let operator = budget.child();
                    for _ in 0..200_000 {
                        let _ = operator.reservation().try_resize(60);
                    }
                });
            }
        });
        assert_eq!((budget.peak(), budget.available()), (60, 100));
    }
}
