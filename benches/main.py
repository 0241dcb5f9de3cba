"""Measures skep against a peer on the same machine, in the same run, and checks every answer."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import hardware
import jobs
import keys
import large_values
import layouts
import peers
import python_module
import resources
import scaling
import server
import ssb
import startup
import synthetic
import tpcds
import tpch
import transactions
import views
import weblog
from compare import Options, Suite, compare

SUITES: dict[str, Callable[[Options], Iterable[Suite]]] = {
    "tpch": lambda options: [tpch.suite("tpch", options, {})],
    "tpch-bucketed": lambda options: [tpch.suite("tpch-bucketed", options, tpch.BY_ORDER)],
    "tpch-all-bucketed": lambda options: [tpch.suite("tpch-all-bucketed", options, tpch.BY_EVERY_KEY)],
    "tpch-from-csv": lambda options: [tpch.suite("tpch-from-csv", options, {}, "csv")],
    "tpch-bucketed-from-csv": lambda options: [tpch.suite("tpch-bucketed-from-csv", options, tpch.BY_ORDER, "csv")],
    "tpch-on-parquet": lambda options: [tpch.on_parquet(options)],
    "on-csv": lambda options: [tpch.on_csv(options)],
    "tpcds": lambda options: [tpcds.suite(options)],
    "ssb": lambda options: [ssb.suite(options, string_keys=False)],
    "ssb-strings": lambda options: [ssb.suite(options, string_keys=True)],
    "weblog": lambda options: [weblog.suite(options)],
    "jobs": lambda options: [jobs.suite(options)],
    "ranges": lambda options: [jobs.range_suite(options)],
    "large-values": lambda options: [large_values.suite(options)],
    "joins": synthetic.joins,
    "correlation": synthetic.correlation,
    "operators": synthetic.operators,
    "analytics": synthetic.analytics,
}

# These print figures of their own, and raise an error on a wrong answer.
OTHER_SUITES: dict[str, Callable[[Options], None]] = {
    "ssb-views": lambda options: views.run(ssb.suite(options, string_keys=False), "lineorder", ssb.VIEW, options),
    "ssb-strings-views": lambda options: views.run(
        ssb.suite(options, string_keys=True), "lineorder", ssb.VIEW, options
    ),
    "buckets": layouts.buckets,
    "tpch-advised": layouts.advised_tpch,
    "ssb-advised": layouts.advised_ssb,
    "tpcds-advised": layouts.advised_tpcds,
    "keys": keys.run,
    "peers": peers.run,
    "tpch-threads": lambda options: hardware.threads(tpch.suite("tpch", options, {}), options),
    "operators-threads": lambda options: hardware.threads(next(synthetic.operators(options)), options),
    "tpch-first": lambda options: hardware.first_queries(tpch.suite("tpch", options, {}), options),
    "bandwidth": hardware.bandwidth,
    "scaling": scaling.run,
    "ranges-scaling": scaling.range_joins,
    "transactions": transactions.run,
    "startup": startup.run,
    "server": server.run,
    "python": python_module.run,
}

MEASURES: dict[str, Callable[[Suite, Options], bool]] = {
    "time": compare,
    "memory": resources.memory,
    "cores": resources.cores,
}


def run(name: str, measure: str, options: Options) -> bool:
    if name in OTHER_SUITES:
        OTHER_SUITES[name](options)
        return True
    verdicts = [MEASURES[measure](suite, options) for suite in SUITES[name](options)]
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    add = parser.add_argument
    add(
        "suites",
        nargs="*",
        default=["tpch", "tpch-bucketed"],
        help=f"of {', '.join(SUITES | OTHER_SUITES)}; default: the first two",
    )
    add("--measure", choices=MEASURES, default="time", help="of each query, in a suite that has queries")
    add("--scale", type=float, default=1, help="TPC's scale factor, or a multiple of the other suites' rows")
    add("--runs", type=int, default=5, help="timed runs of each query; the median is reported")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--memory-limit", help="for both engines, such as 256MB")
    add("--set", dest="settings", action="append", default=[], metavar="K=V", help="a setting for skep alone")
    add("--only", type=lambda names: names.split(","), default=[], help="queries or join workloads, such as Q1,Q18")
    add("--seed", type=int, help="draw the parameters of TPC-H and of the Star Schema Benchmark at random")
    add("--reuse", action="store_true", help="keep the databases of an earlier run")
    add("--skep", type=Path, default=Path("target/release/skep"))
    add("--folder", type=Path, default=Path("target/bench-data"), help="for the data and the databases")
    arguments = vars(parser.parse_args())
    names = arguments.pop("suites")
    measure = arguments.pop("measure")
    if unknown := [name for name in names if name not in SUITES | OTHER_SUITES]:
        parser.error(f"no suite is called {unknown[0]}")
    options = Options(**arguments)
    options.folder.mkdir(parents=True, exist_ok=True)
    verdicts = [run(name, measure, options) for name in names]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
