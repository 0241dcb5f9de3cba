"""Under emulate, skep gives the answers that Hive 2.3.10 and Spark 4 gave to samples of the differential test's probes.

SKEP is the path of a skep binary.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

DIFFERENTIAL = Path(__file__).parents[1] / "function_differential"


def replay(target: str, answers: Path) -> subprocess.CompletedProcess[str]:
    options = ["--skep", os.environ["SKEP"], "--answers", answers, "--replay"]
    command = [sys.executable, DIFFERENTIAL / "main.py", target, *options]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


@pytest.mark.parametrize("target", ["hive2", "spark", "spark-without-ansi"])
def test_the_recorded_answers_are_given(target: str) -> None:
    done = replay(target, DIFFERENTIAL / "recorded" / f"{target}.jsonl")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "3000 probes" in done.stdout


@pytest.mark.parametrize(("target", "prefix"), [("hive2", ""), ("spark", "int: ")])
def test_a_wrong_value_and_a_wrong_refusal_are_reported(target: str, prefix: str, tmp_path: Path) -> None:
    answers = tmp_path / "answers.jsonl"
    lines = [["«1» + 1", "value", prefix + "3"], ["2 + 2", "error", "no"], ["3 + 3", "value", prefix + "6"]]
    answers.write_text("".join(json.dumps(["scalar", *line]) + "\n" for line in lines))
    done = replay(target, answers)
    assert done.returncode == 1
    assert "2 unexplained" in done.stdout
