//! Functions in Rust that take the place of Java classes.

use skep::{AggregateFunction, Connection, ScalarFunction, TableFunction, Type, Value};

use crate::common::{failure, memory, rows, run};

fn with_stand_ins() -> Connection {
    let connection = memory(
        "CREATE TABLE t (k STRING, n INT);
         INSERT INTO t VALUES ('a', 1), ('a', 1), ('a', 2), ('b', NULL);
         CREATE TEMPORARY FUNCTION twice AS 'com.example.Twice';
         CREATE TEMPORARY FUNCTION joined AS 'com.example.Joined';
         CREATE DATABASE lib;
         CREATE FUNCTION lib.upto AS 'com.example.UpTo' USING JAR 'hdfs:///udfs.jar'",
    );
    let twice = ScalarFunction::new("com.example.Twice", [Type::BigInt], Type::BigInt, |args| {
        Ok(if let Value::BigInt(n) = args[0] { (2 * n).into() } else { Value::Null })
    });
    let joined = AggregateFunction::new("joined", [Type::String], Type::String, |rows| {
        let mut texts: Vec<_> = rows.iter().map(|row| row[0].to_string()).collect();
        texts.sort();
        Ok(texts.join("+").into())
    });
    let columns = [("i", Type::Int), ("square", Type::Int)];
    let upto = TableFunction::new("com.example.UpTo", [Type::Int], columns, |args| {
        let last = if let Value::Int(last) = args[0] { last } else { 0 };
        Ok((1..=last).map(|i| vec![i.into(), (i * i).into()]).collect())
    });
    connection.create_function(twice).unwrap();
    connection.create_aggregate(joined).unwrap();
    connection.create_table_function(upto).unwrap();
    connection
}

#[test]
fn a_stand_in_is_found_by_the_functions_name_or_by_its_class() {
    let connection = with_stand_ins();
    let cases: [(&str, &[&str]); 8] = [
        ("SELECT twice(21)", &["42"]),
        ("SELECT k, joined(n) FROM t GROUP BY k ORDER BY k", &["a 1+1+2", "b NULL"]),
        (
            "SELECT joined(DISTINCT n) FILTER (WHERE k = 'a'), joined(k) FILTER (WHERE false) FROM t",
            &["1+2 "],
        ),
        (
            "SELECT DISTINCT joined(twice(n)) OVER (PARTITION BY k) AS j FROM t ORDER BY j",
            &["2+2+4", "NULL"],
        ),
        ("SELECT lib.upto(2)", &["1 1", "2 4"]),
        ("SELECT sum(square) FROM lib.upto(3)", &["14"]),
        ("SELECT sum(s) FROM t LATERAL VIEW lib.upto(n) u AS i, s", &["7"]),
        ("SELECT count(*) FROM t LATERAL VIEW OUTER lib.upto(n) u", &["5"]),
    ];
    for (sql, expected) in cases {
        assert_eq!(rows(&connection, sql), expected, "{sql}");
    }
}

#[test]
fn a_stand_in_is_called_only_as_the_kind_that_it_is() {
    let connection = with_stand_ins();
    let mistakes = [
        ("SELECT 1 + lib.upto(1)", "gives rows"),
        ("SELECT joined(joined(k)) FROM t", "aggregate"),
        ("SELECT k FROM t WHERE joined(k) = ''", "WHERE"),
        ("SELECT joined(k, k) FROM t", "takes 1 argument, not 2"),
        ("SELECT twice(n) OVER () FROM t", "not an aggregate"),
        ("SELECT * FROM t LATERAL VIEW twice(n) u", "not a table function"),
    ];
    for (sql, message) in mistakes {
        let error = failure(&connection, sql);
        assert!(error.message().contains(message), "{sql}: {error}");
    }
}

#[test]
fn a_prepared_query_sees_a_macro_that_was_made_after_its_first_run() {
    let connection = memory("");
    let statement = connection.prepare("SELECT upper('a')").unwrap();
    assert_eq!(statement.query_row(()).unwrap().text(0).unwrap(), "A");
    run(&connection, "CREATE TEMPORARY MACRO upper(s STRING) concat(upper(s), '!')");
    assert_eq!(statement.query_row(()).unwrap().text(0).unwrap(), "A!");
}
