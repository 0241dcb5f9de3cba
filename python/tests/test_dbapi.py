"""DB-API 2: statements, parameters, fetching, transactions, errors and warnings."""

import pickle
import sqlite3
import threading
import warnings

import pytest

import skepdb


def test_a_cursor_fetches_in_every_way(skep):
    cursor = skep.execute("SELECT n, CAST(n AS DECIMAL(9,2)) AS d, CAST('a' AS VARCHAR(3)) AS s FROM range(25000) r(n)")
    assert [column[:2] for column in cursor.description] == [
        ("n", "BIGINT"),
        ("d", "DECIMAL(9,2)"),
        ("s", "VARCHAR(3)"),
    ]
    assert [column[1] for column in cursor.description] == [skepdb.NUMBER, skepdb.NUMBER, skepdb.STRING]
    assert (cursor.description[1][4:6], cursor.description[2][3], cursor.rowcount) == ((9, 2), 3, -1)
    assert cursor.fetchone()[0] == 0
    assert [row[0] for row in cursor.fetchmany()] == [1]
    assert [row[0] for row in cursor.fetchmany(20000)] == list(range(2, 20002))
    assert next(cursor)[0] == 20002
    assert len(cursor.fetchall()) == 25000 - 20003
    assert (cursor.fetchone(), cursor.fetchall(), list(cursor)) == (None, [], [])


def test_rowcount_is_of_the_statements_that_change_rows(skep):
    statements = ["CREATE TABLE t (n INT)", "INSERT INTO t VALUES (1), (2), (3)", "UPDATE t SET n = 0 WHERE n > 1"]
    statements += ["DELETE FROM t WHERE n = 9", "CREATE TABLE u AS SELECT * FROM t"]
    assert [skep.execute(sql).rowcount for sql in statements] == [-1, 3, 2, 0, 3]
    cursor = skep.execute("DROP TABLE u")
    assert cursor.description is None
    with pytest.raises(skepdb.ProgrammingError, match="no rows to fetch"):
        cursor.fetchall()


def test_parameters_go_by_position_or_by_name(skep):
    assert skep.execute("SELECT ?, ?", ["a'; --", 2]).fetchall() == [("a'; --", 2)]
    assert skep.execute("SELECT :Low + :high + :low", {"low": 1, "HIGH": 10, "unused": object()}).fetchone() == (12,)
    mistakes = [("SELECT ?", "ab"), ("SELECT ?", 5), ("SELECT ?", ()), ("SELECT ?", (1, 2)), ("SELECT ?", {"a": 1})]
    for sql, parameters in [*mistakes, ("SELECT :a", {}), ("SELECT ?", [object()]), ("SELECT 1; SELECT ?", [1])]:
        with pytest.raises(skepdb.ProgrammingError):
            skep.execute(sql, parameters)


def test_several_statements_give_the_last_ones_result(skep):
    assert skep.execute("CREATE TABLE t AS SELECT ';' AS s; SELECT * FROM t; -- done").fetchall() == [(";",)]


@pytest.mark.parametrize("count", [3, 140_000])
@pytest.mark.parametrize("autocommit", [False, True])
def test_executemany_adds_all_of_its_rows_or_none(count, autocommit):
    connection = skepdb.connect(autocommit=autocommit)
    connection.execute("CREATE TABLE t (n BIGINT, s STRING NOT NULL)")
    insert = "INSERT INTO t VALUES (?, ?)"
    assert connection.executemany(insert, ((n, str(n)) for n in range(count))).rowcount == count
    assert connection.in_transaction != autocommit
    with pytest.raises(skepdb.IntegrityError):
        connection.executemany(insert, [(n, "x") for n in range(count)] + [(0, None)])
    with pytest.raises(ZeroDivisionError):
        connection.executemany(insert, ((1 // (count - n), "x") for n in range(count + 1)))
    assert connection.execute("SELECT count(*), sum(n) FROM t").fetchone() == (count, sum(range(count)))


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO t VALUES (?, ?, ?)",
        "INSERT INTO t (p, d, x) VALUES ($3, $2, $1 * 2)",
        "INSERT INTO t PARTITION (p = $3) VALUES ($1, $2)",
        "INSERT INTO t VALUES ((SELECT count(*) FROM t) + ?, ?, ?)",
        "INSERT OVERWRITE TABLE t VALUES (?, ?, ?)",
        "INSERT INTO t VALUES ($1, $2, $3), (0, $2, 'c')",
    ],
)
def test_executemany_does_what_one_execute_for_each_row_does(sql):
    rows = [(1, "2025-03-01", "a"), (2.255, skepdb.Date(2025, 3, 2), "a"), (None, None, "b"), (4, "2025-03-04", "a")]
    many, each = skepdb.connect(), skepdb.connect()
    for connection in (many, each):
        connection.execute("CREATE TABLE t (x DECIMAL(6,2), d DATE) PARTITIONED BY (p STRING)")
    assert many.executemany(sql, rows).rowcount == sum(each.execute(sql, row).rowcount for row in rows)
    assert (
        many.execute("SELECT * FROM t ORDER BY ALL").fetchall()
        == each.execute("SELECT * FROM t ORDER BY ALL").fetchall()
    )


def test_executemany_reads_a_cursor_that_is_bound_to_its_thread(skep):
    source = sqlite3.connect(":memory:").execute("SELECT 1 UNION ALL SELECT 2")
    skep.execute("CREATE TABLE t (n INT)")
    assert skep.executemany("INSERT INTO t VALUES (?)", source).rowcount == 2


def test_a_change_of_rows_begins_a_transaction(tmp_path):
    writer, reader = skepdb.connect(tmp_path / "a.skep"), skepdb.connect(tmp_path / "a.skep")
    count = "SELECT count(*) FROM t"
    writer.execute("CREATE TABLE t (n TINYINT)")
    with pytest.raises(skepdb.DataError):
        writer.execute("INSERT INTO t VALUES (300)")
    assert not writer.in_transaction
    writer.execute("INSERT INTO t VALUES (1)")
    assert (writer.execute(count).fetchone(), reader.execute(count).fetchone()) == ((1,), (0,))
    writer.rollback()
    with writer:
        writer.execute("INSERT INTO t VALUES (2)")
    with pytest.raises(KeyError), writer:
        writer.execute("TRUNCATE TABLE t")
        raise KeyError
    assert reader.execute("SELECT * FROM t").fetchall() == [(2,)]
    writer.execute("DELETE FROM t")
    with pytest.warns(skepdb.Warning, match="rolled back"):
        writer.close()
    assert reader.execute(count).fetchone() == (1,)


def test_an_external_table_is_written_outside_any_transaction(skep, tmp_path):
    skep.execute(f"CREATE EXTERNAL TABLE e (n INT) LOCATION {skepdb.quote_string(str(tmp_path / 'e'))}")
    skep.executemany("INSERT INTO e VALUES (?)", [(1,), (2,)])
    assert [file.read_text() for file in (tmp_path / "e").iterdir()] == ["1\n2\n"]


def test_a_script_commits_as_it_goes_and_takes_variables(skep, tmp_path):
    script = tmp_path / "job.hql"
    script.write_bytes("\ufeffCREATE TABLE t (s STRING);\r\nINSERT INTO t VALUES ('${ds}');\r\nSELECT nope".encode())
    with pytest.raises(skepdb.ProgrammingError, match=r"job\.hql: .*nope") as raised:
        skep.executefile(script, {"ds": skepdb.Date(2025, 3, 1)})
    assert raised.value.position == (3, 8)
    skep.rollback()
    assert skep.execute("SELECT * FROM t").fetchall() == [("2025-03-01",)]


@pytest.mark.parametrize(
    ("sql", "kind"),
    [
        ("SELEC 1", skepdb.ProgrammingError),
        ("SELECT * FROM nowhere", skepdb.ProgrammingError),
        ("SELECT CAST(300 AS TINYINT)", skepdb.DataError),
        ("CREATE TABLE t (n INT NOT NULL); INSERT INTO t VALUES (NULL)", skepdb.IntegrityError),
        ("SAVEPOINT s", skepdb.NotSupportedError),
        ("SELECT * FROM 'no/such/file.csv'", skepdb.OperationalError),
    ],
)
def test_each_error_has_its_class(skep, sql, kind):
    with pytest.raises(kind) as raised:
        skep.execute(sql)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), len(copy.sqlstate), copy.retryable) == (kind, 5, False)


def test_a_conflict_may_be_retried(skep):
    skep.execute("CREATE TABLE t AS SELECT 1 AS n; BEGIN")
    with skep.connect() as other:
        other.execute("UPDATE t SET n = 2")
    with pytest.raises(skepdb.OperationalError) as raised:
        skep.execute("UPDATE t SET n = 3")
    assert raised.value.retryable


def test_what_cannot_be_opened_is_refused(tmp_path):
    (tmp_path / "notes").write_text("not a database" * 1000)
    with pytest.raises(skepdb.DatabaseError, match="notes"):
        skepdb.connect(tmp_path / "notes")
    with pytest.raises(skepdb.OperationalError):
        skepdb.connect(tmp_path / "missing.skep", read_only=True)
    with pytest.raises(skepdb.ProgrammingError, match="empty"):
        skepdb.connect("")


def test_a_warning_points_at_the_callers_line(skep):
    skep.set("emulate", "hive4")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        skep.execute("SELECT CAST(n AS TINYINT) FROM range(200) r(n)")
    assert [(type(it.message), it.filename) for it in caught] == [(skepdb.Warning, __file__)]


def test_what_is_closed_refuses_work_and_holds_nothing(tmp_path):
    connection = skepdb.connect(tmp_path / "a.skep")
    connection.execute("CREATE TABLE t AS SELECT * FROM range(1000000)")
    unfinished = connection.execute("SELECT * FROM t")
    connection.close()
    connection.close()
    for use in (connection.cursor, connection.commit, unfinished.fetchone, lambda: unfinished.execute("SELECT 1")):
        with pytest.raises(skepdb.ProgrammingError, match="closed"):
            use()
    skepdb.connect(tmp_path / "a.skep", settings={"lock_timeout": "0ms"}).execute("DROP TABLE t; VACUUM")


def test_threads_share_a_connection(skep):
    skep.execute("CREATE TABLE t (n INT)")
    skep.create_function("same", lambda n: n, ["INT"], "INT")

    def work():
        for n in range(20):
            skep.execute("INSERT INTO t VALUES (same(?))", [n])

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert skep.execute("SELECT count(*) FROM t").fetchone() == (80,)


def test_a_text_that_is_run_again_follows_its_variables_settings_and_tables(skep):
    def answers():
        return [skep.execute(sql).fetchone()[0] for sql in ("SELECT '${v}'", "SELECT 'a''b'", "SELECT * FROM t")]

    skep.execute("SET hivevar:v=1; CREATE TABLE t AS SELECT 1")
    assert answers() == answers() == ["1", "a'b", 1]
    skep.execute("SET hivevar:v=2; CREATE OR REPLACE TABLE t AS SELECT 'x'; SET emulate=hive4")
    assert answers() == ["2", "ab", "x"]
