"""Runs a script with Spark computing its queries.

Every statement has the effect on the database that it would have in skep. The query within an INSERT or a
CREATE TABLE ... AS is sent to Spark, and skep writes the rows that come back. Any other statement runs in skep.

Invariant: none of the user's own Spark tables or settings is touched. The queries run in a new session, on tables
in databases whose names begin with `skep_`.
"""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from skepdb import _native, spark_exports, sql_text
from skepdb._native import quote_name
from skepdb.errors import Error, ProgrammingError
from skepdb.loading import quote_table, without_emulation
from skepdb.spark_exports import TableName, digest, local_path

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from skepdb.connection import Connection

SESSION_SETTINGS = {
    # Without this, Spark sorts even files that are declared to be sorted.
    "spark.sql.legacy.bucketedTableScan.outputOrdering": "true",
    # skep has filled the variables in, and what is left of `${` is text.
    "spark.sql.variable.substitute": "false",
    # skep's times have no zone.
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}

# The names of the partitions that are needed of each table, or None for all of them. The one partition of a table
# that is not partitioned has an empty name.
Needs = dict[TableName, set[str] | None]


def spark_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def spark_string(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


class SparkRun:
    def __init__(self, connection: Connection, spark: SparkSession, folder: str | os.PathLike[str]) -> None:
        if "://" in os.fspath(folder):
            raise ProgrammingError("the folder must be a path that this machine and the executors both have")
        self.connection = connection
        self.folder = Path(folder).expanduser().resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.session = spark.newSession()
        for key, value in spark.sql("SET").collect():
            if spark.conf.isModifiable(key):
                self.session.conf.set(key, spark.conf.get(key) or value)
        for key, value in SESSION_SETTINGS.items():
            self.session.conf.set(key, value)
        # The kind of each of skep's tables, as of the query that is being sent.
        self.kinds: dict[TableName, str] = {}

    def run(self, script: str, into: str | None) -> DataFrame | None:
        statements = _native.split(script)
        ends_in_query = bool(statements) and sql_text.is_query(statements[-1])
        if into is not None and not ends_in_query:
            raise ProgrammingError("there is nothing to load: the last statement is not a query")
        self.connection.commit()
        for statement in statements[:-1] if ends_in_query else statements:
            self.run_statement(statement)
        if not ends_in_query:
            return None
        query = self.connection._native.substitute(statements[-1])
        if into is None:
            return self.compute(query)
        self.write([(f"CREATE OR REPLACE TABLE {quote_table(into)} AS", query)])
        return None

    def run_statement(self, statement: str) -> None:
        if sql_text.is_query(statement):
            self.compute(self.connection._native.substitute(statement)).write.format("noop").mode("append").save()
        elif sql_text.writes_of_queries(statement):
            self.write(sql_text.writes_of_queries(self.connection._native.substitute(statement)))
        else:
            self.connection.executescript(statement)

    def write(self, writes: list[tuple[str, str]]) -> None:
        """Runs each query on Spark, and then all the writes as one statement."""
        with ExitStack() as cleanup:
            branches = []
            for head, query in writes:
                results = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="result-", dir=self.folder)))
                # The executors may run as another user, who has the shared folder's rights.
                results.chmod(self.folder.stat().st_mode)
                branches.append(f"{head} {self.bring_back(query, results / 'rows')}")
            # Each branch of a multi-insert names its own source, so they need a transaction to be one.
            script = branches[0] if len(branches) == 1 else ";\n".join(["BEGIN", *branches, "COMMIT"])
            try:
                with without_emulation(self.connection):
                    self.connection.executescript(script)
            except BaseException:
                self.connection.rollback()
                raise

    def bring_back(self, query: str, folder: Path) -> str:
        """Has Spark write the query's rows to a folder, and returns a query for skep that reads them."""
        frame = self.compute(query)
        names = self.column_names(query) or frame.columns
        frame.toDF(*(f"c{place}" for place in range(len(names)))).write.parquet(f"file:{folder}")
        items = ", ".join(f"c{place} AS {quote_name(name)}" for place, name in enumerate(names))
        return f"SELECT {items} FROM read_parquet({local_path(folder)})"

    def column_names(self, query: str) -> list[str] | None:
        """The names that skep would give the columns, if it knows the query's syntax."""
        try:
            return [name for name, *_ in self.connection.execute(f"DESCRIBE {query}")]
        except Error:
            return None

    def compute(self, query: str) -> DataFrame:
        with self.one_snapshot():
            listed = self.connection.execute(
                "SELECT table_schema, table_name, table_type FROM information_schema.tables"
            )
            self.kinds = {TableName(database, name): kind for database, name, kind in listed}
            [(current,)] = self.connection.execute("SELECT current_database()")
            needs = self.needs(query, current)
            views = [table for table in needs if self.kinds[table] == "VIEW"]
            with without_emulation(self.connection):
                for table in needs.keys() - views:
                    self.send_table(table, needs[table])
                self.send_frames_and_functions([query, *(self.view_text(view)[0] for view in views)])
            # A view reads fewer tables than any view that reads it.
            for view in sorted(views, key=lambda view: len(self.named_in(*self.view_text(view)))):
                self.send_view(view)
        self.use(current)
        return self.session.sql(self.translated(query))

    @contextmanager
    def one_snapshot(self) -> Iterator[None]:
        is_own = not self.connection.in_transaction
        if is_own:
            self.connection.execute("BEGIN")
        try:
            yield
        finally:
            if is_own:
                self.connection.rollback()

    def needs(self, query: str, database: str) -> Needs:
        try:
            [(text,)] = self.connection.execute(f"EXPLAIN DEPENDENCY {query}")
        except Error:
            # It may be in a syntax that only Spark knows. Any table that it names is sent whole.
            return dict.fromkeys(self.named_in(query, database))
        found = json.loads(text)
        read = {entry["tablename"] for entry in found["input_tables"]}
        partitions = [entry["partitionName"] for entry in found["input_partitions"]]
        needs: Needs = {}
        for table in self.kinds:
            prefix = f"{table.database}@{table.name}"
            if prefix in read:
                needs[table] = {""} | {name[len(prefix) + 1 :] for name in partitions if name.startswith(f"{prefix}@")}
        # A table that skep never binds, as in an unused WITH clause, must still exist for Spark.
        return {table: needs.get(table, set()) for table in needs.keys() | self.named_in(query, database)}

    def named_in(self, sql: str, database: str) -> set[TableName]:
        """The tables that the text may name, and those that their views may."""
        named: set[TableName] = set()
        pending = [(sql, database)]
        while pending:
            text, home = pending.pop()
            candidates = {TableName(home, token.name) for token in sql_text.tokens(text)}
            candidates |= {TableName(first.name, second.name) for first, second in sql_text.qualified_names(text)}
            new = (candidates & self.kinds.keys()) - named
            named |= new
            pending += [self.view_text(table) for table in new if self.kinds[table] == "VIEW"]
        return named

    def view_text(self, view: TableName) -> tuple[str, str]:
        """Its query, and the database in which that looks for tables."""
        sql = "SELECT view_definition, default_schema FROM information_schema.views WHERE table_schema = ? AND table_name = ?"
        [(text, database)] = self.connection.execute(sql, (view.database, view.name))
        return text, database

    def database_name(self, database: str) -> str:
        return f"skep_{digest(str(self.folder), database)}"

    def use(self, database: str) -> None:
        name = self.database_name(database)
        self.session.sql(f"CREATE DATABASE IF NOT EXISTS {name} LOCATION {spark_string(f'file:{self.folder / name}')}")
        self.session.sql(f"USE {name}")

    def translated(self, sql: str) -> str:
        """The text with Spark's names for skep's databases."""
        for first, second in reversed(list(sql_text.qualified_names(sql))):
            if TableName(first.name, second.name) in self.kinds:
                sql = sql[: first.start] + self.database_name(first.name) + sql[first.start + len(first.text) :]
        return sql

    def forget(self, table: TableName) -> str:
        """Drops Spark's table or view of that name, which leaves its files. Returns the name."""
        self.use(table.database)
        name = f"{self.database_name(table.database)}.{spark_name(table.name)}"
        if self.session.catalog.tableExists(name):
            is_view = self.session.catalog.getTable(name).tableType == "VIEW"
            self.session.sql(f"DROP {'VIEW' if is_view else 'TABLE'} {name}")
        return name

    def send_table(self, table: TableName, wanted: set[str] | None) -> None:
        partitions = spark_exports.partitions_of(self.connection, table, self.kinds[table])
        partitions = [it for it in partitions if wanted is None or it.name in wanted]
        exports = [spark_exports.export(self.connection, self.folder, table, it) for it in partitions]
        first = exports[0] if exports else spark_exports.export_definition(self.connection, self.folder, table)

        name = self.forget(table)
        location = spark_string(f"file:{spark_exports.table_folder(first)}")
        self.session.sql(f"CREATE TABLE {name} {spark_exports.spark_definition(first)} LOCATION {location}")
        clauses = []
        for exported in exports:
            for folder in spark_exports.data_folders(exported):
                levels = [
                    level.split("=", 1) for level in folder.relative_to(spark_exports.table_folder(exported)).parts
                ]
                spec = ", ".join(f"{spark_name(unquote(key))} = {partition_value(value)}" for key, value in levels)
                if spec:
                    clauses.append(f"PARTITION ({spec}) LOCATION {spark_string(f'file:{folder}')}")
        if clauses:
            self.session.sql(f"ALTER TABLE {name} ADD {' '.join(clauses)}")

    def send_view(self, view: TableName) -> None:
        text, database = self.view_text(view)
        columns = ", ".join(spark_name(column) for (column,) in self.connection.execute(f"SHOW COLUMNS IN {view.sql}"))
        name = self.forget(view)
        self.use(database)
        self.session.sql(f"CREATE VIEW {name} ({columns}) AS {self.translated(text)}")

    def send_frames_and_functions(self, texts: list[str]) -> None:
        words = {token.name for text in texts for token in sql_text.tokens(text)}
        for name in words & self.connection._frame_names:
            file = self.folder / f"frame-{digest(name)}.parquet"
            self.connection.execute(f"COPY (SELECT * FROM {quote_name(name)}) TO {local_path(file)}")
            self.session.read.parquet(f"file:{file}").createOrReplaceTempView(spark_name(name))
        for name in words & self.connection._row_functions.keys():
            function, returns = self.connection._row_functions[name]
            self.session.udf.register(name, function, returns)


def partition_value(folder_value: str) -> str:
    return "NULL" if folder_value == "__HIVE_DEFAULT_PARTITION__" else spark_string(unquote(folder_value))
