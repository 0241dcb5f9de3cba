"""The engines that skep imitates, and how each is compared with it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import hive_known
import hive_templates
import spark_known
import spark_templates
from differences import Known
from probes import Kind, Templates


@dataclass(frozen=True)
class Target:
    settings: dict[str, str]
    templates: Templates
    known: list[Known]
    # The expression that prints a value, which stands in it as {0}.
    shown: str
    # Takes out of a printed value what the engines may spell differently.
    normalized: Callable[[str], str]


def with_common_type_names(text: str) -> str:
    """Spark's expressions have no CHAR or VARCHAR, and skep's intervals do not keep their fields."""
    type_name, _, value = text.partition(": ")
    type_name = re.sub(r"(var)?char\(\d+\)", "string", type_name.replace("timestamp_ntz", "timestamp"))
    type_name = re.sub(r"interval (year|month)( to month)?", "interval_year_month", type_name)
    type_name = re.sub(r"interval (day|hour|minute|second)( to \w+)?", "interval_day_time", type_name)
    # A struct's fields are named after columns, whose numbers depend on the other probes of a run.
    type_name = re.sub(r"\bc\d+:", "c:", type_name.replace("`", ""))
    return f"{type_name}: {value}"


def spark(is_ansi: bool) -> Target:
    return Target(
        settings={"emulate": "spark", "spark.sql.ansi.enabled": str(is_ansi).lower()},
        templates={Kind.SCALAR: spark_templates.SCALARS, Kind.AGGREGATE: spark_templates.AGGREGATES},
        known=spark_known.KNOWN,
        shown="concat(typeof({0}), ': ', coalesce(make_valid_utf8(CAST({0} AS STRING)), 'NULL'))",
        normalized=with_common_type_names,
    )


TARGETS = {
    "hive2": Target(
        settings={"emulate": "hive2"},
        templates={
            Kind.SCALAR: hive_templates.SCALARS,
            Kind.AGGREGATE: hive_templates.AGGREGATES,
            Kind.TABLE: hive_templates.TABLE_FUNCTIONS,
        },
        known=hive_known.KNOWN,
        shown="{0}",
        normalized=str,
    ),
    "spark": spark(is_ansi=True),
    "spark-without-ansi": spark(is_ansi=False),
}
