"""What a notebook or a prompt shows: tables, a progress bar and plans. Users' text is always escaped."""

from __future__ import annotations

import json
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from skepdb.values import NUMBER

Columns = Sequence[tuple[str, str]]
TextRows = Sequence[Sequence[str | None]]

# The one column of EXPLAIN's result.
PLAN_COLUMN = "explain"
LONGEST_CELL = 120


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def cell_text(cell: str | None) -> str:
    if cell is None:
        return "NULL"
    return printable(cell if len(cell) <= LONGEST_CELL else cell[: LONGEST_CELL - 1] + "…")


def footer(shown: int, total: int | None) -> str:
    if total is None:
        return f"the first {shown} rows"
    return f"{total:,} row{'' if total == 1 else 's'}" + ("" if shown == total else f", {shown} shown")


def width_of(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def text_table(columns: Columns, rows: TextRows, total: int | None) -> str:
    lines = [[printable(name) for name, _ in columns], *([cell_text(cell) for cell in row] for row in rows)]
    widths = [max(map(width_of, cells)) for cells in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])

    def padded(text: str, place: int) -> str:
        padding = " " * (widths[place] - width_of(text))
        return padding + text if columns[place][1] == NUMBER else text + padding

    body = ["  ".join(padded(text, place) for place, text in enumerate(line)).rstrip() for line in lines]
    return "\n".join([*body, f"({footer(len(rows), total)})"])


def html_table(columns: Columns, rows: TextRows, total: int | None) -> str:
    sides = ["right" if kind == NUMBER else "left" for _, kind in columns]
    headings = "".join(
        f'<th style="text-align:{side}">{escape(name)}<br>'
        f'<small style="font-weight:normal;opacity:.6">{escape(kind.lower())}</small></th>'
        for (name, kind), side in zip(columns, sides, strict=True)
    )

    def cell(text: str | None, side: str) -> str:
        faint = ";opacity:.5" if text is None else ""
        return f'<td style="text-align:{side}{faint}">{escape(cell_text(text))}</td>'

    body = "".join(f"<tr>{''.join(map(cell, row, sides))}</tr>" for row in rows)
    # These classes keep MathJax from taking text between dollar signs for a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table><thead><tr>{headings}</tr></thead>'
        f"<tbody>{body}</tbody></table><small>{footer(len(rows), total)}</small></div>"
    )


def html_lines(rows: TextRows) -> str:
    return "<pre>" + "\n".join(escape(line or "") for line, *_ in rows) + "</pre>"


class ProgressBar:
    """Appears under a notebook's cell once a statement has run for a second, and goes when that ends."""

    DELAY_SECONDS = 1.0

    def __init__(self) -> None:
        self.handle: Any = None

    def show(self, seconds: float, rows_scanned: int, rows_to_scan: int) -> None:
        if seconds < self.DELAY_SECONDS:
            return
        from IPython.display import display

        # Without a value, the bar only shows that something is going on.
        value = f'value="{rows_scanned}" max="{rows_to_scan}"' if rows_scanned < rows_to_scan else ""
        words = f"{seconds:.0f} s" + (f", {rows_scanned:,} rows read" if rows_scanned else "")
        bundle = {"text/html": f"<progress {value}></progress> {words}", "text/plain": words}
        if self.handle is None:
            self.handle = display(bundle, raw=True, display_id=True)  # type: ignore[no-untyped-call]
        else:
            self.handle.update(bundle, raw=True)

    def clear(self) -> None:
        if self.handle is not None:
            self.handle.update({"text/html": "", "text/plain": ""}, raw=True)
            self.handle = None


# The measures of a drawn plan, in pixels.
BOX_WIDTH = 250
LINE_HEIGHT = 16
GAP = 24
CHARACTERS_PER_LINE = 36


@dataclass
class Box:
    """An operator's place in the drawing."""

    node: dict[str, Any]
    lines: list[str]
    left: float
    top: float
    parent: Box | None

    @property
    def height(self) -> int:
        return LINE_HEIGHT * (len(self.lines) + 1) + 12


class Plan:
    """A statement's plan. `root` is the tree of `EXPLAIN FORMATTED`."""

    def __init__(self, text: str) -> None:
        self.root: dict[str, Any] = json.loads(text)

    def walk(self) -> Iterator[tuple[dict[str, Any], int]]:
        """Each operator, before its inputs, with its depth."""
        pending = [(self.root, 0)]
        while pending:
            node, depth = pending.pop()
            yield node, depth
            pending += [(child, depth + 1) for child in reversed(node["children"])]

    def __repr__(self) -> str:
        lines = (f"{'  ' * depth}{node['operator']} {node['details']} [{figures(node)}]" for node, depth in self.walk())
        return "\n".join(map(printable, lines))

    def _repr_svg_(self) -> str:
        boxes = self.lay_out()
        width = max(box.left for box in boxes) + BOX_WIDTH + 1
        height = max(box.top + box.height for box in boxes) + 1
        slowest = max(box.node.get("seconds", 0) for box in boxes) or 1
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
            f'font-family="sans-serif" font-size="12">{"".join(draw(box, slowest) for box in boxes)}</svg>'
        )

    def lay_out(self) -> list[Box]:
        """Each leaf has a column of its own, and each other operator stands above the middle of its inputs."""
        boxes: list[Box] = []
        ancestors: list[Box] = []
        leaves = 0
        for node, depth in self.walk():
            del ancestors[depth:]
            parent = ancestors[-1] if ancestors else None
            details = textwrap.wrap(printable(node["details"]), CHARACTERS_PER_LINE, max_lines=3, placeholder=" …")
            top = parent.top + parent.height + GAP if parent else 1
            box = Box(node, [*details, figures(node)], 1 + leaves * (BOX_WIDTH + GAP), top, parent)
            leaves += not node["children"]
            boxes.append(box)
            ancestors.append(box)
        # In reverse, an operator's inputs have their places before it does.
        lefts: dict[int, list[float]] = {}
        for box in reversed(boxes):
            if inputs := lefts.get(id(box)):
                box.left = (min(inputs) + max(inputs)) / 2
            lefts.setdefault(id(box.parent), []).append(box.left)
        return boxes


def figures(node: dict[str, Any]) -> str:
    if "actual_rows" in node:
        return f"{node['actual_rows']:,} rows, {node['seconds'] * 1000:,.1f} ms"
    return f"about {node['rows']:,} rows"


def draw(box: Box, slowest: float) -> str:
    """The box is the more orange, the more time its operator took."""
    middle = box.left + BOX_WIDTH / 2
    parts = []
    if box.parent is not None:
        start = f"{box.parent.left + BOX_WIDTH / 2},{box.parent.top + box.parent.height}"
        parts.append(f'<path d="M{start} v{GAP / 2} H{middle} V{box.top}" fill="none" stroke="#888"/>')
    lightness = 98 - 26 * box.node.get("seconds", 0) / slowest
    tip = "\n".join(map(printable, [box.node["details"], *box.node["notes"]]))
    parts.append(
        f'<g text-anchor="middle" fill="#222"><title>{escape(tip)}</title>'
        f'<rect x="{box.left}" y="{box.top}" width="{BOX_WIDTH}" height="{box.height}" rx="6" '
        f'fill="hsl(36,100%,{lightness:.0f}%)" stroke="#888"/>'
    )
    for number, line in enumerate([box.node["operator"], *box.lines]):
        weight = "bold" if number == 0 else "normal"
        baseline = box.top + 2 + LINE_HEIGHT * (number + 1)
        parts.append(f'<text x="{middle}" y="{baseline}" font-weight="{weight}">{escape(line)}</text>')
    return "".join(parts) + "</g>"
