"""Fills a table from tuples, dicts or a frame."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from skepdb._native import quote_name
from skepdb.errors import ProgrammingError
from skepdb.frames import is_frame

if TYPE_CHECKING:
    from skepdb.connection import Connection


def quote_table(name: str) -> str:
    """`table` or `database.table`, as SQL."""
    return ".".join(quote_name(part) for part in name.split(".", 1))


@contextmanager
def without_emulation(connection: Connection) -> Iterator[None]:
    """For statements that this package writes, which Hive's refusals and lost values are not meant for."""
    emulated = connection.setting("emulate")
    connection.set("emulate", "off")
    try:
        yield
    finally:
        connection.set("emulate", emulated)


def insert(connection: Connection, table: str, rows: Any) -> int:
    with without_emulation(connection):
        if is_frame(rows):
            return insert_frame(connection, quote_table(table), rows)
        return insert_rows(connection, quote_table(table), rows)


def insert_frame(connection: Connection, table: str, frame: Any) -> int:
    source = f"frame_{uuid.uuid4().hex}"
    connection.register(source, frame)
    try:
        names = ", ".join(quote_name(name) for name, *_ in connection.execute(f"DESCRIBE {source}"))
        return connection.execute(f"INSERT INTO {table} ({names}) SELECT * FROM {source}").rowcount
    finally:
        connection.unregister(source)


def insert_rows(connection: Connection, table: str, rows: Iterable[Any]) -> int:
    remaining = iter(rows)
    first = list(itertools.islice(remaining, 1))
    if not first:
        return 0
    rows = itertools.chain(first, remaining)
    columns = ""
    if isinstance(first[0], Mapping):
        # A key that only some rows have is NULL in the others.
        records = list(rows)
        names = list(dict.fromkeys(name for record in records for name in record))
        columns = f"({', '.join(map(quote_name, names))})"
        rows = (tuple(record.get(name) for name in names) for record in records)
        width = len(names)
    elif isinstance(first[0], tuple | list):
        width = len(first[0])
    else:
        raise ProgrammingError(f"a row must be a tuple or a dict, not a {type(first[0]).__name__}")
    return connection.executemany(f"INSERT INTO {table} {columns} VALUES ({', '.join('?' * width)})", rows).rowcount
