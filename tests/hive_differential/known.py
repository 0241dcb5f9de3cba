"""The kinds of difference from Hive 2.3 that skep does not imitate, each with its reason."""

import math
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass

from engines import Answer

NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:E-?\d+)?")


@dataclass(frozen=True)
class Difference:
    expression: str
    hive: Answer
    skep: Answer

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.expression) is not None

    def has_values(self) -> bool:
        return not self.hive.is_refusal and not self.skep.is_refusal

    def numbers_agree(self, agree: Callable[[str, str], bool]) -> bool:
        """Whether the two values differ only in numbers, of which each pair agrees."""
        if not self.has_values() or NUMBER.split(self.hive.text) != NUMBER.split(self.skep.text):
            return False
        pairs = zip(NUMBER.findall(self.hive.text), NUMBER.findall(self.skep.text), strict=True)
        return all(hive == skep or agree(hive, skep) for hive, skep in pairs)


@dataclass(frozen=True)
class Known:
    name: str
    reason: str
    explains: Callable[[Difference], bool]


def is_longer_spelling(hive: str, skep: str) -> bool:
    """Whether both spell one DOUBLE, or one FLOAT."""
    if "E" not in hive or len(hive) < len(skep):
        return False
    is_single = len(hive.split("E")[0]) <= 11 and abs(float(hive)) < 1e38
    width = "f" if is_single else "d"
    return struct.pack(width, float(hive)) == struct.pack(width, float(skep))


def has_longer_spelling(difference: Difference) -> bool:
    return difference.numbers_agree(is_longer_spelling)


def has_other_last_digit(difference: Difference) -> bool:
    functions = r"^(sin|cos|tan|asin|acos|atan|exp|ln|log|log2|log10|cbrt|pow|power|degrees|radians)\("
    return difference.mentions(functions) and difference.numbers_agree(
        lambda hive, skep: math.isclose(float(hive), float(skep), rel_tol=1e-15)
    )


def is_summed_otherwise(difference: Difference) -> bool:
    return difference.mentions(r"^(var|std|covar|corr|regr)\w*\(") and difference.numbers_agree(
        lambda hive, skep: math.isclose(float(hive), float(skep), rel_tol=1e-9, abs_tol=1e-12)
    )


KNOWN: list[Known] = [
    Known("a longer spelling", "Java before 19 prints some large numbers with a digit too many", has_longer_spelling),
    Known("the last digit", "two mathematical libraries may round differently", has_other_last_digit),
    Known("the order of a sum", "variances are summed by another formula, which rounds differently", is_summed_otherwise),
]
