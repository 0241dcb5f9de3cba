//! Who holds what and who waits for whom. Nothing here blocks.
//!
//! Invariants:
//! 1. No two granted locks of different connections conflict.
//! 2. A request is granted whole or not at all, and as soon as nothing is in its way.
//! 3. A request waits behind the earlier ones that it conflicts with, except those that are waiting
//!    for it.
//! 4. Nobody waits in a circle: the request that would close one is refused.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use super::{Claim, Holder, Lock, Object};

#[derive(Default)]
pub struct LockTable {
    granted: BTreeMap<Object, Vec<Lock>>,
    objects_by_query: BTreeMap<u64, Vec<Object>>,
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
    pub lock: Lock,
    pub is_granted: bool,
}

pub enum Outcome {
    AlreadyHeld,
    Granted,
    Waiting(u64),
    Deadlock(Obstacle),
}

impl LockTable {
    pub fn request(&mut self, holder: &Arc<Holder>, mut claims: Vec<Claim>) -> Outcome {
        claims.retain(|claim| !self.is_held(claim, holder));
        if claims.is_empty() {
            return Outcome::AlreadyHeld;
        }
        self.last_id += 1;
        let (id, since) = (self.last_id, SystemTime::now());
        let locks = claims.into_iter().map(|claim| Lock {
            id,
            claim,
            holder: holder.clone(),
            since,
            blocked_by: None,
        });
        let mut waiter = Waiter { locks: locks.collect(), behind: Vec::new() };
        for (earlier_id, earlier) in &self.waiting {
            if clashes(&waiter, earlier).next().is_some()
                && !self.waits_for(earlier.connection(), holder.connection)
            {
                waiter.behind.push(*earlier_id);
            }
        }
        if self.obstacles(&waiter).next().is_none() {
            self.grant(waiter);
            return Outcome::Granted;
        }
        let in_circle = |(_, lock, _): &(_, &Lock, _)| {
            self.waits_for(lock.holder.connection, holder.connection)
        };
        if let Some(obstacle) = self.obstacles(&waiter).find(in_circle) {
            return Outcome::Deadlock(Obstacle::new(obstacle));
        }
        self.waiting.insert(id, waiter);
        Outcome::Waiting(id)
    }

    pub fn is_waiting(&self, id: u64) -> bool {
        self.waiting.contains_key(&id)
    }

    /// Gives up a request that is still waiting, and says what was in its way.
    pub fn withdraw(&mut self, id: u64) -> Option<Obstacle> {
        let waiter = self.waiting.remove(&id)?;
        let obstacle = self.obstacles(&waiter).next().map(Obstacle::new);
        self.grant_waiters();
        obstacle
    }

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
            let blocked_by = self.obstacles(waiter).next().map(|(_, lock, _)| lock.id);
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

    fn grant_waiters(&mut self) {
        for id in Vec::from_iter(self.waiting.keys().copied()) {
            if self.obstacles(&self.waiting[&id]).next().is_none()
                && let Some(waiter) = self.waiting.remove(&id)
            {
                self.grant(waiter);
            }
        }
    }

    /// Each wanted lock with one that is in its way, and whether that one is granted.
    fn obstacles<'a>(
        &'a self,
        waiter: &'a Waiter,
    ) -> impl Iterator<Item = (&'a Lock, &'a Lock, bool)> {
        let granted = waiter.locks.iter().flat_map(|wanted| {
            let in_the_way = self.granted_near(&wanted.claim).filter(|lock| conflict(wanted, lock));
            in_the_way.map(move |lock| (wanted, lock, true))
        });
        let earlier =
            waiter.behind.iter().filter_map(|id| clashes(waiter, self.waiting.get(id)?).next());
        granted.chain(earlier.map(|(wanted, lock)| (wanted, lock, false)))
    }

    /// The locks on the claim's object, on its ancestors and beneath it.
    fn granted_near<'a>(&'a self, claim: &'a Claim) -> impl Iterator<Item = &'a Lock> {
        let path = &claim.object.0;
        let ancestors =
            (0..path.len()).filter_map(|len| self.granted.get(&Object(path[..len].to_vec())));
        let beneath = self.granted.range(&claim.object..).take_while(|(object, _)| {
            **object == claim.object || claim.covers_beneath && claim.object.contains(object)
        });
        ancestors.chain(beneath.map(|(_, locks)| locks)).flatten()
    }

    /// Whether `connection` cannot go on before `other` does, directly or through others.
    fn waits_for(&self, connection: u64, other: u64) -> bool {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![connection]);
        while let Some(next) = pending.pop() {
            for waiter in self.waiting.values().filter(|waiter| waiter.connection() == next) {
                let blockers = self.obstacles(waiter).map(|(_, lock, _)| lock.holder.connection);
                pending.extend(blockers.filter(|blocker| reached.insert(*blocker)));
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
    fn new((wanted, lock, is_granted): (&Lock, &Lock, bool)) -> Self {
        Self { wanted: wanted.claim.clone(), lock: lock.clone(), is_granted }
    }
}

/// A connection never blocks itself.
fn conflict(a: &Lock, b: &Lock) -> bool {
    a.holder.connection != b.holder.connection && a.claim.conflicts_with(&b.claim)
}

fn clashes<'a>(a: &'a Waiter, b: &'a Waiter) -> impl Iterator<Item = (&'a Lock, &'a Lock)> {
    a.locks.iter().flat_map(|a| b.locks.iter().filter(|b| conflict(a, b)).map(move |b| (a, b)))
}
