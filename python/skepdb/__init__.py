"""skep from Python: a Hive warehouse in one file, through DB-API 2. docs/python.md is the manual.

>>> import skepdb
>>> skepdb.connect().execute("SELECT ? + 1", [41]).fetchall()
[(42,)]
"""

from skepdb._native import VERSION as __version__
from skepdb._native import quote_name, quote_string
from skepdb.connection import Connection, connect
from skepdb.cursor import Cursor
from skepdb.errors import (
    DatabaseError,
    DataError,
    Error,
    IntegrityError,
    InterfaceError,
    InternalError,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
    Warning,
)
from skepdb.values import (
    BINARY,
    DATETIME,
    NUMBER,
    ROWID,
    STRING,
    Binary,
    Date,
    DateFromTicks,
    FineDatetime,
    FineTimedelta,
    Months,
    Time,
    TimeFromTicks,
    Timestamp,
    TimestampFromTicks,
)

apilevel = "2.0"
# Threads may share connections, but not cursors.
threadsafety = 2
paramstyle = "qmark"

__all__ = [
    "BINARY",
    "DATETIME",
    "NUMBER",
    "ROWID",
    "STRING",
    "Binary",
    "Connection",
    "Cursor",
    "DataError",
    "DatabaseError",
    "Date",
    "DateFromTicks",
    "Error",
    "FineDatetime",
    "FineTimedelta",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "Months",
    "NotSupportedError",
    "OperationalError",
    "ProgrammingError",
    "Time",
    "TimeFromTicks",
    "Timestamp",
    "TimestampFromTicks",
    "Warning",
    "__version__",
    "apilevel",
    "connect",
    "paramstyle",
    "quote_name",
    "quote_string",
    "threadsafety",
]
