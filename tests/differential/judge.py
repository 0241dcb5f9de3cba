"""Decides whether skep answered a query rightly, and shrinks a case in which it did not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from pathlib import Path

import duckdb
from engines import DuckDb, Lines, Refusal, Row, Trial, are_same, parsed, run_skep
from tree import Sql


class Verdict(Enum):
    AGREED = "had rows, the same as DuckDB's"
    EMPTY = "had no rows, in DuckDB either"
    UNOPTIMIZED = "had the rows that DuckDB gives only with its optimizer off"
    UNCHECKED = "were refused by DuckDB, and so compared only between configurations"
    REFUSED = "were refused by both"


@dataclass
class Mismatch:
    setup: Sql
    query: Sql
    # The configurations that it takes to see it. The last one is wrong, or differs from the first.
    configurations: Sequence[str]
    actual: list[Row] | Refusal
    expected: list[Row] | Refusal

    def symptom(self) -> tuple[str | None, bool]:
        return self.actual.message if isinstance(self.actual, Refusal) else None, isinstance(self.expected, Refusal)

    def __str__(self) -> str:
        settings = "".join(f"SET {setting};\n" for setting in self.configurations[-1].split())
        return (
            f"{self.setup.for_skep};\n{settings}{self.query.for_skep};\n-- for DuckDB: {self.query.for_duckdb}\n"
            f"-- got      {str(self.actual)[:600]}\n-- expected {str(self.expected)[:600]}\n"
        )


class Judge:
    """Judges queries on one database."""

    def __init__(self, binary: Path, setup: Sql) -> None:
        self.binary, self.setup = binary, setup
        self.peer = DuckDb(setup)

    @cached_property
    def unoptimized_peer(self) -> DuckDb:
        return DuckDb(self.setup, optimizes=False)

    def judge(self, trials: Sequence[Trial]) -> list[Verdict | Mismatch]:
        outcomes = run_skep(self.binary, self.setup, trials)
        return [self.verdict(*trial, outputs) for trial, outputs in zip(trials, outcomes)]

    def verdict(self, query: Sql, configurations: Sequence[str], outputs: list[Lines | Refusal]) -> Verdict | Mismatch:
        def answer(output: Lines | Refusal) -> list[Row] | Refusal:
            return output if isinstance(output, Refusal) else parsed(output, query)

        def agree(a: list[Row] | Refusal, b: list[Row] | Refusal) -> bool:
            return a == b if isinstance(a, Refusal) or isinstance(b, Refusal) else are_same(a, b, query)

        first, expected = answer(outputs[0]), self.peer.run(query)
        verdict = Verdict.AGREED if expected else Verdict.EMPTY
        if isinstance(expected, Refusal):
            verdict = Verdict.REFUSED if isinstance(first, Refusal) else Verdict.UNCHECKED
            if isinstance(first, Refusal) and ("skep stopped" in first.message or "internal" in first.message):
                return Mismatch(self.setup, query, configurations[:1], first, expected)
        elif not agree(first, expected):
            if not agree(first, self.unoptimized_peer.run(query)):
                return Mismatch(self.setup, query, configurations[:1], first, expected)
            verdict = Verdict.UNOPTIMIZED

        def plain(output: Lines | Refusal) -> Lines | Refusal:
            return output if isinstance(output, Refusal) or query.is_ordered else sorted(output)

        reference = plain(outputs[0])
        for configuration, output in zip(configurations[1:], outputs[1:]):
            if plain(output) != reference and not agree(answer(output), first):
                return Mismatch(self.setup, query, [configurations[0], configuration], answer(output), first)
        return verdict


def shrunk(binary: Path, mismatch: Mismatch, attempts: int) -> Mismatch:
    """The smallest case with the same symptom that is found in so many attempts."""
    judge = Judge(binary, mismatch.setup)

    def still_fails(setup: Sql, query: Sql) -> bool:
        nonlocal mismatch, judge, attempts
        attempts -= 1
        try:
            trial = judge if setup is judge.setup else Judge(binary, setup)
            [verdict] = trial.judge([(query, mismatch.configurations)])
        except (duckdb.Error, ValueError, KeyError, TypeError, ArithmeticError):
            # The smaller setup is not valid, or the smaller query has other columns.
            return False
        if isinstance(verdict, Verdict) or verdict.symptom() != mismatch.symptom():
            return False
        mismatch, judge = verdict, trial
        return True

    def shrink(tree: Callable[[], Sql], fails_with: Callable[[Sql], bool]) -> None:
        place = 0
        while attempts > 0 and place < len(nodes := list(tree().nodes())):
            smaller = (tree().with_replaced(nodes[place], simpler) for simpler in nodes[place].simpler())
            place += not any(len(new.for_skep) != len(tree().for_skep) and fails_with(new) for new in smaller)

    size = None
    while size != (size := len(str(mismatch))):
        any(still_fails(mismatch.setup, node) for node in list(mismatch.query.nodes())[:0:-1] if node.columns)
        shrink(lambda: mismatch.query, lambda query: still_fails(mismatch.setup, unordered(query)))
        read = [part for part in mismatch.setup.parts if table_of(part) in mismatch.query.for_skep.split()]
        still_fails(replace(mismatch.setup, parts=read), mismatch.query)
        shrink(lambda: mismatch.setup, lambda setup: still_fails(setup, mismatch.query))
    return mismatch


def unordered(query: Sql) -> Sql:
    """The query, no longer marked as ordered if shrinking has taken its last ORDER BY."""
    return replace(query, is_ordered=query.parts[1].is_ordered) if query.hive == "{0}{1}" else query


def table_of(statement: Sql) -> str:
    words = statement.for_skep.split(maxsplit=3)
    return words[1 if words[0] == "UPDATE" else 2]
