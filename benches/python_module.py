"""The Python package beside DuckDB's. Both are used as their users would, with their default settings."""

import shutil
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import duckdb
import numpy
import pandas
from compare import Options, print_heading, print_row
from startup import SMALL_JOIN, median_milliseconds

MIXED_ROWS = """
    CREATE TABLE mixed AS SELECT n AS id, CAST(n % 1000 AS INT) AS shop, CAST(n AS DOUBLE) / 8 AS price, n % 3 = 0 AS paid,
      CASE WHEN n % 10 > 0 THEN n % 77 END AS maybe, concat('city ', CAST(n % 500 AS STRING)) AS city,
      concat('customer-', CAST(n * 7919 % 1000003 AS STRING), '@example.com') AS email,
      TIMESTAMP '2025-01-01 00:00:00' + INTERVAL (CAST(n AS INT)) SECOND AS seen
    FROM range({rows}) r(n)"""

FIXTURE = """
    CREATE TABLE users AS SELECT n AS id, concat('user ', CAST(n AS STRING)) AS name FROM range(1000) r(n);
    CREATE TABLE events AS SELECT n % 1000 AS id, n % 7 AS amount FROM range(10000) r(n);
    CREATE TABLE totals (name STRING, amount BIGINT)"""

TEST = [
    "INSERT INTO events VALUES (1, 100)",
    "INSERT INTO totals SELECT name, sum(amount) FROM events e JOIN users u ON e.id = u.id GROUP BY name",
    "SELECT count(*), sum(amount) FROM totals",
]


def race(
    name: str, own: Callable[[], Any], peer: Callable[[], Any], same: Callable[[Any, Any], bool], runs: int
) -> None:
    """They take turns. The first turn is not timed, and its answers are compared."""
    if not same(own(), peer()):
        sys.exit(f"{name}: the answers differ")

    def milliseconds(work: Callable[[], Any]) -> float:
        start = time.perf_counter()
        # The answer is freed after the clock has stopped.
        answer = work()
        elapsed = time.perf_counter() - start
        del answer
        return 1000 * elapsed

    turns = [(milliseconds(own), milliseconds(peer)) for _ in range(runs)]
    own_times, peer_times = zip(*turns, strict=True)
    print_row(name, statistics.median(own_times), statistics.median(peer_times), "ms")


def same_frames(own: Any, peer: Any) -> bool:
    return all(own[name].equals(peer[name].astype(own[name].dtype)) for name in peer.columns)


def start_up() -> None:
    """The time that Python takes to start and to end is left out of both."""
    program = "import {0}; print({0}.connect().execute({1!r}).fetchone()[0])"
    commands: list[list[str | Path]] = [
        [sys.executable, "-c", program.format(module, SMALL_JOIN)] for module in ("skepdb", "duckdb")
    ]
    own, peer, bare = median_milliseconds([*commands, [sys.executable, "-c", "print(310)"]], "310")
    print_row("import, connect, join", own - bare, peer - bare, "ms", f"Python itself takes {bare:.1f} ms more")


def frames(modules: list[Any], options: Options) -> None:
    rows = int(10_000_000 * options.scale)
    own, peer = (module.connect() for module in modules)
    for connection in own, peer:
        connection.execute(MIXED_ROWS.format(rows=rows))
    everything = "SELECT * FROM mixed"
    race(
        "rows to pandas",
        lambda: own.execute(everything).df(),
        lambda: peer.execute(everything).df(),
        same_frames,
        options.runs,
    )

    random = numpy.random.default_rng(1)
    cities = numpy.array([f"city {number}" for number in range(500)], dtype=object)
    columns = {"shop": random.integers(0, 1000, rows), "city": cities[random.integers(0, 500, rows)]}
    frame = pandas.DataFrame({**columns, "price": random.integers(0, 800, rows) / 8})
    for key in ("shop", "city"):
        sql = f"SELECT {key}, count(*) AS n, sum(price) AS total FROM sales GROUP BY {key} ORDER BY {key}"

        def group(connection: Any, sql: str = sql) -> Any:
            return connection.register("sales", frame).execute(sql).df()

        race(f"GROUP BY a frame's {key}", lambda: group(own), lambda: group(peer), same_frames, options.runs)


def small_tests(skepdb: Any, options: Options) -> None:
    """DuckDB's copy is a copy of its file. skep is timed that way, and also with the copy that its plugin makes."""
    fixtures = {module: options.folder / f"fixture.{module.__name__}" for module in (skepdb, duckdb)}
    for module, path in fixtures.items():
        path.unlink(missing_ok=True)
        module.connect(path).execute(FIXTURE).close()

    def on_copied_file(module: Any) -> Any:
        return module.connect(shutil.copy(fixtures[module], options.folder / f"copy.{module.__name__}"))

    def thousand(connect: Callable[[], Any]) -> list[Any]:
        answers = []
        for _ in range(1000):
            connection = connect()
            answers.append([connection.execute(sql) for sql in TEST][-1].fetchall())
            connection.commit()
            connection.close()
        return answers

    def peer() -> list[Any]:
        return thousand(lambda: on_copied_file(duckdb))

    race("1,000 tests", lambda: thousand(lambda: skepdb.connect(fixtures[skepdb], copy=True)), peer, list.__eq__, 1)
    race("the same on copied files", lambda: thousand(lambda: on_copied_file(skepdb)), peer, list.__eq__, 1)


def insert_many(skepdb: Any, options: Options) -> None:
    import sqlite3

    rows = [(number, number / 8, f"name {number}") for number in range(int(1_000_000 * options.scale))]

    def load(module: Any) -> Any:
        connection = module.connect(":memory:")
        connection.execute("CREATE TABLE t (id BIGINT, price DOUBLE, name TEXT)")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        connection.commit()
        return connection.execute("SELECT count(*), max(name) FROM t").fetchall()

    print_heading("python", "sqlite3")
    race("executemany", lambda: load(skepdb), lambda: load(sqlite3), list.__eq__, options.runs)


def shared_syncs(skepdb: Any, options: Options) -> None:
    commits, path = 800, options.folder / "commits.skep"

    def commit_on(threads: int) -> Any:
        path.unlink(missing_ok=True)
        first = skepdb.connect(path).execute("CREATE TABLE t (k INT) PARTITIONED BY (thread INT)")

        def write(thread: int) -> None:
            connection = skepdb.connect(path)
            for key in range(commits // threads):
                connection.execute("INSERT INTO t VALUES (?, ?)", (key, thread))
                connection.commit()

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(write, range(threads)))
        return first.execute("SELECT count(*) FROM t").fetchall()

    print_heading("python", "one thread", "8 threads")
    race(f"{commits} one-row commits", lambda: commit_on(8), lambda: commit_on(1), list.__eq__, options.runs)


def run(options: Options) -> None:
    # The other suites do without the package.
    import skepdb

    print_heading("python")
    start_up()
    frames([skepdb, duckdb], options)
    small_tests(skepdb, options)
    insert_many(skepdb, options)
    shared_syncs(skepdb, options)
