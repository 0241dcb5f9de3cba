"""Random tables: their columns and layouts, and the history of writes that fills them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from random import Random

from domains import DOMAINS, KEYS, Domain
from expressions import Scope
from queries import Queries, Table
from tree import Kind, Sql, Type, expression, optional, some_of

# The longer ones pass a batch of 4,096 rows, and a row group of 65,536.
SHORT = [0, 1, 3, 5, 5, 6, 6, 8, 8, 8, 10, 10, 10, 12, 12, 12, 14, 16, 16, 20, 24, 30]
MEDIUM = [70, 300, 1100]
LONG = [4097, 9000, 20_000]
LONGEST = [66_000, 140_000]
# How often a database's last two tables have each of those lengths.
MIXES = {"short": [85, 15, 0, 0], "mixed": [80, 12, 6, 2], "long": [0, 0, 40, 60]}
MOST_LISTED_ROWS = 100


@dataclass
class Column:
    name: str
    domain: Domain
    # What a row's value is drawn from. A hot key, or NULL, is there several times.
    pool: list[str]
    # If not 0, most rows have one of this many computed values instead.
    spread: int = 0

    def type(self) -> Type:
        values = [value for value in self.pool if value != "NULL"] or list(self.domain.type.samples)
        distinct = len(self.pool) ** 2 / sum(self.pool.count(value) for value in self.pool)
        return replace(self.domain.type, distinct=min(self.spread, 2500 * distinct) or distinct, samples=values)

    def computed(self, random: Random) -> Sql:
        """The value for row `i`: scattered, ascending or in runs, so that every encoding is used."""
        scattered = f"(i * {random.randrange(1000, 9999)} + 17) % 100003"
        number = random.choice([scattered, scattered, "i", "CAST((i - i % 97) / 97 AS BIGINT)"])
        cases = " ".join(f"WHEN {place} THEN {self.cast(value)}" for place, value in enumerate(self.pool))
        if not self.spread:
            return Sql(f"CASE {number} % {len(self.pool)} {cases} END")
        hive, duck = (
            f"CASE {scattered} % {50 * len(self.pool)} {cases} ELSE "
            f"{self.cast(spread.format(f'({number} % {self.spread})'))} END"
            for spread in (self.domain.spread, self.domain.duck_spread or self.domain.spread)
        )
        return Sql(hive, duck=duck)

    def cast(self, value: str) -> str:
        return f"CAST({value} AS {self.domain.declared})"


def database(random: Random, mix: str) -> tuple[list[Table], Sql]:
    """Some tables, and the statements that make them."""
    lengths = [random.choice(SHORT) for _ in range(4)]
    longer = random.choices([SHORT, MEDIUM, LONG, LONGEST], MIXES[mix])[0]
    lengths += [random.choice(longer) for _ in range(2)]
    # Tables that share these can be joined bucket by bucket.
    key, buckets = random.choice(KEYS * 4 + DOMAINS), random.choice([1, 2, 3, 4])
    tables, statements = [], []
    for number, rows in enumerate(lengths):
        table, history = filled_table(random, f"t{number}", rows, key, buckets)
        tables.append(table)
        statements += history
    if max(lengths) in LONG + LONGEST and random.random() < 0.3:
        statements.insert(random.choice([0, len(statements)]), Sql("SET memory_limit = 4MB", duck=""))
    return tables, some_of(statements, ";\n")


def random_column(random: Random, name: str, domain: Domain, rows: int, may_spread: bool) -> Column:
    samples = list(domain.type.samples)
    pool = random.sample(samples, random.randint(min(3, len(samples)), len(samples)))
    pool += [pool[0]] * random.choice([0, 0, 0, 8]) + ["NULL"] * random.choice([0, 0, 1, 1, 2, 6])
    spread = random.choice([0, 300, rows // 4, rows]) if may_spread and rows > MOST_LISTED_ROWS else 0
    return Column(name, domain, pool, min(spread, domain.capacity))


def filled_table(random: Random, name: str, rows: int, key: Domain, buckets: int) -> tuple[Table, list[Sql]]:
    domains = [key if random.random() < 0.85 else random.choice(KEYS), random.choice(KEYS), *random.sample(DOMAINS, 3)]
    stored = [random_column(random, column, domain, rows, True) for column, domain in zip("kabcd", domains)]
    partitioning = [domain for domain in DOMAINS if domain.can_partition]
    partitions = [
        random_column(random, column, random.choice(partitioning), rows, False)
        for column in "pq"[: random.choice([0, 0, 0, 1, 1, 2])]
    ]
    columns = stored + partitions
    identity = Type(Kind.INTEGER, rows, distinct=max(rows, 1), samples=[str(row) for row in (0, 1, 2, rows // 2)])
    table = Table(name, {"id": identity} | {column.name: column.type() for column in columns}, rows, has_identity=True)

    def declare(columns: list[Column]) -> str:
        return ", ".join(f"{column.name} {column.domain.declared}" for column in columns)

    statements = [
        Sql(
            f"CREATE TABLE {name} (id INT, {declare(stored)})"
            + (f" PARTITIONED BY ({declare(partitions)})" if partitions else "")
            + "{0}",
            [optional(layout(random, buckets))],
            f"CREATE TABLE {name} (id INT, {declare(columns)})",
        )
    ]
    cuts = sorted({0, rows, *(random.randint(0, rows) for _ in range(random.choice([0, 0, 1, 2, 5])))})
    for start, end in pairwise(cuts):
        statements.append(insert(random, name, columns, range(start, end)))
        if random.random() < 0.3:
            statements.append(change(random, table, columns, buckets))
    return table, statements


def layout(random: Random, buckets: int) -> str:
    keys = random.choice(["k"] * 6 + ["id", "id", "a", "b", "k, a"])
    order = random.choice([keys] * 5 + [f"{keys} DESC", f"{keys}, c", "d"])
    clustered, into = f" CLUSTERED BY ({keys})", f" INTO {buckets * random.choice([1, 1, 1, 2, 3])} BUCKETS"
    return random.choice(
        ["", f" SORTED BY ({order})", clustered + into] + [f"{clustered} SORTED BY ({order}){into}"] * 3
    )


def insert(random: Random, name: str, columns: list[Column], ids: range) -> Sql:
    if len(ids) > MOST_LISTED_ROWS:
        values = ", ".join(f"{{{place}}}" for place in range(len(columns)))
        source = f"range({ids.start}, {ids.stop}) r (i)"
        return Sql(f"INSERT INTO {name} SELECT i, {values} FROM {source}", [c.computed(random) for c in columns])
    rows = [Sql(f"({row}, {', '.join(random.choice(column.pool) for column in columns)})") for row in ids]
    return Sql(f"INSERT INTO {name} VALUES {{0}}", [some_of(rows)])


def change(random: Random, table: Table, columns: list[Column], buckets: int) -> Sql:
    """A statement that leaves deleted rows, moved rows, merged runs or partitions of different layouts."""
    scope = Scope([expression(type, f"{table.name}.{name}") for name, type in table.columns.items()], table.rows)
    rows = Sql(f"id % 3 = {random.randrange(3)} AND {{0}}", [Queries(random, []).condition(scope, 1)])
    column = random.choice(columns)
    match random.randrange(6):
        case 0 | 1 | 2:
            return Sql(f"DELETE FROM {table.name} WHERE {{0}}", [rows])
        case 3:
            return Sql(f"UPDATE {table.name} SET {column.name} = {random.choice(column.pool)} WHERE {{0}}", [rows])
        case 4 if "p" in table.columns:
            return Sql(f"ALTER TABLE {table.name} CLUSTERED BY (k) SORTED BY (k) INTO {2 * buckets} BUCKETS", duck="")
        case _:
            return Sql(f"ALTER TABLE {table.name} COMPACT 'major'", duck="")
