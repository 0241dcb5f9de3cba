"""pandas, Polars and Arrow: frames as tables, and results as frames. All pass through Arrow's C stream."""

from __future__ import annotations

import importlib
import math
import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import reduce
from types import ModuleType
from typing import Any

from skepdb import _native
from skepdb.errors import DataError, ProgrammingError

# A column's number, a test such as "<=", "in" or "is null", and the test's value.
Condition = tuple[int, str, Any]

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "!=": operator.ne,
}


def library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as missing:
        raise ModuleNotFoundError(f"this needs {name}: pip install {name}", name=name) from missing


def is_instance(value: object, module: str, class_name: str) -> bool:
    """Nothing is imported: a value cannot be of a library that has not been."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], class_name))


def is_frame(value: object) -> bool:
    return (
        hasattr(value, "__arrow_c_stream__")
        or is_instance(value, "pandas", "DataFrame")
        or is_instance(value, "polars", "LazyFrame")
        or is_instance(value, "pyarrow.dataset", "Dataset")
    )


def register(connection: _native.Connection, name: str, frame: Any) -> None:
    if is_instance(frame, "pandas", "Series") or is_instance(frame, "polars", "Series"):
        frame = frame.to_frame()
    if is_instance(frame, "polars", "DataFrame") or is_instance(frame, "polars", "LazyFrame"):
        schema = frame.collect_schema()
        frame = frame.cast({name: portable(kind) for name, kind in schema.items() if portable(kind) != kind})
    if is_instance(frame, "pandas", "DataFrame"):
        connection.register_scanner(name, PandasScanner(frame))
    elif is_instance(frame, "polars", "LazyFrame"):
        connection.register_scanner(name, LazyFrameScanner(frame))
    elif is_instance(frame, "pyarrow.dataset", "Dataset"):
        connection.register_scanner(name, DatasetScanner(frame))
    elif not hasattr(frame, "__arrow_c_stream__"):
        raise ProgrammingError(f"a {type(frame).__name__} is not a frame: it has no __arrow_c_stream__")
    # What has a length is in memory. Anything else may be endless.
    elif hasattr(frame, "__len__"):
        connection.register_held(name, frame)
    else:
        connection.register_stream(name, frame)


def portable(kind: Any) -> Any:
    """A Polars type without the parts that Polars exports in a form of its own."""
    polars = library("polars")
    if isinstance(kind, polars.List):
        return polars.List(portable(kind.inner))
    if isinstance(kind, polars.Struct):
        return polars.Struct({field.name: portable(field.dtype) for field in kind.fields})
    if kind == polars.Object:
        raise DataError("SQL has no type for a column of Python objects")
    if kind == polars.Int128:
        return polars.Decimal(38, 0)
    return polars.String if kind == polars.Null else kind


class Scanner(ABC):
    """A frame that is asked for its rows by each query."""

    rows: int | None = None
    is_streamed = False
    """Whether the batches are made as they are read, or are in memory."""

    @abstractmethod
    def no_rows(self) -> object:
        """An Arrow stream that has the columns."""

    @abstractmethod
    def scan(self, columns: list[int], conditions: list[Condition]) -> object:
        """An Arrow stream of these columns. The engine tests the conditions again, so any may be ignored."""


class PandasScanner(Scanner):
    """Converts a column when a query first asks for it. Numbers and Arrow's strings are not copied."""

    def __init__(self, frame: Any) -> None:
        self.arrow = library("pyarrow")
        self.rows = len(frame)
        # An index that has a name is data, as the key of a `groupby` is.
        named = [name for name in frame.index.names if name is not None and name not in frame.columns]
        self.names = [str(name) for name in [*named, *frame.columns]]
        self.columns = [frame.index.get_level_values(name).to_series() for name in named]
        self.columns += [column for _, column in frame.items()]
        self.arrays: dict[int, Any] = {}

    def no_rows(self) -> object:
        arrays = [self.arrow.array([], self.type_of(number)) for number in range(len(self.columns))]
        return self.arrow.Table.from_arrays(arrays, self.names)

    def type_of(self, number: int) -> Any:
        column = self.columns[number]
        if column.dtype != object:
            return self.convert(number, column.iloc[:0]).type
        # Only the values can say what Python objects are. For strings, the first does.
        if isinstance(next((value for value in column.to_numpy()[:100] if value is not None), None), str):
            return self.arrow.string()
        return self.array(number).type

    def array(self, number: int) -> Any:
        if number not in self.arrays:
            self.arrays[number] = self.convert(number, self.columns[number])
        return self.arrays[number]

    def convert(self, number: int, column: Any) -> Any:
        # Arrow would give these as bare numbers, or as structs.
        if str(column.dtype).startswith(("period", "interval")):
            column = column.astype(str).where(column.notna())
            return self.arrow.array(column, self.arrow.large_string(), from_pandas=True)
        # Arrow looks for NaN one value at a time. NumPy's `min` finds out far sooner whether there is any.
        if str(column.dtype) in ("float32", "float64") and len(column) > 0 and not math.isnan(column.to_numpy().min()):
            return self.arrow.array(column.to_numpy())
        try:
            return self.arrow.array(column, from_pandas=True)
        except (self.arrow.ArrowException, OverflowError) as cause:
            raise DataError(f"the column {self.names[number]} has no one SQL type: {cause}") from cause

    def scan(self, columns: list[int], conditions: list[Condition]) -> object:
        return self.arrow.Table.from_arrays([self.array(number) for number in columns], [str(n) for n in columns])


def all_of(conditions: list[Condition], columns: dict[int, Any], is_in: str) -> Any:
    """One expression of Polars or pyarrow, or None. `columns` has those that the library compares as SQL does."""
    terms = []
    for number, test, value in conditions:
        if number not in columns:
            continue
        column = columns[number]
        if test == "in":
            terms.append(getattr(column, is_in)(value) if value else column.is_null() & ~column.is_null())
        elif test in COMPARISONS:
            terms.append(COMPARISONS[test](column, value))
        else:
            terms.append(column.is_null() if test == "is null" else ~column.is_null())
    return reduce(operator.and_, terms) if terms else None


class LazyFrameScanner(Scanner):
    """Adds the query's filters and its choice of columns to the frame's own plan."""

    def __init__(self, frame: Any) -> None:
        self.polars = library("polars")
        self.frame = frame
        self.schema = frame.collect_schema()

    def no_rows(self) -> object:
        return self.polars.DataFrame(schema=self.schema)

    def scan(self, columns: list[int], conditions: list[Condition]) -> object:
        polars = self.polars
        comparable = {
            number: polars.nth(number).cast(polars.Int64) if kind.is_integer() else polars.nth(number)
            for number, kind in enumerate(self.schema.dtypes())
            if kind.is_signed_integer() or kind in (polars.String, polars.Date)
        }
        condition = all_of(conditions, comparable, "is_in")
        frame = self.frame if condition is None else self.frame.filter(condition)
        return frame.select(polars.nth(number).alias(str(number)) for number in columns).collect()


class DatasetScanner(Scanner):
    """Lets a pyarrow Dataset skip the files, row groups and columns that the query does not need."""

    is_streamed = True

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def no_rows(self) -> object:
        return self.dataset.schema.empty_table()

    def scan(self, columns: list[int], conditions: list[Condition]) -> object:
        types = library("pyarrow").types
        field = library("pyarrow.dataset").field
        schema = self.dataset.schema
        kinds = (types.is_signed_integer, types.is_string, types.is_large_string, types.is_date32)
        comparable = {
            number: field(column.name)
            for number, column in enumerate(schema)
            if any(test(column.type) for test in kinds)
        }
        chosen = {str(number): field(schema[number].name) for number in columns}
        return self.dataset.scanner(columns=chosen, filter=all_of(conditions, comparable, "isin")).to_reader()


def distinct(names: Sequence[str]) -> list[str]:
    """A repeated name becomes `name_1`, `name_2` and so on."""
    taken = set(names)
    result: dict[str, None] = {}
    for name in names:
        candidate = name
        repeats = 0
        while candidate in result or (repeats > 0 and candidate in taken):
            repeats += 1
            candidate = f"{name}_{repeats}"
        result[candidate] = None
    return list(result)


def to_pandas(table: Any) -> Any:
    """A DataFrame that can be changed in place, and in which every value is exact."""
    columns = {name: to_series(column) for name, column in zip(table.column_names, table.columns, strict=True)}
    return library("pandas").DataFrame(columns, copy=False)


def to_series(column: Any) -> Any:
    pandas = library("pandas")
    types = library("pyarrow").types
    kind = column.type
    # Arrow's maps are lists of pairs, and Python's are dicts.
    if "map<" in str(kind):
        return pandas.Series(column.to_pylist(maps_as_pydicts="strict"), dtype=object)
    if types.is_decimal(kind) or types.is_nested(kind):
        return column.to_pandas(types_mapper=pandas.ArrowDtype)
    # NumPy has no NULL, and would make these floats or objects.
    if column.null_count > 0 and (types.is_integer(kind) or types.is_boolean(kind)):
        nullable = pandas.api.types.pandas_dtype("boolean" if types.is_boolean(kind) else f"Int{kind.bit_width}")
        return column.to_pandas(types_mapper=lambda _: nullable)
    series = column.to_pandas(date_as_object=False)
    # One chunk is not copied, and so would be read-only.
    return series.copy() if column.num_chunks == 1 else series
