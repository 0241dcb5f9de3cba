"""Under emulate=hive2, skep gives the answers that Hive 2.3.10 gave to a sample of the differential test's probes.

SKEP is the path of a skep binary.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

DIFFERENTIAL = Path(__file__).parents[1] / "hive_differential"


def replay(answers: Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, DIFFERENTIAL / "main.py", "--skep", os.environ["SKEP"], "--answers", answers, "--replay"]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


def test_the_recorded_answers_are_given() -> None:
    done = replay(DIFFERENTIAL / "recorded.jsonl")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "3000 probes" in done.stdout


def test_a_wrong_value_and_a_wrong_refusal_are_reported(tmp_path: Path) -> None:
    answers = tmp_path / "answers.jsonl"
    lines = [["scalar", "«1» + 1", "value", "3"], ["scalar", "2 + 2", "error", "no"], ["scalar", "3 + 3", "value", "6"]]
    answers.write_text("".join(json.dumps(line) + "\n" for line in lines))
    done = replay(answers)
    assert done.returncode == 1
    assert "2 unexplained" in done.stdout
