"""The ADBC driver, through Python's own driver manager.

Build it with `cargo build --features adbc`, then run `pytest` on this file. SKEP_DRIVER names another build of it.
"""

import datetime
import decimal
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pytest
from adbc_driver_manager import dbapi

DRIVER = os.environ.get("SKEP_DRIVER", str(Path(__file__).parents[2] / "target/debug/libskep.so"))


def connect(autocommit: bool = False, **options: str) -> dbapi.Connection:
    return dbapi.connect(driver=DRIVER, entrypoint="AdbcDriverSkepInit", db_kwargs=options, autocommit=autocommit)


def rows(connection: dbapi.Connection, sql: str, parameters: Any = None) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall())


@pytest.fixture
def connection() -> Iterator[dbapi.Connection]:
    with connect() as opened:
        yield opened


def test_every_type_comes_back_as_it_went_in(connection: dbapi.Connection) -> None:
    samples = [
        (pa.int8(), -128),
        (pa.bool_(), True),
        (pa.int64(), 2**63 - 1),
        (pa.float32(), 0.5),
        (pa.float64(), 1e300),
        (pa.decimal128(38, 2), decimal.Decimal("9" * 36 + ".99")),
        (pa.string(), "longer than twelve bytes: 蜂"),
        (pa.binary(), b"\0\xff"),
        (pa.date32(), datetime.date(9999, 12, 31)),
        (pa.timestamp("us"), datetime.datetime.fromisoformat("0001-01-01 00:00:00.000001")),
        (pa.list_(pa.int32()), [1, None]),
        (pa.map_(pa.string(), pa.int32()), [("k", 1)]),
        (pa.struct([("a b", pa.int32())]), {"a b": 1}),
    ]
    table = pa.table({f"c {n}": pa.array([value, None], kind) for n, (kind, value) in enumerate(samples)})
    with connection.cursor() as cursor:
        assert cursor.adbc_ingest("odd name", table) == 2
        cursor.execute("SELECT * FROM `odd name` ORDER BY 1")
        assert cursor.fetch_arrow_table().equals(table)
        assert cursor.adbc_execute_schema("SELECT * FROM `odd name`").equals(table.schema)
    assert connection.adbc_get_table_schema("odd name").equals(table.schema)


def test_pandas_writes_and_reads(connection: dbapi.Connection) -> None:
    frame = pd.DataFrame({"id": [1, 2], "name": ["a", None], "at": pd.to_datetime(["2025-03-01", "2025-03-02"])})
    frame.to_sql("t", connection, index=False)
    frame.to_sql("t", connection, index=False, if_exists="replace")
    pd.testing.assert_frame_equal(pd.read_sql("SELECT * FROM t ORDER BY id", connection), frame, check_dtype=False)
    assert len(pd.read_sql_table("t", connection)) == 2


def test_parameters_go_by_position_or_by_name(connection: dbapi.Connection) -> None:
    assert rows(connection, "SELECT ? + 1, ?, ?", (1, "it's", None)) == [(2, "it's", None)]
    assert rows(connection, "SELECT :a - :b", {"b": 1, "a": 5}) == [(4,)]
    with connection.cursor() as cursor:
        cursor.executescript("CREATE TABLE t (a INT); INSERT INTO t VALUES (0)")
        cursor.executemany("INSERT INTO t VALUES (?)", [(1,), (None,), (3,)])
        assert cursor.rowcount == 3
    assert rows(connection, "SELECT count(*), sum(a) FROM t") == [(4, 4)]


def test_ingest_modes_and_a_failed_load_leaves_nothing() -> None:
    with connect(autocommit=True) as connection, connection.cursor() as cursor:
        one = pa.table({"a": pa.array([1], pa.int8())})
        cursor.adbc_ingest("t", one, mode="create_append")
        cursor.adbc_ingest("t", one, mode="append")
        with pytest.raises(dbapi.ProgrammingError, match="exists already"):
            cursor.adbc_ingest("t", one)
        with pytest.raises(dbapi.DataError):
            cursor.adbc_ingest("t", pa.table({"a": pa.chunked_array([[2], [300]])}), mode="append")
        assert rows(connection, "SELECT a FROM t") == [(1,), (1,)]
        cursor.adbc_ingest("t", pa.table({"b": ["x"]}), mode="replace")
        assert rows(connection, "SELECT b FROM t") == [("x",)]


def test_ingest_never_takes_a_temporary_table_for_a_lasting_one() -> None:
    with connect(autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("T", pa.table({"a": [1]}))
        with pytest.raises(dbapi.ProgrammingError, match="no temporary table"):
            cursor.adbc_ingest("T", pa.table({"a": [2]}), mode="append", temporary=True)
        cursor.adbc_ingest("T", pa.table({"a": [3]}), mode="create_append", temporary=True)
        cursor.adbc_ingest("T", pa.table({"a": [4]}), mode="append", temporary=True)
        with pytest.raises(dbapi.ProgrammingError, match="is temporary"):
            cursor.adbc_ingest("T", pa.table({"a": [5]}), mode="append")

        assert rows(connection, "SELECT a FROM t ORDER BY a") == [(3,), (4,)]
        cursor.execute("DROP TABLE t")
        assert rows(connection, "SELECT a FROM t") == [(1,)]


def test_only_what_is_committed_reaches_the_file(tmp_path: Path) -> None:
    path = str(tmp_path / "d.skep")
    with connect(path=path) as writer:
        rows(writer, "CREATE TABLE t AS SELECT 1 AS a")
        writer.commit()
        rows(writer, "INSERT INTO t VALUES (2)")
        writer.rollback()
        rows(writer, "INSERT INTO t VALUES (3)")
    with connect(path=path, read_only="true") as reader:
        assert rows(reader, "SELECT a FROM t") == [(1,)]
        with pytest.raises(dbapi.ProgrammingError, match="read-only"):
            rows(reader, "DROP TABLE t")


def test_the_catalog_is_listed(connection: dbapi.Connection) -> None:
    rows(connection, "CREATE DATABASE d; CREATE VIEW d.v AS SELECT 1")
    rows(connection, "CREATE TABLE d.t (a INT PRIMARY KEY, b INT REFERENCES d.t, CHECK (a > 0))")
    assert connection.adbc_get_info()["vendor_name"] == "skep"
    assert "VIEW" in connection.adbc_get_table_types()
    listing = connection.adbc_get_objects(db_schema_filter="d", table_types_filter=["BASE TABLE"]).read_all()
    [catalog] = listing.to_pylist()
    [schema] = catalog["catalog_db_schemas"]
    [table] = schema["db_schema_tables"]
    assert [(c["column_name"], c["xdbc_nullable"]) for c in table["table_columns"]] == [("a", 0), ("b", 1)]
    parent = {"fk_catalog": catalog["catalog_name"], "fk_db_schema": "d", "fk_table": "t", "fk_column_name": "a"}
    assert [tuple(constraint.values()) for constraint in table["table_constraints"]] == [
        ("t_a_check", "CHECK", [], []),
        ("t_b_fkey", "FOREIGN KEY", ["b"], [parent]),
        ("t_pkey", "PRIMARY KEY", ["a"], []),
    ]
    connection.adbc_current_db_schema = "d"
    assert rows(connection, "SHOW TABLES") == [("t",), ("v",)]


def test_an_error_has_its_position_and_state(connection: dbapi.Connection) -> None:
    with pytest.raises(dbapi.ProgrammingError, match="line 2, column 3") as raised:
        rows(connection, "SELECT\n  missing")
    assert raised.value.sqlstate == "42704"


def test_rows_stream_and_can_be_cancelled(connection: dbapi.Connection) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM range(1000000000)")
        reader = cursor.fetch_record_batch()
        assert reader.read_next_batch().num_rows > 0
        canceller = threading.Thread(target=cursor.adbc_cancel)
        canceller.start()
        canceller.join()
        with pytest.raises(Exception, match="cancelled"):
            reader.read_all()
    assert rows(connection, "SELECT 1") == [(1,)]


def test_a_failed_load_changes_nothing_and_leaves_the_driver_working(connection: dbapi.Connection) -> None:
    with connection.cursor() as cursor:
        cursor.adbc_ingest("t", pa.table({"n": [1, 2]}))
        with pytest.raises(dbapi.Error):
            cursor.adbc_ingest("t", pa.table({"day": pa.array([10**9], pa.date32())}), mode="replace")
        with pytest.raises(dbapi.Error, match="not a slice"):
            cursor.adbc_ingest("t", pa.table({"a": [{"b": {"c": n}} for n in range(4)]}).slice(1), mode="replace")
    connection.commit()
    assert rows(connection, "SELECT * FROM t") == [(1,), (2,)]


def test_a_misnamed_parameter_is_not_bound_by_position(connection: dbapi.Connection) -> None:
    for parameters in [{"high": 9, "lo": 1}, {"hi": 9, "lo": 1}]:
        with pytest.raises(dbapi.Error, match="no value was given for low"):
            rows(connection, "SELECT :low, :high", parameters)
    assert rows(connection, "SELECT :low, :high", (1, 9)) == [(1, 9)]


def test_a_uri_names_a_file(tmp_path: Path) -> None:
    connect(uri=f"file://{tmp_path}/a.skep").close()
    assert (tmp_path / "a.skep").exists()
    with pytest.raises(dbapi.Error, match="not a plain file"):
        connect(uri=f"file:{tmp_path}/a.skep?mode=ro")


def test_asking_for_the_schema_leaves_the_parameters_bound(connection):
    with connection.cursor() as cursor:
        statement = cursor.adbc_statement
        statement.set_sql_query("SELECT ? + 1 AS n")
        statement.bind_stream(pa.table({"p": [41]}).__arrow_c_stream__())
        statement.execute_schema()
        stream, _ = statement.execute_query()
        assert pa.RecordBatchReader.from_stream(stream).read_all().to_pydict() == {"n": [42]}


def test_rowcount_is_that_of_the_rows_changed(connection):
    with connection.cursor() as cursor:
        counts = []
        for sql in ["CREATE TABLE t (n INT)", "INSERT INTO t VALUES (1), (2)", "DELETE FROM t WHERE n = 3", "SELECT 1"]:
            cursor.execute(sql)
            counts.append(cursor.rowcount)
        cursor.execute("UPDATE t SET n = ?", (5,))
        counts.append(cursor.rowcount)
        cursor.executemany("INSERT INTO t VALUES (?)", [(1,), (2,), (3,)])
        assert [*counts, cursor.rowcount] == [-1, 2, 0, -1, 2, 3]


def test_each_failure_has_the_status_that_the_header_gives_it():
    numbers = pa.table({"n": [1]})
    with connect(autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE t (n INT NOT NULL)")
        set_options = connection.adbc_connection.set_options
        failures = [
            ("NOT_FOUND", lambda: cursor.adbc_ingest("missing", numbers, mode="append")),
            ("ALREADY_EXISTS", lambda: cursor.adbc_ingest("t", numbers, mode="create")),
            ("ALREADY_EXISTS", lambda: cursor.adbc_ingest("t", pa.table({"other": [1]}), mode="append")),
            ("ALREADY_EXISTS", lambda: cursor.adbc_ingest("t", pa.table({"n": [[1]]}), mode="create_append")),
            ("INVALID_DATA", lambda: cursor.adbc_ingest("t", pa.table({"n": [2**40]}), mode="append")),
            ("INTEGRITY", lambda: cursor.adbc_ingest("t", pa.table({"n": pa.nulls(1)}), mode="append")),
            ("INVALID_STATE", lambda: cursor.adbc_ingest("u", numbers, temporary=True, db_schema_name="default")),
            ("INTEGRITY", lambda: cursor.execute("INSERT INTO t VALUES (NULL)")),
            ("INVALID_DATA", lambda: cursor.execute("SELECT CAST(n + 200 AS TINYINT) FROM range(3) r(n)")),
            ("INVALID_STATE", lambda: cursor.execute("SELECT ?")),
            ("NOT_IMPLEMENTED", lambda: set_options(**{"no.such.option": "1"})),
            ("INVALID_ARGUMENT", lambda: set_options(**{"adbc.connection.transaction.isolation_level": "odd"})),
            ("NOT_FOUND", lambda: set_options(**{"adbc.connection.catalog": "other"})),
        ]
        for status, fail in failures:
            with pytest.raises(dbapi.Error) as raised:
                fail()
            assert raised.value.status_code.name == status, raised.value
        set_options(threads="1", fs_root="/tmp", **{"tez.queue.name": "q", "hivevar:day": "1"})
