"""pandas, Polars and Arrow, in and out."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import skepdb
from skepdb import frames

TABLE = pa.table(
    {
        "Id": pa.array([2**60 + 1, None, 3]),
        "Unit Price": pa.array([Decimal("1.10"), None, Decimal("0.01")], pa.decimal128(9, 2)),
        "flag": [True, None, False],
        "ratio": [0.5, None, 2.0],
        "name": ["a name of more than twelve bytes", None, "é"],
        "moment": pa.array([1, None, 2], pa.timestamp("ns")),
        "tags": [[1, None], None, []],
        "point": [{"x": 1}, None, {"x": None}],
    }
)


@pytest.mark.parametrize("method", ["arrow", "df", "pl"])
def test_a_result_goes_out_and_comes_back_unchanged(skep, method):
    skep.register("original", TABLE)
    skep.register("copy", getattr(skep.execute("SELECT * FROM original"), method)())
    assert skep.execute("SELECT * FROM copy").arrow().equals(TABLE)


def test_a_pandas_result_is_exact_and_can_be_changed(skep):
    frame = skep.execute("SELECT 1 AS a, 2 AS a, DATE '9999-12-31' AS d, map('k', 1) AS m, 1.10 AS p, 'x' AS s").df()
    assert list(frame.columns) == ["a", "a_1", "d", "m", "p", "s"]
    assert frame.iloc[0].tolist() == [1, 2, pd.Timestamp("9999-12-31"), {"k": 1}, Decimal("1.10"), "x"]
    frame.loc[0, "a"] = 5
    large = skep.execute("SELECT n FROM range(300000) r(n)").df()
    large.loc[0, "n"] = 7
    assert (frame["a"][0], large["n"].sum()) == (5, sum(range(300000)) + 7)
    assert list(skep.execute("SELECT 1 AS a, 'x' AS s WHERE false").df().columns) == ["a", "s"]


def test_a_late_nanosecond_changes_the_whole_column(skep):
    sql = "SELECT if(n = 299999, TIMESTAMP '2025-01-01 00:00:00.000000001', TIMESTAMP '2025-01-01') FROM range(300000) r(n)"
    column = skep.execute(sql).arrow().column(0)
    assert (column.type, column[-1].value - column[0].value) == (pa.timestamp("ns"), 1)


def test_pandas_own_types_are_read(skep):
    frame = pd.DataFrame(
        {
            "category": pd.Categorical(["b", None] * 5000),
            "objects": pd.Series([None, "x"] * 5000, dtype=object),
            "nan": [np.nan, 1.0] * 5000,
            "zoned": pd.to_datetime(["2025-03-01 01:00+01:00"] * 10000),
            "month": pd.PeriodIndex(["2025-03", None] * 5000, freq="M"),
            "nothing": [None] * 10000,
            7: np.arange(10000, dtype="uint8"),
        }
    ).rename_axis("key")
    skep.register("f", frame)
    midnight = dt.datetime.fromisoformat("2025-03-01")
    assert skep.execute("SELECT * FROM f WHERE key >= 9998").fetchall() == [
        (9998, "b", None, None, midnight, "2025-03", None, 14),
        (9999, None, "x", 1.0, midnight, None, None, 15),
    ]


def test_a_column_is_converted_only_if_it_is_read(skep):
    skep.register("f", pd.DataFrame({"n": [1, 2], "mixed": ["a", 2]}))
    assert skep.execute("SELECT sum(n), count(*) FROM f").fetchone() == (3, 2)
    with pytest.raises(skepdb.DatabaseError, match="the column mixed has no one SQL type"):
        skep.execute("SELECT mixed FROM f")


def test_numbers_are_not_copied(skep):
    numbers = np.arange(3)
    skep.register("f", pa.table({"n": numbers}))
    numbers[0] = 10
    assert skep.execute("SELECT sum(n) FROM f").fetchone() == (13,)


def test_polars_own_types_and_slices_are_read(skep):
    frame = pl.DataFrame({"n": range(9), "s": [{"a": n} for n in range(9)], "nothing": [None] * 9})
    skep.register("f", frame.with_columns(c=pl.col("n").cast(pl.String).cast(pl.Categorical))[7:])
    assert skep.execute("SELECT * FROM f").fetchall() == [(7, {"a": 7}, None, "7"), (8, {"a": 8}, None, "8")]
    skep.register("sliced", TABLE.slice(2))
    assert skep.execute("SELECT id, point FROM sliced").fetchall() == [(3, {"x": None})]


@pytest.mark.parametrize("lazy", [pl.LazyFrame, ds.dataset])
@pytest.mark.parametrize(
    "condition",
    ["n > 1", "n BETWEEN 1 AND 2", "n <> 1", "n < 3000000000", "s IN ('a', 'é')", "s IS NULL", "s >= 'b'", "x > 1"],
)
def test_a_lazy_source_gives_the_rows_that_a_table_would(skep, lazy, condition):
    table = pa.table({"n": pa.array([1, 2, None, 4], "int8"), "s": ["a", None, "é", "Z"], "x": [np.nan, 2, 0, None]})
    skep.register("lazy", lazy(table)).register("held", table)
    for select in ("s, n", "count(*)"):
        found, expected = (skep.execute(f"SELECT {select} FROM {name} WHERE {condition}") for name in ("lazy", "held"))
        assert found.fetchall() == expected.fetchall()


def test_filters_and_columns_reach_a_dataset(skep, tmp_path, monkeypatch):
    table = pa.table({"a": [1, 2], "b": ["x", "y"], "day": [1, 2]})
    ds.write_dataset(table, tmp_path, format="parquet", partitioning=["day"], partitioning_flavor="hive")
    skep.register("d", ds.dataset(tmp_path, partitioning="hive"))
    next((tmp_path / "day=1").iterdir()).write_text("damaged")
    scans = []
    scan = frames.DatasetScanner.scan
    monkeypatch.setattr(frames.DatasetScanner, "scan", lambda *given: scans.append(given[1]) or scan(*given))
    assert skep.execute("SELECT b FROM d WHERE day = 2").fetchall() == [("y",)]
    assert scans == [[1, 2]]


def test_a_stream_is_read_once_and_only_as_far_as_is_needed(skep):
    def endless():
        while True:
            yield pa.record_batch({"n": [1] * 1000})

    skep.register("s", pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), endless()))
    assert skep.execute("SELECT n FROM s LIMIT 2").fetchall() == [(1,), (1,)]
    with pytest.raises(skepdb.ProgrammingError, match="read already"):
        skep.execute("SELECT count(*) FROM s")


def test_a_large_result_streams(skep):
    skep.create_function("same", lambda n: n, ["BIGINT"], "BIGINT")
    reader = skep.execute("SELECT same(n) AS n FROM range(1000000000000) r(n)").batches()
    assert sum(reader.read_next_batch().num_rows for _ in range(20)) > 20000
    assert pl.DataFrame(skep.execute("SELECT same(n) AS n FROM range(50000) r(n)"))["n"].sum() == sum(range(50000))


def test_a_frame_keeps_no_snapshot_of_the_file(tmp_path):
    connection = skepdb.connect(tmp_path / "a.skep", settings={"lock_timeout": "0ms"})
    connection.execute("CREATE TABLE t AS SELECT md5(CAST(n AS STRING)) AS s, rand() AS x FROM range(5000) r(n)")
    kept = [connection.execute("SELECT * FROM t").pl(), connection.execute("SELECT * FROM t").arrow()]
    connection.execute("DROP TABLE t; VACUUM")
    assert kept[0].equals(pl.DataFrame(kept[1]))


def test_a_frame_hides_a_table_but_not_from_its_views(skep):
    skep.execute("CREATE TABLE t AS SELECT 1 AS n; CREATE VIEW v AS SELECT * FROM t")
    skep.register("T", pa.table({"n": [2]}))
    assert skep.execute("SELECT t.n, v.n, d.n FROM t, v, default.t d").fetchall() == [(2, 1, 1)]
    assert skep.execute("DESCRIBE t").fetchone()[:2] == ("n", "bigint")
    for refused in ("DELETE FROM t", "CREATE VIEW w AS SELECT * FROM t"):
        with pytest.raises(skepdb.ProgrammingError, match="registered frame"):
            skep.execute(refused)
    assert skep.unregister("t").execute("SELECT * FROM t").fetchall() == [(1,)]
    with pytest.raises(skepdb.ProgrammingError, match="not a frame"):
        skep.register("x", [1])


@pytest.mark.parametrize(
    "rows",
    [
        [(1, None, "2025-03-01")],
        [{"day": "2025-03-01", "N": 1}],
        pd.DataFrame({"day": ["2025-03-01"], "n": [1]}),
        pl.DataFrame({"N": [1], "day": [dt.date(2025, 3, 1)]}),
    ],
)
def test_a_table_is_filled_from_rows_or_a_frame(skep, rows):
    skep.execute("CREATE DATABASE d; CREATE TABLE d.`order` (n INT, s STRING) PARTITIONED BY (day DATE)")
    skep.set("emulate", "hive2")
    assert skep.insert("d.order", rows) == 1
    assert skep.setting("emulate") == "hive2"
    assert skep.execute("SELECT * FROM d.`order`").fetchall() == [(1, None, dt.date(2025, 3, 1))]
