"""Compares skep with DuckDB, and with itself under other settings, on random databases and queries.

A seed gives one database and its queries. Each mismatch is shrunk and printed as a script.
"""

import argparse
import math
import sys
import time
from collections import Counter
from pathlib import Path
from random import Random

from analyst import AnalystQueries
from judge import Judge, Mismatch, Verdict, shrunk
from queries import Queries
from schema import MIXES, database

STRATEGIES = ["shuffle", "map", "bucket_map", "sort_merge_bucket", "skew"]
PASSES = ["inline", "simplify", "filters", "columns", "projections", "inference", "trivial", "join_order", "common"]


def configurations(random: Random) -> list[str]:
    """Each setting on its own, and one mixture."""
    mixture = (
        f"join_strategy={random.choice(STRATEGIES)} force_spill={random.choice(['true', 'false'])} "
        f"threads={random.choice([1, 3, 4])} skep.optimizer.disabled={random.choice(PASSES)}"
    )
    alone = ["force_spill=true", "threads=1", "skep.optimizer.disabled=all"]
    return [*(f"join_strategy={strategy}" for strategy in STRATEGIES), *alone, mixture]


def run_seed(seed: int, arguments: argparse.Namespace) -> list[Verdict | Mismatch]:
    random = Random(seed)
    tables, setup = database(random, arguments.tables)
    generator = (AnalystQueries if arguments.analyst else Queries)(random, tables)
    settings = configurations(random)
    count = 40 if generator.longest > 4000 else 400
    queries = [generator.statement() for _ in range(min(count, arguments.per_database))]
    trials = [(query, ["", *random.sample(settings, min(arguments.others, len(settings)))]) for query in queries]
    return Judge(arguments.skep, setup).judge(trials)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skep", type=Path, default=Path("target/release/skep"), help="the binary")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--queries", type=int, default=200_000, help="go on until so many have had DuckDB's rows")
    parser.add_argument("--minutes", type=float, default=math.inf, help="or until so long has passed")
    parser.add_argument("--per-database", type=int, default=400, help="the most queries on one database")
    parser.add_argument("--others", type=int, default=9, help="under how many of the 9 other configurations each runs")
    parser.add_argument("--tables", choices=MIXES, default="mixed", help="short ones fit a batch, and long ones do not")
    parser.add_argument("--analyst", action="store_true", help="give each query some of the SQL beyond Hive's")
    parser.add_argument("--mismatches", type=int, default=5, help="stop after so many")
    parser.add_argument("--attempts", type=int, default=500, help="the most smaller cases to try for each")
    arguments = parser.parse_args()

    counts: Counter[Verdict] = Counter()
    seed, mismatches = arguments.seed, 0
    deadline = time.monotonic() + 60 * arguments.minutes
    while (
        counts[Verdict.AGREED] < arguments.queries and mismatches < arguments.mismatches and time.monotonic() < deadline
    ):
        for verdict in run_seed(seed, arguments):
            if isinstance(verdict, Verdict):
                counts[verdict] += 1
            elif (mismatches := mismatches + 1) <= arguments.mismatches:
                print(f"-- seed {seed}\n{shrunk(arguments.skep, verdict, arguments.attempts)}", flush=True)
        seed += 1
        if seed % 50 == 0:
            print(f"before seed {seed}: {counts.total()} queries, {counts[Verdict.AGREED]} agreed", file=sys.stderr)
    print(f"{counts.total() + mismatches} queries on seeds {arguments.seed} to {seed - 1}, of which")
    for kind in Verdict:
        print(f"{counts[kind]:8} {kind.value}")
    print(f"{mismatches:8} were mismatches")
    return 1 if mismatches else 0


if __name__ == "__main__":
    sys.exit(main())
