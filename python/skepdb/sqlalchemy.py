"""The SQLAlchemy 2 dialect: `create_engine("skep:///path")`, or `"skep://"` for a database in memory.

The URL's query may have the flags of `skepdb.connect`. Any other key is a setting: `?read_only=true&emulate=hive4`.
"""

from __future__ import annotations

import json
import re
import threading
from types import ModuleType
from typing import Any, NamedTuple

from sqlalchemy import exc, util
from sqlalchemy.engine import URL, Connection, default, reflection
from sqlalchemy.engine.interfaces import ConnectArgsType, DBAPIConnection, IsolationLevel, ReflectedColumn
from sqlalchemy.sql import compiler

import skepdb
from skepdb.sqlalchemy_sql import SPELLINGS, SkepCompiler, SkepDDLCompiler, SkepPreparer, SkepTypeCompiler
from skepdb.sqlalchemy_types import COLUMN_TYPES, reflected_type

FLAGS = ("read_only", "copy", "file_access", "allow_scripts")

TABLES = ("BASE TABLE", "EXTERNAL TABLE")
TEMPORARY_TABLES = ("LOCAL TEMPORARY",)
VIEWS = ("VIEW",)
MATERIALIZED_VIEWS = ("MATERIALIZED VIEW",)

IN_SCHEMA = "table_schema = lower(coalesce(?, current_database()))"


class ReflectedConstraint(NamedTuple):
    name: str
    columns: list[str]
    # Only a check has this, and only a foreign key the rest.
    condition: str
    parent_schema: str
    parent: str
    parent_columns: list[str]


def spelt(name: str, spellings: list[str]) -> str:
    return next((spelling for spelling in spellings if spelling.lower() == name), name)


class SkepDialect(default.DefaultDialect):
    name = "skep"
    driver = "skepdb"
    default_paramstyle = "qmark"
    supports_statement_cache = True

    statement_compiler = SkepCompiler
    ddl_compiler = SkepDDLCompiler
    type_compiler_cls = SkepTypeCompiler
    preparer: type[compiler.IdentifierPreparer] = SkepPreparer
    colspecs = COLUMN_TYPES

    supports_native_boolean = True
    supports_native_decimal = True
    supports_multivalues_insert = True
    supports_comments = True
    inline_comments = True
    supports_default_metavalue = True
    supports_empty_insert = False
    insert_returning = update_returning = delete_returning = True
    # No column numbers itself.
    postfetch_lastrowid = False
    returns_native_bytes = True

    def __init__(self, json_serializer: Any = None, json_deserializer: Any = None, **options: Any) -> None:
        super().__init__(**options)
        self._json_serializer = json_serializer
        self._json_deserializer = json_deserializer
        # An engine has one database in memory, which all of its connections share.
        self._in_memory: skepdb.Connection | None = None
        self._opening = threading.Lock()

    @classmethod
    def import_dbapi(cls) -> ModuleType:
        return skepdb

    def create_connect_args(self, url: URL) -> ConnectArgsType:
        if url.host or url.username or url.port:
            raise exc.ArgumentError("a skep URL has no host: write skep:///relative/path or skep:////absolute/path")
        settings = dict(url.query)
        flags = {flag: util.asbool(settings.pop(flag)) for flag in FLAGS if flag in settings}
        return [url.database or ":memory:"], {**flags, "settings": settings}

    def connect(self, *arguments: Any, **options: Any) -> Any:
        if arguments[0] != ":memory:" and not options.get("copy"):
            return skepdb.connect(*arguments, **options)
        with self._opening:
            self._in_memory = self._in_memory or skepdb.connect(*arguments, **options)
        connection = self._in_memory.connect()
        for name, value in options.get("settings", {}).items():
            connection.set(name, value)
        return connection

    def is_disconnect(self, e: Exception, connection: Any, cursor: Any) -> bool:
        return isinstance(e, skepdb.ProgrammingError) and str(e).startswith("the connection ")

    def get_isolation_level_values(self, dbapi_conn: DBAPIConnection) -> list[IsolationLevel]:
        """Snapshot isolation goes by the name that PostgreSQL gives it."""
        return ["REPEATABLE READ", "AUTOCOMMIT"]

    def get_isolation_level(self, dbapi_connection: DBAPIConnection) -> IsolationLevel:
        return "REPEATABLE READ"

    def set_isolation_level(self, dbapi_connection: DBAPIConnection, level: IsolationLevel) -> None:
        dbapi_connection.autocommit = level == "AUTOCOMMIT"

    def detect_autocommit_setting(self, dbapi_conn: DBAPIConnection) -> bool:
        return bool(dbapi_conn.autocommit)

    def _get_server_version_info(self, connection: Connection) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", skepdb.__version__)))

    def _get_default_schema_name(self, connection: Connection) -> str:
        return str(connection.exec_driver_sql("SELECT current_database()").scalar())

    # Reflection. What Hive calls a database, SQLAlchemy calls a schema.

    @reflection.cache
    def get_schema_names(self, connection: Connection, **options: Any) -> list[str]:
        return list(connection.exec_driver_sql("SHOW DATABASES").scalars())

    def _names(self, connection: Connection, schema: str | None, kinds: tuple[str, ...]) -> list[str]:
        sql = f"SELECT table_name, table_type FROM information_schema.tables WHERE {IN_SCHEMA} ORDER BY 1"
        names = [name for name, kind in connection.exec_driver_sql(sql, (schema,)) if kind in kinds]
        spellings = self._spellings(connection, schema, None)
        return [spelt(name, spellings.get(name, [])[:1]) for name in names]

    def _spellings(self, connection: Connection, schema: str | None, table: str | None) -> dict[str, list[str]]:
        """The names that tables were created with, where those had capitals: of one table, or of all."""
        sql = f"""SELECT table_schema, table_name FROM sys.tables WHERE {IN_SCHEMA}
            AND table_name = coalesce(lower(?), table_name) AND instr(create_statement, '{SPELLINGS}') > 0"""
        spellings = {}
        for database, name in connection.exec_driver_sql(sql, (schema, table)).all():
            show = f"SHOW TBLPROPERTIES {skepdb.quote_name(database)}.{skepdb.quote_name(name)}"
            properties = {key: value for key, value in connection.exec_driver_sql(show)}
            spellings[name] = json.loads(properties.get(SPELLINGS, "[]"))
        return spellings

    @reflection.cache
    def get_table_names(self, connection: Connection, schema: str | None = None, **options: Any) -> list[str]:
        return self._names(connection, schema, TABLES)

    @reflection.cache
    def get_temp_table_names(self, connection: Connection, schema: str | None = None, **options: Any) -> list[str]:
        return self._names(connection, schema, TEMPORARY_TABLES)

    @reflection.cache
    def get_view_names(self, connection: Connection, schema: str | None = None, **options: Any) -> list[str]:
        return self._names(connection, schema, VIEWS)

    @reflection.cache
    def get_materialized_view_names(
        self, connection: Connection, schema: str | None = None, **options: Any
    ) -> list[str]:
        return self._names(connection, schema, MATERIALIZED_VIEWS)

    def get_temp_view_names(self, connection: Connection, schema: str | None = None, **options: Any) -> list[str]:
        return []

    def _rows_about(
        self, connection: Connection, columns: str, source: str, table: str, schema: str | None
    ) -> list[Any]:
        """The rows of a table of `information_schema` that are about one table, which must exist."""
        sql = f"SELECT {columns} FROM information_schema.{source} WHERE {IN_SCHEMA} AND table_name = lower(?)"
        rows = list(connection.exec_driver_sql(sql, (schema, str(table))))
        if not rows:
            raise exc.NoSuchTableError(f"{schema}.{table}" if schema else table)
        return rows

    @reflection.cache
    def has_table(self, connection: Connection, table_name: str, schema: str | None = None, **options: Any) -> bool:
        self._ensure_has_table_connection(connection)
        sql = f"SELECT count(*) > 0 FROM information_schema.tables WHERE {IN_SCHEMA} AND table_name = lower(?)"
        return bool(connection.exec_driver_sql(sql, (schema, table_name)).scalar())

    @reflection.cache
    def get_columns(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> list[ReflectedColumn]:
        wanted = "ordinal_position, column_name, data_type, is_nullable, column_default, comment"
        spellings = self._spellings(connection, schema, table_name).get(table_name.lower(), [])
        return [
            ReflectedColumn(
                name=spelt(name, spellings[1:]),
                type=reflected_type(sql_type),
                nullable=is_nullable == "YES",
                default=default,
                comment=comment,
            )
            for _, name, sql_type, is_nullable, default, comment in sorted(
                self._rows_about(connection, wanted, "columns", table_name, schema)
            )
        ]

    @reflection.cache
    def get_view_definition(
        self, connection: Connection, view_name: str, schema: str | None = None, **options: Any
    ) -> str:
        return str(self._rows_about(connection, "view_definition", "views", view_name, schema)[0][0])

    @reflection.cache
    def get_table_comment(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> Any:
        return {"text": self._rows_about(connection, "comment", "tables", table_name, schema)[0][0]}

    def get_indexes(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> list[Any]:
        self._rows_about(connection, "1", "tables", table_name, schema)
        return []

    def _constraints(
        self, connection: Connection, kind: str, table: str, schema: str | None
    ) -> list[ReflectedConstraint]:
        """The table's constraints of one kind, by name. The table must exist."""
        self._rows_about(connection, "1", "tables", table, schema)
        sql = f"""SELECT constraint_name, collect_list(column_name ORDER BY ordinal_position), max(check_clause),
                max(referenced_table_schema), max(referenced_table_name),
                collect_list(referenced_column_name ORDER BY ordinal_position)
            FROM information_schema.table_constraints
            LEFT JOIN information_schema.key_column_usage USING (table_schema, table_name, constraint_name)
            WHERE {IN_SCHEMA} AND table_name = lower(?) AND constraint_type = ? GROUP BY 1 ORDER BY 1"""
        spellings = self._spellings(connection, schema, table).get(table.lower(), [])[1:]
        return [
            ReflectedConstraint(spelt(name, spellings[::-1]), [spelt(it, spellings) for it in columns], *rest)
            for name, columns, *rest in connection.exec_driver_sql(sql, (schema, str(table), kind))
        ]

    @reflection.cache
    def get_pk_constraint(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> Any:
        keys = self._constraints(connection, "PRIMARY KEY", table_name, schema)
        if not keys:
            return {"name": None, "constrained_columns": []}
        return {"name": keys[0].name, "constrained_columns": keys[0].columns}

    @reflection.cache
    def get_unique_constraints(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> list[Any]:
        return [
            {"name": key.name, "column_names": key.columns}
            for key in self._constraints(connection, "UNIQUE", table_name, schema)
        ]

    @reflection.cache
    def get_check_constraints(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> list[Any]:
        checks = self._constraints(connection, "CHECK", table_name, schema)
        return [{"name": check.name, "sqltext": check.condition} for check in checks]

    @reflection.cache
    def get_foreign_keys(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> list[Any]:
        keys: list[Any] = []
        for key in self._constraints(connection, "FOREIGN KEY", table_name, schema):
            spellings = self._spellings(connection, key.parent_schema, key.parent).get(key.parent, [])
            is_beside = schema is None and key.parent_schema == self.default_schema_name
            keys.append(
                {
                    "name": key.name,
                    "constrained_columns": key.columns,
                    "referred_schema": None if is_beside else key.parent_schema,
                    "referred_table": spelt(key.parent, spellings[:1]),
                    "referred_columns": [spelt(name, spellings[1:]) for name in key.parent_columns],
                    "options": {},
                }
            )
        return keys
