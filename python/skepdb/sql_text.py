"""Finds the queries within a statement, without parsing it, so that they may use Spark's own syntax."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from skepdb import _native

QUERY_WORDS = ("select", "with", "from")


@dataclass
class Token:
    text: str
    start: int
    depth: int
    """How many parentheses are open around it."""
    is_word: bool

    @property
    def keyword(self) -> str:
        return self.text.lower() if self.is_word else ""

    @property
    def name(self) -> str:
        """What it would be the name of."""
        return self.keyword[1:-1].replace("``", "`") if self.text.startswith("`") else self.keyword


def tokens(sql: str) -> list[Token]:
    """Without spaces and comments."""
    found = []
    start = 0
    depth = 0
    for kind, text in _native.lexemes(sql):
        depth -= text == ")"
        if kind != "Comment" and not text.isspace():
            found.append(Token(text, start, depth, kind == "Word"))
        depth += text == "("
        start += len(text)
    return found


def qualified_names(sql: str) -> Iterator[tuple[Token, Token]]:
    """Each `first.second`."""
    words = tokens(sql)
    for first, dot, second in zip(words, words[1:], words[2:], strict=False):
        if first.is_word and dot.text == "." and second.is_word:
            yield first, second


def is_query(sql: str) -> bool:
    words = tokens(sql)
    first = next((token.keyword for token in words if token.text != "("), "")
    changes = ("insert", "update", "delete", "merge")
    return first in (*QUERY_WORDS, "values") and not any(t.depth == 0 and t.keyword in changes for t in words)


def writes_of_queries(sql: str) -> list[tuple[str, str]]:
    """For CREATE TABLE ... AS, and for each branch of an INSERT: the text before its query, and that query.

    It is empty for a statement that writes no query's rows.
    """
    outer = [token for token in tokens(sql) if token.depth == 0]
    keywords = [token.keyword for token in outer]
    if keywords[:1] == ["create"] and "table" in keywords[:5]:
        for previous, token in itertools.pairwise(outer):
            if previous.keyword == "as" and (token.keyword in QUERY_WORDS or token.text == "("):
                return [(sql[: token.start], sql[token.start :])]
        return []
    if keywords[:1] not in (["insert"], ["with"], ["from"]) or "merge" in keywords:
        return []
    starts = [token.start for token in outer if token.keyword == "insert"]
    writes = []
    for start, end in zip(starts, [*starts[1:], len(sql)], strict=False):
        branch = [token for token in outer if start <= token.start < end]
        query = next((token for token in branch if opens_query(sql, token)), None)
        if query is None:
            return []
        # A WITH clause, or the FROM of a multi-insert, belongs to each query.
        writes.append((sql[start : query.start], f"{sql[: starts[0]]}\n{sql[query.start : end]}"))
    return writes


def opens_query(sql: str, token: Token) -> bool:
    return token.keyword in QUERY_WORDS or (token.text == "(" and first_word(sql[token.start :]) in QUERY_WORDS)


def first_word(sql: str) -> str:
    return next((token.keyword for token in tokens(sql) if token.text != "("), "")
