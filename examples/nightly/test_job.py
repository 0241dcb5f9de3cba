"""Tests a Hive job from pytest, with nothing but the skep binary: `SKEP=path/to/skep pytest examples/nightly`."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def skep(*arguments: str | Path) -> str:
    done = subprocess.run([os.environ.get("SKEP", "skep"), *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_job(warehouse: Path, day: str) -> None:
    skep(warehouse, "--hivevar", f"ds={day}", "-f", HERE / "job.hql")


@pytest.fixture(scope="session")
def template(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("template") / "warehouse.skep"
    skep(path, "-f", HERE / "schema.hql", "-f", HERE / "fixture.hql")
    return path


@pytest.fixture
def warehouse(template: Path, tmp_path: Path) -> Path:
    """One file is the whole database, so a copy gives each test its own."""
    return Path(shutil.copy(template, tmp_path))


def test_a_user_counts_once_for_each_tag(warehouse: Path) -> None:
    run_job(warehouse, "2025-03-01")
    rows = json.loads(skep(warehouse, "--format", "json", "SELECT tag, users FROM tag_counts ORDER BY tag"))
    assert rows == [{"tag": "honey", "users": 2}, {"tag": "wax", "users": 1}]


def test_a_rerun_on_no_input_empties_the_static_partition_only(warehouse: Path) -> None:
    run_job(warehouse, "2025-03-01")
    skep(warehouse, "TRUNCATE TABLE events")
    run_job(warehouse, "2025-03-01")
    assert skep(warehouse, "SELECT count(*) FROM tag_counts") == "0\n"
    assert skep(warehouse, "SHOW PARTITIONS user_tags").splitlines() == [
        "ds=2025-03-01/country=NO",
        "ds=2025-03-01/country=__HIVE_DEFAULT_PARTITION__",
    ]
