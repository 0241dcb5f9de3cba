"""Every SQL type, in both directions."""

import collections
import datetime as dt
import enum
import math
import pickle
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import skepdb

MOMENT = dt.datetime.fromisoformat("2025-03-01 12:30:45.000001")

STORED = [
    ("BOOLEAN", True),
    ("TINYINT", -128),
    ("SMALLINT", 32767),
    ("INT", -(2**31)),
    ("BIGINT", 2**63 - 1),
    ("FLOAT", 0.5),
    ("DOUBLE", -math.inf),
    ("DECIMAL(38,2)", Decimal("-" + "9" * 36 + ".99")),
    ("STRING", "蜂\0${x}'\\"),
    ("VARCHAR(2)", "éé"),
    ("BINARY", b"\0\xff"),
    ("DATE", dt.date(1, 1, 1)),
    ("TIMESTAMP", dt.datetime.fromisoformat("9999-12-31 23:59:59.999999")),
    ("TIMESTAMP", dt.datetime.fromisoformat("1969-12-31 23:59:59.5")),
    ("ARRAY<INT>", [1, None]),
    ("ARRAY<STRING>", []),
    ("MAP<STRING, INT>", {"B": 1, "a": None}),
    ("MAP<DATE, ARRAY<DOUBLE>>", {dt.date(2025, 3, 1): [1.5]}),
    ("STRUCT<x: INT, y: INT>", {"x": 1, "y": 2}),
    ("ARRAY<STRUCT<n: INT, s: STRING, m: MAP<STRING, INT>>>", [{"n": 1, "s": None, "m": {}}, None]),
]


@pytest.mark.parametrize(("sql_type", "value"), STORED)
def test_a_value_comes_back_as_it_went_in(skep, sql_type, value):
    skep.execute(f"CREATE TABLE t (v {sql_type})")
    skep.execute("INSERT INTO t VALUES (?)", [value])
    skep.executemany("INSERT INTO t VALUES (?)", [[None], [value]])
    skep.create_function("same", lambda v: v, [sql_type], sql_type)
    found = skep.execute("SELECT v, same(v) FROM t").fetchall()
    assert repr(found) == repr([(value, value), (None, None), (value, value)])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (2**70, Decimal(2**70)),
        (Decimal("1E+3"), Decimal(1000)),
        (Decimal("1E-7"), Decimal("0.0000001")),
        (dt.timedelta(days=-2, microseconds=1), dt.timedelta(days=-2, microseconds=1)),
        (skepdb.Months(14), skepdb.Months(14)),
        (MOMENT.replace(tzinfo=dt.timezone(dt.timedelta(hours=2))), MOMENT - dt.timedelta(hours=2)),
        (dt.time(1, 2), "01:02:00"),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (bytearray(b"ab"), b"ab"),
        ((1, 2), [1, 2]),
        ({"n": 1, "s": "x"}, {"n": 1, "s": "x"}),
        (collections.namedtuple("Pair", "n s")(1, "x"), {"n": 1, "s": "x"}),
        (enum.Enum("Colour", {"RED": "red"}, type=str).RED, "red"),
        (np.int64(3), 3),
        (np.float64(0.5), 0.5),
        (np.True_, True),
        (np.array([1, 2]), [1, 2]),
        (np.datetime64("2025-03-01T12:30:45.000001000"), MOMENT),
        (pd.Timestamp(MOMENT), MOMENT),
        (pd.NaT, None),
        (pd.NA, None),
    ],
)
def test_other_types_become_the_nearest(skep, given, expected):
    assert repr(skep.execute("SELECT ?", [given]).fetchone()) == repr((expected,))


def test_nanoseconds_are_kept(skep):
    text = "2025-03-01 12:30:45.000001002"
    time, span = skep.execute(f"SELECT TIMESTAMP '{text}', TIMESTAMP '{text}' - ?", [MOMENT]).fetchone()
    assert (time.nanosecond, span.nanoseconds) == (2, 2)
    assert time != MOMENT
    assert pickle.loads(pickle.dumps((time, span))) == (time, span)
    for given in (time, pd.Timestamp(text), np.datetime64(text)):
        assert skep.execute("SELECT CAST(? AS STRING)", [given]).fetchone() == (text,)


def test_what_does_not_fit_is_an_error(skep):
    endless = []
    endless.append(endless)
    for value in (10**38, Decimal("NaN"), Decimal("1E+999999"), "\ud800", endless, {None: 1}):
        with pytest.raises(skepdb.DataError):
            skep.execute("SELECT ?", [value])
    with pytest.raises(skepdb.DataError, match="Python has no date"):
        skep.execute("SELECT DATE '0000-01-01'").fetchall()
