//! The public API.

mod other_crates;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use skep::arrow59::array::{Array, ArrayRef, Int64Array, RecordBatch, StringArray};
use skep::{
    Connection, Database, Date, Decimal, Error, ErrorKind, Params, ScalarFunction, Timestamp, Type,
    Value, arrow59,
};

use crate::common::{failure, memory, rows, run};

#[test]
fn the_handles_can_cross_threads() {
    fn is_send<T: Send>() {}
    fn is_shared<T: Send + Sync>() {}
    is_shared::<(Database, Connection, skep::Statement, skep::Row, skep::CancelHandle, Error)>();
    is_send::<(skep::Rows, skep::Appender, arrow59::Batches)>();
}

/// A column's type, and a value of it.
fn samples() -> Vec<(&'static str, Value)> {
    vec![
        ("BOOLEAN", true.into()),
        ("TINYINT", i8::MIN.into()),
        ("SMALLINT", i16::MAX.into()),
        ("INT", i32::MIN.into()),
        ("BIGINT", i64::MAX.into()),
        ("FLOAT", 0.1f32.into()),
        ("DOUBLE", f64::INFINITY.into()),
        ("DECIMAL(38,2)", Decimal::new(10i128.pow(38) - 1, 2).unwrap().into()),
        ("STRING", "it's ${not} ? a :parameter".into()),
        ("BINARY", vec![0u8, 255].into()),
        ("DATE", Date::from_ymd(9999, 12, 31).unwrap().into()),
        ("TIMESTAMP", "0001-01-01 00:00:00.000000001".parse::<Timestamp>().unwrap().into()),
        ("ARRAY<INT>", vec![Some(1), None].into()),
        ("MAP<STRING,ARRAY<STRING>>", BTreeMap::from([("k", vec!["v"])]).into()),
        (
            "STRUCT<a:INT,b:STRING>",
            Value::Struct(vec![("a".into(), 1.into()), ("b".into(), "x".into())]),
        ),
    ]
}

#[test]
fn every_type_comes_back_from_a_parameter_and_from_an_appender() {
    let (types, values): (Vec<_>, Vec<_>) = samples().into_iter().unzip();
    let columns: Vec<_> =
        types.iter().enumerate().map(|(index, of)| format!("c{index} {of}")).collect();
    let connection = memory(&format!("CREATE TABLE t ({})", columns.join(", ")));
    let insert = format!("INSERT INTO t VALUES ({})", vec!["?"; values.len()].join(", "));
    let nulls = vec![Value::Null; values.len()];
    let mut appender = connection.appender("default.`T`").unwrap();
    for row in [&values, &nulls] {
        assert_eq!(connection.execute(&insert, &row[..]).unwrap(), 1);
        appender.append_row(&row[..]).unwrap();
    }
    assert_eq!(appender.finish().unwrap(), 2);
    let found: Vec<_> = connection
        .query("SELECT * FROM t ORDER BY c0", ())
        .unwrap()
        .map(|row| row.unwrap().values())
        .collect();
    assert_eq!(found, [values.clone(), values, nulls.clone(), nulls]);
}

#[test]
fn a_value_is_read_only_as_a_type_that_holds_it() {
    let row = memory("")
        .query_row("SELECT 300 AS n, 2.50BD AS d, NULL AS nothing, map('a', 1) AS m", ())
        .unwrap();
    assert_eq!((row.get::<u64>("N").unwrap(), row.get::<f64>("d").unwrap()), (300, 2.5));
    assert_eq!(row.get::<Option<String>>(2).unwrap(), None);
    assert_eq!(row.get::<BTreeMap<String, i64>>("m").unwrap()["a"], 1);
    for error in [
        row.get::<i8>(0).unwrap_err(),
        row.get::<i64>(1).unwrap_err(),
        row.get::<bool>(2).unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::Data, "{error}");
    }
    assert_eq!(row.get::<i32>(4).unwrap_err().kind(), ErrorKind::Misuse);
    assert_eq!(row.get::<i32>("nothin").unwrap_err().hint(), Some("did you mean \"nothing\"?"));
}

#[test]
fn parameters_must_match_the_statement() {
    let connection = memory("");
    let statement = connection.prepare("SELECT :a - :b + :a").unwrap();
    assert_eq!((statement.parameter_count(), statement.parameter_name(1)), (2, Some("b")));
    assert_eq!(
        statement.query_row(Params::new().named("b", 1).named(":a", 5)).unwrap().text(0).unwrap(),
        "9"
    );
    assert_eq!(statement.columns((1i64, 2)).unwrap()[0].data_type(), &Type::BigInt);
    for params in [
        ().into(),
        [1, 2, 3].into(),
        Params::new().named("a", 1),
        Params::new().named("a", 1).named("c", 2),
    ] {
        assert_eq!(statement.execute(params).unwrap_err().kind(), ErrorKind::Misuse);
    }
    drop(connection);
    assert_eq!(statement.execute((1, 2)).unwrap_err().kind(), ErrorKind::Misuse);
}

#[test]
fn an_error_in_a_script_has_its_position_and_what_came_before_stays() {
    let connection = memory("");
    let error =
        failure(&connection, "CREATE TABLE t (a INT);\nSELECT 1; SELECT b FROM t; DROP TABLE t");
    assert_eq!(
        (error.kind(), error.position().map(|at| (at.line, at.column))),
        (ErrorKind::NotFound, Some((2, 18)))
    );
    assert_eq!(rows(&connection, "SHOW TABLES"), ["t"]);
    assert_eq!(connection.execute("SELECT 1; SELECT 2", ()).unwrap_err().kind(), ErrorKind::Syntax);
}

#[test]
fn open_rows_keep_their_snapshot_and_dropping_them_frees_their_locks() {
    let connection = memory(
        "CREATE TABLE t AS SELECT * FROM range(10000);
         SET hive.support.concurrency=true; SET hive.txn.manager=DummyTxnManager",
    );
    let mut open = connection.query("SELECT * FROM t", ()).unwrap();
    open.next().unwrap().unwrap();
    assert_eq!(rows(&connection, "SHOW LOCKS"), ["default@t SHARED"]);
    drop(open);
    assert_eq!(rows(&connection, "SHOW LOCKS"), [""; 0]);

    run(&connection, "RESET");
    let open = connection.query("SELECT * FROM t", ()).unwrap();
    run(&connection, "DROP TABLE t");
    assert_eq!(open.map(Result::unwrap).count(), 10000);
}

#[test]
fn a_transaction_counts_only_if_it_is_committed() {
    let connection = memory("CREATE TABLE t (a INT)");
    for (value, commits) in [(1, false), (2, true)] {
        let transaction = connection.transaction().unwrap();
        transaction.appender("t").unwrap().append_row([value]).unwrap();
        assert!(connection.in_transaction() && connection.transaction().is_err());
        if commits {
            transaction.commit().unwrap();
        }
    }
    assert_eq!(rows(&connection, "SELECT * FROM t"), ["2"]);
}

#[test]
fn an_appender_refuses_what_does_not_fit_and_writes_as_its_buffer_fills() {
    let connection = memory(
        "CREATE TABLE t (a TINYINT NOT NULL, b VARCHAR(2), c DECIMAL(3,1)); SET memory_limit=1MB",
    );
    let mut appender = connection.appender("t").unwrap();
    let null = || Value::Null;
    let refused: [Params; 6] = [
        (128, null(), null()).into(),
        (null(), null(), null()).into(),
        (1, "abc", null()).into(),
        (1, "ab", 100).into(),
        (1, "ab", "0.05".parse::<Decimal>().unwrap()).into(),
        (1, "ab").into(),
    ];
    for row in refused {
        assert!(appender.append_row(row.clone()).is_err(), "{row:?}");
    }
    (0..10_000).for_each(|_| appender.append_row((1i64, "ab", 99)).unwrap());
    assert_ne!(rows(&connection, "SELECT count(*) FROM t"), ["0"]);
    assert_eq!(appender.finish().unwrap(), 10_000);
    assert_eq!(rows(&connection, "SELECT sum(a), max(b), max(c) FROM t"), ["10000 ab 99.0"]);

    let mut appender = connection.appender("t").unwrap();
    appender.append_row((1, "ab", 1)).unwrap();
    run(&connection, "ALTER TABLE t DROP COLUMN b");
    assert_eq!(appender.finish().unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(connection.appender("t; DROP TABLE t").unwrap_err().kind(), ErrorKind::Syntax);
}

#[test]
fn arrow_batches_are_matched_by_name_and_outlive_the_database() {
    let connection = memory("CREATE TABLE t (id INT, name STRING, note STRING)");
    let batch = |id: i64| {
        let name: ArrayRef = Arc::new(StringArray::from(vec!["longer than twelve bytes"]));
        RecordBatch::try_from_iter([("Name", name), ("id", Arc::new(Int64Array::from(vec![id])))])
            .unwrap()
    };
    let mut appender = connection.appender("t").unwrap();
    assert_eq!(
        arrow59::append(&mut appender, &batch(i64::MAX)).unwrap_err().kind(),
        ErrorKind::Data
    );
    arrow59::append(&mut appender, &batch(1)).unwrap();
    assert_eq!(appender.finish().unwrap(), 1);
    let result = connection.query("SELECT name, note FROM t", ()).unwrap();
    let batches: Vec<_> =
        arrow59::batches(result, arrow59::Options::new()).map(Result::unwrap).collect();
    drop(connection);
    assert_eq!((batches[0].column(0), batches[0].column(1).null_count()), (batch(1).column(0), 1));
}

#[test]
fn the_progress_handler_can_cancel_and_the_next_statement_is_unharmed() {
    let connection = memory("");
    let handle = connection.cancel_handle();
    connection.set_progress_handler(move |_| handle.cancel());
    let endless = "SELECT max(a.n ^ b.n) FROM range(10000000) a(n), range(100000) b(n)";
    assert_eq!(failure(&connection, endless).kind(), ErrorKind::Cancelled);
    connection.clear_progress_handler();
    connection.cancel_handle().cancel();
    assert_eq!(rows(&connection, "SELECT 1"), ["1"]);
}

#[test]
fn a_function_is_called_for_each_row_and_its_faults_are_errors() {
    let connection = memory("CREATE TABLE t AS SELECT * FROM range(3) r(n)");
    let calls = AtomicUsize::new(0);
    let counter = ScalarFunction::new("Counter", [], Type::BigInt, move |_| {
        Ok((calls.fetch_add(1, Relaxed) as i64).into())
    });
    connection.create_function(counter.volatile()).unwrap();
    assert_eq!(rows(&connection, "SELECT count(DISTINCT counter()) FROM t"), ["3"]);

    let fussy = ScalarFunction::new("fussy", [Type::Int], Type::Int, |args| match args[0] {
        Value::Int(0) => Err(Error::new(ErrorKind::Data, "not zero")),
        Value::Int(1) => Ok("text".into()),
        _ => panic!("on purpose"),
    });
    connection.create_function(fussy).unwrap();
    let call = |n: i32| {
        failure(
            &connection,
            &format!("INSERT INTO t SELECT fussy(CAST(n AS INT)) FROM t WHERE n = {n}"),
        )
    };
    run(&connection, "BEGIN; INSERT INTO t VALUES (9)");
    assert_eq!((call(0).message(), call(1).kind()), ("fussy: not zero", ErrorKind::Data));
    assert!(connection.in_transaction());
    assert_eq!(call(2).kind(), ErrorKind::Internal);
    assert!(!connection.in_transaction());
    assert_eq!(rows(&connection, "SELECT count(*) FROM t"), ["3"]);
}

#[test]
fn a_deep_plan_runs_on_an_ordinary_thread() {
    let subqueries = vec!["(SELECT max(b.n) FROM t b WHERE b.n = t.n)"; 100].join(" + ");
    let query = move || {
        rows(&memory("CREATE TABLE t AS SELECT 1 AS n"), &format!("SELECT {subqueries} FROM t"))
    };
    assert_eq!(
        std::thread::Builder::new().stack_size(2 << 20).spawn(query).unwrap().join().unwrap(),
        ["100"]
    );
}

/// Two connections to a database with a row to conflict over in `k`, and an empty table `t`.
fn rivals() -> (Connection, Connection) {
    let database = Database::open_in_memory().unwrap();
    let (connection, other) = (database.connect(), database.connect());
    run(&connection, "CREATE TABLE k AS SELECT 1 AS a; CREATE TABLE t (a INT)");
    (connection, other)
}

#[test]
fn nothing_that_was_meant_for_a_transaction_outlives_its_rollback() {
    let (connection, other) = rivals();
    let mut appender = connection.appender("t").unwrap();
    appender.append_row([0]).unwrap();
    let transaction = connection.transaction().unwrap();
    appender.append_row([1]).unwrap();
    run(&other, "UPDATE k SET a = 2");
    assert_eq!(failure(&transaction, "UPDATE k SET a = 3").kind(), ErrorKind::Conflict);
    assert!(failure(&transaction, "INSERT INTO t VALUES (2)").is_retryable());
    assert!(appender.append_row([2]).unwrap_err().is_retryable());
    drop(transaction);

    let transaction = connection.transaction().unwrap();
    appender.append_row([3]).unwrap();
    run(&transaction, "INSERT INTO t VALUES (4)");
    connection
        .atomically(|inner| {
            inner.execute_batch("INSERT INTO t VALUES (5); DROP TABLE k; SELECT nothing")
        })
        .unwrap_err();
    transaction.commit().unwrap();
    assert_eq!(appender.finish().unwrap(), 2);
    assert_eq!(rows(&other, "SELECT t.a FROM t, k ORDER BY 1"), ["0", "3", "4"]);
}

#[test]
fn an_appender_that_cannot_write_loses_no_row_that_it_accepted() {
    let database = Database::open_in_memory().unwrap();
    let (connection, other) = (database.connect(), database.connect());
    run(&connection, "CREATE TABLE t (n BIGINT); SET memory_limit=1MB; SET lock_timeout=0ms");
    run(&other, "LOCK TABLE t EXCLUSIVE");
    let mut appender = connection.appender("t").unwrap();
    let accepted = (0..100_000).take_while(|&n| appender.append_row([n]).is_ok()).count();
    assert!(accepted < 100_000);
    run(&other, "UNLOCK TABLE t");
    appender.append_row([-1]).unwrap();
    drop(appender);
    assert_eq!(rows(&other, "SELECT count(DISTINCT n) FROM t"), [(accepted + 1).to_string()]);
}

#[test]
fn a_precision_rounds_a_number() {
    let decimal = |text: &str| Value::Decimal(text.parse().unwrap());
    let values = [
        decimal("-1234.565"),
        decimal("7"),
        decimal("0.5"),
        Value::Double(123.456),
        Value::Int(1234),
    ];
    assert_eq!(
        values.map(|value| format!("{value:7.2}")),
        ["-1234.57", "   7.00", "   0.50", " 123.46", "   1234"]
    );
}

#[test]
fn names_and_operators_mean_what_they_say() {
    let connection = memory("");
    for name in ["${env:HOME}", r"$\{a}$\\{$\`"] {
        let row =
            connection.query_row(&format!("SELECT 1 AS {}", skep::quote_name(name)), ()).unwrap();
        assert_eq!(row.columns()[0].name(), name.to_lowercase());
    }
    assert_eq!(
        connection
            .query_row("SELECT :a + :A", Params::new().named("a", 2))
            .unwrap()
            .text(0)
            .unwrap(),
        "4"
    );
    let own = ScalarFunction::new("concat", [Type::String, Type::String], Type::String, |_| {
        Ok("own".into())
    });
    connection.create_function(own).unwrap();
    assert_eq!(rows(&connection, "SELECT concat('a', 'b'), 'a' || 'b'"), ["own ab"]);
}

#[test]
fn a_registered_function_is_not_taken_for_the_built_in_one_of_its_name() {
    let connection =
        memory("CREATE TABLE t AS SELECT * FROM (VALUES ('abc', 1), ('xyz', 2)) v (s, n)");
    let functions = [
        ScalarFunction::new("like", [Type::String, Type::String], Type::Boolean, |_| {
            Ok(true.into())
        }),
        ScalarFunction::new("concat", [Type::String, Type::String], Type::String, |_| {
            Ok("own".into())
        }),
        ScalarFunction::new("struct", [Type::Int, Type::Int], Type::Int, |_| Ok(7.into())),
        ScalarFunction::new("grouping", [Type::Int], Type::Int, |_| Ok(8.into())),
        ScalarFunction::new("ltrim", [Type::String], Type::String, |_| Ok("own".into())),
    ];
    functions.into_iter().for_each(|function| connection.create_function(function).unwrap());

    assert_eq!(rows(&connection, "SELECT count(*) FROM t WHERE `like`(s, 'a%')"), ["2"]);
    assert_eq!(rows(&connection, "SELECT s FROM t WHERE `like`(s, 'a%') AND s LIKE 'a%'"), ["abc"]);
    assert_eq!(rows(&connection, "SELECT concat(s, s), s || s FROM t WHERE n = 1"), ["own abcabc"]);
    assert_eq!(
        rows(&connection, "SELECT struct(n, 1) = struct(2, n), grouping(n) FROM t WHERE n = 1"),
        ["true 8"]
    );
    assert_eq!(
        rows(&connection, "SELECT ltrim(s), trim(LEADING FROM s) FROM t WHERE n = 1"),
        ["own abc"]
    );
}

#[test]
fn a_setting_takes_its_own_value_and_no_more() {
    let connection = memory(
        "SET hivevar:d=1; SET hivevar:path=/a--b/*/${hivevar:d};
         SET hivevar:d=2 -- a comment;
         ; SET my.day='2025-03-01'; SET threads='1';
         SET hivevar:n=3--a comment
         ; SET hivevar:sep=';'; SET my.query=SELECT concat(${n}, ${sep}) /* not ${hivevar:old} */
         FROM range(1)",
    );
    assert_eq!(rows(&connection, "${my.query}"), ["3;"]);
    connection.execute("SET threads=1;--a comment", ()).unwrap();
    assert_eq!(
        rows(&connection, "SELECT '${hivevar:path}', ${d}, ${my.day}, ${threads}"),
        ["/a--b/*/1 2 2025-03-01 1"]
    );
    for sql in ["SET hive.exec.parallel=true\nCREATE TABLE t (n INT)", "SET tez.b=1; DROP TABLE t"]
    {
        assert!(
            connection
                .execute(sql, ())
                .unwrap_err()
                .message()
                .contains("runs on into another statement")
        );
    }
}

#[test]
fn a_function_that_uses_its_own_connection_fails_and_does_not_hang() {
    let connection = std::sync::Arc::new(memory("CREATE TABLE t (k INT)"));
    let caller = std::sync::Arc::downgrade(&connection);
    let body = move |_: &[Value]| {
        caller.upgrade().unwrap().query_row("SELECT 1", ())?.get::<i32>(0).map(Value::from)
    };
    connection.create_function(ScalarFunction::new("own", [], Type::Int, body).volatile()).unwrap();
    assert_eq!(failure(&connection, "INSERT INTO t SELECT own()").kind(), ErrorKind::Misuse);

    let other = memory("");
    let body = move |_: &[Value]| other.query_row("SELECT 2", ())?.get::<i32>(0).map(Value::from);
    connection.create_function(ScalarFunction::new("other", [], Type::Int, body)).unwrap();
    connection.execute("INSERT INTO t SELECT other()", ()).unwrap();
    assert_eq!(rows(&connection, "SELECT k FROM t"), ["2"]);
}

#[test]
fn rows_that_a_dropped_appender_cannot_write_fail_the_commit() {
    let connection = memory("CREATE TABLE t (k INT)");
    let transaction = connection.transaction().unwrap();
    let mut appender = transaction.appender("t").unwrap();
    appender.append_row([1]).unwrap();
    transaction.execute("ALTER TABLE t ADD COLUMNS (v INT)", ()).unwrap();
    drop(appender);
    assert!(transaction.commit().unwrap_err().message().contains("its last rows are lost"));
    assert_eq!(rows(&connection, "DESCRIBE t").len(), 1);
}

#[test]
fn an_appender_dropped_in_an_aborted_transaction_reports_its_earlier_rows() {
    let (connection, other) = rivals();
    let mut appender = connection.appender("t").unwrap();
    appender.append_row([0]).unwrap();
    let transaction = connection.transaction().unwrap();
    run(&other, "UPDATE k SET a = 2");
    assert_eq!(failure(&transaction, "UPDATE k SET a = 3").kind(), ErrorKind::Conflict);
    drop(appender);
    drop(transaction);
    assert!(failure(&connection, "SELECT 1").message().contains("its last rows are lost"));
}

#[test]
fn a_variable_does_not_hide_a_setting_from_the_list() {
    let listed = rows(&memory("SET threads=1; SET hivevar:threads=99"), "SET");
    let about_threads: Vec<_> = listed.iter().filter(|line| line.contains("threads=")).collect();
    assert_eq!(about_threads, ["threads=1", "hivevar:threads=99"]);
}
