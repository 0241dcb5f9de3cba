//! Who holds what and who waits for whom. Nothing here blocks.
//!
//! Invariants:
//! 1. No two granted locks of different connections conflict.
//! 2. A request is granted whole or not at all, and as soon as nothing is in its way.
//! 3. A request waits behind the earlier ones that it conflicts with, except those that are waiting
//!    for it when it arrives.
//! 4. Nobody waits in a circle: the request that would close one is refused.
//!
//! A connection runs transactions, and a transaction runs statements, each with a query number.
//! Locks conflict between connections, are not taken twice within a transaction, and are released
//! by query number, all of a transaction's together. A connection that is waiting asks for nothing
//! else.
//!
//! The exception in 3 avoids a needless deadlock:
//!
//! ```text
//! connection 1 asks for SHARED on t/a      granted
//! connection 2 asks for EXCLUSIVE on t     waits for 1
//! connection 3 asks for SHARED on t/a      waits behind 2, so that 2 does not starve
//! connection 1 asks for SHARED on t/b      granted: 2 cannot go on before 1 anyway
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use super::{Claim, Holder, Lock, LockObject};

#[derive(Default)]
pub struct LockTable {
    granted: BTreeMap<LockObject, Vec<Lock>>,
    objects_by_query: BTreeMap<u64, Vec<LockObject>>,
    /// By id, and so in order of arrival.
    waiting: BTreeMap<u64, Waiter>,
    last_id: u64,
}

struct Waiter {
    locks: Vec<Lock>,
    /// The earlier requests that this one lets go first.
    behind: Vec<u64>,
}

/// Why a request is not granted.
pub struct Obstacle {
    pub wanted: Claim,
    /// The lock in its way.
    pub lock: Lock,
    /// Whether that lock is held, and not merely ahead in the queue.
    pub is_granted: bool,
}

/// A borrowed [`Obstacle`], as the searches of the table find them.
struct Blocker<'a> {
    wanted: &'a Lock,
    lock: &'a Lock,
    is_granted: bool,
}

pub enum RequestOutcome {
    AlreadyHeld,
    Granted,
    /// It is queued under this id.
    Waiting(u64),
    Deadlock(Obstacle),
}

impl LockTable {
    /// Grants all of `claims`, queues them as one request, or refuses them as a deadlock.
    pub fn request(&mut self, holder: &Arc<Holder>, mut claims: Vec<Claim>) -> RequestOutcome {
        claims.retain(|claim| !self.is_held(claim, holder));
        if claims.is_empty() {
            return RequestOutcome::AlreadyHeld;
        }
        self.last_id += 1;
        let id = self.last_id;
        let since = SystemTime::now();
        let locks = claims.into_iter().map(|claim| Lock {
            id,
            claim,
            holder: holder.clone(),
            since,
            blocked_by: None,
        });
        let mut waiter = Waiter { locks: locks.collect(), behind: Vec::new() };

        // Queue behind each conflicting request, unless it is waiting for this connection.
        for (earlier_id, earlier) in &self.waiting {
            if clashes(&waiter, earlier).next().is_some()
                && !self.waits_for(earlier.connection(), holder.connection)
            {
                waiter.behind.push(*earlier_id);
            }
        }
        if self.blockers(&waiter).next().is_none() {
            self.grant(waiter);
            return RequestOutcome::Granted;
        }

        // Waiting for a connection that waits for this one would be a deadlock.
        let closes_cycle =
            |blocker: &Blocker| self.waits_for(blocker.lock.holder.connection, holder.connection);
        if let Some(blocker) = self.blockers(&waiter).find(closes_cycle) {
            return RequestOutcome::Deadlock(Obstacle::new(blocker));
        }
        self.waiting.insert(id, waiter);
        RequestOutcome::Waiting(id)
    }

    pub fn is_waiting(&self, id: u64) -> bool {
        self.waiting.contains_key(&id)
    }

    /// Gives up a request that is still waiting, and says what was in its way.
    pub fn withdraw(&mut self, id: u64) -> Option<Obstacle> {
        let waiter = self.waiting.remove(&id)?;
        let obstacle = self.blockers(&waiter).next().map(Obstacle::new);
        self.grant_waiters();
        obstacle
    }

    /// Releases all the locks of a statement, and grants the requests that this unblocks.
    pub fn release(&mut self, query: u64) {
        for object in self.objects_by_query.remove(&query).unwrap_or_default() {
            if let Some(locks) = self.granted.get_mut(&object) {
                locks.retain(|lock| lock.holder.query != query);
                if locks.is_empty() {
                    self.granted.remove(&object);
                }
            }
        }
        self.grant_waiters();
    }

    pub fn has_locks(&self, query: u64) -> bool {
        self.objects_by_query.contains_key(&query)
    }

    pub fn holds_any(&self, connection: u64) -> bool {
        self.granted.values().flatten().any(|lock| lock.holder.connection == connection)
    }

    /// The granted locks by object, then the waiting ones in order.
    pub fn locks(&self) -> Vec<Lock> {
        let waiting = self.waiting.values().flat_map(|waiter| {
            let blocked_by = self.blockers(waiter).next().map(|blocker| blocker.lock.id);
            waiter.locks.iter().map(move |lock| Lock { blocked_by, ..lock.clone() })
        });
        self.granted.values().flatten().cloned().chain(waiting).collect()
    }

    fn is_held(&self, claim: &Claim, holder: &Holder) -> bool {
        let mut locks = self.granted.get(&claim.object).into_iter().flatten();
        locks.any(|lock| lock.claim == *claim && lock.holder.transaction == holder.transaction)
    }

    fn grant(&mut self, waiter: Waiter) {
        let since = SystemTime::now();
        for lock in waiter.locks {
            // A request may name one claim twice.
            if !self.is_held(&lock.claim, &lock.holder) {
                self.objects_by_query
                    .entry(lock.holder.query)
                    .or_default()
                    .push(lock.claim.object.clone());
                self.granted
                    .entry(lock.claim.object.clone())
                    .or_default()
                    .push(Lock { since, ..lock });
            }
        }
    }

    /// Grants, in order of arrival, every request that nothing blocks any more.
    fn grant_waiters(&mut self) {
        for id in Vec::from_iter(self.waiting.keys().copied()) {
            if self.blockers(&self.waiting[&id]).next().is_none()
                && let Some(waiter) = self.waiting.remove(&id)
            {
                self.grant(waiter);
            }
        }
    }

    /// What is in a request's way: granted locks first, then the requests that it is queued behind.
    fn blockers<'a>(&'a self, waiter: &'a Waiter) -> impl Iterator<Item = Blocker<'a>> {
        let granted = waiter.locks.iter().flat_map(|wanted| {
            let in_the_way = self.granted_near(&wanted.claim).filter(|lock| conflict(wanted, lock));
            in_the_way.map(move |lock| Blocker { wanted, lock, is_granted: true })
        });
        // An id that is no longer waiting has been granted or withdrawn.
        let earlier =
            waiter.behind.iter().filter_map(|id| clashes(waiter, self.waiting.get(id)?).next());
        granted.chain(earlier.map(|(wanted, lock)| Blocker { wanted, lock, is_granted: false }))
    }

    /// The locks on the claim's object, on its ancestors and, if the claim covers them, on its
    /// descendants.
    fn granted_near<'a>(&'a self, claim: &'a Claim) -> impl Iterator<Item = &'a Lock> {
        let path = &claim.object.0;
        let ancestors =
            (0..path.len()).filter_map(|len| self.granted.get(&LockObject(path[..len].to_vec())));
        // Paths sort so that an object's descendants come right after it.
        let at_or_beneath = self.granted.range(&claim.object..).take_while(|(object, _)| {
            **object == claim.object || claim.covers_beneath && claim.object.contains(object)
        });
        ancestors.chain(at_or_beneath.map(|(_, locks)| locks)).flatten()
    }

    /// Whether `connection` cannot go on before `other` does, directly or through others.
    fn waits_for(&self, connection: u64, other: u64) -> bool {
        let mut reached = BTreeSet::new();
        let mut pending = vec![connection];
        while let Some(next) = pending.pop() {
            for waiter in self.waiting.values().filter(|waiter| waiter.connection() == next) {
                let connections =
                    self.blockers(waiter).map(|blocker| blocker.lock.holder.connection);
                for connection in connections {
                    if reached.insert(connection) {
                        pending.push(connection);
                    }
                }
            }
        }
        reached.contains(&other)
    }
}

impl Waiter {
    fn connection(&self) -> u64 {
        self.locks[0].holder.connection
    }
}

impl Obstacle {
    fn new(Blocker { wanted, lock, is_granted }: Blocker) -> Self {
        Self { wanted: wanted.claim.clone(), lock: lock.clone(), is_granted }
    }
}

/// A connection never blocks itself.
fn conflict(a: &Lock, b: &Lock) -> bool {
    a.holder.connection != b.holder.connection && a.claim.conflicts_with(&b.claim)
}

/// The pairs of conflicting locks, one from each request.
fn clashes<'a>(a: &'a Waiter, b: &'a Waiter) -> impl Iterator<Item = (&'a Lock, &'a Lock)> {
    a.locks.iter().flat_map(|a| b.locks.iter().filter(|b| conflict(a, b)).map(move |b| (a, b)))
}
