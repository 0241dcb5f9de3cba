"""impyla and PyHive, as their users call them."""

import datetime
import threading
from decimal import Decimal

import impala.error
import pytest
import sqlalchemy
from pyhive import exc, hive
from serving import ENDLESS, PASSWORD, fetch
from TCLIService.ttypes import TOperationState

EVERY_TYPE = """SELECT true a, 1Y b, 2S c, 3 d, 4L e, CAST(0.1 AS FLOAT) f, 0.25D g, 1.25BD h, 'é' i,
    CAST('v' AS VARCHAR(3)) j, DATE '2025-03-01' k, TIMESTAMP '2025-03-01 10:00:00.5' l,
    unhex('00FF') m, array('x', NULL) n, map(1, 'y') o, named_struct('p', 1) p, NULL q"""
NESTED = ('["x",null]', '{1:"y"}', '{"p":1}')


@pytest.mark.parametrize("options", [{}, {"use_http_transport": True, "http_path": "cliservice"}])
def test_impyla_reads_every_type(server, options):
    cursor = server.impyla(**options).cursor()
    cursor.execute(EVERY_TYPE)
    [row] = cursor.fetchall()
    moment = datetime.datetime(2025, 3, 1, 10, 0, 0, 500_000)
    assert row[:10] == (True, 1, 2, 3, 4, 0.1, 0.25, Decimal("1.25"), "é", "v")
    assert row[10:13] == (moment.date(), moment, b"\0\xff")
    # impyla leaves an array's text undecoded.
    assert (row[13].decode(), *row[14:]) == (*NESTED, None)
    assert cursor.description[7] == ("h", "DECIMAL", None, None, 3, 2, None)


def test_pyhive_reads_every_type(server):
    cursor = server.pyhive().cursor()
    cursor.execute(EVERY_TYPE)
    [row] = cursor.fetchall()
    assert row[:10] == (True, 1, 2, 3, 4, 0.1, 0.25, Decimal("1.25"), "é", "v")
    assert row[12:] == (b"\0\xff", *NESTED, None)
    assert [column[1] for column in cursor.description[13:16]] == [
        "ARRAY_TYPE",
        "MAP_TYPE",
        "STRUCT_TYPE",
    ]


def test_pyhive_over_http_and_without_sasl(serve):
    server = serve()
    over_http = hive.connect("localhost", server.port, scheme="http", username="ann", password=PASSWORD, auth="BASIC")
    assert fetch(over_http, "SELECT current_user()") == [("ann",)]
    server.stop()
    open_to_all = serve("--no-password")
    assert fetch(hive.connect("127.0.0.1", open_to_all.port, auth="NOSASL"), "SELECT 1") == [(1,)]


def test_nulls_and_pages_of_a_long_result(server):
    sql = "SELECT n, if(n % 7 = 0, NULL, concat('r', n)) FROM range(25000) r(n) ORDER BY n"
    expected = [(n, f"r{n}" if n % 7 else None) for n in range(25000)]
    assert fetch(server.pyhive(), sql) == expected
    assert fetch(server.impyla(), sql) == expected


def test_each_session_has_its_own_state(server):
    one = server.pyhive(configuration={"hivevar:day": "monday"}).cursor()
    other = server.pyhive().cursor()
    for sql in ["CREATE DATABASE d", "USE d", "CREATE TEMPORARY TABLE t AS SELECT '${day}' AS d"]:
        one.execute(sql)
    one.execute("SET emulate=hive2")
    one.execute("SELECT d, current_database(), CAST('x' AS INT) FROM t")
    assert one.fetchall() == [("monday", "d", None)]
    with pytest.raises(exc.OperationalError, match="Table not found"):
        other.execute("SELECT * FROM d.t")
    other.execute("SET emulate")
    assert other.fetchall() == [("emulate=off",)]
    assert fetch(server.pyhive(database="d"), "SELECT current_database()") == [("d",)]


@pytest.mark.parametrize(
    ("sql", "sqlstate", "words"),
    [
        ("SELECT * FROM nope", "42S02", "SemanticException [Error 10001]: Table not found nope"),
        ("DESCRIBE default.nope", "42S02", "Table not found default.nope"),
        ("USE nope", "42000", "[Error 10072]: Database does not exist: nope"),
        ("SELECT nope", "42000", "Invalid table alias or column reference nope"),
        ("SELEC 1", "42000", "ParseException line 1:0"),
        ("CREATE DATABASE default", "08S01", "Database default already exists"),
    ],
)
def test_errors_have_the_texts_that_clients_match(server, sql, sqlstate, words):
    with pytest.raises(exc.OperationalError) as raised:
        server.pyhive().cursor().execute(sql)
    status = raised.value.args[0].status
    assert (status.sqlState, words in status.errorMessage) == (sqlstate, True), status


def test_a_statement_is_polled_and_cancelled(server):
    cursor = server.pyhive().cursor()
    cursor.execute(ENDLESS, async_=True)
    status = cursor.poll()
    assert status.operationState == TOperationState.RUNNING_STATE
    assert 0 <= status.progressUpdateResponse.progressedPercentage < 1
    cursor.cancel()
    assert cursor.poll().operationState == TOperationState.CANCELED_STATE
    cursor.execute("DROP TABLE nope")
    assert any(line.startswith("WARN  : nothing was dropped") for line in cursor.fetch_logs())


def test_impyla_browses_and_counts_rows(server):
    cursor = server.impyla().cursor()
    cursor.execute("CREATE TABLE t (id INT, price DECIMAL(5, 2)) PARTITIONED BY (ds STRING)")
    cursor.execute("INSERT INTO t PARTITION (ds = 'a') VALUES (%s, %s), (2, 3)", (1, 2.5))
    assert cursor.ping() and cursor.database_exists("default") and cursor.table_exists("t")
    assert not cursor.table_exists("u")
    assert cursor.get_table_schema("t") == [("id", "INT"), ("price", "DECIMAL(5,2)"), ("ds", "STRING")]
    with pytest.raises(impala.error.Error, match="'x'"):
        cursor.execute("INSERT INTO t PARTITION (ds = 'a') SELECT s, 1 FROM (VALUES ('x')) v (s)")


def test_pyhives_sqlalchemy_dialect_reflects_tables(server):
    engine = sqlalchemy.create_engine("hive://", creator=server.pyhive)
    with engine.connect() as connection:
        create = "CREATE TABLE t (id BIGINT, tags ARRAY<STRING>) PARTITIONED BY (ds STRING)"
        connection.exec_driver_sql(create)
    inspector = sqlalchemy.inspect(engine)
    assert inspector.get_table_names() == ["t"]
    assert [column["name"] for column in inspector.get_columns("t")] == ["id", "tags", "ds"]
    assert inspector.get_indexes("t")[0]["column_names"] == ["ds"]
    assert not inspector.has_table("nope")


def test_clients_write_side_by_side(server):
    server.shell("CREATE TABLE t (n INT)")

    def insert(number):
        server.impyla().cursor().execute(f"INSERT INTO t VALUES ({number})")

    threads = [threading.Thread(target=insert, args=[number]) for number in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert server.shell("SELECT sum(n) FROM t") == "28\n"
