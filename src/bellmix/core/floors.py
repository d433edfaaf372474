"""The covariance floor, as an exact constrained maximum.

A Gaussian is a chain of regressions, each column on those before it, and its likelihood is a
product over that chain. The floor is a least residual variance for each link, so the constrained
maximum keeps every regression and raises only the variances that fall short.
"""

from dataclasses import dataclass

import numpy as np

from bellmix.core.arrays import Flags, Floats, Ints
from bellmix.core.compiling import compiled

# A residual variance this far below the column's own is rounding error.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Floor:
    """Least residual variances (d,), and the order of the columns in the chain."""

    variances: Floats
    order: Ints

    def lift(self, covariances: Floats) -> tuple[Floats, Flags]:
        """The most likely covariances that respect the floor, and which columns it holds up."""
        lifted = np.array(covariances, dtype=float, order="C")
        n_matrices, n_rows, d = lifted.shape
        held = np.zeros((n_matrices, d), dtype=bool)
        _lift(lifted, self.variances, self.order, held, np.empty((n_rows, d)), np.empty((3, d)))
        return lifted, held


@compiled
def _lift(
    covariances: Floats, least: Floats, order: Ints, held: Flags, slopes: Floats, work: Floats
) -> None:
    """Factor each matrix as T diag(residuals) T' in the given order, and raise the residuals."""
    n_matrices, n_rows, d = covariances.shape
    inverses, raises, shared = work[0], work[1], work[2]
    for k in range(n_matrices):
        matrix = covariances[k]
        if n_rows == 1:
            for j in range(d):
                if not least[j] <= matrix[0, j] < np.inf:
                    matrix[0, j], held[k, j] = least[j], True
            continue
        any_held = False
        for i in range(d):
            column = order[i]
            residual = matrix[column, column]
            for j in range(i):
                covariance = matrix[column, order[j]]
                for m in range(j):
                    covariance -= shared[m] * slopes[j, m]
                shared[j] = covariance
                slopes[i, j] = covariance * inverses[j]
                residual -= covariance * slopes[i, j]
            slopes[i, i] = 1.0
            noise = _ROUNDING * matrix[column, column]
            # A slope on a residual that is next to nothing would be noise too.
            inverses[i] = 1 / residual if residual > max(noise, 1e-6 * least[column]) else 0.0
            raises[i] = max(least[column], noise) - residual
            if not raises[i] <= 0:
                held[k, column] = any_held = True
        if not any_held:
            continue
        for m in range(d):
            for i in range(m if raises[m] > 0 else d, d):
                for j in range(m, d):
                    matrix[order[i], order[j]] += raises[m] * (slopes[i, m] * slopes[j, m])
        for i in range(d):
            # The margin lets a Cholesky factorisation succeed in any order of columns.
            matrix[i, i] *= 1 + _ROUNDING
            for j in range(i):
                matrix[j, i] = matrix[i, j]
