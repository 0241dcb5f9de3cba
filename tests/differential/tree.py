"""SQL as a tree that can be spelt for either engine, and made smaller."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum


class Kind(Enum):
    """A family of types whose values compare alike in both engines. Its value is the type of its NULL."""

    INTEGER = "INT"
    DECIMAL = "DECIMAL(9,2)"
    DOUBLE = "DOUBLE"
    STRING = "STRING"
    DATE = "DATE"
    TIMESTAMP = "TIMESTAMP"
    BOOLEAN = "BOOLEAN"
    # A DOUBLE whose last bits depend on the order of the rows. It is only ever an outermost result.
    INEXACT = "FLOAT"


@dataclass(frozen=True, slots=True)
class Type:
    """What is known of an expression's values: enough to rule out overflow, rounding and huge joins."""

    kind: Kind
    # No value is farther from zero. It is infinite for edge values, on which no arithmetic is done.
    magnitude: float = 0
    # A decimal's digits after the point, or a double's bits.
    scale: int = 0
    # One over the chance that two rows have the same value.
    distinct: float = 2
    # Literals that are likely to occur, so that conditions select something.
    samples: Sequence[str] = ()

    def merged(self, other: Type) -> Type:
        return Type(self.kind, max(self.magnitude, other.magnitude), max(self.scale, other.scale), 2, self.samples)


@dataclass(eq=False, slots=True)
class Sql:
    """A template for each dialect, in which `{0}` stands for the first part. Without parts, it is plain text."""

    hive: str
    parts: Sequence[Sql] = ()
    duck: str | None = None
    # For an expression.
    type: Type = Type(Kind.BOOLEAN)
    is_expression: bool = False
    # For a query: its columns, and whether their order is fully determined.
    columns: Sequence[Type] = ()
    is_ordered: bool = False
    # The parts that may stand in for the whole, and whether it may be left out.
    stand_ins: Sequence[int] = ()
    is_optional: bool = False
    # For a list of which any items but one may be left out.
    separator: str | None = None
    for_skep: str = field(init=False)
    for_duckdb: str = field(init=False)

    def __post_init__(self) -> None:
        duck = self.hive if self.duck is None else self.duck
        if self.separator is not None:
            self.for_skep = self.separator.join([part.for_skep for part in self.parts])
            self.for_duckdb = self.separator.join([part.for_duckdb for part in self.parts])
        elif self.parts:
            self.for_skep = self.hive.format(*[part.for_skep for part in self.parts])
            self.for_duckdb = duck.format(*[part.for_duckdb for part in self.parts])
        else:
            self.for_skep, self.for_duckdb = self.hive, duck

    def nodes(self) -> Iterator[Sql]:
        """Outermost first."""
        level: Sequence[Sql] = [self]
        while level:
            yield from level
            level = list(dict.fromkeys(part for node in level for part in node.parts))

    def with_replaced(self, old: Sql, new: Sql) -> Sql:
        if self is old:
            return new
        parts = [part.with_replaced(old, new) for part in self.parts]
        return self if parts == list(self.parts) else replace(self, parts=parts)

    def simpler(self) -> Iterator[Sql]:
        """What might replace this node. None of it makes an answer depend on the order of rows."""
        if self.is_optional:
            yield NOTHING
        yield from (self.parts[place] for place in self.stand_ins)
        if self.separator is not None:
            size = len(self.parts) // 2
            while size:
                for start in range(0, len(self.parts), size):
                    yield replace(self, parts=[*self.parts[:start], *self.parts[start + size :]])
                size //= 2
        if self.is_expression and self.parts:
            if self.type.kind == Kind.BOOLEAN:
                yield TRUE
            yield null(self.type.kind)
            yield from (part for part in self.parts if part.is_expression and part.type.kind == self.type.kind)


def expression(type: Type, hive: str, *parts: Sql, duck: str | None = None) -> Sql:
    return Sql(hive, parts, duck, type, True)


def null(kind: Kind) -> Sql:
    return expression(Type(kind, scale=2 if kind == Kind.DECIMAL else 0), f"CAST(NULL AS {kind.value})")


def optional(hive: str, *parts: Sql, duck: str | None = None) -> Sql:
    return Sql(hive, parts, duck, is_optional=True)


def some_of(parts: Sequence[Sql], separator: str = ", ") -> Sql:
    return Sql("", parts, separator=separator)


def all_of(parts: Sequence[Sql]) -> Sql:
    return Sql(", ".join(f"{{{place}}}" for place in range(len(parts))), parts)


BOOLEAN = Type(Kind.BOOLEAN, samples=("TRUE", "FALSE"))
NOTHING = Sql("")
TRUE = expression(BOOLEAN, "TRUE")
