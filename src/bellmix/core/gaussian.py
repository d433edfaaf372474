"""Gaussian algebra: from covariances to what the E-step needs."""

import math
from dataclasses import dataclass

import numpy as np

from bellmix.core.arrays import Floats, Ints, for_kernel
from bellmix.core.batch import Batch, Layout
from bellmix.core.compiling import compiled

LOG_2PI = math.log(2 * math.pi)


@dataclass
class Components(Batch):
    """log term_k(x) = constants_k - |factors_k (x - means_k)|^2 / 2.

    Factors are lower triangular (components, d, d), or diagonal (components, 1, d).
    """

    means: Floats
    factors: Floats
    constants: Floats
    # With noise: each model's log term for it, and the log of each side of its box.
    backgrounds: Floats | None = None
    log_sides: tuple[float, ...] | None = None
    per_model = ("backgrounds",)

    @property
    def full(self) -> bool:
        return self.factors.shape[1] > 1


def whiten(covariances: Floats) -> tuple[Floats, Floats]:
    """The inverse Cholesky factors L, with L Sigma L' = I, and log det L = -log det Sigma / 2.

    A matrix that is not positive definite gets a factor of 0 and a log determinant of NaN.
    """
    factors, log_dets = np.zeros(covariances.shape), np.empty(len(covariances))
    _whiten(for_kernel(covariances), factors, log_dets, np.empty(covariances.shape[-1]))
    return factors, log_dets


def components_of(
    layout: Layout,
    weights: Floats,
    means: Floats,
    factors: Floats,
    log_dets: Floats,
    log_sides: tuple[float, ...] | None = None,
) -> Components:
    """The terms pi_k N(x | mu_k, Sigma_k). With `log_sides`, noise has the weight that is left."""
    constants = np.log(np.maximum(weights, 1e-300)) + (log_dets - means.shape[1] * LOG_2PI / 2)
    # Below any term that a distance can give, yet finite, so that no share becomes NaN.
    constants[weights == 0] = -1e301
    backgrounds = None
    if log_sides is not None:
        backgrounds = np.log(np.maximum(1 - layout.sum(weights), 1e-300)) - sum(log_sides)
    return Components(layout, means, factors, constants, backgrounds, log_sides)


def precisions_of(factors: Floats) -> Floats:
    """L'L, in the same form as the factors."""
    if factors.shape[1] == 1:
        return factors**2
    # Not by BLAS, whose idle threads would spin beside the next pass.
    precisions = np.zeros(factors.shape)
    _multiply_out(for_kernel(factors), precisions)
    return precisions


def separations(
    layout: Layout, chosen: Ints, sizes: Floats, means: Floats, factors: Floats
) -> Floats:
    """The squared Mahalanobis distance from each chosen mean to the nearest larger component."""
    squares = np.full(len(chosen), np.inf)
    _separations(
        chosen,
        layout.offsets,
        layout.owner,
        sizes,
        for_kernel(means),
        factors,
        squares,
    )
    return squares


@compiled
def _multiply_out(factors: Floats, precisions: Floats) -> None:
    for k in range(len(factors)):
        for i in range(factors.shape[1]):
            for m in range(i, factors.shape[1]):
                factor = factors[k, m, i]
                for j in range(i + 1):
                    precisions[k, i, j] += factor * factors[k, m, j]
            for j in range(i):
                precisions[k, j, i] = precisions[k, i, j]


@compiled
def _separations(
    chosen: Ints,
    offsets: Ints,
    owner: Ints,
    sizes: Floats,
    means: Floats,
    factors: Floats,
    out: Floats,
) -> None:
    _, n_rows, d = factors.shape
    for place in range(len(chosen)):
        k = chosen[place]
        for other in range(offsets[owner[k]], offsets[owner[k] + 1]):
            if other != k and sizes[other] >= sizes[k]:
                squares = 0.0
                for i in range(d):
                    y = 0.0
                    for j in range(0 if n_rows > 1 else i, i + 1):
                        y += factors[other, min(i, n_rows - 1), j] * (means[k, j] - means[other, j])
                    squares += y * y
                out[place] = min(out[place], squares)


@compiled
def _whiten(covariances: Floats, factors: Floats, log_dets: Floats, projections: Floats) -> None:
    """Gram-Schmidt in the metric of Sigma: row i of L is column i's residual on those before."""
    n_matrices, n_rows, d = covariances.shape
    for k in range(n_matrices):
        log_det = 0.0
        for i in range(d):
            row, before = (i, i) if n_rows > 1 else (0, 0)
            variance = covariances[k, row, i]
            for j in range(before):
                projection = 0.0
                for m in range(j + 1):
                    projection += factors[k, j, m] * covariances[k, i, m]
                projections[j] = projection
                variance -= projection * projection
            if not 0 < variance < np.inf:
                log_det = np.nan
                for j in range(n_rows):
                    for m in range(d):
                        factors[k, j, m] = 0.0
                break
            scale = 1 / math.sqrt(variance)
            for j in range(before):
                step = projections[j] * scale
                for m in range(j + 1):
                    factors[k, i, m] -= step * factors[k, j, m]
            factors[k, row, i] = scale
            log_det += math.log(scale)
        log_dets[k] = log_det
