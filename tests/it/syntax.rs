//! Parsing and binding: scripts, parameters and damaged statements. The dialect itself is tested in
//! `tests/sql`.

use skep::{ErrorKind, Params, Script, quote_name, quote_string};

use crate::common::{failure, memory, rows, run, try_rows};

const ONE_ROW: &str = "CREATE TABLE t (a INT); INSERT INTO t VALUES (1)";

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
    let found: Vec<_> =
        statements.iter().map(|(text, at)| (text.as_str(), at.line, at.column)).collect();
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
    let connection = memory(
        "SET hivevar:day='2025-03-01'; SET hivevar:n=2; SET my.key=${n}0; SET hivevar:v2=inner",
    );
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
    for text in [
        "select",
        "a`b",
        "it's \\ \"so\"",
        "1",
        "_c0",
        "${hivevar:x}",
        "a;b -- c",
        "\u{1}7\n\\%",
        "é🐝",
    ] {
        assert_eq!(
            connection
                .query_row(&format!("SELECT {}", quote_string(text)), ())
                .unwrap()
                .get::<String>(0)
                .unwrap(),
            text
        );
    }
    for name in ["select", "limit", "default", "a`b", "two words", "1", "_c0", "é"] {
        let quoted = quote_name(name);
        let result =
            connection.query(&format!("SELECT {quoted} FROM (SELECT 1 {quoted}) t"), ()).unwrap();
        assert_eq!(result.columns()[0].name(), name);
    }
}

#[test]
fn parameters_stand_wherever_a_constant_does() {
    let connection = memory("CREATE TABLE p (a INT) PARTITIONED BY (day DATE)");
    connection
        .execute("INSERT INTO p PARTITION (day = ?) VALUES (?), (?)", ("2025-03-01", 1, 2))
        .unwrap();
    let value =
        |sql: &str, params: Params| connection.query_row(sql, params).unwrap().text(0).unwrap();
    assert_eq!(value("SELECT a + $2 FROM p ORDER BY a DESC LIMIT $1", (1, 10).into()), "12");
    let named = Params::new().named("n", 2);
    assert_eq!(
        value("SELECT to_date(day + INTERVAL :n DAY) FROM p WHERE a = :n", named),
        "2025-03-03"
    );
    assert_eq!(
        connection.prepare("SELECT ?, $1").err().map(|error| error.kind()),
        Some(ErrorKind::Syntax)
    );
    assert_eq!(
        connection.prepare("CREATE VIEW v AS SELECT ?").err().map(|error| error.kind()),
        Some(ErrorKind::Invalid)
    );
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
    let statements: Vec<Vec<&str>> =
        statements.iter().map(|sql| sql.split_whitespace().collect()).collect();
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
