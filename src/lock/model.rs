//! Checks the lock manager under the schedules that shuttle makes up.
//!
//! Here a waiter never wakes by the clock. So a lost wake-up or a deadlock that goes undetected
//! stops every thread, and shuttle fails the test and prints the schedule.

use std::sync::Arc;
use std::time::Duration;

use shuttle::rand::{Rng, thread_rng};
use shuttle::sync::{Condvar, Mutex};
use shuttle::thread;

use super::manager::Monitor;
use super::table::{LockTable, RequestOutcome};
use super::{Claim, Holder, LockManager, LockMode, LockObject};
use crate::base::cancel::Cancel;
use crate::base::error::ErrorKind;

const FOR_EVER: Duration = Duration::MAX;

#[derive(Default)]
struct Modelled(Mutex<LockTable>, Condvar);

impl Monitor for Modelled {
    fn with<T>(&self, action: impl FnOnce(&mut LockTable) -> T) -> T {
        action(&mut self.0.lock().unwrap())
    }

    fn wake_all(&self) {
        self.1.notify_all();
    }

    fn wait_for(&self, id: u64, _: Duration) -> bool {
        let table = self.0.lock().unwrap();
        !table.is_waiting(id) || !self.1.wait(table).unwrap().is_waiting(id)
    }
}

fn holder(connection: u64) -> Arc<Holder> {
    Arc::new(Holder {
        connection,
        query: connection,
        transaction: connection,
        classic: false,
        explicit: false,
        sql: "".into(),
    })
}

fn claim(path: &str, mode: LockMode) -> Claim {
    Claim::new(LockObject(path.split('/').map(String::from).collect()), mode)
}

#[test]
fn no_schedule_grants_conflicting_locks_or_leaves_a_thread_waiting() {
    const PATHS: [&str; 5] = ["d/t", "d/t/a", "d/t/a/x", "d/t/b", "d/u"];
    const MODES: [LockMode; 5] = [
        LockMode::Shared,
        LockMode::SharedRead,
        LockMode::SharedWrite,
        LockMode::ExclusiveWrite,
        LockMode::Exclusive,
    ];
    fn any_claim() -> Claim {
        let claim = claim(PATHS[thread_rng().gen_range(0..5)], MODES[thread_rng().gen_range(0..5)]);
        Claim { covers_beneath: thread_rng().gen_bool(0.7), ..claim }
    }
    let scenario = || {
        let manager = Arc::new(LockManager::<Modelled>::default());
        // What each thread believes it holds, kept apart from the manager's own books.
        let held = Arc::new(Mutex::new(Vec::<(u64, Claim)>::new()));
        let connection = |id: u64| {
            let (manager, held) = (manager.clone(), held.clone());
            thread::spawn(move || {
                for _ in 0..3 {
                    let claims =
                        Vec::from_iter((0..thread_rng().gen_range(1..3)).map(|_| any_claim()));
                    let timeout =
                        if thread_rng().gen_bool(0.2) { Duration::ZERO } else { FOR_EVER };
                    match manager.acquire(&holder(id), claims.clone(), timeout, &Cancel::default())
                    {
                        Ok(_) => {
                            let mut held = held.lock().unwrap();
                            for (other, claim) in held.iter().filter(|(other, _)| *other != id) {
                                assert!(
                                    !claims.iter().any(|own| own.conflicts_with(claim)),
                                    "{id} against {other}"
                                );
                            }
                            held.extend(claims.into_iter().map(|claim| (id, claim)));
                        }
                        Err(error) => assert!(
                            error.kind() == ErrorKind::Deadlock || timeout.is_zero(),
                            "{error}"
                        ),
                    }
                }
                held.lock().unwrap().retain(|(owner, _)| *owner != id);
                manager.release(id);
            })
        };
        let threads: Vec<_> = (0..4).map(connection).collect();
        for thread in threads {
            thread.join().unwrap();
        }
        assert!(manager.locks().is_empty());
    };
    shuttle::check_random(scenario, 2000);
}

#[test]
fn in_every_schedule_of_two_crossed_requests_at_most_one_fails() {
    let scenario = || {
        let manager = Arc::new(LockManager::<Modelled>::default());
        let connection = |id: u64, paths: [&'static str; 2]| {
            let manager = manager.clone();
            thread::spawn(move || {
                let take = |path| {
                    manager.acquire(
                        &holder(id),
                        vec![claim(path, LockMode::Exclusive)],
                        FOR_EVER,
                        &Cancel::default(),
                    )
                };
                let outcome = take(paths[0]).and_then(|_| take(paths[1]));
                manager.release(id);
                outcome.map_err(|error| assert_eq!(error.kind(), ErrorKind::Deadlock)).is_ok()
            })
        };
        let threads = [connection(1, ["d/t", "d/u"]), connection(2, ["d/u", "d/t"])];
        assert!(threads.map(|thread| thread.join().unwrap()).contains(&true));
    };
    shuttle::check_dfs(scenario, None);
}

#[test]
fn waiters_are_served_in_order_but_a_holder_does_not_queue_behind_its_own_waiters() {
    let mut table = LockTable::default();
    let mut request = |connection, path, mode| match table
        .request(&holder(connection), vec![claim(path, mode)])
    {
        RequestOutcome::Waiting(id) => Some(id),
        RequestOutcome::Granted => None,
        _ => panic!("connection {connection} should be granted {path} or wait"),
    };
    assert_eq!(request(1, "d/t/a", LockMode::Shared), None);
    let writer = request(2, "d/t", LockMode::Exclusive).unwrap();
    let later_reader = request(3, "d/t/a", LockMode::Shared).unwrap();
    assert_eq!(request(1, "d/t/b", LockMode::Shared), None);

    table.release(1);
    assert!(!table.is_waiting(writer) && table.is_waiting(later_reader));
    table.release(2);
    assert!(!table.is_waiting(later_reader));
}
