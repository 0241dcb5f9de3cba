#!/usr/bin/env python3
"""Compares skep with an engine that it imitates, on seeded random expressions.

    main.py spark --skep target/debug/skep --answers FILE                 asks for whatever FILE lacks, and adds it
    main.py hive2 --skep target/debug/skep --answers FILE --hive COMMAND
    main.py spark --skep target/debug/skep --answers recorded/spark.jsonl --replay      needs no other engine

Two engines agree on a probe if both refuse it, or both print the same text. For Spark the text has the type too. The
exit status is 1 if they differ in a way that hive_known.py or spark_known.py does not explain.
"""

import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path
from random import Random

from differences import Difference
from engines import Answer, Oracle, Table, ask_skep, tables_for
from hive import Hive
from probes import Kind, Probe, generate
from spark import Spark
from targets import TARGETS, Target

# The start of a refusal is enough to tell its kind.
MAX_MESSAGE_LENGTH = 200


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--skep", required=True, metavar="PROGRAM")
    parser.add_argument("--hive", metavar="COMMAND", help="runs the HiveQL on its standard input; see hive.py")
    parser.add_argument(
        "--answers", required=True, type=Path, metavar="FILE", help="where the oracle's answers are kept"
    )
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


def start_oracle(arguments: argparse.Namespace) -> Oracle:
    if arguments.target != "hive2":
        return Spark(TARGETS[arguments.target].settings)
    if not arguments.hive:
        sys.exit(f"{arguments.answers} lacks answers: give --hive")
    return Hive(arguments.hive)


def add_answers(path: Path, oracle: Oracle, tables: list[Table], skep_answers: dict[Probe, Answer]) -> None:
    """Each answer is written as it comes, so a run that is stopped loses none."""
    likely_refused = {probe for probe, answer in skep_answers.items() if answer.is_refusal}
    with path.open("a", encoding="utf-8", buffering=1) as file:
        for probe, answer in oracle.ask(tables, likely_refused):
            file.write(answer_line(probe, answer))
    oracle.close()


def outcome_of(target: Target, probe: Probe, oracle: Answer, skep: Answer) -> str:
    """Names the outcome of one probe, and prints it if it is a difference that nothing explains."""
    if oracle.is_refusal and skep.is_refusal:
        return "both refuse"
    oracle, skep = (it if it.is_refusal else Answer(target.normalized(it.text), False) for it in (oracle, skep))
    if oracle == skep:
        return "same value"
    difference = Difference(probe.expression, oracle, skep)
    for known in target.known:
        if known.explains(difference):
            return known.name
    shown = [f"error {answer.text!r}" if answer.is_refusal else repr(answer.text) for answer in (oracle, skep)]
    print(f"{probe.expression}\n    oracle: {shown[0]}\n    skep:   {shown[1]}")
    return "unexplained"


def main() -> int:
    arguments = parse_arguments()
    target = TARGETS[arguments.target]
    answers = read_answers(arguments.answers)
    probes = list(answers) if arguments.replay else generate(target.templates, arguments.seed, arguments.count)
    probes = [probe for probe in probes if re.search(arguments.only, probe.expression)]

    skep_answers = ask_skep(arguments.skep, tables_for(probes, target.shown), target.settings)
    unanswered = [probe for probe in probes if probe not in answers]
    if unanswered:
        add_answers(arguments.answers, start_oracle(arguments), tables_for(unanswered, target.shown), skep_answers)
        answers = read_answers(arguments.answers)

    if arguments.record:
        sample = set(Random(arguments.seed).sample(probes, arguments.record_count))
        lines = [answer_line(probe, answers[probe]) for probe in probes if probe in sample]
        arguments.record.write_text("".join(lines), encoding="utf-8")

    outcomes = Counter(outcome_of(target, probe, answers[probe], skep_answers[probe]) for probe in probes)
    print(f"{len(probes):7} probes")
    for outcome in ("same value", "both refuse", "unexplained"):
        print(f"{outcomes[outcome]:7} {outcome}")
    for known in target.known:
        print(f"{outcomes[known.name]:7} {known.name}: {known.reason}")
    return 1 if outcomes["unexplained"] else 0


if __name__ == "__main__":
    sys.exit(main())
