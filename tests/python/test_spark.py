"""Hands tables over to Spark and takes warehouses back from it.

Needs Java, pyspark, and the path of a skep binary in SKEP:

    SKEP=target/debug/skep python -m unittest discover -s tests/python -p test_spark.py
"""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import ClassVar

from pyspark.sql import SparkSession

KEYS = {
    "int": ("INT", "n - 40"),
    "bigint": ("BIGINT", "(n - 40) * 5000000011"),
    "string": ("STRING", "concat(repeat('é', CAST(n % 4 AS INT)), n)"),
    "date": ("DATE", "date_add(DATE '1969-12-01', CAST(n AS INT))"),
    "decimal": ("DECIMAL(12,2)", "n - 40.25"),
    "wide": ("DECIMAL(30,2)", "(n - 40.25) * 100000000000000000"),
}

ROWS_FROM_SPARK = """
    SELECT id, CAST(id AS TINYINT) AS tiny, id % 2 = 0 AS flag, CAST(id / 4 AS DOUBLE) AS fraction,
      CAST(id + 0.25 AS DECIMAL(7,2)) AS price, CAST(id - 2.5 AS DECIMAL(30,3)) AS wide,
      IF(id = 1, NULL, concat('é ', id)) AS name, date_add(DATE '2025-02-27', CAST(id AS INT)) AS day,
      IF(id = 2, TIMESTAMP '9999-12-31 23:59:59.123456', TIMESTAMP '2025-03-04 05:06:07.5') AS moment,
      array(id, NULL) AS items, map('k', id) AS pairs, named_struct('x', id, 'y', array('a')) AS nested,
      element_at(array('a/b', NULL, 'c d'), CAST(id % 3 + 1 AS INT)) AS p
    FROM range(7)"""

COLUMNS_FROM_SPARK = """
    id BIGINT, tiny TINYINT, flag BOOLEAN, fraction DOUBLE, price DECIMAL(7,2), wide DECIMAL(30,3), name STRING,
    day DATE, moment TIMESTAMP, items ARRAY<BIGINT>, pairs MAP<STRING, BIGINT>,
    nested STRUCT<x: BIGINT, y: ARRAY<STRING>>"""

FLATTENED = (
    "id, tiny, flag, fraction, price, wide, name, day, moment, items[0], items[1], pairs['k'], nested.x, nested.y[0], p"
)


class SparkTest(unittest.TestCase):
    folder: ClassVar[Path]
    spark: ClassVar[SparkSession]

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        cls.spark = (
            SparkSession.builder.master("local[2]")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.ui.enabled", "false")
            .config("spark.ui.showConsoleProgress", "false")
            .config("spark.driver.extraJavaOptions", f"-Duser.timezone=UTC -Dderby.system.home={cls.folder}")
            .config("spark.sql.warehouse.dir", str(cls.folder / "spark"))
            .config("spark.sql.session.timeZone", "UTC")
            .config("spark.sql.shuffle.partitions", "2")
            # Otherwise these small tables would be broadcast, and the buckets never used.
            .config("spark.sql.autoBroadcastJoinThreshold", "-1")
            .enableHiveSupport()
            .getOrCreate()
        )
        cls.addClassCleanup(cls.spark.stop)

    def skep(self, sql: str) -> list[str]:
        command = [os.environ["SKEP"], str(self.folder / "test.skep"), sql]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)
        return sorted(result.stdout.splitlines())

    def spark_rows(self, sql: str) -> list[str]:
        frame = self.spark.sql(sql)
        frame = frame.toDF(*(f"c{index}" for index in range(len(frame.columns))))
        rows = frame.selectExpr(*(f"coalesce(CAST({name} AS STRING), 'NULL')" for name in frame.columns)).collect()
        return sorted("\t".join(row) for row in rows)

    def export(self, what: str, name: str) -> None:
        self.skep(f"EXPORT {what} TO '{self.folder / name}'")
        for statement in (self.folder / name / "register.sql").read_text().split(";\n")[:-1]:
            self.spark.sql(statement)

    def test_exported_tables_join_without_a_shuffle(self) -> None:
        numbers = "(SELECT CAST(pos AS BIGINT) AS n FROM (SELECT posexplode(split(space(99), ' '))) s (pos, x)) numbers"
        script = ["CREATE DATABASE joins", "USE joins"]
        for name, (key_type, value) in KEYS.items():
            key = f"CAST(IF(n % 17 = 0, NULL, {value}) AS {key_type})"
            layout = "CLUSTERED BY (k) SORTED BY (k) INTO 3 BUCKETS"
            script += [
                f"CREATE TABLE {name}_left (k {key_type}, v BIGINT) {layout}",
                f"CREATE TABLE {name}_right (k {key_type}, v BIGINT) {layout}",
                f"CREATE TABLE {name}_parted (k {key_type}, v BIGINT) PARTITIONED BY (p STRING) {layout}",
                f"INSERT INTO {name}_left SELECT {key}, n FROM {numbers} WHERE n % 2 = 0",
                f"INSERT INTO {name}_left SELECT {key}, n FROM {numbers} WHERE n % 3 = 0",
                f"INSERT INTO {name}_right SELECT {key}, n FROM {numbers} WHERE n % 5 > 0",
                f"INSERT INTO {name}_parted SELECT {key}, n, IF(n % 4 = 0, NULL, 'a/b: c') FROM {numbers}",
            ]
        self.skep(";".join(script))
        self.export("DATABASE joins", "joins")
        for name in KEYS:
            for other, shown in [("right", "b.v"), ("parted", "b.p")]:
                with self.subTest(key=name, other=other):
                    sql = f"SELECT a.k, a.v, {shown} FROM joins.{name}_left a JOIN joins.{name}_{other} b ON a.k = b.k"
                    plan = self.spark.sql(f"EXPLAIN {sql}").collect()[0][0]
                    self.assertIn("SortMergeJoin", plan)
                    self.assertNotIn("Exchange", plan)
                    if other == "right":
                        self.assertNotIn("Sort [", plan)
                    expected = self.skep(sql)
                    self.assertGreater(len(expected), 50)
                    self.assertEqual(self.spark_rows(sql), expected)

    def test_warehouses_that_spark_wrote_go_there_and_back(self) -> None:
        expected = self.spark_rows(f"SELECT {FLATTENED} FROM ({ROWS_FROM_SPARK})")
        formats = {
            "spark_parquet": ("USING parquet", "PARQUET"),
            "spark_orc": ("USING orc", "ORC"),
            "hive_parquet": ("STORED AS parquet", "PARQUET"),
            "hive_text": ("STORED AS textfile", "TEXTFILE"),
        }
        self.spark.sql("SET hive.exec.dynamic.partition.mode=nonstrict")
        self.spark.sql("SET spark.sql.hive.convertMetastoreParquet=false")
        for name, (using, stored_as) in formats.items():
            with self.subTest(name):
                path = self.folder / "spark" / name
                buckets = "CLUSTERED BY (id) INTO 2 BUCKETS" if name.startswith("spark") else ""
                self.spark.sql(
                    f"CREATE TABLE {name} ({COLUMNS_FROM_SPARK}, p STRING) {using} PARTITIONED BY (p) {buckets}"
                )
                self.spark.sql(f"INSERT INTO {name} {ROWS_FROM_SPARK}")
                definition = f"({COLUMNS_FROM_SPARK}) PARTITIONED BY (p STRING)"
                self.skep(f"""
                    CREATE EXTERNAL TABLE {name} {definition} STORED AS {stored_as} LOCATION '{path}';
                    MSCK REPAIR TABLE {name};
                    CREATE TABLE {name}_copy {definition} CLUSTERED BY (id) INTO 2 BUCKETS;
                    COPY {name}_copy FROM '{path}'""")
                sources = [name, f"{name}_copy"] + ([] if name == "hive_text" else [f"'{path}'"])
                for source in sources:
                    self.assertEqual(self.skep(f"SELECT {FLATTENED} FROM {source}"), expected, source)
        self.export("TABLE spark_orc_copy", "back")
        self.spark.sql("SET spark.sql.session.timeZone=Asia/Tokyo")
        self.addCleanup(self.spark.sql, "SET spark.sql.session.timeZone=UTC")
        self.assertEqual(self.spark_rows(f"SELECT {FLATTENED} FROM spark_orc_copy"), expected)
