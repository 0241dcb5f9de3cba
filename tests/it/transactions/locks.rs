//! The three lock policies, with a real thread for each statement that may have to wait.

use std::thread::{self, JoinHandle};

use skep::{Connection, Database, ErrorKind};

use crate::common::{failure, rows, run};

const NATIVE: &str = "SET hive.support.concurrency=false";
const DUMMY: &str = "SET hive.support.concurrency=true; SET hive.txn.manager=DummyTxnManager";
const DB: &str = "SET hive.support.concurrency=true; SET hive.txn.manager=org.apache.hadoop.hive.ql.lockmgr.DbTxnManager";

const READ_AB: &str = "SELECT * FROM t WHERE one = 'a' AND two = 'b'";
const READ_AC: &str = "SELECT * FROM t WHERE one = 'a' AND two = 'c'";
const STATIC_AB: &str =
    "INSERT OVERWRITE TABLE t PARTITION (one = 'a', two = 'b') VALUES (10), (11)";
const STATIC_AC: &str = "INSERT OVERWRITE TABLE t PARTITION (one = 'a', two = 'c') VALUES (20)";
const DYNAMIC_AB: &str =
    "INSERT OVERWRITE TABLE t PARTITION (one, two) VALUES (30, 'a', 'b'), (31, 'a', 'b')";
const DYNAMIC_AC: &str = "INSERT OVERWRITE TABLE t PARTITION (one, two) VALUES (40, 'a', 'c')";
const APPEND_AB: &str = "INSERT INTO t PARTITION (one = 'a', two = 'b') VALUES (50)";
const UPDATE_AB: &str = "UPDATE t SET v = v + 1 WHERE one = 'a' AND two = 'b'";
const ALTER: &str = "ALTER TABLE t SET TBLPROPERTIES ('a' = 'b')";

struct Fixture(Database);

impl Fixture {
    fn new() -> Self {
        let database = Database::open_in_memory().unwrap();
        let setup = "CREATE TABLE t (v INT) PARTITIONED BY (one STRING, two STRING);
                     INSERT INTO t VALUES (1, 'a', 'b'), (2, 'a', 'c')";
        run(&database.connect(), setup);
        Self(database)
    }

    fn connect(&self, sql: &str) -> Connection {
        let connection = self.0.connect();
        run(&connection, sql);
        connection
    }

    /// A connection whose open transaction has run `sql`.
    fn holding(&self, policy: &str, sql: &str) -> Connection {
        self.connect(&format!("{policy}; BEGIN; {sql}"))
    }

    fn rows(&self, sql: &str) -> Vec<String> {
        rows(&self.0.connect(), sql)
    }

    fn waiting_locks(&self) -> usize {
        self.rows("SHOW LOCKS EXTENDED").iter().filter(|lock| lock.contains(" WAITING ")).count()
    }

    /// Starts a statement on a thread, and returns when it has either ended or begun to wait,
    /// saying which.
    fn start(
        &self,
        connection: Connection,
        sql: &'static str,
    ) -> (JoinHandle<skep::Result<()>>, bool) {
        let before = self.waiting_locks();
        let statement = thread::spawn(move || connection.execute_batch(sql));
        while !statement.is_finished() {
            if self.waiting_locks() > before {
                return (statement, true);
            }
            thread::yield_now();
        }
        (statement, false)
    }

    #[track_caller]
    fn start_waiting(
        &self,
        connection: Connection,
        sql: &'static str,
    ) -> JoinHandle<skep::Result<()>> {
        let (statement, waits) = self.start(connection, sql);
        assert!(waits, "this did not wait: {sql}");
        statement
    }
}

#[track_caller]
fn assert_locks(policy: &str, sql: &str, expected: &[&str]) {
    let fixture = Fixture::new();
    let holder = fixture.holding(policy, sql);
    assert_eq!(fixture.rows("SHOW LOCKS"), expected);
    run(&holder, "COMMIT");
    assert_eq!(fixture.rows("SHOW LOCKS EXTENDED"), [""; 0]);
}

/// Each case is a statement in an open transaction, a second statement, and whether the second
/// waits for the first.
#[track_caller]
fn assert_waits(policy: &str, cases: &[(&str, &'static str, bool)]) {
    for &(first, second, expected) in cases {
        let fixture = Fixture::new();
        let holder = fixture.holding(policy, first);
        let (statement, waits) = fixture.start(fixture.connect(policy), second);
        assert_eq!(waits, expected, "first: {first}\nsecond: {second}");
        run(&holder, "COMMIT");
        statement.join().unwrap().unwrap();
    }
}

#[test]
fn dummy_takes_hives_classic_locks() {
    assert_locks(
        DUMMY,
        READ_AB,
        &["default@t SHARED", "default@t@one=a SHARED", "default@t@one=a/two=b SHARED"],
    );
    assert_locks(
        DUMMY,
        STATIC_AB,
        &["default@t SHARED", "default@t@one=a SHARED", "default@t@one=a/two=b EXCLUSIVE"],
    );
    assert_locks(DUMMY, DYNAMIC_AB, &["default@t SHARED"]);
    assert_locks(DUMMY, ALTER, &["default@t EXCLUSIVE"]);
}

#[test]
fn db_takes_hives_transactional_locks() {
    assert_locks(DB, READ_AB, &["default@t SHARED_READ", "default@t@one=a/two=b SHARED_READ"]);
    assert_locks(DB, STATIC_AB, &["default@t@one=a/two=b EXCLUSIVE"]);
    assert_locks(DB, DYNAMIC_AB, &["default@t EXCLUSIVE"]);
    assert_locks(DB, APPEND_AB, &["default@t@one=a/two=b SHARED_READ"]);
    assert_locks(DB, UPDATE_AB, &["default@t SHARED_READ", "default@t@one=a/two=b EXCL_WRITE"]);
    assert_locks(
        &format!("{DB}; SET hive.txn.write.xlock=false"),
        STATIC_AB,
        &["default@t@one=a/two=b EXCL_WRITE"],
    );
}

#[test]
fn the_default_locks_only_the_leaves_that_are_written() {
    assert_locks(NATIVE, READ_AB, &[]);
    assert_locks(NATIVE, STATIC_AB, &["default@t@one=a/two=b EXCL_WRITE"]);
    assert_locks(NATIVE, DYNAMIC_AB, &["default@t@one=a/two=b EXCL_WRITE"]);
    assert_locks(NATIVE, APPEND_AB, &["default@t@one=a/two=b SHARED_WRITE"]);
}

#[test]
fn under_dummy_only_statements_on_one_named_leaf_wait() {
    let cases = [
        (STATIC_AB, STATIC_AC, false),
        (STATIC_AB, READ_AC, false),
        (STATIC_AB, READ_AB, true),
        (READ_AB, STATIC_AB, true),
        (STATIC_AB, STATIC_AB, true),
        (APPEND_AB, APPEND_AB, true),
        (DYNAMIC_AB, READ_AB, false),
        (READ_AB, DYNAMIC_AB, false),
        (DYNAMIC_AB, DYNAMIC_AB, false),
        (READ_AB, ALTER, true),
    ];
    assert_waits(DUMMY, &cases);
}

#[test]
fn under_db_a_read_waits_for_any_overwrite_and_a_dynamic_one_blocks_everything() {
    let cases = [
        (STATIC_AB, STATIC_AC, false),
        (STATIC_AB, READ_AC, true),
        (READ_AC, STATIC_AB, true),
        (READ_AB, READ_AB, false),
        (DYNAMIC_AB, READ_AC, true),
        (DYNAMIC_AB, STATIC_AC, true),
        (DYNAMIC_AB, DYNAMIC_AC, true),
        (APPEND_AB, APPEND_AB, false),
        (UPDATE_AB, READ_AB, false),
        (UPDATE_AB, UPDATE_AB, true),
    ];
    assert_waits(DB, &cases);
}

#[test]
fn by_default_readers_never_wait_and_appends_share_a_leaf() {
    let cases = [
        (STATIC_AB, READ_AB, false),
        (ALTER, READ_AB, false),
        (READ_AB, STATIC_AB, false),
        (READ_AB, ALTER, false),
        (STATIC_AB, STATIC_AC, false),
        (STATIC_AB, STATIC_AB, true),
        (STATIC_AB, APPEND_AB, true),
        (STATIC_AB, DYNAMIC_AB, true),
        (DYNAMIC_AB, DYNAMIC_AC, false),
        (DYNAMIC_AB, DYNAMIC_AB, true),
        (APPEND_AB, APPEND_AB, false),
        (APPEND_AB, ALTER, true),
        (APPEND_AB, "VACUUM", true),
    ];
    assert_waits(NATIVE, &cases);
}

#[test]
fn of_two_dynamic_overwrites_under_dummy_the_later_commit_wins_whole() {
    let fixture = Fixture::new();
    let first = fixture.holding(DUMMY, DYNAMIC_AB);
    let second = fixture
        .holding(DUMMY, "INSERT OVERWRITE TABLE t PARTITION (one, two) VALUES (7, 'a', 'b')");
    run(&second, "COMMIT");
    run(&first, "COMMIT");
    assert_eq!(fixture.rows("SELECT v FROM t WHERE two = 'b' ORDER BY v"), ["30", "31"]);
}

#[test]
fn an_overwrite_that_read_its_target_never_loses_an_update_whatever_the_policies() {
    let increment = "INSERT OVERWRITE TABLE t PARTITION (one, two) SELECT v + 1, one, two FROM t";
    let fixture = Fixture::new();
    let first = fixture.holding(DUMMY, increment);
    fixture.connect(&format!("{DUMMY}; {increment}"));
    assert_eq!(failure(&first, "COMMIT").kind(), ErrorKind::Conflict);

    thread::scope(|scope| {
        for (policy, sql) in [
            (DUMMY, increment),
            (DB, increment),
            (NATIVE, increment),
            (NATIVE, "UPDATE t SET v = v + 1"),
        ] {
            let connection = fixture.connect(policy);
            scope.spawn(move || {
                for _ in 0..10 {
                    while let Err(error) = connection.execute_batch(sql) {
                        assert_eq!(error.kind(), ErrorKind::Deadlock, "{error}");
                    }
                }
            });
        }
    });
    assert_eq!(fixture.rows("SELECT v FROM t ORDER BY v"), ["42", "43"]);
}

#[test]
fn waiters_go_in_order_and_each_sees_the_work_of_the_one_before() {
    let fixture = Fixture::new();
    let holder = fixture.holding(NATIVE, UPDATE_AB);
    let waiters = [
        "UPDATE t SET v = v * 10 WHERE two = 'b'",
        "UPDATE t SET v = v + 3 WHERE two = 'b'",
        "UPDATE t SET v = v * 2",
    ]
    .map(|sql| fixture.start_waiting(fixture.connect(NATIVE), sql));
    run(&holder, "COMMIT");
    waiters.into_iter().for_each(|waiter| waiter.join().unwrap().unwrap());
    assert_eq!(fixture.rows("SELECT v FROM t ORDER BY two"), ["46", "4"]);
}

#[test]
fn a_deadlock_fails_one_party_and_the_other_goes_on() {
    let fixture = Fixture::new();
    let (first, second) = (fixture.holding(NATIVE, STATIC_AB), fixture.holding(NATIVE, STATIC_AC));
    let waiter = fixture.start_waiting(first, "DELETE FROM t WHERE two = 'c'; COMMIT");
    let error = failure(&second, STATIC_AB);
    assert_eq!(
        (error.kind(), error.is_retryable(), second.in_transaction()),
        (ErrorKind::Deadlock, true, false)
    );
    waiter.join().unwrap().unwrap();
    assert_eq!(fixture.rows("SELECT v FROM t ORDER BY v"), ["10", "11"]);
}

#[test]
fn a_cancelled_waiter_leaves_nothing_and_those_behind_it_move_up() {
    let fixture = Fixture::new();
    let _reader = fixture.holding(DUMMY, READ_AB);
    let (locks, writer) = (fixture.rows("SHOW LOCKS EXTENDED"), fixture.connect(DUMMY));
    let cancel = writer.cancel_handle();
    let writer = fixture.start_waiting(writer, STATIC_AB);
    let later_reader = fixture.start_waiting(fixture.connect(DUMMY), READ_AB);
    cancel.cancel();
    assert_eq!(writer.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    later_reader.join().unwrap().unwrap();
    assert_eq!(fixture.rows("SHOW LOCKS EXTENDED"), locks);
}

#[test]
fn a_dropped_connection_rolls_back_and_unlocks() {
    let fixture = Fixture::new();
    let holder = fixture.holding("LOCK TABLE t EXCLUSIVE", STATIC_AB);
    let waiter = fixture.start_waiting(fixture.connect(NATIVE), APPEND_AB);
    drop(holder);
    waiter.join().unwrap().unwrap();
    assert_eq!(fixture.rows("SELECT v FROM t WHERE two = 'b' ORDER BY v"), ["1", "50"]);
    assert_eq!(
        [fixture.rows("SHOW LOCKS EXTENDED"), fixture.rows("SHOW TRANSACTIONS")].concat(),
        [""; 0]
    );
}

#[test]
fn a_query_holds_its_locks_until_its_rows_are_dropped() {
    let fixture = Fixture::new();
    let reader = fixture.connect(DB);
    let unread = reader.query(READ_AB, ()).unwrap();
    let writer = fixture.start_waiting(fixture.connect(DB), STATIC_AB);
    drop(unread);
    writer.join().unwrap().unwrap();
}

#[test]
fn show_locks_extended_says_who_waits_for_whom_and_why() {
    let fixture = Fixture::new();
    let holder = fixture.holding(DB, STATIC_AB);
    let waiter = fixture.start_waiting(fixture.connect(DB), APPEND_AB);
    let locks = fixture.rows("SHOW LOCKS t PARTITION (one = 'a') EXTENDED");
    let (id, held) = locks[0].split_once(' ').unwrap();
    assert!(
        held.starts_with("default t one=a/two=b ACQUIRED NULL EXCLUSIVE IMPLICIT ")
            && held.ends_with(STATIC_AB)
    );
    assert!(
        locks[1].contains(&format!(" WAITING {id} SHARED_READ IMPLICIT "))
            && locks[1].ends_with(APPEND_AB)
    );
    assert!(
        matches!(&fixture.rows("SHOW TRANSACTIONS")[..], [open] if open.contains(" OPEN ") && open.ends_with(STATIC_AB))
    );
    drop(holder);
    waiter.join().unwrap().unwrap();
}

#[test]
fn under_hives_policies_a_count_waits_like_any_read() {
    for policy in [DUMMY, DB] {
        let fixture = Fixture::new();
        let _holder = fixture.connect(&format!("{policy}; LOCK TABLE t EXCLUSIVE"));
        let reader = fixture.connect(&format!("{policy}; SET lock_timeout=0ms"));
        assert_eq!(failure(&reader, "SELECT count(*) FROM t").kind(), ErrorKind::LockTimeout);
    }
}

#[test]
fn a_lock_on_a_dropped_table_can_be_released() {
    let fixture = Fixture::new();
    let holder = fixture.connect("LOCK TABLE t EXCLUSIVE; DROP TABLE t; UNLOCK TABLE t");
    assert_eq!(failure(&holder, "UNLOCK TABLE t").kind(), ErrorKind::NotFound);
    fixture.connect("SET lock_timeout=0ms; CREATE TABLE t (v INT)");
}
