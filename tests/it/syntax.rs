//! Parsing and binding: scripts, parameters, limits and damaged statements. The dialect itself is tested in `tests/sql`.

use skep::{Connection, ErrorKind, OpenOptions, Params, Script, quote_name, quote_string};

use crate::common::{failure, memory, rows, run, try_rows};

const ONE_ROW: &str = "CREATE TABLE t (a INT); INSERT INTO t VALUES (1)";

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn nested(depth: usize, open: &str, middle: &str, close: &str) -> String {
    [open.repeat(depth), middle.into(), close.repeat(depth)].concat()
}

fn on_a_small_stack(test: impl FnOnce(&Connection) + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(2 << 20).spawn(|| test(&memory(ONE_ROW)));
    thread.unwrap().join().unwrap();
}

#[test]
fn a_script_is_cut_only_at_semicolons_in_code() {
    let lines = [
        "-- one; two\n",
        "SELECT ';', \"\\\";\", `;` /* ;\n",
        "; */ FROM t; SET path=/logs/*;\n",
        "SET owner=o'neil; ;\n",
        "  SET quoted='a;b'; SELECT 2",
    ];
    let mut script = Script::new();
    let mut statements: Vec<_> = lines.iter().flat_map(|line| script.push(line)).collect();
    assert!(!script.is_between_statements());
    statements.extend(script.finish());
    let found: Vec<_> = statements.iter().map(|(text, at)| (text.as_str(), at.line, at.column)).collect();
    let expected = [
        ("SELECT ';', \"\\\";\", `;` /* ;\n; */ FROM t", 2, 1),
        ("SET path=/logs/*", 3, 14),
        ("SET owner=o'neil", 4, 1),
        ("SET quoted='a;b'", 5, 3),
        ("SELECT 2", 5, 21),
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_comment_that_never_ends_is_an_error() {
    let error = failure(&memory(""), "SELECT 1;\n/* SELECT 2;");
    assert_eq!(error.to_string(), "this comment has no closing */ (line 2, column 1)");
}

#[test]
fn variables_are_filled_in_outside_comments() {
    let connection = memory("SET hivevar:day='2025-03-01'; SET hivevar:n=2; SET my.key=${n}0; SET hivevar:v2=inner");
    let sql = "SELECT ${day}, ${hiveconf:my.key}, '${v${n}}', '${unknown}' -- ${hivevar:unknown}";
    assert_eq!(rows(&connection, sql), ["2025-03-01 20 inner ${unknown}"]);
    let error = failure(&connection, "SELECT\n '${hivevar:unknown}'");
    assert_eq!(error.position().map(|at| (at.line, at.column)), Some((2, 3)));
    connection.set("hivevar:itself", "${itself}").unwrap();
    assert_eq!(failure(&connection, "SELECT ${itself}").kind(), ErrorKind::Limit);
}

#[test]
fn quoted_names_and_strings_read_back() {
    let connection = memory("SET hivevar:x=1");
    for text in ["select", "a`b", "it's \\ \"so\"", "1", "_c0", "${hivevar:x}", "a;b -- c", "\u{1}7\n\\%", "é🐝"] {
        assert_eq!(
            connection.query_row(&format!("SELECT {}", quote_string(text)), ()).unwrap().get::<String>(0).unwrap(),
            text
        );
    }
    for name in ["select", "limit", "default", "a`b", "two words", "1", "_c0", "é"] {
        let quoted = quote_name(name);
        let result = connection.query(&format!("SELECT {quoted} FROM (SELECT 1 {quoted}) t"), ()).unwrap();
        assert_eq!(result.columns()[0].name(), name);
    }
}

#[test]
fn parameters_stand_wherever_a_constant_does() {
    let connection = memory("CREATE TABLE p (a INT) PARTITIONED BY (day DATE)");
    connection.execute("INSERT INTO p PARTITION (day = ?) VALUES (?), (?)", ("2025-03-01", 1, 2)).unwrap();
    let value = |sql: &str, params: Params| connection.query_row(sql, params).unwrap().text(0).unwrap();
    assert_eq!(value("SELECT a + $2 FROM p ORDER BY a DESC LIMIT $1", (1, 10).into()), "12");
    let named = Params::new().named("n", 2);
    assert_eq!(value("SELECT to_date(day + INTERVAL :n DAY) FROM p WHERE a = :n", named), "2025-03-03");
    assert_eq!(connection.prepare("SELECT ?, $1").err().map(|error| error.kind()), Some(ErrorKind::Syntax));
    assert_eq!(
        connection.prepare("CREATE VIEW v AS SELECT ?").err().map(|error| error.kind()),
        Some(ErrorKind::Invalid)
    );
}

#[test]
fn every_way_to_a_file_is_closed_without_file_access() {
    let connection = OpenOptions::new().file_access(false).open_in_memory().unwrap().connect();
    run(&connection, ONE_ROW);
    for sql in [
        "SELECT * FROM 'x.csv'",
        "SELECT (SELECT 1 FROM read_json(['x']))",
        "DESCRIBE 'x.csv'",
        "CREATE VIEW v AS FROM 'x.csv'",
        "COPY t FROM 'x.csv'",
        "COPY t FROM STDIN",
        "COPY t TO 'x.csv'",
        "LOAD DATA INPATH 'x' INTO TABLE t",
        "FROM t INSERT INTO t SELECT a INSERT OVERWRITE DIRECTORY 'x' SELECT a",
        "CREATE EXTERNAL TABLE e (a INT) LOCATION 'x'",
    ] {
        assert_eq!(failure(&connection, sql).kind(), ErrorKind::Forbidden, "{sql}");
    }
}

#[test]
fn long_lists_are_not_deep() {
    on_a_small_stack(|connection| {
        let number = |n: usize| n.to_string();
        assert_eq!(rows(connection, &format!("SELECT a FROM t WHERE a IN ({})", joined(20_000, ",", number))), ["1"]);
        assert_eq!(
            rows(connection, &format!("SELECT a FROM t WHERE {}", joined(2000, " OR ", |n| format!("a = {n}")))),
            ["1"]
        );
        run(connection, &format!("INSERT INTO t VALUES {}", joined(20_000, ",", |n| format!("({n})"))));
        assert_eq!(rows(connection, "SELECT count(*) FROM t"), ["20001"]);
        let union = joined(600, " UNION ", |n| format!("SELECT {} AS n", n / 2));
        assert_eq!(rows(connection, &format!("SELECT count(*) FROM ({union}) u")), ["300"]);
        let ctes = joined(150, ", ", |n| format!("c{} AS (SELECT n + 1 AS n FROM c{n})", n + 1));
        assert_eq!(rows(connection, &format!("WITH c0 AS (SELECT 0 AS n), {ctes} SELECT n FROM c150")), ["150"]);
    });
}

#[test]
fn deep_statements_run_or_are_refused() {
    on_a_small_stack(|connection| {
        type Shape = fn(usize) -> String;
        let shapes: [(usize, Shape); 9] = [
            (250, |n| format!("SELECT {} FROM t", nested(n, "(", "a", ")"))),
            (250, |n| format!("SELECT a{} FROM t", " * a".repeat(n))),
            (250, |n| format!("SELECT {} FROM t", nested(n, "CASE WHEN a = 1 THEN ", "a", " END"))),
            (125, |n| format!("SELECT {} FROM t", nested(n, "abs(", "a", ")"))),
            (83, |n| format!("SELECT a FROM {}", nested(n, "(SELECT max(a) a FROM ", "t", ") s"))),
            (83, |n| format!("SELECT a FROM {}", nested(n, "(", "t", ")"))),
            (62, |n| format!("SELECT {}", nested(n, "(SELECT ", "a", " FROM t)"))),
            (250, |n| format!("SELECT a FROM t{}", " INTERSECT SELECT a FROM t".repeat(n))),
            (500, |n| {
                format!("SELECT a FROM t {}", joined(n, " ", |n| format!("LEFT SEMI JOIN t s{n} ON t.a = s{n}.a")))
            }),
        ];
        for (allowed, shape) in shapes {
            assert_eq!(rows(connection, &shape(allowed)), ["1"]);
            assert_eq!(failure(connection, &shape(3000)).kind(), ErrorKind::Limit, "{}", shape(2));
        }
    });
}

#[test]
fn statements_that_would_grow_exponentially_are_refused() {
    let connection = memory(ONE_ROW);
    let aliases = joined(60, ", ", |n| format!("x{n} + x{n} AS x{}", n + 1));
    assert_eq!(failure(&connection, &format!("SELECT a AS x0, {aliases} FROM t")).kind(), ErrorKind::Limit);
    let between = nested(60, "(", "a > 0", " BETWEEN false AND true)");
    assert_eq!(failure(&connection, &format!("SELECT {between} FROM t")).kind(), ErrorKind::Limit);
}

#[test]
fn a_statement_with_a_word_changed_never_gives_an_internal_error() {
    let statements = [
        "WITH c ( x ) AS ( SELECT a FROM t ) SELECT DISTINCT x , sum ( a ) OVER ( PARTITION BY x ORDER BY a ROWS 1 PRECEDING ) \
         FROM c LEFT JOIN t ON x = a WHERE a IN ( SELECT x FROM c ) ORDER BY 1 LIMIT 2",
        "SELECT a , count ( * ) n , grouping ( a ) FROM t LATERAL VIEW explode ( array ( a , 2 ) ) v AS x GROUP BY ROLLUP ( a , x ) \
         HAVING n > ( SELECT min ( u . a ) FROM t u WHERE u . a = x ) UNION ALL VALUES ( 1 , - 2.5 , NULL )",
        "MERGE INTO t USING ( SELECT 1 x ) s ON a = x WHEN MATCHED AND x > 1 THEN UPDATE SET a = x WHEN NOT MATCHED THEN \
         INSERT VALUES ( DEFAULT )",
        "CREATE OR REPLACE TABLE u ( a MAP < INT , STRING > , x DECIMAL ( 3 , 1 ) DEFAULT 1 ) PARTITIONED BY ( n INT ) \
         CLUSTERED BY ( x ) INTO 2 BUCKETS SKEWED BY ( x ) ON ( 1 )",
        "SELECT CASE a WHEN 1 THEN 'é' END || CAST ( DATE '2025-03-01' + INTERVAL '1' DAY AS STRING ) , [ a ] [ 0 ] , * \
         FROM t TABLESAMPLE ( BUCKET 1 OUT OF 2 ON a ) JOIN range ( 2 ) r ( a ) USING ( a )",
    ];
    let statements: Vec<Vec<&str>> = statements.iter().map(|sql| sql.split_whitespace().collect()).collect();
    let (connection, vocabulary) = (memory(ONE_ROW), statements.concat());
    const SEED: u64 = 1;
    let mut random = fastrand::Rng::with_seed(SEED);
    for words in &statements {
        run(&connection, &words.join(" "));
        for _ in 0..600 {
            let (mut words, at) = (words.clone(), random.usize(..words.len()));
            let replacement = random.bool().then(|| vocabulary[random.usize(..vocabulary.len())]);
            words.splice(at..(at + random.usize(..4)).min(words.len()), replacement);
            let sql = words.join(" ");
            if let Err(error) = try_rows(&connection, &sql) {
                assert_ne!(error.kind(), ErrorKind::Internal, "seed {SEED}: {error}\nin: {sql}");
                assert!(
                    error.position().is_some() || error.kind() == ErrorKind::Data,
                    "seed {SEED}: {error}\nin: {sql}"
                );
            }
        }
    }
}
