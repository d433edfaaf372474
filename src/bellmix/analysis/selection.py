"""Choosing among candidates: run those that could still win to their end, and rank them all."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bellmix.analysis.candidates import Candidate, Selection
from bellmix.analysis.grid import Grid, Judge
from bellmix.analysis.holdout import cross_validate, refit
from bellmix.core import criteria
from bellmix.core.arrays import Flags, Floats, Ints
from bellmix.core.statistics import diagonals
from bellmix.core.structures import STRUCTURES
from bellmix.data.profile import Profile
from bellmix.data.rows import Rows
from bellmix.data.sampling import uniform_sample
from bellmix.fitting.convergence import MAX_STEPS, converge
from bellmix.fitting.effort import search_rows
from bellmix.fitting.em import EM, Fits
from bellmix.fitting.loop import climb
from bellmix.fitting.moves import cheapest_pairs
from bellmix.fitting.optimum import searcher
from bellmix.fitting.search import OPTIMISM, cells_of
from bellmix.fitting.settings import Plan
from bellmix.fitting.soundness import assess, observation_unit, standing
from bellmix.fitting.squarem import leap

_SEARCH_ROWS = 4000
# With over twice this many rows, a heat on this many decides the finalists.
_HEAT_ROWS, _FINALISTS = 100_000, 3
# In nats: a candidate this near its end has converged, and one this near the lead is run exactly.
_SETTLED, _CLOSE = 0.003, 3
_SINGULAR, _DUPLICATE = "singular covariance", "duplicate components"
_SAMPLED = "ruled out on a sample; estimated"


@dataclass(frozen=True)
class Selector:
    em: EM
    plan: Plan
    profile: Profile
    random: np.random.RandomState
    # Whether the starts are ours to find.
    searched: bool

    def search(self) -> tuple[Fits, Flags]:
        """The best start for each candidate, and which of them were only estimated on all rows."""
        em, plan, pool = self.em, self.plan, self.em.rows.pool()
        full = plan.full and pool.n_columns > 1
        rows = search_rows(em, self.profile, plan.counts[-1], full, _SEARCH_ROWS, self.random)
        search = searcher(em, rows, plan, self.profile, self.random)
        fits = Grid(search, plan, self._judge, em.rows.n_weighted).explore()
        if rows.n_weighted == em.rows.n_weighted:
            return fits.but(remaining=np.maximum(fits.remaining, 0.1)), np.zeros(
                len(fits), dtype=bool
            )
        if em.rows.n_weighted <= 2 * _HEAT_ROWS:
            return self._carried(fits, search.em, em.quick), np.zeros(len(fits), dtype=bool)
        heat = replace(em.quick, rows=uniform_sample(pool, _HEAT_ROWS, self.random).counted_once())
        fits = self._race(heat, self._carried(fits, search.em, heat), 4)
        losses = self._losses(heat, fits)
        finalists = losses.argsort()[:_FINALISTS]
        finalists = finalists[losses[finalists] < losses.min() + 3 * _CLOSE]
        finals = self._carried(fits.take(finalists), heat, em.quick)
        # The others are placed by how far they were behind, less what they owed to the sample.
        scale = em.rows.total_weight / heat.rows.total_weight
        fair = fits.objectives - em.count_parameters(fits) / 2
        fits = fits.but(
            objectives=finals.objectives[0] + scale * (fair - fair[finalists[0]]),
            ambiguities=scale * fits.ambiguities,
            moments=fits.moments.scaled(scale),
        )
        return fits.updated(finalists, finals), ~np.isin(np.arange(len(fits)), finalists)

    def choose(
        self, fits: Fits, estimated: Flags, finish: Callable[[Fits], Fits]
    ) -> tuple[Fits, Selection]:
        """`finish` has the last word on the winner."""
        em, unit, real = self.em, observation_unit(self.em), np.flatnonzero(~estimated)
        limit = MAX_STEPS if self.plan.max_iter is None else self.plan.max_iter
        fits = fits.updated(real, self._race(em.quick, fits.take(real), min(limit // 3, 40)))
        losses = np.where(estimated, np.inf, self._losses(em, fits))
        if len(close := np.flatnonzero(losses <= losses.min() + _CLOSE * unit)) > 1:
            ends = [
                converge(em, fits.take([place]), limit, precision=1e-3 * unit)
                for place in close.tolist()
            ]
            fits = fits.updated(close, Fits.join(ends))
        losses, deviances = self._losses(em, fits), np.full(len(fits), np.nan)
        if self.plan.criterion == "cv":
            deviances = cross_validate(em, partial(self._trained, fits), self.random)
            charges = fits.layout.sum(assess(em, fits, self.profile).charges)
            losses = np.nan_to_num(deviances / 2 + charges, nan=np.inf)
        reasons = self._reasons(fits, estimated)
        barred = np.array([reason in (_SINGULAR, _DUPLICATE, _SAMPLED) for reason in reasons])
        # Ties, such as one Gaussian under several names, go to the earlier structure.
        behind = np.round((np.minimum(losses, 1e300) - min(losses.min(), 1e300)) / unit, 3)
        best, *others = np.lexsort((fits.parameters.structures, behind, barred)).tolist()
        winner, reasons[best] = finish(fits.take([best])), None
        rows = self._candidates(fits.updated(np.array([best]), winner), deviances, reasons)
        at_limit = winner.layout.largest == fits.layout.largest > fits.layout.counts.min()
        table = Selection([rows[best]], self.plan.criterion, bool(at_limit))
        table += sorted(
            (rows[i] for i in others), key=lambda c: (bool(c.set_aside), table.value(c))
        )
        return winner, table

    def _trained(self, fits: Fits, train: Rows) -> Fits:
        """The same candidates on a training fold, from starts that the test rows did not shape."""
        if not self.searched:
            return refit(self.em.quick, train, fits)
        rows = uniform_sample(train, train.n_rows, self.random)
        search = searcher(self.em, rows, self.plan, self.profile, self.random)
        grid = Grid(search, self.plan, self._judge, rows.n_rows)
        grid.add(np.unique(fits.layout.counts).tolist(), np.unique(fits.parameters.structures))
        return refit(search.em, rows, search.best(cells_of(fits).tolist()))

    @property
    def _judge(self) -> Judge:
        return Judge(self.plan.criterion, self.em.rows.total_weight)

    def _losses(self, em: EM, fits: Fits) -> Floats:
        return self._judge.losses(em, fits, standing(em, fits, self.profile))

    def _carried(self, fits: Fits, sample: EM, em: EM) -> Fits:
        """Fits to a sample, taken to more rows, where they fall short by about p / 2 a sample."""
        shortfalls = em.count_parameters(fits) / 2 * em.rows.total_weight / sample.rows.n_weighted
        return em.resume(fits, sample.rows).but(remaining=4 * shortfalls / OPTIMISM)

    def _race(self, em: EM, fits: Fits, max_cycles: int) -> Fits:
        unit, lead = observation_unit(em), np.inf

        def hopeless(state: Fits, _: Ints | None = None) -> Flags:
            nonlocal lead
            losses = self._losses(em, state)
            lead = min(lead, losses.min())
            beaten = losses > lead + _CLOSE * unit + OPTIMISM * state.remaining
            return beaten | (state.remaining < _SETTLED * unit)

        if len(live := np.flatnonzero(~hopeless(fits))) == 0:
            return fits
        raced = climb(fits.take(live), lambda f: leap(em, f, 1e-5 * unit), hopeless, max_cycles)
        return fits.updated(live, raced)

    def _reasons(self, fits: Fits, estimated: Flags) -> list[str | None]:
        layout, parameters, soundness = (
            fits.layout,
            fits.parameters,
            assess(self.em, fits, self.profile),
        )
        means, spreads = parameters.means, np.sqrt(np.abs(diagonals(parameters.covariances)))
        left, right = cheapest_pairs(fits.moments, self.profile)
        gaps = np.abs(means[left] - means[right]) + np.abs(spreads[left] - spreads[right])
        twins = left[(gaps < 0.05 * spreads[left]).all(axis=1)]
        flags = {
            _SAMPLED: estimated,
            _SINGULAR: fits.objectives == -np.inf,
            _DUPLICATE: np.isin(np.arange(len(fits)), layout.owner[twins]),
            "a component collapsed": layout.max(soundness.collapsed),
            "a component has too few rows": layout.max(soundness.small),
        }
        return [
            next((why for why, flag in flags.items() if flag[m]), None) for m in range(len(fits))
        ]

    def _candidates(
        self, fits: Fits, deviances: Floats, reasons: list[str | None]
    ) -> list[Candidate]:
        values, counts, total = (
            fits.objectives,
            self.em.count_parameters(fits),
            self.em.rows.total_weight,
        )
        columns = (
            [self.plan.structures[STRUCTURES[index]] for index in fits.parameters.structures],
            fits.layout.counts.tolist(),
            values.tolist(),
            counts.tolist(),
            criteria.bic(values, counts, total).tolist(),
            criteria.icl(values, counts, total, fits.ambiguities).tolist(),
            criteria.aic(values, counts).tolist(),
            [None if math.isnan(deviance) else deviance for deviance in deviances.tolist()],
            fits.layout.min(fits.moments.sizes).tolist(),
            reasons,
            (fits.remaining < _SETTLED * observation_unit(self.em)).tolist(),
        )
        return [Candidate(*row) for row in zip(*columns, strict=True)]
