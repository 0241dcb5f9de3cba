"""Runs SQLAlchemy's own suite for dialects: `cd python/dialect_suite && pytest`."""

import atexit
from pathlib import Path

import pytest

pytest.register_assert_rewrite("sqlalchemy.testing.assertions")

from sqlalchemy.testing import provision
from sqlalchemy.testing.plugin.pytestplugin import *

import skepdb

DATABASE = Path("suite.skep").absolute()
DATABASE.unlink(missing_ok=True)
atexit.register(DATABASE.unlink)
skepdb.connect(DATABASE).execute("CREATE DATABASE test_schema")


@provision.temp_table_keyword_args.for_db("skep")
def temporary(config, engine):
    return {"prefixes": ["TEMPORARY"]}
