"""skep's types as SQLAlchemy's."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from typing import Any

from sqlalchemy import types
from sqlalchemy.engine import Dialect

Processor = Callable[[Any], Any]


class TINYINT(types.SmallInteger):
    __visit_name__ = "TINYINT"


class Nested(types.UserDefinedType[Any]):
    """An ARRAY, a MAP or a STRUCT, as SQL spells it. Its values are lists and dicts."""

    cache_ok = True
    hashable = False

    def __init__(self, sql: str) -> None:
        self.sql = sql

    def get_col_spec(self, **options: Any) -> str:
        return self.sql

    @property
    def python_type(self) -> type:
        return list if self.sql.startswith("ARRAY") else dict


class _Date(types.Date):
    def literal_processor(self, dialect: Dialect) -> Processor:
        return lambda day: f"DATE '{day.isoformat()[:10]}'"

    def bind_processor(self, dialect: Dialect) -> Processor:
        return lambda value: value.date() if isinstance(value, datetime.datetime) else value


class _DateTime(types.DateTime):
    def literal_processor(self, dialect: Dialect) -> Processor:
        return lambda time: f"TIMESTAMP '{time}'"


class _Time(types.Time):
    """skep has no type for a time of day, so it is stored as text."""

    def result_processor(self, dialect: Dialect, coltype: object) -> Processor:
        return lambda text: None if text is None else datetime.time.fromisoformat(text)


class _Binary(types.LargeBinary):
    def literal_processor(self, dialect: Dialect) -> Processor:
        return lambda value: f"x'{value.hex()}'"


COLUMN_TYPES: dict[Any, Any] = {
    types.Date: _Date,
    types.DateTime: _DateTime,
    types.Time: _Time,
    types.LargeBinary: _Binary,
}

REFLECTED: dict[str, Callable[..., types.TypeEngine[Any]]] = {
    "BOOLEAN": types.BOOLEAN,
    "TINYINT": TINYINT,
    "SMALLINT": types.SMALLINT,
    "INT": types.INTEGER,
    "BIGINT": types.BIGINT,
    "FLOAT": types.REAL,
    "DOUBLE": types.DOUBLE,
    "DECIMAL": types.DECIMAL,
    "STRING": types.TEXT,
    "VARCHAR": types.VARCHAR,
    "CHAR": types.CHAR,
    "BINARY": types.BLOB,
    "DATE": types.DATE,
    "TIMESTAMP": types.TIMESTAMP,
}


def reflected_type(sql: str) -> types.TypeEngine[Any]:
    sql = sql.upper() if sql.isascii() else sql
    name, _, sizes = sql.rstrip(")").partition("(")
    if name not in REFLECTED:
        return Nested(sql)
    return REFLECTED[name](*(int(size) for size in sizes.split(",") if size))
