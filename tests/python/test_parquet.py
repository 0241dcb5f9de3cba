"""Parquet with the page checksums that pyarrow can add, and skep's own writer cannot.

SKEP is the path of a skep binary.
"""

import os
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq


def test_a_page_that_fails_its_checksum_is_an_error(tmp_path):
    path = tmp_path / "fruit.parquet"
    table = pa.table({"name": ["apple", "pear", "quince"]})
    pq.write_table(table, path, compression="none", write_statistics=False, write_page_checksum=True)

    def read():
        command = [os.environ["SKEP"], "-e", "SELECT name FROM 'fruit.parquet'"]
        return subprocess.run(command, cwd=tmp_path, check=False, capture_output=True, text=True)

    assert read().stdout.split() == ["apple", "pear", "quince"]
    path.write_bytes(path.read_bytes().replace(b"pear", b"bear"))
    damaged = read()
    assert (damaged.returncode, damaged.stdout) == (1, "")
    assert "checksum" in damaged.stderr
