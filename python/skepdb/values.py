"""The values that Python has no type for, DB-API's constructors, and the rarer types of parameter.

The native module converts the common types itself, and calls the private functions here.
"""

from __future__ import annotations

import datetime
import sys

from skepdb.errors import DataError, ProgrammingError

TYPE_CHECKING = False
if TYPE_CHECKING:
    import decimal
    from typing import Any


class Months:
    """An INTERVAL YEAR TO MONTH."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Months) and self.count == other.count

    def __hash__(self) -> int:
        return hash(self.count)

    def __repr__(self) -> str:
        return f"Months({self.count})"


class FineDatetime(datetime.datetime):
    """A TIMESTAMP with digits finer than a microsecond. Arithmetic on it drops them."""

    nanosecond = 0

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) is True and self.nanosecond == getattr(other, "nanosecond", 0)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = datetime.datetime.__hash__

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _fine_datetime, ((*self.timetuple()[:6], self.microsecond), self.nanosecond)

    def __str__(self) -> str:
        return f"{self.isoformat(' ', 'microseconds')}{self.nanosecond:03}"

    def __repr__(self) -> str:
        return f"<FineDatetime {self}>"


class FineTimedelta(datetime.timedelta):
    """An INTERVAL DAY TO SECOND with digits finer than a microsecond. Arithmetic on it drops them."""

    nanoseconds = 0

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) is True and self.nanoseconds == getattr(other, "nanoseconds", 0)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = datetime.timedelta.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return _timedelta_of, (_nanoseconds_in(self),)

    def __repr__(self) -> str:
        return f"<FineTimedelta {self} + {self.nanoseconds} ns>"


def _fine_datetime(fields: tuple[Any, ...], nanosecond: int) -> FineDatetime:
    time = FineDatetime(*fields)
    time.nanosecond = nanosecond
    return time


def _nanoseconds_in(span: datetime.timedelta) -> int:
    microseconds = (span.days * 86_400 + span.seconds) * 1_000_000 + span.microseconds
    return microseconds * 1000 + getattr(span, "nanoseconds", 0)


def _timedelta_of(nanoseconds: int) -> datetime.timedelta:
    microseconds, finer = divmod(nanoseconds, 1000)
    if abs(microseconds) >= 86_400_000_000 * datetime.timedelta.max.days:
        raise DataError("an interval is too long for Python; cast it to STRING")
    if not finer:
        return datetime.timedelta(microseconds=microseconds)
    span = FineTimedelta(microseconds=microseconds)
    span.nanoseconds = finer
    return span


def _decimal_digits(number: decimal.Decimal) -> str:
    """The number without an exponent."""
    if not number.is_finite() or (number and abs(number.adjusted()) > 38):
        raise DataError(f"DECIMAL cannot hold {number}")
    return format(number, "f") if number else "0"


def _in_utc(time: datetime.datetime) -> FineDatetime:
    """A time with a zone is stored as the time in UTC, as Arrow's is."""
    fields = (*time.timetuple()[:6], time.microsecond)
    local = datetime.datetime(*fields)
    utc = local - (time.utcoffset() or datetime.timedelta())
    return _fine_datetime((*utc.timetuple()[:6], utc.microsecond), getattr(time, "nanosecond", 0))


def _simplified(value: Any) -> Any:
    """The same value in a type that the native module knows."""
    import decimal
    import enum
    import os
    import uuid
    from collections.abc import Mapping, Sequence
    from collections.abc import Set as AbstractSet

    pandas = sys.modules.get("pandas")
    if pandas is not None and (value is pandas.NaT or value is pandas.NA):
        return None
    if type(value).__module__ == "numpy":
        return _from_numpy(value)
    if type(value).__module__.startswith("pyarrow") and hasattr(value, "as_py"):
        return value.as_py()
    # The subclasses of Python's own types come first.
    conversions: list[tuple[Any, Any]] = [
        (enum.Enum, lambda member: member.value),
        (datetime.datetime, _in_utc),
        (datetime.date, lambda day: datetime.date(day.year, day.month, day.day)),
        (datetime.timedelta, lambda span: _timedelta_of(_nanoseconds_in(span))),
        (str, lambda text: "".join(text)),
        (int, int),
        (float, float),
        (decimal.Decimal, decimal.Decimal),
        (bytearray | memoryview, bytes),
        (datetime.time | uuid.UUID, str),
        (os.PathLike, os.fspath),
        (Mapping, dict),
        (Sequence | AbstractSet, lambda items: items._asdict() if hasattr(items, "_asdict") else list(items)),
    ]
    for kind, convert in conversions:
        if isinstance(value, kind):
            return convert(value)
    raise ProgrammingError(f"SQL has no type for a value of the class {type(value).__name__}")


def _from_numpy(value: Any) -> Any:
    if value.ndim > 0:
        return list(value)
    item = value.item()
    # A time that is finer than Python's comes out as a bare number.
    if value.dtype.kind in "mM" and isinstance(item, int):
        unit = "timedelta64[ns]" if value.dtype.kind == "m" else "datetime64[ns]"
        span = _timedelta_of(value.astype(unit).item())
        if value.dtype.kind == "m":
            return span
        time = datetime.datetime(1970, 1, 1) + span
        return _fine_datetime((*time.timetuple()[:6], time.microsecond), getattr(span, "nanoseconds", 0))
    return item


class TypeObject:
    """Equals the `type_code` of each column of its kind. A code is a type as SQL spells it."""

    def __init__(self, *names: str) -> None:
        self.names = names

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return other.partition("(")[0].upper() in self.names
        return self is other

    def __hash__(self) -> int:
        return hash(self.names)


STRING = TypeObject("STRING", "VARCHAR", "CHAR")
BINARY = TypeObject("BINARY")
NUMBER = TypeObject("BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL")
DATETIME = TypeObject("DATE", "TIMESTAMP")
ROWID = TypeObject()

Date = datetime.date
Time = datetime.time
Timestamp = datetime.datetime
Binary = bytes


def TimestampFromTicks(ticks: float) -> datetime.datetime:
    """The local time, as DB-API prescribes."""
    return datetime.datetime.fromtimestamp(ticks)


def DateFromTicks(ticks: float) -> datetime.date:
    return TimestampFromTicks(ticks).date()


def TimeFromTicks(ticks: float) -> datetime.time:
    return TimestampFromTicks(ticks).time()
