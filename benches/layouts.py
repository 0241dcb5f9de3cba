"""What a layout gains: buckets against plain tables, and the layout that `skep advise` chooses."""

import shutil
import statistics
import subprocess
import time
from dataclasses import replace

import ssb
import tpcds
import tpch
from compare import Options, Suite, load, open_peer, open_skep, print_heading, print_row, race
from engines import Skep

# Each changes a thousandth of a table's rows, in a column that views read.
TPCH_CHANGES = {
    "insert facts": "INSERT INTO lineitem SELECT * FROM lineitem WHERE l_orderkey <= {orders} DIV 1000",
    "update adjacent facts": "UPDATE lineitem SET l_quantity = 1, l_discount = 0 WHERE l_orderkey <= {orders} DIV 1000",
    "delete scattered facts": "DELETE FROM lineitem WHERE l_partkey % 1000 = 7",
    "update a dimension": "UPDATE customer SET c_nationkey = (c_nationkey + 1) % 25 WHERE c_custkey % 1000 = 7",
}
SSB_CHANGES = {
    "insert facts": "INSERT INTO lineorder SELECT * FROM lineorder WHERE lo_orderkey <= {orders} DIV 1000",
    "update adjacent facts": "UPDATE lineorder SET lo_revenue = 1, lo_quantity = 1 WHERE lo_orderkey <= {orders} DIV 1000",
    "delete scattered facts": "DELETE FROM lineorder WHERE lo_partkey % 1000 = 7",
    "update a dimension": """UPDATE customer SET c_city = 'PERU     1', c_nation = 'PERU', c_region = 'AMERICA'
                             WHERE c_custkey % 1000 = 7""",
}


def require(is_right: bool) -> None:
    if not is_right:
        raise RuntimeError("an answer is wrong or missing")


def buckets(options: Options) -> None:
    """Both sides are skep."""
    bucketed, plain = tpch.suite("tpch-all-bucketed", options, tpch.BY_EVERY_KEY), tpch.suite("tpch", options, {})
    for suite in plain, bucketed:
        print_heading(suite.name)
        load(suite, options)
    print_heading("buckets", "plain", "bucketed")
    require(race(bucketed, open_skep(bucketed.name, options), open_skep(plain.name, options), options))


def follow_advice(seen: Suite, name: str, options: Options) -> None:
    """Makes the database `name` from a copy of the suite's, with the advice for its queries."""
    plain, advised, workload = (options.folder / file for file in (f"{seen.name}.skep", f"{name}.skep", f"{name}.sql"))
    workload.write_text("".join(f"{sql};\n" for query in seen.queries for sql in query.statements))
    start = time.perf_counter()
    advice = subprocess.check_output([options.skep, "advise", plain, workload], text=True)
    print(f"{'advice':<26}{time.perf_counter() - start:>10.2f} s", flush=True)
    workload.with_suffix(".advice.sql").write_text(advice)
    shutil.copy(plain, advised)
    start = time.perf_counter()
    subprocess.run([options.skep, advised], input=advice, text=True, check=True)
    views = advice.count("CREATE MATERIALIZED VIEW")
    print(f"{'following it':<26}{time.perf_counter() - start:>10.2f} s, for {views} views", flush=True)
    print_row("file size, and before", advised.stat().st_size / 2**20, plain.stat().st_size / 2**20, "MB")


def upkeep(skep: Skep, changes: dict[str, str], options: Options) -> None:
    """Times whole statements, each of which is rolled back, against building all the views again."""

    def undone(sql: str) -> float:
        skep.run("BEGIN")
        seconds = skep.run(sql).seconds
        require(not skep.run("SELECT 1 FROM sys.materialized_views WHERE state <> 'fresh'").rows)
        skep.run("ROLLBACK")
        return seconds

    views = [name for (name,) in skep.run("SELECT table_name FROM sys.materialized_views").rows]
    rebuild = sum(undone(f"ALTER MATERIALIZED VIEW {view} REBUILD") for view in views)
    print_heading("changing 0.1%", "rebuild", "change")
    for name, sql in changes.items():
        # The keys of orders are four times as many as the orders.
        sql = sql.format(orders=round(6_000_000 * options.scale))
        print_row(name, statistics.median(undone(sql) for _ in range(options.runs)), rebuild, "s")
    skep.close()


def advised(seen: Suite, unseen: Suite, changes: dict[str, str], options: Options) -> None:
    """The advisor is shown the queries of `seen`, and those of `unseen` are timed."""
    name = f"{seen.name}-advised"
    print_heading(name)
    load(seen, options)
    if not (options.reuse and (options.folder / f"{name}.skep").exists()):
        follow_advice(seen, name, options)
    require(race(unseen, open_skep(name, options), open_peer(seen.name, options), options))
    if changes and (not options.only or "upkeep" in options.only):
        upkeep(open_skep(name, options), changes, options)


def other_seed(options: Options) -> Options:
    return replace(options, seed=1 if options.seed is None else options.seed)


def advised_tpch(options: Options) -> None:
    seen, unseen = (tpch.suite("tpch", each, {}) for each in (replace(options, seed=None), other_seed(options)))
    advised(seen, unseen, TPCH_CHANGES, options)


def advised_ssb(options: Options) -> None:
    seen, unseen = (ssb.suite(each, string_keys=False) for each in (replace(options, seed=None), other_seed(options)))
    advised(seen, unseen, SSB_CHANGES, options)


def advised_tpcds(options: Options) -> None:
    """There is one text of each query, so the advisor sees the parameters that are timed."""
    suite = tpcds.suite(options)
    advised(suite, suite, {}, options)
