"""A probe on which skep and its oracle differ, and a reason for a kind of such difference."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from engines import Answer

NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:E-?\d+)?")


@dataclass(frozen=True)
class Difference:
    expression: str
    oracle: Answer
    skep: Answer

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.expression) is not None

    def has_values(self) -> bool:
        return not self.oracle.is_refusal and not self.skep.is_refusal

    def numbers_agree(self, agree: Callable[[str, str], bool]) -> bool:
        """Whether the two values differ only in numbers, of which each pair agrees."""
        if not self.has_values() or NUMBER.split(self.oracle.text) != NUMBER.split(self.skep.text):
            return False
        pairs = zip(NUMBER.findall(self.oracle.text), NUMBER.findall(self.skep.text), strict=True)
        return all(theirs == ours or agree(theirs, ours) for theirs, ours in pairs)


@dataclass(frozen=True)
class Known:
    name: str
    reason: str
    explains: Callable[[Difference], bool]
