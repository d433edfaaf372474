"""The M-step for covariances: every structure, on a batch, under a floor or a ridge."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bellmix import kernels, tuning
from bellmix.core.arrays import Flags, Floats, Ints
from bellmix.engine.threads import run_each
from bellmix.families.gaussian.floor import Floor
from bellmix.families.low_rank import LowRank
from bellmix.families.matrices import Diagonal, Matrices
from bellmix.families.statistics import Moments
from bellmix.families.structures import STRUCTURES

_LETTERS = np.array([list(s.code.encode()) for s in STRUCTURES], dtype=np.int64)
_LINEAR = np.array([s.linear for s in STRUCTURES])
_POOLED = np.array([s.linear and s.code[0] == "E" for s in STRUCTURES])
_SHARING = np.array(["E" in s.code for s in STRUCTURES])
_ROUND = np.array([s.code[1] == "I" for s in STRUCTURES])
_ALIGNED = np.array([not s.oriented for s in STRUCTURES])
_FACTORED = np.array([s.factored for s in STRUCTURES])
# A low-rank distance is a difference, which loses as many digits as this share of a variance has.
_LEAST_RESIDUAL = 1e-6
# The components times d^3 that repay waking a thread: about 0.2 ms of rotations.
_ROTATION_WORK_A_THREAD = 40_000


class FittedCovariances(NamedTuple):
    covariances: Matrices
    # (components, d): the variances that the floor holds up.
    floored: Flags
    axes: Floats | None


@dataclass(frozen=True)
class CovarianceRule:
    """Covariances are kept above a floor, or else have a ridge added to each variance.

    With `exact` off, an iterative M-step improves on the last axes without converging.
    """

    floor: Floor | None
    ridge: float = 0.0
    exact: bool = True
    # The columns that are not constant, if some are. The others stand outside the structure.
    varying: Ints | None = None
    n_threads: int = 1

    def fit(self, moments: Moments, structures: Ints, axes: Floats | None) -> FittedCovariances:
        """`structures` (models,) indexes the table. Without `axes` they are found afresh."""
        if isinstance(moments.covariances, LowRank):
            return self._fit_low_rank(moments, moments.covariances, structures)
        if self.floor is None:
            return self._fit(moments, structures, axes, None)
        least = self.floor.at(moments.means)
        if self.floor.uneven_steps or self.floor.pile_ups:
            # Components that share a variance share a floor too.
            shared = moments.but(covariances=Diagonal.holding(least)).pooled().diagonals()
            owner = moments.layout.owner
            least = np.where(_SHARING[structures][owner, None], shared[owner], least)
        if self.varying is None:
            return self._fit(moments, structures, axes, least)
        varying, form = self.varying, moments.form
        part = moments.but(
            means=moments.means[:, varying], covariances=moments.covariances.marginal(varying)
        )
        chain = Floor(self.floor.numerical[varying], self.floor.order.argsort()[varying].argsort())
        inner = replace(self, floor=chain)._fit(part, structures, axes, least[:, varying])
        covariances, floored = form.of(Diagonal.holding(least)), np.zeros(least.shape, dtype=bool)
        covariances.values[form.block_index(varying)] = inner.covariances.values
        floored[:, varying] = inner.floored
        return FittedCovariances(covariances, floored, inner.axes)

    def _fit_low_rank(
        self, moments: Moments, scatters: LowRank, structures: Ints
    ) -> FittedCovariances:
        """The pass has found the loadings. The structure's rule is for the diagonal."""
        factored = _FACTORED[structures][moments.layout.owner]
        scatters = scatters.flattened(~factored).seeded(factored)
        diagonal, floored, _ = self.fit(
            moments.but(covariances=scatters.residuals()), structures, None
        )
        least = _LEAST_RESIDUAL * scatters.explained()
        lifted = Diagonal.holding(np.maximum(diagonal.diagonals(), least))
        floored |= diagonal.diagonals() < least
        return FittedCovariances(scatters.with_residuals(lifted), floored, None)

    def _fit(
        self, moments: Moments, structures: Ints, axes: Floats | None, least: Floats | None
    ) -> FittedCovariances:
        """`least` (components, d) is the floor."""
        if axes is None and not _LINEAR[structures].all():
            axes = np.zeros(moments.covariances.values.shape)
        scatters = covariances = self.with_ridge(average(moments, structures))
        new_axes = None if axes is None else axes.copy()
        if new_axes is not None:
            covariances = scatters.form(scatters.values.copy())
            self._shape(moments, structures, ~_LINEAR[structures], covariances, new_axes)
        fitted = FittedCovariances(*self.lift(covariances, least), new_axes)
        if least is not None and fitted.floored.any():
            if (chosen := _ROUND[structures][moments.layout.owner]).any():
                # One variance for all columns has one floor: their mean.
                level = least[chosen].mean(axis=1, keepdims=True).repeat(least.shape[1], axis=1)
                lifted, fitted.floored[chosen] = self.lift(covariances[chosen], level)
                fitted.covariances.values[chosen] = lifted.values
            if axes is not None:
                self._reshape_floored(moments, structures, scatters, axes, least, fitted)
        return fitted

    def with_ridge(self, scatters: Matrices) -> Matrices:
        if not self.ridge:
            return scatters
        return scatters + Diagonal.holding(np.full((1, scatters.n_columns), self.ridge))

    def lift(self, covariances: Matrices, least: Floats | None = None) -> tuple[Matrices, Flags]:
        if self.floor:
            return self.floor.lift(covariances, least)
        return covariances, np.zeros((len(covariances), covariances.n_columns), dtype=bool)

    def _reshape_floored(
        self,
        moments: Moments,
        structures: Ints,
        scatters: Matrices,
        old_axes: Floats,
        least: Floats,
        fitted: FittedCovariances,
    ) -> None:
        """Lifting leaves an iterative structure, so fit that to lifted scatter instead."""
        layout, (covariances, floored, axes) = moments.layout, fitted
        again = ~_LINEAR[structures] & layout.max(floored.any(axis=1))
        if axes is None or not again.any():
            return
        members = again[layout.owner]
        lifted, floored[members] = self.lift(scatters[members], least[members])
        covariances.values[members], axes[members] = lifted.values, old_axes[members]
        self._shape(moments, structures, again, covariances, axes)
        # Columns of wildly different scales can defeat rotations. Equal matrices always do.
        if (failed := (again & layout.max(np.isnan(covariances.whiten()[1])))[layout.owner]).any():
            pooled = moments.but(covariances=scatters).pooled()[layout.owner[failed]]
            covariances.values[failed], axes[failed] = self.lift(pooled, least[failed])[0].values, 0

    def _shape(
        self, moments: Moments, structures: Ints, chosen: Flags, matrices: Matrices, axes: Floats
    ) -> None:
        """Replace the chosen models' scatter `matrices` by their structure's, in place."""
        k, d = moments.layout.largest, matrices.n_columns
        tolerance, sweeps = tuning.QUICK_ROTATIONS
        if self.exact:
            tolerance, (least, most) = tuning.EXACT_ROTATION_TOLERANCE, tuning.EXACT_SWEEPS
            sweeps = max(least, min(most, tuning.SWEEP_WORK // (k * d**3)))
        models = np.flatnonzero(chosen)
        work = int(moments.layout.counts[models].sum()) * d**3 * matrices.is_dense
        n_parts = max(1, min(self.n_threads, work // _ROTATION_WORK_A_THREAD))

        def fit_part(part: int) -> None:
            kernels.rotations.fit_ellipsoids(
                models[part::n_parts].copy(),
                _LETTERS[structures],
                moments.layout.offsets,
                moments.sizes,
                matrices.values,
                axes,
                tolerance,
                sweeps,
                np.empty((k + 2, d)),
                np.empty((k, d)),
                np.empty((2, *matrices.values.shape[1:])),
            )

        run_each(fit_part, min(n_parts, len(models)), n_parts)


def average(moments: Moments, structures: Ints) -> Matrices:
    """The scatter, averaged as far as each structure allows: a linear structure's whole M-step.

    Tied covariances are sum_k N_k S_k / N, diagonal ones diag(S_k), round ones tr(S_k) / d.
    """
    scatters, owner, form = moments.covariances, moments.layout.owner, moments.form
    if (pooled := _POOLED[structures]).any():
        scatters = moments.pooled()[owner].where(pooled[owner], scatters)
    if (flattened := (_ALIGNED if form.correlated else _ROUND)[structures]).any():
        variances = scatters.diagonals()
        variances = np.where(
            _ROUND[structures][owner, None], variances.mean(axis=1, keepdims=True), variances
        )
        scatters = form.of(Diagonal.holding(variances)).where(flattened[owner], scatters)
    return scatters
