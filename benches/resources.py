"""What a suite's queries need besides time: memory, and work that many cores could share."""

import json
import statistics
from typing import Any

from compare import Options, Query, Suite, attempt, chosen_queries, load, open_engines, print_heading, print_row
from engines import QueryFailed, Skep

Profile = dict[str, Any]


def analyzed(skep: Skep, query: Query) -> Profile:
    """Runs the query, with EXPLAIN ANALYZE for the one statement in it that gives rows."""
    profile: Profile = {}
    for sql in query.statements:
        if sql.startswith(("create", "drop")):
            skep.run(sql)
        else:
            profile = json.loads("".join(skep.printed(f"EXPLAIN ANALYZE FORMATTED {sql}")[1]))
    return profile


def spilled_bytes(node: Profile) -> int:
    return int(node["spilled_bytes"]) + sum(map(spilled_bytes, node["children"]))


def memory(suite: Suite, options: Options) -> bool:
    """The peak of each query, in a new process. Says whether skep answered all of them."""
    print_heading(f"{suite.name}, memory")
    load(suite, options)
    has_answered = True
    peaks = []
    for query in chosen_queries(suite, options):
        skep, peer = open_engines(suite.name, options)
        own_outcome = attempt(skep, query)
        outcomes = [own_outcome, attempt(peer, query)]
        skep.close()
        peer.close()
        has_answered &= not isinstance(own_outcome, QueryFailed)
        failures = "; ".join(str(each)[:80] for each in outcomes if isinstance(each, QueryFailed))
        peaks.append((skep.peak_bytes / 2**20, peer.peak_bytes / 2**20))
        print_row(query.name, *peaks[-1], "MB", failures)
    print_row("greatest", max(own for own, _ in peaks), max(peer for _, peer in peaks), "MB")
    return has_answered


def cores(suite: Suite, options: Options) -> bool:
    """The speed-up that each query's tasks allow on 16 and on 64 cores, and what it spills with 2 and 64 threads."""
    print_heading(suite.name)
    load(suite, options)
    skep, peer = open_engines(suite.name, options)
    peer.close()

    def on_threads(count: int, query: Query) -> list[Profile]:
        skep.run(f"SET threads={count}")
        return [analyzed(skep, query) for _ in range(options.runs + 1)][1:]

    print(f"\n{'projected speed-up':<26}{'16 cores':>10}{'64 cores':>10}{'MB spilled, 2 threads':>24}{'64':>8}")
    speedups = []
    for query in chosen_queries(suite, options):
        profiles = {count: on_threads(count, query) for count in (2, 16, 64)}
        projected = [
            statistics.median(each["parallelism"]["projected_speedup"][str(count)] for each in profiles[count])
            for count in (16, 64)
        ]
        spilled = [spilled_bytes(profiles[count][0]) / 2**20 for count in (2, 64)]
        print(f"{query.name:<26}{projected[0]:>10.1f}{projected[1]:>10.1f}{spilled[0]:>24.0f}{spilled[1]:>8.0f}")
        speedups.append(projected)
    means = [statistics.geometric_mean(column) for column in zip(*speedups, strict=True)]
    print(f"{'geometric mean':<26}{means[0]:>10.1f}{means[1]:>10.1f}")
    skep.close()
    return True
