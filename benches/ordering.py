"""Finds which rows of an answer tie under the query's ORDER BY, and so may come in any order.

A sort key need not be a column of the answer, so ties cannot be read from the rows. Instead the reference engine runs
the query twice more, with every column as a last sort key: once ascending and once descending. That reverses each
group of tied rows and moves nothing else. So a group ends wherever the two answers have had the same rows so far:

    ascending    a | b c d | e f
    descending   a | d c b | f e
"""

import re
from collections import Counter
from enum import Enum

from engines import Row

QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/""", re.DOTALL)
INNERMOST_PARENTHESES = re.compile(r"\([^()]*\)")
ORDER_BY = re.compile(r"\border\s+by\b.*?(?=\blimit\b|\boffset\b|\Z)", re.DOTALL | re.IGNORECASE)


class Direction(Enum):
    ASCENDING = "ASC NULLS FIRST"
    DESCENDING = "DESC NULLS LAST"


def end_of_order_by(sql: str) -> int | None:
    """Where the outermost query's ORDER BY clause ends, if it has one."""

    def blank(found: re.Match[str]) -> str:
        return " " * len(found[0])

    # Blank out all that could hold another ORDER BY, and keep the rest at its offset.
    outermost = QUOTED_OR_COMMENT.sub(blank, sql)
    while INNERMOST_PARENTHESES.search(outermost):
        outermost = INNERMOST_PARENTHESES.sub(blank, outermost)
    clause = ORDER_BY.search(outermost)
    return clause.end() if clause else None


def break_ties(sql: str, columns: int, direction: Direction) -> str:
    """The statement with each of its columns added to its ORDER BY. One that has none is left as it is."""
    end = end_of_order_by(sql)
    if end is None:
        return sql
    keys = "".join(f", {position} {direction.value}" for position in range(1, columns + 1))
    return f"{sql[:end]}\n{keys}\n{sql[end:]}"


def tie_groups(ascending: list[Row], descending: list[Row]) -> list[slice]:
    """The ranges of tied rows, from the answers with ties broken each way."""
    groups = []
    start = 0
    # How many more times each row has come in the ascending answer. Rows that are even are left out.
    surplus: Counter[tuple[str, ...]] = Counter()
    for end, rows in enumerate(zip(ascending, descending, strict=True), start=1):
        for row, change in zip(map(tuple, rows), (1, -1), strict=True):
            surplus[row] += change
            if surplus[row] == 0:
                del surplus[row]
        # A LIMIT can cut the last group, so that the answers never come even.
        if not surplus or end == len(ascending):
            groups.append(slice(start, end))
            start = end
    return groups
