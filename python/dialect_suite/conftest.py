"""Runs SQLAlchemy's own suite for dialects: `cd python/dialect_suite && pytest`."""

import atexit
from pathlib import Path

import pytest

pytest.register_assert_rewrite("sqlalchemy.testing.assertions")

from sqlalchemy import CheckConstraint
from sqlalchemy.ext.compiler import compiles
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


@compiles(CheckConstraint, "skep")
def unenforced(constraint, compiler, **options):
    """skep refuses a check that it would not enforce. The suite's tables have some, which it never breaks."""
    return compiler.visit_check_constraint(constraint, **options) + " DISABLE"
