"""Random expressions that mean the same to both engines.

Invariant: none can fail or round. Arithmetic is generated only where the operands' types bound its result, and a
division that could fail comes with the guard that skep promises to respect.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from random import Random

from domains import BY_KIND
from tree import BOOLEAN, Kind, Sql, Type, all_of, expression, null, some_of

COMPARISONS = ["=", "<>", "<>", "<", "<=", "<=", ">", ">=", ">="]
COMMON_KINDS = [Kind.INTEGER] * 4 + [kind for kind in Kind if kind != Kind.INEXACT]
# The greatest magnitude and scale that a computed number may have.
ROOM = {Kind.INTEGER: (2.0**62, 0), Kind.DECIMAL: (1e29, 6), Kind.DOUBLE: (2.0**40, 8)}
TIMES = (Kind.DATE, Kind.TIMESTAMP)
TEXT = Type(Kind.STRING, samples=("'a'", "'ab'", "'1'"))


@dataclass
class Scope:
    """What an expression may read, and about how many times it is evaluated."""

    values: Sequence[Sql]
    rows: float
    outer: Sequence[Sql] = ()
    allows_subqueries: bool = True

    def columns(self) -> list[Sql]:
        """What a subquery may read."""
        return [value for value in self.values if not value.parts] + list(self.outer)


def integer(magnitude: float) -> Type:
    return Type(Kind.INTEGER, magnitude, samples=("0", "1", "2", "3"))


def fits(type: Type) -> bool:
    magnitude, scale = ROOM[type.kind]
    return type.magnitude <= magnitude and type.scale <= scale


def narrowed(value: Sql) -> Sql:
    """The engines give computed numbers different types, so these are cast to one that holds them."""
    type = value.type
    if type.kind == Kind.DECIMAL:
        digits = len(str(int(type.magnitude))) + 1 + type.scale
        return expression(type, f"CAST({{0}} AS DECIMAL({digits},{type.scale}))", value)
    return expression(type, "{0}", value, duck="CAST({0} AS BIGINT)") if type.kind == Kind.INTEGER else value


def are_comparable(a: Type, b: Type) -> bool:
    if a.kind is b.kind:
        return True
    if Kind.INTEGER in (a.kind, b.kind):
        whole, other = (a, b) if a.kind is Kind.INTEGER else (b, a)
        return other.kind is Kind.DECIMAL or other.kind is Kind.DOUBLE and whole.magnitude < 2**24
    return a.kind in TIMES and b.kind in TIMES


class Expressions(ABC):
    def __init__(self, random: Random) -> None:
        self.random = random

    @abstractmethod
    def scalar_subquery(self, scope: Scope, kind: Kind) -> Sql | None:
        """None if the query may have no more subqueries."""

    @abstractmethod
    def subquery_condition(self, scope: Scope) -> Sql | None:
        """None if the query may have no more subqueries."""

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def literal(self, like: Type) -> Sql:
        if self.chance(0.01):
            return null(like.kind)
        if not like.samples or self.chance(0.1):
            like = self.random.choice(BY_KIND[like.kind]).type
        text = self.random.choice(like.samples)
        if like.kind == Kind.INTEGER:
            return expression(integer(abs(int(text))), f"({text})" if text[0] == "-" else text)
        own = next((domain.type for domain in BY_KIND[like.kind] if text in domain.type.samples), like)
        return expression(own, text)

    def leaf(self, scope: Scope, kind: Kind) -> Sql:
        values = scope.outer if scope.outer and self.chance(0.12) else scope.values
        fitting = [value for value in values if value.type.kind == kind]
        return self.random.choice(fitting) if fitting and self.chance(0.93) else self.literal(Type(kind))

    def any_kind(self, scope: Scope) -> Kind:
        if scope.values and self.chance(0.95):
            return self.random.choice(scope.values).type.kind
        return self.random.choice(COMMON_KINDS)

    def any_value(self, scope: Scope, depth: int) -> Sql:
        return self.value(scope, self.any_kind(scope), depth)

    def value(self, scope: Scope, kind: Kind, depth: int) -> Sql:
        if depth <= 0 or self.chance(0.55):
            return self.leaf(scope, kind)
        if self.chance(0.15) and (subquery := self.scalar_subquery(scope, kind)):
            return subquery
        if kind == Kind.BOOLEAN:
            return self.condition(scope, depth)
        if self.chance(0.35):
            return self.choice_of_values(scope, kind, depth - 1)
        if kind in ROOM:
            return self.arithmetic(scope, kind, depth - 1) if self.chance(0.55) else self.number(scope, kind, depth - 1)
        return self.string(scope, depth - 1) if kind == Kind.STRING else self.time(scope, kind, depth - 1)

    def choice_of_values(self, scope: Scope, kind: Kind, depth: int) -> Sql:
        a = self.value(scope, kind, depth)
        b = self.value(scope, kind, depth) if self.chance(0.5) else self.literal(a.type)
        type = a.type.merged(b.type)
        match self.random.randrange(7):
            case 0 | 1:
                return expression(type, "coalesce({0}, {1})", a, b)
            case 2:
                return expression(type, "nullif({0}, {1})", a, b)
            case 3:
                call = self.random.choice(["greatest", "least"]) + "({0}, {1})"
                duck = f"CASE WHEN {{0}} IS NOT NULL AND {{1}} IS NOT NULL THEN {call} END"
                return expression(type, call, a, b, duck=duck)
            case 4:
                subject = self.any_value(scope, 0)
                first, second = self.literal(subject.type), self.literal(subject.type)
                return expression(
                    type, "CASE {2} WHEN {3} THEN {0} WHEN {4} THEN {1} END", a, b, subject, first, second
                )
            case _:
                form = self.random.choice(["if({2}, {0}, {1})", "CASE WHEN {2} THEN {0} ELSE {1} END"])
                return expression(type, form, a, b, self.condition(scope, depth))

    def arithmetic(self, scope: Scope, kind: Kind, depth: int) -> Sql:
        a = self.value(scope, kind, depth)
        is_constant = self.chance(0.4)
        b = self.literal(integer(3)) if is_constant else self.value(scope, kind, depth)
        operator = self.random.choice("++-*")
        if operator == "*":
            magnitude, scale = max(a.type.magnitude, 1) * max(b.type.magnitude, 1), a.type.scale + b.type.scale
        else:
            magnitude, scale = a.type.magnitude + b.type.magnitude, max(a.type.scale, b.type.scale)
        type = replace(a.type, magnitude=magnitude, scale=scale, distinct=1 if operator != "+" else a.type.distinct)
        if not fits(type):
            return a
        wide = {Kind.INTEGER: "BIGINT", Kind.DECIMAL: f"DECIMAL(32,{a.type.scale})", Kind.DOUBLE: "DOUBLE"}[kind]
        plain, widened = f"({{0}} {operator} {{1}})", f"(CAST({{0}} AS {wide}) {operator} {{1}})"
        if kind == Kind.DECIMAL:
            return narrowed(expression(type, plain, a, b, duck=widened))
        is_wide_enough = kind == Kind.INTEGER and magnitude < (2**31 if is_constant else 2**7)
        return expression(type, plain if is_wide_enough else widened, a, b, duck=widened)

    def number(self, scope: Scope, kind: Kind, depth: int) -> Sql:
        a = self.value(scope, Kind.INTEGER, depth)
        if kind == Kind.DOUBLE:
            type = Type(kind, a.type.magnitude, 2)
            return expression(type, "({0} / 4)", a) if fits(type) else self.leaf(scope, kind)
        if kind == Kind.DECIMAL:
            if self.chance(0.5):
                return expression(Type(kind, min(a.type.magnitude, 1e19), 1), "CAST({0} AS DECIMAL(20,1))", a)
            a = self.value(scope, kind, depth)
            type = replace(a.type, magnitude=a.type.magnitude + 1)
            form = self.random.choice(["round({0}, 1)", "round({0})", "floor({0})", "ceil({0})", "abs({0})", "(- {0})"])
            return narrowed(expression(type, form, a))
        match self.random.randrange(8):
            case 0 | 1:
                return expression(integer(5), f"({{0}} % {self.random.randint(2, 5)})", a)
            case 2:
                return expression(a.type, self.random.choice(["abs", "-"]).join("((") + "CAST({0} AS BIGINT)))", a)
            case 3:
                form, divisor = "CASE WHEN {1} > 0 THEN {0} DIV {1} END", self.leaf(scope, kind)
                return expression(integer(a.type.magnitude), form, a, divisor, duck=form.replace("DIV", "//"))
            case 4:
                form = self.random.choice(["length({0})", "instr({0}, 'b')"])
                return expression(integer(10_000), form, self.value(scope, Kind.STRING, depth))
            case 5:
                form = self.random.choice(["year({0})", "month({0})", "day({0})", "quarter({0})"])
                time = self.value(scope, self.random.choice([Kind.DATE, Kind.TIMESTAMP]), depth)
                return expression(Type(kind, 9999, samples=("2024", "2", "1", "29")), form, time)
            case 6:
                dates = self.value(scope, Kind.DATE, depth), self.leaf(scope, Kind.DATE)
                return expression(integer(4e6), "datediff({0}, {1})", *dates, duck="({0} - {1})")
            case _:
                return expression(integer(1), "CAST({0} AS INT)", self.condition(scope, depth))

    def string(self, scope: Scope, depth: int) -> Sql:
        if self.chance(0.2):
            value = self.value(scope, self.random.choice([Kind.INTEGER, Kind.DATE]), depth)
            return expression(TEXT, "CAST({0} AS STRING)", value)
        a = self.value(scope, Kind.STRING, depth)
        if self.chance(0.25):
            return expression(TEXT, "({0} || {1})", a, self.leaf(scope, Kind.STRING))
        part = f"substr({{0}}, {self.random.randint(1, 3)}, {self.random.choice([0, 1, 2, 12])})"
        forms = [
            "upper({0})",
            "lower({0})",
            "trim({0})",
            "reverse({0})",
            "replace({0}, 'a', 'bb')",
            "lpad({0}, 3, 'a')",
        ]
        return expression(TEXT, self.random.choice([part, part, *forms]), a)

    def time(self, scope: Scope, kind: Kind, depth: int) -> Sql:
        date = self.value(scope, Kind.DATE, depth)
        if kind == Kind.TIMESTAMP:
            return expression(Type(kind, inf), "CAST({0} AS TIMESTAMP)", date)
        if date.type.magnitude == inf or self.chance(0.2):
            return expression(Type(kind, inf), "CAST({0} AS DATE)", self.value(scope, Kind.TIMESTAMP, depth))
        days = self.random.randint(-2, 2)
        return expression(date.type, f"date_add({{0}}, {days})", date, duck=f"({{0}} + ({days}))")

    def condition(self, scope: Scope, depth: int) -> Sql:
        if depth > 0 and self.chance(0.25) and (subquery := self.subquery_condition(scope)):
            return subquery
        if depth > 0 and self.chance(0.35):
            a, b = self.condition(scope, depth - 1), self.condition(scope, depth - 1)
            if self.chance(0.15):
                c, d = self.condition(scope, 0), self.random.choice([a, self.condition(scope, 0)])
                return expression(BOOLEAN, "(({0} AND {1}) OR ({2} AND {3}))", a, b, c, d)
            forms = ["({0} AND {1})", "({0} OR {1})", "({0} OR {1})", "(NOT ({0} AND {1}))", "((NOT {0}) OR {1})"]
            return expression(BOOLEAN, self.random.choice(forms), a, b)
        return self.test(scope, self.any_value(scope, depth), depth)

    def test(self, scope: Scope, a: Sql, depth: int) -> Sql:
        negation = "NOT " if self.chance(0.4) else ""
        match self.random.randrange(12), a.type.kind:
            case 0, _:
                return expression(BOOLEAN, self.random.choice(["({0} IS NULL)"] + ["({0} IS NOT NULL)"] * 2), a)
            case 1 | 2, _:
                items = [self.literal(a.type) for _ in range(self.random.choice([1, 2, 3, 4, 12]))]
                items += [self.leaf(scope, a.type.kind)] * self.chance(0.15)
                return expression(BOOLEAN, f"({{0}} {negation}IN ({{1}}))", a, some_of(items))
            case 3, _:
                bounds = [self.literal(a.type), self.literal(a.type)]
                # For most samples, this is their order as values.
                bounds.sort(key=lambda bound: bound.hive)
                return expression(BOOLEAN, f"({{0}} {negation}BETWEEN {{1}} AND {{2}})", a, *bounds)
            case 4, _:
                return expression(
                    BOOLEAN, f"({{0}} IS {negation}DISTINCT FROM {{1}})", a, self.partner(scope, a, depth)
                )
            case 5 | 6, Kind.STRING:
                pattern = self.random.choice(["a%", "%b%", "%c", "_", "a_%", "%", "%1%2%", "abcdefghijkl%", "a", "_%_"])
                return expression(BOOLEAN, f"({{0}} {negation}LIKE '{pattern}')", a)
            case 5 | 6 | 7, Kind.BOOLEAN:
                return expression(BOOLEAN, f"({{0}} IS {negation}{self.random.choice(['TRUE', 'FALSE'])})", a)
            case 5, Kind.INTEGER:
                return self.guarded(a, self.leaf(scope, Kind.INTEGER), ">=", self.leaf(scope, Kind.INTEGER))
            case _:
                operator = self.random.choice(COMPARISONS)
                return expression(BOOLEAN, f"({{0}} {operator} {{1}})", a, self.partner(scope, a, depth))

    def guarded(self, dividend: Sql, divisor: Sql, operator: str, other: Sql) -> Sql:
        """A comparison that fails if it is evaluated before the term on its left."""
        form = f"({{1}} <> 0 AND {{0}} DIV {{1}} {operator} {{2}})"
        duck = form.replace("{0} DIV {1}", "CAST({0} AS BIGINT) // nullif({1}, 0)")
        return expression(BOOLEAN, form, dividend, divisor, other, duck=duck)

    def partner(self, scope: Scope, a: Sql, depth: int) -> Sql:
        """Something to compare `a` with."""
        if self.chance(0.5):
            return self.literal(a.type)
        other = self.any_value(scope, 0)
        return other if are_comparable(a.type, other.type) else self.value(scope, a.type.kind, depth)

    def aggregate(self, scope: Scope, kind: Kind, over: Sql | None = None) -> Sql:
        """A call of an aggregate, or with `over` of one as a window function."""
        # An aggregate of outer columns alone would belong to the outer query.
        scope = Scope(scope.values, scope.rows, allows_subqueries=False)
        a = self.value(scope, kind if kind != Kind.INEXACT else Kind.INTEGER, 1)
        distinct = "DISTINCT " if self.chance(0.2) else ""
        type, call = replace(a.type, distinct=2), self.random.choice(["min({0})", "max({0})"])
        total = replace(type, magnitude=type.magnitude * self.most_rows(scope))
        if kind == Kind.INTEGER and self.chance(0.4):
            a, type = self.any_value(scope, 1), integer(self.most_rows(scope))
            call = self.random.choice(["count(*)", f"count({distinct}{{0}})", "count(DISTINCT {0})"])
        elif kind in ROOM and fits(total) and self.chance(0.65):
            type, call = total, f"sum({distinct}{{0}})"
        elif kind == Kind.BOOLEAN and self.chance(0.6):
            call = self.random.choice(["bool_and({0})", "bool_or({0})"])
        elif kind == Kind.STRING and not over and scope.rows < 100 and self.chance(0.2):
            type, call = TEXT, f"string_agg({distinct}{{0}}, ',' ORDER BY {{0}}{self.random.choice(['', ' DESC'])})"
        elif kind == Kind.INEXACT:
            a = a if a.type.magnitude <= 1e6 else expression(integer(1000), "({0} % 1000)", a)
            type = Type(kind)
            call = self.random.choice([f"avg({distinct}{{0}})", "var_pop({0})", "stddev_samp({0})", "median({0})"])
        parts = [a]
        if self.chance(0.12):
            call += " FILTER (WHERE {1})"
            parts.append(self.condition(scope, 0))
        if over:
            call += f" OVER ({{{len(parts)}}})"
            parts.append(over)
        # The arguments cannot stand in for the call, so they are hidden from shrinking by a level.
        value = expression(type, call, *(all_of([part]) for part in parts))
        return narrowed(value) if call.startswith("sum") else value

    @staticmethod
    def most_rows(scope: Scope) -> float:
        """A scope's rows are an estimate, so this leaves a wide margin."""
        return 100 * max(scope.rows, 1)
