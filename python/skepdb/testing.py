"""The pytest plugin: databases for tests, and the comparing of rows.

@skepdb.testing.database
def warehouse(skep):
    skep.executefile("schema.hql")

def test_job(warehouse):
    warehouse.insert("events", [(1, "2025-03-01")])
    warehouse.executefile("job.hql", {"ds": "2025-03-01"})
    assert_rows(warehouse.execute("SELECT * FROM totals"), [(1,)])
"""

from __future__ import annotations

import datetime
import decimal
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from skepdb.connection import Connection, connect
from skepdb.cursor import Cursor

Row = tuple[Any, ...]

# The most rows that a difference lists of each kind.
LISTED_ROWS = 20


@pytest.fixture
def skep() -> Iterator[Connection]:
    """A connection to an empty database in memory."""
    connection = connect()
    yield connection
    connection.close()


def database(build: Callable[[Connection], object]) -> Any:
    """Makes a fixture of a function that fills a database.

    The function runs once, and each test gets a connection to a private copy. Settings, functions and temporary
    tables belong to a connection, and so are not copied.
    """
    built: list[Path] = []

    @pytest.fixture(name=build.__name__)
    def fixture(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Connection]:
        if not built:
            path = tmp_path_factory.mktemp("skep") / "fixture.skep"
            original = connect(path, autocommit=True)
            try:
                build(original)
                original.commit()
            finally:
                original.close()
            built.append(path)
        connection = connect(built[0], copy=True)
        yield connection
        connection.close()

    return fixture


def assert_rows(
    cursor: Cursor, expected: Iterable[Sequence[Any] | Mapping[str, Any]], *, ordered: bool = False
) -> None:
    """Fails, with the rows that differ, unless the cursor has exactly the expected rows.

    Tuples are compared with all the columns, and dicts with those that they name. Order counts only if `ordered`.
    A float need only be close, and a date, a time or a decimal may be given as text.
    """
    __tracebackhide__ = True
    actual = cursor.fetchall()
    names = [column[0] for column in cursor.description or ()]
    given = list(expected)
    records = [row for row in given if isinstance(row, Mapping)]
    if records:
        chosen = list(dict.fromkeys(name for record in records for name in record))
        places = [place_of(name, names) for name in chosen]
        names = [names[place] for place in places]
        actual = [tuple(row[place] for place in places) for row in actual]
    wanted = [tuple(row.get(name) for name in chosen) if isinstance(row, Mapping) else tuple(row) for row in given]

    missing, unexpected = unmatched(wanted, actual)
    if missing or unexpected:
        counts = f"{len(actual)} rows, of {len(wanted)} expected: {len(missing)} missing (-), {len(unexpected)} unexpected (+)"
        raise AssertionError(f"{counts}\n{difference(names, missing, unexpected)}")
    for number, (one, other) in enumerate(zip(wanted, actual, strict=True) if ordered else ()):
        if not is_same(one, other):
            problem = f"the rows are right, but row {number + 1} is out of order: expected (-), found (+)"
            raise AssertionError(f"{problem}\n{difference(names, [one], [other])}")


def place_of(name: str, names: list[str]) -> int:
    __tracebackhide__ = True
    lowercase = [known.lower() for known in names]
    if name.lower() not in lowercase:
        raise AssertionError(f"the result has no column {name}; it has {', '.join(names)}")
    return lowercase.index(name.lower())


def is_same(wanted: Any, found: Any) -> bool:
    if isinstance(wanted, bool) != isinstance(found, bool):
        return False
    if isinstance(wanted, str) and isinstance(found, datetime.date | decimal.Decimal):
        return wanted == str(found)
    if isinstance(wanted, float | int) and isinstance(found, float | decimal.Decimal):
        if isinstance(found, decimal.Decimal):
            return decimal.Decimal(repr(wanted)) == found
        return math.isclose(wanted, found, rel_tol=1e-9) or (math.isnan(wanted) and math.isnan(found))
    if isinstance(wanted, tuple | list) and isinstance(found, tuple | list):
        return len(wanted) == len(found) and all(map(is_same, wanted, found))
    if isinstance(wanted, dict) and isinstance(found, dict):
        return wanted.keys() == found.keys() and all(is_same(wanted[key], found[key]) for key in wanted)
    return bool(wanted == found)


def unmatched(wanted: list[Row], found: list[Row]) -> tuple[list[Row], list[Row]]:
    """The rows of each side that the other lacks. Repeats count."""
    # Rows that are spelt alike are paired first, which is quick and nearly always all of them.
    common = Counter(map(repr, wanted)) & Counter(map(repr, found))
    missing = without(wanted, common.copy())
    unexpected = without(found, common)
    still_missing = []
    for row in missing:
        place = next((place for place, other in enumerate(unexpected) if is_same(row, other)), None)
        if place is None:
            still_missing.append(row)
        else:
            del unexpected[place]
    return still_missing, unexpected


def without(rows: list[Row], counts: Counter[str]) -> list[Row]:
    left = []
    for row in rows:
        counts[repr(row)] -= 1
        if counts[repr(row)] < 0:
            left.append(row)
    return left


def shown(value: Any) -> str:
    if value is None:
        return "NULL"
    return str(value) if isinstance(value, datetime.date | decimal.Decimal) else repr(value)


def difference(names: list[str], missing: list[Row], unexpected: list[Row]) -> str:
    """A table in which rows that begin alike are neighbours."""
    marked = [("-", row) for row in missing[:LISTED_ROWS]] + [("+", row) for row in unexpected[:LISTED_ROWS]]
    lines = sorted(([mark, *map(shown, row)] for mark, row in marked), key=lambda line: line[1:2])
    lines.insert(0, [" ", *names])
    widths = [max(len(line[place]) for line in lines if place < len(line)) for place in range(max(map(len, lines)))]
    table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    hidden = len(missing) + len(unexpected) - len(marked)
    return "\n".join(table + ([f"and {hidden} more"] if hidden else []))
