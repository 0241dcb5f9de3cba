"""Runs DuckDB for the benchmark: a statement comes in, and its rows go out, as a line of JSON each."""

import json
import sys
import time
import warnings

import duckdb


def spell(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def main() -> None:
    # Results are small, so the copy that this warns of costs less than binding a relation twice would.
    warnings.filterwarnings("ignore", "Arrow output on a DB-API result")
    with duckdb.connect(sys.argv[1]) as connection:
        for line in sys.stdin:
            sql = json.loads(line)
            reply: dict[str, object]
            try:
                # Only the fetch into Arrow is timed, not the making of Python objects.
                start = time.perf_counter()
                table = connection.execute(sql).to_arrow_table()
                seconds = time.perf_counter() - start
                assert table is not None
                rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
                reply = {"seconds": seconds, "rows": [[spell(value) for value in row] for row in rows]}
            except duckdb.Error as error:
                reply = {"error": str(error).splitlines()[0]}
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
