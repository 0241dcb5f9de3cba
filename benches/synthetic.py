"""Workloads on made-up tables: one per join strategy, one for the correlation optimizer, single operators, and
the SQL beyond Hive's.

Keys are sparse random 64-bit integers in random order. Each join sums an expression of both sides' columns, so that
no engine can skip it. skep hands its tables to DuckDB in its own stored order, so both have the same row order.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import duckdb
from compare import Options, Query, Suite
from tpch import bucketed_and_sorted, load_table, quoted

MILLION = 1_000_000
PRODUCT = "SELECT count(*), sum(a.v * b.v) FROM a JOIN b ON a.k = b.k"
STRINGS = [f"s{number}" for number in range(1, 8)]


@dataclass
class Table:
    rows: int
    # Which key row `i` has. Equal numbers give equal keys.
    key_number: str = "i"
    layout: str = ""
    more_columns: str = ""


def among(count: int) -> str:
    return f"hash(i, 'pick') % {count}"


def generate(name: str, table: Table, options: Options) -> str:
    file = options.folder / f"{name}.parquet"
    if not file.exists():
        key = f"(hash(({table.key_number})::BIGINT)::HUGEINT - 9223372036854775808)::BIGINT"
        rows = f"""SELECT {key} AS k, (hash(i, '{name}') % 1000)::BIGINT AS v {table.more_columns}
                   FROM range({table.rows}) numbers(i) ORDER BY hash('{name}', i)"""
        duckdb.execute("SET enable_progress_bar=false")
        duckdb.execute(f"COPY ({rows}) TO {quoted(file)}")
    return file.name


def suite(name: str, tables: dict[str, Table], queries: dict[str, str], options: Options) -> Suite:
    name = f"{name}-{options.scale:g}"
    result = Suite(name, [], [], [Query(label, [sql]) for label, sql in queries.items()], shows_joins=True)
    for table_name, table in tables.items():
        source = options.folder / generate(f"{name}-{table_name}", table, options)
        create, copy = load_table(table_name, source)
        result.skep_load += load_table(table_name, source, table.layout)
        if table.layout:
            stored = source.with_suffix(".stored.parquet")
            result.handover[f"COPY {table_name} TO {quoted(stored)}"] = stored
            copy = f"COPY {table_name} FROM {quoted(stored)}"
        result.duckdb_load += [create, copy]
    return result


def joins(options: Options) -> Iterator[Suite]:
    """`--only` may name some of the workloads."""
    ten, fifteen, thirty, sixty = (int(count * MILLION * options.scale) for count in (10, 15, 30, 60))
    merged = bucketed_and_sorted("k", 64)
    one_bucket = bucketed_and_sorted("k", 1)
    strings = "".join(f", left(md5(i || '{column}'), {6 + 3 * at}) AS {column}" for at, column in enumerate(STRINGS))
    both_strings = " + ".join(f"CASE WHEN a.{column} < b.{column} THEN 1 ELSE 0 END" for column in STRINGS)
    workloads = {
        "dimension": (
            Table(sixty, among(10_000)),
            Table(10_000, more_columns=", i % 100 AS g"),
            "SELECT b.g, sum(a.v * b.v) FROM a JOIN b ON a.k = b.k GROUP BY b.g ORDER BY b.g",
        ),
        "full-outer": (
            Table(thirty),
            Table(thirty, f"i + {thirty // 2}"),
            "SELECT count(*), sum(coalesce(a.v, 1) * coalesce(b.v, 1)) FROM a FULL OUTER JOIN b ON a.k = b.k",
        ),
        "bucketed": (
            Table(sixty, among(fifteen), "CLUSTERED BY (k) INTO 256 BUCKETS"),
            Table(fifteen, layout="CLUSTERED BY (k) INTO 64 BUCKETS"),
            PRODUCT,
        ),
        "sorted": (Table(thirty, among(thirty), merged), Table(thirty, layout=merged), PRODUCT),
        "one-bucket": (Table(thirty, among(thirty), one_bucket), Table(thirty, layout=one_bucket), PRODUCT),
        "sorted-strings": (
            Table(ten, among(ten), merged, strings),
            Table(ten, "i", merged, strings),
            f"SELECT count(*), sum({both_strings}) FROM a JOIN b ON a.k = b.k",
        ),
        "skewed": (
            Table(sixty, f"CASE WHEN i % 5 < 4 THEN i % 3 ELSE {among(thirty)} END"),
            Table(thirty),
            PRODUCT,
        ),
    }
    for name, (a, b, sql) in workloads.items():
        if name in options.only or not options.only:
            yield suite(name, {"a": a, "b": b}, {name: sql}, options)


def correlation(options: Options) -> Iterator[Suite]:
    rows = int(30 * MILLION * options.scale)
    regrouped = """SELECT a.k, sum(a.v * totals.v) AS v FROM a
                   JOIN (SELECT k, sum(v) AS v FROM b GROUP BY k) totals ON a.k = totals.k GROUP BY a.k"""
    query = {"join-and-regroup": f"SELECT count(*), sum(v) FROM ({regrouped}) regrouped"}
    yield suite("correlation", {"a": Table(rows), "b": Table(rows)}, query, options)


def operators(options: Options) -> Iterator[Suite]:
    rows = int(30 * MILLION * options.scale)
    table = Table(rows, among(rows // 3), more_columns=", (hash(i) % 100)::INT AS g, md5(i::STRING) AS s")
    ranked = "SELECT rank() OVER (PARTITION BY v ORDER BY k) AS place FROM a"
    queries = {
        "sort": f"SELECT k, v FROM a ORDER BY k, v LIMIT {rows} OFFSET {rows - 3}",
        "100-groups": "SELECT g, count(*), sum(v) FROM a GROUP BY g ORDER BY g",
        "many-groups": "SELECT count(*), max(total) FROM (SELECT k, sum(v) AS total FROM a GROUP BY k) totals",
        "count-distinct": "SELECT count(DISTINCT k) FROM a",
        "ranking": f"SELECT sum(place) FROM ({ranked}) ranked",
        "like": "SELECT count(*) FROM a WHERE s LIKE '%ab%cd%'",
    }
    yield suite("operators", {"a": table}, queries, options)


def analytics(options: Options) -> Iterator[Suite]:
    """A recursive walk, an ASOF join, a pivot and a lambda."""
    two, ten, twenty = (int(count * MILLION * options.scale) for count in (2, 10, 20))
    sources = {
        # Two edges leave each node, for random others.
        "edges": f"SELECT i // 2 AS src, (hash(i) % {ten // 2})::BIGINT AS dst FROM range({ten}) r(i)",
        "trades": f"""SELECT (hash(i) % 1000)::INT AS symbol, (hash(i, 't') % {100 * two})::BIGINT AS t,
                      (hash(i, 'v') % 100)::BIGINT AS amount FROM range({twenty}) r(i)""",
        "quotes": f"""SELECT (hash(i, 'q') % 1000)::INT AS symbol, 100 * i AS t, (hash(i, 'p') % 1000)::BIGINT AS price
                      FROM range({two}) r(i)""",
        "baskets": f"""SELECT i AS id, list_transform(range((hash(i) % 9)::BIGINT), lambda n: (hash(i, n) % 100)::INT) AS items
                       FROM range({ten}) r(i)""",
    }
    walk = """WITH RECURSIVE reached (node) AS (SELECT CAST(0 AS BIGINT) UNION SELECT dst FROM reached JOIN edges ON src = node)
              SELECT count(*), sum(node) FROM reached"""
    asof = "SELECT count(*), sum(amount * price) FROM trades a ASOF JOIN quotes b ON a.symbol = b.symbol AND a.t >= b.t"
    months = ", ".join(f"{month} AS m{month}" for month in range(12))
    pivot = f"""SELECT * FROM (SELECT symbol, t % 12 AS month, amount FROM trades)
                PIVOT (sum(amount) FOR month IN ({months})) ORDER BY symbol"""
    total = "aggregate(transform(filter(items, x -> x > 20), x -> x * 3 + id % 7), 0L, (total, x) -> total + x)"
    duckdb_total = "list_sum(list_transform(list_filter(items, lambda x: x > 20), lambda x: x * 3 + id % 7))"
    queries = [
        Query("recursive-walk", [walk]),
        Query("asof-join", [asof]),
        Query("pivot", [pivot]),
        Query("lambda", [f"SELECT sum({total}) FROM baskets"], [f"SELECT sum({duckdb_total}) FROM baskets"]),
    ]
    result = Suite(f"analytics-{options.scale:g}", [], [], queries)
    for table, rows in sources.items():
        file = options.folder / f"{result.name}-{table}.parquet"
        if not file.exists():
            duckdb.execute(f"SET enable_progress_bar=false; COPY ({rows}) TO {quoted(file)}")
        load = f"CREATE TABLE {table} AS SELECT * FROM {quoted(file)}"
        result.skep_load.append(load)
        result.duckdb_load.append(load)
    yield result
