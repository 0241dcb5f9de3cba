//! Every join strategy against a nested loop, and joins and aggregates that outgrow memory.

use skep::Connection;

use crate::common::{memory, rows, run};

const STRATEGIES: [(&str, &str); 5] = [
    ("shuffle", "ShuffleJoin"),
    ("map", "MapJoin"),
    ("bucket_map", "BucketMapJoin"),
    ("sort_merge_bucket", "SortMergeBucketJoin"),
    ("skew", "SkewJoin"),
];

/// `k` and `j` are keys, and `id` tells the row apart.
#[derive(Clone, Copy)]
struct Row {
    id: i64,
    k: Option<i64>,
    j: Option<i64>,
}

type Condition = (&'static str, fn(&Row, &Row) -> bool);

const CONDITIONS: [Condition; 6] = [
    ("a.k = b.k", |a, b| a.k.is_some() && a.k == b.k),
    ("a.k <=> b.k", |a, b| a.k == b.k),
    ("a.k = b.k AND a.j = b.j", |a, b| a.k.is_some() && a.k == b.k && a.j.is_some() && a.j == b.j),
    ("a.k = b.k AND a.j <=> b.j", |a, b| a.k.is_some() && a.k == b.k && a.j == b.j),
    ("a.k = b.k AND a.id % 7 < b.id % 5", |a, b| {
        a.k.is_some() && a.k == b.k && a.id % 7 < b.id % 5
    }),
    ("a.k <=> b.k AND a.id % 3 = 0 AND b.id % 2 = 0", |a, b| {
        a.k == b.k && a.id % 3 == 0 && b.id % 2 == 0
    }),
];

type Spelling = fn(i64) -> String;

/// A key type, and how to spell key number `n` in it: dense, spread out, sparse, wide, inline and
/// long.
const KEY_TYPES: [(&str, Spelling); 7] = [
    ("INT", |n| format!("{}", n - 3)),
    ("BIGINT", |n| format!("{}", n * 100)),
    ("BIGINT", |n| format!("{}", n * 1_000_000_007)),
    ("DECIMAL(30,0)", |n| format!("{n}{}BD", if n % 4 == 1 { "00000000000000000000" } else { "" })),
    ("DOUBLE", |n| format!("{n}.5")),
    ("STRING", |n| format!("'{n}'")),
    ("STRING", |n| format!("'a long common prefix {n}'")),
];

fn random_rows(random: &mut fastrand::Rng) -> Vec<Row> {
    let count = random.choice([0, 1, 8, 40, 40, 120]).unwrap();
    let (keys, nulls, hot) = (
        random.i64(1..60),
        random.choice([0.0, 0.15]).unwrap(),
        random.choice([0.0, 0.5]).unwrap(),
    );
    let is_unique = random.u8(..4) == 0;
    let row = |id| {
        let k = if is_unique {
            id
        } else if random.f64() < hot {
            2
        } else {
            random.i64(0..keys)
        };
        Row {
            id,
            k: (random.f64() >= nulls).then_some(k),
            j: (random.f64() >= nulls).then(|| random.i64(0..3)),
        }
    };
    (0..count).map(row).collect()
}

/// Stores the rows in up to three appends, so that a bucket has several runs.
fn store(
    connection: &Connection,
    table: &str,
    rows: &[Row],
    spell: Spelling,
    random: &mut fastrand::Rng,
) {
    let null = || "NULL".to_string();
    for appended in rows.chunks(rows.len().div_ceil(random.usize(1..=3)).max(1)) {
        let value = |row: &Row| {
            format!(
                "({}, {}, {})",
                row.id,
                row.k.map_or_else(null, spell),
                row.j.map_or_else(null, |j| j.to_string())
            )
        };
        run(
            connection,
            &format!(
                "INSERT INTO {table} VALUES {}",
                appended.iter().map(value).collect::<Vec<_>>().join(",")
            ),
        );
    }
}

/// Each join type's query, and the rows that a nested loop gives for it.
fn cases(a: &[Row], b: &[Row], (on, matches): Condition) -> Vec<(String, Vec<String>)> {
    let has_match = |row: &Row| b.iter().any(|other| matches(row, other));
    let pairs = a.iter().flat_map(|x| {
        b.iter().filter(move |y| matches(x, y)).map(move |y| format!("{} {}", x.id, y.id))
    });
    let pairs: Vec<_> = pairs.collect();
    let only_a: Vec<_> =
        a.iter().filter(|x| !has_match(x)).map(|x| format!("{} NULL", x.id)).collect();
    let only_b: Vec<_> = b
        .iter()
        .filter(|y| !a.iter().any(|x| matches(x, y)))
        .map(|y| format!("NULL {}", y.id))
        .collect();
    let ids = |keep: &dyn Fn(&Row) -> bool| {
        a.iter().filter(|x| keep(x)).map(|x| x.id.to_string()).collect()
    };
    let join = |kind| format!("SELECT a.id, b.id FROM a {kind} JOIN b ON {on}");
    let not_in = |x: &Row| b.iter().all(|y| x.k.is_some() && y.k.is_some() && x.k != y.k);
    vec![
        (join("INNER"), pairs.clone()),
        (join("LEFT"), [&pairs[..], &only_a].concat()),
        (join("RIGHT"), [&pairs[..], &only_b].concat()),
        (join("FULL"), [pairs, only_a, only_b].concat()),
        (format!("SELECT a.id FROM a LEFT SEMI JOIN b ON {on}"), ids(&has_match)),
        (
            format!("SELECT a.id FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE {on})"),
            ids(&|x| !has_match(x)),
        ),
        ("SELECT a.id FROM a WHERE a.k NOT IN (SELECT k FROM b)".into(), ids(&not_in)),
        (
            format!("SELECT a.id, EXISTS (SELECT 1 FROM b WHERE {on}) FROM a"),
            a.iter().map(|x| format!("{} {}", x.id, has_match(x))).collect(),
        ),
    ]
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

#[test]
fn every_strategy_and_join_type_agrees_with_a_nested_loop() {
    let seeds = std::env::var("SKEP_TEST_SEEDS").map_or(42, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (key_type, spell) = KEY_TYPES[seed as usize % KEY_TYPES.len()];
        let condition = CONDITIONS[seed as usize % CONDITIONS.len()];
        let (a, b, order) = (
            random_rows(random),
            random_rows(random),
            random.choice(["k", "k DESC", "k, j"]).unwrap(),
        );
        let connection = memory("");
        for (table, rows) in [("a", &a), ("b", &b)] {
            let layout = format!(
                "CLUSTERED BY (k) SORTED BY ({order}) INTO {} BUCKETS",
                1 << random.u8(..3)
            );
            run(
                &connection,
                &format!("CREATE TABLE {table} (id INT, k {key_type}, j INT) {layout}"),
            );
            store(&connection, table, rows, spell, random);
        }
        let cases = cases(&a, &b, condition);
        for (strategy, operator) in STRATEGIES {
            let spill = random.bool();
            run(&connection, &format!("SET join_strategy={strategy}; SET force_spill={spill}"));
            if a.len() > 1 && b.len() > 1 {
                let plan = rows(&connection, &format!("EXPLAIN {}", cases[3].0)).join("\n");
                assert!(
                    plan.split_whitespace().any(|word| word == operator),
                    "seed {seed}: no {operator} in\n{plan}"
                );
            }
            for (sql, expected) in &cases {
                let what = format!("seed {seed}, {strategy}, force_spill={spill}: {sql}");
                assert_eq!(sorted(rows(&connection, sql)), sorted(expected.clone()), "{what}");
            }
        }
    }
}

/// Checks a query's one row, and that EXPLAIN ANALYZE tells of `event`.
#[track_caller]
fn assert_survives(connection: &Connection, sql: &str, expected: &str, event: &str) {
    assert_eq!(rows(connection, sql), [expected], "{sql}");
    let profile = rows(connection, &format!("EXPLAIN ANALYZE {sql}")).join("\n");
    assert!(profile.contains(event), "no {event:?} in\n{profile}");
}

/// `big` has 100,000 rows with the given key, and `few` has the keys 5, 6, 7, 7 and -1.
fn short_of_memory(key: &str, layout: &str) -> Connection {
    memory(&format!(
        "CREATE TABLE big (k BIGINT, v BIGINT) {layout}; CREATE TABLE few (k BIGINT, v BIGINT) {layout};
         INSERT INTO big SELECT {key}, id FROM range(100000) r(id);
         INSERT INTO few VALUES (5, 10), (6, 20), (7, 30), (7, 99998), (-1, 50);
         SET memory_limit='4MB'; SET threads=2"
    ))
}

#[test]
fn a_map_join_that_outgrows_memory_becomes_a_shuffle_join() {
    let connection = short_of_memory("id", "");
    run(&connection, "SET join_strategy=map");
    let sql =
        "SELECT count(*), count(b.v), sum(a.v - b.v) FROM big a LEFT JOIN big b ON a.k = b.k + 10";
    assert_survives(&connection, sql, "100000 99990 999900", "switched to a shuffle join");
}

#[test]
fn a_bucket_that_outgrows_memory_is_split() {
    let connection = short_of_memory("id", "CLUSTERED BY (k) INTO 1 BUCKETS");
    run(&connection, "SET join_strategy=bucket_map");
    let sql = "SELECT count(*), sum(a.v + b.v) FROM big a JOIN big b ON a.k = b.k";
    assert_survives(&connection, sql, "100000 9999900000", "was split");
}

#[test]
fn a_built_input_that_is_one_hot_key_is_joined_in_blocks() {
    let connection = short_of_memory("7", "CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS");
    for (strategy, _) in STRATEGIES {
        run(&connection, &format!("SET join_strategy={strategy}"));
        let from = "FROM few FULL JOIN big ON few.k = big.k AND few.v > big.v";
        let sql =
            format!("SELECT /*+ STREAMTABLE(few) */ count(*), count(few.v), count(big.v) {from}");
        assert_survives(&connection, &sql, "100033 100031 100030", "hot key 7");
    }
}

#[test]
fn a_nested_loop_that_outgrows_memory_is_joined_in_blocks() {
    let connection = short_of_memory("id", "");
    let sql = "SELECT /*+ STREAMTABLE(few) */ count(*), count(few.v) FROM few RIGHT JOIN big ON few.v > big.v";
    assert_survives(&connection, sql, "100110 100108", "a block at a time");
}

#[test]
fn a_map_join_that_overflows_keeps_the_order_that_the_plan_relies_on() {
    let connection = short_of_memory("id div 4", "CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS");
    run(&connection, "SET memory_limit='64MB'; SET force_spill=true");
    let groups = "SELECT /*+ MAPJOIN(b) */ a.k, count(*) AS n FROM big a JOIN range(200000) b(id) ON a.v = b.id % 100000 GROUP BY a.k";
    let sql = format!("SELECT count(*), min(n), max(n) FROM ({groups}) g");
    assert_survives(&connection, &sql, "25000 8 8", "streaming in stored order");
}

#[test]
fn hot_keys_are_counted_while_the_join_runs() {
    let connection = short_of_memory("id", "");
    run(
        &connection,
        "SET hive.auto.convert.join=false; SET hive.optimize.skewjoin=true; SET hive.skewjoin.key=20000",
    );
    let sql =
        "SELECT count(*), sum(few.v) FROM big JOIN few ON if(big.v % 2 = 0, 6, big.k) = few.k";
    assert_survives(&connection, sql, "50003 1100038", "hot keys: 6");
}

#[test]
fn an_aggregate_that_outgrows_memory_spills() {
    let connection = short_of_memory("id % 60000", "");
    let groups = "SELECT concat('a key that is not short ', k), count(*) AS n, sum(v) AS total FROM big GROUP BY 1";
    let sql = format!("SELECT count(*), sum(n), max(n), sum(total) FROM ({groups}) g");
    assert_survives(&connection, &sql, "60000 100000 2 4999950000", "spilled");
}

#[test]
fn a_small_built_input_lets_a_join_by_parts_skip_streamed_rows() {
    let connection = short_of_memory("id", "CLUSTERED BY (k) SORTED BY (k) INTO 1 BUCKETS");
    run(&connection, "SET memory_limit='64MB'");
    for strategy in ["sort_merge_bucket", "bucket_map", "shuffle"] {
        run(&connection, &format!("SET join_strategy={strategy}"));
        assert_survives(
            &connection,
            "SELECT count(*), sum(big.v) FROM big JOIN few USING (k)",
            "4 25",
            "rows unread",
        );
        // Here the streamed rows are all needed, and a merge passes over most of the other side by
        // searching.
        for hint in ["few", "big"] {
            let from = "FROM big FULL JOIN few ON big.k = few.k";
            let sql =
                format!("SELECT /*+ STREAMTABLE({hint}) */ count(*), sum(big.v * few.v) {from}");
            assert_eq!(rows(&connection, &sql), ["100002 700366"], "{strategy}, streaming {hint}");
        }
    }
}

/// Keys that are adjacent or spread out, in order or scattered, with and without repeats and NULLs.
#[test]
fn threads_share_the_building_of_a_dense_index() {
    let connection = memory(
        "SET threads=3; CREATE TABLE probes AS SELECT n * 3 - 50 AS k FROM range(40000) r(n)",
    );
    for key in [
        "n",
        "n * 9 - 70",
        "n * 7919 % 100003",
        "n * 7919 % 30011 * 12",
        "if(n % 5 = 0, NULL, n DIV 2)",
    ] {
        run(
            &connection,
            &format!(
                "CREATE OR REPLACE TABLE built AS SELECT {key} AS k, n FROM range(100000) r(n)"
            ),
        );
        let join = "SELECT /*+ MAPJOIN(b) */ count(*), sum(n * p.k) FROM probes p JOIN built b ON p.k = b.k";
        let filter = "SELECT count(*), sum(n * k) FROM built WHERE pmod(k + 50, 3) = 0 AND k BETWEEN -50 AND 119947";
        assert_eq!(rows(&connection, join), rows(&connection, filter), "{key}");
    }
}

#[test]
fn a_filter_that_several_threads_fill_has_every_key() {
    let connection = memory(
        "CREATE TABLE probes AS SELECT xxhash64(n) AS k FROM range(150000) r(n);
         CREATE TABLE built AS SELECT xxhash64(n * 2) AS k FROM range(70000) r(n); SET threads=2",
    );
    assert_eq!(
        rows(&connection, "SELECT /*+ MAPJOIN(b) */ count(*) FROM probes JOIN built b USING (k)"),
        ["70000"]
    );
}
