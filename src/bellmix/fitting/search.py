"""The search for the best sound optimum: races of starts, then split and merge moves."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bellmix.core.arrays import Flags, Floats, Ints
from bellmix.core.batch import Layout
from bellmix.core.gaussian import whiten
from bellmix.core.statistics import Moments
from bellmix.core.structures import STRUCTURES
from bellmix.data.profile import Profile
from bellmix.engine.passes import RowResults, score_rows
from bellmix.fitting.convergence import leap
from bellmix.fitting.em import EM, Fits
from bellmix.fitting.loop import climb
from bellmix.fitting.moves import grow, shrink
from bellmix.fitting.soundness import observation_unit, standing
from bellmix.fitting.starts import SWEEPS, annealed

# In nats: a run this close to its end is as good as finished, and two this close are the same.
_SETTLED, _SAME = 0.01, 0.1
# A run may still gain this many times what it projects, since EM lingers near saddle points.
OPTIMISM = 10


def cell_of(n_components: Any, structure: Any) -> Any:
    """A number for each pair of structure and count of components. Races are run within each."""
    return n_components * len(STRUCTURES) + structure


def cells_of(fits: Fits) -> Ints:
    return cell_of(fits.layout.counts, fits.parameters.structures)


def ranks_within(groups: Ints, scores: Floats) -> Ints:
    """0 for the highest score in each group, 1 for the next, and so on."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(groups), dtype=np.int64)
    ranks[order] = Layout(np.bincount(groups)).within()
    return ranks


@dataclass
class Search:
    """Keeps the best fit seen in each cell."""

    em: EM
    profile: Profile
    random: np.random.RandomState
    max_cycles: int = 12
    best: dict[int, Fits] = field(default_factory=dict)
    standings: dict[int, float] = field(default_factory=dict)
    steps: int = 0
    # Where every run ended, to tell how often the best was seen.
    endings: list[tuple[Ints, Floats]] = field(default_factory=list)

    def offer(
        self, moments: Moments, structures: Ints, keep: int = 1, cycles: int | None = None
    ) -> tuple[Fits, Floats]:
        """Race starts, record the winners, and return all the runs with their standings."""
        return self.race(self.em.begin(self.em.prepare(moments), structures), keep, cycles)

    def race(self, fits: Fits, keep: int = 1, cycles: int | None = None) -> tuple[Fits, Floats]:
        """After each cycle, half of each cell's runs stop, down to `keep`, and so do hopeless ones."""
        cells, unit = cells_of(fits), observation_unit(self.em)
        quotas = np.bincount(cells).astype(float)
        scores = np.full(len(fits), -np.inf)
        leaders = np.array([self.standings.get(cell, -np.inf) for cell in range(len(quotas))])

        def finished(state: Fits, places: Ints) -> Flags:
            own = cells[places]
            scores[places] = current = standing(self.em, state, self.profile)
            np.maximum.at(leaders, own, current)
            np.maximum(quotas / 2, keep, out=quotas)
            outrun = ranks_within(own, current + state.remaining) >= quotas[own]
            hopeless = current + OPTIMISM * state.remaining < leaders[own]
            return outrun | hopeless | (state.remaining < _SETTLED * unit)

        negligible = _SETTLED * unit / 100
        cycles = min(cycles or self.max_cycles, self.max_cycles)
        fits = climb(fits, lambda state: leap(self.em, state, negligible), finished, cycles)
        self.steps += int(fits.steps.sum()) + len(fits)
        self.endings.append((cells, scores + np.minimum(fits.remaining, unit)))
        for place in np.flatnonzero(ranks_within(cells, scores) == 0):
            cell = int(cells[place])
            if cell not in self.best or scores[place] > self.standings[cell]:
                self.best[cell], self.standings[cell] = fits.take([place]), scores[place]
        return fits, scores

    def neighbours(
        self, parents: Fits, up: Flags, down: Flags, breadth: int
    ) -> tuple[Moments, Ints]:
        """Starts with one more component for the parents marked `up`, and one fewer for `down`."""
        structures, made = parents.parameters.structures, []
        if len(places := np.flatnonzero(up)):
            sites = self._unexplained_rows(parents.take(places[:1]))
            children, origins = grow(
                parents.moments.take(places), breadth, sites, self.profile, self.random
            )
            made.append((children, structures[places][origins]))
        if len(places := np.flatnonzero(down)):
            children, origins = shrink(
                parents.moments.take(places), (breadth + 1) // 2, self.profile, self.random
            )
            made.append((children, structures[places][origins]))
        return Moments.join([m for m, _ in made]), np.concatenate([s for _, s in made])

    def improve(self, cells: list[int], breadth: int, budget: int, patience: int) -> None:
        """Split then merge, and merge then split, until `patience` rounds in a row gain nothing.

        No round starts once the search has made `budget` more EM steps for each cell.
        """
        unit, lives = observation_unit(self.em), dict.fromkeys(cells, patience)
        fewest = max(2, self.em.rows.count_labels()[1])
        limit = self.steps + budget * len(cells)
        while self.steps < limit:
            cells = [cell for cell in cells if lives[cell] and cell >= 2 * len(STRUCTURES)]
            if not cells:
                break
            before = {cell: self.standings[cell] for cell in cells}
            parents = Fits.join([self.best[cell] for cell in cells])
            everyone = np.ones(len(parents), dtype=bool)
            detour = replace(self, best={}, standings={}, endings=[], steps=0)
            visits, scores = detour.offer(
                *self.neighbours(parents, everyone, parents.layout.counts > fewest, breadth),
                keep=3,
                cycles=4,
            )
            visits = visits.take(np.flatnonzero(ranks_within(cells_of(visits), scores) < 2))
            self.steps += detour.steps
            step = len(STRUCTURES)
            up, down = (np.isin(cells_of(visits) + way * step, cells) for way in (1, -1))
            returns, structures = self.neighbours(visits, up, down, (breadth + 1) // 2)
            starts = [(returns, structures), *self._reshuffled(parents, breadth)]
            self.offer(
                Moments.join([m for m, _ in starts]), np.concatenate([s for _, s in starts]), keep=2
            )
            for cell in cells:
                gained = self.standings[cell] > before[cell] + _SAME * unit * 5
                lives[cell] = patience if gained else lives[cell] - 1

    def sightings(self, cell: int) -> int:
        """How many runs ended at the cell's best, or were about to."""
        least = self.standings[cell] - 5 * _SAME * observation_unit(self.em)
        return sum(int(((cells == cell) & (ends >= least)).sum()) for cells, ends in self.endings)

    def _reshuffled(self, parents: Fits, breadth: int) -> Iterator[tuple[Moments, Ints]]:
        """Annealed starts, for the parents whose own covariances rest on few rows each."""
        rows, d = self.em.rows.pool(), self.em.rows.n_columns
        for place, (k, structure) in enumerate(
            zip(parents.layout.counts, parents.parameters.structures, strict=True)
        ):
            if (
                d > 2
                and STRUCTURES[structure].code[2] == "V"
                and 2 * d + 3 < rows.n_rows / k < 30 * d
            ):
                labels = np.maximum(self._score(parents.take([place]), "labels").labels, 0)
                starts = annealed(rows, labels, k, self.profile, (breadth + 2) // 3, self.random)
                self.steps += SWEEPS * len(starts)
                yield starts, np.full(len(starts), structure)

    def _score(self, fit: Fits, field: str) -> RowResults:
        components = self.em.components(fit.parameters, *whiten(fit.parameters.covariances))
        return score_rows(self.em.rows.pool(), components, field)

    def _unexplained_rows(self, fit: Fits) -> Floats:
        """Rows for new components to be born at: the least likely, then ever more ordinary ones."""
        order = self._score(fit, "log_densities").log_densities.argsort()
        ranks = len(order) ** ((np.arange(8) + self.random.random_sample(8)) / 8) - 1
        return (
            self.em.rows.pool()
            .take(order[ranks.astype(np.int64)])
            .completed(self.profile.centres)
            .values
        )
