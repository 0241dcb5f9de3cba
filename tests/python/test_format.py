"""storage-format.md, through a reader that follows it: on the committed file of version 1, and on one written now.

SKEP is the path of a skep binary.
"""

import datetime
import functools
import json
import math
import os
import struct
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest
from format_reader import PLAIN_TYPES, SPACE_END, TEXT_TYPES, File, words_of

FORMAT = Path(__file__).parents[1] / "format"

VARIANTS = {
    "type": PLAIN_TYPES.removeprefix("null") + " decimal varchar char array map struct",
    "table": "managed external view materialized copy",
    "view layout": "redundant indexed",
    "node": "leaf branch",
    "log": "start previous",
    "place": "inline extent",
    "sketch": "hashes registers",
    "deletes": "gaps bitmap",
    "chunk": "flat wide dictionary shared nullable null",
    "integers": "packed sloped runs",
    "float": "bits decimal",
    "double": "bits decimal",
    "strings": "plain fsst lz4",
}
OPTIONAL_FIELDS = (
    "base version, bounds, bucketing, column comment, copy, database comment, default, deletes, dictionary, link, "
    "location, partitions, serde, sketch, skew, star, stored as, table comment"
)


def skep(path, *arguments):
    return subprocess.run([os.environ["SKEP"], path, *arguments], check=True, capture_output=True).stdout


def query(path, sql):
    return json.loads(skep(path, "--readonly", "--format", "json", "-e", sql), parse_float=Decimal)


@pytest.fixture(scope="module", params=["committed", "written now"])
def path(request, tmp_path_factory):
    if request.param == "committed":
        return FORMAT / "v1.skep"
    path = tmp_path_factory.mktemp("format") / "new.skep"
    skep(path, "-f", FORMAT / "v1.sql")
    return path


def runs_of(file):
    for table in file.tables():
        for partition in file.partitions(table).values():
            for run in partition["runs"]:
                yield partition, file.run(run)


@functools.cache
def read_all(path):
    file = File(path.read_bytes())
    assert ("archive", "old things", {"keep": "always", "owner": "ada"}) in file.databases()
    assert {build["view"] for build in file.builds()} == {t["id"] for t in file.tables() if t["kind"] == "materialized"}
    return file, list(runs_of(file))


def comparable(value, type, is_stored):
    """One spelling for a value, whether it is as the file stores it or as skep's JSON has it."""
    name = type[0]
    if value is None:
        return None
    if name == "array":
        return [comparable(item, type[1], is_stored) for item in value]
    if name == "map":
        pairs = value if is_stored else value.items()
        return [(comparable(k, type[1], is_stored), comparable(v, type[2], is_stored)) for k, v in pairs]
    if name == "struct":
        values = value if is_stored else value.values()
        return [comparable(field, kind, is_stored) for field, (_, kind) in zip(values, type[1], strict=True)]
    if name in ("float", "double"):
        return "NaN" if math.isnan(float(value)) else struct.pack("f" if name == "float" else "d", float(value))
    if is_stored:
        return value
    if name in TEXT_TYPES:
        return bytes.fromhex(value.removeprefix("\\x")) if name == "binary" else value.encode()
    if name == "decimal":
        return int(f"{Decimal(value):.{type[2]}f}".replace(".", ""))
    if name in ("date", "timestamp"):
        whole, _, fraction = value.partition(".")
        since = datetime.datetime.fromisoformat(whole) - datetime.datetime(1970, 1, 1)
        return since.days if name == "date" else (since.days * 86400 + since.seconds) * 10**9 + int(f"{fraction:0<9}")
    return value


def stored_rows(file, table):
    """Each row, by column id."""
    ids = [column["id"] for column in table["columns"] + table["partition columns"]]
    for partition in file.partitions(table).values():
        for run in map(file.run, partition["runs"]):
            rows, columns = len(run["buckets"]), []
            for column in table["columns"]:
                stored = run["columns"].get(column["id"], {"type": column["type"], "values": [None] * rows})
                columns.append(stored["values"])
            live = (row for number, row in enumerate(zip(*columns)) if number not in run["deleted"])
            yield from (dict(zip(ids, [*row, *partition["key"]], strict=True)) for row in live)


def shown(file, table):
    """The columns and rows that a query sees."""
    rows, star = list(stored_rows(file, table)), table.get("star")
    if not star:
        return table["columns"] + table["partition columns"], rows
    for member in (member for member in star["members"] if member["copy"]):
        copy = [None, *stored_rows(file, next(table for table in file.tables() if table["id"] == member["copy"]))]
        for row in rows:
            linked = copy[row[member["link"]]]
            row.update({id: linked and linked[source] for id, source in member["columns"]})
    return star["columns"] + table["partition columns"][: star["shown partition columns"]], rows


def test_the_reader_finds_the_tables_and_values_that_skep_does(path):
    file = File(path.read_bytes())
    tables = [table for table in file.tables() if table["kind"] != "copy"]
    listed = query(path, "SELECT table_schema, table_name FROM information_schema.tables ORDER BY 1, 2")
    listed = [tuple(row.values()) for row in listed if row["table_schema"] not in ("sys", "information_schema")]
    assert [(table["database"], table["name"]) for table in tables] == listed
    for table in (table for table in tables if table["kind"] in ("managed", "materialized")):
        columns, rows = shown(file, table)
        answer = query(path, f"SELECT * FROM {table['database']}.{table['name']}")
        found = [repr([comparable(row[c["id"]], c["type"], True) for c in columns]) for row in rows]
        expected = [repr([comparable(row[c["name"]], c["type"], False) for c in columns]) for row in answer]
        assert found and sorted(found) == sorted(expected) and len(answer[0]) == len(columns), table["name"]


def test_the_committed_file_has_every_variant_and_optional_field():
    file, _ = read_all(FORMAT / "v1.skep")
    file.free(file.log)
    variants = {f"{kind}: {name}" for kind, names in VARIANTS.items() for name in names.split()}
    assert file.seen == variants | {f"optional: {name}" for name in OPTIONAL_FIELDS.split(", ")}


def test_the_committed_file_has_a_run_that_is_older_than_its_columns():
    file, _ = read_all(FORMAT / "v1.skep")
    [table] = (table for table in file.tables() if table["name"] == "altered")
    oldest = file.run(file.partitions(table)[b""]["runs"][0])
    assert {id: column["type"][0] for id, column in oldest["columns"].items()} == {0: "int", 1: "int", 2: "string"}
    assert {column["id"]: column["type"][0] for column in table["columns"]} == {1: "bigint", 2: "string", 3: "date"}


def test_each_byte_is_either_free_or_in_an_extent(path):
    file, _ = read_all(path)
    free = file.free(file.log)
    assert words_of(file.log) <= file.owned and not free & file.owned
    assert free | file.owned == set(range(12288, SPACE_END, 8))


def key_of(value):
    if value is None or isinstance(value, bool):
        return b"\x01" if value is None else bytes([2, value])
    if isinstance(value, int):
        return b"\x03" + (value + 2**127).to_bytes(16, "big")
    if isinstance(value, float):
        bits = int.from_bytes(struct.pack(">d", value), "big")
        return b"\x04" + (bits ^ (2**64 - 1 if value < 0 else 2**63)).to_bytes(8, "big")
    return b"\x05" + value.replace(b"\0", b"\0\xff") + b"\0\0"


def test_partitions_are_filed_under_their_values(path):
    file = File(path.read_bytes())
    partitions = [entry for table in file.tables() for entry in file.partitions(table).items()]
    assert {key[0] for key, _ in partitions if key} >= {1, 3}
    for key, partition in partitions:
        assert key == b"".join(map(key_of, partition["key"]))


def rotate(number, bits, width):
    number %= 2**width
    return (number << bits | number >> width - bits) % 2**width


def murmur(data, hash):
    whole = len(data) // 4 * 4
    for block in struct.unpack(f"<{whole // 4}I{len(data) - whole}b", data):
        hash = rotate(hash ^ rotate(block * 0xCC9E2D51, 15, 32) * 0x1B873593, 13, 32) * 5 + 0xE6546B64
    hash = (hash ^ len(data)) % 2**32
    for shift, factor in [(16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)]:
        hash = (hash ^ hash >> shift) * factor % 2**32
    return hash


def bucket_hash(value, type, seed):
    name = type[0]
    if value is None:
        return seed
    if name in ("array", "struct"):
        for item, kind in zip(value, [type[1]] * len(value) if name == "array" else [kind for _, kind in type[1]]):
            seed = bucket_hash(item, kind, seed)
        return seed
    if name in TEXT_TYPES:
        return murmur(value.decode().ljust(type[1]).encode() if name == "char" else value, seed)
    if name in ("float", "double"):
        value = math.nan if math.isnan(value) else value + 0.0
        return murmur(struct.pack("<f" if name == "float" else "<d", value), seed)
    if name == "decimal" and type[1] > 18:
        return murmur(value.to_bytes(max(value, ~value).bit_length() // 8 + 1, "big", signed=True), seed)
    form = "<q" if name in ("bigint", "decimal", "timestamp") else "<i"
    return murmur(struct.pack(form, value // 1000 if name == "timestamp" else value), seed)


def test_rows_are_in_the_buckets_that_they_hash_to(path):
    bucketed = [(part["layout"]["bucketing"], run) for part, run in read_all(path)[1] if part["layout"]["bucketing"]]
    assert len(bucketed) >= 4
    for (ids, count, _), run in bucketed:
        for row, bucket in enumerate(run["buckets"]):
            hash = 42
            for column in map(run["columns"].get, ids):
                hash = bucket_hash(column["values"][row], column["type"], hash)
            assert ((hash ^ 2**31) - 2**31) % count == bucket


def mix(state):
    state = (state + 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        state = (state ^ state >> shift) * factor % 2**64
    return state


def sketch_hash(value):
    if isinstance(value, int):
        return mix(value)
    state = mix(len(value))
    for word in [value[start : start + 8] for start in range(0, len(value) - 7, 8)] + [value[-8:]]:
        state = rotate((state ^ int.from_bytes(word, "little")) * 0x9E3779B97F4A7C15, 29, 64)
    return mix(state)


def test_sketches_hold_the_hashes_of_their_values(path):
    columns = [column for _, run in read_all(path)[1] for column in run["columns"].values() if column["sketch"]]
    assert len(columns) >= 2
    for column in columns:
        hashes, registers = set(map(sketch_hash, set(column["values"]))), bytearray(2048)
        for hash in hashes:
            registers[hash >> 53] = max(registers[hash >> 53], 54 - (hash % 2**53).bit_length())
        sketch = column["sketch"]
        assert sketch.get("registers") == registers or sketch.get("hashes") == sorted({hash >> 32 for hash in hashes})


def test_constraints_and_the_hidden_columns_of_a_view_that_groups(tmp_path):
    path = tmp_path / "keys.skep"
    table = "CREATE TABLE t (a INT PRIMARY KEY, b INT REFERENCES t, UNIQUE (b, a) DISABLE, CHECK (b > 0))"
    skep(path, f"{table}; CREATE MATERIALIZED VIEW v AS SELECT sum(a) AS total FROM t GROUP BY b")
    tables = {table["name"]: table for table in File(path.read_bytes()).tables()}
    a, b = (column["id"] for column in tables["t"]["columns"])
    assert tables["t"]["constraints"] == [
        ("t_pkey", [a], True, "primary"),
        ("t_b_a_key", [b, a], False, "unique"),
        ("t_b_check", [b], True, "check", "b > 0", "off"),
        ("t_b_fkey", [b], True, "foreign", "default", "t", ["a"]),
    ]
    assert [column["name"] for column in tables["v"]["columns"]] == ["total", "key b", "count(*)", "count(a)"]
