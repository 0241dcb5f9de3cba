"""The benchmark's check of answers, given answers with planted faults."""

import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "benches"))

from compare import Query, difference
from engines import DuckDB

# The names b, c and d tie on their score.
SCORES = "CREATE TABLE t AS FROM (VALUES ('a', 1), ('b', 2), ('c', 2), ('d', 2), ('e', 3)) v(name, score)"


@pytest.fixture(scope="module")
def peer(tmp_path_factory: pytest.TempPathFactory) -> Iterator[DuckDB]:
    engine = DuckDB(tmp_path_factory.mktemp("benchmark") / "peer.duckdb", threads=1)
    engine.run(SCORES)
    yield engine
    engine.close()


@pytest.mark.parametrize(
    ("sql", "right", "wrong"),
    [
        ("SELECT name FROM t ORDER BY name", ["abcde"], ["edcba", "acbde", "abcd", "abcdx"]),
        ("SELECT name FROM t ORDER BY score", ["abcde", "adbce"], ["bacde", "abced", "abbde"]),
        ("SELECT name FROM t ORDER BY abs(score) DESC -- a comment", ["ecdba"], ["abcde"]),
        ("SELECT name FROM t ORDER BY score LIMIT 4", ["adcb"], ["dcba", "abce"]),
        ("SELECT name FROM t ORDER BY score, name LIMIT 3 OFFSET 1", ["bcd"], ["cbd"]),
        ("SELECT name FROM t UNION ALL SELECT 'a' ORDER BY 1", ["aabcde"], ["abcdea"]),
        ("SELECT name FROM t", ["abcde", "edcba"], ["abcdd"]),
        ("SELECT name FROM (SELECT * FROM t ORDER BY name) WHERE name <> 'order by'", ["edcba"], ["edcbb"]),
    ],
)
def test_rows_must_be_in_order_except_where_they_tie(
    peer: DuckDB, sql: str, right: list[str], wrong: list[str]
) -> None:
    query = Query("planted", [sql])
    want = peer.run(sql).rows
    for names in right + wrong:
        got = [[name] for name in names]
        assert (difference(got, want, query, peer) is None) == (names in right), names


def test_the_order_is_checked_in_a_query_of_several_statements(peer: DuckDB) -> None:
    query = Query("planted", ["create view v as from t", "select name from v order by score", "drop view v"])
    want = [[name] for name in "abcde"]
    assert difference([[name] for name in "adcbe"], want, query, peer) is None
    assert difference([[name] for name in "edcba"], want, query, peer) is not None
