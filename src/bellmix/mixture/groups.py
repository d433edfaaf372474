"""Components merged into groups. A group's probability is the sum of their responsibilities."""

from typing import Any

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.data.transforms import inverse
from bellmix.mixture import univariate
from bellmix.mixture.base import MixtureBase
from bellmix.mixture.univariate import Boundary

_BLOCK_CELLS = 1 << 21
# Ten rounds of 64 parts narrow a bracket by 2^60.
_ROUNDS, _PARTS = 10, 64


def membership(mixture: MixtureBase) -> Floats:
    """(K, G): 1 where a component is in a group. Noise adds a last row and column."""
    labels = [*mixture.component_labels, *[mixture.n_groups] * bool(mixture.noise)]
    return np.eye(max(labels) + 1)[labels]


def probabilities(mixture: MixtureBase, X: Any) -> Floats:
    shares = mixture.score_rows(X, "responsibilities").responsibilities
    return shares @ membership(mixture).astype(shares.dtype) if mixture.groups else shares


def labels(mixture: MixtureBase, X: Any) -> Ints:
    """Each row's most probable group, without a table of all the responsibilities."""
    if not mixture.groups:
        return mixture.score_rows(X, "labels").labels
    rows, step = mixture.check(X), max(1, _BLOCK_CELLS // (mixture.n_components + mixture.width))
    blocks = (rows.take(slice(start, start + step)) for start in range(0, rows.n_rows, step))
    return np.concatenate([most_probable(mixture, probabilities(mixture, b)) for b in blocks])


def most_probable(mixture: MixtureBase, shares: Floats) -> Ints:
    """From `probabilities`, with -1 for noise."""
    found = shares.argmax(axis=1)
    return np.where(found < mixture.n_groups, found, -1)


def boundaries(mixture: MixtureBase) -> list[Boundary]:
    """Where the label changes along a mixture's one column, in the data's units."""
    line = univariate.line_of(mixture, "thresholds")
    if mixture.groups:
        return _group_boundaries(mixture)
    return [
        found._replace(at=float(inverse(mixture.transforms, [found.at])[0]))
        for found in univariate.boundaries(line)
    ]


def _group_boundaries(mixture: MixtureBase) -> list[Boundary]:
    """By cutting ever finer grids. They have no error rates."""
    reach = np.linspace(-6, 6, 49) * np.sqrt(mixture.variances)
    grid = np.unique(inverse(mixture.transforms, (mixture.means + reach)[..., None]))
    owners = labels(mixture, grid)
    changes = np.flatnonzero(np.diff(owners))
    lows, highs = grid[changes], grid[changes + 1]
    for _ in range(_ROUNDS if len(changes) else 0):
        cuts = np.linspace(lows, highs, _PARTS + 1)
        changed = labels(mixture, cuts.ravel()).reshape(cuts.shape) != owners[changes]
        first = np.maximum(changed.argmax(axis=0), 1)
        lows, highs = np.take_along_axis(cuts, np.array([first - 1, first]), 0)
    found = highs.tolist(), owners[changes].tolist(), owners[changes + 1].tolist()
    return [Boundary(at, below, above, np.nan) for at, below, above in zip(*found, strict=True)]
