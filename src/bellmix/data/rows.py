"""The rows that a pass reads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np

from bellmix.core.arrays import Flags, Floats, Ints
from bellmix.data.levels import Categorical

# What a function makes of one chunk of rows.
ChunkResult = TypeVar("ChunkResult")
# The names or the numbers that columns go by.
Keys: TypeAlias = Sequence[str | int] | None
_SLICE_CELLS = 1 << 19
# Above this, rows with nothing observed get no weight, as leaving them out would copy all the rest.
_MOST_COPIED_CELLS = 1 << 26
NOTHING_OBSERVED = "the data has no rows, or none with both a weight and an observed cell"
# A responsibility below this changes no digit beside the row's others.
LOST_IN_ROUNDING = 1e-18
# Every array with an entry for each row, and what stands in where a chunk lacks it.
_PER_ROW = {
    "values": np.nan,
    "weights": 1.0,
    "labels": np.int32(-1),
    "codes": np.int32(-1),
    "errors": 0.0,
}


@dataclass(frozen=True)
class Rows:
    """A `Source` in memory: checked values (n, d) in any order, and optional frequencies (n,)."""

    values: Floats
    weights: Floats | None = None
    names: tuple[str, ...] | None = None
    n_threads: int = 1
    # Whether any of `values` may be NaN.
    incomplete: bool = False
    # Each row's known component as int32, or -1.
    labels: Ints | None = None
    # The names of those components, if the labels were not numbers.
    classes: tuple[str, ...] | None = None
    # Where a file had rows without numbers, if they were left out. See `restore_empty_rows`.
    empty_rows: Ints | None = None
    # The columns that stand outside `values` and `names`, and their cells (n, m) as int32 codes.
    categorical: Categorical = ()
    codes: Ints | None = None
    # Only for `StackedRows`: where each model's own rows begin.
    first_rows: Ints | None = None
    # Whether similar rows lie side by side, so that looking for components to skip pays.
    neighbours_together: bool = False
    # A pass may take a responsibility below this for 0.
    least_share: float = LOST_IN_ROUNDING
    # The measurement errors of `values`: standard deviations (n, d), or covariances (n, d, d).
    errors: Floats | None = None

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
        self,
        function: Callable[[Any], ChunkResult],
        combine: Callable[[ChunkResult, ChunkResult], ChunkResult],
    ) -> ChunkResult:
        return function(self)

    def map(self, function: Callable[[Any], Any], width: int | None, dtype: Any) -> Any:
        return function(self)

    @property
    def float_type(self) -> Any:
        return self.values.dtype

    def count_labels(self) -> tuple[int, int]:
        """A sample may have lost every row of a label, which still needs its component."""
        if self.labels is None:
            return 0, 0
        return int(np.count_nonzero(self.labels >= 0)), max(
            int(self.labels.max()) + 1, len(self.classes or ())
        )

    def sample(self) -> "Rows":
        return self

    def empty(self) -> Flags:
        """(n,): the rows with nothing observed: no cell, and no label."""
        empty = np.zeros(self.n_rows, dtype=bool)
        for part in self.slices() if self.incomplete else ():
            suspects = part.start + np.flatnonzero(np.isnan(self.values[part, 0]))
            empty[suspects] = np.isnan(self.values[suspects]).all(axis=1)
        if self.codes is not None:
            suspects = np.flatnonzero(empty if self.n_columns else self.codes[:, 0] < 0)
            empty[suspects] = (self.codes[suspects] < 0).all(axis=1)
        return empty if self.labels is None else empty & (self.labels < 0)

    def observed(self) -> "Rows":
        if (self.n_columns and not self.incomplete) or not (empty := self.empty()).any():
            return self
        if empty.all() or self.values.size > _MOST_COPIED_CELLS:
            return replace(self, weights=self.frequencies() * ~empty)
        rows = replace(self, **self._arrays_at(~empty))
        return replace(rows, incomplete=bool(np.isnan(rows.values.min(initial=0))))

    def count_missing(self) -> tuple[int, int]:
        cells = rows = 0
        for part in self.slices() if self.incomplete or self.categorical else ():
            missing = np.isnan(self.values[part])
            if self.codes is not None:
                missing = np.hstack([missing, self.codes[part] < 0])
            cells += int(np.count_nonzero(missing))
            rows += int(np.count_nonzero(missing.any(axis=1)))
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

    def error_variances(self) -> Floats:
        """(n, d), and 0 without errors."""
        if self.errors is None:
            return np.zeros(self.values.shape)
        return self.errors.diagonal(0, 1, 2) if self.errors.ndim == 3 else self.errors**2

    def take(self, indices: Ints | slice, weights: Floats | None = None) -> "Rows":
        """Some rows as float64, with their own weights unless others are given."""
        taken = self._arrays_at(indices)
        taken["values"] = taken["values"].astype(float, copy=False)
        return replace(self, **(taken if weights is None else taken | {"weights": weights}))

    def reordered(self, order: Ints) -> "Rows":
        return replace(self, **self._arrays_at(order))

    def _arrays_at(self, indices: Ints | Flags | slice) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in _PER_ROW}
        return {name: array[indices] for name, array in arrays.items() if array is not None}

    def gaussian_part(self) -> "Rows":
        return replace(self, categorical=(), codes=None)

    def counted_once(self) -> "Rows":
        """With weights that average 1, so that a sample claims no more evidence than it has."""
        return replace(self, weights=self.frequencies() * (self.n_rows / self.total_weight))

    def completed(self, fillers: Floats) -> "Rows":
        """With gaps filled by a value for each column: good enough for a start, not for a fit."""
        if not self.incomplete:
            return self
        values = np.where(np.isnan(self.values), fillers, self.values)
        # Still marked incomplete, so that one compilation of the pass serves the whole fit.
        return replace(self, values=values)

    def slices(self, n_rows: int | None = None) -> Iterator[slice]:
        """Runs of rows that are small enough for temporary copies."""
        step = max(1, _SLICE_CELLS // (self.n_columns + len(self.categorical)))
        stop = self.n_rows if n_rows is None else n_rows
        return (slice(start, start + step) for start in range(0, stop, step))


def on_observed(function: Callable[[Rows], ChunkResult], chunk: Rows) -> ChunkResult:
    return function(chunk.observed())


def join_rows(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    joined: dict[str, Any] = {"incomplete": any(part.incomplete for part in parts)}
    for name, filler in _PER_ROW.items():
        arrays = [getattr(part, name) for part in parts]
        if any(array is not None for array in arrays):
            joined[name] = np.concatenate(
                [
                    np.full(part.n_rows, filler) if array is None else array
                    for part, array in zip(parts, arrays, strict=True)
                ]
            )
    return replace(parts[0], **joined)


def column_label(names: Keys, column: int) -> str:
    """How messages name a column."""
    return f"column {names[column]!r}" if names else f"column {column}"
