"""From arrays, frames and series to checked rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bellmix.core.arrays import Floats, Ints, for_kernel
from bellmix.core.errors import InputError
from bellmix.data.frames import Columns, WrongType, as_array, check_shape, unflattened
from bellmix.data.labels import with_labels
from bellmix.data.levels import Categorical, all_names, column_keys, gaussian_places
from bellmix.data.rows import Keys, Rows, column_label
from bellmix.data.source import Source, keys_of, width_of
from bellmix.data.uncertainties import with_errors, without_zero_errors

LARGEST_VALUE = 1e140


@dataclass(frozen=True)
class InputRules:
    """How to check data (n, d). A float array's memory is shared; a series is one column."""

    n_threads: int = 1
    allow_missing: bool = True
    # Whether a sparse matrix is allowed; it is made dense.
    sparse: bool = False
    # The column names that a fitted model expects.
    expected: tuple[str, ...] | None = None
    # A flat array is refused, or else read as a "column" or a "row".
    flat: str = "refuse"
    # What messages call the rows.
    place: Callable[[int], str] = "row {}".format
    # The columns to turn into codes, with their levels.
    categorical: Categorical = ()

    def rows(
        self, data: Any, sample_weight: Any = None, labels: Any = None, errors: Any = None
    ) -> Rows:
        """All of the data."""
        rows = without_zero_errors(self._checked(data, sample_weight, labels, errors, 0))
        if rows.n_weighted == 0:
            raise InputError("sample_weight is zero in every row; at least one must be non-zero")
        return rows

    def chunk(
        self,
        data: Any,
        sample_weight: Any = None,
        labels: Any = None,
        errors: Any = None,
        *,
        first_row: int = 0,
    ) -> Rows:
        """A part of the data, which need not have any weight."""
        rows = self._checked(data, sample_weight, labels, errors, first_row)
        if rows.classes:
            raise InputError("labels that come in chunks must be component numbers, not names")
        return rows

    def _checked(
        self, data: Any, sample_weight: Any, labels: Any, errors: Any, first_row: int
    ) -> Rows:
        values, codes, names = self._split(data) if self.categorical else self._whole(data)
        rows = self.coded(values, codes, names, sample_weight, labels, first_row)
        return with_errors(rows, errors, lambda row: self.place(first_row + row))

    def _whole(self, data: Any) -> tuple[Any, None, tuple[str, ...] | None]:
        values, names = as_array(data, self.sparse)
        _require_names(names, self.expected)
        values = unflattened(values, self.flat)
        check_shape(values.shape)
        return values, None, names

    def _split(self, data: Any) -> tuple[Any, Ints, tuple[str, ...] | None]:
        """The Gaussian columns, the codes of the others, and the names of the first."""
        table, last = Columns(data, self.flat), self.categorical[-1]
        _require_names(table.names, self.expected)
        if table.width <= last.place:
            raise InputError(f"X has {table.width} features, and lacks the column {last.key!r}")
        codes = np.empty((table.n_rows, len(self.categorical)), dtype=np.int32)
        for j, column in enumerate(self.categorical):
            codes[:, j] = column.encode(table.cells(column.place))
        places = gaussian_places(self.categorical, table.width - len(self.categorical))
        names = table.names and tuple(table.names[place] for place in places)
        return table.numbers(places), codes, names

    def coded(
        self,
        values: Any,
        codes: Ints | None,
        names: tuple[str, ...] | None,
        sample_weight: Any,
        labels: Any,
        first_row: int = 0,
    ) -> Rows:
        """From the Gaussian columns (n, d) with their names, and the codes (n, m) of any others."""
        values = _as_floats(values, column_keys(names, self.categorical, values.shape[1]))
        weights, categorical = _as_weights(sample_weight, len(values)), self.categorical
        rows = Rows(values, weights, names, self.n_threads, codes=codes, categorical=categorical)
        if rows.n_columns and self._check_cells(rows, first_row):
            rows = replace(rows, incomplete=True)
        return with_labels(rows, labels)

    def _check_cells(self, rows: Rows, first_row: int) -> bool:
        """Refuse cells that cannot be used, and return whether any is missing."""
        incomplete = False
        for part in rows.slices():
            values = rows.values[part]
            if float(values.min()) >= -LARGEST_VALUE and float(values.max()) <= LARGEST_VALUE:
                continue
            incomplete = True
            refused = np.abs(values) > np.float64(LARGEST_VALUE)
            if not self.allow_missing:
                refused |= np.isnan(values)
            if refused.any():
                row, column = np.argwhere(refused)[0].tolist()
                value = values[row, column]
                problem = f"is {value:g}, too large to square; the limit is {LARGEST_VALUE:g}"
                if np.isnan(value):
                    problem = "is missing (NaN), which this estimator or method cannot take"
                elif np.isinf(value):
                    problem = "is infinity"
                place = self.place(first_row + part.start + row)
                raise InputError(f"{place}, {column_label(keys_of(rows), column)} {problem}")
        return incomplete


def require_columns(rows: Source, names: tuple[str, ...] | None, d: int, owner: str) -> None:
    """The rows must have the columns that a model was fitted to."""
    _require_names(all_names(rows.names, rows.categorical), names)
    if width_of(rows) != d:
        raise InputError(
            f"X has {width_of(rows)} features, but {owner} is expecting {d} features as input"
        )


def _require_names(names: tuple[str, ...] | None, expected: tuple[str, ...] | None) -> None:
    """The wording is fixed by scikit-learn's estimator checks."""
    if not names or not expected or names == expected:
        return
    differences = {
        "Feature names unseen at fit time": set(names) - set(expected),
        "Feature names seen at fit time, yet now missing": set(expected) - set(names),
    }
    listed = "".join(
        f"{heading}:\n" + "".join(f"- {name}\n" for name in sorted(group))
        for heading, group in differences.items()
        if group
    )
    order = f"Feature names must be in the same order as they were in fit.\n{list(expected)}"
    raise InputError(
        f"The feature names should match those that were passed during fit.\n{listed or order}"
    )


def as_parameter(name: str, value: Any, shape: tuple[int, ...] | None = None) -> Floats:
    """A finite float64 copy of an array that the user gave as a parameter."""
    try:
        array = np.array(value, dtype=float, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if shape is not None and array.shape != shape:
        raise InputError(f"{name} should have the shape {shape}, but has {array.shape}")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise InputError(f"{name}{place} is not a finite number")
    return array


def _as_floats(values: Any, names: Keys) -> Floats:
    if values.dtype in (np.float64, np.float32):
        return values
    if values.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if values.dtype.kind in "mMV":
        raise WrongType(f"the data holds {values.dtype}; convert it to numbers")
    try:
        return values.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        for (row, column), cell in np.ndenumerate(values):
            try:
                float(np.nan if cell is None else cell)
            except (TypeError, ValueError, OverflowError) as cause:
                place = f"row {row}, {column_label(names, column)}"
                advice = "Leave the column out, or give it to a mixture as `categorical`"
                message = f"{place} holds {str(cell)!r}, not a number ({cause}). {advice}"
                raise WrongType(message) from None
        raise WrongType(str(error)) from None


def _as_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows")
    if not (weights.min() >= 0 and weights.max() < np.inf):
        row = np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[0]
        raise InputError(
            f"sample_weight is {weights[row]:g} in row {row}; it must be finite and not negative"
        )
    return for_kernel(weights)
