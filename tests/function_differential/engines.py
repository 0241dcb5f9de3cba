"""Asks skep and an oracle for the values of probes."""

import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from probes import COLUMN, ROW_SEPARATOR, Kind, Probe

END_OF_ANSWER = "@@end@@"
BETWEEN_VALUES = "@@"

# Hive compiles a query on a wide table slowly, and takes a second to make a table.
MAX_COLUMNS = 120
# A statement costs Hive as much as thirty expressions do.
BATCH_SIZE = 40


@dataclass(frozen=True)
class Answer:
    """The printed value, or the message of a refusal."""

    text: str
    is_refusal: bool

    @staticmethod
    def of_output(output: str) -> "Answer":
        error_start = ("\n" + output).find("\nError: ")
        if error_start >= 0:
            return Answer(output[error_start:].splitlines()[0].removeprefix("Error: "), is_refusal=True)
        return Answer(output.removesuffix("\n"), is_refusal=False)


class Table:
    """Some probes of one kind, and the table that holds the columns that they read."""

    def __init__(self, name: str, kind: Kind, shown: str) -> None:
        """`shown` is the expression that prints a value, which stands in it as `{0}`."""
        self.name = name
        self.shown = shown
        self.kind = kind
        self.probes: list[Probe] = []
        self.column_names: dict[str, str] = {}

    def add(self, probe: Probe) -> None:
        self.probes.append(probe)
        for column in probe.columns():
            self.column_names.setdefault(column, f"c{len(self.column_names)}")

    def create(self) -> str:
        """ORC keeps every value as it is, which a text file does not."""
        return f"CREATE TEMPORARY TABLE {self.name} STORED AS ORC AS {self.rows()}"

    def rows(self) -> str:
        if self.kind == Kind.AGGREGATE:
            columns = [
                f"array({values.replace(ROW_SEPARATOR, ', ')})[n] AS {name}"
                for values, name in self.column_names.items()
            ]
            source = " FROM (SELECT explode(array(0, 1, 2, 3, 4)) AS n) numbers"
        else:
            columns = [f"{value} AS {name}" for value, name in self.column_names.items()]
            source = ""
        return f"SELECT {', '.join(['0 AS id', *columns])}{source}"

    def select(self, probes: list[Probe]) -> str:
        expressions = [COLUMN.sub(lambda column: self.column_names[column[1]], probe.expression) for probe in probes]
        if self.kind != Kind.TABLE:
            expressions = [self.shown.format(expression) for expression in expressions]
        separator = f", '{BETWEEN_VALUES}', "
        return f"SELECT {separator.join(expressions)} FROM {self.name}"


def tables_for(probes: list[Probe], shown: str) -> list[Table]:
    tables: list[Table] = []
    for probe in probes:
        if not tables or tables[-1].kind != probe.kind or len(tables[-1].column_names) >= MAX_COLUMNS:
            tables.append(Table(f"probes_{len(tables)}", probe.kind, shown))
        tables[-1].add(probe)
    return tables


def ask_skep(program: str, tables: list[Table], settings: dict[str, str]) -> dict[Probe, Answer]:
    """Runs each probe as a statement of its own."""
    probes = [probe for table in tables for probe in table.probes]
    script = [f"SET {key}={value};" for key, value in settings.items()]
    for table in tables:
        script.append(f"{table.create()};")
        script.extend(f"{table.select([probe])};\n.print {END_OF_ANSWER}" for probe in table.probes)
    done = subprocess.run(
        [program, "--continue", "--format", "tsv", ":memory:"],
        input="\n".join(script).encode(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    lines = done.stdout.decode(errors="replace").split("\n")
    *outputs, rest = "\n".join(line for line in lines if not line.startswith("Warning: ")).split(END_OF_ANSWER + "\n")
    if len(outputs) < len(probes):
        raise RuntimeError(f"skep stopped at {probes[len(outputs)].expression}: {rest}")
    return {probe: Answer.of_output(output) for probe, output in zip(probes, outputs, strict=True)}


class Oracle(ABC):
    """An engine whose answers are the right ones."""

    @abstractmethod
    def run(self, statement: str) -> Answer: ...

    @abstractmethod
    def create(self, table: Table) -> Answer: ...

    @abstractmethod
    def close(self) -> None: ...

    def ask(self, tables: list[Table], likely_refused: set[Probe]) -> Iterator[tuple[Probe, Answer]]:
        """One refusal fails a whole statement, so the probes in `likely_refused` run alone. That only saves time."""
        for table in tables:
            created = self.create(table)
            if created.is_refusal:
                raise RuntimeError(f"the oracle cannot make a table: {created.text}")
            together = []
            for probe in table.probes:
                if probe in likely_refused or probe.kind == Kind.TABLE:
                    yield from self.ask_together(table, [probe])
                else:
                    together.append(probe)
            for start in range(0, len(together), BATCH_SIZE):
                yield from self.ask_together(table, together[start : start + BATCH_SIZE])

    def ask_together(self, table: Table, probes: list[Probe]) -> Iterator[tuple[Probe, Answer]]:
        """Runs the probes in one statement. If it fails, runs each quarter of them by itself."""
        answer = self.run(table.select(probes))
        values = answer.text.split(f"\t{BETWEEN_VALUES}\t")
        if len(probes) == 1:
            yield probes[0], answer
        elif not answer.is_refusal and len(values) == len(probes):
            yield from ((probe, Answer(value, is_refusal=False)) for probe, value in zip(probes, values, strict=True))
        else:
            size = -(-len(probes) // 4)
            for start in range(0, len(probes), size):
                yield from self.ask_together(table, probes[start : start + size])
