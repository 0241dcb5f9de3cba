"""Threads, Ctrl-C, fork, exit, and the `skep` program. Each of these could hang, so each has a process of its own."""

import re
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

ENDLESS = "SELECT sum(hash(n)) FROM range(1000000000000000) r(n)"
PROGRAM = Path(sysconfig.get_path("scripts")) / "skep"


def python(code, folder):
    preamble = f"import os, signal, sys, threading, time, _thread, skepdb\nENDLESS = {ENDLESS!r}\n"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", preamble + textwrap.dedent(code)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.mark.parametrize(
    "call",
    [
        "c.execute(ENDLESS)",
        "c.executescript('CREATE TABLE t AS ' + ENDLESS)",
        "c.execute('SELECT n FROM range(1000000000000000) r(n) WHERE hash(n) % 7 = 0 AND n < 900000 OR hash(n) = 1').df()",
        "c.execute('SELECT slow(n) FROM range(100000) r(n)')",
    ],
)
def test_ctrl_c_cancels_the_statement_and_leaves_the_connection_usable(call, tmp_path):
    # The timer's thread can run only if the GIL is free.
    code = f"""
        import pandas
        c = skepdb.connect()
        c.create_function("slow", lambda n: time.sleep(0.1), ["BIGINT"], "INT")
        threading.Timer(0.5, _thread.interrupt_main).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("stopped", c.execute("SELECT 1").fetchone()[0], len(c.execute("SHOW TABLES").fetchall()))
    """
    assert python(code, tmp_path) == ["stopped", "1", "0"]


@pytest.mark.parametrize("method", ["interrupt", "close"])
def test_another_thread_stops_a_statement(method, tmp_path):
    code = f"""
        c = skepdb.connect()
        threading.Timer(0.5, c.{method}).start()
        try:
            c.execute(ENDLESS)
        except skepdb.OperationalError as error:
            print(error.kind)
    """
    assert python(code, tmp_path) == ["Cancelled"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_a_child_of_fork_connects_anew_and_leaves_its_parents_transaction_alone(tmp_path):
    code = """
        c = skepdb.connect("a.skep")
        c.execute("CREATE TABLE t AS SELECT * FROM range(200000) r(n)")
        c.execute("INSERT INTO t VALUES (1)")
        unfinished = c.execute("SELECT * FROM t")
        threading.Thread(target=skepdb.connect("a.skep").execute, args=[ENDLESS], daemon=True).start()
        threading.excepthook = lambda cancelled: None
        for _ in range(5):
            if os.fork() == 0:
                try:
                    c.execute("SELECT 1")
                except skepdb.ProgrammingError:
                    print(skepdb.connect("a.skep").execute("SELECT count(DISTINCT n) FROM t").fetchone()[0])
                sys.exit()
            assert os.wait()[1] == 0
        c.commit()
        print(len(unfinished.fetchall()))
    """
    assert python(code, tmp_path) == ["200000"] * 5 + ["200001"]


def test_python_exits_while_a_daemon_thread_writes_and_no_file_is_left(tmp_path):
    code = """
        c = skepdb.connect()
        c.create_function("same", lambda n: n, ["BIGINT"], "BIGINT")
        threading.excepthook = lambda cancelled: None
        sql = "COPY (SELECT same(n) FROM range(1000000000000) r(n)) TO 'out.csv'"
        threading.Thread(target=c.execute, args=[sql], daemon=True).start()
        while not os.listdir():
            time.sleep(0.01)
    """
    python(code, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_exiting_without_a_commit_is_reported(tmp_path):
    code = "import skepdb; c = skepdb.connect('a.skep'); c.execute('CREATE TABLE t (n INT); INSERT INTO t VALUES (1)')"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "call commit() first" in done.stderr


def test_importing_brings_in_no_other_library(tmp_path):
    code = "skepdb.connect().execute('SELECT 1'); print(*{'pandas', 'pyarrow', 'polars', 'numpy'} & sys.modules.keys())"
    assert python(code, tmp_path) == []


def test_the_program_is_installed(tmp_path):
    def run(*arguments):
        return subprocess.run([PROGRAM, *arguments], cwd=tmp_path, capture_output=True, text=True, check=False)

    assert run("a.skep", "CREATE TABLE t AS SELECT 'é'; SELECT * FROM t").stdout == "é\n"
    assert run("check", "a.skep").stdout == "ok\n"
    failed = run("a.skep", "SELECT nope")
    assert (failed.returncode, failed.stderr[:7]) == (1, "Error: ")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_examples_run(page, tmp_path):
    text = (Path(__file__).parents[2] / page).read_text(encoding="utf-8")
    examples = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert examples
    (tmp_path / "test_page.py").write_text("\n".join(examples) + "\ndef test_imported(): pass\n", encoding="utf-8")
    subprocess.run([sys.executable, "-m", "pytest", "--quiet", "-W", "error"], cwd=tmp_path, check=True)
