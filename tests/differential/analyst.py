"""Random queries that each use some of the SQL beyond Hive's: recursion, pivots, ASOF joins, lambdas and the like."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from expressions import TEXT, Scope, integer
from queries import NO_SCOPE, Queries, Relation, Table
from tree import BOOLEAN, Kind, Sql, Type, all_of, expression, optional

EXCLUSIONS = ["", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES", " EXCLUDE NO OTHERS"]
ORDERED_KINDS = [Kind.INTEGER, Kind.DECIMAL, Kind.DATE, Kind.TIMESTAMP, Kind.STRING]


def column_list(count: int) -> str:
    return ", ".join(f"c{place}" for place in range(count))


class AnalystQueries(Queries):
    # Each new form holds this, which is a comment to both engines.
    MARK = "/* new */"

    def statement(self) -> Sql:
        while self.MARK not in (sql := super().statement()).for_skep:
            pass
        return sql

    @contextmanager
    def common_table(self) -> Iterator[Sql]:
        if not self.chance(0.1):
            with super().common_table() as definition:
                yield definition
            return
        tables, name = self.tables, self.name("w")
        edges = self.random.choice([table for table in tables if table.has_identity])
        start, step = self.table(edges), self.table(edges)
        scopes = [Scope(it.values, it.rows, allows_subqueries=False) for it in (start, step)]
        following = self.leaf(scopes[1], Kind.INTEGER)
        # Each row leads to at most one other. Only UNION ends a cycle by itself.
        operator, depth = self.random.choice([("UNION", "c1"), ("UNION", "c1 + 1"), ("UNION ALL", "c1 + 1")])
        form = (
            f"WITH RECURSIVE {name} (c0, c1) AS {self.MARK} (SELECT CAST({{0}} AS BIGINT), 0 FROM {{1}}{{2}} {operator} "
            f"SELECT CAST({{3}} AS BIGINT), {depth} FROM {name} JOIN {{4}} ON c0 = {{5}} WHERE c1 < 4{{6}}) "
        )
        parts = [start.values[0], start.sql, optional(" WHERE {0}", self.condition(scopes[0], 0))]
        parts += [following, step.sql, step.values[0], optional(" AND {0}", self.condition(scopes[1], 0))]
        columns = {"c0": start.values[0].type.merged(following.type), "c1": integer(5)}
        self.tables = tables + [Table(name, columns, 3 * edges.rows)] * 3 * len(tables)
        try:
            yield Sql(form, parts)
        finally:
            self.tables = tables

    def query(self, outer: Scope, kinds: Sequence[Kind] | None, is_outermost: bool = False) -> Relation:
        if not self.chance(0.2):
            return super().query(outer, kinds, is_outermost)
        forms = [self.union_by_name, self.distinct_on, self.chosen_columns]
        if kinds is None and self.chance(0.5):
            return self.random.choice([self.pivot, self.unpivot, self.grouped_by_subquery])()
        return self.random.choice(forms)(super().query(outer, kinds))

    def union_by_name(self, left: Relation) -> Relation:
        right = super().query(NO_SCOPE, [type.kind for type in left.sql.columns])
        names = self.shuffled([f"c{place}" for place in range(len(left.sql.columns))])
        given = ", ".join(names[: self.random.randint(1, len(names))])
        operator = self.random.choice(["UNION", "UNION ALL"])
        form = f"({{0}}) {operator} BY NAME {self.MARK} (SELECT {given} FROM ({{1}}) {self.name('r')})"
        columns = [a.merged(b) for a, b in zip(left.sql.columns, right.sql.columns)]
        return Relation(Sql(form, [left.sql, right.sql], columns=columns, stand_ins=[0]), left.rows + right.rows)

    def distinct_on(self, rows: Relation) -> Relation:
        names = self.shuffled([f"c{place}" for place in range(len(rows.sql.columns))])
        order = ", ".join(name + self.direction() for name in self.shuffled(names))
        picked = f"SELECT DISTINCT ON {self.MARK} ({names[0]}) * FROM ({{0}}) {self.name('r')} ORDER BY {order}"
        sql = Sql(f"SELECT * FROM ({picked}) {self.name('r')}", [rows.sql], columns=rows.sql.columns, stand_ins=[0])
        return Relation(sql, rows.rows)

    def chosen_columns(self, rows: Relation) -> Relation:
        call = self.random.choice(["max", "min"])
        chosen = f"SELECT {call}(COLUMNS('^c')), {self.MARK} FROM ({{0}}) {self.name('r')} WHERE COLUMNS('c[01]') IS NOT NULL"
        form = f"SELECT * FROM ({chosen}) {self.name('r')} ({column_list(len(rows.sql.columns))})"
        return Relation(Sql(form, [rows.sql], columns=rows.sql.columns, stand_ins=[0]), 1)

    def pivot(self) -> Relation:
        source, scope = self.filtered(NO_SCOPE)
        group, key = self.any_value(scope, 0), self.leaf(scope, Kind.INTEGER)
        measure = self.any_value(scope, 0)
        call = self.random.choice(["min", "max", "count"])
        values = self.random.sample(range(-1, 6), self.random.randint(1, 3))
        listed = ", ".join(f"{value} AS c{place + 1}" for place, value in enumerate(values))
        rows = "SELECT {0} AS c0, CAST({1} % 6 AS INT) AS k, {2} AS v{3}"
        form = f"SELECT * FROM ({rows}) PIVOT {self.MARK} ({call}(v) FOR k IN ({listed})) {self.name('r')}"
        cell = integer(self.most_rows(scope)) if call == "count" else measure.type
        sql = Sql(form, [group, key, measure, source.sql], columns=[group.type] + [cell] * len(values))
        return Relation(sql, source.rows)

    def unpivot(self) -> Relation:
        source, scope = self.filtered(NO_SCOPE)
        kept, kind = self.any_value(scope, 0), self.random.choice([Kind.INTEGER, Kind.STRING, Kind.DATE])
        a, b = self.value(scope, kind, 1), self.value(scope, kind, 1)
        nulls = self.random.choice(["", "INCLUDE NULLS", "EXCLUDE NULLS"])
        rows = "SELECT {0} AS c0, {1} AS a, {2} AS b{3}"
        form = f"SELECT c0, c1, c2 FROM ({rows}) UNPIVOT {nulls} {self.MARK} (c2 FOR c1 IN (a, b)) {self.name('r')}"
        sql = Sql(form, [kept, a, b, source.sql], columns=[kept.type, TEXT, a.type.merged(b.type)])
        return Relation(sql, 2 * source.rows)

    def grouped_by_subquery(self) -> Relation:
        source, scope = self.filtered(NO_SCOPE)
        rows, inner = self.keyed(scope)
        value = self.aggregate(inner, self.any_kind(inner))
        form = f"SELECT (SELECT {{0}}{{1}}) AS c0, count(*) AS c1{{2}} GROUP BY {self.MARK} "
        columns = [value.type, integer(self.most_rows(scope))]
        sql = Sql(form + "(SELECT {0}{1})", [value, rows, source.sql], form + "1", columns=columns)
        return Relation(sql, source.rows)

    def joined(self, left: Relation, outer: Scope) -> Relation:
        right = self.table(self.random.choice(self.tables))
        pairs = [(a, b) for a in left.values for b in right.values if a.type.kind == b.type.kind]
        times = [(a, b) for a, b in pairs if a.type.kind in ORDERED_KINDS]
        # DuckDB takes outer columns within an inner join only.
        if outer.values or not times or not self.chance(0.35):
            return super().joined(left, outer)
        (left_key, key), (left_time, time) = self.random.choice(times), self.random.choice(times)
        value, alias = self.random.choice(right.values), self.name("r")
        # The right side has one row for each key and time, so that the nearest is one row.
        has_key = self.chance(0.7)
        first = "{3}" if has_key else "min({3})"
        rows = f"SELECT {first} AS c0, {{4}} AS c1, max({{5}}) AS c2 FROM {{6}} GROUP BY {'1, 2' if has_key else '2'}"
        on = f"{{1}} = {alias}.c0 AND " * has_key + f"{{2}} {self.random.choice(['<', '<=', '>', '>='])} {alias}.c1"
        form = f"{{0}} ASOF {self.random.choice(['', 'LEFT '])}JOIN {self.MARK} ({rows}) {alias} ON {on}"
        parts = [left.sql, *(all_of([part]) for part in (left_key, left_time, key, time, value)), right.sql]
        values = [expression(it.type, f"{alias}.c{place}") for place, it in enumerate([key, time, value])]
        return Relation(Sql(form, parts, stand_ins=[0]), left.rows, [*left.values, *values], left.identity)

    def window(self, scope: Scope, identity: Sequence[Sql], kind: Kind, may_break_ties: bool = True) -> Sql:
        if not self.chance(0.6):
            return super().window(scope, identity, kind, may_break_ties)
        scope = Scope(scope.values, scope.rows, allows_subqueries=False)
        by, key = self.random.choices(scope.values, k=2)
        frame = self.frame("GROUPS") + self.random.choice(EXCLUSIONS)
        form = f"{{0}}ORDER BY {{1}}{self.direction()}{frame} {self.MARK}"
        over = Sql(form, [optional("PARTITION BY {0} ", by), key])
        # DISTINCT is refused over a frame with a gap.
        call = self.aggregate(scope, kind, over)
        while "EXCLUDE" in frame and "DISTINCT " in call.for_skep.replace(over.for_skep, ""):
            call = self.aggregate(scope, kind, over)
        return call

    def aggregate(self, scope: Scope, kind: Kind, over: Sql | None = None) -> Sql:
        if over or kind not in ORDERED_KINDS or not self.chance(0.1):
            return super().aggregate(scope, kind, over)
        a = self.value(Scope(scope.values, scope.rows, allows_subqueries=False), kind, 1)
        share = self.random.choice([0, 0.25, 0.5, 1])
        call = self.random.choice([f"quantile_disc({{0}}, {share})", "arg_max({0}, {0})", "arg_min({0}, {0})"])
        return expression(a.type, f"{call} {self.MARK}", all_of([a]))

    def value(self, scope: Scope, kind: Kind, depth: int) -> Sql:
        if depth <= 0 or kind == Kind.INEXACT or not self.chance(0.06):
            return super().value(scope, kind, depth)
        plain = replace(scope, allows_subqueries=False)
        if kind in (Kind.INTEGER, Kind.STRING) and self.chance(0.3):
            return self.of_times(plain, kind)
        return self.with_lambda(plain, kind)

    def of_times(self, scope: Scope, kind: Kind) -> Sql:
        a, b = (self.leaf(scope, self.random.choice([Kind.DATE, Kind.TIMESTAMP])) for _ in range(2))
        unit = self.random.choice(["year", "quarter", "month", "week", "day", "hour"])
        if kind == Kind.INTEGER:
            return expression(integer(1e8), f"date_diff('{unit}', {{0}}, {{1}}) {self.MARK}", a, b)
        width = self.random.choice(["3 DAYS", "2 MONTHS", "36 HOURS"])
        time = "CAST({0} AS TIMESTAMP)"
        start = self.random.choice([f"date_trunc('{unit}', {time})", f"time_bucket(INTERVAL {width}, {time})"])
        return expression(TEXT, f"strftime({start}, '%d %b %y, %H:%M') {self.MARK}", a)

    def with_lambda(self, scope: Scope, kind: Kind) -> Sql:
        a = self.any_value(scope, 0)
        b = self.leaf(scope, a.type.kind)
        name = self.name("x")
        parameter = expression(a.type.merged(b.type), name)
        inner = replace(scope, values=[parameter] * (1 + len(scope.values)) + list(scope.values))

        def made(type: Type, hive: str, duck: str, body: Sql) -> Sql:
            hive = hive.replace("...", f"array({{0}}, {{1}}), {self.MARK}").replace("@", name)
            duck = duck.replace("...", "[{0}, {1}], lambda @:").replace("@", name)
            return expression(type, hive, *(all_of([part]) for part in (a, b, body)), duck=duck)

        if kind == Kind.INTEGER and self.chance(0.5):
            counts = ["size(filter(... @ -> {2}))", "aggregate(... 0, (n, @) -> n + if({2}, 1, 0))"]
            return made(integer(2), self.random.choice(counts), "len(list_filter(... {2}))", self.condition(inner, 0))
        if kind == Kind.BOOLEAN:
            call, operator = self.random.choice([("exists", "OR"), ("forall", "AND")])
            duck = f"(list_transform(... {{2}})[1] {operator} list_transform(... {{2}})[2])"
            return made(BOOLEAN, f"{call}(... @ -> {{2}})", duck, self.condition(inner, 0))
        body, place = super().value(inner, kind, 1), self.random.randrange(2)
        return made(body.type, f"transform(... @ -> {{2}})[{place}]", f"list_transform(... {{2}})[{place + 1}]", body)
