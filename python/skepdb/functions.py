"""Gives users' functions the shapes that the native module calls."""

from __future__ import annotations

import datetime
import inspect
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from skepdb.errors import ProgrammingError
from skepdb.frames import is_frame, library

# A type as SQL spells it, or a Python type such as `int` or `list[str]`.
SqlType = str | type | types.GenericAlias | types.UnionType

PYTHON_TYPES: dict[object, str] = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE",
    str: "STRING",
    bytes: "BINARY",
    datetime.date: "DATE",
    datetime.datetime: "TIMESTAMP",
    datetime.timedelta: "INTERVAL DAY TO SECOND",
}


@dataclass
class Definition:
    name: str
    body: Callable[..., Any]
    parameters: list[str]
    uses_arrow: bool


def sql_type(kind: Any) -> str:
    if isinstance(kind, str):
        return kind
    origin = typing.get_origin(kind)
    parts = [sql_type(part) for part in typing.get_args(kind) if part is not type(None)]
    if origin in (typing.Union, types.UnionType) and len(parts) == 1:
        return parts[0]
    if origin in (list, dict) and parts:
        return f"{'ARRAY' if origin is list else 'MAP'}<{', '.join(parts)}>"
    if kind not in PYTHON_TYPES:
        raise ProgrammingError(f'{kind!r} has no one SQL type; give the type as text, such as "DECIMAL(9,2)"')
    return PYTHON_TYPES[kind]


def annotation(function: Callable[..., Any], name: str) -> str:
    """The SQL type of a parameter, or of "return"."""
    hints = typing.get_type_hints(function) if inspect.isroutine(function) else {}
    if name not in hints:
        raise ProgrammingError(f"the function's {name} has no annotation, so give its SQL types")
    return sql_type(hints[name])


def result_type(function: Callable[..., Any], given: SqlType | None) -> str:
    return annotation(function, "return") if given is None else sql_type(given)


def define(
    name: str, function: object, body: Callable[..., Any], parameters: Sequence[SqlType], uses_arrow: bool
) -> Definition:
    if not callable(function):
        raise ProgrammingError(f"{function!r} cannot be called")
    if isinstance(parameters, str | int):
        raise ProgrammingError('the parameters must be a list of SQL types, such as ["STRING", "INT"]')
    return Definition(name, body, [sql_type(kind) for kind in parameters], uses_arrow)


def arrays_in(stream: object) -> list[Any]:
    arrow = library("pyarrow")
    return list(arrow.RecordBatchReader.from_stream(stream).read_next_batch().columns)


def scalar(
    name: str, function: Callable[..., Any], parameters: Sequence[SqlType] | None, *, uses_arrow: bool
) -> Definition:
    if parameters is None:
        parameters = [annotation(function, parameter) for parameter in inspect.signature(function).parameters]

    def on_batch(stream: object) -> object:
        arrow = library("pyarrow")
        results = function(*arrays_in(stream))
        # A ChunkedArray, or a Series of Polars or pandas.
        if hasattr(results, "__arrow_c_stream__"):
            results = arrow.chunked_array(results).combine_chunks()
        return arrow.record_batch({"result": results})

    return define(name, function, on_batch if uses_arrow else function, parameters, uses_arrow)


def aggregate(
    name: str, function: Callable[..., Any], parameters: Sequence[SqlType], *, uses_arrow: bool
) -> Definition:
    def on_group(group: Any) -> Any:
        if hasattr(function, "step"):
            state = function()
            for arguments in [arrays_in(group)] if uses_arrow else group:
                state.step(*arguments)
            return state.finalize()
        if uses_arrow:
            return function(*arrays_in(group))
        return function(*([row[place] for row in group] for place in range(len(parameters))))

    return define(name, function, on_group, parameters, uses_arrow)


def table(name: str, function: Callable[..., Any], parameters: Sequence[SqlType], *, uses_arrow: bool) -> Definition:
    def rows(*arguments: Any) -> Iterator[tuple[Any, ...]]:
        results = function(*arguments)
        # A row of one column need not be a tuple.
        for row in () if results is None else results:
            yield row if isinstance(row, tuple) else (row,)

    def frames(*arguments: Any) -> Iterable[object]:
        results = function(*arguments)
        if results is None:
            return []
        return [results] if is_frame(results) else typing.cast("Iterable[object]", results)

    return define(name, function, frames if uses_arrow else rows, parameters, uses_arrow)
