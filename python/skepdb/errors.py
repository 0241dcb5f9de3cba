"""The exceptions of DB-API 2, and the giving of warnings."""

from __future__ import annotations

import os
import sys


class Warning(UserWarning):
    """Something that a statement wants you to know. It comes through the `warnings` module."""


class Error(Exception):
    """The base of all of skep's errors."""

    kind: str | None = None
    """The Rust API's name for it, such as "NotFound" or "Conflict"."""
    sqlstate: str | None = None
    position: tuple[int, int] | None = None
    """The line and the column in the SQL, both from 1."""
    hint: str | None = None

    @property
    def retryable(self) -> bool:
        """Whether running the same transaction again may succeed."""
        return (self.sqlstate or "").startswith("40")


class InterfaceError(Error):
    """A fault in the use of this package, and not of the database."""


class DatabaseError(Error):
    """The base of the database's errors. A damaged file raises this class itself."""


class DataError(DatabaseError):
    """A value does not fit, or is malformed."""


class OperationalError(DatabaseError):
    """The statement could not be carried out: a conflict, a full disk, a function that raised."""


class IntegrityError(DatabaseError):
    """A row would break a constraint."""


class InternalError(DatabaseError):
    """A fault in skep itself."""


class ProgrammingError(DatabaseError):
    """The SQL or the call is wrong."""


class NotSupportedError(DatabaseError):
    """The statement needs a feature that skep does not have."""


# Any other kind is an OperationalError.
_CLASS_OF_KIND: dict[str, type[Error]] = {
    **dict.fromkeys(["Syntax", "Invalid", "NotFound", "AlreadyExists", "Misuse"], ProgrammingError),
    **dict.fromkeys(["Corrupt", "NotADatabase", "NewerFormat"], DatabaseError),
    "Unsupported": NotSupportedError,
    "Data": DataError,
    "Internal": InternalError,
}


def _from_engine(
    message: str, kind: str, sqlstate: str, position: tuple[int, int] | None, hint: str | None, has_cause: bool
) -> Error:
    """Called by the native module."""
    if has_cause:
        error: Error = OperationalError(message)
    elif sqlstate.startswith("23"):
        error = IntegrityError(message)
    else:
        error = _CLASS_OF_KIND.get(kind, OperationalError)(message)
    error.kind = kind
    error.sqlstate = sqlstate
    error.position = position
    error.hint = hint
    return error


def warn(message: str) -> None:
    """Gives a warning that points at the first line outside this package."""
    import warnings

    package = os.path.dirname(__file__) + os.sep
    level = 1
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level += 1
    warnings.warn(message, Warning, stacklevel=level)
