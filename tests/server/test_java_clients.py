"""Beeline and Hive's JDBC driver."""

import os
import subprocess
from pathlib import Path

import pytest
from serving import PASSWORD

JAVA = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{os.environ['HIVE_JARS']}/*"]


def beeline(folder, url, *arguments, password=PASSWORD):
    command = [*JAVA, f"-Duser.home={folder}", "org.apache.hive.beeline.BeeLine"]
    command += ["-u", url, "-n", "ann", "-p", password, "--outputformat=csv2", *arguments]
    return subprocess.run(command, stdin=subprocess.DEVNULL, check=False, capture_output=True, text=True)


def url_of(server, options=""):
    return f"jdbc:hive2://localhost:{server.port}/default{options}"


@pytest.mark.parametrize("options", ["", ";transportMode=http;httpPath=cliservice", ";auth=noSasl"])
def test_beeline_runs_a_script(server, tmp_path, options):
    script = tmp_path / "job.hql"
    script.write_text(
        "CREATE TABLE t (n INT, m MAP<STRING, INT>) PARTITIONED BY (ds STRING);\n"
        "INSERT INTO t PARTITION (ds = '${day}') SELECT 1, map('a', 2);\n"
        "SELECT n, m['a'] AS a, ds FROM t;\n"
        "!tables\n"
    )
    arguments = ["--silent=true", "--hivevar", "day=monday", "-f", script]
    done = beeline(tmp_path, url_of(server, options), *arguments)
    assert done.returncode == 0, done.stderr
    assert "n,a,ds\n1,2,monday\n" in done.stdout
    assert ",default,t,TABLE," in done.stdout


def test_beeline_reports_errors(server, tmp_path):
    done = beeline(tmp_path, url_of(server), "-e", "SELECT * FROM nope")
    assert done.returncode != 0
    assert "Table not found nope" in done.stderr and "state=42S02,code=10001" in done.stderr
    assert "the password is wrong" in beeline(tmp_path, url_of(server), password="guess").stderr


def test_a_jdbc_tool_browses_times_out_and_cancels(server):
    source = Path(__file__).with_name("Browse.java")
    done = subprocess.run([*JAVA, source, url_of(server), PASSWORD], check=False, capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "price: decimal 5 2",
        """rows: [7 2.50 ["it's"]]""",
        "product: Apache Hive 4.0.1",
        "catalogs: []",
        "schemas: [default]",
        "kinds: [MATERIALIZED_VIEW, TABLE, VIEW]",
        "tables: [t TABLE, v VIEW]",
        "views: [v]",
        "columns: [id 4 INT key, price 3 DECIMAL(5,2) null, tags 2003 ARRAY<STRING> null]",
        "functions: [concat_ws]",
        "keys: [id]",
        "references: [price amount]",
        "first type: TINYINT",
        "timed out",
        "cancelled: 01000",
    ], done.stderr
