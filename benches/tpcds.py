"""TPC-DS: data from the tpcdsgen generator, and the 99 query texts from DuckDB's tpcds extension."""

import json
import os
import re
import subprocess
import sys

from compare import Options, Query, Suite
from tpch import generate, load_table

# An extension loads only in its own version of DuckDB, and PyPI has none for the version that is measured.
EXTENSION_VERSION = "1.5.5"

PRINT_QUERIES = """
import duckdb, json, pathlib, sys
connection = duckdb.connect()
connection.load_extension(str(next(pathlib.Path(sys.argv[1]).rglob("tpcds.duckdb_extension"))))
print(json.dumps(connection.sql("FROM tpcds_queries()").fetchall()))
"""


def query_texts(options: Options) -> dict[int, str]:
    folder = options.folder / f"tpcds-extension-{EXTENSION_VERSION}"
    if not folder.exists():
        packages = [f"{name}=={EXTENSION_VERSION}" for name in ("duckdb", "duckdb-extension-tpcds")]
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder)]
        subprocess.run([*install, *packages], check=True)
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return dict(json.loads(subprocess.check_output([sys.executable, "-c", PRINT_QUERIES, folder], env=environment)))


def query(number: int, text: str) -> Query:
    """Both engines run the same text, with two changes."""
    # In HiveQL a double-quoted alias is a string.
    text = re.sub(r'"([^"]*)"', lambda found: "c_" + re.sub(r"\W", "_", found[1]), text)
    if number == 78:
        # DuckDB divides in binary, so its 23 / 40 rounds down to two places where a decimal's rounds up.
        text = re.sub(r",\s*2\)(\s+ratio)", r", 6)\1", text)
    return Query(f"Q{number}", [text.strip().rstrip(";")])


def suite(options: Options) -> Suite:
    files = sorted(generate("tpcds", options).glob("*.parquet"))
    load = [sql for file in files for sql in load_table(file.stem, file)]
    queries = [query(number, text) for number, text in query_texts(options).items()]
    return Suite(f"tpcds-{options.scale:g}", load, load, queries)
