"""Loading a table with a primary key beside DuckDB, and looking rows up by it beside SQLite."""

import random
import sqlite3
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
from compare import Options, open_engines, print_heading, print_row
from python_module import race
from tpch import quoted

LOOKUPS = 20_000
COLUMNS = "(id BIGINT PRIMARY KEY, shop INT, price DOUBLE, note TEXT)"
ROWS = """SELECT n * 3 AS id, (hash(n) % 1000)::INT AS shop, (hash(n, 1) % 80000) / 8 AS price,
                 'note ' || hash(n, 2) % 5000 AS note FROM range({rows}) r(n) ORDER BY {order}"""


def loading(name: str, rows: int, order: str, options: Options) -> Path:
    """Returns skep's file."""
    source = options.folder / f"keys-{rows}-{name}.parquet"
    if not source.exists():
        duckdb.execute(f"COPY ({ROWS.format(rows=rows, order=order)}) TO {quoted(source)}")
    own, peers = (options.folder / f"keys-{name}.{extension}" for extension in ("skep", "duckdb"))
    if options.reuse and own.exists():
        return own
    own.unlink(missing_ok=True)
    peers.unlink(missing_ok=True)
    skep, peer = open_engines(f"keys-{name}", options)
    load = [f"CREATE TABLE t {COLUMNS}", f"COPY t FROM {quoted(source)}"]
    print_row(f"load, keys {name}", skep.run_all(load).seconds, peer.run_all([*load, "CHECKPOINT"]).seconds, "s")
    skep.close()
    peer.close()
    peers.unlink()
    return own


def sqlite_copy(source: Any, rows: int, options: Options) -> sqlite3.Connection:
    """The key is SQLite's row id, which is its quickest. The copy takes minutes, so it is kept."""
    path = options.folder / f"keys-{rows}.sqlite"
    if not path.exists():
        unfinished = path.with_suffix(".unfinished")
        unfinished.unlink(missing_ok=True)
        connection = sqlite3.connect(unfinished)
        connection.execute(f"CREATE TABLE t {COLUMNS.replace('BIGINT', 'INTEGER')}")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", source.execute("SELECT * FROM t ORDER BY id"))
        connection.commit()
        connection.close()
        unfinished.rename(path)
    return sqlite3.connect(path)


def run(options: Options) -> None:
    # The other suites do without the package.
    import skepdb

    rows = round(6_000_000 * options.scale)
    print_heading(f"{rows:,} keys")
    files = {
        "in order": loading("ascending", rows, "n", options),
        "shuffled": loading("shuffled", rows, "hash(n, 3)", options),
    }
    keys = [(3 * row,) for row in random.Random(options.seed or 0).sample(range(rows), min(LOOKUPS, rows))]

    def look_up(connection: Any) -> list[Any]:
        cursor = connection.cursor()
        return [cursor.execute("SELECT shop, price, note FROM t WHERE id = ?", key).fetchone() for key in keys]

    print_heading(f"{len(keys):,} lookups", "SQLite")
    peer = sqlite_copy(skepdb.connect(files["in order"]), rows, options)
    for name, path in files.items():
        own = partial(look_up, skepdb.connect(path))
        race(f"loaded {name}", own, partial(look_up, peer), list.__eq__, options.runs)
