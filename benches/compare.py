"""Loads both engines, runs a suite's queries turn about, checks the answers and prints the figures."""

import json
import math
import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engines import DuckDB, Engine, Outcome, QueryFailed, Row, Skep
from ordering import Direction, break_ties, end_of_order_by, tie_groups

NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")


@dataclass
class Options:
    skep: Path
    folder: Path
    scale: float
    runs: int
    threads: int
    memory_limit: str | None
    settings: list[str]
    only: list[str]
    seed: int | None
    reuse: bool


@dataclass
class Query:
    name: str
    statements: list[str]
    # DuckDB's own spelling of the statements, where it lacks Hive's.
    for_duckdb: list[str] | None = None

    def text_for(self, engine: Engine) -> list[str]:
        return self.for_duckdb if self.for_duckdb and isinstance(engine, DuckDB) else self.statements


@dataclass
class Suite:
    name: str
    skep_load: list[str]
    duckdb_load: list[str]
    queries: list[Query]
    # Statements that skep runs after its load, untimed, each with the file that it writes for DuckDB to load.
    handover: dict[str, Path] = field(default_factory=dict)
    shows_joins: bool = False


def same_value(a: str, b: str) -> bool:
    """Text and integers must be equal. Hive's `avg` and `/` round to a decimal where DuckDB's give a double,
    so other numbers must agree to the last digit of the shorter one."""
    if a == b or not (NUMBER.fullmatch(a) and NUMBER.fullmatch(b)) or not re.search("[.eE]", a + b):
        return a == b
    # UNION pads a quotient with zeros up to the places of its other branches, and those are not digits of it.
    places = min(len(re.sub("0{6,}$", "", number.partition(".")[2])) for number in (a, b))
    return math.isclose(float(a), float(b), rel_tol=1e-9, abs_tol=0.51 * 10 ** -max(places, 6))


def first_difference(got: list[Row], want: list[Row]) -> str | None:
    for a, b in zip(got, want, strict=True):
        if len(a) != len(b) or not all(map(same_value, a, b)):
            return f"{a} but DuckDB has {b}"
    return None


def rounded(row: Row) -> Row:
    """The row without the last digits of its fractions, which vary between engines and between runs."""
    return [f"{float(value):.4g}" if "." in value and NUMBER.fullmatch(value) else value for value in row]


def unordered_ranges(query: Query, want: list[Row], peer: Engine) -> list[slice]:
    """Splits the answer into the ranges within which the query fixes no order."""
    if all(end_of_order_by(sql) is None for sql in query.statements):
        return [slice(0, len(want))]

    def with_ties_broken(direction: Direction) -> list[Row]:
        statements = [break_ties(sql, len(want[0]), direction) for sql in query.text_for(peer)]
        outcome = attempt(peer, Query(query.name, statements))
        if isinstance(outcome, QueryFailed):
            raise outcome
        return [rounded(row) for row in outcome.rows]

    return tie_groups(with_ties_broken(Direction.ASCENDING), with_ties_broken(Direction.DESCENDING))


def difference(got: list[Row], want: list[Row], query: Query, peer: Engine) -> str | None:
    """The first difference from the peer's answer, `want`. Only rows that tie under ORDER BY may change places."""
    if len(got) != len(want):
        return f"{len(got)} rows but DuckDB has {len(want)}"
    # Finding the ties takes two more runs of the query, which an answer in the same order does not need.
    if first_difference(got, want) is None:
        return None
    for tied in unordered_ranges(query, want, peer):
        if found := first_difference(sorted(got[tied], key=rounded), sorted(want[tied], key=rounded)):
            return f"from row {tied.start + 1}, {found}"
    return None


def open_skep(name: str, options: Options) -> Skep:
    skep = Skep(options.skep, options.folder / f"{name}.skep")
    limit = [f"memory_limit='{options.memory_limit}'"] if options.memory_limit else []
    skep.run_all([f"SET {setting}" for setting in [f"threads={options.threads}", *limit, *options.settings]])
    return skep


def open_peer(name: str, options: Options) -> DuckDB:
    peer = DuckDB(options.folder / f"{name}.duckdb", options.threads)
    peer.run(f"SET threads={options.threads}")
    if options.memory_limit:
        # skep's units are powers of 1024, which DuckDB spells MiB and GiB.
        limit = re.sub("([MG])B", r"\1iB", options.memory_limit)
        peer.run(f"SET memory_limit='{limit}'")
    return peer


def open_engines(name: str, options: Options) -> tuple[Skep, DuckDB]:
    return open_skep(name, options), open_peer(name, options)


def print_row(name: str, own: float, peer: float, unit: str, remark: str = "") -> None:
    digits = 0 if unit == "MB" else 1 if unit == "ms" else 2
    figures = f"{own:>10.{digits}f} {unit:<2} {peer:>10.{digits}f} {unit:<2} {own / max(peer, 1e-9):>7.2f}"
    print(f"{name:<26}{figures}  {remark}".rstrip(), flush=True)


def print_heading(name: str, peer: str = "DuckDB", own: str = "skep") -> None:
    print(f"\n{name:<26}{own:>13} {peer:>13} {'ratio':>7}", flush=True)


def close_and_print_memory(label: str, skep: Engine, peer: Engine) -> None:
    skep.close()
    peer.close()
    print_row(label, skep.peak_bytes / 2**20, peer.peak_bytes / 2**20, "MB")


def load(suite: Suite, options: Options) -> None:
    files = [options.folder / f"{suite.name}.{extension}" for extension in ("skep", "duckdb")]
    if not (options.reuse and all(file.exists() for file in files)):
        for file in files:
            file.unlink(missing_ok=True)
        skep, peer = open_engines(suite.name, options)
        own_seconds, own_peak = skep.run_all(suite.skep_load).seconds, skep.peak_bytes
        skep.run_all(list(suite.handover))
        skep.peak_bytes = own_peak
        try:
            print_row("load", own_seconds, peer.run_all([*suite.duckdb_load, "CHECKPOINT"]).seconds, "s")
        except QueryFailed as failure:
            # It is loaded again with no limit, so that the queries can still be compared.
            print(f"{'load':<26}skep took {own_seconds:.2f} s; {failure}")
            peer.close()
            files[1].unlink()
            peer = DuckDB(files[1], options.threads)
            peer.run_all([*suite.duckdb_load, "CHECKPOINT"])
        for file in suite.handover.values():
            file.unlink()
        close_and_print_memory("peak memory in load", skep, peer)
    print_row("file size", files[0].stat().st_size / 2**20, files[1].stat().st_size / 2**20, "MB")


def joins_in(skep: Skep, sql: str) -> str:
    def operators(node: dict[str, Any]) -> list[str]:
        return [node["operator"], *(name for child in node["children"] for name in operators(child))]

    plan = json.loads("".join(skep.printed(f"EXPLAIN FORMATTED {sql}")[1]))
    return ", ".join(name for name in operators(plan) if name.endswith("Join") or name == "Shuffle")


def attempt(engine: Engine, query: Query) -> Outcome | QueryFailed:
    """The whole query's time, and the rows of the one statement in it that is a query."""
    try:
        outcomes = [engine.run(sql) for sql in query.text_for(engine)]
    except QueryFailed as failure:
        return failure
    asked = [each for sql, each in zip(query.statements, outcomes, strict=True) if not re.match("create|drop", sql)]
    return Outcome(sum(each.seconds for each in outcomes), [row for each in asked for row in each.rows])


def chosen_queries(suite: Suite, options: Options) -> list[Query]:
    return [query for query in suite.queries if query.name in options.only or not options.only]


def compare(suite: Suite, options: Options) -> bool:
    """Whether skep gave every answer, and the same one as DuckDB wherever that gave one."""
    print_heading(suite.name)
    load(suite, options)
    return race(suite, *open_engines(suite.name, options), options)


def race(suite: Suite, skep: Skep, peer: Engine, options: Options) -> bool:
    """Runs the queries in turns, and closes both engines. Says whether all the answers agree."""
    times: list[tuple[float, float]] = []
    right = True
    for query in chosen_queries(suite, options):
        # The first turn warms both engines up, and is checked but not timed.
        turns = [(attempt(skep, query), attempt(peer, query)) for _ in range(options.runs + 1)]
        own = [each for each, _ in turns if isinstance(each, Outcome)]
        peers = [each for _, each in turns if isinstance(each, Outcome)]
        failures = [each for turn in turns for each in turn if isinstance(each, QueryFailed)]
        if failures:
            right &= len(own) == len(turns)
            own_time = f"skep took {own[-1].seconds:.2f} s; " if own else ""
            print(f"{query.name:<26}{own_time}{failures[0]}", flush=True)
            continue
        wrong = next(filter(None, (difference(each.rows, peers[0].rows, query, peer) for each in own)), None)
        right &= wrong is None
        own_seconds, peer_seconds = (statistics.median(each.seconds for each in runs[1:]) for runs in (own, peers))
        times.append((own_seconds, peer_seconds))
        remark = f"WRONG: {wrong}" if wrong else joins_in(skep, query.statements[0]) if suite.shows_joins else ""
        print_row(query.name, 1000 * own_seconds, 1000 * peer_seconds, "ms", remark)
    if len(times) > 1:
        own_times, peer_times = zip(*times, strict=True)
        print_row("total", sum(own_times), sum(peer_times), "s")
        own_mean, peer_mean = statistics.geometric_mean(own_times), statistics.geometric_mean(peer_times)
        worst = max(own / peer for own, peer in times)
        print_row("geometric mean", 1000 * own_mean, 1000 * peer_mean, "ms", f"worst {worst:.2f}")
    close_and_print_memory("peak memory in queries", skep, peer)
    return right
