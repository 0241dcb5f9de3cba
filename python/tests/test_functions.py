"""Python functions in SQL."""

import itertools
import statistics
import traceback

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import skepdb
from skepdb.testing import assert_rows


def test_a_function_stands_in_for_a_java_class(skep):
    skep.execute("CREATE TEMPORARY FUNCTION shout AS 'com.example.Shout'")
    with pytest.raises(skepdb.NotSupportedError, match="no stand-in"):
        skep.execute("SELECT shout('a')")
    skep.create_function("com.example.Shout", lambda text: text and text.upper(), ["STRING"], "STRING")
    assert skep.execute("SELECT shout('a'), shout(NULL), shout(1)").fetchone() == ("A", None, "1")


def test_types_come_from_annotations(skep):
    def words(text: str | None, most: int) -> list[str]:
        return text.split()[:most]

    assert skep.create_function("words", words).execute("SELECT words('a b c', 2)").fetchone() == (["a", "b"],)
    with pytest.raises(skepdb.ProgrammingError, match="no annotation"):
        skep.create_function("f", lambda x: x)
    with pytest.raises(skepdb.ProgrammingError, match="not a type"):
        skep.create_function("f", abs, ["INTT"], "INT")


def test_a_function_is_called_for_every_row_unless_it_is_deterministic(skep):
    for deterministic, distinct in [(False, 100), (True, 1)]:
        skep.create_function("next_id", itertools.count().__next__, [], "INT", deterministic=deterministic)
        assert skep.execute("SELECT count(DISTINCT next_id()) FROM range(100)").fetchone() == (distinct,)


@pytest.mark.parametrize(
    "function", [pc.add, lambda a, b: pl.Series(a) + pl.Series(b), lambda a, b: a.to_numpy() + b.to_numpy()]
)
def test_a_function_takes_arrow_batches(skep, function):
    skep.create_function("plus", function, ["INT", "INT"], "BIGINT", arrow=True)
    assert skep.execute("SELECT sum(plus(n, 1)) FROM range(10000) r(n)").fetchone() == (sum(range(10001)),)


class Product:
    value = 1

    def step(self, factor):
        self.value *= factor

    def finalize(self):
        return self.value


def test_aggregates_take_lists_steps_or_arrays(skep):
    skep.create_aggregate("middle", statistics.median, ["INT"], "DOUBLE")
    skep.create_aggregate("product", Product, ["INT"], "BIGINT")
    skep.create_aggregate("dot", lambda a, b: pc.sum(pc.multiply(a, b)), ["INT", "INT"], "BIGINT", arrow=True)
    sql = "SELECT n % 2, middle(n), product(n), dot(n, n) FROM range(1, 6) r(n) GROUP BY n % 2"
    assert_rows(skep.execute(sql), [(0, 3.0, 8, 20), (1, 3.0, 15, 35)])
    assert skep.execute("SELECT product(n), dot(n, n) FROM range(0) r(n)").fetchone() == (1, None)


def test_table_functions_give_rows_or_frames(skep):
    skep.create_table_function("letters", lambda text: text, ["STRING"], {"letter": "STRING"})
    skep.create_table_function("pairs", lambda n: enumerate("ab"[:n]), ["INT"], {"n": "INT", "s": "STRING"})
    skep.create_table_function("upto", lambda n: pa.table({"x": range(n)}), ["INT"], {"n": "INT"}, arrow=True)
    assert skep.execute("SELECT * FROM letters('ab')").fetchall() == [("a",), ("b",)]
    assert skep.execute("SELECT * FROM letters(NULL)").fetchall() == []
    assert skep.execute("SELECT * FROM pairs(2)").fetchall() == [(0, "a"), (1, "b")]
    sql = "SELECT k, n FROM range(3) r(k) LATERAL VIEW upto(k) u AS n"
    assert_rows(skep.execute(sql), [(1, 0), (2, 0), (2, 1)])


def broken(*arguments):
    return {}["the missing key"]


@pytest.mark.parametrize("arrow", [False, True])
@pytest.mark.parametrize(
    "sql", ["SELECT f(1)", "SELECT * FROM v", "SELECT g(n) FROM range(9) r(n)", "SELECT * FROM h(${x})"]
)
def test_an_exception_keeps_its_traceback(skep, sql, arrow):
    skep.create_function("f", broken, ["INT"], "INT", arrow=arrow)
    skep.create_aggregate("g", broken, ["INT"], "INT", arrow=arrow)
    skep.create_table_function("h", broken, ["INT"], {"n": "INT"}, arrow=arrow)
    skep.execute("SET x=1; CREATE VIEW v AS SELECT f(n) AS n FROM range(100000) r(n)")
    with pytest.raises(skepdb.OperationalError, match="KeyError: 'the missing key'") as raised:
        skep.execute(sql)
    assert isinstance(raised.value.__cause__, KeyError)
    assert 'return {}["the missing key"]' in "".join(traceback.format_exception(raised.value))


def test_a_wrong_result_is_an_error(skep):
    skep.create_function("f", lambda: 300, [], "TINYINT")
    skep.create_function("g", lambda n: n[:1], ["INT"], "INT", arrow=True)
    with pytest.raises(skepdb.DataError, match="does not fit"):
        skep.execute("SELECT f()")
    with pytest.raises(skepdb.ProgrammingError, match="1 values for 3 rows"):
        skep.execute("SELECT g(n) FROM range(3) r(n)")


def test_a_function_may_use_another_connection_but_not_its_own(skep):
    other = skep.connect()
    for name, connection in [("outer", other), ("own", skep)]:
        skep.create_function(f"on_{name}", lambda c=connection: c.execute("SELECT 7").fetchone()[0], [], "INT")
    skep.create_function("peek", lambda: skep.in_transaction, [], "BOOLEAN")
    assert skep.execute("SELECT on_outer()").fetchone() == (7,)
    for sql in ("SELECT on_own()", "SELECT peek()"):
        with pytest.raises(skepdb.OperationalError, match="cannot use the connection that calls it"):
            skep.execute(sql)
