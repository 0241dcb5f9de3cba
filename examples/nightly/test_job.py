"""Tests a Hive job from pytest. After `pip install .` in the repository: `pytest examples/nightly`."""

from pathlib import Path

import skepdb.testing
from skepdb.testing import assert_rows

HERE = Path(__file__).parent


@skepdb.testing.database
def warehouse(skep):
    """This runs once. Each test gets its own copy of what it made."""
    skep.executefile(HERE / "schema.hql")
    skep.executefile(HERE / "fixture.hql")


def run_job(warehouse, day):
    warehouse.executefile(HERE / "job.hql", {"ds": day})


def test_a_user_counts_once_for_each_tag(warehouse):
    run_job(warehouse, "2025-03-01")
    assert_rows(warehouse.execute("SELECT tag, users FROM tag_counts"), [("honey", 2), ("wax", 1)])


def test_an_event_without_tags_counts_for_none(warehouse):
    warehouse.insert("events", [{"user_id": 4, "payload": "{}", "ds": "2025-03-02"}])
    run_job(warehouse, "2025-03-02")
    assert_rows(warehouse.execute("SELECT * FROM user_tags"), [{"user_id": 3, "tags": ["pollen"]}])


def test_a_rerun_on_no_input_empties_the_static_partition_only(warehouse):
    run_job(warehouse, "2025-03-01")
    warehouse.execute("TRUNCATE TABLE events")
    run_job(warehouse, "2025-03-01")
    assert_rows(warehouse.execute("SELECT * FROM tag_counts"), [])
    assert_rows(
        warehouse.execute("SHOW PARTITIONS user_tags"),
        [("ds=2025-03-01/country=NO",), ("ds=2025-03-01/country=__HIVE_DEFAULT_PARTITION__",)],
    )
