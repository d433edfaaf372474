"""The M-step for covariances: every structure, on a batch, under a floor or a ridge."""

from dataclasses import dataclass

import numpy as np

from bellmix.core.arrays import Flags, Floats, Ints
from bellmix.core.floors import Floor
from bellmix.core.gaussian import whiten
from bellmix.core.rotations import fit_ellipsoids
from bellmix.core.statistics import Moments, diagonals, in_form
from bellmix.core.structures import STRUCTURES

# Bounds the sweeps of one M-step. Where it cuts them short, the next step goes on from there.
_SWEEP_WORK = 2_000_000
_LETTERS = np.array([list(s.code.encode()) for s in STRUCTURES], dtype=np.int64)
_LINEAR = np.array([s.linear for s in STRUCTURES])
_POOLED = np.array([s.linear and s.code[0] == "E" for s in STRUCTURES])
_ROUND = np.array([s.code[1] == "I" for s in STRUCTURES])
_ALIGNED = np.array([not s.oriented for s in STRUCTURES])


@dataclass(frozen=True)
class CovarianceRule:
    """`guard` is a floor, or a ridge to add to each variance.

    With `exact` off, an iterative M-step improves on the last axes without converging.
    """

    guard: Floor | float
    exact: bool = True
    # The columns that are not constant, if some are. The others stand outside the structure.
    varying: Ints | None = None

    def fit(
        self, moments: Moments, structures: Ints, axes: Floats | None
    ) -> tuple[Floats, Flags, Floats | None]:
        """The covariances, the columns held up by the floor, and the axes for the next step.

        `structures` (models,) indexes the table. Without `axes` they are found afresh.
        """
        if self.varying is not None:
            return self._fit_varying(self.varying, moments, structures, axes)
        if axes is None and not _LINEAR[structures].all():
            axes = np.zeros(moments.covariances.shape)
        scatters = average(moments, structures)
        if isinstance(self.guard, Floor):
            return self._under_floor(self.guard, moments, structures, scatters, axes)
        scatters = scatters + self.guard * in_form(np.ones((1, scatters.shape[-1])), moments.full)
        held = np.zeros(moments.means.shape, dtype=bool)
        if axes is not None:
            axes = axes.copy()
            self._shape(moments, structures, ~_LINEAR[structures], scatters, axes)
        return scatters, held, axes

    def _fit_varying(
        self, varying: Ints, moments: Moments, structures: Ints, axes: Floats | None
    ) -> tuple[Floats, Flags, Floats | None]:
        assert isinstance(self.guard, Floor)
        block = (slice(None), varying[:, None] if moments.full else [[0]], varying)
        part = moments.but(
            means=moments.means[:, varying],
            covariances=np.ascontiguousarray(moments.covariances[block]),
        )
        ranks = self.guard.order.argsort()[varying]
        rule = CovarianceRule(Floor(self.guard.variances[varying], ranks.argsort()), self.exact)
        covariances, held = self.guard.lift(np.zeros(moments.covariances.shape))
        covariances[block], held[:, varying], axes = rule.fit(part, structures, axes)
        return covariances, held, axes

    def _under_floor(
        self,
        floor: Floor,
        moments: Moments,
        structures: Ints,
        scatters: Floats,
        axes: Floats | None,
    ) -> tuple[Floats, Flags, Floats | None]:
        layout, shaped = moments.layout, ~_LINEAR[structures]
        covariances = scatters
        if axes is not None:
            covariances, old_axes, axes = scatters.copy(), axes, axes.copy()
            self._shape(moments, structures, shaped, covariances, axes)
        lifted, held = floor.lift(covariances)
        if not held.any():
            return lifted, held, axes
        if (round_ones := _ROUND[structures][layout.owner]).any():
            # One variance for all columns has one floor: their mean.
            level = Floor(np.full_like(floor.variances, floor.variances.mean()), floor.order)
            lifted[round_ones], held[round_ones] = level.lift(covariances[round_ones])
        if axes is not None and (again := shaped & layout.max(held.any(axis=1))).any():
            # Lifting the result would leave the structure, so fit it to lifted scatter instead.
            members = again[layout.owner]
            lifted[members], held[members] = floor.lift(scatters[members])
            axes[members] = old_axes[members]
            self._shape(moments, structures, again, lifted, axes)
            # Columns of wildly different scales can defeat rotations. Equal matrices always do.
            if (failed := (again & layout.max(np.isnan(whiten(lifted)[1])))[layout.owner]).any():
                pooled = moments.but(covariances=scatters).pooled()[layout.owner[failed]]
                lifted[failed], axes[failed] = floor.lift(pooled)[0], 0
        return lifted, held, axes

    def _shape(
        self, moments: Moments, structures: Ints, chosen: Flags, matrices: Floats, axes: Floats
    ) -> None:
        layout, d = moments.layout, matrices.shape[-1]
        fit_ellipsoids(
            np.flatnonzero(chosen),
            _LETTERS[structures],
            layout.offsets,
            moments.sizes,
            matrices,
            axes,
            *(
                (1e-10, max(10, min(2000, _SWEEP_WORK // (layout.largest * d**3))))
                if self.exact
                else (1e-3, 2)
            ),
            np.empty((layout.largest + 2, d)),
            np.empty((layout.largest, d)),
            np.empty((2, matrices.shape[1], d)),
        )


def average(moments: Moments, structures: Ints) -> Floats:
    """The scatter, averaged as far as each structure allows: a linear structure's whole M-step.

    Tied covariances are sum_k N_k S_k / N, diagonal ones diag(S_k), round ones tr(S_k) / d.
    """
    scatters, owner = moments.covariances, moments.layout.owner
    if (pooled := _POOLED[structures]).any():
        scatters = np.where(pooled[owner, None, None], moments.pooled()[owner], scatters)
    if (flattened := (_ALIGNED if moments.full else _ROUND)[structures]).any():
        variances = diagonals(scatters)
        variances = np.where(
            _ROUND[structures][owner, None], variances.mean(axis=1, keepdims=True), variances
        )
        flat = in_form(variances[:, None, :], moments.full)
        scatters = np.where(flattened[owner, None, None], flat, scatters)
    return scatters
