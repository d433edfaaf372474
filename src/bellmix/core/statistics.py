"""Sufficient statistics: all that an M-step needs to know about the rows.

Covariances are (components, d, d), or (components, 1, d) when only the diagonal is kept.
"""

from dataclasses import dataclass

import numpy as np

from bellmix.core.arrays import Floats
from bellmix.core.batch import Batch, Layout


def diagonals(matrices: Floats) -> Floats:
    """(..., d): the diagonals of matrices in either form."""
    return matrices[..., 0, :] if matrices.shape[-2] == 1 else matrices.diagonal(0, -2, -1)


def as_full(matrices: Floats) -> Floats:
    return matrices * np.eye(matrices.shape[-1]) if matrices.shape[-2] == 1 else matrices


def in_form(matrices: Floats, full: bool) -> Floats:
    """Matrices in the full or the diagonal form."""
    return as_full(matrices) if full else np.ascontiguousarray(diagonals(matrices)[..., None, :])


def outer(vectors: Floats, full: bool) -> Floats:
    """v v' for each row, in the full or the diagonal form."""
    return vectors[:, None, :] * (vectors[:, :, None] if full else vectors[:, None, :])


@dataclass
class Moments(Batch):
    """N_k = sum_i r_ik, with the r-weighted mean and covariance of the rows."""

    sizes: Floats
    means: Floats
    covariances: Floats

    @property
    def full(self) -> bool:
        return self.covariances.shape[1] > 1

    def packed(self) -> Floats:
        """Everything in one array, a row for each component."""
        flat = self.covariances.reshape(len(self.sizes), -1)
        return np.concatenate([self.sizes[:, None], self.means, flat], axis=1)

    def unpacked(self, packed: Floats) -> "Moments":
        """Moments of this shape, from such an array."""
        d = self.means.shape[1]
        covariances = packed[:, 1 + d :].reshape(self.covariances.shape)
        return Moments(self.layout, packed[:, 0].copy(), packed[:, 1 : 1 + d].copy(), covariances)

    def scaled(self, factor: float) -> "Moments":
        return self.but(sizes=self.sizes * factor)

    def pooled(self) -> Floats:
        """sum_k N_k S_k / N for each model."""
        layout = self.layout
        scatter = layout.sum(self.sizes[:, None, None] * self.covariances)
        return scatter / np.maximum(layout.sum(self.sizes), 1e-300)[:, None, None]

    def merged(self, groups: Layout, layout: Layout) -> "Moments":
        """Each run of components in `groups` as one component, arranged by `layout`."""
        sizes = groups.sum(self.sizes)
        shares = self.sizes / np.maximum(sizes, np.finfo(float).tiny)[groups.owner]
        # Offsets from a member's mean keep a constant column exactly constant.
        anchors = self.means[groups.offsets[:-1]]
        means = anchors + groups.sum(shares[:, None] * (self.means - anchors[groups.owner]))
        spreads = self.covariances + outer(self.means - means[groups.owner], self.full)
        return Moments(layout, sizes, means, groups.sum(shares[:, None, None] * spreads))


@dataclass
class Totals:
    """What a pass returns. Totals of chunks add up, when taken about the same centres.

    `ambiguities` is -sum_i log max_k r_ik for each model.
    With c = x - centre_k: `sizes` is sum r, `firsts` is sum r c and `seconds` is sum r c c'.
    """

    log_likelihoods: Floats
    ambiguities: Floats
    sizes: Floats
    firsts: Floats
    seconds: Floats

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def moments(self, layout: Layout, centres: Floats) -> Moments:
        """A component with no rows keeps its centre and has no spread."""
        divisors = np.maximum(self.sizes, 1e-300)[:, None]
        shifts = self.firsts / divisors
        covariances = self.seconds / divisors[:, None]
        covariances -= outer(shifts, covariances.shape[1] > 1)
        return Moments(layout, self.sizes, centres + shifts, covariances)
