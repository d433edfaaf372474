"""Tables cut into blocks of columns, each narrow enough for a sheet of paper."""

import re
from collections.abc import Sequence
from typing import NamedTuple

# In digits' widths: the room across a printed page, the space between columns, and the longest
# word that is kept whole.
_ROOM, _GAP, _LONGEST_WORD = 100, 1.5, 20
# The room for a line of words, outside the first column.
_PHRASE = 13
_NUMBERS = re.compile(r"(?:[-+<\d\s.,%()e]|to|n/a|inf)*")


class Column(NamedTuple):
    # Its place in the cells.
    place: int
    # What it needs, in digits' widths, once its words are wrapped.
    width: int
    # Figures are never wrapped on a wide page, and words are.
    holds_words: bool


def blocks_of(cells: Sequence[Sequence[str]]) -> list[list[Column]]:
    """As few blocks as will fit, of about equal length. Each starts with the first column."""
    first, *others = (_measured(j, own) for j, own in enumerate(zip(*cells, strict=True)))
    room = _ROOM - first.width - _GAP
    for n_blocks in range(max(int(_width(others) // room), 1), len(others)):
        length = -(-len(others) // n_blocks)
        blocks = [others[start : start + length] for start in range(0, len(others), length)]
        if max(map(_width, blocks)) <= room:
            return [[first, *block] for block in blocks]
    return [[first, column] for column in others]


def _width(columns: Sequence[Column]) -> float:
    return sum(column.width + _GAP for column in columns)


def _measured(place: int, cells: Sequence[str]) -> Column:
    heading, *body = cells
    holds_words = not all(map(_NUMBERS.fullmatch, body))
    words = re.split(r"[\s-]", " ".join(cells) if holds_words else heading)
    lines = [line for cell in body for line in cell.split("\n")]
    # A line of words may wrap, but not at every one of them.
    longest = max(map(len, lines), default=0)
    longest = min(longest, _PHRASE if place else _LONGEST_WORD) if holds_words else longest
    return Column(place, max(longest, min(max(map(len, words)), _LONGEST_WORD)), holds_words)
