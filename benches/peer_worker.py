"""Runs a peer for the benchmark: a statement comes in, and its rows go out, as a line of JSON each.

DuckDB opens a database file. DataFusion and Polars have none, and read each Parquet file of a folder as a table.
"""

import json
import os
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Runs a statement, and gives its rows as an Arrow table.
Runner = Callable[[str], Any]


def open_duckdb(path: Path, threads: int) -> Runner:
    import duckdb

    # Results are small, so the copy that this warns of costs less than binding a relation twice would.
    warnings.filterwarnings("ignore", "Arrow output on a DB-API result")
    connection = duckdb.connect(path, config={"threads": threads})
    return lambda sql: connection.execute(sql).to_arrow_table()


def open_datafusion(folder: Path, threads: int) -> Runner:
    import datafusion

    context = datafusion.SessionContext(datafusion.SessionConfig().with_target_partitions(threads))
    for file in folder.glob("*.parquet"):
        context.register_parquet(file.stem, file)
    return lambda sql: context.sql(sql).to_arrow_table()


def open_polars(folder: Path, threads: int) -> Runner:
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    import polars

    context = polars.SQLContext({file.stem: polars.scan_parquet(file) for file in folder.glob("*.parquet")})
    return lambda sql: context.execute(sql).collect().to_arrow()


def spell(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def main() -> None:
    name, path, threads = sys.argv[1:]
    run = {"DuckDB": open_duckdb, "DataFusion": open_datafusion, "Polars": open_polars}[name](Path(path), int(threads))
    for line in sys.stdin:
        sql = json.loads(line)
        reply: dict[str, object]
        try:
            # Only the fetch into Arrow is timed, not the making of Python objects.
            start = time.perf_counter()
            table = run(sql)
            seconds = time.perf_counter() - start
            rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
            reply = {"seconds": seconds, "rows": [[spell(value) for value in row] for row in rows]}
        except Exception as error:  # noqa: BLE001 - the three libraries have no common class of error
            reply = {"error": str(error).splitlines()[0]}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
