"""Searching the grid of structures and numbers of components.

All cells run as one batch. Those near the lead then start again from their neighbours' solutions,
and only the leaders get the full search.
"""

import math
from dataclasses import dataclass

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.core.statistics import Moments
from bellmix.core.structures import STRUCTURES
from bellmix.fitting.effort import effort_for
from bellmix.fitting.em import EM, Fits
from bellmix.fitting.search import Search, cells_of, ranks_within
from bellmix.fitting.settings import Plan
from bellmix.fitting.starts import varied_starts

_ROUNDS, _LEADERS, _TRADERS = 4, 3, 10
# Cells of covariance in one batch of starts.
_BATCH_CELLS = 4_000_000


@dataclass(frozen=True)
class Judge:
    """The criterion as a loss in nats, for fits to all rows or to a sample of them."""

    criterion: str
    total_weight: float

    def losses(self, em: EM, fits: Fits, standings: Floats) -> Floats:
        # Cross-validation is close to AIC, which stands in for it until the end.
        price = math.log(max(self.total_weight, 1)) / 2 if self.criterion in ("bic", "icl") else 1
        # On a sample a parameter pays its share of the price, and for the noise that it fits.
        share = min(em.rows.total_weight / self.total_weight, 1)
        losses = (price * share + 1.5 * (1 - share)) * em.count_parameters(fits) - standings
        return losses + fits.ambiguities if self.criterion == "icl" else losses


class Grid:
    def __init__(self, search: Search, plan: Plan, judge: Judge, n_rows: int) -> None:
        self.search, self.plan, self.judge, self.n_rows = search, plan, judge, n_rows
        self.rows = search.em.rows.pool()
        self.full = plan.full and self.rows.n_columns > 1
        self.structures = np.array([STRUCTURES.index(structure) for structure in plan.structures])
        self.counts: list[int] = []
        # The standing that each cell had when it last gave starts to its neighbours.
        self.traded: dict[int, float] = {}

    def explore(self) -> Fits:
        """The best fit found in each cell, best first."""
        self.add(self.plan.counts, self.structures)
        improved: set[int] = set()
        while True:
            self._trade()
            fits = self._ranked()
            k, top = int(fits.layout.counts[0]), self.counts[-1]
            if k == top < self.plan.count_limit:
                best_structures = list(dict.fromkeys(fits.parameters.structures.tolist()))[:3]
                more = range(top + 1, min(math.ceil(1.4 * top), self.plan.count_limit) + 1)
                self.add(list(more), np.array(best_structures))
                continue
            leaders = cells_of(fits)[:_LEADERS].tolist()
            effort = effort_for(self.n_rows, self.rows, k, self.full)
            if leaders[0] in improved or len(improved) > 2 * _LEADERS or effort.breadth < 2:
                return fits
            leaders = [cell for cell in leaders if cell not in improved]
            self.search.improve(
                leaders, effort.breadth, effort.steps // 4, 2 if self.rows.n_rows < 1000 else 1
            )
            improved.update(leaders)

    def add(self, counts: list[int], structures: Ints) -> None:
        """Race fresh starts in each of these cells."""
        search, repeats = self.search, self.plan.n_init or (3 if len(self.structures) > 2 else 6)
        starts = varied_starts(self.rows, search.profile, counts, repeats, self.full, search.random)
        at_once = max(1, _BATCH_CELLS // starts.covariances.size)
        for group in np.split(structures, range(at_once, len(structures), at_once)):
            search.offer(Moments.join([starts] * len(group)), group.repeat(len(starts)), cycles=2)
        self.counts += counts

    def _ranked(self) -> Fits:
        fits, standings = self.search.champions()
        return fits.take(self.judge.losses(self.search.em, fits, standings).argsort(kind="stable"))

    def _trade(self) -> None:
        """Start the cells near the lead from their neighbours, until that stops helping them."""
        search = self.search
        for _ in range(_ROUNDS):
            fits = self._ranked()
            cells, sizes, ranks = cells_of(fits).tolist(), fits.layout.counts, np.arange(len(fits))
            # The best two for each number of components lend their partition to all structures.
            lends = ranks_within(sizes, -1.0 * ranks) < 2
            near = (ranks < _TRADERS) | (lends & (np.abs(sizes - sizes[0]) <= 2))
            fresh = [search.standings[c] > self.traded.get(c, -np.inf) + 0.5 for c in cells]
            if len(places := np.flatnonzero(near & fresh)) == 0:
                return
            self.traded |= {cells[place]: search.standings[cells[place]] for place in places}
            parents, lenders = fits.take(places), np.flatnonzero(lends[places])
            lent = parents.moments.take(lenders.repeat(len(self.structures)))
            up, down = (np.isin(sizes[places] + step, self.counts) for step in (1, -1))
            starts = [(lent, np.tile(self.structures, len(lenders)))] if len(lenders) else []
            if starts := [*starts, *search.neighbours(parents, up, down, 4)]:
                search.offer_all(starts, cycles=4)
