"""Plain-text tables and numbers."""

import math
import textwrap
from collections.abc import Iterable, Sequence

WIDTH = 100


def number(value: float, spread: float | None = None, digits: int = 4) -> str:
    """`digits` significant digits, or more if that is needed to show differences of `spread`."""
    if math.isnan(value):
        return "n/a"
    if value == 0 or math.isinf(value):
        return f"{value + 0:g}"
    magnitude = math.floor(math.log10(abs(value)))
    if spread:
        finest = math.floor(math.log10(spread))
        if magnitude < finest and -5 < finest < 15:
            decimals = max(digits - 2 - finest, 0)
            return f"{round(value, decimals) + 0:.{decimals}f}"
        digits = min(max(digits, magnitude - finest + 2), 15)
    if -5 < magnitude < 15:
        return f"{value:.{max(digits - 1 - magnitude, 0)}f}"
    return f"{value:.{digits - 1}e}"


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def some(names: Sequence[str], most: int = 12) -> str:
    """The first few names, and how many more there are."""
    more = f" and {plural(len(names) - most, 'other')}" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def printable(text: str) -> str:
    """With control characters spelled out, so that a user's text cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def wrap(paragraph: str, indent: str = "") -> str:
    return textwrap.fill(paragraph, WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def paragraphs(sentences: Iterable[str]) -> str:
    """Each starts a line, and goes on indented."""
    return "\n".join(wrap(sentence, "  ") for sentence in sentences if sentence)


def listed(heading: str, sentences: Iterable[str]) -> str:
    return f"{heading}:\n{paragraphs(f'- {sentence}' for sentence in sentences)}"


def table(rows: Sequence[Sequence[str]], align: str = "<") -> str:
    """Columns aligned by the characters of `align` ("<" or ">"); any further ones to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = align.ljust(len(widths), ">")
    return "\n".join(
        "  ".join(f"{c:{s}{w}}" for c, s, w in zip(row, sides, widths, strict=False)).rstrip()
        for row in cells
    )
