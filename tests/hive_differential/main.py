#!/usr/bin/env python3
"""Compares skep under emulate=hive2 with Hive 2.3, on seeded random expressions.

    main.py --skep target/debug/skep --hive COMMAND --answers FILE     asks Hive for whatever FILE lacks, and adds it
    main.py --skep target/debug/skep --answers recorded.jsonl --replay  needs no Hive

Two engines agree on a probe if both refuse it, or both print the same text. The exit status is 1 if they differ in a
way that known.py does not explain.
"""

import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path
from random import Random

from engines import Answer, Hive, ask_skep
from known import KNOWN, Difference
from probes import Kind, Probe, generate

# The start of a refusal is enough to tell its kind.
MAX_MESSAGE_LENGTH = 200


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--skep", required=True, metavar="PROGRAM")
    parser.add_argument("--hive", metavar="COMMAND", help="runs the HiveQL on its standard input; see engines.Hive")
    parser.add_argument("--answers", required=True, type=Path, metavar="FILE", help="where Hive's answers are kept")
    parser.add_argument("--replay", action="store_true", help="run the probes in that file, and make no others")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=53_000, help="how many random probes to make")
    parser.add_argument("--only", default="", metavar="REGEX", help="run only the probes that match")
    parser.add_argument("--record", type=Path, metavar="FILE", help="write a sample of the answers there, to replay")
    parser.add_argument("--record-count", type=int, default=3000)
    return parser.parse_args()


def read_answers(path: Path) -> dict[Probe, Answer]:
    answers = {}
    if path.exists():
        with path.open(encoding="utf-8") as lines:
            for kind, expression, outcome, text in map(json.loads, lines):
                answers[Probe(Kind(kind), expression)] = Answer(text, is_refusal=outcome == "error")
    return answers


def answer_line(probe: Probe, answer: Answer) -> str:
    outcome = ["error", answer.text[:MAX_MESSAGE_LENGTH]] if answer.is_refusal else ["value", answer.text]
    return json.dumps([probe.kind.value, probe.expression, *outcome], ensure_ascii=False, separators=(",", ":")) + "\n"


def add_answers(path: Path, command: str, probes: list[Probe], skep_answers: dict[Probe, Answer]) -> None:
    """Each answer is written as it comes, so a run that is stopped loses none."""
    hive = Hive(command)
    likely_refused = {probe for probe in probes if skep_answers[probe].is_refusal}
    with path.open("a", encoding="utf-8", buffering=1) as file:
        for probe, answer in hive.ask(probes, likely_refused):
            file.write(answer_line(probe, answer))
    hive.close()


def outcome_of(probe: Probe, hive: Answer, skep: Answer) -> str:
    """Names the outcome of one probe, and prints it if it is a difference that nothing explains."""
    if hive.is_refusal and skep.is_refusal:
        return "both refuse"
    if hive == skep:
        return "same value"
    difference = Difference(probe.expression, hive, skep)
    for known in KNOWN:
        if known.explains(difference):
            return known.name
    shown = [f"error {answer.text!r}" if answer.is_refusal else repr(answer.text) for answer in (hive, skep)]
    print(f"{probe.expression}\n    hive: {shown[0]}\n    skep: {shown[1]}")
    return "unexplained"


def main() -> int:
    arguments = parse_arguments()
    hive_answers = read_answers(arguments.answers)
    probes = list(hive_answers) if arguments.replay else generate(arguments.seed, arguments.count)
    probes = [probe for probe in probes if re.search(arguments.only, probe.expression)]
    unanswered = [probe for probe in probes if probe not in hive_answers]
    if unanswered and not arguments.hive:
        sys.exit(f"{arguments.answers} lacks {len(unanswered)} answers: give --hive")

    skep_answers = ask_skep(arguments.skep, probes)
    if unanswered:
        add_answers(arguments.answers, arguments.hive, unanswered, skep_answers)
        hive_answers = read_answers(arguments.answers)

    if arguments.record:
        sample = set(Random(arguments.seed).sample(probes, arguments.record_count))
        lines = [answer_line(probe, hive_answers[probe]) for probe in probes if probe in sample]
        arguments.record.write_text("".join(lines), encoding="utf-8")

    outcomes = Counter(outcome_of(probe, hive_answers[probe], skep_answers[probe]) for probe in probes)
    print(f"{len(probes):7} probes")
    for outcome in ("same value", "both refuse", "unexplained"):
        print(f"{outcomes[outcome]:7} {outcome}")
    for known in KNOWN:
        print(f"{outcomes[known.name]:7} {known.name}: {known.reason}")
    return 1 if outcomes["unexplained"] else 0


if __name__ == "__main__":
    sys.exit(main())
