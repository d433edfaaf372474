"""Checking the parameters of a mixture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmix.core.arrays import Floats
from bellmix.core.errors import InputError, require_number
from bellmix.core.gaussian import whiten
from bellmix.core.statistics import diagonals, in_form
from bellmix.data.validation import as_parameter


@dataclass(frozen=True)
class Noise:
    """A uniform background on a box. Its density holds outside too, so far rows count as noise."""

    weight: float
    low: tuple[float, ...]
    high: tuple[float, ...]

    def __post_init__(self) -> None:
        low = as_parameter("noise low", self.low)
        high = as_parameter("noise high", self.high, low.shape)
        if low.ndim != 1 or not (low < high).all():
            raise InputError("the noise box needs low < high in each column")
        object.__setattr__(self, "weight", require_number("the noise weight", self.weight))
        object.__setattr__(self, "low", tuple(low.tolist()))
        object.__setattr__(self, "high", tuple(high.tolist()))

    @property
    def sides(self) -> Floats:
        return np.subtract(self.high, self.low)

    @property
    def centre(self) -> Floats:
        return self.low + self.sides / 2

    def on(self, columns: Sequence[int], weight: float | None = None) -> "Noise":
        low, high = (tuple(ends[j] for j in columns) for ends in (self.low, self.high))
        return Noise(self.weight if weight is None else weight, low, high)


def log_sides_of(noise: Noise | None) -> tuple[float, ...] | None:
    return tuple(np.log(noise.sides).tolist()) if noise else None


def checked_weights(name: str, values: Any, spare: float = 0.0) -> Floats:
    """Weights (K,) that are not negative and, with `spare`, sum to 1."""
    weights = as_parameter(name, values)
    if weights.ndim != 1 or len(weights) == 0:
        raise InputError(f"{name} should have one number for each component, not {weights.shape}")
    if weights.min() < 0:
        raise InputError(
            f"{name}[{weights.argmin()}] is {weights.min():g}; it must not be negative"
        )
    total = weights.sum() + spare
    if abs(total - 1) > 1e-6:
        raise InputError(f"{name} must sum to 1, but the sum is {total:.9g}")
    return weights if abs(total - 1) < 1e-12 else weights * ((1 - spare) / weights.sum())


def checked_matrices(name: str, matrices: Floats) -> Floats:
    """Symmetric, positive definite (K, d or 1, d) matrices; diagonal ones in the diagonal form."""
    variances = diagonals(matrices)
    if matrices.shape[1] > 1:
        spreads = np.sqrt(np.abs(variances))
        gaps = np.abs(matrices - matrices.swapaxes(1, 2))
        lopsided = (gaps > 1e-6 * spreads[:, :, None] * spreads[:, None, :]).any(axis=(1, 2))
        if lopsided.any():
            raise InputError(f"{name}[{lopsided.argmax()}] is not symmetric")
        matrices = (matrices + matrices.swapaxes(1, 2)) / 2 if gaps.any() else matrices
        matrices = in_form(matrices, bool(np.count_nonzero(matrices) > np.count_nonzero(variances)))
    singular = np.isnan(whiten(matrices)[1])
    if singular.any():
        raise InputError(f"{name}[{singular.argmax()}] is not positive definite")
    return matrices


def checked_parameters(
    weights: Any, means: Any, covariances: Any, noise: Noise | None
) -> tuple[Floats, Floats, Floats]:
    weights = checked_weights("weights", weights, noise.weight if noise else 0.0)
    means, covariances = as_parameter("means", means), as_parameter("covariances", covariances)
    k = len(weights)
    means = means[:, None] if means.ndim == 1 else means
    if means.ndim != 2 or len(means) != k or means.size == 0:
        raise InputError(f"means should have the shape ({k}, d) for {k} weights, not {means.shape}")
    d = means.shape[1]
    if covariances.shape not in [(k, d, d), (k, d), (k,) if d == 1 else None]:
        raise InputError(
            f"covariances should have the shape {(k, d, d)}, or {(k, d)} for variances alone, "
            f"not {covariances.shape}"
        )
    if noise and len(noise.low) != d:
        raise InputError(f"the noise box has {len(noise.low)} columns, and the means have {d}")
    return weights, means, checked_matrices("covariances", covariances.reshape(k, -1, d))


def checked_names(name: str, names: Any, count: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    listed = tuple(names) if np.ndim(names) == 1 else ()
    if not all(isinstance(n, str) for n in listed) or not len(listed) == len(set(listed)) == count:
        raise InputError(f"{name} should be {count} different strings, not {names!r}")
    return tuple(map(str, listed))
