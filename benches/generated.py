"""Suites whose tables DuckDB makes up from hashes of the row number, so that every run has the same rows."""

import duckdb
from compare import Options, Query, Suite
from tpch import load_table, quoted

# `pick` is even over 0 to n - 1. `skewed` has a long tail, and the higher its power, the commoner its first values.
MACROS = """
CREATE MACRO pick(seed, salt, n) AS (hash(seed, salt) % n::UBIGINT)::BIGINT;
CREATE MACRO fraction(seed, salt) AS pick(seed, salt, 1000000007) / 1000000007;
CREATE MACRO skewed(seed, salt, n, steepness) AS floor(n * pow(fraction(seed, salt), steepness))::BIGINT;
CREATE MACRO scatter(seed, salt) AS (hash(seed, salt) >> 1)::BIGINT;
CREATE MACRO one_of(seed, salt, choices) AS choices[1 + skewed(seed, salt, len(choices), 2)];
"""


def generated_suite(
    name: str, tables: dict[str, str], queries: list[Query], options: Options, setup: str = ""
) -> Suite:
    """`tables` has the query that makes each table. It may use the macros above, and what `setup` defines."""
    name = f"{name}-{options.scale:g}"
    loads = []
    with duckdb.connect() as generator:
        generator.execute(f"SET enable_progress_bar=false; {MACROS}{setup}")
        for table, rows in tables.items():
            file = options.folder / f"{name}-{table}.parquet"
            if not file.exists():
                unfinished = file.with_suffix(".unfinished")
                generator.execute(f"COPY ({rows}) TO {quoted(unfinished)} (FORMAT parquet)")
                unfinished.rename(file)
            loads += load_table(table, file)
    return Suite(name, loads, loads, queries)


def query(name: str, sql: str, for_duckdb: str | None = None) -> Query:
    """`for_duckdb` is the same query in DuckDB's own words, where it lacks Hive's."""
    return Query(name, [sql], [for_duckdb] if for_duckdb else None)
