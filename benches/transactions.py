"""What a commit costs beside SQLite's, how that ages, how writers share the cores, and how large the file gets."""

import random
import sqlite3
import statistics
import subprocess
import time
from pathlib import Path

from compare import Options, print_heading, print_row
from engines import Skep

BLOCK = 100
PLAIN = "CREATE TABLE t (k BIGINT, v STRING)"


def new_file(options: Options, name: str) -> Path:
    path = options.folder / f"transactions-{name}"
    path.unlink(missing_ok=True)
    return path


def scaled(options: Options, count: int) -> int:
    return max(round(count * options.scale), 1)


def commit_block(skep: Skep, partitions: int = 0) -> list[float]:
    """The times of some one-row inserts, each into a random partition if there are any."""
    keys = [f", {random.randrange(partitions)}" if partitions else "" for _ in range(BLOCK)]
    return [skep.run(f"INSERT INTO t VALUES ({k}, 'x'{key})").seconds for k, key in enumerate(keys)]


def sqlite_block(connection: sqlite3.Connection) -> list[float]:
    times = []
    for k in range(BLOCK):
        start = time.perf_counter()
        connection.execute(f"INSERT INTO t VALUES ({k}, 'x')")
        times.append(time.perf_counter() - start)
    return times


def print_commits(name: str, own: list[float], peer: list[float]) -> None:
    """Means, so that the commits that also compact are counted."""
    own_ms, peer_ms = 1000 * statistics.mean(own), 1000 * statistics.mean(peer)
    medians = f"medians {1000 * statistics.median(own):.2f} and {1000 * statistics.median(peer):.2f} ms"
    print_row(name, own_ms, peer_ms, "ms", medians)


def commits(options: Options) -> None:
    """A disk's speed drifts, so the four databases are timed in turns."""
    new, aged, wide = (Skep(options.skep, new_file(options, f"{name}.skep")) for name in ("new", "aged", "wide"))
    age, partitions = scaled(options, 100_000 // BLOCK), scaled(options, 10_000)
    new.run(PLAIN)
    aged.run(PLAIN)
    for _ in range(age):
        commit_block(aged)
    wide.run(f"{PLAIN} PARTITIONED BY (p INT)")
    wide.run(f"INSERT INTO t SELECT n, 'x', n FROM range({partitions}) r(n)")
    sqlite = sqlite3.connect(new_file(options, "peer.sqlite"), isolation_level=None)
    sqlite.executescript("PRAGMA journal_mode=DELETE; PRAGMA synchronous=FULL; CREATE TABLE t (k INTEGER, v TEXT)")

    turns = [
        (commit_block(new), sqlite_block(sqlite), commit_block(aged), commit_block(wide, partitions))
        for _ in range(options.runs)
    ]
    first, peer, later, among = ([each for turn in turns for each in turn[place]] for place in range(4))
    print_heading("transactions", "SQLite")
    print_commits("one-row commit", first, peer)
    print_heading("one-row commit", "new file")
    print_commits(f"after {age * BLOCK:,} commits", later, first)
    print_commits(f"with {partitions:,} partitions", among, first)
    for engine in new, aged, wide, sqlite:
        engine.close()


def partitions(options: Options) -> None:
    """Statements on one partition, among few and among many."""
    statements = [
        "SELECT count(*), max(v) FROM t WHERE p = {}",
        "INSERT INTO t PARTITION (p = {}) VALUES (1, 'x')",
        "INSERT OVERWRITE TABLE t PARTITION (p = {}) VALUES (1, 'x')",
        "UPDATE t SET v = 'y' WHERE p = {}",
        "DELETE FROM t WHERE p = {}",
        "ALTER TABLE t DROP PARTITION (p = {})",
    ]
    counts = scaled(options, 100_000) + BLOCK, BLOCK
    engines = [Skep(options.skep, new_file(options, f"{count}-partitions.skep")) for count in counts]
    for skep, count in zip(engines, counts, strict=True):
        skep.run(f"{PLAIN} PARTITIONED BY (p INT)")
        skep.run(f"INSERT INTO t SELECT n, 'x', n FROM range({count}) r(n)")
    print_heading("one partition", f"of {counts[1]}", f"of {counts[0]:,}")
    for sql in statements:
        turns = [[1000 * skep.run(sql.format(key)).seconds for skep in engines] for key in range(BLOCK)]
        many, few = (statistics.median(times) for times in zip(*turns, strict=True))
        print_row(" ".join(sql.split()[:2]), many, few, "ms")
    for skep in engines:
        skep.close()


def writers(options: Options) -> None:
    """The command line runs one statement at a time, so this uses the library."""

    def rate(count: int) -> float:
        arguments = [str(new_file(options, "writers.skep")), str(count), str(scaled(options, 1_000_000))]
        command = ["cargo", "run", "--quiet", "--release", "--example", "writers", "--", *arguments]
        return float(subprocess.check_output(command, text=True)) / 1e6

    two, one = zip(*((rate(2), rate(1)) for _ in range(options.runs)), strict=True)
    print_heading("rows per second", "one writer")
    print_row("two writers", statistics.median(two), statistics.median(one), "M")


def year(options: Options) -> None:
    path = new_file(options, "year.skep")
    skep = Skep(options.skep, path)
    skep.run("CREATE TABLE t (k BIGINT, h BIGINT) PARTITIONED BY (day INT)")
    largest = 0
    for day in range(365):
        rows = scaled(options, random.randrange(50_000, 150_000))
        skep.run(f"INSERT INTO t PARTITION (day = {day}) SELECT n, xxhash64(n, {day}) FROM range({rows}) r(n)")
        largest = max(largest, path.stat().st_size)
        skep.run(f"ALTER TABLE t DROP IF EXISTS PARTITION (day = {day - 30})")
    live = int(skep.run("SELECT sum(bytes) FROM sys.partitions").rows[0][0])
    skep.close()
    print_heading("365 days, keeping 30", "live data")
    print_row("largest file", largest / 2**20, live / 2**20, "MB")


def run(options: Options) -> None:
    random.seed(options.seed or 0)
    for part in commits, partitions, writers, year:
        if part.__name__ in options.only or not options.only:
            part(options)
