"""Random queries.

Invariant: a query has one right answer. Wherever order matters, rows that tie are equal in everything that is read.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from random import Random
from typing import TypeVar

from expressions import COMPARISONS, Expressions, Scope, are_comparable, integer
from tree import BOOLEAN, NOTHING, Kind, Sql, Type, all_of, expression, optional, some_of

JOINS = ["INNER"] * 5 + ["LEFT"] * 4 + ["RIGHT", "RIGHT", "FULL", "FULL", "LEFT SEMI", "LEFT ANTI", "CROSS"]
SET_OPERATORS = ["UNION ALL"] * 4 + ["UNION", "UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"]
MOST_RESULT_ROWS = 2000

T = TypeVar("T")


@dataclass
class Table:
    name: str
    columns: dict[str, Type]
    rows: float
    # Whether its column `id` is unique.
    has_identity: bool = False


@dataclass
class Relation:
    """A FROM clause or a query, with an estimate of its rows."""

    sql: Sql
    rows: float
    values: Sequence[Sql] = ()
    # Columns that tell all its rows apart, if any are known to.
    identity: Sequence[Sql] = ()


class TooCostly(Exception):
    """The query under construction would make too many rows."""


NO_SCOPE = Scope([], 1)


class Queries(Expressions):
    def __init__(self, random: Random, tables: list[Table]) -> None:
        super().__init__(random)
        self.tables = tables
        self.longest = max((table.rows for table in tables), default=0)
        self.names = 0
        # How many more joins and nested queries the query may have.
        self.allowance = 0

    def statement(self) -> Sql:
        while True:
            self.names, self.allowance = 0, self.random.choice([0, 1, 1, 2, 2, 2, 3, 3, 4, 6])
            try:
                return self.outermost()
            except TooCostly:
                continue

    def outermost(self) -> Sql:
        with self.common_table() as definition:
            query = self.query(NO_SCOPE, None, is_outermost=True)
        sql = self.digest(query.sql) if query.rows > MOST_RESULT_ROWS else query.sql
        return replace(sql, hive="{0}{1}", duck=None, parts=[definition, sql], stand_ins=[1])

    def digest(self, query: Sql) -> Sql:
        """Sums over a hash of each row, in place of a long result."""

        def text(column: str, type: Type) -> str:
            if type.kind not in (Kind.INTEGER, Kind.STRING, Kind.DATE):
                # The engines spell these differently.
                test = "IS NULL" if type.kind == Kind.INEXACT else f"> {self.literal(type).for_skep}"
                column = f"CAST({column} {test} AS INT)"
            return f"coalesce(CAST({column} AS STRING), '-')"

        texts = [text(f"c{place}", type) for place, type in enumerate(query.columns)]
        row = f"md5({' || '.join(texts)})"
        sums = ", ".join(f"sum(ascii(substr(h, {place}, 1)))" for place in (1, 2, 3))
        form = f"SELECT count(*), {sums} FROM (SELECT {row} AS h FROM ({{0}}) q) hashes HAVING count(*) > 0"
        return Sql(form, [query], columns=[integer(0)] * 4)

    @contextmanager
    def common_table(self) -> Iterator[Sql]:
        """Sometimes a WITH clause, whose table is then the likeliest to be read."""
        if not (self.chance(0.15) and self.spend()):
            yield NOTHING
            return
        query, name, tables = self.query(NO_SCOPE, None), self.name("w"), self.tables
        columns = {f"c{place}": type for place, type in enumerate(query.sql.columns)}
        self.tables = tables + [Table(name, columns, query.rows)] * len(tables)
        self.allowance += 1
        try:
            yield Sql(f"WITH {name} AS ({{0}}) ", [query.sql])
        finally:
            self.tables = tables

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def spend(self) -> bool:
        self.allowance -= 1
        return self.allowance >= 0

    def afford(self, rows: float) -> None:
        if rows > 5000 + 3 * self.longest:
            raise TooCostly

    def query(self, outer: Scope, kinds: Sequence[Kind] | None, is_outermost: bool = False) -> Relation:
        """A query with columns `c0`, `c1` and so on, of these kinds if they are given."""
        if self.chance(0.12) and self.spend():
            left = self.query(outer, kinds)
            right = self.query(outer, [type.kind for type in left.sql.columns])
            columns = [a.merged(b) for a, b in zip(left.sql.columns, right.sql.columns)]
            operator = self.random.choice(SET_OPERATORS)
            # Unrelated queries seldom share a row.
            shares_rows = self.chance(0.8 if "INTERSECT" in operator else 0.15)
            form = f"({{0}}) {operator} " + ("(({1}) UNION ALL ({0}))" if shares_rows else "({1})")
            query = Relation(
                Sql(form, [left.sql, right.sql], columns=columns, stand_ins=[0, 1]), left.rows + right.rows
            )
        else:
            query = self.select(outer, kinds, is_outermost)
        is_exact = all(type.kind != Kind.INEXACT for type in query.sql.columns)
        return self.ordered(query) if is_exact and self.chance(0.3 if is_outermost else 0.1) else query

    def direction(self) -> str:
        return self.random.choice([" ASC", " DESC"]) + self.random.choice([" NULLS FIRST", " NULLS LAST"])

    def ordered(self, query: Relation, count: int | None = None) -> Relation:
        columns = query.sql.columns
        keys = ", ".join(f"{place + 1}{self.direction()}" for place in self.shuffled(range(len(columns))))
        if count is None and self.chance(0.7):
            count = self.random.choice([1, 2, 3, 5, 10, 100, 5000])
        limit = "" if count is None else f" LIMIT {count}"
        if limit and self.chance(0.4 if query.rows > 5 else 0.05):
            limit += f" OFFSET {self.random.randint(1, 2)}"
        form = f"SELECT * FROM ({{0}}) {self.name('r')}" if query.sql.is_ordered or self.chance(0.2) else "{0}"
        sql = Sql(f"{form} ORDER BY {keys}{limit}", [query.sql], columns=columns, is_ordered=True, stand_ins=[0])
        return Relation(sql, min(query.rows, count or query.rows))

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.random.sample(items, len(items))

    def select(self, outer: Scope, kinds: Sequence[Kind] | None, is_outermost: bool) -> Relation:
        source, scope = self.filtered(outer)
        shape = self.random.random()
        if shape < 0.35:
            return self.grouped(source, scope, kinds, is_outermost)
        kinds = kinds or [self.any_kind(scope) for _ in range(self.random.randint(1, 4))]
        items, qualify = [self.value(scope, kind, 2) for kind in kinds], NOTHING
        if shape < 0.52:
            # Two windows might break ties between equal rows differently.
            for place in self.shuffled(range(len(items)))[: 3 if source.identity else 1]:
                items[place] = self.window(scope, source.identity, kinds[place])
            if self.chance(0.25):
                rank = self.window(scope, source.identity, Kind.INTEGER, may_break_ties=bool(source.identity))
                qualify = optional(f" QUALIFY {{0}} {self.random.choice(['= 1', '<= 2', '< 4', '<> 2'])}", rank)
        return Relation(self.selection(items, source.sql, qualify), source.rows)

    def selection(self, items: Sequence[Sql], *clauses: Sql) -> Sql:
        names = ", ".join(f"{{{place + 1}}} AS c{place}" for place in range(len(items)))
        rest = "".join(f"{{{len(items) + 1 + place}}}" for place in range(len(clauses)))
        distinct = optional("DISTINCT ") if self.chance(0.1) else NOTHING
        return Sql(f"SELECT {{0}}{names}{rest}", [distinct, *items, *clauses], columns=[item.type for item in items])

    def grouped(self, source: Relation, scope: Scope, kinds: Sequence[Kind] | None, is_outermost: bool) -> Relation:
        keys = self.shuffled(scope.values)[: self.random.choice([0, 1, 1, 1, 2, 2, 3])]
        extra, grouping = [], NOTHING
        if keys and self.chance(0.25):
            grouping = Sql(" GROUP BY " + self.grouping_sets([key.hive for key in keys]))
            extra.append(expression(integer(8), "grouping({0})", Sql(", ".join(key.hive for key in keys))))
        elif keys:
            computed = self.value(Scope(keys[:1], 1, allows_subqueries=False), keys[0].type.kind, 1)
            # A constant would be taken for a position.
            keys[0] = computed if keys[0].hive in computed.for_skep else keys[0]
            grouping = Sql(" GROUP BY {0}", [all_of(keys)])
        kinds = kinds or [key.type.kind for key in keys] + [
            self.any_kind(scope) for _ in range(self.random.randint(1, 3))
        ]
        aggregates = [self.aggregate(scope, kind) for kind in kinds[-3:]]
        groups = 1.0
        for key in keys:
            groups *= 2 * key.type.distinct + 1
        rows = min(groups, source.rows + 1) * (4 if extra else 1)
        after = Scope([*keys, *extra, *aggregates], rows * scope.rows / max(source.rows, 1), scope.outer, not extra)
        unused = [*keys, *aggregates[::-1], *extra]
        items = []
        for kind in kinds:
            plain = next((value for value in unused if value.type.kind == kind), None)
            unused = [value for value in unused if value is not plain]
            items.append(plain if plain and self.chance(0.8) else self.value(after, kind, 2))
        if keys and self.chance(0.12):
            items[-1] = self.window(after, [*keys, *extra], kinds[-1])
        if is_outermost and self.chance(0.25):
            items.append(self.aggregate(scope, Kind.INEXACT))
        having = optional(" HAVING {0}", self.condition(after, 1)) if self.chance(0.12) else NOTHING
        # Without keys, it is the aggregate that makes this one row.
        if not keys and not any(item in aggregates for item in items):
            items[-1] = self.aggregate(scope, items[-1].type.kind)
        return Relation(self.selection(items, source.sql, grouping, having), rows)

    def grouping_sets(self, keys: list[str]) -> str:
        if self.chance(0.6):
            return f"{self.random.choice(['ROLLUP', 'CUBE'])} ({', '.join(keys)})"
        smaller = [subset for size in range(len(keys)) for subset in combinations(keys, size)]
        sets = self.shuffled([tuple(keys), *self.shuffled(smaller)[:2]])
        return f"GROUPING SETS ({', '.join('(' + ', '.join(subset) + ')' for subset in sets)})"

    def window(self, scope: Scope, identity: Sequence[Sql], kind: Kind, may_break_ties: bool = True) -> Sql:
        scope = Scope(scope.values, scope.rows, allows_subqueries=False)
        by = self.shuffled(scope.values)[: self.random.choice([0, 1, 1, 2])]
        partition = optional("PARTITION BY {0} ", all_of(by)) if by else NOTHING
        keys = self.shuffled(scope.values)[: self.random.randint(1, 2)]

        def over(keys: Sequence[Sql], frame: str = "") -> Sql:
            order = ", ".join(f"{{{place + 1}}}{self.direction()}" for place in range(len(keys)))
            return Sql(f"{{0}}ORDER BY {order}{frame}", [partition, *keys])

        total, a = [*keys, *(identity or scope.values)], self.value(scope, kind, 1)
        ranks = integer(self.most_rows(scope))
        match self.random.randrange(10 if may_break_ties else 5):
            case 0 | 1 if kind == Kind.INTEGER:
                return expression(ranks, self.random.choice(["rank", "dense_rank"]) + "() OVER ({0})", over(keys))
            case 0 | 2:
                return self.aggregate(scope, kind, all_of([partition]))
            case 3 if keys[0].type.kind in (Kind.INTEGER, Kind.DECIMAL) and keys[0].type.magnitude < 1e18:
                key = expression(keys[0].type, "{0}", keys[0], duck="CAST({0} AS DECIMAL(30,6))")
                return self.aggregate(scope, kind, over([key], self.frame("RANGE")))
            case 1 | 3 | 4:
                frame = self.random.choice(["", " RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING"])
                return self.aggregate(scope, kind, over(keys, frame))
            case 5 | 6 if kind == Kind.INTEGER:
                call = self.random.choice(["row_number()", "row_number()", "ntile(3)"])
                return expression(ranks, call + " OVER ({0})", over(total))
            case 5 | 7:
                call = (
                    f"{self.random.choice(['lag', 'lead'])}({{0}}{self.random.choice(['', ', 2', ', 0', ', 1, {0}'])})"
                )
                return expression(a.type, call + " OVER ({1})", a, over(total))
            case 8:
                call = self.random.choice(["first_value({0})", "last_value({0})", "nth_value({0}, 2)"])
                skip = " IGNORE NULLS" if self.chance(0.3) else ""
                duck = f"{call[:-1]}{skip}) OVER ({{1}})"
                return expression(a.type, f"{call}{skip} OVER ({{1}})", a, over(total, self.frame("ROWS")), duck=duck)
            case _:
                return self.aggregate(scope, kind, over(total, self.frame("ROWS")))

    def frame(self, unit: str) -> str:
        bounds = ["3 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "2 FOLLOWING"]
        start, end = (bounds[place] for place in sorted(self.random.choices(range(len(bounds)), k=2)))
        start = "UNBOUNDED PRECEDING" if self.chance(0.25) else start
        return f" {unit} BETWEEN {start} AND {'UNBOUNDED FOLLOWING' if self.chance(0.2) else end}"

    def filtered(self, outer: Scope) -> tuple[Relation, Scope]:
        """`FROM ... WHERE ...`, and the scope of its rows."""
        source = self.item(outer)
        while self.chance(0.55) and self.spend():
            source = self.joined(source, outer)
        self.afford(source.rows * outer.rows)
        scope = Scope(source.values, source.rows * outer.rows, outer.values)
        terms = [self.condition(scope, 2) for _ in range(self.random.choices([0, 1, 2], [10, 9, 1])[0])]
        if outer.values and self.chance(0.8):
            terms = self.shuffled([self.link(outer.values, source.values)[0], *terms[:1]])
        where = optional(" WHERE {0}", some_of(terms, " AND ")) if terms else NOTHING
        return replace(source, sql=Sql(" FROM {0}{1}", [source.sql, where])), scope

    def item(self, outer: Scope) -> Relation:
        if self.chance(0.25) and self.spend():
            return self.derived(self.query(outer if self.chance(0.5) else NO_SCOPE, None))
        return self.table(self.random.choice(self.tables + self.tables[-2:] * (3 if self.longest > 50 else 0)))

    def table(self, table: Table) -> Relation:
        alias = self.name("r")
        values = [expression(type, f"{alias}.{name}") for name, type in table.columns.items()]
        return Relation(Sql(f"{table.name} {alias}"), table.rows, values, values[:1] if table.has_identity else ())

    def derived(self, query: Relation) -> Relation:
        alias = self.name("r")
        values = [expression(type, f"{alias}.c{place}") for place, type in enumerate(query.sql.columns)]
        return Relation(Sql(f"({{0}}) {alias}", [query.sql]), query.rows, values)

    def link(self, left: Sequence[Sql], right: Sequence[Sql]) -> tuple[Sql, float]:
        """A condition between two sides, usually a key, and the share of pairs that meet it."""
        pairs = [(a, b) for a in left for b in right if are_comparable(a.type, b.type)]
        bucketed = [(a, b) for a, b in pairs if a.hive.endswith(".k") and b.hive.endswith(".k")]
        if not pairs:
            return self.condition(Scope([*left, *right], 1, allows_subqueries=False), 0), 1
        # Columns with no value in common would give an empty join, so one of a few pairs that have one is preferred.
        drawn = self.random.choices(bucketed if bucketed and self.chance(0.45) else pairs, k=4)
        a, b = next(((a, b) for a, b in drawn if set(a.type.samples) & set(b.type.samples)), drawn[0])
        share = 1 / max(a.type.distinct, b.type.distinct)
        match self.random.randrange(14):
            case 0:
                return expression(BOOLEAN, f"{{0}} {self.random.choice(COMPARISONS)} {{1}}", a, b), 1
            case 1:
                return expression(BOOLEAN, "({0} <=> {1})", a, b, duck="({0} IS NOT DISTINCT FROM {1})"), share
            case 2:
                computed = self.value(Scope(right, 1, allows_subqueries=False), a.type.kind, 2)
                return expression(BOOLEAN, "{0} = {1}", a, computed), 1
            case 3 if a.type.kind == b.type.kind == Kind.INTEGER:
                divisors = [value for value in [*left, *right] if value.type.kind == Kind.INTEGER]
                return self.guarded(a, self.random.choice(divisors), "=", b), 1
            case _:
                return expression(BOOLEAN, "{0} = {1}", *self.shuffled([a, b])), share

    def joined(self, left: Relation, outer: Scope) -> Relation:
        if self.chance(0.08):
            return self.lateral(left, outer)
        kind = self.random.choice(JOINS)
        # DuckDB takes outer columns within an inner join only.
        outer = outer if kind in ("INNER", "CROSS") else replace(outer, values=[])
        right = self.item(outer)
        if self.chance(0.08) and self.spend():
            right = self.joined(right, outer)
            right.sql = Sql("({0})", [right.sql])
        values = [*left.values, *right.values]
        identity = [*left.identity, *right.identity] if left.identity and right.identity else []
        pairs = left.rows * right.rows
        if kind == "CROSS":
            self.afford(pairs)
            return Relation(Sql("{0} CROSS JOIN {1}", [left.sql, right.sql], stand_ins=[0, 1]), pairs, values, identity)
        key, share = self.link(left.values, right.values)
        self.afford(pairs * share)
        scope = Scope(values, pairs * outer.rows, outer.values, allows_subqueries=kind == "INNER")
        terms = [key]
        if self.chance(0.1):
            terms.append(self.link(left.values, right.values)[0])
        if self.chance(0.25):
            terms.append(self.condition(scope, 1))
        on = some_of(self.shuffled(terms), " OR " if pairs < 300 and self.chance(0.15) else " AND ")
        form = f"{{0}} {kind} JOIN {{1}} ON {{2}}"
        duck = form.replace("LEFT SEMI", "SEMI").replace("LEFT ANTI", "ANTI")
        sql = Sql(form, [left.sql, right.sql, on], duck, stand_ins=[0, 1])
        if kind in ("LEFT SEMI", "LEFT ANTI"):
            return replace(left, sql=sql)
        padded = left.rows * (kind in ("LEFT", "FULL")) + right.rows * (kind in ("RIGHT", "FULL"))
        return Relation(sql, max(pairs * share, padded), values, identity)

    def lateral(self, left: Relation, outer: Scope) -> Relation:
        scope = Scope(left.values, left.rows * outer.rows, allows_subqueries=False)
        if self.chance(0.4):
            a, alias = self.any_value(scope, 0), self.name("r")
            b = self.value(scope, a.type.kind, 1)
            form = f"{{0}} CROSS JOIN explode(array({{1}}, {{2}})) {alias} (c0)"
            sql = Sql(form, [left.sql, a, b], form.replace("explode(array", "unnest(list_value"), stand_ins=[0])
            return Relation(sql, 2 * left.rows, [*left.values, expression(a.type.merged(b.type), f"{alias}.c0")])
        right = self.derived(self.query(scope, None))
        form = f"{{0}} {self.random.choice(['INNER', 'LEFT'])} JOIN LATERAL {{1}} ON TRUE"
        sql = Sql(form, [left.sql, right.sql], stand_ins=[0])
        return Relation(sql, left.rows * max(right.rows, 1), [*left.values, *right.values])

    def around_subquery(self, scope: Scope) -> Scope:
        return Scope(scope.columns(), scope.rows) if self.chance(0.7) else NO_SCOPE

    def keyed(self, scope: Scope, is_unique: bool = False) -> tuple[Sql, Scope]:
        """One table's rows that share a key with the outer row, which is cheap even if both sides are long."""
        table = self.random.choice([table for table in self.tables if table.has_identity])
        source = self.table(table)
        inner = Scope(source.values, source.rows, allows_subqueries=False)
        if is_unique:
            key = expression(BOOLEAN, "{0} = {1}", source.values[0], self.leaf(Scope(scope.columns(), 1), Kind.INTEGER))
            key.is_expression = False
        else:
            key, share = self.link(scope.columns() or source.values, source.values)
            self.afford(scope.rows * source.rows * share)
        more = optional(" AND {0}", self.condition(inner, 0)) if self.chance(0.3) else NOTHING
        return Sql(" FROM {0} WHERE {1}{2}", [source.sql, key, more]), inner

    def scalar_subquery(self, scope: Scope, kind: Kind) -> Sql | None:
        if not (scope.allows_subqueries and self.spend()):
            return None
        match self.random.randrange(6):
            case 0:
                source, inner = self.keyed(scope, is_unique=True)
                query = self.selection([self.value(inner, kind, 1)], source)
            case 1:
                source, inner = self.keyed(scope)
                query = self.selection([self.aggregate(inner, kind)], source)
            case 2:
                query = self.ordered(self.query(self.around_subquery(scope), [kind]), 1).sql
            case _:
                rows, inner = self.filtered(self.around_subquery(scope))
                value = self.aggregate(inner, kind)
                after = Scope([value], scope.rows, inner.outer)
                having = optional(" HAVING {0}", self.condition(after, 0)) if self.chance(0.2) else NOTHING
                query = self.selection([value], rows.sql, having)
        return expression(query.columns[0], "({0})", query)

    def subquery_condition(self, scope: Scope) -> Sql | None:
        if not (scope.allows_subqueries and self.spend()):
            return None
        a = self.any_value(scope, 0)
        if self.chance(0.3):
            source, inner = self.keyed(scope)
            query = self.selection([self.value(inner, a.type.kind, 1)], source)
        else:
            query = self.query(self.around_subquery(scope), [a.type.kind]).sql
        quantified = f"({{1}} {self.random.choice(COMPARISONS)} {self.random.choice(['ANY', 'ALL'])} ({{0}}))"
        forms = ["(EXISTS ({0}))", "(NOT EXISTS ({0}))", "({1} IN ({0}))", "({1} NOT IN ({0}))", quantified]
        return expression(BOOLEAN, self.random.choice(forms), query, a)
