"""How the time of a join grows with its size."""

import statistics
import sys
from dataclasses import replace

import jobs
from compare import Options, Query, print_heading, print_row
from engines import Skep
from resources import analyzed, spilled_bytes

JOIN = "SELECT count(*), sum(coalesce(a.v, 1) * coalesce(b.v, 1)) FROM a FULL OUTER JOIN b ON a.k = b.k"


def join_seconds(rows: int, options: Options) -> float:
    """Two tables of `rows` rows with half their keys in common, and every `v` 2, so that the answer is known."""
    path = options.folder / "scaling.skep"
    path.unlink(missing_ok=True)
    skep = Skep(options.skep, path)
    skep.run_all([f"SET threads={options.threads}", f"SET memory_limit='{options.memory_limit or '256MB'}'"])
    for table, first in ("a", 0), ("b", rows // 2):
        skep.run(f"CREATE TABLE {table} AS SELECT xxhash64(n + {first}) AS k, 2 AS v FROM range({rows}) r(n)")
    if not spilled_bytes(analyzed(skep, Query("join", [JOIN]))):
        sys.exit(f"the join of {rows} rows did not spill: raise --scale or lower --memory-limit")
    outcomes = [skep.run(JOIN) for _ in range(options.runs)]
    skep.close()
    path.unlink()
    if any(outcome.rows != [[str(rows * 3 // 2), str(rows * 4)]] for outcome in outcomes):
        sys.exit(f"WRONG: the join of {rows} rows gave {outcomes[0].rows}")
    return statistics.median(outcome.seconds for outcome in outcomes)


def run(options: Options) -> None:
    rows = 2 * int(5_000_000 * options.scale)
    print_heading("spilling full join", "a tenth")
    print_row(f"{10 * rows:,} rows a side", join_seconds(10 * rows, options), join_seconds(rows, options), "s")


def query_seconds(options: Options) -> list[float]:
    """The time of each range join, in skep alone: a peer that tries every pair would take hours at the larger size."""
    suite = jobs.range_suite(options)
    path = options.folder / "scaling.skep"
    path.unlink(missing_ok=True)
    skep = Skep(options.skep, path)
    skep.run_all([f"SET threads={options.threads}", *suite.skep_load])
    turns = [[skep.run_all(query.statements).seconds for query in suite.queries] for _ in range(options.runs + 1)]
    skep.close()
    path.unlink()
    return [statistics.median(column) for column in zip(*turns[1:], strict=True)]


def range_joins(options: Options) -> None:
    print_heading("ten times the rows", "a tenth")
    larger = query_seconds(replace(options, scale=10 * options.scale))
    for query, large, small in zip(jobs.RANGE_QUERIES, larger, query_seconds(options), strict=True):
        print_row(query.name, 1000 * large, 1000 * small, "ms")
