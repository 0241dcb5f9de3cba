"""What pyarrow writes and skep does not: Parquet's page checksums, and ORC's negative fractions of a second.

SKEP is the path of a skep binary.
"""

import os
import subprocess
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc


def read(path):
    command = [os.environ["SKEP"], "-e", f"SELECT * FROM '{path.name}'"]
    return subprocess.run(command, cwd=path.parent, check=False, capture_output=True, text=True)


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
