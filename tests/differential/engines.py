"""Runs a setup script and queries on skep and on DuckDB, and compares answers."""

import math
import resource
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import duckdb
from tree import Kind, Sql

# Processor time, so that a busy machine does not fail a run.
MOST_SECONDS = 120
MARK = "-- next --"

Row = Sequence[Any]
# A query, and the configurations to run it under: settings with spaces between.
Trial = tuple[Sql, Sequence[str]]


@dataclass(frozen=True)
class Refusal:
    message: str


Lines = list[str]


def run_skep(binary: Path, setup: Sql, trials: Sequence[Trial]) -> list[list[Lines | Refusal]]:
    """For each query, its output under each configuration. If the setup fails, that is every query's outcome."""
    script = [f"{setup.for_skep};\n.print {MARK}"]
    connections: dict[str, int] = {}
    for query, configurations in trials:
        for configuration in configurations:
            settings = [] if configuration in connections else configuration.split()
            script.append(f".connection {connections.setdefault(configuration, len(connections))}")
            script += [*(f"SET {setting};" for setting in settings), f"{query.for_skep};\n.print {MARK}"]
    process = subprocess.run(
        [binary, "--continue"],
        input="\n".join(script) + "\n",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS)),
    )
    *outputs, rest = process.stdout.split(MARK + "\n")
    death = Refusal(f"skep stopped with status {process.returncode}: {rest[:200]}")
    outcomes = chain(map(outcome_of, outputs), repeat(death))
    if isinstance(prepared := next(outcomes), Refusal):
        outcomes = chain(repeat(prepared))
    return [[next(outcomes) for _ in configurations] for _, configurations in trials]


def outcome_of(output: str) -> Lines | Refusal:
    error = output.find("Error: ")
    if error >= 0:
        return Refusal(output[error:].split("\n")[0].split(" (line")[0])
    lines = output.split("\n")[:-1]
    return [line for line in lines if not line.startswith("Warning: ")] if "Warning: " in output else lines


class DuckDb:
    def __init__(self, setup: Sql, optimizes: bool = True) -> None:
        self.setup = setup.for_duckdb + ("" if optimizes else ";\nPRAGMA disable_optimizer")
        self.connection = self.connect()

    def connect(self) -> duckdb.DuckDBPyConnection:
        connection = duckdb.connect(config={"threads": 1, "enable_external_access": False, "memory_limit": "2GB"})
        connection.execute(self.setup)
        return connection

    def run(self, query: Sql) -> list[Row] | Refusal:
        try:
            return list(self.connection.execute(query.for_duckdb).fetchall())
        except duckdb.Error as error:
            if isinstance(error, duckdb.InternalException | duckdb.FatalException):
                self.connection = self.connect()
            return Refusal(str(error).split("\n")[0])


PARSERS: dict[Kind, Callable[[str], Any]] = {
    Kind.INTEGER: int,
    Kind.DECIMAL: Decimal,
    Kind.DOUBLE: float,
    Kind.INEXACT: float,
    Kind.STRING: str,
    Kind.DATE: date.fromisoformat,
    Kind.TIMESTAMP: datetime.fromisoformat,
    Kind.BOOLEAN: {"true": True, "false": False}.__getitem__,
}


def parsed(lines: Lines, query: Sql) -> list[Row]:
    parsers = [PARSERS[type.kind] for type in query.columns]
    return [
        [None if text == "NULL" else parse(text) for parse, text in zip(parsers, line.split("\t"), strict=True)]
        for line in lines
    ]


def are_same(a: list[Row], b: list[Row], query: Sql) -> bool:
    """Whether two answers are equal: in order if the query fixes one, and exactly but for an INEXACT last column."""

    def key(value: Any) -> tuple[int, Any]:
        return (0, 0) if value is None else (2, 0) if isinstance(value, float) and math.isnan(value) else (1, value)

    def comparable(rows: list[Row]) -> list[list[tuple[int, Any]]]:
        keys = [[key(value) for value in row] for row in rows]
        return keys if query.is_ordered else sorted(keys)

    if len(a) != len(b):
        return False
    if query.columns[-1].kind != Kind.INEXACT:
        return comparable(a) == comparable(b)
    return all(
        x[:-1] == y[:-1] and x[-1][0] == y[-1][0] and math.isclose(x[-1][1], y[-1][1], rel_tol=1e-9, abs_tol=1e-9)
        for x, y in zip(comparable(a), comparable(b))
    )
