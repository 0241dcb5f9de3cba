"""Makes seeded random expressions from the templates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from random import Random

from values import FRESH, POOLS, SERIES, STRAYS

# In a probe, «value» is a column that holds the value, and «a¦b¦c» is one with several rows.
COLUMN = re.compile("«([^»]*)»")
ROW_SEPARATOR = "¦"

CHOICE = re.compile(r"<([^<>]+)>")
HOLE = re.compile(r"\{(\w+)(!?)\}")

# How often an argument is of a type that the function may not expect, and how often it is newly made.
STRAY_RATE = 0.05
FRESH_RATE = 0.3


class Kind(Enum):
    SCALAR = "scalar"
    AGGREGATE = "aggregate"
    TABLE = "table"


@dataclass(frozen=True)
class Probe:
    kind: Kind
    expression: str

    def columns(self) -> list[str]:
        return COLUMN.findall(self.expression)


# For each kind of probe, its templates with their weights.
Templates = dict[Kind, list[tuple[int, str]]]


def generate(groups: Templates, seed: int, count: int) -> list[Probe]:
    """At least `count` different random probes, and then those that try each type in each place.

    Those of a smaller count are among them, so cached answers stay of use.
    """
    # Each template has its own generator, so that editing one leaves the others' probes as they were.
    streams = [
        (kind, weight, template, Random(f"{seed} {template}"), dict[Probe, None]())
        for kind, templates in groups.items()
        for weight, template in templates
    ]
    while sum(len(probes) for *_, probes in streams) < count:
        for kind, weight, template, random, probes in streams:
            for _ in range(weight):
                probes[Probe(kind, fill(template, random))] = None
        # Two templates may make the same probe.
        if sum(len(probes) for *_, probes in streams) >= count:
            drop_repeats([probes for *_, probes in streams])
    drawn = [probe for *_, probes in streams for probe in probes]
    mistyped = [probe for _, template in groups[Kind.SCALAR] for probe in with_each_type(template)]
    return list(dict.fromkeys(drawn + mistyped))


def with_each_type(template: str) -> Iterator[Probe]:
    """Each function of a template, with a value of each type in each place, and ordinary values in the others."""
    functions = CHOICE.match(template)
    # An operator, or a call of Java, has no signature of its own.
    if "reflect" in template or not (functions or re.match(r"\w+\(", template)):
        return
    variants = [name + template[functions.end() :] for name in functions[1].split()] if functions else [template]
    for variant in variants:
        # Text and holes alternate: the text, a pool, its `!` or nothing, the next text, and so on.
        pieces = HOLE.split(CHOICE.sub(lambda choice: unescaped(choice[1].split()[0]), variant))
        texts = pieces[::3]
        ordinary = [POOLS[pool][1] for pool in pieces[1::3]]
        for place in range(len(ordinary)):
            for stray in STRAYS:
                values = [*ordinary[:place], stray, *ordinary[place + 1 :], ""]
                yield Probe(Kind.SCALAR, "".join(text + value for text, value in zip(texts, values, strict=True)))


def unescaped(word: str) -> str:
    """Between the brackets of a choice, `&lt` and `&gt` stand for those brackets."""
    return word.replace("&lt", "<").replace("&gt", ">")


def drop_repeats(groups: list[dict[Probe, None]]) -> None:
    seen: set[Probe] = set()
    for group in groups:
        for probe in seen.intersection(group):
            del group[probe]
        seen.update(group)


def fill(template: str, random: Random) -> str:
    """Hive computes constants while it compiles, by other code than columns, so half of the probes read columns."""
    column_rate = random.choice([0.0, 0.8])

    def choose(choice: re.Match[str]) -> str:
        return unescaped(random.choice(choice[1].split()))

    def argument(hole: re.Match[str]) -> str:
        pool, is_fixed = hole[1], bool(hole[2])
        if pool == "series":
            return f"«{ROW_SEPARATOR.join(random.choice(SERIES))}»"
        if pool in FRESH and random.random() < FRESH_RATE:
            return FRESH[pool](random)
        is_stray = not is_fixed and random.random() < STRAY_RATE
        value = random.choice(STRAYS if is_stray else POOLS[pool])
        # No table can hold a bare NULL or an interval.
        can_be_stored = not is_fixed and value != "NULL" and not value.startswith("INTERVAL")
        return f"«{value}»" if can_be_stored and random.random() < column_rate else value

    return HOLE.sub(argument, CHOICE.sub(choose, template))
