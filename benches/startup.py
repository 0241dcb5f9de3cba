"""How long a whole process takes when it has next to nothing to do."""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from compare import Options, print_heading, print_row

SMALL_JOIN = """CREATE TABLE a (k INT, v INT); CREATE TABLE b (k INT, w INT);
INSERT INTO a VALUES (1, 10), (2, 20), (3, 30); INSERT INTO b VALUES (2, 5), (3, 7), (4, 9);
SELECT sum(v * w) FROM a JOIN b ON a.k = b.k;"""


def median_milliseconds(commands: list[list[str | Path]], expected: str) -> list[float]:
    """Each command's time, over 200 turns."""

    def once(command: list[str | Path]) -> float:
        start = time.perf_counter()
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        milliseconds = 1000 * (time.perf_counter() - start)
        if printed.strip() != expected:
            sys.exit(f"{command[0]} printed {printed!r}, not {expected}")
        return milliseconds

    turns = [[once(command) for command in commands] for _ in range(200)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def run(options: Options) -> None:
    sqlite = shutil.which("sqlite3") or sys.exit("this suite needs the sqlite3 command")
    print_heading("startup", "sqlite3")
    own, peer = median_milliseconds([[options.skep, ":memory:", SMALL_JOIN], [sqlite, ":memory:", SMALL_JOIN]], "310")
    print_row("two tables and a join", own, peer, "ms")

    large, empty = options.folder / f"startup-{options.scale:g}.skep", options.folder / "startup-empty.skep"
    if not large.exists():
        # Random 64-bit values do not compress, so these take 3 GiB at scale 1.
        columns = ", ".join(f"xxhash64(n, {seed}) AS c{seed}" for seed in range(8))
        fill = f"CREATE TABLE t AS SELECT {columns} FROM range({int(options.scale * (3 << 30) / 64)}) r(n)"
        subprocess.run([options.skep, large, fill], check=True)
    print_heading(f"opening {large.stat().st_size >> 20} MB", "empty file")
    own, peer = median_milliseconds([[options.skep, file, "SELECT 1"] for file in (large, empty)], "1")
    print_row("SELECT 1", own, peer, "ms")
