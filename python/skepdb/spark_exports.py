"""Keeps a shared folder up to date with the partitions that Spark is to read.

    FOLDER/TABLE-HASH/PARTITION-HASH/         what EXPORT TABLE wrote for one partition
    FOLDER/TABLE-HASH/PARTITION-HASH.version  what it was exported from

Invariant: a version file exists only while the export beside it is of that version.
"""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from skepdb._native import quote_name, quote_string
from skepdb.sql_text import tokens

if TYPE_CHECKING:
    from skepdb.connection import Connection


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class TableName:
    database: str
    name: str

    @property
    def sql(self) -> str:
        return f"{quote_name(self.database)}.{quote_name(self.name)}"


@dataclass
class Partition:
    name: str
    """As SHOW PARTITIONS gives it. It is empty for a whole table."""
    spec: str
    version: str | None
    """None if skep cannot tell when its rows change, as for an external table."""


def partitions_of(connection: Connection, table: TableName, kind: str) -> list[Partition]:
    """Those that have rows to export."""
    where = "WHERE table_schema = ? AND table_name = ?"
    key = (table.database, table.name)
    # A star view is stored in other partitions than it is declared with.
    if kind == "MATERIALIZED VIEW":
        return [Partition("", "", None)]
    [(definition,)] = connection.execute(f"SELECT create_statement FROM sys.tables {where}", key)
    found = connection.execute(f"SELECT partition_name, partition_spec, fingerprint FROM sys.partitions {where}", key)
    return [
        Partition(name or "", spec or "", fingerprint and digest(definition, fingerprint))
        for name, spec, fingerprint in found
    ]


def export(connection: Connection, folder: Path, table: TableName, partition: Partition) -> Path:
    """Exports a partition unless that has been done, and returns the export's folder."""
    readable = re.sub(r"\W", "_", f"{table.database}_{table.name}", flags=re.ASCII)[:80]
    target = folder / f"{readable}-{digest(table)}" / digest(partition.name)
    version_file = target.with_suffix(".version")
    if target.is_dir() and version_file.is_file() and version_file.read_text() == partition.version:
        return target
    version_file.unlink(missing_ok=True)
    spec = f"PARTITION ({partition.spec})" if partition.spec else ""
    connection.execute(f"EXPORT TABLE {table.sql} {spec} TO {local_path(target)}")
    if partition.version:
        version_file.write_text(partition.version)
    return target


def export_definition(connection: Connection, folder: Path, table: TableName) -> Path:
    """An export without rows, for a table of which no partition is needed."""
    stand_in = TableName(table.database, f"empty_{digest(table)}")
    connection.execute(f"CREATE TEMPORARY TABLE {stand_in.sql} AS SELECT * FROM {table.sql} LIMIT 0")
    try:
        return export(connection, folder, stand_in, Partition("", "", None))
    finally:
        connection.execute(f"DROP TABLE {stand_in.sql}")


def local_path(path: Path) -> str:
    """As SQL. The scheme keeps it from being looked for under `fs_root`."""
    return quote_string(f"file:/{path.as_posix().lstrip('/')}")


def data_folders(exported: Path) -> list[Path]:
    """The folders of an export that hold files, below its table's."""
    return sorted({file.parent for file in exported.rglob("*.parquet")})


def table_folder(exported: Path) -> Path:
    return exported / (exported / "_rows").read_text().split("\t")[0]


def spark_definition(exported: Path) -> str:
    """What follows the name in Spark's CREATE TABLE, up to its LOCATION."""
    script = (exported / "register.sql").read_text(encoding="utf-8")
    outer = [token for token in tokens(script) if token.depth == 0]
    start = next(token.start for token in outer if token.text == "(")
    end = next(token.start for token in outer if token.keyword == "location")
    return script[start:end]
