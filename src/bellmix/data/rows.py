"""The rows that a pass reads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.data.source import Part

_SLICE_CELLS = 1 << 19


@dataclass(frozen=True)
class Rows:
    """A `Source` in memory: checked values (n, d) in any order, and optional frequencies (n,)."""

    values: Floats
    weights: Floats | None = None
    names: tuple[str, ...] | None = None
    n_threads: int = 1
    # Whether cells may be NaN.
    incomplete: bool = False
    # Each row's component as int32, or -1 where it is not known.
    known: Ints | None = None
    # The names of those components, if the labels were not numbers.
    classes: tuple[str, ...] | None = None
    # In a sample that favours rare rows, the weight of one of those.
    rarest: float = 1.0

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    @property
    def n_columns(self) -> int:
        return self.values.shape[1]

    @cached_property
    def total_weight(self) -> float:
        return float(self.n_rows if self.weights is None else self.weights.sum())

    @cached_property
    def n_weighted(self) -> int:
        return self.n_rows if self.weights is None else int(np.count_nonzero(self.weights))

    def reduce(
        self, function: Callable[[Any], Part], combine: Callable[[Part, Part], Part]
    ) -> Part:
        return function(self)

    def count_labels(self) -> tuple[int, int]:
        if self.known is None:
            return 0, 0
        return int(np.count_nonzero(self.known >= 0)), int(self.known.max()) + 1

    def pool(self) -> "Rows":
        return self

    def count_gaps(self) -> tuple[int, int]:
        cells = rows = 0
        for part in self.slices() if self.incomplete else ():
            gaps = np.isnan(self.values[part])
            cells += int(np.count_nonzero(gaps))
            rows += int(np.count_nonzero(gaps.any(axis=1)))
        return cells, rows

    def ranges(self) -> tuple[Floats, Floats]:
        lows, highs = [], []
        for part in self.slices():
            values = (
                self.values[part]
                if self.weights is None
                else self.values[part][self.weights[part] > 0]
            )
            # NumPy reduces quickly only along the axis that is contiguous.
            columns = np.ascontiguousarray(values.T)
            lows.append(np.fmin.reduce(columns, axis=1, initial=np.inf))
            highs.append(np.fmax.reduce(columns, axis=1, initial=-np.inf))
        return np.min(lows, axis=0).astype(float), np.max(highs, axis=0).astype(float)

    def frequencies(self) -> Floats:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    def take(self, indices: Ints | slice, weights: Floats | None = None) -> "Rows":
        """Some rows as float64, with their own weights unless others are given."""
        if weights is None and self.weights is not None:
            weights = self.weights[indices]
        values = self.values[indices].astype(float, copy=False)
        known = None if self.known is None else self.known[indices]
        return replace(self, values=values, weights=weights, known=known)

    def counted_once(self) -> "Rows":
        """With weights that average 1, so that a sample claims no more evidence than it has."""
        weights = self.frequencies() * (self.n_rows / self.total_weight)
        return replace(self, weights=weights, rarest=float(weights.min()))

    def completed(self, fillers: Floats) -> "Rows":
        """With gaps filled by a value for each column: good enough for a start, not for a fit."""
        if not self.incomplete:
            return self
        values = np.where(np.isnan(self.values), fillers, self.values)
        # Still marked incomplete, so that one compilation of the pass serves the whole fit.
        return replace(self, values=values)

    def slices(self, n_rows: int | None = None) -> Iterator[slice]:
        """Runs of rows that are small enough for temporary copies."""
        step = max(1, _SLICE_CELLS // self.n_columns)
        stop = self.n_rows if n_rows is None else n_rows
        return (slice(start, start + step) for start in range(0, stop, step))


def join_rows(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    weights = known = None
    if any(part.weights is not None for part in parts):
        weights = np.concatenate([part.frequencies() for part in parts])
    if any(part.known is not None for part in parts):
        known = np.concatenate(
            [np.full(p.n_rows, -1, np.int32) if p.known is None else p.known for p in parts]
        )
    values, incomplete = np.concatenate([p.values for p in parts]), any(p.incomplete for p in parts)
    return replace(parts[0], values=values, weights=weights, known=known, incomplete=incomplete)


def column_label(names: tuple[str, ...] | None, column: int) -> str:
    """How messages name a column."""
    return f"column {names[column]!r}" if names else f"column {column}"
