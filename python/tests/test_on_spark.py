"""`on_spark`, on a cluster of two executors on this machine. It needs Java 17."""

import os
import sys

import pyarrow as pa
import pytest
from pyspark.sql import SparkSession

import skepdb.testing
from skepdb.testing import assert_rows

JOIN = (
    "SELECT name, count(*) AS n, max(seen) AS seen FROM users u JOIN web.clicks c ON u.id = c.id {} GROUP BY u.id, name"
)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    import pyspark

    folder = tmp_path_factory.mktemp("spark")
    home = os.path.dirname(pyspark.__file__)
    with pytest.MonkeyPatch.context() as patch:
        names = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_HOME": home, "SPARK_SCALA_VERSION": "2.13", "TZ": "UTC"}
        for name, value in {**names, "PYSPARK_PYTHON": sys.executable}.items():
            patch.setenv(name, value)
        session = (
            SparkSession.builder.master("local-cluster[2,1,1024]")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.ui.enabled", "false")
            .config("spark.ui.showConsoleProgress", "false")
            .config("spark.scheduler.minRegisteredResourcesRatio", "1")
            .config("spark.cores.max", "2")
            .config("spark.sql.catalogImplementation", "in-memory")
            .config("spark.sql.warehouse.dir", str(folder))
            .config("spark.sql.shuffle.partitions", "2")
            .getOrCreate()
        )
        # Otherwise these small tables would be broadcast, and the buckets never used.
        session.conf.set("spark.sql.autoBroadcastJoinThreshold", "-1")
        yield session
        session.stop()


@skepdb.testing.database
def warehouse(skep):
    skep.executescript("""
        CREATE DATABASE web;
        CREATE TABLE users (id BIGINT, name STRING) CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS;
        CREATE TABLE web.clicks (id BIGINT, seen TIMESTAMP) PARTITIONED BY (day STRING)
          CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS;
        CREATE TABLE unused AS SELECT 1;
        CREATE VIEW named AS SELECT * FROM users WHERE name <> 'user 0';
        CREATE VIEW late (who) AS SELECT name FROM named WHERE id > 7;
        INSERT INTO users SELECT n, concat('user ', n) FROM range(10) r(n);
        INSERT INTO web.clicks SELECT n % 7, TIMESTAMP '1500-01-01 01:02:03.5', array('a', 'it''s/b', NULL)[n % 3]
        FROM range(100) r(n)""")


def exports(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("*/*/register.sql")}


def test_a_bucketed_join_gives_skeps_rows_without_a_shuffle(spark, warehouse, tmp_path):
    sql = JOIN.format("")
    frame = warehouse.on_spark(spark, tmp_path, sql)
    assert_rows(warehouse.execute(sql), [tuple(row) for row in frame.collect()])
    plan = frame._jdf.queryExecution().executedPlan().toString()
    assert "SortMergeJoin" in plan
    assert "Exchange" not in plan
    # The driver is listed too.
    assert len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 3
    assert (spark.catalog.currentDatabase(), spark.catalog.listTables()) == ("default", [])


def test_only_what_is_needed_and_has_changed_is_exported(spark, warehouse, tmp_path):
    sql = JOIN.format("WHERE day = 'it''s/b' OR day IS NULL")
    warehouse.on_spark(spark, tmp_path, sql)
    first = exports(tmp_path)
    assert len(first) == 3
    warehouse.execute("DELETE FROM web.clicks WHERE id = 1 AND day IS NULL")
    warehouse.on_spark(spark, tmp_path, sql, into="result")
    assert len(exports(tmp_path).items() - first.items()) == 1
    assert_rows(warehouse.execute("SELECT * FROM result"), warehouse.execute(sql).fetchall())
    assert warehouse.on_spark(spark, tmp_path, "SELECT day FROM web.clicks WHERE day = 'none'").collect() == []


def test_a_script_has_the_effect_that_it_has_in_skep(spark, warehouse, tmp_path):
    warehouse.register("bonus", pa.table({"who": ["user 9"], "amount": [5]}))
    warehouse.create_function("shout", lambda text: text.upper(), ["STRING"], "STRING")
    script = """
        SET hivevar:day=a;
        CREATE TABLE totals (n BIGINT) PARTITIONED BY (day STRING);
        CREATE TEMPORARY TABLE paid AS SELECT shout(who) AS who, amount + 1 FROM late JOIN bonus USING (who);
        FROM web.clicks INSERT OVERWRITE TABLE totals PARTITION (day = '${day}') SELECT count(*) WHERE day = '${day}'
          INSERT INTO totals PARTITION (day = 'all') SELECT count(*);
        SELECT who, `_c1`, n FROM paid CROSS JOIN totals SORT BY n"""
    frame = warehouse.on_spark(spark, tmp_path, script)
    assert sorted(map(tuple, frame.collect())) == [("USER 9", 6, 34), ("USER 9", 6, 100)]
    assert_rows(warehouse.execute("SELECT * FROM totals"), [(34, "a"), (100, "all")])
    assert not list(tmp_path.glob("result-*"))
