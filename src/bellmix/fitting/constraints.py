"""What the user knows beforehand: parameters held at given values, and rows' components."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmix.core.arrays import Flags, Floats
from bellmix.core.batch import Layout
from bellmix.core.statistics import Moments, diagonals, in_form, outer
from bellmix.core.structures import ParameterCount, Structure
from bellmix.data.rows import Rows


@dataclass(frozen=True)
class Held:
    """Values (K, ...), and which components keep them."""

    values: Floats
    which: Flags

    def over(self, layout: Layout) -> tuple[Floats, Flags]:
        """The same for every model of a batch."""
        within = layout.within()
        return self.values[within], self.which[within]


@dataclass(frozen=True)
class Fixed:
    weights: Held | None = None
    means: Held | None = None
    covariances: Held | None = None
    # Holds the weights equal, for any number of components.
    equal_weights: bool = False

    def constrain(self, weights: Floats, moments: Moments, noise: bool) -> tuple[Floats, Moments]:
        """The most likely weights, and the moments from which the free covariances follow."""
        layout, sizes, means, scatters = (
            moments.layout,
            moments.sizes,
            moments.means,
            moments.covariances,
        )
        total = layout.sum(weights) if noise else np.ones(len(moments))
        if self.equal_weights:
            weights = (total / layout.counts)[layout.owner]
        if self.weights:
            # Given weights are shares of what is not noise. The free ones split the rest by N_k.
            values, which = self.weights.over(layout)
            free = (weights + 1e-300) * ~which
            spare = np.maximum(1 - layout.sum(values * which), 0)
            scale = spare / np.maximum(layout.sum(free), 1e-300)
            weights = np.where(which, values, free * scale[layout.owner]) * total[layout.owner]
        if self.means:
            values, which = self.means.over(layout)
            means = np.where(which[:, None], values, means)
            scatters = scatters + outer(moments.means - means, moments.full)
        if self.covariances:
            # A held covariance stands outside the structure, and has no say in what others share.
            sizes = sizes * np.where(self.covariances.over(layout)[1], 1e-200, 1)
        return weights, Moments(layout, sizes, means, scatters)

    def restore_covariances(self, layout: Layout, covariances: Floats, held: Flags) -> None:
        if self.covariances:
            values, which = self.covariances.over(layout)
            covariances[which] = in_form(values[which], covariances.shape[1] > 1)
            held[which] = False

    def listed(self, n_components: int) -> dict[str, list[int]]:
        """The components that hold each part."""
        parts = {name: held for name, held in vars(self).items() if isinstance(held, Held)}
        listed = {name: np.flatnonzero(held.which).tolist() for name, held in parts.items()}
        return listed | {"weights": list(range(n_components))} if self.equal_weights else listed

    def count(self, structure: Structure, n_components: Any, d: int) -> ParameterCount:
        """The parameters that are still free, for a number of components or an array of them."""
        weights, means, covariances = (
            n_components - (int(held.which.sum()) if held else 0)
            for held in (self.weights, self.means, self.covariances)
        )
        return ParameterCount(
            means * d,
            structure.count(covariances, d).covariances * (covariances > 0),
            (weights - 1) * (weights > 0) * (not self.equal_weights),
        )


def match_known(moments: Moments, rows: Rows) -> Moments:
    """Reorder each start so that component k lies nearest the rows that are known to be k."""
    from scipy.optimize import linear_sum_assignment

    assert rows.known is not None
    layout, known = moments.layout, rows.known
    variances = np.abs(diagonals(moments.pooled()))[layout.owner] + 1e-300
    costs = np.zeros((len(variances), layout.largest))
    for label in np.unique(known[(known >= 0) & (known < layout.largest)]):
        centre = np.ma.masked_invalid(rows.values[known == label]).mean(axis=0).filled(np.nan)
        costs[:, label] = np.nansum(
            np.minimum((moments.means - centre) ** 2, 1e12 * variances) / variances, axis=1
        )
    order = [
        low + linear_sum_assignment(costs[low : low + count, :count].T)[1]
        for low, count in zip(layout.offsets, layout.counts, strict=False)
    ]
    return moments.reordered(np.concatenate(order))
