"""Tests a cluster's job, unedited: `SKEP=path/to/skep pytest examples/warehouse`."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


class Cluster:
    """A folder that holds the warehouse, the cluster's files, and a program called `hive`."""

    def __init__(self, folder: Path, engine: str) -> None:
        self.folder = folder
        self.root = folder / "root"
        skep = shutil.which(os.environ.get("SKEP", "skep"))
        assert skep, "put skep on the PATH, or name it in $SKEP"
        (folder / "hive").symlink_to(Path(skep).absolute())
        shutil.copy(HERE / "stand_ins.hql", folder / ".hiverc")
        self.environment = os.environ | {
            "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
            "HIVE_CONF_DIR": str(folder),
            "SKEP_DATABASE": str(folder / "warehouse.skep"),
            "SKEP_EMULATE": engine,
            "SKEP_FS_ROOT": str(self.root),
        }

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False)

    def land(self, day: str, clicks: list[dict[str, object]], customers: list[str]) -> None:
        """Puts a day's input where the systems upstream would."""
        for name, lines in {"clicks": [json.dumps(click) for click in clicks], "customers": customers}.items():
            folder = self.root / "landing" / name / day
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "part-00000").write_text("".join(f"{line}\n" for line in lines))

    def load(self, day: str) -> None:
        done = self.run(HERE / "daily.sh", day)
        assert done.returncode == 0, done.stderr

    def query(self, sql: str) -> list[str]:
        done = self.run("hive", "--database", "shop", "-e", sql)
        assert done.returncode == 0, done.stderr
        return sorted(done.stdout.splitlines())

    def report(self, day: str) -> list[str]:
        """The lines of the files that the systems downstream read."""
        files = (self.root / "shop-reports" / "city_day" / f"dt={day}").iterdir()
        return sorted(line for file in files for line in file.read_text().splitlines())


@pytest.fixture(params=["hive2", "hive4"])
def cluster(request: pytest.FixtureRequest, tmp_path: Path) -> Cluster:
    cluster = Cluster(tmp_path, request.param)
    clicks: list[dict[str, object]] = [
        {"customer": 1, "ts": 9000, "action": "buy", "amount": 12.25},
        {"customer": 2, "ts": 150, "action": "view"},
        {"customer": 1, "ts": 100, "action": "view"},
        {"customer": 1, "ts": 200, "action": "buy", "amount": 5.5},
        {"customer": 9, "ts": 300, "action": "buy", "amount": 1.01},
        {"ts": 400, "action": "crawl"},
    ]
    cluster.land("2025-03-01", clicks, ["1\t555-0101\tOslo", "2\t\tLagos"])
    cluster.load("2025-03-01")
    return cluster


def test_a_long_pause_begins_a_new_visit(cluster: Cluster) -> None:
    rows = cluster.query("SELECT ts, visit FROM dwd_clicks WHERE customer_id = 1")
    assert rows == ["100\t1", "200\t1", "9000\t2"]


def test_the_report_has_each_city_and_the_unknown_customers(cluster: Cluster) -> None:
    assert cluster.report("2025-03-01") == ["Lagos,1,0.00", "Oslo,2,17.75", "unknown,1,1.01"]


def test_a_customer_who_moves_gets_a_second_version_and_old_days_keep_the_first(cluster: Cluster) -> None:
    first_report = cluster.report("2025-03-01")
    cluster.land("2025-03-05", [{"customer": 1, "ts": 10, "action": "buy", "amount": 3.75}], ["1\t555-0101\tLima"])
    cluster.load("2025-03-05")
    cluster.load("2025-03-01")
    assert cluster.query("SELECT * FROM dim_customers") == [
        "1\t***0101\tLima\t2025-03-05\t9999-12-31",
        "1\t***0101\tOslo\t2025-03-01\t2025-03-04",
        "2\tNULL\tLagos\t2025-03-01\t9999-12-31",
    ]
    assert cluster.report("2025-03-05") == ["Lima,1,3.75"]
    assert cluster.report("2025-03-01") == first_report


def test_a_click_that_breaks_the_script_fails_the_job_and_keeps_the_old_rows(cluster: Cluster) -> None:
    cluster.land("2025-03-01", [{"customer": 1, "ts": "noon", "action": "buy"}], [])
    done = cluster.run(HERE / "daily.sh", "2025-03-01")
    assert done.returncode != 0
    assert "ValueError" in done.stderr
    assert cluster.query("SELECT count(*) FROM dwd_clicks") == ["5"]
