"""Asks Spark for the values of probes."""

import re

from engines import Answer, Oracle, Table
from probes import Kind


class Spark(Oracle):
    """A local Spark, through pyspark."""

    def __init__(self, settings: dict[str, str]) -> None:
        # A replay needs no pyspark.
        from py4j import java_gateway, protocol  # type: ignore[import-untyped]
        from pyspark.sql import SparkSession

        builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
        # Generating code for a query takes far longer than interpreting it for five rows.
        builder = builder.config("spark.sql.codegen.wholeStage", "false")
        builder = builder.config("spark.sql.codegen.factoryMode", "NO_CODEGEN")
        builder = builder.config("spark.sql.shuffle.partitions", "1").config("spark.sql.adaptive.enabled", "false")
        builder = builder.config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        self.session = builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()
        self.session.sparkContext.setLogLevel("OFF")
        # pyspark takes a tenth of a second to make one of its exceptions out of Java's.
        java_gateway.get_return_value = protocol.get_return_value
        for key, value in settings.items():
            self.session.conf.set(key, value)

    def close(self) -> None:
        self.session.stop()

    def create(self, table: Table) -> Answer:
        if table.kind == Kind.AGGREGATE:
            return self.run(f"CREATE TEMPORARY VIEW {table.name} AS {table.rows()}")
        # Spark computes a query on VALUES without starting a job.
        values = ", ".join(["0", *table.column_names])
        names = ", ".join(["id", *table.column_names.values()])
        return self.run(f"CREATE TEMPORARY VIEW {table.name} AS SELECT * FROM VALUES ({values}) v({names})")

    def run(self, statement: str) -> Answer:
        from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]

        try:
            # Java's side makes the text, so that Python's spelling of values plays no part.
            rows = self.session._jsparkSession.sql(statement).collectAsList()
            return Answer("" if rows.isEmpty() else rows.get(0).mkString("\t"), is_refusal=False)
        except Py4JJavaError as error:
            message = error.java_exception.toString().splitlines()[0]
            return Answer(re.sub(r"^[a-z.]+", "", message), is_refusal=True)
