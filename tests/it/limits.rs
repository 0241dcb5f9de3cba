//! The limits of `docs/limits.md`: below one, cost follows size; past it, there is a quick refusal.
//!
//! Each test runs on a 2 MiB thread, in a process of its own that is killed past a cap on memory or
//! processor time.

use std::time::Duration;

use skep::{Connection, ErrorKind};

use crate::common::{failure, is_in_own_process, memory, rows, run};

const MOST_BYTES: u64 = 2 << 30;
const MOST_SECONDS: u64 = 240;

fn under_caps(test: fn(&Connection)) {
    if !is_in_own_process() {
        return;
    }
    for (resource, most) in [(libc::RLIMIT_DATA, MOST_BYTES), (libc::RLIMIT_CPU, MOST_SECONDS)] {
        let limit = libc::rlimit { rlim_cur: most, rlim_max: most };
        // SAFETY: the pointer is to a live `rlimit`.
        let status = unsafe { libc::setrlimit(resource, &limit) };
        assert_eq!(status, 0);
    }
    let work =
        move || test(&memory("SET threads=2; CREATE TABLE t (a INT); INSERT INTO t VALUES (1)"));
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}

/// The processor time that the process spends on `work`, which other processes do not disturb.
fn cost_of(work: impl FnOnce()) -> Duration {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live `timespec`.
        assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) }, 0);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let start = now();
    work();
    now() - start
}

/// A tenth of the size must cost at least a thirtieth as much. If cost grew with the square, it
/// would be a hundredth.
#[track_caller]
fn assert_proportional(size: usize, work: impl Fn(usize)) {
    let (small, large) = (cost_of(|| work(size / 10)), cost_of(|| work(size)));
    assert!(large < 30 * small, "{small:?} for {}, but {large:?} for {size}", size / 10);
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn numbers(count: usize) -> String {
    joined(count, ",", |n| n.to_string())
}

fn nested(depth: usize, open: &str, middle: &str, close: &str) -> String {
    [open.repeat(depth), middle.into(), close.repeat(depth)].concat()
}

#[test]
fn long_lists_cost_in_proportion() {
    under_caps(|connection| {
        let gives =
            |sql: String, count: usize| assert_eq!(rows(connection, &sql), [count.to_string()]);
        assert_proportional(100_000, |n| {
            gives(format!("SELECT a FROM t WHERE a IN ({})", numbers(n)), 1)
        });
        assert_proportional(100_000, |n| {
            gives(
                format!("SELECT count(*) FROM (VALUES {}) v", joined(n, ",", |n| format!("({n})"))),
                n,
            );
        });
        assert_proportional(5000, |n| {
            gives(
                format!("SELECT a FROM t WHERE {}", joined(n, " OR ", |n| format!("a = {n}"))),
                1,
            );
        });
        assert_proportional(500, |n| {
            let branches = joined(n, " UNION ", |n| format!("SELECT a + {} AS n FROM t", n / 2));
            gives(format!("SELECT count(*) FROM ({branches}) u"), n / 2);
        });
    });
}

#[test]
fn columns_and_partitions_cost_in_proportion() {
    under_caps(|connection| {
        assert_proportional(2000, |n| {
            let each = |form: &str| joined(n, ",", |n| form.replace('#', &n.to_string()));
            run(connection, &format!("CREATE OR REPLACE TABLE wide ({})", each("c# INT")));
            run(connection, &format!("INSERT INTO wide VALUES ({})", numbers(n)));
            for sql in [
                format!("SELECT {} FROM wide", each("sum(c#)")),
                format!("FROM wide GROUP BY {}", each("c#")),
            ] {
                assert_eq!(rows(connection, &sql), [numbers(n).replace(',', " ")]);
            }
        });
        assert_proportional(20_000, |n| {
            run(
                connection,
                &format!(
                    "CREATE TABLE p{n} PARTITIONED BY (p) AS SELECT 1 AS a, p FROM range({n}) r (p)"
                ),
            );
            assert_eq!(
                rows(connection, &format!("SELECT sum(a) FROM p{n} WHERE p > 0")),
                [(n - 1).to_string()]
            );
        });
    });
}

#[test]
fn a_statement_runs_up_to_each_limit_and_is_refused_past_it() {
    under_caps(|connection| {
        fn joins(count: usize, kind: &str) -> String {
            format!(
                "SELECT t.a FROM t {}",
                joined(count, " ", |n| format!("{kind} JOIN t s{n} ON t.a = s{n}.a"))
            )
        }
        type Shape = fn(usize) -> String;
        let shapes: [(usize, usize, Shape); 16] = [
            (250, 257, |n| format!("SELECT {} FROM t", nested(n, "(", "a", ")"))),
            (250, 257, |n| format!("SELECT a{} FROM t", " * a".repeat(n))),
            (250, 257, |n| {
                format!("SELECT {} FROM t", nested(n, "CASE WHEN a = 1 THEN ", "a", " END"))
            }),
            (125, 129, |n| format!("SELECT {} FROM t", nested(n, "abs(", "a", ")"))),
            (83, 86, |n| {
                format!("SELECT a FROM {}", nested(n, "(SELECT max(a) a FROM ", "t", ") s"))
            }),
            (83, 86, |n| format!("SELECT a FROM {}", nested(n, "(", "t", ")"))),
            (62, 65, |n| format!("SELECT {}", nested(n, "(SELECT ", "a", " FROM t)"))),
            (250, 513, |n| format!("SELECT a FROM t{}", " INTERSECT SELECT a FROM t".repeat(n))),
            (500, 513, |n| joins(n, "LEFT SEMI")),
            (60, 513, |n| joins(n, "INNER")),
            (150, 513, |n| {
                let chain =
                    joined(n, ", ", |n| format!("c{} AS (SELECT a * a AS a FROM c{n})", n + 1));
                format!("WITH c0 AS (FROM t), {chain} SELECT a FROM c{n}")
            }),
            (150, 400, |n| {
                let subquery = |n| format!("(SELECT max(u.a) + {n} FROM t u WHERE u.a = t.a)");
                format!("SELECT least({}) FROM t", joined(n, ",", subquery))
            }),
            (10_000, 10_001, |n| format!("SELECT 1 FROM (SELECT {}) s", numbers(n))),
            (32, 33, |n| {
                format!(
                    "SELECT 1 FROM t WHERE CAST(NULL AS {}) IS NULL",
                    nested(n - 1, "ARRAY<", "INT", ">")
                )
            }),
            (12, 13, |n| {
                format!(
                    "SELECT DISTINCT 1 FROM t GROUP BY CUBE ({})",
                    joined(n, ",", |n| format!("a + {n}"))
                )
            }),
            (1 << 20, 64 << 20, |n| format!("SELECT 1 WHERE '{}' <> ''", "x".repeat(n))),
        ];
        for (allowed, refused, shape) in shapes {
            assert_eq!(rows(connection, &shape(allowed)), ["1"], "{}", shape(2));
            for size in [refused, refused.max(20_000)] {
                let error = failure(connection, &shape(size));
                assert_eq!(error.kind(), ErrorKind::Limit, "{error}\n{}", shape(2));
            }
        }
        run(connection, "CREATE TABLE b CLUSTERED BY (a) INTO 100000 BUCKETS AS FROM t");
        let error = failure(connection, "ALTER TABLE b CLUSTERED BY (a) INTO 100001 BUCKETS");
        assert!(error.message().contains("from 1 to 100000"), "{error}");
    });
}

#[test]
fn statements_that_would_grow_exponentially_are_refused() {
    under_caps(|connection| {
        let aliases = joined(60, ", ", |n| format!("x{n} + x{n} AS x{}", n + 1));
        assert_eq!(
            failure(connection, &format!("SELECT a AS x0, {aliases} FROM t")).kind(),
            ErrorKind::Limit
        );
        let between = nested(60, "(", "a > 0", " BETWEEN false AND true)");
        assert_eq!(
            failure(connection, &format!("SELECT {between} FROM t")).kind(),
            ErrorKind::Limit
        );
    });
}

#[test]
fn what_functions_make_stays_within_the_memory_limit() {
    under_caps(|connection| {
        run(connection, "SET memory_limit=64MB");
        // One batch of these would be over the cap. The rows are taken a few at a time instead.
        let long = "length(space(600000 + n))";
        assert_eq!(
            rows(
                connection,
                &format!("SELECT count(*) FROM range(4096) r (n) WHERE {long} > 600000")
            ),
            ["4095"]
        );
        assert_eq!(rows(connection, &format!("SELECT {long} FROM range(100) r (n)"))[99], "600099");
        for sql in [
            "SELECT repeat('x', 200000000)".to_owned(),
            "SELECT rpad('x', 200000000 + a, 'y') FROM t".to_owned(),
            "SELECT printf('%200000000d', a) FROM t".to_owned(),
            "SELECT sequence(a, 16000000) FROM t".to_owned(),
            format!(
                "SELECT {} FROM t",
                joined(30, ",", |n| format!("space({} + a)", 1_000_000 + n))
            ),
            format!("SELECT {}", joined(30, ",", |n| format!("space({})", 1_000_000 + n))),
            format!("VALUES {}", joined(30, ",", |n| format!("(space({}))", 1_000_000 + n))),
        ] {
            assert_eq!(failure(connection, &sql).kind(), ErrorKind::OutOfMemory, "{sql}");
        }
    });
}
