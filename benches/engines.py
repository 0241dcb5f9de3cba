"""skep and its peers, each in a process of its own so that its memory can be measured."""

import csv
import json
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

Row = list[str]


class QueryFailed(Exception):
    """The engine refused a statement, or died."""


@dataclass
class Outcome:
    seconds: float
    rows: list[Row]


class Engine(ABC):
    """A running engine with one database open. Values come back as text, and NULL as the empty string."""

    name: str

    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout
        self.peak_bytes = 0
        self.peak_temporary_bytes = 0
        self.closed = threading.Event()
        threading.Thread(target=self.watch_memory, daemon=True).start()

    def watch_memory(self) -> None:
        """Samples anonymous memory, which leaves out the page cache that both engines read through."""
        status = Path(f"/proc/{self.process.pid}/status")
        while not self.closed.wait(0.02) and status.exists():
            for line in status.read_text().splitlines():
                if line.startswith("RssAnon:"):
                    self.peak_bytes = max(self.peak_bytes, int(line.split()[1]) * 1024)
            self.peak_temporary_bytes = max(self.peak_temporary_bytes, self.temporary_bytes())

    def temporary_bytes(self) -> int:
        """The disk space of the files that the engine has open and has unlinked, as skep does with its spill files."""
        try:
            files = [file for file in Path(f"/proc/{self.process.pid}/fd").iterdir() if file.stat().st_nlink == 0]
            return sum(512 * file.stat().st_blocks for file in files)
        except OSError:
            # A file was closed meanwhile.
            return 0

    def send(self, text: str) -> None:
        self.input.write(text + "\n")
        self.input.flush()

    def receive(self) -> str:
        line = self.output.readline()
        if not line:
            raise QueryFailed(f"{self.name} stopped with status {self.process.wait()}")
        return line

    @abstractmethod
    def run(self, sql: str) -> Outcome:
        """Runs one statement, timed by the engine's own process from parsing to the last row."""

    def run_all(self, statements: list[str]) -> Outcome:
        outcomes = [self.run(sql) for sql in statements]
        return Outcome(sum(each.seconds for each in outcomes), [row for each in outcomes for row in each.rows])

    def close(self) -> None:
        self.closed.set()
        self.input.close()
        self.process.wait()


class Skep(Engine):
    name = "skep"
    END = "-- end of output --"

    def __init__(self, binary: Path, database: Path) -> None:
        super().__init__([str(binary), "--continue", "--format", "csv", str(database)])
        self.send(".timer on")

    def printed(self, sql: str) -> tuple[float, list[str]]:
        """A statement's time, and the lines that it prints."""
        self.send(f"{sql}\n;\n.print {self.END}")
        lines = list(iter(self.receive, self.END + "\n"))
        if errors := [line for line in lines if line.startswith("Error: ")]:
            raise QueryFailed(f"skep: {errors[0].strip()}")
        seconds = sum(float(line.split()[-1]) for line in lines if line.startswith("Run Time: "))
        return seconds, [line for line in lines if not line.startswith(("Run Time: ", "Warning: "))]

    def run(self, sql: str) -> Outcome:
        seconds, lines = self.printed(sql)
        return Outcome(seconds, [row or [""] for row in csv.reader(lines)][1:])


class Peer(Engine):
    def __init__(self, name: str, path: Path, threads: int) -> None:
        self.name = name
        super().__init__(
            [sys.executable, str(Path(__file__).with_name("peer_worker.py")), name, str(path), str(threads)]
        )

    def run(self, sql: str) -> Outcome:
        self.send(json.dumps(sql))
        reply = json.loads(self.receive())
        if "error" in reply:
            raise QueryFailed(f"{self.name}: {reply['error']}")
        return Outcome(reply["seconds"], reply["rows"])


class DuckDB(Peer):
    def __init__(self, database: Path, threads: int) -> None:
        super().__init__("DuckDB", database, threads)
        self.run("SET enable_progress_bar=false")
        # Hive's order, so that the two agree on which rows a LIMIT keeps.
        self.run("SET default_null_order='nulls_last_on_asc_first_on_desc'")
