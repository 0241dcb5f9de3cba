"""TPC-H: data from the tpchgen generator, and the specification's query texts from the tpchgen crate."""

import json
import random
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import duckdb
from compare import Options, Query, Suite

TABLES = ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"]
BY_ORDER = {"orders": "o_orderkey", "lineitem": "l_orderkey"}
BY_EVERY_KEY = BY_ORDER | {"part": "p_partkey", "partsupp": "ps_partkey", "customer": "c_custkey"}
BUCKETS = 16

# The rows that the specification asks for, where it does not ask for all.
LIMITS = {2: 100, 3: 10, 10: 20, 18: 100, 21: 100}


def generate(benchmark: str, options: Options, kind: str = "parquet") -> Path:
    folder = options.folder / f"{benchmark}-{options.scale:g}{'' if kind == 'parquet' else '-' + kind}"
    if not folder.exists():
        unfinished = folder.with_name(folder.name + ".unfinished")
        generator = Path(sys.executable).with_name("tpcgen-cli")
        command = [str(generator), benchmark, kind, "-s", f"{options.scale:g}", "-o", str(unfinished)]
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
        unfinished.rename(folder)
    return folder


def quoted(path: Path) -> str:
    if re.search(r"['\\]", str(path)):
        sys.exit(f"the two engines quote {path} differently: choose another --folder")
    return f"'{path}'"


def load_table(table: str, file: Path, layout: str = "") -> list[str]:
    """Statements that both engines accept, unless there is a layout."""
    described = duckdb.execute(f"DESCRIBE FROM {quoted(file)}").fetchall()
    columns = ", ".join(f"{name} {kind.replace('VARCHAR', 'STRING')}" for name, kind, *_ in described)
    return [f"CREATE TABLE {table} ({columns}) {layout}", f"COPY {table} FROM {quoted(file)}"]


def bucketed_and_sorted(key: str, buckets: int = BUCKETS) -> str:
    return f"CLUSTERED BY ({key}) SORTED BY ({key}) INTO {buckets} BUCKETS"


def validation_parameters(scale: float) -> dict[int, list[object]]:
    return {
        1: [90],
        2: [15, "BRASS", "EUROPE"],
        3: ["BUILDING", "1995-03-15"],
        4: ["1993-07-01"],
        5: ["ASIA", "1994-01-01"],
        6: ["1994-01-01", "0.06", 24],
        7: ["FRANCE", "GERMANY"],
        8: ["BRAZIL", "AMERICA", "ECONOMY ANODIZED STEEL"],
        9: ["green"],
        10: ["1993-10-01"],
        11: ["GERMANY", f"{0.0001 / scale:.10f}"],
        12: ["MAIL", "SHIP", "1994-01-01"],
        13: ["special", "requests"],
        14: ["1995-09-01"],
        15: ["1996-01-01"],
        16: ["Brand#45", "MEDIUM POLISHED", 49, 14, 23, 45, 19, 3, 36, 9],
        17: ["Brand#23", "MED BOX"],
        18: [300],
        19: ["Brand#12", "Brand#23", "Brand#34", 1, 10, 20],
        20: ["forest", "1994-01-01", "CANADA"],
        21: ["SAUDI ARABIA"],
        22: [13, 31, 23, 29, 30, 18, 17],
    }


def random_parameters(seed: int, data: Path, scale: float) -> dict[int, list[object]]:
    """Draws from the specification's ranges, and from the values in the data."""
    draw = random.Random(seed)

    def some(expression: str, table: str, count: int = 1) -> list[object]:
        values = duckdb.execute(f"SELECT DISTINCT {expression} FROM {quoted(data / f'{table}.parquet')} ORDER BY 1")
        return draw.sample([value for (value,) in values.fetchall()], count)

    def year() -> str:
        return f"{draw.randint(1993, 1997)}-01-01"

    def month() -> str:
        return f"{draw.randint(1993, 1997)}-{draw.randint(1, 10):02}-01"

    def month_with_returns() -> str:
        """From February 1993 to January 1995. Much later orders have no returned items."""
        years, months = divmod(draw.randint(1, 24), 12)
        return f"{1993 + years}-{1 + months:02}-01"

    colour = "split_part(p_name, ' ', 1)"
    nation, region_key = str(some("n_name || '/' || n_regionkey", "nation")[0]).split("/")
    regions = duckdb.execute(f"SELECT r_name FROM {quoted(data / 'region.parquet')} ORDER BY r_regionkey").fetchall()
    return {
        1: [draw.randint(60, 120)],
        2: [draw.randint(1, 50), *some("split_part(p_type, ' ', 3)", "part"), *some("r_name", "region")],
        3: [*some("c_mktsegment", "customer"), f"1995-03-{draw.randint(1, 31):02}"],
        4: [month()],
        5: [*some("r_name", "region"), year()],
        6: [year(), f"0.0{draw.randint(2, 9)}", draw.randint(24, 25)],
        7: some("n_name", "nation", 2),
        8: [nation, regions[int(region_key)][0], *some("p_type", "part")],
        9: some(colour, "part"),
        10: [month_with_returns()],
        11: [*some("n_name", "nation"), validation_parameters(scale)[11][1]],
        12: [*some("l_shipmode", "lineitem", 2), year()],
        13: [
            draw.choice(["special", "pending", "unusual", "express"]),
            draw.choice(["packages", "requests", "accounts", "deposits"]),
        ],
        14: [month()],
        15: [month()],
        16: [
            *some("p_brand", "part"),
            *some("regexp_replace(p_type, ' [A-Z]+$', '')", "part"),
            *some("p_size", "part", 8),
        ],
        17: [*some("p_brand", "part"), *some("p_container", "part")],
        18: [draw.randint(312, 315)],
        19: [*some("p_brand", "part", 3), draw.randint(1, 10), draw.randint(10, 20), draw.randint(20, 30)],
        20: [*some(colour, "part"), year(), *some("n_name", "nation")],
        21: some("n_name", "nation"),
        22: [*draw.sample(range(10, 35), 7)],
    }


def query_texts() -> dict[int, str]:
    metadata = json.loads(
        subprocess.check_output(["cargo", "metadata", "--quiet", "--format-version=1"], cwd=Path(__file__).parent)
    )
    manifest = next(package["manifest_path"] for package in metadata["packages"] if package["name"] == "tpchgen")
    source = (Path(manifest).parent / "src/q_and_a/queries.rs").read_text()
    return {int(number): text for number, text in re.findall(r'const Q(\d+): &str = r#"(.*?)"#', source, re.DOTALL)}


def query(number: int, text: str, parameters: list[object]) -> Query:
    text = re.sub(r":(\d+)", lambda found: str(parameters[int(found[1]) - 1]), text).replace(":s", "0")
    # DuckDB does not parse the interval's precision, which changes nothing.
    statements = [statement.strip() for statement in text.replace("day (3)", "day").split(";") if statement.strip()]
    if number in LIMITS:
        statements[0] += f" limit {LIMITS[number]}"
    return Query(f"Q{number}", statements)


def queries(options: Options) -> list[Query]:
    if options.seed is None:
        parameters = validation_parameters(options.scale)
    else:
        parameters = random_parameters(options.seed, generate("tpch", options), options.scale)
    return [query(number, text, parameters[number]) for number, text in query_texts().items()]


def suite(name: str, options: Options, keys: dict[str, str], kind: str = "parquet") -> Suite:
    """The tables named in `keys` are bucketed and sorted in skep. The generator writes them in that order for both."""
    typed, data = generate("tpch", options), generate("tpch", options, kind)

    def load(layouts: dict[str, str]) -> list[str]:
        creates = [load_table(table, typed / f"{table}.parquet", layouts.get(table, ""))[0] for table in TABLES]
        return creates + [f"COPY {table} FROM {quoted(data / f'{table}.{kind}')}" for table in TABLES]

    layouts = {table: bucketed_and_sorted(key) for table, key in keys.items()}
    return Suite(f"{name}-{options.scale:g}", load(layouts), load({}), queries(options))


def on_parquet(options: Options) -> Suite:
    """Nothing is loaded: the tables are views of the files."""
    data = generate("tpch", options).resolve()
    views = [f"CREATE VIEW {table} AS SELECT * FROM {quoted(data / f'{table}.parquet')}" for table in TABLES]
    return Suite(f"tpch-on-parquet-{options.scale:g}", views, views, queries(options))


def on_csv(options: Options) -> Suite:
    """Queries straight on lineitem as CSV, which has 1 GB at `--scale 1`. Each of them infers the types anew."""
    data = generate("tpch", replace(options, scale=1.4 * options.scale), "csv").resolve()
    file = quoted(data / "lineitem.csv")
    totals = "count(*), sum(l_quantity), avg(l_extendedprice), max(l_shipdate)"
    keys = {"few groups": "l_returnflag, l_linestatus", "many groups": "l_suppkey"}
    grouped = [
        Query(name, [f"SELECT {key}, {totals} FROM {file} GROUP BY {key} ORDER BY {key}"]) for name, key in keys.items()
    ]
    return Suite(f"on-csv-{options.scale:g}", [], [], grouped)
