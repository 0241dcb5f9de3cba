"""Runs a suite's unchanged queries with no materialized view, and with one in each layout."""

import statistics

from compare import Options, Query, Suite, difference, load, open_engines, print_heading, print_row
from engines import DuckDB, Outcome, Skep

VIEW = "joined"
APPENDED_ROWS = 60_000


def megabytes(skep: Skep, rows: str) -> float:
    return int(skep.run(f"SELECT sum(bytes) FROM {rows}").rows[0][0]) / 2**20


def print_space(label: str, skep: Skep) -> None:
    """The peaks since the last call."""
    temporary, memory = skep.peak_temporary_bytes / 2**20, skep.peak_bytes / 2**20
    print(f"{label:<26}{temporary:>10.0f} MB of temporary files, {memory:.0f} MB of memory", flush=True)
    skep.peak_temporary_bytes = skep.peak_bytes = 0


def medians(skep: Skep, peer: DuckDB, query: Query, options: Options) -> list[float]:
    """With the view, without it, and in DuckDB."""

    def rewriting(is_on: bool) -> Outcome:
        skep.run(f"SET hive.materializedview.rewriting={is_on}")
        return skep.run(sql)

    (sql,) = query.statements
    turns = [(rewriting(False), peer.run(sql), rewriting(True)) for _ in range(options.runs + 1)]
    if f"uses the materialized view {VIEW}" not in "".join(skep.printed(f"EXPLAIN {sql}")[1]):
        raise RuntimeError(f"{query.name} does not use the view")
    for without, peers, own in turns:
        for outcome in own, without:
            if wrong := difference(outcome.rows, peers.rows, query, peer):
                raise RuntimeError(f"{query.name} is wrong: {wrong}")
    return [statistics.median(turn[which].seconds for turn in turns[1:]) for which in (2, 0, 1)]


def append_seconds(skep: Skep, fact: str, options: Options) -> float:
    """Appends to the fact table, and rolls that back."""

    def once() -> float:
        skep.run("BEGIN")
        seconds = skep.run(f"INSERT INTO {fact} SELECT * FROM {fact} LIMIT {APPENDED_ROWS}").seconds
        if skep.run("SELECT 1 FROM sys.materialized_views WHERE state <> 'fresh'").rows:
            raise RuntimeError("an append left the view stale")
        skep.run("ROLLBACK")
        return seconds

    return statistics.median(once() for _ in range(options.runs))


def run_layout(suite: Suite, fact: str, definition: str, layout: str, options: Options) -> None:
    print_heading(f"{suite.name}, {layout}")
    skep, peer = open_engines(suite.name, options)
    skep.run(f"DROP MATERIALIZED VIEW IF EXISTS {VIEW}")
    bases = megabytes(skep, "sys.partitions")
    built = skep.run(f"CREATE MATERIALIZED VIEW {VIEW} TBLPROPERTIES ('layout'='{layout}') AS {definition}")
    print(f"{'build':<26}{built.seconds:>10.2f} s")
    print_space("in the build", skep)
    print_row("view, and its base tables", megabytes(skep, "sys.materialized_views"), bases, "MB")
    skep.close()
    peer.close()

    skep, peer = open_engines(suite.name, options)
    queries = [query for query in suite.queries if query.name in options.only or not options.only]
    for is_on, label in (True, "in queries, with it"), (False, "in queries, without"):
        skep.run_all([f"SET hive.materializedview.rewriting={is_on}", *(query.statements[0] for query in queries)])
        print_space(label, skep)

    def print_times(name: str, seconds: list[float]) -> None:
        own, without, peers = (1000 * each for each in seconds)
        print_row(name, own, peers, "ms", f"{own / without:.2f} of {without:.1f} ms without it")

    times = []
    for query in queries:
        times.append(medians(skep, peer, query, options))
        print_times(query.name, times[-1])
    print_times("total", [sum(column) for column in zip(*times, strict=True)])
    print_times("geometric mean", [statistics.geometric_mean(column) for column in zip(*times, strict=True)])
    maintained = append_seconds(skep, fact, options)
    skep.run(f"DROP MATERIALIZED VIEW {VIEW}")
    alone = append_seconds(skep, fact, options)
    print(
        f"{f'appending {APPENDED_ROWS:,} facts':<26}{1000 * maintained:>10.1f} ms, and {1000 * alone:.1f} ms without it"
    )
    skep.close()
    peer.close()


def run(suite: Suite, fact: str, definition: str, options: Options) -> None:
    print_heading(suite.name)
    load(suite, options)
    for layout in "redundant", "indexed":
        run_layout(suite, fact, definition, layout, options)
