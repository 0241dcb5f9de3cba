"""What pyarrow writes and skep does not: Parquet's page checksums and indexes, and ORC's negative fractions of a second.

SKEP is the path of a skep binary.
"""

import os
import subprocess
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc


def query(sql, folder):
    return subprocess.run([os.environ["SKEP"], "-e", sql], cwd=folder, check=False, capture_output=True, text=True)


def read(path):
    return query(f"SELECT * FROM '{path.name}'", path.parent)


def test_a_page_that_fails_its_checksum_is_an_error(tmp_path):
    path = tmp_path / "fruit.parquet"
    table = pa.table({"name": ["apple", "pear", "quince"]})
    pq.write_table(table, path, compression="none", write_statistics=False, write_page_checksum=True)

    assert read(path).stdout.split() == ["apple", "pear", "quince"]
    path.write_bytes(path.read_bytes().replace(b"pear", b"bear"))
    damaged = read(path)
    assert (damaged.returncode, damaged.stdout) == (1, "")
    assert "checksum" in damaged.stderr


def test_an_orc_timestamp_may_have_a_negative_fraction(tmp_path):
    def written(*times):
        orc.write_table(pa.table({"time": pa.array(times, pa.timestamp("us"))}), tmp_path / "times.orc")
        return read(tmp_path / "times.orc")

    usual = [datetime(1960, 1, 1, tzinfo=UTC), datetime(2025, 3, 4, 5, 6, 7, 999999, tzinfo=UTC)]
    assert written(*usual).stdout.splitlines() == ["1960-01-01 00:00:00", "2025-03-04 05:06:07.999999"]
    early = written(datetime(1960, 1, 1, 0, 0, 0, 500000, tzinfo=UTC))
    assert early.stdout == "1960-01-01 00:00:00.5\n"


@pytest.mark.parametrize("use_dictionary", [True, False])
def test_filters_keep_the_same_rows_whatever_indexes_a_file_has(tmp_path, use_dictionary):
    numbers = range(30_000)
    table = pa.table(
        {
            "id": numbers,
            "day": [None if number % 4000 < 700 else number // 50 for number in numbers],
            "code": [f"code-{number * 7919 % 5003}" for number in numbers],
            "items": [[number] * (number % 3) for number in numbers],
        }
    )
    layout = {"row_group_size": 11_000, "data_page_size": 512, "write_batch_size": 100}
    indexes = {"write_page_index": True, "bloom_filter_options": {"id": True, "code": True}}
    pq.write_table(table, tmp_path / "indexed.parquet", use_dictionary=use_dictionary, **layout, **indexes)
    conditions = {
        "id BETWEEN 10990 AND 11020": lambda row: 10990 <= row["id"] <= 11020,
        "id IN (5, 29999, 40000)": lambda row: row["id"] in (5, 29999),
        "day = 333": lambda row: row["day"] == 333,
        "day IS NULL AND id % 500 = 0": lambda row: row["day"] is None and row["id"] % 500 == 0,
        "code = 'code-77' AND day > 100": lambda row: row["code"] == "code-77" and (row["day"] or 0) > 100,
        "code = 'code-77x'": lambda row: False,
    }
    for condition, holds in conditions.items():
        found = query(f"SELECT id, code, size(items) FROM 'indexed.parquet' WHERE {condition} ORDER BY id", tmp_path)
        expected = [f"{row['id']}\t{row['code']}\t{len(row['items'])}" for row in table.to_pylist() if holds(row)]
        assert (found.stderr, found.stdout.splitlines()) == ("", expected), condition
