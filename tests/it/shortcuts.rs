//! The ways around quadratic or repeated work. Each is compared with the plain way to the answer, on
//! rows with NULLs and ties, and must be seen to be taken.

use skep::Connection;

use crate::common::{memory, rows, run};

/// Two tables, `a` and `b`, of different rows. `f` has NaN and both infinities.
fn tables() -> Connection {
    let table = |name: &str| {
        let draw = |salt: &str, values: u32| format!("pmod(xxhash64(n, '{name}{salt}'), {values})");
        let or_null =
            |salt: &str, value: String| format!("if({} = 0, NULL, {value})", draw(salt, 9));
        let fraction = format!(
            "CASE n WHEN 1 THEN double('NaN') WHEN 2 THEN double('Infinity')
                WHEN 3 THEN double('-Infinity') ELSE {} / 10 END",
            draw("f", 400)
        );
        format!(
            "CREATE TABLE {name} AS SELECT n AS id, int({}) AS g, {} AS k, {} AS m, {} AS f,
                CAST({} / 4 AS DECIMAL(30, 2)) AS d, concat('s', {}) AS s,
                CAST(from_unixtime({} * 21600) AS TIMESTAMP) AS ts, {} AS tags
             FROM range(240) r(n);",
            draw("g", 3),
            or_null("nk", draw("k", 150)),
            or_null("nm", draw("m", 150)),
            or_null("nf", fraction),
            draw("d", 500),
            draw("s", 200),
            draw("t", 300),
            or_null("na", format!("array({}, {}, NULL, 7)", draw("x", 150), draw("y", 9))),
        )
    };
    memory(&(table("a") + &table("b")))
}

fn plan(connection: &Connection, sql: &str) -> String {
    rows(connection, &format!("EXPLAIN {sql}")).join("\n")
}

fn sorted_rows(connection: &Connection, sql: &str) -> Vec<String> {
    let mut rows = rows(connection, sql);
    rows.sort();
    rows
}

fn without_rewrites<T>(connection: &Connection, work: impl FnOnce() -> T) -> T {
    run(connection, "SET skep.optimizer.disabled=all");
    let result = work();
    run(connection, "SET skep.optimizer.disabled=");
    result
}

/// Checks every kind of join on the condition against a nested loop. The plan of the inner join must
/// have `sign`.
#[track_caller]
fn check_joins(connection: &Connection, condition: &str, sign: &str) {
    let queries = |condition: &str| {
        let pairs = ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
            .map(|join| format!("SELECT a.id, b.id FROM a {join} b ON {condition}"));
        let exists = format!("EXISTS (SELECT 1 FROM b WHERE {condition})");
        let existence = [
            format!("SELECT id FROM a WHERE {exists}"),
            format!("SELECT id FROM a WHERE NOT {exists}"),
            format!("SELECT id, {exists} FROM a"),
        ];
        pairs.into_iter().chain(existence).collect::<Vec<_>>()
    };
    let direct = queries(condition);
    let inner_plan = plan(connection, &direct[0]);
    assert!(inner_plan.contains(sign), "{condition}\n{inner_plan}");
    for (query, hidden) in direct.iter().zip(queries(&format!("coalesce({condition}, false)"))) {
        let expected = without_rewrites(connection, || sorted_rows(connection, &hidden));
        assert!(!expected.is_empty() || !query.contains(" JOIN "), "{query} has no rows");
        assert_eq!(sorted_rows(connection, query), expected, "{query}");
    }
}

/// Checks the query against itself with no rewrites. Only the rewritten plan may have `sign`.
#[track_caller]
fn check_rewrite(connection: &Connection, sql: &str, sign: &str) {
    let (plain_plan, expected) =
        without_rewrites(connection, || (plan(connection, sql), sorted_rows(connection, sql)));
    let rewritten = plan(connection, sql);
    assert!(rewritten.contains(sign) && !plain_plan.contains(sign), "{rewritten}\n\n{plain_plan}");
    assert!(!expected.is_empty(), "{sql} has no rows");
    assert_eq!(sorted_rows(connection, sql), expected, "{sql}");
}

#[test]
fn inequalities_use_a_range_index() {
    let connection = tables();
    for condition in [
        "a.k BETWEEN b.k AND b.m",
        "a.k > b.k AND a.k < b.k + 4",
        "a.k >= b.m AND a.d < b.d AND a.s > b.s",
        "a.f <= b.f AND a.f + 0.2 > b.f",
        "a.s >= b.s AND a.s < concat(b.s, '3')",
    ] {
        check_joins(&connection, condition, "RangeJoin");
    }
    check_joins(&connection, "a.g = b.g AND a.ts >= b.ts AND a.k < b.m", "MapJoin");
}

#[test]
fn a_limit_on_a_difference_uses_a_range_index() {
    let connection = tables();
    for condition in [
        "abs(a.k - b.m) < 3",
        "b.k - a.k BETWEEN -1 AND 2",
        "140 <= a.k - b.k",
        "a.k - b.k = 5",
        "abs(a.f - b.f) <= 0.3",
        "b.f - a.f BETWEEN 0.1 AND 0.2",
        "a.f - b.f < -38",
        "abs(a.d - b.d) < 0.75",
        "datediff(a.ts, b.ts) BETWEEN 0 AND 1",
        "a.ts - b.ts BETWEEN INTERVAL 6 HOURS AND INTERVAL 12 HOURS",
    ] {
        check_joins(&connection, condition, "RangeJoin");
    }
    // NaN is greater than any limit, so this one says nothing of either side.
    check_joins(&connection, "a.f - b.f > 38", "NestedLoopJoin");

    run(&connection, "SET emulate=hive2; SET hive.mapred.mode=nonstrict");
    let seconds = "unix_timestamp(a.ts) - unix_timestamp(b.ts) BETWEEN 0 AND 30000";
    check_joins(&connection, seconds, "RangeJoin");
    // These differences wrap around into the range.
    let far_apart = "(a.k + 9223372036854775600) - (b.k - 9223372036854775807) < -300";
    check_joins(&connection, far_apart, "NestedLoopJoin");
}

#[test]
fn alternatives_are_joined_one_by_one() {
    let connection = tables();
    for condition in [
        "a.k = b.k OR a.m = b.m",
        "a.k IN (b.k, b.m) OR (a.s = b.s AND a.d < b.d)",
        "a.k = b.k OR b.id = 4",
        "a.k = b.k OR (a.m IS NULL AND b.id < 3)",
        "CASE WHEN a.m > 70 THEN a.k = b.k WHEN b.g = 1 THEN a.s = b.s ELSE a.k = b.m END",
    ] {
        check_joins(&connection, condition, "Union");
    }
}

#[test]
fn an_array_is_joined_by_its_elements() {
    let connection = tables();
    for condition in [
        "array_contains(a.tags, b.k)",
        "array_contains(b.tags, a.g) AND a.k <> b.m",
        "array_contains(array(a.s, 's7', a.s), b.s)",
    ] {
        check_joins(&connection, condition, "explode");
    }
}

#[test]
fn a_left_join_that_keeps_only_padded_rows_is_an_anti_join() {
    let connection = tables();
    let query = |column: &str| {
        format!(
            "SELECT a.id FROM a LEFT JOIN b ON a.g = b.g AND a.ts < b.ts WHERE {column} IS NULL"
        )
    };
    check_rewrite(&connection, &query("b.id"), "anti");
    assert!(!plan(&connection, &query("b.k")).contains("anti"));
}

#[test]
fn neighbours_by_rank_are_joined_on_it_as_soon_as_possible() {
    let sql = "WITH ranked AS (SELECT id, g, row_number() OVER (PARTITION BY g ORDER BY id) AS place FROM a)
        SELECT x.id, y.id, z.id FROM ranked x JOIN ranked y ON x.g = y.g AND x.place = y.place + 1
        JOIN ranked z ON x.g = z.g AND x.place = z.place - 1";
    let plan = plan(&tables(), sql);
    let joins: Vec<_> = plan.lines().filter(|line| line.contains("Join inner")).collect();
    assert!(joins.len() == 2 && joins.iter().all(|join| join.contains("place")), "{plan}");
}

#[test]
fn aggregates_over_an_inequality_are_running_totals() {
    let connection = tables();
    for sql in [
        "SELECT id, (SELECT count(*) FROM b WHERE b.k < a.k) FROM a",
        "SELECT id, (SELECT avg(d) FROM b WHERE b.g = a.g AND b.f >= a.f) FROM a",
        "SELECT a.id, sum(b.m), max(b.s) FROM a JOIN b ON b.ts <= a.ts GROUP BY a.id",
        "SELECT a.g, count(b.m) FROM a LEFT JOIN b ON b.k > a.m GROUP BY a.g",
    ] {
        check_rewrite(&connection, sql, "Window");
    }
}

#[test]
fn aggregates_and_paths_share_their_work() {
    let connection = tables();
    let sums =
        "SELECT g, sum(k + 1), sum(7 - k), sum(k * 3) FILTER (WHERE m > 9) FROM a GROUP BY g";
    check_rewrite(&connection, sums, "count(k)");

    let percentiles = "SELECT g, median(k), percentile(k, 0.9), percentile_disc(k, 0.1),
        percentile_disc(k, 1), percentile_approx(m, 0.3), percentile_approx(m, 0.6) FROM a GROUP BY g";
    check_rewrite(&connection, percentiles, "percentiles[");

    let paths = r#"SELECT get_json_object(j, '$.k'), get_json_object(j, '$.o.s'), get_json_object(j, '$.o')
        FROM (SELECT concat('{"k": ', k, ', "o": {"s": "', s, '\\n"}', if(g = 0, '', '}')) AS j FROM a) t"#;
    check_rewrite(&connection, paths, "get_json_objects");
}

#[test]
fn not_in_on_several_columns_minds_each_null() {
    let connection = tables();
    let may_equal = |column: &str| format!("coalesce(a.{column} = b.{column}, true)");
    for kept in ["b.id < 40", "b.k IS NOT NULL AND b.g = 0", "b.id < 0"] {
        let not_in =
            format!("SELECT id FROM a WHERE (k, m, g) NOT IN (SELECT k, m, g FROM b WHERE {kept})");
        let spelled_out = format!(
            "SELECT id FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE {kept} AND {})",
            ["k", "m", "g"].map(may_equal).join(" AND ")
        );
        assert_eq!(sorted_rows(&connection, &not_in), sorted_rows(&connection, &spelled_out));
    }
}

#[test]
fn an_approximate_aggregate_over_a_moving_frame_is_that_of_its_rows() {
    let connection = tables();
    let moving =
        "SELECT id, percentile_approx(k, array(0, 0.3, 1)) OVER w, approx_count_distinct(k) OVER w
        FROM a WINDOW w AS (ORDER BY id ROWS BETWEEN 40 PRECEDING AND CURRENT ROW)";
    let joined = "SELECT x.id, percentile_approx(y.k, array(0, 0.3, 1)), approx_count_distinct(y.k)
        FROM a x JOIN a y ON y.id BETWEEN x.id - 40 AND x.id GROUP BY x.id";
    assert_eq!(sorted_rows(&connection, moving), sorted_rows(&connection, joined));
}

#[test]
fn a_percentile_of_millions_of_equal_values_counts_them() {
    let sql = "SELECT percentile(n % 1000, array(0, 0.5, 1)) FROM range(2200000) r(n)";
    let connection = memory("SET threads=1; SET skep.optimizer.disabled=percentiles");
    assert_eq!(rows(&connection, sql), ["[0.0,499.5,999.0]"]);
}

#[test]
fn a_top_n_reads_few_rows_and_finds_the_first() {
    let connection = memory(
        "CREATE TABLE t AS SELECT n AS id, if(n % 50021 = 9, NULL, n DIV 3 + n % 700) AS late,
            if(n % 3 = 0, '', concat('text number ', n * 7919 % 200003)) AS s FROM range(200000) r(n)",
    );
    for (filter, order) in [
        ("true", "late DESC NULLS LAST, id"),
        ("true", "late DESC NULLS FIRST, id"),
        ("s LIKE '%7%'", "late NULLS LAST, s DESC"),
        ("s <> ''", "s"),
    ] {
        let top = format!("SELECT * FROM t WHERE {filter} ORDER BY {order} LIMIT 7 OFFSET 2");
        let ranked = format!(
            "SELECT id, late, s FROM (
                SELECT *, row_number() OVER (ORDER BY {order}) AS place FROM t WHERE coalesce({filter}, false)
            ) ranked WHERE place BETWEEN 3 AND 9 ORDER BY place"
        );
        let expected = without_rewrites(&connection, || rows(&connection, &ranked));
        assert_eq!(rows(&connection, &top), expected, "{top}");

        let profile = rows(&connection, &format!("EXPLAIN ANALYZE FORMATTED {top}")).concat();
        let mut node: serde_json::Value = serde_json::from_str(&profile).unwrap();
        while node["operator"] != "Scan" {
            node = node["children"][0].take();
            assert!(node.is_object(), "{profile}");
        }
        assert!(node["actual_rows"].as_u64().unwrap() < 1000, "{top}: {node}");
    }
}

#[test]
fn a_join_builds_the_other_side_when_an_estimate_is_far_too_low() {
    let connection = memory(
        "CREATE TABLE few AS SELECT n AS first FROM range(3) r(n);
         CREATE TABLE more AS SELECT n * 100 AS k FROM range(3000) r(n)",
    );
    let sql = "SELECT count(*), count(x), count(k) FROM more FULL JOIN (
        SELECT x FROM few LATERAL VIEW explode(sequence(first * 60000, first * 60000 + 59999)) e AS x
    ) many ON k = x";
    assert_eq!(rows(&connection, sql), ["181200 180000 3000"]);
    let profile = rows(&connection, &format!("EXPLAIN ANALYZE {sql}")).join("\n");
    assert!(profile.contains("built the other instead"), "{profile}");
}

#[test]
fn a_large_table_that_lacks_most_keys_still_finds_the_rest() {
    let connection = memory(
        "CREATE TABLE built AS SELECT xxhash64(n) AS k FROM range(140000) r(n); SET join_strategy=map",
    );
    let sql = "SELECT count(k) FROM range(400000) r(n) LEFT JOIN built
        ON k = xxhash64(if(n % 10 = 0, n DIV 10, -n))";
    assert_eq!(rows(&connection, sql), ["40000"]);
}

#[test]
fn one_sorted_bucket_is_merged_by_several_threads() {
    let connection = memory(
        "CREATE TABLE x (k BIGINT) CLUSTERED BY (k) SORTED BY (k) INTO 1 BUCKETS; CREATE TABLE y LIKE x;
         INSERT INTO x SELECT if(n = 0, NULL, n DIV 2) FROM range(400000) r(n);
         INSERT INTO y SELECT n * 3 FROM range(300000) r(n);
         SET threads=4; SET join_strategy=sort_merge_bucket",
    );
    let sql = "SELECT count(*), count(x.k), count(y.k) FROM x FULL JOIN y ON x.k = y.k";
    assert_eq!(rows(&connection, sql), ["633333 399999 366666"]);
    let profile = rows(&connection, &format!("EXPLAIN ANALYZE FORMATTED {sql}")).concat();
    let profile: serde_json::Value = serde_json::from_str(&profile).unwrap();
    let speedup = profile["parallelism"]["projected_speedup"]["16"].as_f64().unwrap();
    let tasks = profile["parallelism"]["stages"][0]["tasks"].as_u64();
    assert!(tasks > Some(1) && speedup >= 1.0, "{profile}");
}

#[test]
fn large_values_pass_under_a_small_limit() {
    let connection = memory(
        "SET memory_limit='32MB';
         CREATE TABLE t AS SELECT n, repeat(md5(string(n)), 3200) AS body FROM range(500) r(n)",
    );
    let previous = "SELECT count_if(previous = repeat(md5(string(n - 1)), 3200)) FROM (
        SELECT n, lag(body) OVER (ORDER BY n) AS previous FROM t) pairs";
    assert_eq!(rows(&connection, previous), ["499"]);
    let exploded = "SELECT count(x) FROM t LATERAL VIEW explode(sequence(n, n + 4999)) e AS x";
    assert_eq!(rows(&connection, exploded), ["2500000"]);
}

/// The keys are few enough to be searched for, and have none, one or thousands of rows each.
#[test]
fn a_search_of_sorted_rows_finds_what_a_scan_finds() {
    let connection = memory(
        "CREATE TABLE plain AS SELECT n AS id,
           CASE WHEN n % 5000 = 0 THEN NULL WHEN n % 16 = 1 THEN 700 ELSE n DIV 3 * 7 END AS k
         FROM range(150000) r(n);
         CREATE TABLE wanted AS SELECT n * 1400 + n % 3 + 700 AS k FROM range(240) r(n)",
    );
    let layouts = [
        "CLUSTERED BY (k) SORTED BY (k) INTO 1 BUCKETS",
        "CLUSTERED BY (k) SORTED BY (k DESC) INTO 3 BUCKETS",
        "CLUSTERED BY (id) SORTED BY (k) INTO 2 BUCKETS",
    ];
    let mut tables = vec!["plain".to_owned()];
    for (number, layout) in layouts.iter().enumerate() {
        let table = format!("sorted{number}");
        run(&connection, &format!("CREATE TABLE {table} (id BIGINT, k BIGINT) {layout}"));
        run(&connection, &format!("INSERT INTO {table} SELECT * FROM plain"));
        tables.push(table);
    }
    let list = rows(&connection, "SELECT k FROM wanted").join(", ");
    let answers = |table: &str| {
        [
            format!("SELECT id FROM {table} WHERE k IN ({list})"),
            format!("SELECT id FROM {table} JOIN wanted USING (k) WHERE id % 5 > 0"),
            format!("SELECT id FROM {table} WHERE k IN ({list}) ORDER BY id DESC LIMIT 9"),
            format!("SELECT k, count(*) FROM {table} JOIN wanted USING (k) GROUP BY k"),
        ]
        .map(|sql| sorted_rows(&connection, &sql))
    };
    for deleted in ["false", "id % 7 = 0"] {
        for table in &tables {
            run(&connection, &format!("DELETE FROM {table} WHERE {deleted}"));
        }
        let expected = answers("plain");
        assert!(expected[3].len() > 70, "too few keys have rows");
        for table in &tables[1..] {
            assert!(answers(table) == expected, "{table}, without the rows where {deleted}");
        }
    }
}
