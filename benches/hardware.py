"""How well skep uses the machine: its cores, its memory's bandwidth, and a page cache that a new process finds warm."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy
import synthetic
from compare import Options, Query, Suite, attempt, load, open_engines, print_heading, print_row
from engines import Engine, QueryFailed


def seconds(engine: Engine, query: Query) -> float:
    outcome = attempt(engine, query)
    if isinstance(outcome, QueryFailed):
        raise outcome
    return outcome.seconds


def print_means(times: list[list[float]]) -> None:
    print_row("total", sum(each[0] for each in times), sum(each[1] for each in times), "s")
    first, second = (1000 * statistics.geometric_mean(column) for column in zip(*times, strict=True))
    ratios = [each[0] / each[1] for each in times]
    print_row("geometric mean", first, second, "ms", f"from {min(ratios):.2f} to {max(ratios):.2f}")


def on_threads(engine: Engine, count: int, query: Query) -> float:
    engine.run(f"SET threads={count}")
    return seconds(engine, query)


def threads(suite: Suite, options: Options) -> None:
    """DuckDB's gain is there to show what the machine allows."""
    print_heading(suite.name)
    load(suite, options)
    for engine in open_engines(suite.name, options):
        print_heading(engine.name, own="1 thread", peer=f"{options.threads} threads")
        times = []
        for query in suite.queries:
            counts = (1, options.threads)
            turns = [[on_threads(engine, count, query) for count in counts] for _ in range(options.runs + 1)]
            times.append([statistics.median(column) for column in zip(*turns[1:], strict=True)])
            print_row(query.name, 1000 * times[-1][0], 1000 * times[-1][1], "ms")
        print_means(times)
        engine.close()


def first_queries(suite: Suite, options: Options) -> None:
    """Each query as the first of a new process."""
    print_heading(f"{suite.name}, first query")
    load(suite, options)

    def first(query: Query) -> list[float]:
        engines = open_engines(suite.name, options)
        both = [seconds(engine, query) for engine in engines]
        for engine in engines:
            engine.close()
        return both

    times = []
    for query in suite.queries:
        # The untimed turn brings the query's part of each file into the page cache.
        turns = [first(query) for _ in range(options.runs + 1)]
        times.append([statistics.median(column) for column in zip(*turns[1:], strict=True)])
        print_row(query.name, 1000 * times[-1][0], 1000 * times[-1][1], "ms")
    print_means(times)


def memory_bandwidth(options: Options) -> float:
    """The bytes a second at which all threads read arrays that are far larger than the cache."""
    arrays = [numpy.ones(1 << 26, numpy.int64) for _ in range(options.threads)]

    def once(pool: ThreadPoolExecutor) -> float:
        start = time.perf_counter()
        list(pool.map(numpy.max, arrays))
        return time.perf_counter() - start

    with ThreadPoolExecutor(options.threads) as pool:
        return sum(array.nbytes for array in arrays) / min(once(pool) for _ in range(10))


def bandwidth(options: Options) -> None:
    """On the bucketed and sorted tables of the join workloads, whose rows are two 64-bit integers."""
    suite = next(synthetic.joins(replace(options, only=["sorted"])))
    print_heading(suite.name)
    load(suite, options)
    skep, peer = open_engines(suite.name, options)
    peer.close()
    print(f"\n{'GB a second':<26}{'as stored':>13} {'decoded':>13}")
    print(f"{'reading memory':<26}{memory_bandwidth(options) / 2**30:>13.1f}")
    for query, tables in (Query("scan", ["SELECT max(k), max(v) FROM a"]), "'a'"), (suite.queries[0], "'a', 'b'"):
        sizes = skep.run(f"SELECT sum(bytes), 16 * sum(row_count) FROM sys.partitions WHERE table_name IN ({tables})")
        taken = statistics.median([seconds(skep, query) for _ in range(options.runs + 1)][1:])
        rates = " ".join(f"{int(size) / 2**30 / taken:>13.1f}" for size in sizes.rows[0])
        print(f"{'scan' if query.name == 'scan' else 'merge join':<26}{rates}")
    skep.close()
