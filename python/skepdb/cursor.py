"""Cursors: a statement's result as rows, or as a frame."""

from __future__ import annotations

import sys

from skepdb import _native
from skepdb.errors import ProgrammingError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence
    from typing import Any, TypeAlias

    import pandas
    import polars
    import pyarrow
    from typing_extensions import Self

    from skepdb.connection import Connection

    Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any]
    Row: TypeAlias = tuple[Any, ...]
    ColumnDescription: TypeAlias = tuple[str, str, None, int | None, int | None, int | None, None]

# How many rows a notebook or a prompt shows.
SHOWN_ROWS = 20


class Cursor:
    """Runs statements on its connection, and holds the result of the last one.

    Rows are computed as they are fetched, from one snapshot, so a large result takes little memory.
    """

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        """How many rows `fetchmany` gives by default."""
        self.rowcount = -1
        """The rows that the last statement inserted, updated, deleted or exported, and otherwise -1."""
        self.lastrowid: None = None
        self._rows: _native.Rows | None = None
        self._is_closed = False

    def execute(self, sql: str, parameters: Parameters | None = None) -> Self:
        """Runs a statement, with a value for each `?`, `$1` or `:name`.

        Without parameters there may be several statements. The result is that of the last.
        """
        self._reset()
        statements = _native.split(sql) if ";" in sql else []
        if len(statements) > 1 and parameters is not None and len(parameters) > 0:
            raise ProgrammingError("several statements cannot share parameters; run them one at a time")
        # A lone statement stays as it was written, so that the positions in its errors are right.
        for statement in statements if len(statements) > 1 else [sql]:
            self._run(statement, () if parameters is None else parameters)
        return self

    def _run(self, sql: str, parameters: Parameters) -> None:
        # The rows of an earlier statement of the same text are computed, for they may fail.
        while self._rows is not None and self._rows.is_query and self.fetchmany(10_000):
            pass
        with self.connection._reporting:
            self._rows = self.connection._native.execute(sql, parameters)
        self.rowcount = self._rows.rows_changed

    def executemany(self, sql: str, rows: Iterable[Parameters]) -> Self:
        """Runs a statement for each row of parameters: for all of them, or for none."""
        self._reset()
        with self.connection._reporting:
            self.rowcount = self.connection._native.execute_many(sql, rows)
        return self

    def executescript(self, script: str, variables: Mapping[str, object] | None = None) -> Self:
        """Does what `Connection.executescript` says."""
        self._reset()
        self.connection._run_script(script, variables or {})
        return self

    @property
    def description(self) -> tuple[ColumnDescription, ...] | None:
        """For each column: its name, its SQL type, and its length or its precision and scale."""
        if self._rows is None or not self._rows.is_query:
            return None
        return tuple(_describe(name, sql_type) for name, sql_type in self._rows.columns)

    def fetchone(self) -> Row | None:
        rows = self.fetchmany(1)
        return rows[0] if rows else None

    def fetchmany(self, size: int | None = None) -> list[Row]:
        size = self.arraysize if size is None else size
        if size < 0:
            raise ProgrammingError(f"cannot fetch {size} rows")
        with self.connection._reporting:
            return self._result().fetch(size)

    def fetchall(self) -> list[Row]:
        return self.fetchmany(sys.maxsize)

    def __iter__(self) -> Iterator[Row]:
        return self

    def __next__(self) -> Row:
        row = self.fetchone()
        if row is None:
            raise StopIteration
        return row

    def arrow(self) -> pyarrow.Table:
        """The rows that are left, as a pyarrow Table."""
        from skepdb.frames import library

        return library("pyarrow").table(self._collect(self._names(), string_views=False))

    def df(self) -> pandas.DataFrame:
        """The rows that are left, as a pandas DataFrame. No value is rounded or cut."""
        from skepdb import frames

        frames.library("pandas")
        stream = self._collect(frames.distinct(self._names()), string_views=False)
        return frames.to_pandas(frames.library("pyarrow").table(stream))

    def pl(self) -> polars.DataFrame:
        """The rows that are left, as a Polars DataFrame."""
        from skepdb import frames

        make_frame = frames.library("polars").DataFrame
        frame: polars.DataFrame = make_frame(self._collect(frames.distinct(self._names()), string_views=True))
        return frame

    def batches(self, *, nanoseconds: bool = False) -> pyarrow.RecordBatchReader:
        """The rows that are left, as Arrow batches that are computed as they are read.

        Times count microseconds, unless `nanoseconds` is true. One that the unit cannot hold is an error.
        """
        from skepdb.frames import library

        return library("pyarrow").RecordBatchReader.from_stream(self._result().stream(nanoseconds))

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """Lets any library that knows Arrow read the rows that are left."""
        return self._result().stream(False).__arrow_c_stream__(requested_schema)

    def setinputsizes(self, sizes: Sequence[object]) -> None:
        """Does nothing, as DB-API allows."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Does nothing, as DB-API allows."""

    def close(self) -> None:
        """Ends the statement and frees its locks."""
        self._release()
        self._is_closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        from skepdb import display

        if self.description is None:
            return f"<skepdb.Cursor, rowcount {self.rowcount}>"
        return display.text_table(self._result().columns, *self._result().preview(SHOWN_ROWS))

    def _repr_html_(self) -> str | None:
        from skepdb import display

        if self.description is None:
            return None
        rows = self._result()
        if self._names() == [display.PLAN_COLUMN]:
            return display.html_lines(rows.preview(sys.maxsize)[0])
        return display.html_table(rows.columns, *rows.preview(SHOWN_ROWS))

    def _names(self) -> list[str]:
        return [name for name, _ in self._result().columns]

    def _collect(self, names: list[str], *, string_views: bool) -> _native.ArrowStream:
        with self.connection._reporting:
            return self._result().collect(names, string_views)

    def _result(self) -> _native.Rows:
        if self._rows is None or not self._rows.is_query:
            self._check_open()
            raise ProgrammingError("there are no rows to fetch: the last statement was not a query")
        return self._rows

    def _check_open(self) -> None:
        if self._is_closed:
            raise ProgrammingError("the cursor is closed")

    def _reset(self) -> None:
        self._check_open()
        self._release()
        self.rowcount = -1

    def _release(self) -> None:
        rows = self._rows
        self._rows = None
        if rows is not None:
            with self.connection._reporting:
                rows.close()


def _describe(name: str, sql_type: str) -> ColumnDescription:
    kind, _, rest = sql_type.partition("(")
    if kind == "DECIMAL":
        precision, scale = rest.rstrip(")").split(",")
        return (name, sql_type, None, None, int(precision), int(scale), None)
    length = int(rest.rstrip(")")) if kind in ("CHAR", "VARCHAR") else None
    return (name, sql_type, None, length, None, None, None)
