//! The optimizer's rewrites: deeply correlated queries against a reference, and queries that are
//! large in one direction.

mod generator;

use self::generator::{Generator, Row};
use crate::common::{failure, memory, rows, run, try_rows};

fn printed(row: &Row, separator: &str) -> String {
    row.iter()
        .map(|value| value.map_or("NULL".into(), |value| value.to_string()))
        .collect::<Vec<_>>()
        .join(separator)
}

/// `SKEP_SEED` sets the first seed and `SKEP_ROUNDS` the number of databases, for a longer run.
#[test]
fn random_queries_agree_with_nested_loops_with_rewrites_on_and_off() {
    const QUERIES_PER_ROUND: usize = 40;
    let number =
        |name, default: u64| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = number("SKEP_SEED", 0);
    let mut failures = Vec::new();
    let mut answered = 0;
    for seed in first..first + number("SKEP_ROUNDS", 10) {
        let mut generator = Generator::new(seed);
        let connection = memory("");
        for (index, table) in generator.tables.iter().enumerate() {
            run(&connection, &format!("CREATE TABLE t{index} (a INT, b INT, c INT)"));
            let values: Vec<_> =
                table.iter().map(|row| format!("({})", printed(row, ", "))).collect();
            if !values.is_empty() {
                run(&connection, &format!("INSERT INTO t{index} VALUES {}", values.join(", ")));
            }
        }
        for _ in 0..QUERIES_PER_ROUND {
            let depth = generator.random.u32(1..3);
            let query = generator.query(&[], depth);
            let mut expected: Vec<_> =
                (query.meaning)(&[]).iter().map(|row| printed(row, " ")).collect();
            expected.sort();
            answered += usize::from(!expected.is_empty());
            for disabled in ["", "all"] {
                run(&connection, &format!("SET skep.optimizer.disabled={disabled}"));
                let mut actual = try_rows(&connection, &query.text)
                    .unwrap_or_else(|error| vec![error.to_string()]);
                actual.sort();
                if actual != expected {
                    failures.push(format!(
                        "seed {seed}, disabled={disabled}\n{}\n{actual:?}\nexpected {expected:?}",
                        query.text
                    ));
                }
            }
        }
    }
    failures.sort_by_key(String::len);
    assert!(
        failures.is_empty(),
        "{} wrong, of which the shortest:\n{}",
        failures.len(),
        failures[..failures.len().min(5)].join("\n\n")
    );
    assert!(answered > QUERIES_PER_ROUND / 4, "too few queries had any rows to compare");
}

fn repeated(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

const NUMBERS: &str =
    "CREATE TABLE n (k INT, next INT); INSERT INTO n VALUES (0, 1), (1, 2), (2, 0)";

#[test]
fn sixty_tables_join_as_a_chain_a_star_or_a_clique_without_a_cross_product() {
    let connection = memory(NUMBERS);
    // Listed so that no table has a condition with the one before it.
    let tables = repeated(60, ", ", |index| format!("n n{}", index * 7 % 60));
    let chain = repeated(59, " AND ", |index| format!("n{index}.next = n{}.k", index + 1));
    let star =
        repeated(59, " AND ", |index| format!("n0.k + {index} = n{}.k + {index}", index + 1));
    let clique = repeated(59, " AND ", |index| format!("n{index}.k = n{}.k", index + 1));
    for condition in [chain, star, clique] {
        assert_eq!(
            rows(&connection, &format!("SELECT count(*) FROM {tables} WHERE {condition}")),
            ["3"]
        );
    }
}

#[test]
fn a_filter_reaches_each_of_five_hundred_branches() {
    let branches =
        repeated(500, " UNION ALL ", |index| format!("SELECT k, {index} AS branch FROM n"));
    let query = format!("SELECT sum(branch) FROM ({branches}) u WHERE k = 1 AND branch >= 498");
    let connection = memory(NUMBERS);
    assert_eq!(rows(&connection, &query), ["997"]);
    let plan = rows(&connection, &format!("EXPLAIN {query}")).join("\n");
    assert_eq!(plan.matches("Scan").count(), 2, "{plan}");
}

#[test]
fn a_stack_of_views_that_each_read_the_last_twice_does_not_double_the_plan() {
    let steps = repeated(40, ", ", |index| {
        format!(
            "v{} AS (SELECT a.k, b.next FROM v{index} a JOIN v{index} b ON a.k = b.k)",
            index + 1
        )
    });
    assert_eq!(
        rows(
            &memory(NUMBERS),
            &format!("WITH v0 AS (SELECT * FROM n), {steps} SELECT sum(next) FROM v40")
        ),
        ["3"]
    );
}

#[test]
fn a_stack_of_projections_that_each_read_a_column_twice_does_not_double_the_filter() {
    let query = (0..40).fold("SELECT k FROM n".to_string(), |inner, _| {
        format!("SELECT greatest(k, k) AS k FROM ({inner}) t")
    });
    assert_eq!(rows(&memory(NUMBERS), &format!("SELECT k FROM ({query}) t WHERE k > 1")), ["2"]);
}

#[test]
fn many_subqueries_that_each_need_the_outer_rows_do_not_double_the_plan() {
    let counts = repeated(30, " + ", |index| {
        format!("(SELECT count(*) FROM n i WHERE i.k < o.k + {index})")
    });
    assert_eq!(
        rows(&memory(NUMBERS), &format!("SELECT {counts} FROM n o ORDER BY k")),
        ["84", "87", "89"]
    );
}

#[test]
fn subqueries_that_would_overflow_the_stack_are_refused() {
    let connection = memory("CREATE TABLE n (k INT); INSERT INTO n VALUES (1), (NULL)");
    let terms = repeated(400, " AND ", |index| format!("k NOT IN (SELECT k + {index} FROM n)"));
    assert_eq!(
        failure(&connection, &format!("SELECT * FROM n WHERE {terms}")).kind(),
        skep::ErrorKind::Limit
    );
}
