"""Connections. What needs another library is imported when it is first used, so that starting is quick."""

from __future__ import annotations

import _thread
import atexit
import os
import sys
from weakref import WeakSet

from skepdb import _native, errors
from skepdb.cursor import Cursor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from typing import Any

    from pyspark.sql import DataFrame, SparkSession
    from typing_extensions import Self

    from skepdb.cursor import Parameters
    from skepdb.display import Plan, ProgressBar
    from skepdb.functions import SqlType

_CONNECTIONS: WeakSet[Connection] = WeakSet()

# Opening a file takes a mutex of the whole process, which a child of `fork` must not inherit locked.
_OPENING = _thread.allocate_lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_OPENING.acquire, after_in_parent=_OPENING.release, after_in_child=_OPENING.release)


@atexit.register
def _stop_running_statements() -> None:
    """A statement on a daemon thread would otherwise leave its unfinished files behind."""
    for connection in list(_CONNECTIONS):
        if connection._native.is_busy():
            connection._native.close()


def connect(
    database: str | os.PathLike[str] = ":memory:",
    *,
    read_only: bool = False,
    copy: bool = False,
    autocommit: bool = False,
    settings: Mapping[str, object] | None = None,
    file_access: bool = True,
    allow_scripts: bool = False,
) -> Connection:
    """Opens a database file, which is created if it is missing, or else an empty database in memory.

    Args:
        read_only: Never write to it.
        copy: Open a private copy in memory, and only read the file.
        autocommit: Commit each statement by itself, unless BEGIN has opened a transaction.
        settings: What `SET` would set, such as `{"emulate": "hive4", "memory_limit": "2GB"}`.
        file_access: Whether SQL may name files.
        allow_scripts: Whether TRANSFORM may start programs.
    """
    path = os.fsdecode(database)
    # This is what an unset variable gives, and a database in memory would lose every commit.
    if not path:
        raise errors.ProgrammingError('the path is empty; for a database in memory, leave it out or give ":memory:"')
    file = None if path == ":memory:" else os.path.expanduser(path)
    try:
        with _OPENING:
            opened = _native.Database(
                file, copy=copy, read_only=read_only, file_access=file_access, allow_scripts=allow_scripts
            )
    except errors.ProgrammingError as missing:
        raise errors.OperationalError(*missing.args) from None
    connection = Connection(opened, is_durable=file is not None and not copy, autocommit=autocommit)
    for name, value in (settings or {}).items():
        connection.set(name, value)
    return connection


class _Reporter:
    """After each call into the engine, takes its progress bar away and gives its warnings."""

    def __init__(self, connection: _native.Connection) -> None:
        self.connection = connection
        self.progress_bar: ProgressBar | None = None
        if "ipykernel" in sys.modules:
            from skepdb.display import ProgressBar

            self.progress_bar = ProgressBar()
            connection.set_progress(self.progress_bar.show)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        if self.progress_bar is not None:
            self.progress_bar.clear()
        for message in self.connection.take_warnings():
            errors.warn(message)


class Connection:
    """A session on a database, with its own settings, transaction and temporary tables.

    As in `sqlite3`, a statement that changes rows begins a transaction, which lasts until `commit` or
    `rollback`. `with connection:` commits at the end of the block, or rolls back after an exception.
    """

    Warning = errors.Warning
    Error = errors.Error
    InterfaceError = errors.InterfaceError
    DatabaseError = errors.DatabaseError
    DataError = errors.DataError
    OperationalError = errors.OperationalError
    IntegrityError = errors.IntegrityError
    InternalError = errors.InternalError
    ProgrammingError = errors.ProgrammingError
    NotSupportedError = errors.NotSupportedError

    def __init__(self, database: _native.Database, *, is_durable: bool, autocommit: bool) -> None:
        """Use `skepdb.connect`."""
        self._database: _native.Database | None = database
        self._native = database.connect()
        self._is_durable = is_durable
        self._reporting = _Reporter(self._native)
        self._cursors: WeakSet[Cursor] = WeakSet()
        self._frame_names: set[str] = set()
        # The functions that take one row, and their result types, for Spark.
        self._row_functions: dict[str, tuple[Callable[..., Any], str]] = {}
        self._autocommit = autocommit
        self._native.set_implicit_transactions(not autocommit)
        _CONNECTIONS.add(self)

    def connect(self) -> Connection:
        """Opens another connection to the same database, also if that is in memory."""
        self._check_open()
        assert self._database is not None
        return Connection(self._database, is_durable=self._is_durable, autocommit=self._autocommit)

    def cursor(self) -> Cursor:
        self._check_open()
        cursor = Cursor(self)
        self._cursors.add(cursor)
        return cursor

    def execute(self, sql: str, parameters: Parameters | None = None) -> Cursor:
        """`Cursor.execute`, on a new cursor."""
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, rows: Iterable[Parameters]) -> Cursor:
        """`Cursor.executemany`, on a new cursor."""
        return self.cursor().executemany(sql, rows)

    def executescript(self, script: str, variables: Mapping[str, object] | None = None) -> Cursor:
        """Commits any open transaction, and runs a script as the `skep` program would.

        Each of `variables` is set first, as by `--hivevar`.
        """
        return self.cursor().executescript(script, variables)

    def executefile(self, path: str | os.PathLike[str], variables: Mapping[str, object] | None = None) -> Cursor:
        """`executescript`, on the text of a UTF-8 file."""
        try:
            with open(path, encoding="utf-8-sig") as file:
                return self.executescript(file.read(), variables)
        except UnicodeDecodeError as cause:
            raise errors.DataError(f"{os.fspath(path)} is not UTF-8; save it as that") from cause
        except errors.Error as error:
            error.args = (f"{os.fspath(path)}: {error}",)
            raise

    def _run_script(self, script: str, variables: Mapping[str, object]) -> None:
        self.commit()
        for name, value in variables.items():
            self.set(name if ":" in name else f"hivevar:{name}", value)
        self._native.set_implicit_transactions(False)
        try:
            with self._reporting:
                self._native.execute_script(script)
        finally:
            if self._native.is_open():
                self._native.set_implicit_transactions(not self._autocommit)

    def insert(self, table: str, rows: Any) -> int:
        """Adds tuples, dicts or a frame to a table, and returns the number of rows.

        A tuple has a value for each column, with the partition columns last. Dicts and frames go by name.
        """
        from skepdb.loading import insert

        return insert(self, table, rows)

    def explain(self, sql: str, parameters: Parameters | None = None, *, analyze: bool = False) -> Plan:
        """A statement's plan, which a notebook draws. With `analyze`, the statement is run and measured."""
        from skepdb.display import Plan

        prefix = "EXPLAIN ANALYZE FORMATTED" if analyze else "EXPLAIN FORMATTED"
        return Plan("".join(line for (line,) in self.execute(f"{prefix} {sql}", parameters)))

    @property
    def in_transaction(self) -> bool:
        return self._native.in_transaction()

    @property
    def autocommit(self) -> bool:
        """Whether each statement commits by itself. Turning it on commits any open transaction."""
        return self._autocommit

    @autocommit.setter
    def autocommit(self, is_on: bool) -> None:
        if is_on and not self._autocommit:
            self.commit()
        self._native.set_implicit_transactions(not is_on)
        self._autocommit = is_on

    def commit(self) -> None:
        if self.in_transaction:
            self.execute("COMMIT")

    def rollback(self) -> None:
        if self.in_transaction:
            self.execute("ROLLBACK")

    def set(self, name: str, value: object) -> None:
        """Does what `SET name=value` does, with the value taken as it is."""
        self._native.set(name, str(value).lower() if isinstance(value, bool) else str(value))

    def setting(self, name: str) -> str | None:
        """The value of a setting or, under a name such as `hivevar:day`, of a variable."""
        return self._native.setting(name)

    def interrupt(self) -> None:
        """From any thread, makes the statements that have begun raise OperationalError."""
        self._native.interrupt()

    def register(self, name: str, frame: Any) -> Self:
        """Lets SQL read a frame as the table `name`, without copying it where its types allow.

        It may be from pandas, Polars or pyarrow, a LazyFrame or a Dataset too, or be anything else that has
        `__arrow_c_stream__`.
        """
        from skepdb import frames

        frames.register(self._native, name, frame)
        self._frame_names.add(name.lower())
        return self

    def unregister(self, name: str) -> Self:
        self._native.unregister(name)
        self._frame_names.discard(name.lower())
        return self

    def create_function(
        self,
        name: str,
        function: Callable[..., Any],
        parameters: Sequence[SqlType] | None = None,
        returns: SqlType | None = None,
        *,
        arrow: bool = False,
        deterministic: bool = False,
    ) -> Self:
        """Lets SQL call a function. Under the name of a Java class, it is that class's stand-in.

        Args:
            function: It gets None for NULL, and is called from several threads.
            parameters: The SQL types that its arguments are cast to. By default, those of its annotations.
            returns: The SQL type of its result. By default, that of its annotation.
            arrow: It takes a pyarrow Array for each argument, and gives an array.
            deterministic: The same arguments give the same result, so that calls may be saved.
        """
        from skepdb import functions

        definition = functions.scalar(name, function, parameters, uses_arrow=arrow)
        result_type = functions.result_type(function, returns)
        self._native.create_function(definition, result_type, deterministic)
        self._row_functions.pop(name.lower(), None)
        if not arrow:
            self._row_functions[name.lower()] = (function, result_type)
        return self

    def create_aggregate(
        self,
        name: str,
        function: Callable[..., Any],
        parameters: Sequence[SqlType],
        returns: SqlType,
        *,
        arrow: bool = False,
    ) -> Self:
        """Like `create_function`, for an aggregate.

        `function` takes a list of a group's values for each argument, or with `arrow` an Array. It may also be a
        class with `step` and `finalize`, as in `sqlite3`.
        """
        from skepdb import functions

        definition = functions.aggregate(name, function, parameters, uses_arrow=arrow)
        self._native.create_aggregate(definition, functions.sql_type(returns))
        return self

    def create_table_function(
        self,
        name: str,
        function: Callable[..., Any],
        parameters: Sequence[SqlType],
        columns: Mapping[str, SqlType],
        *,
        arrow: bool = False,
    ) -> Self:
        """Like `create_function`, for a function in FROM or LATERAL VIEW.

        `function` gives a tuple for each row, or with `arrow` a frame or several. `columns` has each one's type.
        """
        from skepdb import functions

        definition = functions.table(name, function, parameters, uses_arrow=arrow)
        self._native.create_table_function(
            definition, [(column, functions.sql_type(kind)) for column, kind in columns.items()]
        )
        return self

    def on_spark(
        self, spark: SparkSession, folder: str | os.PathLike[str], sql: str, *, into: str | None = None
    ) -> DataFrame | None:
        """Runs a query, or the queries of a script, on Spark. docs/scaling-out.md has the details.

        Args:
            folder: A folder that the executors can read, to which the partitions that are needed are exported.
            into: A table to create or replace with the rows of the last query. Without it, they are returned.
        """
        from skepdb.spark import SparkRun

        return SparkRun(self, spark, folder).run(sql, into)

    def close(self) -> None:
        """Stops its statements and rolls back. Closing it again does nothing."""
        if not self._native.is_open():
            return
        is_losing_changes = self._is_durable and not self._native.is_busy() and self.in_transaction
        for cursor in list(self._cursors):
            cursor.close()
        self._native.close()
        self._database = None
        self._row_functions.clear()
        if is_losing_changes:
            errors.warn("the connection was closed in a transaction, which is rolled back; call commit() first")

    def __del__(self) -> None:
        if self._is_durable and self._native.is_open() and self.in_transaction:
            # Nothing can be imported once Python is exiting.
            message = "a connection was dropped in a transaction, which is rolled back; call commit() first"
            if sys.is_finalizing():
                sys.stderr.write(f"skepdb.Warning: {message}\n")
            else:
                errors.warn(message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if not self._native.is_open():
            return
        if kind is None:
            self.commit()
        else:
            self.rollback()

    def _check_open(self) -> None:
        if not self._native.is_open():
            # The native module knows why not.
            self._native.in_transaction()
